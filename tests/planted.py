"""Data with planted modules."""

import numpy as np


def modular(n, strengths, rng, size=15):
    """Modules of `size` variables, each with one of the `strengths` as the correlation of its members."""
    r = np.repeat(strengths, size)
    factors = np.repeat(rng.normal(size=(n, len(strengths))), size, 1)
    return np.sqrt(r) * factors + np.sqrt(1 - r) * rng.normal(size=(n, len(r)))
