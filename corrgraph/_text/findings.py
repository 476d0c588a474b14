"""The words for each fault that the guards can find."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from corrgraph._adjust.findings import Fault, Finding
from corrgraph._messages import counted, listed, say


@dataclass(frozen=True)
class Words:
    """What is said of one finding. {samples} stands for the examples that it names."""

    seen: str  # the fault, for the summary
    remedy: str = ""  # what was done about it, for the summary
    action: str = ""  # the same for a table; if it `transforms`, this completes "the correlation after ..."
    method: str = ""  # the same for a paper
    transforms: bool = True  # False where it changes only the null, or nothing
    allowed_for: str = ""  # what the effective sample size allows for because of it
    name: str = ""  # in the summary's "findings", where that is not the fault's own


DISCOUNTED = "Pairs that vary in the same samples count as fewer samples."
NORMAL_SCORES = "normal scores (Beasley et al., 2009)"
untransformed = partial(Words, transforms=False)


def _fewer_samples(seen: str, remedy: str = DISCOUNTED, cause: str = "heteroscedasticity") -> Words:
    return untransformed(seen, remedy, "lowering the effective sample size", allowed_for=cause)


def _normalised(
    removed: str, recognised: str | None, libraries: list[int], n_unscaled: int, drifts: bool, regressed: bool
) -> Words:
    values = recognised or f"taken as {'shares' if removed == 'closure' else 'counts'}"
    if len(libraries) > 1:
        sizes = listed([f"{size:,}" for size in libraries])
        values += f", in libraries of {sizes} variables that each have their own depth"
    if n_unscaled:
        values += f", apart from {counted(n_unscaled, 'variable')} that got no scaling"
    remedy = (
        f"So {removed} was taken out: each sample was scaled by its size factor and logged. Correlations are "
        "relative to the typical variable; `normalize=None` turns this off."
    )
    if drifts:
        remedy += " The totals drift along the rows, which was taken for depth and not for a shared cause."
    action = "taking logs of the values over their size factors" + ", given the log size factor" * regressed
    method = (
        f"The values were {values}. To remove {removed}, each sample was divided by a size factor "
        "(Anders and Huber, 2010), here the precision-weighted mean of its ratios to the variables' means, "
        "and log-transformed with a pseudocount."
    )
    return Words(f"The values are {values}.", remedy, action, method)


def _trend(degree: int, hidden: bool) -> Words:
    shape = "a straight line" if degree == 1 else f"a polynomial of degree {degree}"
    seen = f"Variables drift along the rows{', in a way that their spikes had hidden' * hidden}."
    method = f"Each series was detrended by subtracting {shape}{' from its normal scores' * hidden}."
    return Words(seen, f"Each lost {shape}.", "detrending", method)


def _cycles(periods: list[float]) -> Words:
    lengths = [f"{period:.4g}" for period in periods]
    seen = f"Variables share cycles of {listed(lengths[:4] + ['fewer'] * (len(periods) > 4))} time steps."
    method = f"Shared cycles with periods of {listed(lengths)} time steps were regressed out."
    return Words(seen, "Those were removed.", "removing cycles", method)


def _prewhitened(which: str, order: int, typical: float) -> Words:
    return Words(
        f"{which} variables depend on their own past, as series do (median autocorrelation {typical:.2f}).",
        "They were prewhitened, so an edge links what is new in each row.",
        f"prewhitening by an autoregression of order {order}{' at most' * (order > 1)}",
        f"Each autocorrelated series was prewhitened by its own autoregression, of order {order} at most "
        "(Hong, 1996).",
    )


def _factors(count: int, share: float, broad: bool) -> Words:
    kind = "broad" if broad else "leading"
    what = f"the {kind} principal component" if count == 1 else f"{count} {kind} principal components"
    seen = f"Hidden factors were removed: {what}, with {share:.0%} of the variance."
    method = f"We regressed out {what}, which held {share:.0%} of the variance (Parsana et al., 2019)."
    return Words(seen, "", f"removing {what}", method)


def _shape(all_ranked: bool) -> Words:
    seen = "Some variables are skewed, heavy-tailed or have outliers."
    if all_ranked:
        method = f"Because of skew, heavy tails or outliers, all variables were replaced by {NORMAL_SCORES}."
        return Words(seen, "All became normal scores.", "taking normal scores", method)
    method = f"Variables that failed a test of normality were replaced by {NORMAL_SCORES}."
    action = "taking normal scores of non-Gaussian variables"
    return Words(seen, "Those became normal scores.", action, method)


def _noisy_samples(weighted: bool) -> Words:
    seen = "Some samples are noisier than others, most of all {samples}."
    if not weighted:
        return _fewer_samples(seen)
    method = "Samples were weighted by the inverse of their estimated noise variance."
    return Words(seen, "They were given less weight.", "weighting the samples", method)


# Each takes the figures of its finding.
WORDS: dict[Fault, Callable[..., Words]] = {
    Fault.UNSORTED_DATES: lambda: untransformed("The rows were put in the order of their dates."),
    Fault.IDLE_ROWS: lambda count: untransformed(
        f"In {count:,} rows, every variable is empty, zero, unchanged or interpolated.",
        "They were left out.",
        method=f"We left out {count:,} rows in which every value was missing, zero, repeated or filled in.",
    ),
    Fault.DEPTH: partial(_normalised, "sequencing depth"),
    Fault.COMPOSITION: partial(_normalised, "closure"),
    Fault.NOT_NORMALISED: lambda: untransformed(
        "The values look like counts or shares, so many edges may be those of depth or closure.",
        "With a threshold or `null='gaussian'`, only `normalize='depth'` or `normalize='composition'` "
        "takes them out.",
    ),
    Fault.ACTIVITY: lambda: untransformed(
        "The values are counts whose totals move over time, as do the variables apart from them.",
        "The totals were taken for a shared cause, such as activity, and left in. If they are sequencing "
        "depth, `normalize='depth'` takes them out.",
    ),
    Fault.CENTRED_ROWS: lambda: untransformed(
        "Each row adds up to zero, as centred log ratios do.",
        "The correlation that this induces was allowed for.",
        "allowing for the correlation that centring induces",
        "Each sample summed to zero, so pairs were tested against the correlation that this induces.",
    ),
    Fault.QUANTILES: lambda: untransformed(
        "All rows hold the same values, as after quantile normalisation.",
        "The correlation that this induces among the highest and the lowest variables was allowed for.",
        "allowing for the correlation that equal quantiles induce",
        "The data was quantile-normalised, so pairs were tested against the induced correlation.",
    ),
    Fault.FLOOR: lambda count: Words(
        f"{count:,} values lie at a floor that differs by sample, as imputed ones do after normalising.",
        "Each became its variable's minimum, so that they count as ties.",
        "levelling imputed values",
        f"We set {count:,} imputed values, which lay at a floor that differed by sample, to their variables' "
        "minima.",
    ),
    Fault.SORTED: lambda: untransformed(
        "The rows seem sorted by kind of sample.",
        "Differences between the kinds count as correlation; `covariates=` removes them, and "
        "`ordered=True` treats the rows as a time series.",
        "keeping what the factors explain",
    ),
    Fault.TIES: lambda: Words(
        "Some variables have many equal values: zeros, counts or categories.",
        "They became normal scores, and their pairs were judged by how often shuffling would line those "
        "values up as well.",
        "taking normal scores of tied variables",
        f"Pairs of heavily tied variables were tested on their {NORMAL_SCORES}, by an approximation to the "
        "permutation distribution.",
    ),
    Fault.SPLIT_TIES: lambda: Words(
        "Some variables have many nearly equal values, as zeros are after a regression or correction.",
        "They were not ranked, and their pairs were judged as those of tied variables are.",
        "clipping the outliers of nearly tied variables",
        "Variables with many nearly equal values were clipped at sqrt(n / 30) standard deviations, or at "
        "least 3, and their pairs were tested by an approximation to the permutation distribution.",
    ),
    Fault.MULTIPLICATIVE: lambda: Words(
        "Some positive variables change in proportion to their size.",
        "Those were logged.",
        "taking logs where they fit better",
        "Positive variables were log-transformed where the likelihood preferred that (Box and Cox, 1964).",
    ),
    Fault.RECORDINGS: lambda count: Words(
        f"Samples come in {count:,} long groups.",
        "Each was standardised by itself, so correlations are those within the groups.",
        "standardising each group",
        "Each variable was standardised within each group.",
        name="groups",
    ),
    Fault.LOG_ODDS: lambda: Words(
        "Some shares flatten out near 0 and 1.",
        "Those became log odds.",
        "taking log odds where they fit better",
        "Shares were logit-transformed where the likelihood preferred that (Box and Cox, 1964).",
    ),
    Fault.CURVES: lambda count: Words(
        "Some variables follow the covariates along a curve.",
        f"That was regressed out too, with {counted(count, 'further term')}.",
        "removing curves in the covariates",
        f"Curved effects of the covariates were removed by {counted(count, 'polynomial term')}.",
    ),
    Fault.DETECTION_LIMITS: lambda: Words(
        "Samples with more gaps or zeros have higher values, as if their detection limit were higher.",
        "That was regressed out.",
        "regressing out each sample's share of undetected values",
        "Each sample's share of undetected values was regressed out, as a proxy for its detection limit.",
    ),
    Fault.GLITCHES: lambda count: Words(
        "Most variables leap away and back at {samples}.",
        "That was left out.",
        "leaving out wild rows",
        f"We left out {counted(count, 'outlying sample')} at which most series spiked.",
    ),
    Fault.TREND: _trend,
    Fault.TIME_COURSE: lambda: Words(
        "The groups may share a time course.",
        "It was removed.",
        "removing the groups' common time course",
        "The time course that the groups have in common was regressed out.",
        name="trend",
    ),
    Fault.CYCLES: _cycles,
    Fault.SEASON: lambda n_rows, share: Words(
        f"{'Most' if share > 0.5 else 'Some'} variables repeat a pattern every {n_rows:,} rows.",
        "They lost their mean at each phase of it.",
        "removing a season",
        f"Series with a season of {n_rows:,} rows had their mean at each of its phases subtracted.",
    ),
    Fault.LEVEL_SHIFTS: lambda: Words(
        "Variables jump to new levels.",
        "Their clearest jumps were removed.",
        "removing level shifts",
        "Up to three level shifts were regressed out of each series that had any.",
    ),
    Fault.FILTERED: lambda n_rows, n_independent: Words(
        f"The series were filtered, so their {n_rows:,} rows hold about {n_independent:,.0f} independent "
        "values.",
        "They were tapered, whitened within their passband and made normal scores.",
        "tapering, whitening within the passband and taking normal scores",
        f"The series had been filtered, which left about {n_independent:,.0f} independent values. They were "
        f"tapered, whitened within the passband and replaced by {NORMAL_SCORES}.",
        allowed_for="the width of the passband",
    ),
    Fault.TRANSIENTS: lambda: Words(
        "The first and last rows were more alike than the rest, as after smoothing.",
        "They were whitened.",
        "whitening the ends of the series",
        "A filter's transients at the ends of the series were whitened.",
    ),
    Fault.SERIAL: partial(_prewhitened, "Most"),
    Fault.PARTLY_SERIAL: partial(_prewhitened, "Some"),
    Fault.RHYTHMS: lambda: _fewer_samples(
        "Some variables keep a faint rhythm.",
        "Pairs that share one count as fewer samples.",
        "faint rhythms (Afyouni et al., 2019)",
    ),
    Fault.FACTORS: _factors,
    Fault.NO_FACTORS: lambda: untransformed("No broad factor was found, so none was removed."),
    Fault.RARE_KINDS: lambda: Words(
        "Some variables mark a kind of sample, such as that of {samples}.",
        "They kept the gap between their two clusters.",
        "keeping the gap between two clusters",
        "Bimodal markers of a rare kind of sample were ranked within their two clusters, and tested as "
        "tied variables.",
    ),
    Fault.SHAPE: _shape,
    Fault.GROUPS: lambda count: _fewer_samples(
        f"Samples come in {count:,} groups.",
        "Each pair counts only the samples' worth that its groups leave.",
        "the correlation within groups",
    ),
    Fault.REPLICATES: lambda count: Words(
        f"{count:,} samples are far more like one or a few others than like the rest, such as {{samples}}.",
        "They count for fewer. If they are replicates, `groups=` says so.",
        "down-weighting related samples",
        f"We down-weighted {count:,} samples that were near replicates of one or a few others.",
        allowed_for="related samples",
    ),
    Fault.RELATED_SAMPLES: lambda count: Words(
        f"{count:,} samples resemble a few others each, as interpolated rows, overlapping pools, relatives "
        "or neighbours in space do.",
        "They count for fewer.",
        "down-weighting related samples",
        f"We decorrelated {count:,} samples that each resembled a few others (Guinness, 2018).",
        allowed_for="related samples",
    ),
    Fault.EMPTY_DIRECTIONS: lambda count: _fewer_samples(
        f"The rows lack {counted(count, 'degree')} of freedom, as after a filter or a regression.",
        "They count as fewer samples.",
        "linear dependence among the samples",
    ),
    Fault.TOO_MANY_TO_RELATE: lambda most: untransformed(
        f"With over {most:,} samples, related ones were not looked for.", "`groups=` names replicates."
    ),
    Fault.NOISY_SAMPLES: _noisy_samples,
    Fault.UNEVEN_VARIANCE: lambda: _fewer_samples("Variances change with the covariates."),
    Fault.CARRIED_FORWARD: lambda: _fewer_samples("Some series are updated in the same rows only."),
    Fault.VOLATILITY: lambda: _fewer_samples("Variances change along the rows."),
    Fault.POPULATION: lambda count, differ: untransformed(
        f"An edge holds for the population that the {count:,} groups come from.",
        "Their correlations differ, so more groups would help more than longer ones." * differ,
        "testing with the groups as random effects",
        "Groups were treated as random effects on Fisher's z (DerSimonian and Laird, 1986), with an "
        "empirical Bayes prior on the variance between them.",
    ),
    Fault.FEW_GROUPS: lambda count: untransformed(
        f"With only {count} groups, an edge holds for these groups taken together. They are too few to show "
        "that it holds for others."
    ),
    Fault.FAR_TAIL: lambda factor: untransformed(
        "Copies with each series rotated in time still had too many small p-values.",
        f"So all were made less extreme, as if there were {1 - 1 / factor:.0%} fewer samples.",
        "dividing the log p-values by the statistic",
        f"Log p-values were divided by {factor:.2f}, which calibrated their tail on a copy of the data with "
        "each series circularly shifted.",
    ),
}


def words_for(finding: Finding) -> Words:
    """The finding's words, with its samples named and its parameters spelt as the reader would."""
    words = WORDS[finding.fault](**finding.figures)
    examples = [
        " with ".join(label if isinstance(label, str) else f"row {label}" for label in alike)
        for alike in finding.samples
    ]
    where = f"In the {finding.subject}: " * bool(finding.subject)
    return replace(
        words,
        seen=where + say(words.seen, samples=listed(examples)),
        remedy=say(words.remedy),
        method=words.method and where + say(words.method, samples=listed(examples)),
        name=words.name or finding.fault.value,
    )
