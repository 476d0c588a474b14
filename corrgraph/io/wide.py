"""Read a table that has a line for each sample one way and for each variable the other."""

from dataclasses import replace
from weakref import proxy

import numpy as np
import pandas as pd

from corrgraph._data.dates import CLOCK, looks_like_date
from corrgraph.io import headings, likeness
from corrgraph.io.block import find_block
from corrgraph.io.families import choose_measurement, name_by_levels
from corrgraph.io.grid import MISSING, MOST_NAMED, NUMBER, WORD
from corrgraph.io.headings import head_labels, headed, heads, named
from corrgraph.io.layout import Layout, are_ids
from corrgraph.io.likeness import LEAST_CELLS, LEAST_FOR_SHARES
from corrgraph.io.lines import BESIDE_HEADER, LABELS, MOST_CELLS, NEAR_END, Lines
from corrgraph.io.long import FEW_MEASURES, long_advice
from corrgraph.io.names import both_ends, some
from corrgraph.io.options import ASKED, Options, option
from corrgraph.io.orientation import find_orientation
from corrgraph.io.result import Contents

_QUICK = 500_000  # cells; reading so many twice more takes under a second
_R_SUFFIXES = ".rds", ".rda", ".rdata"  # in R, nameless genes may stand under numbered samples
_ROUNDING = 1e-4  # of the shares of a sample, together; replicates differ by far more


def wide_contents(layout: Layout, options: Options, suffix: str) -> Contents:
    """Sort the table's rows and columns into data and annotations."""
    columns, label = _columns(layout, options)
    rows, corner = _rows(layout, label, options)
    rows.across, columns.across = proxy(columns), proxy(rows)  # a cycle would keep every cell in memory
    may_lack_names = suffix in _R_SUFFIXES and headings.named_alike(columns.names[columns.data]).mean() > 0.5
    if options.variables != "auto":
        side, reason = options.variables, options.why_variables
    elif clue := find_orientation(corner or "" if may_lack_names else corner, rows, columns):
        side, reason = clue
    else:
        raise ValueError(_either_way(layout, rows, columns))
    samples, variables = (columns, rows) if side == "rows" else (rows, columns)
    samples.are_samples = True

    rows.set_aside(rows.among(options.annotations), ASKED)
    measure = choose_measurement(rows, columns)
    find_block(samples, variables)
    if not columns.is_data.any():
        found = some(columns.names[~layout.is_text], 8)
        advice = f"Name any that are with {option('measurements')}."
        raise ValueError(f"its numbers describe the rows and are no measurements: {found}.\n{advice}")
    _settle_doubts(samples)
    _settle_doubts(variables)
    if not (rows.is_data.any() and columns.is_data.any()):
        raise ValueError("no measurements are left in it.")
    questions = columns.questions + _words(rows, columns, layout.header) + _doubts(samples, variables)
    if questions := questions + _repeats(samples, rows):
        raise ValueError("\n".join(questions))

    values = samples.values(samples.data)
    measures = [measure] if measure else columns.names[columns.data]
    if side == "rows" and named(headings.INTENSITY, measures).all() and (values == 0).any():
        values = np.where(values == 0, np.nan, values)
        options.note("Took an intensity of 0 as missing: nothing was detected.")
    down, across = rows.annotations(), columns.annotations()
    down.index = pd.RangeIndex(len(down)) if corner is None else down.index.rename(corner or None)
    tables = (across, down) if side == "rows" else (down, across)
    return Contents(values, *tables, side, reason, samples.not_data() + variables.not_data())


