"""Autoregressions of many variables at once, by Burg's lattice. Values across a gap count as adjacent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask, compiled_sums

# Reflection coefficients are estimated as angles, whose standard error is the same at every size.
ANGLES = np.linspace(-np.pi / 2, np.pi / 2, 81) * 0.99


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
    def starts(self) -> Indices:
        return self.order[np.cumsum(self.sizes) - self.sizes]


def _mask(units: Floats, present: Mask | None) -> Array:
    return np.ones(units.shape, bool) if present is None else present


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
def _advance(forward: Floats, backward: Floats, runs: Array, lag: int, reflections: Floats) -> None:
    for i in range(len(forward)):
        if reflections[i] != 0:
            _step(forward[i], backward[i], runs[i], lag, reflections[i])


@compiled_sums
def _estimate(forward: Floats, backward: Floats, runs: Array, lag: int) -> tuple[Array, Array]:
    own, counts = np.empty(len(forward)), np.empty(len(forward))
    for i in range(len(forward)):
        ahead, behind, later, earlier = forward[i, lag:], backward[i, :-lag], runs[i, lag:], runs[i, :-lag]
        cross, power, count = 0.0, 1e-300, 0.0
        for t in range(len(ahead)):
            paired = np.float64(later[t] == earlier[t])
            cross += paired * ahead[t] * behind[t]
            power += paired * (ahead[t] ** 2 + behind[t] ** 2)
            count += paired
        own[i], counts[i] = 2 * cross / power, count * (power > 1e-200)
    return own, counts


class Lattice:
    """Variables on their way to becoming innovations, one lag at a time."""

    def __init__(self, units: Floats, present: Mask | None, runs: Runs) -> None:
        self.forward, labels = units.take(runs.order, axis=1), runs.labels[runs.order].astype(np.int32)
        self.runs = np.tile(labels, (len(units), 1))
        if present is not None:
            present = present.take(runs.order, axis=1)
            packed = np.argsort(~present, axis=1, kind="stable")
            alone = np.where(present, labels, -1 - np.arange(len(labels), dtype=np.int32))
            self.forward = np.take_along_axis(self.forward, packed, 1)
            self.runs = np.take_along_axis(alone, packed, 1)
        self.backward = self.forward.copy()

    def estimate(self, lag: int) -> tuple[Array, Array]:
        """Each variable's reflection coefficient at the next lag, and the pairs of samples behind it."""
        return _estimate(self.forward, self.backward, self.runs, lag)

    def advance(self, lag: int, reflections: Floats) -> None:
        _advance(self.forward, self.backward, self.runs, lag, reflections)


@compiled_sums
def _precision_parts(rows: Array, run: Array) -> Array:
    """`rows` times the three parts of an AR(1) precision matrix, those of 1, phi and phi squared."""
    parts, m = np.zeros((3, *rows.shape)), rows.shape[1]
    for a in range(len(rows)):
        for t in range(m):
            before, after = t > 0 and run[t - 1] == run[t], t < m - 1 and run[t + 1] == run[t]
            parts[0, a, t] = rows[a, t]
            parts[1, a, t] = -(rows[a, t - 1] if before else 0.0) - (rows[a, t + 1] if after else 0.0)
            parts[2, a, t] = rows[a, t] * (np.int64(before) + np.int64(after) - 1)
    return parts


@compiled_sums
def _whitened_design(regressors: Floats, run: Array, phis: Floats) -> tuple[Array, Array, Array]:
    """For each phi: the inverse Cholesky factor of the regressors' information, the precision of each run's
    mean, and the part of the restricted log likelihood that is the same for all variables."""
    k, sizes = len(regressors), np.bincount(run)
    parts, moments = _precision_parts(regressors, run), np.zeros((3, k, k))
    for power in range(3):
        for a in range(k):
            for b in range(a + 1):
                total = 0.0
                for t in range(len(run)):
                    total += parts[power, a, t] * regressors[b, t]
                moments[power, a, b] = total
    inverses, means = np.zeros((len(phis), k, k)), np.zeros((len(phis), len(sizes)))
    constants, factor = np.zeros(len(phis)), np.zeros((k, k))
    for g, phi in enumerate(phis):
        for r, size in enumerate(sizes):
            if size:
                information = 1 - phi**2 + (size - 1) * (1 - phi) ** 2
                means[g, r] = 1 / information
                constants[g] += np.log((1 - phi**2) / information) / 2
        for a in range(k):
            for b in range(a + 1):
                value = moments[0, a, b] + phi * (moments[1, a, b] + phi * moments[2, a, b])
                for c in range(b):
                    value -= factor[a, c] * factor[b, c]
                factor[a, b] = np.sqrt(max(value, 1e-9)) if a == b else value / factor[b, b]
            constants[g] -= np.log(factor[a, a])
            for b in range(a + 1):
                value = np.float64(a == b)
                for c in range(b, a):
                    value -= factor[a, c] * inverses[g, c, b]
                inverses[g, a, b] = value / factor[a, a]
    return inverses, means, constants


