"""A second set of variables, lined up with the rows of X and joined to its columns."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph.screens.design import aligned
from corrgraph.screens.inputs import Data, as_frame, distinct, is_from, read_data


def _indicators(labels: pd.Series) -> pd.DataFrame:
    """Class labels as one response for each class; of two classes, the second is enough."""
    codes, classes = pd.factorize(labels, sort=True)
    if len(classes) > len(labels) / 2:
        raise ValueError(f"Y holds text, such as {classes[0]!r}, with too many different values for classes.")
    values = np.where(codes[:, None] < 0, np.nan, np.equal.outer(codes, np.arange(len(classes))))
    names = [f"{labels.name}={name}" for name in classes]
    return pd.DataFrame(values, columns=names).iloc[:, int(len(classes) == 2) :]


def _table(Y: Any, data: Data) -> pd.DataFrame:
    Y = as_frame(Y)
    table = aligned(Y if isinstance(Y, pd.Series | pd.DataFrame | dict) else np.asarray(Y), data, "Y")
    if table.columns.equals(pd.RangeIndex(table.shape[1])):
        table = table.add_prefix("y")
    if table.shape[1] == 1 and pd.api.types.infer_dtype(table.iloc[:, 0]) in ("string", "categorical"):
        return _indicators(table.iloc[:, 0])
    return table


def read_responses(Y: Any, data: Data) -> Data:
    """Check Y, and put its rows in the order of X's: by label where both have labels."""
    if not (sparse.issparse(Y) or is_from(Y, "anndata")):
        if not (table := _table(Y, data)).shape[1]:
            raise ValueError("Y has no columns.")
        return read_data(table, min_variables=1)
    found = read_data(Y, min_variables=1)
    places = np.arange(found.values.shape[0])
    rows = aligned(places if found.index is None else pd.Series(places, found.index), data, "Y").iloc[:, 0]
    if rows.hasnans:
        raise ValueError(f"Y lacks {rows.isna().sum():,} of the samples of X.")
    names = "y" + found.names.astype(str) if sparse.issparse(Y) else found.names
    return Data(found.values[rows.to_numpy(int)], names, data.index)


def joined(data: Data, responses: Data) -> Data:
    """X's columns and then Y's. A response with a name that X has too gets a suffix."""
    texts = data.names.map(str).append(responses.names.map(str))
    renamed = distinct(texts)[len(data.names) :]
    own = responses.names.astype(object).where(renamed == texts[len(data.names) :], renamed)
    parts = [data.values, responses.values]
    values = sparse.hstack(parts, "csc") if any(map(sparse.issparse, parts)) else np.hstack(parts)
    values = sparse.csc_array(values) if sparse.issparse(values) else values
    return Data(values, pd.Index([*data.names, *own], tupleize_cols=False), data.index)
