"""Canonical correlations, and Wilks' test of them all."""

import numpy as np

from corrgraph._base import Floats, compiled_sums
from corrgraph._tail import log_beta_tail

SQUARINGS = 30


@compiled_sums
def _gram(cross: Floats, gram: Floats) -> None:
    for a in range(len(gram)):
        for b in range(a + 1):
            total = 0.0
            for k in range(cross.shape[1]):
                total += cross[a, k] * cross[b, k]
            gram[a, b] = gram[b, a] = total


@compiled_sums
def wilks_lambda(crosses: Floats) -> Floats:
    """For each matrix M of products between two orthonormal sets, the determinant of I - MM'."""
    size = crosses.shape[1]
    out, gram = np.ones(len(crosses)), np.empty((size, size))
    for c in range(len(crosses)):
        _gram(crosses[c], gram)
        for a in range(size):
            pivot = max(1 - gram[a, a], 1e-16)
            out[c] *= pivot
            for b in range(a + 1, size):
                for k in range(a + 1, b + 1):
                    gram[b, k] += gram[b, a] * gram[k, a] / pivot
    return out


@compiled_sums
def first_correlations(crosses: Floats) -> Floats:
    """Each matrix's largest singular value. Squaring MM' until it has rank one is far quicker than LAPACK."""
    size = crosses.shape[1]
    out, gram, power, square = (
        np.empty(len(crosses)),
        np.empty((size, size)),
        np.empty((size, size)),
        np.empty((size, size)),
    )
    for c in range(len(crosses)):
        _gram(crosses[c], gram)
        _gram(gram, square)
        for step in range(SQUARINGS):
            trace, out[c] = 1e-300, 0.0
            for a in range(size):
                trace += square[a, a]
            for a in range(size):
                for b in range(size):
                    power[a, b] = square[a, b] / trace
                    out[c] += power[a, b] * gram[a, b]
            if step and trace > 1 - 1e-5:
                break
            _gram(power, square)
    return np.sqrt(np.minimum(out, 1.0))


def log_pvalues(lambdas: Floats, dof: float, ranks: tuple[int, int]) -> Floats:
    """Rao's F approximation, which is exact where either node has one or two channels."""
    product, squares = ranks[0] * ranks[1], ranks[0] ** 2 + ranks[1] ** 2
    root = np.sqrt((product**2 - 4) / (squares - 5)) if squares > 5 else 1.0
    error_dof = (dof - (sum(ranks) + 1) / 2) * root - (product - 2) / 2
    if error_dof <= 0:
        return np.zeros(len(lambdas))
    return log_beta_tail(np.maximum(lambdas, 1e-300) ** (1 / root), error_dof / 2, product / 2)


def largest_lambda(log_level: float, dof: float, ranks: tuple[int, int]) -> float:
    """A value of lambda above which no pair reaches this level."""
    lambdas = np.exp(-np.geomspace(1e-7, 600, 1500))
    return float(lambdas[max((log_pvalues(lambdas, dof, ranks) > log_level).sum() - 1, 0)])
