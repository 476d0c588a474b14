"""Samples that vary more than others.

Where many variables share the pattern, the samples are weighted. Otherwise, pairs whose variances are high in
the same samples get a smaller effective sample size.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from corrgraph._adjust.adjustment import Guard, Scores
from corrgraph._adjust.examination import Examination, Rows
from corrgraph._adjust.factor_model import outside_modules
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.shrinkage import Prior
from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.groups import centre_groups
from corrgraph._scores.ranks import TIED
from corrgraph._scores.units import smaller_gram, standardise
from corrgraph._workers import ONE_THREAD, Workers

# Slopes of log variance on a pattern with standard deviation 1: finest near 0, and up to 2.5.
SLOPES = np.sinh(np.linspace(-3, 3, 41)) / 4
# A pattern is scaled so that no sample lies further than this from its mean. Further out, the weights at the
# steepest slope would span more digits than a float has.
FARTHEST = 8
ROWS_TO_A_COSINE = 12  # changes of variance over time are described by one cosine for so many rows
MOST_COSINES = 64
# With fewer variables, a sample's noise cannot be told from its values, and weights would bend the links.
FEWEST_FOR_WEIGHTS = 20
NAMED = 5  # noisy samples that the summary names


def _log_noise(units: Floats, workers: Workers = ONE_THREAD) -> Array:
    """The log variance of what the other samples cannot predict of each sample, by ridge regression.

    A sample that is merely far out on a common factor is predictable, so it keeps its weight and the
    factor keeps its edges.
    """
    wide = units.shape[1] > len(units)
    gram = smaller_gram(units, workers)
    ridge = np.trace(gram) / len(gram)
    factor = linalg.cholesky(gram + ridge * np.eye(len(gram), dtype=gram.dtype), check_finite=False)
    root = linalg.get_lapack_funcs("trtri", [factor])(factor)[0]  # of the inverse
    if wide:
        leverage = workers.by_rows(lambda samples: np.square(samples @ root).sum(1), units.T)
    else:
        leverage = 1 - ridge * np.einsum("ij,ij->i", root, root)
    variance = leverage / (1 - leverage)
    return np.log(variance + 0.02 * variance.mean())


def _squares(units: Floats) -> Floats:
    """Each variable's squared scores, centred and scaled to length 1."""
    standardise(squares := np.ascontiguousarray(units * units, float))
    return squares


def _leading_pattern(squares: Floats) -> Array:
    """The first principal component, by power iteration."""
    pattern = squares[np.abs(squares @ squares[:8].T).sum(1).argmax()]
    for _ in range(8):
        pattern = (squares @ pattern) @ squares
        pattern /= np.linalg.norm(pattern) or 1
    return pattern


def _shared_spread(units: Floats) -> float:
    """The mean correlation between the squares of two variables."""
    squares = _squares(units)
    return ((squares.sum(0) ** 2).sum() - (squares**2).sum()) / len(squares) ** 2


def _uneven_noise(units: Floats) -> float:
    """How much the samples differ in noise. Factors hardly hide this statistic, but ties raise it."""
    noise = np.exp(_log_noise(units))
    return float(noise.std() / noise.mean())


def _partial_spread(units: Floats) -> float:
    """The strength of the one pattern that the squares follow most, with either sign."""
    squares = _squares(units)
    return float(np.mean((squares @ _leading_pattern(squares)) ** 2))


def _slope_likelihoods(units: Floats, present: Mask | None, pattern: Floats) -> Array:
    """Each variable's restricted log likelihood at each of `SLOPES`."""
    weights = np.exp(-np.outer(pattern, SLOPES))
    mask = np.ones((1, len(pattern))) if present is None else present.astype(float)
    totals = np.maximum(mask @ weights, 1e-300)
    counts = mask.sum(1, keepdims=True)
    sums, squares = units @ weights, units**2 @ weights
    squares -= np.square(sums, out=sums) / totals
    logs = np.log(np.maximum(squares, 1e-300, out=squares), out=squares)
    logs *= (1 - counts) / 2
    logs -= (np.outer(mask @ pattern, SLOPES) + np.log(totals)) / 2
    return logs


@dataclass(frozen=True, eq=False)
class Weights(Guard):
    """Weighted least squares. Each variable's log variance is its own multiple of a shared pattern."""

    pattern: Floats
    prior: Prior
    removed: Floats
    keeps_sparse = True

    def slopes(self, units: Floats, present: Mask | None) -> tuple[Array, Array]:
        """Each variable's place in `SLOPES`, and the degrees of freedom that choosing it uses."""
        means, variances = self.prior.posterior(_slope_likelihoods(units, present, self.pattern))
        places = np.searchsorted((SLOPES[1:] + SLOPES[:-1]) / 2, means)
        return places, np.minimum(variances * (self.pattern @ self.pattern) / 2, 1) * (SLOPES[places] != 0)

    def apply(self, scores: Scores) -> None:
        smooth = scores.smooth()
        places, dof = self.slopes(*scores.take(smooth))
        scores.own_dof[smooth] += dof
        for place in np.unique(places[SLOPES[places] != 0]):
            chosen, scale = smooth[places == place], np.exp(-SLOPES[place] * self.pattern / 2)
            units, present = scores.take(chosen)
            total = (scale**2).sum() if present is None else present @ scale**2
            units -= (units @ scale**2 / total)[:, None]
            units *= scale if present is None else scale * present
            standardise(units, present)
            if self.removed.shape[1]:
                centred = self.removed - scale**2 @ self.removed / (scale**2).sum()
                residualise(units, present, orthonormal_basis(centred * scale[:, None]))
            scores.units[chosen] = units


