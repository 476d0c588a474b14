"""Find the block of measurements, and sort the lines of numbers around it.

The burden of proof lies on each line. Those of a block stand together, are named on one pattern, and hold
one kind of number on one scale. A line that differs is asked about. A sample that differs twice is set aside.
"""

import numpy as np
import pandas as pd

from corrgraph._data.dates import looks_like_date
from corrgraph.io import headings, likeness
from corrgraph.io.codes import are_scores, set_aside_unmeasured
from corrgraph.io.dates import date_parts
from corrgraph.io.grid import MISSING, NUMBER
from corrgraph.io.headings import TOTAL, are_single, headed, mostly, named, stems
from corrgraph.io.likeness import (
    COPY,
    LEAST_CELLS,
    LEAST_FOR_SHARES,
    LEAST_VARIABLES,
    are_whole,
    rare,
    within,
)
from corrgraph.io.lines import ANNOTATION, MOST_CELLS, NAMES_NEAR_END, NEAR_END, Lines
from corrgraph.io.summaries import EDGE, set_aside_summaries

CORRELATED = 0.5  # 20 unrelated values reach it once in 80 times
LEAST_UNNAMED = 4  # samples outside a series; a mean and its two limits agree as well

Differences = dict[str, np.ndarray]  # for each way, as the user reads it, the lines that differ in it


def find_block(samples: Lines, variables: Lines) -> None:
    """Set aside the lines that are none of the samples or variables, and doubt those that may not be."""
    _name_samples(samples)
    _name_variables(variables)
    columns, rows = (samples, variables) if samples.kind == "column" else (variables, samples)
    columns.set_aside(columns.data[columns.highest_kinds(columns.data) <= MISSING], "empty")
    for lines in (columns, rows):
        compare = _compare_samples if lines.are_samples else _compare_variables
        n_before = None  # lines that go may cut others off from the block, so then look again
        while n_before != len(lines.data) and rows.is_data.any() and columns.is_data.any():
            n_before, lines.reasons[lines.data] = len(lines.data), ""
            set_aside_unmeasured(lines)
            if n_before == len(lines.data):
                compare(lines, lines.near_ends())
    for lines in (columns, rows):
        if rows.is_data.any() and columns.is_data.any():
            set_aside_summaries(lines)


def _name_samples(samples: Lines) -> None:
    """Set aside the lines whose names say that they are no samples."""
    if mostly(looks_like_date, samples.names[samples.data]):
        for places in (samples.data[:EDGE], samples.data[::-1][:EDGE]):
            # A label that starts with no letter may be a mistyped or a missing date, and so a sample.
            is_dated = [looks_like_date(name) or not name[0].isalpha() for name in samples.names[places]]
            samples.set_aside(places[: np.argmax(is_dated)], "undated")
    samples.set_aside(named(headings.DETECTION_LIMIT, samples.names), "a limit of detection", is_border=True)
    is_total = named(TOTAL, samples.names)
    is_total[samples.data[EDGE:-EDGE]] &= is_total.sum() > 1  # a lone Total in their midst may be a company
    samples.set_aside(is_total, "totals or means by their names")
    if samples.kind == "column":
        names = samples.names[places := samples.near_ends(NAMES_NEAR_END)]
        codes = places[headings.head_labels(names) | headed(headings.DESIGN, names)]
        samples.set_aside(codes[are_whole(samples.values(codes))], "codes", is_border=True)
        is_property = headed(headings.OF_VARIABLE, names)
        samples.set_aside(places[is_property], "named as a property of the variables", is_border=True)


def _name_variables(variables: Lines) -> None:
    """Set aside codes, and what says where or on which date a sample was taken."""
    # Among thousands of genes or peptides, some are named like anything.
    places = variables.near_ends(NAMES_NEAR_END if variables.kind == "column" else 2 * EDGE)
    names = variables.names[places]
    parts = date_parts(variables.names[:NAMES_NEAR_END], lambda k: variables.values(np.array([k])))
    variables.set_aside([*parts.values()], "part of a date")
    is_code = rare(named(headings.CODE_WORD, names) & np.isin(places, variables.near_ends()), 0.5)
    codes = places[is_code | (headings.head_codes(names) & ~headed("time", names))]
    variables.set_aside(codes[are_whole(variables.values(codes))], "codes", is_border=True)
    is_place = headed(f"{headings.PLACE}|lat|long?|lng|utm.*", names)
    is_place &= headings.head_places(variables.names)[places]
    variables.set_aside(places[is_place], "a place", is_border=True)


