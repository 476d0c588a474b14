"""One test over any number of conditions, and one graph of their edges and of the changes between them.

Every two conditions are compared, and the least p-value is multiplied by the number of comparisons. That
holds even where only some conditions are alike, and loses little whether one of them stands out or half do.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._adjust.autocorrelation import Autoregression
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.groups import Recordings
from corrgraph._base import Array, Indices, Mask
from corrgraph._data.alignment import aligned
from corrgraph._data.design import Design, name_of
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data
from corrgraph._inference.multiplicity import benjamini_hochberg, familywise, sidak_adjusted
from corrgraph._names import told_apart
from corrgraph._result.graph import Graph
from corrgraph._result.result import Facts, Result
from corrgraph._scan import Pairs, count_above
from corrgraph._stages.fit import KeptScores
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import measure_pairs
from corrgraph.screens.change import scores
from corrgraph.screens.change.comparison import CLEAR, Comparison
from corrgraph.screens.change.network import log_pvalue_of_subjects
from corrgraph.screens.change.parts import ConditionFacts, joined_result, joined_test, mean_correlation
from corrgraph.screens.change.permutation import Pooled

CHANGES = ("gained", "lost", "changed")
STATUSES = (*CHANGES, "persistent", "undecided")
STRONG = 0.5  # the size of correlation that the summary counts as strong
MOST_CONDITIONS = 30  # every two are compared

Comparisons = dict[tuple[int, int], Comparison]  # by the conditions' numbers


def sides_of(labels: pd.Index) -> list[str]:
    """What stands for each condition in the names of columns, as in `correlation_before`."""
    taken = ["adjusted", "change", "rewiring", "network"]  # these too follow "pvalue_"
    return ["before", "after"] if len(labels) == 2 else told_apart([*taken, *map(str, labels)])[len(taken) :]


def read_conditions(y: Any, data: Data) -> tuple[Array, pd.Index]:
    """Each row's condition by its number, or -1 for none; and the labels, under the name of their column."""
    if y is None:
        raise ValueError("DifferentialCorrelationScreen requires y to be passed, but the target y is None.")
    table = aligned(y, data, "y")
    if table.shape[1] != 1:
        raise ValueError(f"y must be one label for each sample, not {table.shape[1]} columns.")
    column = table.iloc[:, 0]
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    as_given = column if data.order is None else column.iloc[np.argsort(data.order)]
    found = pd.factorize(as_given, sort=ordered)[1]
    codes = pd.Index(found).get_indexer(pd.Index(column))
    labels = found.tolist()
    if not 2 <= len(labels) <= MOST_CONDITIONS:
        shown = ", ".join(map(repr, labels[:4])) + ", ..." * (len(labels) > 4)
        needed = f"two to {MOST_CONDITIONS} labels, one for each condition"
        raise ValueError(f"y must have {needed}; it has {len(labels)}: {shown}.")
    return codes, pd.Index(labels, dtype=object, name=name_of(column), tupleize_cols=False)


def _groups(design: Design, conditions: Sequence[Prepared]) -> Indices | None:
    """Labels for the rows of both conditions: the declared groups, or else the repeats found in each."""
    if design.groups is not None:
        rows = np.concatenate([np.asarray(prepared.design.rows) for prepared in conditions])
        return design.groups[rows if design.rows is None else np.searchsorted(design.rows, rows)]
    if all(prepared.groups is None for prepared in conditions):
        return None
    labels = (np.arange(p.test.n_samples) if p.groups is None else p.groups for p in conditions)
    return np.concatenate([2 * own + side for side, own in enumerate(labels)])


