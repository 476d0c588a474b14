"""Which columns of a table are text, and which of them names the rows."""

import numpy as np

from corrgraph._data.dates import CLOCK, looks_like_date
from corrgraph.io import headings
from corrgraph.io.grid import Grid
from corrgraph.io.headings import head_labels, heads, named
from corrgraph.io.layout import Layout, are_digits
from corrgraph.io.numerals import MISSING, NEAR_NUMBER, NUMBER, WORD
from corrgraph.io.oddities import LEAST_CELLS, run_one_way


def is_counter(cells: list[str]) -> bool:
    return any(all(cell == str(k) for k, cell in enumerate(cells, start)) for start in (0, 1))


def text_columns(grid: Grid, layout: Layout) -> np.ndarray:
    """Which columns have more different words than numbers. Eighty "ND" among twenty numbers are not text."""
    kinds = grid.kinds[np.ix_(layout.rows, layout.columns)]
    numbers = ((kinds == NUMBER) | (kinds == NEAR_NUMBER)).sum(axis=0)
    is_text = (kinds == WORD).sum(axis=0) > numbers
    for k in np.flatnonzero(is_text & (numbers > 0)):
        is_text[k] = len(set(grid.cells(layout.rows[kinds[:, k] == WORD], layout.columns[k]))) > numbers[k]
    for k in np.flatnonzero((kinds == MISSING).all(axis=0)):  # NA throughout is a lost measurement
        is_text[k] = set(grid.cells(layout.rows, layout.columns[k])) in ({"-"}, {"."})
    return is_text


def _first_column(grid: Grid, layout: Layout, cells: list[str]) -> tuple[bool, bool]:
    """Whether the first column's heading makes labels of its numbers, and whether they themselves do."""
    name, values = layout.names[0], grid.values[layout.rows, layout.columns[0]]
    is_in_order = len(values) > 1 and run_one_way(values)
    is_amount = heads(headings.AMOUNT, name) or (name and headings.named_alike(layout.names[:20])[0])
    is_word = grid.kinds[layout.rows, layout.columns[0]] == WORD
    if is_amount and not is_in_order and len(set(np.array(cells)[is_word])) < LEAST_CELLS:
        return False, False
    # A heading such as "Index" may also stand over measurements.
    is_measured = 2 * np.count_nonzero(values[np.isfinite(values)] % 1) > len(values)
    is_headed = not name or heads(headings.AXIS, name) or (headings.heads_labels(name) and not is_measured)
    is_whole = are_digits([cell for cell, word in zip(cells, is_word, strict=True) if not word])
    are_ids = is_whole and len(set(cells)) == len(cells) > 1 and len(layout.names) > 1
    return is_headed and layout.header is not None, are_ids


def label_columns(grid: Grid, layout: Layout, is_text: np.ndarray) -> tuple[int | None, np.ndarray]:
    """The position of the row labels, if any, and which columns identify rows and so are not data."""
    rows, names = layout.rows, layout.names
    is_id = np.arange(len(names)) == 0
    if layout.labelled:
        return 0, is_id
    first = grid.cells(rows, layout.columns[0])
    is_headed, are_ids = _first_column(grid, layout, first)
    is_id[0] = is_text[0] or is_headed or are_ids
    is_weak = not is_id[0] or is_counter(first) or 2 * len(set(first)) <= len(rows)
    if not is_weak and (is_text[0] or is_headed):
        return 0, is_id

    # A later column names the rows better than a counter or a group does.
    heads_labels = head_labels(names)
    may_name = is_text | (headings.headed("sample(id|name)", names) & (2 * len(set(first)) <= len(rows)))
    for k in sorted((np.flatnonzero(may_name[1:]) + 1).tolist(), key=lambda k: not heads_labels[k]):
        if _are_clock_times(grid, layout, k) and looks_like_date(first[0]):
            continue
        share = len(set(grid.cells(rows, layout.columns[k]))) / len(rows)
        if not heads_labels[k]:
            if is_weak and share == 1 and not (is_id[0] and heads_labels[0]):
                return k, is_id
        elif is_weak and (share > 0.5 or not is_id[0]):
            return k, is_id
        elif not is_weak and share == 1 and not is_text[1:k].all():
            return k, np.zeros_like(is_id)  # labels at the far end, so the first column holds counts
    return (0 if is_id[0] else None), is_id


def _are_clock_times(grid: Grid, layout: Layout, column: int) -> bool:
    return bool(named(CLOCK, grid.cells(layout.rows, layout.columns[column])).all())


def row_labels(grid: Grid, layout: Layout, label: int) -> list[str]:
    """The rows' names. The next column may complete them: a date's time, the country of a blank province."""
    cells = grid.cells(layout.rows, layout.columns[label])
    if label + 1 < len(layout.names) and (looks_like_date(cells[0]) or cells.count("") > 1):
        beside = layout.rows, layout.columns[label + 1]
        joined = [f"{own} {other}".strip() for own, other in zip(cells, grid.cells(*beside), strict=True)]
        completes = "" in cells and (grid.kinds[beside] == WORD).all() and len(set(joined)) == len(joined)
        cells = joined if completes or _are_clock_times(grid, layout, label + 1) else cells
    numbers = grid.row_numbers[layout.rows].tolist()
    return [cell or f"row {number}" for cell, number in zip(cells, numbers, strict=True)]
