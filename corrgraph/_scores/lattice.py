"""Autocorrelations and autoregressions of many variables at once. Values across a gap count as adjacent."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from corrgraph._base import Array, Floats, Indices, Mask, compiled_sums
from corrgraph._scores.units import as_mask
from corrgraph._workers import ONE_THREAD, Workers

# Reflection coefficients are estimated as angles, whose standard error is the same at every size.
ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 81) * 0.99
# Groups with at least this many rows on average are recordings. Their means then use up no more than an
# eighth of the degrees of freedom.
RECORDING = 8
LONGEST_LAG = 128
# Autocorrelation a in two variables raises the rate of false edges at z = 6 by exp(36 a^2): here by 6%.
NEGLIGIBLE = 0.04
FEW_LAGS = 32  # so many sums cost less than a Fourier transform and its inverse


@dataclass(frozen=True, eq=False)
class Runs:
    """The stretches of rows that each form a series: all rows, or each group's."""

    labels: Array

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self.labels, kind="stable")

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.labels)

    @property
    def are_long(self) -> bool:
        return len(self.labels) >= RECORDING * len(self.sizes)

    @property
    def usual_size(self) -> int:
        return int(np.median(self.sizes))

    @property
    def stops(self) -> Indices:
        """The end of each run in `order`."""
        return np.cumsum(self.sizes)

    @property
    def rows(self) -> list[Indices]:
        """The rows of each run."""
        return np.split(self.order, self.stops[:-1])

    @property
    def places(self) -> Indices:
        """Each row's position in its run."""
        return np.argsort(self.order) - (self.stops - self.sizes)[self.labels]

    def pairs(self, longest: int) -> Array:
        """The number of pairs of rows within runs, at lags 1 to `longest`."""
        return np.maximum(self.sizes[:, None] - np.arange(1, longest + 1), 0).sum(0)

    @property
    def starts(self) -> Indices:
        """The first row of each run."""
        return self.order[self.stops - self.sizes]


def lag_products(units: Floats, runs: Runs, longest: int) -> Array:
    """Each variable's sums of products within runs, at lags 1 to `longest`."""
    places = np.empty(len(runs.labels), int)
    places[runs.order] = np.arange(len(places)) + longest * runs.labels[runs.order]
    padded = np.zeros((len(units), fft.next_fast_len(places.max() + longest + 1, real=True)), np.float32)
    padded[:, slice(len(places)) if len(runs.sizes) == 1 else places] = units
    if longest <= FEW_LAGS:
        lagged = sliding_window_view(padded, padded.shape[1] - longest, axis=1)
        return np.einsum("it,ikt->ik", lagged[:, 0], lagged[:, 1:])
    spectrum = fft.rfft(padded)
    return fft.irfft(spectrum.real**2 + spectrum.imag**2, padded.shape[1])[:, 1 : longest + 1]


def expected_products(removed: Floats, runs: Runs, longest: int, memory: float = 0) -> Array:
    """The mean of `lag_products` for white noise that has lost this basis and each run's mean.

    `memory` is the coefficient of a first-order filter that the means went through.
    """
    first, later = np.sqrt(1 - memory**2), 1 - memory
    pairs, squares = runs.sizes[:, None] - np.arange(1, longest + 1), first**2 + (runs.sizes - 1) * later**2
    of_means = ((pairs > 0) * later * (first + (pairs - 1) * later) / squares[:, None]).sum(0)
    dimensions = max(len(runs.labels) - len(runs.sizes) - removed.shape[1], 1)
    return -(of_means + lag_products(removed.T, runs, longest).sum(0)) / dimensions


@compiled_sums
def _step(forward: Floats, backward: Floats, run: Array, lag: int, reflection: float) -> None:
    """One stage of the lattice. A run's first samples keep the innovations of shorter models."""
    scale = 1 / np.sqrt(1 - reflection**2)
    ahead, behind, later, earlier = forward[lag:], backward[:-lag], run[lag:], run[:-lag]
    for t in range(len(ahead)):
        a, b, paired = ahead[t], behind[t], later[t] == earlier[t]
        ahead[t] = (a - reflection * b) * scale if paired else a
        behind[t] = (b - reflection * a) * scale if paired else b


@compiled_sums
def _filter(lag: int, forward: Floats, backward: Floats, runs: Array, reflections: Floats) -> None:
    for i in np.flatnonzero(reflections):
        _step(forward[i], backward[i], runs[i], lag, reflections[i])


@compiled_sums
def _estimate(first: int, n_lags: int, forward: Floats, backward: Floats, runs: Array) -> Floats:
    """For each variable and some lags from the `first` on: Burg's coefficient, and its number of pairs."""
    own = np.empty((len(forward), n_lags, 2))
    for i in range(len(forward)):
        for k, lag in enumerate(range(first, first + n_lags)):
            ahead, behind = forward[i, lag:], backward[i, :-lag]
            later, earlier = runs[i, lag:], runs[i, :-lag]
            cross, power, count = 0.0, 1e-300, 0.0
            for t in range(len(ahead)):
                paired = np.float64(later[t] == earlier[t])
                cross += paired * ahead[t] * behind[t]
                power += paired * (ahead[t] ** 2 + behind[t] ** 2)
                count += paired
            own[i, k, 0], own[i, k, 1] = 2 * cross / power, count * (power > 1e-200)
    return own


