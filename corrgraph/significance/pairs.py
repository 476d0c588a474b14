"""The test of one pair: the larger of its Gaussian p-value and its guarded one."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import special

from corrgraph._base import Array, compiled_sums
from corrgraph._tail import log_tail, tail_threshold
from corrgraph.scan import Block, Pairs
from corrgraph.scan.exact import shared_correlation
from corrgraph.scores.guarded import TIED, GuardedScores
from corrgraph.significance.permutation import smooth_log_tail, tied_log_tails

SPARSE = 0.25  # from this misfit on (three quarters of the values equal), a smooth tail is too light
# The largest correlation below 1. Copies are judged at this size, which keeps their logs finite.
ALMOST_ONE = 1 - 2.0**-53


@compiled_sums
def _dots(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    out = np.empty(len(rows), np.float32)
    for c in range(len(rows)):
        i, j, total = np.uint32(rows[c]), np.uint32(columns[c]), np.float32(0)
        for k in range(left.shape[1]):
            total += left[i, k] * right[j, k]
        out[c] = total
    return out


@compiled_sums
def _dots_of_squares(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    out = np.empty(len(rows), np.float32)
    for c in range(len(rows)):
        i, j, total = np.uint32(rows[c]), np.uint32(columns[c]), np.float32(0)
        for k in range(left.shape[1]):
            product = left[i, k] * right[j, k]
            total += product * product
        out[c] = total
    return out


@compiled_sums
def _shared_correlations(left: tuple, right: tuple, rows: Array, columns: Array) -> Array:
    out = np.empty(len(rows), np.float32)
    for c in range(len(rows)):
        i, j = rows[c], columns[c]
        value, _ = shared_correlation(left[0][i], right[0][j], left[1][i], right[1][j])
        out[c] = 0 if np.isnan(value) else value
    return out


@lru_cache(maxsize=4)
def _log_factorials(n: int) -> Array:
    return special.gammaln(np.arange(n + 1) + 1)


def variance_inflation(x: GuardedScores, y: GuardedScores, rows: Array, columns: Array) -> Array:
    """How much more a null correlation of each pair varies than one of independent, equal samples."""
    inflation = np.ones(len(rows), np.float32)
    if x.bands.shape[1]:
        inflation *= np.maximum(_dots(x.bands, y.bands, rows, columns), 1)
    if patterns := x.spread.shape[1]:
        n = x.units.shape[1]
        # Correlated variables are large in the same samples. Leave that out: it is the signal.
        same_sample = patterns * (_dots_of_squares(x.units, y.units, rows, columns) - 1 / n)
        inflation *= 1 + np.maximum(n * _dots(x.spread, y.spread, rows, columns) - same_sample, 0) / (
            1 - patterns / n
        )
    return inflation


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
        if pairs.unshared is None:
            correlations = _dots(x.units, y.units, rows, columns)
        else:
            correlations = _shared_correlations((x.units, left.mask), (y.units, right.mask), rows, columns)
        inflation = variance_inflation(x, y, rows, columns)
        effective = 1 + (self.shared(pairs).astype(np.float32) - np.float32(1 + lost)) / inflation
        misfit_x, misfit_y = x.misfit.take(rows), y.misfit.take(columns)
        tails = smooth_log_tail(correlations, effective, np.sqrt(misfit_x * misfit_y))

        lumpy = np.minimum(misfit_x, misfit_y) >= TIED
        if pairs.unshared is None:  # with gaps, the shared samples may be more tied than either variable
            lumpy &= np.maximum(misfit_x, misfit_y) >= SPARSE
        chosen = np.flatnonzero(lumpy if self.log_level is None else lumpy & (tails <= self.log_level))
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
