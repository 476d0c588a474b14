"""One run of `corrgraph screen`: a network, or with `--by` one for each value, and their comparison."""

import re
import textwrap
import unicodedata
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corrgraph import analysis, report
from corrgraph._export.tables import write_csv
from corrgraph._messages import counted
from corrgraph._progress import waiting
from corrgraph.cli.folder import SUMMARY, described, files_to_replace, replacing_results, write_summary
from corrgraph.cli.job import Job
from corrgraph.cli.network import Network, file_names, fit
from corrgraph.cli.study import Study, as_text, load
from corrgraph.cli.terminal import WIDTH, Account, say, table
from corrgraph.cli.transforms import transformed
from corrgraph.io.names import some
from corrgraph.report.comparison import write_comparison
from corrgraph.screens.base import Screen

TOP_HUBS, TOP_MODULES = 10, 10
HUB_COLUMNS = ("degree", "out_degree", "in_degree", "strength", "significance", "status", "community")
EXAMPLE = (
    "The example is single-cell RNA-seq of human myoblasts as they turn into muscle, as log2(FPKM + 1), "
    "from Cole Trapnell's HSMMSingleCell."
)
MOST_SUBSETS, LONGEST_NAME = 200, 40
MOST_TESTED = 10  # values; every two are compared by permutation, so the time grows with their square
OVERVIEW = ("networks.csv", "report.html", "changes.csv", "changes.html", SUMMARY)  # of --by
COMPARISONS = str.maketrans({"<": "lt", ">": "gt", "≤": "le", "≥": "ge"})


def run(job: Job, command: list[str]) -> None:
    folder, tell = job.out.expanduser(), Account([EXAMPLE] * job.example)
    if job.example:
        say(textwrap.fill(EXAMPLE, WIDTH) + "\n")
    for path in job.sources.values():
        path.stat()  # a mistyped name or setting is reported before anything is made
    names = file_names(job)
    with replacing_results(folder, names if job.by is None else OVERVIEW, job) as draft:
        study = load(job, tell)
        record = {"inputs": {role: described(path) for role, path in job.sources.items()}, "command": command}
        try:
            results = (_one_network if job.by is None else _by_value)(job, study, tell, draft, record)
        except OSError as error:
            raise OSError(f"Nothing was written to {folder}: {error.strerror or error}") from error
    within = "" if job.by is None else "networks.csv, and in each of these folders "
    say(f"{results}\n\nWrote to {folder}: {within}{', '.join(names)}\n  Start with {folder / 'report.html'}")


def _one_network(job: Job, study: Study, tell: Account, draft: Path, record: dict[str, Any]) -> str:
    """Write its files. Returns its foremost hubs and modules as text, and what Gephi will show."""
    network = Network(job, study, tell)
    network.write(draft, job.sources["file"].name, record)
    tables = [_top_hubs(network.hubs), _top_modules(network.modules)]
    return "\n\n".join([*filter(None, tables), f"graph.gexf: {network.drawing.note}"])


def _top_hubs(hubs: pd.DataFrame) -> str:
    shown = [name for name in HUB_COLUMNS if name in hubs]
    rows = [
        [some([name]), *(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)]
        for name, *cells in hubs[shown].head(TOP_HUBS).itertuples()
    ]
    return "Top hubs\n" + table([["variable", *shown], *rows]) if rows else ""


def _top_modules(found: pd.DataFrame) -> str:
    """A table of the modules that are named after a gene set, and then of the largest others."""
    names = found.get("community_name", found.index.to_series()).astype(str)
    found = found.assign(name=names).iloc[names.str.isdecimal().argsort(kind="stable")[:TOP_MODULES]]
    rows = [[some([row["name"]]), f"{row['size']:,}", some(row["hubs"], 4)] for _, row in found.iterrows()]
    return "Modules\n" + table([["module", "size", "hubs"], *rows]) if rows else ""


