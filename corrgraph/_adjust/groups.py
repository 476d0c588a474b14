"""Declared groups. Short ones are replicates or visits, and long ones are recordings."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from corrgraph._adjust.autocorrelation import NEGLIGIBLE
from corrgraph._adjust.examination import Z_LIMIT, Examination, Rows, independent_variables
from corrgraph._adjust.guard import Check, Finding, Guard, Scores
from corrgraph._adjust.heteroscedasticity import variances_follow
from corrgraph._adjust.smoothing import Sphericity
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._scores.covariates import NOTHING_LEFT, orthonormal_basis, residualise
from corrgraph._scores.groups import Bands, centre_groups, group_means, level_groups, mean_weights
from corrgraph._scores.units import standardise

# Rows to a group, on average, from which the groups' means hold under an eighth of the degrees of freedom.
RECORDING = 8
MOST_COMPARED = 64  # groups, for a difference in their variances
# Levelled groups have light tails, which line up more often. On the calibration benchmark's Gaussian
# groups, that is worth 1 to 1.7 degrees of freedom.
LEVELLING = 1.5


def _within(units: Floats, present: Mask | None, groups: Indices) -> Array:
    """Remove the groups' means in place, and return which variables have anything left."""
    centre_groups(units, present, groups)
    units[np.einsum("ij,ij->i", units, units) < NOTHING_LEFT**2] = 0
    return standardise(units, present)


def are_recordings(exam: Examination) -> bool:
    """Whether the groups are long, and each set's variables vary within them, as a subject's
    traits do not."""
    if exam.groups is None or exam.n < RECORDING * (exam.groups.max() + 1):
        return False
    varies = _within(exam.scores.units.copy(), exam.scores.present, exam.groups)
    return all(varies[exam.sides == side].mean() > 0.5 for side in np.unique(exam.sides))


@dataclass(frozen=True, eq=False)
class GroupMeans(Guard):
    """Removes each group's mean, so that unlike baselines make no correlation."""

    groups: Indices

    @property
    def dof_used(self) -> float:
        return int(self.groups.max())

    def apply(self, scores: Scores) -> None:
        _within(scores.units, scores.present, self.groups)


def within_groups(covariates: Floats, groups: Indices) -> Array:
    """A basis of what the groups' means leave of the covariates."""
    _within(columns := np.array(covariates.T, order="C"), None, groups)
    return orthonormal_basis(columns.T)


def remove_means(exam: Examination, groups: Indices) -> None:
    sentence = f"Samples come in {groups.max() + 1:,} long groups. Correlations are those within the groups."
    exam.add(GroupMeans(groups), Finding("groups", "groups", "removing each group's mean", sentence))


@dataclass(frozen=True, eq=False)
class Groups(Guard):
    """Keeps large or restless groups from dominating, and profiles the variance between and within them."""

    weights: Array  # of the groups' means
    bands: Bands | None
    groups: Indices
    removed: Floats

    @property
    def dof_used(self) -> float:
        """Each group's variance is fitted; with bands, their profile allows for most of that."""
        return int(self.groups.max()) if self.bands is None else LEVELLING

    def apply(self, scores: Scores) -> None:
        level_groups(scores.units, self.groups, self.weights)
        standardise(scores.units, scores.present)
        residualise(scores.units, scores.present, self.removed)

    def profile(self, units: Floats, present: Mask | None) -> Array | None:
        return None if self.bands is None else self.bands.profile(units)


def _means_form_series(exam: Examination, groups: Indices) -> bool:
    means = group_means(exam.filled(), groups)
    if exam.rows in (Rows.UNORDERED, Rows.NAMED) or (count := means.shape[1]) < 8:
        return False
    standardise(means)
    size = abs(np.einsum("ij,ij->i", means[:, 1:], means[:, :-1]).mean() + 1 / count)
    limit = max(Z_LIMIT / np.sqrt(count * independent_variables(means, count - 1)), NEGLIGIBLE)
    return exam.any_of(Check("groups", "mean autocorrelation of the groups' means", size, limit))


def _own_covariances(units: Floats, groups: Indices) -> float:
    """How far the null variance is inflated because each short group has correlations of its own.

    The contrasts within such a group are then more alike, over the variables, than those of two groups.
    """
    contrasts, owners = [], []
    for group in np.flatnonzero(np.bincount(groups) > 2)[:MOST_COMPARED]:
        rows = np.flatnonzero(groups == group)[:MOST_COMPARED]
        contrasts.append(fft.dct(units[:, rows], norm="ortho")[:, 1:])
        owners += [group] * (len(rows) - 1)
    if len(contrasts) < 2:
        return 1.0
    scatter = np.hstack(contrasts).T @ np.hstack(contrasts)
    same, squares = np.equal.outer(owners, owners), scatter**2
    chance, within = squares[~same].mean(), squares[same & ~np.eye(len(same), dtype=bool)]
    whole = (units**2).sum() ** 2 * len(same) / np.maximum(np.bincount(groups) - 1, 0).sum()
    return float(1 + units.shape[1] * (within - chance).sum() / whole)


def examine_groups(exam: Examination, groups: Indices, *, recordings: bool, serial: bool) -> None:
    """`serial` says whether the rows of a group depend on each other's order."""
    count = int(groups.max()) + 1
    if recordings:
        indicators = orthonormal_basis(np.equal.outer(groups, np.arange(min(count, MOST_COMPARED))))
        if exam.any_of(variances_follow(exam, "groups", "between the groups", indicators)):
            exam.add(Groups(np.zeros(count), None, groups, exam.removed))
        return
    if not len(units := exam.filled()):
        return
    inflation, worth = _own_covariances(units, groups), independent_variables(units, exam.n - 1)
    limit = 1 + max(Z_LIMIT * np.sqrt(2 * RECORDING / count) / worth * np.sqrt(RECORDING), NEGLIGIBLE**2)
    if exam.any_of(Check("groups", "variance inflation by each group's own correlations", inflation, limit)):
        exam.add(Sphericity(inflation))
    bands = Bands(groups, _means_form_series(exam, groups), serial)
    sentence = (
        f"Samples come in {count:,} groups. Each pair counts only the samples' worth that its groups leave."
    )
    guard = Groups(mean_weights(units, groups), bands, groups, exam.removed)
    exam.add(
        guard, Finding("groups", "groups", "lowering the effective sample size", sentence, transforms=False)
    )
