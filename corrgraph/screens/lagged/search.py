"""One scan for each lag, and a second test of each link given the target's past and its other drivers."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from corrgraph._adjust.groups import Population
from corrgraph._base import MIN_SAMPLES, Floats, Indices
from corrgraph._inference.multiplicity import RateCurve, efficiency, familywise_level
from corrgraph._inference.pairs import PairTest
from corrgraph._inference.rank_tails import two_classes
from corrgraph._memory import require_memory
from corrgraph._result.graph import Graph, pair_keys
from corrgraph._scan import Block, Pairs, pairs_above
from corrgraph._scan.blocks import n_nodes_in
from corrgraph._scores.ranks import TIED
from corrgraph._scores.units import standardise
from corrgraph._stages.search import Links, PairStatistics, RetestingSearch, measure_pairs
from corrgraph.screens.lagged.timeline import Timeline

OWN_LAGS = 5  # that are always given, beside those of the links themselves
# A driver is given from a little before its strongest lag until its effect has passed through the target.
DRIVER_LAGS = np.arange(-2, 8)
GIVEN_SHARE = 0.25  # of the rows, that conditioning may use up
SIGNIFICANT = 0.05  # the family-wise rate that picks drivers where no level is asked for


class LaggedScores:
    """All variables' scores, each with a zero after its last row, and the means to lag them."""

    def __init__(self, blocks: list[Block], n_nodes: int, timeline: Timeline, longest: int) -> None:
        self.earlier = np.array([timeline.earlier(lag) for lag in range(longest + 1)])  # -1 for no row
        shape = n_nodes, self.earlier.shape[1] + 1
        self.units, self.present = np.zeros(shape), np.zeros(shape, bool)
        for block in blocks:
            self.units[block.nodes, :-1], self.present[block.nodes, :-1] = block.units, block.mask

    def lagged(self, nodes: Indices | int, lags: Indices) -> Floats:
        return self.units[np.reshape(nodes, (-1, 1)), self.earlier[lags]]


def _axes(rows: Floats) -> Floats:
    """An orthonormal basis of some rows."""
    variances, axes = np.linalg.eigh(rows @ rows.T)
    kept = variances > 1e-8
    return (axes[:, kept] / np.sqrt(variances[kept])).T @ rows


def _without(rows: Floats, axes: Floats) -> Floats:
    return rows - rows @ axes.T @ axes


