"""Communities by modularity."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._rules import check_optional_counts
from corrgraph.analysis.graphs import as_igraph, nearest_neighbors, seeded_igraph, weighted_adjacency
from corrgraph.analysis.labels import Seed, numbered_by_size
from corrgraph.analysis.merging import merge_alike

RUNS, FINAL_ITERATIONS = 8, 2
MERGE_SIMILARITY = 0.8  # near the 0.75 at which WGCNA's tutorial merges eigengenes


def communities(
    graph: Any,
    *,
    signed: bool = False,
    min_size: int = 2,
    resolution: float = 1.0,
    n_neighbors: int | None = 30,
    random_state: Seed = 0,
) -> pd.Series:
    """Find groups of variables that are correlated more with each other than with the rest.

    The Leiden algorithm maximises modularity, with |r| as the weight, on each variable's strongest edges.
    On a whole correlation graph, the many weak edges of a broad factor would hide the modules within it.
    The answer is a consensus of several runs, and depends on neither a seed nor the order of the variables.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        All three give the same answer.
    signed : bool
        Whether only positive edges join. Otherwise variables that move in opposite directions can share a
        community.
    min_size : int
        Members of smaller communities get -1.
    resolution : float
        Higher values give more and smaller communities.
    n_neighbors : int or None
        Use the edges that are among this many strongest of either end, then rejoin communities that
        the whole graph does not tell apart. None uses every edge and rejoins nothing.
    random_state : int, Generator or None
        Has no effect.

    Returns
    -------
    Series
        A label for each variable, in the graph's order: 0 for the largest community, -1 for none.

    Examples
    --------
    >>> import networkx
    >>> communities(networkx.barbell_graph(4, 0)).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """
    if not 0 < resolution < np.inf:
        raise ValueError(f"resolution must be a positive number, not {resolution!r}.")
    check_optional_counts(n_neighbors=n_neighbors, min_size=min_size)
    names, adjacency = weighted_adjacency(graph, signed=signed)
    # Taking the nodes by strength leaves the order of the columns no say. Rounding hides that of the sums.
    order = np.argsort(-adjacency.sum(axis=1).round(9), kind="stable")
    thinned = nearest_neighbors(adjacency, n_neighbors)[order][:, order].sorted_indices()
    groups = _consensus(thinned, resolution)[np.argsort(order)]
    if n_neighbors is not None and adjacency.nnz:
        groups = merge_alike(groups, adjacency, MERGE_SIMILARITY * resolution)
    return numbered_by_size(groups, names, adjacency, min_size or 1)


def _consensus(adjacency: sparse.csr_array, resolution: float) -> np.ndarray:
    """Leiden's communities, with each edge weighed by the share of quick runs that keep its ends together."""
    network, weights = as_igraph(adjacency)
    edges = sparse.triu(adjacency, k=1, format="coo")

    def leiden(weights: list[float], n_iterations: int) -> np.ndarray:
        found = network.community_leiden(
            "modularity", weights, resolution=resolution, n_iterations=n_iterations
        )
        return np.array(found.membership, dtype=int)

    with seeded_igraph(0):
        listed = weights.tolist()
        runs = (leiden(listed, 1) for _ in range(RUNS))
        votes = sum(run[edges.row] == run[edges.col] for run in runs)
        return leiden((weights * (votes + 1) / (RUNS + 1)).tolist(), FINAL_ITERATIONS)
