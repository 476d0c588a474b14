"""The results folder, whose files are replaced all together or not at all."""

import hashlib
import json
import os
import shutil
import signal
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path

from corrgraph.cli.signals import handling_stops

SUMMARY = "summary.json"
RESULTS = ("edges.csv", "hubs.csv", "modules.csv", "graph.gexf", "report.html", "screen.corrgraph", SUMMARY)
OWN_RESULTS = {
    "RollingCorrelationScreen": ("windows.csv", "changes.csv"),
    "LaggedCorrelationScreen": ("offsets.csv",),
    "SubgraphScreen": ("subgraphs.csv",),
}
MODULES, TRAITS = ("variables.csv", "eigengenes.csv"), ("traits.csv", "traits.png")
ENRICHMENT = "enrichment.csv"
NETWORKS = "networks.csv"  # lists the folders of --by


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _earlier_results(folder: Path) -> set[str]:
    """The files that an earlier run wrote here and nobody has changed since."""
    try:
        recorded = dict(json.loads((folder / SUMMARY).read_bytes())["output_sha256"])
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    present = (
        name
        for name in chain(RESULTS, MODULES, TRAITS, [ENRICHMENT, NETWORKS], *OWN_RESULTS.values())
        if name in recorded and (folder / name).is_file()
    )
    return {SUMMARY, *(name for name in present if checksum(folder / name) == recorded[name])}


def _to_replace(folder: Path, names: Collection[str], inputs: Collection[Path], overwrite: bool) -> list[str]:
    """The files that must make way for `names`. Refuses if one of them is the user's."""
    earlier = _earlier_results(folder)
    doomed = sorted(name for name in {*names, *earlier} if os.path.lexists(folder / name))
    for path in (folder / name for name in doomed):
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"The results would replace {path}, which is an input. Choose another --out.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Move it, or choose another --out.")
    if not overwrite and (foreign := [name for name in doomed if name not in earlier]):
        raise ValueError(
            f"{folder / foreign[0]} was edited, or is not from an earlier run. "
            "Move it, choose another --out, or give --overwrite."
        )
    return doomed


def _swap(folder: Path, draft: Path, old: Collection[str], new: Collection[str]) -> None:
    """Move the old files out and the new ones in, and undo it all if one move fails."""
    moves = [(folder / name, draft / f"old-{name}") for name in old]
    moves += [(draft / name, folder / name) for name in new]
    with handling_stops(signal.SIG_IGN), ExitStack() as undo:
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()


@contextmanager
def replacing_results(
    folder: Path, names: Collection[str], inputs: Collection[Path], overwrite: bool
) -> Iterator[Path]:
    """Yield a draft folder, whose files `names` become the results if the block ends without an error."""
    _to_replace(folder, names, inputs, overwrite)
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    draft = None
    try:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(prefix=".corrgraph-", dir=folder))
        except OSError as error:
            reason = "It is a file" if isinstance(error, FileExistsError) else error.strerror
            raise ValueError(f"Cannot write to --out {folder}: {reason}.") from None
        yield draft
        # Looked at again, since a run is long enough for someone to save a file here.
        _swap(folder, draft, _to_replace(folder, names, inputs, overwrite), names)
    finally:
        with handling_stops(signal.SIG_IGN):
            if draft is not None:
                shutil.rmtree(draft)
            with suppress(OSError):  # those that hold results stay
                for path in made:
                    path.rmdir()
