"""The level at which no independent variable lies in a copy, and the edges that do."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from corrgraph._base import Floats, Indices
from corrgraph._data.settings import Settings
from corrgraph._inference.hubs import Decoys, decoy_curve
from corrgraph._inference.multiplicity import CERTAIN, RateCurve, log_rate
from corrgraph._result.graph import Graph
from corrgraph._scan import pairs_above
from corrgraph._scan.blocks import n_nodes_in
from corrgraph._shapes import Shape
from corrgraph._stages.search import SPARE, Search, SearchOutcome, within_budget
from corrgraph._workers import Workers
from corrgraph.screens.subgraph import matching

NODES = 500  # to a task
AHEAD = 3.0  # how far past the level that is needed a scan goes, in logs, so that few are needed


@dataclass(frozen=True, eq=False)
class RankedGraph:
    """A graph whose edges are in order of their p-values."""

    graph: Graph
    log_pvalues: Floats

    @classmethod
    def of(cls, graph: Graph) -> "RankedGraph":
        order = np.argsort(logs := graph.log_pvalues())
        return cls(graph.take(order), logs[order])

    @cached_property
    def adjacency(self) -> matching.Adjacency:
        return matching.adjacency(self.graph.pairs.source, self.graph.pairs.target, len(self.graph.names))

    def _tasks(self, shape: Shape, n_fixed: int, *more: object) -> list[tuple[object, ...]]:
        n, ways = len(self.graph.names), matching.plans(shape, n_fixed)
        pieces = np.array_split(np.arange(n), -(-n // NODES))
        return [(self.adjacency, ways, nodes, *more) for nodes in pieces]

    def in_copies(self, shape: Shape, workers: Workers) -> Graph:
        inside = np.zeros(len(self.graph), bool)
        tasks = self._tasks(shape, 2, inside)
        list(workers.map(matching.mark_edges_in_copies, tasks, "Matching", local=True))
        return self.graph.take(inside)

    def best_copies(self, shape: Shape, workers: Workers) -> Floats:
        """For each node, the log p-value of the weakest edge of its best copy."""
        tasks = self._tasks(shape, 1, len(self.graph))
        ranks = workers.map(matching.weakest_ranks, tasks, "Ranking", local=True)
        return np.append(self.log_pvalues, 0)[np.concatenate(list(ranks))]

    def strongest_copies(self, shape: Shape, most: int) -> tuple[Indices, Floats]:
        """The strongest copies' nodes, in the shape's order, and the log p-values of their weakest edges."""
        pairs, ways = self.graph.pairs, matching.plans(shape, 2)
        room = most * (1 if shape.is_clique else len(shape.symmetries))  # others may be found more than once
        copies, ranks = matching.strongest_copies(self.adjacency, ways, pairs.source, pairs.target, room)
        ends = np.sort(copies[:, np.array(shape.edges)], axis=2)
        keys = np.sort(ends[..., 0] * len(self.graph.names) + ends[..., 1], axis=1)
        once = np.sort(np.unique(keys, axis=0, return_index=True)[1])[:most]
        return copies[once], self.log_pvalues[ranks[once]]


@dataclass(frozen=True, eq=False, kw_only=True)
class SubgraphSearch(Search):
    """A hub of this search is a variable that lies in a copy."""

    shape: Shape
    decoys: Decoys | None  # None for the published theory
    alpha: float
    max_edges: int
    _scanned: dict[str, tuple[float, float, RankedGraph]] = field(default_factory=dict)

    @cached_property
    def _published(self) -> RateCurve:
        n = max(self.test.n_samples - self.test.dof_used, self.shape.size + 2)
        p = max(n_nodes_in(self.blocks), self.shape.size)
        levels = np.linspace(-90, 0, 901)
        rates = np.maximum.accumulate(self.shape.log_copies(levels, n, p))
        return RateCurve(levels, rates, self.shape.size - 1.0)

    def _graph_to(self, log_level: float) -> tuple[float, RankedGraph]:
        """The threshold if it had to rise, and a graph with at least the edges that reach this level."""
        if not self._scanned or self._scanned["last"][0] < log_level:
            self._scanned.clear()
            furthest = self._published.edge_level(self.alpha) + 0.5
            ahead = min(max(log_level + AHEAD, -np.log(self.n_tests)), furthest)
            judge = self.test.at(level := min(max(log_level, ahead), 0))
            most = self.max_edges + SPARE
            pairs, reached, _ = pairs_above(self.blocks, judge.floor, self.workers, judge=judge, most=most)
            ranked = RankedGraph.of(Graph(self.names, pairs, self.test.gaussian, self.n_tests))
            self._scanned["last"] = level, reached * (reached > judge.floor), ranked
        return self._scanned["last"][1:]

    def _share(self, log_level: float) -> float:
        """The share of decoys that complete a copy, each weighted by one over its number of neighbours."""
        decoys, ranked = self.decoys, self._graph_to(log_level)[1]
        assert decoys is not None
        block, judge = decoys.at(log_level), decoys.test.at(log_level)
        pairs = pairs_above([block], judge.floor, self.workers, others=decoys.blocks, judge=judge).pairs
        counts = np.bincount(pairs.target - decoys.first_node, minlength=len(block.nodes))
        neighbours = pairs.source[np.argsort(pairs.target, kind="stable")]
        limit = np.searchsorted(ranked.log_pvalues, log_level, "right") - 1
        starts, ways = np.r_[0, counts.cumsum()], matching.plans(self.shape, 1)
        completes = matching.completing(ranked.adjacency, ways, starts, neighbours, limit)
        return float(np.mean(decoys.weights * completes / np.maximum(counts, 1)))

    def hub_rate(self, degree: int) -> RateCurve:
        """Known as far as the fit's alpha. Past that it is taken to be certain."""
        if self.decoys is None or n_nodes_in(self.blocks) < self.shape.size:
            return self._published
        top, log_ends = log_rate(self.alpha), np.log(2 * self.n_tests)
        curve = decoy_curve(self._share, self._published.log_rate, log_ends, self.shape.size - 1, top)
        levels = np.append(curve.log_levels, curve.log_levels[-1] + 1e-6)
        rates = np.append(curve.log_rates, max(curve.log_rates[-1], CERTAIN) + 1)
        return replace(curve, log_levels=levels, log_rates=rates)

    def run(self, settings: Settings, hub_rate: RateCurve) -> SearchOutcome:
        if settings.automatic:
            reached, ranked = self._graph_to(level := hub_rate.edge_level(settings.alpha))
            self._scanned.clear()
            graph = ranked.graph.take(ranked.log_pvalues <= level)
            threshold = max(self.test.floor_at(level), reached)
            found = within_budget(SearchOutcome(graph, threshold, np.zeros(0), reached > 0), settings)
        else:
            of_edges = RateCurve.power(np.log(self.n_tests), 1)
            found = Search.run(self, settings, of_edges)._replace(rejected=None)
        ranked = RankedGraph.of(found.graph)
        graph = ranked.in_copies(self.shape, self.workers)
        return found._replace(graph=graph, hub_links=ranked.best_copies(self.shape, self.workers))
