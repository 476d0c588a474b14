"""Screens as scikit-learn feature selectors."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectorMixin

from corrgraph._base import Array
from corrgraph.screens.base import Screen
from corrgraph.screens.inputs import distinct, is_from, read_data


class SelectingScreen(SelectorMixin, Screen):
    """A screen whose `transform` keeps the columns of X that are hubs."""

    def _ranked_features(self) -> Array:
        """The columns of X that may be selected, best first."""
        return self._ranked_hubs()

    def _get_support_mask(self) -> Array:
        ranked = self._ranked_features()
        mask = np.zeros(self.n_features_in_, bool)
        mask[ranked[: self._settings.n_features_to_select]] = True
        return mask

    def transform(self, X: Any) -> Any:
        """Keep the selected columns.

        Parameters
        ----------
        X : array, frame, sparse matrix or AnnData
            Samples with the same variables as in `fit`.

        Returns
        -------
        array, or an AnnData for an AnnData
        """
        if is_from(X, "anndata"):
            support = self.get_support()
            if not read_data(X, min_samples=0).names.equals(self.variables_[: len(support)]):
                raise ValueError("The AnnData's variables are not those that were passed to fit.")
            return X[:, support].copy()
        if isinstance(X, pd.DataFrame) and not X.columns.is_unique:
            X = X.set_axis(distinct(X.columns), axis=1)
        return super().transform(X)
