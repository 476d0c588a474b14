"""A screen's normalisation, covariates and hidden factors, fitted so that they apply to new samples too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._adjust.depth import Depth
from corrgraph._adjust.factors import find_factors
from corrgraph._base import Array, Floats, Indices
from corrgraph._data.design import aligned, read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data
from corrgraph._scores.covariates import NOTHING_LEFT, orthonormal_basis
from corrgraph._scores.matrix import VALUES_AT_ONCE, Matrix


@dataclass(frozen=True, eq=False)
class Samples:
    """Normalised values, and each row's regressors: a constant first, and NaN where one is unknown."""

    values: Any
    regressors: Floats

    def pieces(self, columns: Indices) -> Iterator[tuple[slice, Floats]]:
        """These variables in rows, a few at a time, each time with their places among the `columns`."""
        step = max(VALUES_AT_ONCE // len(self.regressors), 1)
        for start in range(0, len(columns), step):
            yield slice(start, start + step), Matrix(self.values).take(columns[start : start + step])


@dataclass(frozen=True, eq=False)
class Residuals:
    """The regression of some variables on the samples' regressors."""

    columns: Indices
    slopes: Floats  # variables by regressors
    deviation: Floats  # of what is left; infinite where nothing is

    @classmethod
    def fit(cls, samples: Samples, columns: Indices) -> "Residuals":
        known = np.isfinite(samples.regressors).all(1)
        design = samples.regressors[known]
        slopes, deviation = np.zeros((len(columns), design.shape[1])), np.empty(len(columns))
        inverse = np.linalg.pinv(design)
        for places, values in samples.pieces(columns):
            present = np.isfinite(values := values if known.all() else values[:, known])
            # Measuring from one of its own values makes a constant exactly zero.
            origin = np.nan_to_num(np.take_along_axis(values, present.argmax(1)[:, None], 1))
            values = np.where(present, values - origin, 0)
            own = values @ inverse.T
            for rows in _with_same_gaps(present):
                seen = present[rows[0]]
                own[rows] = np.linalg.lstsq(design[seen], values[rows][:, seen].T)[0].T
            left = np.linalg.norm((values - own @ design.T) * present, axis=1)
            varies = left > NOTHING_LEFT * np.linalg.norm(values, axis=1)
            deviation[places] = np.where(varies, left / np.sqrt(np.maximum(present.sum(1), 1)), np.inf)
            own[:, :1] += origin
            slopes[places] = own
        return cls(columns, slopes, deviation)

    def pieces(self, samples: Samples) -> Iterator[tuple[slice, Floats]]:
        """As `Samples.pieces`, of the standardised residuals."""
        for places, values in samples.pieces(self.columns):
            values -= self.slopes[places] @ samples.regressors.T
            yield places, values / self.deviation[places, None]

    def whole(self, samples: Samples, rows: Array | slice = slice(None)) -> Floats:
        return np.vstack([values[:, rows] for _, values in self.pieces(samples)])


def _with_same_gaps(present: Array) -> Iterable[list[int]]:
    """The rows that have both gaps and values, in sets that can share one regression."""
    sets = defaultdict(list)
    for row in np.flatnonzero(present.any(1) & ~present.all(1)).tolist():
        sets[present[row].tobytes()].append(row)
    return sets.values()


def _levels(column: pd.Series) -> pd.Index | None:
    return None if column.dtype.kind in "biufmM" else pd.Index(column.dropna().unique())


def _encoded(column: pd.Series, levels: pd.Index | None) -> Floats:
    if levels is None:
        if column.dtype.kind in "mM":
            return np.where(column.isna(), np.nan, column.dt.as_unit("ms").astype("int64"))
        return column.to_numpy(float, na_value=np.nan)
    codes = levels.get_indexer(pd.Index(column))
    if (new := (codes < 0) & column.notna().to_numpy()).any():
        raise ValueError(
            f"Covariate {column.name!r} has the value {column[new].iloc[0]!r}, which fit did not see."
        )
    return np.where(codes[:, None] < 0, np.nan, np.equal.outer(codes, np.arange(1, len(levels))))


@dataclass(frozen=True, eq=False)
class Adjuster:
    """What makes `Samples` of a table."""

    depth: Depth | None
    n_size_terms: int
    titles: pd.Index  # of the covariates
    levels: tuple[pd.Index | None, ...]  # of each, unless it is a number
    centre: Floats  # of their columns and the log size factor
    spread: Floats
    factors: tuple[Residuals, Floats] | None = None  # all variables, and their weights in each

    @classmethod
    def fit(cls, data: Data, covariates: Any, settings: Settings) -> tuple["Adjuster", Samples]:
        data = normalised(data, settings)
        record, table = data.normalisation, _covariate_table(data, covariates)
        depth, log_sizes = (None, None) if record is None else (record.depth, record.log_sizes)
        n_size_terms = (
            0
            if covariates is None and log_sizes is None
            else read_design(data, covariates, None).n_size_terms
        )
        own = cls(
            depth, n_size_terms, table.columns, tuple(_levels(c) for _, c in table.items()), *np.zeros((2, 0))
        )
        columns = own._columns(table, log_sizes)
        spread = np.nanstd(columns, axis=0)
        own = replace(own, centre=np.nanmean(columns, axis=0), spread=np.where(spread > 0, spread, np.inf))
        if settings.remove_factors:
            own = replace(
                own, factors=_fit_factors(own._samples(data.values, columns), settings.remove_factors)
            )
        return own, own._samples(data.values, columns)

    def _columns(self, table: pd.DataFrame, log_sizes: Floats | None) -> Floats:
        encoded = (
            _encoded(column, levels) for (_, column), levels in zip(table.items(), self.levels, strict=True)
        )
        sizes = [log_sizes] if self.n_size_terms and log_sizes is not None else []
        return np.column_stack([np.zeros((len(table), 0)), *encoded, *sizes])

    def _samples(self, values: Any, columns: Floats) -> Samples:
        standard = (columns - self.centre) / self.spread
        powers = (standard[:, -1] ** degree for degree in range(2, self.n_size_terms + 1))
        samples = Samples(values, np.column_stack([np.ones(len(columns)), standard, *powers]))
        if self.factors is None:
            return samples
        residuals, weights = self.factors
        scores = sum(np.nan_to_num(piece).T @ weights[places] for places, piece in residuals.pieces(samples))
        return Samples(values, np.column_stack([samples.regressors, scores]))

    def apply(self, data: Data, covariates: Any) -> Samples:
        table = _covariate_table(data, covariates)
        if table.shape[1] != len(self.titles):
            raise ValueError(
                f"fit removed {len(self.titles)} covariate(s), and these samples have {table.shape[1]}. "
                "Pass the same ones, as in transform(X, covariates=...)."
            )
        table = (
            table[self.titles] if self.titles.is_unique and self.titles.isin(table.columns).all() else table
        )
        values, log_sizes = data.values, None
        if self.depth is not None:
            values, log_sizes = self.depth.apply(
                sparse.csc_array(values) if sparse.issparse(values) else values
            )
        return self._samples(values, self._columns(table, log_sizes))


def _covariate_table(data: Data, covariates: Any) -> pd.DataFrame:
    if covariates is None:
        return pd.DataFrame(index=range(data.values.shape[0]))
    return aligned(covariates, data, "covariates").infer_objects()


def _fit_factors(samples: Samples, asked: int | str) -> tuple[Residuals, Floats] | None:
    known, p = np.isfinite(samples.regressors).all(1), samples.values.shape[1]
    residuals, removed = Residuals.fit(samples, np.arange(p)), orthonormal_basis(samples.regressors[known])

    def units(count: int | None) -> Iterator[Floats]:
        some = slice(None) if count is None else np.sort(np.random.default_rng(0).permutation(p)[:count])
        chosen = Residuals(residuals.columns[some], residuals.slopes[some], residuals.deviation[some])
        return (np.nan_to_num(piece[:, known]) / np.sqrt(known.sum()) for _, piece in chosen.pieces(samples))

    factors = find_factors(units, removed, p, len(removed) - 1 - removed.shape[1], asked)[0]
    if factors is None:
        return None
    return residuals, np.vstack([piece @ factors.components for piece in units(None)]) / factors.eigenvalues