class Retest:
    """The candidate links into one target. Their log p-values only rise as more is given."""

    def __init__(
        self, series: LaggedScores, test: PairTest, links: Pairs, lags: Indices, shares: Floats
    ) -> None:
        """`shares` says how much of its rows each link's first test counted."""
        target, sources = links.target[0], links.source
        self.series, self.test = series, test
        self.sources, self.lags, self.shares = sources, lags, shares
        self.shared = series.present[sources[:, None], series.earlier[lags]] & series.present[target, :-1]
        self.counts = self.shared.sum(1)
        self.budget = int(GIVEN_SHARE * (self.counts.max() - test.dof_used))
        own = pd.unique(np.r_[lags[lags > 0], 1 : OWN_LAGS + 1])[: max(self.budget // 2, 1)]
        self.own = _axes(series.lagged(target, own))
        self.target = _without(series.units[target, :-1], self.own)
        self.leaders = _without(series.lagged(sources, lags), self.own)
        self.correlations, self.log_pvalues = np.zeros(len(sources)), np.array(links.log_pvalue, float)
        self._judge(np.arange(len(sources)), self.own[:0])

    def _judge(self, links: Indices, axes: Floats) -> None:
        x, y, shared = _without(self.leaders[links], axes), _without(self.target, axes), self.shared[links]
        x *= shared
        lengths = np.sqrt(np.einsum("ij,ij->i", x, x) * (shared @ y**2))
        self.correlations[links] = np.clip(x @ y / np.maximum(lengths, 1e-9), -1, 1)
        used = self.test.dof_used + 2
        left = self.counts[links] - used - len(self.own) - len(axes)
        logs = self.test.log_tails(self.correlations[links], used + left * self.shares[links])
        self.log_pvalues[links] = np.maximum(self.log_pvalues[links], logs)

    def given_drivers(self, log_level: float) -> None:
        """Take drivers strongest first, test the rest given those, and then each given the others."""
        drivers: dict[int, Floats] = {}
        axes, waiting = self.own[:0], np.ones(len(self.sources), bool)
        while not drivers or len(self.own) + len(axes) + len(DRIVER_LAGS) <= self.budget:
            waiting &= self.log_pvalues <= log_level
            if not len(leading := np.flatnonzero(waiting & (self.lags > 0))):
                break
            best = leading[np.abs(self.correlations[leading]).argmax()]
            source, lags = int(self.sources[best]), self.lags[best] + DRIVER_LAGS
            lags = lags[lags > 0][: max(self.budget // 2, 3)]
            drivers[source] = _without(self.series.lagged(source, lags), self.own)
            waiting &= self.sources != source
            axes = np.vstack([axes, _axes(_without(drivers[source], axes))])
            self._judge(np.flatnonzero(waiting), axes)
        for source in drivers:
            if others := [rows for other, rows in drivers.items() if other != source]:
                self._judge(np.flatnonzero(self.sources == source), _axes(np.vstack(others)))


def _on_rows(block: Block, rows: Indices, first_node: int) -> Block:
    """The block on some of its rows, with its nodes numbered from `first_node`."""
    units = block.units.take(rows, axis=1)
    present = None if block.present is None else block.present.take(rows, axis=1)
    standardise(units, present)
    stretch = np.float32(np.sqrt(block.units.shape[1] / len(rows)))
    if null_terms := block.null_terms:
        cut, tied = null_terms.cut * stretch, np.flatnonzero(null_terms.tie_loss >= TIED)
        null_terms = null_terms._replace(units=units, cut=cut, classes=two_classes(units, cut, tied))
    return Block(block.nodes + first_node, units, present, null_terms)


def _in_both_directions(pairs: Pairs, lags: Indices, n_nodes: int) -> tuple[Pairs, Indices]:
    """Keep a link at lag 0 once, as its weaker direction has it, and only if both passed."""
    low, high, now = np.minimum(pairs.source, pairs.target), np.maximum(pairs.source, pairs.target), lags == 0
    keys = np.where(now, pair_keys(low, high, n_nodes), -1)
    order = np.lexsort((np.asarray(pairs.log_pvalue), keys))
    kept = ~now
    kept[order[1:][(np.diff(keys[order]) == 0) & now[order[1:]]]] = True
    pairs = replace(pairs, source=np.where(now, low, pairs.source), target=np.where(now, high, pairs.target))
    return pairs.take(kept), lags[kept]


@dataclass(frozen=True, eq=False, kw_only=True)
class LaggedSearch(RetestingSearch):
    """Tests each variable against each other one's past. The blocks hold innovations."""

    timeline: Timeline
    lags: range
    given_drivers: bool
    widest: list[Graph] = field(default_factory=list)  # the latest links, which reach the level of hubs

    @property
    def n_tests(self) -> float:
        return super().n_tests * (2 * len(self.lags) - (0 in self.lags))

    def hub_rate(self, degree: int) -> RateCurve:
        """A pair has one chance of a false link for each lag and direction."""
        curve = super().hub_rate(degree)
        chances = 0 if degree == 1 else np.log(2 * len(self.lags) - (0 in self.lags))
        return replace(curve, log_levels=curve.log_levels - chances)

    def _at_lag(
        self, leaders: list[Block], followers: list[Block], lag: int
    ) -> tuple[list[Block], list[Block], PairTest]:
        """Both sets on the rows that this lag pairs, and their test. Followers are numbered last."""
        earlier = self.timeline.earlier(lag)
        later = np.flatnonzero(earlier >= 0)
        tasks = [(b, earlier[later], 0) for b in leaders] + [(b, later, len(self.names)) for b in followers]
        blocks, null = list(self.workers.map(_on_rows, tasks, "Lagging", local=True)), self.test.guarded
        if null is not None and isinstance(null.population, Population):
            sample = (_on_rows(self.blocks[0].load(), rows, 0).units for rows in (earlier[later], later))
            null = replace(null, population=null.population.on_rows(later, *sample))
        test = replace(self.test, n_samples=len(later), guarded=null)
        return blocks[: len(leaders)], blocks[len(leaders) :], test

    def _scan(
        self, blocks: list[Block], lag: int, log_level: float | None, threshold: float
    ) -> tuple[Pairs, Floats, float]:
        """One lag's candidates, their tests' efficiencies, and the threshold if it had to rise."""
        leaders, followers, test = self._at_lag(blocks, blocks, lag) if lag else (blocks, None, self.test)
        floor = max((judge := test.at(log_level)).floor, threshold)
        workers, most = self.workers, self.most_pairs
        pairs, reached, _ = pairs_above(leaders, floor, workers, others=followers, judge=judge, most=most)
        pairs = replace(pairs, target=pairs.target % np.int32(len(self.names)))
        if lag == 0:
            pairs = Pairs.join([pairs, replace(pairs, source=pairs.target, target=pairs.source)])
        pairs = pairs.take(pairs.source != pairs.target)
        logs, counts = test.log_pvalues(pairs), test.shared(pairs)
        shares = efficiency(logs, test.log_tails(pairs.correlation, counts))
        pairs = replace(pairs, unshared=self.test.n_samples - counts, log_pvalue=logs)
        return pairs, shares, reached * (reached > floor)

    def _retested(
        self, series: LaggedScores, pairs: Pairs, lags: Indices, shares: Floats, log_level: float
    ) -> Pairs:
        correlations, logs = np.zeros(len(pairs)), np.zeros(len(pairs))
        order = np.lexsort((np.asarray(pairs.log_pvalue), pairs.target))

        def retest(links: Indices) -> None:
            own = Retest(series, self.test, pairs.take(links), lags[links], shares[links])
            if self.given_drivers:
                own.given_drivers(log_level)
            correlations[links], logs[links] = own.correlations, own.log_pvalues

        by_target = np.split(order, np.flatnonzero(np.diff(pairs.target[order])) + 1) if len(order) else []
        self.workers.each(retest, by_target, "Conditioning")
        same_sign = correlations * pairs.correlation > 0
        return replace(pairs, correlation=correlations, log_pvalue=logs * same_sign)

    def links(self, log_level: float | None, threshold: float = 0) -> Links:
        n, p = self.test.n_samples, len(self.names)
        require_memory(50 * n * n_nodes_in(self.blocks), f"Lagging {n:,} samples x {p:,} variables")
        blocks = [block.load() for block in self.blocks]
        scanned = [lag for lag in self.lags if self.timeline.n_paired(lag) >= MIN_SAMPLES]
        scans = [self._scan(blocks, lag, log_level, threshold) for lag in scanned]
        found, shares, reached = zip(*scans, strict=True)
        lags: Indices = np.repeat(np.array(scanned, np.int32), list(map(len, found)))
        drivers_level = familywise_level(SIGNIFICANT, self.n_tests) if log_level is None else log_level
        series = LaggedScores(blocks, p, self.timeline, max(self.lags[-1] + DRIVER_LAGS[-1], OWN_LAGS))
        pairs = self._retested(series, Pairs.join(found), lags, np.concatenate(shares), drivers_level)
        kept = (np.asarray(pairs.log_pvalue) <= (log_level or 0)) & (np.abs(pairs.correlation) >= threshold)
        pairs, lags = _in_both_directions(pairs.take(kept), lags[kept], p)
        columns = {"lag": lags, "information": -np.log1p(-np.minimum(pairs.correlation**2, 1 - 1e-16)) / 2}
        test = replace(self.test.gaussian, dof_used=self.test.dof_used + OWN_LAGS)
        graph = Graph(self.names, pairs, test, self.n_tests, judged=True, columns=columns, directed=True)
        # An ordered pair keeps its strongest link with a delay, and beside it any at lag 0.
        order = np.lexsort((lags, -np.abs(pairs.correlation)))
        graph = graph.take(order[np.unique(graph.keys[order], return_index=True)[1]])
        self.widest[:] = [graph]
        return Links(graph, max(reached))

    def profile(self, leader: int, follower: int, lags: range) -> PairStatistics:
        """The first test of one pair at each lag. At a negative one, the follower leads."""
        ends = [
            [b.load().take(np.flatnonzero(b.nodes == node)) for b in self.blocks if node in b.nodes]
            for node in (leader, follower)
        ]
        found = PairStatistics(np.full(len(lags), np.nan), np.zeros(len(lags), int), np.zeros(len(lags)))
        for k, lag in enumerate(lags if all(ends) else ()):
            if self.timeline.n_paired(lag) >= MIN_SAMPLES:
                first, second, test = self._at_lag(ends[0], ends[1], lag)
                figures = measure_pairs(first + second, test, self.workers, first[0].nodes, second[0].nodes)
                for column, value in zip(found, figures, strict=True):
                    column[k] = value[0]
        return found

    def explain(self, first: int, second: int) -> tuple[PairStatistics, int | None]:
        """The pair at its best lag, and that lag if only the second test kept it from being an edge."""
        profile = self.profile(first, second, self.lags)
        best = int(profile.log_pvalue.argmin())
        figures = PairStatistics(*(column[[best]] for column in profile))
        if figures.log_pvalue[0] > familywise_level(SIGNIFICANT, self.n_tests):
            return figures, None
        links = self.widest[0].between(first, second)
        if len(link := links.take((links.columns["lag"] == 0) == (self.lags[best] == 0))):
            return PairStatistics(link.pairs.correlation, figures.n_samples, link.log_pvalues()), None
        return figures, self.lags[best]
