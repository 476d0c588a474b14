"""From prepared scores to a graph: choose the level, scan, and keep within the edge budget."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._data.settings import Settings
from corrgraph._inference.hubs import HubNull
from corrgraph._inference.multiplicity import CERTAIN, RateCurve, benjamini_hochberg, fdr_level
from corrgraph._inference.pairs import PairTest
from corrgraph._memory import require_memory
from corrgraph._messages import refusal
from corrgraph._result.graph import Graph
from corrgraph._scan import Block, Pairs, TooManyPairs, nearest, pairs_above
from corrgraph._scan.blocks import Blocks, Loadable, n_nodes_in, nodes_in, pilot_sizes, pilot_units
from corrgraph._scan.exact import pair_correlations
from corrgraph._scan.neighbours import best_of
from corrgraph._workers import Workers, one_blas_thread

REFUSAL_VARIABLES = 4000  # enough to estimate a threshold that fits
BYTES_PER_EDGE = 45  # while the pieces of a scan are joined
# A scan may hold so many pairs beyond max_edges before it drops the weakest. That is twice what noise gives
# at the loosest level that a scan for the false discovery rate uses.
SPARE = 5_000_000
# Settling and testing this share of all pairs costs as much as filtering them all again.
CHEAP = 0.01
FEW_UNKNOWN = 0.5  # scanning this share of the variables against all takes as long as scanning all pairs


class PairStatistics(NamedTuple):
    """What the scores say of some pairs. Where there is no correlation, that is NaN and the p-value is 1."""

    correlation: Floats
    n_samples: Array
    log_pvalue: Floats


def measure_pairs(
    blocks: Blocks, test: PairTest, workers: Workers, source: Indices, target: Indices
) -> PairStatistics:
    """The correlations and p-values of any pairs, edges or not."""
    test, count = test.at(None), len(source)
    found = PairStatistics(np.full(count, np.nan), np.zeros(count, np.int32), np.zeros(count))
    home, place = np.full((2, 1 + np.r_[0, source, target, nodes_in(blocks)].max()), -1, np.int32)
    for k, block in enumerate(blocks):
        home[block.nodes], place[block.nodes] = k, np.arange(len(block.nodes))
    couples = np.where((home[source] < 0) | (home[target] < 0), -1, home[source] * len(blocks) + home[target])
    order = np.argsort(couples, kind="stable")

    def fill(edges: Array) -> None:
        left, right = (blocks[k].load() for k in divmod(couples[edges[0]], len(blocks)))
        rows, columns = place[source[edges]], place[target[edges]]
        values, counts = pair_correlations((left.units, left.mask), (right.units, right.mask), rows, columns)
        found.correlation[edges], found.n_samples[edges] = values, counts
        complete, known = left.present is None and right.present is None, ~np.isnan(values)
        pairs = Pairs(rows, columns, values, None if complete else test.n_samples - counts).take(known)
        found.log_pvalue[edges[known]] = test.log_pvalues(test(left, right, pairs)[0])

    pieces = np.split(order, np.flatnonzero(np.diff(couples[order])) + 1)
    workers.each(fill, [edges for edges in pieces if len(edges) and couples[edges[0]] >= 0], "Measuring")
    return found


def best_links(ends: Sequence[Array], log_pvalues: Floats, k: int, n_nodes: int) -> Array:
    """Each node's `k` least log p-values, in order, among pairs with these ends; 0 where it has too few."""
    return np.append(log_pvalues, 0)[best_of(ends, lambda part: -log_pvalues[part], k, n_nodes)]


class SearchOutcome(NamedTuple):
    """A graph, and how its threshold came about."""

    graph: Graph
    threshold: float
    hub_links: Floats  # the log p-value of each node's `min_degree`-th best link
    capped: bool = False
    rejected: int | None = None


def too_many_edges(threshold: float, settings: Settings, enough: float) -> ValueError:
    return refusal(
        f"`threshold={threshold:g}` gives more than `max_edges={settings.max_edges}` edges. "
        f"Use `threshold={min(np.floor(enough * 1000 + 1) / 1000, 1.0)}`, or raise `max_edges`."
    )


def within_budget(found: SearchOutcome, settings: Settings) -> SearchOutcome:
    """Apply any control of the false discovery rate, and only then `max_edges`."""
    graph, threshold = found.graph, found.threshold
    if settings.control == "fdr":
        adjusted = benjamini_hochberg(graph.log_pvalues(), graph.n_tests)
        graph = replace(graph, log_adjusted=adjusted)
        if settings.automatic:
            graph = graph.take(adjusted <= np.log(settings.alpha))
            floor = graph.test.floor_at(fdr_level(settings.alpha, len(graph), graph.n_tests))
            threshold = max(threshold, float(np.abs(graph.pairs.correlation).min(initial=floor)))
    if len(graph) <= settings.max_edges:
        return found._replace(graph=graph, threshold=threshold)
    sizes = np.abs(graph.pairs.correlation)
    bar = float(np.nextafter(np.partition(sizes, -settings.max_edges - 1)[-settings.max_edges - 1], 2))
    if not settings.automatic:
        raise too_many_edges(settings.threshold, settings, bar)
    return found._replace(graph=graph.take(sizes >= bar), threshold=bar, capped=True)


