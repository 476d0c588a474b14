"""The max-T permutation test: permute the conditions' labels, and note the largest change."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import comb
from typing import Protocol

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats, Indices
from corrgraph._inference.multiplicity import familywise

TOLERANCE = 1e-4  # changes this close are the same but for rounding


def stretches(after: Array) -> Array:
    """Numbers for short runs of each condition's rows, which keep their dependence if they move together."""
    length = round(min(after.sum(), (~after).sum()) ** (1 / 3))
    place = np.where(after, np.cumsum(after), np.cumsum(~after)) - 1
    return 2 * (place // length) + after


@dataclass(frozen=True, eq=False)
class Permutation:
    """Units of rows that move as one.

    Units that lie in one condition trade labels with each other. A unit that lies in both, such as a
    subject seen before and after, has its two parts swapped or not.
    """

    after: Array  # each row's condition
    units: Indices  # each row's unit, numbered from 0

    @cached_property
    def _kinds(self) -> tuple[Array, Array]:
        """The units that lie in one condition, and whether that is the second."""
        share = np.bincount(self.units, self.after) / np.bincount(self.units)
        single = np.flatnonzero((share == 0) | (share == 1))
        return single, share[single] == 1

    @property
    def count(self) -> int:
        """The number of different ways to divide the rows in two."""
        single, second = self._kinds
        ways = comb(len(single), int(second.sum())) * 2 ** int(self.units.max() + 1 - len(single))
        return ways // 2 if 2 * second.sum() == len(single) else ways

    def draw(self, rng: np.random.Generator) -> Array:
        """Each row's condition after one random relabelling."""
        single, second = self._kinds
        swapped = rng.random(self.units.max() + 1) < 0.5
        swapped[single] = rng.permutation(second) != second
        return self.after ^ swapped[self.units]


class ChangeNull(Protocol):
    def log_pvalues(self, sizes: Array) -> Floats:
        """Log of the chance that any pair shows a change of each size, where none has changed."""


@dataclass(frozen=True)
class FisherNull:
    """The textbook null, for independent Gaussian samples."""

    n_pairs: float

    def log_pvalues(self, sizes: Array) -> Floats:
        return familywise(np.log(2) + special.log_ndtr(-sizes), self.n_pairs)


@lru_cache(maxsize=16)
def _gumbel_tail(count: int) -> tuple[Array, Array]:
    """The log chance that a Gumbel draw lies so many standard deviations above the mean of `count` others.

    Averaging over the others allows for the error of fitting to few.
    """
    others = np.random.default_rng(0).gumbel(size=(200_000 // count, count))
    distances = np.r_[0, np.geomspace(0.5, 1e4, 100)]
    values = others.mean(1) + distances[:, None] * others.std(1)
    return distances, special.logsumexp(-values, axis=1) - np.log(len(others))


@dataclass(frozen=True, eq=False)
class MaxTNull:
    """The permutation p-value of the largest change, and a Gumbel tail beyond all that were drawn."""

    maxima: Floats
    n_ways: int

    def log_pvalues(self, sizes: Array) -> Floats:
        count = len(self.maxima)
        as_large = count - np.searchsorted(np.sort(self.maxima), sizes - TOLERANCE)
        logs = np.log((as_large + 1) / (count + 1))
        distances = (sizes - self.maxima.mean()) / max(self.maxima.std(), TOLERANCE)
        logs = np.where(as_large, logs, np.minimum(logs, np.interp(distances, *_gumbel_tail(count))))
        return np.maximum(logs, -np.log(float(min(self.n_ways, 10**300))))


def least_size(null: ChangeNull, log_level: float) -> float:
    """A size of change below which none has a p-value under this level."""
    sizes = np.geomspace(1e-2, 1e4, 4000)
    return float(sizes[max(int((null.log_pvalues(sizes) > log_level).sum()) - 1, 0)])