def _either_way(layout: Layout, rows: Lines, columns: Lines) -> str:
    """The question of orientation, with any that would follow it, so that one answer settles all."""
    down, across, n_unread = rows.names[rows.data], columns.names[columns.data], rows.options.n_unread
    lines = [
        f"its variables could be in rows, giving {len(down) + n_unread:,} variables ({some(down)}), or in "
        f"columns, giving {len(across):,} variables ({some(across)}).",
        f"Say which, rows or columns, with {option('variables')}.",
    ]
    questions: dict[str, str] = {}
    for side in ("rows", "columns") if len(down) * len(across) < _QUICK else ():
        try:
            wide_contents(layout, replace(rows.options, variables=side), "")
        except ValueError as error:
            questions[str(error)] = "Either way" if str(error) in questions else f"With variables in {side}"
    return "\n".join([*lines, *(f"{when}, {question}" for question, when in questions.items())])


def _columns(layout: Layout, options: Options) -> tuple[Lines, int | None]:
    """The columns, with those of text set aside, and the place of the one that names the rows."""
    names = layout.shown_names()
    columns = Lines(layout.grid, "column", layout.columns, names.copy(), options)
    columns.set_aside(layout.is_text, "text", is_border=True)
    columns.set_aside((layout.columns <= layout.step) & layout.has_titles, "before the measurements")
    columns.are_borders[layout.columns == layout.step] = True
    label = 0 if layout.is_indexed else _label_column(columns, layout)
    columns.set_aside(columns.among([options.labels, *options.annotations]), ASKED)
    if label is not None:
        columns.is_data[label], columns.roles[label], columns.reasons[label] = False, LABELS, ""
        if not layout.is_text[label]:
            options.note(f"The numbers in {names[label]!r} were taken as row labels, not as data.")
    if not (has_numbers := layout.kinds.max(axis=0) > MISSING)[columns.data].any():
        first = some([repr(cell) for cell in layout.grid.cells(layout.rows[0], layout.columns[:5])], 4)
        raise ValueError(f"it has no columns of numbers. Its first row of data is {first}.")
    if layout.header is None:
        columns.names[columns.data] = [str(k) for k in range(len(columns.data))]
    elif len(layout.extra_headers):
        name_by_levels(columns, layout)
    last = columns.data[has_numbers[columns.data]][-1]
    if not any(layout.names[last:]) and columns.names[last] == names[last]:  # all may be one column out
        raise ValueError(
            f"column {layout.columns[last] + 1} has numbers but no name in the header. Name it, "
            "or move the header one cell to the right if it lacks a cell above the row labels."
        )
    columns.are_vouched |= columns.among(options.measurements)  # by the names that messages give them
    columns.set_aside(columns.among(options.annotations), ASKED)
    return columns, label


def _starts_with_ids(columns: Lines, layout: Layout) -> bool:
    """Whether the numbers in the first column name the rows. Asks where they may as well be measured."""
    name, cells, is_word = layout.names[0], np.array(layout.cells(0)), layout.kinds[:, 0] == WORD
    values = layout.grid.values[layout.rows, layout.columns[0]]
    if columns.are_vouched[0] or len(layout.names) == 1:
        return False
    is_amount = heads(headings.AMOUNT, name) or (name and headings.named_alike(layout.names[:20])[0])
    if is_amount and not likeness.runs_one_way(values) and len(set(cells[is_word])) < LEAST_CELLS:
        return False
    is_measured = 2 * np.count_nonzero(values[np.isfinite(values)] % 1) > len(values)  # as an "Index" may be
    is_headed = not name or heads(headings.AXIS, name) or (head_labels([name])[0] and not is_measured)
    if (is_headed and layout.header is not None) or all(map(looks_like_date, cells[:LEAST_CELLS])):
        return True
    steps, is_running = np.diff(values), likeness.is_running(values)
    if are_ids(list(cells[~is_word])) and len(set(cells)) == len(cells) > 1:
        if (steps > 0).all() or is_word.any() or is_running:
            return True
    elif is_running or len(values) < LEAST_FOR_SHARES or not ((steps > 0).all() or (steps < 0).all()):
        return False  # it is no uneven axis, such as a depth
    if columns.names[0] not in columns.options.annotations:
        columns.questions.append(
            f"the numbers in column {columns.names[0]!r} are all different, and may name the rows.\n"
            f"If they do, name it with {option('annotations')}, and if not, with {option('measurements')}."
        )
    return True


