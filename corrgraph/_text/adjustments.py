"""What each step did to the data before its pairs were tested: for the summary, a paper and tables."""

from itertools import pairwise

import pandas as pd

from corrgraph._adjust.findings import Fault, Finding
from corrgraph._data.correlations import GivenMatrix
from corrgraph._data.settings import Settings
from corrgraph._data.table import Preprocessing
from corrgraph._messages import counted, listed, parameter, say
from corrgraph._result.result import Facts, StepCost
from corrgraph._text.findings import NORMAL_SCORES, words_for
from corrgraph._text.phrases import named, unrepeated

CORRELATIONS = {
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's correlation",
    "bicor": "the biweight midcorrelation",
}
CITED = {"spearman": " (Spearman, 1904)", "bicor": " (Langfelder and Horvath, 2012)"}
ALSO_REPORTED = ("normalization", "factors")  # the steps that act on a named method too
GAUSSIAN = "`null='gaussian'`: the p-values hold only if samples are Gaussian and independent."
UNGUARDED = "No sign of outliers, ties or dependent samples: the Gaussian theory applies as it is."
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
    "curves": "the covariates act along straight lines",
    "earlier regression": "nothing was regressed out of the data before it came",
    "detection limits": "gaps say nothing of the values that a sample keeps",
    "seasons": "a pattern that repeats counts as correlation",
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


def preprocessing_sentences(done: Preprocessing) -> list[str]:
    """What the command did before the fit."""
    sentences = []
    if done.subset:
        sentences.append("Only the samples whose {} was {} were used.".format(*done.subset))
    if done.sorted_by:
        sentences.append(f"The samples were sorted by {done.sorted_by}.")
    if done.log:
        formula = "log2(1 + x)" if done.log == "log1p" else "log2(x)"
        also = f", along with {named(done.also_logged)}" * bool(done.also_logged)
        but = f", but not {named(done.not_logged)}" * bool(done.not_logged)
        sentences.append(f"The variables were log-transformed as {formula}{also}{but}.")
    if done.differenced:
        within = f" of the same {named(done.differenced_within)}" * bool(done.differenced_within)
        returns = ", which gives log returns" * (done.log == "log")
        sentences.append(f"Each sample was replaced by its difference from the one before{within}{returns}.")
    return sentences


def given_matrix_sentences(given: GivenMatrix) -> list[str]:
    """For a fit without samples."""
    kind = "covariances" if given.is_covariance else "correlations"
    rounded = f", rounded to {given.decimals} decimals" * bool(given.decimals)
    sentences = [
        f"Only a matrix of {kind} was given{rounded}, so no guard could run: the p-values hold only if the "
        "samples were Gaussian and independent."
    ]
    if moved := given.moved:
        sentences.append(f"No data of this size has that matrix, so it was moved by up to {moved:.2g}.")
    if lost := given.n_samples_lost:
        sentences.append(f"Allowing for the matrix's own errors cost {counted(lost, 'sample')}.")
    return sentences


def data_findings(facts: Facts) -> list[Finding]:
    """The findings in the user's own data, and not in what a screen derived from it."""
    return [finding for finding in facts.findings if finding.subject != "cosines"]


def _after(name: str, actions: list[str]) -> str:
    return f"{name} after {listed(unrepeated(actions))}" if actions else name


def correlation_names(facts: Facts, settings: Settings) -> tuple[str, str]:
    """The names of the reported correlation and of the tested one, which are often the same."""
    findings = data_findings(facts)
    all_ranked = facts.guarded and settings.plain_method != "pearson"
    all_ranked |= any(found.fault is Fault.SHAPE and found.figures["all_ranked"] for found in findings)
    # Once all variables are normal scores, it is no news that the tied ones are.
    findings = [found for found in findings if not (all_ranked and found.fault is Fault.TIES)]
    actions = [(found.step, words.action) for found in findings if (words := words_for(found)).transforms]
    tested = [action for _, action in actions] + ["taking normal scores"] * all_ranked
    reported = [action for step, action in actions if step in ALSO_REPORTED]
    plain = _after(CORRELATIONS[settings.plain_method], reported)
    adjusted = _after(CORRELATIONS["pearson"], tested)
    if facts.separate:
        return plain, adjusted
    return (adjusted, adjusted) if facts.guarded else (plain, plain)


