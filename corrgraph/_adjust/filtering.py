"""Series that were smoothed or band-passed before they came, and rows with empty directions.

A filter leaves transients of one shape at the ends of all variables. A sharp one also empties some
frequencies, and prewhitening would fill those with nothing but the transients.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage, signal

from corrgraph._adjust.adjustment import Guard, Inflation, Regression, Scores
from corrgraph._adjust.examination import Z_LIMIT, Examination
from corrgraph._adjust.factor_model import FEWEST_FOR_MODULES, JUDGED, factor_model, outside_modules
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.marginals import NormalScores
from corrgraph._adjust.seasons import Season
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._scores.covariates import orthonormal_basis, with_constant
from corrgraph._scores.units import standardise, unit_rows

# These are traced to the filtered kinds of the calibration benchmark. Powers are shares of the passband's.
STOPPED, WIDE = 0.003, 0.2  # the power of a stop band, and the share of all frequencies that it takes up
LEAST_WHITENED = 0.25  # a frequency with less power is scaled up no further
NARROWEST = 8  # a passband of fewer frequencies may be a cycle, so its stop band must be emptier still
# Differencing filters. They flatten the spectrum of white noise, an autoregression, a walk and a walk's sum.
TILTS = ((1.0,), (1, -0.7), (1, -1), (1, -2, 1))
SPECTRAL_VALUES = 40_000  # so many values are enough to choose among them
# The taper at each end covers so many independent values, and so many periods of the lowest frequency.
TAPERED, RINGING = 8, 0.7
BLURRED = 2  # frequencies at the edges of the band that only repeat their neighbours
PARTS = 4  # the band and the time are each cut into so many parts, in which variables may differ
SMOOTHED = 0.1  # a series was smoothed if lags past the first explain this share of its variance
LONGEST_END = 32  # rows at each end that are examined for transients
EXCESS = 1.3  # times the usual variance, from which the ends are worth whitening
FLOOR = 0.1  # a direction at the ends with less of the usual variance is scaled up no further
EMPTY = 0.25  # a direction is empty with this share of the least variance that chance gives
SPARE = 100  # so many more variables than samples make that least variance steady
# The largest misfit that the benchmark's faults leave: a share of the null variance or, with few rows, so
# many of their degrees of freedom. Twice as much is biology, and counts for nothing.
MOST_MISFIT, MOST_ROWS = 0.15, 9


def _tilted(series: Floats, tilt: tuple[float, ...]) -> Floats:
    return ndimage.convolve1d(series, tilt, mode="nearest")


def _tapered_cosines(series: Floats, taper: Floats) -> Floats:
    return fft.dct((series - (series @ taper / taper.sum())[:, None]) * taper, norm="ortho")


def _spectrum(series: Floats, taper: Floats) -> Floats:
    """The variables' mean power at each frequency of the cosine transform, relative to the passband's."""
    power = _tapered_cosines(series, taper) ** 2
    power = (power / np.maximum(power.sum(1, keepdims=True), 1e-300)).mean(0)
    # A running median keeps the edges of a band sharp. Few variables need a wider one.
    smooth = ndimage.median_filter(power, 5 + 2 * min(len(power) // 40, 50 // len(series)), mode="mirror")
    power = np.maximum(smooth, power / (1 + Z_LIMIT * np.sqrt(2 / len(series))))  # a sharp line stays too
    return power * power.sum() / max(power @ power, 1e-300)


def _taper(size: int, share: float) -> Floats:
    return signal.windows.tukey(size + 2, share)[1:-1]


def _count(weights: Floats) -> float:
    """Kish's effective number of terms in a sum with these weights."""
    return float(weights.sum() ** 2 / max(weights @ weights, 1e-300))


