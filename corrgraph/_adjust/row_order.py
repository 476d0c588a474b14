"""Whether the order of the rows matters: a series, samples sorted by kind, or neither.

Sorting makes the common factors smooth. In a series, what the factors leave is autocorrelated too.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from corrgraph._adjust.autocorrelation import LONGEST_LAG, NEGLIGIBLE, expected_products, lag_products
from corrgraph._adjust.examination import FALSE_ALARM, TESTED_VALUES, Examination, Rows, independent_variables
from corrgraph._adjust.guard import Check, Finding
from corrgraph._adjust.survey import LEVELS, too_many
from corrgraph._adjust.trends import shared_steps
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._scores.covariates import leading_factors, orthonormal_basis, residualise
from corrgraph._scores.groups import centre_groups
from corrgraph._scores.lattice import ANGLES, Runs, first_lag_likelihoods
from corrgraph._scores.matrix import split_gaps
from corrgraph._scores.ranks import normal_scores
from corrgraph._tail import tail_threshold

SHORTEST_SERIES = 8
MOST_FACTORS = 40
SUSPECTS = 256  # the most autocorrelated of all variables, which are looked at beside the sample
# Own memory under this would raise the rate of false edges by half at most (see `NEGLIGIBLE`), and may be
# what small factors leave. A filter would cost sorted samples far more.
SLIGHT = 0.1
# Rotated in time, independent series keep all of their mean squared correlation. Samples sorted into many
# equal kinds keep two thirds, and other sorted samples less.
KEPT = 0.8
NEARLY_SORTED = 0.9  # the autocorrelation of a variable that follows the key at 0.95

SORTED = Finding(
    "sorted",
    "row order",
    "keeping what the factors explain",
    "The rows seem sorted by kind of sample. Differences between the kinds count as correlation; "
    "`covariates=` removes them, and `ordered=True` treats the rows as a time series.",
    transforms=False,
)


@dataclass(frozen=True, eq=False)
class _Ranks:
    """Normal scores of some variables, without the covariates and each run's mean."""

    units: Floats
    present: Mask | None
    weights: Array  # ties line up by chance more often, so their autocorrelation counts for less

    @classmethod
    def of(cls, values: Array, present: Mask | None, covariates: Floats, runs: Runs) -> "_Ranks":
        units, tie_loss = normal_scores(values, present)
        centre_groups(units, present, runs.labels)
        residualise(units, present, covariates)
        return cls(units, present, (1 - tie_loss) ** 2)

    def without(self, basis: Floats) -> "_Ranks":
        residualise(units := self.units.copy(), self.present, basis)
        return _Ranks(units, self.present, self.weights)


@dataclass(frozen=True, eq=False)
class Sequence:
    """Rows whose order matters."""

    runs: Runs
    sets: list[tuple[_Ranks, int]]  # the sample, then suspects; each with the number that they stand for
    shared: bool  # whether trends and cycles that the variables share are to be removed
    steps: Indices  # the rows of shared steps to remove
    factors: Array | None = None  # smooth from sorting alone, and so no evidence of memory


def _excess(ranks: _Ranks, removed: Floats, runs: Runs, longest: int) -> tuple[Array, Array]:
    """Autocorrelations less those of white noise, and their standard errors."""
    n, lags = len(runs.labels), np.arange(1, longest + 1)
    products = lag_products(ranks.units, runs, longest) - expected_products(removed, runs, longest)
    pairs = np.maximum(runs.sizes[:, None] - lags, 0).sum(0)
    errors = np.sqrt(pairs / n / max(n - len(runs.sizes) - removed.shape[1], 1))
    return products * ranks.units.any(1, keepdims=True), errors


