"""The order of the guards, and the adjustment that they make together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from corrgraph._adjust.autocorrelation import Bartlett, drop_start, examine_memory
from corrgraph._adjust.examination import Examination, Rows
from corrgraph._adjust.factors import find_factors
from corrgraph._adjust.groups import are_recordings, examine_groups, remove_means, within_groups
from corrgraph._adjust.guard import Check, Finding, Guard, Scores
from corrgraph._adjust.heteroscedasticity import examine_variances, examine_weights
from corrgraph._adjust.level_shifts import examine_level_shifts
from corrgraph._adjust.marginals import Ties, examine_shapes, examine_ties
from corrgraph._adjust.population import Population, examine_population
from corrgraph._adjust.regression import Regression, examine_scale, remove
from corrgraph._adjust.relatedness import adjust_for_kinship, find_kinship
from corrgraph._adjust.rhythms import examine_rhythms
from corrgraph._adjust.row_order import Sequence, examine_order, memory_is_hidden, memory_is_left
from corrgraph._adjust.smoothing import examine_sphericity, examine_transients, is_smoothed
from corrgraph._adjust.trends import examine_trend, examine_trends, remove_steps
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._inference.pairs import GuardedNull, Traits
from corrgraph._inference.rank_tails import two_classes
from corrgraph._scores.lattice import Runs
from corrgraph._scores.ranks import TIED, best_cuts

SCATTERED = 0.7  # with more groups to a row than this, the rows are one series with a few repeats
Kind = TypeVar("Kind", bound=Guard)


class Origin(NamedTuple):
    """What the traits of unit vectors take over from the `Scores` or `Traits` that they were made from."""

    tie_loss: Floats
    ranked: Array
    own_dof: Floats
    induced: Floats


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The fitted guards, and the record of how they were chosen."""

    guards: tuple[Guard, ...]
    removed: Floats  # an orthonormal basis of what the scores lack
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    series: Runs | None = None  # where the rows are one or more series
    groups: Indices | None = None  # as declared or as found

    @property
    def acts(self) -> bool:
        """Whether the scores or their null differ from those of the Gaussian theory."""
        return any(f.transforms for f in self.findings) or not all(
            isinstance(guard, Ties | Regression) for guard in self.guards
        )

    @property
    def only_projects_tied(self) -> bool:
        return not any(guard.reshapes_tied for guard in self.guards)

    @property
    def dof_used(self) -> float:
        return sum(guard.dof_used for guard in self.guards)

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((guard for guard in self.guards if isinstance(guard, kind)), None)

    def scores(self, values: Array, present: Mask | None, induced: Floats | None = None) -> Scores:
        scores = Scores.of(values, present, induced)
        for guard in self.guards:
            guard.apply(scores)
        return scores

    def _profiles(self, units: Floats, present: Mask | None) -> list[Array]:
        return [found for guard in self.guards if (found := guard.profile(units, present)) is not None]

    def null(self) -> GuardedNull:
        widths = [found.shape[1] for found in self._profiles(np.zeros((1, len(self.removed))), None)]
        return GuardedNull(self.dof_used, np.cumsum([0, *widths]), self.find(Population))

    def traits(self, units: Floats, present: Mask | None, origin: Scores | Traits | Origin) -> Traits:
        """Describe adjusted scores, or unit vectors made from them, such as their residuals."""
        tie_loss, cut = origin.tie_loss.astype(np.float32), np.zeros(len(units), np.float32)
        classes: Floats = np.zeros((len(units), 5))
        if len(tied := np.flatnonzero(tie_loss >= TIED)):
            # Prewhitening turns a slow switch into a few spikes, which line up as rare values do.
            shape_loss, cut[tied] = best_cuts(units, present, tied)
            tie_loss[tied], classes = np.maximum(tie_loss[tied], shape_loss), two_classes(units, cut, tied)
        profile = np.hstack([units[:, :0], *self._profiles(units, present)])
        own = origin.ranked, origin.own_dof, origin.induced, profile
        further = (np.ascontiguousarray(a, np.float32) for a in own)
        return Traits(units, tie_loss, cut, classes, *further)


class Wishes(NamedTuple):
    """What is asked of the guards, whatever they find."""

    rank_all: bool  # every variable becomes normal scores
    factors: int | str  # to remove
    features: bool  # the variables are bounded functions of adjusted scores, whose shapes must stay


