"""Where the windows of a series lie, and the latest rows of a live one: as many as they can need."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._adjust.findings import Fault
from corrgraph._base import Indices
from corrgraph._data.alignment import aligned
from corrgraph._data.normalising import normalised
from corrgraph._data.row_labels import dates_of
from corrgraph._data.settings import Settings, duration
from corrgraph._data.table import Data, stacked_values
from corrgraph._memory import require_memory
from corrgraph._messages import refusal
from corrgraph._stages.prepare import BYTES_PER_VALUE

SHORTEST_WINDOW, MOST_WINDOWS = 10, 5000


def ordered_dates(index: pd.Index | None) -> pd.DatetimeIndex | None:
    dates = dates_of(index)
    if dates is not None and not dates.is_monotonic_increasing:
        raise ValueError("The dates of the rows are not in order. Sort them first, oldest first.")
    return dates


class Window(NamedTuple):
    """The rows from `start` up to `stop`, which are tested against those from `first` up to `start`."""

    first: int
    start: int
    stop: int
    added: int  # windows overlap, so on a timeline each stands for the rows that it adds, from this one

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def is_compared(self) -> bool:
        return 2 * (self.start - self.first) >= self.size

    def moved(self, rows: int) -> "Window":
        return Window(*(row + rows for row in self))


def _stacked(old: pd.DataFrame, new: Any, data: Data, name: str) -> pd.DataFrame:
    table = aligned(new, data, name)
    if table.shape[1] != old.shape[1]:
        raise ValueError(f"{name} has {table.shape[1]} columns, but had {old.shape[1]} in fit.")
    by_name = old.columns.is_unique and old.columns.isin(table.columns).all()
    table = table[old.columns] if by_name else table.set_axis(old.columns, axis=1)
    return pd.concat([old, table], ignore_index=True)


@dataclass(frozen=True, eq=False)
class Feed:
    """Rows as they came. `data` has their dates, if any, and the normalisation that the fit chose."""

    data: Data
    spans: tuple[Any, Any, Any]  # the screen's window, step and baseline
    arguments: dict[str, pd.DataFrame]  # of `fit`, beside X: any covariates and groups
    dropped: int = 0  # rows before these
    last_stop: int = 0  # of the latest window, in the whole series

    @classmethod
    def of(cls, data: Data, spans: tuple[Any, Any, Any], **arguments: Any) -> "Feed":
        """The first rows of a series."""
        tables = {name: aligned(own, data, name) for name, own in arguments.items() if own is not None}
        record = data.normalisation and replace(data.normalisation, raw=())
        data = replace(data, index=ordered_dates(data.index), normalisation=record)
        return cls(replace(data, lengths=None, annotations=None, order=None), spans, tables)

    def __len__(self) -> int:
        return self.data.values.shape[0]

    def _timed(self, span: Any) -> tuple[Indices, int]:
        """Each row's time and the span's length: in rows or, if the span is a duration, in nanoseconds."""
        if (time := duration(span)) is None:
            return np.arange(len(self)), int(span)
        if not isinstance(dates := self.data.index, pd.DatetimeIndex):
            raise refusal(
                "A duration for `window`, `step` or `baseline` needs rows that are labelled with "
                "dates. Give a number of rows."
            )
        return dates.as_unit("ns").astype("int64").to_numpy(), time.as_unit("ns").value

    def following(self) -> Iterator[Window]:
        """The windows after the latest, by their rows in the whole series.

        A window reaches back from its last row, so it closes as soon as that row arrives.
        """
        window, step, baseline = self.spans
        n, last_stop = len(self), self.last_stop - self.dropped
        clock, length = self._timed(window)
        pace, step = (clock, length // 2) if step is None else self._timed(step)
        past, baseline = self._timed(baseline or 0)
        starts = np.searchsorted(clock, clock - length, "right")  # by last row
        ends, is_whole = np.flatnonzero(np.arange(1, n + 1) - starts >= SHORTEST_WINDOW), not last_stop
        times = pace[ends]
        if last_stop:
            place = np.searchsorted(times, pace[last_stop - 1] + step)
        else:  # the first row stands for as much time as a typical one
            typical = int(np.median(np.diff(clock))) if n > 1 else 0
            place = np.searchsorted(clock[ends], clock[0] + length - typical)
        while place < len(ends):
            start, stop = int(starts[ends[place]]), int(ends[place]) + 1
            first = min(2 * start - stop, int(np.searchsorted(past, past[start] - baseline)))
            yield Window(max(first, 0), start, stop, max(last_stop, start)).moved(self.dropped)
            place, last_stop = np.searchsorted(times, times[place] + step), stop
            if is_whole and place == len(ends) and stop <= ends[-1]:  # its last window ends at its last row
                place -= 1

    def fits_twice(self) -> bool:
        """Whether the rows are enough for a window and its baseline."""
        first = next(self.following(), None)
        return first is not None and len(self) >= 2 * first.size

    def all_windows(self) -> list[Window]:
        """Those of a whole series, which must be neither too few nor too many."""
        n, window, dates = len(self), self.spans[0], self.data.index
        if not self.fits_twice():
            if dates is None or not duration(window):
                raise refusal(
                    f"There are {n} sample(s) (rows), and two windows of {window} need {2 * window}. "
                    "Use a shorter `window`."
                )
            raise refusal(
                f"A `window` of {duration(window)} does not suit these dates. It must hold "
                f"{SHORTEST_WINDOW} rows, and fit twice into the series, but the rows are typically "
                f"{pd.Series(dates).diff().median()} apart and span {dates[-1] - dates[0]}."
            )
        windows = list(self.following())
        if len(windows) > MOST_WINDOWS:
            raise refusal(
                f"That would be {len(windows):,} windows, and {MOST_WINDOWS:,} is the most. "
                f"Use `step={-(-(n - windows[0].size) // (MOST_WINDOWS - 1))}` or more."
            )
        n_rows = sum(window.size for window in windows)
        require_memory(n_rows * len(self.data.names) * BYTES_PER_VALUE, f"Screening {len(windows):,} windows")
        return windows

    def extended(self, rows: Data, **arguments: Any) -> "Feed":
        old, dates, new = self.data, self.data.index, rows.values
        if len(rows.names) != len(old.names):
            raise ValueError(
                f"X has {len(rows.names)} features, but RollingCorrelationScreen is expecting "
                f"{len(old.names)} features as input."
            )
        if not (isinstance(rows.names, pd.RangeIndex) or rows.names.equals(old.names)):
            raise ValueError("X's variables are not those that were passed to fit.")
        if np.isinf(new.data if sparse.issparse(new) else new).any():
            raise ValueError("The new rows hold infinity. Replace it, or mark it as missing with NaN.")
        if dates is not None:
            if (later := ordered_dates(rows.index)) is None:
                raise ValueError("The rows of fit had dates, so the new ones need dates too.")
            if (later.tz is None) != (dates.tz is None):
                raise ValueError("The dates of fit and the new ones must both have a time zone, or neither.")
            if later[0] < dates[-1] or (later[0] == dates[-1] and dates.is_unique):
                raise ValueError(f"The new rows start at {later[0]}, but the series has reached {dates[-1]}.")
            dates = dates.append(later if dates.tz is None else later.tz_convert(dates.tz))
        for name, own in arguments.items():
            if (own is not None) != (name in self.arguments):
                raise ValueError(f"partial_fit needs {name} if fit had them, and takes none otherwise.")
        arguments = {name: _stacked(own, arguments[name], rows, name) for name, own in self.arguments.items()}
        data = replace(old, values=stacked_values([old.values, new]), index=dates)
        return replace(self, data=data, arguments=arguments)

    def around(self, window: Window, stop: int | None = None) -> "Feed":
        """A copy of the rows from a window's length before its baseline, up to `stop` in the whole series."""
        first = max(window.first - window.size, self.dropped)
        rows = np.arange(first, stop or self.dropped + len(self)) - self.dropped
        index = None if self.data.index is None else self.data.index[rows]
        arguments = {name: own.iloc[rows].reset_index(drop=True) for name, own in self.arguments.items()}
        data = replace(self.data, values=self.data.values[rows], index=index)
        return Feed(data, self.spans, arguments, first, window.stop)

    def normalised(self, settings: Settings) -> Data:
        """These rows, normalised as those of the fit were."""
        if (record := self.data.normalisation) is None:
            return self.data
        if record.depth is None:  # a floor differs by sample, so it is found anew
            has_floor = any(finding.fault is Fault.FLOOR for finding in record.findings)
            return normalised(replace(self.data, normalisation=None), settings) if has_floor else self.data
        values, log_sizes = record.depth.apply(self.data.values)
        regressed = log_sizes if record.depth.regressed else None
        record = replace(record, log_sizes=regressed, raw=(self.data.values,))
        return replace(self.data, values=values, normalisation=record)
