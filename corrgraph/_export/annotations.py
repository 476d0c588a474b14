"""Match the user's own columns to the nodes."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import pandas as pd


def with_underscores(
    names: Iterable[str], reserved: Collection[str] = (), key: Callable[[str], str] = str
) -> list[str]:
    """Add underscores to each name whose `key` is `reserved` or came before."""
    taken, distinct = set(reserved), []
    for name in names:
        while key(name) in taken:
            name += "_"
        taken.add(key(name))
        distinct.append(name)
    return distinct


def _matched_column(title: Any, values: Any, names: pd.Index, texts: pd.Index) -> pd.Series:
    if not isinstance(values, pd.Series | Mapping):
        if not pd.api.types.is_list_like(values) or len(values) != len(names):
            raise ValueError(
                f"{title!r} needs one value for each of the {len(names):,} variables, "
                "or a Series or dict by variable name."
            )
        return pd.Series(values, index=names).infer_objects()
    column = pd.Series(values).infer_objects()
    if column.index.equals(names):
        return column
    # As text, so that ids read as numbers from one file meet the same ids read as names from another.
    keys = column.index.map(str)
    if len(column) and len(names) and not keys.isin(texts).any():
        raise ValueError(
            f"{title!r} is indexed by {keys[0]!r} and so on, which matches no variable, "
            f"such as {texts[0]!r}. Index it by variable name."
        )
    column = column.set_axis(keys)[keys.isin(texts)]
    if column.index.has_duplicates:
        conflicts = column.groupby(level=0).nunique() > 1
        if conflicts.any():
            raise ValueError(f"{title!r} has several different values for {conflicts.idxmax()!r}.")
        column = column.groupby(level=0).first()
    if column.dtype.kind in "biu":
        column = column.convert_dtypes()  # so that a gap does not turn them into floats
    return column.reindex(texts).set_axis(names)


def matched(columns: Any, names: pd.Index) -> pd.DataFrame:
    """A DataFrame, Series or dict of columns as a table with one row for each of `names`."""
    if isinstance(columns, pd.Series):
        columns = {"annotation" if columns.name is None else columns.name: columns}
    if not isinstance(columns, pd.DataFrame | Mapping | None):
        raise TypeError(f"Node attributes must be a DataFrame, Series or dict, not {type(columns).__name__}.")
    items = [] if columns is None else list(columns.items())
    texts = names.map(str)
    titles = with_underscores(str(title) for title, _ in items)
    found = [_matched_column(title, values, names, texts).array for title, values in items]
    return pd.DataFrame(dict(zip(titles, found, strict=True)), names)


def annotated(nodes: pd.DataFrame, columns: Any) -> pd.DataFrame:
    """`nodes` with the user's columns after its own. A title that is taken gets an underscore."""
    table = pd.concat([nodes, matched(columns, nodes.index)], axis=1)
    return table.set_axis(with_underscores(map(str, table.columns)), axis=1)
