"""What is known about the samples: covariates and groups, lined up with the rows of X."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import MIN_SAMPLES, Array
from corrgraph.scores.covariates import orthonormal_basis
from corrgraph.scores.ranks import ranks
from corrgraph.screens.inputs import Data, as_frame


@dataclass(frozen=True, eq=False)
class Design:
    """The rows in use (None for all), and for those rows the covariates' basis and the group numbers."""

    rows: Array | None
    covariates: Array
    groups: Array | None
    regressors: Array  # the covariates as they came

    @cached_property
    def ranks_basis(self) -> Array:
        """A basis of the covariates' ranks among these rows, for Spearman's correlation."""
        return orthonormal_basis(ranks(self.regressors.T.astype(float, order="C"), None).T)

    def among(self, chosen: Array, which: str = "chosen") -> "Design":
        """The design of those rows in use that are `chosen`, a mask over all rows of X.

        `which` describes them in the error that too few raise.
        """
        rows = np.arange(len(chosen)) if self.rows is None else self.rows
        kept = chosen[rows]
        basis = self.covariates[kept]
        basis, sizes, _ = np.linalg.svd(basis - basis.sum(0) / max(len(basis), 1), full_matrices=False)
        if len(basis) - (rank := int((sizes > 1e-7).sum())) < MIN_SAMPLES:
            cost = f", and the covariates use up {rank} of them" if rank else ""
            raise ValueError(f"There are {len(basis)} samples {which}{cost}; {MIN_SAMPLES} must be left.")
        labels = None if self.groups is None else pd.factorize(self.groups[kept])[0]
        if labels is not None and labels.max(initial=0) in (0, len(labels) - 1):
            labels = None
        return Design(rows[kept], basis[:, sizes > 1e-7], labels, self.regressors[kept])


def _is_counter(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def aligned(table: Any, data: Data, name: str) -> pd.DataFrame:
    """A table about the samples, with one row for each row of X: by index where both have one."""
    n, index = data.values.shape[0], data.index
    labelled = isinstance(table, pd.Series | pd.DataFrame | dict)
    table = as_frame(table)
    frame = pd.DataFrame(
        table if labelled or hasattr(table, "dtype") or hasattr(table, "dtypes") else list(table)
    )
    if labelled and index is not None and not frame.index.equals(index):
        found = index.isin(frame.index)
        counters = _is_counter(frame.index) or _is_counter(index)
        if found.any() and not (counters and len(frame) == n and not found.all()):
            if not frame.index.is_unique:
                raise ValueError(f"{name} lists sample {frame.index[frame.index.duplicated()][0]!r} twice.")
            return frame.reindex(index).reset_index(drop=True)
        if found.any() or not counters:
            raise ValueError(
                f"The index of {name} does not match that of X: it lacks {index[~found].tolist()[0]!r}. "
                "Give both the same labels, or pass an array to match rows by position."
            )
    if len(frame) != n:
        raise ValueError(f"{name} has {len(frame)} rows, but X has {n}.")
    return frame.reset_index(drop=True)


def _regressors(column: pd.Series) -> Array:
    """Numbers and times as they are, anything else as one indicator for each category."""
    column = column.infer_objects()
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    if column.dtype.kind not in "biuf":
        codes, categories = pd.factorize(column)
        return np.equal.outer(codes, np.arange(len(categories)))
    values = column.to_numpy(dtype=float)
    if np.isinf(values).any():
        raise ValueError(f"Covariate {column.name!r} holds infinity.")
    return values


def read_design(data: Data, covariates: Any, groups: Any) -> Design:
    """Check the covariates and groups. Rows that lack a covariate are left out."""
    n = data.values.shape[0]
    rows, labels = None, None
    regressors = basis = np.empty((n, 0))
    if covariates is not None and (table := aligned(covariates, data, "covariates")).shape[1]:
        complete = table.notna().all(axis=1).to_numpy()
        if complete.sum() < MIN_SAMPLES:
            worst = table.isna().sum().idxmax()
            raise ValueError(
                f"Only {complete.sum()} samples have all covariates; {worst!r} is missing most often."
            )
        rows = None if complete.all() else np.flatnonzero(complete)
        regressors = np.column_stack([_regressors(column) for _, column in table[complete].items()])
        basis = orthonormal_basis(regressors)
        if len(basis) - basis.shape[1] < MIN_SAMPLES:
            raise ValueError(
                f"The covariates use up {basis.shape[1]} of {len(basis)} samples, and {MIN_SAMPLES} must be "
                "left. Each category counts as one; does a covariate name the samples?"
            )
    if groups is not None:
        table = aligned(groups, data, "groups")
        if table.shape[1] != 1:
            raise ValueError(f"groups must be one label for each sample, not {table.shape[1]} columns.")
        labels = pd.factorize(table.iloc[:, 0])[0]
        labels = np.where(labels < 0, n + np.arange(n), labels)  # a sample without a label stands alone
        labels = pd.factorize(labels if rows is None else labels[rows])[0]
        if labels.max() == 0:
            raise ValueError("groups puts all samples in one group; it must label the independent units.")
        if labels.max() == len(labels) - 1:
            labels = None
    return Design(rows, basis, labels, regressors)
