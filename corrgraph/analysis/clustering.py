"""Communities of one network, and those that several share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import Indices
from corrgraph._data.communities import UNASSIGNED
from corrgraph._result.graph import N_MOST_SPECIFIC
from corrgraph._rules import check_counts, check_optional_counts, is_auto
from corrgraph._workers import Workers
from corrgraph.analysis.graphs import N_STRONGEST, EdgeList, numbered_by_size
from corrgraph.analysis.leiden import leiden
from corrgraph.analysis.merging import merge_alike
from corrgraph.screens.base import Screen

# The quick runs that vote, and the iterations of the one that decides. On glioblastomas, the modules are
# enriched for a twentieth fewer sets without the vote.
RUNS, FINAL_ITERATIONS = 8, 2
QUICK_SWEEPS, FINAL_SWEEPS = 2, 20
MERGE_SIMILARITY = 0.8  # near the 0.75 at which WGCNA's tutorial merges eigengenes
# Modularity's communities grow with the graph. Past this many linked variables its resolution grows too,
# which keeps their size. For how this and the weights of `_affinities` fare, see `benchmarks/biology.py`.
VARIABLES_AT_UNIT_RESOLUTION = 1300


def communities(
    graph: Any,
    *,
    signed: bool = False,
    min_size: int = 2,
    resolution: float = 1.0,
    n_neighbors: int | str | None = "auto",
) -> pd.Series:
    """Find groups of variables that are correlated more with each other than with the rest.

    The Leiden algorithm maximises modularity on the backbone: each variable's most specific edges. On a whole
    correlation graph, the many edges of a broad factor would hide the modules within it. Modules keep their
    size as the graph grows, and the pieces of a large uniform one are rejoined.
    The answer is a consensus of several runs, and depends on neither a seed nor the order of the variables.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        All three give the same answer. A graph whose edges lack `specificity` goes by their weights.
    signed : bool
        Whether only positive edges join. Otherwise variables that move in opposite directions can share a
        community.
    min_size : int
        Members of smaller communities get -1.
    resolution : float
        Higher values give more and smaller communities.
    n_neighbors : int, None or "auto"
        Use the edges that are among this many most specific of either end, then rejoin communities
        that the whole graph does not tell apart. "auto" takes 60, or the 30 strongest where edges have no
        specificity. None uses every edge and rejoins nothing.

    Returns
    -------
    Series
        A label for each variable, in the graph's order: 0 for the largest community, -1 for none.

    See Also
    --------
    community_hubs : The central members of each community.
    enrichment : What each community is about.
    spectral_clusters : Takes a number of groups.

    References
    ----------
    - Traag et al., 2019
    - Lancichinetti and Fortunato, 2012

    Examples
    --------
    >>> import networkx
    >>> communities(networkx.barbell_graph(4, 0)).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """
    if not 0 < resolution < np.inf:
        raise ValueError(f"resolution must be a positive number, not {resolution!r}.")
    edges = EdgeList.of(graph, signed=signed, specificity=True)
    usual = N_STRONGEST if edges.specificity is None else N_MOST_SPECIFIC
    limit: Any = usual if is_auto(n_neighbors) else n_neighbors
    check_optional_counts(n_neighbors=limit, min_size=min_size)
    if not len(edges.weight):
        return pd.Series(UNASSIGNED, edges.names, name="community")
    workers = Workers(graph.n_jobs, graph.verbose) if isinstance(graph, Screen) else Workers()
    groups = _by_vote(_affinities(edges.backbone(limit)), resolution, workers)
    if n_neighbors is not None:
        groups = merge_alike(groups, edges, MERGE_SIMILARITY * max(resolution, 1), workers)
    return numbered_by_size(groups, edges.names, min_size or 1)


def _affinities(edges: EdgeList) -> EdgeList:
    """What Leiden weighs: edges that are both strong and specific count most."""
    if edges.specificity is None:
        return edges
    edges = edges._replace(weight=edges.weight**4 * np.maximum(edges.specificity, 1))
    # Modularity balances communities by weight, and would lump the weakly linked nodes together.
    scale = edges.strength() ** 0.25
    return edges._replace(weight=edges.weight / (scale[edges.source] * scale[edges.target]))


def _by_vote(edges: EdgeList, resolution: float, workers: Workers) -> Indices:
    """Leiden's communities, with each edge weighed by the share of quick runs that keep its ends together."""
    # Taking the nodes by strength leaves the order of the columns no say. Rounding hides that of the sums.
    strength = edges.strength()
    linked = np.flatnonzero(strength)
    order = linked[np.argsort(-strength[linked].astype(np.float32), kind="stable")]
    adjacency = edges.adjacency()[order][:, order].sorted_indices()
    resolution *= max(len(order) / VARIABLES_AT_UNIT_RESOLUTION, 1)

    def vote(seed: int) -> Indices:
        labels = leiden(adjacency, resolution, seed, QUICK_SWEEPS)
        return labels.repeat(np.diff(adjacency.indptr)) == labels[adjacency.indices]

    adjacency.data *= 1 + sum(workers.each(vote, range(RUNS), "Finding communities"))
    groups = np.full(len(strength), UNASSIGNED)
    groups[order] = leiden(adjacency, resolution, RUNS, FINAL_SWEEPS, FINAL_ITERATIONS)
    return groups


def consensus_communities(screens: Sequence[Any], *, min_size: int = 3, **options: Any) -> pd.Series:
    """Find the modules that hold in every one of several networks, such as those of tissues or time points.

    A consensus module is a set of variables that share a community in each network. So a module that is only
    partly significant in each is kept, though few of its edges are in all.

    Parameters
    ----------
    screens : sequence of fitted screens or graphs
        Such as the `screens_` of a differential screen. Their variables are matched by name.
    min_size : int
        Members of smaller sets get -1.
    **options
        For `communities`, such as `signed` and `resolution`.

    Returns
    -------
    Series
        A label for each variable of the first screen: 0 for the largest module, -1 for none.

    See Also
    --------
    preservation : Tests whether the modules of one network hold in other data.

    Examples
    --------
    >>> from corrgraph import CorrelationScreen
    >>> from corrgraph.datasets import make_block_diagonal
    >>> parts = [make_block_diagonal(200, 8, block_sizes=sizes).data for sizes in ([4, 4], [4])]
    >>> consensus_communities([CorrelationScreen().fit(X) for X in parts]).tolist()
    [0, 0, 0, 0, -1, -1, -1, -1]
    """
    if not isinstance(screens, Sequence) or not screens:
        raise TypeError("consensus_communities needs a list of fitted screens, such as screen.screens_.")
    check_counts(min_size=min_size)
    first, *others = (communities(screen, **options) for screen in screens)
    if apart := [own.index[0] for own in others if not own.index.isin(first.index).any()]:
        raise ValueError(f"The screens share no variable: one has {first.index[0]!r}, another {apart[0]!r}.")
    labels = np.array([own.reindex(first.index, fill_value=UNASSIGNED) for own in (first, *others)])
    sets = np.unique(labels, axis=1, return_inverse=True)[1].ravel()
    return numbered_by_size(np.where((labels == UNASSIGNED).any(0), UNASSIGNED, sets), first.index, min_size)
