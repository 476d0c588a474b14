"""Columns about the samples in their roles: covariates, a condition, responses."""

import re

import numpy as np
import pandas as pd

from corrgraph.io import names as naming
from corrgraph.io.reading import some
from corrgraph.screens.responses import indicators

LARGEST_CODE = 12
CODE_HEADING = re.compile(rf"{naming.DESIGN_HEADING.pattern}|(plate|lane|run|site|centre|center)(id|no)?")


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _refuse_stray_words(column: pd.Series) -> None:
    """Ages with one "unknown" must not turn into categories."""
    values = pd.Series(column.dropna().unique(), dtype=object)
    words = values[pd.to_numeric(values, errors="coerce").isna()]
    if 0 < 4 * len(words) < len(values) - len(words):
        raise ValueError(
            f"{column.name!r} holds numbers, and also {words.iloc[0]!r}. Correct that or leave it empty."
        )


def _holds_codes(column: pd.Series) -> bool:
    """Whether whole numbers may stand for batches or sites. A straight line would leave their effects in."""
    values = column.dropna().astype(float)
    if (values % 1).any():
        return False
    are_few = values.between(0, LARGEST_CODE).all() and values.nunique() <= len(values) / 4
    return are_few or naming.heads(CODE_HEADING, str(column.name))


def as_covariates(table: pd.DataFrame, categories: list[str], notes: list[str]) -> pd.DataFrame:
    """The columns as numbers or as categories, with a note of which."""
    table, kinds = table.copy(), []
    for name, column in table.items():
        if name not in categories:
            _refuse_stray_words(column)
        if name in categories or not _is_numeric(column) or _holds_codes(column):
            table[name] = column.astype("category")
            kinds.append(f"{name} ({column.nunique():,} categories)")
        else:
            kinds.append(f"{name} (a number)")
    notes.append(f"Covariates: {', '.join(kinds)}")
    return table


def as_condition(column: pd.Series, compare: list[str]) -> pd.Series:
    """The column as the ordered categories before and after, with gaps for all other samples."""
    text = column.astype(object).convert_dtypes().astype("string")  # so that 1.0 is 1
    found = text.dropna().unique().tolist()
    if absent := [value for value in compare if value not in found]:
        raise ValueError(f"--compare: no sample has {column.name!r} {absent[0]!r}. It has {some(found, 12)}.")
    if not compare and len(found) != 2:
        advice = " Choose two with --compare BEFORE,AFTER." if len(found) > 2 else ""
        raise ValueError(
            f"--condition needs two values, but {column.name!r} has {len(found):,}: {some(found, 8)}.{advice}"
        )
    levels = compare or found
    return text.where(text.isin(levels)).astype(pd.CategoricalDtype(levels, ordered=True))


def as_responses(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers as they are, and text as indicators: one for two categories, else one for each."""
    columns = {}
    for name, column in table.items():
        if _is_numeric(column):
            columns[name] = column.to_numpy(float, na_value=np.nan)
            continue
        _refuse_stray_words(column)
        levels = pd.factorize(column, sort=True)[1]
        if len(levels) > max(len(column) / 2, 2) or not len(levels):
            raise ValueError(f"--responses {name!r} holds neither numbers nor categories: {some(levels)}")
        columns |= {title: values.to_numpy() for title, values in indicators(column).items()}
    return pd.DataFrame(columns, table.index)
