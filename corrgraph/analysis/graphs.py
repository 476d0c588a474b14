"""One form for the three kinds of graph that the analyses take."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import sparse

if TYPE_CHECKING:
    import igraph

_IGRAPH_GENERATOR_LOCK = threading.Lock()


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
    names, weights = arcs(graph, signed)
    return names, weights.maximum(weights.T) if graph.is_directed() else weights


def arcs(graph: Any, signed: bool = False) -> tuple[pd.Index, sparse.csr_array]:
    """The names, and the absolute weights with sources in the rows. An undirected edge runs both ways."""
    if hasattr(graph, "to_sparse"):
        names, matrix = graph.variables_, sparse.csr_array(graph.to_sparse(), dtype=float)
        matrix.data = np.maximum(matrix.data, 0) if signed else np.abs(matrix.data)
    else:
        names, ends, weights, correlations = _edge_list(graph)
        if not np.isfinite(weights).all():
            source, target = names[ends[np.argmin(np.isfinite(weights))]]
            raise ValueError(f"The weight of the edge between {source!r} and {target!r} is not finite.")
        weights[(ends[:, 0] == ends[:, 1]) | signed & ((weights < 0) | (correlations < 0))] = 0
        matrix = sparse.csr_array((np.abs(weights), ends.T), shape=(len(names), len(names)))
        matrix = matrix if graph.is_directed() else matrix + matrix.T
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return names.rename("variable"), matrix


def _edge_list(graph: Any) -> tuple[pd.Index, np.ndarray, np.ndarray, np.ndarray]:
    """The names, and each edge's ends, weight and correlation."""
    import igraph
    import networkx

    wanted = ("weight", "correlation")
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
        raise TypeError(
            f"graph must be a fitted screen, a networkx graph or an igraph graph, not {type(graph).__name__}."
        )
    weights, correlations = (np.array([1 if x is None else x for x in column], float) for column in columns)
    index = pd.Index(names, tupleize_cols=False)
    return index, np.array(ends, np.int32).reshape(-1, 2), weights, correlations


def nearest_neighbors(adjacency: sparse.csr_array, n_neighbors: int | None) -> sparse.csr_array:
    """Keep the edges that are among the strongest of either end. Ties all stay."""
    if n_neighbors is None:
        return adjacency
    thinned = adjacency.copy()
    for start, stop in pairwise(thinned.indptr):
        if stop - start > n_neighbors:
            weights = thinned.data[start:stop]
            weights[weights < np.partition(weights, -n_neighbors)[-n_neighbors]] = 0
    thinned.eliminate_zeros()
    return thinned.maximum(thinned.T)


def as_igraph(adjacency: sparse.csr_array, directed: bool = False) -> tuple["igraph.Graph", np.ndarray]:
    """Return an igraph graph without attributes, and its edge weights."""
    import igraph

    edges = adjacency.tocoo() if directed else sparse.triu(adjacency, k=1, format="coo")
    graph = igraph.Graph(adjacency.shape[0], directed=directed)
    # From an iterator, igraph never holds a Python object for every edge.
    graph.add_edges(zip(memoryview(edges.row), memoryview(edges.col), strict=True))
    return graph, edges.data


@contextmanager
def seeded_igraph(seed: int) -> Iterator[None]:
    """Lend igraph a private generator, then give it back its usual one, Python's `random`, untouched."""
    import igraph

    with _IGRAPH_GENERATOR_LOCK:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)
