"""What the page's script reads: the variables, their modules, and as many edges as there is room for.

Each column of a table is a compressed array of numbers.
"""

import base64
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._answer.answer import Answer
from corrgraph._answer.charts import PALETTE
from corrgraph._answer.tables import Column, Headings, Kind, Table, worded
from corrgraph._base import Array, Floats, Indices
from corrgraph._result.result import Ability
from corrgraph._text.phrases import shortened
from corrgraph.plot.drawing import UNIT, Drawing, ranking, top_k_that_fits
from corrgraph.plot.modules import Partition
from corrgraph.screens.base import Screen

LONGEST_TEXT = 10_000  # characters
MOST_FINDINGS = 25  # in one cell
MOST_LISTED = 100_000  # variables, in all the lists of one column
MAX_EDGES, MAX_VARIABLES, MAX_ANNOTATIONS = 600_000, 200_000, 40
VARIABLES_ROOM, TABLE_ROOM = 3_500_000, 1_000_000  # bytes; the edges take what is left
TOP_HUBS, MODULE_HUBS, RESPONSES = 5, 10, 20  # that are always named
AS_A_HUB: Headings = {
    "degree": ("Edges", Kind.COUNT),
    "pvalue_adjusted": ("p as a hub", Kind.PVALUE),
    "strength": ("Sum of |r|", Kind.NUMBER),
}
Finding = dict[str, Any]  # a `name`, a `figure`, a `note`, and the `members` where it concerns only some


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
    def held(variables: Indices) -> list[int]:
        return places[variables][places[variables] >= 0].tolist()

    packed: dict[str, Any] = {"key": column.key, "title": column.title, "kind": column.kind}
    if column.kind in (Kind.VARIABLES, Kind.SOURCES, Kind.TARGETS, Kind.FINDINGS):
        cells, numbers = [column.values[row] for row in rows], np.arange(len(rows))
        packed["totals"] = list(map(len, cells))
        if column.kind is Kind.FINDINGS:
            packed["lists"] = [[dict(finding) for finding in cell[:MOST_FINDINGS]] for cell in cells]
            for finding in chain(*packed["lists"]):
                finding["members"] = held(finding["members"]) if "members" in finding else None
        else:
            most = top_k_that_fits(np.array(packed["totals"], int), MOST_LISTED)
            packed["lists"] = [held(cell)[:most] for cell in cells]
        return packed | _compressed(numbers, column.kind)
    values = pd.Series(column.values).iloc[rows]
    if column.kind in (Kind.TEXT, Kind.DENSITY):
        if values.dtype == object:  # it may hold lists, such as a gene's pathways
            values = values.map(str, na_action="ignore")
        packed["ordered"] = bool(getattr(values.dtype, "ordered", False))
        numbers, labels = pd.factorize(values, sort=packed["ordered"])
        packed["labels"] = [str(label)[:LONGEST_TEXT] for label in labels.tolist()]
    elif column.kind is Kind.VARIABLE:
        numbers = np.append(places, -1)[values]
    else:
        numbers = values.to_numpy(float, na_value=np.nan)
    if column.kind in (Kind.TEXT, Kind.DENSITY, Kind.VARIABLE, Kind.MODULE):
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


def member_signs(edges: pd.DataFrame, partition: Partition) -> Floats:
    """Each variable's sign in its module: 1 for the larger of the two sides that move against each other.

    Signs spread from a module's first hub. A member takes the side that its edges to signed ones favour.
    """
    places, (source, target) = partition.places, edges[["source", "target"]].to_numpy().T
    within = edges["correlation"].to_numpy() * (places[source] == places[target])
    links, signs = sparse.coo_array((within, (source, target)), (len(places),) * 2), np.zeros(len(places))
    signs[[members[0] for members in partition.members]] = 1
    while (reached := np.sign(links @ signs + signs @ links) * (signs == 0)).any():
        signs += reached
    return signs * np.where(np.bincount(places + 1, signs) < 0, -1, 1)[places + 1]


def _trait(row: Any, variables: pd.Index) -> Finding:
    moves, against = ("rises", "fall") if row.correlation > 0 else ("falls", "rise")
    note = (
        f"The module's eigengene {moves} with {row.trait} (r = {row.correlation:+.2f}, adjusted p = "
        f"{row.pvalue_adjusted:.2g}). Members with a minus sign run against it, and so tend to {against}."
    )
    return {"name": shortened(row.trait, 200), "figure": f"{row.correlation:+.2f}", "note": note}


