"""The files of Stata, SPSS, R and MATLAB, each opened by a library that knows it."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph.io import sizes
from corrgraph.io.extras import library
from corrgraph.io.names import some
from corrgraph.io.options import option


def _spss(path: Path) -> Any:
    return library("pyreadstat", path).read_sav(path)[0]


def _r(path: Path) -> Any:
    rdata = library("rdata", path)
    classes = dict(rdata.conversion.DEFAULT_CLASS_MAP)
    classes["Date"] = lambda days, _: pd.to_datetime(days, unit="D")
    classes["POSIXct"] = lambda seconds, _: pd.to_datetime(seconds, unit="s")
    return rdata.read_rds(path, constructor_dict=classes, default_encoding="utf-8")  # also reads workspaces


def _matlab(path: Path) -> Any:
    import h5py
    from scipy.io import loadmat

    if h5py.is_hdf5(path):  # version 7.3
        sizes.require_room_for_hdf5(path)
        return library("pymatreader", path).read_mat(path)
    return loadmat(path, simplify_cells=True)


# Labelled values stay the numbers that they are: the answers to a questionnaire are data.
_READERS = {
    ".dta": lambda path: pd.read_stata(path, convert_categoricals=False),
    ".sav": _spss,
    ".zsav": _spss,
    ".mat": _matlab,
    ".rds": _r,
    ".rda": _r,
    ".rdata": _r,
}


def is_workspace(path: Path) -> bool:
    """Several programs give the name .mat to text."""
    if path.suffix.lower() != ".mat":
        return path.suffix.lower() in _READERS
    with path.open("rb") as file:
        return b"\0" in file.read(256)


def _labelled(matrix: Any) -> Any:
    """An R matrix, which has its names as xarray's coordinates."""
    rows, columns = (matrix.indexes.get(side) for side in matrix.dims)
    # Without row names the variables would be taken to be in columns, but R has no such custom.
    rows = [str(k + 1) for k in range(len(matrix))] if rows is None else rows
    return pd.DataFrame(matrix.to_numpy(), rows, columns)


def _tables(item: Any, name: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """Each data frame or matrix of numbers in a workspace, list, struct or S4 object, with its path."""
    if isinstance(item, pd.DataFrame):
        yield name, item
    elif getattr(item, "ndim", 0) == 2 and item.dtype.kind in "fiub":
        yield name, _labelled(item) if hasattr(item, "dims") else item
    elif isinstance(item, SimpleNamespace) and {"i", "p", "x", "Dim"} <= vars(item).keys():  # R's dgCMatrix
        matrix = sparse.csc_array((item.x, item.i, item.p), tuple(item.Dim))
        matrix.check_format()
        sizes.require_room(Path(name), sizes.PER_PARQUET_CELL * np.prod(matrix.shape, dtype=float))
        yield name, pd.DataFrame(matrix.toarray(), *item.Dimnames)
    elif isinstance(item, Mapping | SimpleNamespace | list) and id(item) not in seen:
        seen.add(id(item))  # environments refer to each other
        members = vars(item) if isinstance(item, SimpleNamespace) else item
        for key, member in enumerate(members, 1) if isinstance(members, list) else members.items():
            yield from _tables(member, f"{name}.{key}".lstrip("."), seen)


def _n_numbers(table: Any) -> int:
    return int(np.prod((table.select_dtypes("number") if isinstance(table, pd.DataFrame) else table).shape))


def stored_table(path: Path, chosen: str | None, notes: list[str]) -> Any:
    """The data frame or array that is `chosen`, or else the one that has far more numbers than any other."""
    sizes.require_room(path, sizes.PER_WORKBOOK_BYTE * path.stat().st_size)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of each R class that rdata lacks
        tables = dict(_tables(_READERS[path.suffix.lower()](path), "", set()))
    if not tables:
        raise ValueError("it holds no data frame and no matrix of numbers with two dimensions.")
    names = sorted(tables, key=lambda name: -_n_numbers(tables[name]))
    if chosen is not None and chosen not in tables:
        known = f"Its tables are {some(names, 12)}" if any(names) else "It holds only one"
        raise ValueError(f"there is no table {chosen!r}. {known}.")
    if len(names) > 1 and chosen is None:
        if 2 * _n_numbers(tables[names[1]]) > _n_numbers(tables[names[0]]):
            offer = ", ".join(names[:12])
            raise ValueError(f"it holds several tables: {offer}. Choose one with {option('sheet')}.")
        notes.append(
            f"Took the table {names[0]!r} and left {some(names[1:])}; choose with {option('sheet')}."
        )
    return tables[names[0] if chosen is None else chosen]
