"""The rows or the columns of a table, and the role that each has been given."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from corrgraph.io.grid import BLANK, MISSING, Grid, part
from corrgraph.io.options import Options

DATA, ANNOTATION, LEFT_OUT, LABELS = "data", "annotation", "left out", "row labels"
BESIDE_HEADER = "beside the header"
MOST_CELLS = 2000  # of a line are compared; a correlation is then known to within 0.05
NEAR_END = 50  # lines at either end whose numbers are examined; annotations do not stand further in
NAMES_NEAR_END = 1000  # likewise for names, which cost less


@dataclass(eq=False)
class Lines:
    """All the rows or all the columns. Methods take some of them by their rising places."""

    grid: Grid
    kind: str  # "row" or "column"
    positions: np.ndarray  # in the grid
    names: np.ndarray
    options: Options
    are_samples: bool = False
    across: "Lines" = field(init=False)  # the lines that cross these

    def __post_init__(self) -> None:
        self.is_data = np.ones(len(self.names), bool)
        self.roles = np.full(len(self.names), DATA, object)
        self.reasons = np.full(len(self.names), "", object)  # why a line is not data, or may not be
        self.are_borders = np.zeros(len(self.names), bool)  # no block of measurements has one inside it
        self.are_vouched = self.among(self.options.measurements)
        self.questions: list[str] = []  # kept for the end, so that the user answers all at once

    @property
    def data(self) -> np.ndarray:
        """The places of the lines that are data so far."""
        return np.flatnonzero(self.is_data)

    def near_ends(self, n_lines: int = NEAR_END) -> np.ndarray:
        return np.union1d(self.data[:n_lines], self.data[-n_lines:])

    def among(self, names: Any) -> np.ndarray:
        return pd.Index(self.names, object).isin(names)

    def _cells(self, table: np.ndarray, places: np.ndarray, step: int = 1) -> np.ndarray:
        own, crossing = self.positions[places], self.across.positions[self.across.data[::step]]
        return part(table, own, crossing) if self.kind == "row" else part(table, crossing, own).T

    def values(self, places: Any, n_wanted: float = np.inf) -> np.ndarray:
        """The numbers of the lines, one line to a row, where they cross the data or an even sample of it."""
        return self._cells(self.grid.values, places, max(int(self.across.is_data.sum() / n_wanted), 1))

    def highest_kinds(self, places: np.ndarray) -> np.ndarray:
        """For each line, whether it holds only gaps, also numbers, or also words."""
        return self._cells(self.grid.kinds, places).max(axis=1, initial=BLANK)

    def set_aside(self, places: Any, reason: str, role: str = ANNOTATION, is_border: bool = False) -> None:
        """Take lines out of the data, unless the user wants them there. An earlier reason stands."""
        self.doubt(places := self._undecided(places), reason)
        self.is_data[places], self.roles[places], self.are_borders[places] = False, role, is_border

    def doubt(self, places: Any, reason: str) -> None:
        """Mark lines to ask the user about, if they are still data in the end."""
        self.reasons[self._undecided(places)] = reason

    def _undecided(self, places: Any) -> np.ndarray:
        places = np.arange(len(self.names))[places]
        return places[self.is_data[places] & ~self.are_vouched[places]]

    def annotations(self) -> pd.DataFrame:
        """What the annotations that cross these lines say of those that are data, indexed by their names."""
        across, described = self.across, self.positions[self.data]
        places = np.flatnonzero(across.roles == ANNOTATION)
        if self.kind == "column":
            places = places[across.highest_kinds(places) > MISSING]
        lines = [(described, k) if self.kind == "row" else (k, described) for k in across.positions[places]]
        return self.grid.annotations(across.names[places], lines, pd.Index(list(self.names[self.data])))

    def not_data(self) -> list[tuple[str, str, str, str]]:
        """The rows of `Reading.set_aside`. An annotation among the samples describes the variables."""
        annotation = "variable annotation" if self.are_samples else "sample annotation"
        roles = np.where(self.roles == ANNOTATION, annotation, self.roles)
        return [(self.kind, self.names[k], roles[k], self.reasons[k]) for k in np.flatnonzero(~self.is_data)]
