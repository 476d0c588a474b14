"""Find the table in a grid: its header, its rows of data and its columns."""

import re
from dataclasses import dataclass, replace

import numpy as np

from corrgraph._data.dates import looks_like_date
from corrgraph.io.grid import BLANK, MISSING, NEAR_NUMBER, NUMBER, WORD, Grid, part
from corrgraph.io.headings import head_labels, heads
from corrgraph.io.likeness import LEAST_CELLS, is_counter, is_running
from corrgraph.io.names import some
from corrgraph.io.options import Options

_MOST_HEADERS = 100  # rows; SomaScan writes 21
_LONGEST_TITLE = 30  # cells; a title between spaces has one for each word
_COMPARED = 20  # rows of data that a possible header is compared with


@dataclass(frozen=True)
class Layout:
    """Positions in a grid."""

    grid: Grid
    header: int | None
    extra_headers: np.ndarray  # rows of units, groups and the like
    rows: np.ndarray
    columns: np.ndarray
    names: list[str]  # one for each of `columns`, blank where the header has none
    is_text: np.ndarray  # likewise
    step: int  # the column where the rows above the header start, if that is not the first
    has_titles: bool  # that column names those rows
    is_indexed: bool = False  # the first column is known to hold the row labels

    def cells(self, place: int) -> list[str]:
        return self.grid.cells(self.rows, self.columns[place])

    def shown_names(self) -> np.ndarray:
        places = zip(self.names, self.columns, strict=True)
        return np.array([name or f"column {k + 1}" for name, k in places], object)

    @property
    def kinds(self) -> np.ndarray:
        return part(self.grid.kinds, self.rows, self.columns)


def find_layout(grid: Grid, options: Options, has_header: bool = False) -> Layout:
    """Find a matrix. With `has_header`, the first row below any title is known to be the header."""
    if grid.decimal == ",":
        options.note("Commas in numbers were read as decimal marks, and points as thousands marks.")
    grid = _one_table(grid, options)
    rows = _without_titles(grid)
    upper, step = (rows[:0], 0) if has_header else _indented_rows(grid, rows)
    rows = rows[rows > upper.max(initial=-1)]
    above, below = range(min([*upper, rows[0]])), range(rows[-1] + 1, len(grid.kinds))
    for where, lines in (("above", above), ("below", below)):
        if text := [next(filter(None, grid.cells(row))) for row in lines[:4]]:
            options.note(f"Left out the lines {where} the table ({len(lines)}): {some(text)}")
    header, head = (rows[0], rows[:1]) if has_header else _find_header(grid, rows, len(upper) > 0)
    if not len(rows := rows[len(head) :]):
        raise ValueError("it has a header but no rows of data.")
    names = _column_names(grid, header, rows)
    if len(upper) and not any(names[step + 1 :]):  # the measurements are named above
        header = max(upper, key=lambda row: len(set(grid.cells(row)[step + 1 :])))
        names = [own or other for own, other in zip(names, _column_names(grid, header, rows), strict=True)]
    columns = np.flatnonzero(grid.kinds[rows].any(axis=0) | np.array([*map(bool, names)]))
    _require_even(grid, header, rows, columns[-1] + 1, options)
    if header is None:
        if (n_words := (grid.kinds[: rows[0]] == WORD).sum(axis=1)).max(initial=0) > _LONGEST_TITLE:
            raise ValueError(
                f"row {grid.row_numbers[n_words.argmax()]} has {n_words.max():,} names, but the rows below "
                f"have {len(columns):,} cells. Give each column a name, or remove that row."
            )
        options.note("The first row was taken as data, since it does not look like a header.")
    extra_headers = np.array([row for row in [*upper, *head] if row != header], int)
    is_text, has_titles = _are_text(grid, rows, columns), len(upper) and _are_titles(grid, upper, rows, step)
    names = [names[k] for k in columns]
    return Layout(grid, header, extra_headers, rows, columns, names, is_text, step, bool(has_titles))


