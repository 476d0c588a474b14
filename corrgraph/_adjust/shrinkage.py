"""Empirical Bayes estimates of a parameter that each variable has.

One variable pins its own parameter down poorly, and thousands show its distribution well. So the prior is
Kiefer and Wolfowitz's nonparametric maximum likelihood estimate on a grid, and each variable takes its
posterior mean. Variables that agree then share one value, and those without a fault are left alone.
"""

from dataclasses import dataclass

import numpy as np

from corrgraph._base import Array, Floats

EM_ROUNDS = 60


def _likelihoods(log_likelihoods: Floats) -> Array:
    shifted = (log_likelihoods - log_likelihoods.max(1, keepdims=True)).astype(np.float32)
    return np.exp(np.maximum(shifted, -40, out=shifted), out=shifted)  # subnormal numbers are slow


@dataclass(frozen=True, eq=False)
class Prior:
    """Weights on a grid of values."""

    grid: Array
    weights: Array

    @classmethod
    def fit(cls, grid: Array, log_likelihoods: Floats, counts: Array | None = None) -> "Prior":
        """`log_likelihoods` has a row for each sampled variable, and a column for each value.

        `counts` says how many variables each row stands for.
        """
        likelihoods = _likelihoods(log_likelihoods)
        counts = np.ones(len(likelihoods), np.float32) if counts is None else counts.astype(np.float32)
        count = counts.sum()
        # EM is slow to form a peak, so it starts with one.
        weights = np.full(len(grid), 0.2 / len(grid), np.float32)
        weights[np.argmax(counts @ np.log(likelihoods + 1 / count))] += 0.8
        for _ in range(EM_ROUNDS):
            weights *= counts / (likelihoods @ weights) @ likelihoods / count
            # One imagined variable, spread over the grid, leaves room for kinds that the sample missed.
            weights = (weights * count + 1 / len(grid)) / (count + 1)
        return cls(grid, weights.astype(float))

    def posterior(self, log_likelihoods: Floats) -> tuple[Array, Array]:
        """Each variable's posterior mean and variance."""
        moments = self.weights[:, None] * self.grid[:, None] ** np.arange(3)
        total, first, second = (_likelihoods(log_likelihoods) @ moments).T
        return first / total, np.maximum(second / total - (first / total) ** 2, 0)
