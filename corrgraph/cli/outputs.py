"""The tables, the graph and the report of a fitted screen."""

import shutil
from pathlib import Path

import pandas as pd

from corrgraph import LaggedCorrelationScreen, RollingCorrelationScreen, SubgraphScreen, plot, report
from corrgraph._export.annotations import annotated
from corrgraph._export.tables import write_csv
from corrgraph._memory import require_memory
from corrgraph.cli.terminal import progress
from corrgraph.screens.base import Screen

MEMORY_PER_EDGE = 120  # bytes, beyond the fitted screen's own
DISK_PER_EDGE = 110  # bytes of edges.csv, without the two names, and of the saved screen


def require_room(screen: Screen, folder: Path) -> None:
    """Refuse results that would not fit in memory or on the disk, before any is written."""
    job, advice = f"Writing {screen.n_edges_:,} edges", "Keep the strongest with --max-edges."
    try:
        require_memory(MEMORY_PER_EDGE * screen.n_edges_, job)
    except MemoryError as error:
        raise MemoryError(f"{error}\n{advice}") from None
    name_lengths = screen.variables_.astype(str).str.len().to_numpy()
    needed = DISK_PER_EDGE * screen.n_edges_ + screen.degree_ @ name_lengths
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"{job} needs about {needed / 1e6:,.0f} MB of disk, and {free / 1e6:,.0f} MB is free. {advice}"
        )


def write_edges(screen: Screen, folder: Path, confidence: float | None) -> None:
    """Write the table of edges, and the screen itself for Python."""
    progress("Writing the edges")
    if confidence is None:
        screen.write(folder / "edges.csv")
    else:
        write_csv(screen.edges(confidence), folder / "edges.csv", index=False)
    screen.save(folder / "screen.corrgraph")


def write_graph(
    screen: Screen,
    labels: pd.Series,
    folder: Path,
    annotations: pd.DataFrame,
    title: str,
    statements: list[str],
) -> tuple[pd.DataFrame, str]:
    """Write the hubs, Gephi file and report. Returns the hubs, and what the Gephi file shows."""
    progress("Laying out the graph")
    drawing = plot.arrange(screen, labels, random_state=screen.random_state)
    plot.write_gephi(screen, folder / "graph.gexf", annotations, drawing=drawing)
    nodes = screen.nodes().assign(community=drawing.communities.array)
    hubs = annotated(nodes, annotations).reindex(screen.hubs().index)
    write_csv(hubs, folder / "hubs.csv")
    progress("Writing the report")
    report.write_report(
        screen,
        folder / "report.html",
        annotations,
        statements=statements,
        title=title,
        drawing=drawing,
        files=sorted(path.name for path in folder.iterdir() if path.suffix in (".csv", ".png")),
    )
    return hubs[nodes.columns], drawing.note


def write_own(screen: Screen, folder: Path) -> None:
    """Write what only a rolling, a lagged or a subgraph screen has."""
    if isinstance(screen, RollingCorrelationScreen):
        windows = screen.windows()
        write_csv(windows.assign(variables=windows["variables"].map("; ".join)), folder / "windows.csv")
        write_csv(screen.changes(), folder / "changes.csv", index=False)
    if isinstance(screen, LaggedCorrelationScreen):
        write_csv(screen.offsets().to_frame(), folder / "offsets.csv")
    if isinstance(screen, SubgraphScreen):
        copies = screen.subgraphs()
        members = ["; ".join(map(str, names)) for names in copies["members"]]
        write_csv(copies.assign(members=members), folder / "subgraphs.csv", index=False)
