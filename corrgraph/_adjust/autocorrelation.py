"""Each variable's own memory: prewhitening by an autoregression, and Bartlett's formula for what is left.

Real series keep faint rhythms, too small at any lag for a filter to take up. They last, so over all lags they
can triple the variance of a correlation.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from corrgraph._adjust.adjustment import Guard, Scores
from corrgraph._adjust.examination import Z_LIMIT, Examination, Ranks
from corrgraph._adjust.factor_model import JUDGED, independent_variables, outside_modules
from corrgraph._adjust.filtering import examine_transients
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.seasons import Season, keep_seasons_out
from corrgraph._adjust.shrinkage import Prior
from corrgraph._adjust.structure import has_memory
from corrgraph._adjust.trends import examine_trend
from corrgraph._base import Array, Floats, Mask
from corrgraph._scores import lattice
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph._scores.lattice import ANGLES, NEGLIGIBLE, Lattice, Runs, innovations, lag_products
from corrgraph._scores.ranks import shape_losses
from corrgraph._scores.units import standardise, unit_rows

FEWEST_PAIRS = 8  # of rows, at the longest lag that is allowed for
TOLERATED = 0.25  # the share that rhythms may add to the worst pair's null variance unguarded
LONG = int(2 * TOLERATED / NEGLIGIBLE**2)  # from so many rows, a rhythm too faint to filter can add that
MOST_PATTERNS = 16
CHANCE = 2e-3  # over the lag, of fitting a common coefficient there without need


def _angle_likelihoods(own: Array, counts: Array) -> Array:
    return -counts[:, None] / 2 * (np.arcsin(np.clip(own, -1, 1))[:, None] - ANGLES) ** 2


def _shrunk(prior: Prior, log_likelihoods: Floats, counts: Array) -> tuple[Array, Array]:
    """Posterior reflection coefficients, and the degrees of freedom that each uses, from 0 to 1."""
    angles, variances = prior.posterior(log_likelihoods)
    acts = np.abs(angles) >= NEGLIGIBLE
    return np.sin(angles) * acts, np.minimum(variances * counts, 1) * acts


class Lag(NamedTuple):
    """The reflection coefficient at one lag past the first: common to all variables, or with a prior."""

    common: float
    prior: Prior | None = None
    bias: float = 0.0  # of a variable's own estimate

    def reflections(self, own: Array, counts: Array) -> tuple[Array, Array]:
        """As `_shrunk`, from the result of `Lattice.advance`."""
        if self.prior is None:
            return np.full(len(own), self.common), np.zeros(len(own))
        return _shrunk(self.prior, _angle_likelihoods(own - self.bias, counts), counts)


@dataclass(frozen=True, eq=False)
class Autoregression(Guard):
    """Replaces each variable by its innovations."""

    runs: Runs
    regressors: Floats  # these were projected out before, and are again after filtering
    first: Prior  # of the coefficient at lag 1
    later: tuple[Lag, ...] = ()
    scheduled: bool = False  # whether some series are updated in the same rows only
    comparable = True

    @property
    def typical(self) -> Array:
        """The reflection coefficients of an average variable."""
        return np.array([np.sin(self.first.weights @ ANGLES), *(lag.common for lag in self.later)])

    def reflections(self, units: Floats, present: Mask | None) -> tuple[Array, Array]:
        """Each variable's coefficients by lag, and the degrees of freedom that they use."""
        reflections = np.tile(self.typical, (len(units), 1))
        counts = np.full(len(units), units.shape[1] - len(self.runs.sizes) - self.regressors.shape[1])
        log_likelihoods = lattice.first_lag_likelihoods(units, present, self.runs, self.regressors)
        reflections[:, 0], dof = _shrunk(self.first, log_likelihoods, counts)
        if last := max((k for k, lag in enumerate(self.later, 1) if lag.prior), default=0):
            errors = Lattice(units, present, self.runs)
            for k, lag in enumerate(self.later[:last], 1):
                own, pairs = errors.advance(k + 1, reflections[:, k - 1])
                if lag.prior:
                    reflections[:, k], used = lag.reflections(own, pairs)
                    dof += used
        return reflections, dof

    def apply(self, scores: Scores) -> None:
        reflections, dof = self.reflections(scores.units, scores.present)
        units, present = scores.take(acts := np.asarray(reflections.any(1)))
        units = innovations(units, present, self.runs, self.regressors, reflections[acts])
        standardise(units, present)
        scores.units[acts] = units
        if self.scheduled:  # a value that is carried forward leaves a split tie, which ranks would magnify
            held = scores.held()
            scores.tie_loss[held] = np.maximum(scores.tie_loss[held], shape_losses(*scores.take(held)))
        # Near a unit root the mean uses up the first sample, and centring the innovations uses up another.
        scores.own_dof += dof + np.maximum(reflections[:, 0], 0) ** 2


