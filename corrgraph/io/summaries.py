"""Find the lines of a table that are a sum, a mean or a spread of other lines."""

import math
from collections.abc import Iterator

import numpy as np

from corrgraph.io.headings import CENTRE_WORD, SUMMARY_WORD, TOTAL, TOTAL_WORD, named
from corrgraph.io.likeness import LEAST_CELLS, LEAST_FOR_SHARES, LEAST_VARIABLES, are_whole, rank_correlations
from corrgraph.io.lines import MOST_CELLS, NAMES_NEAR_END, NEAR_END, Lines

EDGE = 6  # a summary that no name hints at is looked for this near either end
N_PROBES = 32  # cells of each line that are compared
FEW_LINES = 150  # up to here, a hint is tried against every run of neighbours, such as one group's samples
AGREEING = 0.75  # of the probes; the corner where two summaries cross fits neither
FOLLOWS = 0.8  # the correlation of a mean of other lines, weighted or not, with their median
# A line is a summary if a measurement would agree as well only with this chance. Some 5,000 comparisons are
# made without a hint in its name. With one, the chance is shared among the runs that are tried.
CHANCE, CHANCE_WITH_HINT = 1e-8, 1e-3
# A subtotal must agree to one part in so many, in so many columns. Chance then gives about one in a thousand
# tables of so many rows, which are more than any country has counties.
LEAST_UNITS, LEAST_SUMS, MOST_NESTED = 10_000, 3, 10_000
SHARES_ERROR = 0.002  # of the sum of fifty percentages with one decimal


def _probes(values: np.ndarray) -> np.ndarray:
    """The columns of `values` by which the lines are compared: those with the fewest zeros and gaps."""
    filled = np.count_nonzero(np.isfinite(values) & (values != 0), axis=0)
    probes = values[:, np.argsort(-filled, kind="stable")[:N_PROBES]]
    return np.where(np.isfinite(probes), probes, np.nan)


def _last_digit(values: np.ndarray) -> float:
    """The unit to which the numbers were rounded."""
    values = values[np.isfinite(values)][: N_PROBES**2]
    return next((10.0**-k for k in range(10) if np.allclose(values.round(k), values, 1e-12, 0)), 0.0)


def _runs(n_lines: int, every: bool) -> tuple[np.ndarray, np.ndarray]:
    """The starts and stops of `every` run of neighbours, or of those that lack only a few at the ends."""
    starts, stops = np.arange(n_lines), np.arange(n_lines, 0, -1)
    starts, stops = np.meshgrid(*(ends if every else ends[: EDGE + 1] for ends in (starts, stops)))
    return starts[stops - starts > 1], stops[stops - starts > 1]


