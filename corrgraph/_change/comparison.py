"""From two prepared conditions to the p-values of their differences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corrgraph._adjust.autocorrelation import Autoregression
from corrgraph._adjust.groups import GroupMeans, Groups
from corrgraph._adjust.level_shifts import remove_step
from corrgraph._base import Array, Indices
from corrgraph._change.pair_test import ChangeTest, without_memory
from corrgraph._change.permutation import ChangeNull, FisherNull, least_size, stretches
from corrgraph._change.scores import change_guards, change_scores
from corrgraph._data.design import Design
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data
from corrgraph._memory import require_memory
from corrgraph._result.graph import pair_keys
from corrgraph._scan import Workers
from corrgraph._scores.covariates import residualise
from corrgraph._scores.matrix import Matrix, split_gaps
from corrgraph._scores.ranks import TIED, normal_scores
from corrgraph._scores.units import standardise
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared

ALMOST_CERTAIN = np.log(0.999)
FISHER = "`null='gaussian'`: changes were judged by Fisher's z, which needs independent Gaussian samples."


@dataclass(frozen=True, eq=False)
class Comparison:
    """The test of two conditions, its null, and what to tell the user about them."""

    test: ChangeTest
    null: ChangeNull
    workers: Workers
    account: list[str]

    def of_pairs(self, keys: Indices, n_nodes: int, settings: Settings) -> tuple[Array, Array, bool]:
        """The log p-values of change for the pairs with these sorted keys, and for all that are significant.

        Returns the keys of both kinds, their p-values, and whether `max_edges` left any out.
        """
        sizes, further, their_sizes = np.zeros(len(keys)), [keys[:0]], [np.zeros(0)]
        level, count, capped = np.log(settings.alpha) if settings.automatic else -np.inf, 0, False
        for first, second, size in self.test.changes(least_size(self.null, ALMOST_CERTAIN), self.workers):
            found = pair_keys(first, second, n_nodes)
            places = np.searchsorted(keys, found)
            known = places < len(keys)
            known[known] = keys[places[known]] == found[known]
            sizes[places[known]] = size[known]
            new = ~known & (self.null.log_pvalues(size) <= level)
            further.append(found[new])
            their_sizes.append(size[new])
            if (count := count + new.sum()) > 2 * settings.max_edges:
                further, their_sizes = _largest(further, their_sizes, settings.max_edges)
                count, capped = settings.max_edges, True
        further, their_sizes = _largest(further, their_sizes, settings.max_edges)
        log_pvalues = self.null.log_pvalues(np.concatenate([sizes, *their_sizes]))
        return np.concatenate([keys, *further]), log_pvalues, bool(capped or count > settings.max_edges)


def _largest(keys: list[Array], sizes: list[Array], most: int) -> tuple[list[Array], list[Array]]:
    joined = np.concatenate(sizes)
    kept = np.argsort(-joined, kind="stable")[:most]
    return [np.concatenate(keys)[kept]], [joined[kept]]


def _groups(design: Design, conditions: Sequence[Prepared]) -> Indices | None:
    """Labels for the rows of both conditions: the declared groups, or else the repeats found in each."""
    if design.groups is not None:
        rows = np.concatenate([np.asarray(prepared.design.rows) for prepared in conditions])
        return design.groups[rows if design.rows is None else np.searchsorted(design.rows, rows)]
    if all(prepared.groups is None for prepared in conditions):
        return None
    labels = (np.arange(p.test.n_samples) if p.groups is None else p.groups for p in conditions)
    return np.concatenate([2 * own + side for side, own in enumerate(labels)])


def _filter(prepared: Prepared) -> Autoregression | None:
    return prepared.acting.find(Autoregression) if prepared.acting else None


def _has_recordings(prepared: Prepared) -> bool:
    return bool(prepared.acting and prepared.acting.find(GroupMeans))


def is_series(prepared: Prepared) -> bool:
    """Whether the rows were found to be one series, and not a series within each of their groups."""
    groups = prepared.acting and prepared.acting.find(Groups)
    between = groups and groups.bands and groups.bands.serial_between
    return bool(between or (_filter(prepared) and not _has_recordings(prepared)))


def steadied(data: Data, prepared: Prepared, settings: Settings) -> tuple[Data, Prepared]:
    """The prepared rows as a series without jumps in level, and with the filter that it then needs."""
    design, matrix = prepared.design, Matrix(data.values, prepared.design.rows)
    require_memory(8 * matrix.n_samples * matrix.n_variables, "Removing jumps in level")
    values, changed = matrix.take(np.arange(matrix.n_variables)), False
    common = np.zeros(0) if (found := _filter(prepared)) is None else found.typical
    for block in prepared.blocks:
        units, present = split_gaps(values[block.nodes])
        smooth = normal_scores(units, present)[1] < TIED  # a step taken out would break the ties up
        standardise(units, present)
        residualise(units, present, design.covariates)
        present = np.ones(units.shape, bool) if present is None else present
        stepped = smooth & (remove_step(units, present, common) | remove_step(units, present, common))
        values[block.nodes[stepped]] = np.where(present, units, np.nan)[stepped]
        changed |= bool(stepped.any())
    if not changed and found is not None:
        return data, prepared
    data = replace(data, values=values.T)
    return data, prepare(data, replace(design, rows=None), replace(settings, ordered=True))


def _tested(
    data: Data, conditions: Sequence[Prepared], groups: Indices | None, settings: Settings
) -> ChangeTest:
    """Score both conditions alike: a filter can change a correlation, so neither has one alone."""
    series, recordings = any(map(is_series, conditions)), any(map(_has_recordings, conditions))
    sides = []
    for prepared in conditions:
        own, prepared = steadied(data, prepared, settings) if series else (data, prepared)
        sides.append(change_scores(own, prepared, change_guards(prepared, whiten=series)))
    before, after = sides
    if recordings and not series and groups is not None:  # for power: relabelling groups is valid without it
        before, after = without_memory(before, after, groups)
    return ChangeTest.of(before, after, groups)


def compare(data: Data, design: Design, conditions: Sequence[Prepared], settings: Settings) -> Comparison:
    """Set up the test of two conditions, and sample the null of no change."""
    workers = conditions[0].workers
    if settings.null == "gaussian":
        before, after = (change_scores(data, prepared, None) for prepared in conditions)
        test = ChangeTest.of(before, after, None, guarded=False)
        return Comparison(test, FisherNull(test.n_pairs), workers, [FISHER])

    groups, series = _groups(design, conditions), any(map(is_series, conditions))
    test = _tested(data, conditions, groups, settings)
    units: Indices = np.arange(len(test.after))
    moved = "the samples"
    if groups is not None and not (series and design.groups is None):
        units, moved = groups, "whole groups"
    elif series or any("volatility" in prepared.findings for prepared in conditions):
        units, moved = stretches(test.after), "stretches of rows"
    null = test.null(units, settings.alpha, settings.seed, workers)
    filtered = " with serial dependence removed" * any(map(_filter, conditions))
    account = [
        f"Changes were judged on normal scores{filtered}, "
        f"against the largest change in each of {len(null.maxima):,} permutations of {moved}."
    ]
    if null.n_ways * settings.alpha < 1:
        account.append(
            f"No change can be significant: the number of ways to divide {moved} between the conditions "
            f"is only {null.n_ways}."
        )
    return Comparison(test, null, workers, account)
