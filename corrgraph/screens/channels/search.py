"""The search among nodes of several channels, and the screens that use it."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import MIN_SAMPLES, Floats, Indices
from corrgraph._data.settings import Settings
from corrgraph._inference.multiplicity import RateCurve
from corrgraph._inference.pairs import PairTest
from corrgraph._inference.rank_tails import smooth_log_tail
from corrgraph._result.graph import Graph
from corrgraph._result.result import Ability, Result
from corrgraph._scan import Pairs
from corrgraph._scan.couples import map_couples
from corrgraph._scan.pillai import cross_products, traces_above
from corrgraph._scan.threshold import Strongest
from corrgraph._stages.fit import KeptScores, require_neighbours, run_search
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import Links, PairStatistics, RetestingSearch
from corrgraph.screens.channels.bundles import Bundle, bundle
from corrgraph.screens.channels.statistics import Statistic, first_correlations
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.selector import SelectingScreen

PRODUCTS = 200_000  # between channels, that are judged at a time


def _bounded_hubs(n_tests: float, degree: int) -> RateCurve:
    """Markov's bound: a false hub of some degree takes that many of the false edges' ends."""
    return RateCurve.power(np.log(2 * n_tests / degree), 1)


def _squared_scores(log_pvalues: Floats) -> Floats:
    """Approximate squares of the normal scores. They are used in a ratio, where the error cancels."""
    return -2 * log_pvalues - np.log1p(-2 * log_pvalues)


def _discounted(
    test: PairTest, left: Bundle, right: Bundle, rows: Indices, columns: Indices, crosses: Floats
) -> Floats:
    """Each product between two channels, at the size whose Gaussian p-value is its guarded one."""
    assert test.guarded is not None and left.tested is not None and right.tested is not None
    (_, k, n), m = left.bases.shape, right.bases.shape[1]
    if test.separate:
        bases = left.tested.units.reshape(-1, k, n), right.tested.units.reshape(-1, m, n)
        crosses = cross_products(*bases, rows, columns)
    first, second = np.divmod(np.arange(k * m, dtype=np.int32), m)
    values = crosses.ravel().astype(np.float32)
    pairs = Pairs((k * rows[:, None] + first).ravel(), (m * columns[:, None] + second).ravel(), values)
    guarded = test.guarded.log_pvalues(left.tested, right.tested, pairs, np.full(len(values), n, np.int32), 0)
    none = np.zeros(len(values), np.float32)
    plain = smooth_log_tail(values, none + np.float32(n - test.dof_used), none, none)
    shares = np.minimum(_squared_scores(guarded) / np.maximum(_squared_scores(plain), np.float32(1e-12)), 1)
    squares = -np.expm1(shares * np.log1p(-np.minimum(values * values, np.float32(1 - 1e-7))))
    return np.copysign(np.sqrt(np.maximum(squares, 0)), values).reshape(crosses.shape).astype(float)


def judged(
    statistic: Statistic,
    test: PairTest,
    left: Bundle,
    right: Bundle,
    rows: Indices,
    columns: Indices,
    least: float,
) -> Pairs:
    """The pairs that reach both `least` and the test's level, with their correlations and p-values."""
    crosses = cross_products(left.bases, right.bases, rows, columns)
    kept = np.flatnonzero((sizes := statistic.sizes(crosses)) >= least)
    rows, columns, crosses, sizes = rows[kept], columns[kept], crosses[kept], sizes[kept]
    n, reported, unshared = test.n_samples, crosses, None
    if test.guarded is not None:
        crosses = _discounted(test, left, right, rows, columns, crosses)
    if left.presence is not None and right.presence is not None:
        # Gaps count as means. That shrinks a correlation, and gaps in the same rows widen its null.
        x, y = left.presence[rows], right.presence[columns]
        overlap, unshared = np.einsum("ij,ij->i", x, y), n - np.count_nonzero(x * y, axis=1).astype(np.int32)
        inflation = np.maximum(n * overlap / (x.sum(1) * y.sum(1)), 1)
        crosses = crosses * ((n - unshared >= MIN_SAMPLES) / np.sqrt(inflation))[:, None, None]
    if test.guarded is not None or unshared is not None:
        sizes = np.minimum(sizes, statistic.sizes(crosses))
    logs = statistic.log_pvalues(sizes, n - 1 - test.dof_used, (left.bases.shape[1], right.bases.shape[1]))
    pairs = Pairs(rows, columns, sizes, unshared, logs.astype(np.float32) if test.guarded else logs)
    kept = np.flatnonzero(np.asarray(pairs.log_pvalue) <= (test.log_level or 0))
    return replace(pairs.take(kept), correlation=first_correlations(reported[kept]))


