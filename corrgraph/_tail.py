"""The null tail of a Gaussian correlation and its inverse, in logs so that nothing underflows."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from corrgraph._base import Array, Floats, compiled


@compiled
def _beta_fraction(a: float, b: float, x: float) -> float:
    """The continued fraction of the incomplete beta function, by Lentz's method."""
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    value = d
    for m in range(1, 10_000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1 + term / c, 1 / (1 + term * d)
            value *= c * d
        if abs(c * d - 1) < 1e-14:
            break
    return value


@compiled
def _log_beta_tail(a: float, b: float, x: float, rest: float, log_beta: float) -> float:
    """Log of the regularised incomplete beta function. `rest` is 1 - x, with the digits that x has lost."""
    lead = a * (math.log1p(-rest) if rest < 0.25 else math.log(x)) + b * math.log(rest) - log_beta
    if x < (a + 1) / (a + b + 2):
        return lead + math.log(_beta_fraction(a, b, x) / a)
    return math.log1p(-math.exp(lead) * _beta_fraction(b, a, rest) / b)


@compiled
def _log_tails(correlations: Floats, counts: Array, out: Array) -> None:
    last, log_beta = 0.0, 0.0
    for k in range(len(out)):
        r, a = min(abs(correlations[k]), 1.0), counts[k] / 2 - 1
        if a != last and a > 0:
            last, log_beta = a, math.lgamma(a) + math.lgamma(0.5) - math.lgamma(a + 0.5)
        out[k] = 0.0 if a <= 0 or r == 0 else _log_beta_tail(a, 0.5, (1 - r) * (1 + r), r * r, log_beta)


@compiled
def _bisect(levels: Array, counts: Array, out: Array) -> None:
    middle, tail = np.empty(1), np.empty(1)
    for k in range(len(out)):
        low, high = 0.0, 1.0
        for _ in range(56):
            middle[0] = (low + high) / 2
            _log_tails(middle, counts[k : k + 1], tail)
            low, high = (low, middle[0]) if tail[0] <= levels[k] else (middle[0], high)
        out[k] = high


@compiled
def log_beta_tail(x: Array, a: float, b: float) -> Array:
    """`_log_beta_tail` for each x."""
    out, log_beta = np.zeros(len(x)), math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    for k in np.flatnonzero(x < 1):
        out[k] = _log_beta_tail(a, b, x[k], 1 - x[k], log_beta)
    return out


def _broadcast(loop: Callable[[Array, Array, Array], None], first: ArrayLike, second: ArrayLike) -> Array:
    inputs = np.broadcast_arrays(first, second)
    out = np.empty(inputs[0].shape)
    loop(np.array(inputs[0], dtype=float).ravel(), np.array(inputs[1], dtype=float).ravel(), out.reshape(-1))
    return out


def log_tail(correlation: ArrayLike, n_samples: ArrayLike) -> Array:
    """Log of the chance that an independent Gaussian pair has a correlation at least this large."""
    return _broadcast(_log_tails, correlation, n_samples)


def tail_threshold(log_level: ArrayLike, n_samples: ArrayLike) -> Array:
    """The smallest correlation whose `log_tail` is at most `log_level`."""
    return _broadcast(_bisect, log_level, n_samples)
