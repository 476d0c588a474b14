"""Scores, dense or sparse, the guards that transform them, and the fitted guards together."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._inference.pairs import GuardedNull, NullTerms
from corrgraph._inference.rank_tails import two_classes
from corrgraph._scan.sparse import GroupedBasis, SparseBlock, flat
from corrgraph._scores.covariates import residualise
from corrgraph._scores.lattice import Runs
from corrgraph._scores.ranks import TIED, best_cuts
from corrgraph._scores.units import standardise

# A length is found by subtracting what is projected out. With less than this left, that would lose digits.
LEAST_LEFT = 1e-3
HELD = 0.1  # a share of repeated rows that matters: more than holidays give, and less than Sundays do
USUAL_VALUES = 50_000  # so many scores are enough to estimate the mean profile


@dataclass(eq=False)
class SparseScores:
    """Scores that stay sparse while means and regressors are removed from them.

    All that is removed lies in a small basis, so only a variable's coordinates in that basis change. The rest
    of the variable is at most rescaled, by one factor for each group of samples.
    """

    values: Any  # a CSC matrix, as it came
    basis: GroupedBasis
    projections: Floats  # the coordinates of `values`
    stored_squares: Floats  # their sums of squares, by variable and group
    scales: Floats  # by which they have been multiplied since, by variable and group
    coordinates: Floats  # of the scores as they are now
    induced: Floats  # see `induced_bounds`

    @classmethod
    def of(cls, values: Any, basis: GroupedBasis, induced: Floats) -> "SparseScores":
        """The columns of a CSC matrix, centred within each group."""
        projections, squares = basis.project(values)
        scores = cls(values, basis, projections, squares, np.ones(squares.shape), projections.copy(), induced)
        scores.coordinates[:, :, 0] = 0
        return scores

    @property
    def group_squares(self) -> Floats:
        """Each score's sum of squares in each group."""
        outside_basis = np.maximum(self.stored_squares - (self.projections**2).sum(2), 0)
        return self.scales**2 * outside_basis + (self.coordinates**2).sum(2)

    @property
    def lengths(self) -> Floats:
        return np.sqrt(np.maximum(self.group_squares.sum(1), 1e-300))

    @property
    def are_accurate(self) -> Mask:
        """Which scores have kept their digits. The others must be made from dense values."""
        stored = (self.scales**2 * self.stored_squares).sum(1)
        return (self.lengths**2 > LEAST_LEFT * stored) & (stored > 1e-200) & (stored < 1e200)

    def products(self, columns: Floats) -> Floats:
        """The scores' products with columns that the basis spans."""
        return flat(self.coordinates) @ (self.basis.matrix.T @ columns)

    def project_out(self, columns: Floats) -> None:
        """Remove orthonormal columns that the basis spans."""
        own = self.basis.matrix.T @ columns
        self.coordinates -= (flat(self.coordinates) @ own @ own.T).reshape(self.coordinates.shape)

    def block(self, nodes: Indices, chosen: Mask) -> SparseBlock:
        """The chosen scores as unit vectors."""
        lengths, some = self.lengths[chosen, None], self.values if chosen.all() else self.values[:, chosen]
        scales, counts = self.scales[chosen] / lengths, np.diff(some.indptr)
        if (scales == scales[:, :1]).all():
            factors = np.repeat(scales[:, 0], counts)
        else:
            factors = scales[np.repeat(np.arange(len(counts)), counts), self.basis.groups[some.indices]]
        values = sparse.csc_array((some.data * factors, some.indices, some.indptr), some.shape)
        projections = self.projections[chosen] * scales[:, :, None]
        loadings = self.coordinates[chosen] / lengths[:, :, None] - projections
        squares = self.group_squares[chosen] / lengths**2
        return SparseBlock(nodes[chosen], values, self.basis, loadings, projections, squares)


@dataclass(eq=False)
class Scores:
    """Some variables on their way through the guards, which change them in place."""

    values: Array  # as they came, with zero in the gaps
    present: Mask | None
    units: Floats  # centred, and of length 1 unless nothing is left
    tie_loss: Floats  # see `normal_scores`
    ranked: Array  # which variables have been replaced by normal scores
    own_dof: Floats  # degrees of freedom used by what was fitted to each variable alone
    induced: Floats  # see `induced_bounds`
    seasonal: Mask  # which variables lose their means at each phase of a season

    @classmethod
    def of(cls, values: Array, present: Mask | None, induced: Floats | None = None) -> "Scores":
        units, count = values.copy(), len(values)
        standardise(units, present)
        induced = np.zeros(count) if induced is None else induced
        (tie_loss, own_dof), (ranked, seasonal) = np.zeros((2, count)), np.zeros((2, count), bool)
        return cls(values, present, units, tie_loss, ranked, own_dof, induced, seasonal)

    def smooth(self) -> Indices:
        """The positions of the variables that are neither heavily tied nor all zero."""
        untied = np.flatnonzero(self.tie_loss < TIED)
        empty = untied[self.units[untied, 0] == 0]  # only these need a look at their other values
        return np.setdiff1d(untied, empty[~self.units[empty].any(1)], assume_unique=True)

    def held(self) -> Indices:
        """The positions of the variables that are often carried forward from the row before."""
        later, earlier = self.values[:, 1:], self.values[:, :-1]
        repeats = (later == earlier) & (later != 0)  # zeros are gaps, or plain ties
        return np.flatnonzero(repeats.sum(1, dtype=np.int32) > HELD * later.shape[1])

    def take(self, variables: Array | slice) -> tuple[Floats, Mask | None]:
        """The `units` and `present` of some variables."""
        return self.units[variables], None if self.present is None else self.present[variables]


