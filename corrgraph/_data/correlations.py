"""A matrix of correlations as the input. It becomes stand-in samples, which any stage can take."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import fft
from sklearn.utils.extmath import randomized_range_finder

from corrgraph._base import MIN_SAMPLES, Array, Floats
from corrgraph._data.table import Data, as_frame, distinct
from corrgraph._memory import require_memory
from corrgraph._messages import counted
from corrgraph._rules import is_whole
from corrgraph._scores.inverse import NEGLIGIBLE

MOST_MOVED = 0.02  # to make a matrix that of any samples; rounding to two decimals takes about half of that
MENDING_ROUNDS = 20
TOLERANCE = 1e-6  # above the rounding of float32


class GivenMatrix(NamedTuple):
    """What a fit records of the matrix that it was given."""

    is_covariance: bool
    decimals: int | None  # where it was rounded
    moved: float  # the largest change to a correlation, if it took any to make them those of some samples
    n_samples_lost: int = 0  # to allow for those errors


@dataclass(frozen=True, eq=False)
class Correlations:
    """Samples whose correlations are those given, or the nearest that so many samples can have."""

    data: Data
    matrix: Floats
    record: GivenMatrix
    error: float  # the standard deviation of what rounding and mending add to a correlation

    def allowing_for(self, gain: float, n_free: float) -> GivenMatrix:
        """The record, where a statistic of `n_free` samples has `gain` times the error of a correlation."""
        worth = 1 / (1 / n_free + (gain * self.error) ** 2)
        return self.record._replace(n_samples_lost=max(int(n_free - max(worth, MIN_SAMPLES)), 0))


def _numbers(column: pd.Series) -> pd.Series:
    """Cells as journals print them: .31**, a typographic minus, or a dash for nothing."""
    if column.dtype.kind in "biuf":
        return column
    texts = column.astype("string").str.replace("\N{MINUS SIGN}", "-").str.strip("*\N{DAGGER}() ")
    texts = texts.mask(texts.str.fullmatch("[-\N{EN DASH}\N{EM DASH}]*").fillna(True))
    numbers = pd.to_numeric(texts.str.replace("\N{EN DASH}", "-"), errors="coerce").astype(float)
    if len(words := texts[numbers.isna()].dropna()):
        raise ValueError(f"Column {column.name!r} of the matrix holds {words.iloc[0]!r}, which is no number.")
    return numbers


def _is_numbered(labels: pd.Index) -> bool:
    texts = labels.map(str).str.strip("(). ").tolist()
    return any(texts == [str(first + k) for k in range(len(labels))] for first in (0, 1))


def _labelled(R: Any) -> pd.DataFrame:
    """The numbers, with the names of either side where the other only counts."""
    if np.ndim(R := as_frame(R)) != 2 or not min(np.shape(R)):
        raise ValueError(f"R must be a square array or frame; got {type(R).__name__} {np.shape(R)}.")
    frame = pd.DataFrame(R)
    starts_with_names = frame.iloc[:, 0].astype(str).str.contains(r"[^\W\d_]").all()
    if frame.shape[1] > 1 and _is_numbered(frame.index) and starts_with_names:
        frame = frame.iloc[:, 1:].set_axis(pd.Index(frame.iloc[:, 0]).rename(None))
    rows, columns = distinct(frame.index), distinct(frame.columns)
    if _is_numbered(columns) and not _is_numbered(rows) and len(rows) - len(columns) in (0, 1):
        columns = rows[: len(columns)]  # a lower triangle needs no last column
    elif _is_numbered(rows) and len(rows) == len(columns) and set(rows) != set(columns):
        rows = columns
    return frame.apply(_numbers).set_axis(rows).set_axis(columns, axis=1)


def _worst(faults: Array, names: pd.Index) -> str:
    """The pair with the largest entry."""
    return "{!r} and {!r}".format(*names[list(divmod(faults.argmax(), len(names)))].tolist())


def _symmetric(frame: pd.DataFrame) -> tuple[Floats, pd.Index]:
    """Both triangles and the names. Only the diagonal and empty variables may have gaps."""
    names = frame.columns.append(frame.index).unique()
    require_memory(48 * len(names) ** 2, f"A matrix of {len(names):,} variables")
    values = frame.reindex(index=names, columns=names).to_numpy(float, na_value=np.nan, copy=True)
    above = ~np.tri(len(names), dtype=bool)
    for half in (above, above.T):
        if not values[half].any() and np.isfinite(values[half.T]).all():  # as numpy.tril leaves it
            values[half] = np.nan
    is_triangle = np.isnan(values + values.T)[above].all()
    values = np.where(np.isnan(values), values.T, values)
    odd = frame.columns.symmetric_difference(frame.index, sort=False)
    known = ~np.isnan(values).all(0) | bool(len(odd))
    gaps = ~np.isfinite(values) & above & np.outer(known, known)
    if len(odd) and (gaps.any() or not is_triangle):  # a triangle may lack its empty row and column
        raise ValueError(
            f"The matrix has {len(frame):,} rows and {frame.shape[1]:,} columns, and only one side has "
            f"{odd.tolist()[0]!r}. It must be square, with the same variables on both sides."
        )
    differ = np.abs(values - values.T) > TOLERANCE * np.nanmax(np.abs(values), initial=0)
    if gaps.any():
        raise ValueError(
            f"The matrix lacks {counted(gaps.sum(), 'correlation')}, such as that of {_worst(gaps, names)}. "
            "The weak ones are needed too. Leave out variables until it is complete."
        )
    if differ.any():
        raise ValueError(f"The matrix has two values for {_worst(differ, names)}. Keep one triangle.")
    np.fill_diagonal(values, np.where(np.isnan(values.diagonal()), known, values.diagonal()))
    return np.nan_to_num(values), names


def _decimals(values: Floats) -> int | None:
    return next((d for d in (2, 3, 4) if np.allclose(values, values.round(d), TOLERANCE, 0)), None)


def _loadings(matrix: Floats, rank: int) -> Floats:
    """Unit vectors of at most `rank` dimensions whose products are nearest to the matrix."""
    size = min(len(matrix), rank + 10)
    span = randomized_range_finder(
        matrix, size=size, n_iter=1, power_iteration_normalizer="QR", random_state=0
    )
    # Less a trace, so that a correlation of exactly `threshold` comes out above it and not below.
    target, lengths = span.T @ matrix @ span - 1e-12 * np.eye(size), matrix.diagonal()
    for _ in range(MENDING_ROUNDS):
        values, axes = np.linalg.eigh(target)
        kept = np.flatnonzero(values > NEGLIGIBLE * values[-1])[-rank:]
        loadings = span @ axes[:, kept] * np.sqrt(values[kept]) * lengths[:, None]
        # Dropping negative eigenvalues lengthens the vectors, and scaling back would shrink all correlations.
        if (excess := (loadings**2).sum(1) - lengths).max() < MOST_MOVED / 20:
            break
        target -= (span.T * excess) @ span
    return loadings / np.linalg.norm(loadings, axis=1, keepdims=True).clip(1e-300)


def read_correlations(R: Any, n_samples: int) -> Correlations:
    """Check a matrix of correlations or covariances, whole or one triangle of it."""
    if not is_whole(n_samples, MIN_SAMPLES):
        raise ValueError(f"The number of samples must be whole, at least {MIN_SAMPLES}; got {n_samples!r}.")
    values, names = _symmetric(_labelled(R))
    variances, decimals = values.diagonal(), _decimals(values)
    used = values.any(0)
    if used.sum() < 2 or (variances[used] <= 0).any():
        raise ValueError("The matrix needs two variables or more, with ones or variances on its diagonal.")
    is_covariance = not np.allclose(variances[used], 1, 0, TOLERANCE)
    if is_covariance and decimals and np.abs(np.tril(values, -1)).max() <= 1:
        raise ValueError(
            "The diagonal is not 1, but the rest may be correlations. If it holds reliabilities or standard "
            "deviations, set it to 1. If these are covariances, turn them into correlations."
        )
    deviations = np.sqrt(np.where(used, variances, 1))
    matrix = values / np.outer(deviations, deviations)
    if np.abs(matrix).max() > 1 + MOST_MOVED:
        raise ValueError(f"The correlation of {_worst(np.abs(matrix), names)} is not between -1 and 1.")
    loadings = _loadings(matrix, n_samples - 1)
    changes = np.abs(loadings @ loadings.T - matrix)
    if (moved := float(changes.max())) > MOST_MOVED:
        raise ValueError(
            f"No {n_samples:,} samples can have these correlations: that of {_worst(changes, names)} would "
            f"have to change by {moved:.2g}. Were there more samples, is a figure mistyped, or did each pair "
            "have samples of its own?"
        )
    require_memory(24 * n_samples * len(names), f"Standing in for {n_samples:,} samples")
    # Cosines are orthonormal, and all but the first are centred.
    samples = fft.idct(np.pad(loadings.T, ((1, 0), (0, 0))), n=n_samples, axis=0, norm="ortho")
    rounding = 10.0**-decimals / np.sqrt(12) / np.median(variances[used]) if decimals else 0
    record = GivenMatrix(is_covariance, decimals, moved * (moved > TOLERANCE))
    error = max(rounding, np.sqrt(np.mean(changes**2)))
    return Correlations(Data(samples, names, None), matrix, record, error)