def _label_column(columns: Lines, layout: Layout) -> int | None:
    """The place of the column that names the rows best, if any does. Ids that give way are set aside."""
    is_headed, is_text = head_labels(layout.names), layout.is_text
    may_name = is_text | headed(headings.SAMPLE_NAME, layout.names)
    may_name[0] = is_text[0] or _starts_with_ids(columns, layout)

    def fitness(k: int) -> tuple[float, ...]:
        cells = layout.cells(k)
        if k and named(CLOCK, cells[:1])[0] and looks_like_date(layout.cells(0)[0]):
            return (False,)
        share = len(set(cells)) / len(cells)
        is_name = share > 0.5 if k == 0 or is_headed[k] else share == 1 and not (may_name[0] and is_headed[0])
        is_name = is_name and not likeness.is_counter(cells)
        is_first = k == 0 and (is_text[0] or is_headed[0] or not layout.names[0])
        is_fit = k == 0 or is_headed[k] or share > 0.5
        return is_fit, is_name, is_first, "" not in cells, is_headed[k], k == 0, share * (not is_name)

    fits = {k: fitness(k) for k in np.flatnonzero(may_name).tolist()}
    columns.set_aside(np.flatnonzero(may_name[:1]), "labels", is_border=True)
    return max((k for k in fits if fits[k][0]), key=fits.__getitem__, default=None)


def _row_labels(layout: Layout, label: int) -> list[str]:
    """The rows' names. The next column may complete them: a date's time, the country of a blank province."""
    cells = layout.cells(label)
    if label + 1 < len(layout.names) and ((are_dates := looks_like_date(cells[0])) or cells.count("") > 1):
        beside, are_words = layout.cells(label + 1), (layout.kinds[:, label + 1] == WORD).all()
        joined = [f"{own} {other}".strip() for own, other in zip(cells, beside, strict=True)]
        if named(CLOCK, beside).all() if are_dates else are_words and len(set(joined)) == len(joined):
            return joined
    return cells


def _rows(layout: Layout, label: int | None, options: Options) -> tuple[Lines, str | None]:
    """The rows, with those beside the header set aside, and the heading of their labels if they have any."""
    grid, extra = layout.grid, layout.extra_headers
    positions, corner = np.r_[extra, layout.rows], None if label is None else layout.names[label]
    names = [""] * len(positions)
    if label is not None:
        names = grid.cells(extra, layout.columns[label]) + _row_labels(layout, label)
    if layout.has_titles:
        names[: len(extra)] = grid.cells(extra, layout.step)
    elif len(extra) and (last := names[len(extra) - 1]) and last == "".join(grid.cells(extra[-1])):
        corner = last  # under a header of several rows, pandas gives it a row of its own
    names = [name or f"row {k}" for name, k in zip(names, grid.row_numbers[positions].tolist(), strict=True)]
    rows = Lines(grid, "row", positions, np.array(names, object), options)
    rows.are_vouched[: len(extra)] = False
    rows.set_aside(np.arange(len(extra)), BESIDE_HEADER)
    return rows, corner


def _words(rows: Lines, columns: Lines, header: int | None) -> list[str]:
    """Any words among the data, with the rows or the columns that hold them, whichever are fewer."""
    wordy = {own.kind: own.names[own.data[own.highest_kinds(own.data) > NUMBER]] for own in (columns, rows)}
    kind = min(wordy, key=lambda kind: len(wordy[kind]))
    names = ", ".join(map(repr, wordy[kind][:MOST_NAMED]))
    advice = f"; or, if the {kind} is no measurement, name it with {option('annotations')}: {names}"
    return rows.grid.stray_words(rows.positions[rows.data], columns.positions[columns.data], header, advice)


