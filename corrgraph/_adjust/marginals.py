"""Ties, skew, heavy tails and outliers: normal scores, for the variables that need them."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from corrgraph._adjust.adjustment import Guard, Scores
from corrgraph._adjust.examination import LEVELS, Examination
from corrgraph._adjust.findings import Fault
from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.matrix import split_gaps
from corrgraph._scores.ranks import TIED, best_cuts, normal_scores, shape_losses, tie_losses
from corrgraph._scores.split_ties import split_tie_scores
from corrgraph._scores.units import as_mask, standardise
from corrgraph._tail import log_tail, tail_threshold

ALWAYS_RANKED = 1e-3  # once shapes are guarded, variables that fail normality at this level are ranked
# The level for ranking is this many times the estimated share of misshapen variables, so that few are missed.
MARGIN = 4
RANK_STEPS = 2  # Newton steps of the rank regression
MOST_REFITTED = 20  # up to so many recordings, their means are refitted by ranks too
BIMODAL = 0.6  # Sarle's coefficient; a uniform or an exponential variable has 5/9
SUSPECTS = 256  # so many of the most bimodal variables are examined
SMALLEST_KIND = 4  # samples; fewer are outliers
APART = 3  # the clusters' means must be so many standard deviations apart, or one is just a long tail
SAME_KIND = 0.8  # two variables mark one kind if Jaccard's index of their smaller clusters reaches this
MOST_KINDS = 32
FLATTENED = 0.1  # the share of a marker's variance that normal scores would take from its kind


def _replace_tied(scores: Scores, units: Floats, tie_loss: Floats) -> None:
    scores.tie_loss[:], scores.ranked[:] = tie_loss, tie_loss >= TIED
    np.copyto(scores.units, units, where=scores.ranked[:, None])


class Ties(Guard):
    """Heavily tied variables become normal scores before anything is removed from them.

    Any regression splits their ties slightly. Ranking them after that would magnify those slight differences
    into a pattern that all such variables share.
    """

    keeps_sparse = True
    comparable = True

    def apply(self, scores: Scores) -> None:
        values = scores.values
        # Where most values are zeros, nearly all rows are tied, and a sort to find them would be wasted.
        if scores.present is None and 2 * np.count_nonzero(values != 0) < values.size:
            _replace_tied(scores, *normal_scores(values, None))
            return
        scores.tie_loss[:] = tie_losses(values, scores.present)
        tied = scores.ranked[:] = scores.tie_loss >= TIED
        scores.units[tied] = normal_scores(values[tied], scores.take(tied)[1])[0]


class SplitTies(Ties):
    """Misshapen variables keep their values, and are tested as tied ones are. See `split_ties`."""

    keeps_sparse = False

    def apply(self, scores: Scores) -> None:
        _replace_tied(scores, *split_tie_scores(scores.values, scores.present))


def examine_ties(exam: Examination) -> None:
    if exam.has_split_ties:
        exam.add(SplitTies())
        exam.report(Fault.SPLIT_TIES)
        return
    exam.add(Ties())
    count = max(int(exam.scores.ranked.sum()), int(exam.survey.is_tied.sum()))
    # Against a Gaussian variable, one of any shape has the Gaussian null.
    if exam.check("variables with many equal values", count, 1):
        exam.report(Fault.TIES)


def _normality(units: Floats, present: Mask | None) -> Array:
    """P-values of the Shapiro-Francia test, by Royston's approximation."""
    n = units.shape[1] if present is None else present.sum(1)
    u = np.log(np.maximum(n, 5))
    v, loss = np.log(u), shape_losses(units, present)
    mean, deviation = -1.2725 + 1.0521 * (v - u), 1.0308 - 0.26758 * (v + 2 / u)
    return special.ndtr((mean - np.log(np.maximum(loss * (2 - loss), 1e-300))) / deviation)


