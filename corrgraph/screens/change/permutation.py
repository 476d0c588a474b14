"""The max-T permutation test: pool two parts, deal their rows out anew, and note the largest change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from math import ceil, comb

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats, Indices, Mask, compiled
from corrgraph._scores.groups import Bands
from corrgraph._scores.ranks import TIED, normal_quantiles, normal_scores
from corrgraph._scores.units import standardise
from corrgraph._workers import ONE_THREAD, Workers
from corrgraph.screens.change.pairs import Contrast, Side, common_concentration
from corrgraph.screens.change.parts import Permuted
from corrgraph.screens.change.scores import FITTED, PartScores, with_like_gaps

TOLERANCE = 1e-4  # changes this close are the same but for rounding
FEWEST_DRAWS, MOST_DRAWS = 19, 2000  # that are planned; 19 give an exact test at 5%
BUDGET = 1e11  # multiplications for all draws together, unless the fewest take more
LAGS = 12  # of the autocorrelation that filters leave
FEWEST_STRETCHES = 10  # of a part; they can be dealt in 92,000 ways, enough for an alarm in a live feed
RANKED_AGAIN = 150  # samples; from here on, a draw of normal scores is near enough to normal scores
SHORTEST = 0.5  # a tied variable is not stretched by more than the inverse of this


def _unit_vectors(values: Array, present: Mask, ranked: Mask) -> tuple[Array, Array]:
    """Each variable as a unit vector, with its tie loss. The `ranked` ones become normal scores first."""
    units, mask = np.array(values, float, order="C"), None if present.all() else present
    if ranked.all():
        return normal_scores(units, mask)
    tie_loss = np.zeros(len(values))
    units[ranked], tie_loss[ranked] = normal_scores(units[ranked], None if mask is None else mask[ranked])
    standardise(units, mask)
    return units, tie_loss


@cache
def _quantile_table() -> Floats:
    """Row k has the normal scores of k samples."""
    return np.array([np.pad(normal_quantiles(k), (0, RANKED_AGAIN - k)) for k in range(RANKED_AGAIN)])


@compiled
def _rank_again(
    values: Floats, present: Mask, order: Indices, wanted: Mask, rows: Mask, table: Floats
) -> Floats:
    """The wanted variables' `normal_scores` among some rows, without sorting again. The others are zero."""
    places, chosen = np.cumsum(rows) - 1, np.empty(len(rows) + 1, np.uint32)
    units = np.zeros((len(values), rows.sum()))
    for i in np.flatnonzero(wanted):
        count = 0
        for k in range(len(rows)):
            chosen[np.uint32(count)] = row = np.uint32(order[i, k])
            count += rows[row] & present[i, row]
        start, squares = 0, 0.0
        while start < count:
            stop, total = start + 1, table[count, start]
            while stop < count and values[i, chosen[stop]] == values[i, chosen[start]]:
                total, stop = total + table[count, stop], stop + 1
            score = total if stop == start + 1 else total / (stop - start)
            squares += score * total
            for k in range(start, stop):
                units[i, np.uint32(places[chosen[k]])] = score
            start = stop
        if abs(squares - 1) > 1e-13:
            units[i] *= 1 / np.sqrt(squares) if squares > 1e-20 else 0.0
    return units


