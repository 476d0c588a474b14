"""Show on a terminal how far the reading of a large file has got."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")
LARGE = 10_000_000  # bytes; compressed text of this size takes about a second (benchmarks/reading.py)
_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def showing_progress(path: Path) -> Iterator[None]:
    """Show a clock for the whole reading, and below it a bar for each step that is `tracked`."""
    if path.stat().st_size < LARGE or not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    from rich import console, progress

    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as display:
        display.add_task("Reading the file", total=None)
        token = _display.set(display)
        try:
            yield
        finally:
            _display.reset(token)


def tracked(items: Iterable[T], step: str) -> Iterable[T]:
    display = _display.get()
    return items if display is None else display.track(items, description=f"  {step}")
