"""A file's cells as typed, and the numbers that they spell.

The cells lie in one flat Arrow array, so the cost is the same for a wide table as for a tall one.
"""

import math
import re
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corrgraph._names import told_apart
from corrgraph._progress import tracked
from corrgraph.io.names import some
from corrgraph.io.options import option

# Kinds of cell. NEAR_NUMBER is surely meant as a number but has no safe value: "<0.1", "(12.5)".
BLANK, MISSING, NUMBER, NEAR_NUMBER, WORD = range(5)
CELL_BREAK = "\0"  # stands between cells; a text file that holds one is refused
MOST_NAMED = 20  # words or lines in one message

_MISSING_TEXT = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "<NA>", "NULL", "null"]
# These are gaps among numbers only: "none" is a fair treatment, and "-" a strand.
_MISSING_NUMBER = [*_MISSING_TEXT, "n.a.", "-nan", "none", "missing", ".", "-", "--", "\u2013", "\u2014", "?"]
_MISSING_NUMBER += ["..", ":", "*", "***", "#NULL!", "not available"]  # as offices and SPSS write them
_NEAR_NUMBER = r"^[<>≤≥~(\p{Sc}\p{Pd}\x{2212}+ ]*\p{Nd}+([.,' ]\p{Nd}{3})*([.,]\p{Nd}+)?[-)*%\p{Sc} ]*$"
_PLAIN_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_EITHER_MARK = r"^\s*[-+]?[1-9]\d?\d?[.,]\d\d\d\W*$"  # 1.478 is about one, or over a thousand
_SPACERS = r"' \x{a0}\x{202f}\x{2009}\x{2019}"
_FILLED = re.compile(r"[^\s\0]")
_CHUNK = 100_000  # cells converted at a time, so that no copy of them all is made
_MAX_PADDING = 50_000_000


@dataclass(frozen=True)
class Grid:
    """Rows of cells, padded with blanks to one width."""

    text: pa.Array  # not yet trimmed, and null where the file stored a number as such
    kinds: np.ndarray
    values: np.ndarray  # NaN where the cell is no number
    row_numbers: np.ndarray  # as the user's editor or spreadsheet counts them
    widths: np.ndarray  # before padding
    decimal: str = "."
    separator: str = ""
    ends_mid_line: bool = False
    gap_codes: tuple[str, ...] = tuple(_MISSING_TEXT)

    def cells(self, rows: Any, columns: Any = None) -> list[str]:
        """The text along part of one row or of one column, or along a whole row."""
        width = self.kinds.shape[1]
        columns = np.arange(width) if columns is None else np.asarray(columns, np.int64)
        positions = np.atleast_1d(np.asarray(rows, np.int64) * width + columns)
        text = pc.utf8_trim_whitespace(self.text.take(positions)).to_numpy(zero_copy_only=False)
        is_stored = pd.isna(text)
        text[is_stored] = [spelled(value) for value in self.values.ravel()[positions[is_stored]].tolist()]
        return text.tolist()

    def with_gaps(self, codes: Collection[str]) -> Self:
        """The grid with the cells that spell one of `codes`, or its number, as missing."""
        if not codes:
            return self
        words = pa.array(codes, self.text.type)
        is_gap = np.array(pc.is_in(pc.utf8_trim_whitespace(self.text), words)).reshape(self.kinds.shape)
        is_gap |= np.isin(self.values, parse_numbers(words)[1])
        kinds, values = np.where(is_gap, np.int8(MISSING), self.kinds), np.where(is_gap, np.nan, self.values)
        return replace(self, kinds=kinds, values=values, gap_codes=(*self.gap_codes, *codes))

    def annotation(self, rows: Any, columns: Any) -> np.ndarray:
        """Part of a row or column, as numbers if that loses nothing and otherwise as text."""
        text, kinds = self.cells(rows, columns), self.kinds[rows, columns]
        is_code = any(cell.isdigit() and (len(cell) > 15 or cell[0] == "0" != cell) for cell in text)
        if is_code or kinds.max(initial=BLANK) != NUMBER:
            return np.array([None if cell in self.gap_codes else cell for cell in text], object)
        values = self.values[rows, columns]
        return values.astype(np.int64) if all(map(str.isdigit, text)) else values

    def annotations(self, names: Iterable[str], lines: Iterable[tuple[Any, Any]], index: Any) -> pd.DataFrame:
        """A table of text and numbers, with a column for the rows and columns of each of the `lines`."""
        named = zip(told_apart(names), lines, strict=True)
        return pd.DataFrame({name: self.annotation(*line) for name, line in named}, index)

    def require_numbers(self, rows: Any, columns: Any, header: int | None) -> None:
        if lines := self.stray_words(rows, columns, header):
            raise ValueError("\n".join(lines))

    def stray_words(self, rows: Any, columns: Any, header: int | None, advice: str = "") -> list[str]:
        """The lines of a message about the cells of a block that are neither numbers nor gaps, if any are."""
        if not (strays := part(self.kinds, rows, columns) > NUMBER).any():
            return []
        down, across = np.nonzero(strays)
        row, column = rows[down[0]], columns[across[0]]
        words = [*dict.fromkeys(self.cells(rows[down], columns[across]))]
        name = "" if header is None else f" ({self.cells(header, column)[0]!r:.60})"
        others = f" (the first of {len(down):,} such cells)" if len(down) > 1 else ""
        return [
            f"{words[0]!r:.60} in row {self.row_numbers[row]}, column {column + 1}{name} "
            f"is not a number{others}. Correct it or leave it empty{advice}.",
            f"If it stands for a gap, name it with {option('missing')}: {some(words, MOST_NAMED)}",
        ]


