"""A saved screen: a zip of JSON and Parquet. docs/saving.md describes the format."""

import datetime
import decimal
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from corrgraph import __version__
from corrgraph._adjust.findings import Check, Fault, Finding
from corrgraph._data.correlations import GivenMatrix
from corrgraph._data.settings import Settings
from corrgraph._data.table import Preprocessing
from corrgraph._inference.multiplicity import RateCurve
from corrgraph._inference.pairs import GaussianTest
from corrgraph._memory import require_memory
from corrgraph._result.graph import Graph
from corrgraph._result.result import Facts, RecordedText, Result, StepCost
from corrgraph._scan import Pairs

FORMAT, VERSION, HEADER = "corrgraph screen", 2, "screen.json"
# The fields of a result that JSON holds as they are.
FIGURES = ["threshold", "critical_threshold", "n_effective_samples", "n_shares"]
FIGURES += ["capped", "rejected", "pruned", "labels"]
JSON_GROWTH = 10  # bytes in memory to one of text
DAMAGE = (zipfile.BadZipFile, zlib.error, pa.ArrowException, EOFError, OSError, RuntimeError)
NONSENSE = (ValueError, LookupError, TypeError, AttributeError, OverflowError)


def _categories(parts: list[Any]) -> pd.Index:
    return pd.CategoricalIndex(pd.Categorical.from_codes(*parts[:3]), name=parts[3])


def _labels(parts: list[Any]) -> pd.Index:
    return pd.Index(parts[0], dtype=parts[1], name=parts[2], tupleize_cols=False)


