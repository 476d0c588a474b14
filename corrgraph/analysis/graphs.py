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


def weighted_adjacency(graph: Any) -> tuple[pd.Index, sparse.csr_array]:
    """Return a graph's node names and its matrix of absolute edge weights.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        An edge without a ``weight`` counts as 1. Parallel edges add up, and loops are left out.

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
    if hasattr(graph, "to_sparse"):
        adjacency = abs(sparse.csr_array(graph.to_sparse(), dtype=float))
        names = graph.variables_
    else:
        names, ends, weights = _edge_list(graph)
        if not np.isfinite(weights).all():
            source, target = names[ends[np.argmin(np.isfinite(weights))]]
            raise ValueError(f"The weight of the edge between {source!r} and {target!r} is not finite.")
        weights[ends[:, 0] == ends[:, 1]] = 0
        one_way = sparse.csr_array((np.abs(weights), ends.T), shape=(len(names), len(names)))
        adjacency = one_way + one_way.T
    adjacency.sum_duplicates()
    adjacency.eliminate_zeros()
    return names.rename("variable"), adjacency


def _edge_list(graph: Any) -> tuple[pd.Index, np.ndarray, np.ndarray]:
    import igraph
    import networkx

    if isinstance(graph, igraph.Graph):
        names = graph.vs["name"] if "name" in graph.vertex_attributes() else range(graph.vcount())
        ends = graph.get_edgelist()
        weights = graph.es["weight"] if graph.is_weighted() else [None] * len(ends)
    elif isinstance(graph, networkx.Graph):
        names = list(graph)
        position = {name: index for index, name in enumerate(names)}
        ends = [(position[source], position[target]) for source, target in graph.edges()]
        weights = [weight for _, _, weight in graph.edges(data="weight")]
    else:
        raise TypeError(
            f"graph must be a fitted screen, a networkx graph or an igraph graph, not {type(graph).__name__}."
        )
    if graph.is_directed():
        raise ValueError("The graph is directed. Make it undirected first.")
    return (
        pd.Index(names, tupleize_cols=False),
        np.array(ends, dtype=np.int32).reshape(-1, 2),
        np.array([1 if weight is None else weight for weight in weights], dtype=float),
    )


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


def as_igraph(adjacency: sparse.csr_array) -> tuple["igraph.Graph", np.ndarray]:
    """Return an igraph graph without attributes, and its edge weights."""
    import igraph

    upper = sparse.triu(adjacency, k=1, format="coo")
    graph = igraph.Graph(adjacency.shape[0])
    # From an iterator, igraph never holds a Python object for every edge.
    graph.add_edges(zip(memoryview(upper.row), memoryview(upper.col), strict=True))
    return graph, upper.data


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
