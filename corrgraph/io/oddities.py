"""Find the lines of a table whose values are of another kind than those of the rest."""

import re
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

LEAST_CELLS = 8  # in fewer, measurements are constant or evenly spaced by chance
LEAST_FOR_SHARES = 20  # cells; a kind that a quarter of them have is then absent from 3 lines in 1,000
MOST_CELLS = 2000  # of a line, for comparing it with the others
SHUFFLE_CHANCE = 5e-4  # just over that of throwing each of 1 to 10 once in ten throws


def are_whole(values: np.ndarray) -> np.ndarray:
    """Which rows hold no fractions."""
    return ~(np.isfinite(values) & (values != np.round(values))).any(axis=-1)


def mostly_ascend(values: np.ndarray) -> np.ndarray:
    """Which rows rise or stand still but for a few new starts: days of a month, positions on a chromosome."""
    steps = np.diff(values, axis=-1)
    return ((steps >= 0).mean(axis=-1) >= 0.85) & (steps > 0).any(axis=-1)


def run_one_way(values: np.ndarray) -> np.ndarray:
    return mostly_ascend(values) | mostly_ascend(-values)


def are_constant(values: np.ndarray) -> np.ndarray:
    """Which rows repeat one number. Zeros are a measurement: the gene was not seen."""
    return (values == values[:, :1]).all(axis=1) & (values[:, 0] != 0) & (values.shape[1] >= LEAST_CELLS)


def _is_running(line: np.ndarray) -> bool:
    steps = np.diff(line)
    is_even = np.allclose(steps, steps[0], rtol=1e-6, atol=0)
    if not (is_even or are_whole(line)) or not (np.diff(np.sort(line)) > 0).all():
        return False
    # The birthday problem: so many whole numbers from so few are seldom all different.
    return is_even or bool(np.prod(1 - np.arange(len(line)) / (np.ptp(line) + 1)) < SHUFFLE_CHANCE)


def are_running_numbers(values: np.ndarray) -> np.ndarray:
    """Which rows go up in equal steps, or are a shuffle of such numbers, as an order of injection is."""
    with np.errstate(all="ignore"):
        return np.array([len(line) >= LEAST_CELLS and _is_running(line) for line in values], bool)


def gap_code(values: np.ndarray) -> float | None:
    """A number such as -999 that lies far below all the rest, and so stands for a gap."""
    lowest = np.fmin.reduce(values, axis=None, initial=0)
    if not re.fullmatch(r"-99+(\.9+)?", f"{lowest:g}"):
        return None
    # A return of -99.99% is not far below one of -60%, but it does not come twice.
    bound = lowest * (0.9 if np.count_nonzero(values == lowest) > 1 else 0.1)
    return None if ((lowest < values) & (values < bound)).any() else float(lowest)


@dataclass(frozen=True)
class Likeness:
    """How each of a table's samples compares with the rest."""

    other_kind: np.ndarray  # whole numbers among fractions, negative among positive, and so on
    follows: np.ndarray  # rises and falls with the rest, which do so together
    departs: np.ndarray  # does not, although the rest do
    unrelated: np.ndarray  # not at all, although it is not as faint as a blank or a failed sample


def _of_other_kind(values: np.ndarray, size: np.ndarray) -> np.ndarray:
    nonzero = np.isfinite(values) & (values != 0)
    kinds = (values != np.round(values), values < 0, np.abs(values) > 1)
    shares = np.array([*((kind & nonzero).sum(1) / nonzero.sum(1) for kind in kinds), (values == 0).mean(1)])
    usual = np.nanmedian(shares, axis=1, keepdims=True)
    lacks, alone_has = (shares == 0) & (usual >= 0.25), (shares >= 0.25) & (usual == 0)
    differs = lacks.any(axis=0) | alone_has[:-1].any(axis=0)  # many zeros are a shallow sample's
    return (differs | (size > 1000 * np.nanmedian(size))) & (nonzero.sum(1) >= LEAST_FOR_SHARES)


def compare_samples(values: np.ndarray) -> Likeness:
    """Compare rows that should all be samples, and so measure the same things in the same units."""
    values = values[:, :: values.shape[1] // MOST_CELLS + 1]
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # statistics of gaps are gaps
        size = np.nanmean(np.abs(values), axis=1)
        ranks = pd.DataFrame(values.T).rank(pct=True).fillna(0.5).to_numpy()
        correlations = np.corrcoef(ranks.T)
        np.fill_diagonal(correlations, np.nan)
        agreement = np.nanmedian(correlations, axis=1)
        usual = np.nanmedian(agreement) if values.shape[1] >= LEAST_FOR_SHARES else 0.0
        return Likeness(
            _of_other_kind(values, size),
            follows=(usual > 0.5) & (agreement > 0.75 * usual),
            departs=(usual > 0.5) & (agreement < 0.5 * usual),
            unrelated=(usual > 0.7) & (agreement < 0.25 * usual) & (size >= np.nanmedian(size)),
        )