# By key: the type, how it is written, and how that is read. A subclass stands before its base.
TYPES: dict[str, tuple[Any, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "$time": (np.datetime64 | datetime.datetime, lambda x: pd.Timestamp(x).isoformat(), pd.Timestamp),
    "$duration": (np.timedelta64 | datetime.timedelta, lambda x: pd.Timedelta(x).isoformat(), pd.Timedelta),
    "$date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "$clock": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "$period": (pd.Period, lambda x: [x.ordinal, x.freqstr], lambda x: pd.Period(ordinal=x[0], freq=x[1])),
    "$interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], lambda x: pd.Interval(*x)),
    "$decimal": (decimal.Decimal, str, decimal.Decimal),
    "$float": (float, str, float),
    "$range": (
        pd.RangeIndex,
        lambda x: [x.start, x.stop, x.step, x.name],
        lambda x: pd.RangeIndex(*x[:3], name=x[3]),
    ),
    "$categories": (pd.CategoricalIndex, lambda x: [x.codes, x.categories, x.ordered, x.name], _categories),
    "$labels": (pd.Index, lambda x: [x.tolist(), str(x.dtype), x.name], _labels),
    "$tuple": (tuple, list, tuple),
}


def encode(value: Any) -> Any:
    """Labels, parameters and figures as JSON. What that lacks becomes an object with one key."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    for key, (kind, written, _) in TYPES.items():
        if isinstance(value, kind):
            return {key: encode(written(value))}
    if type(value).__module__.startswith("networkx."):
        return {"$graph": encode([list(edge) for edge in value.edges()])}
    if is_dataclass(value):
        return {field.name: encode(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    return [encode(item) for item in value] if isinstance(value, list | np.ndarray) else str(value)


def decode(found: dict[str, Any]) -> Any:
    """The hook for JSON's objects."""
    match list(found.items()):
        case [("$graph", edges)]:
            import networkx

            return networkx.Graph(edges)
        case [(key, written)] if key in TYPES:
            return TYPES[key][2](written)
    return found


def _write_result(archive: zipfile.ZipFile, folder: str, result: Result) -> dict[str, Any]:
    """Write the tables, and return the rest."""
    graph, pairs = result.graph, result.graph.pairs
    edges = {"source": pairs.source, "target": pairs.target, "correlation": pairs.correlation}
    edges |= {"n_samples": graph.test.shared(pairs), "log_pvalue": graph.log_pvalues()}
    edges |= {} if graph.log_adjusted is None else {"log_pvalue_adjusted": graph.log_adjusted}
    edges |= {} if graph.specificity is None else {"specificity": graph.specificity}
    nodes = {"log_pvalue_hub": result.hub_log_pvalues, **result.node_columns}
    tables = {"edges": pd.DataFrame(edges | dict(graph.columns), copy=False), "nodes": pd.DataFrame(nodes)}
    for name, table in (tables | dict(result.tables)).items():
        with archive.open(zipfile.ZipInfo(f"{folder}{name}.parquet"), "w", force_zip64=True) as member:
            columns = pa.Table.from_pandas(table, preserve_index=False)
            parquet.write_table(columns, member, use_dictionary=False)
    test, curve = graph.test, result.hub_rate
    coded = {name: column for name, column in graph.columns.items() if isinstance(column, pd.Categorical)}
    return {name: getattr(result, name) for name in FIGURES} | {
        "settings": result.settings,
        "n_tests": graph.n_tests,
        "directed": graph.directed,
        "n_neighbors": graph.n_neighbors,
        "categories": {name: column.categories.tolist() for name, column in coded.items()},
        "test": [test.n_samples, test.dof_used, test.min_correlation],
        "hub_rate": [curve.log_levels, curve.log_rates, curve.slope],
        "facts": replace(result.facts, step_costs=tuple(result.facts.step_costs)),
        "details": result.details,
        "tables": list(result.tables),
        "parts": [_write_result(archive, f"{folder}part{k}/", part) for k, part in enumerate(result.parts)],
    }


def write_saved(file: BinaryIO, screen: str, parameters: dict, result: Result, columns: pd.Index) -> None:
    """`screen` is the name of a class, and `columns` are those of X."""
    header = {"format": FORMAT, "version": VERSION, "written_by": f"corrgraph {__version__}"}
    with zipfile.ZipFile(file, "w") as archive:
        own: dict[str, Any] = {"screen": screen, "parameters": parameters, "variables": result.graph.names}
        own["columns"] = None if columns.identical(result.graph.names) else columns
        own["result"] = _write_result(archive, "", result)
        text = json.dumps(encode(header | own), allow_nan=False)
        archive.writestr(zipfile.ZipInfo(HEADER), text, zipfile.ZIP_DEFLATED)


def _read_member(archive: zipfile.ZipFile, name: str, growth: int = 1) -> bytes:
    require_memory(growth * archive.getinfo(name).file_size, f"Loading {name}")
    return archive.read(name)


def _read_table(archive: zipfile.ZipFile, name: str) -> pd.DataFrame:
    """Text is read as categories: Parquet can repeat a long text a million times in a few bytes."""
    source = pa.BufferReader(_read_member(archive, f"{name}.parquet"))
    metadata = parquet.read_metadata(source)
    unpacked = sum(metadata.row_group(k).total_byte_size for k in range(metadata.num_row_groups))
    schema, n_cells = metadata.schema, metadata.num_rows * metadata.num_columns
    require_memory(16 * n_cells + 2 * unpacked, f"Loading the table of {name}")
    if any(own.max_repetition_level or own.physical_type == "FIXED_LEN_BYTE_ARRAY" for own in schema):
        raise ValueError(f"the table of {name} holds more than numbers, dates and categories")
    return parquet.ParquetFile(source, read_dictionary=schema.names).read().to_pandas()


def _read_graph(edges: pd.DataFrame, own: dict[str, Any], names: pd.Index) -> Graph:
    test = GaussianTest(own["test"][0], own["test"][1], min_correlation=own["test"][2])
    ends = [edges.pop(end).to_numpy(np.int32) for end in ("source", "target")]
    if any(len(end) and not 0 <= end.min() <= end.max() < len(names) for end in ends):
        raise ValueError("an edge ends at no variable")
    correlations, logs = (edges.pop(name).to_numpy(float) for name in ("correlation", "log_pvalue"))
    unshared = test.n_samples - edges.pop("n_samples").to_numpy(np.int32)
    pairs = Pairs(ends[0], ends[1], correlations, unshared if unshared.any() else None, logs)
    adjusted = edges.pop("log_pvalue_adjusted").to_numpy(float) if "log_pvalue_adjusted" in edges else None
    specificity = edges.pop("specificity").to_numpy(float) if "specificity" in edges else None
    columns: dict[str, Any] = {str(name): column.to_numpy() for name, column in edges.items()}
    columns |= {name: pd.Categorical(edges[name], kinds) for name, kinds in own["categories"].items()}
    graph = Graph(names, pairs, test, own["n_tests"], True, adjusted, columns, own["directed"])
    return replace(graph, specificity=specificity, n_neighbors=own["n_neighbors"])


def _read_facts(own: dict[str, Any]) -> Facts:
    facts = Facts(**own)
    return replace(
        facts,
        checks=tuple(Check(**check) for check in own["checks"]),
        findings=tuple(Finding(**found | {"fault": Fault(found["fault"])}) for found in own["findings"]),
        step_costs=tuple(StepCost(*cost) for cost in facts.step_costs),
        preprocessing=Preprocessing(**own["preprocessing"] or {}),
        given_matrix=facts.given_matrix and GivenMatrix(*facts.given_matrix),
        recorded_text=facts.recorded_text and RecordedText(*facts.recorded_text),
    )


def _from_version_1(own: dict[str, Any], version: str) -> dict[str, Any]:
    """A result as version 2 has it. Version 1 kept one dict of figures, and sentences for all the rest."""
    figures, known = own["facts"], {field.name for field in fields(Facts)}
    statements = [(statement["template"], statement["figures"]) for statement in own["statements"]]
    facts = {name: value for name, value in figures.items() if name in known} | {
        "checks": [vars(Check(*check[:4])) for check in own["checks"]],
        "findings": (),
        "preprocessing": None,
        "effective": own["worth"],
        "version": version,
        "recorded_text": (statements, own["methods"], [check[4] for check in own["checks"]], figures),
    }
    parts = [_from_version_1(part, version) for part in own["parts"]]
    by_condition = {
        f"{name}s": tuple(figures.get(f"{name}_{side}") for side in ("before", "after"))
        for name in ("mean_correlation", "strong_share")
    }
    added = {"details": figures | by_condition, "n_shares": figures.get("n_shares", 1), "n_neighbors": None}
    return own | added | {"facts": facts, "parts": parts}


def _read_result(archive: zipfile.ZipFile, folder: str, own: dict[str, Any], names: pd.Index) -> Result:
    nodes = {str(name): column.to_numpy() for name, column in _read_table(archive, folder + "nodes").items()}
    if len(nodes["log_pvalue_hub"]) != len(names):
        raise ValueError("its nodes are not its variables")
    log_levels, log_rates, slope = own["hub_rate"]
    tables = {name: _read_table(archive, folder + name) for name in own["tables"]}
    if "variables" in tables and "stopped" not in tables["variables"]:  # version 1 saw no sensor stop
        tables["variables"]["stopped"] = False
    parts = (_read_result(archive, f"{folder}part{k}/", part, names) for k, part in enumerate(own["parts"]))
    return Result(
        _read_graph(_read_table(archive, folder + "edges"), own, names),
        Settings(**own["settings"]),
        _read_facts(own["facts"]),
        hub_rate=RateCurve(np.array(log_levels, float), np.array(log_rates, float), slope),
        hub_log_pvalues=nodes.pop("log_pvalue_hub"),
        details=own["details"],
        node_columns=nodes,
        tables=tables,
        parts=tuple(parts),
        **{name: own[name] for name in FIGURES},
    )


def read_saved(path: str | PathLike[str]) -> tuple[str, dict[str, Any], Result, pd.Index]:
    """What `write_saved` was given. The result's `details` are a dict, for the screen's class to read."""
    with Path(path).expanduser().open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            text = _read_member(archive, HEADER, JSON_GROWTH)
            if (header := json.loads(text))["format"] != FORMAT:
                raise ValueError("it is of another format")
            if header["version"] <= VERSION:
                own = json.loads(text, object_hook=decode)
                if header["version"] == 1:
                    own["result"] = _from_version_1(own["result"], header["written_by"].split()[-1])
                result = _read_result(archive, "", own["result"], own["variables"])
                columns = own["variables"] if own["columns"] is None else own["columns"]
                return own["screen"], dict(own["parameters"]), result, columns
        except DAMAGE + NONSENSE as error:
            raise ValueError(f"{path} is damaged, or is not a saved corrgraph screen: {error}") from error
    raise ValueError(
        f"{path} has format version {header['version']}, which is newer than the {VERSION} that "
        f"corrgraph {__version__} reads. Upgrade corrgraph."
    )
