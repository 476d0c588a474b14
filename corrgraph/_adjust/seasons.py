"""Patterns that repeat exactly, such as the working week, and that a few sine waves cannot describe.

A variable with such a *season* loses its mean at each phase of it. That takes as many degrees of freedom as
there are phases, so the other variables are left alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import fft, ndimage, sparse, special

from corrgraph._adjust.adjustment import Guard, Inflation, Scores
from corrgraph._adjust.examination import FALSE_ALARM, Examination
from corrgraph._adjust.factor_model import JUDGED, independent_variables
from corrgraph._adjust.findings import Fault
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._inference.pairs import SPARSE
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.groups import centre_groups, group_means, remove_group_means
from corrgraph._scores.lattice import Runs, innovations
from corrgraph._scores.ranks import normal_scores
from corrgraph._scores.units import unit_rows

CHANCE = 100 * FALSE_ALARM  # of finding a season without need; it then costs only a few variables
ALWAYS_REMOVED = 0.01  # once a season is found, it is removed from variables that show it at this level
FEWEST_REPEATS = 1.99  # two, but for rounding
# Removing a season with m repeats takes 1 / m of the degrees of freedom, and leaves an echo of each value a
# period later, with 1 / (m - 1) of its size. From so many repeats, neither matters much.
MANY_REPEATS = 8
LONGEST = 0.8  # lag, as a share of the series; longer ones compare its two ends, which filters make alike
# A periodogram is divided by its mean over so many frequencies. No single wave can then pass for a season.
SMOOTHED = 12
STRONGEST = 2  # nor can one that all variables share, since the mean of those ratios is capped at this
# A shared season matters if it moves every correlation by this share of its standard error, which doubles
# the false edges at z = 4.5. A shared wave that is left gives an excess of up to the second figure.
HARMFUL, ONE_WAVE = 0.3, 6


@dataclass(frozen=True, eq=False)
class Timeline:
    """The rows on a grid of time steps. Recordings follow each other at equal distances."""

    runs: Runs
    times: Indices

    @classmethod
    def of(cls, exam: Examination) -> "Timeline":
        runs = exam.structure.runs
        if len(runs.sizes) == 1:
            return cls(runs, np.rint(exam.times).astype(int))
        return cls(runs, runs.places + runs.labels * runs.sizes.max())

    def _spectra(self, rows: Floats) -> Array:
        """The grid is padded to twice its length, so that no lag wraps around."""
        padded = np.zeros((len(rows), 2 * fft.next_fast_len(self.times.max() + 1, real=True)), np.float32)
        padded[:, self.times] = rows
        return fft.rfft(padded)

    def periodograms(self, rows: Floats) -> Floats:
        spectra = self._spectra(rows)
        return spectra.real**2 + spectra.imag**2

    def _flattened(self, rows: Floats) -> Floats:
        spectra = self._spectra(rows)
        level = ndimage.uniform_filter1d(spectra.real**2 + spectra.imag**2, 2 * SMOOTHED + 1, mode="mirror")
        return unit_rows(fft.irfft(spectra / np.sqrt(np.maximum(level, 1e-12))).take(self.times, axis=1))

    def whitened(self, units: Floats, present: Mask | None = None) -> Floats:
        """Normal scores of what is new in each row, with a flat spectrum. Spikes would pass for a season."""
        in_order = units.take(self.runs.order, axis=1)
        memory = np.vecdot(in_order[:, 1:], in_order[:, :-1])[:, None]
        new = innovations(units, present, self.runs, units.T[:, :0], memory)
        return self._flattened(normal_scores(new, present)[0])

    def _phase_products(self, power: Floats, periods: Indices) -> Floats:
        """From periodograms: each row's sum of products at all multiples of each period, over that at 0."""
        counts = (longest := int(LONGEST * self.times.max())) // periods
        bounds = np.append(0, counts.cumsum())
        lags = np.repeat(periods, counts) * (1 + np.arange(bounds[-1]) - np.repeat(bounds[:-1], counts))
        multiples = sparse.csc_array((np.ones(len(lags), "f"), lags, bounds), (longest + 1, len(periods)))
        products = fft.irfft(power)[:, : longest + 1]
        return 2 * (products @ multiples) / np.maximum(products[:, :1], 1e-30)

    def repeats(self, periods: Indices) -> Floats:
        """For each period, how many rows have the phase of an average row."""
        return 1 + self._phase_products(self.periodograms(np.ones((1, len(self.times)))), periods)[0]

    def multiples(self, period: int) -> Indices:
        """The longer periods that are worth a test. In recordings, the longest is their common course."""
        longest = self.times.max() if len(self.runs.sizes) == 1 else self.runs.sizes.max()
        periods = np.arange(2 * period, longest + 1, period)
        return periods[self.repeats(periods) > FEWEST_REPEATS]

    def evidence(self, white: Floats, power: Floats, periods: Indices) -> tuple[Floats, Floats]:
        """For each variable and period: the excess sum of squares of its phases' means, and its z-score.

        The z-score is Wilson and Hilferty's. Its variance comes from the variable's own squares, since some
        phases may vary more than others.
        """
        products, squares = self._phase_products(power, periods), white**2
        variances = self._phase_products(self.periodograms(squares), periods)
        variances = np.maximum(variances * (2 / 9 * np.vecdot(squares, squares)[:, None]), 1e-9)
        z = (np.cbrt(1 + products) - 1 + variances) / np.sqrt(variances)
        return products * (len(self.times) / self.repeats(periods)), z


