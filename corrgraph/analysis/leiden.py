"""Communities by modularity."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph.analysis.graphs import as_igraph, nearest_neighbors, seeded_igraph, weighted_adjacency
from corrgraph.analysis.labels import Seed, check_optional_counts, integer_seed, numbered_by_size

LEIDEN_ITERATIONS = 5
MERGE_SIMILARITY = 0.85


def communities(
    graph: Any, *, resolution: float = 1.0, n_neighbors: int | None = 30, random_state: Seed = 0
) -> pd.Series:
    """Find groups of variables that are correlated more with each other than with the rest.

    The Leiden algorithm maximises modularity, with |r| as the weight, on each variable's strongest edges.
    On a whole correlation graph, the many weak edges of a broad factor would hide the modules within it.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        All three give the same answer.
    resolution : float
        Higher values give more and smaller communities.
    n_neighbors : int or None
        Use the edges that are among this many strongest of either end, then rejoin communities that
        the whole graph does not tell apart. None runs plain Leiden on every edge.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Series
        A label for each variable, in the graph's order: 0 for the largest community, -1 for no edges.

    Examples
    --------
    >>> import networkx
    >>> communities(networkx.barbell_graph(4, 0)).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """
    if not 0 < resolution < np.inf:
        raise ValueError(f"resolution must be a positive number, not {resolution!r}.")
    check_optional_counts(n_neighbors=n_neighbors)
    names, adjacency = weighted_adjacency(graph)
    thinned, weights = as_igraph(nearest_neighbors(adjacency, n_neighbors))
    with seeded_igraph(integer_seed(random_state)):
        found = thinned.community_leiden(
            "modularity", weights=weights, resolution=resolution, n_iterations=LEIDEN_ITERATIONS
        )
    groups = np.array(found.membership, dtype=int)
    if n_neighbors is not None and adjacency.nnz:
        groups = _merge_alike(groups, adjacency, MERGE_SIMILARITY * resolution)
    return numbered_by_size(groups, names, adjacency)


def _merge_alike(groups: np.ndarray, adjacency: sparse.csr_array, limit: float) -> np.ndarray:
    """Join groups, the most alike first, while the weight between two is nearly that within them.

    Thinning lets modularity cut up one large uniform module. The similarity is the mean weight between two
    groups over the geometric mean of those within. If each follows a factor, it estimates the
    correlation of the two factors.
    """
    totals = _group_totals(adjacency, groups)
    while True:
        sizes = np.bincount(groups, minlength=totals.shape[0])
        # Divide by this and a total between two groups becomes their similarity.
        scale = np.sqrt(totals.diagonal() * sizes / np.maximum(sizes - 1, 1))
        scale[scale == 0] = np.inf
        between = sparse.triu(totals, k=1, format="coo")
        similarity = between.data / (scale[between.row] * scale[between.col])
        if similarity.max(initial=0) < limit:
            return groups
        joined = np.arange(len(sizes))
        joined[between.col[similarity.argmax()]] = between.row[similarity.argmax()]
        groups, totals = joined[groups], _group_totals(totals, joined)


def _group_totals(weights: sparse.csr_array, groups: np.ndarray) -> sparse.csr_array:
    members = sparse.eye_array(groups.max() + 1, format="csr")[groups]
    return members.T @ (weights @ members)
