"""Find the table in a grid: its header, its rows of data and its columns."""

import re
from dataclasses import dataclass

import numpy as np

from corrgraph._data.dates import looks_like_date
from corrgraph.io.grid import Grid
from corrgraph.io.headings import heads, heads_labels
from corrgraph.io.names import some
from corrgraph.io.numerals import BLANK, MISSING, NEAR_NUMBER, NUMBER, WORD
from corrgraph.io.oddities import are_running_numbers

_MOST_HEADERS = 100  # rows; SomaScan writes 21
_LONGEST_TITLE = 30  # cells; a title between spaces has one for each word


@dataclass(frozen=True)
class Layout:
    """Positions in a grid."""

    header: int | None
    extra_headers: np.ndarray  # rows of units, groups and the like
    rows: np.ndarray
    columns: np.ndarray
    names: list[str]  # one for each of `columns`, blank where the header has none
    labelled: bool  # the first column is known to hold the row labels
    titles: int | None = None  # the column that names the extra headers, if not that of the labels


def find_layout(
    grid: Grid, notes: list[str], header_is_first: bool = False, labelled: bool = False
) -> Layout:
    """Find a matrix. With `header_is_first`, the first row below any title is known to be the header."""
    rows = _without_titles(grid)
    header: int | None = rows[0]
    extra_headers = rows[:0]
    if not header_is_first and (stepped := _stepped_layout(grid, rows, notes)):
        return stepped
    _note_titles(grid, rows, notes)
    if not header_is_first:
        header, extra_headers = _find_header(grid, rows)
    rows = rows[len(extra_headers) + (header is not None) :]
    if not len(rows):
        raise ValueError("it has a header but no rows of data.")
    columns, names = _name_columns(grid, header, rows, notes)
    if header is None:
        _require_no_lost_header(grid, rows[0], len(columns))
        notes.append("The first row was taken as data, since it does not look like a header.")
    return Layout(header, extra_headers, rows, columns, names, labelled)


def _require_no_lost_header(grid: Grid, first: int, n_columns: int) -> None:
    """Refuse to number the columns below a line with too many words for a title."""
    n_words = (grid.kinds[:first] == WORD).sum(axis=1)
    if n_words.max(initial=0) > _LONGEST_TITLE:
        raise ValueError(
            f"row {grid.row_numbers[n_words.argmax()]} has {n_words.max():,} names, but the rows below have "
            f"{n_columns:,} cells. Give each column a name, or remove that row."
        )


def _stepped_layout(grid: Grid, rows: np.ndarray, notes: list[str]) -> Layout | None:
    """The layout, if rows above the header describe the measurements but not the columns before them."""
    top = grid.kinds[: rows[0] + _MOST_HEADERS] > MISSING
    left = (grid.kinds[rows] != BLANK).any(axis=0).argmax()
    indents = np.where(top.any(axis=1), top.argmax(axis=1), top.shape[1])
    header = first = rows[0] + int((indents[rows[0] :] == left).argmax())
    is_upper = (indents > left + 1) & (top.sum(axis=1) != 1)
    while first and is_upper[first - 1] and grid.row_numbers[first] == grid.row_numbers[first - 1] + 1:
        first -= 1
    upper, rows = np.arange(first, header), rows[rows > header]
    has_numbers = (grid.kinds[rows[:3]] == NUMBER).any(axis=1)
    if not len(upper) or not has_numbers.any():
        return None
    units, rows = np.split(rows, [has_numbers.argmax()])
    step = min(indents[upper].min(), top.shape[1] - 2)
    if step <= left or (grid.kinds[header, left:step] != WORD).mean() > 0.5:
        return None
    _note_titles(grid, np.r_[upper, header, rows], notes)
    has_titles = (grid.kinds[upper, step] == WORD).all() and (grid.kinds[rows, step] == NUMBER).mean() < 0.5
    has_titles = (
        has_titles and top[upper, step + 1].any() and grid.cells(first, step) != grid.cells(first, step + 1)
    )
    block, levels = np.arange(step + has_titles, top.shape[1]), np.r_[header, upper, units]
    own_names = grid.cells(header, np.arange(top.shape[1]))
    if not top[header, block].any():
        header = max(upper, key=lambda row: len(set(grid.cells(row, block))))
    columns, names = _name_columns(grid, header, rows, notes)
    names = [own_names[k] or name for k, name in zip(columns, names, strict=True)]
    return Layout(
        header, np.sort(levels[levels != header]), rows, columns, names, False, step if has_titles else None
    )


def are_digits(cells: list[str]) -> bool:
    return all(cell.isdigit() for cell in cells)


def _are_ids(cells: list[str]) -> bool:
    return are_digits(cells) and len(set(cells)) == len(cells)


