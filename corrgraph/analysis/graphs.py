"""What the analyses share: one form for the three kinds of graph, and how communities are numbered."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._base import Floats, Indices, Mask
from corrgraph._data.communities import UNASSIGNED
from corrgraph._result.graph import Graph, arcs
from corrgraph._scan import among_best
from corrgraph.screens.base import Screen

if TYPE_CHECKING:
    import igraph

Seed = int | np.random.Generator | np.random.RandomState | None

N_STRONGEST = 30  # fewer than of the most specific edges, since those of a broad factor come sooner


def weighted_adjacency(graph: Any, *, signed: bool = False) -> tuple[pd.Index, sparse.csr_array]:
    """Return a graph's node names and its matrix of absolute edge weights.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        An edge without a ``weight`` counts as 1. Parallel edges add up, and loops are left out. In a
        directed graph, a pair weighs as much as the heavier of its two directions.
    signed : bool
        Leave out the edges whose ``weight`` or ``correlation`` is negative.

    Returns
    -------
    names : Index
        In the graph's order.
    adjacency : scipy.sparse.csr_array
        Symmetric, with sorted indices, so the order in which edges were added leaves no trace.

    Examples
    --------
    >>> import networkx
    >>> names, adjacency = weighted_adjacency(networkx.Graph([("a", "b", {"weight": -0.5})]))
    >>> names.tolist(), adjacency.toarray().tolist()
    (['a', 'b'], [[0.0, 0.5], [0.5, 0.0]])
    """
    edges = EdgeList.of(graph, signed=signed)
    return edges.names, edges.adjacency()


class EdgeList(NamedTuple):
    """The edges of a graph, each once, with their ends as positions among the names."""

    names: pd.Index
    source: Indices
    target: Indices
    weight: Floats  # positive, once `of` has taken the correlations' signs away
    specificity: Floats | None
    graph: Graph | None = None  # a screen's, as long as these are just its edges

    @staticmethod
    def of(graph: Any, signed: bool = False, specificity: bool = False, arrows: bool = False) -> "EdgeList":
        """With `signed`, the positive edges only. A screen measures its `specificity` on request.

        Without `arrows`, a pair in a directed graph weighs as much as its heavier direction.
        """
        edges = _of_screen(graph, specificity) if isinstance(graph, Screen) else _of_graph_object(graph)
        keep = (edges.source != edges.target) & (edges.weight > 0 if signed else edges.weight != 0)
        edges = edges if keep.all() else edges.take(keep)
        edges = edges._replace(names=edges.names.rename("variable"), weight=np.abs(edges.weight))
        if not isinstance(graph, Screen):
            edges = edges._joined("sum", graph.is_directed())
        return edges._joined("max", False) if graph.is_directed() and not arrows else edges

    def _joined(self, how: str, directed: bool) -> Self:
        """One edge for all those between the same ends, with the sum or the largest of their weights."""
        ends = [self.source, self.target] if directed else list(np.sort([self.source, self.target], axis=0))
        table = pd.DataFrame({"weight": self.weight, "specificity": self.specificity}, dtype=float)
        table = table.groupby(ends).agg({"weight": how, "specificity": "max"})
        source, target = (table.index.get_level_values(end).to_numpy(np.int32) for end in range(2))
        best = None if self.specificity is None else table["specificity"].to_numpy()
        return type(self)(self.names, source, target, table["weight"].to_numpy(), best)

    def take(self, keep: Mask) -> Self:
        rows = np.flatnonzero(keep)
        specificity = None if self.specificity is None else self.specificity[rows]
        return type(self)(self.names, self.source[rows], self.target[rows], self.weight[rows], specificity)

    def backbone(self, n_neighbors: int | None) -> Self:
        """The edges among the most specific of either end or, without specificity, the strongest."""
        if n_neighbors is None:
            return self
        if self.graph is not None and self.specificity is not None:  # it remembers its backbone
            return self.take(self.graph.among_most_specific(n_neighbors))
        # Equal weights are common in graphs from elsewhere, and the order of the nodes must not choose.
        scores, ties = (self.weight, True) if self.specificity is None else (self.specificity, False)
        return self.take(among_best(self.source, self.target, scores, n_neighbors, ties=ties))

    def strength(self) -> Floats:
        """Each node's sum of weights."""
        return np.add(*(np.bincount(end, self.weight, len(self.names)) for end in (self.source, self.target)))

    def adjacency(self, arrows: bool = False) -> sparse.csr_array:
        """The weights as a symmetric matrix or, with `arrows`, with the sources in the rows."""
        matrix = sparse.csr_array((self.weight, (self.source, self.target)), (len(self.names),) * 2)
        return matrix if arrows else matrix + matrix.T


