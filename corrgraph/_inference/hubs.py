"""How often noise makes a hub: by the published formula, or among the variables as they really are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import special

from corrgraph._base import Array, Floats
from corrgraph._inference.multiplicity import CERTAIN, RateCurve
from corrgraph._inference.pairs import PairTest
from corrgraph._scan import Block, Loadable, count_above
from corrgraph._scan.blocks import nodes_in, rows_at
from corrgraph._scores.covariates import residualise
from corrgraph._scores.units import standardise
from corrgraph._tail import tail_threshold
from corrgraph._workers import Workers

DECOYS = 3072
# Decoys that have neighbours this many times as often as independence gives are taken to lie in modules.
MODULAR = 3.0

HubNull = Callable[[int], RateCurve]  # the expected number of false hubs of a degree, from 2 up


def independent_hubs(n_candidates: int, n_neighbours: int, degree: int) -> RateCurve:
    """Hero and Rajaratnam's rate for `n_candidates`, whose possible neighbours are independent."""
    count = max(n_neighbours, degree)
    log_choices = -np.log(count + 1) - special.betaln(count - degree + 1, degree + 1)
    return RateCurve.power(np.log(max(n_candidates, 1)) + log_choices, degree)


def hubs_of_sets(sets: Sequence[tuple[int, HubNull]], degree: int) -> RateCurve:
    """The false hubs of one or two sets together. Each has its number of possible neighbours and its null."""
    curves = [null(degree) for n_neighbours, null in sets if degree <= n_neighbours]
    curves = curves or [RateCurve.power(0, degree)]
    levels = np.unique(np.concatenate([curve.log_levels for curve in curves]))
    rates = np.logaddexp.reduce([curve.log_rate(levels) for curve in curves])
    return RateCurve(levels, rates, min(curve.slope for curve in curves))


def _log_binomial_tail(degree: int, trials: int, log_level: float) -> float:
    tail = special.betainc(degree, trials - degree + 1, np.exp(log_level))
    if tail > 1e-300:
        return float(np.log(tail))
    return degree * log_level - special.betaln(degree, trials - degree + 1) - np.log(degree)


@dataclass(eq=False)
class Decoys:
    """Random unit vectors, each placed near enough to a random variable to be linked to it.

    If a decoy has d neighbours, a variable that is independent of the rest has any property that needs a
    neighbour with probability ``n_neighbours * level * mean(has it / d)``, however the rest depend on
    each other.
    """

    blocks: Sequence[Loadable]  # the possible neighbours
    test: PairTest  # without guards: where there are any, `blocks` hold the adjusted scores
    removed: Floats  # the basis that was projected out of the scores
    workers: Workers
    seed: int
    _counts: dict[float, Array] = field(default_factory=dict)  # of their neighbours, by level

    @cached_property
    def first_node(self) -> int:
        return 1 + int(nodes_in(self.blocks).max())

    @cached_property
    def _drawn(self) -> tuple[Array, Array, Array, Array]:
        """Each decoy's variable, direction from it, log p-value less the level, and weight."""
        rng, n, nodes = np.random.default_rng(self.seed), self.test.n_samples, nodes_in(self.blocks)
        test = self.test.at(-2 * np.log(len(nodes) + 1))
        degrees = count_above(self.blocks, test.floor, self.first_node, self.workers, judge=test)[nodes]
        # A small module among many variables would rarely be picked, so half the picks favour modules.
        favour = np.minimum(degrees, 50) + 1e-9
        chances = (1 / len(favour) + favour / favour.sum()) / 2
        count = int(np.clip(2e7 // n, 256, DECOYS))
        picks = np.searchsorted(np.cumsum(chances), (np.arange(count) + rng.random()) / count)
        picks = np.minimum(picks, len(chances) - 1)
        centre = np.vstack([block.units for block in rows_at(self.blocks, picks)])
        away = rng.standard_normal((count, n))
        standardise(away)
        residualise(away, None, self.removed)
        away -= centre * np.einsum("ij,ij->i", centre, away)[:, None]
        standardise(away)
        return centre, away, -rng.exponential(size=count), 1 / (len(chances) * chances[picks])

    @property
    def weights(self) -> Array:
        return self._drawn[3]

    def at(self, log_level: float) -> Block:
        """The decoys for edges at this level."""
        centre, away, depth, _ = self._drawn
        knots = np.linspace(np.sqrt(-depth.min()), 0, 32) ** 2
        sizes = tail_threshold(log_level - knots, self.test.n_samples - self.test.dof_used)
        along = np.interp(depth, -knots, sizes)[:, None]
        nodes = self.first_node + np.arange(len(along))
        return Block(nodes, centre * along + away * np.sqrt(1 - along**2))

    def _hub_share(self, degree: int, log_level: float) -> float:
        if log_level not in self._counts:
            block, test = self.at(log_level), self.test.at(log_level)
            n_nodes = block.nodes[-1] + 1
            counts = count_above([block], test.floor, n_nodes, self.workers, others=self.blocks, judge=test)
            self._counts[log_level] = np.maximum(counts[block.nodes], 1)
        counts = self._counts[log_level]
        return min(float(np.mean(self.weights * (counts >= degree) / counts)), 1 / degree)

    def hubs(self, n_candidates: int, n_neighbours: int, degree: int) -> RateCurve:
        """As `independent_hubs`, where the possible neighbours keep their modules."""

        def by_chance(log_level: Any) -> float:
            return np.log(n_candidates) + _log_binomial_tail(degree, n_neighbours, log_level)

        log_pairs = np.log(n_candidates * n_neighbours)
        return decoy_curve(partial(self._hub_share, degree), by_chance, log_pairs, degree)


def decoy_curve(
    share: Callable[[float], float],
    independent: Callable[[Any], Any],
    log_pairs: float,
    slope: float,
    top: float = CERTAIN,
) -> RateCurve:
    """The rate of false findings at a sequence of levels, from the far tail up to the log rate `top`.

    `share` is the decoys' mean at a level. The rate is never below that of `independent` variables, which
    falls with this `slope`. If decoys lie in modules even at the lowest level, their share there is
    used below it too, as an upper bound. Otherwise the rate falls as the independent one does, from the
    lowest level at which they do.
    """
    level, rungs = -16 - log_pairs, list[tuple[float, float, float]]()
    while not rungs or (max(rungs[-1][1:]) < top and level < 0):
        level = min(level + (2.5 if level + log_pairs < -4 else 0.5), 0.0)
        rungs.append((level, log_pairs + level + np.log(share(level) + 1e-300), float(independent(level))))
    levels, by_decoys, by_chance = np.transpose(rungs)
    if (modular := by_decoys > by_chance + np.log(MODULAR)).any():
        lowest = int(modular.argmax())
        by_decoys[:lowest] = by_chance[:lowest] + by_decoys[lowest] - by_chance[lowest]
        slope = slope if lowest else 1
    rates = np.maximum.accumulate(np.maximum(by_decoys, by_chance)) + 1e-9 * np.arange(len(levels))
    return RateCurve(levels, rates, float(slope))