def part(table: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where rising positions cross. Without gaps between them, that is a view and costs nothing."""
    if all(len(own) and own[-1] - own[0] + 1 == len(own) for own in (rows, columns)):
        return table[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return table[np.ix_(rows, columns)]


def spelled(value: float) -> str:
    """A stored number as a spreadsheet would type it."""
    return "" if math.isnan(value) else str(int(value)) if value.is_integer() else repr(value)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(text, pattern))


def make_grid(rows: Iterable[tuple[int, str]], decimal: str | None, separator: str = "") -> Grid:
    """Build a grid from each row's number and its cells joined by `CELL_BREAK`. Empty rows are left out."""
    filled = {number: row for number, row in rows if _FILLED.search(row)}
    if not filled:
        raise ValueError("there is no data in it.")
    row_numbers = np.array(list(filled))
    widths = np.array([row.count(CELL_BREAK) + 1 for row in filled.values()])
    if (padding := widths.max() - widths).sum() > _MAX_PADDING:
        longest = row_numbers[widths.argmax()]
        raise ValueError(f"row {longest} has {widths.max():,} cells, far more than the others.")
    padded = (filled.pop(k) + CELL_BREAK * n for k, n in zip(list(filled), padding.tolist(), strict=True))
    # A Python string for each cell would take most of the time.
    text = pc.split_pattern(pa.array(padded, pa.large_string()), CELL_BREAK).flatten()
    kinds, values, decimal = parse_numbers(text, decimal, separator, row_numbers)
    shape = len(row_numbers), -1
    return Grid(text, kinds.reshape(shape), values.reshape(shape), row_numbers, widths, decimal, separator)


def parse_numbers(
    text: pa.Array, decimal: str | None = ".", separator: str = "", row_numbers: Any = None
) -> tuple[np.ndarray, np.ndarray, str]:
    """The kind and the value of each cell, and the decimal mark. To find that takes the `row_numbers`."""
    values, chunks = np.empty(len(text)), [slice(k, k + _CHUNK) for k in range(0, len(text), _CHUNK)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        jobs = [pool.submit(_convert_plain, text[chunk], values[chunk]) for chunk in chunks]
        for job in tracked(jobs, "Reading the numbers"):
            job.result()
    decimal = decimal or _decimal_mark(text, ~np.isnan(values), separator, row_numbers)
    if decimal == ",":
        values[np.array(pc.match_substring(text, "."))] = np.nan

    places = np.flatnonzero(np.isnan(values))
    rest = pc.utf8_trim_whitespace(text.take(places)).dictionary_encode()
    kinds = np.full(len(text), NUMBER, np.int8)
    words, gaps = rest.dictionary, pa.array([word.lower() for word in _MISSING_NUMBER], text.type)
    is_number = matches(words, _number_pattern(decimal))
    is_near = matches(words, f"{_NEAR_NUMBER}|{_number_pattern('.' if decimal == ',' else ',')}")
    tests = [is_number, matches(words, "^$"), np.array(pc.is_in(pc.ascii_lower(words), gaps)), is_near]
    kinds[places] = np.select(tests, [NUMBER, BLANK, MISSING, NEAR_NUMBER], WORD)[rest.indices]
    numbers = np.full(len(words), np.nan)
    numbers[is_number] = _formatted_values(words.filter(is_number), decimal)
    values[places] = numbers[rest.indices]
    return kinds, values, decimal


def _convert_plain(text: pa.Array, values: np.ndarray) -> None:
    """Fill in the numbers that Arrow can convert as they are, and NaN for the other cells."""
    values[:] = np.nan
    # Most cells hold only digits, a point and a minus. Trying those takes a third of the time of matching.
    n_others = pc.binary_length(pc.ascii_ltrim(text, "0123456789.-")).to_numpy()
    with suppress(pa.ArrowInvalid):  # a date or a dash is among them
        is_likely = (n_others == 0) & (pc.binary_length(text).to_numpy() > 0)
        values[is_likely] = text.filter(is_likely).cast(pa.float64()).to_numpy()
    rest = pc.utf8_trim_whitespace(text.take(places := np.flatnonzero(np.isnan(values))))
    is_plain = matches(rest, _PLAIN_NUMBER)
    values[places[is_plain]] = rest.filter(is_plain).cast(pa.float64()).to_numpy()


def _number_pattern(decimal: str) -> str:
    """Numbers as spreadsheets show them: with thousands marks, a currency or a percent sign."""
    thousands = "." if decimal == "," else ","
    whole = rf"([1-9]\d?\d?([{thousands}{_SPACERS}]\d\d\d)+|\d+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+\x{{2212}}]?\d+)?"
    return rf"^[-+\x{{2212}}]?\p{{Sc}}?{digits}([ \x{{a0}}]?[%\p{{Sc}}])?$"


def _formatted_values(text: pa.Array, decimal: str) -> np.ndarray:
    bare = pc.replace_substring_regex(pc.replace_substring(text, "\u2212", "-"), rf"[^-+\deE{decimal}]", "")
    values = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    return np.where(pc.ends_with(text, "%"), values / 100, values)


def _decimal_mark(text: pa.Array, is_plain: np.ndarray, separator: str, row_numbers: np.ndarray) -> str:
    """The mark that most numbers need. Cells like 1,234 fit either, and decide nothing."""
    if separator != ";" and not matches(text.take(np.flatnonzero(~is_plain)), r"\d,\d|\d(\.\d{3}){2}").any():
        if separator == ",":
            return "."
        pointed = np.flatnonzero(is_plain & pc.match_substring(text, "."))
        if not len(pointed) or not matches(text.take(pointed[-1000:]), _EITHER_MARK).all():
            return "."
    text, shape = pc.utf8_trim_whitespace(text), (len(row_numbers), -1)
    point, comma, marked, zero = (
        matches(text, pattern).reshape(shape) for pattern in [*map(_number_pattern, ".,"), "[.,]", "^0$"]
    )
    votes, doubtful = comma.astype(np.int8) - point, point & marked
    if lead := votes[1:, 1:].sum() or votes.sum():  # names in the first row and column only break a tie
        return "," if lead > 0 else "."
    if separator == "," or not doubtful.any():
        return "."
    cell, (row, column) = text[doubtful.argmax()].as_py(), np.argwhere(doubtful)[0]
    if not (point & ~marked & ~zero)[1:, doubtful[1:].any(axis=0)].any():
        # Three digits after the mark in every cell is a fixed format. Counts would have some below 1000.
        return "," if "," in cell else "."
    raise ValueError(
        f"{cell!r} in row {row_numbers[row]}, column {column + 1} may have a decimal or a thousands mark. "
        f"Name the decimal mark, a point or a comma, with {option('decimal')}."
    )
