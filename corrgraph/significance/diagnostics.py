"""Finding out which assumptions of the Gaussian theory the data breaks, and choosing the guards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from corrgraph._base import Array
from corrgraph.scores.covariates import orthonormal_basis, residualise
from corrgraph.scores.groups import Bands, indicator
from corrgraph.scores.guarded import TIED, Guards
from corrgraph.scores.ranks import normal_scores
from corrgraph.scores.serial import cosine_power, cosines
from corrgraph.scores.spread import even_out
from corrgraph.scores.units import standardise
from corrgraph.significance.marks import Marks, too_many
from corrgraph.significance.repeats import find_repeats
from corrgraph.significance.surrogates import departs, rotated, shuffled

SHORTEST_SERIES = 8
TESTED_VALUES = 80_000  # enough for a sharp test; estimates use the whole sample


class Diagnosis(NamedTuple):
    """The guards to apply, if any, and the names of what was found."""

    guards: Guards | None
    findings: list[str]
    groups: Array | None  # as declared, or as found


def sample_size(n_samples: int) -> int:
    """How many variables the diagnostics want to see."""
    return int(np.clip(300_000 // n_samples, 32, 4000))


def _shape_statistics(units: Array) -> Array:
    n, squares = units.shape[1], units * units
    skew, kurtosis = (
        np.einsum("ij,ij->i", squares, units),
        np.log(np.einsum("ij,ij->i", squares, squares) + 1e-30),
    )
    return np.array([n * np.mean(skew**2), kurtosis.mean(), -kurtosis.mean(), kurtosis.std()])


def _lagged(units: Array, lag: int) -> Array:
    return np.einsum("ij,ij->i", units[:, lag:], units[:, :-lag])


def _serial_statistics(units: Array) -> Array:
    """Autocorrelation that the variables share, at short lags and at any, and that of either sign."""
    n = units.shape[1]
    first, second = (_lagged(units, lag) + 1 / n for lag in (1, 2))
    spectrum = fft.rfft(units, fft.next_fast_len(2 * n, real=True))
    pooled = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(0))[1 : n // 2]
    any_lag = ((pooled + (1 - np.arange(1, n // 2) / n) / (n - 1)) ** 2).sum()
    return np.sqrt(n * np.array([first.mean() ** 2, any_lag, np.mean(first**2 + second**2)]))


def _square_scores(units: Array) -> Array:
    squares = np.ascontiguousarray(units * units, float)
    standardise(squares)
    return squares


def _shared_spread(units: Array) -> Array:
    """The mean correlation between the squares of two variables."""
    squares = _square_scores(units)
    return np.array([((squares.sum(0) ** 2).sum() - (squares**2).sum()) / len(squares) ** 2])


def _leading_pattern(squares: Array) -> Array:
    pattern = squares[np.abs(squares @ squares[:8].T).sum(1).argmax()]
    for _ in range(8):
        pattern = (squares @ pattern) @ squares
        pattern /= np.linalg.norm(pattern) or 1
    return pattern


def _partial_spread(units: Array) -> Array:
    """The strength of the one pattern that the squares follow most, with either sign."""
    squares = _square_scores(units)
    return np.array([np.mean((squares @ _leading_pattern(squares)) ** 2)])


def _row_scale(units: Array, weights: Array) -> Array:
    """The log spread of each sample over the weighted variables, standardised."""
    spread = weights @ units**2
    pattern = np.log(spread + 0.02 * spread.mean())
    return (pattern - pattern.mean()) / (pattern.std() or 1)


def _cycle_gains(units: Array) -> Array:
    """Gains that level the frequencies at which most variables still have a peak."""
    power = np.log(cosine_power(units).mean(0) + 1e-300)
    level = np.median(power)
    peaks = power > level + 4 * 1.48 * np.median(np.abs(power - level))
    return np.exp(np.where(peaks, level - power, 0) / 2)


@dataclass
class _Examination:
    """A sample of the variables, and the guards chosen so far."""

    values: Array
    present: Array | None
    guards: Guards
    rng: np.random.Generator

    def filled(self, units: Array) -> Array:
        """Unit vectors with noise in their gaps, so that the statistics need not know about gaps."""
        if self.present is not None:
            noise = self.rng.standard_normal(units.shape) / np.sqrt(self.present.sum(1, keepdims=True))
            units = np.where(self.present, units, noise)
            residualise(units, None, self.guards.removed)
        return units

    def guarded(self) -> tuple[Array, Array]:
        units, misfit = self.guards.transform(self.values, self.present)
        return self.filled(units), misfit

    def departs(
        self, statistics: Callable[[Array], Array], units: Array, groups: Array | None = None
    ) -> bool:
        """Test against rotations of the samples or, given `groups`, against shuffles within them."""
        removed = self.guards.removed.astype(np.float32)

        def surrogate(original: Array) -> Array:
            copy = rotated(original, self.rng) if groups is None else shuffled(original, groups, self.rng)
            if removed.shape[1] and len(removed) == copy.shape[1]:
                copy -= copy @ removed @ removed.T
                copy /= np.maximum(np.linalg.norm(copy, axis=1, keepdims=True), 1e-30)
            return copy

        tested = units[: max(TESTED_VALUES // units.shape[1], 16)].astype(np.float32)
        return bool(departs(statistics, tested, surrogate).any())

    def reorder(self, rows: Array) -> None:
        self.values = self.values.take(rows, axis=1)
        self.present = None if self.present is None else self.present.take(rows, axis=1)
        whole = rows if self.guards.rows is None else self.guards.rows[rows]
        self.guards = replace(self.guards, covariates=self.guards.covariates[rows], rows=whole)

    def is_misshapen(self) -> bool:
        units = self.values.copy()
        standardise(units, self.present)
        residualise(units, self.present, self.guards.covariates)
        return self.departs(_shape_statistics, self.filled(units))

    def even_rows(self, units: Array, smooth: Array) -> tuple[Array, list[Array]]:
        """Find the patterns by which samples differ in spread; return the evened scores and those."""
        patterns: list[Array] = []
        for statistic in (_shared_spread, _partial_spread, _partial_spread):
            if len(units) < 2 or (patterns and smooth.sum() < 2):
                break
            if not self.departs(statistic, units[smooth] if patterns else units):
                if statistic is _partial_spread:
                    break
                continue
            weights = np.ones(len(units))
            if statistic is _partial_spread:
                squares = _square_scores(units)
                loadings = squares @ _leading_pattern(squares)
                weights = np.maximum(loadings * np.sign((loadings**3).sum()), 0) ** 2
            patterns.append(_row_scale(units, weights))
            units = units.copy()
            units[smooth] = normal_scores(even_out(units[smooth], None, patterns[-1]), None)[0]
        return units, patterns


def diagnose(
    values: Array,
    present: Array | None,
    *,
    marks: Marks,
    n_variables: int,
    covariates: Array,
    groups: Array | None,
    ordered: bool | str,
    always: bool,
    seed: int,
) -> Diagnosis:
    """Examine a sample of the variables (in random order), and the `marks` of all of them.

    With `always`, guards apply even where nothing is found: ranks have their own null.
    """
    n, rng, found = values.shape[1], np.random.default_rng(seed), []
    exam = _Examination(values, present, Guards(covariates), rng)
    if ordered is False:  # an order that the values alone decide, so that the given one has no effect
        exam.reorder(np.argsort(rng.random(len(values)) @ normal_scores(values, present)[0], kind="stable"))
        groups = None if groups is None else groups[exam.guards.rows]
    units, misfit = exam.guarded()
    smooth = misfit < TIED
    if (~smooth).sum() > 1 or marks.tied > 1:
        found.append("ties")
    if too_many(marks.outlying, n_variables) or exam.is_misshapen():
        found.append("shape")

    if groups is not None:
        found.append("groups")
    elif (groups := find_repeats(units, rng)) is not None:
        found.append("repeats")
    labels = np.zeros(n, int)
    if groups is not None:
        _, first, labels = np.unique(groups, return_index=True, return_inverse=True)
        labels = np.argsort(np.argsort(first))[labels]  # numbered as they first appear
        rows = np.argsort(labels, kind="stable")
        exam.reorder(rows)
        units, labels = units.take(rows, axis=1), labels[rows]

    sequence = ordered is not False and n >= SHORTEST_SERIES
    if sequence:
        # A few repeats are no reason to overlook a time series, nor do they make one.
        if (ordered is True and groups is None) or exam.departs(_serial_statistics, units, labels):
            exam.guards = replace(exam.guards, serial_cut=0.0)
            found.append("serial")
        elif groups is None and too_many(marks.serial, n_variables):
            exam.guards = replace(exam.guards, serial_cut=1.5 / np.sqrt(n))
            found.append("partly serial")
    if groups is not None:
        means = np.ascontiguousarray(units @ indicator(labels).T / np.bincount(labels))
        standardise(means)
        between = sequence and means.shape[1] >= SHORTEST_SERIES
        between = between and exam.departs(_serial_statistics, means, np.zeros(means.shape[1]))
        if between and means.shape[1] > 0.8 * n and "serial" not in found:
            exam.guards = replace(exam.guards, serial_cut=0.0)
            found.append("serial")
        exam.guards = replace(exam.guards, bands=Bands.of(labels, between, "serial" in found))
    if exam.guards.serial_cut is not None:
        exam.guards = replace(exam.guards, cycle_gains=_cycle_gains(exam.guarded()[0]))
        units = exam.guarded()[0]

    units, patterns = exam.even_rows(units, smooth)
    uneven = [pattern[:, None] for pattern in patterns] if (~smooth).sum() > 1 else []
    if patterns:
        found.append("row scale")
    if covariates.shape[1]:
        basis = exam.guards.covariates
        if exam.departs(lambda u: np.array([np.mean((_square_scores(u) @ basis) ** 2)]), units):
            uneven.append(basis)
            found.append("uneven variance")
    if sequence and n >= 32:
        slow = cosines(n, min(n // 12, 64))
        if exam.departs(lambda u: np.array([np.mean((_square_scores(u) @ slow) ** 2)]), units, labels):
            uneven.append(slow)
            found.append("volatility")

    variance_basis = orthonormal_basis(np.hstack(uneven)) if uneven else None
    guards = replace(exam.guards, row_scales=tuple(patterns), variance_basis=variance_basis)
    if groups is not None and guards.rows is not None:
        groups = labels[np.argsort(guards.rows)]
    return Diagnosis(guards if found or always else None, found, groups)