class Lattice:
    """Burg's forward and backward prediction errors of some variables, updated one lag at a time."""

    def __init__(
        self, units: Floats, present: Mask | None, runs: Runs, workers: Workers = ONE_THREAD
    ) -> None:
        self.workers, self.estimates, self.n_idle = workers, list[Floats](), 0
        self.forward, labels = units.take(runs.order, axis=1), runs.labels[runs.order].astype(np.int32)
        self.runs = np.tile(labels, (len(units), 1))
        if present is not None:
            present = present.take(runs.order, axis=1)
            packed = np.argsort(~present, axis=1, kind="stable")
            alone = np.where(present, labels, -1 - np.arange(len(labels), dtype=np.int32))
            self.forward = np.take_along_axis(self.forward, packed, 1)
            self.runs = np.take_along_axis(alone, packed, 1)
        self.backward = self.forward.copy()

    def advance(self, lag: int, reflections: Floats) -> Array:
        """Filter by the last lag's coefficients. Return those at this lag, and their numbers of pairs.

        Most lags filter nothing. The more have not, the more are estimated in one pass over the errors.
        """
        errors = self.forward, self.backward, self.runs
        if reflections.any():
            self.workers.by_rows(partial(_filter, lag - 1), *errors, np.ascontiguousarray(reflections))
            self.estimates, self.n_idle = [], 0
        self.n_idle += 1
        if not self.estimates:
            found = self.workers.by_rows(partial(_estimate, lag, min(self.n_idle, FEW_LAGS)), *errors)
            self.estimates = list(found.transpose(1, 2, 0))
        return self.estimates.pop(0)


@compiled_sums
def _locate(present: Mask, i: int, order: Indices, stops: Indices, rows: Indices, starts: Indices) -> bool:
    """Fill `rows` with variable `i`'s samples, run by run, and `starts` with the bounds of the runs.

    Return whether that was needed: whether its gaps differ from those of the variable before.
    """
    count, n_changes = 0, int(i == 0)
    for t in range(len(order) if i else 0):
        n_changes += present[i, t] != present[i - 1, t]
    for r in range(len(stops) if n_changes else 0):
        for t in range(stops[r - 1] if r else 0, stops[r]):
            if present[i, order[t]]:
                rows[count] = order[t]
                count += 1
        starts[r + 1] = count
    return n_changes > 0


@compiled_sums
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for t in range(len(x)):
        total += x[t] * y[t]
    return total


@compiled_sums
def _precision_form(x: Floats, y: Floats, starts: Indices, phis: Floats, out: Floats) -> None:
    """For each phi, x'Qy with the precision matrix Q of AR(1) in the runs that `starts` bounds."""
    plain = adjacent = ends = 0.0
    for r in range(len(starts) - 1):
        u, v = x[starts[r] : starts[r + 1]], y[starts[r] : starts[r + 1]]
        if len(u):
            plain += _dot(u, v)
            adjacent += _dot(u[1:], v[:-1]) + _dot(u[:-1], v[1:])
            ends += u[0] * v[0] + u[-1] * v[-1]
    for g in range(len(phis)):
        out[g] = plain + phis[g] * (phis[g] * (plain - ends) - adjacent)


@compiled_sums
def _factor_row(series: Floats, starts: Indices, phis: Floats, factor: Floats, a: int) -> None:
    """Row `a` of the Cholesky factor of the series' precision forms, for each phi, with its pivot squared."""
    for b in range(a + 1):
        entry = factor[a, b]
        _precision_form(series[a], series[b], starts, phis, entry)
        for c in range(b):
            for g in range(len(phis)):
                entry[g] -= factor[a, c, g] * factor[b, c, g]
        if b < a:
            for g in range(len(phis)):
                entry[g] /= factor[b, b, g]


