"""What the rows' labels say of their order."""

import numpy as np
import pandas as pd

from corrgraph._adjust.examination import Rows
from corrgraph._adjust.structure import MOST_BLOCKS
from corrgraph._base import Floats, Indices
from corrgraph._data.dates import CLOCK, TIME_UNITS, date_readings
from corrgraph._scores.lattice import RECORDING

_UNIT = f"(?:{TIME_UNITS}|t|s|h|d)s?"
# A number with a unit of time before or after it. One letter before it is a name: S1, or T1 for a tumour.
_COUNTS_TIME = rf"(?i)\s*(?:(?:{TIME_UNITS})s?[\s_.=:-]*\d+(?:\.\d+)?|-?\d+(?:\.\d+)?[\s_-]*{_UNIT})\s*"
JITTER = 0.2  # of a step, by which times may be off and still be regular, as months are
SPARSEST = 8  # steps to a row; rows that lie further apart on average count as evenly spaced


def _counts_time(index: pd.Index) -> bool:
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex):
        return True
    if index.inferred_type in ("date", "datetime", "datetime64", "time"):
        return True
    if pd.Series([str(index.name)]).str.fullmatch(f"(?i){_UNIT}").item():
        return True
    if index.inferred_type != "string" or index.hasnans:
        return False
    if index.str.fullmatch(CLOCK).all() or date_readings(index):
        return True
    if not index.str.fullmatch(_COUNTS_TIME).all():
        return False
    return index.str.extract(r"(-?\d+\.?\d*)")[0].astype(float).abs().is_monotonic_increasing


def row_order(index: pd.Index | None, ordered: bool | str) -> Rows:
    """Dates and labels that count time mark a series. Other labels, and their absence, say nothing."""
    if ordered != "auto":
        return Rows.SERIES if ordered else Rows.UNORDERED
    levels = [] if index is None else map(index.get_level_values, range(index.nlevels))
    return Rows.DATED if any(map(_counts_time, levels)) else Rows.UNDATED


def _times(index: pd.Index) -> list[pd.Index]:
    """Each way in which the labels can be read as times."""
    if isinstance(index, pd.MultiIndex) or index.hasnans or not _counts_time(index):
        return []
    if index.inferred_type == "string":
        return list(date_readings(index))
    return [] if index.inferred_type in ("time", "mixed", "mixed-integer") else [index]  # a clock goes round


def row_times(index: pd.Index | None, n_rows: int, rows: Indices | None) -> tuple[Floats, bool]:
    """The times of the `rows` in use, in usual steps from the first, and whether dates set them all apart.

    Without dates, each row is a step.
    """
    for times in [*([] if index is None else _times(index)), undated := pd.RangeIndex(n_rows)]:
        is_dated = times is not undated
        times = pd.to_datetime(times, utc=True) if times.inferred_type in ("date", "datetime") else times
        spans = np.diff(pd.to_numeric(times if rows is None else times[rows], "coerce").to_numpy(float))
        usual = np.quantile(spans, 0.5, method="lower")
        if (spans >= 0).all() and spans.mean() < SPARSEST * usual:
            steps = spans / usual
            is_regular = np.abs(steps - steps.round()).max() < JITTER
            steps = np.maximum(steps.round() if is_regular else steps, 1e-9)
            return np.append(0, np.cumsum(steps)), bool(is_dated and steps.min() >= 1)
    return np.arange(len(spans) + 1.0), False


def time_order(index: pd.Index) -> Indices | None:
    """The rows from oldest to newest. None if they are undated, in order, or one series after another."""
    readings = _times(index)
    if not readings or any(times.is_monotonic_increasing for times in readings):
        return None
    if len({times.argsort(kind="stable").tobytes() for times in readings}) > 1:
        raise _day_or_month(index)
    times = readings[0]
    n_restarts = np.count_nonzero(times[1:] < times[:-1])
    if times.has_duplicates and n_restarts <= pd.Series(times).value_counts().max():
        return None
    return times.argsort(kind="stable")


def stacked_series(index: pd.Index | None) -> Indices | None:
    """A number for each row's series, where the labels show a panel: many long series over the same times.

    Its times start again for each series, or other levels of the index name them.
    """
    if isinstance(index, pd.MultiIndex):
        clocks = [k for k in range(index.nlevels) if _counts_time(index.get_level_values(k))]
        if len(clocks) != 1 or not index.is_unique or index.nlevels == 1:
            return None
        labels = pd.factorize(index.droplevel(clocks), use_na_sentinel=False)[0]
    elif index is not None and len(readings := _times(index)) == 1 and time_order(index) is None:
        labels = np.append(0, np.cumsum(readings[0][1:] < readings[0][:-1]))
    else:
        return None
    return labels if MOST_BLOCKS <= labels.max() < len(labels) // RECORDING else None


def _day_or_month(index: pd.Index) -> ValueError:
    advice = "Convert them with pd.to_datetime."
    return ValueError(f"In dates such as {index[0]!r}, the day or the month may come first. {advice}")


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
        raise _day_or_month(index)
    return readings[0] if readings else None
