"""Find the lines that were not measured: codes, counters, clocks and settings."""

import numpy as np
import pandas as pd

from corrgraph._data.dates import CLOCK
from corrgraph.io import headings, likeness
from corrgraph.io.headings import are_single, headed, named
from corrgraph.io.likeness import COPY, DEPTH, LEAST_CELLS, LEAST_FOR_SHARES, are_whole, rare, within
from corrgraph.io.lines import MOST_CELLS, NEAR_END, Lines

MOST_CODES = 12  # levels of a class or a treatment
MOST_SETTINGS = 3  # levels with fractions; a coarse reading may have more
MOST_MIXED = 300  # columns of a logger or a survey


def _is_sparse(values: np.ndarray) -> bool:
    """Whether there may be rare species or genes. Among counts, an empty cell is a zero too."""
    return bool((values == 0).mean() + np.isnan(values).mean() * (are_whole(values).mean() > 0.5) > 0.1)


def are_scores(values: np.ndarray) -> bool:
    """Whether most lines keep to a short scale, as the items of a questionnaire do."""
    return bool(np.nanmedian(np.fmax.reduce(values, axis=1)) <= MOST_CODES)


def _may_be_unmeasured(lines: Lines) -> np.ndarray:
    """The places to examine. Among columns of variables, a code or a counter may stand anywhere."""
    if lines.are_samples or lines.kind == "row":
        return lines.near_ends()
    if len(lines.data) <= MOST_MIXED:
        return lines.data
    is_whole = are_whole(values := lines.values(lines.data, NEAR_END))
    among_fractions = lines.data[rare(is_whole, 0.5) & np.nan_to_num(values).any(axis=1)]
    return np.union1d(lines.near_ends(), among_fractions[:NEAR_END])


def set_aside_unmeasured(lines: Lines) -> None:
    """A measurement varies freely from sample to sample. What was counted off or assigned does not."""
    places = _may_be_unmeasured(lines)
    is_unnamed = rare(named(r"row \d+", lines.names[places])) & np.isin(places, lines.near_ends(DEPTH))
    lines.doubt(places[is_unnamed], "without a label, unlike the others")
    values = lines.values(places, MOST_CELLS if lines.are_samples else np.inf)
    if values.shape[1] < LEAST_CELLS:
        return
    is_single, is_column = are_single(lines.names[places]), lines.kind == "column"
    is_running = rare([*map(likeness.is_running, values)])
    lines.set_aside(places[is_running & (is_single | is_column)], "running numbers")
    if not is_column:  # a constant row may be a gene at the floor of its scale
        return
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    is_constant = np.ptp(values, axis=1) == 0 if lines.are_samples else low == high
    if lines.are_samples or _is_sparse(values[~is_constant]):
        is_constant &= (low != 0) & ~np.isnan(values).any(axis=1)  # a reference or a rare species
    if lines.are_samples:
        lines.set_aside(places[is_single & rare(is_constant, 0.5)], "constant")
    else:
        lines.set_aside(places[rare(is_constant, 0.9)], "constant")
        if (varies := low < high).any():
            _sort_codes(lines, places[varies], values[varies])


def _levels(line: np.ndarray) -> tuple[int, float]:
    """The number of different values, and the share of the commonest."""
    counts = np.unique(line[~np.isnan(line)], return_counts=True)[1]
    return len(counts), counts.max() / counts.sum()


