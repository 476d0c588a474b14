"""Regressing covariates out of all variables, after taking logs if their effects multiply."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from corrgraph._adjust.adjustment import Guard, Scores
from corrgraph._adjust.examination import MOST_SAMPLED, Examination
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.shrinkage import Prior
from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.covariates import residualise
from corrgraph._scores.groups import centre_groups
from corrgraph._scores.lattice import Lattice, Runs
from corrgraph._scores.ranks import TIED
from corrgraph._scores.units import as_mask, standardise
from corrgraph._tail import tail_threshold

CHANCE = 1e-3  # of removing detection limits without need, which costs only a degree of freedom or two
# A scaled variable had zeros if this share of it is its least value. So many such variables show a limit.
LEAST_ZEROS, FEWEST_WITH_ZEROS = 0.1, 50
SCALED = 0.02  # a scaled variable has a standard deviation so near to 1, unless clipping took much of it
DECISIVE = 10.0  # a log likelihood ratio that one variable in 20,000 reaches by chance at most


def polynomial(values: Floats, reference: Floats | None = None) -> Array:
    """Powers of a covariate. More samples show smaller misfits, so each tenfold adds a degree.

    New samples get the degree and the scale of the `reference` values.
    """
    reference = values if reference is None else reference
    degree = int(np.clip(np.rint(np.log10(len(reference))), 1, 5))
    standard = (values - reference.mean()) / (reference.std() or 1)
    return np.polynomial.hermite_e.hermevander(standard, degree)[:, 1:]


def remove_covariates(exam: Examination) -> None:
    if exam.covariates.shape[1]:
        exam.remove(exam.covariates)


@dataclass(frozen=True, eq=False)
class Logarithm(Guard):
    """Takes logs of the positive variables for which Box and Cox's likelihood prefers them."""

    covariates: Floats
    runs: Runs
    series: bool
    of_odds: bool  # for shares, which flatten out near 1 as they do near 0
    prior: Prior | None = None
    keeps_sparse = True
    comparable = True

    def _log_unexplained(self, values: Array, present: Mask | None) -> Array:
        """Log of the sum of squares beside the runs' means, the covariates and, in a series, the last row."""
        centre_groups(centred := values.copy(), present, self.runs.labels)
        residualise(units := centred.copy(), present, self.covariates)
        left = np.einsum("ij,ij->i", units, centred) ** 2
        if self.series:
            left *= 1 - Lattice(units, present, self.runs).advance(1, np.zeros(len(units)))[0] ** 2
        return np.log(np.maximum(left, 1e-300))

    def evidence(self, scores: Scores) -> tuple[Array, Array, Array]:
        """Which variables are positive, their logs, and the log likelihoods of both scales."""
        mask = as_mask(scores.values, scores.present)
        inside = (scores.values > 0) & (scores.values < (1 if self.of_odds else np.inf))
        positive = (inside | ~mask).all(1) & (scores.tie_loss < TIED)
        mask, present = mask[positive], scores.take(positive)[1]
        logs, counts = np.log(np.where(mask, scores.values[positive], 1)), mask.sum(1)
        # Dividing by the geometric mean makes the Jacobian 1.
        logs = (logs - (logs.sum(1) / counts)[:, None]) * mask
        scales = [np.exp(np.minimum(logs, 300)) * mask, logs]
        if self.of_odds:
            rests = np.log1p(-scores.values[positive])
            logs = logs - rests
            scales[1] = logs * np.exp(rests.sum(1) / counts)[:, None]
        unexplained = [self._log_unexplained(values, present) for values in scales]
        return positive, logs, -np.column_stack(unexplained) * counts[:, None] / 2

    def apply(self, scores: Scores) -> None:
        assert self.prior is not None
        positive, logs, log_likelihoods = self.evidence(scores)
        standardise(logs, scores.take(positive)[1])
        logged = self.prior.posterior(log_likelihoods)[0] > 0.5
        scores.units[np.flatnonzero(positive)[logged]] = logs[logged]


def examine_scale(exam: Examination) -> None:
    """Take logs where growth or batch effects multiply. Subtracting those would leave a shared pattern."""
    structure, series, request = exam.structure, exam.structure.is_series, exam.request
    if request.features or not (series or structure.recordings or request.factors or exam.covariates.size):
        return
    runs = structure.runs if structure.recordings else Runs(np.zeros(exam.n, int))
    of_odds = bool(exam.scores.values.min() >= 0 and 0.5 < exam.scores.values.max() <= 1)
    guard = Logarithm(exam.covariates, runs, series, of_odds)
    log_likelihoods = exam.by_variables(lambda some: guard.evidence(some)[2])
    gains, test = log_likelihoods[:, 1] - log_likelihoods[:, 0], "log likelihood ratio of logs to values"
    if len(gains) and exam.check(test, max(gains.max(), gains.sum()), DECISIVE):
        exam.add(replace(guard, prior=Prior.fit(np.arange(2.0), log_likelihoods)))
        exam.report(Fault.LOG_ODDS if of_odds else Fault.MULTIPLICATIVE)


def _detected(values: Array, present: Mask | None, are_split: bool) -> Mask:
    """Which values are neither gaps nor zeros. However it was scaled, a variable's zeros are its least."""
    if are_split:  # its zeros then differ, but lie under its mean
        return as_mask(values, present) & (values > values.mean(1, keepdims=True))
    lowest = values == values.min(1, keepdims=True)
    return as_mask(values, present) & ~(lowest & (lowest.mean(1, keepdims=True) > LEAST_ZEROS))


def _limits(n_detected: Array, n_variables: int) -> Floats:
    """The normal quantile under which each sample detects nothing."""
    return special.ndtri(1 - (n_detected + 0.5) / (n_variables + 1))


def examine_limits(exam: Examination) -> None:
    """Look for a detection limit that differs from sample to sample, as one read does in scaled cells.

    A sample with a high limit loses its low values, so all that it keeps are high, and the variables seem to
    rise together. A true common factor does the opposite: where it is low, there are gaps and low values.
    """
    scores = exam.scores
    tied = scores.values[np.flatnonzero(scores.ranked)[:FEWEST_WITH_ZEROS]]
    # Unless the variables were scaled, their zeros are for the size factors to explain.
    had_zeros = len(tied) == FEWEST_WITH_ZEROS and np.mean(np.abs(tied.std(1) - 1) < SCALED) > 1 / 3
    had_zeros |= (are_split := exam.has_split_ties)
    detected = _detected(scores.values, scores.present, are_split) if had_zeros else scores.present
    if detected is None or exam.n < 16:
        return
    standardise(units := scores.units.copy(), detected)
    limits, means = _limits(counts := detected.sum(0), len(units)), units.sum(0) / np.maximum(counts, 1)
    if not (limits.std() and means.std()):
        return
    size, bar = float(np.corrcoef(limits, means)[0, 1]), float(tail_threshold(np.log(2 * CHANCE), exam.n))
    if not exam.check("correlation of the samples' gaps with their means", size, bar):
        return
    if had_zeros:  # a long table's sample has too few variables to show each cell's depth
        counts = np.sum([_detected(*piece, are_split).sum(0) for piece in exam.pieces(MOST_SAMPLED)], axis=0)
        limits = _limits(counts, len(exam.order[:MOST_SAMPLED]))
    exam.remove(polynomial(limits))
    exam.report(Fault.DETECTION_LIMITS)
