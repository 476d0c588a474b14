"""What a file was read as, and the last steps that all formats share."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._memory import require_memory
from corrgraph._messages import parameter
from corrgraph._names import told_apart
from corrgraph.io.dates import with_dates
from corrgraph.io.names import both_ends, some
from corrgraph.io.options import Options, option

_NINES = re.compile(r"(-[67]?)?99+(\.9+)?")  # data loggers write -6999 and -7999
_FAR = 100  # times any other value of its variables; no measurement repeats itself exactly out there
_LEAST_OTHERS = 50  # values; fewer leave so much room between them that any may lie far from the rest


class UnknownColumn(ValueError):
    """A column that was asked for by name is not in the file."""

    name = ""


@dataclass(frozen=True, eq=False, repr=False)
class Reading:
    """Everything that :func:`read_file` found in a file.

    Attributes
    ----------
    matrix : pandas.DataFrame
        The numbers, samples by variables.
    sample_annotations : pandas.DataFrame
        One row for each row of `matrix`, in its order. It may have no columns.
    variable_annotations : pandas.DataFrame
        One row for each column of `matrix`, in its order. It may have no columns.
    account : str
        A few lines on how the file was read and what was set aside.
    set_aside : pandas.DataFrame
        The ``line`` ("row" or "column"), ``name``, ``role`` and ``reason`` of each line that is not data.

    Examples
    --------
    >>> from corrgraph.io import read_file
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "genes.csv")
    >>> _ = path.write_text("gene,a,b,c\\nTP53,1.5,2,4\\nMYC,3,1,2\\n")
    >>> read_file(path).matrix.shape
    (3, 2)
    """

    matrix: pd.DataFrame
    sample_annotations: pd.DataFrame
    variable_annotations: pd.DataFrame
    account: str
    set_aside: pd.DataFrame

    def __repr__(self) -> str:
        return self.account


@dataclass
class Contents:
    """A file's values, samples by variables, with an annotation table indexed by the names of each side."""

    values: Any
    samples: pd.DataFrame
    variables: pd.DataFrame
    layout: str  # where the file has its variables: "rows" or "columns"
    reason: str = "its format says so"
    set_aside: list[tuple[str, str, str, str]] | None = None  # by default, just the annotations
    is_long: bool = False


def assemble(contents: Contents, source: str, options: Options) -> Reading:
    """Name the variables, move those that are annotations to the samples' table, and write the account."""
    values, samples = contents.values, with_dates(contents.samples, options)
    if 0 in values.shape:
        raise ValueError("there is no data in it.")
    if values.dtype not in (np.float32, np.float64):
        require_memory(9 * values.size, f"Reading {source}")
        values = values.astype(np.float64)
    if is_dense := isinstance(values, np.ndarray):
        values = _without_gap_codes(values, options)
    variables = _labelled(contents.variables, options)
    if len(repeated := samples.index[samples.index.duplicated()].unique()):
        options.note(f"Some samples share a name: {some(repeated)}")
    for what, test in (("Missing", np.isnan), ("Infinite", np.isinf)):
        if count := np.count_nonzero(test(values if is_dense else values.data)):
            options.note(f"{what} values: {count:,}.")

    matrix = as_columns(values)
    matrix.index, matrix.columns = samples.index, variables.index  # set_axis would copy the values
    wanted = [name for name in options.annotations if name not in samples and name not in variables]
    for name in wanted:
        if name != samples.index.name and name not in matrix:
            known = some([*samples.columns, *matrix.columns[:12]], 12)
            error = UnknownColumn(f"{source} has no column or annotation {name!r}. It has {known}.")
            error.name = name
            raise error
        samples[name] = np.asarray(matrix.get(name, samples.index))
    if moved := [name for name in wanted if name in matrix]:
        matrix, variables = matrix.drop(columns=moved), variables.drop(index=moved)

    fields = [("field", name, "sample annotation", "") for name in samples]
    fields += [("field", name, "variable annotation", "") for name in variables]
    listed = fields if contents.set_aside is None else contents.set_aside
    set_aside = pd.DataFrame(listed, columns=["line", "name", "role", "reason"])
    lines = [
        f"Read {source} as {_shape(matrix, contents, options.n_unread)}",
        f"Variables are in the file's {contents.layout}, because {contents.reason}.",
        f"Samples: {both_ends(samples.index)}",
        f"Variables: {both_ends(variables.index)}",
    ]
    for (role, reason), names in set_aside.groupby(["role", "reason"], sort=False)["name"]:
        if role.endswith(("annotation", "left out")) and not options.is_brief:
            what = "Left out" if role == "left out" else f"Set aside as {role}s"
            lines.append(f"{what}{f' ({reason})' if reason else ''}: {both_ends(names.array, 4)}")
    matrix.attrs["reading"] = account = "\n  ".join([*lines, *dict.fromkeys(options.notes)])
    return Reading(matrix, samples, variables, account, set_aside)


