"""Lining up a table about the samples with the rows of X."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import Indices
from corrgraph._data.table import Data, as_frame, has_labels
from corrgraph._messages import counted


def _is_counter(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _spelling(labels: pd.Index) -> pd.Index:
    """Labels without what R, spreadsheets and typing change: case, punctuation, a leading X or zeros."""
    plain = labels.map(str).str.normalize("NFKC").str.casefold()
    plain = plain.str.replace(r"\.0$| 00:00:00$", "", regex=True)
    plain = plain.str.replace(r"^x(?=\d)|(?<!\d)0+(?=\d)", "", regex=True)
    return plain.map(lambda label: " ".join(re.findall(r"\d+|[^\W\d_]+", label)))


def refuse_misspelt(absent: pd.Index, unused: pd.Index, name: str) -> None:
    """Raise if a sample that a table lacks is there under another spelling."""
    if not (len(absent) and len(unused)):
        return
    twins = dict(zip(_spelling(unused), unused.tolist(), strict=True))
    spelt = zip(absent.tolist(), _spelling(absent), strict=True)
    if found := [(own, twins[key]) for own, key in spelt if key in twins]:
        raise ValueError(
            f"The samples are spelt differently in {name}: it lacks {found[0][0]!r} but has "
            f"{found[0][1]!r} ({len(found):,} such in all). Give both the same labels."
        )


def from_annotations(table: Any, data: Data, name: str) -> Any:
    """The columns of an AnnData's obs, if `table` names some; else `table` itself."""
    titles, known = [table] if isinstance(table, str) else table, data.annotations
    if not (isinstance(titles, list | tuple) and titles and all(isinstance(title, str) for title in titles)):
        return table
    if known is not None and set(titles) <= set(known.columns):
        return known[list(titles)]
    if known is None and isinstance(table, str):
        raise ValueError(f"{name}={table!r} names a column, which needs an AnnData. Pass the column itself.")
    if known is None or len(titles) == len(known):
        return table
    absent = next(title for title in titles if title not in known.columns)
    raise ValueError(f"{name}: the AnnData's obs has no column {absent!r}, only {[*known.columns[:20]]}.")


def is_one_for_each(tables: Any, lengths: Indices) -> bool:
    """Whether this is a list with a column or table for each recording, each as long as its recording."""
    if not isinstance(tables, list | tuple | np.ndarray) or len(tables) != len(lengths):
        return False
    if not all(np.ndim(table) for table in tables) or len(tables) == lengths.sum():
        return False
    for k, (table, length) in enumerate(zip(tables, lengths, strict=True)):
        if len(table) != length and (np.ndim(table) > 1 or len(set(map(len, tables))) > 1):
            raise ValueError(f"Recording {k} has {length:,} rows, but its table has {len(table):,}.")
    return all(len(table) == length for table, length in zip(tables, lengths, strict=True))


def aligned(table: Any, data: Data, name: str, complete: bool = False) -> pd.DataFrame:
    """A table about the samples, with one row for each row of X: by index where both have one.

    A sample that it lacks gets gaps or, with `complete`, is refused.
    """
    if data.order is not None:
        as_given = replace(data, index=data.index_as_given, order=None)
        return aligned(table, as_given, name, complete).iloc[data.order].reset_index(drop=True)
    n, index, table = data.values.shape[0], data.index, from_annotations(table, data, name)
    given, table = table, as_frame(table, data)
    if data.lengths is not None and is_one_for_each(table, data.lengths):
        return pd.concat([pd.DataFrame(as_frame(own)) for own in table], ignore_index=True)
    labelled = isinstance(table, dict) or has_labels(given, table)
    if not np.iterable(table):
        raise ValueError(f"{name} must have a value for each sample; got {table!r}.")
    typed = labelled or hasattr(table, "dtype") or hasattr(table, "dtypes")
    frame = pd.DataFrame(table if typed else list(table))
    if data.lengths is not None and len(frame) == len(data.lengths) != n:  # one row for each table
        return frame.iloc[np.repeat(np.arange(len(frame)), data.lengths)].reset_index(drop=True)
    if labelled and index is not None and not frame.index.equals(index):
        found = index.isin(frame.index)
        counters = _is_counter(frame.index) or _is_counter(index)
        if not counters:
            refuse_misspelt(index[~found], frame.index[~frame.index.isin(index)], name)
        if found.any() and not (counters and len(frame) == n and not found.all()):
            if not frame.index.is_unique:
                raise ValueError(f"{name} lists sample {frame.index[frame.index.duplicated()][0]!r} twice.")
            if complete and not found.all():
                raise ValueError(
                    f"{name} lacks {counted((~found).sum(), 'sample')} of X, such as "
                    f"{index[~found].tolist()[0]!r}. List every sample; one that stands alone may have a gap."
                )
            return frame.reindex(index).reset_index(drop=True)
        if found.any() or not counters:
            raise ValueError(
                f"The index of {name} does not match that of X: it lacks {index[~found].tolist()[0]!r}. "
                "Give both the same labels, or pass an array to match rows by position."
            )
    if len(frame) != n:
        raise ValueError(f"{name} has {len(frame)} rows, but X has {n}.")
    return frame.reset_index(drop=True)
