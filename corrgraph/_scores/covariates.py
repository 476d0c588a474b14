"""Least squares residuals of many variables at once, also with gaps, and principal components."""

from collections.abc import Iterable
from functools import reduce

import numpy as np
from scipy import linalg

from corrgraph._base import Array, Floats, Indices, Mask, compiled_sums
from corrgraph._scores.units import standardise

# A residual shorter than this is rounding error: the covariates explain the variable in full.
NOTHING_LEFT = 1e-5


def orthonormal_basis(columns: Array) -> Array:
    """An orthonormal basis (samples x rank) of the centred columns."""
    units = np.array(columns.T, dtype=float, order="C")
    standardise(units)
    basis, sizes, _ = np.linalg.svd(units.T, full_matrices=False)
    return basis[:, sizes > 1e-7]


@compiled_sums
def _factorise(design: Floats, whole: Floats, gaps: Indices, factor: Floats) -> None:
    """The Cholesky factor of the regressors' cross products: the `whole` ones, less those in the gaps.

    A regressor that is collinear with earlier ones there gets an infinite pivot, so its coefficient is 0.
    """
    lost = np.empty((len(design), len(gaps)))
    for a in range(len(design)):
        for t in range(len(gaps)):
            lost[a, t] = design[a, np.uint64(gaps[t])]
        for b in range(a + 1):
            value = whole[a, b]
            for t in range(len(gaps)):
                value -= lost[a, t] * lost[b, t]
            for c in range(b):
                value -= factor[a, c] * factor[b, c]
            factor[a, b] = value / factor[b, b] if b < a else np.sqrt(value) if value > 1e-10 else np.inf


@compiled_sums
def _solve_around_gaps(
    design: Floats, whole: Floats, present: Mask, order: Indices, fresh: Mask, products: Floats
) -> None:
    """Turn products with the regressors into coefficients. `fresh` marks each new pattern of gaps."""
    factor = np.zeros((len(design), len(design)))
    for k, i in enumerate(order):
        if fresh[k]:
            _factorise(design, whole, np.flatnonzero(~present[i]), factor)
        for a in range(len(design)):
            for b in range(a):
                products[i, a] -= factor[a, b] * products[i, b]
            products[i, a] /= factor[a, a]
        for a in range(len(design) - 1, -1, -1):
            products[i, a] /= factor[a, a]
            for b in range(a):
                products[i, b] -= factor[a, b] * products[i, a]


def with_constant(basis: Floats) -> Floats:
    """Put a constant column of length 1 before an orthonormal basis of centred columns."""
    return np.column_stack([np.full(len(basis), len(basis) ** -0.5), basis])


def least_squares(values: Floats, present: Mask | None, design: Floats) -> Floats:
    """Each variable's coefficients on an orthonormal design, over its own samples. Gaps must hold zero."""
    products = values @ design
    if present is not None:  # one factorisation serves all variables with the same gaps
        patterns = np.packbits(present, axis=1)
        order = np.argsort(patterns @ np.sin(np.arange(patterns.shape[1]) + 1.0))
        fresh = np.append(True, (patterns[order[1:]] != patterns[order[:-1]]).any(1))
        regressors, present = np.ascontiguousarray(design.T), np.ascontiguousarray(present)
        _solve_around_gaps(regressors, regressors @ regressors.T, present, order, fresh, products)
    return products


def residualise(units: Floats, present: Mask | None, basis: Floats) -> Array:
    """Project the basis out of unit vectors and rescale them, in place. Return which have anything left."""
    if basis.shape[1]:
        design = basis if present is None else with_constant(basis)
        fitted = least_squares(units, present, design) @ design.T
        units -= fitted if present is None else fitted * present
        units[np.einsum("ij,ij->i", units, units) < NOTHING_LEFT**2] = 0
    return standardise(units, present)


def principal_components(pieces: Iterable[Floats], count: int, few: bool) -> tuple[Floats, Floats]:
    """The leading eigenvalues of the correlation matrix of unit vectors, and its components as columns.

    `few` says that the variables are fewer than the samples, which makes their matrix the smaller.
    """
    if few:
        units = np.vstack(list(pieces))
    scatter = units @ units.T if few else reduce(np.add, (piece.T @ piece for piece in pieces))
    leading = (len(scatter) - count, len(scatter) - 1) if count < len(scatter) else None
    values, axes = linalg.eigh(scatter, subset_by_index=leading, driver="evr" if leading else "evd")
    values, axes = np.maximum(values[::-1], 1e-12), axes[:, ::-1]
    return values, units.T @ axes / np.sqrt(values) if few else axes


def leading_factors(units: Floats, count: int) -> Array:
    """The first principal components of some unit vectors, as an orthonormal basis (samples x count)."""
    if not min(count, *units.shape):
        return np.zeros((units.shape[1], 0))
    components = principal_components([units.astype(np.float32)], count, len(units) <= units.shape[1])[1]
    return orthonormal_basis(components)
