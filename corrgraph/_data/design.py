"""What is known about the samples: their groups, and covariates coded in a way that new ones can follow."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from corrgraph._adjust.regression import polynomial
from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices, Mask
from corrgraph._data.alignment import aligned, is_one_for_each
from corrgraph._data.row_labels import stacked_series
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation, as_frame
from corrgraph._messages import parameter, refusal
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph._scores.ranks import ranks

MOST_REGRESSORS = 1000  # removing them takes time as their square
LOOKED_AT = 16  # variables, to find the rows that may be idle
ROUNDED = 1e-6  # the relative error of a value that was stored in float32, with room to spare
COMMON, SELDOM = 0.02, 0.1  # shares of the rows; by chance, two variables stand still together in SELDOM ** 2
LARGEST_CODE = 12  # of a batch that has no telling name
CODE_NAMES = (
    r"(?i)\W*(batch|group|class|label|replicate|condition|plate|lane|run|site|centre|center)s?"
    r"[\W_]*(id|name|no|number)?\W*"
)


def holds_codes(column: pd.Series) -> bool:
    """Whether whole numbers may stand for batches or sites. A straight line would leave their effects in."""
    if column.dtype.kind not in "iuf":
        return False
    values = column.dropna().astype(float)
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    are_few = values.between(0, LARGEST_CODE).all() and values.nunique() <= len(values) / 4
    return bool(are_few or (re.fullmatch(CODE_NAMES, str(column.name)) and values.nunique() < len(values)))


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biufmM"


def n_categories(column: pd.Series) -> int:
    return 0 if _is_numeric(column) else column.nunique()


class Confound(NamedTuple):
    """The name of a covariate that belongs to one recording."""

    recording: int
    name: Any


def covariate_table(covariates: Any, data: Data) -> pd.DataFrame:
    """The covariates by row of X. Where each recording has a table of its own, so do its columns.

    Motion acts on each subject in its own way, so such a confound is zero in the other recordings.
    """
    if data.lengths is None or not is_one_for_each(covariates, data.lengths):
        return aligned(covariates, data, "covariates").infer_objects()
    tables = [pd.get_dummies(pd.DataFrame(as_frame(own)).infer_objects(), dtype=float) for own in covariates]
    names = [Confound(k, name) for k, table in enumerate(tables) for name in table.columns]
    if len(names) > MOST_REGRESSORS:
        raise ValueError(
            f"The recordings have {len(names):,} confounds in all, and {MOST_REGRESSORS:,} is the most. Give "
            "fewer, such as their principal components, or use analysis.Connectomes, which has no limit."
        )
    values = linalg.block_diag(*(table.to_numpy(float, na_value=np.nan) for table in tables))
    return pd.DataFrame(values, columns=pd.Index(names, tupleize_cols=False))


def read_covariates(covariates: Any, data: Data) -> pd.DataFrame:
    """The covariates by row of X, with numbered batches as categories."""
    table = covariate_table(covariates, data)
    for position, (_, column) in enumerate(list(table.items())):
        if holds_codes(column) and column.nunique() > 2:  # a line fits two
            table.isetitem(position, column.astype("category").array)
    counts = pd.Series([n_categories(c) or 1 for _, c in table.items()], table.columns, int)
    if counts.sum() > MOST_REGRESSORS:
        raise ValueError(
            f"The covariates have {counts.sum():,} columns and categories, {counts.max():,} of them in "
            f"{counts.idxmax()!r}, and {MOST_REGRESSORS:,} is the most. If it names subjects, "
            f"pass it as {parameter('groups')}."
        )
    if (complete := table.notna().all(axis=1).sum()) < MIN_SAMPLES:
        worst = table.isna().sum().idxmax()
        raise ValueError(f"Only {complete} samples have all covariates; {worst!r} is missing most often.")
    return table


def _as_floats(column: pd.Series) -> Floats:
    if column.dtype.kind in "mM":
        return np.where(column.isna(), np.nan, column.dt.as_unit("us").astype("int64"))
    if np.isinf(values := column.to_numpy(float, na_value=np.nan)).any():
        raise ValueError(f"Covariate {column.name!r} holds infinity.")
    return values


def _coded(column: pd.Series, known: pd.Series) -> Floats:
    """A number or time is scaled, and categories become indicators, by the `known` values of the fit."""
    if _is_numeric(known):
        values = _as_floats(known)
        return (_as_floats(column) - values.min()) / (np.ptp(values) or np.inf)
    categories = pd.Index(known.unique())
    codes = categories.get_indexer(pd.Index(column))
    if (unseen := codes < 0).any():
        value = column[unseen].iloc[0]
        raise ValueError(f"Covariate {known.name!r} has the value {value!r}, which fit did not see.")
    return np.equal.outer(codes, np.arange(len(categories)))


def complete_rows(table: pd.DataFrame, log_sizes: Floats) -> Mask:
    """Which samples have every covariate, and hold any counts."""
    return table.notna().all(axis=1).to_numpy() & np.isfinite(log_sizes).all(1)


@dataclass(frozen=True, eq=False)
class Coding:
    """Makes the regressors of complete rows: their covariates, and then powers of their log size factors."""

    covariates: pd.DataFrame  # of the rows that it was made for
    log_sizes: Floats  # of those too, with a column for each library

    def size_terms(self, log_sizes: Floats) -> Floats:
        powers = map(polynomial, log_sizes.T, self.log_sizes.T)
        most = max(len(self.log_sizes) - 2 * MIN_SAMPLES, 0)
        return np.column_stack([log_sizes[:, :0], *powers])[:, :most]

    def regressors(self, table: pd.DataFrame, log_sizes: Floats) -> Floats:
        columns = (_coded(table.iloc[:, k], known) for k, (_, known) in enumerate(self.covariates.items()))
        return np.column_stack([*columns, self.size_terms(log_sizes)])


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
    n_idle: int = 0  # further rows that were left out; see `idle_rows`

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
            design = replace(design, covariates=none, regressors=none, coding=Coding(pd.DataFrame(), none))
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
        among = Design(rows[kept], basis, labels, self.regressors[kept], self.coding, self.group_name)
        return replace(among, n_idle=self.n_idle)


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


def _standing_still(values: Floats) -> Mask:
    still = np.isnan(values) | (values == 0)
    still[1:] |= values[1:] == values[:-1]
    return still


def _interpolated(values: Floats) -> Mask:
    midway, before, after = np.isnan(values), values[:-2] / 2, values[2:] / 2
    with np.errstate(invalid="ignore"):  # infinity is refused later
        midway[1:-1] |= np.abs(before + after - values[1:-1]) <= ROUNDED * (np.abs(before) + np.abs(after))
    return midway


def idle_rows(values: Any, settings: Settings) -> Mask:
    """The rows in which all variables stand still, as on days without trading, or were all interpolated.

    None count unless they are common, and the variables seldom do so in the other rows. Where the `settings`
    name a correlation, only empty rows count, since it is the same without them.
    """
    idle = np.zeros(values.shape[0], bool)
    if sparse.issparse(values) or settings.null != "auto" or "related samples" in settings.skip:
        return idle
    some = values[:, :: values.shape[1] // LOOKED_AT + 1]
    for is_idle in (_standing_still, _interpolated):
        suspects = np.flatnonzero((found := is_idle(some)).all(1))
        is_common = max(COMMON * len(idle), 2) < len(suspects) <= len(idle) - idle.sum() - MIN_SAMPLES
        if is_common and np.median(np.delete(found & ~np.isnan(some), suspects, axis=0).mean(0)) < SELDOM:
            for row in suspects:
                own = values[max(row - 1, 0) : row + 2]
                idle[row] |= (is_idle if settings.reports_tested else np.isnan)(own)[int(row > 0)].all()
    return idle


def read_design(
    data: Data, covariates: Any, groups: Any, settings: Settings | None = None, *, panels: bool = True
) -> Design:
    """Check the covariates and groups. Rows that lack a covariate, or hold no counts, are left out.

    With `settings`, so are the `idle_rows`. With `panels` too, any `stacked_series` are the groups.
    """
    n = data.values.shape[0]
    table = pd.DataFrame(index=range(n)) if covariates is None else read_covariates(covariates, data)
    log_sizes = (data.normalisation or Normalisation()).log_sizes
    log_sizes = np.empty((n, 0)) if log_sizes is None else log_sizes
    used = complete_rows(table, log_sizes)
    if used.sum() < MIN_SAMPLES:
        raise ValueError(f"Only {used.sum()} samples hold any counts; a screen needs at least {MIN_SAMPLES}.")
    n_left_out = n - int(used.sum())
    if settings and groups is None:
        used = used & ~idle_rows(data.values, settings)
        if panels and data.lengths is None and settings.null == "auto" and settings.ordered is not False:
            groups = stacked_series(data.index)
    coding = Coding(table[used], log_sizes[used])
    regressors = coding.regressors(coding.covariates, coding.log_sizes)
    basis = orthonormal_basis(regressors) if regressors.shape[1] else regressors
    if len(basis) - basis.shape[1] < MIN_SAMPLES:
        raise ValueError(
            f"The covariates use up {basis.shape[1]} of {len(basis)} samples, and {MIN_SAMPLES} must be "
            "left. Each category counts as one; does a covariate name the samples?"
        )
    rows = None if used.all() else np.flatnonzero(used)
    name = groups if isinstance(groups, str) else name_of(groups)
    n_idle = n - n_left_out - len(basis)
    return Design(
        rows, basis, group_numbers(data, groups, used), regressors, coding, name, n_left_out, n_idle
    )
