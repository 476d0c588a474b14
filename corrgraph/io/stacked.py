"""Find the one table to read where a file has several, one below another."""

from collections.abc import Iterator

import numpy as np

from corrgraph.io.grid import Grid
from corrgraph.io.names import some
from corrgraph.io.numerals import BLANK, NUMBER, WORD


def first_sizeable(sizes: list[int]) -> int:
    """The first sheet or table that is at least a tenth of the largest. Notes often come first."""
    return next(k for k, size in enumerate(sizes) if 10 * size >= max(sizes))


def _is_header(grid: Grid, row: int, above: int) -> bool:
    """Whether `row` has a different word over each cell of the next, where the table above had numbers."""
    is_word, below = grid.kinds[row, 1:] == WORD, grid.kinds[row + 1, 1:] != BLANK
    names = grid.cells(row, np.flatnonzero(is_word) + 1)
    stands_over_numbers = (is_word & (grid.kinds[above, 1:] == NUMBER)).any()
    return stands_over_numbers and is_word[below].all() and 2 * len(set(names)) > len(names)


def _later_tables(grid: Grid, has_numbers: np.ndarray) -> Iterator[int]:
    """The first row of each table that has a title or follows an empty row."""
    follows_gap = np.diff(grid.row_numbers) > 1
    is_title = (grid.kinds[1:] != BLANK).sum(axis=1) <= min(2, grid.kinds.shape[1] // 4)
    for above in np.flatnonzero((follows_gap | is_title) & has_numbers[:-1] & ~has_numbers[1:]).tolist():
        stop = above + 1 + np.r_[has_numbers[above + 1 : above + 20], True].argmax()
        if any(_is_header(grid, row, above) for row in range(above + 1, min(stop, len(has_numbers) - 1))):
            yield above + 1


def _without_repeated_header(grid: Grid, has_numbers: np.ndarray, notes: list[str]) -> Grid:
    """Files that were joined end to end, and printed pages, repeat their header."""
    header, every = has_numbers.argmax() - 1, np.arange(grid.kinds.shape[1])
    if header < 0 or not (grid.kinds[header, 1:] == WORD).any():
        return grid
    rows = header + 1 + np.flatnonzero(~has_numbers[header + 1 :])
    rows = rows[(grid.kinds[rows] == grid.kinds[header]).all(axis=1)]
    repeats = [row for row in rows if grid.cells(row, every) == grid.cells(header, every)]
    if not repeats:
        return grid
    first = set(grid.cells(np.arange(header + 1, repeats[0]), 0))
    rest = set(grid.cells(np.arange(repeats[0], len(has_numbers)), 0))
    stands_apart = grid.row_numbers[repeats[0]] > grid.row_numbers[repeats[0] - 1] + 1
    if not has_numbers[repeats[0] - 1] or (stands_apart and first & rest):
        return grid  # a title, or the same labels again, make it a table of its own
    notes.append(f"Left out the header where it is repeated, in rows {some(grid.row_numbers[repeats])}.")
    return grid.take(np.delete(np.arange(len(has_numbers)), repeats))


def one_table(grid: Grid, notes: list[str]) -> Grid:
    """The rows of the first sizeable table."""
    grid = _without_repeated_header(grid, (grid.kinds[:, 1:] == NUMBER).any(axis=1), notes)
    starts = list(_later_tables(grid, (grid.kinds[:, 1:] == NUMBER).any(axis=1)))
    if not starts:
        return grid
    tables = np.split(np.arange(len(grid.kinds)), starts)
    chosen = tables.pop(first_sizeable([(grid.kinds[rows] == NUMBER).sum() for rows in tables]))
    spans = [f"{grid.row_numbers[rows[0]]} to {grid.row_numbers[rows[-1]]}" for rows in tables]
    notes.append(f"Left out the other tables, in rows {some(spans)}")
    return grid.take(chosen)
