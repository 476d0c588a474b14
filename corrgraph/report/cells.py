"""Values as the page shows them."""

from typing import Any

import numpy as np
import pandas as pd

from corrgraph.plot.style import shortened

LONGEST = 80  # characters


def _text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return f"{value:.0f}" if 1000 <= abs(float(value)) < 1e15 else f"{value:.3g}"
    return shortened(value, LONGEST)


def as_text(values: pd.Series | pd.Index) -> list[str]:
    """Short text for each value, and none for a gap. Names that are numbers keep all their digits."""
    show = _text if isinstance(values, pd.Series) else lambda name: shortened(name, LONGEST)
    return ["" if gap else show(value) for value, gap in zip(values, pd.isna(values), strict=True)]


def table_data(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The index and the columns for the page's script: text to show, and each row's rank to sort by."""
    columns: list[dict[str, Any]] = [{"title": "variable", "text": as_text(table.index), "rank": None}]
    for title, (_, column) in zip(as_text(table.columns), table.items(), strict=True):
        rank = (
            column.rank(method="dense").fillna(0).astype(int).tolist() if column.dtype.kind in "iuf" else None
        )
        columns.append({"title": title, "text": as_text(column), "rank": rank})
    return columns
