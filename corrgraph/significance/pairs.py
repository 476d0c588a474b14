"""The test of one pair: the larger of its Gaussian p-value and its guarded one."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from corrgraph._base import Array, compiled_sums
from corrgraph._tail import log_tail, tail_threshold
from corrgraph.scan import Block, Pairs
from corrgraph.scan.exact import pair_correlations
from corrgraph.scores.guarded import TIED, GuardedScores
from corrgraph.significance.permutation import smooth_log_tail, tied_log_tails

SPARSE = 0.25  # from this misfit on (three quarters of the values equal), a smooth tail is too light
# The largest correlation below 1. Copies are judged at this size, which keeps their logs finite.
ALMOST_ONE = 1 - 2.0**-53


@compiled_sums
def _moments(x: GuardedScores, y: GuardedScores, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    """For each pair: the dot product, how much more it varies under the null than one of independent,
    equal samples, and the geometric mean of the two misfits."""
    dots, inflation, misfit = np.empty((3, len(rows)), np.float32)
    u, v, zero, one = x.units, y.units, np.float32(0), np.float32(1)
    n, patterns = np.float32(u.shape[1]), np.float32(x.spread.shape[1])
    for c in range(len(rows)):
        i, j = np.uint32(rows[c]), np.uint32(columns[c])
        total = squares = bands = spread = zero
        for k in range(u.shape[1]):
            product = u[i, k] * v[j, k]
            total += product
            squares += product * product
        for k in range(x.bands.shape[1]):
            bands += x.bands[i, k] * y.bands[j, k]
        for k in range(x.spread.shape[1]):
            spread += x.spread[i, k] * y.spread[j, k]
        # Correlated variables are large in the same samples. Leave that out: it is the signal.
        excess = max(n * spread - patterns * (squares - one / n), zero)
        dots[c], inflation[c] = total, max(bands, one) * (one + excess * (n / (n - patterns)))
        misfit[c] = np.sqrt(x.misfit[i] * y.misfit[j])
    return dots, inflation, misfit


@lru_cache(maxsize=4)
def _log_factorials(n: int) -> Array:
    return special.gammaln(np.arange(n + 1) + 1)


@dataclass(frozen=True, eq=False)
class PairTest:
    """Gives pairs their p-values and, as a judge of the scan, keeps those at or under `log_level`."""

    n_samples: int
    lost: float = 0  # the samples' worth that covariates use up
    guard_lost: float | None = None  # the same for the guarded scores; None where there are no guards
    log_level: float | None = None

    def shared(self, pairs: Pairs) -> Array:
        """The number of samples behind each pair."""
        if pairs.unshared is None:
            return np.full(len(pairs), self.n_samples, np.int32)
        return self.n_samples - pairs.unshared

    def log_pvalues(self, pairs: Pairs) -> Array:
        """The log p-values of pairs that this test has judged."""
        gaussian = log_tail(np.minimum(np.abs(pairs.correlation), ALMOST_ONE), self.shared(pairs) - self.lost)
        return gaussian if pairs.evidence is None else np.maximum(gaussian, pairs.evidence)

    @property
    def floor(self) -> float:
        """The correlation below which no pair passes."""
        return (
            0.0
            if self.log_level is None
            else float(tail_threshold(self.log_level, self.n_samples - self.lost))
        )

    def at(self, log_level: float | None) -> "PairTest":
        """The same test at another level."""
        return replace(self, log_level=log_level)

    def __call__(self, left: Block, right: Block, pairs: Pairs) -> tuple[Pairs, int]:
        """Return the pairs that pass, and the number that only the guards rejected."""
        if self.log_level is not None and pairs.unshared is not None:
            shared = self.shared(pairs)
            counts = np.flatnonzero(np.bincount(shared))
            needed = np.empty(counts[-1] + 1)
            needed[counts] = tail_threshold(self.log_level, counts - self.lost)
            needed[counts[log_tail(ALMOST_ONE, counts - self.lost) > self.log_level]] = np.inf
            pairs = pairs.take(np.abs(pairs.correlation) >= needed[shared])
        if self.guard_lost is None:
            return pairs, 0
        evidence = self._guarded(left, right, pairs, self.guard_lost)
        judged = replace(pairs, evidence=evidence)
        kept = judged if self.log_level is None else judged.take(evidence <= np.float64(self.log_level))
        return kept, len(judged) - len(kept)

    def _guarded(self, left: Block, right: Block, pairs: Pairs, lost: float) -> Array:
        x, y, rows, columns = left.notes, right.notes, pairs.source, pairs.target
        correlations, inflation, misfit = _moments(x, y, rows, columns)
        if pairs.unshared is not None:
            values, _ = pair_correlations((x.units, left.mask), (y.units, right.mask), rows, columns)
            correlations = np.nan_to_num(values).astype(np.float32)
        effective = 1 + (self.shared(pairs).astype(np.float32) - np.float32(1 + lost)) / inflation
        tails = smooth_log_tail(correlations, effective, misfit)

        chosen = np.flatnonzero(misfit >= TIED / 2)  # a cheap first look
        misfit_x, misfit_y = x.misfit.take(rows[chosen]), y.misfit.take(columns[chosen])
        lumpy = np.minimum(misfit_x, misfit_y) >= TIED
        if pairs.unshared is None:  # with gaps, the shared samples may be more tied than either variable
            lumpy &= np.maximum(misfit_x, misfit_y) >= SPARSE
        chosen = chosen[lumpy if self.log_level is None else lumpy & (tails[chosen] <= self.log_level)]
        if len(chosen):
            sides = (x.units, left.mask, x.cut), (y.units, right.mask, y.cut)
            factorials = _log_factorials(self.n_samples)
            exact = tied_log_tails(*sides, rows[chosen], columns[chosen], correlations[chosen], factorials)
            share = (effective[chosen] - 1) / (self.shared(pairs)[chosen] - 1)
            tails[chosen] = np.maximum(tails[chosen], exact * share)
        return tails

    # For ranking neighbours by their p-values.

    def measure(self, left: Block, right: Block, pairs: Pairs) -> Array:
        return -self.log_pvalues(self.at(None)(left, right, pairs)[0])

    @cached_property
    def _ladder(self) -> tuple[Array, Array]:
        sizes = np.linspace(0, 1, 2001)[:-1]
        return sizes, -log_tail(sizes, self.n_samples - self.lost)

    def least_size(self, closeness: Array) -> Array:
        sizes, reached = self._ladder
        return sizes[np.maximum(np.searchsorted(reached, closeness) - 1, 0)]


@dataclass(frozen=True)
class Judged:
    """The test of a graph whose pairs carry their whole log p-value as evidence."""

    n_samples: int

    def shared(self, pairs: Pairs) -> Array:
        return PairTest(self.n_samples).shared(pairs)

    def log_pvalues(self, pairs: Pairs) -> Array:
        return np.zeros(len(pairs)) if pairs.evidence is None else pairs.evidence
