"""Plain text for the terminal. Nothing that is printed here is read as markup or as an escape."""

import os
import re
import sys
from collections.abc import Sequence
from typing import TextIO

# Control characters other than a line break, and the marks that reverse the direction of text.
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    shown = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)
    try:
        print(shown.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # after `| head` the files are still wanted
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def say(text: str) -> None:
    _write(text, sys.stdout)


def complain(text: str) -> None:
    _write(text, sys.stderr)


def progress(step: str) -> None:
    """Name the step that is starting, if someone is watching."""
    if sys.stderr.isatty():
        _write(f"{step} ...", sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as aligned text: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join("  " + "  ".join(line) for line in lines)
