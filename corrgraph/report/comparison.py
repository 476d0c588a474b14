"""One page that compares the networks of several sets of samples."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._answer.charts import NEGATIVE, POSITIVE
from corrgraph._base import Array
from corrgraph._result.graph import Graph
from corrgraph.plot.layout import positions
from corrgraph.plot.modules import colors_of
from corrgraph.report.templates import render, source
from corrgraph.screens.base import Screen

MOST_DRAWN = 2000  # edges of one network
N_MODULES, N_MEMBERS = 30, 8  # that are listed
SIDE = 400  # of a picture, in pixels


def _pictures(graphs: list[Graph], shared: Array, threshold: float) -> dict[str, Any]:
    """The networks on one layout, at the lowest threshold from this one up at which all can be drawn."""
    sizes = [np.sort(np.abs(graph.pairs.correlation)) for graph in graphs]
    threshold = max([threshold, *(own[-MOST_DRAWN] for own in sizes if len(own) > MOST_DRAWN)])
    graphs = [graph.take(np.abs(graph.pairs.correlation) >= threshold) for graph in graphs]
    union = sparse.csr_array(sum(abs(graph.to_sparse()) for graph in graphs))
    drawn, points = np.flatnonzero(sum(graph.degree for graph in graphs)), np.zeros(len(shared), complex)
    points[drawn] = positions((union + union.T)[drawn][:, drawn], shared[drawn], seed=0)
    scale = 0.47 * SIDE / max(np.abs(points).max(), 10)
    places = np.array([f"{at.real:.1f} {at.imag:.1f}" for at in scale * points + SIDE * (0.5 + 0.5j)])

    def paths(graph: Graph) -> dict[str, dict[str, str]]:
        pairs = graph.take(graph.best_first()[:MOST_DRAWN]).pairs
        lines = "M" + pd.Series(places[pairs.source]) + "L" + pd.Series(places[pairs.target])
        linked = graph.degree > 0
        dots = "M" + pd.Series(places[linked]) + "h0"
        return {
            "lines": lines.groupby(np.where(pairs.correlation < 0, NEGATIVE, POSITIVE)).sum().to_dict(),
            "dots": dots.groupby(colors_of(shared[linked])).sum().to_dict(),
        }

    return {"threshold": threshold, "dot": np.clip(1.7 * scale, 2.5, 9), "paths": list(map(paths, graphs))}


def write_comparison(
    path: Path,
    title: str,
    screens: Mapping[str, Screen],
    rows: list[dict[str, Any]],
    shared: pd.Series,
    test: Screen | str,
) -> None:
    """Write the page of `--by`, which links to the reports in the folders beside it.

    `rows` are those of networks.csv, and `screens` those that could be fitted, by value. `shared` has the
    consensus modules, and `test` is the screen of all values as conditions, or why there is none.
    """
    graphs, codes = [screen.result_.graph for screen in screens.values()], shared.to_numpy()
    # Fewer samples need a higher threshold, so the networks' own counts cannot be compared.
    common = max((screen.threshold_ for screen in screens.values() if screen.n_edges_), default=1)
    strong = [graph.pairs.take(np.abs(graph.pairs.correlation) >= common) for graph in graphs]
    inside = [codes[pairs.source][codes[pairs.source] == codes[pairs.target]] for pairs in strong]
    order, modules = np.argsort(-sum(graph.strength for graph in graphs), kind="stable"), []
    for label, color in enumerate(colors_of(np.arange(min(codes.max() + 1, N_MODULES)))):
        members = shared.index[order[codes[order] == label]]
        names, counts = list(map(str, members[:N_MEMBERS])), [(own == label).sum() for own in inside]
        modules.append({"color": color, "size": len(members), "names": names, "counts": counts})
    page = render(
        "comparison.html",
        title=title,
        rows={row["value"]: row for row in rows},
        networks=screens,
        common=common,
        n_common=dict(zip(screens, map(len, strong), strict=True)),
        modules=modules,
        n_modules=codes.max() + 1,
        pictures=_pictures(graphs, codes, common),
        side=SIDE,
        answer=None if isinstance(test, str) else test.answer(),
        untested=test,
        styles=source("page.css", "print.css"),
    )
    path.write_bytes(page.encode(errors="replace"))
