"""Find the lines of a table that count or repeat, and so measure nothing."""

import numpy as np

LEAST_CELLS = 8  # in fewer, measurements are constant or evenly spaced by chance
MOSTLY = 0.85  # of the steps; a week has one new start in seven
SHUFFLE_CHANCE = 5e-4  # just over that of throwing each of 1 to 10 once in ten throws


def are_whole(values: np.ndarray) -> np.ndarray:
    """Which rows hold no fractions."""
    return ~(np.isfinite(values) & (values != np.round(values))).any(axis=-1)


def run_one_way(values: np.ndarray) -> np.ndarray:
    """Which rows only rise or only fall, but for a few new starts, as the days of a month do."""
    steps = np.diff(values, axis=-1)
    return np.any(
        [((way >= 0).mean(axis=-1) >= MOSTLY) & (way > 0).any(axis=-1) for way in (steps, -steps)], 0
    )


def are_constant(values: np.ndarray) -> np.ndarray:
    """Which rows repeat one number. Zeros are a measurement: the gene was not seen."""
    return (values == values[:, :1]).all(axis=1) & (values[:, 0] != 0) & (values.shape[1] >= LEAST_CELLS)


def _is_running(line: np.ndarray) -> bool:
    steps = np.diff(line)
    is_even = np.isclose(steps, np.median(steps), rtol=1e-6, atol=0).mean() >= MOSTLY  # some may be left out
    is_even &= abs(np.sign(steps).sum()) == len(steps)
    if not (is_even or are_whole(line)) or not (np.diff(np.sort(line)) > 0).all():
        return False
    # The birthday problem: so many whole numbers from so few are seldom all different.
    return is_even or bool(np.prod(1 - np.arange(len(line)) / (np.ptp(line) + 1)) < SHUFFLE_CHANCE)


def are_running_numbers(values: np.ndarray) -> np.ndarray:
    """Which rows go up in equal steps, or are a shuffle of such numbers, as an order of injection is."""
    with np.errstate(all="ignore"):
        return np.array([len(line) >= LEAST_CELLS and _is_running(line) for line in values], bool)
