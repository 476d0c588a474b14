"""Turn a sheet of a workbook into a grid of cells."""

import io
import re
import zipfile
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from corrgraph._progress import tracked, waiting
from corrgraph.io import needs
from corrgraph.io.grid import CELL_BREAK, Grid, make_grid, spelled
from corrgraph.io.layout import first_sizeable
from corrgraph.io.names import some
from corrgraph.io.options import Options, option

_LONGEST_GAP = 50  # empty rows or columns that stay where they are
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')
_ADDRESS = re.compile(rb'(<(?:\w+:)?(?:c|row) (?:[^>]* )?r=")([A-Z]*)(\d+)"')
_LETTERS = [bytes(letters) for n in range(4) for letters in product(range(ord("A"), ord("Z") + 1), repeat=n)]
_COLUMN_NUMBERS = {letters: number for number, letters in enumerate(_LETTERS)}


def _closed_up(used: Iterable[int]) -> dict[int, int]:
    old = sorted({0, *used})
    new = np.cumsum(np.minimum(np.diff(old, prepend=0), _LONGEST_GAP))
    return dict(zip(old, new.tolist(), strict=True))


def _may_be_scattered(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """Whether a sheet spans more cells than it has bytes, or does not say what it spans."""
    if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
        return False
    with archive.open(member) as sheet:
        span = _DIMENSION.search(sheet.read(10_000))
    return span is None or _COLUMN_NUMBERS[span[1]] * int(span[2]) > member.file_size


def _gathered(sheet: bytes, path: Path) -> bytes:
    """The sheet with its far cells moved near the rest."""
    addresses = {found.group(2, 3) for found in _ADDRESS.finditer(sheet)}
    columns = _closed_up(_COLUMN_NUMBERS[letters] for letters, _ in addresses)
    rows = _closed_up(int(number) for _, number in addresses)
    needs.require_room(path, needs.PER_SPANNED_CELL * max(rows.values()) * max(columns.values()))
    letters = {_LETTERS[old]: _LETTERS[new] for old, new in columns.items()}
    moved = _ADDRESS.sub(lambda found: b'%s%s%d"' % (found[1], letters[found[2]], rows[int(found[3])]), sheet)
    return _DIMENSION.sub(b'<dimension ref="A1"', moved)


def _workbook(path: Path) -> io.BytesIO:
    """The file, made safe for calamine, which holds every cell up to the last: a space in row 1,048,576."""
    if not zipfile.is_zipfile(path):
        needs.require_room(path, needs.PER_WORKBOOK_BYTE * path.stat().st_size)
        return io.BytesIO(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        needs.require_room(path, needs.PER_WORKBOOK_BYTE * max(member.file_size for member in members))
        scattered = [member for member in members if _may_be_scattered(archive, member)]
        if not scattered:
            return io.BytesIO(path.read_bytes())
        needs.require_room(path, 2 * sum(member.file_size for member in members))
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as gathered:
            for member in members:
                content = archive.read(member)
                gathered.writestr(
                    member.filename, _gathered(content, path) if member in scattered else content
                )
    return io.BytesIO(copy.getvalue())


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return spelled(cell)
    text = str(getattr(cell, "value", cell))  # an error such as #DIV/0! has its text in .value
    return text.replace(CELL_BREAK, "")


def read_workbook(path: Path, options: Options) -> Grid:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    has_merges = path.suffix.lower() != ".ods"  # calamine does not read those of OpenDocument
    with waiting("Opening the workbook"), CalamineWorkbook.from_filelike(_workbook(path)) as book:
        names = [
            entry.name
            for entry in book.sheets_metadata
            if entry.typ == SheetTypeEnum.WorkSheet and entry.visible == SheetVisibleEnum.Visible
        ]
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise ValueError(f"there is no sheet {options.sheet!r}. Its sheets are {some(names, 12)}.")
        names = names if options.sheet is None else [options.sheet]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=has_merges) for name in names]
    sizes = [sheet.height * max(sheet.width - 1, 0) for sheet in sheets]
    chosen = sheets[first := first_sizeable(sizes)]
    if 2 * sizes[first] < max(sizes):  # it may be an index or a list of the samples
        largest = f"{names[np.argmax(sizes)]!r} is far larger than {chosen.name!r} before it"
        raise ValueError(f"its sheet {largest}. Choose one with {option('sheet')}: {some(names, 12)}.")
    if len(sheets) > 1:
        others = some([name for name in names if name != chosen.name])
        options.note(f"Took sheet {chosen.name!r} and left {others}; choose with {option('sheet')}.")
    rows: list[list[Any]] = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    for (top, left), (bottom, right) in chosen.merged_cell_ranges if has_merges else []:
        # A title or a footnote is alone in its row, and stays one cell.
        if top < len(rows) and left < len(rows[top]) and sum(cell != "" for cell in rows[top]) > 1:
            for row in rows[top : bottom + 1]:
                row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    has_fractions = any(isinstance(cell, float) and not cell.is_integer() for row in rows for cell in row)
    decimal = "." if has_fractions else options.decimal  # the mark that _text writes
    each: Iterable[list[Any]] = tracked(rows, "Reading the cells")
    joined = (CELL_BREAK.join(map(_text, row)) for row in each)
    return make_grid(enumerate(joined, 1), decimal).with_gaps(options.missing)
