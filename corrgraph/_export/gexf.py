"""A streaming writer of GEXF, Gephi's own format."""

import re
from collections.abc import Iterable
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from corrgraph._export import markup
from corrgraph._export.markup import Attribute, texts, whole
from corrgraph._export.spells import ATTRIBUTE, Spells

# Version 1.2 is the one that most programs read.
_OPENING = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">
<meta><creator>corrgraph</creator><description>{description}</description></meta>
<graph defaultedgetype="{kind}" {mode}>
"""
_NOT_PLAIN = re.compile(r"[&<>\"\s]+")  # an entity makes Gephi lose part of the description


def _declared(kind: str, attributes: list[Attribute], mode: str = "static") -> str:
    lines = "".join(f'<attribute id="{a.id}" title="{a.title}" type="{a.type}"/>\n' for a in attributes)
    return f'<attributes class="{kind}" mode="{mode}">\n{lines}</attributes>\n'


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
    spells: Spells | None = None,
    directed: bool = False,
) -> None:
    """Write the graph. `appearance` has the rows of `nodes`, and may have no columns.

    With `spells` the graph is dynamic: each edge exists in its own windows, with their correlations.
    """
    columns, all_edges = markup.first_and_all(edge_tables)
    of_nodes = markup.attributes(nodes, "n", markup.GEPHI_COLUMNS)
    of_edges = markup.attributes(columns, "e", markup.GEPHI_COLUMNS)
    opening = _OPENING.format(
        kind="directed" if directed else "undirected",
        description=markup.xml_text(_NOT_PLAIN.sub(" ", description)),
        mode='mode="static"' if spells is None else f'mode="dynamic" timeformat="{spells.timeformat}"',
    )
    declared = _declared("node", of_nodes) + _declared("edge", of_edges)
    if spells is not None:
        declared += _declared("edge", [Attribute(ATTRIBUTE, ATTRIBUTE, ATTRIBUTE, "double")], "dynamic")
        places = spells.names.get_indexer(nodes.index)
    file.write(f"{opening}{declared}<nodes>\n".encode())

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
        if spells is not None:
            dated, when = spells.markup(places[edges["source"]], places[edges["target"]])
            inside = [*inside[:-1], dated, inside[-1], when]
        markup.write_rows(file, *start, '" weight="', markup.weights(edges), '">', *inside, "</edge>\n")
        written += len(edges)
    file.write(b"</edges>\n</graph>\n</gexf>\n")
