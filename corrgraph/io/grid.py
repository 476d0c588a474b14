"""A file's cells as typed, and the numbers they spell.

The cells lie in one flat Arrow array, so the cost is the same for a wide table as for a tall one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Kinds of cell. NEAR_NUMBER is surely meant as a number but has no safe value: "<0.1", "(12.5)".
BLANK, MISSING, NUMBER, NEAR_NUMBER, WORD = range(5)

MISSING_TEXT = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "<NA>", "NULL", "null"]
# These are gaps among numbers only: "none" is a fair treatment, and "-" a strand.
_MISSING_NUMBER = [*MISSING_TEXT, "n.a.", "-nan", "none", "missing", ".", "-", "--", "\u2013", "\u2014", "?"]
_NEAR_NUMBER = r"^[<>≤≥~(\p{Sc}\p{Pd}\x{2212}+ ]*\p{Nd}+([.,' ]\p{Nd}{3})*([.,]\p{Nd}+)?[-)*%\p{Sc} ]*$"
_PLAIN_NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
_SPACERS = r"' \x{a0}\x{202f}\x{2009}\x{2019}"
_MAX_PADDING = 50_000_000
_CHUNK = 100_000  # cells held as Python strings at a time


@dataclass(frozen=True)
class Grid:
    """Rows of text, padded with blanks to one width."""

    text: pa.Array
    kinds: np.ndarray
    values: np.ndarray  # NaN where the cell is no number
    row_numbers: np.ndarray  # as the user's editor or spreadsheet counts them
    widths: np.ndarray  # before padding
    decimal: str

    def cells(self, rows: Any, columns: Any) -> list[str]:
        """The text along part of one row or of one column."""
        positions = np.asarray(rows, np.int64) * self.kinds.shape[1] + np.asarray(columns, np.int64)
        return self.text.take(np.atleast_1d(positions)).to_pylist()

    def annotation(self, rows: Any, columns: Any) -> np.ndarray:
        """Part of a row or column, as numbers if that loses nothing and otherwise as text."""
        text, kinds = self.cells(rows, columns), self.kinds[rows, columns]
        is_code = any(cell.isdigit() and (len(cell) > 15 or cell[0] == "0" != cell) for cell in text)
        if is_code or kinds.max(initial=BLANK) != NUMBER:
            return np.array([None if cell in MISSING_TEXT else cell for cell in text], object)
        values = self.values[rows, columns]
        return values.astype(np.int64) if all(map(str.isdigit, text)) else values

    def annotations(self, rows: np.ndarray, columns: np.ndarray, names: Iterable[str]) -> pd.DataFrame:
        """The given columns as a table of text and numbers."""
        table = {name: self.annotation(rows, column) for name, column in zip(names, columns, strict=True)}
        return pd.DataFrame(table, index=range(len(rows)))

    def require_numbers(self, rows: np.ndarray, columns: np.ndarray, header: int | None, advice: str) -> None:
        """Refuse a block that holds anything but numbers and gaps, naming the first such cell."""
        strays = self.kinds[np.ix_(rows, columns)] > NUMBER
        if not strays.any():
            return
        down, across = np.unravel_index(strays.argmax(), strays.shape)
        row, column = rows[down], columns[across]
        name = "" if header is None else f" ({self.cells(header, column)[0]!r:.60})"
        others = f" (the first of {strays.sum():,} such cells)" if strays.sum() > 1 else ""
        raise ValueError(
            f"{self.cells(row, column)[0]!r:.60} in row {self.row_numbers[row]}, column {column + 1}{name} "
            f"is not a number{others}. Correct it or leave it empty{advice}."
        )


def make_grid(rows: Iterable[tuple[int, Sequence[str]]], decimal: str | None, separator: str = "") -> Grid:
    """Build a grid from (row number, cells) pairs, leaving out the empty rows."""
    numbers, lengths, chunks = [], [], []
    pending: list[str] = []
    for number, cells in rows:
        if any(map(str.strip, cells)):
            numbers.append(number)
            lengths.append(len(cells))
            pending += cells
        if len(pending) > _CHUNK:
            chunks.append(pa.array(pending, pa.large_string()))
            pending.clear()
    if not numbers:
        raise ValueError("there is no data in it.")
    text = pa.concat_arrays([*chunks, pa.array([*pending, ""], pa.large_string())])
    chunks.clear()
    widths = np.array(lengths)
    width, blank = widths.max(), len(text) - 1
    if (width - widths).sum() > _MAX_PADDING:
        raise ValueError(f"row {numbers[widths.argmax()]} has {width:,} cells, far more than the others.")
    if widths.min() < width:
        positions = np.full((len(widths), width), blank)
        positions[np.arange(width) < widths[:, None]] = np.arange(blank)
        text = text.take(positions.ravel())
    text = pc.utf8_trim_whitespace(text[: len(widths) * width])
    return parse_grid(text, np.array(numbers), widths, decimal, separator)


def parse_grid(
    text: pa.Array, row_numbers: np.ndarray, widths: np.ndarray, decimal: str | None, separator: str = ""
) -> Grid:
    """Find the kind and value of each cell of `text`, which runs row by row."""
    shape = len(widths), widths.max()
    plain = _matches(text, _PLAIN_NUMBER)
    decimal = decimal or _decimal_mark(text, plain, row_numbers, separator)
    if decimal == ",":
        plain &= ~_matches(text, r"\.")
    kinds = np.full(len(text), NUMBER, np.int8)
    values = np.full(len(text), np.nan)
    values[plain] = text.filter(plain).cast(pa.float64()).to_numpy()

    rest = text.filter(~plain)
    rest_kinds = np.where(_matches(rest, _NEAR_NUMBER), NEAR_NUMBER, WORD).astype(np.int8)
    gaps = pa.array([word.lower() for word in _MISSING_NUMBER], rest.type)
    rest_kinds[np.asarray(pc.is_in(pc.ascii_lower(rest), gaps))] = MISSING
    rest_kinds[np.asarray(pc.equal(rest, ""))] = BLANK
    rest_kinds[_matches(rest, _number_pattern("." if decimal == "," else ","))] = NEAR_NUMBER
    rest_kinds[_matches(rest, _number_pattern(decimal))] = NUMBER
    kinds[~plain] = rest_kinds
    values[~plain & (kinds == NUMBER)] = _formatted_values(rest.filter(rest_kinds == NUMBER), decimal)
    return Grid(text, kinds.reshape(shape), values.reshape(shape), row_numbers, widths, decimal)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(text, pattern))


def _number_pattern(decimal: str) -> str:
    """Numbers as spreadsheets show them: with thousands marks, a currency or a percent sign."""
    thousands = "." if decimal == "," else ","
    whole = rf"([1-9]\d?\d?([{thousands}{_SPACERS}]\d\d\d)+|\d+)"
    digits = rf"({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+\x{{2212}}]?\d+)?"
    return rf"^[-+\x{{2212}}]?\p{{Sc}}?{digits}([ \x{{a0}}]?[%\p{{Sc}}])?$"


def _formatted_values(text: pa.Array, decimal: str) -> np.ndarray:
    bare = pc.replace_substring(text, "\u2212", "-")
    bare = pc.replace_substring_regex(bare, rf"[^-+\deE{decimal}]", "")
    values = pc.replace_substring(bare, ",", ".").cast(pa.float64()).to_numpy()
    return np.where(pc.ends_with(text, "%"), values / 100, values)


def _decimal_mark(text: pa.Array, plain: np.ndarray, row_numbers: np.ndarray, separator: str) -> str:
    """The mark that most numbers need. Cells like 1,234 fit either, and decide nothing."""
    if separator != ";" and not _matches(text.filter(~plain), r"\d,\d|\d\.\d{3}\.\d{3}").any():
        return "."
    point, comma = (_matches(text, _number_pattern(mark)) for mark in ".,")
    votes = (comma.astype(np.int8) - point).reshape(len(row_numbers), -1)
    if lead := votes[1:, 1:].sum() or votes.sum():  # names in the first row and column only break a tie
        return "," if lead > 0 else "."
    marked = _matches(text, "[.,]")
    doubtful = (point & marked).reshape(len(row_numbers), -1)
    if separator == "," or not doubtful.any():
        return "."
    first = int(doubtful.argmax())
    cell = text[first].as_py()
    whole = (point & ~marked).reshape(doubtful.shape)
    if not whole[1:, doubtful.any(axis=0)].any():
        # Three digits after the mark in every cell is a fixed format. Counts would have some below 1000.
        return "," if "," in cell else "."
    row, column = divmod(first, doubtful.shape[1])
    raise ValueError(
        f"{cell!r} in row {row_numbers[row]}, column {column + 1} may have a decimal or a thousands mark. "
        'Name the decimal mark with decimal="." or decimal="," (--decimal on the command line).'
    )
