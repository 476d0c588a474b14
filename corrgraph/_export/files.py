"""Write a graph to a file. GEXF and GraphML are streamed, with whole columns turned into XML text at once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from string import Formatter
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corrgraph._base import Floats, Indices
from corrgraph._export.annotations import annotated, matched, with_underscores
from corrgraph._export.atomic import replacing
from corrgraph._export.tables import TABLE_FORMATS, as_arrow, write_tables
from corrgraph._result.graph import as_arcs, pair_keys

ROWS = 20_000  # turned into text at a time
LEAST_WEIGHT = 1e-12  # Gephi drops an edge of weight 0
GEPHI_COLUMNS = {"id", "label", "weight", "timeset"}
CYTOSCAPE_COLUMNS = {"name", "suid", "shared name", "selected", "interaction", "shared interaction"}
LOOKS = {"x": "double", "y": "double", "size": "double", "r": "int", "g": "int", "b": "int"}
_TYPES = {"b": "boolean", "i": "long", "u": "long", "f": "double"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
# An entity makes Gephi lose part of the description, and a comment cannot hold two hyphens in a row.
_NOT_PLAIN = re.compile(r'([&<>"\s]|-(?=-))+')


@dataclass(frozen=True)
class Dialect:
    """The templates of a format."""

    frame: str  # the whole file, in which `{rows}` stands for the nodes and then for the edges
    node: str
    edge: str
    declaration: str  # of an attribute
    value: str
    looks: list[str]  # a node has each of these for which it has values
    reserved: set[str]  # titles that mean something to a program that reads the format


# Version 1.2 is the one that most programs read.
GEXF = Dialect(
    frame="""<gexf xmlns="http://www.gexf.net/1.2draft" xmlns:viz="http://www.gexf.net/1.2draft/viz" \
version="1.2">
<meta><creator>corrgraph</creator><description>{description}</description></meta>
<graph defaultedgetype="{direction}" {mode}>
<attributes class="node" mode="static">\n{of_nodes}</attributes>
<attributes class="edge" mode="static">\n{of_edges}</attributes>
{of_windows}<nodes>\n{rows}</nodes>\n<edges>\n{rows}</edges>\n</graph>\n</gexf>\n""",
    node='<node id="{id}" label="{id}"><attvalues>{values}</attvalues>{looks}</node>\n',
    edge='<edge id="{id}" source="{source}" target="{target}" weight="{weight}">'
    "<attvalues>{values}{dated}</attvalues>{spells}</edge>\n",
    declaration='<attribute id="{id}" title="{title}" type="{type}"/>\n',
    value='<attvalue for="{id}" value="{value}"/>',
    looks=[
        '<viz:color r="{r}" g="{g}" b="{b}"/>',
        '<viz:position x="{x}" y="{y}" z="0"/>',
        '<viz:size value="{size}"/>',
    ],
    reserved=GEPHI_COLUMNS,
)
# The description is a comment, since Cytoscape would name the network after a <desc>.
GRAPHML = Dialect(
    frame="""<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="name" for="node" attr.name="name" attr.type="string"/>
