"""The bytes of a text file, which may be compressed and may expand past the memory."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from corrgraph import _memory
from corrgraph.io import sizes
from corrgraph.io.names import some

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 4_000_000
# The rest is judged from this many bytes on. The very start may compress far better, as rows of zeros do.
_TYPICAL = 16 * _CHUNK
_HEAD, _LEAST_ROWS = 4_000_000, 30  # bytes and lines of an excerpt: enough to compare the columns by


@contextmanager
def _expanding(raw: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    suffix = path.suffix.lower()
    if suffix != ".zip":
        with _OPENERS.get(suffix, lambda file: file)(raw) as file:
            yield file
        return
    with zipfile.ZipFile(raw) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise ValueError(f"it should hold one file, but holds {len(names):,}: {some(names)}. Unpack it.")
        sizes.require_room(path, sizes.PER_TEXT_BYTE * archive.getinfo(names[0]).file_size)
        with archive.open(names[0]) as file:
            yield file


def read_bytes(path: Path) -> bytes:
    """Expand the file piece by piece, and stop as soon as the table in it would not fit."""
    chunks, needed = [], 0
    with path.open("rb") as raw, _expanding(raw, path) as file:
        while chunk := file.read(_CHUNK):
            chunks.append(chunk)
            n_cells = max(map(chunk.count, b"\t;,| ")) + chunk.count(b"\n")
            needed += sizes.PER_TEXT_BYTE * len(chunk) + sizes.PER_TEXT_CELL * n_cells
            if len(chunks) * _CHUNK >= _TYPICAL or needed > _memory.available_memory():
                share_read = raw.tell() / path.stat().st_size if path.is_file() else 1  # a pipe has no size
                sizes.require_room(path, needed / share_read)
    return b"".join(chunks)


def read_ends(path: Path) -> tuple[bytes, int, bytes]:
    """The first lines, the number of those that follow, and the last lines. The rest is never held."""
    with path.open("rb") as raw, _expanding(raw, path) as file:
        head, size = list[bytes](), 0
        while (size < _HEAD or len(head) < _LEAST_ROWS) and (line := file.readline()):
            head.append(line)
            size += len(line) * (line[:1] not in b"!#")  # GEO's preamble may itself be large
        tail_size = max(_HEAD // 4, _LEAST_ROWS // 2 * len(head[-1]) if head else 0)
        n_lines, earlier, last = 0, b"", b""
        while chunk := file.read(tail_size):
            n_lines += earlier.count(b"\n")
            earlier, last = last, chunk
    if n_lines:
        n_lines, earlier = n_lines + 1, (earlier + last).partition(b"\n")[2]
        return b"".join(head), n_lines, earlier
    return b"".join(head), 0, earlier + last