def _remove_regressors(
    exam: Examination, recordings: Runs | None, sequence: Sequence | None, series: bool, wishes: Wishes
) -> None:
    """Everything that is projected out before any filter, on the scale on which it acts."""
    if (series or recordings or wishes.factors or exam.covariates.shape[1]) and not wishes.features:
        examine_scale(exam, recordings or Runs(np.zeros(exam.n, int)), series)
    if recordings:
        remove_means(exam, recordings.labels)
    if exam.covariates.shape[1]:
        remove(exam, exam.covariates)
    if sequence is not None and len(sequence.steps):
        remove_steps(exam, sequence.steps)
    if sequence is not None and series and not recordings:
        examine_level_shifts(exam)
    if sequence is not None and sequence.shared:
        examine_trends(exam, sequence.runs)


def _remove_factors(exam: Examination, asked: int | str) -> None:
    """After any filter, since the components of wandering series are their wanderings."""
    dof = exam.n - 1 - int(sum(guard.dof_used for guard in exam.guards))
    guard, checks, findings = find_factors(exam.pieces, exam.removed, len(exam.places), dof, asked)
    exam.any_of(*checks)
    exam.findings += findings
    if guard is not None:
        exam.add(guard)
        exam.removed = guard.basis


def _fit(exam: Examination, wishes: Wishes, serial: bool) -> Adjustment | None:
    """None if the samples turn out to be related in a pattern that a filter along the rows only spoils."""
    groups, recordings = exam.groups, None
    examine_ties(exam)
    if groups is not None and are_recordings(exam):
        recordings, exam.covariates = Runs(groups), within_groups(exam.covariates, groups)
    visits = groups is not None and not recordings and groups.max() < SCATTERED * exam.n
    runs = Runs(groups if groups is not None and (recordings or visits) else np.zeros(exam.n, int))
    sequence = examine_order(exam, runs) if serial else None
    # A few visits cannot show their own memory apart from their mean; `Bands` allows for it instead.
    filtered = sequence is not None and not visits
    series = sequence is not None and filtered and sequence.factors is None

    _remove_regressors(exam, recordings, sequence, series, wishes)
    smoothed = False
    if sequence is not None and filtered and memory_is_left(exam, sequence):
        smoothed = is_smoothed(exam, examine_memory(exam, runs, sequence.factors))
    if smoothed:
        examine_transients(exam, runs)
    if wishes.factors:
        _remove_factors(exam, wishes.factors)
    misshapen = not wishes.features and examine_shapes(
        exam, recordings, rank_all=wishes.rank_all, series=filtered
    )
    if series and not recordings and exam.scores.ranked.any():
        if memory_is_hidden(exam, runs):
            examine_memory(exam, runs)
        if misshapen:
            drop_start(exam)
        if misshapen and any(finding.name == "trend" for finding in exam.findings):
            examine_trend(exam, runs)  # spikes can hide its higher degrees

    if groups is not None:
        examine_groups(exam, groups, recordings=recordings is not None, serial=sequence is not None)
    elif (kinship := find_kinship(exam)) is not None:
        if kinship.pervasive and filtered and exam.rows is not Rows.SERIES:
            return None
        if not (kinship.pervasive and filtered):
            groups, smoothed = adjust_for_kinship(exam, kinship), smoothed or kinship.pervasive
    patterns = [] if wishes.features else examine_weights(exam)
    examine_variances(exam, patterns, series or exam.rows not in (Rows.UNORDERED, Rows.NAMED))
    if smoothed:
        examine_sphericity(exam)
    if series:
        exam.add(Bartlett(runs))
        examine_rhythms(exam, runs)
    if recordings:
        examine_population(exam, recordings.labels)
    found = tuple(exam.guards), exam.removed, tuple(exam.checks), tuple(exam.findings)
    return Adjustment(*found, runs if series else None, groups)


def fit_guards(examination: Callable[[], Examination], wishes: Wishes) -> Adjustment:
    """Run every check on a sample of the variables, and apply each guard before the next one looks."""
    attempts = (_fit(examination(), wishes, serial) for serial in (True, False))
    return next(adjustment for adjustment in attempts if adjustment is not None)
