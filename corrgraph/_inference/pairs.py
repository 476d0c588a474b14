"""The test of one pair: its effective sample size, and the tail of its correlation."""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats, Indices, compiled_sums
from corrgraph._inference.rank_tails import shared_classes, smooth_log_tail, tied_log_tails
from corrgraph._scan import Block, Pairs
from corrgraph._scan.exact import dot_products, pair_correlations
from corrgraph._scan.gaps import most_samples
from corrgraph._scan.integer import CANDIDATES
from corrgraph._scores.ranks import TIED
from corrgraph._tail import log_tail, tail_threshold

SPARSE = 0.25  # from this tie loss on (three quarters of the values equal), a smooth tail is too light
# The largest correlation below 1. Copies are judged at this size, which keeps their logs finite.
ALMOST_ONE = 1 - 2.0**-53


class Traits(NamedTuple):
    """Adjusted scores, with all that the null of their pairs depends on. One row for each variable."""

    units: Floats
    tie_loss: Floats  # see `normal_scores`
    cut: Array  # for tied variables, the value that best splits them into low and high
    classes: Floats  # see `two_classes`
    ranked: Array
    own_dof: Floats  # degrees of freedom used by what was fitted to this variable alone
    induced: Floats  # see `induced_bounds`
    profile: Array  # those of all guards, side by side; see `Guard.profile`

    @property
    def factors(self) -> Array:
        """Columns whose products are a pair's `own_dof`, `tie_loss`, `ranked` and `induced`."""
        columns = np.sqrt(self.own_dof), np.sqrt(self.tie_loss), self.ranked, self.induced
        return np.stack(columns, axis=1, dtype=np.float32)

    def take(self, rows: Array) -> "Traits":
        return Traits(*(values[rows] for values in self))


@compiled_sums
def _describe_pairs(
    x: tuple[Array, Array],
    y: tuple[Array, Array],
    rows: Array,
    columns: Indices,
    correlations: Floats,
    dof: Array,
    bounds: Array,
    least: float,
    dimensions: float,
    out: Array,
) -> None:
    """For each pair: its effective sample size, its mean tie loss, whether both ends are ranked, and the size
    of its correlation beyond any that was induced. Each side is its `factors` and its profiles."""
    (x_factors, x_profile), (y_factors, y_profile), share = x, y, np.float32(2 / dimensions)
    for c in range(len(rows)):
        i, j, inflation = np.uint32(rows[c]), np.uint32(columns[c]), np.float32(1)
        for guard in range(len(bounds) - 1):
            # Correlated variables have alike profiles by chance too. Leave that out: it is the signal.
            excess = -np.float32(bounds[guard + 1] - bounds[guard]) * share * correlations[c] ** 2
            for k in range(np.uint32(bounds[guard]), np.uint32(bounds[guard + 1])):
                excess += x_profile[i, k] * y_profile[j, k]
            inflation *= np.float32(1) + max(excess, np.float32(0))
        out[0, c] = np.float32(1) + (dof[c] - x_factors[i, 0] * y_factors[j, 0]) / inflation
        out[1, c], out[2, c] = x_factors[i, 1] * y_factors[j, 1], x_factors[i, 2] * y_factors[j, 2]
        size, induced = abs(correlations[c]), least + x_factors[i, 3] * y_factors[j, 3]
        out[3, c] = (size - induced) / (np.float32(1) - size * induced) if size > induced else np.float32(0)


@lru_cache(maxsize=4)
def _log_factorials(n: int) -> Array:
    return special.gammaln(np.arange(n + 1) + 1)


@lru_cache(maxsize=16)
def _needed_so_far(n_samples: int, *test: float) -> Floats:
    """The size that a test needs for each number of samples, to be filled in as they turn up."""
    return np.full(n_samples + 1, np.nan)


class BetweenGroups(Protocol):
    def log_pvalues(
        self, x: Array, y: Array, rows: Array, columns: Indices, signs: Floats, pooled: Floats
    ) -> Floats:
        """Raise the `pooled` log p-values of pairs whose correlation differs from group to group."""