@dataclass(frozen=True, eq=False)
class Pooled:
    """Two parts' scores side by side. Each was scored by itself, so means and variances are gone."""

    n_nodes: int
    nodes: Indices  # the variables that vary in both, those with fewest gaps first
    values: Array
    present: Mask
    tie_loss: Floats
    after: Mask  # which rows are the second part's
    dof_used: Floats  # in each part
    groups: Indices | None
    guarded: bool
    permuted: Permuted
    clusters: Indices  # see `Permutation`
    inflation: float = 1.0  # the variance of an observed change over that of a permuted one

    @classmethod
    def of(
        cls, parts: Sequence[PartScores], groups: Indices | None, guarded: bool = True, serial: bool = False
    ) -> "Pooled":
        """`groups` labels the rows of both parts in turn. With `serial`, stretches of rows are permuted."""
        parts = with_like_gaps(*parts) if guarded else parts
        tie_loss = np.maximum(*(part.tie_loss for part in parts))
        scaled, usable = [], np.ones(len(tie_loss), bool)
        for part in parts:
            units, own = _unit_vectors(part.values, part.present, (tie_loss < TIED) & guarded)
            scaled.append((units * np.sqrt(part.present.sum(1, keepdims=True))).astype(np.float32))
            tie_loss, usable = np.maximum(tie_loss, own), usable & units.any(1)
        present, nodes = np.hstack([part.present for part in parts]), np.flatnonzero(usable)
        nodes = nodes[np.argsort((~present).sum(1)[nodes], kind="stable")]
        scores = np.hstack(scaled)[nodes], present[nodes], tie_loss[nodes]
        after = np.repeat([False, True], [own.shape[1] for own in scaled])
        clusters = np.arange(len(after)) if groups is None else np.unique(groups, return_inverse=True)[1]
        dof_used = np.array([part.dof_used for part in parts], float)
        permuted: Permuted = "samples" if groups is None else "groups"
        pooled = cls(len(usable), nodes, *scores, after, dof_used, groups, guarded, permuted, clusters)
        return pooled._in_stretches(max(part.spacing for part in parts)) if serial else pooled

    def _in_stretches(self, spacing: float) -> "Pooled":
        """Permute short runs of rows, and allow for the autocorrelation that their ends cut through.

        By Bartlett's formula, each lag adds twice its squared autocorrelation to a correlation's variance.
        """
        after, some = self.after, self.values[:: len(self.values) // FITTED + 1].astype(float)
        n_values = min(after.sum(), (~after).sum()) / spacing
        length = round(min(n_values ** (1 / 3), max(n_values / FEWEST_STRETCHES, 1)) * spacing)
        places = np.where(after, np.cumsum(after), np.cumsum(~after)) - 1
        clusters = np.unique(2 * (places // length) + after, return_inverse=True)[1]
        squares, whole, kept = max((some**2).sum(), 1e-300), 1.0, 1.0
        for lag in range(1, min(int(LAGS * spacing), len(after) // 4) + 1):
            products = np.einsum("ij,ij->j", some[:, lag:], some[:, :-lag])
            excess = 2 * (products[after[lag:] == after[:-lag]].sum() / squares) ** 2
            whole, kept = whole + excess, kept + excess * np.mean(clusters[lag:] == clusters[:-lag])
        inflation = whole / kept if self.guarded else 1.0
        return replace(self, permuted="stretches", clusters=clusters, inflation=inflation)

    @property
    def n_pairs(self) -> float:
        return max(len(self.nodes) * (len(self.nodes) - 1) / 2, 1)

    @cached_property
    def _order(self) -> Indices:
        """Each variable's samples by value, which no permutation changes."""
        return np.argsort(self.values, axis=1).astype(np.int32)

    def _side(self, rows: Mask, dof_used: float) -> Side:
        """Score the variables again on these rows, as if they were one part."""
        p, n, smooth = len(self.nodes), int(rows.sum()), (self.tie_loss < TIED) & self.guarded
        is_complete, ranked = self.present.all(), smooth & (n < RANKED_AGAIN)
        present = np.ones((p, n), bool) if is_complete else self.present.compress(rows, 1)
        counts, damping = np.full(p, n) if is_complete else present.sum(1), np.ones(p)
        units = _rank_again(self.values, self.present, self._order, ranked, rows, _quantile_table())
        if len(plain := np.flatnonzero(~ranked)):
            values = self.values[plain].compress(rows, 1)
            standardise(own := values.astype(float), None if is_complete else present[plain])
            # Where a draw leaves only ties, all that varies is the two parts' scores for them.
            deviation = np.einsum("ij,ij->i", own, values) / np.sqrt(np.maximum(counts[plain], 1))
            tied = ~smooth[plain] & self.guarded
            units[plain], damping[plain] = own, np.where(tied, np.minimum(deviation / SHORTEST, 1), 1)
        bands = np.zeros((p, 0))
        if self.groups is not None and p:
            cells = np.unique((2 * self.groups + self.after)[rows], return_inverse=True)[1]
            if cells.max() == 0:  # one group is one sample
                dof_used = n
            elif cells.max() < n - 1:
                bands = np.ascontiguousarray(Bands(cells, False, True).profile(units))
        concentration = common_concentration(units) if self.guarded else 1.0
        scores = units, present, counts, damping, bands
        return Side(rows, self.clusters[rows], *scores, float(dof_used), concentration)

    def contrast(self, after: Mask, dof_used: Sequence[float] = (0, 0)) -> Contrast:
        """The two sides, with the rows labelled in this way."""
        sides = self._side(~after, dof_used[0]), self._side(after, dof_used[1])
        if self.guarded:
            # Few samples or many ties line up perfectly by chance, which z would count as certain.
            fewest = np.maximum(np.minimum(sides[0].counts, sides[1].counts), 1)
            for side in sides:
                side.damping[:] *= np.sqrt(np.maximum(1 - self.tie_loss, 0) * (1 - 1 / fewest))
        return Contrast(sides, self.guarded)

    @cached_property
    def observed(self) -> Contrast:
        # A draw mixes rows from which different things were removed, and so loses next to nothing by them.
        dof_used = self.dof_used + np.bincount(self.after) * (1 - 1 / self.inflation)
        return replace(self.contrast(self.after, dof_used.tolist()), inflation=self.inflation)


@lru_cache(maxsize=16)
def _gumbel_tail(count: int) -> tuple[Array, Array]:
    """Distances above the mean of `count` Gumbel draws, and the log chance that a new draw exceeds each.

    Averaging over the others allows for the error of fitting to few.
    """
    others = np.random.default_rng(0).gumbel(size=(200_000 // count, count))
    distances = np.r_[0, np.geomspace(0.5, 1e4, 100)]
    values = others.mean(1) + distances[:, None] * others.std(1)
    return distances, special.logsumexp(-values, axis=1) - np.log(len(others))


@dataclass(frozen=True, eq=False)
class MaxTNull:
    """The permutation p-value of the largest change, and a Gumbel tail beyond all that were drawn."""

    maxima: Floats
    n_ways: int

    def log_pvalues(self, sizes: Array | float) -> Floats:
        count = len(self.maxima)
        as_large = count - np.searchsorted(np.sort(self.maxima), sizes - TOLERANCE)
        logs = np.log((as_large + 1) / (count + 1))
        if not as_large.all():
            distances = (sizes - self.maxima.mean()) / max(self.maxima.std(), TOLERANCE)
            logs = np.where(as_large, logs, np.minimum(logs, np.interp(distances, *_gumbel_tail(count))))
        return np.maximum(logs, -np.log(float(min(self.n_ways, 10**300))))


@dataclass(frozen=True, eq=False)
class Permutation:
    """Clusters of rows that move as one.

    Clusters that lie in one part trade labels with each other. A cluster that lies in both, such as a
    subject seen before and after, has its two halves swapped or not.
    """

    after: Array  # each row's part
    clusters: Indices  # each row's cluster, numbered from 0
    seed: int = 0
    workers: Workers = ONE_THREAD

    @cached_property
    def _kinds(self) -> tuple[Array, Array]:
        """The clusters that lie in one part, and whether that is the second."""
        share = np.bincount(self.clusters, self.after) / np.bincount(self.clusters)
        single = np.flatnonzero((share == 0) | (share == 1))
        return single, share[single] == 1

    @property
    def count(self) -> int:
        """The number of different ways to divide the rows in two."""
        single, second = self._kinds
        ways = comb(len(single), int(second.sum())) * 2 ** int(self.clusters.max() + 1 - len(single))
        return ways // 2 if 2 * second.sum() == len(single) else ways

    def draw(self, rng: np.random.Generator) -> Array:
        """Each row's part after one random relabelling."""
        single, second = self._kinds
        swapped = rng.random(self.clusters.max() + 1) < 0.5
        swapped[single] = rng.permutation(second) != second
        return self.after ^ swapped[self.clusters]

    def nulls(
        self, statistics: Callable[[Mask, Mask], Array], observed: Floats, level: float, cost: float
    ) -> list[MaxTNull]:
        """The null of each of some statistics, from enough relabellings to settle its p-value near `level`.

        `statistics` gets the labels and which statistics are still wanted, and takes `cost` multiplications.
        One is no longer wanted once so many draws have reached the `observed` value that no further ones
        could make it significant. That changes no decision, and its p-value stays valid.
        """
        most = max(int(min(10 / level, MOST_DRAWS, BUDGET / cost)) // 20 * 20 - 1, FEWEST_DRAWS)
        maxima: list[list[float]] = [[] for _ in observed]
        as_large, wanted = np.zeros(len(observed)), np.ones(len(observed), bool)

        def relabelled(k: int) -> Array:
            return statistics(self.draw(np.random.default_rng([self.seed, k])), wanted)

        # The draws come in order, so threads that run ahead change nothing.
        for drawn in self.workers.map(relabelled, [(k,) for k in range(most)], "Permuting", local=True):
            for k in np.flatnonzero(wanted):
                maxima[k].append(drawn[k])
            as_large += drawn >= observed
            wanted &= as_large <= ceil(level * (most + 1))
            if not wanted.any():
                break
        return [MaxTNull(np.array(own), self.count) for own in maxima]
