"""The second set of scores, from which the violations of the Gaussian theory have been removed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corrgraph._base import Array
from corrgraph.scores.covariates import orthonormal_basis, residualise
from corrgraph.scores.groups import Bands, common_course, level_groups
from corrgraph.scores.ranks import normal_quantiles, normal_scores
from corrgraph.scores.serial import flatten_peaks, whiten
from corrgraph.scores.spread import even_out
from corrgraph.scores.units import standardise

# From this misfit on (a sixth of the values equal), a variable is ranked once only: ranking it again
# would blow the slightest adjustment of its ties up into a pattern that all such variables share.
TIED = 0.015


class GuardedScores(NamedTuple):
    """Guarded unit vectors, with what their null distribution depends on."""

    units: Array
    misfit: Array  # how far each is from Gaussian in shape
    cut: Array  # for tied variables, the value that best splits them into low and high
    bands: Array  # see `Bands.profile`
    spread: Array  # how each one's squares follow the patterns in `Guards.variance_basis`


@dataclass(frozen=True, eq=False)
class Guards:
    """The steps that make the guarded scores. All arrays follow the samples in the order of `rows`."""

    covariates: Array  # an orthonormal basis, samples x rank
    groups: Array  # numbers from 0; all 0 where there are no groups
    rows: Array | None = None
    ranked: bool = True  # whether values give way to normal scores
    filters: tuple[Array, ...] = ()  # common autoregressions: of the values, then of their ranks
    within_groups: bool = (
        False  # whether the filters start afresh in each group, by which rows are then sorted
    )
    ends: tuple[Array, Array] | None = None  # see `end_correction`
    row_scales: tuple[Array, ...] = ()
    mean_weights: Array | None = None
    variance_basis: Array | None = None
    bands: Bands | None = None

    @property
    def lost(self) -> int:
        """The samples' worth that the guards use up."""
        # In simulations, the ends of a very smooth series are worth three quarters of their length.
        smooth_ends = self.ends[0].size if self.ends is not None and not self.within_groups else 0
        return self.removed.shape[1] + -(-smooth_ends // 4)

    @property
    def runs(self) -> Array:
        return self.groups * self.within_groups

    @cached_property
    def trend(self) -> Array:
        """The covariates, a straight line, and any time course that the groups share."""
        line = np.arange(len(self.groups))
        return orthonormal_basis(np.column_stack([line, self.covariates, common_course(self.runs)]))

    @cached_property
    def removed(self) -> Array:
        """What is projected out. Whitening mixes in the covariates' recent past, so that goes too."""
        n, rank = self.covariates.shape
        if not self.filters:
            return self.covariates
        lags = range(1, 1 + min(2, n // (4 * rank + 1)))
        past = [self.covariates[np.maximum(np.arange(n) - lag, 0)] for lag in lags]
        level_and_trend = np.vstack([np.ones(n), np.arange(n) - n / 2])
        filtered = whiten(level_and_trend, None, self.runs, self.filters[0], own=False).T
        return orthonormal_basis(
            np.column_stack([filtered, self.covariates, *past, common_course(self.runs)])
        )

    @property
    def removed_in_data_order(self) -> Array:
        """`removed`, with the samples in the order of the data, as they are in the scores."""
        return self.removed if self.rows is None else self.removed[np.argsort(self.rows)]

    def transform(self, values: Array, present: Array | None) -> tuple[Array, Array]:
        """Guarded unit vectors of rows that are already in the order of `rows`, and their first misfit."""
        units, misfit = normal_scores(values, present)
        smooth = misfit < TIED
        part = None if present is None else present[smooth]
        if self.lost or not self.ranked:
            # Covariates and autoregressions act on the values themselves, not on their ranks.
            units[smooth] = values[smooth]
            standardise(units, present)
            residualise(units, present, self.trend if self.filters else self.covariates)
            if self.filters:
                units = flatten_peaks(whiten(units, present, self.runs, self.filters[0]), present)
                standardise(units, present)
                residualise(units, present, self.removed)
            if self.ranked:
                units[smooth] = normal_scores(units[smooth], part)[0]
        if len(self.filters) > 1:  # spikes dominate the first fit, and can hide the memory of the rest
            units = whiten(units, present, self.runs, self.filters[1])
        if self.ends is not None:
            units[:, self.ends[0]] = units[:, self.ends[0]] @ self.ends[1]
        for pattern in self.row_scales:
            units[smooth] = even_out(units[smooth], part, pattern)
        if self.mean_weights is not None:
            level_groups(units, self.groups, self.mean_weights)
        if self.lost or self.row_scales or self.mean_weights is not None:
            standardise(units, present)
            residualise(units, present, self.removed)
        return units, misfit

    def scores(self, values: Array, present: Array | None) -> GuardedScores:
        """The guarded scores of these variables."""
        if self.rows is not None:
            values = values.take(self.rows, axis=1)
            present = None if present is None else present.take(self.rows, axis=1)
        return self._described(*self.transform(values, present))

    def derived(self, units: Array, misfit: Array) -> GuardedScores:
        """The scores of unit vectors made from guarded ones of this misfit, such as their residuals."""
        return self._described(units if self.rows is None else units.take(self.rows, axis=1), misfit.copy())

    def _described(self, units: Array, misfit: Array) -> GuardedScores:
        tied, cut = misfit >= TIED, np.zeros(len(units))
        shape, cut[tied] = _shape_and_cut(units[tied])
        if self.filters:  # whitening turns a slow switch into a few spikes
            misfit[tied] = np.maximum(misfit[tied], shape)
        nothing = np.empty((len(units), 0))
        bands = nothing if self.bands is None else self.bands.profile(units)
        spread = nothing if self.variance_basis is None else units**2 @ self.variance_basis
        if self.rows is not None:
            units = units.take(np.argsort(self.rows), axis=1)
        return GuardedScores(
            *(np.ascontiguousarray(a, np.float32) for a in (units, misfit, cut, bands, spread))
        )


def _shape_and_cut(units: Array) -> tuple[Array, Array]:
    """Each row's misfit to a Gaussian shape, and the cut that explains most of its variance."""
    n, ordered = units.shape[1], np.sort(units, axis=1)
    below = np.arange(1, n)
    best = (np.cumsum(ordered, axis=1)[:, :-1] ** 2 / (below * (n - below))).argmax(1)
    rows = np.arange(len(units))
    return 1 - ordered @ normal_quantiles(n), (ordered[rows, best] + ordered[rows, best + 1]) / 2
