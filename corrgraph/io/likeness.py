"""How the lines of a table compare: in the kind of their numbers, their course and their names.

Each function takes lines as the rows of an array. Statistics of gaps are gaps, so callers silence NumPy.
"""

import re
from collections import Counter

import numpy as np
import pandas as pd

from corrgraph.io.headings import Names

LEAST_FOR_SHARES = 20  # cells; a kind that a quarter of them have is then absent from 3 lines in 1,000
MOST_CELLS = 2000  # of a line; a correlation is then known to within 0.05
NEARLY_ALL = 0.9
DEPTH = 3  # a line with this many of the block on either side is within it

Signs = dict[str, np.ndarray]  # for each way to differ from the block, the lines that do


def magnitudes(values: np.ndarray) -> np.ndarray:
    """The sizes of the numbers, with gaps for zeros, which every kind and scale has."""
    return np.where(np.isfinite(values) & (values != 0), np.abs(values), np.nan)


def kind_shares(values: np.ndarray, least: int = LEAST_FOR_SHARES) -> np.ndarray:
    """For each line, the shares of fractions, of negatives and of what is no probability. NaN if too few."""
    sizes = magnitudes(values)
    counts = np.isfinite(sizes).sum(axis=1)
    kinds = np.array([sizes % 1 > 0, values < 0, (values < 0) | (values > 1)])
    return (kinds.sum(axis=2) / np.where(counts >= least, counts, np.nan)).T


def differ_in_kind(shares: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether one has none of a kind of number that is common in the other."""
    return ((np.minimum(shares, others) == 0) & (np.maximum(shares, others) >= 0.25)).any(axis=-1)


def rank_correlations(values: np.ndarray) -> np.ndarray:
    """Of each line with each other. A gap counts as a middling value."""
    correlations = np.corrcoef(pd.DataFrame(values.T).rank(pct=True).fillna(0.5).to_numpy().T)
    np.fill_diagonal(correlations, np.nan)
    return correlations


def _marks(name: str, digits: bool) -> set[str]:
    words = re.findall(r"[^\W\d_]+|0", re.sub(r"\d+", "0", name)) or [""]
    marks = {f"starts with {words[0]}", f"ends with {words[-1]}"}
    marks |= {"capitals"} if name.isupper() else set()
    return marks | {"digits"} if digits and "0" in words else marks


def off_pattern(names: Names, block: Names, digits: bool) -> np.ndarray:
    """Which names lack what nearly all in `block` share: a first or last word, capitals, or any `digits`."""
    counts = Counter(mark for name in block for mark in _marks(name, digits))
    pattern = {mark for mark, count in counts.items() if count >= max(NEARLY_ALL * len(block), 3)}
    pattern -= set() if digits else {"ends with 0"}
    is_off = np.array([not pattern <= _marks(name, digits) for name in names], bool)
    # Many that start alike are a pattern of their own, as a chip's control probes are.
    starts = pd.Series([name[:4] for name in names])
    return is_off & (starts.groupby(starts).transform("size").to_numpy() < LEAST_FOR_SHARES / 2)


def count(signs: Signs) -> np.ndarray:
    return np.sum(list(signs.values()), axis=0)


def apart(borders: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Which lines are cut off by `borders` from the run that holds most of those at the places `block`."""
    runs = np.cumsum(borders)
    sizes = np.bincount(runs[block])
    return (runs != sizes.argmax()) & (2 * sizes.max() > len(block))


def within(in_block: np.ndarray) -> np.ndarray:
    """Which lines have some of the block on either side."""
    before = np.cumsum(in_block) - in_block
    return (before >= DEPTH) & (in_block.sum() - in_block - before >= DEPTH)
