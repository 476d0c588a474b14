"""What was done to the data before its pairs were tested: for the summary, and for a paper."""

from corrgraph._adjust.findings import Fault, Finding
from corrgraph._data.correlations import GivenMatrix
from corrgraph._data.settings import Settings
from corrgraph._data.table import Preprocessing
from corrgraph._messages import counted, listed, say
from corrgraph._result.result import Facts
from corrgraph._text.findings import NORMAL_SCORES, words_for
from corrgraph._text.phrases import named, unrepeated
from corrgraph._text.steps import skipped

CORRELATIONS = {
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's correlation",
    "bicor": "the biweight midcorrelation",
}
CITED = {"spearman": " (Spearman, 1904)", "bicor": " (Langfelder and Horvath, 2012)"}
ALSO_REPORTED = ("normalization", "factors")  # the steps that act on a named method too
GAUSSIAN = "`null='gaussian'`: the p-values hold only if samples are Gaussian and independent."
UNGUARDED = "No sign of outliers, ties or dependent samples: the Gaussian theory applies as it is."


def preprocessing_sentences(done: Preprocessing | None) -> list[str]:
    """What the command did before the fit."""
    if done is None:
        return []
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
