"""Which way round a table is."""

import re

import numpy as np
import pandas as pd

from corrgraph._data.dates import CLOCK, looks_like_date
from corrgraph.io import headings
from corrgraph.io.grid import WORD
from corrgraph.io.headings import SAMPLE_ID, VARIABLE_ID, Names, headed, heads, mostly
from corrgraph.io.likeness import LEAST_CELLS, LEAST_FOR_SHARES, rank_correlations
from corrgraph.io.lines import ANNOTATION, MOST_CELLS, NEAR_END, Lines

Clues = dict[str, str]  # for "rows" or "columns", why the variables are there
_MOST_LEVELS = 3  # rows beside a header: units, a class and a description
_LEAST_SAMPLES = 4  # of a screen
_TOGETHER = 0.7  # the correlation of samples of one tissue or community is seldom lower
_MOST_SAMPLES = 5000  # under a bare "sample", more rows than this may well be genes


def are_years(names: Names) -> bool:
    """Whether the names are years in order, but for a few such as a total."""
    years = np.asarray(names, object)[headings.named(r"(1[89]|20)\d\d", names)].astype(int)
    return len(years) >= max(0.8 * len(names), 4) and abs(np.sign(np.diff(years)).sum()) == len(years) - 1


def _by_names(rows: Names, columns: Names) -> Clues:
    clues = {}
    for names, side, other in ((rows, "rows", "columns"), (columns, "columns", "rows")):
        if mostly(VARIABLE_ID.fullmatch, names):
            clues[side] = f"the {side} have names such as {names[len(names) // 2]!r}"
        are_times = mostly(looks_like_date, names) or mostly(re.compile(CLOCK).fullmatch, names)
        if are_times or are_years(names) or mostly(SAMPLE_ID.fullmatch, names):
            clues[other] = f"the {side} have names such as {names[len(names) // 2]!r}"
    return clues


def _having(side: str, kind: str, names: np.ndarray, pattern: str) -> Clues:
    found = names[headed(pattern, names)]
    return {side: f"it has a {kind} {found[0]!r}"} if len(found) else {}


def _spreads(rows: Lines) -> tuple[float, float, float, bool]:
    """The shares of the spread that lie between the rows and between the columns, the usual correlation
    of neighbouring columns, and whether any three in a row agree in level and order, as samples do.
    """
    values = rows.values(rows.data[:: len(rows.data) // MOST_CELLS + 1], 200)
    if np.isnan(values).mean() > 0.5:  # empty cells for absent species
        values = np.nan_to_num(values)
    ranks = pd.DataFrame(pd.Series(values.ravel()).rank(pct=True).to_numpy().reshape(values.shape))
    by_rows, by_columns = (12 * ranks.mean(axis=axis).var() for axis in (1, 0))  # ranks vary by 1 / 12
    correlations = np.diag(rank_correlations(values.T), 1)
    are_level = ranks.mean().diff().abs().to_numpy()[1:] < ranks.std().to_numpy()[1:] / 2
    agree = are_level & (correlations > _TOGETHER)
    has_block = (agree[1:] & agree[:-1]).any() or are_level.mean() > 0.5
    return by_rows, by_columns, np.nanmedian(correlations[:NEAR_END]), has_block


def _by_annotations(down: Lines, across: Lines) -> Clues:
    fields = across.names[across.roles == ANNOTATION]
    clues = _having("columns", "column", fields, f"{headings.CLASS}|date")
    clues |= _having("columns", "column", across.names, "age|sex|gender|year|month")
    clues |= _having("rows", "column", fields, f"{headings.VARIABLE}|strand|basemean|phylum")
    return clues | _having("rows", "row", down.names[:_MOST_LEVELS], headings.CLASS)


def find_orientation(corner: str | None, down: Lines, across: Lines) -> tuple[str, str] | None:
    """Where the variables are, "rows" or "columns", and why, if it is clear. Bare rows have no `corner`."""
    has_labels, corner, labels = corner is not None, corner or "", down.options.labels
    rows, columns = down.names[down.data], across.names[across.data]
    by_rows, by_columns, agreement, has_block = _spreads(down)
    n_rows, columns_differ = len(rows) + down.options.n_unread, by_columns > max(0.5, 3 * by_rows)
    clues, hints = _by_names(rows if has_labels else [], columns), _by_annotations(down, across)
    # "Samples" in the corner may head the header row and not the labels, as it does above a row of classes.
    top = np.flatnonzero(~down.is_data[:_MOST_LEVELS])
    has_classes = any((down.highest_kinds(top) == WORD) & ~headed(r"row\d+|.*units?", down.names[top]))
    has_classes |= any(headed(headings.CLASS, down.names[:_MOST_LEVELS]))
    is_open = corner.lower() in ("sample", "samples")
    is_open &= bool(clues or has_classes or "rows" in hints or n_rows > max(_MOST_SAMPLES, len(columns)))
    # A table that was turned round may keep "gene" in its corner.
    is_turned = columns_differ and len(columns) > 2 * n_rows >= 2 * LEAST_FOR_SHARES
    is_open |= is_turned and heads(headings.VARIABLE, corner)
    for side, pattern in (("rows", headings.VARIABLE), ("columns", headings.SAMPLE)):
        if heads(pattern, corner) and not is_open:
            clues[side] = f"the row labels are headed {corner!r}"
    if labels and labels in [corner, *across.names]:
        clues["rows"] = f"their labels are in column {labels!r}"
    outer = np.r_[across.names[:NEAR_END], across.names[-NEAR_END:]]
    clues = clues or _having("rows", "column", outer, f"{headings.MZ}|chr|chrom|chromosome")
    is_class = headed("class.*", across.names[across.roles == ANNOTATION]).any()  # lipids have one too
    if clues or (has_labels and hints and ("rows" in hints or not is_class)):
        clues = clues or (hints if not is_open or has_classes else {})
        return clues.popitem() if len(clues) == 1 else None

    # Custom puts the variables in columns, but it decides only if nothing suggests that those are samples.
    is_wide = len(columns) >= 2 * n_rows
    rise_together = n_rows >= LEAST_FOR_SHARES and agreement > _TOGETHER
    rows_differ = has_labels and by_rows > by_columns if is_wide else rise_together
    may_be_samples = rows_differ and min(n_rows, len(columns)) >= _LEAST_SAMPLES
    may_be_samples |= sum(bool(headings.measure_words(name)) for name in columns[:NEAR_END]) >= _LEAST_SAMPLES
    if columns_differ and not (has_block or is_open) and n_rows >= LEAST_CELLS and len(columns) > 2:
        return "columns", "each column has a scale of its own"
    if may_be_samples or (~down.is_data).sum() > _MOST_LEVELS:
        return None
    if not has_labels:
        return "columns", "the rows have no labels"
    if is_wide and not is_open:
        return "columns", "the table is at least twice as wide as tall"
    return hints.popitem() if hints else None
