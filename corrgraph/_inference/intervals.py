"""Intervals for the correlations of selected pairs."""

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats


def _normal_scores(log_pvalues: Floats) -> Array:
    return -special.ndtri_exp(np.minimum(log_pvalues, 0) - np.log(2))


def efficiency(log_pvalues: Floats, gaussian: Array, usual: float = 1.0) -> Array:
    """The share of its samples that each pair's test counted, given what the Gaussian log p-value would be.

    A weak pair's p-value does not show that, so it gets the `usual` share.
    """
    own, plain = _normal_scores(log_pvalues), _normal_scores(gaussian)
    return np.where(plain > 2, np.minimum((own / np.maximum(plain, 2)) ** 2, 1), usual)


def selective_intervals(
    correlations: Floats, n_effective: Array, confidence: float, share_selected: float
) -> tuple[Array, Array]:
    """Fisher's intervals at Benjamini and Yekutieli's level, which holds on average over those reported."""
    reach = -special.ndtri((1 - confidence) * min(share_selected, 1) / 2)
    widths = reach / np.sqrt(np.maximum(n_effective - 3, 1e-9))
    centres = np.arctanh(np.clip(correlations, -1 + 1e-16, 1 - 1e-16))
    return np.tanh(centres - widths), np.tanh(centres + widths)