def _have_few_values(values: np.ndarray, levels: np.ndarray, is_single: np.ndarray) -> np.ndarray:
    """Which lines keep to a few values as codes and settings do, unless they stand among their like."""
    (n_levels, commonest), is_whole = levels, are_whole(values)
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    n_filled, is_binary = np.count_nonzero(~np.isnan(values), axis=1), n_levels == 2
    is_flat = np.array([*map(likeness.is_flat, values)])
    is_few = (n_levels <= np.where(is_whole, MOST_CODES, MOST_SETTINGS)) & (2 * n_levels <= n_filled)
    # A count thins out from 0, and a coarse reading goes up in ones from anywhere.
    is_reading = np.where(low == 0, ~is_flat, (low > 1) & (high - low < n_levels) & is_whole)
    is_few &= is_binary | ~is_reading | (np.logical_and.accumulate(is_few) & is_flat)  # a design comes first
    # A long study has many trays or weeks, and an instrument many states beside its usual one.
    is_few |= is_whole & is_flat & (low <= 1) & (high < 2 * np.sqrt(n_filled))
    is_few |= is_whole & (commonest > 0.5) & (low > MOST_CODES)
    if values.shape[1] < LEAST_FOR_SHARES:  # a few subjects have a few ages, and a count may take two values
        is_few &= is_whole & (low <= 1) & (is_binary | is_flat | (high == n_levels)) & ~within(~is_few, 1)
    has_rare = _is_sparse(values[~is_few]) and (low[~is_few] == 0).mean() > 0.5  # genes or species
    is_few &= ~((low == 0) & has_rare)
    if is_whole.mean() >= 0.9:  # among counts they are counts, and among scores they are scores
        is_few &= is_binary | (are_scores(values) & (high > 3 * MOST_CODES))
        is_few &= ~(within(~is_few, 1) & ((low == 0) | ~is_single))
    scales = np.cumsum(~is_whole | (np.diff(high, prepend=np.nan) != 0))  # neighbours with one highest score
    is_few &= is_binary | (np.bincount(scales)[scales] < DEPTH)
    return rare(is_few, 0.9)


def _sort_codes(columns: Lines, places: np.ndarray, values: np.ndarray) -> None:
    """A tray number and a score may hold the same numbers, so a sign of a code alone is only a question."""
    table, names, is_whole = pd.DataFrame(values.T), columns.names[places], are_whole(values)
    n_levels, commonest = levels = np.transpose([*map(_levels, values)])
    steps = table.diff()
    columns.set_aside(places[rare(is_whole & (table.min() >= 1800) & (table.max() <= 2050))], "years")
    is_planned = rare([*map(likeness.follows_a_plan, values)], 0.5)
    is_sorted = ((steps.min() >= 0) | (steps.max() <= 0)).to_numpy() & (n_levels > 2)
    columns.set_aside(places[is_planned & ~is_sorted], "in the order of a plan")  # or of a measurement

    # A time of reaction or of survival neither runs one way nor keeps to a few values.
    is_clock = named(headings.TIME_WORD, names) & [*map(likeness.runs_one_way, values)]
    if is_clock.any():  # the same may follow in another unit
        is_clock |= (table[:MOST_CELLS].corr().abs().to_numpy()[is_clock] > COPY).any(axis=0)
    is_clock |= is_sorted & (n_levels == len(table)) & named(CLOCK, columns.across.names[-1:])
    is_clock |= headed(headings.TIME_AXIS, names) & (n_levels <= len(table) / 2) | headed("timeofday", names)
    is_named = named(headings.CODE_WORD, names)
    is_named |= is_whole & named(f"{headings.NUMBER_WORD}|{headings.CODE_WITHIN}", names)
    rows = columns.across.positions[columns.across.data[:MOST_CELLS]]
    is_padded, whole = is_whole.copy(), columns.positions[places[is_whole]]
    is_padded[is_whole] = [named(r"0\d+", columns.grid.cells(rows, k)).any() for k in whole]
    is_balanced = np.isclose(commonest * n_levels, 1) & (n_levels > 2) & (n_levels <= table.count() / 2)
    signs = {
        "named as a code": rare(is_named, 0.5),
        "whole numbers in order": is_planned,
        "a time or a depth": rare(is_clock, 0.3),
        "few different values": _have_few_values(values, levels, are_single(names)),
        "every level equally often": rare(is_balanced & is_whole, 0.5) & (len(table) > 2 * LEAST_FOR_SHARES),
        "coordinates": headings.head_places(columns.names)[places] & (len(places) > 4),
        "named as the error of a measurement": named(headings.ERROR_WORD, names),
        "written with leading zeros": rare(is_padded, 0.5),
    }
    for reason, has_sign in signs.items():
        columns.doubt(places[has_sign], reason)