@compiled_sums
def _restricted_sums(
    units: Floats, present: Mask, order: Indices, stops: Indices, regressors: Floats, phis: Floats
) -> tuple[Array, Array]:
    """For each variable and phi: the generalised residual sum of squares, and the likelihood's constant."""
    k, n, count = len(regressors), len(order), len(phis)
    sums, constants = np.empty((len(units), count)), np.empty((len(units), count))
    rows, starts = np.full(n, -1), np.zeros(len(stops) + 1, np.int64)
    series, ones, factor = np.empty((k + 1, n)), np.ones(n), np.empty((k + 1, k + 1, count))
    variances, constant, totals = np.zeros((len(stops), count)), np.zeros(count), np.empty(count)
    for i in range(len(units)):
        if _locate(present, i, order, stops, rows, starts):  # with the same gaps, the last results still hold
            constant[:] = 0
            for r in range(len(stops)):
                later = starts[r + 1] - starts[r] - 1
                for g in range(count if later >= 0 else 0):
                    variances[r, g] = 1 / (1 - phis[g] ** 2 + later * (1 - phis[g]) ** 2)  # of the mean
                    constant[g] += np.log((1 - phis[g] ** 2) * variances[r, g]) / 2
            for a in range(k):
                for t in range(starts[-1]):
                    series[a, t] = regressors[a, rows[t]]
                _factor_row(series, starts, phis, factor, a)
                for g in range(count):
                    factor[a, a, g] = np.sqrt(max(factor[a, a, g], 1e-9))
                    constant[g] -= np.log(factor[a, a, g])
        for t in range(starts[-1]):
            series[k, t] = units[i, np.uint64(rows[t])]
        _factor_row(series, starts, phis, factor, k)
        for r in range(len(stops)):
            _precision_form(series[k], ones, starts[r : r + 2], phis, totals)
            for g in range(count):
                factor[k, k, g] -= totals[g] ** 2 * variances[r, g]
        _precision_form(series[k], series[k], starts, phis, totals)
        for g in range(count):
            sums[i, g], constants[i, g] = max(factor[k, k, g], 1e-3 * totals[g]), constant[g]
    return sums, constants


def first_lag_likelihoods(units: Floats, present: Mask | None, runs: Runs, regressors: Floats) -> Array:
    """Restricted log likelihoods of AR(1) at `ANGLES`, given each run's mean and orthonormal regressors.

    Unlike the sample autocorrelation, these are not pulled down by what was removed, so even a short random
    walk is recognised. The means and the regressors are taken to be orthogonal at every angle.
    """
    mask = as_mask(units, present)
    rows = np.ascontiguousarray(regressors.T)
    sums, constants = _restricted_sums(units, mask, runs.order, runs.stops, rows, np.sin(ANGLES))
    dof = np.maximum(mask.sum(1) - len(runs.sizes) - len(rows), 0)
    informative = units.any(1) & (dof > 1)
    constants -= dof[:, None] / 2 * np.log(np.maximum(sums, 1e-300, out=sums), out=sums)
    constants[~informative] = 0
    return constants


def common_reflection(units: Floats, present: Mask | None, runs: Runs, regressors: Floats) -> Floats:
    """The likeliest coefficient at lag 1 for all these variables together, as `innovations` takes it."""
    return np.sin(ANGLES[[first_lag_likelihoods(units, present, runs, regressors).sum(0).argmax()]])


@compiled_sums
def _project_out(x: Floats, direction: Floats) -> None:
    slope = _dot(x, direction) / (_dot(direction, direction) + 1e-300)
    for t in range(len(x)):
        x[t] -= slope * direction[t]


@compiled_sums
def _innovations(
    units: Floats, present: Mask, runs: tuple[Indices, ...], regressors: Floats, reflections: Floats
) -> Array:
    """The kernel of `innovations`. `runs` holds the order, the stops and the labels of a `Runs`."""
    (order, stops, labels), (k, n), out = runs, regressors.shape, np.zeros(units.shape)
    rows, starts = np.full(n, -1), np.zeros(len(stops) + 1, np.int64)
    series, spare, run, ones = np.empty((k + 2, n)), np.empty(n), np.empty(n, np.int32), np.ones(n)
    for i in range(len(units)):
        fresh, count = _locate(present, i, order, stops, rows, starts), starts[-1]
        for t in range(count if fresh else 0):
            run[t] = labels[rows[t]]
        for a in range(k + 2):  # the constant, the regressors, and the variable
            source = ones if a == 0 else regressors[a - 1] if a <= k else units[i]
            x, backward = series[a, :count], spare[:count]
            for t in range(count):
                x[t] = backward[t] = source[np.uint64(rows[t])]
            for lag in range(1, min(reflections.shape[1] + 1, count)):
                if reflections[i, lag - 1] != 0:
                    _step(x, backward, run[:count], lag, reflections[i, lag - 1])
            if a == 0:
                continue
            whole = _dot(x, x)
            for r in range(len(stops)):
                _project_out(x[starts[r] : starts[r + 1]], series[0, starts[r] : starts[r + 1]])
            for b in range(1, a):
                _project_out(x, series[b, :count])
            left = _dot(x, x)
            scale = 1 / np.sqrt(left) if left > 1e-12 * whole else 0.0
            for t in range(count):
                x[t] *= scale
        for t in range(count):
            out[i, np.uint64(rows[t])] = series[k + 1, t]
    return out


def innovations(
    units: Floats, present: Mask | None, runs: Runs, regressors: Floats, reflections: Floats
) -> Array:
    """Generalised least squares residuals of length 1, by each variable's own reflection coefficients.

    Each run's mean and the regressors go through the variable's filter, and are then projected out.
    """
    rows, mask = np.ascontiguousarray(regressors.T), as_mask(units, present)
    reflections = np.ascontiguousarray(np.broadcast_to(reflections, (len(units), reflections.shape[-1])))
    layout = runs.order, runs.stops, runs.labels
    return _innovations(np.ascontiguousarray(units), mask, layout, rows, reflections)