def _cut_off(lines: Lines, block: np.ndarray) -> np.ndarray:
    """Which lines are parted by a border from the run of lines that holds most of the `block`."""
    runs = np.cumsum(lines.are_borders)
    sizes = np.bincount(runs[block])
    return (runs != sizes.argmax()) & (2 * sizes.max() > len(block))


def _judge(lines: Lines, places: np.ndarray, ways: Differences, may_go: np.ndarray, asks: np.ndarray) -> None:
    """Set aside the lines that differ twice and `may_go`. Of the others that differ, doubt the `asks`."""
    n_ways = np.sum([*ways.values()], axis=0)
    for k in np.flatnonzero(n_ways):
        reason = f"unlike the measurements in {', '.join(way for way in ways if ways[way][k])}"
        if n_ways[k] > 1 and may_go[k]:
            lines.set_aside([places[k]], reason, is_border=True)
        elif asks[k]:
            lines.doubt([places[k]], reason)


def _compare_variables(variables: Lines, places: np.ndarray) -> None:
    """Variables may each have their own unit, so it takes many alike to show that another differs."""
    data, names, values = variables.data, variables.names[places], variables.values(places, MOST_CELLS)
    run, is_single = data[~_cut_off(variables, data)[data]], are_single(names)
    is_wide, is_large = len(run) >= LEAST_VARIABLES, len(run) >= 2 * LEAST_VARIABLES
    # Annotations do not reach the middle.
    middle = run[len(run) // 4 : -(len(run) // 4) : len(run) // (4 * NEAR_END) + 1] if is_wide else run
    block = variables.values(middle, MOST_CELLS)
    is_whole = are_whole(block[np.isfinite(likeness.magnitudes(block)).any(axis=1)])
    is_apart, is_off = ~np.isin(places, run), likeness.off_pattern(names, variables.names[middle], False)
    are_items = is_whole.all() and are_scores(block)
    is_off |= rare(is_single, 0.4) & are_items
    fractions, centres = likeness.kind_shares(values, LEAST_CELLS)[:, 0], np.nanmedian(values, axis=1)
    kind = is_wide & (((fractions > 0.5) & is_whole.all()) | ((fractions == 0) & ~is_whole.any()))
    others = variables.values(data[~np.isin(data, places[is_off])], MOST_CELLS**2 / len(run) / 4)
    is_beyond = (centres > np.nanmax(others, initial=0)) | (centres < np.nanmin(others, initial=0))
    kind |= is_apart & (is_constant := ~(np.nanmax(values, axis=1) > np.nanmin(values, axis=1)))
    ways = {"place": is_apart, "name": is_off, "kind": kind, "scale": is_wide & is_off & is_beyond}
    is_subject = rare(headed(headings.OF_SUBJECT, names) | named(headings.PRIVATE, names), 0.7)
    is_subject &= is_wide and (len(set(is_whole)) == 1 or is_off.any() or len(run) > NEAR_END)  # one sort
    variables.set_aside(places[is_subject], "named as a property of the samples", is_border=True)
    is_outer = ~within(~is_apart & ~is_off & ~kind) & (is_single | is_apart)
    differs_twice = np.sum([*ways.values()], axis=0) > 1
    is_suspect = is_off & (are_items or differs_twice.any())  # a name alone says little
    is_odd = is_large & (rare(is_apart, 0.3) | rare(kind) | is_suspect)
    is_odd = (is_odd | (places < run[0])) & (variables.kind == "column")  # one odd gene is worth no question
    _judge(variables, places, ways, is_outer & is_constant, is_outer & (is_odd | differs_twice) & is_wide)


def _core(values: np.ndarray, correlations: np.ndarray, in_series: np.ndarray) -> np.ndarray:
    """The line that the most others resemble, and those others. Lines named in a series count for more."""
    shares, sizes = likeness.kind_shares(values), np.nanmedian(likeness.magnitudes(values), axis=1)
    alike = ~likeness.differ_in_kind(shares[:, None], shares) & (sizes[:, None] < 10 * sizes)
    alike = alike & alike.T
    support = (alike * (1 + np.fmax(correlations, 0) + np.outer(in_series, in_series))).sum(axis=1)
    best = len(support) - 1 - support[::-1].argmax()  # the last in a tie, since annotations come first
    usual = np.nanmedian(correlations[best, alike[best]])
    return alike[best] & ~((usual > CORRELATED) & (correlations[best] < 0.5 * usual))


def _unlike_core(values: np.ndarray, agreement: np.ndarray, core: np.ndarray) -> Differences:
    """How each line's numbers differ. Its `agreement` with the core is 1 if usual, and else unknown."""
    shares, sizes = likeness.kind_shares(values), np.nanmedian(likeness.magnitudes(values), axis=1)
    zeros, filled = (values == 0).mean(axis=1), np.isfinite(values).mean(axis=1)
    is_sparse = np.median(zeros[core]) >= 0.25 and values.shape[1] >= LEAST_FOR_SHARES
    kind, follows = likeness.differ_in_kind(shares, np.nanmedian(shares[core], axis=0)), agreement > 0.75
    kind |= is_sparse & (zeros == 0) & ~follows
    kind &= ~follows | ((kind & follows).sum() > 1)  # just one may be the reference of the rest
    lowest, highest = np.nanquantile(likeness.magnitudes(values[core]), [0.001, 0.999])
    scale = (sizes < lowest) | (sizes > highest)
    # Another community of species is not correlated with the rest either, but it is as sparse.
    is_odd = ((agreement < 0.5) & ~(is_sparse & (zeros >= 0.25))) | (filled < 0.5 * filled[core].min())
    # A blank or a failed sample differs in scale, correlation and gaps all at once, so they count once.
    return {"kind": kind, "scale": scale, "values": is_odd & ~scale}


def _compare_samples(samples: Lines, places: np.ndarray) -> None:
    """A false sample distorts every correlation, so a column must clearly be one."""
    values, names = samples.values(places, MOST_CELLS), samples.names[places]
    is_long, is_single = values.shape[1] >= LEAST_FOR_SHARES, are_single(names)
    correlations = likeness.rank_correlations(values) * is_long
    if values.shape[1] < LEAST_CELLS or not (core := _core(values, correlations, ~is_single)).any():
        return None
    agreement = np.nanmedian(correlations[:, core], axis=1)
    is_correlated = (usual := np.nanmedian(agreement[core])) > CORRELATED
    ways = _unlike_core(values, agreement / (usual if is_correlated else np.nan), core)
    is_like, series = ~ways["kind"] & ~ways["scale"], core & ~is_single
    # A few names in a series, such as CD4 and CD8 among cell types, set no pattern for the rest.
    has_pattern = series.sum() > 1 and is_single[is_like].mean() <= 0.5
    is_off = is_single & likeness.off_pattern(names, names[series if has_pattern else is_like], True)
    ways = {"place": _cut_off(samples, places[core])[places], "name": is_off} | ways
    may_go = is_single & ~within(core & ~is_off)
    if samples.kind == "row":  # rows are samples by custom, and only titles and totals stand among them
        return _judge(samples, places, ways, may_go & (core.mean() > 0.5), may_go & ways["kind"])

    varies = pd.DataFrame(values.T).nunique().to_numpy() >= LEAST_FOR_SHARES
    is_copy = (correlations > COPY).any(axis=1) & is_single & varies
    found = np.flatnonzero((samples.roles == ANNOTATION) & ~samples.among(samples.options.annotations))
    n_alike, n_found = (core & ~is_copy).sum(), (samples.highest_kinds(found) == NUMBER).sum()
    n_others = len(places) - n_alike + n_found
    is_block = has_pattern or n_alike > 2 * n_others or (is_correlated and n_alike >= LEAST_UNNAMED)
    if is_long and not is_block:  # as in any table of statistics
        return samples.doubt(places, "too few are alike to be taken for samples")
    samples.doubt(places[is_copy], "a near copy of another column")
    is_word = is_off & may_go & named(r"\D+", names)  # as a statistic or a computed reference is named
    # The end of a series that drifts resembles its neighbour, if not the rest.
    is_lone = ways["values"] & (np.nanmax(correlations, axis=1) < 0.5 * usual)
    is_sound = is_like & ~(is_single & (is_lone | is_word | ways["place"]))
    is_vouched = is_sound | np.isin(stems(names), stems(names[is_sound])) | headings.name_samples(names)
    return _judge(samples, places, ways, may_go, ~is_vouched)