@dataclass(frozen=True, eq=False)
class GuardedNull:
    """The null of the correlation of two adjusted scores."""

    dof_used: float
    bounds: Array  # of each guard's columns in `Traits.profile`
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
        """Those of pairs whose `correlation` is that of the adjusted scores. Above `level`, lower bounds.

        `shared` counts each pair's samples, and `given` what conditioning has used of them. `least` is the
        largest true size under the null.
        """
        x, y, rows, columns = left.traits, right.traits, pairs.source, pairs.target
        correlations = pairs.correlation.astype(np.float32)
        dof = shared.astype(np.float32) - np.float32(1 + self.dof_used + given)
        effective, tie_loss, ranked, sizes = out = np.empty((4, len(rows)), np.float32)
        dimensions = float(max(left.n_samples - self.dof_used, 1))
        sides = (x.factors, x.profile), (y.factors, y.profile)
        _describe_pairs(
            *sides, rows, columns, correlations, dof, self.bounds, np.float32(least), dimensions, out
        )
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
            tails[chosen] = self.population.log_pvalues(x.units, y.units, *figures)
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
        counts, none = (
            (self.shared(pairs) - self.dof_used).astype(np.float32),
            np.zeros(len(pairs), np.float32),
        )
        return smooth_log_tail(self.beyond_null(pairs.correlation).astype(np.float32), counts, none, none)

    def rough_log_pvalues(self, pairs: Pairs) -> Array:
        """Numbers that order the pairs as their p-values do, to within 2%, and cost far less."""
        if pairs.log_pvalue is None and pairs.unshared is None:
            return -np.abs(pairs.correlation)
        rough = self._rough_log_tails(pairs)
        return rough if pairs.log_pvalue is None else np.maximum(rough, pairs.log_pvalue)

    def needed(self, log_level: float, counts: Array | float) -> Array:
        """The size of correlation that reaches this level over so many samples."""
        sizes = tail_threshold(log_level, counts - self.dof_used)
        return (sizes + self.min_correlation) / (1 + sizes * self.min_correlation)

    def floor_at(self, log_level: float) -> float:
        """The correlation below which no pair reaches this level."""
        return float(self.needed(log_level, self.n_samples))

    def reach(self, pairs: Pairs, log_level: float) -> Array:
        """Which pairs' Gaussian p-values reach this level."""
        if pairs.unshared is None or not len(pairs):
            return np.abs(pairs.correlation) >= self.floor_at(log_level)
        shared = self.shared(pairs)
        needed = _needed_so_far(self.n_samples, self.dof_used, self.min_correlation, log_level)
        counts = np.flatnonzero((np.bincount(shared, minlength=len(needed)) > 0) & np.isnan(needed))
        if len(counts):
            possible = self.log_tails(np.ones(1), counts) <= log_level
            needed[counts] = np.where(possible, self.needed(log_level, counts), np.inf)
        return np.abs(pairs.correlation) >= needed[shared]

    def passes(self, pairs: Pairs, log_level: float) -> Array:
        """Which pairs' `log_pvalues` reach this level."""
        reach = self.reach(pairs, log_level)
        return reach if pairs.log_pvalue is None else reach & (pairs.log_pvalue <= np.float64(log_level))


@dataclass(frozen=True, eq=False)
class PairTest(GaussianTest):
    """Gives pairs their guarded p-values and, as a judge of the scan, keeps those that reach `log_level`."""

    guarded: GuardedNull | None = None  # the blocks then have `Traits`
    separate: bool = False  # whether those are other scores than the scanned ones, which a user asked for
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
    def floors_by_share(self) -> Floats | None:
        """See `scan_blocks`."""
        return None if self.log_level is None else self.needed(self.log_level, most_samples(self.n_samples))

    def rough_log_pvalues(self, pairs: Pairs) -> Array:
        if pairs.log_pvalue is None or self.guarded is None or self.separate:
            return super().rough_log_pvalues(pairs)
        return pairs.log_pvalue  # of the same correlation, and so never under the Gaussian one

    def at(self, log_level: float | None) -> "PairTest":
        """The same test at another level."""
        return replace(self, log_level=log_level)

    def __call__(self, left: Block, right: Block, pairs: Pairs) -> tuple[Pairs, int]:
        """Return the pairs that pass, and nothing to count."""
        if self.log_level is not None and pairs.unshared is not None:
            pairs = pairs.take(self.reach(pairs, self.log_level))
        if self.guarded is None:
            return pairs, 0
        tested = (
            replace(pairs, correlation=_tested_correlations(left, right, pairs)) if self.separate else pairs
        )
        logs = self.guarded.log_pvalues(
            left, right, tested, self.shared(pairs), self.log_level or 0, least=self.min_correlation
        )
        if self.separate:
            logs[tested.correlation * pairs.correlation <= 0] = 0
        judged = replace(pairs, log_pvalue=logs)
        return judged if self.log_level is None else judged.take(logs <= np.float64(self.log_level)), 0

    # For ranking neighbours by their p-values.

    def measure(self, left: Block, right: Block, pairs: Pairs) -> Array:
        return -self.log_pvalues(self.at(None)(left, right, pairs)[0])

    @cached_property
    def _ladder(self) -> tuple[Array, Array]:
        sizes = np.linspace(0, 1, 2001)[:-1]
        return sizes, -self.log_tails(sizes, self.n_samples)

    def least_size(self, closeness: Floats) -> Array:
        sizes, reached = self._ladder
        return sizes[np.maximum(np.searchsorted(reached, closeness) - 1, 0)]


def _tested_correlations(left: Block, right: Block, pairs: Pairs) -> Array:
    x, y = left.traits.units, right.traits.units
    if pairs.unshared is None:
        return dot_products(x, y, pairs.source, pairs.target)
    return np.nan_to_num(pair_correlations((x, left.mask), (y, right.mask), pairs.source, pairs.target)[0])
