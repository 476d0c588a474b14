"""Every step of the guards, in one list."""

from collections.abc import Callable
from typing import NamedTuple

from corrgraph._adjust.adjustment import Adjustment, Stage
from corrgraph._adjust.autocorrelation import examine_autocorrelation, examine_residual_autocorrelation
from corrgraph._adjust.curves import examine_curves
from corrgraph._adjust.examination import Examination
from corrgraph._adjust.factors import remove_factors
from corrgraph._adjust.filtering import examine_band, examine_regression
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.groups import examine_groups, examine_population, examine_recordings
from corrgraph._adjust.heteroscedasticity import examine_variances, examine_weights
from corrgraph._adjust.marginals import examine_kinds, examine_shapes, examine_ties
from corrgraph._adjust.regression import examine_limits, examine_scale, remove_covariates
from corrgraph._adjust.relatedness import examine_relatedness
from corrgraph._adjust.structure import decide_structure
from corrgraph._adjust.trends import examine_seasons, examine_trends
from corrgraph._adjust.unlinking import examine_tail


class Step(NamedTuple):
    """Looks for one fault in the scores as the earlier steps left them, and adds the guards that it needs."""

    name: str
    examine: Callable[[Examination], None]
    follows: str | None = None  # the step whose work this one completes; skipping that skips this too


STEPS = (
    Step("ties", examine_ties),
    Step("logarithm", examine_scale),
    Step("recordings", examine_recordings),
    Step("covariates", remove_covariates),
    Step("curves", examine_curves, follows="covariates"),
    Step("earlier regression", examine_regression),
    Step("detection limits", examine_limits),
    Step("seasons", examine_seasons, follows="trends"),  # first, or pulses would pass for glitches
    Step("trends", examine_trends),
    Step("passband", examine_band, follows="autocorrelation"),
    Step("autocorrelation", examine_autocorrelation),
    Step("factors", remove_factors),  # after prewhitening, or the components of walks would be their drift
    Step("rare kinds", examine_kinds),
    Step("shape", examine_shapes),
    Step("residual autocorrelation", examine_residual_autocorrelation, follows="autocorrelation"),
    Step("groups", examine_groups),
    Step("related samples", examine_relatedness),
    Step("weights", examine_weights),
    Step("variances", examine_variances),
    Step("population", examine_population),
    Step("far tail", examine_tail, follows="autocorrelation"),
)


def fit_guards(exam: Examination) -> Adjustment:
    """Run the steps on a sample of the variables. Each guard is applied before the next step looks."""
    exam.structure = decide_structure(exam)
    exam.checks.sort(key=lambda check: (check.guard, check.test))  # threads have made them
    stages, skipped = [], exam.request.skip
    for step in STEPS:
        if step.name in skipped or step.follows in skipped:
            continue
        exam.step, n_guards = step.name, len(exam.guards)
        step.examine(exam)
        if guards := tuple(exam.guards[n_guards:]):
            # The step for ties always adds its guard, since any variable may need it.
            acts = step.name != "ties" or exam.has_found(Fault.TIES) or exam.has_split_ties
            stages.append(Stage(step.name, guards, acts, exam.removed))
    structure = exam.structure
    series, kinship = structure.runs if structure.is_series else None, structure.kinship
    groups = kinship.sets if kinship and kinship.are_replicates else structure.groups
    return Adjustment(tuple(exam.guards), exam.removed, series, groups, tuple(stages))
