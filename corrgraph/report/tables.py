"""Tables as the page's script reads them: each column is a compressed array of numbers."""

import base64
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import Array, Indices

LONGEST_TEXT = 10_000  # characters


class Kind(StrEnum):
    """How a column is shown, sorted and saved."""

    TEXT = "text"
    COUNT = "count"
    NUMBER = "number"
    EXACT = "exact"  # a user's number, which may be an id and so keeps every digit
    SIGNED = "signed"  # a correlation
    SIZE = "size"  # a correlation that has no sign
    PVALUE = "pvalue"  # held as its log10, which does not underflow
    VARIABLE = "variable"  # a position among the screen's variables
    VARIABLES = "variables"  # a list of them
    MODULE = "module"  # a row of the table of modules


@dataclass(frozen=True, eq=False)
class Column:
    """`key` is how the script finds it. One without a title is for the script alone."""

    key: str
    title: str | None
    kind: Kind
    values: Any


@dataclass(frozen=True, eq=False)
class Table:
    """The first rows of a table of `n_total`. `source` is the Python expression that gives them all."""

    id: str
    title: str
    note: str
    columns: Sequence[Column]
    n_total: int
    source: str
    file: str | None = None  # the command's file that has every row
    options: dict[str, Any] = field(default_factory=dict)  # for the script's `Table`

    def __len__(self) -> int:
        return len(self.columns[0].values)


def grouped(edges: pd.DataFrame, end: str, other_end: str, variables: Indices) -> list[Indices]:
    """For each of the `variables`, the other ends of the edges that have it at this `end`."""
    rows, others = edges.groupby(end).indices, edges[other_end].to_numpy()
    return [others[rows.get(variable, [])] for variable in variables]


def as_json(data: Any) -> str:
    """JSON that cannot end the script element that holds it."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def n_bytes(data: Any) -> int:
    return len(as_json(data).encode(errors="replace"))


def _compressed(values: Array, kind: Kind) -> dict[str, Any]:
    """The floats' first bytes, then their second bytes and so on, since like bytes compress well."""
    numbers = np.ascontiguousarray(values, "<f8" if kind is Kind.EXACT else "<f4")
    if kind in (Kind.SIGNED, Kind.SIZE, Kind.PVALUE, Kind.NUMBER):
        numbers = (numbers.view("<u4") + 0x80) & 0xFFFFFF00  # five digits are more than the page shows
    planes = numbers.view(np.uint8).reshape(-1, numbers.itemsize).T.tobytes()
    squeezer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    packed = squeezer.compress(planes) + squeezer.flush()
    return {"width": numbers.itemsize, "packed": base64.b64encode(packed).decode()}


def _packed_column(column: Column, rows: Indices, places: Indices) -> dict[str, Any]:
    packed: dict[str, Any] = {"key": column.key, "title": column.title, "kind": column.kind}
    if column.kind is Kind.VARIABLES:
        lists = (places[column.values[row]] for row in rows)
        packed["lists"] = [members[members >= 0].tolist() for members in lists]
        return packed | _compressed(np.arange(len(rows)), column.kind)
    values = pd.Series(column.values).iloc[rows]
    if column.kind is Kind.TEXT:
        if values.dtype == object:  # it may hold lists, such as a gene's pathways
            values = values.map(str, na_action="ignore")
        numbers, labels = pd.factorize(values)
        packed["labels"] = [str(label)[:LONGEST_TEXT] for label in labels.tolist()]
    elif column.kind is Kind.VARIABLE:
        numbers = np.append(places, -1)[values]
    else:
        numbers = values.to_numpy(float, na_value=np.nan)
    if column.kind in (Kind.TEXT, Kind.VARIABLE, Kind.MODULE):
        numbers = np.where(numbers < 0, np.nan, numbers)
    return packed | _compressed(numbers, column.kind)


def packed(table: Table, most: int, places: Indices) -> dict[str, Any]:
    """Up to `most` rows. `places` has each variable's row in the page, or -1 where it has none."""
    held = np.ones(len(table), bool)
    for column in table.columns:
        if column.kind is Kind.VARIABLE and column.key in ("variable", "source", "target"):
            held &= places[column.values] >= 0
    rows = np.flatnonzero(held)[:most]
    about = {name: getattr(table, name) for name in ("id", "title", "source", "file", "options")}
    columns = [_packed_column(column, rows, places) for column in table.columns]
    return about | {"nRows": len(rows), "nTotal": table.n_total, "columns": columns}


def within(room: int, most: int, pack: Callable[[int], dict[str, Any]]) -> dict[str, Any]:
    """What `pack` makes of as many rows, up to `most`, as fit in `room` bytes."""
    while (size := n_bytes(data := pack(most))) > room and most > 1:
        most = max(int(0.9 * most * room / size), 1)
    return data
