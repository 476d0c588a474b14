"""The account of what was found in the data and done about it."""

from typing import Any

import numpy as np

from corrgraph._adjust.guard import Finding
from corrgraph._data.settings import Settings
from corrgraph._inference.multiplicity import familywise_level
from corrgraph._messages import Message, counted, listed, say
from corrgraph._result.result import Account
from corrgraph._scores.covariates import leading_factors
from corrgraph._stages.power import equivalent_samples
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import pilot_units
from corrgraph._stages.step_costs import StepCosts

METHODS = {
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's correlation",
    "bicor": "the biweight midcorrelation",
}
# By the name of a finding: what the effective sample size then allows for.
ALLOWED_FOR = {
    "groups": "the declared groups",
    "filtered": "the width of the passband",
    "rhythms": "faint rhythms",
    "serial": "residual autocorrelation (Bartlett's formula)",
    "volatility": "heteroscedasticity",
    "uneven variance": "heteroscedasticity",
    "repeats": "related samples",
    "related samples": "related samples",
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
# By the name of a finding: what else a paper must say.
FURTHER_METHODS = {
    "ties": "Pairs of heavily tied variables were judged by an approximation to their permutation "
    "distribution.",
    "population": "Groups were treated as random effects, with an empirical Bayes prior on the variance "
    "between them.",
    "far tail": "The tail was recalibrated on a copy of the data with each series circularly shifted.",
}
REPORTED = ("depth", "factors")  # the guards that also act on a named method, and with a threshold
GAUSSIAN = "`null='gaussian'`: the p-values hold only if samples are Gaussian and independent."
UNGUARDED = "No sign of outliers, ties or dependent samples: the Gaussian theory applies as it is."
PAIRWISE = "Missing values were deleted pairwise."
FEWEST_SAMPLED_EDGES = 200  # for a word on what drives them
BROAD = 0.1  # the share of all variance from which a component is a factor rather than one module of many


def _worded(finding: Finding, prepared: Prepared) -> Message:
    """The finding's sentence, with the names of its samples."""
    used, labels = prepared.design.rows, prepared.labels
    rows = finding.samples if used is None else used[finding.samples]
    names = (
        " with ".join(f"row {row}" if labels is None else str(labels[row]) for row in np.ravel(alike))
        for alike in rows
    )
    remedy = finding.remedy
    if prepared.test.separate and finding.transforms and finding.guard not in REPORTED:
        remedy = f"Only the p-values allow for that, by {finding.action}; the reported correlations do not."
    text = f"{finding.sentence} {remedy}".strip()
    return say(text, samples=listed(list(names))) if len(rows) else say(text)


def _skipped(steps: tuple[str, ...]) -> str:
    """What the promise assumes without these steps."""
    names = listed([repr(step) for step in steps])
    assumed = listed(list(dict.fromkeys(ASSUMED[step] for step in steps)))
    return f"We skipped the step{'s' * (len(steps) > 1)} {names}, so the p-values assume that {assumed}."


def _after(name: str, steps: list[str]) -> str:
    return f"{name} after {listed(list(dict.fromkeys(steps)))}" if steps else name


def _correlation(prepared: Prepared, settings: Settings, measure: str | None = None) -> tuple[str, str]:
    """The name of the reported correlation, and a statement of how it relates to the tested one.

    `measure` is what edges report, where that is only computed from such correlations.
    """
    steps = [finding for finding in prepared.found if finding.transforms]
    guarded = prepared.acting is not None
    ranked = guarded and settings.plain_method != "pearson" and "shape" not in prepared.findings
    tested = _after(METHODS["pearson"], [step.action for step in steps] + ["taking normal scores"] * ranked)
    removals = [step.action for step in steps if step.guard in REPORTED]
    plain = _after(METHODS[settings.plain_method], removals)
    same = not prepared.test.separate or tested == plain
    name = tested if same and guarded else plain
    if measure is not None:
        also = "" if same else f" Their p-values also take account of {tested}."
        return name, f"Edges report {measure}, based on {name}.{also}"
    if same:
        return name, f"Edges report and test {name}."
    if settings.automatic:
        return name, f"Edges report {name}. Each also had to hold, with the same sign, as {tested}."
    return name, f"Edges report {name}. A p-value is the larger of its own and that of {tested}."


def _gaps_statement(prepared: Prepared, handling: str = "each pair uses the samples that it shares") -> str:
    return f"{counted(prepared.n_missing, 'missing value')}: {handling}."


def _data_statements(facts: dict[str, Any], prepared: Prepared) -> list[str]:
    rank, lines = facts["n_covariates"], []
    if unusable := facts["n_unusable_variables"]:
        cause = ", nearly empty or fully explained by covariates" if rank else " or nearly empty"
        lines.append(f"Left without edges for being constant{cause}: {counted(unusable, 'variable')}.")
    if prepared.n_missing:
        lines.append(_gaps_statement(prepared))
    if left_out := facts["n_rows_left_out"]:
        lacking = ["a covariate"] * bool(rank) + ["any counts"] * bool(prepared.design.n_size_terms)
        cause = " or of ".join(lacking) or "a covariate"
        lines.append(f"Left out for lack of {cause}: {counted(left_out, 'row')}.")
    if rank:
        lines.append(f"Covariates were removed, at a cost of {counted(rank, 'sample')}.")
    return lines


def _effective_size(prepared: Prepared) -> str:
    causes = list(dict.fromkeys(ALLOWED_FOR[name] for name in prepared.findings if name in ALLOWED_FOR))
    return "effective sample size" + f", which allows for {listed(causes)}" * bool(causes)


def _null(prepared: Prepared) -> str:
    guarded = "" if prepared.acting is None else f" at each pair's {_effective_size(prepared)}"
    return f"P-values are two-sided, from the null distribution of a Gaussian correlation{guarded}."


def _methods(facts: dict[str, Any], prepared: Prepared, relation: str) -> tuple[str, ...]:
    """Sentences for a paper."""
    sentences = []
    if (rank := facts["n_covariates"]) == 1:
        sentences.append("One covariate was regressed out.")
    elif rank:
        sentences.append(f"Covariates with {rank:,} degrees of freedom were regressed out.")
    if prepared.n_missing:
        sentences.append(PAIRWISE)
    sentences += [relation, _null(prepared)]
    if prepared.acting is not None:
        sentences += [FURTHER_METHODS[name] for name in prepared.findings if name in FURTHER_METHODS]
    return tuple(sentences)


def describe(
    prepared: Prepared, settings: Settings, n_rows: int, n_tests: float, log_level: float | None = None
) -> Account:
    """`n_rows` counts the rows that the fit was given. `log_level` is the edges', if not that of one edge."""
    n, design = prepared.test.n_samples, prepared.design
    name, relation = _correlation(prepared, settings)
    facts: dict[str, Any] = {
        "n_samples": n,
        "n_variables": prepared.n_variables,
        "n_unusable_variables": prepared.n_variables - prepared.n_usable,
        "n_missing_values": prepared.n_missing,
        "n_rows_left_out": n_rows - n,
        "n_covariates": max(design.covariates.shape[1] - design.n_size_terms, 0),
        "n_groups": None if prepared.groups is None else int(prepared.groups.max()) + 1,
        "findings": prepared.findings,
        "correlation": name,
    }
    statements = [
        *map(say, _data_statements(facts, prepared)),
        *(_worded(finding, prepared) for finding in prepared.found),
    ]
    if settings.null == "gaussian":
        ignored = " The groups were not used." * (prepared.groups is not None)
        statements.append(say(GAUSSIAN + ignored))
    elif settings.skip:
        statements.append(say(_skipped(settings.skip)))
    elif prepared.acting is None and not prepared.found:
        statements.append(say(UNGUARDED))
    actions = dict[str, list[str]]()
    for finding in prepared.found:
        actions.setdefault(finding.guard, []).append(finding.action)
    checks = tuple((c, listed(actions.get(c.guard, ["none"])) if c else "none") for c in prepared.checks)
    n_free = max(n - design.covariates.shape[1], 1)
    n_equivalent = equivalent_samples(prepared, of_one_edge := familywise_level(settings.alpha, n_tests))
    return Account(
        f"{n:,} samples x {prepared.n_variables:,} variables",
        (*statements, say(relation)),
        facts,
        checks,
        _methods(facts, prepared, relation) + ((_skipped(settings.skip),) if settings.skip else ()),
        None if n_equivalent is None else (n_equivalent, n_equivalent / n_free),
        StepCosts.of(prepared, settings, of_one_edge if log_level is None else log_level),
    )


def reporting(account: Account, prepared: Prepared, settings: Settings, measure: str) -> Account:
    """The account that `describe` gave, for edges that report this measure and not a plain correlation."""
    plain, own = _correlation(prepared, settings)[1], _correlation(prepared, settings, measure)[1]
    return account.reworded({plain: own})


def of_channels(account: Account, prepared: Prepared, settings: Settings) -> Account:
    """The account that `describe` gave, for nodes whose channels are tested together."""
    discounted = f"Each correlation of two channels was discounted to its {_effective_size(prepared)}."
    sentences = {
        _null(prepared): None if prepared.acting is None else discounted,
        _gaps_statement(prepared): _gaps_statement(prepared, "a gap counts as an average value"),
        PAIRWISE: "A missing value counted as its channel's mean.",
    }
    return reporting(account, prepared, settings, "the first canonical correlation").reworded(sentences)


def leading_factor_note(prepared: Prepared, threshold: float) -> list[Message]:
    """Say so if most edges would go with the first principal component, to judge by a sample."""
    units = pilot_units(prepared.blocks, prepared.test.n_samples)
    edges = np.triu(np.abs(products := units @ units.T) >= threshold, 1)
    if edges.sum() < FEWEST_SAMPLED_EDGES:
        return []
    loadings = units @ leading_factors(units, 1)[:, 0]
    left = np.sqrt(np.maximum(1 - loadings**2, 1e-9))
    lost = np.mean(
        np.abs(products - np.outer(loadings, loadings))[edges] < threshold * np.outer(left, left)[edges]
    )
    if lost < 0.5 or (share := np.mean(loadings**2)) < BROAD:
        return []
    return [
        say(
            f"One factor, with {share:.0%} of the variance, drives about {round(lost, 1):.0%} of the edges. "
            "If it is a nuisance, such as a batch or the market, `remove_factors=1` takes it out."
        )
    ]
