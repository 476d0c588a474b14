"""How often noise makes a hub: by the published formula, or among the variables as they really are.

A null maps the log level of the edge test to the log of the expected number of false hubs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import special

from corrgraph._base import Array
from corrgraph._tail import tail_threshold
from corrgraph.scan import Block, Engine, Loadable, Workers, count_above
from corrgraph.scores.covariates import residualise
from corrgraph.scores.units import standardise
from corrgraph.significance.pairs import PairTest
from corrgraph.theory import log_hub_count

CERTAIN = np.log(40)  # at this log rate, a false hub is certain to float64
DECOYS = 3072


class HubNull(Protocol):
    def log_rate(self, degree: int, log_levels: Array) -> Array:
        """Log of the expected number of false hubs of this degree, for each level of the edge test."""

    def log_level(self, degree: int, log_rate: float) -> float:
        """The inverse of `log_rate`."""


@dataclass(frozen=True)
class PublishedHubNull:
    """Hero and Rajaratnam's rate, which takes all variables to be independent."""

    n_variables: int

    def log_rate(self, degree: int, log_levels: Array) -> Array:
        return log_hub_count(self.n_variables, degree) + degree * log_levels

    def log_level(self, degree: int, log_rate: float) -> float:
        return min(float(log_rate - log_hub_count(self.n_variables, degree)) / degree, 0.0)


class TabulatedHubNull(ABC):
    """A null that is known on a ladder of levels. Below the ladder, its rate falls as the level does."""

    @abstractmethod
    def _curve(self, degree: int) -> tuple[Array, Array]:
        """Rising log levels, and their log rates."""

    def log_rate(self, degree: int, log_levels: Array) -> Array:
        levels, rates = self._curve(degree)
        return np.interp(log_levels, levels, rates) + np.minimum(log_levels - levels[0], 0)

    def log_level(self, degree: int, log_rate: float) -> float:
        levels, rates = self._curve(degree)
        return float(np.interp(log_rate, rates, levels) + min(log_rate - rates[0], 0))


def _log_binomial_tail(degree: int, trials: int, log_level: float) -> float:
    tail = special.betainc(degree, trials - degree + 1, np.exp(log_level))
    if tail > 1e-300:
        return float(np.log(tail))
    return degree * log_level - special.betaln(degree, trials - degree + 1) - np.log(degree)


@dataclass(eq=False)
class DecoyHubNull(TabulatedHubNull):
    """The rate for a variable that is independent of the rest, however those depend on each other.

    Put a decoy at random among the points that would be linked to a random variable, and count the
    decoy's neighbours d. A null variable then has at least `degree` neighbours with probability
    ``n_neighbours * level * mean((d >= degree) / d)``.
    """

    blocks: Sequence[Loadable]  # the possible neighbours
    test: PairTest  # without guards: where there are any, `blocks` hold the guarded scores
    removed: Array  # the basis that was projected out of the scores
    n_candidates: int  # the variables that might be hubs
    n_neighbours: int  # the variables that each might be linked to
    workers: Workers
    seed: int
    _counts: dict[float, Array] = field(default_factory=dict)

    @cached_property
    def _first_decoy(self) -> int:
        return 1 + max(int(block.nodes.max()) for block in self.blocks)

    @cached_property
    def _decoys(self) -> tuple[Array, Array, Array, Array, Engine]:
        """Centres, directions away from them, depths in the cap, and weights; the same at every level."""
        rng, n = np.random.default_rng(self.seed), self.test.n_samples
        test = self.test.at(-2 * np.log(self.n_neighbours + 1))
        nodes = np.concatenate([block.nodes for block in self.blocks])
        degrees = count_above(self.blocks, test.floor, self._first_decoy, self.workers, judge=test)[nodes]
        # A small module among many variables would rarely be picked, so half the picks favour modules.
        favour = np.minimum(degrees, 50) + 1e-9
        chances = (1 / len(favour) + favour / favour.sum()) / 2
        count = int(np.clip(2e7 // n, 256, DECOYS))
        picks = np.searchsorted(np.cumsum(chances), (np.arange(count) + rng.random()) / count)
        picks = np.minimum(picks, len(chances) - 1)
        centres, start = [], 0
        for source in self.blocks:
            block = source.load()
            centres.append(block.units[picks[(picks >= start) & (picks < start + len(block.nodes))] - start])
            start += len(block.nodes)
        centre, away = np.vstack(centres), rng.standard_normal((count, n))
        standardise(away)
        residualise(away, None, self.removed)
        away -= centre * np.einsum("ij,ij->i", centre, away)[:, None]
        standardise(away)
        return centre, away, -rng.exponential(size=count), 1 / (len(chances) * chances[picks]), block.engine

    def _share(self, degree: int, log_level: float) -> float:
        centre, away, depth, weights, engine = self._decoys
        if log_level not in self._counts:
            knots = np.linspace(np.sqrt(-depth.min()), 0, 32) ** 2
            sizes = tail_threshold(log_level - knots, self.test.n_samples - self.test.dof_used)
            along = np.interp(depth, -knots, sizes)[:, None]
            nodes = self._first_decoy + np.arange(len(along))
            decoys = Block.of(nodes, centre * along + away * np.sqrt(1 - along**2), engine)
            test = self.test.at(log_level)
            counts = count_above(
                [decoys], test.floor, nodes[-1] + 1, self.workers, others=self.blocks, judge=test
            )
            self._counts[log_level] = np.maximum(counts[nodes], 1)
        counts = self._counts[log_level]
        return min(float(np.mean(weights * (counts >= degree) / counts)), 1 / degree)

    def _curve(self, degree: int) -> tuple[Array, Array]:
        """Log rates on a ladder of levels, from the far tail up to where false hubs are certain."""
        log_pairs = np.log(self.n_candidates * self.n_neighbours)
        # On the lowest rung and below it, the share is taken at its bound of 1 / degree.
        levels, rates = [-16 - log_pairs], [-16 - np.log(degree)]
        while rates[-1] < CERTAIN and levels[-1] < 0:
            level = min(levels[-1] + (2.5 if levels[-1] + log_pairs < -4 else 0.5), 0.0)
            sampled = log_pairs + level + np.log(self._share(degree, level) + 1e-300)
            independent = np.log(self.n_candidates) + _log_binomial_tail(degree, self.n_neighbours, level)
            levels.append(level)
            rates.append(max(sampled, independent, rates[-1] + 1e-9))
        return np.array(levels), np.array(rates)