def _count_unusual(ranks: _Ranks, removed: Floats, runs: Runs) -> Array:
    """How many variables are autocorrelated, at lag 1 or 2, at each of `LEVELS`."""
    products, errors = _excess(ranks, removed, runs, min(2, int(runs.sizes.max()) - 1))
    n = len(runs.labels)
    if len(runs.sizes) == 1:  # von Neumann's ratio
        products[:, 0] += (ranks.units[:, [0, -1]] ** 2).mean(1) - 1 / n
    bars = tail_threshold(np.log(LEVELS / 2), max(errors[0] ** -2, 4) + 2)
    return ((np.abs(products).max(1) * ranks.weights)[:, None] >= bars).sum(0)


def _has_memory(
    exam: Examination,
    test: str,
    sets: list[tuple[_Ranks, int]],
    removed: Floats,
    runs: Runs,
    longest: int,
    least: float,
) -> bool:
    """Whether the sample shares an autocorrelation of at least `least`, or many variables have their own."""
    sample = sets[0][0]
    products, errors = _excess(sample, removed, runs, longest)
    worth = independent_variables(sample.units, max(exam.n - len(runs.sizes) - removed.shape[1], 2))
    limits = -special.ndtri(FALSE_ALARM / 2 / np.arange(1, longest + 1) ** 2) * errors / np.sqrt(worth)
    sizes, limits = np.abs(products.mean(0)), np.maximum(limits, least)
    lag = int(np.argmax(sizes / limits))
    counts = np.array([_count_unusual(ranks, removed, runs) for ranks, _ in sets])
    return exam.any_of(
        Check("row order", f"mean autocorrelation at lag {lag + 1}{test}", sizes[lag], limits[lag]),
        too_many("row order", f"autocorrelated variables{test}", counts, np.array([[n] for _, n in sets])),
    )


