"""Which way round a table is."""

import re
from collections.abc import Callable

import numpy as np

from corrgraph._data.dates import looks_like_date
from corrgraph.io import headings
from corrgraph.io.headings import SAMPLE_ID, Names, headed, heads
from corrgraph.io.names import some
from corrgraph.io.options import long_advice, option

_VARIABLE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6}.*|.+_at|ILMN_\d+|A_\d\d_P\d+|cg\d{8}|rs\d+(_\w+)?|[NX][MR]_\d+.*|"
    r"(?i:gene|probe|otu|asv)[-_ .]?\d+"
)
_MOST_SAMPLES = 5000  # under a bare "sample", more rows than this may well be genes


def mostly(fits: Callable[[str], object], names: Names) -> bool:
    some_names = names[:: len(names) // 200 + 1]
    return 2 * sum(bool(fits(name)) for name in some_names) > len(some_names)


def are_years(names: Names) -> bool:
    """Whether the names are years in order, but for a few such as a total."""
    years = np.asarray(names, object)[headings.named(r"(1[89]|20)\d\d", names)].astype(int)
    return len(years) >= max(0.8 * len(names), 4) and abs(np.sign(np.diff(years)).sum()) == len(years) - 1


def _by_names(rows: list[str], columns: list[str]) -> dict[str, str]:
    clues = {}
    for names, side, other in ((rows, "rows", "columns"), (columns, "columns", "rows")):
        if mostly(_VARIABLE_ID.fullmatch, names):
            clues[side] = f"the {side} have names such as {names[len(names) // 2]!r}"
        if mostly(SAMPLE_ID.fullmatch, names) or mostly(looks_like_date, names) or are_years(names):
            clues[other] = f"the {side} have names such as {names[len(names) // 2]!r}"
    return clues


def _by_annotations(columns: list[str]) -> dict[str, str]:
    """Classes are those of samples, and symbols and positions those of genes."""
    kinds = {
        "columns": f"{headings.CLASS}|date",
        "rows": f"{headings.VARIABLE}|chr|chrom|chromosome|strand|basemean",
    }
    found = {side: headed(pattern, columns) for side, pattern in kinds.items()}
    return {side: f"it has a column {columns[fits.argmax()]!r}" for side, fits in found.items() if fits.any()}


def find_orientation(
    corner: str,
    rows: list[str] | None,
    columns: list[str],
    annotation_rows: list[str],
    annotation_columns: list[str],
    label_column: str | None,
    n_unread: int,
) -> tuple[str, str]:
    """Where the variables are, "rows" or "columns", and why. `rows` is None without row labels."""
    clues, n_rows = _by_names(rows or [], columns), len(rows or []) + n_unread
    # "Samples" in the corner may head the header row and not the labels, as it does above a row of classes.
    is_open = corner.lower() in ("sample", "samples") and bool(
        clues or annotation_rows or n_rows > max(_MOST_SAMPLES, len(columns))
    )
    if heads(headings.VARIABLE, corner):
        clues["rows"] = f"the row labels are headed {corner!r}"
    elif heads(headings.SAMPLE, corner) and not is_open:
        clues["columns"] = f"the row labels are headed {corner!r}"
    if headed(headings.YEAR, columns).any() and headed(headings.MONTH, columns).any():
        clues["columns"] = "each row has a year and a month"
    if label_column:
        clues["rows"] = f"their labels are in column {label_column!r}"
    if not clues and (is_mz := headed(headings.MZ, every := [*annotation_columns, *columns])).any():
        clues["rows"] = f"it has a column {every[is_mz.argmax()]!r}"
    if not clues and rows is not None:
        clues = _by_annotations(annotation_columns)
        if (is_class := headed(headings.CLASS, annotation_rows)).any():
            clues["rows"] = f"the row {annotation_rows[is_class.argmax()]!r} describes the samples"
    if len(clues) == 1:
        return clues.popitem()
    if rows is None:
        return "columns", "the rows have no labels"
    if not clues and not is_open and len(columns) >= 2 * n_rows:
        return "columns", "the table is at least twice as wide as tall"
    may_be_long = len(annotation_columns) + (len(set(rows)) < len(rows)) > 1 and n_rows > len(columns)
    raise ValueError(
        f"its variables could be in rows, giving {n_rows:,} variables ({some(rows)}) of {len(columns):,} "
        f"samples, or in columns, giving {len(columns):,} variables ({some(columns)}) of {n_rows:,} "
        f"samples.\nSay which, rows or columns, with {option('variables')}."
        + f" {long_advice()}."
        * may_be_long
    )
