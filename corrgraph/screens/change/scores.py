"""The scores on which two parts are compared. All that differs between them but correlation is taken out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import fft, sparse, special, stats

from corrgraph._adjust.adjustment import Adjustment, Kind, Regression
from corrgraph._adjust.autocorrelation import Autoregression
from corrgraph._adjust.factors import Factors
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.groups import Groups, Recordings
from corrgraph._adjust.marginals import Ties
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._data.design import Design, read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data
from corrgraph._inference.pairs import SPARSE
from corrgraph._memory import require_memory
from corrgraph._scan import Loadable
from corrgraph._scores.groups import centre_groups, group_means
from corrgraph._scores.lattice import Runs, common_reflection, innovations
from corrgraph._scores.matrix import Matrix, split_gaps
from corrgraph._scores.units import standardise
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared

BYTES_PER_VALUE = 130  # the scores, and the working copies of two draws
DRIFT = 8  # one in so many of a series' cosines is removed: periods over 16 rows (benchmarks/two_sets.py)
FEWEST_REPEATS, LONGEST_CYCLE = 6, 48  # of a cycle in either part; and in rows
CHANCE = 1e-3  # that a cycle, trend or memory is seen where there is none, which costs only a little power
FITTED = 1000  # variables at most, for a common filter
UNLIKE_GAPS = 3.5  # standard errors, which chance reaches in one variable of 2,000


class PartScores(NamedTuple):
    """The variables on one part's samples, with covariates and autocorrelation removed."""

    values: Array  # zero in the gaps
    present: Mask
    tie_loss: Floats  # see `normal_scores`
    dof_used: float = 0
    spacing: float = 1  # rows to an independent value, where no filter can make them all independent
    band_passed: bool = False


def acting(prepared: Prepared, kind: type[Kind]) -> Kind | None:
    """The guard of this kind, if one acts on the part."""
    return prepared.acting.find(kind) if prepared.acting else None


def is_series(prepared: Prepared) -> bool:
    """Whether the rows were found to be one series, and not a series within each of their groups."""
    groups = acting(prepared, Groups)
    between = groups and groups.bands and groups.bands.serial_between
    runs = prepared.acting and prepared.acting.series  # with trends or jumps, it may need no filter
    return bool(between or ((runs or acting(prepared, Autoregression)) and not acting(prepared, Recordings)))


def are_series(data: Data, design: Design, parts: Sequence[Prepared], settings: Settings) -> bool:
    """Whether any part is a series. A short one may pass for sorted samples, and then all rows decide."""
    if any(map(is_series, parts)):
        return True
    return any(part.has_found(Fault.SORTED) for part in parts) and is_series(prepare(data, design, settings))


