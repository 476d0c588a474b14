"""Turn a Parquet file into a grid of cells, in which its numbers stay numbers."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corrgraph.io import sizes
from corrgraph.io.grid import Grid
from corrgraph.io.numerals import BLANK, NUMBER, parse_numbers

SUFFIXES = {".parquet", ".pq"}


def _is_numeric(column: pa.ChunkedArray) -> bool:
    if pa.types.is_integer(column.type):  # ids of more digits than a float holds stay text
        return all(abs(end.as_py() or 0) < 2**53 for end in pc.min_max(column).values())
    return pa.types.is_floating(column.type) or pa.types.is_decimal(column.type)


def parquet_grid(path: Path) -> tuple[Grid, bool, tuple[str, ...]]:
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

    shape = len(table) + 1, len(columns)
    names = ["" if name.startswith("__index_level_") else name for name, _ in columns]
    chunks, n_texts = [pa.array(names, pa.large_string())], len(names)
    values, places = np.full(shape, np.nan), np.full(shape, -1)  # where each cell is among the texts
    places[0] = np.arange(len(names))
    for k, (_, column) in enumerate(columns):
        if _is_numeric(column):
            values[1:, k] = column.cast(pa.float64()).to_numpy()
        else:
            chunks.extend(column.cast(pa.large_string()).fill_null("").chunks)
            places[1:, k], n_texts = n_texts + np.arange(len(table)), n_texts + len(table)
    text, is_text = pa.concat_arrays(chunks), places >= 0
    text_kinds, text_values, _ = parse_numbers(text, np.arange(1), ".")
    kinds = np.where(np.isnan(values), np.int8(BLANK), np.int8(NUMBER))
    kinds[is_text], values[is_text] = text_kinds[places[is_text]], text_values[places[is_text]]
    cells = text.take(pa.array(places.ravel(), mask=~is_text.ravel()))
    grid = Grid(cells, kinds, values, np.arange(shape[0]), np.full(shape[0], shape[1]), ".")
    categories = tuple(name for name, column in columns if pa.types.is_dictionary(column.type))
    return grid, columns[0][0] in index, categories
