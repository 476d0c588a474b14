"""How the rows depend on each other. It is decided once, before any guard acts, and every step reads it.

Dates make a series. Without them only the values have a say, and not the rows' names. Sorting makes common
factors smooth, but leaves neighbours interchangeable. In a series, each row lies between its neighbours.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import partial

import numpy as np
from scipy import fft, special

from corrgraph._adjust.examination import FALSE_ALARM, LEVELS, Z_LIMIT, Examination, Ranks, Rows, Structure
from corrgraph._adjust.factor_model import JUDGED, factor_model, independent_variables, outside_modules
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.relatedness import Kinship, are_interpolated, find_kinship, with_loose_links
from corrgraph._adjust.repeats import find_subjects
from corrgraph._base import Array, Floats, Indices
from corrgraph._scores.covariates import leading_factors, orthonormal_basis
from corrgraph._scores.groups import group_means, remove_group_means
from corrgraph._scores.lattice import LONGEST_LAG, NEGLIGIBLE, Runs, expected_products, lag_products
from corrgraph._scores.matrix import split_gaps
from corrgraph._scores.ranks import normal_quantiles, normal_scores
from corrgraph._scores.units import medians, smaller_gram, standardise, unit_rows
from corrgraph._tail import tail_threshold

SHORTEST_SERIES = 8
MOST_FACTORS = 40
ROTATED_VALUES = 320_000  # so many scores show the mean squared correlation well
SUSPECTS = 256  # so many of the most autocorrelated variables are examined beside the sample
# A smaller correlation at lag 1 raises the rate of false edges by half at most (see `NEGLIGIBLE`), and may be
# what small factors leave. A filter would cost sorted samples far more.
SLIGHT = 0.1
# Rotated in time, independent series keep all of their mean squared correlation. Samples sorted into many
# equal kinds keep two thirds, other sorted samples less, and those sorted by one factor under a third.
KEPT, KEPT_BY_A_TREND = 0.8, 1 / 3
SYNCHRONOUS = 1.45  # variables jump together if their steps vary this much more than by chance
CLUSTERED = 0.75  # the smoothest variables of samples in a dendrogram's order reach a betweenness of 0.74
RUNS_VARIANCE = 16 / 90  # of the number of turning points in noise, for each row (Bienaymé)
CURVES = 0.9  # real samples reach a betweenness of 0.6 over long stretches, however they are sorted
FEWEST_FOR_PLAINNESS = 100  # variables; fewer cannot show it
EMPTIED = 20  # a frequency is empty with so many times less power than usual; chance gives far less
PINNED = 2.5  # among 20 rows, one table in 190 has its two quietest at the ends, and seldom by so much
SHORTEST_CYCLE = 4  # rows; shorter ones are designs, such as tumour and normal in turn
NEARLY_SORTED = 0.9  # the autocorrelation of a variable that correlates at 0.95 with a sorted one
FEWEST_FOR_HIGH_PASS = 16  # variables; fewer cannot show an empty frequency
MOST_BLOCKS = 4  # with more repeats than this, a pattern along the rows is a season
SCATTERED = 0.7  # with more groups per row than this, the rows count as one sequence with a few repeats

Sets = list[tuple[Ranks, int]]  # of variables, each with the number that it was chosen from


class Order(Enum):
    """What the values show of the order of the rows."""

    NONE = auto()
    SORTED = auto()  # by kind of sample
    SMOOTH = auto()  # a series, unless adjacent rows are replicates
    SERIES = auto()


def _excess(ranks: Ranks, longest: int) -> tuple[Array, Array]:
    """Autocorrelations less those of white noise, and their standard errors, up to this lag at most."""
    runs, n = ranks.runs, len(ranks.runs.labels)
    longest = min(longest, n // 2, runs.usual_size - 1)
    products = lag_products(ranks.units, runs, longest) - expected_products(ranks.removed, runs, longest)
    return products * ranks.units.any(1, keepdims=True), np.sqrt(runs.pairs(longest) / n / max(ranks.dof, 1))


def _count_unusual(ranks: Ranks) -> Array:
    """How many variables are autocorrelated, at lag 1 or 2, at each of `LEVELS`."""
    products, errors = _excess(ranks, 2)
    if len(ranks.runs.sizes) == 1:  # von Neumann's ratio
        products[:, 0] += (ranks.units[:, [0, -1]] ** 2).mean(1) - 1 / len(ranks.runs.labels)
    bars = tail_threshold(np.log(LEVELS / 2), max(errors[0] ** -2, 4) + 2)
    return ((np.abs(products).max(1) * ranks.weights)[:, None] >= bars).sum(0)


def has_memory(exam: Examination, test: str, sets: Sets, longest: int, least: float = NEGLIGIBLE) -> bool:
    """Whether the first set shares an autocorrelation of at least `least`, or many in any have their own."""
    products, errors = _excess(sample := sets[0][0], longest)
    errors /= np.sqrt(independent_variables(sample.units, max(sample.dof, 2), exam.workers))
    limits = np.maximum(-special.ndtri(FALSE_ALARM / 2 / np.arange(1, len(errors) + 1) ** 2) * errors, least)
    lag = int(np.argmax((sizes := np.abs(products.mean(0))) / limits))
    shared = exam.check(f"mean autocorrelation at lag {lag + 1}{test}", sizes[lag], limits[lag])
    counts = [(_count_unusual(ranks), total) for ranks, total in sets]
    return exam.too_many(f"autocorrelated variables{test}", counts) or shared


def _suspects(exam: Examination, runs: Runs, keys: Indices) -> Iterator[tuple[Ranks, int]]:
    """The most autocorrelated variables of each side, but for the `keys` that the rows were sorted by."""
    autocorrelation, bar = exam.survey.autocorrelation, tail_threshold(np.log(LEVELS[1]), exam.n)
    for side in np.unique(exam.sides):
        unusual = np.flatnonzero((members := exam.survey_sides == side) & (autocorrelation >= bar))
        unusual = np.setdiff1d(unusual, keys)
        chosen = unusual[np.argsort(-autocorrelation[unusual], kind="stable")[:SUSPECTS]]
        yield Ranks.of(exam, *split_gaps(exam.values_of(chosen)), runs), int(members.sum())


def _sorting_keys(exam: Examination) -> Indices:
    """The few variables that are exactly sorted where chance would not sort them."""
    survey = exam.survey
    keys, n_variables = np.flatnonzero(survey.monotone), len(survey.nodes)
    n, ties = survey.n_samples[keys], survey.ties[keys]
    log_orders = special.gammaln(n + 1) - special.gammaln(ties + 1)
    log_orders -= (ties > 1) * special.gammaln(n - ties + 1)
    keys = keys[log_orders > np.log(n_variables / FALSE_ALARM)]
    many = len(keys) > np.clip(n_variables // 10, 1, 5)
    # Among many rising curves, a few never fall.
    are_curves = many or (len(keys) and np.median(survey.autocorrelation) > NEARLY_SORTED)
    return keys[:0] if are_curves else keys


def _are_smooth_apart(exam: Examination, units: Floats, dof: int) -> bool:
    """Whether the variables are smooth independently, so that shifting each in time keeps most links."""
    units = units[units.any(1)][: ROTATED_VALUES // exam.n + 64].astype(np.float32)
    if (count := len(units)) < 2:
        return True

    def excess(squares: float, of_itself: float) -> float:
        """The mean squared correlation beyond that of noise."""
        return (squares - of_itself) / (count * (count - 1)) * dof - 1

    powers = np.abs(fft.fft(units)) ** 2 / exam.n
    own = excess(float((powers.sum(0) ** 2).sum()), float((powers**2).sum()))  # the mean over all rotations
    unrotated = excess(float((smaller_gram(units) ** 2).sum()), count)
    share = own / max(unrotated, own) if own > 2 * SLIGHT**2 else 0
    # Where one kind of sample follows another, the variables take their large steps in the same rows.
    steps = np.diff(units) ** 2
    steps /= np.maximum(steps.sum(1, keepdims=True), 1e-12)
    limit = KEPT if steps.sum(0).var() > SYNCHRONOUS * steps.var(1).sum() else KEPT_BY_A_TREND
    return exam.check("share of the links that rotating in time keeps", share, limit)


def _betweenness(units: Floats, runs: Runs, lag: int = 1, focus: int = 1) -> tuple[float, float]:
    """The share of rows that are nearer to both neighbours than those are to each other, and its error.

    It is a third for interchangeable rows, and at most a half where one kind of sample follows another.
    With a `focus` of 1 all variables count alike, and with 2 the smoothest count most.
    """
    rows, labels = units.take(runs.order, axis=1).astype(np.float32), runs.labels[runs.order]
    steps, strides = (np.square(rows[:, k:] - rows[:, :-k]) for k in (lag, 2 * lag))
    # White variables would drown the small steps of walks. Weights from the steps alone would shorten those.
    weights = 1 / np.maximum(steps.sum(1) + strides.sum(1), 1e-6) ** focus
    # A false edge takes two smooth variables, so none counts more than the second.
    weights = weights.clip(max=np.sort(weights)[-2:].min(initial=np.inf))
    steps, strides = weights @ steps, weights @ strides
    between = (strides > np.maximum(steps[lag:], steps[:-lag]))[labels[2 * lag :] == labels[: -2 * lag]]
    count = max(len(between), 1)
    return between.sum() / count, 0.5 / np.sqrt(count)


def _lie_between(
    exam: Examination,
    what: str,
    runs: Runs,
    *versions: Floats,
    least: float = 0,
    foci: tuple[int, ...] = (1,),
) -> bool:
    share, error = max(_betweenness(units, runs, focus=focus) for units in versions for focus in foci)
    limit = max(0.5 + 2 * error, least)
    return exam.check(f"share of {what} between their neighbours", share, limit)


def _wander(exam: Examination, suspects: Ranks, total: int) -> bool:
    """Whether a few variables are walks, and do not merely follow what the samples were sorted by.

    Too few cannot place a row between its neighbours. But by itself, a walk lies between them in half of the
    rows, and noise around a curve in a third.
    """
    runs, bar = suspects.runs, tail_threshold(np.log(LEVELS[0] / total), exam.n)
    rows = suspects.units[_excess(suspects, 1)[0][:, 0] > bar]
    steps = np.diff(rows[(rows @ normal_quantiles(exam.n)) ** 2 < NEARLY_SORTED])  # those have little noise
    if len(rows) < 2 or not len(steps) or len(runs.sizes) > 1:
        return False
    share = float(np.mean(steps[:, 1:] * steps[:, :-1] > 0))
    error = np.sqrt(RUNS_VARIANCE / exam.n / independent_variables(unit_rows(steps), exam.n))
    limit = max(1 / 3 + 3 * error, (1 / 3 + 1 / 2) / 2)
    return exam.check("share of the suspects' values between their neighbours", share, limit)


def _changes(sample: Ranks, lag: int) -> Floats:
    """Differences between rows at this lag, no two of which share a row. They have no smooth part."""
    rows, labels = sample.units.take(sample.runs.order, axis=1), np.sort(sample.runs.labels)
    chosen = (np.arange(len(labels) - lag) // lag % 2 == 0) & (labels[lag:] == labels[:-lag])
    return (rows[:, lag:] - rows[:, :-lag])[:, chosen]


def _outside_modules(sample: Ranks) -> Floats:
    """The variables outside modules, judged by changes from row to row so that a trend is no module."""
    return sample.units[outside_modules(_changes(sample, 1))]


def _is_time_course(exam: Examination, sample: Ranks) -> bool:
    """Whether most variables follow curves, a trend or a cycle under their noise.

    One trend looks like samples that were sorted by a factor, and a cycle like a regular design. Those are
    taken for time only in data that is otherwise plain.
    """
    products, runs = _excess(sample, LONGEST_LAG)[0], sample.runs
    lag = int(np.argmax(products.mean(0)))
    if np.median(products[:, lag]) < SLIGHT / 2:
        return False
    is_cycle = lag + 1 >= SHORTEST_CYCLE and np.median(products[:, lag] - products[:, 0]) > 2 * SLIGHT
    changes, far = _changes(sample, lag + 1 if is_cycle else 1), max(runs.usual_size // 8, 2)
    if not is_cycle:
        if exam.check("share of rows between far ones", _betweenness(sample.units, runs, far)[0], CURVES):
            return True
        if _betweenness(_outside_modules(sample), runs, far)[0] < (0.5 + CURVES) / 2:
            return False
    if len(changes) < FEWEST_FOR_PLAINNESS:
        return True
    return exam.check("plainness of the changes", factor_model(changes).plainness, 0.9)


def _is_high_passed(exam: Examination, runs: Runs) -> bool:
    """Test for a high-pass filter, which leaves next to no autocorrelation.

    It empties the slowest frequency or, if it ran both ways, pins the first and last rows to zero.
    """
    units = exam.scores.units[exam.scores.smooth()[:JUDGED]].astype(np.float32)
    if len(runs.sizes) > 1 or len(units) < FEWEST_FOR_HIGH_PASS:
        return False
    rows, waves = medians((units**2).T), medians((np.abs(fft.rfft(units)[:, 1:]) ** 2).T)
    quiet, ends = np.quantile(rows[1:-1], 0.02, method="lower"), max(rows[0], rows[-1], 1e-12)
    pinned = exam.check("power of a quiet row over that of both ends", quiet / ends, PINNED)
    emptied = np.median(waves) / max(waves[0], 1e-12)
    return exam.check("usual power over that of the slowest frequency", emptied, EMPTIED) or pinned


def _examine_order(exam: Examination, sample: Ranks) -> Order:
    """Test the order of the rows within their runs."""
    runs, dof, dated = sample.runs, sample.dof, exam.rows is not Rows.UNDATED
    if exam.rows is Rows.UNORDERED or dof < SHORTEST_SERIES - 1 or runs.usual_size < 2:
        return Order.NONE
    keys = np.zeros(0, np.intp) if dated else _sorting_keys(exam)
    sets = [(sample, len(sample.units)), *_suspects(exam, runs, keys)]

    def beyond_factors() -> bool:
        leading = leading_factors(sample.units, min(max(dof // 6, 1), MOST_FACTORS, len(sample.units) // 4))
        sorted_by = normal_scores(*split_gaps(exam.values_of(keys)))[0].T
        factors = orthonormal_basis(np.column_stack([exam.covariates, sorted_by, leading]))
        rests = [(ranks.without(factors), total) for ranks, total in sets]
        return has_memory(exam, " beyond the factors", rests, 2, NEGLIGIBLE if dated else SLIGHT)

    own, smooth, high_passed = exam.at_once(
        beyond_factors, lambda: has_memory(exam, "", sets, LONGEST_LAG), lambda: _is_high_passed(exam, runs)
    )
    if high_passed or exam.rows is Rows.SERIES:
        return Order.SERIES
    if not (smooth or own):
        return Order.NONE
    if dated or _lie_between(exam, "rows", runs, sample.units, outside := _outside_modules(sample)):
        return Order.SERIES
    is_sorted = smooth and _excess(sample, 1)[0].mean() > NEGLIGIBLE / 2
    smoothest, least = [ranks.units for ranks, _ in sets[1:]], CLUSTERED * (is_sorted and not own)
    if (
        _lie_between(exam, "rows of the suspects", runs, *smoothest, least=least, foci=(1, 2))
        or (not is_sorted and any(_wander(exam, *suspects) for suspects in sets[1:]))
        or (smooth and _are_smooth_apart(exam, outside, dof))
        or (smooth and not len(keys) and _is_time_course(exam, sample))
    ):
        return Order.SMOOTH
    if is_sorted and exam.covariates.shape[1]:  # one such as time takes away the curves that show a series
        bare = replace(exam, covariates=exam.covariates[:, :0])
        order = _examine_order(bare, Ranks.of(bare, exam.scores.values, exam.scores.present, runs))
        return Order.SORTED if order is Order.NONE else order
    return Order.SORTED if is_sorted else Order.NONE


def _is_ordered(exam: Examination, order: Order, replicated: bool = False) -> bool:
    """Whether the order of the rows matters. With `replicated`, many neighbours are replicates."""
    if order is Order.SORTED or (order is Order.SMOOTH and replicated):
        exam.report(Fault.SORTED)
        return False
    return order is not Order.NONE


def _groups_form_series(exam: Examination, groups: Indices) -> bool:
    """Whether the means of short groups are a series, as those of a day's replicates may be."""
    means = group_means(exam.filled(), groups)
    if exam.rows is Rows.UNORDERED or (count := means.shape[1]) < SHORTEST_SERIES or not len(means):
        return False
    standardise(means)
    size = abs(np.einsum("ij,ij->i", means[:, 1:], means[:, :-1]).mean() + 1 / count)
    limit = max(Z_LIMIT / np.sqrt(count * independent_variables(means, count - 1)), NEGLIGIBLE)
    return exam.check("mean autocorrelation of the groups' means", size, limit) and (
        exam.rows is not Rows.UNDATED or _lie_between(exam, "groups", Runs(np.zeros(count, int)), means)
    )


