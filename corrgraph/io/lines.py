"""The rows or the columns of a table, and what has been found out about each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from corrgraph._data.dates import looks_like_date
from corrgraph.io.grid import Grid
from corrgraph.io.headings import SAMPLE_ID, named, named_alike
from corrgraph.io.likeness import MOST_CELLS
from corrgraph.io.names import some
from corrgraph.io.numerals import MISSING
from corrgraph.io.options import long_advice, option

DATA, ANNOTATION, UNUSED = range(3)
NO_BLOCK = "most of the columns are too unlike each other to be samples"
EXAMINED = 50  # lines at either end whose values are compared; annotations do not stand further in


@dataclass(eq=False)
class Lines:
    """All the rows or all the columns. Each is data, an annotation of the lines that cross it, or unused."""

    grid: Grid
    kind: str  # "row" or "column"
    positions: np.ndarray  # in the grid
    names: np.ndarray
    measurements: Sequence[str]  # what the user says are data
    notes: list[str]
    roles: np.ndarray = field(init=False)
    reasons: dict[int, str] = field(default_factory=dict)  # why a line is not data
    doubts: dict[int, str] = field(default_factory=dict)  # why it may not be
    are_borders: np.ndarray = field(init=False)  # text and codes, which stand outside a block of measurements

    def __post_init__(self) -> None:
        self.roles = np.full(len(self.names), DATA)
        self.are_borders = np.zeros(len(self.names), bool)

    @property
    def data(self) -> np.ndarray:
        """Which lines are data so far, by their place among all."""
        return np.flatnonzero(self.roles == DATA)

    def among(self, names: object) -> np.ndarray:
        return pd.Index(self.names).isin(names)

    def _cells(self, table: np.ndarray, lines: np.ndarray, crossing: np.ndarray) -> np.ndarray:
        return (table if self.kind == "row" else table.T)[np.ix_(self.positions[lines], crossing)]

    def values(self, lines: np.ndarray, across: "Lines") -> np.ndarray:
        """The numbers of the given lines, one to a row, where they cross the data."""
        return self._cells(self.grid.values, lines, across.positions[across.data])

    def some_values(self, lines: np.ndarray, across: "Lines") -> np.ndarray:
        """Enough of `values` to compare the lines by."""
        crossing = across.positions[across.data]
        return self._cells(self.grid.values, lines, crossing[:: len(crossing) // MOST_CELLS + 1])

    def hold_numbers(self, across: "Lines") -> np.ndarray:
        """Which lines of data are more than gaps."""
        return (
            np.max(self._cells(self.grid.kinds, self.data, across.positions[across.data]), 1, initial=0)
            > MISSING
        )

    def follow_gaps(self) -> np.ndarray:
        """Which lines come after an empty one."""
        numbers = self.grid.row_numbers[self.positions] if self.kind == "row" else self.positions
        return np.diff(numbers, prepend=numbers[0]) > 1

    def near_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The places of the data near either end, and which of them are not named as one of a series."""
        places = np.unique(np.r_[self.data[:EXAMINED], self.data[-EXAMINED:]])
        names = self.names[places]
        is_known = np.array(
            [looks_like_date(name) or bool(SAMPLE_ID.fullmatch(name)) for name in names], bool
        )
        is_unnamed = named(rf"{self.kind} \d+", names)
        return places, (~named_alike(names) & ~is_known) | (is_unnamed & (is_unnamed.mean() < 0.5))

    def _open(self, lines: np.ndarray) -> np.ndarray:
        """Those of the lines that are data, but not by the user's word."""
        lines = np.flatnonzero(lines) if lines.dtype == bool else lines
        return lines[(self.roles[lines] == DATA) & ~pd.Index(self.names[lines]).isin(self.measurements)]

    def assign(self, lines: np.ndarray, role: int, reason: str) -> None:
        """Give the lines at these places a role, whatever they had."""
        self.roles[lines] = role
        self.reasons |= dict.fromkeys(lines.tolist(), reason)

    def set_aside(self, lines: np.ndarray, reason: str, role: int = ANNOTATION, noted: bool = True) -> None:
        """Take lines out of the data, given their places or a mask. The account says why if it is `noted`."""
        lines = self._open(lines)
        self.assign(lines, role, reason)
        if len(lines) and noted:
            verb = "Set aside" if role == ANNOTATION else "Left out"
            self.notes.append(f"{verb} as {reason} ({len(lines):,}): {some(self.names[lines], 5)}")

    def set_border(self, lines: np.ndarray, reason: str) -> None:
        """Set aside lines that are plainly annotations."""
        self.are_borders[self._open(lines)] = True
        self.set_aside(lines, reason, noted=False)

    def not_data(self, described: str) -> Iterator[tuple[str, str, str, str]]:
        """The rows of `Reading.set_aside`. An annotation among these lines is one of the `described`."""
        for k in np.flatnonzero(self.roles != DATA).tolist():
            role = f"{described} annotation" if self.roles[k] == ANNOTATION else "left out"
            yield self.kind, self.names[k], role, self.reasons[k]

    def doubt(self, lines: np.ndarray, reason: str) -> None:
        self.doubts = dict.fromkeys(self._open(lines).tolist(), reason) | self.doubts


def refuse_doubts(*sides: Lines) -> None:
    """Name all doubtful lines that are still taken for data at once, so that one answer settles them."""
    doubts = [(side, k) for side in sides for k in sorted(side.doubts) if side.roles[k] == DATA]
    if doubts:
        (side, k), names = doubts[0], [repr(side.names[k]) for side, k in doubts]
        others = f" So {'are' if len(names) > 2 else 'is'} {', '.join(names[1:])}." if names[1:] else ""
        raise ValueError(
            f"{side.kind} {names[0]} is in doubt: {side.doubts[k]}.{others}\nSet "
            f"{'each' if others else 'it'} aside with {option('annotations')}, or keep it with "
            f"{option('measurements')}." + f" {long_advice()}." * (side.doubts[k] == NO_BLOCK)
        )
