"""What is known about the samples: covariates and groups, lined up with the rows of X."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._adjust.regression import polynomial
from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices
from corrgraph._data.table import Data, Normalisation, as_frame
from corrgraph._messages import counted, parameter, refusal
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph._scores.ranks import ranks

MOST_REGRESSORS = 1000  # removing them takes time as their square
LARGEST_CODE = 12  # of a batch that has no telling name
CODE_NAMES = (
    r"(?i)\W*(batch|group|class|label|replicate|condition|plate|lane|run|site|centre|center)s?"
    r"[\W_]*(id|name|no|number)?\W*"
)


@dataclass(frozen=True, eq=False)
class Design:
    """The rows in use (None for all), and for those rows the covariates' basis and the group numbers."""

    rows: Array | None
    covariates: Floats
    groups: Indices | None
    regressors: Floats  # the covariates as they came, and then the terms of any size factors
    n_size_terms: int = 0

    @cached_property
    def ranks_basis(self) -> Array:
        """A basis of the covariates' ranks among these rows, for Spearman's correlation."""
        return orthonormal_basis(ranks(self.regressors.T.astype(float, order="C"), None).T)

    def without(self, skipped: tuple[str, ...]) -> "Design":
        """The design that is left if these steps are skipped."""
        design, none = self, self.covariates[:, :0]
        if "covariates" in skipped:
            design = replace(design, covariates=none, regressors=none, n_size_terms=0)
        return replace(design, groups=None) if {"groups", "recordings"} & {*skipped} else design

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
        return Design(rows[kept], basis[:, sizes > 1e-7], labels, self.regressors[kept], self.n_size_terms)