def _compared(
    data: Data, design: Design, two: Sequence[Prepared], settings: Settings, series: bool
) -> tuple[Comparison, ConditionFacts]:
    """Test two conditions, as a `series` or not, against the null of no change, and record how."""
    if settings.null == "gaussian":
        pooled = Pooled.of([scores.part_scores(data, own, whiten=False) for own in two], None, guarded=False)
        comparison = Comparison(pooled, settings, two[0].workers)
        return comparison, ConditionFacts(pvalue_network=float(np.exp(comparison.log_pvalue_network)))
    groups, may_be_ordered = _groups(design, two), design.groups is None and settings.ordered is not False
    series = series or (may_be_ordered and groups is None and scores.share_a_trend(data, two))
    recordings = groups is not None and any(scores.acting(own, Recordings) for own in two)
    # A filter can change a correlation, so neither condition has one alone.
    alike = (scores.as_series(data, own, settings) if series else own for own in two)
    parts = tuple(scores.part_scores(data, own, whiten=series) for own in alike)
    if series:
        parts = scores.steadied(*parts)
    elif recordings and groups is not None:  # for power: permuting groups is valid without it
        parts = scores.whitened_within_groups(parts[0], parts[1], groups)
    volatile = groups is None and any(own.has_found(Fault.VOLATILITY) for own in two)
    unsorted = may_be_ordered and not any(own.has_found(Fault.SORTED) for own in two)
    serial = design.groups is None and (series or (unsorted and scores.neighbours_are_alike(parts, groups)))
    pooled = Pooled.of(parts, groups, serial=serial or volatile)
    comparison = Comparison(pooled, settings, two[0].workers)
    log_pvalue, of_subjects, n_ways = comparison.log_pvalue_network, None, comparison.permutation.count
    if recordings and pooled.permuted == "groups":
        of_subjects = log_pvalue_of_subjects(pooled, comparison.permutation, settings.alpha)
    if of_subjects is not None:
        log_pvalue = float(sidak_adjusted(np.array(min(log_pvalue, of_subjects)), 2))
    return comparison, ConditionFacts(
        pooled.permuted,
        prewhitened=any(scores.acting(own, Autoregression) for own in two),
        n_permutations=comparison.n_permutations,
        n_relabellings=n_ways if n_ways < 1 / settings.alpha else None,
        pvalue_network=float(np.exp(log_pvalue)),
        by_subject=of_subjects is not None,
    )


def _strong_share(kept: KeptScores) -> float:
    """The share of a condition's pairs that reach `STRONG`."""
    degrees = count_above(kept.search.blocks, STRONG, len(kept.search.names), kept.search.workers)
    return float(degrees.sum() / 2 / kept.search.n_tests)


def compare(
    data: Data, design: Design, codes: Indices, fits: Sequence[KeptScores], settings: Settings
) -> tuple[Comparisons, ConditionFacts]:
    """Compare every two conditions. `codes` are the rows' conditions."""
    count, comparisons, facts = comb(len(fits), 2), {}, []
    settings, reads = replace(settings, alpha=settings.alpha / count), scores.holds_reads(data, settings)
    series = scores.are_series(data, design, [fit.prepared for fit in fits], settings)
    for first, second in combinations(range(len(fits)), 2):
        own_data, own_design, two = data, design, [fits[first].prepared, fits[second].prepared]
        if reads:
            rows = np.union1d(*(np.asarray(own.design.rows) for own in two))
            after = codes[rows] == second
            own_data, own_design = scores.thinned(data, design, rows, after, settings)
            designs = (own_design.among(side, "with reads in one condition") for side in (~after, after))
            two = [prepare(own_data, own, settings) for own in designs]
        comparisons[first, second], done = _compared(own_data, own_design, two, settings, series)
        facts.append(done)
    pvalue = min(count * min(done.pvalue_network for done in facts), 1.0)
    best = max(facts, key=lambda done: (done.n_relabellings is None, done.n_permutations))
    means = tuple(None if np.isnan(r := mean_correlation(fit.prepared)) else r for fit in fits)
    best = replace(best, mean_correlations=means, strong_shares=tuple(map(_strong_share, fits)))
    return comparisons, replace(best, pvalue_network=pvalue, thinned=reads)


def module_changes(comparisons: Comparisons, codes: Indices, count: int, sides: list[str]) -> pd.DataFrame:
    """See the screen's `module_changes`. `z` is that of the two conditions which differ most."""
    tables = {couple: comparison.modules(codes, count) for couple, comparison in comparisons.items()}
    means = [tables[0, 1]["before"], *(tables[0, k]["after"] for k in range(1, len(sides)))]
    every = pd.concat(tables.values()).sort_values("z", key=np.abs, ascending=False).groupby(level=0)
    columns = {f"correlation_{side}": mean for side, mean in zip(sides, means, strict=True)}
    pvalues = (every["pvalue_adjusted"].min() * len(tables)).clip(upper=1)
    return every[["size"]].first().assign(**columns, z=every["z"].first(), pvalue_adjusted=pvalues)


