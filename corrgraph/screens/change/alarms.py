"""Screening each window of a series, testing it against the rows before it, and keeping the record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices, Mask
from corrgraph._data.design import Design, idle_rows
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data
from corrgraph._inference.multiplicity import sidak_adjusted, sidak_level
from corrgraph._result.graph import Graph, pair_keys
from corrgraph._result.result import Facts, Result
from corrgraph._scan import Pairs
from corrgraph._scan.exact import pair_correlations
from corrgraph._scores.matrix import Matrix
from corrgraph._scores.ranks import normal_scores
from corrgraph._scores.units import standardise
from corrgraph._stages.fit import KeptScores, all_pairs, run_search
from corrgraph._stages.prepare import TINY_WORK, prepare
from corrgraph._stages.prepared import Prepared
from corrgraph._tail import log_tail
from corrgraph.screens.change import scores
from corrgraph.screens.change.comparison import Comparison
from corrgraph.screens.change.parts import joined_result, joined_test, mean_correlation
from corrgraph.screens.change.permutation import Pooled
from corrgraph.screens.change.scores import PartScores
from corrgraph.screens.change.windows import Window

MOST_CHANGES = 100_000  # pairs kept for one alarm
TESTS = 2  # of each window: of its pairs, and of its whole network
# A variable that repeats its value more often than this is one that may well stand still for long.
MOST_REPEATS = 0.25
SWITCH = 0.5  # a variable with two values repeats them at least so often
NONE, NO_VALUES = np.zeros(0, int), np.zeros(0)


def _changes(*columns: Array) -> pd.DataFrame:
    names = "source", "target", "log_pvalue", "correlation_before", "correlation_after"
    return pd.DataFrame(dict(zip(names, columns, strict=True)))


def _variables(nodes: Any, log_pvalues: Any, stopped: bool = False) -> pd.DataFrame:
    return pd.DataFrame({"variable": nodes, "log_pvalue": log_pvalues, "stopped": stopped})


class Verdict(NamedTuple):
    """One window against the rows before it. The p-values allow for all pairs, but not for all windows."""

    log_pvalue: float = np.nan  # of any change
    log_pvalue_network: float = np.nan
    changes: pd.DataFrame = _changes(NONE, NONE, NO_VALUES, NO_VALUES, NO_VALUES)
    variables: pd.DataFrame = _variables(NONE, NO_VALUES)  # behind an alarm, the most involved first
    too_few_ways: bool = False


class WindowResult(NamedTuple):
    """All that was found in one window."""

    part: Result
    scores: KeptScores
    verdict: Verdict
    figures: dict[str, Any]  # its row of the table of windows


def _staying(still: Mask, axis: int | None = None) -> Floats:
    """The share of the still rows that another one follows."""
    return (still[:, 1:] & still[:, :-1]).sum(axis) / (still.sum(axis) + 1)


def _standstills(plain: Floats, present: Mask) -> tuple[Indices, Floats]:
    """For how many of the last rows each variable has been frozen or missing, and the log chance of that.

    The chance is that of a Markov chain, fitted to the standstills that came to an end. Gaps come by batch,
    and may have been filled with the last value, so the other variables' standstills of that kind count too.
    """
    missing = ~present[:, 1:]
    still = missing | (present[:, :-1] & (np.diff(plain) == 0))
    last = np.logical_and.accumulate(still[:, ::-1], axis=1)[:, ::-1]
    lengths, ended = last.sum(1), still & ~last
    shares = (ended.sum(1) + 1) / (plain.shape[1] - lengths + 1)
    starting, staying = shares, np.maximum(shares, _staying(ended, axis=1))
    for kind in (missing, ~missing):
        # A switch is no guide to a sensor, and nor is the one with most standstills, which may be faulty.
        usual = ended & kind & (shares < SWITCH)[:, None]
        usual[usual.sum(1).argmax()] = False
        starting = np.maximum(starting, kind[:, -1] * usual.mean())
        staying = np.maximum(staying, kind[:, -1] * _staying(usual))
    return lengths, (np.log(starting) + (lengths - 1) * np.log(staying)) * (shares < MOST_REPEATS)


def _stopped(part: PartScores, plain: Floats, rows: slice, size: int) -> tuple[Indices, Floats]:
    """The variables that stood still for the last half of a window of this `size`, and their log p-values.

    Such a one has no correlation in the window, so no test of a difference can see it. `rows` are the
    window's and its baseline's. A p-value is the larger of two chances, over all variables: of so long a
    standstill, and of the strongest link before it.
    """
    values, present = part.values[:, rows], part.present[:, rows]
    lengths, chances = _standstills(plain[:, rows], present)
    n_live = values.shape[1] - lengths
    nodes = np.flatnonzero((2 * lengths >= size) & (n_live >= max(size / 2, MIN_SAMPLES)))
    log_pvalues = chances[nodes] + np.log(len(values))
    for count in np.unique(n_live[nodes]):
        own = n_live[nodes] == count
        standardise(units := np.array(values[:, :count], float), np.ascontiguousarray(present[:, :count]))
        sizes = np.abs(units[nodes[own]] @ units.T)
        sizes[np.arange(own.sum()), nodes[own]] = 0
        chance = log_tail(sizes.max(1).clip(max=1), max(count / part.spacing, 3))
        log_pvalues[own] = np.maximum(log_pvalues[own], chance + np.log(len(nodes) * len(values)))
    return nodes, np.minimum(log_pvalues, 0)


def _verdict(comparison: Comparison, level: float) -> Verdict:
    """The pairs and variables behind an alarm, if the comparison reaches the `level` of one."""
    alpha, network = sidak_level(level, TESTS), comparison.log_pvalue_network
    pairs = comparison.familywise(np.array(comparison.largest))
    of_pairs, of_network = sidak_adjusted(np.r_[pairs, network], TESTS)
    if (log_pvalue := min(of_pairs, of_network)) > np.log(level):
        is_blind = comparison.pooled.guarded and comparison.permutation.count < 1 / alpha
        return Verdict(log_pvalue, network, too_few_ways=is_blind)
    ends = np.divmod(comparison.significant(alpha, MOST_CHANGES)[0], comparison.pooled.n_nodes)
    logs = sidak_adjusted(comparison.familywise(comparison.sizes(*ends)), TESTS)
    sides = ((side.units, side.present) for side in comparison.pooled.observed.sides)
    before, after = (pair_correlations(side, side, *map(comparison.places, ends))[0] for side in sides)
    # Those in most changed pairs come first, and then those of a shift of the network.
    by_end = pd.Series(np.repeat(logs, 2), np.column_stack(ends).ravel()).groupby(level=0, sort=False)
    paired = by_end.agg(["size", "min"]).sort_values("size", ascending=False, kind="stable")
    shifted = comparison.involved() if of_network <= np.log(level) else NONE
    variables = _variables(np.r_[paired.index, shifted], np.r_[paired["min"], [of_network] * len(shifted)])
    return Verdict(log_pvalue, network, _changes(*ends, logs, before, after), variables)


@dataclass(frozen=True, eq=False)
class Series:
    """The rows of a fit, or those about one window of a feed."""

    data: Data
    design: Design
    settings: Settings
    window_size: int
    dates: pd.Index | None = None
    dropped: int = 0  # rows before these

    @cached_property
    def prepared(self) -> Prepared:
        """All rows. They keep any season, as a window that is shorter than two of it must."""
        return prepare(self.data, self.design, replace(self.settings, skip=(*self.settings.skip, "seasons")))

    @cached_property
    def is_serial(self) -> bool:
        return scores.is_series(self.prepared)

    @cached_property
    def _filtered(self) -> Prepared:
        return scores.as_series(self.data, self.prepared, self.settings) if self.is_serial else self.prepared

    @cached_property
    def groups(self) -> Indices | None:
        """Those that are permuted. In a series, undeclared ones are a few rows that happen to be alike."""
        found = self._filtered.groups if self.settings.null == "auto" else None
        if found is None or self.design.groups is not None:
            return found
        return None if self.is_serial or scores.neighbours_are_alike([self._scores], found) else found

    @cached_property
    def _scores(self) -> PartScores:
        """One filter serves all windows, so that it cannot make them differ. A long one would echo."""
        return scores.part_scores(self.data, self._filtered, whiten=True, longest_lag=self.window_size // 4)

    @cached_property
    def _plain(self) -> Floats:
        """The values with nothing removed, which keep their ties."""
        return Matrix(self.data.values, self.design.rows).take(np.arange(len(self.data.names)))

    @property
    def _rows(self) -> Indices:
        return np.arange(self.data.values.shape[0]) if self.design.rows is None else self.design.rows

    def _among(self, rows: slice) -> PartScores:
        values, present = self._scores.values[:, rows], self._scores.present[:, rows]
        if self.settings.null == "gaussian":
            return PartScores(values, present, self._scores.tie_loss)
        # A variable may stand still for a window, and then its scores hold only what was removed from it.
        plain, tie_loss = normal_scores(self._plain[:, rows].astype(float), present)
        values, tie_loss = values * plain.any(1, keepdims=True), np.maximum(self._scores.tie_loss, tie_loss)
        return self._scores._replace(values=values, present=present, tie_loss=tie_loss, dof_used=0)

    def _test(self, bounds: Sequence[int] | Indices, level: float) -> Verdict:
        """Test the rows between the last two `bounds` against those between the first two."""
        (first, middle, last), p = np.searchsorted(self._rows, bounds), len(self.data.names)
        if min(middle - first, last - middle) < MIN_SAMPLES:
            return Verdict()
        parts = self._among(slice(first, middle)), self._among(slice(middle, last))
        parts = scores.steadied(*parts) if self.is_serial else parts
        groups = None if self.groups is None else self.groups[first:last]
        pooled = Pooled.of(parts, groups, guarded=self.settings.null == "auto", serial=groups is None)
        n_jobs = 1 if self.window_size * p**2 < TINY_WORK else self.prepared.workers.n_jobs
        workers = replace(self.prepared.workers, verbose=False, n_jobs=n_jobs)
        settings = replace(self.settings, alpha=sidak_level(level, TESTS))
        verdict = _verdict(Comparison(pooled, settings, workers, rewiring=False), level)
        # The chance of a standstill errs on the high side, so it needs no share of alpha.
        nodes, logs = _stopped(self._scores, self._plain, slice(first, last), last - middle)
        if not (stopped := logs <= np.log(level)).any():
            return verdict
        variables = pd.concat([_variables(nodes[stopped], logs[stopped], stopped=True), verdict.variables])
        return verdict._replace(log_pvalue=logs.min(initial=verdict.log_pvalue), variables=variables)

    def _tested(self, window: Window, own: Settings, level: float) -> Verdict:
        """Test a window, if at least half as many rows come before it. An alarm must reach the `level`."""
        if not window.is_compared:
            return Verdict()
        if not scores.holds_reads(self.data, own):
            return self._test(window[:3], level)
        rows = np.intersect1d(np.arange(window.first, window.stop), self._rows)
        data, design = scores.thinned(self.data, self.design, rows, rows >= window.start, own)
        return Series(data, design, own, window.size)._test(np.searchsorted(rows, window[:3]), level)

    def screen(self, window: Window, own: Settings, n_shares: float, tail_factor: float) -> WindowResult:
        """Screen a window with its `own` settings, and test it at one of `n_shares` of alpha.

        A window is too short to show all that its guards miss, so it takes the fit's `tail_factor` at least.
        """
        rows, data = self.dropped + np.arange(self.data.values.shape[0]), replace(self.data, index=self.dates)
        inside = (rows >= window.start) & (rows < window.stop)
        idle = idle_rows(data.values[inside], own)
        if self.design.groups is None and idle.mean() < 0.5:  # any more are a feed that has stopped
            inside[inside] = ~idle
        design = self.design.among(inside, f"in rows {window.start} to {window.stop - 1}")
        prepared = prepare(data, design, own)
        if (null := prepared.test.guarded) is not None and null.tail_factor < tail_factor:
            test = replace(prepared.test, guarded=replace(null, tail_factor=tail_factor))
            prepared = replace(prepared, test=test)
        part, kept = run_search(prepared, all_pairs(prepared, own), own)
        part = replace(part, facts=replace(part.facts, step_costs=()))  # those of the whole series serve
        figures: dict[str, Any] = {"start": window.start, "stop": window.stop, "added": window.added}
        window = window.moved(-self.dropped)
        if (dates := self.dates) is not None:
            _, start, stop, added = window
            figures |= {"start_date": dates[start], "stop_date": dates[stop - 1], "added_date": dates[added]}
            figures["daily"] = dates[max(added - 1, 0) : stop].normalize().is_unique
        verdict = self._tested(window, own, sidak_level(self.settings.alpha, n_shares))
        figures |= {"n_edges": len(part.graph), "mean_correlation": mean_correlation(prepared)}
        figures |= {"log_pvalue": verdict.log_pvalue, "log_pvalue_network": verdict.log_pvalue_network}
        return WindowResult(part, kept, verdict, figures | {"n_shares": float(n_shares)})


def sightings(parts: Sequence[Result], n_rows: int) -> tuple[Array, Array, Pairs]:
    """Every window's edges, by pair and then window: the pairs' keys, the windows, and the figures."""
    pieces = [
        replace(graph.pairs, unshared=n_rows - graph.test.shared(graph.pairs), log_pvalue=graph.log_pvalues())
        for graph in (part.graph for part in parts)
    ]
    pairs, windows = Pairs.join(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    keys = pair_keys(pairs.source, pairs.target, len(parts[0].graph.names))
    order = np.argsort(keys, kind="stable")
    return keys[order], windows[order], pairs.take(order)


def joined_graph(parts: Sequence[Result], table: pd.DataFrame) -> Graph:
    """The edges of the last windows of the table, each from its most significant one."""
    keys, windows, pairs = sightings(parts, n_rows := int(table["stop"].iloc[-1]))
    windows = windows + len(table) - len(parts)
    _, first, count = np.unique(keys, return_index=True, return_counts=True)
    best = np.lexsort((np.asarray(pairs.log_pvalue), keys))[first]
    columns = {"n_windows": count, "first_window": windows[first], "last_window": windows[first + count - 1]}
    test, n_tests = joined_test(parts, n_rows), sum(part.graph.n_tests for part in parts)
    return Graph(parts[0].graph.names, pairs.take(best), test, n_tests, judged=True, columns=columns)


def with_windows(
    earlier: Result | None, seen: list[WindowResult], n_kept: int, settings: Settings, facts: Facts, own: Any
) -> Result:
    """The result with more windows. Its graph and its changed pairs are those of the last `n_kept`."""
    tables = dict(earlier.tables) if earlier else {}
    count = len(tables.get("windows", ()))
    new = {"windows": pd.DataFrame([one.figures for one in seen])}
    for name in ("changes", "variables"):
        by_window = {k: getattr(one.verdict, name) for k, one in enumerate(seen, count)}
        new[name] = pd.concat(by_window, names=["window"]).reset_index("window")
    tables = {name: pd.concat([tables.get(name), table], ignore_index=True) for name, table in new.items()}
    parts = [*(earlier.parts if earlier else ()), *(one.part for one in seen)][-n_kept:]
    n_dropped = len(tables["windows"]) - len(parts)
    tables["changes"] = tables["changes"][tables["changes"]["window"] >= n_dropped].reset_index(drop=True)
    graph = joined_graph(parts, tables["windows"])
    own = replace(own, n_blind_windows=own.n_blind_windows + sum(one.verdict.too_few_ways for one in seen))
    return replace(joined_result(graph, parts, len(parts), settings, facts), tables=tables, details=own)


def significant_rows(result: Result, name: str) -> pd.DataFrame:
    """The rows of the table "changes" or "variables" that belong to an alarm."""
    table, shares = result.tables[name], result.tables["windows"]["n_shares"].to_numpy()
    adjusted = np.exp(sidak_adjusted(table["log_pvalue"].to_numpy(), shares[table["window"]]))
    table = table.drop(columns="log_pvalue").assign(pvalue_adjusted=adjusted)
    return table[adjusted <= result.settings.alpha].reset_index(drop=True)


def windows_table(result: Result) -> pd.DataFrame:
    """See `RollingCorrelationScreen.windows`."""
    names = result.graph.names
    table = result.tables["windows"].rename_axis("window")
    adjusted = np.exp(sidak_adjusted(table["log_pvalue"].to_numpy(), table["n_shares"].to_numpy()))
    involved = significant_rows(result, "variables")

    def by_window(rows: pd.DataFrame) -> list[list[Any]]:
        lists = {k: names.take(own.unique()).tolist() for k, own in rows.groupby("window")["variable"]}
        return [lists.get(k, []) for k in table.index]

    earlier = table["n_edges"].iloc[: -len(result.parts)]  # the others may have been pruned
    return table.filter(["start", "stop", "start_date", "stop_date"]).assign(
        n_edges=[*earlier, *(len(part.graph) for part in result.parts)],
        mean_correlation=table["mean_correlation"],
        pvalue=np.exp(table["log_pvalue"]),
        pvalue_adjusted=adjusted,
        alarm=adjusted <= result.settings.alpha,
        variables=by_window(involved),
        pvalue_network=np.exp(table["log_pvalue_network"]),
        alarm_level=[sidak_level(result.settings.alpha, count) for count in table["n_shares"]],
        stopped=by_window(involved[involved["stopped"]]),
    )
