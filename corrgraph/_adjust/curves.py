"""Effects of continuous covariates that are no straight line.

A bounded value flattens out at both ends of age, and a hormone may peak in the middle. What a line leaves of
such curves is shared by all the variables that have them, and would link them.
"""

from collections.abc import Callable
from itertools import chain, islice

import numpy as np
from scipy import special

from corrgraph._adjust.examination import LEVELS, Examination
from corrgraph._adjust.factor_model import JUDGED, independent_variables
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.regression import CHANCE
from corrgraph._adjust.trends import EXCESS
from corrgraph._base import Floats, Indices
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.groups import group_means
from corrgraph._scores.lattice import NEGLIGIBLE, common_reflection, innovations
from corrgraph._scores.ranks import ranks
from corrgraph._scores.units import standardise

HIGHEST_DEGREE = 8
SETS_TO_A_TERM, MOST_TERMS = 5, 40  # of independent samples or subjects, so that most are left
MOST_TRIED = 300  # terms at a time; powers come before products and bent lines
KNOTS = (0.5, 0.3, 0.7, 0.1, 0.9)  # quantiles at which a line may bend, as the use of heating does
FURTHER = 0.1  # the chance of taking another term without need, once there is a curve


def _sandwich_variances(units: Floats, terms: Floats, sets: Indices | None) -> Floats:
    """Of each variable's product with each term. They allow for noisy samples and related ones."""
    if sets is None:
        variances = units**2 @ (terms**2).T
    else:
        sums = (group_means(units * term, sets) * np.bincount(sets) for term in terms)
        variances = np.transpose([(own**2).sum(1) for own in sums])
    return np.maximum(variances, 1e-300)


def _chances(squares: Floats, weights: Floats, worth: float, n: int) -> Floats:
    """For each term, the chance that all variables, or some, have such large squared z-scores.

    Two with the score z shift their correlation's by z^2 / sqrt(n), so a large study ignores faint curves.
    """
    least, means = np.sqrt(NEGLIGIBLE * n), weights @ squares
    of_all = np.where(means > max(EXCESS, least), special.chdtrc(worth, means * worth), 1)
    bars = np.maximum(EXCESS * special.chdtri(1, LEVELS), least)
    counts = np.ceil([weights @ (squares >= bar) * worth for bar in bars])
    of_some = special.bdtrc(counts - 1, int(worth) + 1, LEVELS[:, None]).min(0) * len(LEVELS)
    return np.minimum(of_all, of_some)


def _whitener(exam: Examination, units: Floats) -> Callable[[Floats], Floats]:
    """In a series, the typical variable's filter. Without it, any two slow curves would seem related."""
    if not exam.structure.is_series:
        return lambda rows: rows
    runs, nothing = exam.structure.runs, exam.removed[:, :0]
    typical = common_reflection(units[:JUDGED], None, runs, exam.removed)
    return lambda rows: innovations(rows, None, runs, nothing, typical)


def examine_curves(exam: Examination) -> None:
    """Remove powers and products of the covariates, the strongest first, while any holds too much variance.

    They are those of ranks, so that no term rests on one far sample. Bent lines are tried too.
    """
    continuous = [column for column in exam.given.T if len(np.unique(column)) > 2]
    if not continuous or not len(units := exam.filled()):
        return
    structure, whitened = exam.structure, _whitener(exam, units)
    uniform = ranks(np.array(continuous), None) * 2 / exam.n
    powers = ((power, own**power) for power in range(1, HIGHEST_DEGREE + 1) for own in uniform)
    products = ((2, own * other) for other in exam.given.T for own in uniform)
    hinges = ((2, np.maximum(own, np.quantile(own, knot))) for knot in KNOTS for own in continuous)
    tried = [*islice(chain(powers, products, hinges), MOST_TRIED)]  # each with its degree
    sets = None if structure.recordings else structure.groups
    sets = structure.kinship.sets if structure.kinship else sets
    units, known, curves = whitened(units), exam.removed, exam.removed[:, :0]
    if structure.is_series:
        residualise(units, None, known := orthonormal_basis(whitened(known.T).T))
    n_sets = exam.n if sets is None else sets.max() + 1
    bends = np.zeros(len(units))  # further terms are best seen in the variables that followed the first
    for count in range(min((n_sets - known.shape[1]) // SETS_TO_A_TERM, MOST_TERMS)):
        standardise(terms := whitened(np.array([term for _, term in tried[:MOST_TRIED]])))
        residualise(terms, None, known)
        weights = bends / bends.sum() if count else np.full(len(units), 1 / len(units))
        worth = independent_variables(units * np.sqrt(weights)[:, None], exam.n - 1 - known.shape[1])
        shares = (units @ terms.T) ** 2
        squares = shares / _sandwich_variances(units, terms, sets)
        chances = _chances(squares, weights, worth, exam.n) * len(terms)
        if not count:
            surprise = -np.log10(chances.min() + 1e-300)
            exam.check("variance along a curve in the covariates (-log10 p)", surprise, -np.log10(CHANCE))
        if not (is_clear := chances < (FURTHER if count else CHANCE)).any():
            break
        best = np.argmax(is_clear * (weights @ shares))
        bends += shares[:, best]
        known = np.column_stack([known, terms[best]])
        residualise(units, None, known[:, -1:])
        degree, term = tried[best]
        tried += [(degree + 1, term * own) for own in uniform if degree < HIGHEST_DEGREE]
        curves = np.column_stack([curves, term])
    if curves.size:
        residualise(terms := orthonormal_basis(curves).T.copy(), None, exam.removed)
        exam.curves = orthonormal_basis(terms.T)
        exam.remove(curves)
        exam.report(Fault.CURVES, count=curves.shape[1])
