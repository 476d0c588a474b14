"""Rejoining the pieces into which modularity cuts one module.

Two groups are alike as far as the mean correlation between them reaches the geometric mean of those within
them. If each group follows a factor, that ratio is the correlation of the two factors.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from corrgraph._base import Floats, Indices
from corrgraph._data.communities import UNASSIGNED
from corrgraph._result.graph import pair_keys
from corrgraph._workers import Workers
from corrgraph.analysis.graphs import EdgeList

EDGES_AT_ONCE = 2**19
LARGEST_CORRELATION = 0.999  # so that Fisher's z is finite
# A threshold of significance lies this many standard errors from zero. A weakest edge beyond the last shows
# that the graph was not cut out of noisy correlations, and then its absent edges are taken as zeros.
NEAREST_THRESHOLD, FARTHEST_THRESHOLD = 4, 8
# Pieces of a chain or a grid touch along few of their pairs, and say nothing of the rest.
LEAST_CONTACT = 0.05
# Where all pairs are edges, the pieces of one module are this much more alike than where few are. Modules
# under a broad factor, such as sectors of a market, are there as alike as those sparse pieces.
DENSE_EXCESS = 0.15
# Modularity cuts where chance made the correlations low. In simulated uniform modules, they are then lower by
# up to this many standard errors, over the root of the smaller piece's size.
CHANCE_CUT = 3


class _Pairs(NamedTuple):
    """Sums over some sets of pairs of variables, with a value for each set."""

    n_pairs: Floats
    n_edges: Floats
    weight: Floats
    excess: Floats  # of the edges' Fisher z over that of the threshold

    def gaussian(self) -> tuple[Floats, Floats]:
        """If the z's are Gaussian and cut at the threshold: their mean and the mean excess, from the share
        that are edges. Both are in standard deviations from the threshold."""
        share = np.minimum(self.n_edges, self.n_pairs - 0.5) / self.n_pairs
        mean = special.ndtri(np.maximum(share, 1e-12))
        return mean, np.exp(-(mean**2) / 2) / np.sqrt(2 * np.pi) + share * mean

    def mean_correlation(self, threshold: float, spread: Floats) -> Floats:
        """With the pairs that are no edges at their expected value under the threshold."""
        mean, excess = self.gaussian()
        return np.tanh(threshold + self.excess / self.n_pairs + spread * (mean - excess))


def _ratio(first: Floats, second: Floats, between: Floats) -> Floats:
    linked = np.minimum(first, second) > 0
    return np.where(linked, between, 0) / np.sqrt(np.where(linked, first * second, 1))


def _similarity(first: _Pairs, second: _Pairs, between: _Pairs, size: Indices, threshold: float) -> Floats:
    """For couples of groups, of which the smaller has this size.

    Where few pairs are edges, a slightly lower mean leaves far fewer of them. So the means are taken twice:
    with the absent edges as zeros, and as values that were censored at the threshold.
    """
    plain = _ratio(*(own.weight / own.n_pairs for own in (first, second, between)))
    spread = (first.excess + second.excess) / sum(own.n_pairs * own.gaussian()[1] for own in (first, second))
    *within, across = (own.mean_correlation(threshold, spread) for own in (first, second, between))
    error = np.minimum(spread, threshold / NEAREST_THRESHOLD) * (1 - np.maximum(*within))
    censored = _ratio(within[0], within[1], across + CHANCE_CUT * error / np.sqrt(size))
    applies = (threshold < FARTHEST_THRESHOLD * spread) & (plain > LEAST_CONTACT)
    applies |= between.n_edges == between.n_pairs  # then nothing is absent, and only chance is allowed for
    return np.maximum(plain, censored * applies) - DENSE_EXCESS * between.n_edges / between.n_pairs


def _by_couple(first: Indices, second: Indices, *values: Floats) -> tuple[Indices, Indices, Floats]:
    """The distinct couples of groups, the lower group first, and the sums of each of the values over them."""
    n_groups = max(first.max(), second.max()) + 1
    places, keys = pd.factorize(pair_keys(np.minimum(first, second), np.maximum(first, second), n_groups))
    order = np.argsort(keys)
    lower, higher = np.divmod(keys[order], n_groups)
    return lower, higher, np.array([np.bincount(places, own)[order] for own in values])


def merge_alike(groups: Indices, edges: EdgeList, limit: float, workers: Workers) -> Indices:
    """Join groups that are each other's most alike, again and again, while that reaches the limit."""
    threshold = np.arctanh(min(edges.weight.min(), LARGEST_CORRELATION))

    def summed(start: int) -> tuple[Indices, Indices, Floats]:
        part = slice(start, start + EDGES_AT_ONCE)
        source, target, weight = edges.source[part], edges.target[part], edges.weight[part]
        excess = np.arctanh(np.minimum(weight, LARGEST_CORRELATION)) - threshold
        return _by_couple(groups[source], groups[target], np.ones(len(weight)), weight, excess)

    parts = workers.each(summed, range(0, len(edges.weight), EDGES_AT_ONCE), "Merging communities")
    first, second, sums = map(np.hstack, zip(*parts, strict=True))
    while True:
        first, second, sums = _by_couple(first, second, *sums)
        sizes, apart = np.bincount(groups[groups != UNASSIGNED]), first != second
        # Within a group each pair counts in both orders.
        within = np.vstack([np.maximum(sizes * (sizes - 1.0), 1), np.zeros((3, len(sizes)))])
        within[1:, first[~apart]] = 2 * sums[:, ~apart]
        a, b = first[apart], second[apart]
        between, smaller = _Pairs(sizes[a] * sizes[b], *sums[:, apart]), np.minimum(sizes[a], sizes[b])
        similarity = _similarity(_Pairs(*within[:, a]), _Pairs(*within[:, b]), between, smaller, threshold)
        joined, seen = np.arange(len(sizes)), np.zeros(len(sizes), bool)
        alike = np.flatnonzero(similarity >= limit)
        if not len(alike):
            return groups
        for couple in alike[np.argsort(-similarity[alike].round(9), kind="stable")]:
            if not (seen[a[couple]] or seen[b[couple]]):
                joined[b[couple]] = a[couple]
            seen[a[couple]] = seen[b[couple]] = True
        groups = np.where(groups == UNASSIGNED, UNASSIGNED, joined[groups])
        first, second = joined[first], joined[second]
