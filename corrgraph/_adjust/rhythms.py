"""Faint rhythms that only some variables of a long series have.

Their autocorrelation is too small at any lag for a filter to take it up. But it lasts, so over thousands
of lags it can triple the variance of a correlation. Bartlett's formula over all lags allows for that.
"""

from dataclasses import dataclass

import numpy as np

from corrgraph._adjust.autocorrelation import BARTLETT_LAGS, NEGLIGIBLE, lag_products
from corrgraph._adjust.examination import Z_LIMIT, Examination
from corrgraph._adjust.guard import FEWER_SAMPLES, Check, Finding, Guard
from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.lattice import Runs

TOLERATED = 0.25  # added to the variance of the worst pair
SHORTEST_RUN = int(2 * TOLERATED / NEGLIGIBLE**2)  # for a neglected rhythm to add that much
MOST_PATTERNS = 8


def _far_products(units: Floats, runs: Runs) -> tuple[Array, Array]:
    """The terms of Bartlett's formula past `BARTLETT_LAGS`, and each variable's z-score for having any."""
    n, lags = units.shape[1], np.arange(BARTLETT_LAGS + 1, int(np.median(runs.sizes)))
    pairs = np.maximum(runs.sizes[:, None] - lags, 0).sum(0)
    terms = lag_products(units, runs, lags[-1])[:, BARTLETT_LAGS:] * np.sqrt(2 * n / pairs, dtype=np.float32)
    # For white noise this mean is 1, and varies as a mean of the squares of a periodogram's ordinates.
    excess = np.einsum("ij,ij->i", terms, terms) * n / 2 / len(lags) - 1
    return terms, excess / np.sqrt(4 / len(lags))


@dataclass(frozen=True, eq=False)
class Rhythms(Guard):
    """How far each variable that has a rhythm follows some patterns over the lags."""

    runs: Runs
    patterns: Floats  # an orthonormal basis

    def profile(self, units: Floats, present: Mask | None) -> Array:
        terms, z = _far_products(units, self.runs)
        return terms @ self.patterns * (z > Z_LIMIT)[:, None]


def examine_rhythms(exam: Examination, runs: Runs) -> None:
    if np.median(runs.sizes) < SHORTEST_RUN:
        return
    terms, z = _far_products(exam.scores.units, runs)
    terms = terms[z > Z_LIMIT]
    added, limit = np.triu(terms @ terms.T, 1).max(initial=0), TOLERATED + Z_LIMIT * np.sqrt(2 / exam.n)
    if exam.any_of(Check("rhythms", "most variance that long lags add to a pair", added, limit)):
        sentence = "Some variables keep a faint rhythm."
        remedy = "Pairs that have the same one count as fewer samples."
        patterns = np.linalg.svd(terms, full_matrices=False)[2]
        finding = Finding("rhythms", "rhythms", FEWER_SAMPLES, sentence, remedy, transforms=False)
        exam.add(Rhythms(runs, patterns[:MOST_PATTERNS].T), finding)
