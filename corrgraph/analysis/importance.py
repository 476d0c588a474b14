"""Which variables matter most, in the whole graph and within their communities."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lobpcg

from corrgraph._data.communities import UNASSIGNED, by_variable, community_codes
from corrgraph._result.graph import N_MOST_SPECIFIC
from corrgraph._rules import check_optional_counts
from corrgraph.analysis.clustering import communities
from corrgraph.analysis.graphs import EdgeList, as_igraph


def centrality(graph: Any, *, betweenness: bool = False) -> pd.DataFrame:
    """Measure how central each variable is, with |r| as the weight of an edge.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        All three give the same answer.
    betweenness : bool
        Also count the shortest paths through each variable, an edge being 1 / |r| long. The time grows
        as variables times edges, so prune a large graph first.

    Returns
    -------
    DataFrame
        By variable, in the graph's order: ``degree``, ``strength`` (the sum of weights), ``eigenvector``
        (at most 1, and near 0 outside the dominant component), ``pagerank`` (summing to 1), ``coreness`` (the
        largest k whose k-core holds the variable) and, on request, ``betweenness``. A directed graph also
        has ``in_degree`` and ``out_degree``, and its pagerank and betweenness follow the arrows. The other
        columns ignore direction.

    See Also
    --------
    community_hubs : The central variables of each community.

    References
    ----------
    - Bonacich, 1987
    - Brin and Page, 1998

    Examples
    --------
    >>> import networkx
    >>> centrality(networkx.star_graph(4), betweenness=True).head(2).round(2)
              degree  strength  eigenvector  pagerank  coreness  betweenness
    variable
    0              4       4.0          1.0      0.48         1          6.0
    1              1       1.0          0.5      0.13         1          0.0
    """
    edges = EdgeList.of(graph)
    network, weights = as_igraph(adjacency := edges.adjacency())
    table = pd.DataFrame({"degree": network.degree(), "strength": adjacency.sum(axis=1)}, edges.names)
    table["eigenvector"] = _leading_eigenvector(adjacency)
    coreness = network.coreness()
    if graph.is_directed():
        network, weights = as_igraph(EdgeList.of(graph, arrows=True).adjacency(arrows=True), directed=True)
        table.insert(1, "in_degree", network.indegree())
        table.insert(2, "out_degree", network.outdegree())
    table["pagerank"], table["coreness"] = network.pagerank(weights=weights.tolist()), coreness
    if betweenness:
        table["betweenness"] = network.betweenness(weights=(1 / weights).tolist())
    return table


def _leading_eigenvector(adjacency: sparse.csr_array) -> np.ndarray:
    """Start from equal values, so that nodes in symmetric places stay equal.

    igraph's own routine gives up with an error on long chains, which partial correlation graphs have.
    """
    if adjacency.nnz == 0:
        return np.zeros(adjacency.shape[0])
    scaled = adjacency / adjacency.max()
    start = (np.diff(scaled.indptr) > 0).astype(float)[:, None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # it asks for more precision than is needed
        value, vector = lobpcg(scaled, start, tol=1e-10, maxiter=1000)
    if np.linalg.norm(scaled @ vector - value * vector) > 1e-6 * value[0]:
        message = "Eigenvector centrality is approximate: the leading eigenvalues are nearly equal."
        warnings.warn(message, stacklevel=3)
    return np.abs(vector[:, 0]) / np.abs(vector).max()


def community_hubs(graph: Any, labels: Any = None, *, n_hubs: int | None = 5) -> pd.DataFrame:
    """List the variables most strongly linked to the rest of their own community.

    Where edges have a specificity, only the backbone that `communities` uses counts. Among all edges, the
    hubs of every community would be the variables that follow a broad factor most closely.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        All three give the same answer.
    labels : Series, dict or sequence, optional
        Each variable's community, with -1 or a missing value for none. By default, `communities` finds them.
    n_hubs : int or None
        How many to list for each community. None lists all members.

    Returns
    -------
    DataFrame
        By variable, ordered by community and then strongest first: ``community``, its ``community_size``,
        ``degree_within``, ``strength_within``, and ``share_within``, the part of the variable's
        strength that stays in the community.

    See Also
    --------
    membership : Ranks members by their correlation with the eigengene.
    centrality : Ranks variables in the whole graph.

    Examples
    --------
    >>> import networkx
    >>> stars = networkx.Graph([("a", "b"), ("a", "c"), ("a", "d"), ("x", "y"), ("y", "z")])
    >>> community_hubs(stars, n_hubs=1).index.tolist()
    ['a', 'y']
    """
    check_optional_counts(n_hubs=n_hubs)
    edges = EdgeList.of(graph, specificity=True)
    edges = edges if edges.specificity is None else edges.backbone(N_MOST_SPECIFIC)
    codes, found = community_codes(by_variable(communities(graph) if labels is None else labels, edges.names))
    inside = edges.take(codes[edges.source] == codes[edges.target]).adjacency()
    within, strength = inside.sum(axis=1), edges.strength()
    order = np.lexsort((-within, codes))
    order = order[codes[order] != UNASSIGNED]
    columns = {
        "community": found[codes[order]],
        "community_size": np.bincount(codes[order])[codes[order]],
        "degree_within": np.diff(inside.indptr)[order].astype(int),
        "strength_within": within[order],
        "share_within": np.minimum(within / np.where(strength > 0, strength, 1), 1)[order],
    }
    table = pd.DataFrame(columns, edges.names[order])
    return table if n_hubs is None else table.groupby("community", observed=True).head(n_hubs)