@dataclass(frozen=True, eq=False)
class VarianceProfile(Guard):
    """How each variable's squares follow some patterns, given as an orthonormal basis."""

    basis: Floats
    keeps_sparse = True

    def profile(self, units: Floats) -> Array:
        n, count = self.basis.shape
        return np.square(units, dtype=np.float32) @ self.basis * (n / np.sqrt(n - count))


def _pattern(exam: Examination, evidence: Array) -> Floats:
    """Each sample's log noise variance, standardised, and corrected for what regression took from it."""
    left = 1 - (exam.removed**2).sum(1)
    pattern = _log_noise(evidence, exam.workers) - np.log(np.maximum(left, 0.02))
    if (groups := exam.structure.groups) is not None and not exam.structure.recordings:
        # Replicates predict each other, and were given less weight on purpose.
        centre_groups(pattern[None], None, np.bincount(groups)[groups])
    known = ~exam.spent & (left > 0.2)
    pattern = np.where(known, pattern - pattern[known].mean(), 0) if known.any() else 0 * pattern
    return pattern / (max(pattern.std(), np.abs(pattern).max() / FARTHEST) or 1)


def _weigh(exam: Examination, evidence: Array) -> bool:
    """Weight the samples by the pattern of noise in `evidence`, unless that was done already."""
    pattern, scores, patterns = _pattern(exam, evidence), exam.scores, exam.noise_patterns
    if any((pattern @ known) ** 2 > 0.6**2 * (pattern @ pattern) * (known @ known) for known in patterns):
        return False
    patterns.append(pattern)
    if len(smooth := scores.smooth()) and len(scores.units) >= FEWEST_FOR_WEIGHTS:
        likelihoods = exam.workers.by_rows(partial(_slope_likelihoods, pattern=pattern), *scores.take(smooth))
        exam.add(Weights(pattern, Prior.fit(SLOPES, likelihoods), exam.removed))
    return True


def examine_weights(exam: Examination) -> None:
    """Look for a pattern of noisy samples that all variables share, and then for up to two that some do."""
    if exam.request.features or exam.has_found(Fault.FILTERED):
        return
    patterns, outside = exam.noise_patterns, outside_modules(exam.scores.units, exam.workers)
    if len(units := exam.filled(outside)) < 2:
        return
    smooth = outside & (exam.scores.tie_loss < TIED)
    found = exam.against_copies("correlation of squares", _shared_spread, units)
    if not found and len(untied := exam.filled(smooth)) > 1:
        found = exam.against_copies("spread of the samples' noise", _uneven_noise, untied)
    if found:
        _weigh(exam, units)
    for _ in range(2):
        if len(units := exam.filled(smooth)) < 2:
            break
        if not exam.against_copies("noise shared by some", _partial_spread, units):
            break
        loadings = (squares := _squares(units)) @ _leading_pattern(squares)
        emphasis = np.maximum(loadings * np.sign((loadings**3).sum()), 0)
        if not _weigh(exam, units * emphasis[:, None]):
            break
    if patterns:
        noisiest = np.argsort(-patterns[0])[: min(NAMED, max(int((patterns[0] > 1).sum()), 1))]
        weighted = len(exam.scores.units) >= FEWEST_FOR_WEIGHTS
        exam.report(Fault.NOISY_SAMPLES, noisiest, weighted=weighted)


def variances_follow(exam: Examination, where: str, basis: Floats) -> bool:
    """Whether the variables' squares follow the patterns in an orthonormal basis."""

    def spread(units: Floats) -> float:
        return float(np.mean((_squares(units) @ basis) ** 2))

    return exam.against_copies(f"variances differ {where}", spread, exam.filled(), shuffle=True)


def examine_variances(exam: Examination) -> None:
    """Collect the patterns of variance that each pair's test must allow for.

    They include the patterns of noisy samples where those gave no weights: with ties, or in a narrow table.
    """
    if exam.has_found(Fault.FILTERED):  # `Spread` allows for it
        return
    unweighted = (exam.scores.tie_loss >= TIED).sum() > 1 or len(exam.scores.units) < FEWEST_FOR_WEIGHTS
    bases = [pattern[:, None] for pattern in exam.noise_patterns if unweighted]
    if exam.structure.is_series and exam.schedules.size:
        bases.append(exam.schedules)
        exam.report(Fault.CARRIED_FORWARD)
    suspects = {Fault.UNEVEN_VARIANCE: (np.hstack([exam.covariates, exam.curves]), "with the covariates")}
    # Among sorted samples, a variance that changes along the rows is that of one kind's factors.
    is_sequence = exam.rows is not Rows.UNORDERED and not exam.has_found(Fault.SORTED)
    if is_sequence and exam.n >= 2 * ROWS_TO_A_COSINE:
        waves = np.arange(1, min(exam.n // ROWS_TO_A_COSINE, MOST_COSINES) + 1)
        phases = np.outer(np.arange(exam.n) + 0.5, waves * np.pi / exam.n)
        cosines = np.cos(phases, dtype=np.float32) * np.sqrt(2 / exam.n)
        suspects[Fault.VOLATILITY] = (cosines, "along the rows")
    for fault, (basis, where) in suspects.items():
        if basis.shape[1] and variances_follow(exam, where, basis):
            bases.append(basis)
            exam.report(fault)
    if bases:
        exam.add(VarianceProfile(orthonormal_basis(np.hstack(bases))[:, : exam.n // 2].astype(np.float32)))
