"""The hub null where edges run only between two sets of variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from corrgraph._base import Array
from corrgraph.significance.hubs import HubNull


@dataclass(frozen=True)
class IndependentSide:
    """The published rate of false hubs among `n_candidates`, whose possible neighbours are independent."""

    n_candidates: int
    n_neighbours: int

    def _log_count(self, degree: int) -> float:
        log_choices = -np.log(self.n_neighbours + 1) - special.betaln(
            self.n_neighbours - degree + 1, degree + 1
        )
        return float(np.log(self.n_candidates) + log_choices)

    def log_rate(self, degree: int, log_levels: Array) -> Array:
        return self._log_count(degree) + degree * log_levels

    def log_level(self, degree: int, log_rate: float) -> float:
        return min((log_rate - self._log_count(degree)) / degree, 0.0)


@dataclass(frozen=True, eq=False)
class SummedHubNull:
    """The false hubs of both sets together. Each side is its number of possible neighbours and its null."""

    sides: Sequence[tuple[int, HubNull]]
    n_pairs: float

    def _nulls(self, degree: int) -> list[HubNull]:
        # For one edge, and where no hub is possible, the rate of false edges is a bound.
        nulls = [null for n_neighbours, null in self.sides if 1 < degree <= n_neighbours]
        return nulls or [IndependentSide(int(self.n_pairs), degree)]

    def log_rate(self, degree: int, log_levels: Array) -> Array:
        return np.logaddexp.reduce([null.log_rate(degree, log_levels) for null in self._nulls(degree)])

    def log_level(self, degree: int, log_rate: float) -> float:
        nulls = self._nulls(degree)
        # The sum reaches the rate after one side has half of it, and before one has all of it.
        low, high = (
            min(null.log_level(degree, rate) for null in nulls) for rate in (log_rate - np.log(2), log_rate)
        )
        levels = np.linspace(low, high, 200)
        return float(np.interp(log_rate, self.log_rate(degree, levels), levels))
