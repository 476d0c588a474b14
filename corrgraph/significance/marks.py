"""A quick look at every variable, for faults that too few have to show in a sample of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from corrgraph._base import Array, compiled_sums
from corrgraph._tail import tail_threshold
from corrgraph.scores.covariates import residualise
from corrgraph.scores.ranks import normal_scores

# Chances with which a Gaussian, independent variable is marked.
LEVELS = 10.0 ** -np.arange(3, 13)
FALSE_ALARM = 1e-4
SIGN = -(2**63)


class Marks(NamedTuple):
    """Numbers of variables that are unusual at each of `LEVELS`, and of those with many ties."""

    outlying: Array
    serial: Array
    tied: Array


@compiled_sums
def _measure(units: Array) -> tuple[Array, Array, Array]:
    """Each row's largest size, largest short-lag autocorrelation, and ties at its lowest or highest value."""
    count, n = units.shape
    largest, lagged, ties = np.empty(count, np.int64), np.empty(count), np.empty(count, np.int64)
    bits = units.view(np.int64)
    for i in range(count):
        # Floats of one sign order as their bits do, and integer maxima vectorise.
        high = low = at_high = at_low = 0
        for k in range(n):
            high, low = max(high, bits[i, k]), max(low, bits[i, k] ^ SIGN)
        for k in range(n):
            at_high += bits[i, k] == high
            at_low += bits[i, k] ^ SIGN == low
        # With half the squares of the ends this is von Neumann's ratio, which a short walk cannot hide from.
        first, second = units[i, 0] * units[i, 1] + (units[i, 0] ** 2 + units[i, n - 1] ** 2) / 2, 0.0
        for k in range(n - 2):
            first += units[i, k + 2] * units[i, k + 1]
            second += units[i, k + 2] * units[i, k]
        largest[i], lagged[i], ties[i] = max(high, low), max(abs(first), abs(second)), max(at_high, at_low)
    return largest.view(np.float64), lagged, ties


def mark(
    units: Array, present: Array | None, covariates: Array, values_of: Callable[[Array], Array]
) -> Marks:
    """Count the unusual variables among these unit vectors. `values_of` gives some rows as they came."""
    (peak, lagged, ties), lost = _measure(units), covariates.shape[1]
    n = units.shape[1] if present is None else int(present.sum(1).min())
    # Grubbs' test: a standardised value is a correlation with an indicator of its sample.
    outlying = peak[:, None] >= tail_threshold(np.log(LEVELS / n), n - lost) * np.sqrt(1 - 1 / n)
    bars = tail_threshold(np.log(LEVELS / 2), n - lost + 3)
    # Two neighbouring spikes look like autocorrelation, so ranks have the last word.
    suspects = np.flatnonzero(lagged >= bars[0])
    mask = None if present is None else present[suspects]
    scores, misfit = normal_scores(values_of(suspects), mask)
    residualise(scores, mask, covariates)
    serial = (_measure(scores)[1] * (1 - misfit) ** 2)[:, None] >= bars
    return Marks(outlying.sum(0), serial.sum(0), np.array((ties >= max(n / 4, 3)).sum()))


def too_many(counts: Array, n_variables: Array | int) -> bool:
    """Whether more variables are marked than chance explains.

    Correlated variables are marked together, so chance is given three times its due.
    """
    chances = special.bdtrc(counts - 1, n_variables, np.minimum(3 * LEVELS, 1))
    return bool((chances < FALSE_ALARM).any())
