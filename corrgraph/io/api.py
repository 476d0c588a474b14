"""The public readers."""

import errno
import logging
import os
import re
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from corrgraph._progress import waiting
from corrgraph.io import frames, matrices
from corrgraph.io.excel import read_workbook
from corrgraph.io.grid import Grid
from corrgraph.io.layout import Layout, find_layout
from corrgraph.io.long import long_contents
from corrgraph.io.names import both_ends, some
from corrgraph.io.options import Options, option
from corrgraph.io.result import Contents, Reading, UnknownColumn, assemble
from corrgraph.io.sample_sheet import sample_table
from corrgraph.io.wide import wide_contents

Reader = Callable[[Path, Options], Any]
_READERS: dict[str, Reader] = {
    r"\.(xls[xmb]?|ods)": read_workbook,
    r"\.(dta|z?sav|mat|rds|rda|rdata)": frames.read_workspace,
    r"\.(parquet|pq)": frames.read_parquet,
    r"\.npy": frames.read_npy,
    r"\.h5ad": matrices.read_h5ad,
    r"\.biom": matrices.read_biom,
    r"\.h5": matrices.read_tenx_hdf5,
    r"\.mtx(\.gz)?": matrices.read_tenx_folder,
}

logger = logging.getLogger("corrgraph.io")


def read_file(
    path: str | os.PathLike[str],
    variables: str = "auto",
    labels: str | None = None,
    *,
    annotations: str | Sequence[str] = (),
    measurements: str | Sequence[str] = (),
    missing: str | Sequence[str] = (),
    values: str | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    doubtful: str = "ask",
) -> Reading:
    """Read a file's matrix and annotations, with an account of how it was read. Logs nothing.

    Parameters
    ----------
    path : path
        Delimited text, GCT or a GEO series matrix (each may be compressed), an Excel workbook,
        Parquet, ``.npy``, ``.h5ad``, BIOM, 10x output as a folder or ``.h5``, or a file of Stata, SPSS,
        MATLAB or R.
    variables : {"auto", "rows", "columns"}
        Where the file has its variables. ``"auto"`` refuses a table that could be read either way.
    labels : str, optional
        The variable annotation to take the names from, such as a column of gene symbols.
        In a long table, the column that names the variables.
    annotations : str or list of str, optional
        Columns or rows that are no measurements although they hold numbers, such as an age.
        They go to the annotation tables. Names that are annotations anyway may be listed too.
    measurements : str or list of str, optional
        Columns or rows that are data although they look like totals or annotations.
    missing : str or list of str, optional
        Further codes for a gap in a table, such as ``"ND"`` or ``"-200"``.
    values : str, optional
        The measurement, where the file has several: a column of a long table, a name in a header of two
        rows, a family of columns such as MaxQuant's ``"iBAQ"``, or a rank such as ``"genus"``.
    sheet : str, optional
        The Excel sheet. The default is the first that holds a sizeable table. In a file of R or MATLAB,
        the table, unless one has twice as many numbers as any other.
    layer : str, optional
        The layer of an ``.h5ad`` file to read in place of ``X``.
    decimal : {".", ","}, optional
        The decimal mark, for a file whose numbers leave it open.
    encoding : str, optional
        That of a text or SPSS file, such as ``"shift_jis"``. UTF-8, UTF-16 and Windows-1252 need none.
    date_format : str, optional
        How dates are spelled, such as ``"%d/%m/%Y"``, for a file whose dates leave it open.
    doubtful : {"ask", "keep", "drop"}
        One answer for all the rows and columns in doubt that `annotations` and `measurements` leave out.
        Those that are dropped become annotations.

    Returns
    -------
    Reading

    Raises
    ------
    ValueError
        If the file is damaged or ambiguous. The message names the cause.
    OSError
        If it does not exist or may not be opened.
    MemoryError
        At once, if it is too large for the memory that is free.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "mice.csv")
    >>> _ = path.write_text("mouse,age,TP53,MYC\\nm1,12,0.5,1.5\\nm2,30,0.7,1.1\\n")
    >>> print(read_file(path, annotations="age").account)
    Read mice.csv as 2 samples by 2 variables.
      Variables are in the file's columns, because the row labels are headed 'mouse'.
      Samples: m1, m2
      Variables: TP53, MYC
      Set aside as sample annotations (you said so): age
    """
    names = annotations, measurements, missing
    spelling = decimal, encoding, date_format
    return read_with(path, Options(variables, labels, *names, values, sheet, layer, *spelling, doubtful))


def read_with(path: str | os.PathLike[str], options: Options) -> Reading:
    """As `read_file`, for callers that also set the options that users do not."""
    with opening(path, options) as file:
        return assemble(_contents(file, options), file.name, options)


def read_matrix(
    path: str | os.PathLike[str], variables: str = "auto", labels: str | None = None, **options: Any
) -> pd.DataFrame:
    """Read a file as a numeric table of samples by variables.

    How the file was read and what was set aside is logged as a warning of the ``corrgraph.io``
    logger, which Python shows by default, and kept in the result's ``attrs["reading"]``.

    Parameters
    ----------
    path, variables, labels, **options
        As for :func:`read_file`.

    Returns
    -------
    pandas.DataFrame
        Floats, with NaN for missing values and the variables' names as text.
        A sparse file gives sparse columns.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "genes.csv")
    >>> _ = path.write_text("gene;a;b\\nSEPT2;1,5;2\\nNA;3;n/a\\n")
    >>> read_matrix(path)
       SEPT2   NA
    a    1.5  3.0
    b    2.0  NaN
    """
    reading = read_file(path, variables, labels, **options)
    logger.warning("%s", reading.account)
    return reading.matrix


