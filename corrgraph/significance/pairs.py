"""The test of one pair: its effective sample size, and the tail of its correlation."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from corrgraph._base import Array, compiled_sums
from corrgraph._tail import log_tail, tail_threshold
from corrgraph.scan import Block, Pairs
from corrgraph.scan.exact import pair_correlations
from corrgraph.scores.ranks import TIED
from corrgraph.significance.rank_tails import smooth_log_tail, tied_log_tails

SPARSE = 0.25  # from this tie loss on (three quarters of the values equal), a smooth tail is too light
# The largest correlation below 1. Copies are judged at this size, which keeps their logs finite.
ALMOST_ONE = 1 - 2.0**-53


class Traits(NamedTuple):
    """Adjusted scores, with all that the null of their pairs depends on. One row for each variable."""

    units: Array
    tie_loss: Array  # see `normal_scores`
    cut: Array  # for tied variables, the value that best splits them into low and high
    ranked: Array
    own_dof: Array  # degrees of freedom used by what was fitted to this variable alone
    induced: Array  # see `induced_bounds`
    profile: Array  # those of all guards, side by side; see `Guard.profile`

    def take(self, rows: Array) -> "Traits":
        return Traits(*(values[rows] for values in self))


@compiled_sums
def _describe_pairs(
    x: Traits, y: Traits, rows: Array, columns: Array, correlations: Array, dof: Array, bounds: Array
) -> Array:
    """For each pair: its effective sample size, its mean tie loss, whether both ends are ranked, and the size
    of its correlation beyond any that was induced."""
    out, share = np.empty((4, len(rows)), np.float32), np.float32(2 / x.units.shape[1])
    for c in range(len(rows)):
        i, j, inflation = np.uint32(rows[c]), np.uint32(columns[c]), np.float32(1)
        for guard in range(len(bounds) - 1):
            # Correlated variables have alike profiles by chance too. Leave that out: it is the signal.
            excess = -np.float32(bounds[guard + 1] - bounds[guard]) * share * correlations[c] ** 2
            for k in range(bounds[guard], bounds[guard + 1]):
                excess += x.profile[i, k] * y.profile[j, k]
            inflation *= np.float32(1) + max(excess, np.float32(0))
        out[0, c] = np.float32(1) + (dof[c] - np.sqrt(x.own_dof[i] * y.own_dof[j])) / inflation
        out[1, c], out[2, c] = np.sqrt(x.tie_loss[i] * y.tie_loss[j]), x.ranked[i] * y.ranked[j]
        size, induced = abs(correlations[c]), x.induced[i] * y.induced[j]
        out[3, c] = (size - induced) / (np.float32(1) - size * induced) if size > induced else np.float32(0)
    return out


@lru_cache(maxsize=4)
def _log_factorials(n: int) -> Array:
    return special.gammaln(np.arange(n + 1) + 1)


class BetweenGroups(Protocol):
    def log_pvalues(
        self, x: Array, y: Array, rows: Array, columns: Array, signs: Array, pooled: Array
    ) -> Array:
        """Raise the `pooled` log p-values of pairs whose correlation differs from group to group."""


@dataclass(frozen=True, eq=False)
class GuardedNull:
    """The null of the correlation of two adjusted scores."""

    dof_used: float
    bounds: Array  # of each guard's columns in `Traits.profile`
    population: BetweenGroups | None = None
    tail_factor: float = 1.0  # divides the log p-values; see `far_tail`

    def log_pvalues(
        self, left: Block, right: Block, pairs: Pairs, shared: Array, level: float, given: Array | float = 0
    ) -> Array:
        """Those of pairs whose `correlation` is that of the adjusted scores. Above `level`, lower bounds.

        `shared` counts each pair's samples, and `given` what conditioning has used of them.
        """
        x, y, rows, columns = left.notes, right.notes, pairs.source, pairs.target
        correlations = pairs.correlation.astype(np.float32)
        dof = shared.astype(np.float32) - np.float32(1 + self.dof_used + given)
        effective, tie_loss, ranked, sizes = _describe_pairs(
            x, y, rows, columns, correlations, dof, self.bounds
        )
        tails = smooth_log_tail(sizes, effective, tie_loss, ranked)

        chosen = np.flatnonzero(tie_loss >= TIED / 2)  # a cheap first look
        loss_x, loss_y = x.tie_loss.take(rows[chosen]), y.tie_loss.take(columns[chosen])
        lumpy = np.minimum(loss_x, loss_y) >= TIED
        if pairs.unshared is None:  # with gaps, the shared samples may be more tied than either variable
            lumpy &= np.maximum(loss_x, loss_y) >= SPARSE
        if len(chosen := chosen[lumpy & (tails[chosen] <= level)]):
            sides = (x.units, left.mask, x.cut), (y.units, right.mask, y.cut)
            factorials = _log_factorials(x.units.shape[1])
            exact = tied_log_tails(*sides, rows[chosen], columns[chosen], sizes[chosen], factorials)
            tails[chosen] = np.maximum(tails[chosen], exact * (effective[chosen] - 1) / (shared[chosen] - 1))
        if self.population is not None and len(chosen := np.flatnonzero(tails <= level)):
            figures = (a[chosen] for a in (rows, columns, np.sign(correlations), tails))
            tails[chosen] = self.population.log_pvalues(x.units, y.units, *figures)
        return tails if self.tail_factor == 1 else tails / np.float32(self.tail_factor)


@dataclass(frozen=True, eq=False)
class PairTest:
    """Gives pairs their p-values and, as a judge of the scan, keeps those at or under `log_level`.

    A p-value is never below the Gaussian one of the scanned correlation, so that gives the scan its floor.
    """

    n_samples: int
    dof_used: float = 0  # by whatever was removed from the scanned scores
    guarded: GuardedNull | None = None  # the blocks' notes are then `Traits`
    separate: bool = False  # whether those are other scores than the scanned ones, which a user asked for
    log_level: float | None = None

    @property
    def tested_dof_used(self) -> float:
        return self.dof_used if self.guarded is None else self.guarded.dof_used

    def shared(self, pairs: Pairs) -> Array:
        """The number of samples behind each pair."""
        if pairs.unshared is None:
            return np.full(len(pairs), self.n_samples, np.int32)
        return self.n_samples - pairs.unshared

    def log_pvalues(self, pairs: Pairs) -> Array:
        """The log p-values of pairs that this test has judged."""
        sizes = np.minimum(np.abs(pairs.correlation), ALMOST_ONE)
        gaussian = log_tail(sizes, self.shared(pairs) - self.dof_used)
        return gaussian if pairs.evidence is None else np.maximum(gaussian, pairs.evidence)

    @property
    def floor(self) -> float:
        """The correlation below which no pair passes."""
        if self.log_level is None:
            return 0.0
        return float(tail_threshold(self.log_level, self.n_samples - self.dof_used))

    def at(self, log_level: float | None) -> "PairTest":
        """The same test at another level."""
        return replace(self, log_level=log_level)

    def __call__(self, left: Block, right: Block, pairs: Pairs) -> tuple[Pairs, int]:
        """Return the pairs that pass, and the number that only the guarded null rejected."""
        if self.log_level is not None and pairs.unshared is not None:
            shared = self.shared(pairs)
            counts = np.flatnonzero(np.bincount(shared))
            needed = np.empty(counts[-1] + 1)
            needed[counts] = tail_threshold(self.log_level, counts - self.dof_used)
            needed[counts[log_tail(ALMOST_ONE, counts - self.dof_used) > self.log_level]] = np.inf
            pairs = pairs.take(np.abs(pairs.correlation) >= needed[shared])
        if self.guarded is None:
            return pairs, 0
        tested = (
            replace(pairs, correlation=_tested_correlations(left, right, pairs)) if self.separate else pairs
        )
        evidence = self.guarded.log_pvalues(left, right, tested, self.shared(pairs), self.log_level or 0)
        if self.separate:
            evidence[tested.correlation * pairs.correlation <= 0] = 0
        judged = replace(pairs, evidence=evidence)
        kept = judged if self.log_level is None else judged.take(evidence <= np.float64(self.log_level))
        return kept, len(judged) - len(kept)

    # For ranking neighbours by their p-values.

    def measure(self, left: Block, right: Block, pairs: Pairs) -> Array:
        return -self.log_pvalues(self.at(None)(left, right, pairs)[0])

    @cached_property
    def _ladder(self) -> tuple[Array, Array]:
        sizes = np.linspace(0, 1, 2001)[:-1]
        return sizes, -log_tail(sizes, self.n_samples - self.dof_used)

    def least_size(self, closeness: Array) -> Array:
        sizes, reached = self._ladder
        return sizes[np.maximum(np.searchsorted(reached, closeness) - 1, 0)]


@compiled_sums
def _dot_products(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    products = np.empty(len(rows), left.dtype)
    for c in range(len(rows)):
        i, j, total = np.uint32(rows[c]), np.uint32(columns[c]), left.dtype.type(0)
        for k in range(left.shape[1]):
            total += left[i, k] * right[j, k]
        products[c] = total
    return products


def _tested_correlations(left: Block, right: Block, pairs: Pairs) -> Array:
    x, y = left.notes.units, right.notes.units
    if pairs.unshared is None:
        return _dot_products(x, y, pairs.source, pairs.target)
    return np.nan_to_num(pair_correlations((x, left.mask), (y, right.mask), pairs.source, pairs.target)[0])


@dataclass(frozen=True)
class Judged:
    """The test of a graph whose pairs carry their whole log p-value as evidence."""

    n_samples: int

    def shared(self, pairs: Pairs) -> Array:
        return PairTest(self.n_samples).shared(pairs)

    def log_pvalues(self, pairs: Pairs) -> Array:
        return np.zeros(len(pairs)) if pairs.evidence is None else pairs.evidence