def _without_titles(grid: Grid) -> np.ndarray:
    """The rows between the lines of text above the table and those below it."""
    filled = grid.kinds != BLANK
    counts = filled.sum(axis=1)
    span = filled[len(filled) // 2 :].any(axis=0).sum()
    has_word = (grid.kinds == WORD).any(axis=1)
    # In a narrow table a header may be as short as a title, but then no full row of words follows it.
    full_header_follows = np.r_[(grid.kinds[1:] == WORD).sum(axis=1) >= span, False]
    is_short = np.where(counts < span - 1, 2 * counts <= span, (counts < span) & full_header_follows)
    is_title = (has_word | (counts == 1)) & is_short
    is_title &= filled[:, 0] | (counts < span - 1)
    is_title[:-1] |= (counts[:-1] == 1) & filled[:-1, 0] & (counts[1:] > 2)
    is_title |= (2 * grid.widths < span) & (np.median(grid.widths) >= span)  # a preamble may list numbers too
    start = int(is_title.argmin())

    end = len(counts)
    is_note = has_word & (counts <= 2) & (counts < span) & ~(grid.kinds == NUMBER).any(axis=1)
    # A label with no values is a row of gaps, unless it stands apart from the table or lacks its separators.
    stands_apart = (np.diff(grid.row_numbers, prepend=0) > 1) | (grid.widths < np.median(grid.widths))
    for row in range(len(counts) - 1, start + 1, -1):
        if not is_note[row]:
            break
        end = row if stands_apart[row] else end

    return np.arange(start, end)


def _note_titles(grid: Grid, rows: np.ndarray, notes: list[str]) -> None:
    for where, lines in (("above", range(rows[0])), ("below", range(rows[-1] + 1, len(grid.kinds)))):
        if lines:
            text = [grid.cells(row, (grid.kinds[row] != BLANK).argmax())[0] for row in lines[:4]]
            notes.append(f"Left out the lines {where} the table ({len(lines)}): {some(text)}")


def _find_header(grid: Grid, rows: np.ndarray) -> tuple[int | None, np.ndarray]:
    """The row of names, if any, and the other rows of text before the numbers begin."""
    below = grid.kinds[rows[1:] if len(rows) > 1 else rows]
    numbers = ((below == NUMBER) | (below == NEAR_NUMBER)).sum(axis=0)
    numeric = np.flatnonzero((numbers > 0) & (numbers >= (below == WORD).sum(axis=0)))
    if not len(numeric):
        return rows[0], rows[:0]
    kinds = grid.kinds[np.ix_(rows, numeric)]
    is_text = (kinds == WORD).sum(axis=1) > np.maximum((kinds == NUMBER).sum(axis=1), len(numeric) // 4)
    if not is_text[0] and not _first_row_is_header(grid, rows, numeric):
        return None, rows[:0]
    for k in np.flatnonzero(~(kinds[:4] == NUMBER).any(axis=1)):
        # Dashes for units, or the row that pandas gives to the heading of the labels.
        corner = grid.cells(rows[k], 0)[0]
        has_labels = 0 not in numeric or _are_ids(grid.cells(rows[k + 1 :], 0))
        is_text[k] |= heads_labels(corner) if corner else has_labels
    for k in np.flatnonzero(is_text[1 : min(4, len(rows) - 1)]) + 1:
        is_text[k] = not _is_labelled_as_data(grid, rows[k:], numeric)
    leading = rows[: 1 + int(np.r_[is_text[1:], False].argmin())]

    def fitness(row: int) -> tuple[bool, bool]:
        spans_table = abs(grid.widths[row] - grid.widths[rows[-1]]) <= 1
        return spans_table, 2 * len(set(grid.cells(row, numeric)) - {""}) > len(numeric)

    header = max(leading, key=fitness)
    # Below the header, a row with any number in it is data, and its words are errors.
    has_number = (kinds[: len(leading)] == NUMBER).any(axis=1) & (leading > header)
    leading = leading[~np.logical_or.accumulate(has_number)]
    if len(rows) > len(leading) + 1 and _numbers_replicates(grid, header, rows[len(leading)], numeric):
        leading = rows[: len(leading) + 1]
    return header, leading[leading != header]


def _is_labelled_as_data(grid: Grid, rows: np.ndarray, numeric: np.ndarray) -> bool:
    """Whether the first of `rows` has a date or the same text as later ones, so that its words are errors."""
    labels = [grid.cells(rows[:200], k) for k in np.setdiff1d(np.arange(grid.kinds.shape[1]), numeric)[:3]]
    filled = [cells for cells in labels if cells[0]]
    is_dated = bool(filled) and looks_like_date(filled[0][0]) and looks_like_date(filled[0][1])
    return is_dated or (bool(filled) and all(cells[0] in cells[1:] for cells in filled))


def _numbers_replicates(grid: Grid, header: int, row: int, numeric: np.ndarray) -> bool:
    """Whether `row` is the lower half of the header, as in 1, 2, 3, 1, 2, 3 under two conditions."""
    names, numbers = grid.cells(header, numeric), grid.cells(row, numeric)
    is_unnamed = 0 not in numeric and heads("|rep|replicate|time|day|year", grid.cells(row, 0)[0])
    return is_unnamed and are_digits(numbers) and 3 * len(set(names) - {""}) <= 2 * len(names)


def _first_row_is_header(grid: Grid, rows: np.ndarray, numeric: np.ndarray) -> bool:
    """Whether a first row of mostly numbers holds names: gene ids, positions, years or wavelengths."""
    first = rows[0]
    left = (grid.kinds[rows] != BLANK).any(axis=0).argmax()
    corner = grid.cells(first, left)[0]
    if heads_labels(corner) or grid.widths[first] == grid.widths[rows[-1]] - 1:
        return True
    if not corner and (left not in numeric or _are_ids(grid.cells(rows[1:], left))):
        return True
    if not corner and are_running_numbers(grid.values[rows[1:], left][None])[0]:  # an axis
        return True
    names = grid.cells(first, numeric)
    if (grid.kinds[first, numeric] == WORD).any():
        # One word among measurements is a stray word in the data.
        fractions = sum(bool(re.fullmatch(r"-?\d+[.,]\d+|-\d+", name)) for name in names)
        if 2 * fractions <= len(names) or (grid.kinds[first, left] == WORD and left in numeric):
            return True

    if left not in numeric and len(set(names)) == len(names) > 1 and not re.search(r"\d", corner):
        # "Country, 1990, 2000" rises, or its first word is written unlike the labels below.
        style = {(cell.isalpha(), cell.islower(), cell.isupper()) for cell in grid.cells(rows[1:21], left)}
        unlike = (corner.isalpha(), corner.islower(), corner.isupper()) not in style
        if unlike or (np.diff(grid.values[first, numeric]) > 0).all():
            return True

    def looks_like_names(row: int) -> bool:
        steps = np.diff(grid.values[row, numeric])
        in_order = len(steps) > 7 and ((steps > 0).all() or (steps < 0).all())
        return in_order or _are_ids(grid.cells(row, numeric))

    counts_up = are_digits(names) and len(names) > 2 and (np.diff(grid.values[first, numeric]) == 1).all()
    return counts_up or (looks_like_names(first) and not any(map(looks_like_names, rows[1:21])))


def _name_columns(
    grid: Grid, header: int | None, rows: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, list[str]]:
    """The columns with a name or a value, and their names. Refuses rows that do not line up."""
    used = (grid.kinds[rows] != BLANK).any(axis=0)
    width = int(np.bincount(grid.widths[rows]).argmax())
    names, is_trimmed = [""] * len(used), False
    if header is not None:
        names = grid.cells(header, np.arange(len(used)))
        named = np.flatnonzero(grid.kinds[header] != BLANK)
        lacks_last = len(named) and used[named[-1] + 1 :].any()
        is_short = lacks_last and grid.widths[header] == width - 1 and names[0]
        if is_short and len(set(grid.cells(rows, 0))) == len(rows):  # R gives its row names no heading
            names = ["", *names[:-1]]
        elif len(named):
            is_trimmed = _are_trimmed(grid, rows, named[-1] + 1)
    columns = np.flatnonzero(used | np.array([bool(name) for name in names]))
    if is_trimmed:
        n_short = (grid.widths[rows] <= columns[-1]).sum()
        notes.append(f"Rows that end early were filled with empty cells: {n_short:,}.")
    else:
        _require_even(grid, header, rows, width, columns[-1] + 1)
    return columns, [names[column] for column in columns]


def _require_even(grid: Grid, header: int | None, rows: np.ndarray, width: int, n_columns: int) -> None:
    """Refuse rows of another than the usual `width`, and a header that is wider."""
    needed = min(width, n_columns)
    uneven = (grid.widths[rows] < needed) | (grid.kinds[rows, width:] != BLANK).any(axis=1)
    if uneven.any():
        row = rows[-1 if _is_cut_short(grid, rows, n_columns) else uneven.argmax()]
        raise ValueError(
            f"row {grid.row_numbers[row]} ({grid.cells(row, 0)[0]!r:.60}) has {grid.widths[row]:,} cells "
            f"where others have {width if grid.widths[row] != width else n_columns:,}. "
            "Is the file cut short, or a separator missing or extra?"
        )
    if header is not None and n_columns > width:
        raise ValueError(
            f"the header in row {grid.row_numbers[header]} has {n_columns:,} cells, "
            f"but the rows below have {width:,}."
        )


def _is_cut_short(grid: Grid, rows: np.ndarray, width: int) -> bool:
    """A short last row is whole only if it ends its line, and earlier rows are short too."""
    is_short = grid.widths[rows] < width
    return bool(is_short[-1] and (grid.ends_mid_line or not is_short[:-1].any()))


def _are_trimmed(grid: Grid, rows: np.ndarray, width: int) -> bool:
    """Whether the rows shorter than `width` lack only empty cells at their end.

    A program that trims does so in every row. Between spaces, an empty cell leaves no trace anywhere.
    """
    widths = grid.widths[rows]
    ends_blank = (grid.kinds[rows, widths - 1] == BLANK).any()
    varies = widths.min() < widths.max() <= width
    return bool(varies and not ends_blank and grid.separator != " " and not _is_cut_short(grid, rows, width))