def _gene_set(row: Any, variables: pd.Index) -> Finding:
    share, members = f"{row.overlap:,} of {row.set_size:,}", variables.get_indexer(row.members)
    note = f"The module has {share} members of this set (adjusted p = {row.pvalue_adjusted:.2g})."
    return {"name": shortened(row.set, 200), "figure": share, "note": note, "members": members}


def _findings(partition: Partition, table: pd.DataFrame, describe: Callable[..., Finding]) -> list[Any]:
    """Each module's significant rows, the best first."""
    if len(unknown := table["community"][~table["community"].isin(partition.names)]):
        raise ValueError(f"The report has no module {unknown.iloc[0]!r}. Pass communities.")
    screen, found = partition.screen, {name: list[Finding]() for name in partition.names}
    table = table[table["pvalue_adjusted"] <= screen.result_.settings.alpha]
    for row in table.sort_values("pvalue", kind="stable").itertuples():
        found[row.community].append(describe(row, screen.variables_))
    return list(found.values())


def module_table(partition: Partition, traits: pd.DataFrame | None, enrichment: pd.DataFrame | None) -> Table:
    count, pairs = len(partition.names), partition.screen.result_.graph.pairs
    first, second = partition.places[pairs.source], partition.places[pairs.target]
    n_edges = np.bincount(first[first == second] + 1, minlength=count + 1)[1:]
    columns = [
        Column("module", "Module", Kind.MODULE, np.arange(count)),
        Column("size", "Size", Kind.COUNT, partition.sizes),
        Column("edges", "Edges within", Kind.COUNT, n_edges),
        Column("members", "Members, the most central first", Kind.VARIABLES, partition.members),
        Column("name", None, Kind.TEXT, partition.names.astype(object)),
        Column("color", None, Kind.TEXT, partition.colors[:count]),
    ]
    if traits is not None:
        cells = traits.stack(future_stack=True).reset_index()
        columns.append(Column("traits", "Traits", Kind.FINDINGS, _findings(partition, cells, _trait)))
    if enrichment is not None:
        sets = _findings(partition, enrichment, _gene_set)
        columns.append(Column("sets", "Gene sets", Kind.FINDINGS, sets))
    return Table("modules", "Modules", "", columns, count, "analysis.communities(screen)", "hubs.csv")


def _held_edges(screen: Screen, answer: Answer, most: int) -> tuple[pd.DataFrame, int | None]:
    """The edges by position, strongest first. Past `most`, only the returned number for each variable."""
    graph, top_k = screen.with_specificity().graph, None
    if len(graph) > most:
        top_k = top_k_that_fits(screen.degree_, most)
        keep = graph.among_strongest(top_k) if graph.specificity is None else graph.among_most_specific(top_k)
        keep |= graph.among_strongest(1)  # the table of variables names each one's strongest partner
        own = pd.DataFrame({"correlation": graph.pairs.correlation, **graph.columns}, copy=False)
        leading = np.any([kind.fits(own) for kind in answer.edge_kinds if kind.leads], axis=0)
        graph = graph.take(keep | leading & (leading.sum() < most / 2))
    return replace(graph, n_neighbors=None).ordered().table(with_specificity=True), top_k


