"""Undetected values that were imputed by a floor which differs from sample to sample.

Half a variable's minimum becomes such a floor once the samples are normalised, and each sample's own minimum
is one already. All variables that are often undetected then follow the floor, and so each other. Their values
at the floor are a level of the variable plus a level of the sample, so differences between samples repeat.
"""

from typing import NamedTuple

import numpy as np

from corrgraph._base import Array, Floats, Mask
from corrgraph._memory import require_memory
from corrgraph._scores.matrix import VALUES_AT_ONCE

PROBED_PAIRS, PROBED_VARIABLES = 5, 2000
# Values agree within one of these shares of a usual difference: two decimals of a log, or all digits.
TOLERANCES = (2e-2, 1e-3)
FEWEST = 4  # values that must agree
FAR = 25  # tolerances, by which detected values lie above the floor


def _commonest(values: Floats, tolerance: float) -> tuple[float, int, int]:
    """The value with which most others agree, their number, and the most that agree with another."""
    ordered = np.sort(values[np.isfinite(values)])
    counts = np.searchsorted(ordered, ordered + tolerance, "right") - np.arange(len(ordered))
    if not len(counts):
        return np.nan, 0, 0
    value = ordered[counts.argmax() + counts.max() // 2]
    return value, counts.max(), counts.max(initial=0, where=np.abs(ordered - value) > 2 * tolerance)


class Floor(NamedTuple):
    levels: Floats  # of each sample; NaN where it shows none
    tolerance: float

    def heights(self, values: Floats) -> Floats:
        """How many tolerances each value lies above its variable's floor."""
        above = values - self.levels[:, None]
        return (above - np.fmin.reduce(above)) / self.tolerance


def _find_floor(values: Array, scale: np.ufunc, share: float) -> Floor | None:
    rows = np.linspace(0, len(values) - 1, PROBED_PAIRS + 1).astype(int)
    differences = np.diff(scale(values[rows], dtype=float), axis=0)
    if not len(sizes := np.abs(differences[np.isfinite(differences) & (differences != 0)])):
        return None
    tolerance = share * float(np.median(sizes))
    value, count, rival = np.transpose([_commonest(own, tolerance) for own in differences])
    # Plain ties repeat a difference of zero, and rounding repeats all its steps about as often.
    is_clear = (count >= 2 * rival + FEWEST) & (np.abs(value) > tolerance)
    if is_clear.mean() < 0.5:
        return None
    k = np.argmax(count * is_clear)
    undetected = scale(values[:, np.abs(differences[k] - value[k]) <= tolerance], dtype=float)
    level, count, rival = np.transpose(
        [_commonest(row, tolerance) for row in undetected - undetected[rows[k]]]
    )
    heights = (floor := Floor(np.where(count > rival, level, np.nan), tolerance)).heights(undetected)
    # Near copies of one variable repeat their differences too, but stray to both sides or to none.
    rest_on_it = (heights[rows[k]] <= 2) & (heights > FAR).any(0)
    is_continuous = 2 * len(np.unique(floor.levels)) > len(values)  # unlike ratings that follow a factor
    return floor if rest_on_it.mean() > 2 / 3 and is_continuous else None


@np.errstate(all="ignore")  # values may be infinite, or too low for a log
def at_floor(values: Array) -> tuple[Mask, Floats] | None:
    """Which values lie at a floor that differs by sample, and its levels. None if there is no such floor."""
    step = max(values.shape[1] // PROBED_VARIABLES, values.size // VALUES_AT_ONCE) + 1
    some = values[:, ::step]
    for scale in (np.positive, np.log):
        for share in TOLERANCES:
            if (floor := _find_floor(some, scale, share)) and not (scale is np.log and (some <= 0).any()):
                require_memory(30 * values.size, "Finding the imputed values")
                lowest = floor.heights(scale(values, dtype=float)) <= 2
                levels = np.nan_to_num(floor.levels, nan=float(np.nanmin(floor.levels)))  # too low to show
                return lowest & (lowest.sum(0) >= FEWEST), levels
    return None
