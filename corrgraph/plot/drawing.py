"""One choice of backbone, layout, colours and sizes for the network plot, Gephi and the report."""

from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._answer.charts import GREY, INK, PALE, STATUS_COLORS
from corrgraph._answer.tables import by_position
from corrgraph._base import Array
from corrgraph._export.annotations import matched
from corrgraph._export.files import holds_nodes, write_graph
from corrgraph._messages import counted
from corrgraph._result.graph import N_NEIGHBORS
from corrgraph._result.result import Ability
from corrgraph._rules import check_counts, check_optional_counts
from corrgraph.plot.layout import positions
from corrgraph.plot.modules import Partition
from corrgraph.screens.base import Screen
from corrgraph.screens.change.conditions import CHANGES, STATUSES

FEW_VARIABLES = 60  # up to this many are all drawn and named, with edges or without
UNIT = 12  # Gephi's units to one of the layout's
EDGE_COLORS = {"positive": GREY, "negative": INK}  # colour is left to the communities


@dataclass(frozen=True, eq=False, repr=False)
class Drawing:
    """A screen's graph, ready to draw. `arrange` makes it.

    Attributes
    ----------
    communities : Series
        The community of every variable, drawn or not.
    nodes : DataFrame
        The variables that are drawn: the whole graph's `nodes()`, with `community`.
    appearance : DataFrame
        Their `x`, `y`, `size` and `color`.
    top_k : int or None
        Unless None, an edge is drawn only if it is among this many most specific of either end or, for a
        screen without a backbone, strongest. Between conditions, the changes come first.

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> arrange(CorrelationScreen().fit(datasets.load_myoblasts()), top_k=3)
    Drawing: Shows ... edges: the 3 most specific of each variable. ...
    """

    communities: pd.Series
    nodes: pd.DataFrame
    appearance: pd.DataFrame
    top_k: int | None
    partition: Partition
    _backbone: Screen

    def __repr__(self) -> str:
        return f"Drawing: {self.note}"

    @cached_property
    def edges(self) -> pd.DataFrame:
        """The edges that are drawn, with `source` and `target` as positions in `nodes`."""
        edges = by_position(self.nodes.index, self._backbone.edges())
        return edges[(edges["source"] >= 0) & (edges["target"] >= 0)].reset_index(drop=True)

    @property
    def note(self) -> str:
        """What is shown and what is left out, in plain words."""
        screen = self.partition.screen
        n_edges, n_linked = screen.n_edges_, int(np.count_nonzero(screen.degree_))
        if not n_edges:
            return "The graph has no edges."
        shown_linked = int(np.count_nonzero(self.nodes["degree"]))
        best = f"{self.top_k} " * (self.top_k != 1) + ranking(screen)
        limits = [] if self.top_k is None else [f"the {best} of each variable"]
        if limits and "status" in self.edges:
            limits.append("changes first")
        if shown_linked < n_linked:
            limits.append(f"those among the {shown_linked:,} best connected of {n_linked:,} linked variables")
        text = f"Shows all {n_edges:,} edges." if n_edges > 1 else "Shows the only edge."
        if len(self.edges) < n_edges:
            text = f"Shows {len(self.edges):,} of {n_edges:,} edges: {', '.join(limits)}."
        if isolated := len(screen.degree_) - n_linked - (len(self.nodes) - shown_linked):
            text += f" Leaves out {counted(isolated, 'variable')} without an edge."
        return text

    def thinned(self, max_nodes: int, max_edges: int) -> "Drawing":
        """The same picture with at most this many of the best connected nodes, and edges."""
        check_counts(max_nodes=max_nodes, max_edges=max_edges)
        kept = np.sort(_by_degree(self.nodes)[: min(max_nodes, max_edges)])
        nodes, backbone, top_k = self.nodes.iloc[kept], self._backbone, self.top_k
        if backbone.n_edges_ > max_edges:
            top_k = min(top_k_that_fits(nodes["degree"].to_numpy(), max_edges), top_k or max_edges)
            backbone = backbone.thinned(top_k)
        top_k = top_k if backbone.n_edges_ < self.partition.screen.n_edges_ else None
        appearance = self.appearance.iloc[kept]
        return replace(self, nodes=nodes, appearance=appearance, top_k=top_k, _backbone=backbone)

    def edge_kinds(self) -> list[tuple[str, str, Array]]:
        """The name, colour and rows of each kind of edge: by `status` where there is one, else by sign."""
        kinds, colors = np.where(self.edges["correlation"] < 0, "negative", "positive"), EDGE_COLORS
        found = pd.Series(kinds).value_counts().index.tolist()  # the rarer kinds are drawn on top
        if "status" in self.edges:
            kinds, colors = self.edges["status"].to_numpy(str), STATUS_COLORS
            found = [status for status in reversed(STATUSES) if status in kinds]
        return [(kind, colors.get(kind, PALE), np.flatnonzero(kinds == kind)) for kind in found]

    def leaders(self, count: int) -> Array:
        """The nodes to name: all of a few, else those that changed most, else each community's top hubs."""
        order = _by_degree(self.nodes)
        if len(order) <= FEW_VARIABLES:
            return order
        if changing := np.count_nonzero(_n_changes(self.nodes)):
            return order[: min(count, changing)]
        within = self.partition.hubs["strength_within"].reindex(self.nodes.index, fill_value=0).to_numpy()
        order = order[np.argsort(-within[order], kind="stable")]
        groups = pd.Series(pd.factorize(self.nodes["community"])[0][order])
        place, size = groups.groupby(groups).cumcount(), groups.groupby(groups).transform("size")
        return order[np.argsort(((place + 1) ** 2 / size).to_numpy(), kind="stable")[:count]]