@dataclass(frozen=True, eq=False)
class Deseasoning(Guard):
    """Removes the phases' means from the variables that are marked as seasonal.

    It follows each later regression, filter and ranking, which bring a part of those means back.
    """

    phases: Indices
    removed: Floats
    comparable: bool = False

    @cached_property
    def _basis(self) -> Floats:
        """Of what the regressors have beside their own means by phase."""
        centre_groups(regressors := self.removed.T.copy(), None, self.phases)
        return orthonormal_basis(regressors.T)

    def deseasoned(self, units: Floats, present: Mask | None = None) -> Floats:
        remove_group_means(units := units.copy(), present, self.phases)
        residualise(units, present, self._basis)
        return units

    def apply(self, scores: Scores) -> None:
        scores.units[scores.seasonal] = self.deseasoned(*scores.take(scores.seasonal))


@dataclass(frozen=True, eq=False)
class Season(Guard):
    """Marks the variables whose p-value for a season of this period is at most `level`."""

    timeline: Timeline
    period: int = 1
    level: float = 1
    comparable = True

    @cached_property
    def phases(self) -> Indices:
        return np.unique(self.timeline.times % self.period, return_inverse=True)[1]

    @property
    def is_short(self) -> bool:
        return len(self.phases) >= MANY_REPEATS * (self.phases.max() + 1)

    def pvalues(self, units: Floats, present: Mask | None = None) -> Floats:
        power = self.timeline.periodograms(white := self.timeline.whitened(units, present))
        return special.ndtr(-self.timeline.evidence(white, power, np.array([self.period]))[1][:, 0])

    def apply(self, scores: Scores) -> None:
        scores.seasonal[:] = self.level >= 1 or self.pvalues(scores.units, scores.present) <= self.level
        scores.own_dof[scores.seasonal] += self.phases.max()


def _longer_period(exam: Examination, units: Floats, season: Season, removed: Floats) -> int | None:
    """The multiple of the season's period for which these variables have the most evidence, if enough."""
    timeline, deseasoned = season.timeline, Deseasoning(season.phases, removed).deseasoned
    if not len(periods := timeline.multiples(season.period)):
        return None

    def whitened(own: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """Noise takes the place of what is removed, since a hole would count against its multiples."""
        white, rest = deseasoned(timeline.whitened(deseasoned(own)).astype(float)), deseasoned(noise)
        white = unit_rows(noise + (white - rest) * np.vecdot(noise, rest)[:, None])
        return white, timeline.periodograms(white)

    white, power = exam.workers.by_rows(whitened, units, exam.noise[::-1][: len(units)])
    capped = power / np.maximum(power.mean(0) / STRONGEST, 1)
    excess, z = exam.workers.by_rows(partial(timeline.evidence, periods=periods), white, capped)
    shared = z.mean(0) * (excess.mean(0) > max(HARMFUL * np.sqrt(exam.n), ONE_WAVE))
    # Linked variables are weaker evidence than as many others, unless the season itself is what links them.
    phases = replace(season, period=periods[shared.argmax()]).phases
    remove_group_means(rest := white[:JUDGED].copy(), None, phases)
    shared *= np.sqrt(independent_variables(rest, exam.n - 1 - phases.max()))
    for who, found, n_tests in [("most variables", shared, len(periods)), ("one variable", z.max(0), z.size)]:
        if exam.check(f"season of {who} (z)", found.max(), -special.ndtri(CHANCE / n_tests)):
            # The cap favours multiples of the true period.
            divisors = periods[periods[found.argmax()] % periods == 0]
            return int(divisors[(timeline.evidence(white, power, divisors)[1].clip(0) ** 2).sum(0).argmax()])
    return None


def find_season(exam: Examination, removed: Floats) -> Season | None:
    """Any season that is left beside an orthonormal basis."""
    season, units = Season(Timeline.of(exam)), exam.filled(exam.scores.tie_loss < SPARSE)
    while len(units) and (period := _longer_period(exam, units, season, removed)):
        season = replace(season, period=period)
        # Those with a day are the ones that may have a week.
        units = units[exam.workers.by_rows(season.pvalues, units) <= ALWAYS_REMOVED]
    # A season that leaves nothing is a copy of some rows.
    is_copy = len(units) and not remove_group_means(units, None, season.phases).any()
    return None if season.period == 1 or is_copy else season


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
    exam.add(Deseasoning(season.phases, exam.removed, season.is_short))
    return season.phases


def remove_season(exam: Examination, season: Season, removed: Floats) -> None:
    """Remove it from the variables that need that. `removed` is as in `find_season`."""
    pvalues = exam.workers.by_rows(season.pvalues, exam.scores.units, exam.scores.present)
    residualise(rest := exam.filled(pvalues > ALWAYS_REMOVED)[:JUDGED], None, removed)
    # Seasons that are too faint to see in each variable are removed only if allowing for them costs more.
    added, dof = _added_variance(season.timeline.whitened(rest), season.phases), season.phases.max()
    is_shared = exam.check("variance that faint seasons add", added, dof / (exam.n - dof))
    exam.add(replace(season, level=1 if is_shared else ALWAYS_REMOVED))
    if added > 0 and not is_shared:
        exam.add(Inflation(1 + added))
    keep_seasons_out(exam)
    if kinship := exam.structure.kinship:  # rows of one phase may have passed for copies
        exam.structure = exam.structure._replace(kinship=kinship.copies_in(exam.scores.units))
    exam.report(Fault.SEASON, n_rows=int(dof) + 1, share=float(exam.scores.seasonal.mean()))