def _start_again(rows: Lines, names: pd.Series) -> pd.Series | None:
    """Which rows repeat an earlier one's name and annotations, in the same order. None unless many do.

    A visit would tell the rows apart. A remark beside each measurement does not.
    """
    if names.is_unique:
        return None
    columns = rows.across
    amid = slice(columns.data[0], columns.data[-1])
    remarks = columns.names[amid][columns.reasons[amid] == "text"]
    described = rows.annotations().drop(columns=remarks, errors="ignore").reset_index(names="")
    ids = pd.util.hash_pandas_object(described, index=False).rank(method="dense")
    is_again = (ids.shift().groupby(ids).shift() == ids.shift()) & (ids != ids.shift())
    are_blocks = len(counts := ids.value_counts()) > LEAST_CELLS and counts.max() <= 2 * counts.median()
    return is_again if is_again.mean() > 0.3 and (names.nunique() > 3 or are_blocks) else None


def _repeats(samples: Lines, rows: Lines) -> list[str]:
    """Any samples that are listed again, in whatever unit, or rows whose names start all over again."""
    options, names = rows.options, pd.Series(rows.names[rows.data])
    if not (rows.are_samples or options.labels) and 10 * names.nunique() < len(names):
        texts = some(rows.across.names[~rows.across.is_data], MOST_NAMED)
        advice = f"Choose their names with {option('labels')}: {texts}.\n{long_advice()}"
        return [f"its labels have too few different values to name the variables. {advice}"]
    if (is_again := _start_again(rows, names)) is None:
        places = samples.data[: 2 * NEAR_END]
        names, values = pd.Series(samples.names[places]), samples.values(places, MOST_CELLS)
        shares = pd.DataFrame(values / np.nansum(np.abs(values), axis=1, keepdims=True))
        is_again = shares.groupby(names).diff().abs().sum(axis=1, min_count=FEW_MEASURES + 1) < _ROUNDING
    if is_again.mean() <= 0.3 or is_again.sum() < 2 or names.isin(options.measurements).any():
        return []
    return [
        f"it lists samples again, as in another unit or another table: {some(names[is_again].array)}. "
        f"Keep one of each in the file, or name one with {option('measurements')} to read all.",
        long_advice(),
    ]


def _in_doubt(lines: Lines) -> dict[str, np.ndarray]:
    """For each reason, which lines of data are in doubt."""
    reasons = filter(None, dict.fromkeys(lines.reasons[lines.data]))
    return {reason: (lines.reasons == reason) & lines.is_data for reason in reasons}


def _settle_doubts(lines: Lines) -> None:
    """Carry out the user's one answer for all lines in doubt, if there is one."""
    for reason, has_reason in _in_doubt(lines).items():
        if lines.options.doubtful == "drop":
            lines.set_aside(has_reason, reason)
        elif lines.options.doubtful == "keep":
            lines.options.note(f"Kept as data ({reason}): {both_ends(lines.names[has_reason], 4)}")
            lines.reasons[has_reason] = ""


def _doubts(samples: Lines, variables: Lines) -> list[str]:
    """All doubtful lines at once, and the samples that are left, so that one answer settles them."""
    found = []
    for lines in (samples, variables):
        for reason, has_reason in _in_doubt(lines).items():
            names = [repr(name) for name in lines.names[has_reason]]
            subject = f"{lines.kind}s {', '.join(names)} are" if names[1:] else f"{lines.kind} {names[0]} is"
            found.append(f"{subject} in doubt: {reason}.")
    if not found:
        return []
    found.append(f"Set each aside with {option('annotations')}, or keep it with {option('measurements')}.")
    found.append(f"To answer for all the rest at once, give keep or drop to {option('doubtful')}.")
    if not len(sure := samples.names[samples.is_data & (samples.reasons == "")]):
        found += ["If the file describes one sample, join a column from each sample's file.", long_advice()]
    elif len(sure) < len(samples.data):
        found.append(f"The other samples are {both_ends(sure)}.")
    elif (variables.reasons[variables.data] == "").sum() <= FEW_MEASURES:
        found.append(long_advice())
    return found
