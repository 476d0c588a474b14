"""A Gaussian of common factors and sparse links, kept in a form that needs no dense matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse

from corrgraph._base import Floats
from corrgraph._memory import require_memory

SAMPLES_TO_A_PARENT, MOST_PARENTS = 10, 30
LEAST_LEFT = 1e-8  # of a variable's variance, so that copies leave the covariance positive definite


def _whitener(residuals: Floats, links: sparse.csr_array, dof: int) -> sparse.csr_array:
    """The matrix that turns residuals, a variable to a row, into independent ones of variance 1.

    Each variable is regressed on its *parents*: its strongest neighbours among the better connected. The
    matrix is triangular in that order, so any graph gives a positive definite covariance.
    """
    standing = np.argsort(np.argsort(-links.sum(1), kind="stable"))
    most, n = np.clip(dof // SAMPLES_TO_A_PARENT, 1, MOST_PARENTS), residuals.shape[1]
    weights, columns = [], []
    for j, own in enumerate(residuals):
        row = slice(links.indptr[j], links.indptr[j + 1])
        neighbours = links.indices[row][np.argsort(-links.data[row])]
        parents = neighbours[standing[neighbours] < standing[j]][:most]
        given = residuals[parents]
        slopes = np.linalg.solve(given @ given.T + LEAST_LEFT * np.eye(len(given)), given @ own)
        # Once for the variance that fitting took away, and once for what its errors add to new rows.
        variance = np.sum((own - slopes @ given) ** 2) * ((n - 1) / (dof - len(parents))) ** 2
        variance = max(variance, LEAST_LEFT) if own.any() else 1  # a constant has only its `scale`
        weights.append(np.append(1, -slopes) / np.sqrt(variance))
        columns.append(np.append(j, parents))
    starts = np.cumsum([0, *map(len, columns)])
    return sparse.csr_array((np.concatenate(weights), np.concatenate(columns), starts), links.shape)


def _require_room(p: int) -> None:
    require_memory(32 * p**2, f"A dense matrix of {p:,} variables", "score and pvalues need none.")


@dataclass(frozen=True, eq=False)
class FactorGaussian:
    """In units of `scale`, the covariance is ``L L' + inv(A' A)``, and its inverse is ``A' A - C C'``."""

    location: Floats
    scale: Floats
    loadings: Floats  # L, variables x factors
    whitener: sparse.csr_array  # A
    correction: Floats  # C, by Woodbury's identity
    log_determinant: float

    @classmethod
    def of(
        cls, location: Floats, scale: Floats, units: Floats, factors: Floats, links: sparse.csr_array
    ) -> Self:
        """`units` has a unit vector for each variable, `factors` is orthonormal, and `links` holds |r|."""
        (n, k), loadings = factors.shape, units @ factors
        whitener = _whitener(units - loadings @ factors.T, links, n - 1 - k)
        whitened = whitener @ loadings
        root = linalg.cholesky(np.eye(k) + whitened.T @ whitened, lower=True)
        correction = whitener.T @ linalg.solve_triangular(root, whitened.T, lower=True).T
        log_root = np.log(root.diagonal()).sum() + np.log(scale / whitener.diagonal()).sum()
        return cls(location, scale, loadings, whitener, correction, 2 * log_root)

    @cached_property
    def covariance(self) -> Floats:
        _require_room(len(self.scale))
        root = np.hstack([self.loadings, np.linalg.inv(self.whitener.toarray())]) * self.scale[:, None]
        return root @ root.T

    @cached_property
    def precision(self) -> Floats:
        _require_room(len(self.scale))
        inverse = (self.whitener.T @ self.whitener).toarray() - self.correction @ self.correction.T
        return inverse / np.outer(self.scale, self.scale)

    def _solved(self, values: Floats) -> tuple[Floats, Floats]:
        """The rows in units of `scale`, and their products with the precision."""
        rows = (values - self.location) / self.scale
        return rows, rows @ self.whitener.T @ self.whitener - rows @ self.correction @ self.correction.T

    def distances(self, values: Floats) -> Floats:
        """Each row's squared Mahalanobis distance."""
        return np.maximum(np.einsum("ij,ij->i", *self._solved(values)), 0)

    def log_likelihood(self, values: Floats) -> float:
        """The mean of the rows'."""
        constant = self.log_determinant + len(self.scale) * np.log(2 * np.pi)
        return -float(constant + self.distances(values).mean()) / 2

    def deviations(self, values: Floats) -> Floats:
        """How many standard deviations each value lies above what the rest of its row predicts."""
        precisions = (self.whitener**2).sum(0) - (self.correction**2).sum(1)
        return self._solved(values)[1] / np.sqrt(precisions)
