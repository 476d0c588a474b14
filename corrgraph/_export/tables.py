"""Tables as CSV that a spreadsheet cannot run, and as Parquet."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from os import PathLike
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from corrgraph._export.atomic import replacing

_FORMULA = re.compile(r"\s*[=+\-@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def as_arrow(values: pd.Series | pd.Index, to_text: Callable[[str], str] = str) -> pa.Array:
    """Numbers and truth values as they are, all else as text through `to_text`, and gaps as nulls."""
    if values.dtype.kind in "biuf":
        return pa.array(values.array, from_pandas=True)
    if values.dtype == object:  # it may hold lists, such as a gene's pathways
        values = values.map(str, na_action="ignore")
    codes, distinct = pd.factorize(values)
    texts = pa.array([to_text(str(value)) for value in distinct], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


def _arrow_table(table: pd.DataFrame, to_text: Callable[[str], str], names: Any = None) -> pa.Table:
    columns = [
        names.take(column.to_numpy())
        if names is not None and title in ("source", "target")
        else as_arrow(column, to_text)
        for title, column in table.items()
    ]
    return pa.table(columns, names=[to_text(str(title)) for title in table.columns])


def _stream(writer_class: Any, file: BinaryIO, tables: Iterator[pa.Table]) -> None:
    first = next(tables)
    with writer_class(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def write_edges_csv(file: BinaryIO, names: pd.Index, edge_tables: Iterable[pd.DataFrame]) -> None:
    ends = as_arrow(names, spreadsheet_text)
    _stream(csv.CSVWriter, file, (_arrow_table(edges, spreadsheet_text, ends) for edges in edge_tables))


def write_edges_parquet(file: BinaryIO, names: pd.Index, edge_tables: Iterable[pd.DataFrame]) -> None:
    ends = as_arrow(names)
    _stream(parquet.ParquetWriter, file, (_arrow_table(edges, str, ends) for edges in edge_tables))


def write_csv(table: pd.DataFrame, path: str | PathLike[str], *, index: bool = True) -> None:
    """Write a table as UTF-8 CSV in full precision. If that fails, an earlier file stays whole.

    Text that a spreadsheet would run as a formula, in a cell or a heading, gets an apostrophe before it.

    Parameters
    ----------
    table : DataFrame
    path : path
    index : bool, default True
        Whether the index becomes the first column.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "hubs.csv"
    >>> write_csv(pd.DataFrame({"gene": ["=1+1"], "score": [-0.5]}), path, index=False)
    >>> print(path.read_text())
    "gene","score"
    "'=1+1",-0.5
    """
    with replacing(path) as file:
        table = table.reset_index(allow_duplicates=True) if index else table
        csv.write_csv(_arrow_table(table, spreadsheet_text), file)
