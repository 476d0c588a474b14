"""What is left of variables with gaps, once they are regressed on some figures of the samples."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from corrgraph._base import Array, Floats, Indices
from corrgraph._scores.covariates import NOTHING_LEFT
from corrgraph._scores.matrix import VALUES_AT_ONCE, Matrix


@dataclass(frozen=True, eq=False)
class Samples:
    """Normalised values, and each row's regressors: a constant first, and NaN where one is unknown."""

    values: Any
    regressors: Floats

    def pieces(self, columns: Indices) -> Iterator[tuple[slice, Floats]]:
        """These variables in rows, a few at a time, each time with their places among the `columns`."""
        step = max(VALUES_AT_ONCE // len(self.regressors), 1)
        for start in range(0, len(columns), step):
            yield slice(start, start + step), Matrix(self.values).take(columns[start : start + step])


@dataclass(frozen=True, eq=False)
class Residuals:
    """The regression of some variables on the samples' regressors."""

    columns: Indices
    slopes: Floats  # variables by regressors
    deviation: Floats  # of what is left; infinite where nothing is

    @classmethod
    def fit(cls, samples: Samples, columns: Indices) -> "Residuals":
        known = np.isfinite(samples.regressors).all(1)
        design = samples.regressors[known]
        slopes, deviation = np.zeros((len(columns), design.shape[1])), np.empty(len(columns))
        inverse = np.linalg.pinv(design)
        for places, values in samples.pieces(columns):
            values = values if known.all() else values[:, known]
            present = np.isfinite(values)
            # Measuring from one of its own values makes a constant exactly zero.
            origin = np.nan_to_num(np.take_along_axis(values, present.argmax(1)[:, None], 1))
            values = np.where(present, values - origin, 0)
            own = values @ inverse.T
            for rows in _with_same_gaps(present):
                seen = present[rows[0]]
                own[rows] = np.linalg.lstsq(design[seen], values[rows][:, seen].T)[0].T
            left = np.linalg.norm((values - own @ design.T) * present, axis=1)
            varies = left > NOTHING_LEFT * np.linalg.norm(values, axis=1)
            deviation[places] = np.where(varies, left / np.sqrt(np.maximum(present.sum(1), 1)), np.inf)
            own[:, :1] += origin
            slopes[places] = own
        return cls(columns, slopes, deviation)

    def pieces(self, samples: Samples) -> Iterator[tuple[slice, Floats]]:
        """As `Samples.pieces`, of the standardised residuals."""
        for places, values in samples.pieces(self.columns):
            values -= self.slopes[places] @ samples.regressors.T
            yield places, values / self.deviation[places, None]

    def whole(self, samples: Samples, rows: Array | slice = slice(None)) -> Floats:
        return np.vstack([values[:, rows] for _, values in self.pieces(samples)])


def _with_same_gaps(present: Array) -> Iterable[list[int]]:
    """The rows that have both gaps and values, in sets that can share one regression."""
    sets = defaultdict(list)
    for row in np.flatnonzero(present.any(1) & ~present.all(1)).tolist():
        sets[present[row].tobytes()].append(row)
    return sets.values()
