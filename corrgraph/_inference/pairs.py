"""The test of one pair: its effective sample size, and the tail of its correlation."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats, Indices, compiled_sums
from corrgraph._inference.rank_tails import shared_classes, smooth_log_tail, tied_log_tails
from corrgraph._scan import Block, Pairs, SparseBlock
from corrgraph._scan.engines import CANDIDATES
from corrgraph._scan.exact import pair_correlations
from corrgraph._scan.neighbours import Closeness
from corrgraph._scan.tile import dot_products
from corrgraph._scores.ranks import TIED
from corrgraph._tail import log_tail, tail_threshold

SPARSE = 0.25  # from this tie loss on (three quarters of the values equal), a smooth tail is too light
# The largest correlation below 1. Copies are judged at this size, which keeps their logs finite.
ALMOST_ONE = 1 - 2.0**-53


class NullTerms(NamedTuple):
    """Adjusted scores, with all that the null of their pairs depends on. One row for each variable."""

    units: Floats
    tie_loss: Floats  # see `normal_scores`
    cut: Array  # for tied variables, the value that best splits them into low and high
    classes: Floats  # see `two_classes`
    ranked: Array  # 1 for normal scores, and 0 for other scores
    own_dof: Floats  # degrees of freedom used by what was fitted to this variable alone
    induced: Floats  # see `induced_bounds`
    profile: Array  # every guard's `Guard.profile`, side by side

    @property
    def figures(self) -> tuple[Array, ...]:
        """The fields that enter a pair's test as the product of its two variables' values."""
        return self.own_dof, self.tie_loss, self.ranked, self.induced

    @staticmethod
    def join(parts: Iterable["NullTerms"]) -> "NullTerms":
        return NullTerms(*map(np.concatenate, zip(*parts, strict=True)))

    def without_units(self) -> "NullTerms":
        return self._replace(units=np.empty((len(self.units), 0)))

    def take(self, rows: Array) -> "NullTerms":
        return NullTerms(*(values[rows] for values in self))


@compiled_sums
def _inflations(x: Array, y: Array, pairs: tuple, bounds: Indices, usual: Floats, dof: float) -> Floats:
    """How many times each pair's null variance exceeds that of independent samples, from the profiles."""
    real, (rows, columns, correlations) = np.float32, pairs
    inflations, excess = np.ones(len(rows), real), np.empty(len(rows), real)
    for guard in range(len(bounds) - 1):
        for c in range(len(rows)):
            i, j, total = np.uint32(rows[c]), np.uint32(columns[c]), real(0)
            for k in range(np.uint64(bounds[guard]), np.uint64(bounds[guard + 1])):
                total += x[i, k] * y[j, k]
            excess[c] = total
        # A true correlation also makes two profiles alike. That part is subtracted, but the result is kept
        # from falling under the excess of an average pair.
        chance, average = real(2 * (bounds[guard + 1] - bounds[guard]) / dof), usual[guard]
        for c in range(len(rows)):
            own = excess[c] - chance * correlations[c] * correlations[c]
            inflations[c] *= real(1) + max(own, min(excess[c], average), real(0))
    return inflations


@compiled_sums
def _describe_pairs(
    x: tuple, y: tuple, pairs: tuple, dof: Floats, inflations: Floats, least: float
) -> Floats:
    """Four rows with a column for each pair. `x` and `y` are the `NullTerms.figures` of its two blocks.

    They are its effective sample size, its mean tie loss, whether both variables are ranked, and the size of
    its correlation beyond any that the adjustment induced.
    """
    real, (rows, columns, correlations) = np.float32, pairs
    out = np.empty((4, len(rows)), real)
    for c in range(len(rows)):  # on its own, this loop leaves the next free to vectorise
        i, j = np.uint32(rows[c]), np.uint32(columns[c])
        out[0, c], out[1, c] = x[0][i] * y[0][j], x[1][i] * y[1][j]
        out[2, c], out[3, c] = x[2][i] * y[2][j], x[3][i] * y[3][j]
    effective, tie_loss, beyond = out[0], out[1], out[3]
    for c in range(len(rows)):
        effective[c] = real(1) + (dof[c] - np.sqrt(effective[c])) / inflations[c]
        tie_loss[c] = np.sqrt(tie_loss[c])
        size, induced = abs(correlations[c]), real(least) + beyond[c]
        beyond[c] = (size - induced) / (real(1) - size * induced) if size > induced else real(0)
    return out


@lru_cache(maxsize=4)
def _log_factorials(n: int) -> Array:
    return special.gammaln(np.arange(n + 1) + 1)


@lru_cache(maxsize=1 << 15)
def _size_needed(log_level: float, n_samples: float) -> float:
    """`tail_threshold`, cached because a scan needs the same one for each piece of its pairs."""
    return float(tail_threshold(log_level, n_samples))


class BetweenGroups(Protocol):
    def log_pvalues(
        self, x: Any, y: Any, rows: Array, columns: Indices, signs: Floats, pooled: Floats
    ) -> Floats:
        """Raise the `pooled` log p-values of pairs whose correlation differs from group to group."""


