"""The tables, the graph and the report of a fitted screen."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from corrgraph import plot, report
from corrgraph._export.annotations import annotated
from corrgraph._export.tables import write_csv
from corrgraph._memory import require_memory
from corrgraph.cli.modules import Labels, module_table
from corrgraph.cli.terminal import progress
from corrgraph.screens.base import Screen

MEMORY_PER_EDGE = 120  # bytes, beyond the fitted screen's own
SAVED_PER_EDGE, LISTED_PER_EDGE = 35, 85  # bytes of the saved screen, and of edges.csv without the two names
MOST_LISTED = 1_000_000  # edges; about the rows that a spreadsheet can hold


def listed_edges(screen: Screen) -> Screen:
    """The screen whose edges go in edges.csv."""
    return screen.backbone() if screen.n_edges_ > MOST_LISTED and hasattr(screen, "backbone") else screen


def require_room(screen: Screen, listed: Screen, folder: Path) -> None:
    """Refuse results that would not fit in memory or on the disk, before any is written."""
    job, advice = f"Writing {screen.n_edges_:,} edges", "Keep the strongest with --max-edges."
    try:
        require_memory(MEMORY_PER_EDGE * screen.n_edges_, job)
    except MemoryError as error:
        raise MemoryError(f"{error}\n{advice}") from None
    name_lengths = screen.variables_.astype(str).str.len().to_numpy()
    needed = (
        SAVED_PER_EDGE * screen.n_edges_ + LISTED_PER_EDGE * listed.n_edges_ + listed.degree_ @ name_lengths
    )
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"{job} needs about {needed / 1e6:,.0f} MB of disk, and {free / 1e6:,.0f} MB is free. {advice}"
        )


def write_edges(screen: Screen, listed: Screen, folder: Path, confidence: float | None) -> None:
    """Write the table of edges, and the screen itself for Python."""
    progress("Writing the edges")
    if confidence is None:
        listed.write(folder / "edges.csv")
    else:
        write_csv(listed.edges(confidence), folder / "edges.csv", index=False)
    screen.save(folder / "screen.corrgraph")


def write_graph(
    screen: Screen,
    labels: Labels,
    folder: Path,
    annotations: pd.DataFrame,
    title: str,
    statements: list[str],
    lists_all: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """Write the hubs, modules, Gephi file and report. Returns the first two, and what the Gephi file shows.

    `lists_all` says whether edges.csv has every edge, so that the report may send its reader there.
    """
    progress("Laying out the graph")
    drawing = plot.arrange(screen, labels.shown, random_state=screen.random_state)
    plot.write_gephi(screen, folder / "graph.gexf", annotations, drawing=drawing)
    nodes, modules = labels.added_to(screen.nodes()), module_table(drawing._members, labels)
    hubs = annotated(nodes, annotations).reindex(screen.hubs().index)
    write_csv(hubs, folder / "hubs.csv")
    write_csv(modules, folder / "modules.csv")
    progress("Writing the report")
    files = {path.name for path in folder.iterdir() if path.suffix in (".csv", ".png")}
    report.write_report(
        screen,
        folder / "report.html",
        annotations,
        statements=statements,
        title=title,
        drawing=drawing,
        files=sorted(files if lists_all else files - {"edges.csv"}),
    )
    return hubs[nodes.columns], modules, drawing.note


def write_own(screen: Any, folder: Path) -> None:
    """Write what only a rolling, a lagged or a subgraph screen has."""
    if hasattr(screen, "windows"):
        windows = screen.windows()
        write_csv(windows.assign(variables=windows["variables"].map("; ".join)), folder / "windows.csv")
        write_csv(screen.changes(), folder / "changes.csv", index=False)
    if hasattr(screen, "offsets"):
        write_csv(screen.offsets().to_frame(), folder / "offsets.csv")
    if hasattr(screen, "subgraphs"):
        copies = screen.subgraphs()
        members = ["; ".join(map(str, names)) for names in copies["members"]]
        write_csv(copies.assign(members=members), folder / "subgraphs.csv", index=False)