def read_annotations(
    path: str | os.PathLike[str], variables: str = "auto", labels: str | None = None, **options: Any
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read what a file says about its samples and its variables.

    Parameters
    ----------
    path, variables, labels, **options
        As for :func:`read_file`, which gives these tables and the matrix in one pass.

    Returns
    -------
    samples, variables : pandas.DataFrame
        Indexed like the rows and the columns of :func:`read_matrix`'s result.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "probes.csv")
    >>> _ = path.write_text("probe,symbol,a,b\\np1,TP53,1.5,2\\np2,MYC,3,1\\n")
    >>> samples, variables = read_annotations(path)
    >>> variables["symbol"].tolist()
    ['TP53', 'MYC']
    """
    reading = read_file(path, variables, labels, **options)
    return reading.sample_annotations, reading.variable_annotations


def read_sample_sheet(
    path: str | os.PathLike[str],
    *,
    missing: str | Sequence[str] = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
) -> pd.DataFrame:
    """Read a table of text, numbers and dates with a header and one row a sample.

    Parameters
    ----------
    path : path
        Delimited text, an Excel workbook, Parquet, or a file of Stata, SPSS or R.
    missing, sheet, decimal, encoding, date_format
        As for :func:`read_file`.

    Returns
    -------
    pandas.DataFrame
        Indexed by sample name, read as :func:`read_matrix` reads it. ``attrs["reading"]`` says
        what was left out.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "samples.csv")
    >>> _ = path.write_text("sample,age,diet\\n007,12,fat\\n008,30,none\\n")
    >>> read_sample_sheet(path).loc["008"].tolist()
    [np.int64(30), 'none']
    """
    options = Options(
        missing=missing, sheet=sheet, decimal=decimal, encoding=encoding, date_format=date_format
    )
    with opening(path, options) as file:
        if not isinstance(layout := _read(file, options, has_header=True), Layout):
            raise ValueError("it holds a matrix, not a table with a row for each sample.")
        table = sample_table(layout, options)
    summary = f"Read {file.name} as {len(table):,} samples with {some(table.columns, 8)}"
    table.attrs["reading"] = "\n  ".join([summary, f"Samples: {both_ends(table.index)}", *options.notes])
    return table


def reader_of(file: Path) -> Reader:
    """The function that reads the file, by its suffix. Many programs give the name .xls or .mat to text."""
    if file.is_dir():
        return matrices.read_tenx_folder
    if file.suffix.lower() in (".xls", ".xlsx", ".mat"):
        with file.open("rb") as opened:
            if re.fullmatch(rb"(?!PK\x03)[^\0]*|\xff\xfe.*", opened.read(256), re.DOTALL):
                return matrices.read_text
    known = (reader for suffix, reader in _READERS.items() if re.search(f"{suffix}$", file.name.lower()))
    return next(known, matrices.read_text)


def _read(file: Path, options: Options, has_header: bool = False) -> Any:
    """The `Layout` of a table, or else finished `Contents` or a bare array."""
    reader = reader_of(file)
    with nullcontext() if reader in (read_workbook, matrices.read_text) else waiting("Opening the file"):
        source = reader(file, options)
    if isinstance(source, pa.Table):
        return frames.frame_layout(source, options)
    return find_layout(source, options, has_header) if isinstance(source, Grid) else source


def _contents(file: Path, options: Options) -> Contents:
    source = _read(file, options)
    if isinstance(source, Layout):
        return long_contents(source, options) or wide_contents(source, options, file.suffix.lower())
    if not isinstance(source, Contents):
        values = source.T if options.variables == "rows" else source
        samples, variables = (pd.DataFrame(index=range(size)) for size in values.shape)
        why = "the rows have no labels" if options.variables == "auto" else options.why_variables
        source = Contents(values, samples, variables, options.variables.replace("auto", "columns"), why)
    if options.variables not in ("auto", source.layout):
        raise ValueError(f"this format has its variables in {source.layout}, not in {options.variables}.")
    if options.values is not None:
        raise ValueError(f"this format has one measurement, so leave out {option('values')}.")
    return source


@contextmanager
def opening(path: str | os.PathLike[str], options: Options) -> Iterator[Path]:
    """Check the options against the file, and put its name before whatever goes wrong in reading it."""
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(file))
    try:
        if options.sheet is not None and reader_of(file) not in (read_workbook, frames.read_workspace):
            raise ValueError("only Excel workbooks have sheets, and files of R and MATLAB tables.")
        if options.layer is not None and reader_of(file) is not matrices.read_h5ad:
            raise ValueError("only .h5ad files have layers.")
        # Cells may be infinite, and the statistics of an empty or constant line are gaps.
        with np.errstate(invalid="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            yield file
    except (MemoryError, PermissionError, UnknownColumn):
        raise
    except Exception as error:  # each library has its own classes of error for a damaged file
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        # The innermost frame tells our refusals from a library's ValueError.
        is_ours = type(error) is ValueError and frame.f_globals["__name__"].startswith("corrgraph.")
        cause = error if is_ours else f"it may be damaged or of another format ({error})."
        choices = [note for note in options.notes if option("sheet") in note]  # it may be the wrong one
        raise ValueError("\n".join([f"Cannot read {file.name}: {cause}", *choices])) from error
