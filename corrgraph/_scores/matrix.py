"""The user's numbers, read a few variables at a time and never copied whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrgraph._base import Array, Indices

VALUES_AT_ONCE = 1 << 22  # values looked at in one go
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
        """These columns of a CSC matrix, in float64."""
        taken = self.values[:, columns]
        return (taken if self.rows is None else taken[self.rows]).astype(float, copy=False)

    def take(self, columns: Indices) -> Array:
        """A fresh float64 array with one row for each of these variables; NaN in the gaps."""
        if self.is_sparse:
            taken = self.values[:, columns].T.toarray()
            return np.ascontiguousarray(taken if self.rows is None else taken[:, self.rows], dtype=float)
        taken = np.empty((len(columns), self.n_samples))
        step = ROWS if self.values.flags.c_contiguous else VALUES_AT_ONCE
        together = len(columns) > 0 and (np.diff(columns) == 1).all()
        chosen = slice(columns[0], columns[-1] + 1) if together else columns
        for part in (slice(start, start + step) for start in range(0, self.n_samples, step)):
            if self.rows is None:
                taken[:, part] = self.values[part, chosen].T
            else:
                taken[:, part] = self.values[np.ix_(self.rows[part], columns)].T
        return taken

    def count_gaps(self) -> tuple[Array, Array]:
        """For each variable, its number of gaps and whether it holds an infinity."""
        with np.errstate(invalid="ignore", over="ignore"):
            suspects = np.flatnonzero(~np.isfinite(self.values.sum(axis=0)))
        gaps, infinite = np.zeros(self.n_variables, int), np.zeros(self.n_variables, bool)
        step = max(VALUES_AT_ONCE // self.n_samples, 1)
        for start in range(0, len(suspects), step):
            columns = suspects[start : start + step]
            values = self.take(columns)
            gaps[columns], infinite[columns] = np.isnan(values).sum(1), np.isinf(values).any(1)
        return gaps, infinite


def split_gaps(values: Array) -> tuple[Array, Array | None]:
    """Zero the gaps in place; return the values and the mask of those present."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values, None
    values[gaps] = 0
    return values, ~gaps
