"""Removing a jump in level, which an autoregression would only smear over the samples after it."""

import numpy as np

from corrgraph._base import Array

WORTH_A_STEP = 12  # what it must add to twice the log likelihood, since its place was chosen too


def _unexplained(rows: Array) -> Array:
    """The squares that each row's first-order autoregression leaves."""
    ahead, behind = rows[:, 1:], rows[:, :-1]
    cross, power = np.einsum("ij,ij->i", ahead, behind), np.einsum("ij,ij->i", behind, behind)
    return np.einsum("ij,ij->i", ahead, ahead) - cross**2 / (power + 1e-300) + 1e-30


def remove_step(units: Array, present: Array) -> Array:
    """Take each centred row's largest step out, in place, where memory cannot explain it. Return where."""
    total, count = present.sum(1, keepdims=True), np.cumsum(present, axis=1)
    sums = np.cumsum(units, axis=1)
    last = (sums**2 / np.maximum(count * (total - count), 1)).argmax(1)[:, None]
    early, its_sum = (np.take_along_axis(values, last, 1) for values in (count, sums))
    means = np.where(count <= early, its_sum / np.maximum(early, 1), -its_sum / np.maximum(total - early, 1))
    level = (units - means) * present
    found = total[:, 0] * np.log(_unexplained(units) / _unexplained(level)) > WORTH_A_STEP
    units[found] = level[found]
    return found
