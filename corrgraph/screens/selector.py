"""Screens as scikit-learn feature selectors."""

import traceback
import warnings
from dataclasses import KW_ONLY
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline

from corrgraph._base import Array, Floats
from corrgraph._data.settings import Settings
from corrgraph._data.table import as_frame, distinct, is_anndata, is_list_of_tables, read_data
from corrgraph.screens.base import Screen
from corrgraph.screens.parameters import with_parameters


@with_parameters
class SelectingScreen(SelectorMixin, Screen):
    """A screen whose `transform` keeps the columns of X that are hubs, or that stand for the rest."""

    alpha: float = Settings.alpha
    _: KW_ONLY
    n_features_to_select: int | None = Settings.n_features_to_select

    @property
    def scores_(self) -> Floats:
        """For each column of X, its number of edges plus their mean |r|."""
        return self._columns_of(self._node_scores())

    def _node_scores(self) -> Floats:
        return self._graph.degree + self._graph.strength / np.maximum(self._graph.degree, 1)

    def _ranked_nodes(self) -> Array:
        """The nodes that may be selected, best first."""
        if self.result_.settings.keep == "representatives":
            return self._graph.representatives()
        return self._graph.hubs(self.result_.settings.min_degree)

    def _columns_of(self, by_node: Array) -> Array:
        """For each column of X, the value of its node."""
        return by_node[: self.n_features_in_]

    def _get_support_mask(self) -> Array:
        chosen = np.zeros(len(self.variables_), bool)
        chosen[self._ranked_nodes()[: self.result_.settings.n_features_to_select]] = True
        return self._columns_of(chosen)

    def _advice_on_none(self) -> str:
        return "More samples, control='fdr' or a numeric threshold would give some."

    def _has_next_step(self) -> bool:
        """Whether a Pipeline is about to pass the output on. scikit-learn tells its steps no such thing."""
        callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
        return any(step is self for own in callers if isinstance(own, Pipeline) for _, step in own.steps[:-1])

    def _as_fitted(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with names that scikit-learn can compare with those of the fit."""
        names = distinct(frame.columns)
        if names.inferred_type.startswith("mixed"):  # it refuses text beside numbers
            self._require_same_columns(names)
            names = pd.RangeIndex(len(names))
        return frame if names.equals(frame.columns) else frame.set_axis(names, axis=1)

    def transform(self, X: Any) -> Any:
        """Keep the selected columns.

        Parameters
        ----------
        X : array, frame, sparse matrix or AnnData
            Samples with the same variables as in `fit`. A list of tables is taken as one table.

        Returns
        -------
        array, or an AnnData for an AnnData
            If no column is selected, a warning says what to set. In a Pipeline it is an error.
        """
        if not (support := self.get_support()).any():
            message = f"No features were selected, since {type(self).__name__} found no hub."
            message = f"{message} {self._advice_on_none()}"
            warnings.warn(message, stacklevel=2)
            if self._has_next_step():  # which would fail without saying why
                raise ValueError(message)
        if is_anndata(X):
            self._require_same_columns(distinct(X.var_names))
            return X[:, support].to_memory() if X.isbacked else X[:, support].copy()
        if is_list_of_tables(X):
            data = read_data(X, self.result_.settings.layer, min_variables=1)
            self._require_same_columns(data.names)
            return data.values[:, support]
        if isinstance(X := as_frame(X), pd.DataFrame):
            X = self._as_fitted(X)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No features were selected")
            return super().transform(X)
