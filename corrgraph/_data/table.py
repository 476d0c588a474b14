"""From what users pass to `fit` to a matrix with names."""

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array

from corrgraph._adjust.depth import Depth
from corrgraph._adjust.findings import Check, Finding
from corrgraph._base import MIN_SAMPLES, Floats, Indices
from corrgraph._data.row_labels import time_order
from corrgraph._messages import counted, parameter, refusal, speaks_python
from corrgraph._names import told_apart
from corrgraph._scores.matrix import by_columns

NUMERIC = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")  # as pandas infers
TEMPORAL = ("datetime64", "datetime", "date", "timedelta64", "time")
FEATURE_TYPES = "feature_types"  # the column of an AnnData's var that tells genes from antibodies


@dataclass(frozen=True)
class Preprocessing:
    """It travels with the data into the facts of a fit, so that `methods` can tell the whole of the work."""

    subset: tuple[str, str] | None = None  # a column, and the value that chose these samples
    sorted_by: str | None = None
    log: Literal["log", "log1p"] | None = None  # of the variables, to base 2
    also_logged: tuple[str, ...] = ()  # covariates and responses
    not_logged: tuple[str, ...] = ()
    differenced: bool = False
    differenced_within: tuple[str, ...] = ()  # the columns that tell one series from another


@dataclass(frozen=True, eq=False)
class Normalisation:
    """What was found of depth and closure, and done about them."""

    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    induced: Floats | None = None  # see `induced_bounds`
    depth: Depth | None = None
    log_sizes: Floats | None = None  # a column for each library; NaN for empty samples
    raw: tuple[Any, ...] = ()  # the values as they came, set by set


@dataclass(frozen=True, eq=False)
class Data:
    """A samples-by-variables array or CSC matrix, with the labels that came with it."""

    values: Any
    names: pd.Index
    index: pd.Index | None  # the samples' labels
    is_series: bool = False  # whatever their labels say
    lengths: Indices | None = None  # of the tables, where X was a list of them
    normalisation: Normalisation | None = None
    annotations: pd.DataFrame | None = None  # an AnnData's obs
    libraries: Indices | None = None  # a number for each variable, where X says how it was sequenced
    order: Indices | None = None  # each row's place in X, where they were sorted by date
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    # What `normalised` has made of these very values, by its settings. `replace` starts it afresh.
    normalised_forms: dict[tuple[str, bool], "Data"] = field(default_factory=dict, init=False, repr=False)

    @property
    def index_as_given(self) -> pd.Index | None:
        return self.index if self.index is None or self.order is None else self.index[np.argsort(self.order)]


def distinct(names: pd.Index) -> pd.Index:
    """The names with repeats told apart: TP53, TP53.1, TP53.2."""
    if isinstance(names, pd.MultiIndex):
        names = pd.Index([" ".join(map(str, name)) for name in names])
    if names.is_unique and not names.hasnans:
        return names
    return pd.Index(told_apart(map(str, names)))


def _numbers(column: pd.Series, name: Any) -> pd.Series:
    """A column that is not of a numeric type, as numbers if that is what it holds."""
    if pd.api.types.infer_dtype(column, skipna=True) in NUMERIC or column.isna().all():
        return column.astype(object).where(column.notna(), np.nan).astype(float)
    values = column.dropna().astype(str)
    words = values[pd.to_numeric(values, errors="coerce").isna()]
    example = (words if len(words) else values).iloc[0]
    raise ValueError(
        f"Column {name!r} holds text or labels, such as {example!r}, where numbers are needed. "
        f"Drop it, or pass it as {parameter('covariates')} or {parameter('groups')}."
    )