class Guard:
    """A step that was fitted to a sample of the variables, and applies to any."""

    dof_used: float = 0  # the degrees of freedom that it takes from every pair
    # Whether `apply_sparse` does to heavily tied variables what `apply` does. If any guard lacks this, the
    # scores of a sparse matrix are made dense.
    keeps_sparse = False
    # Whether it leaves the samples' weights alone. Two conditions are compared after such guards only, since
    # weights could change a correlation in one of them.
    comparable = False

    def apply(self, scores: Scores) -> None:
        """Transform each variable by itself. The arrays may be views, so none is to be replaced."""

    def apply_sparse(self, scores: SparseScores) -> None:
        """Transform the normal scores of heavily tied variables, which most guards leave alone."""

    def profile(self, units: Floats) -> Array | None:
        """A vector for each variable, given its final scores. None if the guard has no need of one.

        The null variance of a pair's correlation is that of independent samples, times 1 plus the dot product
        of their two vectors.
        """
        return None

    def amend(self, null: GuardedNull) -> GuardedNull:
        """Return the null distribution of a pair, with any change that this guard makes to it."""
        return null


@dataclass(frozen=True, eq=False)
class Inflation(Guard):
    """Raises the null variance of all pairs by one factor."""

    factor: float
    keeps_sparse = True

    def profile(self, units: Floats) -> Array:
        return np.full((len(units), 1), np.sqrt(self.factor - 1))


@dataclass(frozen=True, eq=False)
class Regression(Guard):
    """Keeps the least squares residuals from an orthonormal basis."""

    basis: Floats
    dof_used: float = field()  # beyond those that earlier guards have counted
    keeps_sparse = True
    comparable = True

    def apply(self, scores: Scores) -> None:
        residualise(scores.units, scores.present, self.basis)

    def apply_sparse(self, scores: SparseScores) -> None:
        scores.project_out(self.basis)


Kind = TypeVar("Kind", bound=Guard)


class Stage(NamedTuple):
    """The guards that one step of the pipeline added."""

    step: str
    guards: tuple[Guard, ...]
    acts: bool  # whether they change anything
    removed: Floats  # as in `Adjustment`, after this step


class InheritedTerms(NamedTuple):
    """The fields of `NullTerms` that record how a variable was adjusted. Its scores do not show them."""

    tie_loss: Floats
    ranked: Array
    own_dof: Floats
    induced: Floats


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The guards, in the order in which they apply."""

    guards: tuple[Guard, ...]
    removed: Floats  # an orthonormal basis of all that was projected out of the scores
    series: Runs | None = None  # where the rows are one or more series
    groups: Indices | None = None  # as declared or as found
    stages: tuple[Stage, ...] = ()  # the same guards, by step

    @property
    def acts(self) -> bool:
        """Whether the scores or their null differ from those of the Gaussian theory."""
        return any(stage.acts and stage.step != "covariates" for stage in self.stages)

    def up_to(self, count: int) -> "Adjustment":
        """The adjustment that the first `count` stages make."""
        stages = self.stages[:count]
        guards = tuple(guard for stage in stages for guard in stage.guards)
        return replace(self, guards=guards, removed=stages[-1].removed, stages=stages)

    @property
    def keeps_sparse(self) -> bool:
        return all(guard.keeps_sparse for guard in self.guards)

    @property
    def dof_used(self) -> float:
        return sum(guard.dof_used for guard in self.guards)

    def find(self, kind: type[Kind]) -> Kind | None:
        return next((guard for guard in self.guards if isinstance(guard, kind)), None)

    def scores(self, values: Array, present: Mask | None, induced: Floats | None = None) -> Scores:
        scores = Scores.of(values, present, induced)
        for guard in self.guards:
            guard.apply(scores)
        return scores

    def _profiles(self, units: Floats) -> list[Array]:
        return [found for guard in self.guards if (found := guard.profile(units)) is not None]

    def null(self, some: Scores) -> GuardedNull:
        """The null distribution of a pair. `some` scores show what an average pair is like."""
        rows = slice(max(USUAL_VALUES // some.units.shape[1], 16))
        means = [found.mean(0) for found in self._profiles(some.units[rows])]
        usual = np.array([mean @ mean for mean in means], np.float32)
        null = GuardedNull(self.dof_used, np.cumsum([0, *map(len, means)]), usual)
        for guard in self.guards:
            null = guard.amend(null)
        return null

    def null_terms(
        self, units: Floats, present: Mask | None, inherited: Scores | NullTerms | InheritedTerms
    ) -> NullTerms:
        """What the test of a pair needs to know of adjusted scores, or of vectors such as their residuals."""
        tie_loss, cut = inherited.tie_loss.astype(np.float32), np.zeros(len(units), np.float32)
        classes: Floats = np.zeros((len(units), 5))
        if len(tied := np.flatnonzero(tie_loss >= TIED)):
            # Prewhitening turns a slow switch into a few spikes, which line up as rare values do.
            shape_loss, cut[tied] = best_cuts(units, present, tied)
            tie_loss[tied], classes = np.maximum(tie_loss[tied], shape_loss), two_classes(units, cut, tied)
        profile = np.hstack([units[:, :0], *self._profiles(units)])
        own = inherited.ranked, inherited.own_dof, inherited.induced, profile
        further = (np.ascontiguousarray(a, np.float32) for a in own)
        return NullTerms(units, tie_loss, cut, classes, *further)
