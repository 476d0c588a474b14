"""Removing covariates."""

import numpy as np
from scipy import linalg

from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.units import standardise

# A residual this short is the rounding of a variable that the covariates explain in full.
NOTHING_LEFT = 1e-5


def orthonormal_basis(columns: Array) -> Array:
    """An orthonormal basis (samples x rank) of the centred columns."""
    units = np.array(columns.T, dtype=float, order="C")
    standardise(units)
    basis, sizes, _ = np.linalg.svd(units.T, full_matrices=False)
    return basis[:, sizes > 1e-7]


def _fitted_around_gaps(units: Floats, present: Mask, basis: Floats) -> Array:
    """Least squares over each row's own samples, solved once for each pattern of gaps."""
    design = np.column_stack([np.full(len(basis), len(basis) ** -0.5), basis])
    products = units @ design
    patterns: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(np.packbits(present, axis=1)):
        patterns.setdefault(pattern.tobytes(), []).append(row)
    for rows in patterns.values():
        seen = design[present[rows[0]]]
        sizes, axes = np.linalg.eigh(seen.T @ seen)
        axes = axes[:, sizes > 1e-10]
        products[rows] = products[rows] @ axes / sizes[sizes > 1e-10] @ axes.T
    return products @ design.T * present


def residualise(units: Floats, present: Mask | None, basis: Floats) -> Array:
    """Project the basis out of unit vectors and rescale them, in place. Return which have anything left."""
    if basis.shape[1]:
        units -= units @ basis @ basis.T if present is None else _fitted_around_gaps(units, present, basis)
        units[np.einsum("ij,ij->i", units, units) < NOTHING_LEFT**2] = 0
    return standardise(units, present)


def leading_factors(units: Floats, count: int) -> Array:
    """The first principal components of some unit vectors, as an orthonormal basis (samples x count)."""
    some = units.astype(np.float32)
    wide = len(some) > some.shape[1]
    scatter = some.T @ some if wide else some @ some.T
    if not (count := min(count, len(scatter))):
        return np.zeros((units.shape[1], 0))
    axes = linalg.eigh(scatter, subset_by_index=(len(scatter) - count, len(scatter) - 1))[1][:, ::-1]
    return orthonormal_basis(axes if wide else some.T @ axes)
