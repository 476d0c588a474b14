"""A screen's normalisation, covariates and hidden factors, fitted so that they apply to new samples too."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._adjust.depth import Depth
from corrgraph._adjust.factors import find_factors
from corrgraph._base import Floats
from corrgraph._data.design import aligned, covariate_table, read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph.analysis.residuals import Residuals, Samples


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
        record, table = data.normalisation, _covariate_table(data, covariates, fitting=True)
        depth, log_sizes = (None, None) if record is None else (record.depth, record.log_sizes)
        is_plain = covariates is None and log_sizes is None
        n_size_terms = 0 if is_plain else read_design(data, covariates, None).n_size_terms
        levels = tuple(_levels(column) for _, column in table.items())
        own = cls(depth, n_size_terms, table.columns, levels, centre=np.zeros(0), spread=np.zeros(0))
        columns = own._columns(table, log_sizes)
        spread = np.nanstd(columns, axis=0)
        own = replace(own, centre=np.nanmean(columns, axis=0), spread=np.where(spread > 0, spread, np.inf))
        if settings.remove_factors:
            factors = _fit_factors(own._samples(data.values, columns), settings.remove_factors)
            own = replace(own, factors=factors)
        return own, own._samples(data.values, columns)

    def _columns(self, table: pd.DataFrame, log_sizes: Floats | None) -> Floats:
        encoded = [_encoded(table.iloc[:, k], levels) for k, levels in enumerate(self.levels)]
        sizes = [log_sizes] if self.n_size_terms and log_sizes is not None else []
        return np.column_stack([np.zeros((len(table), 0)), *encoded, *sizes])

    def _samples(self, values: Any, columns: Floats) -> Samples:
        standard = (columns - self.centre) / self.spread
        count = 1 if self.depth is None else int(self.depth.libraries.max()) + 1
        powers = (standard[:, -count:] ** degree for degree in range(2, self.n_size_terms // count + 1))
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
        if self.titles.is_unique and self.titles.isin(table.columns).all():
            table = table[self.titles]
        values, log_sizes = data.values, None
        if self.depth is not None:
            values = sparse.csc_array(values) if sparse.issparse(values) else values
            values, log_sizes = self.depth.apply(values)
        return self._samples(values, self._columns(table, log_sizes))


def _covariate_table(data: Data, covariates: Any, fitting: bool = False) -> pd.DataFrame:
    """Only the fit decides which numbers are codes."""
    if covariates is None:
        return pd.DataFrame(index=range(data.values.shape[0]))
    return (
        covariate_table(covariates, data)
        if fitting
        else aligned(covariates, data, "covariates").infer_objects()
    )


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
