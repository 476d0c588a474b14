"""Ties that arithmetic has split, as in Pearson residuals of counts or after a batch correction.

The zeros of a sparse variable then differ a little, by a function of each sample's depth or batch. Ranks
would magnify those differences into a pattern that all such variables share.
"""

import numpy as np

from corrgraph._base import Floats, Mask
from corrgraph._scores.ranks import normal_scores, shape_losses
from corrgraph._scores.units import as_mask, medians, standardise

CROWDED = 0.25  # the median deviation of a crowded variable, in standard deviations; a Gaussian one has 0.67
MOST_SEARCHED, MOST_ROWS = 500, 500  # variables and samples
FEWEST, MOST = 4, 64  # crowded variables that are examined
CROWD = 4  # median deviations within which a value belongs to the crowd
ROUNDS = 4  # of fitting the patterns, and filling in the values outside the crowds
# The `determinacy` that shows split ties. Those of the calibration benchmark reach 25 or more, and skewed
# variables that correlate at 0.9 reach 7.
DETERMINED = 10
MISSHAPEN = 0.04  # the shape loss of a variable with about a quarter of zeros


def determinacy(values: Floats, present: Mask | None) -> float:
    """How many times smaller the deviations within the variables' crowds are beside a few shared patterns."""
    some = np.s_[:MOST_SEARCHED, :: values.shape[1] // MOST_ROWS + 1]
    seen = as_mask(values, present)[some].copy()
    standardise(deviations := values[some].copy(), seen)
    deviations -= medians(deviations, seen)[:, None]
    scales = medians(np.abs(deviations), seen & (deviations != 0))
    crowded = np.flatnonzero(scales < CROWDED / np.sqrt(deviations.shape[1]))[:MOST]
    if len(crowded) < FEWEST:
        return 0
    scaled = deviations[crowded] / scales[crowded, None]
    inside, fitted = seen[crowded] & (np.abs(scaled) < CROWD), np.zeros(scaled.shape)
    for _ in range(ROUNDS):
        filled = np.where(inside, scaled, fitted)
        axes = np.linalg.eigh(filled @ filled.T)[1][:, -max(min(scaled.shape) // 4, 1) :]
        fitted = axes @ (axes.T @ filled)
    return float(1 / max(np.median(np.abs(scaled - fitted)[inside & (scaled != 0)]), 1e-9))


def split_tie_scores(values: Floats, present: Mask | None) -> tuple[Floats, Floats]:
    """As `normal_scores`, but misshapen variables keep their values, and have their shape loss as tie loss.

    They are clipped as Seurat clips residuals, at sqrt(n / 30) standard deviations, but at no fewer than 3.
    """
    units, tie_loss = normal_scores(values, present)
    standardise(clipped := values.copy(), present)
    largest = max(30**-0.5, 3 / np.sqrt(values.shape[1]))
    standardise(np.clip(clipped, -largest, largest, out=clipped), present)
    kept = (shape_loss := shape_losses(clipped, present)[0]) >= MISSHAPEN
    units[kept], tie_loss[kept] = clipped[kept], shape_loss[kept]
    return units, tie_loss
