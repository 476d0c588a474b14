"""Centring and scaling to unit length, plain or robust."""

from functools import reduce

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask, compiled_sums
from corrgraph._workers import ONE_THREAD, Workers

GRAM_WORK = 5e8  # multiplications that are worth a thread
MOST_GRAMS = 4  # parts of one Gram matrix; adding up more would cost what they save
# Values that agree to this share of their size differ by rounding alone.
FLAT = 2.0**-51


def as_mask(values: Array, present: Mask | None) -> Mask:
    """`present` as an array, also for complete data."""
    return np.ones(values.shape, bool) if present is None else present


def count_present(values: Array, present: Mask | None) -> Indices:
    """Each row's number of samples."""
    return np.full(len(values), values.shape[1]) if present is None else present.sum(1)


@compiled_sums
def _standardise(values: Array, varies: Array) -> None:
    n = values.shape[1]
    for i in range(len(values)):
        origin, total, squares = values[i, 0], 0.0, 0.0
        for k in range(n):  # subtracting one of the values first keeps the digits under a large offset
            values[i, k] -= origin
            total += values[i, k]
        mean = total / n
        for k in range(n):
            values[i, k] -= mean
            squares += values[i, k] ** 2
        if not 1e-280 < squares < 1e280:  # rescale rows whose squares would overflow or vanish
            size, squares = 1e-300, 0.0
            for k in range(n):
                size = max(size, abs(values[i, k]))
            origin /= size
            for k in range(n):
                values[i, k] /= size
                squares += values[i, k] ** 2
        varies[i] = np.sqrt(squares / n) > FLAT * abs(origin)
        factor = 1 / np.sqrt(squares) if varies[i] else 0.0
        for k in range(n):
            values[i, k] *= factor


@compiled_sums
def _fill_with_means(values: Array, present: Mask) -> None:
    """A gap that holds its row's mean changes neither the mean nor the centred length."""
    for i in range(len(values)):
        origin, total, count = values[i, present[i].argmax()], 0.0, 0
        for k in range(values.shape[1]):
            total += (values[i, k] - origin) * present[i, k]
            count += present[i, k]
        mean = origin + total / max(count, 1)
        for k in range(values.shape[1]):
            values[i, k] = values[i, k] if present[i, k] else mean


def standardise(values: Array, present: Mask | None = None) -> Array:
    """Centre each row and scale it to length 1, in place. Return which rows vary; the rest become zero."""
    varies = np.empty(len(values), bool)
    if present is not None:
        _fill_with_means(values, present)
    _standardise(values, varies)
    if present is not None:
        values *= present
    return varies


def unit_rows(rows: Array) -> Array:
    """A copy whose rows have length 1, or 0. Unlike `standardise`, this does not centre them."""
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-30)[:, None]


def smaller_gram(rows: Array, workers: Workers = ONE_THREAD) -> Array:
    """The products of the rows or of the columns, whichever are fewer. Both have the same eigenvalues."""
    tall = rows.T if len(rows) < rows.shape[1] else rows
    pieces = np.array_split(tall, int(np.clip(tall.size * tall.shape[1] // GRAM_WORK, 1, MOST_GRAMS)))
    return reduce(np.add, workers.each(lambda piece: piece.T @ piece, pieces, "Examining"))


def medians(values: Array, present: Mask | None = None) -> Array:
    """Each row's median. A vectorised sort is several times as quick as NumPy's own median."""
    counts = np.maximum(count_present(values, present), 1)
    filled = values if present is None else np.where(present, values, np.finfo(float).max)
    ordered, rows = np.sort(np.ascontiguousarray(filled), axis=1), np.arange(len(values))
    return ordered[rows, (counts - 1) // 2] / 2 + ordered[rows, counts // 2] / 2


def biweight_units(units: Floats, present: Mask | None) -> Array:
    """Unit vectors whose dot products are biweight midcorrelations.

    A row with no median absolute deviation keeps its Pearson scores, as in WGCNA.
    """
    deviations = (units - medians(units, present)[:, None]) * (True if present is None else present)
    reach = 9 * medians(np.abs(deviations), present)[:, None]
    distance = np.minimum(np.abs(deviations) / np.where(reach > 0, reach, np.inf), 1)
    return unit_rows(np.where(reach > 0, distance * np.sign(deviations) * (1 - distance**2) ** 2, units))