def _with_changes(comparisons: Comparisons, parts: Sequence[Result]) -> tuple[Indices, bool]:
    """The keys of the conditions' edges and of the significant changes, and whether any were left out."""
    count, settings = len(comparisons), parts[0].settings
    keys = reduce(np.union1d, (part.graph.keys for part in parts))
    linked, most, capped = pd.Index(keys), max(settings.max_edges // count, 1), False
    for comparison in comparisons.values() if settings.automatic else ():
        further, is_cut = comparison.significant(settings.alpha / count, most, linked)
        keys, capped = pd.unique(np.r_[keys, further]), capped or is_cut
    return keys, capped


def _joined_facts(parts: Sequence[Result], n_rows: int) -> Facts:
    """The facts of the whole table. What the guards found stays with each condition."""
    facts, n_samples = parts[0].facts, sum(part.facts.n_samples for part in parts)
    return Facts(
        n_samples,
        facts.n_variables,
        n_missing_values=sum(part.facts.n_missing_values for part in parts),
        n_rows_left_out=n_rows - n_samples,
        n_covariates=max(part.facts.n_covariates for part in parts),
        preprocessing=facts.preprocessing,
    )


def joined(
    comparisons: Comparisons, fits: list[tuple[Result, KeptScores]], labels: pd.Index, settings: Settings
) -> Result:
    """One graph of the conditions' edges and of the changes, with each pair's figures in each condition."""
    parts, kept = zip(*fits, strict=True)
    names, shares = parts[0].graph.names, len(parts) + 1
    n_rows = kept[0].prepared.n_rows - kept[0].prepared.design.n_idle
    keys, capped = _with_changes(comparisons, parts)
    source, target = np.array(np.divmod(keys, len(names)), np.int32)
    log_change, rewiring = np.zeros(len(keys)), np.zeros(len(names))
    for comparison in comparisons.values():
        sizes, bonferroni = comparison.sizes(source, target), np.log(len(comparisons))
        log_change = np.minimum(log_change, comparison.log_pvalues(sizes) + bonferroni)
        rewiring = np.minimum(rewiring, comparison.rewiring(source, target, sizes) + bonferroni)
    adjust = benjamini_hochberg if settings.control == "fdr" else familywise
    searches = [own.search for own in kept]
    measured = [measure_pairs(own.blocks, own.test, own.workers, source, target) for own in searches]
    columns: dict[str, Any] = {"status": np.zeros(len(source)), "pvalue_change": np.exp(log_change)}
    for side, own, part in zip(sides_of(labels), measured, parts, strict=True):
        columns[f"correlation_{side}"], columns[f"n_samples_{side}"] = own.correlation, own.n_samples
        columns[f"pvalue_{side}"] = np.exp(adjust(own.log_pvalue, shares * part.graph.n_tests))
    correlations, counts, log_pvalues = (np.array(figures) for figures in zip(*measured, strict=True))
    strongest = np.nan_to_num(np.abs(correlations)).argmax(0), np.arange(len(source))
    least = log_pvalues.min(0)
    pairs = Pairs(source, target, np.nan_to_num(correlations[strongest]), n_rows - counts[strongest], least)
    n_tests = shares * max(part.graph.n_tests for part in parts)
    adjusted = np.minimum(adjust(least, n_tests), sidak_adjusted(log_change, shares))
    graph = Graph(names, pairs, joined_test(parts, n_rows), n_tests, True, adjusted, columns)
    result = joined_result(graph, parts, shares, settings, _joined_facts(parts, n_rows))
    result = replace(result, capped=result.capped or capped, node_columns={"log_pvalue_rewiring": rewiring})
    return with_statuses(replace(result, labels=labels))


def own_edges(result: Result) -> list[Array]:
    """Which pairs are edges of each condition."""
    return [result.graph.shares_edges_with(part.graph) for part in result.parts]


def _is_clear(result: Result, part: Result, side: str) -> Mask:
    """Which pairs are correlated in one condition, each judged by itself."""
    columns = result.graph.columns
    n = columns[f"n_samples_{side}"] * part.n_effective_samples / part.graph.test.n_samples
    return np.abs(columns[f"correlation_{side}"]) >= np.tanh(CLEAR / np.sqrt(np.maximum(n - 3, 1e-9)))


def with_statuses(result: Result) -> Result:
    """Only between two conditions is there a before and an after, and so a gain or a loss."""
    edges, columns, sides = np.array(own_edges(result)), result.graph.columns, sides_of(result.labels)
    differs = columns["pvalue_change"] <= result.settings.alpha * (1 + 1e-9)
    alike = np.abs(sum(np.sign(columns[f"correlation_{side}"]) for side in sides)) == len(sides)
    clear = np.all([_is_clear(result, *own) for own in zip(result.parts, sides, strict=True)], axis=0)
    alone = differs & (alike | ~clear) & (len(sides) == 2) & (edges.sum(0) == 1)  # and so not reversed
    cases = [alone & edges[-1], alone & edges[0], differs, edges.all(0) & alike]
    codes = np.select(cases, np.arange(4, dtype=np.int8), np.int8(4))
    columns = {**columns, "status": pd.Categorical.from_codes(codes, STATUSES)}
    return replace(result, graph=replace(result.graph, columns=columns))
