"""Files that store numbers as such: NumPy's, Parquet, and those of Stata, SPSS, R and MATLAB."""

import json
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corrgraph._names import told_apart
from corrgraph._progress import tracked
from corrgraph.io import needs
from corrgraph.io.grid import BLANK, NUMBER, Grid, parse_numbers
from corrgraph.io.layout import Layout, find_layout
from corrgraph.io.names import some
from corrgraph.io.options import Options, option

_EXCERPT_CELLS, _LEAST_ROWS = 500_000, 30  # at either end


def read_npy(path: Path, options: Options) -> np.ndarray:
    needs.require_room(path, 1.25 * path.stat().st_size)
    values = np.load(path, allow_pickle=False)
    if values.ndim != 2 or values.dtype.kind not in "fiub":
        found = f"a {values.ndim}-dimensional array of {values.dtype}"
        raise ValueError(f"it holds {found}, not a table of numbers.")
    return values


def read_parquet(path: Path, options: Options) -> pa.Table:
    import pyarrow.parquet as pq

    limit = 2**31 - 1  # the defaults refuse very wide tables
    with pq.ParquetFile(path, thrift_string_size_limit=limit, thrift_container_size_limit=limit) as file:
        per_cell = 8 if options.excerpt else needs.PER_PARQUET_CELL
        needs.require_room(path, per_cell * file.metadata.num_rows * file.metadata.num_columns)
        return file.read()


def _dated_table(values: Any, attributes: Mapping[str, Any]) -> pd.DataFrame:
    """R's xts, which keeps its times apart from the matrix."""
    names = attributes.get("dimnames", [None])[-1]
    return pd.DataFrame(np.asarray(values), pd.to_datetime(np.asarray(attributes["index"]), unit="s"), names)


def _workspace(path: Path, encoding: str | None) -> Any:
    """All that the file holds. Labelled values stay numbers: the answers to a questionnaire are data."""
    match path.suffix.lower():
        case ".dta":
            return pd.read_stata(path, convert_categoricals=False)
        case ".sav" | ".zsav":
            return needs.library("pyreadstat", path).read_sav(path, encoding=encoding)[0]
        case ".mat" if needs.library("h5py", path).is_hdf5(path):  # version 7.3
            needs.require_room_for_hdf5(path)
            return needs.library("pymatreader", path).read_mat(path)
        case ".mat":
            return needs.library("scipy.io", path).loadmat(path, simplify_cells=True)
    rdata = needs.library("rdata", path)
    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP) | {"ts": lambda values, _: values}  # may be a matrix
    classes["xts"] = _dated_table
    classes["Date"] = lambda days, _: pd.to_datetime(days, unit="D")
    classes["POSIXct"] = lambda seconds, _: pd.to_datetime(seconds, unit="s")
    try:
        return rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")  # and workspaces
    except NotImplementedError as error:  # such as the promises in an ExpressionSet
        advice = "If R opens it, save its table there with write.csv."
        raise ValueError(f"it may be damaged, or hold what only R reads ({error}). {advice}") from None


