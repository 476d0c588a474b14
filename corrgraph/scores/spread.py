"""Evening out samples that are more spread out than others."""

import numpy as np

from corrgraph._base import Array

# Candidate slopes of log variance on the pattern, which has standard deviation 1.
SLOPES = np.sinh(np.linspace(-3, 3, 31)) / 4


def log_noise(units: Array) -> Array:
    """The log variance of what the other samples cannot predict of each sample, by ridge regression.

    A sample that is merely far out on a common factor is predictable, so it keeps its weight and the
    factor keeps its edges.
    """
    wide = units.shape[1] > len(units)
    gram = (units @ units.T if wide else units.T @ units).astype(float)
    ridge = np.trace(gram) / len(gram)
    inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
    leverage = ((inverse @ units) * units).sum(0) if wide else 1 - ridge * np.diag(inverse)
    variance = leverage / (1 - leverage)
    return np.log(variance + 0.02 * variance.mean())


def even_out(units: Array, present: Array | None, pattern: Array) -> Array:
    """Divide each row by its own fitted spread, whose log is proportional to `pattern`.

    Each variable takes the slope that its own values make likeliest, so one that does not share
    the pattern is left nearly as it was.
    """
    weights = np.exp(-np.outer(pattern, SLOPES))
    mask = np.ones((1, len(pattern))) if present is None else present.astype(float)
    totals = np.maximum(mask @ weights, 1e-300)
    means = units @ weights / totals
    squares = np.maximum(units**2 @ weights - means**2 * totals, 1e-300)
    loss = mask.sum(1, keepdims=True) * np.log(squares) + np.outer(mask @ pattern, SLOPES)
    best = loss.argmin(1)
    evened = units - means[np.arange(len(units)), best, None]
    evened *= np.sqrt(weights.T)[best]
    return evened if present is None else evened * present
