"""A user's labels of modules, lined up with the variables."""

from typing import Any

import numpy as np
import pandas as pd

UNASSIGNED = -1


def require_named(labels: pd.Series, names: pd.Index) -> None:
    """Refuse labels that name none of the variables."""
    if not names.isin(labels.index).any():
        raise ValueError(
            f"labels name none of the variables, such as {names.tolist()[0]!r}. Give both the same names, or "
            "pass a list to match by position. For nodes of several channels, label each channel."
        )


def by_variable(labels: Any, names: pd.Index) -> pd.Series:
    """Match a Series or dict to the variables by name, and any other sequence by position."""
    if not isinstance(labels, pd.Series | dict):
        if len(labels) != len(names):
            raise ValueError(f"There are {len(labels)} labels for {len(names)} variables.")
        return pd.Series(labels, index=names)
    labels = pd.Series(labels)
    if labels.index.equals(names):
        return labels
    require_named(labels, names)
    absent = names[~names.isin(labels.index)].tolist()
    if absent:
        raise ValueError(
            f"labels has no entry for {len(absent)} of the variables, such as {absent[0]!r}. "
            "Give -1 to those in no community, or pass a list to match labels by position."
        )
    return labels.reindex(names)


def community_codes(labels: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return each variable's place among the sorted communities (-1 for none), and the communities."""
    assigned = (labels.notna() & (labels != UNASSIGNED)).to_numpy(dtype=bool)
    codes = np.full(len(labels), UNASSIGNED)
    codes[assigned], found = pd.factorize(labels[assigned], sort=True)
    return codes, found