def _shape(matrix: pd.DataFrame, contents: Contents, n_unread: int) -> str:
    more = np.equal(["columns", "rows"], contents.layout) * (0 if contents.is_long else n_unread)
    shape = "{:,} samples by {:,} variables.".format(*(more + matrix.shape))
    unread = f"{n_unread:,} rows in the middle were only counted. {parameter('whole')} reads them too."
    return f"{'at least' if contents.is_long else 'up to'} {shape}\n  {unread}" if n_unread else shape


def _is_gap(values: np.ndarray, code: float, ends: np.ndarray) -> bool:
    """Whether `code` lies far beyond the rest: of the table, or of nearly every variable that holds it.

    `ends` has each variable's extreme on the side of the code.
    """
    holders = values[:, ends == code]
    repeats, others = (holders == code).sum(axis=0), np.where(holders == code, np.nan, holders)
    if not _NINES.fullmatch(str(code).removesuffix(".0")):  # any other code must be plain to see
        return bool(repeats.sum() > 2 and 0 < _FAR * np.fmax.reduce(abs(others), None, initial=0) < abs(code))
    nearest = np.fmax.reduce(others / code, initial=0)  # in each variable, as a share of the code
    nearest_of_all = np.fmax.reduce(ends[ends != code] / code, initial=nearest.max())
    # A return of -99.99% is not far below one of -60%, but it does not come twice.
    if code < 0 and nearest_of_all < (0.9 if repeats.sum() > 1 else 0.1):
        return True
    # A price of 999 is in good company beside 299 and 499. A species that is otherwise absent has no scale.
    is_usual = (np.floor(others) % 10 == 9).mean() > 0.25
    n_far = repeats[(nearest < np.where(repeats > 2, 0.5, 0.1)) & ((nearest > 0) | (code < 0))].sum()
    return not is_usual and n_far > max(0.9 * np.count_nonzero(values == code), 1)


def _without_gap_codes(values: np.ndarray, options: Options) -> np.ndarray:
    """The values with gaps for numbers such as -999 or 9999.9. One code may hide behind another."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    ends = np.unique(np.r_[lowest[lowest < 0], highest[highest > 0]])
    for end in sorted({*ends[np.floor(np.abs(ends)) % 100 == 99], *ends[:1], *ends[-1:]}, key=abs)[::-1]:
        if _is_gap(values, end, lowest if end < 0 else highest):
            if (np.isfinite(values) & (values != end)).sum() >= _LEAST_OTHERS:
                options.note(f"Took {end:g}, which is far beyond the other values, as a code for a gap.")
                values = _without_gap_codes(np.where(values == end, np.nan, values), options)
                return _without_short_codes(values, options)
            options.note(f"Kept {end:g}. If it is a code for a gap, name it with {option('missing')}.")
    return values


def _without_short_codes(values: np.ndarray, options: Options) -> np.ndarray:
    """Who writes 999 for a missing weight writes 99 for an age, and 9 for a yes or no."""
    for code in (99, 9):
        for line in (values[:, k] for k in np.flatnonzero(np.fmax.reduce(values) == code)):
            others = line[line < code]
            if len(others) >= _LEAST_OTHERS and 0 < np.ptp(others) < code - others.max():
                line[line == code] = np.nan
                options.note(f"Took {code} as a gap in the variables whose other values lie far below it.")
    return values


def _labelled(variables: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The annotations of the variables, indexed by names that are text and all different."""
    names, labels = variables.index.map(str).rename(None), options.labels
    if labels is not None and labels != variables.index.name:
        if labels not in variables:
            known = f"Choose from {some(variables.columns, 20)}" if variables.shape[1] else "It has none"
            raise ValueError(f"there is no variable annotation {labels!r} to take labels from. {known}.")
        text = variables[labels].convert_dtypes().astype("string").fillna("")
        absent = text.isin(["", "---"]).to_numpy()  # Affymetrix writes --- for a probe without a gene
        if absent.any():
            options.note(f"Variables that keep their own name for lack of a {labels!r}: {absent.sum():,}.")
        if (own := variables.index.name or "id") not in variables:
            variables = variables.assign(**{own: variables.index})
        names = pd.Index(np.where(absent, names, text))
    if len(repeated := names[names.duplicated()].unique()):
        options.note(f"Repeated variable names got a suffix (.1, .2, ...): {some(repeated)}")
    return variables.set_axis(told_apart(names) if len(repeated) else list(names))


def as_columns(values: Any) -> pd.DataFrame:
    """An array as a frame, and a sparse matrix as a frame of sparse columns."""
    if not hasattr(values, "tocsc"):
        return pd.DataFrame(values, copy=False)
    # DataFrame.sparse.from_spmatrix turns the zeros into NaN in pandas 3.0.
    columns = values.tocsc()
    arrays = (pd.arrays.SparseArray.from_spmatrix(columns[:, k : k + 1]) for k in range(columns.shape[1]))
    return pd.DataFrame(dict(enumerate(arrays)), copy=False)