def _is_counter(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _spelling(labels: pd.Index) -> pd.Index:
    """Labels without what R, spreadsheets and typing change: case, punctuation, a leading X or zeros."""
    plain = labels.map(str).str.normalize("NFKC").str.casefold()
    plain = plain.str.replace(r"\.0$| 00:00:00$", "", regex=True)
    plain = plain.str.replace(r"^x(?=\d)|(?<!\d)0+(?=\d)", "", regex=True)
    return plain.map(lambda label: " ".join(re.findall(r"\d+|[^\W\d_]+", label)))


def refuse_misspelt(absent: pd.Index, unused: pd.Index, name: str) -> None:
    """Raise if a sample that a table lacks is there under another spelling."""
    if not (len(absent) and len(unused)):
        return
    twins = dict(zip(_spelling(unused), unused.tolist(), strict=True))
    spelt = zip(absent.tolist(), _spelling(absent), strict=True)
    if found := [(own, twins[key]) for own, key in spelt if key in twins]:
        raise ValueError(
            f"The samples are spelt differently in {name}: it lacks {found[0][0]!r} but has "
            f"{found[0][1]!r} ({len(found):,} such in all). Give both the same labels."
        )


def from_annotations(table: Any, data: Data, name: str) -> Any:
    """The columns of an AnnData's obs, if `table` names some; else `table` itself."""
    titles, known = [table] if isinstance(table, str) else table, data.annotations
    if not (isinstance(titles, list | tuple) and titles and all(isinstance(title, str) for title in titles)):
        return table
    if known is not None and set(titles) <= set(known.columns):
        return known[list(titles)]
    if known is None and isinstance(table, str):
        raise ValueError(f"{name}={table!r} names a column, which needs an AnnData. Pass the column itself.")
    if known is None or len(titles) == len(known):
        return table
    absent = next(title for title in titles if title not in known.columns)
    raise ValueError(
        f"{name}: the AnnData's obs has no column {absent!r}. It has {known.columns.tolist()[:20]}."
    )


def aligned(table: Any, data: Data, name: str, complete: bool = False) -> pd.DataFrame:
    """A table about the samples, with one row for each row of X: by index where both have one.

    A sample that it lacks gets gaps or, with `complete`, is refused.
    """
    if data.order is not None:
        as_given = replace(data, index=data.index_as_given, order=None)
        return aligned(table, as_given, name, complete).iloc[data.order].reset_index(drop=True)
    n, index, table = data.values.shape[0], data.index, from_annotations(table, data, name)
    labelled = isinstance(table, pd.Series | pd.DataFrame | dict)
    if not np.iterable(table := as_frame(table)):
        raise ValueError(f"{name} must have a value for each sample; got {table!r}.")
    typed = labelled or hasattr(table, "dtype") or hasattr(table, "dtypes")
    frame = pd.DataFrame(table if typed else list(table))
    if data.lengths is not None and len(frame) == len(data.lengths) != n:  # one row for each table
        return frame.iloc[np.repeat(np.arange(len(frame)), data.lengths)].reset_index(drop=True)
    if labelled and index is not None and not frame.index.equals(index):
        found = index.isin(frame.index)
        counters = _is_counter(frame.index) or _is_counter(index)
        if not counters:
            refuse_misspelt(index[~found], frame.index[~frame.index.isin(index)], name)
        if found.any() and not (counters and len(frame) == n and not found.all()):
            if not frame.index.is_unique:
                raise ValueError(f"{name} lists sample {frame.index[frame.index.duplicated()][0]!r} twice.")
            if complete and not found.all():
                raise ValueError(
                    f"{name} lacks {counted((~found).sum(), 'sample')} of X, such as "
                    f"{index[~found].tolist()[0]!r}. List every sample; one that stands alone may have a gap."
                )
            return frame.reindex(index).reset_index(drop=True)
        if found.any() or not counters:
            raise ValueError(
                f"The index of {name} does not match that of X: it lacks {index[~found].tolist()[0]!r}. "
                "Give both the same labels, or pass an array to match rows by position."
            )
    if len(frame) != n:
        raise ValueError(f"{name} has {len(frame)} rows, but X has {n}.")
    return frame.reset_index(drop=True)


def holds_codes(column: pd.Series) -> bool:
    """Whether whole numbers may stand for batches or sites. A straight line would leave their effects in."""
    if column.dtype.kind not in "iuf":
        return False
    values = column.dropna().astype(float)
    if not np.isfinite(values).all() or (values % 1).any():
        return False
    are_few = values.between(0, LARGEST_CODE).all() and values.nunique() <= len(values) / 4
    return bool(are_few or (re.fullmatch(CODE_NAMES, str(column.name)) and values.nunique() < len(values)))


def covariate_table(covariates: Any, data: Data) -> pd.DataFrame:
    """The covariates by row of X, with numbered batches as categories."""
    table = aligned(covariates, data, "covariates").infer_objects()
    for position, (_, column) in enumerate(list(table.items())):
        if holds_codes(column) and column.nunique() > 2:  # a line fits two
            table.isetitem(position, column.astype("category").array)
    return table


def _n_regressors(column: pd.Series) -> int:
    return 1 if column.dtype.kind in "biufmM" else column.nunique()


def _regressors(column: pd.Series) -> Floats:
    """Numbers and times as they are, anything else as one indicator for each category."""
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    if column.dtype.kind not in "biuf":
        codes, categories = pd.factorize(column)
        return np.equal.outer(codes, np.arange(len(categories)))
    values = column.to_numpy(dtype=float)
    if np.isinf(values).any():
        raise ValueError(f"Covariate {column.name!r} holds infinity.")
    return values


def _covariates(data: Data, covariates: Any) -> pd.DataFrame:
    table = covariate_table(covariates, data)
    counts = pd.Series([_n_regressors(column) for _, column in table.items()], table.columns, int)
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
    table = pd.DataFrame(index=range(n)) if covariates is None else _covariates(data, covariates)
    log_sizes = (data.normalisation or Normalisation()).log_sizes
    log_sizes = np.empty((n, 0)) if log_sizes is None else log_sizes
    used = table.notna().all(axis=1).to_numpy() & np.isfinite(log_sizes).all(1)
    if used.sum() < MIN_SAMPLES:
        raise ValueError(f"Only {used.sum()} samples hold any counts; a screen needs at least {MIN_SAMPLES}.")
    sizes = np.column_stack([log_sizes[used, :0], *map(polynomial, log_sizes[used].T)])
    sizes = sizes[:, : max(used.sum() - 2 * MIN_SAMPLES, 0)]
    regressors = np.column_stack([*(_regressors(column) for _, column in table[used].items()), sizes])
    basis = orthonormal_basis(regressors) if regressors.shape[1] else regressors
    if len(basis) - basis.shape[1] < MIN_SAMPLES:
        raise ValueError(
            f"The covariates use up {basis.shape[1]} of {len(basis)} samples, and {MIN_SAMPLES} must be "
            "left. Each category counts as one; does a covariate name the samples?"
        )
    rows = None if used.all() else np.flatnonzero(used)
    return Design(rows, basis, group_numbers(data, groups, used), regressors, sizes.shape[1])