def _lacking(facts: Facts) -> str:
    if not facts.has_size_terms:
        return "a covariate"
    return "a covariate or of any counts" if facts.covariates or facts.confounds else "any counts"


def skipped(steps: tuple[str, ...]) -> str:
    """What the promise assumes without these steps."""
    names = listed([repr(step) for step in steps])
    assumed = listed(unrepeated(ASSUMED[step] for step in steps))
    return f"We skipped the step{'s' * (len(steps) > 1)} {names}, so the p-values assume that {assumed}."


def data_statements(facts: Facts, settings: Settings, gaps: str) -> list[str]:
    """For the summary: what was left out, found and done. `gaps` says how missing values were handled."""
    rank, lines = facts.n_covariates, []
    if unusable := facts.n_unusable_variables:
        cause = ", nearly empty or fully explained by covariates" if rank else " or nearly empty"
        lines.append(f"Left without edges for being constant{cause}: {counted(unusable, 'variable')}.")
    if facts.n_missing_values:
        lines.append(f"{counted(facts.n_missing_values, 'missing value')}: {gaps}.")
    if facts.n_rows_left_out:
        lines.append(f"Left out for lack of {_lacking(facts)}: {counted(facts.n_rows_left_out, 'row')}.")
    if rank:
        lines.append(f"Covariates were removed, at a cost of {counted(rank, 'sample')}.")
    for finding in data_findings(facts):
        remedy = (words := words_for(finding)).remedy
        if facts.separate and words.transforms and finding.step not in ALSO_REPORTED:
            remedy = f"Only the p-values allow for that, by {words.action}; the reported correlations do not."
        lines.append(f"{words.seen} {remedy}".strip())
    if facts.given_matrix:
        lines += given_matrix_sentences(facts.given_matrix)
    elif settings.null == "gaussian":
        lines.append(say(GAUSSIAN) + " The groups were not used." * bool(facts.n_groups))
    elif settings.skip:
        lines.append(skipped(settings.skip))
    elif not (facts.guarded or facts.findings):
        lines.append(UNGUARDED)
    return lines


def _covariates_sentence(facts: Facts) -> str:
    names = [name + f" ({count:,} categories)" * bool(count) for name, count in facts.covariates if name]
    if n_unnamed := len(facts.covariates) - len(names):
        names.append(counted(n_unnamed, "further covariate" if names else "covariate"))
    if facts.confounds:
        own = named(facts.confounds) if all(facts.confounds) else f"{len(facts.confounds):,} of them"
        names.append(f"each recording's own confounds ({own})")
    names += ["a polynomial in the log size factor"] * facts.has_size_terms
    return f"We regressed {named(names)} out of every variable by least squares."


def adjustment_sentences(facts: Facts, settings: Settings) -> list[str]:
    """For a paper: every change to the samples and their values, in the order in which it was made."""
    findings = data_findings(facts)
    sentences = given_matrix_sentences(facts.given_matrix) if facts.given_matrix else []
    if count := facts.n_rows_left_out:
        sentences.append(f"We left out {counted(count, 'sample')} for lack of {_lacking(facts)}.")
    sentences += [words_for(found).method for found in findings if found.fault is Fault.IDLE_ROWS]
    if count := facts.n_unusable_variables:
        sentences.append(f"We left out {counted(count, 'constant or nearly empty variable')}.")
    if facts.n_groups and any(found.fault in (Fault.GROUPS, Fault.RECORDINGS) for found in findings):
        by = f" by {facts.group_name}" * bool(facts.group_name)
        sentences.append(f"The samples fell into {facts.n_groups:,} groups{by}.")
    ranked = "All variables" if settings.plain_method != "pearson" else "The least Gaussian variables"
    without_finding = {
        "covariates": _covariates_sentence(facts),
        "shape": f"{ranked} were replaced by {NORMAL_SCORES}.",
        "groups": "The groups' variances were levelled.",
    }
    for step in facts.steps_taken:
        own = [words_for(found).method for found in findings if found.step == step]
        sentences += own or [without_finding.get(step, "")]
    return unrepeated(sentences)


def effective_size(facts: Facts) -> str:
    """The name of the effective sample size, with what it allows for."""
    causes = [words_for(finding).allowed_for for finding in facts.findings]
    causes = unrepeated([*causes, "heteroscedasticity" * ("variances" in facts.steps_taken)])
    return "effective sample size" + f", which allows for {listed(causes)}" * bool(causes)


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
