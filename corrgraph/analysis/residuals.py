"""A screen's normalisation, covariates and hidden factors, applied to new samples too.

A screen's `adjusted()` also ranks, weighs and filters the samples that it has, which cannot be done to
others. Here only the regression is made, and it is kept as each variable's slopes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from corrgraph._adjust.depth import Depth
from corrgraph._adjust.factors import find_factors
from corrgraph._base import Array, Floats, Indices
from corrgraph._data.design import Coding, complete_rows, covariate_table, read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation
from corrgraph._scores.covariates import NOTHING_LEFT, least_squares, orthonormal_basis, with_constant
from corrgraph._scores.matrix import VALUES_AT_ONCE, Matrix, split_gaps


@dataclass(frozen=True, eq=False)
class Residuals:
    """What is left of each variable, with variance 1 in the samples of the fit.

    A variable is regressed when it is first asked for, so `of_new` serves only those that have been.
    """

    values: Any  # normalised
    regressors: Floats  # by sample: a constant first, and NaN where one is unknown
    depth: Depth | None
    coding: Coding
    slopes: Floats  # variables by regressors
    deviation: Floats  # of what is left of each variable: infinite where nothing is, and NaN until known
    # The residuals that still have the hidden factors, and each variable's weights in those.
    factors: tuple["Residuals", Floats] | None = None

    @classmethod
    def of(cls, data: Data, covariates: Any, settings: Settings) -> "Residuals":
        scaled, p = normalised(data, settings), len(data.names)
        if scaled.normalisation and scaled.normalisation.depth:  # only that can be found for new samples too
            data = scaled
        record = data.normalisation or Normalisation()
        is_plain = covariates is None and record.log_sizes is None  # then even two samples will do
        no_coding = Coding(pd.DataFrame(), np.zeros((0, 0)))
        coding = no_coding if is_plain else read_design(data, covariates, None).coding

        def regressed_on(regressors: Floats) -> Residuals:
            slopes = np.zeros((p, regressors.shape[1]))
            return cls(data.values, regressors, record.depth, coding, slopes, np.full(p, np.nan))

        first = regressed_on(_regressors(coding, data, covariates, record.log_sizes))
        if not settings.remove_factors or (weights := first._factor_weights(settings.remove_factors)) is None:
            return first
        return replace(regressed_on(first._regressors_with(weights)), factors=(first.emptied(), weights))

    def emptied(self) -> Self:
        """Without the samples, which a fitted model should not hold."""
        return replace(self, values=None, regressors=self.regressors[:0])

    def of_new(self, data: Data, covariates: Any) -> Self:
        """The residuals of other samples."""
        if self.factors is not None:
            first, weights = self.factors[0].of_new(data, covariates), self.factors[1]
            return replace(self, values=first.values, regressors=first._regressors_with(weights))
        values, log_sizes = (data.values, None) if self.depth is None else self.depth.apply(data.values)
        return replace(self, values=values, regressors=_regressors(self.coding, data, covariates, log_sizes))

    def pieces(self, columns: Indices) -> Iterator[tuple[slice, Floats]]:
        """A few of these variables at a time: their places among the `columns`, and a row for each."""
        step = max(VALUES_AT_ONCE // len(self.regressors), 1)
        for places in (slice(start, start + step) for start in range(0, len(columns), step)):
            values = Matrix(self.values).take(own := columns[places])
            if (new := np.isnan(self.deviation[own])).any():
                self._regress(own[new], values[new][:, self._known])
            values -= self.slopes[own] @ self.regressors.T
            values /= self.deviation[own, None]
            yield places, values

    def whole(self, columns: Indices, rows: Array | slice = slice(None)) -> Floats:
        """A row for each of these variables, in these samples."""
        return np.vstack([values[:, rows] for _, values in self.pieces(columns)])

    @cached_property
    def _known(self) -> Array:
        return np.asarray(np.isfinite(self.regressors).all(1))

    @cached_property
    def _design(self) -> tuple[Floats, Floats]:
        """An orthonormal basis of the regressors, and what turns coefficients on it into slopes."""
        design = with_constant(orthonormal_basis(self.regressors[self._known]))
        return design, np.linalg.lstsq(self.regressors[self._known], design)[0].T

    def _regress(self, columns: Indices, values: Floats) -> None:
        design, to_slopes = self._design
        # Measuring from one of its own values makes a constant exactly zero.
        origin = np.nan_to_num(np.fmax.reduce(values, axis=1, keepdims=True))
        values, present = split_gaps(np.ascontiguousarray(values - origin))
        coefficients = least_squares(values, present, design)
        seen = np.ones(values.shape, bool) if present is None else present
        left = np.linalg.norm((values - coefficients @ design.T) * seen, axis=1)
        varies = left > NOTHING_LEFT * np.linalg.norm(values, axis=1)
        self.deviation[columns] = np.where(varies, left / np.sqrt(np.maximum(seen.sum(1), 1)), np.inf)
        self.slopes[columns] = coefficients @ to_slopes + origin * np.eye(1, to_slopes.shape[1])

    def _factor_weights(self, asked: int | str) -> Floats | None:
        """The factors that a screen would remove, as weights of the variables."""
        known, removed, p = self._known, self._design[0][:, 1:], len(self.deviation)

        def units(count: int | None) -> Iterator[Floats]:
            pieces = self.pieces(some_of(p, count))
            return (np.nan_to_num(piece[:, known]) / np.sqrt(known.sum()) for _, piece in pieces)

        factors = find_factors(units, removed, p, len(removed) - 1 - removed.shape[1], asked)[0]
        if factors is None:
            return None
        return np.vstack([piece @ factors.components for piece in units(None)]) / factors.eigenvalues

    def _regressors_with(self, weights: Floats) -> Floats:
        """The regressors, and then the factors in which the variables have these weights."""
        pieces = self.pieces(np.arange(len(weights)))
        factors = sum(np.nan_to_num(piece).T @ weights[places] for places, piece in pieces)
        return np.column_stack([self.regressors, factors])


def some_of(total: int, count: int | None) -> Indices:
    """A fixed random choice of positions, in order. None takes all."""
    return np.sort(np.random.default_rng(0).permutation(total)[:count])


def _regressors(coding: Coding, data: Data, covariates: Any, log_sizes: Floats | None) -> Floats:
    n, names = data.values.shape[0], coding.covariates.columns
    table = pd.DataFrame(index=range(n)) if covariates is None else covariate_table(covariates, data)
    if table.shape[1] != len(names):
        raise ValueError(
            f"fit removed {len(names)} covariate(s), and these samples have {table.shape[1]}. "
            "Pass the same ones, as in transform(X, covariates=...)."
        )
    if names.is_unique and names.isin(table.columns).all():
        table = table[names]
    log_sizes = log_sizes if log_sizes is not None and coding.log_sizes.size else np.zeros((n, 0))
    known = complete_rows(table, log_sizes)
    coded = coding.regressors(table[known], log_sizes[known])
    regressors = np.full((n, 1 + coded.shape[1]), np.nan)
    regressors[known] = np.column_stack([np.ones(len(coded)), coded])
    return regressors