def _bundle_pairs(left: Any, right: Any, statistic: Statistic, test: PairTest, found: Strongest) -> Strongest:
    ranks, least = (left.bases.shape[1], right.bases.shape[1]), -1.0
    if test.log_level is not None:
        least = statistic.least_size(test.log_level, test.n_samples - 1 - test.dof_used, ranks)
    least_trace = max(statistic.least_trace(least), found.threshold**2)
    step = max(PRODUCTS // (ranks[0] * ranks[1]), 1)
    for rows, columns in traces_above(left.bases, right.bases, least_trace):
        for start in range(0, len(rows), step):
            piece = slice(start, start + step)
            pairs = judged(statistic, test, left, right, rows[piece], columns[piece], least)
            pairs = pairs.take(pairs.correlation >= found.threshold)
            ends = left.nodes[pairs.source], right.nodes[pairs.target]
            found.add(replace(pairs, source=np.minimum(*ends), target=np.maximum(*ends)))
    return found


@dataclass(frozen=True, eq=False, kw_only=True)
class ChannelSearch(RetestingSearch):
    """Tests all canonical correlations of two nodes. `blocks` are bundles, and `test` is of channels."""

    statistic: Statistic

    def links(self, log_level: float | None, threshold: float = 0) -> Links:
        found = Strongest(threshold, self.most_pairs, refuse=False)

        def arguments(*_: Any) -> tuple[Statistic, PairTest, Strongest]:
            empty = Strongest(found.threshold, found.most, refuse=False)
            return self.statistic, self.test.at(log_level), empty

        for *_, part in map_couples(self.workers, _bundle_pairs, self.blocks, None, arguments, "Scanning"):
            found.merge(part)
        found.fit()
        graph = Graph(self.names, Pairs.join(found.pieces), self.test.gaussian, self.n_tests, judged=True)
        return Links(graph, found.threshold * (found.threshold > threshold))

    def locate(self, node: int) -> tuple[Any, Indices] | None:
        """The node's bundle, and its position there."""
        for block in self.blocks:
            if node in block.nodes:
                return block, np.flatnonzero(block.nodes == node).astype(np.int32)
        return None

    def explain(self, first: int, second: int) -> tuple[PairStatistics, None]:
        if (left := self.locate(first)) is None or (right := self.locate(second)) is None:
            return PairStatistics(np.array([np.nan]), np.zeros(1, int), np.zeros(1)), None
        pair = judged(self.statistic, self.test, left[0], right[0], left[1], right[1], -1)
        return PairStatistics(pair.correlation, self.test.shared(pair), np.asarray(pair.log_pvalue)), None


@with_parameters
class ChannelScreen(SelectingScreen):
    """A screen whose edges report the largest of several correlations, which has no sign and no interval."""

    ABILITIES = Ability.HUB_DEGREES | Ability.BACKBONE | Ability.ADJUSTED

    _: KW_ONLY
    min_degree: int = Settings.min_degree
    control: str = Settings.control
    ordered: bool | str = Settings.ordered
    keep: str = Settings.keep

    def edges(self) -> pd.DataFrame:  # type: ignore[override]
        """The edges, strongest first, with the columns of `Screen.edges`."""
        return super().edges()


def screen_channels(
    prepared: Prepared, owners: Indices, names: pd.Index, settings: Settings, statistic: Statistic
) -> tuple[Result, KeptScores]:
    """`owners` has each prepared column's place in `names`, or -1."""
    require_neighbours(settings, len(names) - 1)
    bundles, facts = bundle(prepared, owners, len(names))
    ranks = np.zeros(len(names), int)
    for alike in bundles:
        ranks[alike.nodes] = alike.bases.shape[1]
    null = partial(_bounded_hubs, max(math.comb(np.count_nonzero(ranks), 2), 1))
    blocks: list[Any] = bundles  # they stand in for blocks
    shared = names, blocks, prepared.test, prepared.workers, null
    search = ChannelSearch(*shared, max_edges=settings.max_edges, statistic=statistic)
    result, scores = run_search(prepared, search, settings)
    return replace(result, details=facts, node_columns={"rank": ranks}), scores