@compiled_sums
def _restricted_sums(
    units: Floats, present: Mask, order: Indices, labels: Array, regressors: Floats, phis: Floats
) -> tuple[Array, Array]:
    """For each variable and phi: the generalised residual sum of squares, and the likelihood's constant."""
    k, sums = len(regressors), np.empty((len(units), len(phis)))
    constants, products, combined = np.empty_like(sums), np.empty((3, k + 1)), np.empty(k)
    complete = regressors[:, order], labels[order]
    design = _whitened_design(*complete, phis)
    for i in range(len(units)):
        gaps = not present[i].all()
        rows = order[present[i][order]] if gaps else order
        own, run = (regressors[:, rows], labels[rows]) if gaps else complete
        inverses, means, constants[i] = _whitened_design(own, run, phis) if gaps else design
        x = units[i][rows]
        parts, totals = _precision_parts(x.reshape(1, -1), run), np.zeros((3, means.shape[1]))
        for power in range(3):
            for a in range(k + 1):
                other, total = own[a] if a < k else x, 0.0
                for t in range(len(x)):
                    total += parts[power, 0, t] * other[t]
                products[power, a] = total
            for t in range(len(x)):
                totals[power, run[t]] += parts[power, 0, t]
        for g, phi in enumerate(phis):
            whole = left = products[0, k] + phi * (products[1, k] + phi * products[2, k])
            for r in range(means.shape[1]):
                left -= (totals[0, r] + phi * (totals[1, r] + phi * totals[2, r])) ** 2 * means[g, r]
            for a in range(k):
                combined[a], explained = products[0, a] + phi * (products[1, a] + phi * products[2, a]), 0.0
                for b in range(a + 1):
                    explained += inverses[g, a, b] * combined[b]
                left -= explained**2
            sums[i, g] = max(left, 1e-3 * whole)
    return sums, constants


def first_lag_likelihoods(units: Floats, present: Mask | None, runs: Runs, regressors: Floats) -> Array:
    """Restricted log likelihoods of AR(1) at `ANGLES`, given each run's mean and orthonormal regressors.

    Unlike the sample autocorrelation, these are not pulled down by what was removed, so that a short random
    walk is known for one. The means and the regressors are taken to be orthogonal at every angle.
    """
    mask = _mask(units, present)
    rows = np.ascontiguousarray(regressors.T)
    sums, constants = _restricted_sums(units, mask, runs.order, runs.labels, rows, np.sin(ANGLES))
    dof = np.maximum(mask.sum(1) - len(runs.sizes) - len(rows), 0)
    informative = (units.any(1) & (dof > 1))[:, None]
    return np.where(informative, constants - dof[:, None] / 2 * np.log(np.maximum(sums, 1e-300)), 0)


@compiled_sums
def _innovations(
    units: Floats, present: Mask, order: Indices, labels: Array, regressors: Floats, reflections: Floats
) -> Array:
    out, k = np.zeros(units.shape), len(regressors)
    for i in range(len(units)):
        rows = order[present[i][order]]
        run, series = labels[rows], np.empty((k + 2, len(rows)))
        for t, row in enumerate(rows):
            series[0, t], series[k + 1, t] = 1.0, units[i, row]
            for a in range(k):
                series[a + 1, t] = regressors[a, row]
        overlaps, squares = np.zeros(labels.max() + 1), np.full(labels.max() + 1, 1e-300)
        for a in range(k + 2):
            x = series[a]
            backward = x.copy()
            for lag in range(1, min(reflections.shape[1] + 1, len(rows))):
                if reflections[i, lag - 1] != 0:
                    _step(x, backward, run, lag, reflections[i, lag - 1])
            if a == 0:
                for t in range(len(x)):
                    squares[run[t]] += x[t] ** 2
                continue
            whole, overlaps[:] = (x * x).sum(), 0
            for t in range(len(x)):
                overlaps[run[t]] += x[t] * series[0, t]
            for t in range(len(x)):
                x[t] -= series[0, t] * overlaps[run[t]] / squares[run[t]]
            for b in range(1, a):
                overlap = 0.0
                for t in range(len(x)):
                    overlap += x[t] * series[b, t]
                for t in range(len(x)):
                    x[t] -= overlap * series[b, t]
            left = (x * x).sum()
            x *= 1 / np.sqrt(left) if left > 1e-12 * whole else 0.0
        for t, row in enumerate(rows):
            out[i, row] = series[k + 1, t]
    return out


def innovations(
    units: Floats, present: Mask | None, runs: Runs, regressors: Floats, reflections: Floats
) -> Array:
    """Generalised least squares residuals of length 1, by each variable's own reflection coefficients.

    Each run's mean and the regressors go through the variable's filter, and are then projected out.
    """
    rows, mask = np.ascontiguousarray(regressors.T), _mask(units, present)
    reflections = np.ascontiguousarray(np.broadcast_to(reflections, (len(units), reflections.shape[-1])))
    return _innovations(np.ascontiguousarray(units), mask, runs.order, runs.labels, rows, reflections)
