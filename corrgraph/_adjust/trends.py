"""The jumps, trends and cycles of a series. Those that many variables share are removed as regressors."""

from functools import partial

import numpy as np
from scipy import fft, interpolate, ndimage, optimize, special

from corrgraph._adjust.adjustment import Guard, Scores
from corrgraph._adjust.examination import FALSE_ALARM, Examination
from corrgraph._adjust.factor_model import JUDGED, independent_variables
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.seasons import Season, find_season, keep_seasons_out, remove_season
from corrgraph._adjust.structure import SHORTEST_SERIES
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.lattice import Runs, common_reflection, innovations
from corrgraph._scores.units import as_mask, medians, standardise

LAGS = 2  # of the autoregression that a step is compared with
MOST_STEPS = 3  # of one variable
EXAMINED = 1000  # variables
SHORTEST = 5  # samples on either side; fewer are outliers
WORTH_A_STEP = 10  # what a step must add to twice the log likelihood, since its place is fitted too
COMMON = 0.25  # the share of variables that must have a step; no autoregression in the benchmark gives it
# A direction with this many times its share of the variance is worth a degree of freedom.
EXCESS = 1.5
HIGHEST_DEGREE = 5
FINENESS = 8  # the periodogram has so many points for each Fourier frequency
MOST_CYCLES = 24
GLITCH = 10  # a row's leap times its return, over a usual squared step; white noise gives under 1
FEWEST_SHARING = 5  # so many groups must have a visit, or variables a glitch, for it to count as shared


def _log_unexplained(rows: Array, present: Mask) -> Array:
    """Minus twice the log likelihood of each row's autoregression, over its stretches without a gap."""
    lags = [slice(lag, rows.shape[1] - LAGS + lag) for lag in range(LAGS + 1)]
    whole = np.logical_and.reduce([present[:, lag] for lag in lags])
    lagged = np.stack([rows[:, lag] * whole for lag in lags], axis=1)
    precision = np.linalg.inv(np.vecdot(lagged[:, None], lagged[:, :, None]) + 1e-12 * np.eye(LAGS + 1))
    return -np.maximum(whole.sum(1) - 3 * LAGS, 0) * np.log(precision[:, -1, -1])


def _remove_step(units: Floats, present: Mask | None) -> Array:
    """Take each centred row's largest step out, in place, unless its own memory explains the step.

    Return which rows had one.
    """
    present = as_mask(units, present)
    total, count = present.sum(1, keepdims=True), np.cumsum(present.astype(int), axis=1)
    sums = np.cumsum(units, axis=1)
    last = (sums**2 / np.maximum(count * (total - count), 1)).argmax(1)[:, None]
    early, its_sum = (np.take_along_axis(values, last, 1) for values in (count, sums))
    means = np.where(count <= early, its_sum / np.maximum(early, 1), -its_sum / np.maximum(total - early, 1))
    level = (units - means) * present
    found = _log_unexplained(units, present) - _log_unexplained(level, present) > WORTH_A_STEP
    found &= np.minimum(early, total - early)[:, 0] >= SHORTEST
    units[found] = level[found]
    return found


class LevelShifts(Guard):
    """Removes each variable's clearest steps, which an autoregression would only smear over later rows."""

    def apply(self, scores: Scores) -> None:
        chosen = scores.smooth()  # tied variables keep their steps, so that their ties stay
        for _ in range(MOST_STEPS):
            units, present = scores.take(chosen)
            found = _remove_step(units, present)
            standardise(units, present)
            scores.units[chosen := chosen[found]] = units[found]
            scores.own_dof[chosen] += 2  # its size and its place


def _have_steps(scores: Scores, variables: Indices) -> Mask:
    """Which of these variables have a step that explains more of them than a straight line does."""
    units, present = scores.take(variables)
    residualise(straight := units.copy(), present, orthonormal_basis(np.arange(units.shape[1])[:, None]))
    beside_line = np.einsum("ij,ij->i", straight, units) ** 2
    return _remove_step(units, present) & (np.einsum("ij,ij->i", units, units) < beside_line)