@dataclass(frozen=True, eq=False)
class GuardedNull:
    """The null of the correlation of two adjusted scores."""

    dof_used: float
    bounds: Array  # of each guard's columns in `NullTerms.profile`
    usual: Floats  # each guard's excess for an average pair
    population: BetweenGroups | None = None
    tail_factor: float = 1.0  # divides the log p-values; see `far_tail`

    def log_pvalues(
        self,
        left: Block,
        right: Block,
        pairs: Pairs,
        shared: Array,
        level: float,
        given: Array | float = 0,
        least: float = 0,
    ) -> Floats:
        """The log p-values of pairs of adjusted scores. Those above `level` may be only lower bounds.

        `shared` counts each pair's samples, and `given` what conditioning has used of them. `least` is the
        largest true size under the null.
        """
        x, y, rows, columns = left.null_terms, right.null_terms, pairs.source, pairs.target
        own = rows, columns, (correlations := pairs.correlation.astype(np.float32))
        dof = np.subtract(shared, 1 + self.dof_used + given, dtype=np.float32)
        dimensions = float(max(left.n_samples - self.dof_used, 1))
        inflations = _inflations(x.profile, y.profile, own, self.bounds, self.usual, dimensions)
        described = _describe_pairs(x.figures, y.figures, own, dof, inflations, float(least))
        effective, tie_loss, ranked, sizes = described
        tails = smooth_log_tail(sizes, effective, tie_loss, ranked)

        chosen = np.flatnonzero(tie_loss >= TIED / 2)  # a cheap first look
        loss_x, loss_y = x.tie_loss.take(rows[chosen]), y.tie_loss.take(columns[chosen])
        lumpy = np.minimum(loss_x, loss_y) >= TIED
        if pairs.unshared is None:  # with gaps, the shared samples may be more tied than either variable
            lumpy &= np.maximum(loss_x, loss_y) >= SPARSE
        if len(chosen := chosen[lumpy & (tails[chosen] <= level)]):
            ends = rows[chosen], columns[chosen]
            if pairs.unshared is None:
                classes = x.classes[ends[0]], y.classes[ends[1]]
            else:
                classes = shared_classes((x.units, left.mask, x.cut), (y.units, right.mask, y.cut), *ends)
            exact = tied_log_tails(*classes, sizes[chosen], _log_factorials(left.n_samples))
            tails[chosen] = np.maximum(tails[chosen], exact * (effective[chosen] - 1) / (shared[chosen] - 1))
        if self.population is not None and len(chosen := np.flatnonzero(tails <= level)):
            figures = (a[chosen] for a in (rows, columns, np.sign(correlations), tails))
            scores = (left, right) if isinstance(left, SparseBlock) else (x.units, y.units)
            tails[chosen] = self.population.log_pvalues(*scores, *figures)
        return tails if self.tail_factor == 1 else tails / np.float32(self.tail_factor)


@dataclass(frozen=True, eq=False)
class GaussianTest:
    """The published test of a correlation. Every other p-value is at least as large as its own."""

    n_samples: int
    dof_used: float = 0  # by whatever was removed from the scanned scores
    min_correlation: float = field(default=0.0, kw_only=True)  # the largest true size under the null

    def shared(self, pairs: Pairs) -> Array:
        """The number of samples behind each pair."""
        if pairs.unshared is None:
            return np.full(len(pairs), self.n_samples, np.int32)
        return self.n_samples - pairs.unshared

    def beyond_null(self, correlations: Floats) -> Array:
        """The sizes, with `min_correlation` taken from them on Fisher's scale."""
        sizes, least = np.minimum(np.abs(correlations), ALMOST_ONE), self.min_correlation
        return np.clip((sizes - least) / (1 - sizes * least), 0, ALMOST_ONE) if least else sizes

    def log_tails(self, correlations: Floats, counts: Array | float) -> Array:
        """The log p-values of correlations over so many samples."""
        return log_tail(self.beyond_null(correlations), counts - self.dof_used)

    def log_pvalues(self, pairs: Pairs) -> Floats:
        """The larger of the pairs' Gaussian log p-values and any that they carry."""
        out = np.empty(len(pairs))
        for start in range(0, len(pairs), CANDIDATES):
            some, logs = pairs.take(slice(start, start + CANDIDATES)), out[start : start + CANDIDATES]
            logs[:], doubtful = -np.inf, np.arange(len(some))
            if some.log_pvalue is not None:  # the exact tail is needed only where it may be the larger
                logs[:] = some.log_pvalue
                doubtful = np.flatnonzero(~(logs > 0.999 * self._rough_log_tails(some) + 0.1))
            gaussian = self.log_tails(some.correlation[doubtful], self.shared(some)[doubtful])
            logs[doubtful] = np.maximum(gaussian, logs[doubtful])
        return out

    def _rough_log_tails(self, pairs: Pairs) -> Array:
        counts = (self.shared(pairs) - self.dof_used).astype(np.float32)
        none = np.zeros(len(pairs), np.float32)
        return smooth_log_tail(self.beyond_null(pairs.correlation).astype(np.float32), counts, none, none)

    def rough_log_pvalues(self, pairs: Pairs) -> Array:
        """Numbers that order the pairs as their p-values do, to within 2%, and cost far less."""
        if pairs.log_pvalue is None and pairs.unshared is None:
            return -np.abs(pairs.correlation)
        rough = self._rough_log_tails(pairs)
        return rough if pairs.log_pvalue is None else np.maximum(rough, pairs.log_pvalue)

    def floor_at(self, log_level: float, n_samples: float | None = None) -> float:
        """The correlation below which no pair reaches this level, over all samples or so many."""
        size = _size_needed(float(log_level), (n_samples or self.n_samples) - self.dof_used)
        return (size + self.min_correlation) / (1 + size * self.min_correlation)

    def reach(self, pairs: Pairs, log_level: float) -> Array:
        """Which pairs' Gaussian p-values reach this level."""
        if pairs.unshared is None or not len(pairs):
            return np.abs(pairs.correlation) >= self.floor_at(log_level)
        shared, needed = self.shared(pairs), np.full(self.n_samples + 1, np.inf)
        counts = np.flatnonzero(np.bincount(shared))
        counts = counts[self.log_tails(np.ones(1), counts) <= log_level]
        needed[counts] = [self.floor_at(log_level, count) for count in counts.tolist()]
        return np.abs(pairs.correlation) >= needed[shared]

    def passes(self, pairs: Pairs, log_level: float) -> Array:
        """Which pairs' `log_pvalues` reach this level."""
        reach = self.reach(pairs, log_level)
        return reach if pairs.log_pvalue is None else reach & (pairs.log_pvalue <= np.float64(log_level))


