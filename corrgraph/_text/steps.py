"""What each step of a fit did and cost, as tables and in words."""

from itertools import pairwise

import pandas as pd

from corrgraph._messages import listed, parameter
from corrgraph._result.result import Facts, StepCost
from corrgraph._text.findings import words_for
from corrgraph._text.phrases import unrepeated

NOTABLE = 3  # the factor by which a step must change the number of edges to be named in the summary
FEW_EDGES = 10  # of the sample, added to both counts, since a change from 4 edges to 1 is no news
# The actions of the steps that can act without a finding.
ACTIONS = {
    "plain": "Pearson's correlation, under the Gaussian null",
    "covariates": "removing the covariates",
    "shape": "taking normal scores of the least Gaussian variables",
    "residual autocorrelation": "prewhitening again",
    "groups": "levelling the groups' variances",
    "variances": "allowing for noisy samples in the variables that took no weights",
}
# By the name of a step: what must hold if it is skipped.
ASSUMED = {
    "normalization": "the samples do not differ in depth and are no shares of a whole",
    "ties": "the variables have few equal values",
    "logarithm": "effects add and do not multiply",
    "recordings": "the samples of a group are independent",
    "covariates": "the covariates have no effect",
    "detection limits": "gaps say nothing of the values that a sample keeps",
    "trends": "the variables have no trends, cycles or jumps",
    "passband": "the series were not filtered",
    "autocorrelation": "no variable depends on its own past",
    "factors": "hidden factors count as correlation",
    "rare kinds": "two clusters are no more than a shape",
    "shape": "the variables are Gaussian",
    "residual autocorrelation": "prewhitening leaves no memory",
    "groups": "the samples of a group are independent",
    "related samples": "no samples are replicates or relatives",
    "weights": "all samples are equally noisy",
    "variances": "variances are the same along the rows and with the covariates",
    "population": "all groups have the same correlations",
    "far tail": "the other steps make the smallest p-values right",
}


def skipped(steps: tuple[str, ...]) -> str:
    """What the promise assumes without these steps."""
    names = listed([repr(step) for step in steps])
    assumed = listed(unrepeated(ASSUMED[step] for step in steps))
    return f"We skipped the step{'s' * (len(steps) > 1)} {names}, so the p-values assume that {assumed}."


def _rounded(cost: StepCost) -> int:
    """The number of edges. An estimate from a sample is good to two digits at best."""
    return int(cost.n_edges if cost.resolution == 1 else float(f"{cost.n_edges:.2g}"))


def _action(facts: Facts, *steps: str, subject: str | None = None) -> str:
    """What these steps did, anywhere or in one subject."""
    findings = (found for found in facts.findings if found.step in steps and subject in (None, found.subject))
    return listed(unrepeated(words_for(found).action for found in findings)) or ACTIONS.get(steps[0], "none")


def steps_table(facts: Facts) -> pd.DataFrame:
    """See `Screen.steps`."""
    rows = [(c.step, _action(facts, c.step), _rounded(c), c.n_effective_samples) for c in facts.step_costs]
    table = pd.DataFrame(rows, columns=["step", "action", "n_edges", "n_effective_samples"]).set_index("step")
    return table.astype({"n_edges": int, "n_effective_samples": float})


def checks_table(facts: Facts) -> pd.DataFrame:
    """See `Screen.diagnostics`."""
    rows = []
    for check in facts.checks:
        steps = [check.guard, *["passband", "autocorrelation"] * (check.guard == "row order")]
        action = _action(facts, *steps, subject=check.subject) if check else "none"
        test = f"{check.subject}: {check.test}" if check.subject else check.test
        rows.append((check.guard, test, check.statistic, check.limit, bool(check), action))
    table = pd.DataFrame(rows, columns=["guard", "test", "statistic", "limit", "found", "action"])
    if facts.recorded_text and rows:
        table["action"] = facts.recorded_text.actions
    return table.astype({"statistic": float, "limit": float, "found": bool})


def costly_steps(facts: Facts) -> list[str]:
    """A statement on each step that changed the number of edges by much."""
    statements = []
    for before, after in pairwise(facts.step_costs):
        fewer, more = sorted(cost.n_edges + FEW_EDGES * cost.resolution for cost in (before, after))
        if more >= NOTABLE * fewer:
            skip = parameter("skip", repr([after.step]))
            statements.append(
                f"The step '{after.step}' took the graph from about {_rounded(before):,} edges to "
                f"{_rounded(after):,}. If you know that it is not needed, {skip} leaves it out."
            )
    return statements