def _by_value(job: Job, study: Study, tell: Account, draft: Path, record: dict[str, Any]) -> str:
    """Write a folder for each value, and their comparison. Returns that as text.

    All are fitted before any is written, so that each report can show the modules that they share.
    """
    study, title = replace(study, by=as_text(study.by)), job.sources["file"].name
    codes, values = pd.factorize(study.by)
    if not 0 < len(values) <= MOST_SUBSETS:
        raise ValueError(f"--by needs 1 to {MOST_SUBSETS} categories, but {job.by!r} has {len(values):,}.")
    if lacking := (codes < 0).sum():
        tell(f"Left out the samples without a {job.by}: {lacking:,}.")
    tell(f"Each value of {job.by} has its own network, with its own chance of a false edge.")
    rows: list[dict[str, Any]] = []
    networks, folders = {}, dict(zip(values, _folder_names(values.tolist()), strict=True))
    for code, value in enumerate(values):
        part, own = study.take(np.flatnonzero(codes == code)).having(subset=(job.by, value)), Account(tell)
        say("")
        own(f"{job.by} = {some([value])}: {counted(len(part.samples), 'sample')}")
        row = {"value": value, "n_samples": len(part.samples), "n_edges": None, "folder": "", "note": ""}
        try:
            networks[value] = Network(job, part, own)
        except ValueError as error:  # one rare cell type must not cost the others
            own(f"Left out: {error}")
            rows.append(row | {"note": str(error)})
            continue
        files_to_replace(job.out.expanduser() / folders[value], file_names(job), job)
        rows.append(row | {"n_edges": networks[value].screen.n_edges_, "folder": folders[value]})
    if not networks:
        raise ValueError(f"No value of {job.by} could be screened. {rows[0]['note']}")

    screens = {value: network.screen for value, network in networks.items()}
    shared = _shared_modules(list(screens.values()), job)
    if job.nodes is None and shared.max() >= 0:
        annotations = study.annotations.assign(shared_module=shared[shared >= 0].astype(str))
        study = replace(study, annotations=annotations)
    for value in screens:
        network, heading = networks.pop(value), f"{title}, {job.by} = {some([value])}"
        network.study = replace(network.study, annotations=study.annotations)
        (draft / folders[value]).mkdir()
        network.write(draft / folders[value], heading, record | {"by": value})
    test = _compare(study, list(screens), job, draft)
    with waiting("Comparing the networks"):
        write_comparison(draft / "report.html", f"{title}, by {job.by}", screens, rows, shared, test)
    write_csv(pd.DataFrame(rows).astype({"n_edges": "Int64"}), draft / "networks.csv", index=False)
    write_summary(draft, {"networks": rows, **record, "reading": tell})
    lines = [[row["folder"], f"{row['n_samples']:,}", f"{row['n_edges']:,}"] for row in rows if row["folder"]]
    verdict = f"That was not tested. {test}" if isinstance(test, str) else test.answer().headline
    return (
        f"\n{table([['folder', 'samples', 'edges'], *lines])}\nEach has its own threshold, so these counts "
        f"do not say whether the networks differ.\n{textwrap.fill(verdict, WIDTH)}"
    )


def _folder_names(values: list[str]) -> list[str]:
    """Names that are safe on every file system. The prefix keeps out Windows' devices.

    Values that would share a name each get a checksum, so that the order of the rows has no say.
    """
    plain = (unicodedata.normalize("NFC", value).translate(COMPARISONS) for value in values)
    names = ["by-" + re.sub(r"[^\w+-]+", "_", name)[:LONGEST_NAME] for name in plain]
    counts = Counter(map(str.casefold, names))
    return [
        name if counts[name.casefold()] == 1 else f"{name}-{zlib.crc32(value.encode(errors='replace')):08x}"
        for name, value in zip(names, values, strict=True)
    ]


@waiting("Finding the shared modules")
def _shared_modules(screens: list[Screen], job: Job) -> pd.Series:
    """Each variable's module in all the networks that have edges, or -1."""
    if len(linked := [screen for screen in screens if screen.n_edges_]) < 2:
        return pd.Series(-1, screens[0].variables_)
    return analysis.consensus_communities(linked, **job.clustering)


@waiting("Testing the differences")
def _compare(study: Study, values: list[str], job: Job, draft: Path) -> Screen | str:
    """Test the values as conditions, and write what differs. Returns that screen, or why there is none."""
    if job.screen != "CorrelationScreen":
        return "The test of conditions is for plain correlations, and these networks are of another kind."
    if not 2 <= len(values) <= MOST_TESTED:
        return f"That is done for 2 to {MOST_TESTED} values. --condition with --compare tests any of them."
    study = replace(study, condition=study.by).take(np.flatnonzero(as_text(study.by).isin(values)))
    try:
        screen = fit(replace(job, by=None, condition=job.by), transformed(study, job))
    except (ValueError, MemoryError) as error:  # the networks themselves stand without it
        return str(error)
    write_csv(screen.changes(), draft / "changes.csv", index=False)
    report.write_report(screen, draft / "changes.html", study.annotations, title=f"Changes with {job.by}")
    return screen