@dataclass(frozen=True, eq=False)
class PairTest(GaussianTest, Closeness):
    """Gives pairs their guarded p-values and, as a judge of the scan, keeps those that reach `log_level`."""

    guarded: GuardedNull | None = None  # the blocks then have `NullTerms`
    separate: bool = False  # True if the scan uses the scores of a named method, and the test adjusted ones
    log_level: float | None = None

    @property
    def gaussian(self) -> GaussianTest:
        return GaussianTest(self.n_samples, self.dof_used, min_correlation=self.min_correlation)

    @property
    def tested_dof_used(self) -> float:
        return self.dof_used if self.guarded is None else self.guarded.dof_used

    @property
    def floor(self) -> float:
        return 0.0 if self.log_level is None else self.floor_at(self.log_level)

    @property
    def t_bar(self) -> float:
        """For `scan_blocks`. With fewer samples, a pair needs a larger t statistic to reach the level."""
        return 0.0 if self.log_level is None else _size_needed(self.log_level, self.n_samples - self.dof_used)

    def rough_log_pvalues(self, pairs: Pairs) -> Array:
        if pairs.log_pvalue is None or self.guarded is None or self.separate:
            return super().rough_log_pvalues(pairs)
        return pairs.log_pvalue  # of the same correlation, and so never under the Gaussian one

    def at(self, log_level: float | None) -> "PairTest":
        """The same test at another level."""
        return replace(self, log_level=log_level)

    def _with_guarded(self, left: Block, right: Block, pairs: Pairs) -> Pairs:
        """The pairs with any guarded log p-values. Those above the level may be only lower bounds."""
        if self.guarded is None:
            return pairs
        tested, level, least = pairs, self.log_level or 0, self.min_correlation
        if self.separate:
            tested = replace(pairs, correlation=_tested_correlations(left, right, pairs))
        logs = self.guarded.log_pvalues(left, right, tested, self.shared(pairs), level, least=least)
        if self.separate:
            logs[tested.correlation * pairs.correlation <= 0] = 0
        return replace(pairs, log_pvalue=logs)

    def __call__(self, left: Block, right: Block, pairs: Pairs) -> tuple[Pairs, Any]:
        """Return the pairs that pass, and no note."""
        if self.log_level is not None and pairs.unshared is not None:
            pairs = pairs.take(self.reach(pairs, self.log_level))
        pairs = self._with_guarded(left, right, pairs)
        if self.log_level is None or pairs.log_pvalue is None:
            return pairs, None
        return pairs.take(pairs.log_pvalue <= np.float64(self.log_level)), None

    # As a `Closeness`, it ranks neighbours by their p-values.

    def measure(self, left: Block, right: Block, pairs: Pairs) -> Array:
        return -self.log_pvalues(self._with_guarded(left, right, pairs))

    @cached_property
    def _ladder(self) -> tuple[Array, Array]:
        sizes = np.linspace(0, 1, 2001)[:-1]
        return sizes, -self.log_tails(sizes, self.n_samples)

    def least_size(self, closeness: Floats) -> Array:
        sizes, reached = self._ladder
        return sizes[np.maximum(np.searchsorted(reached, closeness) - 1, 0)]


def _tested_correlations(left: Block, right: Block, pairs: Pairs) -> Array:
    x, y = left.null_terms.units, right.null_terms.units
    if pairs.unshared is None:
        return dot_products(x, y, pairs.source, pairs.target)
    return np.nan_to_num(pair_correlations((x, left.mask), (y, right.mask), pairs.source, pairs.target)[0])