def _filtered_regressors(exam: Examination, reflections: Floats) -> Floats:
    """A basis of what was removed, once it has gone through this filter."""
    filtered = innovations(exam.removed.T, None, exam.structure.runs, exam.removed[:, :0], reflections)
    return orthonormal_basis(filtered.T)


def _later_lags(exam: Examination, first: Array) -> tuple[Lag, ...]:
    """Fit each further lag that the variables share, or in which they differ beyond chance."""
    units, present, runs = exam.scores.units, exam.scores.present, exam.structure.runs
    longest, season = min(exam.n // 2, runs.usual_size - 2, lattice.LONGEST_LAG), exam.adjustment.find(Season)
    if season and season.phases.max() > NEGLIGIBLE * exam.n:  # removing it has left an echo at its period
        longest = min(longest, season.phases.max())
    if longest < 2:
        return ()
    white = innovations(units, present, runs, exam.removed, first[:, None])
    worth = independent_variables(white, exam.n - 1, exam.workers)
    usual = np.median(first, keepdims=True)
    biases = lattice.expected_products(_filtered_regressors(exam, usual), runs, longest, usual[0])
    errors, reflections, lags = Lattice(units, present, runs, exam.workers), first, []
    for k in range(2, longest + 1):
        own, counts = errors.advance(k, reflections)
        if not (seen := counts > 2).any():
            break
        bias = biases[k - 1] * exam.n / counts[seen].mean()
        angles = np.arcsin(np.clip(own - bias, -1, 1))[seen]
        noise, common = np.mean(1 / counts[seen]), float(np.clip(angles.mean(), ANGLES[0], ANGLES[-1]))
        squares = (angles - common) ** 2 * counts[seen]
        differ = squares.mean() > 1 + Z_LIMIT * np.sqrt(2 / worth) or squares.max() > (Z_LIMIT + 1) ** 2
        z = -special.ndtri(CHANCE / k)  # or among a hundred lags, one would pass by chance
        common = np.sin(common) * (abs(common) > max(NEGLIGIBLE, z * np.sqrt(noise / worth)))
        prior = Prior.fit(ANGLES, _angle_likelihoods(own - bias, counts)[seen]) if differ else None
        lags.append(Lag(common, prior, bias))
        reflections = lags[-1].reflections(own, counts)[0]
    while lags and not (lags[-1].common or lags[-1].prior):
        lags.pop()
    return tuple(lags)


def _prewhiten(exam: Examination) -> Floats:
    """Fit and apply the filter, and return the sampled variables' coefficients."""
    units, present, runs = exam.scores.units, exam.scores.present, exam.structure.runs
    prior = Prior.fit(ANGLES, lattice.first_lag_likelihoods(units, present, runs, exam.removed))
    guard = Autoregression(runs, exam.removed, prior, scheduled=bool(exam.schedules.size))
    guard = replace(guard, later=_later_lags(exam, guard.reflections(units, present)[0][:, 0]))
    reflections = guard.reflections(units, present)[0]
    exam.add(guard)
    exam.removed = _filtered_regressors(exam, typical := np.median(reflections, axis=0))
    exam.spent[runs.starts] |= typical[0] > 0.5
    exam.phases = keep_seasons_out(exam)
    return reflections


def examine_autocorrelation(exam: Examination) -> None:
    if not exam.structure.is_series or exam.has_found(Fault.FILTERED):
        return
    typical = np.median(reflections := _prewhiten(exam), axis=0)
    if share := reflections.any(1).mean():
        fault = Fault.PARTLY_SERIAL if share < 0.5 else Fault.SERIAL
        exam.report(fault, order=len(typical), typical=float(typical[0]))
    examine_transients(exam, typical)


def _bartlett_terms(units: Floats, runs: Runs) -> Floats:
    """Vectors whose dot product is the sum over all lags in Bartlett's formula."""
    longest = runs.usual_size - FEWEST_PAIRS - 1
    scales = np.sqrt(2 * units.shape[1] / runs.pairs(longest), dtype=np.float32)
    return lag_products(units, runs, longest) * scales


@dataclass(frozen=True, eq=False)
class Rhythms(Guard):
    """Allows for the autocorrelation at all lags, as far as it follows a few shared patterns."""

    runs: Runs
    patterns: Floats  # an orthonormal basis

    def profile(self, units: Floats) -> Array:
        return _bartlett_terms(units, self.runs) @ self.patterns


def _examine_rhythms(exam: Examination, runs: Runs) -> None:
    """Look for shared rhythms outside the modules, whose members share even chance autocorrelation."""
    if runs.usual_size < 4 * FEWEST_PAIRS:
        return
    if len(units := exam.scores.units[outside_modules(exam.scores.units, exam.workers)]) < 2:
        return
    terms = exam.workers.by_rows(partial(_bartlett_terms, runs=runs), units)
    if exam.phases is not None:  # removing a season leaves an echo, which `own_dof` allows for
        at_multiples = np.arange(1, terms.shape[1] + 1) % (exam.phases.max() + 1) == 0
        echo = unit_rows(np.sqrt([runs.pairs(terms.shape[1]) * at_multiples]))
        terms -= terms @ echo.T @ echo
    # For white noise this mean is 1, and varies as a mean of the squares of a periodogram's ordinates.
    excess = np.einsum("ij,ij->i", terms, terms) * exam.n / 2 / terms.shape[1] - 1
    z, strongest = excess / np.sqrt(4 / terms.shape[1]), np.argsort(-excess)[:JUDGED]
    worth = independent_variables(units[:JUDGED], exam.n - 1) * max(len(z) / JUDGED, 1)
    found = exam.check("autocorrelation at all lags (z)", z.mean() * np.sqrt(worth), Z_LIMIT / 2)
    if runs.usual_size >= LONG:
        clear = strongest[z[strongest] > Z_LIMIT]
        added = np.triu(terms[clear] @ terms[clear].T - 2 * (units[clear] @ units[clear].T) ** 2, 1)
        limit = TOLERATED + Z_LIMIT * np.sqrt(2 / exam.n)
        found |= exam.check("most variance that they add to a pair", added.max(initial=0), limit)
    if found:
        exam.add(Rhythms(runs, np.linalg.svd(terms[strongest], full_matrices=False)[2][:MOST_PATTERNS].T))
        exam.report(Fault.RHYTHMS)


def examine_residual_autocorrelation(exam: Examination) -> None:
    """Spikes dominate a first fit, so memory and trends are looked for again once they are ranked."""
    if not exam.structure.is_series or exam.has_found(Fault.FILTERED):
        return
    scores, runs = exam.scores, exam.structure.runs
    if not exam.structure.recordings and scores.ranked.any():
        ranks = Ranks(scores.units, scores.present, (1 - scores.tie_loss) ** 2, exam.removed, runs)
        if has_memory(exam, " after filtering", [(ranks, len(ranks.units))], longest=3):
            _prewhiten(exam)
        if exam.has_found(Fault.SHAPE):
            # The first row cannot be filtered, and resembles the innovations only in Gaussian data.
            if not exam.spent[0]:
                exam.remove(np.eye(exam.n, 1))
                exam.spent[0] = True
            if exam.has_found(Fault.TREND):
                examine_trend(exam)
        keep_seasons_out(exam)
    _examine_rhythms(exam, runs)
