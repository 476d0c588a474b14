"""The search for pairs that stay dependent given their neighbours."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from corrgraph._base import Array
from corrgraph._memory import require_memory
from corrgraph.graph.result import Graph
from corrgraph.scan import Block, Pairs, TooManyPairs, nearest, pairs_above
from corrgraph.scores.guarded import Guards
from corrgraph.screens.hubs import GuardedView
from corrgraph.screens.search import Result, Search
from corrgraph.screens.settings import Settings
from corrgraph.significance.conditional import ConditionalTest, Judged, Neighbours, Scores
from corrgraph.significance.multiplicity import benjamini_hochberg
from corrgraph.significance.pairs import PairTest

MOST_NEIGHBOURS = 64
# The chance that a variable has a false neighbour. One too many costs a sample; one too few, a false edge.
FALSE_NEIGHBOUR = 0.2
MOST_CANDIDATES = 50_000_000  # marginal pairs held at once


@dataclass(frozen=True, eq=False)
class NeighbourSearch(Search):
    """Screens marginally, then tests the survivors given their neighbours. `test` is the marginal one."""

    guards: Guards | None = None
    n_nodes: int = 0

    @cached_property
    def most_neighbours(self) -> int:
        """A quarter of a typical variable's samples' worth."""
        block = max(self.blocks, key=lambda block: len(block.nodes)).load()
        worth = block.mask.sum(1).mean() - max(self.test.lost, self.test.guard_lost or 0)
        if block.notes is not None:
            worth /= max((block.notes.bands.mean(0) ** 2).sum(), 1)
        return int(np.clip(worth // 4, 1, MOST_NEIGHBOURS))

    def neighbours(self) -> Neighbours:
        """The same at every level. The guarded scores choose them, as the reported ones may mislead."""
        blocks, test, count = self.blocks, self.test, sum(len(block.nodes) for block in self.blocks)
        gaps = any(block.load().present is not None for block in blocks)
        if test.guard_lost is not None:
            test = PairTest(test.n_samples, test.guard_lost)
            blocks = [GuardedView(b).load() if isinstance(b, Block) else GuardedView(b) for b in blocks]
        level = np.log(FALSE_NEIGHBOUR / count)
        lists, closeness = nearest(
            blocks,
            min(self.most_neighbours, count - 1),
            self.n_nodes,
            self.workers,
            floor=test.at(level).floor,
            closeness=test if gaps else None,
        )
        return Neighbours.of(np.where(closeness >= (-level if gaps else 0), lists, -1), closeness)

    def _survivors(self, judge: PairTest, candidates: Pairs, threshold: float) -> Iterator[Pairs]:
        """Yield, in pieces, the marginal pairs that hold, with their partial correlations."""
        if not len(candidates):
            return
        neighbours, wanted = self.neighbours(), np.zeros(self.n_nodes + 1, bool)
        wanted[candidates.source] = wanted[candidates.target] = True
        wanted[neighbours.lists[wanted[:-1]]] = True
        require_memory(13 * judge.n_samples * wanted.sum(), f"Conditioning {wanted.sum():,} variables")
        scores = Scores.gather(self.blocks, wanted[:-1], judge.n_samples)
        test = ConditionalTest(scores, neighbours, judge, self.guards, self.workers)

        def settle(pairs: Pairs) -> Pairs:
            if judge.log_level is None:
                kept = np.abs(reported := test.report(pairs).correlation) >= threshold
                return replace(test.judge(pairs.take(kept)), correlation=reported[kept])
            return test.report(test.judge(pairs))

        yield from self.workers.map(
            settle, test.pieces(test.sieve(candidates, threshold)), "Testing", local=True
        )

    def _at_level(self, names: pd.Index, log_level: float) -> Result:
        judge = self.test.at(log_level)
        found = pairs_above(self.blocks, judge.floor, self.workers, judge=judge, most=MOST_CANDIDATES)
        pairs = Pairs.join(list(self._survivors(judge, found.pairs, found.threshold)))
        graph = Graph(names, pairs, Judged(judge.n_samples), self.n_tests)
        return Result(graph, found.threshold, capped=found.threshold > judge.floor, rejected=None)

    def _above(self, names: pd.Index, settings: Settings) -> Result:
        threshold, most = float(settings.threshold), max(settings.max_edges, MOST_CANDIDATES)
        pieces, count = [], 0
        try:
            found = pairs_above(self.blocks, threshold, self.workers, judge=self.test, most=most, refuse=True)
            for piece in self._survivors(self.test, found.pairs, threshold):
                pieces.append(piece)
                if (count := count + len(piece)) > settings.max_edges:
                    raise TooManyPairs
        except TooManyPairs:
            raise self._refusal(threshold, settings) from None
        graph = Graph(names, Pairs.join(pieces), Judged(self.test.n_samples), self.n_tests)
        return Result(graph, threshold, rejected=None)

    def _adjusted(self, graph: Graph) -> Graph:
        return replace(graph, log_adjusted=benjamini_hochberg(graph.log_pvalues()[0], self.n_tests))

    def _at_fdr(self, names: pd.Index, alpha: float) -> Result:
        """Direct links are few, so look for a few to a variable, and for more only if the room runs short."""
        room = 2.0 * self.n_nodes
        while True:
            result = self._at_level(names, np.log(alpha * min(room / self.n_tests, 1)))
            graph = self._adjusted(result.graph)
            if room >= self.n_tests or result.capped or len(graph.pairs) < 0.8 * room:
                return replace(result, graph=graph.take(graph.log_pvalues()[1] <= np.log(alpha)))
            room = 2 * max(room, len(graph.pairs))

    def run(self, names: pd.Index, settings: Settings, hub_level: Callable[[int, float], float]) -> Result:
        if not settings.automatic:
            result = self._above(names, settings)
            return (
                replace(result, graph=self._adjusted(result.graph)) if settings.control == "fdr" else result
            )
        if settings.control == "fdr":
            result = self._at_fdr(names, settings.alpha)
        else:
            result = self._at_level(names, self.log_level(settings, hub_level))
        graph, sizes = result.graph, np.abs(result.graph.pairs.correlation)
        if len(sizes) > settings.max_edges:
            bar = float(np.nextafter(np.sort(sizes)[-settings.max_edges - 1], 2))
            return replace(result, graph=graph.take(sizes >= bar), threshold=bar, capped=True)
        # What is reported is given more neighbours than what is tested, so it can lie under the floor.
        return replace(result, threshold=float(sizes.min(initial=result.threshold)))

    def best_links(self, k: int, n_nodes: int, log_level: float) -> Array:
        pairs, closeness = (
            self._at_level(pd.RangeIndex(n_nodes), log_level).graph.pairs,
            np.zeros((n_nodes, k)),
        )
        if pairs.evidence is not None:
            ends, evidence = np.r_[pairs.source, pairs.target], np.tile(pairs.evidence, 2)
            order = np.lexsort((evidence, ends))
            ends, evidence = ends[order], evidence[order]
            place = np.arange(len(ends)) - np.searchsorted(ends, ends)
            closeness[ends[place < k], place[place < k]] = -evidence[place < k]
        return closeness
