"""Allowing for the number of pairs tested, in p-values and in intervals. The p-values are in logs."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats

CERTAIN = float(np.log(40))  # at this log rate, a false finding is certain to float64


def log_rate(alpha: float) -> float:
    """Log of the Poisson rate of false findings at which the chance of any is `alpha`."""
    return float(np.log(-np.log1p(-alpha)))


def log_chance_of_any(log_rates: Floats) -> Array:
    """Log of 1 - exp(-rate)."""
    clipped = np.clip(log_rates, -40, 40)
    return np.where(log_rates < -40, log_rates, np.log(-np.expm1(-np.exp(clipped))))


def familywise_level(alpha: float, n_tests: float) -> float:
    """The log p-value at which the chance of any false edge is `alpha`."""
    return min(log_rate(alpha) - np.log(n_tests), np.log(alpha))


def familywise(log_pvalues: Floats, n_tests: float) -> Array:
    """The chance that noise alone gives any pair as significant as each of these."""
    return np.maximum(log_chance_of_any(log_pvalues + np.log(n_tests)), log_pvalues)


def fdr_level(alpha: float, n_kept: float, n_tests: float) -> float:
    """The log p-value that Benjamini-Hochberg asks of a pair when it keeps `n_kept` of them."""
    return float(np.log(alpha * max(n_kept, 1) / n_tests))


def benjamini_hochberg(log_pvalues: Floats, n_tests: float) -> Array:
    """Adjusted p-values of the smallest few of `n_tests` p-values. Leaving others out only raises them."""
    order = np.argsort(log_pvalues)
    scaled = log_pvalues[order] + np.log(n_tests / np.arange(1, len(order) + 1))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 0)
    return adjusted


def significance(log_pvalues: Floats) -> Array:
    """Minus log10 of the p-values."""
    return np.abs(log_pvalues) / np.log(10)


def sidak_level(alpha: float, n_parts: float) -> float:
    """The error rate for each of several parts at which the whole has `alpha`."""
    return float(-np.expm1(np.log1p(-alpha) / n_parts))


def sidak_adjusted(log_pvalues: Floats, n_parts: float | Floats) -> Array:
    """The log p-values of one part, adjusted for there being several."""
    with np.errstate(divide="ignore"):
        rates = np.where(log_pvalues < -30, log_pvalues, np.log(-np.log1p(-np.exp(log_pvalues))))
    return log_chance_of_any(rates + np.log(n_parts))


@dataclass(frozen=True, eq=False)
class RateCurve:
    """The expected number of false findings against the level of the edge test, both in logs."""

    log_levels: Floats  # rising
    log_rates: Floats
    slope: float  # below the first level

    @classmethod
    def power(cls, log_count: float, n_edges: float) -> "RateCurve":
        """The curve for exp(`log_count`) possible findings, each with `n_edges` independent edges."""
        return cls(np.zeros(1), np.array([log_count], float), float(n_edges))

    def log_rate(self, log_levels: Floats) -> Floats:
        below = np.minimum(log_levels - self.log_levels[0], 0)
        return np.interp(log_levels, self.log_levels, self.log_rates) + self.slope * below

    def log_level(self, log_rate: float) -> float:
        below = min(log_rate - self.log_rates[0], 0)
        return float(np.interp(log_rate, self.log_rates, self.log_levels) + below / self.slope)

    def log_pvalues(self, log_levels: Floats) -> Floats:
        """The family-wise log p-values of findings, from those of the weakest links that they need."""
        return np.where(log_levels < 0, log_chance_of_any(self.log_rate(log_levels)), 0)

    def edge_level(self, alpha: float) -> float:
        """The level at which the chance of any false finding is `alpha`."""
        return min(self.log_level(log_rate(alpha)), float(np.log(alpha)))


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
