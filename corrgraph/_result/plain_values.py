"""Labels, parameters and figures as JSON, and back. What JSON lacks becomes an object with one key."""

import datetime
import decimal
import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd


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
