"""What the rows' labels say of their order."""

import pandas as pd

from corrgraph._adjust.examination import Rows
from corrgraph._data.dates import CLOCK, date_readings
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data

_WORDS = (
    "tp|zt|ct|time|timepoint|step|frame|tr|volume|beat|visit|ms|sec|second|min|minute|hr|hour|"
    "day|wk|week|month|quarter|yr|year"
)
_UNITS = f"{_WORDS}|t|s|h|d"
# A number with a unit of time before or after it. One letter before it is a name: S1, or T1 for a tumour.
_COUNTS_TIME = rf"(?i)\s*(?:(?:{_WORDS})s?[\s_.=:-]*\d+(?:\.\d+)?|-?\d+(?:\.\d+)?[\s_-]*(?:{_UNITS})s?)\s*"
_TIME_NAMES = rf"(?i)(?:{_UNITS}|date|datetime|timestamp|period)s?"


def _counts_time(index: pd.Index) -> bool:
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return True
    if index.inferred_type in ("date", "datetime", "datetime64", "time"):
        return True
    if pd.Series([str(index.name)]).str.fullmatch(_TIME_NAMES).item():
        return True
    if index.inferred_type != "string" or index.hasnans:
        return False
    if index.str.fullmatch(CLOCK).all() or date_readings(index):
        return True
    if not index.str.fullmatch(_COUNTS_TIME).all():
        return False
    return index.str.extract(r"(-?\d+\.?\d*)")[0].astype(float).abs().is_monotonic_increasing


def row_order(data: Data, settings: Settings) -> Rows:
    """Dates and labels that count time mark a series. Other labels, and their absence, say nothing."""
    if settings.ordered != "auto":
        return Rows.SERIES if settings.ordered else Rows.UNORDERED
    levels = [] if data.index is None else map(data.index.get_level_values, range(data.index.nlevels))
    return Rows.DATED if any(map(_counts_time, levels)) else data.rows or Rows.UNDATED


def dates_of(index: pd.Index | None) -> pd.DatetimeIndex | None:
    """The rows' labels as dates, if that is what they are."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index is None or not len(index) or isinstance(index, pd.MultiIndex) or index.hasnans:
        return None
    if index.inferred_type in ("datetime64", "datetime", "date"):
        return pd.DatetimeIndex(index)
    readings = date_readings(index) if index.inferred_type == "string" else []
    if len(readings) > 1:
        raise ValueError(
            f"In dates such as {index[0]!r}, the day or the month may come first. "
            "Convert them with pd.to_datetime."
        )
    return readings[0] if readings else None
