"""Testing a matrix against copies of itself in which an assumption holds.

The copies keep the correlations between variables, so common factors raise no alarm.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft

from corrgraph._base import Array

# (copies so far, z-score under which the answer is no, z-score over which it is yes)
STAGES = ((5, 1.5, 40.0), (12, 2.5, 12.0), (40, 4.5, 4.5))


def rotated(units: Array, rng: np.random.Generator) -> Array:
    """Mix the samples by a random rotation: Gaussian data keeps its law, and other data nears it."""
    n = units.shape[1]
    coefficients = fft.dct(units.take(rng.permutation(n), axis=1), norm="ortho", overwrite_x=True)
    coefficients *= rng.choice([-1, 1], n).astype(units.dtype)
    return fft.idct(coefficients, norm="ortho", overwrite_x=True)


def shuffled(units: Array, groups: Array, rng: np.random.Generator) -> Array:
    """Shuffle samples that are sorted by `groups` within those groups, all variables alike."""
    return units.take(np.argsort(groups + rng.random(len(groups))), axis=1)


def departs(statistics: Callable[[Array], Array], units: Array, surrogate: Callable[[Array], Array]) -> Array:
    """Which of the statistics are far larger on `units` than on its surrogates."""
    observed, draws = statistics(units), list[Array]()
    undecided, verdict = np.ones(len(observed), bool), np.zeros(len(observed), bool)
    for count, low, high in STAGES:
        while len(draws) < count:
            draws.append(statistics(surrogate(units)))
        z = (observed - np.mean(draws, axis=0)) / (np.std(draws, axis=0, ddof=1) + 1e-7)
        verdict |= undecided & (z > high)
        undecided &= (z > low) & (z <= high)
        if not undecided.any():
            break
    return verdict
