"""A covariance to compute with, from common factors and a screen of what they leave."""

from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from sklearn.base import clone
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted, validate_data

from corrgraph._adjust.factors import count_beyond_noise
from corrgraph._base import MIN_SAMPLES, Floats
from corrgraph._data.design import read_design
from corrgraph._data.settings import RULES, Settings, check
from corrgraph._data.table import as_frame, is_anndata, read_samples
from corrgraph._memory import require_memory
from corrgraph._scores.covariates import leading_factors
from corrgraph._stages.prepare import prepare
from corrgraph._text.references import spelt_out
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.parameters import with_parameters

SAMPLES_TO_A_PARENT, MOST_PARENTS = 10, 30
LEAST_LEFT = 1e-8  # of a variable's variance, so that copies leave the covariance positive definite
FOLDS = 5
SPARE_EDGES = 3  # the screen may hold this many times the edges that the model can use
MARGIN = 0.05  # the share of a series that is left out on either side of held-out rows, as it is like them
TAIL = 0.1  # the share of the held-out distances that say how their tail goes on


def _upper_tail(distances: Floats, usual: Floats) -> Floats:
    """The chance that one more of the `usual` distances, which are sorted, is at least as large.

    Past the largest, they are taken to follow a power law whose exponent is as uncertain as they leave it.
    """
    n, m = len(usual), max(int(TAIL * len(usual)), MIN_SAMPLES)
    top = np.log(usual[-m - 1 :].clip(1e-300))
    beyond = np.log(distances.clip(np.exp(top[-1]))) - top[-1]
    further = (1 + beyond.clip(0) / max(np.sum(top - top[0]), 1e-9)) ** -m
    return (1 + n - np.searchsorted(usual, distances)) / (n + 1) * further


def _standardised(values: Floats) -> tuple[Floats, Floats, Floats]:
    """The means, the standard deviations, and a unit vector for each variable that is no constant."""
    location, scale, varies = values.mean(0), values.std(0, ddof=1), np.ptp(values, axis=0) > 0
    scale[~varies] = scale[varies].min() if varies.any() else 1
    return location, scale, ((values - location) * varies / (scale * np.sqrt(len(values) - 1))).T


