"""The rows or the columns of a table, and what has been found out about each."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from corrgraph.io.grid import Grid
from corrgraph.io.names import some
from corrgraph.io.options import option

DATA, ANNOTATION, UNUSED = range(3)


@dataclass(eq=False)
class Lines:
    """All the rows or all the columns. Each is data, an annotation of the lines that cross it, or unused."""

    grid: Grid
    kind: str  # "row" or "column"
    positions: np.ndarray  # in the grid
    names: np.ndarray
    measurements: tuple[str, ...]  # what the user says are data
    notes: list[str]
    roles: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.roles = np.full(len(self.names), DATA)

    @property
    def data(self) -> np.ndarray:
        """Which lines are data so far, by their place among all."""
        return np.flatnonzero(self.roles == DATA)

    def among(self, names: object) -> np.ndarray:
        return pd.Index(self.names).isin(names)

    def values(self, lines: np.ndarray, across: "Lines") -> np.ndarray:
        """The numbers of the given lines, one to a row, where they cross the data."""
        own, crossing = self.positions[lines], across.positions[across.data]
        numbers = self.grid.values if self.kind == "row" else self.grid.values.T
        return numbers[np.ix_(own, crossing)]

    def _open(self, lines: np.ndarray) -> np.ndarray:
        """Those of the lines that are data, but not by the user's word."""
        lines = np.arange(len(self.names))[lines]
        return lines[(self.roles[lines] == DATA) & ~pd.Index(self.names[lines]).isin(self.measurements)]

    def set_aside(self, lines: np.ndarray, reason: str = "", role: int = ANNOTATION) -> None:
        """Take lines out of the data, given their places or a mask, and note any reason."""
        lines = self._open(lines)
        self.roles[lines] = role
        if len(lines) and reason:
            verb = "Set aside" if role == ANNOTATION else "Left out"
            self.notes.append(f"{verb} {reason} ({len(lines):,}): {some(self.names[lines], 5)}")

    def doubt(self, lines: np.ndarray, reason: str) -> None:
        """Refuse the table if any of these lines is still taken for data."""
        if len(lines := self._open(lines)):
            others = f" So is {some(self.names[lines[1:]], 8)}." if len(lines) > 1 else ""
            raise ValueError(
                f"{self.kind} {self.names[lines[0]]!r:.60} is in doubt: {reason}.{others}\nSet it aside with "
                f"{option('annotations')}, or keep it with {option('measurements')}."
            )