def _strongest_partners(screen: Screen, edges: pd.DataFrame) -> pd.DataFrame:
    ends = edges[["source", "target"]].to_numpy().ravel()
    first = np.flatnonzero(~pd.Index(ends).duplicated())
    best = edges.iloc[first // 2].assign(partner=ends[first ^ 1]).set_axis(ends[first])
    return best.reindex(range(len(screen.variables_))).fillna({"partner": -1}).astype({"partner": int})


def _annotation(place: int, title: str, values: pd.Series) -> Column:
    is_whole = values.dtype.kind in "iu"
    fits_a_float = values.dtype.kind == "f" or (is_whole and not (values.abs() > 2**53).any())
    if fits_a_float and values.dtype.itemsize < 8:  # else 0.1 would become 0.10000000149
        values = pd.to_numeric(values.astype(str), errors="coerce")
    kind = Kind.EXACT if fits_a_float else Kind.TEXT
    return Column(f"annotation {place}", shortened(title, 200), kind, values)


def _variable_columns(
    screen: Screen, answer: Answer, drawing: Drawing, membership: Any, edges: pd.DataFrame
) -> list[Column]:
    names, modules = screen.variables_, drawing.partition.places
    best, is_signed = _strongest_partners(screen, edges), screen.can(Ability.SIGNED)
    columns = [
        Column("name", "Variable", Kind.TEXT, [str(name) for name in names.tolist()]),
        *worded(screen.nodes(), AS_A_HUB),
        Column("partner", "Strongest partner", Kind.VARIABLE, best["partner"]),
        Column("correlation", "r with it", Kind.SIGNED if is_signed else Kind.SIZE, best["correlation"]),
        Column("module", "Module", Kind.MODULE, modules),
    ]
    if "pvalue_partner" in answer.listed_keys:
        columns.insert(-1, Column("pvalue_partner", "Adjusted p", Kind.PVALUE, -best["significance"]))
    if is_signed:
        signs = pd.Series(member_signs(edges, drawing.partition), names)
        if isinstance(membership, pd.DataFrame):  # of which each variable's own module counts
            own = membership.columns.get_indexer(drawing.communities)
            padded = membership.reindex(names).assign(none=np.nan).to_numpy()
            membership = pd.Series(padded[np.arange(len(names)), own], names)
        if membership is not None:
            membership = membership.reindex(names)
            columns.append(Column("membership", "r with its eigengene", Kind.SIGNED, membership))
            signs = signs.mask(membership.notna(), np.sign(membership))
        columns.append(Column("sign", "Sign in it", Kind.TEXT, signs.map({1: "+", -1: "\N{MINUS SIGN}"})))
    looks = drawing.appearance[["x", "y", "size"]].reindex(names) / UNIT
    hidden = [Column(str(key), None, Kind.COUNT, values) for key, values in looks.items()]
    return [*columns, *answer.variable_columns, *hidden]


def explorer_data(
    screen: Screen,
    answer: Answer,
    drawing: Drawing,
    annotations: pd.DataFrame,
    membership: pd.DataFrame | pd.Series | None,
    tables: Sequence[Table],
    room: int,
) -> dict[str, Any]:
    """What the page's script reads, in `room` bytes. The first of the `tables` is that of the modules."""
    # The variables go by degree and strength, and those without an edge by how near they came to one.
    nearness = screen.result_.hub_log_pvalues * (screen.degree_ == 0)
    order = np.lexsort((nearness, -screen.result_.graph.strength, -screen.degree_))
    ranks, held = np.argsort(order), _held_edges(screen, answer, MAX_EDGES)
    columns = _variable_columns(screen, answer, drawing, membership, held[0])
    for place, (title, values) in enumerate(annotations.iloc[:, :MAX_ANNOTATIONS].items()):
        columns.append(_annotation(place, str(title), values))
    columns = [replace(column, values=pd.Series(column.values).iloc[order]) for column in columns]
    table = Table("hubs", "Variables", "", columns, len(order), "screen.nodes()", "hubs.csv")
    most = min(len(table), MAX_VARIABLES)
    variables = within(VARIABLES_ROOM, most, lambda n: packed(table, n, np.where(ranks < n, ranks, -1)))
    places = np.where(ranks < variables["nRows"], ranks, -1)
    modules, *others = (within(TABLE_ROOM, len(t), partial(packed, t, places=places)) for t in tables)

    leaders = screen.variables_.get_indexer(drawing.nodes.index[drawing.leaders(MODULE_HUBS)])
    if screen.can(Ability.RESPONSES):
        leaders = order[(order >= screen.n_features_in_) & (screen.degree_[order] > 0)][:RESPONSES]
    named = pd.unique(places[np.r_[order[:TOP_HUBS], leaders]])
    data = {
        "directed": screen.is_directed(),
        "edgeKinds": [{"name": k.name, "color": k.color, "leads": k.leads} for k in answer.edge_kinds],
        "named": named[named >= 0].tolist(),
        "partnerKeys": answer.partner_keys,
        "listedKeys": answer.listed_keys,
        "palette": PALETTE,
        "hasFamilies": drawing.partition.has_families,
        "ranking": ranking(screen),
        "variables": variables,
        "modules": modules,
        "tables": others,
    }

    def pack_edges(most: int) -> dict[str, Any]:
        edges, top_k = _held_edges(screen, answer, most) if most < len(held[0]) else held
        kinds = np.argmax([kind.fits(edges) for kind in answer.edge_kinds], axis=0)
        columns = [*answer.edge_columns(edges), Column("kind", None, Kind.COUNT, kinds)]
        if screen.is_directed():
            columns.append(Column("arrow", None, Kind.COUNT, edges["lag"] > 0))
        about = screen.n_edges_, "screen.edges()", "edges.csv", {"facet": "kind"}
        own = packed(Table("edges", "Edges", "", columns, *about), most, places)
        return own | {"topK": top_k if own["nRows"] == len(edges) else None}

    return data | {"edges": within(room - n_bytes(data), len(held[0]), pack_edges)}