def _tables(item: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Each data frame or matrix of numbers in a workspace, list, struct or S4 object, with its path."""
    if isinstance(item, pd.DataFrame):
        # R numbers the rows that have no names.
        yield name, item.reset_index(drop=True) if item.index.dtype.kind == "i" else item
    elif getattr(item, "ndim", 0) == 2 and item.dtype.kind in "fiub":
        if hasattr(item, "dims"):  # an R matrix has its names as xarray's coordinates
            item = pd.DataFrame(item.to_numpy(), *(item.indexes.get(side) for side in item.dims))
        yield name, item
    elif isinstance(item, SimpleNamespace) and {"i", "p", "x", "Dim"} <= vars(item).keys():  # R's dgCMatrix
        from scipy import sparse

        matrix = sparse.csc_array((item.x, item.i, item.p), tuple(item.Dim))
        matrix.check_format()
        needs.require_room(Path(name), needs.PER_PARQUET_CELL * np.prod(matrix.shape, dtype=float))
        yield name, pd.DataFrame(matrix.toarray(), *item.Dimnames)
    elif isinstance(item, Mapping | SimpleNamespace | list) and id(item) not in seen:
        seen.add(id(item))  # environments refer to each other
        # A small environment, such as an ExpressionSet's, has its members in its frame.
        members = vars(item) if isinstance(item, SimpleNamespace) else getattr(item, "frame", None) or item
        for key, member in enumerate(members, 1) if isinstance(members, list) else members.items():
            yield from _tables(member, f"{name}.{key}".lstrip("."), seen)


def _n_numbers(table: Any) -> int:
    return int(np.prod((table.select_dtypes("number") if isinstance(table, pd.DataFrame) else table).shape))


def read_workspace(path: Path, options: Options) -> Any:
    """The table or array that is chosen, or else the one that has far more numbers than any other."""
    needs.require_room(path, needs.PER_WORKBOOK_BYTE * path.stat().st_size)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of each R class that rdata lacks
        tables = dict(_tables(_workspace(path, options.encoding), "", set()))
    if not tables:
        raise ValueError("it holds no data frame and no matrix of numbers with two dimensions.")
    names, chosen = sorted(tables, key=lambda name: -_n_numbers(tables[name])), options.sheet
    if chosen is not None and chosen not in tables:
        known = f"Its tables are {some(names, 12)}" if any(names) else "It holds only one"
        raise ValueError(f"there is no table {chosen!r}. {known}.")
    if len(names) > 1 and chosen is None:
        if 2 * _n_numbers(tables[names[1]]) > _n_numbers(tables[names[0]]):
            offer = ", ".join(names[:12])
            raise ValueError(f"it holds several tables: {offer}. Choose one with {option('sheet')}.")
        others = some(names[1:])
        options.note(f"Took the table {names[0]!r} and left {others}; choose with {option('sheet')}.")
    if not isinstance(table := tables[names[0] if chosen is None else chosen], pd.DataFrame):
        if path.suffix.lower() == ".mat" or options.variables != "auto":
            return table
        table = pd.DataFrame(table)  # R has no custom, so its numbers must show which way round it is
    needs.require_room(path, needs.PER_PARQUET_CELL * table.size)
    table.columns = told_apart(map(str, table.columns))
    return pa.Table.from_pandas(table, nthreads=1)


def _is_numeric(column: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(column.type):  # ids of more digits than a float holds stay text
        return all(abs(end.as_py() or 0) < 2**53 for end in pc.min_max(column).values())
    return pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)


def frame_layout(table: pa.Table, options: Options) -> Layout:
    """The table as a grid of cells, in which its numbers stay numbers. A stored pandas index comes first."""
    n_rows = max(_EXCERPT_CELLS // max(table.num_columns, 1), _LEAST_ROWS)
    if options.excerpt and len(table) > 2 * n_rows:
        options.n_unread = len(table) - 2 * n_rows
        table = pa.concat_tables([table[:n_rows], table[-n_rows:]])
    index = json.loads((table.schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    columns = sorted(zip(table.column_names, table.columns, strict=True), key=lambda c: c[0] not in index)
    if not columns:
        raise ValueError("there is no data in it.")

    shape = len(table) + 1, len(columns)
    names = ["" if name.startswith("__index_level_") else name for name, _ in columns]
    chunks, n_texts = [pa.array(names, pa.large_string())], len(names)
    values, places = np.full(shape, np.nan), np.full(shape, -1)  # where each cell is among the texts
    places[0] = np.arange(len(names))
    for k, (_, column) in enumerate(tracked(columns, "Reading the columns")):
        if _is_numeric(column):
            values[1:, k] = column.cast(pa.float64()).to_numpy()
        else:
            chunks.extend(column.cast(pa.large_string()).fill_null("").chunks)
            places[1:, k], n_texts = n_texts + np.arange(len(table)), n_texts + len(table)
    text, is_text = pa.concat_arrays(chunks), places >= 0
    text_kinds, text_values, _ = parse_numbers(text)
    kinds = np.where(np.isnan(values), np.int8(BLANK), np.int8(NUMBER))
    kinds[is_text], values[is_text] = text_kinds[places[is_text]], text_values[places[is_text]]
    cells = text.take(pa.array(places.ravel(), mask=~is_text.ravel()))
    grid = Grid(cells, kinds, values, np.arange(shape[0]), np.full(shape[0], shape[1]))
    layout = find_layout(grid.with_gaps(options.missing), options, has_header=True)
    is_category = np.array([pa.types.is_dictionary(column.type) for _, column in columns])[layout.columns]
    return replace(layout, is_text=layout.is_text | is_category, is_indexed=columns[0][0] in index)
