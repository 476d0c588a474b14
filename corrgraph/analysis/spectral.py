"""Clusters from the eigenvectors of the normalised Laplacian."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.sparse.linalg import ArpackNoConvergence, eigsh

from corrgraph._data.communities import UNASSIGNED
from corrgraph._rules import check_optional_counts, is_auto
from corrgraph.analysis.graphs import N_STRONGEST, EdgeList, Seed, numbered_by_size

MAX_AUTOMATIC_CLUSTERS = 50  # in one component
DENSE_SOLVER_NODES = 1000
FRAGMENT_SHARE = 0.1  # of the average cluster's size
# An eigenvalue is about the share of their weight that the clusters of its cut send outside.
CLEAR_CUT = 0.2
WORST_CUT = 0.499
# Each degree is drawn this far towards the mean, so that loosely attached nodes do not use up a cluster.
REGULARISATION = 0.5
LEAST_WEIGHT = 0.01  # of an eigenvector, so that a graph without clusters can still be cut as asked


class Spectrum(NamedTuple):
    """The smallest eigenvalues of one component's Laplacian, in rising order, with their vectors."""

    nodes: np.ndarray
    values: np.ndarray
    vectors: np.ndarray


def spectral_clusters(
    graph: Any,
    n_clusters: int | None = None,
    *,
    n_neighbors: int | str | None = "auto",
    random_state: Seed = 0,
) -> pd.Series:
    """Cut the graph where its links are weakest, by k-means on its Laplacian's eigenvectors.

    Parameters
    ----------
    graph : fitted screen, networkx graph or igraph graph
        All three give the same answer.
    n_clusters : int or None
        None makes every clear cut and goes on to the widest eigengap, up to 50 clusters in a component.
        A number is shared among the components. Those are never joined, so there are more labels if there are
        more components, and a fragment under a tenth of the average cluster's size gets a label without
        using up the count.
    n_neighbors : int, None or "auto"
        Use the edges that are among this many strongest of either end. None uses every edge. So does "auto"
        if `n_clusters` is given. Otherwise it takes 30, since a broad factor would hide the eigengap.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Series
        A label for each variable, in the graph's order: 0 for the largest cluster, -1 for no edges.

    See Also
    --------
    communities : Finds more and smaller groups, and discounts broad factors.

    References
    ----------
    - Ng, Jordan and Weiss, 2001

    Examples
    --------
    >>> import networkx
    >>> spectral_clusters(networkx.ring_of_cliques(3, 4)).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]
    """
    if is_auto(n_neighbors):
        n_neighbors = N_STRONGEST if n_clusters is None else None
    limit: Any = n_neighbors
    check_optional_counts(n_clusters=n_clusters, n_neighbors=limit)
    edges = EdgeList.of(graph)._replace(specificity=None)
    seed = int(np.random.default_rng(random_state).integers(2**31))
    names, thinned = edges.names, edges.backbone(limit).adjacency()
    if n_clusters is not None and limit is not None:
        thinned = _reconnected(thinned, edges.adjacency())
    groups = connected_components(thinned, directed=False)[1]
    sizes = np.bincount(groups)
    n_linked = sizes[sizes > 1].sum()

    if n_clusters is None:
        divisible = np.flatnonzero(sizes > 3)
        spectra = [_spectrum(thinned, groups == c, MAX_AUTOMATIC_CLUSTERS + 1, seed) for c in divisible]
        counts = [_count_at_eigengap(spectrum.values) for spectrum in spectra]
    else:
        if 0 < n_linked < n_clusters:
            raise ValueError(f"n_clusters is {n_clusters}, but only {n_linked} variables have an edge.")
        main = np.flatnonzero(sizes >= max(2, FRAGMENT_SHARE * n_linked / n_clusters))
        n_cuts = max(0, n_clusters - len(main))
        spectra = [_spectrum(thinned, groups == c, n_cuts + 1, seed, REGULARISATION) for c in main if n_cuts]
        counts = _share_cuts(spectra, n_cuts)

    for spectrum, count in zip(spectra, counts, strict=True):
        if count > 1:
            groups[spectrum.nodes] = groups.max() + 1 + _k_means(spectrum, count, seed)
    return numbered_by_size(np.where(np.diff(thinned.indptr) > 0, groups, UNASSIGNED), names)


def _reconnected(thinned: sparse.csr_array, adjacency: sparse.csr_array) -> sparse.csr_array:
    """Add the strongest spanning forest, so that thinning cannot force more clusters than were asked for."""
    if connected_components(thinned, directed=False)[0] == connected_components(adjacency, directed=False)[0]:
        return thinned
    forest = -minimum_spanning_tree(-sparse.triu(adjacency, format="csr"))
    return thinned.maximum(forest + forest.T)


def _spectrum(
    adjacency: sparse.csr_array, inside: np.ndarray, count: int, seed: int, regularisation: float = 0
) -> Spectrum:
    nodes = np.flatnonzero(inside)
    component = adjacency[nodes][:, nodes]
    degrees = component.sum(axis=1)
    drawn_in = degrees + regularisation * (degrees.mean() - degrees)
    scale = sparse.diags_array(drawn_in**-0.5)
    affinity = scale @ component @ scale  # the identity minus the Laplacian
    if len(nodes) <= max(DENSE_SOLVER_NODES, 2 * count):
        values, vectors = np.linalg.eigh(affinity.toarray())
    else:
        start = np.random.default_rng(seed).standard_normal(len(nodes))
        n_restarts = max(40, 2000 // count)
        try:
            values, vectors = eigsh(affinity, count, which="LA", v0=start, tol=1e-9, maxiter=n_restarts)
        except ArpackNoConvergence:
            # Long chains and grids have crowded eigenvalues, but they are cheap to factorise.
            above_all = (degrees / drawn_in).max() + 1e-9
            values, vectors = eigsh(affinity.tocsc(), count, sigma=above_all, v0=start)
    order = np.argsort(-values, kind="stable")[:count]
    return Spectrum(nodes, 1 - values[order] / values.max(), vectors[:, order])


def _count_at_eigengap(values: np.ndarray) -> int:
    """Make every clear cut, then go on to the widest gap. Among clear cuts, chance places the widest."""
    gaps = np.where(values[:-1] < WORST_CUT, np.diff(values), 0)
    least = np.count_nonzero(values[:-1] < CLEAR_CUT)
    return int(least + gaps[least - 1 :].argmax())


def _share_cuts(spectra: list[Spectrum], n_cuts: int) -> list[int]:
    """Give each component one cluster, and the rest to the smallest eigenvalues of them all."""
    cuts = sorted((value, owner) for owner, spectrum in enumerate(spectra) for value in spectrum.values[1:])
    owners = [owner for _, owner in cuts[:n_cuts]]
    return [1 + owners.count(owner) for owner in range(len(spectra))]


def _k_means(spectrum: Spectrum, count: int, seed: int) -> np.ndarray:
    """Cluster the nodes by their directions in the first eigenvectors. The later, noisier ones weigh less."""
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    places = spectrum.vectors[:, :count] * np.sqrt(np.maximum(1 - spectrum.values[:count], LEAST_WEIGHT))
    return KMeans(count, n_init=10, random_state=seed).fit_predict(normalize(places))