<key id="label" for="node" attr.name="label" attr.type="string"/>
{of_looks}{of_nodes}<key id="weight" for="edge" attr.name="weight" attr.type="double"/>
{of_edges}<graph edgedefault="{direction}">\n<!-- {description} -->\n{rows}{rows}</graph>\n</graphml>\n""",
    node='<node id="{id}"><data key="name">{id}</data><data key="label">{id}</data>{looks}{values}</node>\n',
    edge='<edge source="{source}" target="{target}"><data key="weight">{weight}</data>{values}</edge>\n',
    declaration='<key id="{id}" for="{owner}" attr.name="{title}" attr.type="{type}"/>\n',
    value='<data key="{id}">{value}</data>',
    looks=[f'<data key="{name}">{{{name}}}</data>' for name in LOOKS],
    reserved=GEPHI_COLUMNS | CYTOSCAPE_COLUMNS | {*LOOKS, "z", "color"},
)
DIALECTS = {".gexf": GEXF, ".graphml": GRAPHML}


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


def filled(template: str, **fields: str | pa.Array) -> pa.Array:
    """`template.format` for each row of the fields. A row that lacks one of them is empty."""
    parts = [(text, fields[name] if name else "") for text, name, _, _ in Formatter().parse(template)]
    return pc.binary_join_element_wise(*chain(*parts), "").fill_null("")


def joined(rows: pa.Array, offsets: Any) -> pa.Array:
    """One text of the rows from each offset to the next."""
    return pc.binary_join(pa.ListArray.from_arrays(offsets, rows), "")


def _declared(dialect: Dialect, owner: str, table: pd.DataFrame) -> str:
    # Cytoscape and Gephi ignore the case of a column's name.
    titles = with_underscores(map(xml_text, table.columns), dialect.reserved, str.casefold)
    types = [_TYPES.get(dtype.kind, "string") for dtype in table.dtypes]
    return "".join(
        dialect.declaration.format(id=f"{owner[0]}{place}", owner=owner, title=title, type=types[place])
        for place, title in enumerate(titles)
    )


def _rows(dialect: Dialect, owner: str, table: pd.DataFrame, **fields: Any) -> Any:
    """The bytes of a node or an edge for each row, with the table's columns as its attributes."""
    values = [filled(dialect.value, id=f"{owner[0]}{k}", value=texts(table[c])) for k, c in enumerate(table)]
    rows = filled(getattr(dialect, owner), values=pc.binary_join_element_wise("", *values, ""), **fields)
    return joined(rows, [0, len(rows)])[0].as_buffer()


def _channels(color: Any) -> list[int]:
    """Red, green and blue from 0 to 255. Only a colour that is not plain hex loads matplotlib."""
    if isinstance(color, str) and re.fullmatch("#[0-9a-fA-F]{6}", color):
        return list(bytes.fromhex(color[1:]))
    from matplotlib.colors import to_rgb

    return [round(255 * share) for share in to_rgb(color)]


def _looks(appearance: pd.DataFrame) -> dict[str, pa.Array]:
    """The `LOOKS` as text, null where they are not given."""
    if unknown := set(appearance.columns) - {"x", "y", "size", "color"}:
        raise ValueError(f"appearance takes x, y, size and color, not {min(unknown)!r}.")
    table = appearance.reindex(columns=["x", "y", "size", "color"])
    codes, colors = pd.factorize(table.pop("color"))
    channels = pd.DataFrame(map(_channels, colors), columns=["r", "g", "b"]).reindex(codes)
    return {name: texts(column.astype(float)) for name, column in chain(table.items(), channels.items())}


@dataclass(frozen=True, eq=False)
class Spells:
    """The windows in which each pair is an edge, sorted by pair and then by window."""

    names: pd.Index
    keys: Indices  # the `pair_keys` of the lower and the higher end
    windows: Indices
    correlations: Floats
    firsts: pd.Series  # each window's first day or row
    lasts: pd.Series

    DECLARATION = """<attributes class="edge" mode="dynamic">
<attribute id="window_correlation" title="window_correlation" type="double"/>\n</attributes>\n"""

    def mode(self) -> str:
        return f'mode="dynamic" timeformat="{"date" if self.firsts.dtype.kind == "M" else "double"}"'

    def markup(self, names: pd.Index, ends: pd.DataFrame) -> tuple[pa.Array, pa.Array]:
        """For edges between these positions in `names`: their dated values, and their spells."""
        lower, higher = np.sort(self.names.get_indexer(names)[ends.to_numpy()]).T
        keys = pair_keys(lower, higher, len(self.names))
        first, stop = (np.searchsorted(self.keys, keys, side) for side in ("left", "right"))
        offsets = np.r_[0, np.cumsum(stop - first)]
        rows = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], stop - first)
        start, end = (
            texts(times.dt.date if times.dtype.kind == "M" else times).take(self.windows[rows])
            for times in (self.firsts, self.lasts)
        )
        template = '<attvalue for="window_correlation" value="{value}" start="{start}" end="{end}"/>'
        values = filled(template, value=texts(pd.Series(self.correlations[rows])), start=start, end=end)
        # Windows that follow each other make one spell.
        opens = np.diff(self.windows[rows], prepend=-2) != 1
        opens[offsets[:-1][stop > first]] = True
        opened = filled('<spell start="{start}"', start=pc.if_else(opens, start, None))
        closed = filled(' end="{end}"/>', end=pc.if_else(np.roll(opens, -1), end, None))
        spells = joined(pc.binary_join_element_wise(opened, closed, ""), offsets)
        return joined(values, offsets), filled("<spells>{spells}</spells>", spells=spells)


