"""Which way round a table is."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from corrgraph._base import MIN_SAMPLES
from corrgraph._data.dates import looks_like_date
from corrgraph.io import headings
from corrgraph.io.crossing import known_words
from corrgraph.io.headings import SAMPLE_ID, Names, headed, heads
from corrgraph.io.likeness import MOST_CELLS
from corrgraph.io.lines import ANNOTATION, Lines
from corrgraph.io.names import some
from corrgraph.io.numerals import WORD
from corrgraph.io.options import Options, long_advice, option

_VARIABLE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6}.*|.+_at|ILMN_\d+|A_\d\d_P\d+|cg\d{8}|rs\d+(_\w+)?|[NX][MR]_\d+.*|"
    r"(?i:gene|probe|otu|asv)[-_ .]?\d+"
)
_MOST_LEVELS = 3  # rows beside a header: units, a class and a description
_MOST_SAMPLES = 5000  # under a bare "sample", more rows than this may well be genes


def mostly(fits: Callable[[str], object], names: Names) -> bool:
    some_names = names[:: len(names) // 200 + 1]
    return 2 * sum(bool(fits(name)) for name in some_names) > len(some_names)


def are_years(names: Names) -> bool:
    """Whether the names are years in order, but for a few such as a total."""
    years = np.asarray(names, object)[headings.named(r"(1[89]|20)\d\d", names)].astype(int)
    return len(years) >= max(0.8 * len(names), 4) and abs(np.sign(np.diff(years)).sum()) == len(years) - 1


def _by_names(rows: Names, columns: Names) -> dict[str, str]:
    clues = {}
    for names, side, other in ((rows, "rows", "columns"), (columns, "columns", "rows")):
        if mostly(_VARIABLE_ID.fullmatch, names):
            clues[side] = f"the {side} have names such as {names[len(names) // 2]!r}"
        if mostly(SAMPLE_ID.fullmatch, names) or mostly(looks_like_date, names) or are_years(names):
            clues[other] = f"the {side} have names such as {names[len(names) // 2]!r}"
    return clues


def _by_annotations(columns: Lines, describing: np.ndarray) -> dict[str, str]:
    """Classes are those of samples, and symbols and positions those of genes."""
    fields = columns.names[columns.roles == ANNOTATION]
    kinds = [
        ("columns", "column", fields, f"{headings.CLASS}|date"),
        ("rows", "column", fields, f"{headings.VARIABLE}|chr|chrom|chromosome|strand|basemean"),
        ("rows", "row", describing, headings.CLASS),
    ]
    found = [(side, line, names[headed(pattern, names)]) for side, line, names, pattern in kinds]
    return {side: f"it has a {line} {names[0]!r}" for side, line, names in found if len(names)}


def _describing_rows(rows: Lines, columns: Lines) -> np.ndarray:
    """The names of the rows at the top that hold classes or other words, but for units."""
    top = rows.names[:3]
    has_words = rows.highest_kinds(np.arange(len(top)), columns) == WORD
    has_words &= (rows.roles[:3] == ANNOTATION) & ~headed(r"row\d+|.*units?", top)
    return top[has_words | headed(headings.CLASS, top)]


def _have_families(columns: Names) -> bool:
    """Whether several measurements are numbered as samples are: Area 1, Area 2, Height 1, Height 2."""
    series = Counter(headings.stems(columns[:MOST_CELLS]))
    return len([stem for stem, n in series.items() if n >= MIN_SAMPLES and known_words(stem)]) > 1


def find_orientation(
    corner: str, has_labels: bool, down: Lines, across: Lines, options: Options
) -> tuple[str, str]:
    """Where the variables are, "rows" or "columns", and why."""
    rows, columns = down.names[down.data], across.names[across.data]
    describing, n_rows = _describing_rows(down, across), len(rows) + options.excerpt.n_unread
    clues = _by_names(rows if has_labels else [], columns)
    # "Samples" in the corner may head the header row and not the labels, as it does above a row of classes.
    is_open = corner.lower() in ("sample", "samples") and bool(
        clues or len(describing) or n_rows > max(_MOST_SAMPLES, len(columns))
    )
    if heads(headings.VARIABLE, corner):
        clues["rows"] = f"the row labels are headed {corner!r}"
    elif heads(headings.SAMPLE, corner) and not is_open:
        clues["columns"] = f"the row labels are headed {corner!r}"
    if headed(headings.YEAR, columns).any() and headed(headings.MONTH, columns).any():
        clues["columns"] = "each row has a year and a month"
    if options.labels and options.labels in [corner, *across.names]:
        clues["rows"] = f"their labels are in column {options.labels!r}"
    if not clues and (is_mz := headed(headings.MZ, across.names)).any():
        clues["rows"] = f"it has a column {across.names[is_mz.argmax()]!r}"
    if not clues and has_labels:
        clues = _by_annotations(across, describing)
    if len(clues) == 1:
        return clues.popitem()
    # Samples stand in columns too, if they have many measurements or many rows of annotations.
    is_plain = not _have_families(columns) and (down.roles == ANNOTATION).sum() <= _MOST_LEVELS
    if not has_labels and is_plain:
        return "columns", "the rows have no labels"
    if not clues and not is_open and len(columns) >= 2 * n_rows and is_plain:
        return "columns", "the table is at least twice as wide as tall"
    n_keys = (across.roles == ANNOTATION).sum() + (len(set(rows)) < len(rows))
    other = f" {long_advice()}." if n_keys > 1 and n_rows > len(columns) else ""
    raise ValueError(
        f"its variables could be in rows, giving {n_rows:,} variables ({some(rows)}) of {len(columns):,} "
        f"samples, or in columns, giving {len(columns):,} variables ({some(columns)}) of {n_rows:,} "
        f"samples.\nSay which, rows or columns, with {option('variables')}.{other}"
    )
