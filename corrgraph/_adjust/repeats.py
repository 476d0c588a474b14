"""Undeclared subjects, found from the traits that all rows of a subject repeat.

Two such traits have only as many independent values as there are subjects. The search for related samples
does not see that, since a minority of variables that agree on some rows looks like a module.
"""

import numpy as np
from scipy import special, stats

from corrgraph._adjust.examination import by_content
from corrgraph._adjust.factor_model import JUDGED
from corrgraph._base import Floats, Indices
from corrgraph._scores.units import standardise
from corrgraph._workers import ONE_THREAD, Workers

# A trait must tell so many subjects apart. Coarser variables repeat by true links too, as haplotypes do.
FEWEST_SUBJECTS = 6
FEWEST_TRAITS = 3
PROBED = 64  # rows for which a partner is sought
STRAY = 0.01  # the number of those that get one by chance
MOSTLY = 0.9  # of the partners share a trait; the rest may be strays
ALIKE = 0.5  # variables that correlate more on average may follow one rounded cause, such as depth
MEMORY = 0.25  # with more autocorrelation they are series that were carried forward


def _readings(values: Floats) -> Floats:
    """NaN replaces gaps, zeros and floors. They go together in shallow samples, and in those of one kind."""
    return np.where((values != 0) & (values > values.min(1, keepdims=True)), values, np.nan)


def _chance_of_repeat(values: Floats) -> Floats:
    """For each variable, the share of the pairs of rows that have one reading."""
    ordered, n = np.sort(_readings(values), axis=1), values.shape[1]
    starts = np.maximum.accumulate(np.arange(n) * (np.diff(ordered, prepend=np.nan) != 0), axis=1)
    return (np.arange(n) - starts).sum(1) / special.comb(n, 2)


def _repeat_low_values(ranks: Indices) -> bool:
    """Whether the single values lie above the repeated ones, as counts do over zeros that moved by batch."""
    is_single = np.array([np.bincount(own)[own] == 1 for own in ranks])
    high = np.nanquantile(np.where(is_single, np.nan, ranks), MOSTLY, axis=1, keepdims=True)
    return bool((is_single & (ranks > high)).sum() > MOSTLY * is_single.sum() + 1)


def find_subjects(values: Floats, workers: Workers = ONE_THREAD) -> Indices | None:
    """A number for each sample's subject, or None. `values` has a row for each variable, and zero in gaps."""
    chances, n = workers.by_rows(_chance_of_repeat, values), values.shape[1]
    fine = np.flatnonzero((chances > FEWEST_SUBJECTS / n**2) & (chances < 1 / FEWEST_SUBJECTS))
    if len(fine := fine[np.argsort(-chances[fine], kind="stable")[:JUDGED]]) < FEWEST_TRAITS:
        return None
    rows, readings = by_content(values[fine])[:: n // PROBED + 1], _readings(values[fine])
    agreements = np.add.reduce([own[rows, None] == own for own in readings], dtype=np.int16)
    agreements[np.arange(len(rows)), rows] = 0
    has_partner = special.pdtrc(agreements.max(1) - 1, chances[fine].sum()) < STRAY / agreements.size
    if has_partner.sum() < FEWEST_SUBJECTS:
        return None
    rows, partners = rows[has_partner], agreements.argmax(1)[has_partner]
    shares = (values[fine][:, rows] == values[fine][:, partners]).mean(1)
    shares *= np.isfinite(readings[:, rows]).mean(1) > 0.5
    steadiest = fine[shares >= max(np.sort(shares)[-FEWEST_TRAITS], MOSTLY)]
    traits = stats.rankdata(values[steadiest], "dense", axis=1)
    if (count := len(traits := traits[traits.max(1) >= FEWEST_SUBJECTS])) < FEWEST_TRAITS:
        return None
    _, firsts, subjects = np.unique(traits, axis=1, return_index=True, return_inverse=True)
    firsts, subjects = np.unique(firsts[subjects], return_inverse=True)  # numbered as they come
    standardise(units := traits[:, firsts].astype(float, order="C"))
    are_alike = np.abs(units @ units.T)[np.triu_indices(count, 1)].mean() > ALIKE
    are_series = np.vecdot(units[:, 1:], units[:, :-1]).mean() > MEMORY
    return None if are_alike or are_series or _repeat_low_values(traits) else subjects
