"""Read a table of text, numbers and dates with one row a sample."""

import numpy as np
import pandas as pd

from corrgraph._data.dates import looks_like_date
from corrgraph._names import told_apart
from corrgraph.io import headings
from corrgraph.io.dates import with_dates
from corrgraph.io.grid import Grid
from corrgraph.io.headings import head_labels, headed, named
from corrgraph.io.labels import is_counter
from corrgraph.io.layout import Layout
from corrgraph.io.names import as_meant, some
from corrgraph.io.numerals import MISSING, NUMBER, WORD

# QIIME 2 declares the types of its columns in the same place.
_UNIT = (
    r"(?i)[(\[].*[)\]]|units?:?|#q2:types|%|°[cf]|years?|yrs?|months?|weeks?|days?|[kmcµun]?[gml](/.+)?|mmhg"
)


def _is_row_of_units(grid: Grid, layout: Layout) -> bool:
    """Whether the first row has no numbers, and either no name or units above the columns of numbers."""
    first, below = layout.rows[0], grid.kinds[np.ix_(layout.rows[1:], layout.columns)]
    kinds, cells = grid.kinds[first, layout.columns], grid.cells(first, layout.columns)
    over_numbers = (below == NUMBER).any(axis=0) & (below <= NUMBER).all(axis=0) & (kinds > NUMBER)
    if (kinds == NUMBER).any() or not len(below):
        return False
    if (kinds <= MISSING).all():  # dashes
        return True
    is_unit = named(_UNIT, cells)
    is_nameless = kinds[0] <= MISSING and (below[:, 0] > MISSING).all()
    different = len(set(np.array(cells)[over_numbers]))
    has_units = (is_unit & over_numbers).any()
    return bool(has_units or (different and (is_nameless or is_unit[0])) or different > 2)


def _sample_rows(grid: Grid, layout: Layout, notes: list[str]) -> np.ndarray:
    rows = layout.rows
    if _is_row_of_units(grid, layout):
        units = [cell for cell in grid.cells(rows[0], layout.columns) if cell]
        notes.append(f"Left out the row of units: {some(units, 8)}")
        rows = rows[1:]
    is_total = named(headings.TOTAL, grid.cells(rows, layout.columns[0]))
    end = len(rows) - int(is_total[::-1].argmin())
    if end < len(rows):
        labels = grid.cells(rows[end:], layout.columns[0])
        notes.append(f"Left out the summary rows at the end: {some(labels)}.")
    return rows[:end]


def _note_spellings(table: pd.DataFrame, notes: list[str]) -> None:
    """Fat and fat may be one diet, but Aa and aa are two genotypes. Only the user knows."""
    for name, column in table.select_dtypes(exclude="number").items():
        levels = pd.Series(column.dropna().unique())
        alike = levels[levels.map(as_meant).duplicated(keep=False)]
        if len(alike):
            notes.append(
                f"These values of {name!r} are spelled alike, and stay apart: {some(alike.array, 6)}"
            )


def sample_table(grid: Grid, layout: Layout, date_format: str | None, notes: list[str]) -> pd.DataFrame:
    """Every column as text, numbers or dates, indexed by the one that names the samples."""
    rows, columns = _sample_rows(grid, layout, notes), layout.columns
    names = told_apart(name or f"column {k + 1}" for name, k in zip(layout.names, columns, strict=True))
    cells = [grid.cells(rows, column) for column in columns]
    heads_labels, heads_samples = head_labels(names), headed(headings.SAMPLE, names)
    is_time, is_dated = headed(headings.TIME, names), looks_like_date(cells[0][0])

    def fitness(k: int) -> tuple[bool, ...]:
        distinct, counter = len(set(cells[k])) == len(rows), is_counter(cells[k])
        has_words = (grid.kinds[rows, columns[k]] == WORD).any()
        leads = k == 0 and not counter and (has_words or heads_labels[0] or not layout.names[0])
        leads = leads and not (is_dated and (heads_samples & ~is_time)[1:].any())
        return distinct and leads, distinct and heads_samples[k] and not is_time[k], distinct and not counter

    later = np.flatnonzero(heads_labels & ~headed(f"{headings.AXIS}|{headings.AMOUNT}", names))
    later = np.r_[later, np.flatnonzero(headed("samples|cell", names))]
    label = 0 if layout.labelled else max([0, *later], key=fitness)
    index = pd.Index(cells[label], name=layout.names[label] or None)
    if index.has_duplicates:
        repeated = [name or "(blank)" for name in index[index.duplicated()].unique()]
        raise ValueError(
            f"column {names[label]!r} should name each sample once, but repeats {some(repeated)}."
        )

    others = np.delete(np.arange(len(columns)), label)
    for k in others[~heads_labels[others]]:
        # Ages with one "unknown" must not turn into categories. Stages 1, 2 and 3a are categories.
        kinds, text = grid.kinds[rows, columns[k]], np.array(cells[k])
        if len(set(text[kinds == NUMBER])) > 4 * len(set(text[kinds > NUMBER])):
            grid.require_numbers(rows, columns[[k]], layout.header, "")
    table = grid.annotations(rows, columns[others], [names[k] for k in others])
    _note_spellings(table, notes)
    return with_dates(table.set_axis(index), date_format, notes)
