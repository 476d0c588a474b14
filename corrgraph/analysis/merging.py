"""Rejoining the pieces into which modularity cuts one module."""

import numpy as np
from scipy import sparse, special

from corrgraph._base import Array, Floats, Indices

LARGEST = 0.999
# A threshold of significance lies 4 to 7 standard errors from zero. A weakest edge beyond this many shows
# that the graph was not cut out of noisy correlations, and then its absent edges are taken as zeros.
FARTHEST_THRESHOLD = 8
# Pieces of a chain or a grid touch along few of their pairs, and say nothing of the rest.
LEAST_CONTACT = 0.05
# Where all pairs are edges, the pieces of one module are this much more alike than where few are. Modules
# under a broad factor, such as sectors of a market, are there as alike as those sparse pieces.
DENSE_EXCESS = 0.15


def _summed(weights: sparse.csr_array, groups: Indices) -> sparse.csr_array:
    members = sparse.eye_array(groups.max() + 1, format="csr")[groups]
    return members.T @ (weights @ members)


def _censored(edges: Floats, pairs: Floats) -> tuple[Floats, Floats]:
    """For Gaussian values of which this share pass a threshold: their mean and their mean excess over it, in
    standard deviations from the threshold. Those that fail count as no excess."""
    share = np.minimum(edges, pairs - 0.5) / pairs
    mean = special.ndtri(np.maximum(share, 1e-12))
    return mean, np.exp(-(mean**2) / 2) / np.sqrt(2 * np.pi) + share * mean


def _similarities(totals: list[sparse.csr_array], sizes: Indices, threshold: float) -> tuple[Array, ...]:
    """The couples of linked groups, and their mean correlation over the geometric mean of those within.

    If each group follows a factor, that is the correlation of the two factors. Where few pairs are edges, a
    slightly lower mean leaves far fewer of them, so the means are also estimated as of censored values.
    """
    between = [sparse.triu(total, k=1, format="csr").sorted_indices().tocoo() for total in totals]
    first, second = between[0].row, between[0].col
    # The groups themselves, and then the couples.
    stacked = [np.r_[total.diagonal(), cross.data] for total, cross in zip(totals, between, strict=True)]
    weights, edges, z = stacked
    pairs = np.r_[np.maximum(sizes * (sizes - 1.0), 1), sizes[first] * sizes[second]]
    couples = slice(len(sizes), None)

    def ratios(of_first: Floats, of_second: Floats, across: Floats) -> Floats:
        linked = np.minimum(of_first, of_second) > 0
        return np.where(linked, across, 0) / np.sqrt(np.where(linked, of_first * of_second, 1))

    plain = ratios(*((weights / pairs)[part] for part in (first, second, couples)))
    excess = z - threshold * edges
    place, expected = _censored(edges, pairs)
    spread = (excess[first] + excess[second]) / ((pairs * expected)[first] + (pairs * expected)[second])
    means = (
        np.tanh(threshold + excess[part] / pairs[part] + spread * (place - expected)[part])
        for part in (first, second, couples)
    )
    applies = (threshold < FARTHEST_THRESHOLD * spread) & (plain > LEAST_CONTACT)
    excess_of_dense = DENSE_EXCESS * (edges / pairs)[couples]
    return first, second, np.maximum(plain, ratios(*means) * applies) - excess_of_dense


def merge_alike(groups: Indices, adjacency: sparse.csr_array, limit: float) -> Indices:
    """Join groups, the most alike first, while their similarity reaches the limit."""
    z = np.arctanh(np.minimum(adjacency.data, LARGEST))
    totals = [
        _summed(sparse.csr_array((values, adjacency.indices, adjacency.indptr), adjacency.shape), groups)
        for values in (adjacency.data, np.ones(len(z)), z)
    ]
    threshold = float(z.min())
    while True:
        sizes = np.bincount(groups, minlength=totals[0].shape[0])
        first, second, similarity = _similarities(totals, sizes, threshold)
        if similarity.max(initial=0) < limit:
            return groups
        joined = np.arange(len(sizes))
        joined[second[similarity.argmax()]] = first[similarity.argmax()]
        groups, totals = joined[groups], [_summed(total, joined) for total in totals]