def _alike_rows_together(table: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The rows in order of time, or replicates side by side, so that held-out runs are new to the rest."""
    data = read_samples(table)
    table = table if data.order is None else table.iloc[data.order]
    groups = prepare(data, read_design(data, None, None), settings).groups
    return table if groups is None else table.iloc[np.argsort(pd.factorize(groups)[0], kind="stable")]


def _whitener(residuals: Floats, links: sparse.csr_array, dof: int) -> sparse.csr_array:
    """The matrix that turns residuals, a variable to a row, into independent ones of variance 1.

    Each variable is regressed on its *parents*: its strongest neighbours among the better connected. The
    matrix is triangular in that order, so any graph gives a positive definite covariance.
    """
    standing = np.argsort(np.argsort(-links.sum(1), kind="stable"))
    most, n = np.clip(dof // SAMPLES_TO_A_PARENT, 1, MOST_PARENTS), residuals.shape[1]
    weights, columns = [], []
    for j, own in enumerate(residuals):
        row = slice(links.indptr[j], links.indptr[j + 1])
        neighbours = links.indices[row][np.argsort(-links.data[row])]
        parents = neighbours[standing[neighbours] < standing[j]][:most]
        given = residuals[parents]
        slopes = np.linalg.solve(given @ given.T + LEAST_LEFT * np.eye(len(given)), given @ own)
        # Once for the variance that fitting took away, and once for what its errors add to new rows.
        variance = np.sum((own - slopes @ given) ** 2) * ((n - 1) / (dof - len(parents))) ** 2
        variance = max(variance, LEAST_LEFT) if own.any() else 1  # a constant has only its `scale`
        weights.append(np.append(1, -slopes) / np.sqrt(variance))
        columns.append(np.append(j, parents))
    starts = np.cumsum([0, *map(len, columns)])
    return sparse.csr_array((np.concatenate(weights), np.concatenate(columns), starts), links.shape)


def _require_room(p: int) -> None:
    require_memory(32 * p**2, f"A dense matrix of {p:,} variables", "score and pvalues need none.")


class FactorGaussian:
    """A Gaussian of common factors and sparse links, kept in a form that needs no dense matrix.

    With `loadings` L, `whitener` A and `correction` C, the covariance is ``L L' + inv(A' A)`` in units of
    `scale`. By Woodbury's identity, its inverse is ``A' A - C C'``.
    """

    def __init__(self, table: pd.DataFrame, screen: CorrelationScreen, n_factors: int) -> None:
        """The model of these rows. On the way, `screen` is fitted to what the factors leave."""
        self.location, self.scale, units = _standardised(table.to_numpy())
        factors = leading_factors(units, min(n_factors, len(table) - MIN_SAMPLES))
        links = screen.fit(table, covariates=factors if factors.size else None).to_sparse(signed=False)
        n, k = factors.shape
        self.loadings = units @ factors
        self.whitener = _whitener(units - self.loadings @ factors.T, links, n - 1 - k)
        whitened = self.whitener @ self.loadings
        root = linalg.cholesky(np.eye(k) + whitened.T @ whitened, lower=True)
        self.correction = self.whitener.T @ linalg.solve_triangular(root, whitened.T, lower=True).T
        log_root = np.log(root.diagonal()).sum() + np.log(self.scale / self.whitener.diagonal()).sum()
        self.log_determinant = 2 * log_root

    @cached_property
    def covariance(self) -> Floats:
        _require_room(len(self.scale))
        root = np.hstack([self.loadings, np.linalg.inv(self.whitener.toarray())]) * self.scale[:, None]
        return root @ root.T

    @cached_property
    def precision(self) -> Floats:
        _require_room(len(self.scale))
        inverse = (self.whitener.T @ self.whitener).toarray() - self.correction @ self.correction.T
        return inverse / np.outer(self.scale, self.scale)

    def _solved(self, values: Floats) -> tuple[Floats, Floats]:
        """The rows in units of `scale`, and their products with the precision."""
        rows = (values - self.location) / self.scale
        return rows, rows @ self.whitener.T @ self.whitener - rows @ self.correction @ self.correction.T

    def distances(self, values: Floats) -> Floats:
        """Each row's squared Mahalanobis distance."""
        return np.maximum(np.einsum("ij,ij->i", *self._solved(values)), 0)

    def log_likelihood(self, values: Floats) -> float:
        """The mean of the rows'."""
        constant = self.log_determinant + len(self.scale) * np.log(2 * np.pi)
        return -float(constant + self.distances(values).mean()) / 2

    def deviations(self, values: Floats) -> Floats:
        """How many standard deviations each value lies above what the rest of its row predicts."""
        precisions = (self.whitener**2).sum(0) - (self.correction**2).sum(1)
        return self._solved(values)[1] / np.sqrt(precisions)


