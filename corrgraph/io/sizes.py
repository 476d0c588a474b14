"""Refuse a file that cannot fit in memory, before it is read.

The factors are peak memory measured on tables of counts and of rounded and full-precision numbers.
"""

import zipfile
from pathlib import Path

from pandas.io.common import get_handle, infer_compression

from corrgraph._memory import require_memory

HEAD = 4_000_000  # bytes of text from which the rest is judged
PER_TEXT_BYTE, PER_TEXT_CELL, PER_WORKBOOK_BYTE, PER_PARQUET_CELL, PER_SPARSE_ENTRY = 4, 60, 6, 170, 45


def require_room(path: Path, n_bytes: float) -> None:
    require_memory(n_bytes, f"Reading {path.name}")


def require_room_for_text(path: Path) -> None:
    if not path.is_file():  # a pipe can be read only once
        return
    compression = infer_compression(str(path), "infer")
    with path.open("rb") as raw, get_handle(raw, "rb", compression=compression, is_text=False) as file:
        head = file.handle.read(HEAD)
        heads = path.stat().st_size / raw.tell() if len(head) == HEAD else 1
    cells = max(map(head.count, b"\t;,| ")) + head.count(b"\n")
    require_room(path, heads * (PER_TEXT_BYTE * len(head) + PER_TEXT_CELL * cells))


def require_room_for_workbook(path: Path) -> None:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = max((member.file_size for member in archive.infolist()), default=0)
    require_room(path, PER_WORKBOOK_BYTE * size)


def require_room_for_h5ad(path: Path) -> None:
    import h5py

    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda name, item: sizes.append(getattr(item, "nbytes", 0)))
    require_room(path, sum(sizes) + 2 * max(sizes, default=0))  # the matrix is copied into columns
