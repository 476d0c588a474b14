"""All of a series' own jumps in level, by binary segmentation.

Jumps that stay in are noise of which one condition may have more, which weakens its correlations.
"""

import numpy as np

from corrgraph._adjust.level_shifts import filtered_squares, log_unexplained
from corrgraph._base import Floats, Mask
from corrgraph._scores.covariates import orthonormal_basis, residualise

PATIENCE = 5  # further cuts that are tried, since an autoregression hides one jump among several
SHORTEST = 3  # samples between two jumps


def remove_jumps(units: Floats, present: Mask, common: Floats) -> Mask:
    """Take the jumps out of centred rows, in place, and return which rows had any.

    They count if neither a straight line, nor a row's own memory, nor the `common` filter explains them.
    """
    rows, level, best = np.arange(len(units)), units.copy(), units.copy()
    count = np.cumsum(present, axis=1)
    start, stop = np.zeros_like(count), np.repeat(count[:, -1:], count.shape[1], axis=1)  # of each stretch
    # The penalties are those of the BIC, in which the place of a jump counts for two parameters.
    n, n_jumps = units.shape[1], np.zeros(len(units), int)
    residualise(straight := units.copy(), present, orthonormal_basis(np.arange(n)[:, None]))
    slope = np.einsum("ij,ij->i", straight, units)[:, None] * straight
    least = np.minimum(log_unexplained(units, present), log_unexplained(slope, present) + np.log(n))
    for cuts in range(1, n // (2 * SHORTEST)):
        sums, early, late = np.cumsum(level, axis=1), count - start, stop - count
        gains = sums**2 * (early + late) / np.maximum(early * late, 1) * (np.minimum(early, late) >= SHORTEST)
        place = gains.argmax(1)[:, None]
        total, cut, low, high = (np.take_along_axis(part, place, 1) for part in (sums, count, start, stop))
        inside = (start == low) & (stop == high) & (gains.max(1, keepdims=True) > 0)
        before, after = inside & (count <= cut), inside & (count > cut)
        level -= total * present[rows] * (before / np.maximum(cut - low, 1) - after / np.maximum(high - cut, 1))
        start, stop = np.where(after, cut, start), np.where(before, cut, stop)
        cost = log_unexplained(level, present[rows]) + 3 * np.log(n) * cuts
        better = cost < least[rows]
        best[rows[better]], least[rows[better]], n_jumps[rows[better]] = level[better], cost[better], cuts
        going = cuts - n_jumps[rows] < PATIENCE
        rows, level, count, start, stop = (part[going] for part in (rows, level, count, start, stop))
        if not len(rows):
            break
    # In a very smooth series, a false jump would drown all the innovations.
    found = n_jumps > 0
    with_jumps, steady = (filtered_squares(own[found], present[found], common) for own in (units, best))
    found[found] = steady < with_jumps
    units[found] = best[found]
    return found
