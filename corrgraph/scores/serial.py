"""Removing serial dependence: an autoregression, then each variable's own cycles.

Many variables pin down the memory that they share far better than one can, and a filter that two
variables share leaves their correlation intact. So each variable takes the common filter, and
departs from it only as far as its own values clearly demand.
"""

import numpy as np
from scipy import fft, ndimage

from corrgraph._base import Array, compiled_sums

LONGEST_COMMON, LONGEST_OWN = 128, 26  # lags
# Standard errors within which a variable keeps the common coefficient: at the first two lags, and later.
LEEWAY = (1.3, 3.3)
WORTH_A_LAG = 0.3  # what a common coefficient must add to twice the log likelihood of one variable
SMOOTH = 0.7  # a series is very smooth if lags past the first leave less than this share unexplained
PEAK = 6.0  # three neighbouring cosines of white noise average this much power once in two thousand


@compiled_sums
def _stage(
    forward: Array, backward: Array, runs: Array, lag: int, common: float, leeway: float, own: Array
) -> None:
    """One stage of Burg's lattice on every row. Writes each row's own reflection coefficient to `own`,
    and applies the filter unless `common` is NaN. Samples pair up only within a run."""
    for i in range(len(forward)):
        ahead, behind, run = forward[i, lag:], backward[i, :-lag], runs[i]
        cross, power, count = 0.0, 1e-300, 1e-9
        for t in range(len(ahead)):
            paired = np.float64(run[t + lag] == run[t])
            cross += paired * ahead[t] * behind[t]
            power += paired * (ahead[t] ** 2 + behind[t] ** 2)
            count += paired
        own[i] = 2 * cross / power
        if np.isnan(common):
            continue
        gap = own[i] - common
        chance = leeway**2 * max(1 - own[i] ** 2, 1e-12) / count
        reflection = common + (gap - chance / gap if gap * gap > chance else 0.0)
        if reflection == 0:
            continue
        scale = 1 / np.sqrt(max(1 - reflection**2, 1e-10))
        for t in range(len(ahead)):
            if run[t + lag] == run[t]:  # a run's first samples keep the innovations of shorter models
                ahead[t], behind[t] = (
                    (ahead[t] - reflection * behind[t]) * scale,
                    (behind[t] - reflection * ahead[t]) * scale,
                )


class _Lattice:
    """Rows on their way to becoming innovations. Values across a gap count as adjacent."""

    def __init__(self, units: Array, present: Array | None, runs: Array) -> None:
        n = units.shape[1]
        self.order = None if present is None else np.argsort(~present, axis=1, kind="stable")
        if present is None or self.order is None:
            self.forward, self.runs = (
                units.copy(),
                np.broadcast_to(runs, units.shape).astype(np.int32, order="C"),
            )
        else:
            self.forward = np.take_along_axis(units, self.order, 1)
            alone = np.where(present, runs, -1 - np.arange(n))
            self.runs = np.take_along_axis(alone, self.order, 1).astype(np.int32)
        self.backward, self.longest_own = self.forward.copy(), min(max(n // 8, 2), LONGEST_OWN)

    def stage(self, lag: int, common: float) -> Array:
        own = np.empty(len(self.forward))
        leeway = LEEWAY[lag > 2] if lag <= self.longest_own else 1e99
        _stage(self.forward, self.backward, self.runs, lag, common, leeway, own)
        return own


def common_filter(units: Array, present: Array | None, runs: Array) -> Array:
    """The reflection coefficients that the rows have in common, for as many lags as pay."""
    lattice, (count, n) = _Lattice(units, present, runs), units.shape
    reflections = []
    for lag in range(1, min(n // 2, np.bincount(runs).max() - 1, LONGEST_COMMON) + 1):
        # Removing a mean and a trend lowers every coefficient by about 2 / n.
        reflections.append(float(np.clip(np.median(lattice.stage(lag, np.nan)) + 2 / n, -0.999, 0.999)))
        lattice.stage(lag, reflections[-1])
    gains = n * np.square(reflections) - 4 / count
    by_sum, by_itself = np.cumsum(gains - WORTH_A_LAG).argmax(), np.flatnonzero(gains > 6 * WORTH_A_LAG)
    return np.array(reflections[: by_itself.max(initial=max(int(by_sum), 1)) + 1])


def whiten(units: Array, present: Array | None, runs: Array, common: Array, *, own: bool = True) -> Array:
    """The innovations of the rows, all on one scale and with no sample lost."""
    lattice = _Lattice(units, present, runs)
    lattice.longest_own *= own
    for lag in range(1, max(len(common), lattice.longest_own) + 1):
        lattice.stage(lag, common[lag - 1] if lag <= len(common) else 0.0)
    if lattice.order is None:
        return lattice.forward
    innovations = np.empty(units.shape)
    np.put_along_axis(innovations, lattice.order, lattice.forward, 1)
    return innovations


def end_correction(innovations: Array, common: Array, runs: Array) -> tuple[Array, Array] | None:
    """Stretches of samples that a stationary filter leaves correlated, and a matrix that decorrelates them.

    These are the start of every run where there are many, and both ends of a very smooth series:
    smoothing leaves transients of one shape in all variables, and a strong filter blows them up.
    """
    (count, n), sizes = innovations.shape, np.bincount(runs)
    if len(sizes) >= 5:
        length = min(int(np.median(sizes)), count * len(sizes) // 16, 32)
        stretches = (np.cumsum(sizes) - sizes)[sizes >= length, None] + np.arange(length)
    elif np.prod(1 - common[1:] ** 2) < SMOOTH:
        length = min(len(common), max(n // 5, 7), n // 2, count // 8)
        stretches = np.r_[:length, n - length : n][None]
    else:
        return None
    if not length:
        return None
    seen = innovations[:, stretches].reshape(-1, stretches.shape[1])
    variances, axes = np.linalg.eigh(seen.T @ seen * n / len(seen))
    return stretches, axes / np.sqrt(np.maximum(variances, 0.1)) @ axes.T


def flatten_peaks(units: Array, present: Array | None) -> Array:
    """Bring each row's spectral peaks down to the level of the rest of its spectrum."""
    coefficients = fft.dct(units, norm="ortho")
    power = ndimage.uniform_filter1d(coefficients**2, 3)
    # The mean of a chi-squared(3) / 3, from its upper quartile.
    level = np.sort(power, axis=1)[:, 3 * units.shape[1] // 4, None] / 1.37
    excess = power / np.maximum(level, 1e-300)
    coefficients /= np.sqrt(ndimage.maximum_filter1d(np.where(excess > PEAK, excess, 1), 3))
    return fft.idct(coefficients, norm="ortho") * (True if present is None else present)


def cosines(n_samples: int, count: int) -> Array:
    """The slowest `count` cosines as orthonormal columns, without the constant."""
    phases = np.outer(np.arange(n_samples) + 0.5, np.arange(1, count + 1)) * np.pi / n_samples
    return np.cos(phases) * np.sqrt(2 / n_samples)
