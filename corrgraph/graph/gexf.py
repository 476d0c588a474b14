"""A streaming writer of GEXF, Gephi's own format."""

import re
from collections.abc import Iterable, Mapping
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from corrgraph.graph import markup
from corrgraph.graph.markup import Attribute, texts, whole
from corrgraph.graph.tables import as_arrow

# Version 1.2 is the one that most programs read.
_OPENING = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">
<meta><creator>corrgraph</creator><description>{description}</description></meta>
<graph defaultedgetype="undirected"{settings}>
"""
_NOT_PLAIN = re.compile(r"[&<>\"\s]+")  # an entity makes Gephi lose part of the description


def _declared(kind: str, attributes: list[Attribute]) -> str:
    lines = "".join(f'<attribute id="{a.id}" title="{a.title}" type="{a.type}"/>\n' for a in attributes)
    return f'<attributes class="{kind}" mode="static">\n{lines}</attributes>\n'


def _values(table: pd.DataFrame, attributes: list[Attribute]) -> list[str | pa.Array]:
    values = [whole(f'<attvalue for="{a.id}" value="', texts(table[a.column]), '"/>') for a in attributes]
    return ["<attvalues>", *values, "</attvalues>"]


def _viz(appearance: pd.DataFrame) -> pa.Array:
    look = markup.looks(appearance)
    return whole(
        whole('<viz:color r="', look["r"], '" g="', look["g"], '" b="', look["b"], '"/>'),
        whole('<viz:position x="', look["x"], '" y="', look["y"], '" z="0"/>'),
        whole('<viz:size value="', look["size"], '"/>'),
    )


def write_gexf(
    file: BinaryIO,
    nodes: pd.DataFrame,
    edge_tables: Iterable[pd.DataFrame],
    appearance: pd.DataFrame,
    description: str = "",
    *,
    settings: Mapping[str, str] | None = None,
    markup_column: str | None = None,
) -> None:
    """Write the graph. `appearance` has the rows of `nodes`, and may have no columns.

    A dynamic graph gives `settings`, the attributes of the ``graph`` element (``mode``, ``timeformat``,
    ``timerepresentation``), and `markup_column`: an edge column of ready XML, such as ``<spells>``,
    that goes inside each edge as it is.
    """
    columns, all_edges = markup.first_and_all(edge_tables)
    columns = columns.drop(columns=[markup_column] if markup_column else [])
    of_nodes = markup.attributes(nodes, "n", markup.GEPHI_COLUMNS)
    of_edges = markup.attributes(columns, "e", markup.GEPHI_COLUMNS)
    opening = _OPENING.format(
        description=markup.xml_text(_NOT_PLAIN.sub(" ", description)),
        settings="".join(f' {name}="{value}"' for name, value in (settings or {"mode": "static"}).items()),
    )
    file.write(f"{opening}{_declared('node', of_nodes)}{_declared('edge', of_edges)}<nodes>\n".encode())

    ids = markup.node_ids(nodes.index)
    for piece in markup.pieces(nodes):
        start = ['<node id="', ids[piece], '" label="', ids[piece], '">']
        inside = [*_values(nodes.iloc[piece], of_nodes), _viz(appearance.iloc[piece])]
        markup.write_rows(file, *start, *inside, "</node>\n")

    file.write(b"</nodes>\n<edges>\n")
    written = 0
    for edges in all_edges:
        source, target = (ids.take(edges[end].to_numpy()) for end in ("source", "target"))
        numbers = texts(pd.RangeIndex(written, written + len(edges)))
        start = ['<edge id="', numbers, '" source="', source, '" target="', target]
        inside = _values(edges, of_edges)
        if markup_column:
            inside.append(as_arrow(edges[markup_column]).fill_null(""))
        markup.write_rows(file, *start, '" weight="', markup.weights(edges), '">', *inside, "</edge>\n")
        written += len(edges)
    file.write(b"</edges>\n</graph>\n</gexf>\n")
