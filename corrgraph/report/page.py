"""Put the report together, and keep it within its size."""

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any

import pandas as pd

from corrgraph import __version__
from corrgraph._export.annotations import annotated
from corrgraph._export.atomic import replacing
from corrgraph._messages import counted
from corrgraph.plot.drawing import Drawing, community_colors, drawing_of
from corrgraph.plot.networks import MAX_NODES, community_key, legible
from corrgraph.plot.style import shortened
from corrgraph.report.cells import as_text, table_data
from corrgraph.report.figures import pictures
from corrgraph.report.network import bokeh_script, interactive
from corrgraph.screens.base import Screen

MAX_BYTES = 9_500_000
MAX_COLUMNS, MAX_COMMUNITIES, MAX_STATEMENTS, LONGEST_STATEMENT = 16, 20, 100, 1000
MAX_CHANGES = 25
HUBS_NAMED = 5  # for each community
HOVER_COLUMNS = 4  # besides the degree and the community


def _statements(statements: Iterable[str]) -> list[str]:
    lines = [statements] if isinstance(statements, str) else list(statements)
    more = [f"And {len(lines) - MAX_STATEMENTS:,} more."] if len(lines) > MAX_STATEMENTS else []
    return [shortened(line, LONGEST_STATEMENT) for line in lines[:MAX_STATEMENTS]] + more


def _communities(screen: Screen, drawing: Drawing) -> dict[str, Any]:
    """The largest communities, each with its colour and its own hubs."""
    hubs = drawing._members.groupby("community", observed=True).head(HUBS_NAMED)
    colors = community_colors(drawing.communities)
    largest = hubs.drop_duplicates("community").sort_values("community_size", ascending=False, kind="stable")
    rows = [
        {
            "name": shortened(name, 40),
            "size": size,
            "color": colors[screen.variables_.get_loc(first)],
            "hubs": ", ".join(as_text(hubs.index[hubs["community"] == name])),
        }
        for first, name, size in largest[["community", "community_size"]].head(MAX_COMMUNITIES).itertuples()
    ]
    return {"communities": rows, "n_communities": len(largest)}


def _hub_table(hubs: pd.DataFrame, most: int) -> dict[str, Any]:
    note = f"{counted(len(hubs), 'hub')}, by degree and then strength."
    if len(hubs) > most:
        note = f"The table holds only the {most:,} best connected of {len(hubs):,} hubs."
    if hubs.shape[1] > MAX_COLUMNS:
        note += f" It shows only the first {MAX_COLUMNS} of {hubs.shape[1]:,} columns."
    return {"hubs": table_data(hubs.iloc[:most, :MAX_COLUMNS]) if len(hubs) else None, "hubs_note": note}


def _changes(screen: Screen) -> dict[str, Any]:
    """The most significant changes of a screen that looks for them."""
    if not hasattr(screen, "changes") or (table := screen.changes()).empty:
        return {"changes": None}
    kind, pvalue = ("status", "pvalue_change") if "status" in table else ("window", "pvalue_adjusted")
    best = table.nsmallest(MAX_CHANGES, pvalue)
    if kind == "window":
        windows = screen.windows().iloc[best["window"]]
        kind, best = (
            "rows",
            best.assign(rows=[f"{a} to {b - 1}" for a, b in windows[["start", "stop"]].values]),
        )
    columns = {name: as_text(best[name]) for name in ("source", "target", kind)}
    columns |= {
        f"r {side}": [f"{r:.2f}" for r in best[f"correlation_{side}"]] for side in ("before", "after")
    }
    columns["p-value of change"] = [f"{value:.2g}" for value in best[pvalue]]
    rows = list(zip(*columns.values(), strict=True))
    return {"changes": rows, "change_titles": list(columns), "n_changes": len(table)}


def _network(drawing: Drawing, details: pd.DataFrame, most: int) -> dict[str, Any]:
    if drawing.nodes.empty:
        return {"network": None}
    part = legible(drawing, most)
    return {
        "network": interactive(part, details.reindex(part.nodes.index)),
        "network_note": part.note,
        "node_key": community_key(part),
        "edge_key": [(shortened(kind, 20), color) for kind, color, _ in part.edge_kinds()],
        "bokeh": bokeh_script(),
    }


def write_report(
    screen: Screen,
    path: str | PathLike[str],
    node_attributes: Any = None,
    *,
    statements: Iterable[str] = (),
    reword: Callable[[str], str] = str,
    title: str | None = None,
    communities: Any = None,
    drawing: Drawing | None = None,
) -> None:
    """Write one HTML file with the summary, the network, a table of hubs and the plots.

    It needs no connection and stays under 10 MB. Where it shows only a part of the graph, it says so.

    Parameters
    ----------
    screen : fitted screen
    path : path
        If the write fails, an earlier file stays whole.
    node_attributes : DataFrame, Series or dict, optional
        Your own columns for the hub table and for hovering, matched by variable name.
    statements : sequence of str, optional
        Further lines of plain text for the summary, such as how the file was read.
    reword : callable, optional
        Applied to each line of the summary.
    title : str, optional
        The heading, such as the name of the data.
    communities : Series, dict or sequence, optional
        The groups to colour and place together; by default Leiden's.
    drawing : Drawing, optional
        From `plot.arrange` or `plot.write_gephi`, to reuse its work.

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> screen = CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200])
    >>> write_report(screen, getfixture("tmp_path") / "report.html", title="Myoblasts")
    """
    import jinja2

    loader = jinja2.PackageLoader("corrgraph.report", ".")
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    with replacing(path) as file:
        summary, nodes = screen.summary(), screen.nodes()
        n_own = nodes.shape[1]
        nodes = annotated(nodes.assign(community=0), node_attributes)
        drawing = drawing_of(screen, communities, drawing)
        nodes["community"] = drawing.communities.array
        hubs = nodes.reindex(screen.hubs().index)
        extra = [*nodes.columns[:n_own].intersection(["status", "bipartite"]), *nodes.columns[n_own + 1 :]]
        details = nodes[["degree", "community", *extra[:HOVER_COLUMNS]]]
        fixed = _communities(screen, drawing) | _changes(screen)
        fixed |= {
            "title": shortened("Correlation screen" if title is None else title, 200),
            "summary": summary,
            "account": [reword(line) for line in summary.lines],
            "statements": _statements(statements),
            "pictures": pictures(screen, drawing.communities),
            "version": __version__,
        }
        most = min(MAX_NODES, max(len(drawing.nodes), len(hubs), 1))
        while True:  # long names and annotations leave room for fewer variables
            parts = _hub_table(hubs, most) | _network(drawing, details, most)
            page = environment.get_template("page.html").render(fixed | parts).encode()
            if len(page) <= MAX_BYTES or most == 1:
                break
            most = max(int(most * 0.75 * MAX_BYTES / len(page)), 1)
        file.write(page)
