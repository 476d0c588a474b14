"""Patterns that repeat exactly, such as the working week, and that a few sine waves cannot describe.

A variable with such a *season* loses its mean at each phase of it. That takes as many degrees of freedom as
there are phases, so the other variables are left alone.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import fft, ndimage, sparse, special

from corrgraph._adjust.adjustment import Guard, Inflation, Scores
from corrgraph._adjust.examination import FALSE_ALARM, Examination
from corrgraph._adjust.factor_model import JUDGED, independent_variables
from corrgraph._adjust.findings import Fault
from corrgraph._base import Floats, Indices, Mask
from corrgraph._inference.pairs import SPARSE
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.groups import centre_groups, group_means, remove_group_means
from corrgraph._scores.lattice import Runs, innovations
from corrgraph._scores.ranks import normal_scores
from corrgraph._scores.units import unit_rows

CHANCE = 100 * FALSE_ALARM  # of finding a season without need; it then costs only a few variables
ALWAYS_REMOVED = 0.01  # once a season is found, it is removed from variables that show it at this level
FEWEST_REPEATS = 1.99  # two, but for rounding
FILLED = 0.8  # with rows at a smaller share of the time steps, as in working hours, a period is in rows
LONGEST = 0.8  # lag, as a share of the series; longer ones compare its two ends, which filters make alike
# A periodogram is divided by its mean over so many frequencies. No single wave can then pass for a season.
SMOOTHED = 12
STRONGEST = 2  # nor can one that all variables share, since the mean of those ratios is capped at this
# A shared season matters if it moves every correlation by this share of its standard error, which doubles
# the false edges at z = 4.5. A shared wave that is left gives an excess of up to the second figure.
HARMFUL, ONE_WAVE = 0.3, 6


def _whitened(units: Floats, present: Mask | None) -> Floats:
    """Normal scores of what is new in each row. Two spikes would otherwise be a season."""
    memory = np.einsum("ij,ij->i", units[:, 1:], units[:, :-1])[:, None]
    one_run = Runs(np.zeros(units.shape[1], int))
    return normal_scores(innovations(units, present, one_run, units.T[:, :0], memory), present)[0]


def _periodograms(rows: Floats, times: Indices) -> Floats:
    """At half of the Fourier frequencies' spacing, so that their inverse transforms are the lag products."""
    padded = np.zeros((len(rows), 2 * fft.next_fast_len(times[-1] + 1, real=True)), np.float32)
    padded[:, times] = rows
    spectrum = fft.rfft(padded)
    return spectrum.real**2 + spectrum.imag**2


def _flat_periodograms(white: Floats, times: Indices) -> Floats:
    power = _periodograms(white, times)
    return power / np.maximum(ndimage.uniform_filter1d(power, 2 * SMOOTHED + 1, mode="mirror"), 1e-30)


def _phase_products(power: Floats, times: Indices, periods: Indices) -> Floats:
    """From periodograms: each row's sum of products at all multiples of each period, over that at lag 0."""
    products, longest = fft.irfft(power), int(LONGEST * times[-1])
    counts = longest // periods
    bounds = np.append(0, counts.cumsum())
    lags = np.repeat(periods, counts) * (1 + np.arange(bounds[-1]) - np.repeat(bounds[:-1], counts))
    multiples = sparse.csc_array((np.ones(len(lags), np.float32), lags, bounds), (longest + 1, len(periods)))
    return 2 * (products[:, : longest + 1] @ multiples) / np.maximum(products[:, :1], 1e-30)


def _repeats(times: Indices, periods: Indices) -> Floats:
    """For each period, how many rows have the phase of an average row."""
    return 1 + _phase_products(_periodograms(np.ones((1, len(times))), times), times, periods)[0]


def _evidence(white: Floats, power: Floats, times: Indices, periods: Indices) -> tuple[Floats, Floats]:
    """For each variable and period: the excess sum of squares of its phases' means, and the z-score of that.

    The z-score is Wilson and Hilferty's. Its variance comes from the variable's own squares, since some
    phases may vary more than others.
    """
    products, squares = _phase_products(power, times, periods), np.square(white, dtype=np.float32)
    variances = _phase_products(_periodograms(squares, times), times, periods)
    variances = np.maximum(variances * (2 / 9 * np.vecdot(squares, squares)[:, None]), 1e-9)
    z = (np.cbrt(1 + products) - 1 + variances) / np.sqrt(variances)
    return products * (len(times) / _repeats(times, periods)), z


@dataclass(frozen=True, eq=False)
class Deseasoning(Guard):
    """Removes the phases' means from the variables that are marked as seasonal.

    It follows each later regression, filter and ranking, which bring a part of those means back.
    """

    phases: Indices
    removed: Floats

    def deseasoned(self, units: Floats, present: Mask | None) -> Floats:
        remove_group_means(units, present, self.phases)
        centre_groups(regressors := self.removed.T.copy(), None, self.phases)
        residualise(units, present, orthonormal_basis(regressors.T))
        return units

    def apply(self, scores: Scores) -> None:
        scores.units[scores.seasonal] = self.deseasoned(*scores.take(scores.seasonal))


