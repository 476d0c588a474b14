"""Copies of the data in which the variables are independent, and have the faults that were found.

An audit screens such copies. So does a fit to a series, as a check on itself: rotation in time breaks the
links and keeps whatever memory and spikes the guards left.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from corrgraph._adjust.adjustment import Adjustment, Guard, InheritedTerms
from corrgraph._adjust.examination import FALSE_ALARM, Examination
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.heteroscedasticity import SLOPES, Weights
from corrgraph._adjust.relatedness import Relatedness
from corrgraph._adjust.seasons import Season
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._inference.pairs import GuardedNull, PairTest
from corrgraph._scan import Block, Pairs, pairs_above
from corrgraph._scores.lattice import Runs
from corrgraph._scores.matrix import split_gaps
from corrgraph._scores.ranks import TIED, normal_scores
from corrgraph._tail import tail_threshold

# The copies have up to OVERSAMPLING times the data's pairs, within these limits on their values and pairs.
OVERSAMPLING, MOST_VALUES, MOST_PAIRS = 200, 2_500_000, 25_000_000
COUNTS = np.array([10, 30, 100, 300, 1000])  # the ranks at which p-values are compared with uniform ones
APART = 2  # rows by which two variables' rotations must differ for their link to be broken
ECHOING = 0.01  # the p-value of a link whose echo could reach the far tail
MODULE = 3  # a variable with so many strong links to earlier ones is left out as redundant


@dataclass(frozen=True, eq=False)
class Unlinking:
    """Moves each variable's values by itself: a series is rotated in time, and other samples are shuffled.

    Groups move whole. The effects of covariates stay where they are, and so does the noise of each sample
    outside a series.
    """

    adjustment: Adjustment
    covariates: Floats
    strata: Indices  # numbers from 0; no value leaves its stratum

    @property
    def period(self) -> int | None:
        """The number of different rotations, for a series."""
        return None if self.adjustment.series is None else self._runs.usual_size

    @property
    def _runs(self) -> Runs:
        groups = np.zeros(len(self.strata), int) if self.adjustment.groups is None else self.adjustment.groups
        return Runs(np.unique(groups * (self.strata.max() + 1) + self.strata, return_inverse=True)[1])

    def sources(self, shifts: Indices, rng: np.random.Generator) -> Indices:
        """For each variable and row, the row that its value comes from. `shifts` are the rotations."""
        runs, count = self._runs, len(shifts)
        starts, strata = runs.stops - runs.sizes, self.strata[runs.starts]
        # A run is swapped only with runs of the same stratum and, if there are enough, of a like size.
        kinds = strata * 64 + np.rint(np.log2(runs.sizes) * 2) * (len(runs.sizes) > 3 * (strata.max() + 1))
        donors = np.empty((count, len(starts)), int)
        donors[:, np.argsort(kinds, kind="stable")] = np.argsort(kinds + rng.random(donors.shape), axis=1)
        donors = donors[:, runs.labels]
        places = starts[donors] + (runs.places + shifts[:, None]) % runs.sizes[donors]
        if self.period is not None:
            return runs.order[places]
        return np.take_along_axis(np.argsort(runs.labels + rng.random(places.shape), axis=1), places, 1)

    @property
    def _weights(self) -> Weights | None:
        """The samples' weights, except in a series: there they suit the innovations and not the values."""
        return self.adjustment.find(Weights) if self.adjustment.series is None else None

    def _noise(self, residuals: Floats, present: Mask | None) -> Array:
        """Each value's standard deviation, up to a factor for each variable."""
        if (weights := self._weights) is None:
            return np.ones(residuals.shape)
        places = weights.slopes(normal_scores(residuals, present)[0], present)[0]
        return np.exp(SLOPES[places, None] * weights.pattern / 2)

    def __call__(self, values: Array, sources: Indices, rng: np.random.Generator) -> Array:
        """The copy of some variables, with NaN in the gaps."""
        moved = np.take_along_axis(values, sources, 1)
        filled, present = split_gaps(values.copy())
        smooth = normal_scores(filled, present)[1] < TIED  # arithmetic would break ties up
        related = self.adjustment.find(Relatedness) if self.adjustment.groups is None else None
        if not smooth.any() or not (related or self.covariates.shape[1] or self._weights):
            return moved
        present = None if present is None else present[smooth]
        centres = np.nanmedian(values[smooth], 1)[:, None]
        centred = np.nan_to_num(values[smooth] - centres)
        fitted = centred @ self.covariates @ self.covariates.T
        residuals = values[smooth] - centres - fitted
        if related:
            gaps = 0 * residuals
            related.scale(residuals := np.nan_to_num(residuals), rng.choice([-1, 1], residuals.shape))
            residuals += gaps
        else:
            noise = self._noise(np.nan_to_num(residuals), present)
            residuals = np.take_along_axis(residuals / noise, sources[smooth], 1) * noise
        moved[smooth] = centres + fitted + residuals
        return moved


@dataclass(frozen=True, eq=False)
class FarTail(Guard):
    """Divides all log p-values by a factor."""

    factor: float
    keeps_sparse = True

    def amend(self, null: GuardedNull) -> GuardedNull:
        return replace(null, tail_factor=self.factor)