def _with_groups(exam: Examination, groups: Indices, whole: Runs) -> Structure:
    recordings = (runs := Runs(groups)).are_long
    if recordings:  # unless a set's variables are constant within them, as a subject's traits are
        varies = remove_group_means(exam.scores.units.copy(), exam.scores.present, groups)
        recordings = all(varies[exam.sides == side].mean() > 0.5 for side in np.unique(exam.sides))
    elif groups.max() >= SCATTERED * exam.n:
        runs = whole
    ranks = Ranks.of(exam, exam.scores.values, exam.scores.present, runs)
    ordered = _is_ordered(exam, _examine_order(exam, ranks))
    return Structure(runs, ordered, groups, recordings, not recordings and _groups_form_series(exam, groups))


def _are_blocks(exam: Examination, kinship: Kinship) -> bool:
    """Whether the replicates may come block after block. Seasons repeat more often, and less exactly."""
    repeats, copied = np.bincount(kinship.sets)[kinship.sets], np.median(kinship.copies.sum(1)) > 0
    few = 1 < np.median(repeats) <= MOST_BLOCKS
    return bool(kinship.are_replicates and (copied or few) and exam.rows is Rows.UNDATED)


def _undeclared_subjects(exam: Examination, ranks: Ranks) -> Indices | None:
    """The subjects that some variables show, unless whole rows repeat or the rest are a series."""
    if "groups" in exam.request.skip or exam.rows is Rows.SERIES:
        return None
    with_ties = exam.scores.values[ranks.weights < 1 - 1e-12]
    subjects = find_subjects(with_ties, exam.workers)
    if subjects is None:
        return None
    within = Ranks.of(exam, exam.scores.values, exam.scores.present, Runs(subjects))
    are_plain = within.units.any() and _examine_order(exam, within) in (Order.NONE, Order.SORTED)
    return subjects if are_plain else None