def _statistics(pool: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each statistic of each run of lines, as runs by probes."""
    quantiles = np.nanquantile(pool, np.linspace(0, 1, 5), axis=0)
    centre = quantiles[2]  # centring keeps the sums of squares exact

    def run_sums(terms: np.ndarray) -> np.ndarray:
        running = np.vstack([np.zeros(pool.shape[1]), np.add.reduceat(terms, cuts[:-1]).cumsum(axis=0)])
        return running[cuts.searchsorted(stops)] - running[cuts.searchsorted(starts)]

    cuts, is_filled = np.union1d(starts, stops), np.isfinite(pool)
    n, total = run_sums(is_filled), run_sums(centred := np.where(is_filled, pool - centre, 0))
    mean, squares = centre + total / n, np.maximum(run_sums(centred**2) - total**2 / n, 0)
    yield from (("sum", n * mean), ("mean", mean))
    for variance in (squares / (n - 1), squares / n):
        deviation = np.sqrt(variance)
        for spread in (deviation, variance, deviation / np.sqrt(n), deviation / mean, 100 * deviation / mean):
            yield "spread", spread
    is_whole = (stops - starts == len(pool))[:, None]
    for k, name in enumerate(["minimum", "quartile", "median", "quartile", "maximum"]):
        yield name, np.where(is_whole, quantiles[k], np.nan)


def _chance(line: np.ndarray, agrees: np.ndarray, tolerance: np.ndarray, others: np.ndarray) -> float:
    """How likely one of the others, or the line itself shuffled, is to come as near at as many probes."""
    shuffled = (np.abs(line[:, None] - line) <= tolerance) & ~np.eye(len(line), dtype=bool)
    as_near = np.maximum((np.abs(others - line) <= tolerance).mean(axis=0), shuffled.mean(axis=0))
    each = np.fmin(np.fmax(as_near, tolerance / np.nanstd(others, axis=0)), 1)
    return math.comb(np.isfinite(line).sum(), agrees.sum()) * each[agrees].prod()


def _matches(
    probes: np.ndarray, pool: np.ndarray, candidates: np.ndarray, hinted: np.ndarray, every_run: bool
) -> Iterator[tuple[int, str, int]]:
    """Each candidate that summarises a run of the lines in `pool`, its statistic, and the run's length."""
    starts, stops = _runs(len(pool), every_run)
    lengths, digit = stops - starts, _last_digit(probes[pool[len(pool) // 4 :]])
    # The lines may have been rounded after they were summarised. Counts were not.
    rounding = digit if digit < 1 else 0.0
    own_rounding = {k: 0.501 * _last_digit(probes[k]) + 1e-5 * np.abs(probes[k]) for k in candidates}
    for name, statistic in _statistics(probes[pool], starts, stops):
        slack = rounding * (np.sqrt(lengths)[:, None] if name == "sum" else np.full((len(lengths), 1), 0.5))
        for k in candidates:
            line, tolerance = probes[k], own_rounding[k] + slack
            agrees = np.abs(statistic - line) <= tolerance
            n_agreeing = agrees.sum(axis=1) * ((k < pool[starts]) | (k > pool[stops - 1]) | (k not in pool))
            best = np.lexsort((lengths, n_agreeing))[-1]
            if n_agreeing[best] >= max(AGREEING * np.isfinite(line).sum(), 2):
                others = probes[pool[starts[best] : stops[best]]]
                chance = _chance(line, agrees[best], tolerance[best], others)
                if chance < (CHANCE_WITH_HINT / len(starts) if hinted[k] else CHANCE):
                    yield k, name, lengths[best]


def _summaries(values: np.ndarray, hinted: np.ndarray) -> list[tuple[int, str, bool]]:
    """The rows of `values` that summarise others, each with its statistic and whether it surely is no data.

    That is sure if its name is `hinted` at, or it summarises nearly all. A measurement may well be the sum
    of a few, as employment is of its sectors. Those are looked for only in a short table.
    """
    probes, lines = _probes(values), np.arange(len(values))
    hinted = hinted & (2 * hinted.sum() <= len(values))  # more would be the measurements' own names
    is_tried = (lines < EDGE) | (lines >= len(lines) - EDGE) | hinted | (is_short := len(lines) <= NEAR_END)
    found: list[tuple[int, str, int]] = []
    varies = np.nanmax(probes, axis=1) > np.nanmin(probes, axis=1)
    # A hinted row may itself be a measurement, such as the gene MAX, so the runs are tried both ways.
    for pool in [lines] + [lines[~hinted]] * bool(hinted.any()):
        if len(pool) > 1:
            every_run = is_short or (len(lines) > len(pool) and len(pool) <= FEW_LINES)
            found += _matches(probes, pool, lines[is_tried & varies], hinted, every_run)
    counts = hinted & (probes == np.isfinite(probes[~hinted]).sum(axis=0)).all(axis=1)
    found += [(k, "count", 0) for k in lines[counts]]
    n_others = len(lines) - len({k for k, _, _ in found})
    found = [(k, name, n) for k, name, n in found if hinted[k] or n > 2 or name == "mean"]
    return [(k, name, hinted[k] or n > max(0.8 * n_others, 2)) for k, name, n in found]


def _beside_shares(probes: np.ndarray) -> np.ndarray:
    """Which lines lie outside a run of shares that add up to 1 or 100, as the error of their fit does."""
    (starts, stops), lines = _runs(len(probes), False), np.arange(len(probes))
    if len(probes) <= LEAST_VARIABLES or probes.shape[1] < LEAST_CELLS:
        return lines < 0
    sums = next(_statistics(probes, starts, stops))[1]
    errors = np.minimum(np.abs(sums - 1), np.abs(sums / 100 - 1)).mean(axis=1)
    best = np.lexsort((starts - stops, errors.round(9)))[0]  # in a tie, with the shares that are all zero
    is_outside = ((lines < starts[best]) | (lines >= stops[best])) & (errors[best] < SHARES_ERROR)
    return is_outside & (stops[best] - starts[best] >= LEAST_VARIABLES)


def _subtotals(values: np.ndarray) -> np.ndarray:
    """Which rows are the sum of those just after them, but for rounding, in several columns.

    Other columns may be rates, which do not add up.
    """
    votes, rows = [np.zeros(0, int)], np.arange(len(values))
    for column in np.nan_to_num(values[:, ~(values < 0).any(axis=0)][:, :N_PROBES].T):
        running = column.cumsum()
        stops = ((running[:-1] + running[1:]) / 2).searchsorted(running + column)  # the nearest sum
        rounding = _last_digit(column) * np.sqrt(np.abs(stops - rows))
        is_sum = np.abs(running[stops] - running - column) <= rounding
        is_sum &= (column > LEAST_UNITS * rounding) & (stops > rows + 1)
        votes.append((rows * len(rows) + stops)[is_sum])
    runs, counts = np.unique(np.concatenate(votes), return_counts=True)
    return np.isin(rows, runs[counts >= LEAST_SUMS] // len(rows))


def _doubt_subtotals(rows: Lines) -> None:
    """A county's row may stand among those of its state and its country, above or below them."""
    table = rows.values(rows.data, 2 * N_PROBES)
    for way in (1, -1):
        places, values = rows.data[::way], table[::way]
        while (is_total := _subtotals(values)).any():
            rows.doubt(places[is_total], "the sum of the rows beside it")
            places, values = places[~is_total], values[~is_total]


def set_aside_summaries(lines: Lines) -> None:
    places, ends = lines.data, lines.near_ends(NAMES_NEAR_END)
    is_hinted = np.isin(places, ends[named(SUMMARY_WORD, lines.names[ends])])
    values = lines.values(places, max(2 * N_PROBES, 2_000_000 // len(places)))
    for k, statistic, is_sure in _summaries(values, is_hinted):
        (lines.set_aside if is_sure else lines.doubt)([places[k]], f"the {statistic} of other {lines.kind}s")
    if lines.kind == "row" and NEAR_END < len(places) <= MOST_NESTED:
        _doubt_subtotals(lines)
    if lines.kind == "column" and not lines.are_samples:
        lines.doubt(places[_beside_shares(_probes(values))], "outside the shares that add up to a whole")

    # Other lines may be named as summaries although they are none of this table's, if it was filtered since.
    places = ends[lines.is_data[ends] & named(f"{CENTRE_WORD}|{TOTAL_WORD}", lines.names[ends])]
    names, rest = lines.names[places], np.setdiff1d(lines.data, places)
    is_clear, is_centre = named(TOTAL, names), named(CENTRE_WORD, names)
    is_clear |= is_centre & (len(places) < len(rest) and lines.are_samples and lines.kind == "column")
    if len(places) and len(rest) >= max(LEAST_VARIABLES, 3 * len(places)):
        own, others = lines.values(places, MOST_CELLS), lines.values(rest, MOST_CELLS)
        is_most = np.nanmin(own / np.nansum(np.abs(others), axis=0), axis=1) > 0.5  # of the sum
        is_most |= are_whole(own) & (lines.kind == "column")  # a count of reads, events or points
        follows = rank_correlations(np.vstack([np.nanmedian(others, axis=0), own]))[0, 1:] > FOLLOWS
        is_clear |= np.where(is_centre, follows & (own.shape[1] >= LEAST_FOR_SHARES), is_most)
    lines.doubt(places[is_clear], "it is named as a summary, but its values are none of the others'")