def _rotated(values: Array, variables: Indices, shifts: Indices, runs: Runs) -> Array:
    """Copies of these variables, each shifted circularly within every run by its own number of rows."""
    distinct, places = np.unique(variables, return_inverse=True)
    values, copies = values[distinct], []
    for rows in runs.rows:
        windows = sliding_window_view(np.tile(values.take(rows, axis=1), 2), len(rows), axis=1)
        copies.append(windows[places, shifts % len(rows)])
    return copies[0] if len(copies) == 1 else np.hstack(copies).take(np.argsort(runs.order), axis=1)


def far_apart(differences: Array, period: int, apart: int = APART) -> Array:
    return np.minimum(differences % period, -differences % period) >= apart


def _copies(exam: Examination, variables: Indices, shifts: Indices, nodes: Indices) -> Block:
    """A block of rotated copies. `variables` and `shifts` say what each of all the nodes is a copy of."""
    scores, runs, variables, shifts = exam.scores, exam.structure.runs, variables[nodes], shifts[nodes]
    units = _rotated(scores.units, variables, shifts, runs)
    present = None if scores.present is None else _rotated(scores.present, variables, shifts, runs)
    inherited = InheritedTerms(*(getattr(scores, name)[variables] for name in InheritedTerms._fields))
    return Block(nodes, units, present, exam.adjustment.null_terms(units, present, inherited))


def _least_log_pvalues(exam: Examination) -> tuple[Floats, float]:
    """The least log p-values between rotated copies of two halves of the sample, and the number of pairs."""
    units, period = exam.scores.units.astype(np.float32), exam.structure.runs.usual_size
    # Most of each module is left out, as its copies would pass or fail together.
    sizes = np.abs(units @ units.T)
    linked = np.tril(sizes > max(tail_threshold(-2 * np.log(len(units)), exam.n), 0.5), -1)
    chosen = np.flatnonzero(units.any(1) & (np.count_nonzero(linked, axis=1) < MODULE))
    if exam.schedules.size:  # rotating would hide them
        chosen = np.setdiff1d(chosen, exam.scores.held())
    halves, n_pairs = (chosen[::2], chosen[1::2]), max(len(chosen) ** 2 // 4, 1)
    wanted = min(OVERSAMPLING * len(exam.order) ** 2 / 2, MOST_PAIRS)
    room = MOST_VALUES / exam.n / max(len(chosen), 1)
    count = max(int(min(np.sqrt(min(wanted / n_pairs, period)), room)), 1)
    # Each pair of variables meets at count ** 2 different lags. True links may have a short one.
    step, apart = period // count**2, max(period // 8, APART)
    variables = [np.repeat(half, count) for half in halves]
    shifts = [  # a prime spreads a few variables over a long series
        own * 7919 + np.arange(len(own)) % count * stride
        for own, stride in zip(variables, (step, count * step), strict=True)
    ]
    total = len(variables[0]) * len(variables[1]) * (1 - (2 * apart - 1) / period)
    # Once a long season is removed, a true link echoes at its period. Pairs that may have one are left out.
    season, largest = exam.adjustment.find(Season), np.inf
    if season and not season.is_short:
        largest = float(tail_threshold(np.log(ECHOING), exam.n - season.phases.max()))
        total *= np.count_nonzero(sizes[np.ix_(*halves)] < largest) / n_pairs
    if total < 100 * COUNTS[0]:
        return np.zeros(0), total
    copied, both = np.concatenate(variables), np.concatenate(shifts)
    sides, n_pieces = np.split(np.arange(len(both)), [len(variables[0])]), count // 4 + 1
    pieces = [piece for side in sides for piece in np.array_split(side, n_pieces)]
    blocks = exam.workers.each(partial(_copies, exam, copied, both), pieces, "Examining")
    null, most = exam.adjustment.null(exam.scores), COUNTS[total / 100 >= COUNTS][-1]
    test = PairTest(exam.n, null.dof_used, null, log_level=np.log(most / total))

    def judge(first: Block, second: Block, pairs: Pairs) -> tuple[Pairs, int]:
        x, y = first.nodes[pairs.source], second.nodes[pairs.target]
        is_null = far_apart(both[x] - both[y], period, apart) & (sizes[copied[x], copied[y]] < largest)
        return test(first, second, pairs.take(is_null))

    left, right = blocks[:n_pieces], blocks[n_pieces:]
    found = pairs_above(left, test.floor, exam.workers, others=right, judge=judge, most=100 * most)
    return np.append(np.sort(test.log_pvalues(found.pairs)), np.zeros(most))[:most], total


def examine_tail(exam: Examination) -> None:
    """Where rotated copies have too many small p-values, divide all log p-values by what that takes."""
    if not exam.structure.is_series or exam.structure.runs.usual_size < 4 * APART:
        return
    logs, n_pairs = _least_log_pvalues(exam)
    if not len(counts := COUNTS[len(logs) >= COUNTS]):
        return
    # The k-th smallest of many uniform p-values has a gamma law.
    factors = logs[counts - 1] / np.log(counts / n_pairs)
    limits = np.log(special.gammaincinv(counts, 100 * FALSE_ALARM) / n_pairs) / np.log(counts / n_pairs)
    worst = int(np.argmax(np.where(factors > limits, factors, factors - limits)))
    test, factor = "log p-values of rotated copies over their due", float(factors[worst])
    if exam.check(test, factor, limits[worst]):
        exam.add(FarTail(factor))
        exam.report(Fault.FAR_TAIL, factor=factor)
