"""When each row was taken, in steps, so that a lag pairs the right rows."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import Indices
from corrgraph._data.design import group_numbers
from corrgraph._data.row_labels import dates_of
from corrgraph._data.settings import duration
from corrgraph._data.table import Data
from corrgraph._messages import counted, refusal
from corrgraph._scores.lattice import RECORDING

DAY = pd.Timedelta(days=1)
FEWEST_ROWS = 10  # that the longest lag must pair
JITTER = 0.2  # of a step
LONGEST_HOLIDAY = 5 * DAY  # from one trading day to the next
SHORTEST_MONTH = 28 * DAY
MONTHS = {1: "month", 3: "quarter", 12: "year"}


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each row's group, and its number of steps from that group's start."""

    groups: Indices
    ticks: Indices
    step: pd.Timedelta | None = None  # None where rows have no dates, or a step is no fixed time
    unit: str = "row"  # the name of a step that is no fixed time

    def take(self, rows: Indices | None) -> "Timeline":
        return self if rows is None else replace(self, groups=self.groups[rows], ticks=self.ticks[rows])

    def earlier(self, lag: int) -> Indices:
        """For each row, the one this many steps before it in its group, or -1."""
        keys = self.groups.astype(np.int64) * (int(self.ticks.max()) + abs(lag) + 1) + self.ticks
        return pd.Index(keys).get_indexer(keys - lag)

    def n_paired(self, lag: int) -> int:
        """The number of rows that lie this many steps after another."""
        return int((self.earlier(lag) >= 0).sum())

    def lags(self, min_lag: Any, max_lag: Any) -> range:
        """The lags to test, in steps."""
        first, last = self._steps_in(min_lag, "min_lag"), self._steps_in(max_lag, "max_lag")
        if not len(lags := range(math.ceil(first), math.floor(last) + 1)):
            span = f"{first:g} and {last:g} rows"
            raise refusal(f"No whole number of rows lies between `min_lag` and `max_lag`, {span}.")
        if (paired := self.n_paired(lags[-1])) < FEWEST_ROWS:
            raise refusal(
                f"Of {len(self.ticks)} sample(s) (rows), only {paired} lie {counted(lags[-1], 'step')} "
                f"after another, and {FEWEST_ROWS} must. Use a shorter `max_lag`."
            )
        if self.groups.max() and len(self.groups) < RECORDING * (self.groups.max() + 1):
            raise refusal(f"Lags need `groups` of {RECORDING} rows on average, to show their own past.")
        return lags

    def _steps_in(self, lag: Any, name: str) -> float:
        """A lag that is a number of rows or a duration, in steps."""
        if (time := duration(lag)) is None:
            return int(lag)
        if self.step is None:
            raise refusal(
                f"`{name}` is a duration, which needs rows with dates a fixed time apart. Months and trading "
                "days are not. Give a number of rows."
            )
        return round(time / self.step, 6)


def _steps_between(dates: pd.DatetimeIndex, previous: Indices) -> tuple[Indices, pd.Timedelta | None, str]:
    """How many steps each row lies after its `previous` one, where it has one, and what a step is."""
    later = np.flatnonzero(previous >= 0)
    ends, starts = dates[later], dates[previous[later]]
    if ((spans := ends - starts) <= pd.Timedelta(0)).any():
        raise refusal(
            "The dates of the rows are not in order: {date} is not after the one before it. "
            "Sort the rows, and if they are several series, name those with `groups`.",
            date=ends[np.argmax(spans <= pd.Timedelta(0))],
        )
    step = spans.sort_values()[(len(spans) - 1) // 2]
    counts, unit = (spans / step).to_numpy(), None
    if step == DAY and dates.dayofweek.max() < 5 and spans.max() > DAY:
        counts, unit = np.where(spans <= LONGEST_HOLIDAY, 1, counts), "trading day"
    elif step >= SHORTEST_MONTH:
        months = (12 * (ends.year - starts.year) + ends.month - starts.month).to_numpy()
        if spans.nunique() > 1 and months.min():
            counts, unit = months / months.min(), MONTHS.get(months.min(), "row")
    if (odd := (np.abs(counts - np.rint(counts)) > JITTER) | (counts < 0.5)).any():
        raise refusal(
            "The dates of the rows are uneven: most are {step} apart, but {date} comes {span} after the one "
            "before it. Resample them to an even step, or drop the dates to count lags in rows.",
            step=step,
            date=ends[odd.argmax()],
            span=spans[odd.argmax()],
        )
    steps = np.zeros(len(dates), int)
    steps[later] = np.rint(counts)
    return steps, None if unit else step, unit or "row"


def read_timeline(data: Data, groups: Any) -> Timeline:
    """Rows follow each other, as trading days do, unless their dates show that some are missing."""
    index, numbers = data.index, group_numbers(data, groups, np.ones(data.values.shape[0], bool))
    groups = np.zeros(data.values.shape[0], int) if numbers is None else numbers
    dates = pd.Timestamp(0) + index if isinstance(index, pd.TimedeltaIndex) else dates_of(index)
    previous = pd.Series(np.arange(len(groups))).groupby(groups).shift(fill_value=-1).to_numpy()
    steps, step, unit = (previous >= 0).astype(int), None, "row"
    if dates is not None and steps.any():
        steps, step, unit = _steps_between(dates, previous)
    return Timeline(groups, pd.Series(steps).groupby(groups).cumsum().to_numpy(), step, unit)