def decide_structure(exam: Examination) -> Structure:
    whole = Runs(np.zeros(exam.n, int))
    if exam.groups is not None:
        return _with_groups(exam, exam.groups, whole)
    ranks = Ranks.of(exam, exam.scores.values, exam.scores.present, whole)
    kinship, order = exam.at_once(partial(find_kinship, exam, ranks), partial(_examine_order, exam, ranks))
    if kinship is None:
        return Structure(whole, _is_ordered(exam, order))
    if (subjects := _undeclared_subjects(exam, ranks)) is not None:
        return Structure(whole, False, subjects)
    # Replicates in adjacent rows would be mistaken for autocorrelation, and those in blocks for seasons.
    together = int(np.count_nonzero(np.diff(kinship.sets) == 0)) > (1 - SCATTERED) * exam.n / 2
    together = together and not exam.has_own_times
    together = together and not _lie_between(exam, "rows", whole, ranks.units, _outside_modules(ranks))
    if together and kinship.are_replicates and _groups_form_series(exam, kinship.sets):
        is_carried_forward = len(exam.scores.held()) > len(ranks.units) / 2  # as prices are over weekends
        return Structure(whole, True) if is_carried_forward else _with_groups(exam, kinship.sets, whole)
    in_blocks = order is Order.SMOOTH and not together and _are_blocks(exam, kinship)
    ordered = not (in_blocks or are_interpolated(exam)) and _is_ordered(exam, order, replicated=together)
    kinship = kinship.distant_copies() if ordered else with_loose_links(exam, ranks, kinship)
    return Structure(whole, ordered, kinship=kinship if kinship.links.nnz else None)
