"""Which columns make up each node."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import Indices
from corrgraph._data.table import is_anndata
from corrgraph._messages import refusal


def flattened(X: Any, nodes: Any) -> tuple[Any, Any]:
    """X as samples by channels, and each channel's node where X itself says that."""
    if isinstance(X, np.ndarray) and X.ndim == 3:
        labels = np.arange(X.shape[1]) if nodes is None or len(nodes) != X.shape[1] else nodes
        X = pd.DataFrame(
            X.reshape(len(X), -1), columns=pd.MultiIndex.from_product([labels, range(X.shape[2])])
        )
        return X, X.columns.get_level_values(0)
    if isinstance(nodes, str):
        if not is_anndata(X) or nodes not in X.var:
            raise ValueError(
                f"nodes={nodes!r} must name a column of an AnnData's var. Otherwise pass the labels."
            )
        return X, X.var[nodes].to_numpy()
    columns = getattr(X[0] if isinstance(X, list) and X else X, "columns", None)
    return X, columns.get_level_values(0) if nodes is None and isinstance(columns, pd.MultiIndex) else nodes


def read_nodes(labels: Any, columns: pd.Index) -> tuple[Indices, pd.Index]:
    """Each column's node, or -1, and the nodes' names. Without labels, each column is a node."""
    if labels is None:
        return np.arange(len(columns)), columns
    if isinstance(labels, pd.Series | Mapping):
        given = pd.Series(labels)
        labels = (
            given[~given.index.duplicated()].reindex(columns) if columns.isin(given.index).any() else given
        )
    if len(labels) != len(columns):
        raise refusal(f"`nodes` has {len(labels):,} labels for {len(columns):,} columns.")
    owners, names = pd.factorize(pd.Index(list(labels), tupleize_cols=False))
    if len(names) < 2:
        raise refusal(f"`nodes` names {len(names)} node(s); a screen needs at least 2.")
    return owners, names
