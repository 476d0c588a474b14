"""Each community summarised as one variable."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from corrgraph._data.table import Data, read_data
from corrgraph.analysis.labels import Seed, aligned, check_optional_counts, community_codes
from corrgraph.analysis.leiden import communities
from corrgraph.screens.correlation import CorrelationScreen


class Component(NamedTuple):
    """The first principal component of some standardised columns."""

    columns: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray
    loadings: np.ndarray  # of length 1
    variance: float


class Eigengenes(TransformerMixin, BaseEstimator):
    """Replace each community of variables by its first principal component.

    Variables are standardised first. An eigengene has mean 0 and variance 1 on complete training data, and
    rises with the average of its members. A sample with gaps is scored from the members it has, and is NaN
    only where it has none.

    Parameters
    ----------
    screen : estimator, optional
        A copy is fitted to the training data, and its `communities` are used. The default is
        ``CorrelationScreen()``.
    labels : Series, dict or sequence, optional
        Ready communities instead of a screen, with -1 or a missing value for none. A Series or dict is
        matched to a table's columns by name. An array's columns are matched by position.
    min_size : int
        Smaller communities are left out.
    resolution, random_state
        As in `communities`.

    Attributes
    ----------
    labels_ : Series
        Each variable's community.
    communities_ : Index
        The community behind each output column.
    explained_variance_ratio_ : ndarray
        The share of each community's variance that its eigengene holds.

    Examples
    --------
    >>> from corrgraph.datasets import make_block_diagonal
    >>> data, _ = make_block_diagonal(50, 8, block_sizes=[4, 3])
    >>> eigengenes = Eigengenes(labels=[0, 0, 0, 0, 1, 1, 1, -1]).set_output(transform="pandas")
    >>> eigengenes.fit_transform(data).columns.tolist()
    ['eigengene_0', 'eigengene_1']
    """

    def __init__(
        self,
        screen: Any = None,
        *,
        labels: Any = None,
        min_size: int = 1,
        resolution: float = 1.0,
        random_state: Seed = 0,
    ) -> None:
        self.screen = screen
        self.labels = labels
        self.min_size = min_size
        self.resolution = resolution
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, **screen_params: Any) -> Self:
        """Learn the components. ``y`` and keywords, such as ``covariates``, go to the screen's ``fit``."""
        check_optional_counts(min_size=self.min_size)
        if self.labels is not None and (self.screen is not None or screen_params):
            raise ValueError("Give labels, or a screen and its fit parameters, but not both.")
        data = self._read(X, reset=True)
        self.labels_ = (
            self._find_labels(X, y, screen_params) if self.labels is None else self._given_labels(data.names)
        )
        codes, found = community_codes(self.labels_)
        kept = np.flatnonzero(np.bincount(codes[codes >= 0]) >= self.min_size)
        self.communities_ = found[kept]
        self._components = [_first_component(data.values, np.flatnonzero(codes == code)) for code in kept]
        self.explained_variance_ratio_ = np.array(
            [part.variance / max(1, np.isfinite(part.deviation).sum()) for part in self._components]
        )
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the eigengenes, samples by communities."""
        check_is_fitted(self)
        values = self._read(X, reset=False).values
        scores = np.empty((values.shape[0], len(self._components)))
        for index, component in enumerate(self._components):
            scores[:, index] = _score(values, component)
        return scores

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the output columns ``eigengene_<community>``."""
        check_is_fitted(self)
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array([f"eigengene_{label}" for label in self.communities_], dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _read(self, X: Any, reset: bool) -> Data:
        data = read_data(X, min_samples=1, min_variables=1)
        if reset and data.values.shape[0] == 1:
            raise ValueError("X has 1 sample; a principal component needs at least 2.")
        header = pd.DataFrame(np.empty((0, len(data.names))), columns=data.names)
        validate_data(self, header, reset=reset, skip_check_array=True)
        infinite = (abs(data.values) == np.inf).sum(axis=0)
        if infinite.any():
            raise ValueError(f"Column {data.names.tolist()[infinite.argmax()]!r} holds infinity.")
        return data

    def _find_labels(self, X: Any, y: Any, screen_params: dict[str, Any]) -> pd.Series:
        screen = CorrelationScreen() if self.screen is None else clone(self.screen)
        labels = communities(
            screen.fit(X, y, **screen_params), resolution=self.resolution, random_state=self.random_state
        )
        return labels.iloc[: self.n_features_in_]  # a two-set screen lists its responses last

    def _given_labels(self, names: pd.Index) -> pd.Series:
        labels = self.labels
        if (
            isinstance(names, pd.RangeIndex)
            and isinstance(labels, pd.Series)
            and labels.index.inferred_type == "string"
        ):
            labels = labels.to_numpy()  # an earlier step of a pipeline has dropped the names
        return aligned(labels, names)


def _dense_columns(values: Any, columns: np.ndarray) -> np.ndarray:
    block = values[:, columns]
    return np.asarray(block.toarray() if sparse.issparse(block) else block, dtype=float)


def _first_component(values: Any, columns: np.ndarray) -> Component:
    block = np.ma.masked_invalid(_dense_columns(values, columns))
    varies = np.ma.ptp(block, axis=0).filled(0) > 0
    mean = block.mean(axis=0).filled(0)
    centred = (block - mean).filled(0)
    deviation = np.where(varies, block.std(axis=0).filled(0), np.inf)
    standard = centred / deviation
    if varies.sum() < 2:
        loadings = varies.astype(float)
    else:
        start = np.random.default_rng(0).standard_normal(min(standard.shape))
        loadings = svds(standard, k=1, v0=start)[2][0]
    # Where members cancel exactly, as in a negatively correlated pair, the first one sets the sign.
    lead = loadings.sum() if abs(loadings.sum()) > 1e-8 else loadings[varies.argmax()]
    loadings = loadings * np.sign(lead)
    return Component(
        columns, mean, deviation, loadings, _score_variance(standard, ~np.ma.getmaskarray(block), loadings)
    )


def _score_variance(standard: np.ndarray, present: np.ndarray, loadings: np.ndarray) -> float:
    """The variance that the score would have without gaps: its cross terms, scaled up to all pairs."""
    weights = loadings**2
    cross_terms = np.mean((standard @ loadings) ** 2 - standard**2 @ weights)
    pairs_seen = np.mean((present @ weights) ** 2 - present @ weights**2)
    all_pairs = weights.sum() ** 2 - weights @ weights
    excess = cross_terms * all_pairs / pairs_seen if pairs_seen > 1e-12 else 0
    return float(weights.sum() + max(0, excess))


def _score(values: Any, component: Component) -> np.ndarray:
    """Project on the members present, by the rule of probabilistic PCA.

    Plain least squares would blow up where only weak members are left; the noise term draws those samples
    towards the mean instead. A complete sample gets the ordinary score.
    """
    columns, mean, deviation, loadings, variance = component
    if variance == 0:
        return np.zeros(values.shape[0])
    standard = (_dense_columns(values, columns) - mean) / deviation
    n_varying = np.isfinite(deviation).sum()
    noise = np.clip((n_varying - variance) / max(1, n_varying - 1), 0, variance)
    present = np.isfinite(standard) @ loadings**2
    expected = np.where(present > 0, noise + (variance - noise) * present, np.nan)
    return np.nan_to_num(standard) @ loadings * np.sqrt(variance) / expected
