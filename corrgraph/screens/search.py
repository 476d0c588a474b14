"""From prepared scores to a graph: choose the level, scan, and keep within the edge budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from corrgraph._base import Array
from corrgraph.graph.result import Graph
from corrgraph.scan import Block, Loadable, TooManyPairs, Workers, count_above, nearest, pairs_above
from corrgraph.screens.settings import Settings
from corrgraph.significance.multiplicity import benjamini_hochberg, familywise_level, fdr_level, log_rate
from corrgraph.significance.pairs import PairTest

SAMPLED_VARIABLES = 4000


@dataclass(frozen=True, eq=False)
class Result:
    """A graph, and how its threshold came about."""

    graph: Graph
    threshold: float
    capped: bool = False  # max_edges raised the threshold
    rejected: int | None = 0  # pairs that passed the Gaussian test and failed the guarded one, if counted
    pruned: bool = False
    conditioned: bool = False  # the scan was only a first step, and the edges are partial correlations


@dataclass(frozen=True, eq=False)
class Search:
    """The pairs to test: those within `blocks`, or those between them and `others`."""

    blocks: Sequence[Loadable]
    test: PairTest
    workers: Workers
    others: Sequence[Loadable] | None = None

    @property
    def n_tests(self) -> float:
        count = sum(len(block.nodes) for block in self.blocks)
        if self.others is None:
            return max(count * (count - 1) / 2, 1)
        return max(count * sum(len(block.nodes) for block in self.others), 1)

    def log_level(self, settings: Settings, hub_level: Callable[[int, float], float]) -> float:
        """The log p-value that an edge must reach; under FDR control, the most that it can be."""
        if settings.control == "fdr":
            # Benjamini-Hochberg keeps k pairs at the level alpha * k / n_tests, and k <= max_edges.
            return float(np.log(settings.alpha * min(settings.max_edges / self.n_tests, 1)))
        if settings.min_degree > 1:
            return hub_level(settings.min_degree, log_rate(settings.alpha))
        return familywise_level(settings.alpha, self.n_tests)

    def run(self, names: pd.Index, settings: Settings, hub_level: Callable[[int, float], float]) -> Result:
        """Scan. `hub_level(degree, log_rate)` gives the level at which false hubs have that rate."""
        judge = self.test.at(self.log_level(settings, hub_level) if settings.automatic else None)
        threshold = judge.floor if settings.automatic else float(settings.threshold)
        try:
            found = pairs_above(
                self.blocks,
                threshold,
                self.workers,
                others=self.others,
                judge=judge,
                most=settings.max_edges,
                refuse=not settings.automatic,
            )
        except TooManyPairs:
            raise self._refusal(threshold, settings) from None
        graph = Graph(names, found.pairs, self.test, self.n_tests)
        result = Result(graph, found.threshold, found.threshold > threshold, found.rejected)
        return self._with_fdr(result, settings) if settings.control == "fdr" else result

    def best_links(self, k: int, n_nodes: int, log_level: float) -> Array:
        """Minus the log p-values of each node's `k` best links. Those above the level may be missed."""
        floor = self.test.at(log_level).floor
        return nearest(
            self.blocks, k, n_nodes, self.workers, others=self.others, floor=floor, closeness=self.test
        )[1]

    def _with_fdr(self, result: Result, settings: Settings) -> Result:
        log_pvalues = self.test.log_pvalues(result.graph.pairs)
        graph = replace(result.graph, log_adjusted=benjamini_hochberg(log_pvalues, self.n_tests))
        if not settings.automatic:
            return replace(result, graph=graph)
        graph = graph.take(graph.log_adjusted <= np.log(settings.alpha))
        level = fdr_level(settings.alpha, len(graph.pairs), self.n_tests)
        threshold = max(self.test.at(level).floor, result.threshold)
        rejected = result.rejected
        if rejected and not result.capped:  # that count was made at the scan's looser level
            plain = replace(self.test, guarded=None).at(level)
            counts = count_above(
                self.blocks, threshold, len(graph.names), self.workers, others=self.others, judge=plain
            )
            rejected = int(counts.sum()) // 2 - len(graph.pairs)
        return Result(graph, threshold, result.capped, rejected)

    def _refusal(self, threshold: float, settings: Settings) -> ValueError:
        return ValueError(
            f"threshold={threshold:g} gives more than max_edges={settings.max_edges:,} edges. "
            f"Use threshold={self._threshold_that_fits(threshold, settings)}, or raise max_edges."
        )

    def _threshold_that_fits(self, threshold: float, settings: Settings) -> float:
        """Estimate from a sample of the variables, with room to spare, so that a refusal is quick."""
        rng = np.random.default_rng(settings.seed)

        def thinned(blocks: Sequence[Loadable]) -> list[Loadable]:
            share = min(SAMPLED_VARIABLES / sum(len(block.nodes) for block in blocks), 1)
            return [_some_rows(block.load(), share, rng) for block in blocks]

        sample = replace(self, blocks=thinned(self.blocks), others=self.others and thinned(self.others))
        share = sample.n_tests / self.n_tests
        most = settings.max_edges if share == 1 else int(settings.max_edges * share / 3)
        found = pairs_above(sample.blocks, threshold, self.workers, others=sample.others, most=most)
        return min(np.floor(found.threshold * 1000 + 1) / 1000, 1.0)


def _some_rows(block: Block, share: float, rng: np.random.Generator) -> Block:
    rows = rng.choice(len(block.nodes), int(np.ceil(share * len(block.nodes))), replace=False)
    return Block.of(
        block.nodes[rows],
        block.units[rows],
        block.engine,
        None if block.present is None else block.present[rows],
    )