def _number_of_factors(table: pd.DataFrame, screen: CorrelationScreen) -> int:
    """The components beyond noise, or fewer if that predicts the last rows better.

    Heavy tails and memory give components that are chance, and modules or chains are better left to links.
    """
    most, _ = count_beyond_noise(_standardised(table.to_numpy())[2], len(table) - 1)
    train, test = table.iloc[: -(len(table) // FOLDS)], table.to_numpy()[-(len(table) // FOLDS) :]
    counts = sorted({0, most // 9, most // 3, most})
    return most and max(counts, key=lambda count: FactorGaussian(train, screen, count).log_likelihood(test))


def _held_out(
    table: pd.DataFrame, screen: CorrelationScreen, n_factors: int
) -> tuple[list[FactorGaussian], Floats]:
    """Models that each lack a run of rows, and the sorted distances of the rows that they lack."""
    margin, models, distances = int(MARGIN * len(table)) * screen.result_.facts.is_series, [], []
    for test in np.array_split(rows := np.arange(len(table)), FOLDS):
        train = (rows < test[0] - margin) | (rows > test[-1] + margin)
        models.append(FactorGaussian(table[train], clone(screen), n_factors))
        distances.append(models[-1].distances(table.to_numpy()[test]))
    return models, np.sort(np.concatenate(distances))


@with_parameters
class ScreenedCovariance(EmpiricalCovariance):
    """Estimate a covariance as common factors, plus the significant correlations of what they leave.

    It is positive definite however few the samples. Only `covariance_` and `precision_` are dense, and
    they are made when first asked for.

    Parameters
    ----------
    alpha : float, default 0.05
        The false discovery rate among the correlations that are kept.
    n_factors : int or "auto", default "auto"
        The number of principal components. ``"auto"`` takes those that noise would not reach, up to 100, or
        fewer if that predicts the last fifth of the rows better.
    n_jobs : int, default -1
        The number of threads of the screen.

    Attributes
    ----------
    covariance_, precision_ : ndarray
        The estimate, and its inverse. A variance is that of a new row's error, so above the sample's own.
    location_ : ndarray
        The variables' means.
    n_factors_ : int
        The number of factors that were used.
    screen_ : CorrelationScreen
        The screen of what the factors leave. Its `edges` are the correlations that were kept.

    See Also
    --------
    CorrelationScreen : Finds the correlated pairs, but its graph is no covariance.
    RollingCorrelationScreen : Finds changes in the correlations, where this finds unusual rows.
    sklearn.covariance.LedoitWolf : Shrinks all correlations alike.

    References
    ----------
    - Fan, Liao and Mincheva, 2013
    - Guinness, 2018
    - Gasparin and Ramdas, 2025

    Examples
    --------
    Variable 1 follows variable 0, but not in the last row.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(203, 100))
    >>> X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    >>> X[-1, :2] = 1, -1
    >>> model = ScreenedCovariance().fit(X[:200])
    >>> (model.pvalues(X[200:]) < 0.001).tolist()
    [False, False, True]
    >>> sorted(model.deviations(X[200:]).iloc[-1].abs().nlargest(2).index)
    [0, 1]
    """

    store_precision: ClassVar[bool] = True  # for `get_precision`

    alpha: float = Settings.alpha
    _: KW_ONLY
    n_factors: int | str = "auto"
    n_jobs: int | None = Settings.n_jobs

    def _table(self, X: Any, **options: Any) -> pd.DataFrame:
        X = X.to_df() if is_anndata(X) else as_frame(X)
        index, columns = (X.index, X.columns) if isinstance(X, pd.DataFrame) else (None, None)
        return pd.DataFrame(validate_data(self, X, dtype=float, **options), index, columns, copy=False)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Estimate the covariance of the columns. A copy of X is kept for `pvalues`.

        Parameters
        ----------
        X : array, frame or AnnData
            At least five samples in rows, without gaps. A constant is given the least variance of the rest.
        y : ignored
        """
        check(RULES | {"n_factors": RULES["remove_factors"]}, **self.get_params())
        table = self._table(X, copy=True, ensure_min_samples=FOLDS, ensure_min_features=2)
        most = SPARE_EDGES * MOST_PARENTS * table.shape[1]
        screen = CorrelationScreen(self.alpha, control="fdr", normalize=None, max_edges=most)
        table = _alike_rows_together(table, screen.set_params(n_jobs=self.n_jobs).checked_settings())
        asked = _number_of_factors(table, screen) if isinstance(self.n_factors, str) else self.n_factors
        model = FactorGaussian(table, screen, asked)
        self._gaussian, self._training, self.screen_ = model, table, screen
        self._folds: tuple[list[FactorGaussian], Floats] | None = None  # made when first needed
        self.location_, self.n_factors_ = model.location, model.loadings.shape[1]
        return self

    @property
    def _fitted(self) -> FactorGaussian:
        check_is_fitted(self)
        return self._gaussian

    @property
    def covariance_(self) -> Floats:
        return self._fitted.covariance

    @property
    def precision_(self) -> Floats:
        return self._fitted.precision

    def mahalanobis(self, X: Any) -> Floats:
        """Each row's squared Mahalanobis distance from `location_`."""
        return self._fitted.distances(self._table(X, reset=False).to_numpy())

    def score(self, X_test: Any, y: Any = None) -> float:
        """The rows' mean log-likelihood, were they Gaussian."""
        return self._fitted.log_likelihood(self._table(X_test, reset=False).to_numpy())

    def pvalues(self, X: Any) -> Floats:
        """For each new row, the chance that one like those of the fit lies as far out.

        The first call fits five more models, each without a fifth of the rows. A new row's distance is set
        against those of the rows that were held out, which allows for the fit's error and for heavy tails.
        Below 1 / (n + 1), for a fit of n rows, a p-value is an extrapolation.
        """
        n_factors, values = self._fitted.loadings.shape[1], self._table(X, reset=False).to_numpy()
        models, usual = self._folds = self._folds or _held_out(self._training, self.screen_, n_factors)
        return np.mean([_upper_tail(model.distances(values), usual) for model in models], axis=0)

    def deviations(self, X: Any) -> pd.DataFrame:
        """Which variables are behind an unusual row: those with the largest deviations, of either sign.

        Returns
        -------
        DataFrame
            With X's labels, by how many standard deviations each value lies above what the rest of its row
            predicts. When two variables stop following each other, both deviate.
        """
        model, table = self._fitted, self._table(X, reset=False)
        return pd.DataFrame(model.deviations(table.to_numpy()), table.index, table.columns)


ScreenedCovariance.__doc__ = ScreenedCovariance.__doc__ and spelt_out(ScreenedCovariance.__doc__)
