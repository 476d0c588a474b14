"""Each subject's correlations as one row of features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.covariance import ledoit_wolf
from sklearn.utils.validation import check_is_fitted

from corrgraph._base import Floats
from corrgraph._data.design import read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings, check
from corrgraph._data.table import Data, read_data, read_samples
from corrgraph._memory import require_memory
from corrgraph._rules import one_of
from corrgraph._stages.prepare import prepare
from corrgraph.screens.correlation import CorrelationScreen


class Connectomes(TransformerMixin, BaseEstimator):
    """Turn recordings into a table of subjects by pairs, for a classifier or a regression.

    Each recording goes through a screen's guards by itself, so nothing leaks between subjects. The pairs are
    in the order of `numpy.triu_indices`. A pair with a constant or empty variable gets 0.

    Parameters
    ----------
    kind : {"correlation", "partial"}, default "correlation"
        Partial correlations come from Ledoit and Wolf's shrunk estimate, so a recording may have fewer rows
        than variables. A gap then counts as the variable's mean.
    screen : estimator, optional
        Its settings say how to adjust the values. The default is ``CorrelationScreen(ordered=True)``.

    See Also
    --------
    corrgraph.DifferentialCorrelationScreen : Tests groups of subjects against each other.

    Examples
    --------
    >>> import numpy as np
    >>> recordings = np.random.default_rng(0).normal(size=(5, 100, 3))  # subjects, rows, regions
    >>> table = Connectomes().set_output(transform="pandas").fit_transform(recordings)
    >>> len(table), table.columns.tolist()
    (5, ['0 ~ 1', '0 ~ 2', '1 ~ 2'])
    """

    def __init__(self, kind: str = "correlation", *, screen: Any = None) -> None:
        self.kind = kind
        self.screen = screen

    def fit(self, X: Any, y: Any = None, covariates: Sequence[Any] | None = None) -> Self:
        """Learn the variables' names. X is a list of recordings, or subjects by rows by variables."""
        check({"kind": one_of("correlation", "partial")}, kind=self.kind)
        screen = CorrelationScreen(ordered=True) if self.screen is None else self.screen
        self._settings: Settings = replace(screen.checked_settings(), verbose=False)
        self.variables_ = read_data(_recordings(X)[0], self._settings.layer).names
        return self

    def transform(self, X: Any, covariates: Sequence[Any] | None = None) -> Floats:
        """Return subjects by pairs. `covariates` has one table of confounds for each recording."""
        check_is_fitted(self)
        recordings, pairs = _recordings(X), np.triu_indices(len(self.variables_), 1)
        confounds = [None] * len(recordings) if covariates is None else _recordings(covariates, "covariates")
        if len(confounds) != len(recordings):
            raise ValueError(f"The {len(recordings)} recordings have {len(confounds)} tables of covariates.")
        count = len(pairs[0])
        require_memory(8 * count * (len(recordings) + 8), f"Holding {count:,} pairs a subject")
        table = np.empty((len(recordings), count))
        for k, (recording, own) in enumerate(zip(recordings, confounds, strict=True)):
            try:
                table[k] = self._matrix(read_samples(recording, self._settings.layer), own)[pairs]
            except ValueError as error:
                raise ValueError(f"Recording {k}: {error}") from error
        return table

    def fit_transform(self, X: Any, y: Any = None, covariates: Sequence[Any] | None = None) -> Floats:
        """Fit, and return the features of the same recordings."""
        return self.fit(X).transform(X, covariates)

    def _matrix(self, data: Data, covariates: Any) -> Floats:
        if len(odd := self.variables_.symmetric_difference(data.names, sort=False)):
            raise ValueError(f"its variables are not those of the fit; only one of the two has {odd[0]!r}.")
        data = normalised(data, self._settings)
        values = prepare(data, read_design(data, covariates, None), self._settings).adjusted_values()
        values = values[self.variables_].dropna(how="all")
        if self.kind == "correlation":
            return values.corr().fillna(0).to_numpy()
        precision = np.linalg.pinv(ledoit_wolf(values.fillna(0), assume_centered=True)[0], hermitian=True)
        scale = np.sqrt(np.maximum(precision.diagonal(), 1e-300))
        return -precision / np.outer(scale, scale)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name each pair ``"a ~ b"``."""
        check_is_fitted(self)
        first, second = (self.variables_.map(str)[end] for end in np.triu_indices(len(self.variables_), 1))
        return (first + " ~ " + second).to_numpy(object)


def _recordings(X: Any, name: str = "X") -> list[Any]:
    if not len(X) or isinstance(X, pd.DataFrame) or (name == "X" and len(np.shape(next(iter(X)))) != 2):
        raise ValueError(f"{name} must be a list with one table for each subject, or a 3-D array.")
    return list(X)
