"""Each community summarised as one variable: its first principal component, which allows for gaps."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple, Self

import joblib
import numpy as np
import pandas as pd
from scipy.sparse.linalg import svds
from sklearn import get_config
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from corrgraph._base import Floats, Indices
from corrgraph._data.communities import by_variable, community_codes
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, is_anndata, read_data
from corrgraph._rules import check_counts
from corrgraph._scores.covariates import principal_components
from corrgraph.analysis.clustering import communities
from corrgraph.analysis.residuals import Residuals, some_of
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.parameters import with_parameters

MOST_VALUES = 20_000_000  # of one community; past this, its loadings come from some of the samples
SMALL_SIDE = 150  # up to here a full decomposition is quicker than an iterative one


class Component(NamedTuple):
    """The first principal component of some standardised residuals."""

    columns: Indices
    loadings: Floats  # of length 1
    variance: float
    n_varying: int


def _leading_axis(values: Floats) -> Floats:
    """The unit weights of the rows whose sum varies most."""
    if min(values.shape) > SMALL_SIDE:
        return svds(values, k=1, v0=np.random.default_rng(0).standard_normal(min(values.shape)))[0][:, 0]
    return principal_components([values.T], 1, few=values.shape[1] < len(values))[1][:, 0]


def _first_component(residuals: Residuals, columns: Indices) -> Component:
    standard = residuals.whole(columns, some_of(len(residuals.regressors), MOST_VALUES // len(columns)))
    varies = np.isfinite(residuals.deviation[columns])
    present, standard = np.isfinite(standard), np.nan_to_num(standard)
    loadings = varies.astype(float) if varies.sum() < 2 else _leading_axis(standard)
    # Where members cancel exactly, as in a negatively correlated pair, the first one sets the sign.
    lead = loadings.sum() if abs(loadings.sum()) > 1e-8 else loadings[varies.argmax()]
    loadings = loadings * np.sign(lead)
    return Component(columns, loadings, _score_variance(standard.T, present.T, loadings), varies.sum())


def _score_variance(standard: np.ndarray, present: np.ndarray, loadings: np.ndarray) -> float:
    """The variance that the score would have without gaps: its cross terms, scaled up to all pairs."""
    weights = loadings**2
    cross_terms = np.mean((standard @ loadings) ** 2 - standard**2 @ weights)
    pairs_seen = np.mean((present @ weights) ** 2 - present @ weights**2)
    all_pairs = weights.sum() ** 2 - weights @ weights
    excess = cross_terms * all_pairs / pairs_seen if pairs_seen > 1e-12 else 0
    return float(weights.sum() + max(0, excess))


def _score(residuals: Residuals, component: Component) -> np.ndarray:
    """Project on the members present, by the rule of probabilistic PCA.

    Plain least squares would blow up where only weak members are left; the noise term draws those samples
    towards the mean instead. A complete sample gets the ordinary score.
    """
    columns, loadings, variance, n_varying = component
    total, present = np.zeros((2, len(residuals.regressors)))
    if variance == 0:
        return total
    for places, standard in residuals.pieces(columns):
        total += loadings[places] @ np.nan_to_num(standard)
        present += loadings[places] ** 2 @ np.isfinite(standard)
    noise = np.clip((n_varying - variance) / max(1, n_varying - 1), 0, variance)
    return total * np.sqrt(variance) / np.where(present > 0, noise + (variance - noise) * present, np.nan)


@with_parameters
class Eigengenes(TransformerMixin, BaseEstimator):
    """Replace each community of variables by its first principal component.

    Counts and shares are normalised as the screen does it, and its covariates and `remove_factors` are
    removed. An eigengene has mean 0 and variance 1 on complete training data, and rises with the average of
    its members. A sample with gaps is scored from the members it has, and is NaN only where it has none or
    lacks a covariate.

    Parameters
    ----------
    screen : estimator, optional
        A copy is fitted to the training data, and its `communities` are used. The default is
        ``CorrelationScreen()``. Beside `labels`, it only says how to adjust the values.
    labels : Series, dict or sequence, optional
        Ready communities, with -1 or a missing value for none. A Series or dict is matched to a table's
        columns by name. An array's columns are matched by position.
    min_size : int
        Smaller communities are left out.
    signed, resolution
        As in `communities`.

    Attributes
    ----------
    labels_ : Series
        Each variable's community.
    communities_ : Index
        The community behind each output column.
    explained_variance_ratio_ : ndarray
        The share of each community's variance that its eigengene holds.

    See Also
    --------
    membership : Correlates the eigengenes with the variables.
    module_traits : Correlates them with traits of the samples.

    References
    ----------
    - Langfelder and Horvath, 2008
    - Tipping and Bishop, 1999

    Examples
    --------
    >>> from corrgraph.datasets import make_block_diagonal
    >>> data, _ = make_block_diagonal(50, 8, block_sizes=[4, 3])
    >>> eigengenes = Eigengenes(labels=[0, 0, 0, 0, 1, 1, 1, -1]).set_output(transform="pandas")
    >>> eigengenes.fit_transform(data).columns.tolist()
    ['eigengene_0', 'eigengene_1']
    """

    screen: Any = None
    _: KW_ONLY
    labels: Any = None
    min_size: int = 1
    signed: bool = False
    resolution: float = 1.0
    _container = None  # as `set_output` chose it

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Learn the adjustment and the components. All arguments go to the screen's ``fit``."""
        self._fit(X, y, covariates, groups)
        return self

    def _fit(self, X: Any, y: Any, covariates: Any, groups: Any) -> tuple[Data, Residuals]:
        check_counts(min_size=self.min_size)
        screen = CorrelationScreen() if self.screen is None else clone(self.screen)
        self._settings: Settings = screen.checked_settings()
        data = self._read(X, reset=True)
        if self.labels is None:
            if has_fit_parameter(screen, "nodes"):
                raise ValueError(f"A {type(screen).__name__} groups nodes, not columns. Pass `labels`.")
            screen.fit(X, y, covariates=covariates, groups=groups)
            labels = communities(screen, signed=self.signed, resolution=self.resolution)
            self.labels_ = labels.iloc[: self.n_features_in_]  # a two-set screen lists its responses last
        else:
            # An earlier step of a pipeline may have dropped the names that the labels go by.
            is_named = isinstance(self.labels, pd.Series) and self.labels.index.inferred_type == "string"
            by_position = is_named and isinstance(data.names, pd.RangeIndex)
            self.labels_ = by_variable(self.labels.to_numpy() if by_position else self.labels, data.names)
        codes, found = community_codes(self.labels_)
        kept = np.flatnonzero(np.bincount(codes[codes >= 0]) >= self.min_size)
        self.communities_ = found[kept]
        residuals = Residuals.of(data, covariates, self._settings)
        self._training = None if covariates is None else (joblib.hash(data.values), covariates)
        self._components = [_first_component(residuals, np.flatnonzero(codes == code)) for code in kept]
        self._residuals = residuals.emptied()
        shares = [component.variance / max(1, component.n_varying) for component in self._components]
        self.explained_variance_ratio_ = np.array(shares)
        return data, residuals

    def transform(self, X: Any, covariates: Any = None) -> Any:
        """Return the eigengenes, samples by communities.

        New samples need the `covariates` of the fit, unless those were names of an AnnData's columns.
        """
        check_is_fitted(self)
        data = self._read(X, reset=False)
        if covariates is None and self._training is not None:
            # The covariates of the fit serve again if they name columns of an AnnData, or X is the same.
            fingerprint, own = self._training
            named = set(np.ravel(own)) if isinstance(own, str | list | tuple) else {None}
            in_obs = data.annotations is not None and named <= set(data.annotations.columns)
            covariates = own if in_obs or joblib.hash(data.values) == fingerprint else None
        return self._output(X, data, self._residuals.of_new(data, covariates))

    def fit_transform(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Any:
        """Fit, and return the eigengenes of the same samples."""
        return self._output(X, *self._fit(X, y, covariates, groups))

    def _scores(self, residuals: Residuals) -> Floats:
        no_columns = residuals.regressors[:, :0]
        return np.column_stack([no_columns, *(_score(residuals, part) for part in self._components)])

    def _output(self, X: Any, data: Data, residuals: Residuals) -> Any:
        scores = self._scores(residuals)
        # scikit-learn takes the row labels from a frame alone.
        if is_anndata(X) and (self._container or get_config()["transform_output"]) == "pandas":
            return pd.DataFrame(scores, data.index, self.get_feature_names_out())
        return scores

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose "default", "pandas" or "polars" output. A pandas frame has X's row labels."""
        self._container = transform or self._container
        return super().set_output(transform=transform)

    def __sklearn_clone__(self) -> Self:
        copy = super().__sklearn_clone__()
        return copy.set_output(transform=self._container) if self._container else copy

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns ``eigengene_<community>``."""
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # checks them
        return np.array([f"eigengene_{label}" for label in self.communities_], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, reset: bool) -> Data:
        data = read_data(X, self._settings.layer, min_samples=1, min_variables=1)
        if reset and data.values.shape[0] == 1:
            raise ValueError("X has 1 sample; a principal component needs at least 2.")
        # scikit-learn refuses names of which only some are text.
        names = data.names.map(str) if "mixed" in data.names.inferred_type else data.names
        header = pd.DataFrame(np.empty((0, len(names))), columns=names)
        validate_data(self, header, reset=reset, skip_check_array=True)
        infinite = (abs(data.values) == np.inf).sum(axis=0)
        if infinite.any():
            raise ValueError(f"Column {data.names.tolist()[infinite.argmax()]!r} holds infinity.")
        return data
