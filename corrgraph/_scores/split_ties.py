"""Ties that arithmetic has split, as in Pearson residuals of counts or after a batch correction.

The zeros of a sparse variable then differ a little, by a function of each sample's depth or batch. Ranks
would magnify those differences into a pattern that all such variables share.
"""

import numpy as np

from corrgraph._base import Floats, Mask
from corrgraph._scores.ranks import normal_scores, shape_losses
from corrgraph._scores.units import as_mask, medians, standardise

CROWDED = 0.25  # the median deviation of a crowded variable, in standard deviations; a Gaussian one has 0.67
MOST_SEARCHED, MOST_ROWS = 500, 250  # variables and samples
FEWEST, MOST = 4, 64  # crowded variables that are examined
LEAST_SPLIT = 0.4  # the share of values that must differ from the median; any few values can be fitted
SMOOTH = 0.5  # an autocorrelation from which a few patterns may fit for that reason alone
CROWD = 4  # median deviations within which a value belongs to the crowd
ROUNDS = 8  # of fitting the patterns to the values that are near the last fit
# The `determinacy` that shows split ties. The calibration benchmark's reach 13 or more from 20 samples on.
# Skewed variables that correlate at 0.9 reach 6, and public expression data 3.
DETERMINED = 8
MISSHAPEN = 0.04  # the shape loss of a variable with about a quarter of zeros


def _crowded(values: Floats, present: Mask | None) -> Floats:
    """The most crowded variables, in median deviations from their medians, with NaN outside the crowd."""
    some = np.s_[:MOST_SEARCHED, :: values.shape[1] // MOST_ROWS + 1]
    seen = as_mask(values, present)[some].copy()
    standardise(units := values[some].copy(), seen)
    deviations = units - medians(units, seen)[:, None]
    scales = medians(np.abs(deviations), differ := seen & (deviations != 0))
    is_rough = np.einsum("ij,ij->i", units[:, 1:], units[:, :-1]) < SMOOTH
    is_crowded = (scales < CROWDED / np.sqrt(units.shape[1])) & (differ.mean(1) > LEAST_SPLIT)
    chosen = np.flatnonzero(is_crowded & is_rough)
    chosen = chosen[np.argsort(scales[chosen], kind="stable")[:MOST]]
    scaled = deviations[chosen] / scales[chosen, None]
    return np.where(seen[chosen] & (np.abs(scaled) < CROWD), scaled, np.nan)


def determinacy(values: Floats, present: Mask | None) -> float:
    """How many times smaller the deviations within the variables' crowds are beside a few shared patterns."""
    if len(crowds := _crowded(values, present)) < FEWEST:
        return 0
    counted, fitted, noise = np.abs(crowds) > 0, np.zeros(crowds.shape), 1.0
    for _ in range(ROUNDS):
        filled = np.where(np.abs(crowds - fitted) < CROWD * noise, crowds, fitted)
        axes = np.linalg.eigh(filled @ filled.T)[1][:, -max(min(crowds.shape) // 4, 1) :]
        fitted = axes @ (axes.T @ filled)
        residuals = np.abs(crowds - fitted)[counted]
        noise = max(float(np.median(residuals)), 1e-9)
    # Where values spread over many orders of magnitude, the smaller half is easy to fit.
    return float(np.quantile(np.abs(crowds[counted]), 0.75) / max(np.quantile(residuals, 0.75), 1e-9))


def split_tie_scores(values: Floats, present: Mask | None) -> tuple[Floats, Floats]:
    """As `normal_scores`, but misshapen variables keep their values, and have their shape loss as tie loss.

    They are clipped as Seurat clips residuals, at sqrt(n / 30) standard deviations, but at no fewer than 3.
    """
    units, tie_loss = normal_scores(values, present)
    standardise(clipped := values.copy(), present)
    largest = max(30**-0.5, 3 / np.sqrt(values.shape[1]))
    standardise(np.clip(clipped, -largest, largest, out=clipped), present)
    kept = (shape_loss := shape_losses(clipped, present)) >= MISSHAPEN
    units[kept], tie_loss[kept] = clipped[kept], shape_loss[kept]
    return units, tie_loss