def first_sizeable(sizes: list[int]) -> int:
    """The first sheet or table that is at least a tenth of the largest. Notes often come first."""
    return next(k for k, size in enumerate(sizes) if 10 * size >= max(sizes))


def are_ids(cells: list[str]) -> bool:
    return all(cell.isdigit() for cell in cells) and len(set(cells)) == len(cells)


def _are_text(grid: Grid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Which columns have more different words than numbers. Eighty "ND" among twenty numbers are not text."""
    kinds = part(grid.kinds, rows, columns)
    is_text = np.zeros(len(columns), bool)
    for k in np.flatnonzero(kinds.max(axis=0) == WORD):
        n_numbers, is_word = np.isin(kinds[:, k], [NUMBER, NEAR_NUMBER]).sum(), kinds[:, k] == WORD
        is_text[k] = not n_numbers or len(set(grid.cells(rows[is_word], columns[k]))) > n_numbers
    for k in np.flatnonzero((kinds == MISSING).all(axis=0)):  # NA throughout is a lost measurement
        is_text[k] = set(grid.cells(rows, columns[k])) in ({"-"}, {"."})
    return is_text


def _heads_another_table(grid: Grid, row: int, above: int) -> bool:
    """Whether `row` has a different word over each cell of the next, where the table above had numbers."""
    is_word, below = grid.kinds[row, 1:] == WORD, grid.kinds[row + 1, 1:] != BLANK
    names = grid.cells(row, np.flatnonzero(is_word) + 1)
    stands_over_numbers = (is_word & (grid.kinds[above, 1:] == NUMBER)).any()
    return stands_over_numbers and is_word[below].all() and 2 * len(set(names)) > len(names)


def _one_table(grid: Grid, options: Options) -> Grid:
    """The first sizeable table. Files that were joined end to end, and printed pages, repeat its header."""
    has_numbers, every = (grid.kinds[:, 1:] == NUMBER).any(axis=1), np.arange(len(grid.kinds))
    header, starts, repeats = has_numbers.argmax() - 1, [], []
    for row in every[1:-1][has_numbers[:-2] & ~has_numbers[1:-1]]:
        stands_apart = grid.row_numbers[row] > grid.row_numbers[row - 1] + 1
        is_title = np.count_nonzero(grid.kinds[row]) <= min(2, grid.kinds.shape[1] // 4)
        is_repeat = header >= 0 and (grid.kinds[row, 1:] == WORD).any()
        is_repeat = is_repeat and grid.cells(row) == grid.cells(header)
        if is_repeat and stands_apart:  # the same labels again make it a table of its own
            is_repeat = set(grid.cells(every[header + 1 : row], 0)).isdisjoint(grid.cells(every[row:], 0))
        texts = every[row:-1][: np.r_[has_numbers[row : row + _COMPARED], True].argmax()]
        if is_repeat:
            repeats.append(row)
        elif (stands_apart or is_title) and any(_heads_another_table(grid, k, row - 1) for k in texts):
            starts.append(row)
    if not starts and not repeats:
        return grid
    tables = [np.setdiff1d(rows, repeats) for rows in np.split(every, starts)]
    rows = tables.pop(first_sizeable([(grid.kinds[rows] == NUMBER).sum() for rows in tables]))
    if repeats:
        options.note(f"Left out the header where it is repeated, in rows {some(grid.row_numbers[repeats])}.")
    if spans := [f"{grid.row_numbers[own[0]]} to {grid.row_numbers[own[-1]]}" for own in tables]:
        options.note(f"Left out the other tables, in rows {some(spans)}")
    text = grid.text.take(np.arange(grid.kinds.size).reshape(grid.kinds.shape)[rows].ravel())
    by_row = {name: getattr(grid, name)[rows] for name in ("kinds", "values", "row_numbers", "widths")}
    return replace(grid, text=text, ends_mid_line=grid.ends_mid_line and rows[-1] == every[-1], **by_row)


def _without_titles(grid: Grid) -> np.ndarray:
    """The rows between the lines of text above the table and those below it."""
    filled, n_words = grid.kinds != BLANK, np.count_nonzero(grid.kinds == WORD, axis=1)
    counts, span = np.count_nonzero(filled, axis=1), filled[len(filled) // 2 :].any(axis=0).sum()
    # In a narrow table a header may be as short as a title, but then no full row of words follows it.
    header_follows = np.r_[n_words[1:] >= span, False]
    is_short = np.where(counts < span - 1, 2 * counts <= span, (counts < span) & header_follows)
    is_title = ((n_words > 0) | (counts == 1)) & is_short & (filled[:, 0] | (counts < span - 1))
    # A header after an empty line, or after far shorter ones, ends a preamble, whatever that holds.
    n_numbers, follows_gap = (grid.kinds == NUMBER).sum(axis=1), np.diff(grid.row_numbers, prepend=0) > 1
    above = (2 * n_numbers >= np.median(n_numbers)).argmax()
    may_start = follows_gap | np.r_[False, 4 * np.maximum.accumulate(counts)[:-1] < span]
    headers = np.flatnonzero(may_start & (n_words >= span) & (grid.widths == np.median(grid.widths)))
    top = max([is_title.argmin(), *headers[headers < above]])
    # A few names over a row of repeated ones are the upper level of the header.
    is_lower = top and n_words[top - 1] > 2 and 2 * len(set(grid.cells(top))) < n_words[top]
    rows = np.arange(top - bool(is_lower and not follows_gap[top]), len(counts))

    is_note = (n_words > 0) & (counts <= 2) & (counts < span) & (n_numbers == 0)
    # A label with no values is a row of gaps, unless it stands apart from the table or lacks its separators.
    stands_apart = follows_gap | (grid.widths < np.median(grid.widths))
    starts_notes = np.logical_and.accumulate(is_note[::-1])[::-1] & stands_apart
    is_narrow = 2 * grid.widths < np.median(grid.widths)  # a program's settings may follow its table
    starts_notes |= np.logical_and.accumulate((is_narrow & (n_words > 0))[::-1])[::-1] & follows_gap
    return rows[: 2 + np.r_[starts_notes[rows[2:]], True].argmax()]


def _indented_rows(grid: Grid, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """The rows above the header that start only where the measurements do, and the column where that is."""
    top, left = grid.kinds[: rows[0] + _MOST_HEADERS] > MISSING, grid.kinds[rows].any(axis=0).argmax()
    indents = np.where(top.any(axis=1), top.argmax(axis=1), top.shape[1])
    header = first = rows[0] + int((indents[rows[0] :] == left).argmax())
    is_upper = (indents > left + 1) & (top.sum(axis=1) != 1)
    while first and is_upper[first - 1] and grid.row_numbers[first] == grid.row_numbers[first - 1] + 1:
        first -= 1
    if first == header or (step := min(indents[first:header].min(), top.shape[1] - 2)) <= left:
        return rows[:0], 0
    kinds = grid.kinds[header]
    is_data = (kinds[step + 1 :] == NUMBER).mean() > 0.5 and not are_ids(grid.cells(header)[step:])
    is_header = not is_data and (kinds[left:step] == WORD).mean() >= 0.5
    return (np.r_[first:header], step) if is_header else (rows[:0], 0)


def _are_titles(grid: Grid, upper: np.ndarray, rows: np.ndarray, column: int) -> bool:
    """Whether the rows above the header start with their names, over a column that is no measurement."""
    if (grid.kinds[upper, column] != WORD).any() or (grid.kinds[rows, column] == NUMBER).mean() >= 0.5:
        return False
    first, second = (grid.cells(upper, k) for k in (column, column + 1))
    return any(second) and first[0] != second[0]


def _find_header(grid: Grid, rows: np.ndarray, has_header: bool) -> tuple[int | None, np.ndarray]:
    """The row of names, if any, and all the rows of text before the numbers begin."""
    below = grid.kinds[rows[1:] if len(rows) > 1 else rows]
    n_words = np.count_nonzero(below == WORD, axis=0)
    n_numbers = np.count_nonzero(below > MISSING, axis=0) - n_words
    if not len(numeric := np.flatnonzero((n_numbers > 0) & (n_numbers >= n_words))):
        return rows[0], rows[:1]
    kinds = part(grid.kinds, rows[:_MOST_HEADERS], numeric)
    n_numbers = (kinds == NUMBER).sum(axis=1)
    is_text = (kinds == WORD).sum(axis=1) > np.maximum(n_numbers, len(numeric) // 4)
    if not (has_header or is_text[0] or _first_row_is_header(grid, rows, numeric)):
        if len(rows) < 3 or not is_text[1] or 2 * len(set(grid.cells(rows[1], numeric))) <= len(numeric):
            return None, rows[:0]
        header, head = _find_header(grid, rows[1:], False)  # the first row numbers or weighs the columns
        return header, rows[: len(head) + 1]
    for k in range(1, min(4, len(rows) - 1)):
        if not n_numbers[k]:  # dashes for units, a comment, or the row where pandas heads the labels
            corner = grid.cells(rows[k], 0)[0]
            has_labels = 0 not in numeric or are_ids(grid.cells(rows[k + 1 :], 0))
            is_text[k] |= (head_labels([corner])[0] or corner[0] == "#") if corner else has_labels
        is_text[k] = is_text[k] and not _is_labelled_as_data(grid, rows[k:], numeric)
    head = rows[: 1 + np.r_[is_text[1:], False].argmin()]

    def n_names(row: int) -> int:
        return len(set(grid.cells(row, numeric)) - {""})

    def fitness(row: int) -> tuple[bool, int, bool]:
        fits = abs(grid.widths[row] - grid.widths[rows[-1]]) <= 1
        return fits, min(n_names(row), len(numeric) // 2 + 1), not is_counter(grid.cells(row, numeric))

    header = head[0] if has_header else max(head, key=fitness)
    # Below the header, a row with any number in it is data, and its words are errors.
    head = head[~np.logical_or.accumulate((n_numbers[: len(head)] > 0) & (head > header))]
    # Replicates may be numbered under their conditions: 1, 2, 3, 1, 2, 3.
    if len(rows) > len(head) + 1 and 0 not in numeric and 3 * n_names(header) <= 2 * len(numeric):
        is_unnamed = heads("|rep|replicate|time|day|year", grid.cells(rows[len(head)], 0)[0])
        if is_unnamed and all(map(str.isdigit, grid.cells(rows[len(head)], numeric))):
            head = rows[: len(head) + 1]
    return header, head


def _is_labelled_as_data(grid: Grid, rows: np.ndarray, numeric: np.ndarray) -> bool:
    """Whether the first of `rows` has a date or the same text as later ones, so that its words are errors."""
    labels = [grid.cells(rows[:200], k) for k in np.setdiff1d(np.arange(grid.kinds.shape[1]), numeric)[:3]]
    if not (filled := [cells for cells in labels if cells[0]]):
        return False
    return all(map(looks_like_date, filled[0][:2])) or all(cells[0] in cells[1:] for cells in filled)


def _first_row_is_header(grid: Grid, rows: np.ndarray, numeric: np.ndarray) -> bool:
    """Whether a first row of mostly numbers holds names: gene ids, positions, years or wavelengths."""
    first, left = rows[0], grid.kinds[rows].any(axis=0).argmax()
    (corner, *labels), names = grid.cells(rows, left), grid.cells(first, numeric)
    has_labels = left not in numeric or are_ids(labels) or is_running(grid.values[rows[1:], left])
    is_short = grid.widths[first] == grid.widths[rows[-1]] - 1
    if is_short or head_labels([corner])[0] or (has_labels and not corner):
        return True
    if (grid.kinds[first, numeric] == WORD).any():  # but one word among fractions is a stray word in the data
        n_fractions = sum(bool(re.fullmatch(r"-?\d+[.,]\d+|-\d+", name)) for name in names)
        if 2 * n_fractions <= len(names) or (grid.kinds[first, left] == WORD and left in numeric):
            return True
    steps = np.diff(part(grid.values, rows[: _COMPARED + 1], numeric))
    if left not in numeric and len(set(names)) == len(names) > 1 and not re.search(r"\d", corner):
        # In "Country, 1990, 2000" the numbers rise, or the word is written unlike the labels below it.
        styles = [(cell.isalpha(), cell.islower(), cell.isupper()) for cell in [corner, *labels[:_COMPARED]]]
        if styles[0] not in styles[1:] or (steps[0] > 0).all():
            return True
    like_names = ((steps > 0).all(axis=1) | (steps < 0).all(axis=1)) & (len(numeric) > LEAST_CELLS)
    like_names |= np.array([are_ids(grid.cells(row, numeric)) for row in rows[: len(steps)]])
    counts_up = are_ids(names) and len(names) > 2 and (steps[0] == 1).all()
    return bool(counts_up or (like_names[0] and not like_names[1:].any()))


def _column_names(grid: Grid, header: int | None, rows: np.ndarray) -> list[str]:
    """A name for each column of the grid. R's header is one cell short: its row names have no heading."""
    if header is None:
        return [""] * grid.kinds.shape[1]
    names, n_extra = grid.cells(header), grid.widths[header] - np.bincount(grid.widths[rows]).argmax()
    if n_extra == 1 and grid.separator == " " and not names[0][:1].isalnum():  # a mark such as % or ~A
        return [*names[1:], ""]
    lacks_last = names[0] and n_extra == -1 and grid.kinds[rows, grid.widths[header] :].any()
    return ["", *names[:-1]] if lacks_last and len(set(grid.cells(rows, 0))) == len(rows) else names


def _require_even(grid: Grid, header: int | None, rows: np.ndarray, n_columns: int, options: Options) -> None:
    """Refuse rows that do not line up with each other or with the header, unless they were only trimmed."""
    widths = grid.widths[rows]
    usual, is_short = np.bincount(widths).argmax(), widths < n_columns
    # A short last row is whole only if it ends its line, and earlier rows are short too.
    is_cut = is_short[-1] and (grid.ends_mid_line or not is_short[:-1].any())
    # A program that trims empty cells does so in every row. Between spaces, they leave no trace anywhere.
    may_be_trimmed = not is_cut and grid.separator != " " and grid.kinds[rows, widths - 1].all()
    if may_be_trimmed and header is not None and widths.min() < widths.max() <= grid.widths[header]:
        options.note(f"Rows that end early were filled with empty cells: {is_short.sum():,}.")
    elif (is_uneven := (is_short & (widths < usual)) | grid.kinds[rows, usual:].any(axis=1)).any():
        row = rows[-1 if is_cut else is_uneven.argmax()]
        raise ValueError(
            f"row {grid.row_numbers[row]} ({grid.cells(row, 0)[0]!r:.60}) has {grid.widths[row]:,} cells "
            f"where others have {usual if grid.widths[row] != usual else n_columns:,}. "
            f"Is the file cut short? If not, add or remove separators there. The cells were split at each "
            f"{grid.separator!r}. If it is a report, save its table as a file of its own."
        )
    elif header is not None and n_columns > usual:
        found = f"the header in row {grid.row_numbers[header]} has {n_columns:,} cells"
        raise ValueError(f"{found}, but the rows below have {usual:,}.")