def _frame_values(frame: pd.DataFrame) -> Any:
    kinds = set(frame.dtypes.unique())
    if kinds and all(isinstance(kind, pd.SparseDtype) and kind.fill_value == 0 for kind in kinds):
        return frame.sparse.to_coo()
    if other := {kind for kind in kinds if kind.kind not in "biuf"}:
        frame = frame.copy(deep=False)
        for position in np.flatnonzero([kind in other for kind in frame.dtypes]):
            frame.isetitem(position, _numbers(frame.iloc[:, position], frame.columns[position]))
    if len(kinds) == 1 and not other and isinstance(kinds.pop(), np.dtype):
        return frame.to_numpy()
    return frame.to_numpy(dtype=float, na_value=np.nan)


def is_from(value: Any, package: str) -> bool:
    return any(kind.__module__.partition(".")[0] == package for kind in type(value).__mro__)


def is_anndata(value: Any) -> bool:
    return is_from(value, "anndata") and hasattr(value, "obs_names")


def is_list_of_tables(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and len(getattr(value[0], "shape", ())) == 2


def _in_memory(matrix: Any) -> Any:
    """One of anndata's own kinds of matrix, a view or one on disk, as a plain one."""
    matrix = matrix.to_memory() if hasattr(matrix, "to_memory") else matrix
    return sparse.csc_array(matrix) if sparse.issparse(matrix) else np.asarray(matrix)


def as_frame(table: Any, beside: Data | None = None) -> Any:
    """A frame or series of another library as that of pandas; anything else as it is.

    Frames without an index have their dates in a column, which becomes the index. In a table `beside` X,
    dates may also be a covariate, so they are its index only if they are named as X's are.
    """
    if is_from(table, "xarray"):
        return table.reset_coords(drop=True).to_pandas() if len(table.dims) <= 2 else table
    if is_from(table, "pandas"):  # whose repeated names narwhals would refuse
        return table
    if (other := nw.from_native(table, pass_through=True, allow_series=True)) is table:
        return table
    if isinstance(other, nw.Series):
        return other.to_pandas()
    other = other.lazy().collect()
    frame = other.to_pandas()
    dates = [name for name, kind in other.schema.items() if kind.is_temporal()]
    if beside is not None:
        is_dated = beside.index is not None and beside.index.inferred_type in TEMPORAL
        dates = [name for name in dates if is_dated and getattr(beside.index, "name", None) in (name, None)]
    if not dates or frame.shape[1] == 1:
        return frame
    labels = frame.pop(dates[0])
    return frame.set_axis(pd.Index(pd.to_datetime(labels) if other.schema[dates[0]] == nw.Date else labels))


def has_labels(table: Any, frame: Any) -> bool:
    """Whether `as_frame` gave the table's own index, and not a count of its rows."""
    is_frame = isinstance(frame, pd.Series | pd.DataFrame)
    return is_frame and (frame is table or not isinstance(frame.index, pd.RangeIndex))


def stacked_values(parts: list[Any]) -> Any:
    """The rows of all these matrices: sparse if any of them is."""
    if any(map(sparse.issparse, parts)):
        return sparse.csc_array(sparse.vstack([sparse.csr_array(part) for part in parts]))
    return np.vstack(parts)


def _stacked(tables: list[Data]) -> Data:
    """One table of all subjects' rows. Columns are matched by name."""
    names, parts = tables[0].names, []
    for k, table in enumerate(tables):
        if len(odd := names.symmetric_difference(table.names, sort=False)):
            raise ValueError(
                f"Tables 0 and {k} of X differ in their variables: only one has {odd.tolist()[0]!r}. "
                "Each needs its samples in rows, and the same columns."
            )
        alike = table.names.equals(names)
        parts.append(table.values if alike else table.values[:, table.names.get_indexer(names)])
    values = stacked_values(parts)
    if values.shape[0] < MIN_SAMPLES:
        raise ValueError(f"X has {values.shape[0]} sample(s) (rows); a screen needs at least {MIN_SAMPLES}.")
    labels = [table.index for table in tables if table.index is not None]
    index = labels[0].append(labels[1:]) if len(labels) == len(tables) else None
    if index is not None and index.inferred_type == "integer" and index.has_duplicates:
        index = None  # each table's own row counter
    return Data(values, names, index, tables[0].is_series, np.array([part.shape[0] for part in parts]))


def in_order_of_time(data: Data) -> Data:
    """The data with its oldest row first, if the rows are dated."""
    if data.index is None or data.lengths is not None or (order := time_order(data.index)) is None:
        return data
    return replace(data, values=data.values[order], index=data.index[order], order=order)


def read_samples(X: Any, layer: str | None = None, *, min_variables: int = 2) -> Data:
    """`read_data`, for a table that must have samples in its rows."""
    data = read_data(X, layer, min_variables=min_variables)
    if (n := data.values.shape[0]) == len(data.names):
        corner = data.values[: min(n, 200), : min(n, 200)]
        corner = np.nan_to_num(np.array(corner.toarray() if sparse.issparse(corner) else corner, float))
        if len(np.unique(corner)) > 3 and np.abs(corner - corner.T).max() <= 1e-5 * np.ptp(corner):
            way = "CorrelationScreen().fit_correlation" if speaks_python() else "--correlations N"
            raise ValueError(
                "X is symmetric, as a correlation matrix or one of covariances or distances is. A screen "
                f"needs the data itself, with samples in rows. For correlations or covariances, use {way}."
            )
    return in_order_of_time(data)


def read_data(
    X: Any, layer: str | None = None, *, min_samples: int = MIN_SAMPLES, min_variables: int = 2
) -> Data:
    """Check and unwrap an array, a frame, a sparse matrix or an AnnData, copying only what must be."""
    if isinstance(X, Data):
        return X
    if is_list_of_tables(X):
        return _stacked([read_data(table, layer, min_samples=1, min_variables=min_variables) for table in X])
    if isinstance(X, str | PathLike):
        raise ValueError(f"X must be a table, not a path. Read {str(X)!r} with corrgraph.read_matrix first.")
    names = index = annotations = libraries = None
    if is_anndata(X):
        if layer is not None and layer not in X.layers:
            raise refusal("The AnnData has no `layer` {a}; it has {all}.", a=repr(layer), all=[*X.layers])
        names, index, annotations = X.var_names, X.obs_names, X.obs
        if FEATURE_TYPES in X.var:
            libraries = pd.factorize(X.var[FEATURE_TYPES], use_na_sentinel=False)[0]
        X = X.X if layer is None else X.layers[layer]
        if X is None:
            raise refusal("The AnnData has no X. Name one of its layers with `layer=`.")
        X = _in_memory(X)
    elif is_from(X, "anndata") and layer is None:
        X = _in_memory(X)
    elif layer is not None:
        raise ValueError(f"layer={layer!r} needs an AnnData, but X is a {type(X).__name__}.")
    elif isinstance(frame := as_frame(X), pd.DataFrame):
        names, index, X = frame.columns, frame.index if has_labels(X, frame) else None, _frame_values(frame)
    elif isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(float), np.nan)
    elif not sparse.issparse(X) and (X := np.asarray(X)).ndim == 2 and X.dtype.kind in "OSU":
        try:
            X = X.astype(float)
        except ValueError:  # look again, to name the column
            X = _frame_values(pd.DataFrame(X).apply(_numbers_where_possible))
    values = check_array(X, accept_sparse=True, ensure_all_finite=False, input_name="X")
    n, p = values.shape
    if n < min_samples:
        raise ValueError(f"X has {n} sample(s) (rows); a screen needs at least {min_samples}.")
    if p < min_variables:
        needed = counted(min_variables, "variable")
        raise ValueError(f"X has {p} feature(s) (columns); a screen needs at least {needed}.")
    if sparse.issparse(values) and not (values := by_columns(values)).has_canonical_format:
        values = values.copy()
        values.sum_duplicates()
    names = pd.RangeIndex(p) if names is None else distinct(names)
    return Data(values, names, index, annotations=annotations, libraries=libraries)


def _numbers_where_possible(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.isna().equals(column.isna()) else column