class _Note(NamedTuple):
    n_rejected: int  # pairs that would be edges but for the guards
    weaker: Pairs | None  # no edges, but perhaps among the best links of an end


@dataclass(frozen=True)
class _EdgeJudge:
    """Keeps the pairs that reach the level or, with none, the floor."""

    scanned: PairTest  # in a wide scan, at a looser level
    level: float | None
    floor: float
    k: int  # in a wide scan, the links that each node needs; otherwise 0

    def __call__(self, left: Block, right: Block, pairs: Pairs) -> tuple[Pairs, _Note]:
        test, level, weaker = self.scanned, self.level, None
        edges = found = test(left, right, pairs)[0]
        if self.k:
            is_edge = np.abs(found.correlation) >= self.floor if level is None else test.passes(found, level)
            edges, needed = found.take(is_edge), ~is_edge
            if level is not None:  # edges have the lowest p-values, so an end with enough needs no others
                rows = np.bincount(edges.source, minlength=len(left.nodes)) < self.k
                columns = np.bincount(edges.target, minlength=len(right.nodes)) < self.k
                needed &= rows.take(found.source) | columns.take(found.target)
            weaker = found.take(needed)
            weaker = replace(weaker, source=left.nodes[weaker.source], target=right.nodes[weaker.target])
        if test.guarded is None or level is None:
            return edges, _Note(0, weaker)
        return edges, _Note(int(np.count_nonzero(test.reach(pairs, level))) - len(edges), weaker)


@dataclass(frozen=True, eq=False)
class Search:
    """The pairs within `blocks`, or those between them and `others`, each tested by `test`."""

    names: pd.Index
    blocks: Blocks
    test: PairTest
    workers: Workers
    hub_null: HubNull
    others: Blocks | None = None

    @property
    def n_tests(self) -> float:
        count = n_nodes_in(self.blocks)
        return max(count * (count - 1) / 2 if self.others is None else count * n_nodes_in(self.others), 1)

    @property
    def both_sets(self) -> list[Loadable]:
        return [*self.blocks, *(self.others or [])]

    @property
    def _is_dense(self) -> bool:
        return all(isinstance(block, Block) for block in self.both_sets)

    def hub_rate(self, degree: int) -> RateCurve:
        """The rate of false hubs of this degree. For 1, the published rate holds under any dependence."""
        return RateCurve.power(np.log(self.n_tests), 1) if degree == 1 else self.hub_null(degree)

    def log_level(self, settings: Settings, hub_rate: RateCurve) -> float:
        """The log p-value that an edge must reach; under FDR control, the most that it can be."""
        if settings.control == "fwer":
            return hub_rate.edge_level(settings.alpha)
        most = min(max(settings.max_edges, Settings.max_edges), self.n_tests)
        return fdr_level(settings.alpha, most, self.n_tests)

    @one_blas_thread()
    def _plan(self, floor: float, low: float, settings: Settings) -> tuple[bool, float]:
        """Whether the scan can cheaply go down from the `floor` to `low`, and how many edges to expect."""
        if not self.blocks or self.others == []:
            return True, 0
        each = partial(self.workers.each, label="Sampling")
        some = partial(pilot_units, n_samples=self.test.n_samples, each=each)
        sizes = pilot_sizes(some(self.blocks), self.others and some(self.others))
        share, lower = float(np.mean(sizes >= floor)), float(np.mean(sizes >= low))
        n_edges = min(share * self.n_tests, settings.max_edges)
        job = f"Holding about {n_edges:,.0f} edges"
        require_memory(BYTES_PER_EDGE * n_edges, job, "Set a lower `max_edges`.")
        has_room = 2 * (lower - share) * self.n_tests < SPARE + settings.max_edges * settings.automatic
        is_cheap = lower - share < CHEAP or not self._is_dense
        return has_room and is_cheap and n_edges < settings.max_edges, n_edges

    def run(self, settings: Settings, hub_rate: RateCurve) -> SearchOutcome:
        """Scan. Where that is cheap, the scan is wide: low enough to give every node its p-value as a hub."""
        test, hub_level, k = self.test, hub_rate.log_level(CERTAIN), settings.min_degree
        level = self.log_level(settings, hub_rate) if settings.automatic else None
        floor = float(settings.threshold) if level is None else test.floor_at(level)
        wide, expected = self._plan(floor, low := min(test.floor_at(hub_level), floor), settings)
        scanned = test.at(max(level, hub_level) if wide and level is not None else level)
        try:
            pairs, reached, notes = pairs_above(
                self.blocks,
                low if wide else floor,
                self.workers,
                others=self.others,
                judge=_EdgeJudge(scanned, level, floor, k * wide),
                most=settings.max_edges + SPARE * (settings.control == "fdr"),
                refuse=level is None,
                t_bar=scanned.t_bar,
                expected=expected,
            )
        except TooManyPairs:
            raise too_many_edges(floor, settings, self._threshold_that_fits(floor, settings)) from None
        weaker = Pairs.join([note.weaker for note in notes if note.weaker])
        best = np.hstack([self._best_among(own, k) for own in (pairs, weaker)])
        links, linked = np.zeros(len(best)), np.flatnonzero(best[:, 0] + best[:, k])
        links[linked] = np.sort(best[linked])[:, k - 1]
        # The scan has seen every pair that reaches this level. Nodes with too few are scanned again.
        complete = min(scanned.log_level or 0, float(test.log_tails(np.array(reached), test.n_samples)))
        unknown = (links > complete) & (np.bincount(nodes_in(self.both_sets), minlength=len(links)) > 0)
        if (reached > low or not wide) and complete < hub_level - 1e-9 and unknown.any():
            few = self._is_dense and unknown.mean() < FEW_UNKNOWN
            links = np.where(unknown, self.best_links(k, hub_level, unknown if few else None)[:, -1], links)
        graph = Graph(self.names, pairs, test.gaussian, self.n_tests)
        found = within_budget(SearchOutcome(graph, max(reached, floor), links, reached > floor), settings)
        if found.capped or settings.control == "fdr":
            return found
        return found._replace(rejected=sum(note.n_rejected for note in notes))

    def _best_among(self, pairs: Pairs, k: int) -> Floats:
        """The log p-values of each node's `k` best pairs among these, or 0."""

        def closeness(part: slice) -> Floats:
            return -self.test.rough_log_pvalues(pairs.take(part))

        chosen = best_of((pairs.source, pairs.target), closeness, k, len(self.names), self.workers)
        links = np.zeros(chosen.shape)
        links[chosen >= 0] = self.test.log_pvalues(pairs.take(chosen[chosen >= 0]))
        return links

    def best_links(self, k: int, log_level: float, wanted: Mask | None = None) -> Array:
        """The log p-values of each (`wanted`) node's `k` best links. Those above the level may be missed."""
        test, n_nodes = self.test.at(log_level), len(self.names)
        options: dict[str, Any] = {"others": self.others, "floor": test.floor, "wanted": wanted}
        return np.minimum(-nearest(self.blocks, k, n_nodes, self.workers, closeness=test, **options)[1], 0)

    def explain(self, first: int, second: int) -> tuple[PairStatistics, Any]:
        """The statistics of a pair that is no edge. A search with further tests adds what those found."""
        ends = np.array([[first], [second]])
        return measure_pairs(self.both_sets, self.test, self.workers, *ends), None

    def _threshold_that_fits(self, threshold: float, settings: Settings) -> float:
        """A threshold that keeps within `max_edges`, estimated quickly from a sample of the variables."""
        rng = np.random.default_rng(settings.seed)

        def thinned(blocks: Blocks) -> list[Loadable]:
            share = min(REFUSAL_VARIABLES / n_nodes_in(blocks), 1)
            counts = ((block, len(block.nodes)) for block in blocks)
            return [block.take(rng.choice(n, int(np.ceil(share * n)), replace=False)) for block, n in counts]

        sample = replace(self, blocks=thinned(self.blocks), others=self.others and thinned(self.others))
        share = sample.n_tests / self.n_tests
        most = settings.max_edges if share == 1 else int(settings.max_edges * share / 3)
        return pairs_above(sample.blocks, threshold, self.workers, others=sample.others, most=most).threshold


