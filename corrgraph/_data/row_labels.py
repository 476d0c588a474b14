"""What the rows' labels say of their order."""

import pandas as pd

from corrgraph._adjust.examination import Rows
from corrgraph._data.dates import CLOCK, date_readings
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data

_UNITS = (
    "t|tp|zt|ct|time|timepoint|step|frame|tr|volume|beat|visit|ms|s|sec|second|min|minute|h|hr|hour|"
    "d|day|wk|week|month|quarter|yr|year"
)
# A number with a unit of time before or after it; or a date, a quarter or a time of day.
_COUNTS_TIME = rf"(?i)\s*(?:(?:{_UNITS})s?[\s_.=:-]*\d+(?:\.\d+)?|-?\d+(?:\.\d+)?[\s_-]*(?:{_UNITS})s?)\s*"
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
    # "T1, T2, T3" may be tumours, but then they would not be the whole table in rising order for long.
    if not index.str.fullmatch(_COUNTS_TIME).all():
        return False
    return index.str.extract(r"(-?\d+\.?\d*)")[0].astype(float).abs().is_monotonic_increasing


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