def ranked_residuals(residuals: Floats, present: Mask | None, basis: Floats) -> Array:
    """Normal scores of least squares residuals, with the fit corrected by rank regression.

    An outlier drags a least squares fit, which leaves a multiple of the regressors in all other residuals.
    """
    units = normal_scores(residuals, present)[0]
    if not basis.shape[1]:
        return units
    for _ in range(RANK_STEPS):
        # Newton's step needs the slope of values on scores, which is taken apart from the tails.
        inner = units * (np.abs(units) < 1 / np.sqrt(units.shape[1]))
        signs = np.sign(inner)
        centres = np.einsum("ij,ij->i", residuals, signs != 0) / np.maximum(np.count_nonzero(signs, 1), 1)
        spread = np.einsum("ij,ij->i", residuals, signs) - centres * signs.sum(1)
        slope = spread / np.maximum(np.abs(inner).sum(1), 1e-300)
        residuals = residuals - slope[:, None] * (units @ basis @ basis.T)
        units = normal_scores(residuals, present)[0]
    residualise(units, present, basis)
    return units


@dataclass(frozen=True, eq=False)
class NormalScores(Guard):
    """Ranks the variables whose p-value of normality is at most `level`."""

    level: float
    removed: Floats
    keeps_sparse = True
    comparable = True

    def apply(self, scores: Scores) -> None:
        chosen = scores.smooth()
        if self.level < 1:
            chosen = chosen[_normality(*scores.take(chosen)) <= self.level]
        scores.units[chosen] = ranked_residuals(*scores.take(chosen), self.removed)
        scores.ranked[chosen] = True


def _shape_statistics(units: Floats) -> Array:
    """Skew, heavy tails, light tails, and a mix of those."""
    squares = units * units
    skew = np.einsum("ij,ij->i", squares, units)
    kurtosis = np.log(np.einsum("ij,ij->i", squares, squares) + 1e-30)
    return np.array([units.shape[1] * np.mean(skew**2), kurtosis.mean(), -kurtosis.mean(), kurtosis.std()])


def _has_outliers(exam: Examination) -> bool:
    """Grubbs' test of every variable: a standardised value is a correlation with its sample's indicator."""
    survey, counts = exam.survey, []
    sizes = np.flatnonzero(np.bincount(survey.n_samples))
    bars, used = np.ones(exam.n + 1), exam.covariates.shape[1]  # for each number of samples
    bars[sizes] = tail_threshold(np.log(LEVELS[0] / sizes), sizes - used)
    peaks, untied = survey.peak / np.sqrt(1 - 1 / survey.n_samples), ~survey.is_tied
    for side in np.unique(exam.sides):  # a few responses are not to be lost among many variables
        suspects = (chosen := (exam.survey_sides == side) & untied) & (peaks >= bars[survey.n_samples])
        logs = log_tail(peaks[suspects], (n := survey.n_samples[suspects]) - used) + np.log(n)
        counts.append(((logs[:, None] <= np.log(LEVELS)).sum(0), int(chosen.sum())))
    return exam.too_many("variables with outliers", counts)


def _fitted_so_far(exam: Examination) -> Floats:
    """A basis of all that was fitted by least squares so far, which an outlier may have distorted."""
    if not exam.structure.recordings or len((recordings := exam.structure.runs).sizes) > MOST_REFITTED:
        return exam.removed
    indicators = np.equal.outer(recordings.labels, np.arange(len(recordings.sizes)))
    return orthonormal_basis(np.column_stack([exam.removed, indicators]))


def examine_shapes(exam: Examination) -> None:
    if exam.request.features or exam.has_found(Fault.FILTERED):  # these are normal scores already
        return
    series, rank_all = exam.structure.is_series, exam.request.rank_all
    smooth = exam.scores.tie_loss < TIED
    found = _has_outliers(exam)
    found |= exam.against_copies("skew and kurtosis", _shape_statistics, exam.filled(smooth))
    if not (found or rank_all or series):
        return
    pvalues, level = exam.workers.by_rows(_normality, exam.scores.units, exam.scores.present), ALWAYS_RANKED
    for side in np.unique(exam.sides[smooth]) if found else []:
        own = pvalues[smooth & (exam.sides == side)]
        # Storey's estimate of the misshapen share; with few variables, it could be any.
        share = max(1 - 2 * np.mean(own > 0.5), np.mean(own < 0.01)) + (len(own) < 30)
        level = max(level, MARGIN * share)
    level = 1 if rank_all else min(level, 1)
    exam.add(NormalScores(level, _fitted_so_far(exam)))
    if found:
        exam.report(Fault.SHAPE, all_ranked=bool(level == 1))