def _longest_lag(runs: Runs) -> int:
    return min(len(runs.labels) // 2, int(np.median(runs.sizes)) - 1, LONGEST_LAG)


def _suspects(exam: Examination, runs: Runs) -> list[tuple[_Ranks, int]]:
    """Each set's most autocorrelated variables, and the number that they were chosen from."""
    sets, autocorrelation = [], exam.survey.autocorrelation
    bar = tail_threshold(np.log(LEVELS[1]), exam.n)
    for side in np.unique(exam.survey_sides):
        members = np.flatnonzero(exam.survey_sides == side)
        unusual = members[autocorrelation[members] >= bar]
        chosen = unusual[np.argsort(-autocorrelation[unusual], kind="stable")[:SUSPECTS]]
        sets.append((_Ranks.of(*split_gaps(exam.values_of(chosen)), exam.covariates, runs), len(members)))
    return sets


def _sorting_keys(exam: Examination) -> Array:
    """The few variables, as columns, that are exactly sorted where chance would not sort them."""
    survey = exam.survey
    log_ways = special.gammaln(survey.n_samples + 1) - special.gammaln(survey.ties + 1)
    log_ways -= np.where(survey.ties > 1, special.gammaln(survey.n_samples - survey.ties + 1), 0)
    keys = np.flatnonzero(survey.monotone & (log_ways > np.log(len(log_ways) / FALSE_ALARM)))
    if np.median(survey.autocorrelation) > NEARLY_SORTED:  # among many rising curves, a few never fall
        keys = keys[:0]
    keys = keys[: 0 if len(keys) > min(max(len(log_ways) // 10, 1), 5) else None]
    return normal_scores(*split_gaps(exam.values_of(keys)))[0].T


def _typical_memory(ranks: _Ranks, removed: Floats, runs: Runs) -> float:
    some = slice(300)
    present = None if ranks.present is None else ranks.present[some]
    best = first_lag_likelihoods(ranks.units[some], present, runs, removed).argmax(1)
    return float(np.sin(np.median(ANGLES[best])))


def _is_shared(exam: Examination, units: Floats, dof: int) -> bool:
    """Whether the variables are smooth in the same places. If not, rotating each in time costs no links."""

    def excess(rows: Array) -> float:
        """The mean squared correlation beyond that of noise."""
        some = rows[: TESTED_VALUES // len(rows.T) * 4 + 64].astype(np.float32)
        scatter, count = some @ some.T if len(some) < exam.n else some.T @ some, some.any(1).sum()
        return float(((scatter**2).sum() - count) / max(count * (count - 1), 1) * dof - 1)

    shifts = np.random.default_rng(0).integers(exam.n, size=(len(units), 1))
    own = excess(np.take_along_axis(units, (np.arange(exam.n) + shifts) % exam.n, 1))
    share = own / max(excess(units), own, 1e-9) if own > 2 * SLIGHT**2 else 0
    return not exam.any_of(Check("row order", "share of the links that rotating in time keeps", share, KEPT))


def examine_order(exam: Examination, runs: Runs) -> Sequence | None:
    """Decide what the order of the rows within `runs` calls for."""
    covariates, none = exam.covariates, np.zeros(0, int)
    dof = exam.n - len(runs.sizes) - covariates.shape[1]
    longest = _longest_lag(runs)
    if exam.rows is Rows.UNORDERED or dof < SHORTEST_SERIES - 1 or longest < 1:
        return None
    sample = _Ranks.of(exam.scores.values, exam.scores.present, covariates, runs)
    sets = [(sample, len(sample.units)), *_suspects(exam, runs)]
    smooth = _has_memory(exam, "", sets, covariates, runs, longest, NEGLIGIBLE)
    dated = exam.rows in (Rows.DATED, Rows.SERIES) or len(runs.sizes) > 1
    keys = np.zeros((exam.n, 0)) if dated else _sorting_keys(exam)
    count = min(max(dof // 6, 1), MOST_FACTORS, len(sample.units) // 4)
    factors = orthonormal_basis(np.column_stack([covariates, keys, leading_factors(sample.units, count)]))
    rests = [(ranks.without(factors), total) for ranks, total in sets]
    least = NEGLIGIBLE if dated else SLIGHT
    own = _has_memory(exam, " beyond the factors", rests, factors, runs, min(longest, 2), least)
    if not (smooth or own or exam.rows is Rows.SERIES):
        return None
    steps = none
    if exam.rows is not Rows.NAMED and len(runs.sizes) == 1 and exam.n >= 2 * SHORTEST_SERIES:
        steps, check = shared_steps(sample.units)
        exam.any_of(check)
    if dated:
        return Sequence(runs, sets, True, steps)
    if exam.rows is Rows.UNLABELLED and not (len(steps) or keys.shape[1]):
        return Sequence(runs, sets, True, none)
    if own and abs(_typical_memory(rests[0][0], factors, runs)) > 2 * SLIGHT:
        return Sequence(runs, sets, exam.rows is Rows.UNLABELLED, none)
    if smooth and not _is_shared(exam, sample.units, dof):
        return Sequence(runs, sets, False, none)
    if smooth:
        exam.findings.append(SORTED)
    return Sequence(runs, sets, False, none, factors) if own else None


def memory_is_left(exam: Examination, sequence: Sequence) -> bool:
    """Whether there is memory apart from the trends, cycles and steps that were removed."""
    if exam.removed.shape[1] == exam.covariates.shape[1]:
        return True
    runs = sequence.runs
    # The sample is ranked again, since the ranks of a cycle plus noise are not the cycle plus noise.
    sample = _Ranks.of(exam.scores.units, exam.scores.present, exam.removed, runs)
    suspects = [(ranks.without(exam.removed), total) for ranks, total in sequence.sets[1:]]
    sets = [(sample, len(sample.units)), *suspects]
    return _has_memory(exam, " beyond the trends", sets, exam.removed, runs, _longest_lag(runs), NEGLIGIBLE)


def memory_is_hidden(exam: Examination, runs: Runs) -> bool:
    """Whether the ranked innovations have memory. Spikes dominate a first fit, and can hide that
    of the rest."""
    scores = exam.scores
    sets = [(_Ranks(scores.units, scores.present, (1 - scores.tie_loss) ** 2), len(scores.units))]
    return _has_memory(
        exam, " after filtering", sets, exam.removed, runs, min(_longest_lag(runs), 3), NEGLIGIBLE
    )
