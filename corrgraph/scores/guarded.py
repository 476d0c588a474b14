"""The second set of scores, from which the violations of the Gaussian theory have been removed."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corrgraph._base import Array
from corrgraph.scores.covariates import orthonormal_basis, residualise
from corrgraph.scores.groups import Bands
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
    rows: Array | None = None
    serial_cut: float | None = None  # variables with at least this autocorrelation are whitened
    cycle_gains: Array | None = None
    row_scales: tuple[Array, ...] = ()
    variance_basis: Array | None = None
    bands: Bands | None = None

    @property
    def lost(self) -> int:
        """The samples' worth that the guards use up."""
        return self.removed.shape[1]

    @cached_property
    def removed(self) -> Array:
        """What is projected out. Whitening mixes in the covariates' recent past, so that goes too."""
        n, rank = self.covariates.shape
        if self.serial_cut is None:
            return self.covariates
        lags = range(1 + min(2, n // (4 * rank + 1)))
        past = [self.covariates[np.maximum(np.arange(n) - lag, 0)] for lag in lags]
        return orthonormal_basis(np.column_stack([np.arange(n), *past]))

    def transform(self, values: Array, present: Array | None) -> tuple[Array, Array]:
        """Guarded unit vectors of rows that are already in the order of `rows`, and their first misfit."""
        units, misfit = normal_scores(values, present)
        smooth, removed = misfit < TIED, self.removed

        def renormalised(scores: Array) -> Array:
            scores[smooth] = normal_scores(scores[smooth], None if present is None else present[smooth])[0]
            return scores

        if removed.shape[1]:
            lagged = autocorrelation(units)
            # Covariates and autoregressions act on the values themselves, not on their ranks.
            units[smooth] = values[smooth]
            standardise(units, present)
            residualise(units, present, self.covariates)
            if self.serial_cut is not None:
                chosen = lagged >= self.serial_cut
                part = None if present is None else present[chosen]
                units[chosen] = self._whitened(units[chosen], part, smooth[chosen])
                standardise(units, present)
                residualise(units, present, removed)
            units = renormalised(units)
        for pattern in self.row_scales:
            units[smooth] = even_out(units[smooth], None if present is None else present[smooth], pattern)
        if self.row_scales:
            units = renormalised(units)
        if removed.shape[1]:
            residualise(units, present, removed)
        return units, misfit

    def _whitened(self, units: Array, present: Array | None, smooth: Array) -> Array:
        n = units.shape[1]
        residualise(units, present, orthonormal_basis(np.arange(n)[:, None]))
        whiten(units, present, least_order=2)
        # Spikes dominate the first fit and hide cycles. Rank them away, then look again.
        units[smooth] = normal_scores(units[smooth], None if present is None else present[smooth])[0]
        units = flatten_peaks(units, present, np.ones(n) if self.cycle_gains is None else self.cycle_gains)
        standardise(units, present)
        whiten(units, present, least_order=1)
        return units

    def scores(self, values: Array, present: Array | None) -> GuardedScores:
        """The guarded scores of these variables."""
        if self.rows is not None:
            values = values.take(self.rows, axis=1)
            present = None if present is None else present.take(self.rows, axis=1)
        units, misfit = self.transform(values, present)
        tied, cut = misfit >= TIED, np.zeros(len(units))
        shape, cut[tied] = _shape_and_cut(units[tied])
        if self.serial_cut is not None:  # whitening turns a slow switch into a few spikes
            misfit[tied] = np.maximum(misfit[tied], shape)
        nothing = np.empty((len(units), 0))
        bands = nothing if self.bands is None else self.bands.profile(units)
        spread = nothing if self.variance_basis is None else units**2 @ self.variance_basis
        if self.rows is not None:
            units = units.take(np.argsort(self.rows), axis=1)
        return GuardedScores(
            *(np.ascontiguousarray(a, np.float32) for a in (units, misfit, cut, bands, spread))
        )


def autocorrelation(units: Array) -> Array:
    """The larger in size of each row's first two autocorrelations."""
    return np.abs([np.einsum("ij,ij->i", units[:, lag:], units[:, :-lag]) for lag in (1, 2)]).max(0)


def _shape_and_cut(units: Array) -> tuple[Array, Array]:
    """Each row's misfit to a Gaussian shape, and the cut that explains most of its variance."""
    n, ordered = units.shape[1], np.sort(units, axis=1)
    below = np.arange(1, n)
    best = (np.cumsum(ordered, axis=1)[:, :-1] ** 2 / (below * (n - below))).argmax(1)
    rows = np.arange(len(units))
    return 1 - ordered @ normal_quantiles(n), (ordered[rows, best] + ordered[rows, best + 1]) / 2
