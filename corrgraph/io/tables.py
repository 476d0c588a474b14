"""Sort a table's columns into labels, annotations and numbers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from corrgraph.io import names as naming
from corrgraph.io.grid import MISSING, NEAR_NUMBER, NUMBER, WORD, Grid
from corrgraph.io.layout import Layout, are_whole, find_layout
from corrgraph.io.names import heads, heads_labels
from corrgraph.io.reading import Contents, some, told_apart

_ADVICE = "; if the column is no measurement, name it with annotations= (--annotations on the command line)"


def table_contents(
    grid: Grid,
    layout: Layout,
    variables: str,
    labels: str | None,
    annotations: Sequence[str],
    notes: list[str],
    labelled: bool = False,
) -> Contents:
    """Read the matrix. `labelled` says that the first column is known to hold the row labels."""
    rows, columns, names = layout.rows, layout.columns, np.array(layout.names, object)
    is_text = _text_columns(grid, layout)
    label, is_id = (0, np.arange(len(columns)) == 0) if labelled else _label_columns(grid, layout, is_text)
    is_data = ~is_text & ~is_id & ~pd.Index(names).isin([*annotations, labels])
    is_data &= ~_described_columns(grid, layout, is_data)
    if not (grid.kinds[np.ix_(rows, columns[is_data])] > MISSING).any():
        raise ValueError(
            f"it has no columns of numbers. Its first row of data is {_first_row(grid, layout)}."
        )
    _require_names(grid, layout, is_data)
    if layout.header is None:
        names[is_data] = [str(position) for position in range(is_data.sum())]
    names = np.array([name or f"column {k + 1}" for name, k in zip(names, columns, strict=True)], object)

    corner, row_names = "", None
    if label is not None:
        corner = layout.names[label]
        cells = zip(grid.cells(rows, columns[label]), grid.row_numbers[rows], strict=True)
        row_names = [cell or f"row {number}" for cell, number in cells]
        if not is_text[label]:
            notes.append(f"The numbers in {names[label]!r} were taken as row labels, not as data.")
    reason = "you said so"
    if variables == "auto":
        label_column = labels if labels in layout.names else None
        variables, reason = naming.find_orientation(corner, row_names, list(names[is_data]), label_column)
    if variables == "rows":
        is_data &= [not heads(naming.FEATURE_HEADING, name) for name in names]

    extra = layout.extra_headers
    if label is not None and variables == "rows":  # a row of ages or groups among the genes
        is_named = pd.Index(row_names).isin(annotations)
        extra, rows = np.r_[extra, rows[is_named]], rows[~is_named]
        row_names = list(np.array(row_names, object)[~is_named])
    grid.require_numbers(rows, columns[is_data], layout.header, _ADVICE)

    is_aside = ~is_data & (np.arange(len(columns)) != label)
    down = grid.annotations(rows, columns[is_aside], told_apart(names[is_aside]))
    titles = grid.cells(extra, columns[label]) if label is not None else [""] * len(extra)
    titles = told_apart(title or f"row {grid.row_numbers[k]}" for title, k in zip(titles, extra, strict=True))
    across = pd.DataFrame(
        {title: grid.annotation(row, columns[is_data]) for title, row in zip(titles, extra, strict=True)},
        index=pd.Index(list(names[is_data])),
    )
    values = grid.values[np.ix_(rows, columns[is_data])]
    if grid.decimal == ",":
        notes.append("Commas in numbers were read as decimal marks.")
    if row_names is not None:
        index = pd.Index(row_names) if variables == "rows" else naming.sample_index(row_names, notes)
        down.index = index.rename(corner or None)
    if variables == "columns":
        return Contents(values, down, across, variables, reason)
    across.index = naming.sample_index(list(across.index), notes)
    return Contents(values.T, across, down, variables, reason)


def sample_table(grid: Grid, notes: list[str], labelled: bool = False) -> pd.DataFrame:
    """Read a sample sheet: every column as text or numbers, indexed by the one that names the samples."""
    layout = find_layout(grid, notes, header_is_first=True)
    rows, columns = layout.rows, layout.columns
    names = told_apart(name or f"column {k + 1}" for name, k in zip(layout.names, columns, strict=True))
    cells = [grid.cells(rows, column) for column in columns]

    def fitness(k: int) -> tuple[bool, ...]:
        distinct, counter = len(set(cells[k])) == len(rows), _is_counter(cells[k])
        has_words = (grid.kinds[rows, columns[k]] == WORD).any()
        leads = k == 0 and not counter and (has_words or heads_labels(layout.names[0] or "id"))
        return (
            distinct and leads,
            distinct and heads(naming.SAMPLE_HEADING, names[k]),
            distinct and not counter,
        )

    later = [k for k, name in enumerate(names) if heads_labels(name) and not heads(naming.AXIS_HEADING, name)]
    label = 0 if labelled else max([0, *later], key=fitness)
    index = pd.Index(cells[label])
    if index.has_duplicates:
        repeated = [name or "(blank)" for name in index[index.duplicated()].unique()]
        raise ValueError(
            f"column {names[label]!r} should name each sample once, but repeats {some(repeated)}."
        )

    others = np.delete(np.arange(len(columns)), label)
    for k in others:
        # Ages with one "unknown" must not turn into categories. Stages 1, 2 and 3a are categories.
        kinds, text = grid.kinds[rows, columns[k]], np.array(cells[k])
        if len(set(text[kinds == NUMBER])) > 4 * len(set(text[kinds > NUMBER])) and not heads_labels(
            names[k]
        ):
            grid.require_numbers(rows, columns[[k]], layout.header, "")
    table = grid.annotations(rows, columns[others], [names[k] for k in others])
    return table.set_axis(naming.sample_index(cells[label], notes).rename(layout.names[label] or None))


def _is_counter(cells: list[str]) -> bool:
    return any(cells == [str(k + start) for k in range(len(cells))] for start in (0, 1))


def _n_fractions(values: np.ndarray) -> int:
    return int(np.count_nonzero(values[np.isfinite(values)] % 1))


def _first_row(grid: Grid, layout: Layout) -> str:
    return some([repr(cell) for cell in grid.cells(layout.rows[0], layout.columns[:5])], 4)


def _text_columns(grid: Grid, layout: Layout) -> np.ndarray:
    """Which columns have more different words than numbers. Eighty "ND" among twenty numbers are not text."""
    kinds = grid.kinds[np.ix_(layout.rows, layout.columns)]
    numbers = ((kinds == NUMBER) | (kinds == NEAR_NUMBER)).sum(axis=0)
    is_text = (kinds == WORD).sum(axis=0) > numbers
    for k in np.flatnonzero(is_text & (numbers > 0)):
        is_text[k] = len(set(grid.cells(layout.rows[kinds[:, k] == WORD], layout.columns[k]))) > numbers[k]
    return is_text


def _label_columns(grid: Grid, layout: Layout, is_text: np.ndarray) -> tuple[int | None, np.ndarray]:
    """The position of the row labels, if any, and which columns identify rows and so are not data."""
    rows, names = layout.rows, layout.names
    first = grid.cells(rows, layout.columns[0])
    is_word = grid.kinds[rows, layout.columns[0]] == WORD
    whole = are_whole([cell for cell, word in zip(first, is_word, strict=True) if not word])
    n_distinct = len(set(first))
    # A heading such as "Protein" or "Index" may also stand over measurements.
    measured = 2 * _n_fractions(grid.values[rows, layout.columns[0]]) > len(rows)
    headed = layout.header is not None and (
        not names[0] or heads(naming.AXIS_HEADING, names[0]) or (heads_labels(names[0]) and not measured)
    )
    is_id = np.zeros(len(names), bool)
    is_id[0] = is_text[0] or headed or (whole and n_distinct == len(rows) > 1 and len(names) > 1)
    is_weak = not is_id[0] or _is_counter(first) or 2 * n_distinct <= len(rows)
    if not is_weak and (is_text[0] or headed):
        return 0, is_id

    # A later column names the rows better than a counter or a group does.
    is_named = is_id[0] and heads_labels(names[0])
    for k in sorted((np.flatnonzero(is_text[1:]) + 1).tolist(), key=lambda k: not heads_labels(names[k])):
        share = len(set(grid.cells(rows, layout.columns[k]))) / len(rows)
        if not heads_labels(names[k]):
            if is_weak and share == 1 and not is_named:
                return k, is_id
        elif is_weak and (share > 0.5 or not is_id[0]):
            return k, is_id
        elif not is_weak and share == 1 and not is_text[1:k].all():
            return k, np.zeros_like(is_id)  # labels at the far end, so the first column holds counts
    return (0 if is_id[0] else None), is_id


def _described_columns(grid: Grid, layout: Layout, is_data: np.ndarray) -> np.ndarray:
    """Which numeric columns are no measurements by their heading: ids, batches, a closing total."""
    described = np.zeros_like(is_data)
    for k, name in enumerate(layout.names):
        if is_data[k] and (heads_labels(name) or heads(naming.DESIGN_HEADING, name)):
            described[k] = not _n_fractions(grid.values[layout.rows, layout.columns[k]])
    described[-1] |= bool(naming.SUMMARY_LABEL.fullmatch(layout.names[-1]))
    return described


def _require_names(grid: Grid, layout: Layout, is_data: np.ndarray) -> None:
    """Refuse numbers past the end of the header: every name may be one column out."""
    last = np.flatnonzero(is_data)[-1]
    if layout.header is not None and not any(layout.names[last:]):
        raise ValueError(
            f"column {layout.columns[last] + 1} has numbers but no name in the header. Name it, "
            "or move the header one cell to the right if it lacks a cell above the row labels."
        )