def neighbours_are_alike(parts: Sequence[PartScores], groups: Indices | None) -> bool:
    """Whether adjacent rows of different groups correlate, as interpolated ones do, which no filter suits."""
    some = np.hstack([part.values[:: len(part.values) // FITTED + 1] for part in parts])
    products = np.einsum("ij,ij->j", some[:, 1:], some[:, :-1])
    total = products.sum(where=groups is None or np.diff(groups) != 0)
    return bool(total * np.sqrt(some.shape[1]) > -special.ndtri(CHANCE) * (some**2).sum())


def share_a_trend(data: Data, two: Sequence[Prepared]) -> bool:
    """Whether a trend, which may be too faint to be found in either part, runs on from one into the other.

    It would add more to the correlations of the longer part. Its sign is that the rows of each part move in
    the direction in which the parts' means differ, at about the pace that would make that difference.
    """
    own = [np.asarray(part.design.rows) for part in two]
    rows, p = np.union1d(*own), len(data.names)
    values, present = split_gaps(Matrix(data.values, rows).take(np.arange(0, p, p // FITTED + 1)))
    standardise(values, present)
    sides = np.isin(rows, own[1]).astype(int)
    means, middles = group_means(values, sides), np.array([part.mean() for part in own])
    times, found = rows - middles[sides], means[:, 1] - means[:, 0]
    expected = values @ times / (times @ times) * (middles[1] - middles[0])  # from the slopes alone
    keeps_pace = expected @ expected / 2 < found @ expected < 2 * expected @ expected
    return bool(keeps_pace and stats.linregress(times, found @ (values - means[:, sides])).pvalue < CHANCE)


def as_series(data: Data, prepared: Prepared, settings: Settings) -> Prepared:
    """The same rows, prewhitened even if they showed no memory, so that all parts are treated alike."""
    if acting(prepared, Autoregression):
        return prepared
    return prepare(data, prepared.design, replace(settings, ordered=True))


def _comparable_guards(prepared: Prepared, whiten: bool, longest_lag: int | None) -> Adjustment:
    """The guards that remove the covariates and, with `whiten`, any autocorrelation that was found."""
    covariates, found = prepared.design.covariates, prepared.acting
    if found is None or not (whiten or found.find(Factors)):
        ties = acting(prepared, Ties) or Ties()
        return Adjustment((ties, Regression(covariates, covariates.shape[1])), covariates)
    guards = (
        replace(guard, later=guard.later[: longest_lag and longest_lag - 1])
        if isinstance(guard, Autoregression)
        else guard
        for guard in found.guards
        if guard.comparable
    )
    return Adjustment(tuple(guards), found.removed)


def part_scores(data: Data, prepared: Prepared, whiten: bool, longest_lag: int | None = None) -> PartScores:
    """Every variable's scores under the comparable guards or, under the Gaussian null, as reported."""
    guards = prepared.adjustment and _comparable_guards(prepared, whiten, longest_lag)
    matrix = Matrix(data.values, prepared.design.rows)
    n, p = matrix.n_samples, matrix.n_variables
    require_memory(BYTES_PER_VALUE * n * p, f"Comparing {n:,} samples x {p:,} variables")
    values, present, tie_loss = np.zeros((p, n), np.float32), np.zeros((p, n), bool), np.zeros(p)

    def score(source: Loadable) -> None:
        block = source.load()
        values[block.nodes], present[block.nodes] = block.units, block.mask
        if guards is not None:
            scores = guards.scores(*split_gaps(matrix.take(block.nodes)))
            values[block.nodes] = scores.units
            tie_loss[block.nodes] = guards.null_terms(scores.units, scores.present, scores).tie_loss

    prepared.workers.each(score, prepared.blocks, "Scoring")
    dof_used = prepared.test.dof_used if guards is None else guards.dof_used
    if prepared.has_found(Fault.FILTERED):
        return PartScores(values, present, tie_loss, dof_used, prepared.inflation, band_passed=True)
    # An on-off series is no more independent for being filtered: its next switch depends on its state.
    memory = guards.find(Autoregression) if guards else None
    squared = min(memory.typical[0] ** 2, 0.6) if memory else 0  # longer stretches would be too few
    spacing = 1 + np.mean(tie_loss >= SPARSE / 2) * 2 * squared / (1 - squared)  # Bartlett's formula
    return PartScores(values, present, tie_loss, dof_used, float(spacing))


def _without_drift(scores: PartScores) -> PartScores:
    """High-pass filter a series' scores.

    What prewhitening leaves of jumps and curves is slow, and so differs between stretches of a series by far
    more than permuting shows. One filter for all variables keeps the correlations of their innovations.
    """
    cosines = fft.dct(scores.values, norm="ortho")
    cosines[:, : cosines.shape[1] // DRIFT] = 0
    return scores._replace(values=fft.idct(cosines, norm="ortho") * scores.present)


def _log_chance_of_cycle(scores: PartScores, period: int) -> float:
    """An analysis of variance of the variables' sum by its phase."""
    sums = scores.values.sum(0, keepdims=True, dtype=float)
    phases = np.arange(n := sums.shape[1]) % period
    explained = ((group_means(sums - sums.mean(), phases) ** 2) @ np.bincount(phases)).item()
    left = 1 - explained / max(sums.var() * n, 1e-300)
    return float(np.log(max(special.betainc((n - period) / 2, (period - 1) / 2, max(left, 0)), 1e-300)))


def _without_cycle(scores: PartScores, period: int) -> PartScores:
    values = scores.values.astype(float)
    centre_groups(values, scores.present, np.arange(values.shape[1]) % period)
    return scores._replace(values=values, dof_used=scores.dof_used + period - 1)


def steadied(before: PartScores, after: PartScores) -> tuple[PartScores, PartScores]:
    """Two stretches of a series without their drift, and without any cycle that the variables keep in step.

    A cycle that is too faint to be found in any one variable adds up in their sum. Were it to fade, the whole
    network would seem to change. A band-passed series has no drift, and is all cycles.
    """
    if before.band_passed or after.band_passed:
        return before, after
    sides = _without_drift(before), _without_drift(after)
    periods = range(2, min(min(side.values.shape[1] for side in sides) // FEWEST_REPEATS, LONGEST_CYCLE) + 1)
    chances = [(_log_chance_of_cycle(side, period), period) for side in sides for period in periods]
    chance, period = min(chances, default=(0, 0))
    if chance > np.log(CHANCE / max(2 * len(periods), 1)):
        return sides
    return _without_cycle(sides[0], period), _without_cycle(sides[1], period)


def whitened_within_groups(
    before: PartScores, after: PartScores, groups: Indices
) -> tuple[PartScores, PartScores]:
    """Centre and whiten each group's recording, by one filter that knows nothing of the conditions."""
    sizes = [side.values.shape[1] for side in (before, after)]
    runs = Runs(np.unique(2 * groups + np.repeat([0, 1], sizes), return_inverse=True)[1])
    values = np.hstack([before.values * np.sqrt(sizes[0]), after.values * np.sqrt(sizes[1])], dtype=float)
    present, none = np.hstack([before.present, after.present]), np.zeros((sum(sizes), 0))
    some = np.flatnonzero(values.any(1))[:: len(values) // FITTED + 1]
    typical = common_reflection(values[some], present[some], runs, none)
    values = innovations(values, present, runs, none, typical)
    return before._replace(values=values[:, : sizes[0]]), after._replace(values=values[:, sizes[0] :])


def with_like_gaps(before: PartScores, after: PartScores) -> tuple[PartScores, PartScores]:
    """Give a variable that has far more gaps in one part the gaps of both, in both.

    Gaps bias a sum of correlations a little, and permutations, which share them out, would not show that.
    """
    counts = np.array([side.present.sum(1) for side in (before, after)])
    sizes = np.array([[side.present.shape[1]] for side in (before, after)])
    share, difference = counts.sum(0) / sizes.sum(), np.subtract(*(counts / sizes))
    unlike = difference**2 > UNLIKE_GAPS**2 * share * (1 - share) * (1 / sizes).sum()

    def masked(side: PartScores, other: PartScores) -> PartScores:
        n, theirs = side.present.shape[1], other.present.shape[1]
        present = side.present & (other.present[:, np.arange(n) * theirs // n] | ~unlike[:, None])
        return side._replace(values=side.values * present, present=present)

    return (masked(before, after), masked(after, before)) if unlike.any() else (before, after)


def holds_reads(data: Data, settings: Settings) -> bool:
    """Whether normalised data was found to be counts, whose changes are to be guarded."""
    depth = data.normalisation and data.normalisation.depth
    return bool(depth and depth.scale.whole and settings.null == "auto")


def thinned(
    data: Data, design: Design, rows: Indices, after: Mask, settings: Settings
) -> tuple[Data, Design]:
    """These rows alone, with their counts thinned and normalised again.

    Fewer reads mean more noise, and so weaker correlations. A binomially thinned Poisson count is a Poisson
    count of a smaller mean, so both parts are left with what one shallower experiment would have given.
    """
    assert data.normalisation is not None and data.normalisation.depth is not None
    require_memory(BYTES_PER_VALUE * len(rows) * len(data.names), f"Comparing {len(rows):,} samples")
    depth, values = data.normalisation.depth, data.normalisation.raw[0][rows]
    values = values.toarray() if sparse.issparse(values) else values
    counts, rng = depth.scale.amounts(values).T, np.random.default_rng(settings.seed)
    present, counts = np.isfinite(counts), np.nan_to_num(counts).round()
    means = [counts[:, side].sum(1) / np.maximum(present[:, side].sum(1), 1) for side in (~after, after)]
    for side, mean in zip((~after, after), means, strict=True):
        share = np.minimum(*means) / np.where(mean > 0, mean, 1)
        counts[:, side] = rng.binomial(np.minimum(counts[:, side], 2.0**62).astype(np.int64), share[:, None])
    index = None if data.index is None else data.index[rows]
    amounts = np.where(present, counts, np.nan).T
    depth.scale.put_back(amounts, values)
    own = Data(amounts, data.names, index, data.is_series, libraries=depth.libraries)
    own = normalised(own, replace(settings, normalize="depth"))
    places = rows if design.rows is None else np.searchsorted(design.rows, rows)
    covariates = design.regressors[places, : design.regressors.shape[1] - design.n_size_terms]
    groups = None if design.groups is None or len(set(design.groups[places])) < 2 else design.groups[places]
    return own, read_design(own, covariates if covariates.size else None, groups)
