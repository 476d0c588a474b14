"""The results folder, whose files are replaced all together or not at all, and its record of them."""

import hashlib
import json
import os
import platform
import shutil
import signal
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from corrgraph import __version__
from corrgraph._export.atomic import replacing
from corrgraph._progress import waiting
from corrgraph.cli.job import Job
from corrgraph.cli.terminal import handling_stops

SUMMARY = "summary.json"
LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "igraph", "pyarrow")
# summary.json holds the checksums of the other files, and under this key its own, taken with a blank there.
OWN_CHECKSUM, BLANK = "summary_sha256", "0" * 64


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sealed(summary: bytes) -> bytes:
    """The text of summary.json, with its own checksum in the place of the last blank."""
    before, _, after = summary.rpartition(BLANK.encode())
    return before + hashlib.sha256(summary).hexdigest().encode() + after


def described(path: Path) -> dict[str, Any]:
    """The name, size and checksum of an input."""
    if path.is_dir():
        parts = sorted(part for part in path.iterdir() if {".mtx", ".tsv"} & set(part.suffixes))
        return {"name": path.name, "files": [described(part) for part in parts]}
    if not path.is_file():  # a pipe can be read only once
        return {"name": path.name}
    return {"name": path.name, "bytes": path.stat().st_size, "sha256": _checksum(path)}


@waiting("Taking checksums")
def write_summary(folder: Path, record: dict[str, Any]) -> None:
    """Write the record, with the versions and checksums of the run. The other results must be finished."""
    versions = {"corrgraph": __version__, "python": platform.python_version()}
    record = record | {
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "output_sha256": {path.name: _checksum(path) for path in sorted(folder.iterdir()) if path.is_file()},
        OWN_CHECKSUM: BLANK,
    }
    # NaN and infinity, which JSON lacks, become null.
    record = json.loads(json.dumps(record, default=str), parse_constant=lambda _: None)
    with replacing(folder / SUMMARY) as file:
        file.write(_sealed(json.dumps(record, indent=2).encode() + b"\n"))


def _earlier_results(folder: Path) -> set[str]:
    """The files that an earlier run wrote here or in its folders, and that nobody has changed since."""
    try:
        record = json.loads(text := (folder / SUMMARY).read_bytes())
        checksums, own = dict(record["output_sha256"]), record.get(OWN_CHECKSUM)
        is_unchanged = own is None or _sealed(text.replace(own.encode(), BLANK.encode())) == text
        networks = {network["folder"] for network in record.get("networks", [])}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return set()
    # The names come from the folder itself, so the record cannot point outside it.
    earlier = {SUMMARY} if is_unchanged else set()
    for path in folder.iterdir():
        if path.name in checksums and path.is_file() and _checksum(path) == checksums[path.name]:
            earlier.add(path.name)
        elif path.name in networks and not path.is_symlink():
            earlier |= {f"{path.name}/{name}" for name in _earlier_results(path)}
    return earlier


def files_to_replace(folder: Path, names: Collection[str], job: Job) -> list[str]:
    """The files that must make way for `names`. Refuses if one of them is the user's."""
    earlier, inputs = _earlier_results(folder), job.sources.values()
    doomed = sorted(name for name in {*names, *earlier} if os.path.lexists(folder / name))
    for path in (folder / name for name in doomed):
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"The results would replace {path}, which is an input. Choose another --out.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Move it, or choose another --out.")
    if not job.overwrite and (foreign := [name for name in doomed if name not in earlier]):
        raise ValueError(
            f"{folder / foreign[0]} was edited, or is not from an earlier run. "
            "Move it, choose another --out, or give --overwrite."
        )
    return doomed


def _swap(folder: Path, draft: Path, old: Collection[str], new: Collection[str]) -> None:
    """Move the old files out and the new ones in, and undo it all if one move fails."""
    moves = [(folder / name, draft / f"old-{k}") for k, name in enumerate(old)]
    moves += [(draft / name, folder / name) for name in new]
    with handling_stops(signal.SIG_IGN), ExitStack() as undo:
        for source, target in moves:
            if not target.parent.exists():
                target.parent.mkdir()
                undo.callback(target.parent.rmdir)
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()
        for emptied in {(folder / name).parent for name in old} - {folder}:
            with suppress(OSError):  # it holds new results, or files of the user's
                emptied.rmdir()


@contextmanager
def replacing_results(folder: Path, names: Collection[str], job: Job) -> Iterator[Path]:
    """Yield a draft folder, whose files become the results if the block ends without an error.

    `names` are those of the files that are known beforehand, so that a refusal comes before the work.
    """
    files_to_replace(folder, names, job)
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
        names = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
        # Looked at again, since a run is long enough for someone to save a file here.
        _swap(folder, draft, files_to_replace(folder, names, job), names)
    finally:
        with handling_stops(signal.SIG_IGN):
            if draft is not None:
                shutil.rmtree(draft)
            with suppress(OSError):  # those that hold results stay
                for path in made:
                    path.rmdir()