@dataclass(frozen=True, eq=False)
class Season(Guard):
    """Marks the variables whose p-value for a season of this period is at most `level`."""

    times: Indices
    period: int
    level: float = 1

    @property
    def phases(self) -> Indices:
        return np.unique(self.times % self.period, return_inverse=True)[1]

    def pvalues(self, units: Floats, present: Mask | None) -> Floats:
        power = _flat_periodograms(white := _whitened(units, present), self.times)
        return special.ndtr(-_evidence(white, power, self.times, np.array([self.period]))[1][:, 0])

    def apply(self, scores: Scores) -> None:
        scores.seasonal[:] = self.level >= 1 or self.pvalues(scores.units, scores.present) <= self.level
        scores.own_dof[scores.seasonal] += self.phases.max()


def _longer_period(exam: Examination, units: Floats, season: Season, removed: Floats) -> int | None:
    """The multiple of the season's period for which these variables have the most evidence, if enough."""
    times, known = season.times, season.period
    periods = np.arange(2 * known, int(LONGEST * times[-1]), known)
    if not len(periods := periods[_repeats(times, periods) > FEWEST_REPEATS]):
        return None
    deseasoned = Deseasoning(season.phases, removed).deseasoned

    def whitened(own: Floats, noise: Floats) -> Floats:
        """Noise takes the place of what is removed, since a hole would count against its multiples."""
        white = _whitened(deseasoned(own.copy(), None), None)
        remove_group_means(white, None, season.phases)
        rest = deseasoned(noise.copy(), None)
        return noise + (white - rest) * np.vecdot(noise, rest)[:, None]

    white = unit_rows(exam.workers.by_rows(whitened, units, exam.noise[::-1][: len(units)]))
    power = exam.workers.by_rows(partial(_flat_periodograms, times=times), white)
    power /= np.maximum(power.mean(0) / STRONGEST, 1)
    excess, z = exam.workers.by_rows(partial(_evidence, times=times, periods=periods), white, power)
    shared = z.mean(0) * np.sqrt(independent_variables(white[:JUDGED], exam.n - 1))
    shared *= excess.mean(0) > max(HARMFUL * np.sqrt(exam.n), ONE_WAVE)
    for who, found, n_tests in [("most variables", shared, len(periods)), ("one variable", z.max(0), z.size)]:
        if exam.check(f"season of {who} (z)", found.max(), -special.ndtri(CHANCE / n_tests)):
            return int(periods[found.argmax()])
    return None


def _added_variance(white: Floats, phases: Indices) -> float:
    """The share that these variables' seasons add to the null variance of a pair.

    They add the mean product of two variables in different rows of one phase. No link enters that.
    """
    sizes, n = np.bincount(phases), len(phases)
    sums, n_pairs = group_means(white, phases) * sizes, sizes @ (sizes - 1)
    products, upper = white @ white.T, np.triu_indices(len(white), 1)
    added = (sums @ sums.T - products)[upper] * n / n_pairs
    return n * float(np.mean(added**2 - (1 + products[upper] ** 2) / n_pairs)) if len(added) else 0.0


def keep_seasons_out(exam: Examination) -> Indices | None:
    """Remove any season that was found, and return its phases."""
    if (season := exam.adjustment.find(Season)) is None:
        return None
    exam.add(Deseasoning(season.phases, exam.removed))
    return season.phases


def find_season(exam: Examination, removed: Floats) -> Season | None:
    """Any season that is left beside an orthonormal basis."""
    is_regular = exam.n > FILLED * exam.times[-1]
    season = Season(np.rint(exam.times).astype(int) if is_regular else np.arange(exam.n), 1)
    units = exam.filled(exam.scores.tie_loss < SPARSE)
    while len(units) and (period := _longer_period(exam, units, season, removed)):
        season = replace(season, period=period)
        # Those with a day are the ones that may have a week.
        units = units[exam.workers.by_rows(season.pvalues, units, None) <= ALWAYS_REMOVED]
    # A season that leaves nothing is a copy of some rows.
    return season if season.period > 1 and remove_group_means(units, None, season.phases).any() else None


def remove_season(exam: Examination, season: Season, removed: Floats) -> None:
    """Remove it from the variables that need that. `removed` is as in `find_season`."""
    pvalues = exam.workers.by_rows(season.pvalues, exam.scores.units, exam.scores.present)
    residualise(rest := exam.filled(pvalues > ALWAYS_REMOVED)[:JUDGED], None, removed)
    # Seasons that are too faint to see in each variable are removed only if allowing for them costs more.
    added, n_phases = _added_variance(_whitened(rest, None), season.phases), season.phases.max()
    is_shared = exam.check("variance that faint seasons add", added, n_phases / (exam.n - n_phases))
    exam.add(replace(season, level=1 if is_shared else ALWAYS_REMOVED))
    if added > 0 and not is_shared:
        exam.add(Inflation(1 + added))
    keep_seasons_out(exam)
    if kinship := exam.structure.kinship:  # rows of one phase may have passed for copies
        exam.structure = exam.structure._replace(kinship=kinship.copies_in(exam.scores.units))
    exam.report(Fault.SEASON, period=season.period, share=float(exam.scores.seasonal.mean()))
