"""The user's numbers, read a few variables at a time and never copied whole."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from corrgraph._base import Array, Indices

VALUES_AT_ONCE = 1 << 22  # values looked at in one go
MOST_STRIPS = 16  # in `by_columns`, where each takes a pass over the whole matrix
STRIP_VALUES = 1 << 20  # in one of `column_strips`
NARROWEST_STRIP = 512  # columns; for fewer, NumPy holds the GIL through a product
ROWS = 128  # transposed at a time, so that they stay in cache


@dataclass(frozen=True, eq=False)
class Matrix:
    """Samples by variables: any numeric array or a CSC matrix, and optionally the rows to use."""

    values: Any
    rows: Array | None = None

    @property
    def n_samples(self) -> int:
        return self.values.shape[0] if self.rows is None else len(self.rows)

    @property
    def n_variables(self) -> int:
        return self.values.shape[1]

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.values)

    def sparse_values(self, columns: Indices) -> Any:
        """These columns of a CSC matrix, in float64. They may share its memory."""
        if self.rows is not None and len(self.rows) / self.values.shape[0] < len(columns) / self.n_variables:
            return self.values[self.rows][:, columns].astype(float, copy=False)  # the smaller cut goes first
        taken = _columns_of(self.values, _as_slice(columns))
        return (taken if self.rows is None else taken[self.rows]).astype(float, copy=False)

    def take(self, columns: Indices) -> Array:
        """A fresh float64 array with one row for each of these variables; NaN in the gaps."""
        if self.is_sparse:
            return np.ascontiguousarray(self.sparse_values(columns).T.toarray())
        taken, chosen = np.empty((len(columns), self.n_samples)), _as_slice(columns)
        step = ROWS if self.values.flags.c_contiguous else VALUES_AT_ONCE
        for part in (slice(start, start + step) for start in range(0, self.n_samples, step)):
            if self.rows is None:
                taken[:, part] = self.values[part, chosen].T
            else:
                taken[:, part] = self.values[np.ix_(self.rows[part], columns)].T
        return taken

    def count_ties(self, columns: Indices) -> Indices:
        """For each variable, how many values equal its highest or its lowest, whichever is more."""
        ties = np.zeros(len(columns), int)
        if self.is_sparse:  # if most of a column is zero, its zeros are the answer
            ties = self.n_samples - np.diff(self.sparse_values(columns).indptr)
        unsure = np.flatnonzero(2 * ties < self.n_samples)
        values = self.take(columns[unsure])
        extremes = (pick.reduce(values, axis=1, keepdims=True) for pick in (np.fmax, np.fmin))
        ties[unsure] = np.maximum(*(np.count_nonzero(values == extreme, axis=1) for extreme in extremes))
        return ties

    def count_gaps(self) -> tuple[Array, Array]:
        """For each variable, its number of gaps and whether it holds an infinity."""
        ones = np.ones(self.values.shape[0], self.values.dtype)  # BLAS sums up to five times as fast as NumPy
        with np.errstate(invalid="ignore", over="ignore"):
            suspects = np.flatnonzero(~np.isfinite(ones @ self.values if ones.dtype.kind == "f" else 0))
        gaps, infinite = np.zeros(self.n_variables, int), np.zeros(self.n_variables, bool)
        step = max(VALUES_AT_ONCE // self.n_samples, 1)
        for start in range(0, len(suspects), step):
            columns = suspects[start : start + step]
            values = self.take(columns)
            gaps[columns], infinite[columns] = np.isnan(values).sum(1), np.isinf(values).any(1)
        return gaps, infinite


def _as_slice(columns: Indices) -> slice | Indices:
    """Adjacent columns as a slice, and any others as they are."""
    adjacent = len(columns) > 0 and (np.diff(columns) == 1).all()
    return slice(int(columns[0]), int(columns[-1]) + 1) if adjacent else columns


def _columns_of(values: Any, columns: slice | Indices) -> Any:
    """Some columns of an array or a CSC matrix. A slice of either is a view."""
    if not (sparse.issparse(values) and isinstance(columns, slice)):
        return values[:, columns]
    starts = values.indptr[columns.start : columns.stop + 1]
    view, own = sparse.csc_array((values.shape[0], len(starts) - 1)), slice(starts[0], starts[-1])
    # Given to the constructor, these would be copied.
    view.data, view.indices, view.indptr = values.data[own], values.indices[own], starts - starts[0]
    return view


def column_strips(values: Any) -> list[tuple[slice, Any]]:
    """An array or a CSC matrix as views of some columns each, for threads to share."""
    count = int(np.clip(values.size // STRIP_VALUES, 1, max(values.shape[1] // NARROWEST_STRIP, 1)))
    strips = [slice(*ends) for ends in pairwise(np.linspace(0, values.shape[1], count + 1).astype(int))]
    return [(columns, _columns_of(values, columns)) for columns in strips]


def stored(values: Any) -> Array:
    """All values of an array, or those that a sparse matrix holds."""
    return values.data if sparse.issparse(values) else values


def with_stored(values: Any, cells: Array) -> Any:
    """An array or a CSC matrix like `values`, with `cells` in the place of its `stored` values."""
    if not sparse.issparse(values):
        return cells
    return sparse.csc_array((cells, values.indices, values.indptr), values.shape)


def by_columns(values: Any) -> Any:
    """Any sparse matrix as CSC. A large CSR one goes in strips, since one call would not heed Ctrl-C."""
    count = min(values.nnz // VALUES_AT_ONCE // 4, MOST_STRIPS, values.shape[1])
    if values.format != "csr" or count < 2:
        return sparse.csc_array(values)
    bounds = np.linspace(0, values.shape[1], count + 1).astype(int)
    return sparse.hstack([sparse.csc_array(values[:, a:b]) for a, b in pairwise(bounds)], format="csc")


def split_gaps(values: Array) -> tuple[Array, Array | None]:
    """Zero the gaps in place; return the values and the mask of those present."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values, None
    np.putmask(values, gaps, 0)
    return values, ~gaps
