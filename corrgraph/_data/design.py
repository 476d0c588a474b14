"""What is known about the samples: covariates and groups, lined up with the rows of X."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices
from corrgraph._data.alignment import aligned
from corrgraph._data.covariates import Coding, complete_rows, read_covariates
from corrgraph._data.table import Data, Normalisation
from corrgraph._messages import refusal
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph._scores.ranks import ranks


@dataclass(frozen=True, eq=False)
class Design:
    """The rows in use (None for all), and for those rows the covariates' basis and the group numbers."""

    rows: Array | None
    covariates: Floats
    groups: Indices | None
    regressors: Floats  # the coded covariates, and then the terms of any size factors
    coding: Coding  # which made the regressors
    group_name: str | None = None
    n_left_out: int = 0  # rows that lack a covariate or hold no counts

    @cached_property
    def n_size_terms(self) -> int:
        return self.coding.size_terms(self.coding.log_sizes).shape[1]

    @cached_property
    def ranks_basis(self) -> Array:
        """A basis of the covariates' ranks among these rows, for Spearman's correlation."""
        return orthonormal_basis(ranks(self.regressors.T.astype(float, order="C"), None).T)

    def without(self, skipped: tuple[str, ...]) -> "Design":
        """The design that is left if these steps are skipped."""
        design, none = self, self.covariates[:, :0]
        if "covariates" in skipped:
            design = replace(design, covariates=none, regressors=none, coding=Coding((), none))
        return replace(design, groups=None) if {"groups", "recordings"} & {*skipped} else design

    def among(self, chosen: Array, which: str = "chosen") -> "Design":
        """The design of those rows in use that are `chosen`, a mask over all rows of X.

        `which` describes them in the error that too few raise.
        """
        rows = np.arange(len(chosen)) if self.rows is None else self.rows
        kept = chosen[rows]
        basis = self.covariates[kept]
        basis, sizes, _ = np.linalg.svd(basis - basis.sum(0) / max(len(basis), 1), full_matrices=False)
        basis = basis[:, sizes > 1e-7]
        if len(basis) - (rank := basis.shape[1]) < MIN_SAMPLES:
            cost = f", and the covariates use up {rank} of them" if rank else ""
            raise ValueError(f"There are {len(basis)} samples {which}{cost}; {MIN_SAMPLES} must be left.")
        labels = None if self.groups is None else pd.factorize(self.groups[kept])[0]
        if labels is not None and labels.max(initial=0) in (0, len(labels) - 1):
            labels = None
        return Design(rows[kept], basis, labels, self.regressors[kept], self.coding, self.group_name)


def name_of(column: Any) -> str | None:
    """The name of a column, unless it has none or only a number."""
    return name if isinstance(name := getattr(column, "name", None), str) and name else None


def group_numbers(data: Data, groups: Any, used: Array) -> Array | None:
    if groups is None:
        if data.lengths is None or len(data.lengths) == 1:
            return None
        groups = np.arange(len(data.lengths))
    table = aligned(groups, data, "groups", complete=True)
    if table.shape[1] != 1:
        raise ValueError(f"groups must be one label for each sample, not {table.shape[1]} columns.")
    labels = pd.factorize(table.iloc[:, 0])[0]
    alone = len(labels) + np.arange(len(labels))  # for samples without a label
    labels = pd.factorize(np.where(labels < 0, alone, labels)[used])[0]
    if labels.max() == 0:
        raise refusal("`groups` puts all samples in one group; it must label the independent units.")
    return None if labels.max() == len(labels) - 1 else labels


def read_design(data: Data, covariates: Any, groups: Any) -> Design:
    """Check the covariates and groups. Rows that lack a covariate, or hold no counts, are left out."""
    n = data.values.shape[0]
    table = pd.DataFrame(index=range(n)) if covariates is None else read_covariates(covariates, data)
    log_sizes = (data.normalisation or Normalisation()).log_sizes
    log_sizes = np.empty((n, 0)) if log_sizes is None else log_sizes
    used = complete_rows(table, log_sizes)
    if used.sum() < MIN_SAMPLES:
        raise ValueError(f"Only {used.sum()} samples hold any counts; a screen needs at least {MIN_SAMPLES}.")
    coding = Coding.of(table[used], log_sizes[used])
    regressors = coding.regressors(table[used], log_sizes[used])
    basis = orthonormal_basis(regressors) if regressors.shape[1] else regressors
    if len(basis) - basis.shape[1] < MIN_SAMPLES:
        raise ValueError(
            f"The covariates use up {basis.shape[1]} of {len(basis)} samples, and {MIN_SAMPLES} must be "
            "left. Each category counts as one; does a covariate name the samples?"
        )
    rows = None if used.all() else np.flatnonzero(used)
    name = groups if isinstance(groups, str) else name_of(groups)
    return Design(rows, basis, group_numbers(data, groups, used), regressors, coding, name, n - len(basis))
