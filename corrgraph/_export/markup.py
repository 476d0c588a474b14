"""What GEXF and GraphML share: whole columns turned into XML text at once."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corrgraph._export.annotations import with_underscores
from corrgraph._export.tables import as_arrow

ROWS = 20_000  # turned into text at a time
LEAST_WEIGHT = 1e-12  # Gephi drops an edge of weight 0
GEPHI_COLUMNS = frozenset({"id", "label", "weight", "timeset"})

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}


def xml_text(text: str) -> str:
    """Text that is safe in an element or an attribute. Characters that XML forbids become U+FFFD."""
    return escape(_NOT_IN_XML.sub("\ufffd", text), _ENTITIES)


def texts(values: pd.Series | pd.Index) -> pa.Array:
    """The values as XML text, numbers in full precision. Gaps and infinities are null."""
    array = as_arrow(values, xml_text)
    if pa.types.is_floating(array.type):
        # igraph refuses a whole file for one subnormal number, which a p-value can be.
        subnormal = pc.less(pc.abs(array), np.finfo(float).smallest_normal)
        array = pc.if_else(subnormal, pa.scalar(0, array.type), array)
        array = pc.if_else(pc.is_finite(array), array, None)
    return array.cast(pa.string())


def whole(*parts: Any) -> pa.Array:
    """Join strings and arrays of strings, row by row. A row with a null part is empty."""
    return pc.binary_join_element_wise(*parts, "").fill_null("")


def write_rows(file: BinaryIO, *parts: Any) -> None:
    """Write the parts joined, row after row."""
    rows = whole(*parts)
    file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer())


def pieces(table: pd.DataFrame) -> Iterator[slice]:
    return (slice(start, start + ROWS) for start in range(0, len(table), ROWS))


def node_ids(names: pd.Index) -> pa.Array:
    """The names as XML text, still distinct after cleaning."""
    return pa.array(with_underscores(xml_text(str(name)) or "_" for name in names), pa.string())


def weights(edges: pd.DataFrame) -> pa.Array:
    # Layouts repel along a negative weight, so the sign stays in `correlation`.
    return texts(np.fmax(edges["correlation"].abs(), LEAST_WEIGHT))


@dataclass(frozen=True)
class Attribute:
    """A column as a file declares it."""

    column: Any
    id: str
    title: str
    type: str


def attributes(table: pd.DataFrame, prefix: str, reserved: Collection[str]) -> list[Attribute]:
    # Cytoscape and Gephi ignore the case of a column's name.
    titles = with_underscores((xml_text(str(column)) for column in table.columns), reserved, str.casefold)
    return [
        Attribute(column, f"{prefix}{place}", title, _TYPES.get(dtype.kind, "string"))
        for place, ((column, dtype), title) in enumerate(zip(table.dtypes.items(), titles, strict=True))
    ]


def first_and_all(edge_tables: Iterable[pd.DataFrame]) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
    """An empty table with the edges' attributes, and then all the edges, `ROWS` at a time."""
    tables = iter(edge_tables)
    first = next(tables)
    small = (table.iloc[piece] for table in chain([first], tables) for piece in pieces(table))
    return first.iloc[:0].drop(columns=["source", "target"]), small


def _channels(color: Any) -> list[int]:
    """Red, green and blue from 0 to 255. Only a colour that is not plain hex loads matplotlib."""
    if isinstance(color, str) and re.fullmatch("#[0-9a-fA-F]{6}", color):
        return list(bytes.fromhex(color[1:]))
    from matplotlib.colors import to_rgb

    return [round(255 * share) for share in to_rgb(color)]


def looks(appearance: pd.DataFrame) -> dict[str, pa.Array]:
    """`x`, `y`, `size`, `r`, `g` and `b` as text, null where they are not given."""
    if unknown := set(appearance.columns) - {"x", "y", "size", "color"}:
        raise ValueError(f"appearance takes x, y, size and color, not {min(unknown)!r}.")
    table = appearance.reindex(columns=["x", "y", "size", "color"])
    codes, colors = pd.factorize(table.pop("color"))
    channels = np.array([_channels(color) for color in colors], int).reshape(-1, 3)
    places = pa.array(codes, mask=codes < 0)
    found = {name: texts(column.astype(float)) for name, column in table.items()}
    return found | {name: texts(pd.Series(channels[:, k])).take(places) for k, name in enumerate("rgb")}
