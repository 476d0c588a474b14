"""Removing serial dependence: each variable's own autoregression, then its cycles."""

import numpy as np
from scipy import fft, ndimage

from corrgraph._base import Array, compiled_sums

ORDER_PENALTY = 5.0  # what a further lag must add to twice the log likelihood
PEAK = 5.5  # three neighbouring coefficients of white noise average this much power once in a thousand


@compiled_sums
def _burg(series: Array, least: int, most: int, out: Array) -> None:
    """Write the innovations of the best autoregression, all on one scale, losing no samples."""
    n = len(series)
    forward, backward, stages = series.copy(), series.copy(), np.empty((most + 1, n))
    stages[0] = series
    best, best_gain, gain = 0, 0.0, 0.0
    for order in range(1, most + 1):
        cross, power = 0.0, 1e-300
        for t in range(order, n):
            cross += forward[t] * backward[t - order]
            power += forward[t] ** 2 + backward[t - order] ** 2
        reflection = 2 * cross / power
        unexplained = max(1 - reflection**2, 1e-10)
        scale = 1 / np.sqrt(unexplained)
        for t in range(order, n):
            ahead, behind = forward[t], backward[t - order]
            forward[t] = (ahead - reflection * behind) * scale
            backward[t - order] = (behind - reflection * ahead) * scale
        for t in range(n):  # the first samples keep their innovations from the shorter models
            stages[order, t] = forward[t]
        gain += -n * np.log(unexplained) - ORDER_PENALTY
        if order <= least or gain > best_gain:
            best, best_gain = order, gain
    for t in range(n):
        out[t] = stages[best, t]


@compiled_sums
def _whiten(units: Array, present: Array, least: int) -> None:
    series, innovations = np.empty(units.shape[1]), np.empty(units.shape[1])
    for i in range(len(units)):
        count = 0
        for t in range(units.shape[1]):
            series[count] = units[i, t]
            count += present[i, t]
            if count == len(series):
                break
        _burg(series[:count], least, min(max(count // 8, min(least, count // 4)), 26), innovations)
        count = 0
        for t in range(units.shape[1]):
            if present[i, t]:
                units[i, t] = innovations[count]
                count += 1


def whiten(units: Array, present: Array | None, least_order: int) -> None:
    """Replace centred rows by their innovations, in place. Values across a gap count as adjacent."""
    _whiten(units, np.ones(units.shape, bool) if present is None else present, least_order)


def cosine_power(units: Array) -> Array:
    """Power at each frequency of the cosine transform."""
    return fft.dct(units, norm="ortho") ** 2


def flatten_peaks(units: Array, present: Array | None, gains: Array) -> Array:
    """Scale frequencies by `gains`, then level each row's own spectral peaks."""
    coefficients = fft.dct(units, norm="ortho") * gains
    power = ndimage.uniform_filter1d(coefficients**2, 3)
    level = np.median(power, axis=1, keepdims=True) / 0.79  # the median of a chi-squared(3) / 3
    excess = power / np.maximum(level, 1e-300)
    coefficients /= np.sqrt(ndimage.maximum_filter1d(np.where(excess > PEAK, excess, 1), 3))
    return fft.idct(coefficients, norm="ortho") * (True if present is None else present)


def cosines(n_samples: int, count: int) -> Array:
    """The slowest `count` cosines as orthonormal columns, without the constant."""
    phases = np.outer(np.arange(n_samples) + 0.5, np.arange(1, count + 1)) * np.pi / n_samples
    return np.cos(phases) * np.sqrt(2 / n_samples)