@dataclass(frozen=True, eq=False)
class Markers(Guard):
    """Keeps the gap in the markers of a kind of sample: variables that are high in the same few samples.

    Normal scores would flatten their two clusters into one bell, and take most of their correlation with it.
    So they get normal scores within the clusters, and are tested as tied variables are.
    """

    kinds: Floats  # the indicator of each kind of sample, as a unit vector
    removed: Floats
    keeps_sparse = True

    def apply(self, scores: Scores) -> None:
        smooth = scores.smooth()
        products = (scores.units @ self.kinds.T)[smooth]
        chosen = np.abs(products).max(1) ** 2 > 0.5
        rows, best = smooth[chosen], np.abs(products[chosen]).argmax(1)
        kinds, between, (units, present) = self.kinds[best], products[chosen, best], scores.take(rows)
        within = normal_scores(units, present)[0]
        ranked = np.einsum("ij,ij->i", within, kinds)
        standardise(within := within - ranked[:, None] * kinds, present)
        units = between[:, None] * kinds + np.sqrt(np.maximum(1 - between**2, 0))[:, None] * within
        standardise(units, present)
        residualise(units, present, self.removed)
        markers = between**2 - ranked**2 > FLATTENED
        rows = rows[markers]
        scores.units[rows], scores.ranked[rows] = units[markers], True
        scores.tie_loss[rows] = shape_losses(units, present)[markers]


def _smaller_clusters(scores: Scores) -> Array:
    """For each variable that has two clear clusters, which samples are in the smaller."""
    units, present = scores.take(scores.smooth())
    seen = as_mask(units, present)
    high = units > best_cuts(units, present, np.arange(len(units)))[1][:, None]
    small = (high ^ (2 * (high & seen).sum(1) > seen.sum(1))[:, None]) & seen
    enough = small.sum(1) >= SMALLEST_KIND
    units, clusters = units[enough], (small[enough], (seen & ~small)[enough])
    gap = np.abs(np.subtract(*(units.mean(1, where=cluster) for cluster in clusters)))
    return clusters[0][gap > APART * np.maximum(*(units.std(1, where=cluster) for cluster in clusters))]


def examine_kinds(exam: Examination) -> None:
    survey = exam.survey
    # One outlier is bimodal too, but holds more of the variance than a member of a kind can.
    bimodal = (survey.bimodality > BIMODAL) & (survey.peak**2 < 2 / SMALLEST_KIND) & ~survey.is_tied
    if exam.structure.is_series or exam.request.features or (count := int(bimodal.sum())) < 2:
        return
    clearest = np.lexsort((exam.fingerprints[bimodal], -survey.bimodality[bimodal].round(6)))
    suspects = np.flatnonzero(bimodal)[clearest[:SUSPECTS]]
    scores = exam.adjustment.scores(*split_gaps(exam.values_of(suspects)))
    if len(clusters := _smaller_clusters(scores).astype(np.float32)) < 2:
        return
    sizes, overlaps = clusters.sum(1), np.triu(clusters @ clusters.T, 1)
    first, second = np.nonzero(overlaps >= SAME_KIND * (sizes[:, None] + sizes - overlaps))
    surprises = -stats.hypergeom.logpmf(overlaps[first, second], exam.n, sizes[first], sizes[second])
    limit, test = np.log(1000 * count**2), "agreement of two variables' clusters (-log p)"
    if not exam.check(test, surprises.max(initial=0), limit):
        return
    first, second = first[surprises > limit], second[surprises > limit]
    leaders = np.setdiff1d(first, second)[:MOST_KINDS]
    members = np.array([clusters[[k, *second[first == k]]].mean(0) >= 0.5 for k in leaders])
    standardise(kinds := members.astype(float))
    residualise(kinds, None, exam.removed)
    exam.add(Markers(kinds, exam.removed))
    exam.report(Fault.RARE_KINDS, np.flatnonzero(members[0])[:3])
