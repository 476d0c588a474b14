"""Community labels: how they are numbered, and how a user's own are matched to variables."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

UNASSIGNED = -1
Seed = int | np.random.Generator | np.random.RandomState | None


def numbered_by_size(
    groups: np.ndarray, names: pd.Index, adjacency: sparse.csr_array, min_size: int = 1
) -> pd.Series:
    """Number groups from the largest, equal ones in the graph's order. Isolated nodes are left out."""
    linked = (np.diff(adjacency.indptr) > 0) & (np.bincount(groups)[groups] >= min_size)
    codes = pd.factorize(groups[linked])[0]
    labels = np.full(len(names), UNASSIGNED)
    labels[linked] = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))[codes]
    return pd.Series(labels, index=names, name="community")


def aligned(labels: Any, names: pd.Index) -> pd.Series:
    """Match a Series or dict to the variables by name, and any other sequence by position."""
    if not isinstance(labels, pd.Series | dict):
        if len(labels) != len(names):
            raise ValueError(f"There are {len(labels)} labels for {len(names)} variables.")
        return pd.Series(labels, index=names)
    labels = pd.Series(labels)
    if labels.index.equals(names):
        return labels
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


def integer_seed(random_state: Seed) -> int:
    return int(np.random.default_rng(random_state).integers(2**31))


def check_optional_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and (not isinstance(count, Integral) or count < 1):
            raise ValueError(f"{name} must be a positive whole number or None, not {count!r}.")
