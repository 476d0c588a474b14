"""What the rows' labels say of their order."""

import pandas as pd

from corrgraph._adjust.examination import Rows
from corrgraph.screens.inputs import Data
from corrgraph.screens.settings import Settings

_UNITS = "t|tp|zt|ct|time|timepoint|step|frame|tr|volume|beat|visit|ms|s|sec|second|min|minute|h|hr|hour|d|day|wk|week|month|quarter|yr|year"
# A number with a unit of time before or after it; or a date, a quarter or a time of day.
_COUNTS_TIME = rf"(?i)\s*(?:(?:{_UNITS})s?[\s_.=:-]*\d+(?:\.\d+)?|-?\d+(?:\.\d+)?[\s_-]*(?:{_UNITS})s?)\s*"
_IS_DATE = (
    r"(?i)\s*(?:\d{4}[-/. ]?[qmw]\d|q\d[-/ ]?\d{4}|\d{4}[-/]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d)"
)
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
    if index.str.match(_IS_DATE).all():
        return True
    # "T1, T2, T3" may be tumours, but then they would not be the whole table in rising order for long.
    counted = index.str.fullmatch(_COUNTS_TIME).all()
    return (
        bool(counted) and index.str.extract(r"(-?\d+\.?\d*)")[0].astype(float).abs().is_monotonic_increasing
    )


def row_order(data: Data, settings: Settings) -> Rows:
    """Dates and names that count time mark a series. Other names mark samples, and plain numbers neither."""
    index = data.index
    if settings.ordered != "auto":
        return Rows.SERIES if settings.ordered else Rows.UNORDERED
    if index is None:
        return data.rows or Rows.UNLABELLED
    if any(_counts_time(index.get_level_values(level)) for level in range(index.nlevels)):
        return Rows.DATED
    if data.rows or isinstance(index, pd.MultiIndex):
        return data.rows or Rows.NAMED
    numbers = pd.to_numeric(pd.Series(index), errors="coerce")
    return Rows.UNLABELLED if numbers.notna().all() and numbers.is_monotonic_increasing else Rows.NAMED
