"""The search for pairs that stay dependent given their neighbours."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from corrgraph._adjust.pipeline import Adjustment
from corrgraph._base import Array
from corrgraph._memory import require_memory
from corrgraph._tail import log_tail
from corrgraph.graph.result import Graph
from corrgraph.scan import Block, Pairs, nearest
from corrgraph.screens.hubs import GuardedView
from corrgraph.screens.search import Result, Search
from corrgraph.screens.settings import Settings
from corrgraph.significance.conditional import ConditionalTest, Neighbours, Scores
from corrgraph.significance.multiplicity import benjamini_hochberg, familywise_level, fdr_level
from corrgraph.significance.pairs import ALMOST_ONE, Judged, PairTest

MOST_NEIGHBOURS = 64
# These two are fixed, so that a pair's p-value does not depend on `alpha`.
SIGNIFICANT = 0.05  # the chance that any variable has a false significant neighbour
PLAUSIBLE = 0.2  # the number of false plausible neighbours that each variable has, on average


@dataclass(frozen=True, eq=False)
class NeighbourSearch(Search):
    """Tests each variable's nearest neighbours given each other. `test` is the marginal one.

    A pair that is among the nearest of neither end is no edge: the lists are then too short to separate it.
    """

    adjustment: Adjustment | None = None
    cost: float = 1  # see `Prepared.cost_of_given`
    n_nodes: int = 0
    _known: dict[float, Neighbours] = field(default_factory=dict)

    @cached_property
    def most_neighbours(self) -> int:
        """A quarter of a typical variable's samples' worth."""
        block = max(self.blocks, key=lambda block: len(block.nodes)).load()
        worth = block.mask.sum(1).mean() - self.test.tested_dof_used
        return int(np.clip(worth / self.cost // 4, 2, MOST_NEIGHBOURS))

    @property
    def _ranking(self) -> PairTest:
        """The test that ranks neighbours. It takes the guarded scores, as the reported ones may mislead."""
        return PairTest(self.test.n_samples, self.test.tested_dof_used)

    def neighbours(self, log_level: float) -> Neighbours:
        """Lists that reach down to this level at least."""
        blocks, test, count = self.blocks, self._ranking, sum(len(block.nodes) for block in self.blocks)
        significant, plausible = familywise_level(SIGNIFICANT, self.n_tests), np.log(PLAUSIBLE / count)
        level = max(log_level, plausible)
        if level not in self._known:
            gaps = any(block.load().present is not None for block in blocks)
            if self.test.separate:
                blocks = [GuardedView(b).load() if isinstance(b, Block) else GuardedView(b) for b in blocks]
            k, floor = min(self.most_neighbours, count - 1), test.at(level).floor
            lists, closeness = nearest(
                blocks, k, self.n_nodes, self.workers, floor=floor, closeness=test if gaps else None
            )
            if not gaps:  # sizes rank these as their p-values do, and faster
                sizes = np.minimum(closeness[lists >= 0], ALMOST_ONE)
                closeness[lists >= 0] = -log_tail(sizes, test.n_samples - test.dof_used)
            self._known.clear()
            self._known[level] = Neighbours(lists, closeness, -significant, -plausible)
        return self._known[level]

    def _links(self, log_level: float | None, threshold: float = 0) -> Pairs:
        """The pairs that reach the level or, with none, the threshold, with their partial correlations."""
        if not sum(len(block.nodes) for block in self.blocks) > 1:
            return Pairs.join([])
        n, ranking = self.test.n_samples, self._ranking
        reach = float(log_tail(threshold, n - ranking.dof_used)) if log_level is None else log_level
        neighbours = self.neighbours(reach)
        if not (places := neighbours.candidates(0 if log_level is None else log_level)).any():
            return Pairs.join([])
        wanted = np.append(places.any(1), False)
        wanted[neighbours.lists[places]] = True
        wanted[neighbours.reaching(np.flatnonzero(wanted), neighbours.plausible)] = True
        require_memory(13 * n * wanted.sum(), f"Conditioning {wanted.sum():,} variables")
        scores = Scores.gather(self.blocks, wanted[:-1], n)
        describe = None if self.adjustment is None else self.adjustment.traits
        test = ConditionalTest(scores, neighbours, self.test.at(log_level), describe, self.cost, self.workers)

        def settle(pairs: Pairs) -> Pairs:
            if threshold:
                alone = np.empty((len(pairs), 0), np.int32)
                pairs = pairs.take(np.abs(test.correlations(pairs, alone)) >= threshold)
            pairs = test.judge(pairs)
            values, ends = test.correlations(pairs, neighbours.of_both(pairs)), (pairs.source, pairs.target)
            evidence = pairs.evidence * (values * pairs.correlation > 0)  # none against the tested sign
            pairs = Pairs(np.minimum(*ends), np.maximum(*ends), values, pairs.unshared, evidence)
            return pairs.take((np.abs(values) >= threshold) & (evidence <= (log_level or 0)))

        pieces = test.pieces(neighbours.pairs(test.sieve(places, threshold)))
        return Pairs.join(list(self.workers.map(settle, pieces, "Testing", local=True)))

    def log_level(self, settings: Settings, hub_level: Callable[[int, float], float]) -> float:
        if settings.control == "fdr" and self.blocks:  # no more pairs can pass than the lists hold
            settings = replace(settings, max_edges=self.n_nodes * self.most_neighbours)
        return super().log_level(settings, hub_level)

    def run(self, names: pd.Index, settings: Settings, hub_level: Callable[[int, float], float]) -> Result:
        level = self.log_level(settings, hub_level) if settings.automatic else None
        threshold = 0 if settings.automatic else float(settings.threshold)
        graph = Graph(names, self._links(level, threshold), Judged(self.test.n_samples), self.n_tests)
        if settings.control == "fdr":
            adjusted = benjamini_hochberg(graph.log_pvalues()[0], self.n_tests)
            graph = replace(graph, log_adjusted=adjusted)
            graph = graph.take(adjusted <= np.log(settings.alpha)) if settings.automatic else graph
        sizes = np.abs(graph.pairs.correlation)
        if len(sizes) > settings.max_edges:
            bar = float(np.nextafter(np.sort(sizes)[-settings.max_edges - 1], 2))
            if not settings.automatic:
                raise ValueError(
                    f"threshold={threshold:g} gives more than max_edges={settings.max_edges:,} edges. "
                    f"Use threshold={min(np.ceil(bar * 1000) / 1000, 1)}, or raise max_edges."
                )
            return Result(graph.take(sizes >= bar), bar, capped=True, rejected=None)
        if settings.automatic:
            # What is reported is given more neighbours than what is tested, so it can lie under the floor.
            if settings.control == "fdr":
                level = fdr_level(settings.alpha, len(sizes), self.n_tests)
            threshold = float(sizes.min(initial=self.test.at(level).floor))
        return Result(graph, threshold, rejected=None)

    def best_links(self, k: int, n_nodes: int, log_level: float) -> Array:
        pairs, closeness = self._links(log_level), np.zeros((n_nodes, k))
        if pairs.evidence is not None:
            ends, evidence = np.r_[pairs.source, pairs.target], np.tile(pairs.evidence, 2)
            order = np.lexsort((evidence, ends))
            ends, evidence = ends[order], evidence[order]
            place = np.arange(len(ends)) - np.searchsorted(ends, ends)
            closeness[ends[place < k], place[place < k]] = -evidence[place < k]
        return closeness
