"""The public readers."""

import errno
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from corrgraph.io import formats, sources
from corrgraph.io.layout import find_layout
from corrgraph.io.reading import Contents, Reading, UnknownColumn, assemble, some
from corrgraph.io.tables import sample_table, table_contents

logger = logging.getLogger("corrgraph.io")


def read_file(
    path: str | os.PathLike[str],
    variables: str = "auto",
    labels: str | None = None,
    *,
    annotations: str | Sequence[str] = (),
    sheet: str | None = None,
    layer: str | None = None,
    decimal: str | None = None,
) -> Reading:
    """Read a file's matrix and annotations, with an account of how it was read. Logs nothing.

    Parameters
    ----------
    path : path
        Delimited text, GCT or a GEO series matrix (each may be compressed), an Excel workbook,
        Parquet, ``.npy``, ``.h5ad`` or a 10x folder.
    variables : {"auto", "rows", "columns"}
        Where the file has its variables. ``"auto"`` refuses a table that could be read either way.
    labels : str, optional
        The variable annotation to take the names from, such as a column of gene symbols.
    annotations : str or list of str, optional
        Columns or rows that are no measurements although they hold numbers, such as an age.
        They go to the annotation tables. Names that are annotations anyway may be listed too.
    sheet : str, optional
        The Excel sheet. The default is the first that holds a sizeable table.
    layer : str, optional
        The layer of an ``.h5ad`` file to read in place of ``X``.
    decimal : {".", ","}, optional
        The decimal mark, for a file whose numbers leave it open.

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
    >>> path = getfixture("tmp_path") / "mice.csv"
    >>> _ = path.write_text("mouse,age,TP53,MYC\\nm1,12,0.5,1.5\\nm2,30,0.7,1.1\\n")
    >>> print(read_file(path, annotations="age").account)
    Read mice.csv as 2 samples by 2 variables.
      Variables are in the file's columns, because the row labels are headed 'mouse'.
      Samples: m1, m2
      Variables: TP53, MYC
      Set aside as sample annotations (1): age
    """
    if variables not in ("auto", "rows", "columns"):
        raise ValueError(f'variables must be "auto", "rows" or "columns", not {variables!r}.')
    named = [annotations] if isinstance(annotations, str) else list(annotations)
    notes: list[str] = []
    with _opening(path, sheet, layer, decimal) as file:
        contents = _contents(file, variables, labels, named, sheet, layer, decimal, notes)
        if variables not in ("auto", contents.layout):
            raise ValueError(f"this format has its variables in {contents.layout}, not in {variables}.")
        return assemble(contents, file.name, labels, named, notes)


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
    >>> path = getfixture("tmp_path") / "genes.csv"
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
    >>> path = getfixture("tmp_path") / "probes.csv"
    >>> _ = path.write_text("probe,symbol,a,b\\np1,TP53,1.5,2\\np2,MYC,3,1\\n")
    >>> samples, variables = read_annotations(path)
    >>> variables["symbol"].tolist()
    ['TP53', 'MYC']
    """
    reading = read_file(path, variables, labels, **options)
    return reading.sample_annotations, reading.variable_annotations


def read_sample_sheet(
    path: str | os.PathLike[str], *, sheet: str | None = None, decimal: str | None = None
) -> pd.DataFrame:
    """Read a table of text and numbers with a header and one row a sample.

    Parameters
    ----------
    path : path
        Delimited text, an Excel workbook or Parquet.
    sheet, decimal
        As for :func:`read_file`.

    Returns
    -------
    pandas.DataFrame
        Indexed by sample name, read as :func:`read_matrix` reads it. ``attrs["reading"]`` says
        what was left out.

    Examples
    --------
    >>> path = getfixture("tmp_path") / "samples.csv"
    >>> _ = path.write_text("sample,age,diet\\n007,12,fat\\n008,30,none\\n")
    >>> read_sample_sheet(path).loc["008"].tolist()
    [np.int64(30), 'none']
    """
    notes: list[str] = []
    with _opening(path, sheet, None, decimal) as file:
        suffix, labelled = file.suffix.lower(), False
        if suffix in sources.PARQUET_SUFFIXES:
            grid, labelled, _ = sources.parquet_grid(file)
        elif suffix in sources.EXCEL_SUFFIXES:
            grid = sources.excel_grid(file, sheet, decimal, notes)
        else:
            grid = sources.text_grid(sources.read_lines(file, notes), decimal)
        table = sample_table(grid, notes, labelled)
    summary = f"Read {file.name} as {len(table):,} samples with {some(table.columns, 8)}"
    table.attrs["reading"] = "\n  ".join([summary, f"Samples: {some(table.index)}", *notes])
    return table


def _contents(
    file: Path,
    variables: str,
    labels: str | None,
    annotations: list[str],
    sheet: str | None,
    layer: str | None,
    decimal: str | None,
    notes: list[str],
) -> Contents:
    suffix = file.suffix.lower()
    if file.is_dir() or file.name.lower().endswith((".mtx", ".mtx.gz")):
        return formats.tenx_contents(file, notes)
    if suffix == ".h5ad":
        return formats.h5ad_contents(file, layer, notes)
    if suffix == ".npy":
        return formats.npy_contents(file, variables)
    if suffix in sources.PARQUET_SUFFIXES:
        grid, labelled, categories = sources.parquet_grid(file)
        layout = find_layout(grid, notes, header_is_first=True)
        return table_contents(grid, layout, variables, labels, annotations + categories, notes, labelled)
    if suffix in sources.EXCEL_SUFFIXES:
        grid = sources.excel_grid(file, sheet, decimal, notes)
    else:
        lines = sources.read_lines(file, notes)
        if formats.is_gct(lines):
            return formats.gct_contents(lines, decimal)
        if formats.is_geo(lines):
            return formats.geo_contents(lines, decimal)
        grid = sources.text_grid(lines, decimal)
    return table_contents(grid, find_layout(grid, notes), variables, labels, annotations, notes)


@contextmanager
def _opening(
    path: str | os.PathLike[str], sheet: str | None, layer: str | None, decimal: str | None
) -> Iterator[Path]:
    """Check the options against the file, and put its name before whatever goes wrong in reading it."""
    file = Path(path).expanduser()
    if not file.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(file))
    try:
        if decimal not in (None, ".", ","):
            raise ValueError(f'decimal must be "." or ",", not {decimal!r}.')
        if sheet is not None and file.suffix.lower() not in sources.EXCEL_SUFFIXES:
            raise ValueError("only Excel workbooks have sheets.")
        if layer is not None and file.suffix.lower() != ".h5ad":
            raise ValueError("only .h5ad files have layers.")
        yield file
    except (MemoryError, PermissionError, UnknownColumn):
        raise
    except Exception as error:  # each library has its own classes of error for a damaged file
        cause = error if type(error) is ValueError else f"it may be damaged or of another format ({error})."
        raise ValueError(f"Cannot read {file.name}: {cause}") from error