def _of_screen(screen: Screen, specificity: bool) -> EdgeList:
    graph = screen.with_specificity().graph if specificity else screen.result_.graph
    source, target = graph.pairs.source, graph.pairs.target
    if graph.directed:
        edges, source, target = arcs(source, target, graph.columns["lag"])
        graph = graph.take(edges)
    return EdgeList(graph.names, source, target, graph.pairs.correlation, graph.specificity, graph)


def _of_graph_object(graph: Any) -> EdgeList:
    import igraph
    import networkx

    wanted = ("weight", "correlation", "specificity")
    if isinstance(graph, igraph.Graph):
        names = graph.vs["name"] if "name" in graph.vertex_attributes() else range(graph.vcount())
        ends = graph.get_edgelist()
        columns = [graph.es[key] if key in graph.edge_attributes() else [None] * len(ends) for key in wanted]
    elif isinstance(graph, networkx.Graph):
        names = list(graph)
        position = {name: index for index, name in enumerate(names)}
        ends = [(position[source], position[target]) for source, target in graph.edges()]
        columns = [[value for _, _, value in graph.edges(data=key)] for key in wanted]
    else:
        kind = type(graph).__name__
        raise TypeError(f"graph must be a fitted screen, a networkx graph or an igraph graph, not {kind}.")
    index = pd.Index(names, tupleize_cols=False)
    source, target = np.array(ends, np.int32).reshape(-1, 2).T.copy()
    weights, correlations = (np.array([1 if x is None else x for x in c], float) for c in columns[:2])
    if len(bad := np.flatnonzero(~np.isfinite(weights))):
        first, second = index[[source[bad[0]], target[bad[0]]]]
        raise ValueError(f"The weight of the edge between {first!r} and {second!r} is not finite.")
    specificity = np.array(columns[2], float)  # it counts only if every edge has it
    known = specificity if np.isfinite(specificity).all() else None
    return EdgeList(index, source, target, np.where(correlations < 0, -np.abs(weights), weights), known)


def numbered_by_size(groups: Indices, names: pd.Index, min_size: int = 1) -> pd.Series:
    """Number the groups from the largest, and equal ones in the graph's order. -1 stays the label of none."""
    kept = (groups != UNASSIGNED) & (np.bincount(groups + 1)[groups + 1] >= min_size)
    codes, labels = pd.factorize(groups[kept])[0], np.full(len(names), UNASSIGNED)
    labels[kept] = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
    return pd.Series(labels, index=names, name="community")


def as_igraph(adjacency: sparse.csr_array, directed: bool = False) -> tuple["igraph.Graph", np.ndarray]:
    """Return an igraph graph without attributes, and its edge weights."""
    import igraph

    edges = adjacency.tocoo() if directed else sparse.triu(adjacency, k=1, format="coo")
    graph = igraph.Graph(adjacency.shape[0], directed=directed)
    # From an iterator, igraph never holds a Python object for every edge.
    graph.add_edges(zip(memoryview(edges.row), memoryview(edges.col), strict=True))
    return graph, edges.data