class Links(NamedTuple):
    graph: Graph
    raised_to: float = 0  # the threshold, if there were too many pairs to hold


@dataclass(frozen=True, eq=False)
class RetestingSearch(Search):
    """A search that gives each pair another statistic or a second test, and stores its final p-value."""

    max_edges: int = field(default=Settings.max_edges, kw_only=True)

    @property
    def most_pairs(self) -> int:
        return self.max_edges + SPARE

    def links(self, log_level: float | None, threshold: float = 0) -> Links:
        """The pairs that reach the level or, with none, the threshold."""
        raise NotImplementedError

    def run(self, settings: Settings, hub_rate: RateCurve) -> SearchOutcome:
        level = self.log_level(settings, hub_rate) if settings.automatic else None
        hub_level, k = hub_rate.log_level(CERTAIN), settings.min_degree
        if level is None:
            graph, raised_to = self.links(None, settings.threshold)
            if raised_to:
                raise too_many_edges(settings.threshold, settings, raised_to)
            links = self.best_links(k, hub_level)[:, -1]
            return within_budget(SearchOutcome(graph, settings.threshold, links), settings)
        graph, raised_to = self.links(max(level, hub_level))
        links = self._best_in(graph, k)[:, -1]
        graph = graph.take(graph.log_pvalues() <= level)
        # What is reported need not be what is tested, so it can lie under the floor.
        threshold = float(np.abs(graph.pairs.correlation).min(initial=graph.test.floor_at(level)))
        return within_budget(SearchOutcome(graph, threshold, links, raised_to > 0), settings)

    def _best_in(self, graph: Graph, k: int) -> Array:
        return best_links((graph.pairs.source, graph.pairs.target), graph.log_pvalues(), k, len(self.names))

    def best_links(self, k: int, log_level: float, wanted: Mask | None = None) -> Array:
        return self._best_in(self.links(log_level).graph, k)
