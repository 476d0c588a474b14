"""The state of the guards while they are fitted to a sample of the variables, and their shared tests."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import fft, special

from corrgraph._adjust.adjustment import Adjustment, Guard, Regression, Scores
from corrgraph._adjust.factor_model import JUDGED
from corrgraph._adjust.findings import Check, Fault, Finding
from corrgraph._adjust.survey import Survey
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._scores.covariates import leading_factors, orthonormal_basis, residualise
from corrgraph._scores.groups import group_means, remove_group_means, standardise_groups
from corrgraph._scores.lattice import Runs
from corrgraph._scores.matrix import VALUES_AT_ONCE, split_gaps
from corrgraph._scores.ranks import TIED, normal_scores
from corrgraph._scores.split_ties import DETERMINED, determinacy, split_tie_scores
from corrgraph._scores.units import standardise, unit_rows
from corrgraph._workers import ONE_THREAD, Workers

if TYPE_CHECKING:
    from corrgraph._adjust.relatedness import Kinship

FALSE_ALARM = 1e-5  # of one test; the statistics are skewed, so the true rate is somewhat higher
Z_LIMIT = float(-special.ndtri(FALSE_ALARM / 2))
# A rotation test draws so many random copies in turn, and stops early if its z-score is under the other.
STAGES = ((5, 1.5), (12, 2.5), (40, np.inf))
# The search for related samples takes time as the square of their number, and is skipped past this.
MOST_COMPARED_SAMPLES = 10_000
MOST_SAMPLED = 3000  # variables
LEVELS = 10.0 ** -np.arange(2, 13)  # the p-values at which unusual variables are counted
SAME_SCHEDULE = 0.7  # two series' updates correlate so if they share half of their variance
CHANCE_TWINS = 0.05  # the share of the others with which short, coarse series may do so by chance
MOST_SCHEDULES = 4  # such as weekdays, weeks, months and quarters
TESTED_VALUES = 80_000  # so many scores make a powerful test; estimates use the whole sample


def sample_size(n_samples: int) -> int:
    """How many variables are examined: enough to see each sample's noise, and quick beside the scan."""
    if n_samples > MOST_COMPARED_SAMPLES:
        return max(2_000_000 // n_samples, 64)
    return int(np.clip(200_000 // n_samples, np.clip(5_000_000 // n_samples, 64, 1024), MOST_SAMPLED))


class Rows(Enum):
    """What the rows' labels, or the user, say of their order."""

    UNORDERED = auto()
    UNDATED = auto()  # names, numbers and no labels at all say nothing of it
    DATED = auto()
    SERIES = auto()  # declared to be one


class Request(NamedTuple):
    """The options that the user or the screen sets for the guards."""

    rank_all: bool = False  # every variable becomes normal scores
    factors: int | str = 0  # how many principal components to remove
    features: bool = False  # the variables are bounded functions of adjusted scores, whose shapes must stay
    skip: tuple[str, ...] = ()  # the names of steps to leave out


@dataclass(frozen=True, eq=False)
class Ranks:
    """Normal scores of some variables, without the covariates and each run's mean."""

    units: Floats
    present: Mask | None
    weights: Array  # ties line up by chance more often, so tied variables count for less
    removed: Floats  # an orthonormal basis
    runs: Runs

    @classmethod
    def of(cls, exam: "Examination", values: Array, present: Mask | None, runs: Runs) -> "Ranks":
        score = split_tie_scores if exam.has_split_ties else normal_scores
        units, tie_loss = exam.workers.by_rows(score, values, present)
        if len(runs.sizes) > 1 and runs.are_long:  # each recording may have its own units
            own = values[smooth := tie_loss < TIED]
            standardise_groups(own, seen := None if present is None else present[smooth], runs.labels)
            units[smooth] = exam.workers.by_rows(normal_scores, own, seen)[0]
        remove_group_means(units, present, runs.labels)
        varies = exam.workers.by_rows(partial(residualise, basis=exam.covariates), units, present)
        return cls(units, present, (1 - tie_loss) ** 2 * varies, exam.covariates, runs)

    @property
    def dof(self) -> int:
        return len(self.runs.labels) - len(self.runs.sizes) - self.removed.shape[1]

    def without(self, basis: Floats) -> "Ranks":
        residualise(units := self.units.copy(), self.present, basis)
        return replace(self, units=units, removed=basis)


class Structure(NamedTuple):
    """The groups, the order and the kinship of the rows. Apart from these, they are taken as independent."""

    runs: Runs  # the stretches within which the order of rows may matter: all rows, or each group's
    ordered: bool  # whether it does
    groups: Indices | None = None  # as declared, or the replicates that each point of a series has
    recordings: bool = False  # whether the groups are long enough for correlations of their own
    groups_are_serial: bool = False  # whether short groups follow each other as a series
    kinship: "Kinship | None" = None  # related samples that were not declared

    @property
    def is_series(self) -> bool:
        """Whether the variables are to be prewhitened. A subject's few visits are too short for that."""
        return self.ordered and (self.recordings or len(self.runs.sizes) == 1)


@dataclass(eq=False)
class Examination:
    """The state of the pipeline while it is being fitted."""

    scores: Scores  # of the sample, in the order of their fingerprints
    sides: Indices  # for each of those: 0, or 1 for a response
    survey: Survey  # of all variables
    survey_sides: Array
    values_of: Callable[[Array], Array]  # reads any of the survey's variables, with NaN in the gaps
    fingerprints: Floats  # of the survey's variables
    order: Indices  # in which those are sampled
    covariates: Floats  # an orthonormal basis
    given: Floats  # the user's own among those, as they were coded
    groups: Indices | None
    rows: Rows
    times: Floats  # of the rows, in usual steps from the first
    has_own_times: bool  # whether the labels give each row its own step, so that none is another's replicate
    request: Request
    workers: Workers = ONE_THREAD
    structure: Structure = field(init=False)
    step: str = "row order"  # the one that is looking
    removed: Floats = field(init=False)  # an orthonormal basis of all that has been projected out
    curves: Floats = field(init=False)  # the part of it that allows for curves in the covariates
    spent: Mask = field(init=False)  # samples that a guard has left without information
    phases: Indices | None = None  # of a season that was removed, once the scores are white
    guards: list[Guard] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    copies: dict[int, Any] = field(default_factory=dict)  # of the last rotation test, by seed; 0 is its data
    noise_patterns: list[Floats] = field(default_factory=list)  # those by which the samples were weighted

    def __post_init__(self) -> None:
        self.removed = self.curves = self.covariates[:, :0]
        self.spent = np.zeros(self.n, bool)

    @property
    def n(self) -> int:
        return self.scores.units.shape[1]

    @property
    def adjustment(self) -> Adjustment:
        """The guards so far."""
        return Adjustment(tuple(self.guards), self.removed)

    def by_variables(self, function: Callable[[Scores], Any]) -> Any:
        """`function(scores)`, where it treats each variable by itself. Threads share a large sample."""
        return self.workers.by_rows(lambda *fields: function(Scores(*fields)), *vars(self.scores).values())

    def add(self, guard: Guard) -> None:
        self.by_variables(guard.apply)
        self.guards.append(guard)

    def remove(self, columns: Array) -> None:
        """Project these columns out, together with what was removed before."""
        basis = orthonormal_basis(np.column_stack([self.removed, columns]))
        self.add(Regression(basis, basis.shape[1] - self.removed.shape[1]))
        self.removed = basis

    def report(self, fault: Fault, samples: Any = (), **figures: Any) -> None:
        """Record a `Finding`. `samples` is an array of rows, or one with a row for each set of them."""
        examples = tuple(tuple(np.atleast_1d(alike).tolist()) for alike in samples)
        self.findings.append(Finding(fault, figures, examples, self.step))

    def at_once(self, *jobs: Callable[[], Any]) -> list[Any]:
        """The results of jobs that run side by side, and so record their checks in any order."""
        return self.workers.each(operator.call, jobs, "Examining")

    def pieces(self, count: int | None) -> Iterator[tuple[Array, Mask | None]]:
        """The values and gaps of all variables, or of the first `count` in the order of fingerprints."""
        chosen = self.order[:count]
        for piece in np.array_split(chosen, -(-len(chosen) * self.n // VALUES_AT_ONCE)):
            yield split_gaps(self.values_of(piece))

    def has_found(self, fault: Fault) -> bool:
        return any(finding.fault is fault for finding in self.findings)

    def check(self, test: str, statistic: float, limit: float, step: str = "") -> bool:
        """Record a `Check`, for the step that is looking unless another is named. Return its result."""
        self.checks.append(check := Check(step or self.step, test, statistic, limit))
        return bool(check)

    def too_many(self, test: str, counts: Sequence[tuple[Array, int]]) -> bool:
        """Check whether more variables are unusual than chance explains.

        `counts` has, for each set, their number at each of `LEVELS` and the size of the set. Correlated
        variables are unusual together, so three times the expected number is allowed for.
        """
        chance = np.min([special.bdtrc(unusual - 1, size, 3 * LEVELS) for unusual, size in counts])
        return self.check(f"{test} (-log10 p)", abs(np.log10(chance + 1e-300)), -np.log10(10 * FALSE_ALARM))

    @cached_property
    def has_split_ties(self) -> bool:
        """Whether ranks would magnify ties that arithmetic has split."""
        if "ties" in self.request.skip:
            return False
        found = determinacy(self.scores.values, self.scores.present)
        return self.check("determinacy of crowded values", found, DETERMINED, "ties")

    @cached_property
    def schedules(self) -> Floats:
        """A basis of the rows in which several series are updated, as monthly ones among daily ones are.

        Coarse rounding repeats values too, but in other rows for each variable.
        """
        held = self.scores.values[self.scores.held()[:JUDGED]]
        standardise(updates := (np.diff(held, prepend=np.nan) != 0).astype(float))
        n_twins = (np.triu(updates @ updates.T, 1) > SAME_SCHEDULE).sum(1)
        shared = n_twins > CHANCE_TWINS * len(updates)
        return leading_factors(updates[shared], min(MOST_SCHEDULES, int(shared.sum())))

    @cached_property
    def noise(self) -> Floats:
        return np.random.default_rng(0).standard_normal(self.scores.units.shape)

    def with_noise_in_gaps(self, units: Floats, present: Mask | None) -> Array:
        """Fill the gaps of unit vectors with noise. Zeros would make samples with gaps look alike."""
        if present is None:
            return units
        places = np.argsort(by_content(units))

        def fill(own: Floats, seen: Mask, noise: Floats) -> Floats:
            spread = own.any(1, keepdims=True) / np.sqrt(seen.sum(1, keepdims=True))
            residualise(own := np.where(seen, own, noise.take(places, axis=1) * spread), None, self.removed)
            return own

        return self.workers.by_rows(fill, units, present, self.noise[: len(units)])

    def filled(self, chosen: Array | None = None) -> Array:
        """The scores that are not all zero, of all or the `chosen` variables, with noise in their gaps."""
        alive = np.asarray(self.scores.units.any(1) & (True if chosen is None else chosen))
        units = self.with_noise_in_gaps(*self.scores.take(alive))
        if self.phases is not None:  # or the rows of one phase would seem related
            seasonal, noise = self.scores.seasonal[alive], self.noise[::-1][: len(units)]
            means = group_means(noise[seasonal], self.phases)[:, self.phases]
            units[seasonal] = unit_rows(units[seasonal] + means / np.sqrt(self.n - self.phases.max()))
        return units

    def against_copies(
        self, test: str, statistics: Callable[..., Any], units: Floats, shuffle: bool = False
    ) -> bool:
        """Check whether any statistic of the data is above those of randomly rotated copies of it.

        A rotation keeps the distribution of Gaussian data and the correlations between variables, so common
        factors raise no alarm. With `shuffle` the samples are only permuted. The seed is fixed.
        """
        if not len(units):
            return False
        tested = units[: max(TESTED_VALUES // self.n, 16)].astype(np.float32)
        if self.spent.any() and not shuffle:  # these samples are known to vary less
            tested[:, self.spent] = _rotated(tested, 0)[:, self.spent]
        source, removed = tested.take(by_content(units), axis=1), self.removed.astype(np.float32)
        if shuffle or not np.array_equal(tested, self.copies.get(0, [])):
            self.copies = {0: tested}

        def measure(seed: int) -> Array:
            if seed not in self.copies:
                copy = _rotated(source, seed, shuffle)
                self.copies[seed] = unit_rows(copy - copy @ removed @ removed.T) if removed.shape[1] else copy
            return statistics(self.copies[seed])

        found = list[Array]()
        for count, hopeless in STAGES:
            found += self.workers.each(measure, range(len(found), 1 + count), "Examining")
            observed, *draws = found
            spread = np.std(draws, axis=0, ddof=1) * np.sqrt(1 + 1 / count) + 1e-7
            z = float(np.max((observed - np.mean(draws, axis=0)) / spread))
            if z > (limit := float(-special.stdtrit(count - 1, FALSE_ALARM))) or z < hopeless:
                break
        self.copies = {} if shuffle else self.copies
        return self.check(f"{test} (z)", z, limit)


def by_content(units: Floats) -> Array:
    """An order of the samples that depends on their values alone, and not on the order of the rows."""
    return np.argsort((np.sin(np.arange(1, len(units) + 1)) @ units).round(12), kind="stable")


def _rotated(units: Floats, seed: int, only_permute: bool = False) -> Floats:
    """Permute the samples, and then give their cosine transform random signs."""
    rng, n = np.random.default_rng(seed), units.shape[1]
    permuted = units.take(rng.permutation(n), axis=1)
    if only_permute:
        return permuted
    coefficients = fft.dct(permuted, norm="ortho", overwrite_x=True)
    coefficients *= rng.choice([-1, 1], n).astype(np.float32)
    return fft.idct(coefficients, norm="ortho", overwrite_x=True)