def holds_nodes(path: str | PathLike[str]) -> bool:
    """Whether a file of this name is a whole graph, and not a table of edges."""
    return Path(path).suffix.lower() in DIALECTS


def write_graph(
    path: str | PathLike[str],
    nodes: pd.DataFrame,
    edge_tables: Iterable[pd.DataFrame],
    node_attributes: Any = None,
    appearance: pd.DataFrame | None = None,
    description: str = "",
    spells: Spells | None = None,
    directed: bool = False,
) -> None:
    """The work of `Screen.write`. There is at least one edge table, whose ends are positions in `nodes`."""
    suffix = Path(path).suffix.lower()
    if suffix not in DIALECTS | TABLE_FORMATS:
        raise ValueError(f"Cannot write {path}: its name must end in .gexf, .graphml, .csv or .parquet.")
    if suffix in TABLE_FORMATS and (node_attributes is not None or appearance is not None):
        raise ValueError(f"A {suffix} file holds edges alone. For node attributes, write .gexf or .graphml.")
    if suffix in TABLE_FORMATS:
        write_tables(path, suffix, edge_tables, nodes.index)
        return

    dialect, spells = DIALECTS[suffix], spells if suffix == ".gexf" else None  # GraphML has no time
    nodes, looks = annotated(nodes, node_attributes), _looks(matched(appearance, nodes.index))
    tables = iter([as_arcs(pd.concat(edge_tables, ignore_index=True))] if directed else edge_tables)
    first, given = next(tables), [name for name, values in looks.items() if values.null_count < len(values)]
    of_looks = [dialect.declaration.format(id=k, owner="node", title=k, type=LOOKS[k]) for k in given]
    opening, between, closing = dialect.frame.split("{rows}")
    opening = opening.format(
        description=xml_text(_NOT_PLAIN.sub(" ", description)),
        direction="directed" if directed else "undirected",
        mode='mode="static"' if spells is None else spells.mode(),
        of_nodes=_declared(dialect, "node", nodes),
        of_edges=_declared(dialect, "edge", first.drop(columns=["source", "target"])),
        of_windows="" if spells is None else spells.DECLARATION,
        of_looks="".join(of_looks),
    )
    # Names must stay distinct after cleaning.
    ids = pa.array(with_underscores(xml_text(str(name)) or "_" for name in nodes.index.tolist()), pa.string())
    drawn = pc.binary_join_element_wise(*(filled(look, **looks) for look in dialect.looks), "")
    with replacing(path) as file:
        file.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{opening}'.encode())
        for piece in (slice(start, start + ROWS) for start in range(0, len(nodes), ROWS)):
            file.write(_rows(dialect, "node", nodes.iloc[piece], id=ids[piece], looks=drawn[piece]))
        file.write(between.encode())
        written = 0
        for edges in (t.iloc[k : k + ROWS] for t in chain([first], tables) for k in range(0, len(t), ROWS)):
            ends = edges[["source", "target"]]
            own = {end: ids.take(places.to_numpy()) for end, places in ends.items()}
            own["id"] = texts(pd.RangeIndex(written, written + len(edges)))
            # Layouts repel along a negative weight, so the sign stays in `correlation`.
            own["weight"] = texts(np.fmax(edges["correlation"].abs(), LEAST_WEIGHT))
            own["dated"], own["spells"] = ("", "") if spells is None else spells.markup(nodes.index, ends)
            file.write(_rows(dialect, "edge", edges.drop(columns=ends.columns), **own))
            written += len(edges)
        file.write(closing.encode())