def _flattest(series: Floats) -> tuple[tuple[float, ...], Floats]:
    """The tilt that leaves the widest passband, and the spectrum after it."""
    some, taper = series[: max(SPECTRAL_VALUES // series.shape[1], 8)], _taper(series.shape[1], 1)
    spectra = {tilt: _spectrum(_tilted(some, tilt), taper) for tilt in TILTS}
    return max(spectra.items(), key=lambda item: _width(item[1]) * 0.9 ** len(item[0]))


def _width(spectrum: Floats) -> float:
    return _count(np.minimum(spectrum, LEAST_WHITENED))


@dataclass(frozen=True, eq=False)
class Band:
    """The filter that whitens one run within its passband."""

    rows: Indices
    tilt: tuple[float, ...]
    taper: Floats
    gains: Floats  # of each frequency
    power: Floats  # of each frequency, after its gain

    @classmethod
    def fit(cls, units: Floats, rows: Indices) -> "Band":
        tilt, spectrum = _flattest(units[:, rows])
        # A high-pass filter rings for most of a period of its cutoff. Cosine k has k / 2 periods.
        cutoff = int(np.argmax(spectrum > LEAST_WHITENED))
        ringing = RINGING * 2 / cutoff if cutoff > 1 else 0
        taper = _taper(len(rows), min(2 * max(TAPERED / max(_width(spectrum), 1), ringing), 1))
        spectrum = np.maximum(_spectrum(_tilted(units[:, rows], tilt), taper), 1e-12)
        gains = np.maximum(spectrum, LEAST_WHITENED) ** -0.5
        return cls(rows, tilt, taper, gains, spectrum * gains**2)

    @property
    def n_independent(self) -> float:
        return max(_count(self.power) * _count(self.taper**2) / len(self.rows) - BLURRED, 1)


@dataclass(frozen=True, eq=False)
class Passband(Guard):
    """Tapers each run, flattens its passband, and leaves its stop band unamplified."""

    bands: tuple[Band, ...]
    comparable = True

    def independent_rows(self) -> Mask:
        """Rows that are far enough apart to be nearly independent, and that the taper leaves whole."""
        chosen = np.zeros(sum(len(band.rows) for band in self.bands), bool)
        for band in self.bands:
            rows, spacing = band.rows[band.taper > 0.5], len(band.rows) / _count(band.power)
            chosen[rows[np.arange(0, len(rows), min(spacing, len(rows) / 6)).astype(int)]] = True
        return chosen

    def filtered(self, units: Floats) -> Floats:
        out = np.empty_like(units)
        for band in self.bands:
            cosines = _tapered_cosines(_tilted(units[:, band.rows], band.tilt), band.taper) * band.gains
            out[:, band.rows] = fft.idct(unit_rows(cosines), norm="ortho") * np.sqrt(band.n_independent)
        return out

    def apply(self, scores: Scores) -> None:
        scores.units[:] = self.filtered(scores.units)
        standardise(scores.units, scores.present)


@dataclass(frozen=True, eq=False)
class Spread(Guard):
    """Allows for two variables whose variance lies in the same part of the passband, or of the time."""

    bands: tuple[Band, ...]
    over_time: bool

    def profile(self, units: Floats) -> Array:
        shares, expected = np.zeros((len(units), PARTS)), np.full(PARTS, 1e-12)
        for band in self.bands:
            series, usual = units[:, band.rows], band.taper**2 if self.over_time else band.power
            parts = np.minimum(PARTS * (np.cumsum(usual) - usual / 2) / usual.sum(), PARTS - 1).astype(int)
            members = np.equal.outer(parts, np.arange(PARTS))  # the parts have equal weight
            shares += (series if self.over_time else fft.dct(series, norm="ortho")) ** 2 @ members
            expected += usual @ members / usual.sum() * band.n_independent
        expected /= expected.sum()
        return (shares - expected) / np.sqrt(np.maximum(expected, 1 / PARTS**2))


def examine_band(exam: Examination) -> None:
    runs, scores = exam.structure.runs, exam.scores
    whole = scores.smooth() if scores.present is None else np.flatnonzero(scores.present.all(1))
    if not exam.structure.is_series or not len(whole) or runs.sizes.min() < 2 * TAPERED:
        return
    season = exam.adjustment.find(Season)  # a strong one would pass for a narrow band
    values = scores.units if season and season.is_short else scores.values
    spectra = [_flattest(values[whole[:JUDGED]][:, rows])[1] for rows in runs.rows[: JUDGED // 16]]
    narrowest = min(NARROWEST, runs.usual_size / NARROWEST)
    floors = (STOPPED if _count(power) >= narrowest else STOPPED**2 for power in spectra)
    stopped = float(np.median([np.mean(power < floor) for power, floor in zip(spectra, floors, strict=True)]))
    if not exam.check("share of frequencies that are empty", stopped, WIDE):
        return
    passband = Passband(tuple(Band.fit(scores.units[whole], rows) for rows in runs.rows))
    count = sum(band.n_independent for band in passband.bands)
    exam.add(passband)
    exam.report(Fault.FILTERED, n_rows=exam.n, n_independent=count)
    exam.removed, inflation = orthonormal_basis(passband.filtered(exam.removed.T).T), exam.n / count
    # The filter has mixed back in whatever was removed. That took an independent value, and not just a row.
    exam.add(Regression(exam.removed, exam.removed.shape[1] * (1 - 1 / inflation)))
    exam.add(NormalScores(0 if exam.request.features else 1, exam.removed))
    exam.add(Inflation(inflation))
    exam.add(Spread(passband.bands, over_time=False))
    exam.add(Spread(passband.bands, over_time=True))


@dataclass(frozen=True, eq=False)
class Transients(Guard):
    """Multiplies the rows at both ends of each run by one matrix."""

    ends: Array  # runs x rows
    matrix: Array

    def apply(self, scores: Scores) -> None:
        scores.units[:, self.ends] = scores.units[:, self.ends] @ self.matrix
        standardise(scores.units, scores.present)


def _covariance(units: Floats, stretches: Array, usual: float) -> Floats:
    """The covariance of rows within some stretches, pooled over variables and runs, divided by `usual`."""
    seen = units[:, stretches].reshape(-1, stretches.shape[1])
    return seen.T @ seen / len(seen) / max(usual, 1e-300)


def examine_transients(exam: Examination, reflections: Floats) -> None:
    """Whiten the first and last rows if a filter has left them more variable than the middle ones.

    `reflections` are the coefficients of the typical variable's autoregression.
    The middle rows show how alike common factors make the rows. A short series that was smoothed has no
    middle: all of it is transient.
    """
    units, runs = exam.filled(outside_modules(exam.scores.units, exam.workers)), exam.structure.runs
    size = runs.usual_size
    no_middle = size < LONGEST_END and 1 - np.prod(1 - reflections[1:] ** 2) > SMOOTHED
    if (length := min(size // (2 if no_middle else 4), LONGEST_END, len(units) * len(runs.sizes) // 4)) < 2:
        return
    stops, sizes = (values[runs.sizes >= size, None] for values in (runs.stops, runs.sizes))
    ends = runs.order[np.hstack([stops - sizes + np.arange(length), stops - length + np.arange(length)])]
    middles = runs.order[stops - (sizes + 1) // 2 + np.arange(-length, length)]
    if not no_middle:
        loadings = factor_model(units[:, middles[:4].ravel()]).loadings
        units = units - loadings @ (loadings.T @ units)
    usual = float(np.median((units[:, np.r_[ends, middles]] ** 2).mean(0)))
    variances, axes = np.linalg.eigh(_covariance(units, ends, usual))
    chance = np.sqrt(2 * length / len(units) / len(ends))  # Marchenko and Pastur's edges are (1 +- this) ** 2
    in_middle = 0 if no_middle else np.linalg.eigvalsh(_covariance(units, middles, usual))[-1]
    highest = max(in_middle, (1 + chance) ** 2)
    if exam.check("largest variance at the ends", variances[-1], EXCESS * highest):
        unusual = (variances > highest) | (variances < (1 - chance) ** 2)
        gains = np.where(unusual, np.maximum(variances, FLOOR) ** -0.5, 1)
        exam.add(Transients(ends, axes * gains @ axes.T))
        exam.report(Fault.TRANSIENTS)
        exam.spent[ends] |= not no_middle  # or no row would be left to show the shapes


def _directions(exam: Examination) -> tuple[Floats, Floats, Mask] | None:
    """The smooth scores, the variances along the samples' principal axes, and which of those are empty.

    Filtering, pooling and regressing leave empty directions, which biology does not. Few variables cannot
    show them, and the result is then None.
    """
    smooth, n = exam.scores.smooth(), exam.n
    if exam.structure.groups is not None or len(smooth) < max(n + min(n, SPARE), FEWEST_FOR_MODULES):
        return None
    units = exam.with_noise_in_gaps(*exam.scores.take(smooth))
    samples = unit_rows(units.T.astype(np.float32))  # a quiet sample is not empty
    variances = np.linalg.eigvalsh(samples @ samples.T).astype(float)
    edge = np.median(variances) * (1 - np.sqrt(n / len(units))) ** 2  # Marchenko and Pastur's
    return units, variances, variances <= EMPTY * edge


def examine_regression(exam: Examination) -> None:
    """Recover covariates that were regressed out before the data came, from the directions that they emptied.

    They are then treated as declared ones are, or ranking would refill them with a pattern of the outliers.
    """
    if exam.structure.is_series or not (directions := _directions(exam)):
        return
    (units, _, empty), known, kinship = directions, with_constant(exam.removed), exam.structure.kinship
    count = int(empty.sum()) - known.shape[1]
    # Where relatives may have emptied half of them, they are left to the step for related samples.
    n_relatives = exam.n - 1 - kinship.sets.max() if kinship else 0
    if exam.check("degrees of freedom lost to empty directions", count, 2 * n_relatives):
        exam.remove(np.linalg.eigh(units.T @ units + len(units) * known @ known.T)[1][:, :count])
        exam.covariates = exam.removed
        exam.report(Fault.EMPTY_DIRECTIONS, count=count)


def allow_for_misfit(exam: Examination) -> None:
    """Raise the null variance by the dependence that is left among the rows, after whitening or a filter."""
    if not (exam.structure.is_series or exam.structure.kinship):
        return
    scores, n, null = exam.scores, exam.n, exam.adjustment.null(exam.scores)
    dof = left = max(n - 1 - null.dof_used - scores.own_dof.mean(), 1) / np.prod(1 + null.usual)
    if directions := _directions(exam):
        _, variances, empty = directions
        variances[~empty] = variances[~empty].mean()
        filled = float(variances.sum() ** 2 / (variances @ variances))
        if exam.check("degrees of freedom lost to empty directions", dof - filled, 0.5):
            exam.report(Fault.EMPTY_DIRECTIONS, count=round(dof - filled))
            left = filled
    is_whitened = exam.has_found(Fault.FILTERED) or exam.has_found(Fault.RELATED_SAMPLES)
    units = exam.filled(outside_modules(scores.units)) if is_whitened or left < dof else scores.units[:0]
    if len(units) < FEWEST_FOR_MODULES:
        return
    model, most = factor_model(units), max(MOST_MISFIT, MOST_ROWS / n)
    excesses = np.array([model.excess, model.whole_excess]) * left / (n - 1) - 1
    if (inflation := dof / left * (1 + np.interp(excesses, [0, most, 2 * most], [0, most, 0]).max())) > 1:
        exam.add(Inflation(float(inflation)))
