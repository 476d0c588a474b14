"""Turn delimited text, which may be compressed, into a grid of cells."""

import bz2
import csv
import gzip
import json
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import IO, Any

from corrgraph import _memory
from corrgraph._progress import tracked
from corrgraph.io import needs
from corrgraph.io.grid import CELL_BREAK, Grid, make_grid
from corrgraph.io.names import some
from corrgraph.io.options import Options, option

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 4_000_000
# The rest is judged from this many bytes on. The very start may compress far better, as rows of zeros do.
_TYPICAL = 16 * _CHUNK
_HEAD, _LEAST_ROWS = 4_000_000, 30  # bytes and lines of an excerpt: enough to compare the columns by


def _expanded(raw: IO[bytes], path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return _OPENERS.get(path.suffix.lower(), lambda file: file)(raw)
    archive = zipfile.ZipFile(raw)
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if len(names) != 1:
        raise ValueError(f"it should hold one file, but holds {len(names):,}: {some(names)}. Unpack it.")
    needs.require_room(path, needs.PER_TEXT_BYTE * archive.getinfo(names[0]).file_size)
    return archive.open(names[0])


def _whole(file: IO[bytes], raw: IO[bytes], path: Path) -> bytes:
    """Expand the file piece by piece, and stop as soon as the table in it would not fit."""
    chunks, needed = [], 0
    while chunk := file.read(_CHUNK):
        chunks.append(chunk)
        start = chunk[: len(chunk) // 16]
        n_cells = 16 * (max(map(start.count, b"\t;,| ")) + start.count(b"\n"))
        needed += needs.PER_TEXT_BYTE * len(chunk) + needs.PER_TEXT_CELL * n_cells
        if len(chunks) * _CHUNK >= _TYPICAL or needed > _memory.available_memory():
            share_read = raw.tell() / path.stat().st_size if path.is_file() else 1  # a pipe has no size
            needs.require_room(path, needed / share_read)
    return b"".join(chunks)


def _ends(file: IO[bytes]) -> tuple[bytes, int, bytes]:
    """The first lines, the number of those that follow, and the last lines. The rest is never held."""
    head, size = list[bytes](), 0
    while (size < _HEAD or len(head) < _LEAST_ROWS) and (line := file.readline()):
        head.append(line)
        size += len(line) * (line[:1] not in b"!#")  # GEO's preamble may itself be large
    tail_size = max(_HEAD // 4, _LEAST_ROWS // 2 * len(head[-1]) if head else 0)
    n_lines, earlier, last = 0, b"", b""
    while chunk := file.read(tail_size):
        n_lines += earlier.count(b"\n")
        earlier, last = last, chunk
    if not n_lines:
        return b"".join(head), 0, earlier + last
    return b"".join(head), n_lines + 1, (earlier + last).partition(b"\n")[2]


def _decoded(content: bytes, options: Options) -> str:
    try:
        # The standard library's one test of UTF-8, -16 and -32 is that of its JSON reader.
        return content.decode(options.encoding or json.detect_encoding(content)).removeprefix("\ufeff")
    except UnicodeError as error:
        if options.encoding is not None:
            raise ValueError(f"it is not {options.encoding} text ({error}).") from None
    options.note(f"Read the text as Windows-1252. If the names look wrong, give {option('encoding')}.")
    return content.decode("cp1252", errors="replace")


def read_lines(path: Path, options: Options, is_excerpt: bool = False) -> list[str]:
    """The lines of a text file. Those that an excerpt skips are empty."""
    with path.open("rb") as raw, _expanded(raw, path) as file:
        if is_excerpt:
            head, options.n_unread, tail = _ends(file)
            *first, rest = _decoded(head + tail, options).split("\n", head.count(b"\n"))
            text = "\n".join([*first, "\n" * options.n_unread + rest])
        else:
            text = _decoded(_whole(file, raw, path), options)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(
            f"line {line} holds NUL bytes, so it is not a text table. "
            "Other formats are known by their suffix: .xlsx, .xls, .ods, .parquet, .npy, .h5ad, .h5, .mtx, "
            ".biom, .dta, .sav, .mat, .rds, .rda, and .gz, .bz2, .xz or .zip for compressed text."
        )
    if re.match(r"\s*<(\?xml|!doctype|html|table)", text, re.IGNORECASE):
        raise ValueError("it is a web page or XML, not a table. Open it in a spreadsheet and save it as CSV.")
    if re.match(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:', text):
        raise ValueError("it is JSON, not a table. Save it as CSV, or name it .biom if it is a BIOM table.")
    # str.splitlines would also break at form feeds and the like, which may stand inside a cell.
    return (text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text).split("\n")


def _n_cuts(line: str, separator: str) -> int:
    return len(line.split()) - 1 if separator == " " else line.count(separator)


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the most lines into equally many cells."""
    filled = [line for line in lines if line and not line.isspace()]
    sample = [re.sub(r'"[^"]*"', "x", line) for line in filled[:30] + filled[30:][-30:]]

    def agreeing_lines(separator: str) -> float:
        # Spaces also occur inside names and dates, so they must win by far.
        cuts = (_n_cuts(line, separator) for line in sample)
        return max(Counter(filter(None, cuts)).values(), default=0) / (2 if separator == " " else 1)

    return max("\t;,| ", key=agreeing_lines)


def split_lines(lines: list[str], separator: str, start: int = 0) -> Iterator[tuple[int, str]]:
    """The rows as `make_grid` takes them, for `lines` that follow `start` others in their file."""
    spaced = [line.replace("\t", " ").strip() for line in lines] if separator == " " else lines
    rest = iter(tracked(spaced, "Splitting the rows"))
    for number, line in enumerate(rest, start + 1):  # a row with line breaks in a cell counts once
        line = line.removeprefix("# ")  # as numpy.savetxt starts its header
        if '"' not in line and separator != " ":
            yield number, line.replace(separator, CELL_BREAK)
            continue
        ahead = (text + "\n" for text in chain([line], rest))  # a quoted cell may go on below
        try:
            cells = next(reader := csv.reader(ahead, delimiter=separator, skipinitialspace=True))
            least = max(len(cells) - 1, 1)
            if reader.line_num > 1 and any("\n" in cell and cell.count(separator) >= least for cell in cells):
                raise csv.Error("the cell takes in the rows below")
        except csv.Error as error:
            raise ValueError(f"row {number} seems to have an unclosed quote ({error}).") from None
        yield number, CELL_BREAK.join(cells)


def text_grid(lines: list[str], options: Options, start: int = 0) -> Grid:
    separator = find_separator(lines)
    usual = next((_n_cuts(line, separator) for line in lines[::-1] if line.strip() and line[0] != "#"), 0)
    top = next((k for k, line in enumerate(lines) if line and line[0] != "#"), 0)
    # A comment is a row only if it fits the table, as a header may, or a row that is named "# reads".
    for k in [k for k, line in enumerate(lines) if line.startswith("# " if k > top else "#")]:
        if not 0 <= usual - _n_cuts(lines[k].lstrip("# "), separator) <= (k < top):
            lines[k] = ""
    grid = make_grid(split_lines(lines, separator, start), options.decimal, separator)
    return replace(grid.with_gaps(options.missing), ends_mid_line=bool(lines[-1].strip()))
