"""The search for pairs that stay dependent given their neighbours."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from corrgraph._adjust.adjustment import Adjustment
from corrgraph._base import Array
from corrgraph._data.settings import Settings
from corrgraph._inference.multiplicity import RateCurve, familywise_level, fdr_level
from corrgraph._inference.pairs import ALMOST_ONE, PairTest
from corrgraph._memory import require_memory
from corrgraph._result.graph import Graph
from corrgraph._scan import Block, Pairs, nearest
from corrgraph._scan.blocks import n_nodes_in
from corrgraph._stages.prepared import Gathered, TestedView
from corrgraph._stages.search import Links, PairStatistics, RetestingSearch
from corrgraph._tail import log_tail
from corrgraph.screens.partial.conditional import ConditionalTest, Neighbours
from corrgraph.screens.partial.wording import Indirect

MOST_NEIGHBOURS = 64
TASK_VALUES = 500_000  # residual values to a task of the test
# These two are fixed, so that a pair's p-value does not depend on `alpha`.
SIGNIFICANT = 0.05  # the chance that any variable has a false significant neighbour
PLAUSIBLE = 0.2  # the number of false plausible neighbours that each variable has, on average
# An echo through many weak go-betweens passes the test given one end's neighbours, but seldom this one, given
# both ends'. A hub's other leaves nearly determine the hub, so it is lenient, and is for suspects alone.
GIVEN_BOTH = np.log(0.02)


@dataclass(frozen=True, eq=False)
class NeighbourSearch(RetestingSearch):
    """Tests each variable's nearest neighbours given each other. `test` is the marginal one.

    A pair that is among the nearest of neither end is no edge: the lists are then too short to separate it.
    """

    adjustment: Adjustment | None = None
    cost: float = 1  # see `Prepared.cost_of_given`
    _known: dict[float, Neighbours] = field(default_factory=dict)

    @cached_property
    def most_neighbours(self) -> int:
        """A quarter of a typical variable's effective sample size."""
        block = max(self.blocks, key=lambda block: len(block.nodes)).load()
        dof = block.mask.sum(1).mean() - self.test.tested_dof_used
        return int(np.clip(dof / self.cost // 4, 2, MOST_NEIGHBOURS))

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
                blocks = [TestedView(b).load() if isinstance(b, Block) else TestedView(b) for b in blocks]
            k, floor = min(self.most_neighbours, count - 1), test.at(level).floor
            by = test if gaps else None
            lists, surprisal = nearest(blocks, k, len(self.names), self.workers, floor=floor, closeness=by)
            if not gaps:  # sizes rank these as their p-values do, and faster
                sizes = np.minimum(surprisal[lists >= 0], ALMOST_ONE)
                surprisal[lists >= 0] = -log_tail(sizes, test.n_samples - test.dof_used)
            self._known.clear()
            self._known[level] = Neighbours(lists, surprisal, -significant, -plausible)
        return self._known[level]

    def _test_among(self, neighbours: Neighbours, ends: Array, log_level: float | None) -> ConditionalTest:
        """The test of pairs among these nodes."""
        n, wanted = self.test.n_samples, np.zeros(len(self.names) + 1, bool)
        wanted[ends] = True
        wanted[neighbours.reaching(np.flatnonzero(wanted), neighbours.plausible)] = True
        require_memory(13 * n * wanted.sum(), f"Conditioning {wanted.sum():,} variables")
        scores = Gathered.of(self.blocks, wanted[:-1], n)
        test = self.test.at(log_level)
        return ConditionalTest(scores, neighbours, test, self.adjustment, self.cost, self.workers)

    def _settled(self, test: ConditionalTest, pairs: Pairs) -> tuple[Pairs, Array]:
        """The pairs that pass, with their partial correlations given both ends' neighbours, and how many."""
        pairs = test.judge(pairs)
        given, ends = test.neighbours.of_both(pairs), (pairs.source, pairs.target)
        values, n_given = test.correlations(pairs, given), (given >= 0).sum(1)
        lenient = log_tail(values, self.test.shared(pairs) - self.test.dof_used - n_given)
        logs = np.asarray(pairs.log_pvalue) * (values * pairs.correlation > 0)  # none against the tested sign
        echoes = lenient > GIVEN_BOTH
        echoes[echoes] = test.follow_leaves(pairs.take(echoes))
        logs = np.where(echoes, np.maximum(logs, lenient), logs)
        return Pairs(np.minimum(*ends), np.maximum(*ends), values, pairs.unshared, logs), n_given

    def _graph(self, pairs: Pairs, n_given: float = 0) -> Links:
        test = replace(self.test.gaussian, dof_used=self.test.dof_used + n_given)
        return Links(Graph(self.names, pairs, test, self.n_tests, judged=True))

    def links(self, log_level: float | None, threshold: float = 0) -> Links:
        if n_nodes_in(self.blocks) < 2:
            return self._graph(Pairs.join([]))
        reach = log_level
        if reach is None:
            reach = float(self._ranking.log_tails(np.array(threshold), self.test.n_samples))
        neighbours = self.neighbours(reach)
        if not (places := neighbours.candidates(0 if log_level is None else log_level)).any():
            return self._graph(Pairs.join([]))
        ends = np.r_[np.flatnonzero(places.any(1)), neighbours.lists[places]]
        test = self._test_among(neighbours, ends, log_level)

        def settle(pairs: Pairs) -> tuple[Pairs, Array]:
            if threshold:
                alone = np.empty((len(pairs), 0), np.int32)
                pairs = pairs.take(np.abs(test.correlations(pairs, alone)) >= threshold)
            pairs, n_given = self._settled(test, pairs)
            significant = np.asarray(pairs.log_pvalue) <= (log_level or 0)
            kept = significant & (np.abs(pairs.correlation) >= threshold)
            return pairs.take(kept), n_given[kept]

        candidates = neighbours.pairs(test.sieve(places, threshold))
        step = max(TASK_VALUES // self.test.n_samples, 1)
        pieces = (candidates.take(slice(start, start + step)) for start in range(0, len(candidates), step))
        settled = self.workers.each(settle, pieces, "Testing")
        pairs = Pairs.join([pairs for pairs, _ in settled])
        return self._graph(pairs, sum(n_given.sum() for _, n_given in settled) // max(len(pairs), 1))

    def log_level(self, settings: Settings, hub_rate: RateCurve) -> float:
        if settings.control == "fdr" and self.blocks:  # no more pairs can pass than the lists hold
            most = min(len(self.names) * self.most_neighbours, self.n_tests)
            return fdr_level(settings.alpha, most, self.n_tests)
        return super().log_level(settings, hub_rate)

    def explain(self, first: int, second: int) -> tuple[PairStatistics, Indirect | None]:
        marginal, _ = super().explain(first, second)
        if np.isnan(marginal.correlation[0]):
            return marginal, None
        neighbours = next(iter(self._known.values()))
        ends = sorted((first, second), key=lambda end: neighbours.standing[end])
        owner, other = (np.array([end], np.int32) for end in ends)
        test = self._test_among(neighbours, np.r_[owner, other], None)
        alone = Pairs(owner, other, np.zeros(1), log_pvalue=marginal.log_pvalue)
        pair, _ = self._settled(test, alone)
        figures = PairStatistics(pair.correlation, marginal.n_samples, np.asarray(pair.log_pvalue))
        r = float(marginal.correlation[0])
        if -marginal.log_pvalue[0] < neighbours.significant:
            return figures, Indirect("marginal", r)
        if other[0] not in neighbours.lists[owner[0]]:
            return figures, Indirect("nearness", r)
        if -figures.log_pvalue[0] >= neighbours.significant:
            return figures, None
        given = [str(self.names[node]) for node in neighbours.of_both(alone)[0] if node >= 0][:3]
        return figures, Indirect("conditional", r, tuple(given))
