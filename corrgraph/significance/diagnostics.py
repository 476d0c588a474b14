"""Finding out which assumptions of the Gaussian theory the data breaks, and choosing the guards."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from corrgraph._base import Array
from corrgraph.scores.covariates import orthonormal_basis, residualise
from corrgraph.scores.groups import Bands, group_means, mean_weights
from corrgraph.scores.guarded import TIED, Guards
from corrgraph.scores.ranks import normal_scores
from corrgraph.scores.serial import common_filter, cosines, end_correction
from corrgraph.scores.spread import even_out, log_noise
from corrgraph.scores.units import standardise
from corrgraph.significance import statistics
from corrgraph.significance.marks import Marks, too_many
from corrgraph.significance.repeats import find_repeats
from corrgraph.significance.surrogates import departs, rotated, shuffled

SHORTEST_SERIES = 8
TESTED_VALUES = 80_000  # enough for a sharp test; estimates use the whole sample


class Diagnosis(NamedTuple):
    """The guards to apply, if any, and the names of what was found."""

    guards: Guards | None
    findings: list[str]
    groups: Array | None  # as declared or as found, in the order of the data


def sample_size(n_samples: int) -> int:
    """How many variables the diagnostics want to see."""
    return int(np.clip(200_000 // n_samples, 64, 3000))


class _Examination:
    """A sample of the variables, the guards chosen so far, and what they make of the sample."""

    def __init__(self, values: Array, present: Array | None, covariates: Array, seed: int) -> None:
        self.values, self.present, self.rng = values, present, np.random.default_rng(seed)
        self.n, self.found = values.shape[1], list[str]()
        self.guards = Guards(covariates, np.zeros(self.n, int))

    def choose(self, **steps: Any) -> None:
        self.guards = replace(self.guards, **steps)

    def reorder(self, rows: Array) -> None:
        self.values = self.values.take(rows, axis=1)
        self.present = None if self.present is None else self.present.take(rows, axis=1)
        whole = rows if self.guards.rows is None else self.guards.rows[rows]
        self.choose(covariates=self.guards.covariates[rows], rows=whole)

    def filled(self, units: Array) -> Array:
        """Unit vectors with noise in their gaps, so that the statistics need not know about gaps."""
        if self.present is not None:
            noise = self.rng.standard_normal(units.shape) / np.sqrt(self.present.sum(1, keepdims=True))
            units = np.where(self.present, units, noise)
            residualise(units, None, self.guards.removed)
        return units

    def guarded(self, **steps: Any) -> Array:
        return replace(self.guards, **steps).transform(self.values, self.present)[0]

    def departs(self, statistic: Callable[[Array], Array], units: Array, groups: Array | None = None) -> bool:
        """Test against rotations of the samples or, given `groups`, against shuffles within them."""
        removed = self.guards.removed.astype(np.float32)

        def surrogate(original: Array) -> Array:
            copy = rotated(original, self.rng) if groups is None else shuffled(original, groups, self.rng)
            if removed.shape[1] and len(removed) == copy.shape[1]:
                copy -= copy @ removed @ removed.T
                copy /= np.maximum(np.linalg.norm(copy, axis=1, keepdims=True), 1e-30)
            return copy

        tested = units[: max(TESTED_VALUES // units.shape[1], 16)].astype(np.float32)
        return bool(departs(statistic, tested, surrogate).any())

    def set_groups(self, groups: Array, units: Array, declared: bool) -> Array:
        """Number the groups as they first appear. Return `units` in the order that the rows now have."""
        _, first, labels, sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        labels = np.argsort(np.argsort(first))[labels]
        # Real groups are each a series of their own. Scattered repeats leave the rows one series.
        orderly = declared or (sizes == 1).sum() < 0.1 * self.n or (np.diff(labels) >= 0).all()
        own_series = bool(len(sizes) < 0.7 * self.n and orderly)
        rows = np.argsort(labels, kind="stable") if own_series else np.arange(self.n)
        self.reorder(rows)
        self.choose(groups=labels[rows], within_groups=own_series)
        return units.take(rows, axis=1)

    def examine_order(self, units: Array, marked: bool, declared: bool) -> bool:
        """Choose the first serial filter, if one is needed. Return whether the groups form a series."""
        groups, between = self.guards.groups, False
        if self.guards.within_groups and groups[-1] >= SHORTEST_SERIES:
            means = group_means(units, groups)
            standardise(means)
            between = self.departs(statistics.serial_statistics, means, np.zeros(means.shape[1]))
        if declared or self.departs(statistics.serial_statistics, units, self.guards.runs):
            self.found.append("serial")
        elif marked and not self.guards.within_groups:
            self.found.append("partly serial")
        else:
            return between
        plain = self.guarded(ranked=False)
        residualise(plain, self.present, self.guards.trend)
        self.choose(filters=(common_filter(plain, self.present, self.guards.runs),))
        return between

    def even_out(self, units: Array, smooth: Array, evidence: Array) -> bool:
        """Even `units` out in place by the pattern of noise in `evidence`, unless that was done already."""
        pattern = log_noise(evidence)
        pattern = (pattern - pattern.mean()) / (pattern.std() or 1)
        if any(abs(pattern @ known) > 0.6 * self.n for known in self.guards.row_scales):
            return False
        self.choose(row_scales=(*self.guards.row_scales, pattern), ranked=True)
        evened = even_out(units[smooth], None, pattern)
        standardise(evened)
        units[smooth] = evened
        return True

    def examine_row_scales(self, units: Array, smooth: Array) -> None:
        """Find the patterns by which samples differ in spread: one for all variables, then two for some."""
        if self.departs(statistics.shared_spread, units) or (
            self.guards.ranked and smooth.sum() > 1 and self.departs(statistics.uneven_noise, units[smooth])
        ):
            self.even_out(units, smooth, units)
        for _ in range(2):
            if smooth.sum() < 2 or not self.departs(statistics.partial_spread, units[smooth]):
                break
            squares = statistics.square_scores(units[smooth])
            loadings = squares @ statistics.leading_pattern(squares)
            weights = np.maximum(loadings * np.sign((loadings**3).sum()), 0)
            if not self.even_out(units, smooth, units[smooth] * weights[:, None]):
                break
        if self.guards.row_scales:
            self.found.append("row scale")

    def examine_variances(self, units: Array, tied: bool, sequence: bool) -> None:
        """Collect the patterns of variance that each pair must allow for."""
        patterns = [scale[:, None] for scale in self.guards.row_scales] if tied else []
        suspects: dict[str, tuple[Array, Array | None]] = {"uneven variance": (self.guards.covariates, None)}
        if sequence and self.n >= 32:
            suspects["volatility"] = (cosines(self.n, min(self.n // 12, 64)), self.guards.runs)
        for name, (basis, groups) in suspects.items():
            if basis.shape[1] and self.departs(partial(statistics.spread_along, basis), units, groups):
                patterns.append(basis)
                self.found.append(name)
        if patterns:
            self.choose(variance_basis=orthonormal_basis(np.hstack(patterns)))


def diagnose(
    values: Array,
    present: Array | None,
    *,
    marks: Marks,
    n_variables: Array | int,
    covariates: Array,
    groups: Array | None,
    ordered: bool | str,
    ranks: bool,
    seed: int,
) -> Diagnosis:
    """Examine a sample of the variables (in random order), and the `marks` of all, a row for each set.

    With `ranks`, normal scores guard the pairs even where nothing is found: the reported correlation
    is then not Pearson's, and has no exact Gaussian null.
    """
    exam = _Examination(values, present, covariates, seed)
    if ordered is False:  # an order that the values alone decide, so that the given one has no effect
        key = exam.rng.random(len(values)) @ normal_scores(values, present)[0]
        exam.reorder(np.argsort(key.round(12), kind="stable"))
        groups = None if groups is None else groups[exam.guards.rows]
    units, misfit = exam.guards.transform(exam.values, exam.present)
    units, smooth = exam.filled(units), misfit < TIED

    if groups is not None:
        exam.found.append("groups")
    elif (groups := find_repeats(units, misfit, exam.rng)) is not None:
        exam.found.append("repeats")
    if groups is not None:
        units = exam.set_groups(groups, units, "groups" in exam.found)
    sequence = ordered is not False and exam.n - covariates.shape[1] >= SHORTEST_SERIES
    between = sequence and exam.examine_order(units, too_many(marks.serial, n_variables), ordered is True)

    tied = (~smooth).sum() > 1 or marks.tied.sum() > 1
    misshapen = too_many(marks.outlying, n_variables) or exam.departs(
        statistics.shape_statistics, exam.filled(exam.guarded(ranked=False))
    )
    exam.found += ["ties"] * bool(tied) + ["shape"] * misshapen
    exam.choose(ranked=bool(ranks or tied or misshapen))
    if exam.guards.filters:
        if exam.guards.ranked:
            exam.choose(
                filters=(*exam.guards.filters, common_filter(exam.guarded(), exam.present, exam.guards.runs))
            )
        exam.choose(ends=end_correction(exam.guarded(), exam.guards.filters[0], exam.guards.runs))
        units = exam.filled(exam.guarded())

    exam.examine_row_scales(units, smooth)
    exam.examine_variances(units, bool(tied), sequence)
    if groups is not None and exam.guards.rows is not None:
        labels, within = exam.guards.groups, exam.guards.within_groups and bool(exam.guards.filters)
        exam.choose(mean_weights=mean_weights(units, labels), bands=Bands(labels, between, within))
        groups = labels[np.argsort(exam.guards.rows)]
    return Diagnosis(exam.guards if exam.found or ranks else None, exam.found, groups)