def _examine_level_shifts(exam: Examination) -> None:
    smooth = exam.scores.smooth()[:EXAMINED]
    if len(smooth) and exam.n >= 4 * SHORTEST:
        pieces = np.array_split(smooth, -(-len(smooth) // JUDGED))
        found = np.concatenate(exam.workers.each(partial(_have_steps, exam.scores), pieces, "Examining"))
        if exam.check("share of variables with a step", found.mean(), COMMON):
            exam.add(LevelShifts())
            exam.report(Fault.LEVEL_SHIFTS)


def _limit(dof: float, n_tests: int) -> float:
    """The least ratio of variances that is both beyond chance and large enough to act on."""
    return max(float(special.chdtri(dof, 10 * FALSE_ALARM / n_tests)) / dof, EXCESS)


def _waves(times: Floats, frequencies: Array) -> Array:
    phases = 2 * np.pi * np.outer(times, frequencies)
    return np.hstack([np.cos(phases), np.sin(phases[:, frequencies < 0.5])])


def _peaks(exam: Examination, units: Floats) -> Array:
    """The frequencies at which the mean periodogram stands out from both of its sides."""
    n = round(exam.times[-1]) + 1
    worth = independent_variables(np.diff(units), exam.n / 1.5, exam.workers)  # memory is no link

    def periodogram(piece: Floats) -> Floats:
        if n > exam.n:  # zeros in the place of weekends would give every walk a weekly cycle
            piece = interpolate.make_interp_spline(exam.times, piece, k=1, axis=1)(np.arange(n))
        return (np.abs(fft.rfft(piece.astype(np.float32), FINENESS * n)) ** 2).sum(0).astype(float)

    pieces = np.array_split(units, min(-(-len(units) * n // 100_000), len(units)))
    power = np.sum(exam.workers.each(periodogram, pieces, "Examining"), axis=0)
    width = int(np.clip(n // 20, 2, 20))  # Fourier frequencies, from one away on
    sides = ndimage.median_filter(power, FINENESS * (width - 1) + 1, mode="mirror")
    shift = FINENESS * (width + 1) // 2
    padded = np.pad(sides, shift, mode="reflect")
    ratios = power / np.maximum(np.maximum(padded[: -2 * shift], padded[2 * shift :]), 1e-300)
    ratios[: 2 * FINENESS] = 0  # fewer than two repeats make a trend
    limit = _limit(2 * worth / (1 + 2 / width), n)
    if season := exam.adjustment.find(Season):  # the frequencies that it left stand out from the others
        limit *= exam.n / (exam.n - season.phases.max())
    peaks = np.flatnonzero((power == ndimage.maximum_filter1d(power, 2 * FINENESS + 1)) & (ratios > limit))
    strongest = peaks[np.argsort(-ratios[peaks])][: min(MOST_CYCLES, exam.n // 8)]
    exam.check("shared cycle: peak over its sides", ratios.max(), limit)
    return strongest / (FINENESS * n)


def _refined(units: Floats, times: Floats, frequencies: Array) -> Array:
    """Refine each frequency in turn by least squares, with the others held fixed."""
    n, frequencies = times[-1] + 1, frequencies.copy()

    def unexplained(frequency: float, others: Array) -> float:
        waves = _waves(times, np.array([frequency]))
        return -float(((units @ orthonormal_basis(waves - others @ (others.T @ waves))) ** 2).sum())

    for k in np.flatnonzero(frequencies < 0.5 - 0.5 / n):
        others = orthonormal_basis(_waves(times, np.delete(frequencies, k)))
        bounds, options = frequencies[k] + np.array([-0.4, 0.4]) / n, {"xatol": 0.002 / n}
        frequencies[k] = optimize.minimize_scalar(unexplained, None, bounds, (others,), options=options).x
    return np.where(frequencies < 0.5 - 0.5 / n, frequencies, 0.5)


def _shared_waves(exam: Examination) -> Array:
    """The frequencies of the cycles that many variables share."""
    units = exam.filled()
    residualise(units, None, orthonormal_basis(exam.times[:, None]))
    return _refined(units, exam.times, _peaks(exam, units))


def examine_seasons(exam: Examination) -> None:
    """Remove any season, unless it is a long one that a few waves can describe at less cost."""
    if not exam.structure.is_series:
        return
    removed = orthonormal_basis(np.column_stack([exam.removed, exam.times]))
    if (season := find_season(exam, removed)) and not (season.is_short or exam.structure.recordings):
        removed = orthonormal_basis(np.column_stack([removed, _waves(exam.times, _shared_waves(exam))]))
        season = find_season(exam, removed)
    if season:
        remove_season(exam, season, removed)


def _examine_cycles(exam: Examination) -> None:
    if len(frequencies := _shared_waves(exam)):
        exam.report(Fault.CYCLES, periods=(1 / np.sort(frequencies)).tolist())
        exam.remove(_waves(exam.times, frequencies))


def examine_trend(exam: Examination) -> None:
    """Remove the polynomial of the highest degree that holds more variance than memory explains."""
    units, present, runs = exam.scores.units, exam.scores.present, exam.structure.runs
    highest = min(max(exam.n // 10, 1), HIGHEST_DEGREE)
    powers = np.polynomial.legendre.legvander(2 * exam.times / exam.times[-1] - 1, highest)[:, 1:]
    everything = orthonormal_basis(np.column_stack([exam.removed, powers]))
    residualise(rest := units.copy(), present, everything)
    typical = common_reflection(rest, present, runs, everything)
    white = innovations(units, present, runs, exam.removed, typical)
    axes = np.linalg.qr(innovations(powers.T, None, runs, exam.removed, typical).T)[0]
    along, dimensions = white @ axes, exam.n - 1 - everything.shape[1]
    white -= along @ axes.T
    ratios = (along**2).sum(0) / max((white**2).sum() / dimensions, 1e-300)
    limit = _limit(independent_variables(white, dimensions, exam.workers), highest)
    if exam.check("shared trend: variance over its share", ratios.max(), limit):
        degree = int(np.flatnonzero(ratios > limit)[-1]) + 1
        exam.report(Fault.TREND, degree=degree, hidden=exam.has_found(Fault.TREND))
        exam.remove(powers[:, :degree])


def _examine_glitches(exam: Examination, runs: Runs) -> None:
    """Remove rows at which most variables leap away and come back. They would hide the autocorrelation."""
    steps = np.diff(exam.scores.units[exam.scores.smooth()[:JUDGED]].take(runs.order, axis=1))
    if len(steps) < FEWEST_SHARING or steps.shape[1] < SHORTEST_SERIES:
        return
    steps *= np.diff(runs.labels[runs.order]) == 0
    usual = np.maximum(medians(steps**2)[:, None], 1e-12)
    reversals = medians((-steps[:, 1:] * steps[:, :-1] / usual).T)
    if exam.check("a row's leap and return over a usual step", reversals.max(), GLITCH):
        worst = np.argsort(-reversals)[: min(np.count_nonzero(reversals > GLITCH), MOST_CYCLES, exam.n // 8)]
        rows = runs.order[worst + 1]
        exam.report(Fault.GLITCHES, rows[:5], count=len(rows))
        exam.remove(np.equal.outer(np.arange(exam.n), rows))
        exam.spent[rows] = True


def _remove_time_course(exam: Examination, runs: Runs) -> None:
    shared = np.flatnonzero(np.bincount(visits := runs.places) >= FEWEST_SHARING)
    course = np.equal.outer(visits, shared) if 1 < len(shared) <= 64 else visits[:, None]
    means = np.stack([np.bincount(runs.labels, column) for column in course.T], 1) / runs.sizes[:, None]
    exam.remove(course - means[runs.labels])
    exam.report(Fault.TIME_COURSE)


def examine_trends(exam: Examination) -> None:
    """Remove what the variables of one series share, or the time course that many short series do."""
    if not exam.structure.ordered:
        return
    _examine_glitches(exam, runs := exam.structure.runs)
    if len(runs.sizes) > 1:
        _remove_time_course(exam, runs)
    else:
        _examine_level_shifts(exam)
        _examine_cycles(exam)
        examine_trend(exam)
    keep_seasons_out(exam)
