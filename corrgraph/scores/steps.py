"""Removing a jump in level, which an autoregression would only smear over the samples after it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from corrgraph._base import Array
from corrgraph.scores.serial import whiten

LAGS = 2
SHORTEST = 5  # samples on either side; fewer are outliers
WORTH_A_STEP = 10  # what it must add to twice the log likelihood, since its place was chosen too


def _log_unexplained(rows: Array, present: Array) -> Array:
    """Minus twice the log likelihood of each row's autoregression, over its stretches without a gap."""
    whole = sliding_window_view(present, LAGS + 1, axis=1).all(2, keepdims=True)
    lagged = sliding_window_view(rows, LAGS + 1, axis=1) * whole
    precision = np.linalg.inv(lagged.mT @ lagged + 1e-12 * np.eye(LAGS + 1))
    return -np.maximum(whole.sum((1, 2)) - 3 * LAGS, 0) * np.log(precision[:, -1, -1])


def remove_step(units: Array, present: Array, common: Array) -> Array:
    """Take each centred row's largest step out, in place, and return which rows had one.

    A step counts if neither the row's own memory nor the `common` filter explains it.
    """
    total, count = present.sum(1, keepdims=True), np.cumsum(present, axis=1)
    sums = np.cumsum(units, axis=1)
    last = (sums**2 / np.maximum(count * (total - count), 1)).argmax(1)[:, None]
    early, its_sum = (np.take_along_axis(values, last, 1) for values in (count, sums))
    means = np.where(count <= early, its_sum / np.maximum(early, 1), -its_sum / np.maximum(total - early, 1))
    level = (units - means) * present
    found = _log_unexplained(units, present) - _log_unexplained(level, present) > WORTH_A_STEP
    found &= np.minimum(early, total - early)[:, 0] >= SHORTEST
    # In a very smooth series, a false step would drown all the innovations.
    runs = np.zeros(units.shape[1], int)
    stepped, steady = (
        whiten(rows[found], present[found], runs, common, own=False) for rows in (units, level)
    )
    found[found] = (steady**2).sum(1) < (stepped**2).sum(1)
    units[found] = level[found]
    return found
