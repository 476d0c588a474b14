"""Series that were smoothed or band-passed, which no stationary filter makes quite white.

Smoothing leaves transients of one shape at the ends of all variables, and a strong filter blows them up.
It also empties some frequencies for good.
"""

from dataclasses import dataclass

import numpy as np

from corrgraph._adjust.examination import Examination
from corrgraph._adjust.guard import Check, Finding, Guard, Scores
from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.lattice import Runs
from corrgraph._scores.units import standardise

# These are traced to the benchmark's moving averages and band-passed series.
SMOOTH = 0.1  # the share of variance that lags past the first explain
LONGEST_END = 16  # rows
EXCESS = 1.3  # times the usual variance, from which the ends are worth whitening
FLOOR = 0.1  # a direction with less of the usual variance is scaled up no further
FACTOR = 5.0  # a direction with more than this many times the usual variance is taken for a common factor


@dataclass(frozen=True, eq=False)
class Transients(Guard):
    """Multiplies the rows at both ends of each run by one matrix."""

    ends: Array  # runs x rows
    matrix: Array

    def apply(self, scores: Scores) -> None:
        scores.units[:, self.ends] = scores.units[:, self.ends] @ self.matrix
        standardise(scores.units, scores.present)


@dataclass(frozen=True, eq=False)
class Sphericity(Guard):
    """Greenhouse and Geisser's correction, the same for all pairs."""

    inflation: float
    reshapes_tied = False

    def profile(self, units: Floats, present: Mask | None) -> Array:
        return np.full((len(units), 1), np.sqrt(self.inflation - 1))


def is_smoothed(exam: Examination, reflections: Floats) -> bool:
    """Whether a series whose typical filter has these coefficients needs the guards of this module."""
    explained = 1 - np.prod(1 - reflections[1:] ** 2)
    return exam.any_of(Check("smoothing", "variance that lags past the first explain", explained, SMOOTH))


def _variances(units: Floats, stretches: Array) -> tuple[Array, Array]:
    """The principal variances and axes of some stretches of rows, where the usual row has variance 1."""
    seen, usual = units[:, stretches].reshape(-1, stretches.shape[1]), np.median((units**2).mean(0))
    return np.linalg.eigh(seen.T @ seen / len(seen) / max(usual, 1e-300))


def examine_transients(exam: Examination, runs: Runs) -> None:
    units, size = exam.filled(), int(np.median(runs.sizes))
    if (length := min(size // 2, LONGEST_END, len(units) * len(runs.sizes) // 16)) < 2:
        return
    stops, sizes = (values[runs.sizes >= size, None] for values in (np.cumsum(runs.sizes), runs.sizes))
    ends = runs.order[np.hstack([stops - sizes + np.arange(length), stops - length + np.arange(length)])]
    (variances, axes), usual = _variances(units, ends), 1.0
    if size >= 4 * length:  # the middle rows show what common factors do
        usual = _variances(units, runs.order[stops - sizes // 2 + np.arange(-length, length)])[0][-1]
    if exam.any_of(Check("smoothing", "largest variance at the ends", variances[-1], EXCESS * usual)):
        sentence = (
            "The first and last rows were more alike than the rest, as after smoothing. They were whitened."
        )
        finding = Finding("transients", "smoothing", "whitening the ends of the series", sentence)
        exam.add(Transients(ends, axes / np.sqrt(np.maximum(variances, FLOOR)) @ axes.T), finding)
        exam.spent[ends] = True


def examine_sphericity(exam: Examination) -> None:
    """Count the dimensions that the scores really fill, apart from their common factors."""
    units, dimensions = exam.filled().astype(np.float32), exam.n - 1 - sum(g.dof_used for g in exam.guards)
    if len(units) < 2 or dimensions < 2:
        return
    variances = np.linalg.eigvalsh(units @ units.T if len(units) < exam.n else units.T @ units).astype(float)
    chance = dimensions / len(units)  # what sampling the variables adds
    variances = np.minimum(variances, variances.sum() / dimensions * (np.sqrt(FACTOR) + np.sqrt(chance)) ** 2)
    inflation = dimensions * (variances**2).sum() / variances.sum() ** 2 - chance
    # With few variables, their own correlations would pass for this.
    if chance < 1 and exam.any_of(
        Check("smoothing", "variance inflation of the innovations", inflation, 1.01)
    ):
        sentence = f"The samples are very alike, so they count for {1 - 1 / inflation:.0%} less."
        exam.add(
            Sphericity(inflation),
            Finding(
                "smoothing", "smoothing", "lowering the effective sample size", sentence, transforms=False
            ),
        )
