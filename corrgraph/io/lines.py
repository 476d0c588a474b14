"""The rows or the columns of a table, and what has been found out about each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from corrgraph.io.grid import Grid
from corrgraph.io.headings import name_samples, named, named_alike
from corrgraph.io.likeness import MOST_CELLS, Signs
from corrgraph.io.names import both_ends, some
from corrgraph.io.numerals import BLANK
from corrgraph.io.oddities import are_whole
from corrgraph.io.options import long_advice, option
from corrgraph.io.summaries import N_PROBES

DATA, ANNOTATION, UNUSED = range(3)
ASKED = "you said so"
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
        n_wanted = MOST_CELLS if len(lines) <= MOST_CELLS else 2 * N_PROBES
        return self._cells(self.grid.values, lines, crossing[:: max(len(crossing) // n_wanted, 1)])

    def whole_under(self, is_headed: np.ndarray, across: "Lines") -> np.ndarray:
        """Which lines have such a heading and no fractions."""
        is_whole = is_headed.copy()
        is_whole[is_headed] = are_whole(self.values(np.flatnonzero(is_headed), across))
        return is_whole

    def highest_kinds(self, lines: np.ndarray, across: "Lines") -> np.ndarray:
        """For each line, whether it holds only gaps, also numbers, or also words."""
        return self._cells(self.grid.kinds, lines, across.positions[across.data]).max(axis=1, initial=BLANK)

    def near_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The places of the data near either end, and which of them are not named as one of a series."""
        places = np.unique(np.r_[self.data[:EXAMINED], self.data[-EXAMINED:]])
        is_unnamed = named(rf"{self.kind} \d+", self.names[places])
        in_series = named_alike(self.names[places]) | name_samples(self.names[places])
        return places, ~in_series | (is_unnamed & (is_unnamed.mean() < 0.5))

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

    def set_unlike(self, lines: np.ndarray, signs: Signs, chosen: np.ndarray) -> None:
        """Set aside the `chosen` among the lines, each with the ways in which it differs."""
        for k in np.flatnonzero(chosen):
            ways = ", ".join(way for way, differs in signs.items() if differs[k])
            self.set_border(lines[[k]], f"unlike the measurements in {ways}")

    def not_data(self, described: str) -> Iterator[tuple[str, str, str, str]]:
        """The rows of `Reading.set_aside`. An annotation among these lines is one of the `described`."""
        for k in np.flatnonzero(self.roles != DATA).tolist():
            role = f"{described} annotation" if self.roles[k] == ANNOTATION else "left out"
            yield self.kind, self.names[k], role, self.reasons[k]

    def doubt(self, lines: np.ndarray, reason: str) -> None:
        self.doubts = dict.fromkeys(self._open(lines).tolist(), reason) | self.doubts


def refuse_doubts(samples: Lines, variables: Lines) -> None:
    """Name all doubtful lines at once, and the samples that are left, so that one answer settles them."""
    doubts = defaultdict(list)
    for side in (samples, variables):
        for k in np.intersect1d(list(side.doubts), side.data).astype(int):
            doubts[side.kind, side.doubts[k]].append(repr(side.names[k]))
    if not doubts:
        return
    found = []
    for (kind, reason), names in doubts.items():
        subject = f"{kind}s {', '.join(names)} are" if names[1:] else f"{kind} {names[0]} is"
        found.append(f"{subject} in doubt: {reason}.")
    sure = samples.names[np.setdiff1d(samples.data, list(samples.doubts)).astype(int)]
    rest = (
        f"The other samples are {both_ends(sure)}."
        if len(sure)
        else f"If the file describes one sample, join a column from each sample's file. {long_advice()}."
    )
    advice = f"Set each aside with {option('annotations')}, or keep it with {option('measurements')}."
    raise ValueError("\n".join([*found, advice, rest]))
