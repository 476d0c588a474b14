"""Allowing for the number of pairs tested. Everything is in logs."""

import numpy as np

from corrgraph._base import Array


def log_rate(alpha: float) -> float:
    """Log of the Poisson rate of false findings at which the chance of any is `alpha`."""
    return float(np.log(-np.log1p(-alpha)))


def log_chance_of_any(log_rates: Array) -> Array:
    """Log of 1 - exp(-rate)."""
    clipped = np.clip(log_rates, -40, 40)
    return np.where(log_rates < -40, log_rates, np.log(-np.expm1(-np.exp(clipped))))


def familywise_level(alpha: float, n_tests: float) -> float:
    """The log p-value at which the chance of any false edge is `alpha`."""
    return min(log_rate(alpha) - np.log(n_tests), np.log(alpha))


def familywise(log_pvalues: Array, n_tests: float) -> Array:
    """The chance that noise alone gives any pair as significant as each of these."""
    return np.maximum(log_chance_of_any(log_pvalues + np.log(n_tests)), log_pvalues)


def fdr_level(alpha: float, n_kept: int, n_tests: float) -> float:
    """The log p-value that Benjamini-Hochberg asks of a pair when it keeps `n_kept` of them."""
    return float(np.log(alpha * max(n_kept, 1) / n_tests))


def benjamini_hochberg(log_pvalues: Array, n_tests: float) -> Array:
    """Adjusted p-values of the smallest few of `n_tests` p-values. Leaving others out only raises them."""
    order = np.argsort(log_pvalues)
    scaled = log_pvalues[order] + np.log(n_tests / np.arange(1, len(order) + 1))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 0)
    return adjusted


def significance(log_pvalues: Array) -> Array:
    """Minus log10 of the p-values."""
    return np.abs(log_pvalues) / np.log(10)
