"""Turn delimited text, Excel sheets and Parquet files into grids of cells."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4.dammit import UnicodeDammit
from pandas.io.common import get_handle

from corrgraph.io import sizes
from corrgraph.io.grid import Grid, make_grid, parse_grid
from corrgraph.io.reading import some

EXCEL_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_SUFFIXES = {".parquet", ".pq"}


def read_lines(path: Path, notes: list[str]) -> list[str]:
    """The lines of a text file, which may be compressed."""
    sizes.require_room_for_text(path)
    with get_handle(path, "rb", compression="infer", is_text=False) as file:
        decoded = UnicodeDammit(file.handle.read() or b"\n", user_encodings=["utf-8", "cp1252", "latin-1"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise ValueError(
            "it holds NUL bytes, so it is not a text table. Other formats are known by their suffix: "
            ".xlsx, .xls, .ods, .parquet, .npy, .h5ad, .mtx, and .gz, .bz2, .xz or .zip for compressed text."
        )
    if not (decoded.original_encoding or "utf").startswith("utf"):
        notes.append(f"The text is not UTF-8 and was read as {decoded.original_encoding}; check the names.")
    # str.splitlines would also break at form feeds and the like, which may stand inside a cell.
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into equally many cells."""
    filled = [line for line in lines if line and not line.isspace()]
    sample = [re.sub(r'"[^"]*"', "x", line) for line in filled[:30] + filled[30:][-30:]]

    def agreeing_lines(separator: str) -> float:
        # Spaces also occur inside names and dates, so they must win by far.
        cuts = (len(line.split()) - 1 if separator == " " else line.count(separator) for line in sample)
        return max(Counter(filter(None, cuts)).values(), default=0) / (2 if separator == " " else 1)

    return max("\t;,| ", key=agreeing_lines)


def split_lines(lines: list[str], separator: str, start: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The row number and cells of each record, for `lines` that follow `start` others in their file."""
    # numpy.savetxt puts "# " before the header.
    bare = ((line.strip() if separator == " " else line).removeprefix("# ") + "\n" for line in lines)
    reader = csv.reader(bare, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1 and any(
                "\n" in cell and cell.count(separator) >= max(len(cells) - 1, 1) for cell in cells
            ):
                raise csv.Error("the cell takes in the rows below")
            yield start + done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise ValueError(f"row {start + done + 1} seems to have an unclosed quote ({error}).") from None


def text_grid(lines: list[str], decimal: str | None, start: int = 0) -> Grid:
    separator = find_separator(lines)
    return make_grid(split_lines(lines, separator, start), decimal, separator)


def excel_grid(path: Path, sheet: str | None, decimal: str | None, notes: list[str]) -> Grid:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sizes.require_room_for_workbook(path)
    with CalamineWorkbook.from_path(path) as book:
        names = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"there is no sheet {sheet!r}. Its sheets are {some(names, 12)}.")
        names = names if sheet is None else [sheet]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    # A sheet of notes often comes first. It is small, or one column wide.
    areas = [entry.height * (entry.width - 1) for entry in sheets]
    chosen = next(entry for entry, area in zip(sheets, areas, strict=True) if 10 * area >= max(areas))
    if len(sheets) > 1:
        others = some([name for name in names if name != chosen.name])
        notes.append(f"Took sheet {chosen.name!r} and left {others}; choose with sheet= or --sheet.")
    rows = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    if any(isinstance(cell, float) and not cell.is_integer() for row in rows for cell in row):
        decimal = "."  # the mark that _excel_text writes
    return make_grid(enumerate(([_excel_text(cell) for cell in row] for row in rows), 1), decimal)


def _excel_text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    return str(getattr(cell, "value", cell))  # an error such as #DIV/0! has its text in .value


def parquet_grid(path: Path) -> tuple[Grid, bool, list[str]]:
    """The cells, whether they start with a stored pandas index, and the columns stored as categories."""
    import pyarrow.parquet as pq

    limit = 2**31 - 1  # the defaults refuse very wide tables
    with pq.ParquetFile(path, thrift_string_size_limit=limit, thrift_container_size_limit=limit) as file:
        sizes.require_room(path, sizes.PER_PARQUET_CELL * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    index = json.loads((table.schema.metadata or {}).get(b"pandas", "{}")).get("index_columns", [])
    columns = sorted(zip(table.column_names, table.columns, strict=True), key=lambda c: c[0] not in index)
    if not columns:
        raise ValueError("there is no data in it.")
    names = ["" if name.startswith("__index_level_") else name for name, _ in columns]
    chunks = [pa.array(names, pa.large_string())]
    for _, column in columns:
        exact = column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
        chunks.extend(exact.cast(pa.large_string()).chunks)
    height, width = len(table), len(names)
    by_row = np.r_[np.arange(width), width + np.arange(height * width).reshape(width, height).T.ravel()]
    text = pc.fill_null(pa.concat_arrays(chunks).take(by_row), "")
    grid = parse_grid(text, np.arange(height + 1), np.full(height + 1, width), ".")
    categories = [name for name, column in columns if pa.types.is_dictionary(column.type)]
    return grid, columns[0][0] in index, categories