def _n_changes(nodes: pd.DataFrame) -> Array:
    return nodes.filter([f"n_{status}" for status in CHANGES]).sum(axis=1).to_numpy()


def _by_degree(nodes: pd.DataFrame) -> Array:
    return np.lexsort((-nodes["strength"], -nodes["degree"], -_n_changes(nodes)))


def ranking(screen: Screen) -> str:
    """Which edges stay when the screen is thinned."""
    return "most specific" if screen.can(Ability.BACKBONE) else "strongest"


def top_k_that_fits(degree: Array, max_edges: int) -> int:
    """The largest k for which the nodes' k strongest edges are sure to number at most `max_edges`."""
    at_least = np.bincount(degree)[:0:-1].cumsum()[::-1]
    return max(int(np.searchsorted(at_least.cumsum(), max_edges, side="right")), 1)


def arrange(
    screen: Screen,
    communities: Any = None,
    *,
    top_k: int | None = None,
    max_nodes: int = 50_000,
    max_edges: int = 100_000,
    random_state: int | np.random.Generator | None = 0,
) -> Drawing:
    """Choose what to draw of a graph, and give each node a place, a colour and a size.

    Pass the result as ``drawing=`` to `network`, `write_gephi` and the report to do this work once.

    Parameters
    ----------
    screen : fitted screen
    communities : Series, dict or sequence, optional
        Each variable's group, by number or name, with -1 or a missing value for none.
        By default `analysis.communities` finds them.
    top_k : int, optional
        Keep the edges that are among this many most specific of either end; by default, those of the
        `backbone`. A screen that has none keeps the strongest, and by default all.
    max_nodes, max_edges : int
        A larger graph is cut to its best connected variables, and to the largest `top_k` that is sure to fit.
    random_state : int, Generator or None
        Seeds the layout.

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> list(arrange(CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200])).appearance)
    ['x', 'y', 'size', 'color']
    """
    check_optional_counts(top_k=top_k)
    check_counts(max_nodes=max_nodes, max_edges=max_edges)
    partition = Partition(screen, communities)
    nodes = screen.nodes().assign(community=partition.labels.array)
    n_drawn = len(nodes) if len(nodes) <= FEW_VARIABLES else int(np.count_nonzero(nodes["degree"]))
    drawn = np.sort(_by_degree(nodes)[: min(n_drawn, max_nodes, max_edges)])
    nodes, places, degree = nodes.iloc[drawn], partition.places[drawn], screen.degree_[drawn]
    points = UNIT * positions(partition.springs[drawn][:, drawn], places, random_state)
    sizes = UNIT * (0.5 + 0.45 * np.sqrt(degree / degree.max(initial=1)))
    looks = {"x": points.real, "y": points.imag, "size": sizes, "color": partition.colors[places]}
    if top_k is None and screen.can(Ability.BACKBONE):
        top_k = screen.result_.graph.n_neighbors or N_NEIGHBORS
    backbone = screen if top_k is None else screen.thinned(top_k)
    drawing = Drawing(partition.labels, nodes, pd.DataFrame(looks, nodes.index), top_k, partition, backbone)
    return drawing.thinned(max_nodes, max_edges)


def drawing_of(screen: Screen, communities: Any, drawing: Drawing | None) -> Drawing:
    """The caller's drawing, if it is of this screen, or a new one."""
    if drawing is None:
        return arrange(screen, communities)
    if communities is not None:
        raise ValueError("Give communities or a drawing, not both: a drawing has its own communities.")
    same_variables = drawing.communities.index.equals(screen.variables_)
    if not (same_variables and np.array_equal(drawing.partition.screen.degree_, screen.degree_)):
        raise ValueError("The drawing is of another graph. Make one with plot.arrange(screen).")
    return drawing


def write_gephi(
    screen: Screen,
    path: str | PathLike[str],
    node_attributes: Any = None,
    *,
    communities: Any = None,
    drawing: Drawing | None = None,
) -> Drawing:
    """Write the network with communities, colours, sizes and a layout.

    It holds the backbone, cut further if that has over 100,000 edges. Variables without an edge are left
    out unless there are at most 60 variables. ``screen.write`` writes everything.
    The GEXF file of a rolling screen plays on the timeline.

    Parameters
    ----------
    screen : fitted screen
    path : path
        Ends in ``.gexf`` or ``.graphml``. If the write fails, an earlier file stays whole.
    node_attributes : DataFrame, Series or dict, optional
        Your own columns, matched by variable name.
    communities : Series, dict or sequence, optional
        The groups to colour and place together; by default Leiden's.
    drawing : Drawing, optional
        From `arrange`, to set the limits or to reuse its work.

    Returns
    -------
    Drawing
        What was written. Its `note`, which is also the file's description, says what was left out.

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> screen = CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200])
    >>> write_gephi(screen, getfixture("tmp_path") / "genes.gexf").note
    'Shows ... Leaves out ... variables without an edge.'
    """
    if not holds_nodes(path):
        raise ValueError(f"Cannot write {path} for Gephi: its name must end in .gexf or .graphml.")
    own = matched(node_attributes, screen.variables_)
    drawing = drawing_of(screen, communities, drawing)
    nodes, own, spells = drawing.nodes, own.reindex(drawing.nodes.index), screen.spells()
    looks, directed = drawing.appearance, screen.is_directed()
    write_graph(path, nodes, [drawing.edges], own, looks, drawing.note, spells, directed)
    return drawing
