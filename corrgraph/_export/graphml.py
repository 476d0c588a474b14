"""A streaming writer of GraphML, which Cytoscape, igraph and Gephi read."""

import re
from collections.abc import Iterable
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from corrgraph._export import markup
from corrgraph._export.markup import Attribute, texts, whole

_OPENING = '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
_LOOKS = {"x": "double", "y": "double", "size": "double", "r": "int", "g": "int", "b": "int"}
# Gephi draws with keys of these names, and igraph and Cytoscape take a node's name from `name`.
_RESERVED = markup.GEPHI_COLUMNS | {*_LOOKS, "z", "color", "name"}
_RESERVED |= {"suid", "shared name", "selected", "interaction", "shared interaction"}  # Cytoscape's columns


def _key(kind: str, key: str, title: str, value_type: str) -> str:
    return f'<key id="{key}" for="{kind}" attr.name="{title}" attr.type="{value_type}"/>\n'


def _data(key: str, values: pa.Array) -> pa.Array:
    return whole(f'<data key="{key}">', values, "</data>")


def _values(table: pd.DataFrame, attributes: list[Attribute]) -> list[pa.Array]:
    return [_data(a.id, texts(table[a.column])) for a in attributes]


def write_graphml(
    file: BinaryIO,
    nodes: pd.DataFrame,
    edge_tables: Iterable[pd.DataFrame],
    appearance: pd.DataFrame,
    description: str = "",
    directed: bool = False,
) -> None:
    """Write the graph. `appearance` has the rows of `nodes`, and may have no columns."""
    columns, all_edges = markup.first_and_all(edge_tables)
    of_nodes, of_edges = markup.attributes(nodes, "n", _RESERVED), markup.attributes(columns, "e", _RESERVED)
    ids = markup.node_ids(nodes.index)
    looks = {name: text for name, text in markup.looks(appearance).items() if text.null_count < len(text)}
    own = {"name": ids, "label": ids} | looks
    keys = [
        *(_key("node", name, name, _LOOKS.get(name, "string")) for name in own),
        *(_key("node", a.id, a.title, a.type) for a in of_nodes),
        _key("edge", "weight", "weight", "double"),
        *(_key("edge", a.id, a.title, a.type) for a in of_edges),
    ]
    # Cytoscape would name the network after a <desc>. A comment cannot hold two hyphens in a row.
    described = f"<!-- {re.sub('-+', '-', markup.xml_text(description))} -->\n" if description else ""
    kind = "directed" if directed else "undirected"
    file.write(f'{_OPENING}{"".join(keys)}<graph edgedefault="{kind}">\n{described}'.encode())

    for piece in markup.pieces(nodes):
        inside = [_data(name, text[piece]) for name, text in own.items()]
        inside += _values(nodes.iloc[piece], of_nodes)
        markup.write_rows(file, '<node id="', ids[piece], '">', *inside, "</node>\n")

    for edges in all_edges:
        source, target = (ids.take(edges[end].to_numpy()) for end in ("source", "target"))
        inside = [_data("weight", markup.weights(edges)), *_values(edges, of_edges)]
        markup.write_rows(file, '<edge source="', source, '" target="', target, '">', *inside, "</edge>\n")
    file.write(b"</graph>\n</graphml>\n")
