"""Measures of what a table's lines are like. Several lines come as the rows of an array."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from corrgraph.io.headings import Names

LEAST_CELLS = 8  # in fewer, measurements are constant or evenly spaced by chance
LEAST_FOR_SHARES = 20  # cells; a kind that a quarter of them have is then absent from 3 lines in 1,000
LEAST_VARIABLES = 10  # fewer are of one kind by chance, as in any small table of a clinic or a survey
DEPTH = 3  # a line with this many of the block on either side is within it
COPY = 0.9999  # the rank correlation of one measurement in two units; replicates stay below it
MOSTLY = 0.85  # of the steps from cell to cell; a week starts again at one step in seven
JITTER = 0.01  # of the steps of a clock
SHUFFLE_CHANCE = 5e-4  # just over the chance of throwing each of 1 to 10 once in ten throws


def rare(found: np.ndarray | list[bool], share: float = 0.1) -> np.ndarray:
    """What many lines have is the nature of the data, as every line of ranks is a shuffled count."""
    return np.array(found) & (np.count_nonzero(found) <= max(share * len(found), min(3, len(found) / 2)))


def within(in_block: np.ndarray, depth: int = DEPTH) -> np.ndarray:
    """Which lines have so many of the block on either side."""
    before = np.cumsum(in_block) - in_block
    return (before >= depth) & (in_block.sum() - in_block - before >= depth)


def are_whole(values: np.ndarray) -> np.ndarray:
    """Which lines hold no fractions."""
    return ~(np.isfinite(values) & (values != np.round(values))).any(axis=-1)


def magnitudes(values: np.ndarray) -> np.ndarray:
    """The sizes of the numbers, with gaps for zeros, which every kind and scale has."""
    return np.where(np.isfinite(values) & (values != 0), np.abs(values), np.nan)


def kind_shares(values: np.ndarray, least: int = LEAST_FOR_SHARES) -> np.ndarray:
    """For each line, the shares of fractions, of negatives and of what is no probability. NaN if too few."""
    sizes = magnitudes(values)
    counts = np.isfinite(sizes).sum(axis=1)
    kinds = np.array([sizes > np.floor(sizes), values < 0, (values < 0) | (values > 1)])
    return (kinds.sum(axis=2) / np.where(counts >= least, counts, np.nan)).T


def differ_in_kind(shares: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether one has none of a kind of number that is common in the other."""
    return ((np.minimum(shares, others) == 0) & (np.maximum(shares, others) >= 0.25)).any(axis=-1)


def rank_correlations(values: np.ndarray) -> np.ndarray:
    """Of each line with each other. A gap counts as a middling value."""
    correlations = np.atleast_2d(np.corrcoef(pd.DataFrame(values.T).rank(pct=True).fillna(0.5).to_numpy().T))
    np.fill_diagonal(correlations, np.nan)
    return correlations


def runs_one_way(line: np.ndarray) -> bool:
    """Whether the numbers only rise or only fall, but for a few new starts, as the days of a month do."""
    steps = np.diff(line)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(max(rises, falls) >= MOSTLY * (rises + falls) > 0)


def is_running(line: np.ndarray) -> bool:
    """Whether the numbers go in equal steps, or are a shuffled count such as an order of injection."""
    if len(line) < LEAST_CELLS or not (np.diff(np.sort(line)) > 0).all():
        return False
    steps = np.diff(line)
    is_even = np.isclose(steps, np.median(steps), rtol=JITTER, atol=0).mean() >= MOSTLY  # with a few holes
    # The birthday problem: so many whole numbers from so narrow a range are seldom all different.
    is_shuffle = are_whole(line) and np.prod(1 - np.arange(len(line)) / (np.ptp(line) + 1)) < SHUFFLE_CHANCE
    return bool(is_shuffle or (is_even and np.ptp(np.sign(steps)) == 0))


def is_counter(cells: list[str]) -> bool:
    return any(all(cell == str(k) for k, cell in enumerate(cells, start)) for start in (0, 1))


def is_flat(line: np.ndarray) -> bool:
    """Whether either end of the range is well filled. A measurement thins out there, and a code does not."""
    low, high = np.nanmin(line), np.nanmax(line)
    return min((line <= low + (high - low) / 4).mean(), (line >= high - (high - low) / 4).mean()) >= 1 / 8


def follows_a_plan(line: np.ndarray) -> bool:
    """Whether whole numbers come in blocks as subjects do, or rise and start again as a clock does."""
    if len(line) < LEAST_FOR_SHARES or not are_whole(line):
        return False
    distinct, ranks = np.unique(line, return_inverse=True)
    levels = line[np.diff(line, prepend=np.nan) != 0]
    steps, n_levels = np.diff(levels), len(distinct)
    goes_round = (steps < -np.ptp(line) / 2).sum() > 2 and runs_one_way(levels) and is_flat(line)
    in_blocks = 1 < n_levels == len(levels) <= len(line) / 2
    return bool(goes_round or (in_blocks and is_flat(ranks)))  # rows sorted by a measurement are not flat


def _features(name: str, with_digits: bool) -> set[str]:
    words = re.findall(r"[^\W\d_]+|0", re.sub(r"\d+", "0", name)) or [""]
    features = {f"starts with {words[0]}", f"ends with {words[-1]}"}
    features |= {"capitals"} if name.isupper() else set()
    return features | {"digits"} if with_digits and "0" in words else features - {"ends with 0"}


def off_pattern(names: Names, usual: Names, with_digits: bool) -> np.ndarray:
    """Which names lack what nine in ten `usual` ones share: a first or last word, capitals, or digits."""
    counts = Counter(feature for name in usual for feature in _features(name, with_digits))
    counts["capitals"] -= sum(name.isupper() and name.istitle() for name in usual)  # as in T1, may be a word
    pattern = {feature for feature, count in counts.items() if count >= max(0.9 * len(usual), 3)}
    is_off = np.array([not pattern <= _features(name, with_digits) for name in names], bool)
    # Many that start alike are a pattern of their own, as a chip's control probes are.
    starts = Counter(name[:4] for name in names)
    return is_off & np.array([starts[name[:4]] < LEAST_FOR_SHARES / 2 for name in names], bool)
