"""Tables as CSV that a spreadsheet cannot run, and as Parquet."""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from os import PathLike
from typing import Any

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
    texts = pa.array([to_text(str(value)) for value in distinct.tolist()], pa.string())
    return texts.take(pa.array(codes, mask=codes < 0))


# Each format's writer, and what it does to text.
TABLE_FORMATS: dict[str, Any] = {
    ".csv": (csv.CSVWriter, spreadsheet_text),
    ".parquet": (parquet.ParquetWriter, str),
}


def write_tables(
    path: str | PathLike[str], suffix: str, tables: Iterable[pd.DataFrame], names: pd.Index | None = None
) -> None:
    """Write the tables as one. With `names`, their `source` and `target` are positions among those."""
    writer_class, to_text = TABLE_FORMATS[suffix]
    ends, labels = ((), pa.nulls(0)) if names is None else (("source", "target"), as_arrow(names, to_text))

    def converted(table: pd.DataFrame) -> pa.Table:
        columns = [
            labels.take(column.to_numpy()) if title in ends else as_arrow(column, to_text)
            for title, column in table.items()
        ]
        return pa.table(columns, names=[to_text(str(title)) for title in table.columns])

    rest = map(converted, tables)
    first = next(rest)
    with replacing(path) as file, writer_class(file, first.schema) as writer:
        for table in chain([first], rest):
            writer.write_table(table.cast(first.schema))


def write_csv(table: pd.DataFrame, path: str | PathLike[str], *, index: bool = True) -> None:
    """Write a table in full precision, with its index as the first column unless `index` is False."""
    write_tables(path, ".csv", [table.reset_index(allow_duplicates=True) if index else table])
