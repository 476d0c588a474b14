"""The files of a run, read and lined up by sample."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from corrgraph._base import Array
from corrgraph._data.alignment import refuse_misspelt
from corrgraph._data.dates import looks_like_date
from corrgraph._data.design import CODE_NAMES, holds_codes
from corrgraph._data.table import Data, read_data
from corrgraph._messages import counted
from corrgraph._progress import waiting
from corrgraph.analysis.gene_sets import GeneSets, memberships
from corrgraph.analysis.modules import as_numbers
from corrgraph.cli.job import Job
from corrgraph.cli.terminal import Account
from corrgraph.io import Reading, read_file, read_gene_sets, read_sample_sheet
from corrgraph.io.api import read_with
from corrgraph.io.names import as_seen, some
from corrgraph.io.options import Options
from corrgraph.io.orientation import mostly
from corrgraph.io.result import UnknownColumn, as_columns


@dataclass(frozen=True, eq=False)
class Study:
    """The data, what is known of its variables, and tables whose rows are its samples, in the same order."""

    data: Data
    annotations: pd.DataFrame
    gene_sets: GeneSets | None
    samples: pd.DataFrame  # all that the files say of them
    covariates: pd.DataFrame | None = None
    groups: pd.Series | None = None
    condition: pd.Series | None = None
    responses: pd.DataFrame | None = None
    traits: pd.DataFrame | None = None
    by: pd.Series | None = None

    @property
    def matrix(self) -> pd.DataFrame:
        return as_columns(self.data.values).set_axis(self.samples.index).set_axis(self.data.names, axis=1)

    @property
    def series(self) -> Any:
        """The keys by which pandas groups the samples of one group and condition."""
        keys = [pd.Index(labels) for labels in (self.groups, self.condition) if labels is not None]
        return keys or np.zeros(len(self.samples))

    def with_data(self, **fields: Any) -> Self:
        return replace(self, data=replace(self.data, **fields))

    def having(self, **done: Any) -> Self:
        """The study with these fields of its data's `preprocessing` set."""
        return self.with_data(preprocessing=replace(self.data.preprocessing, **done))

    def take(self, rows: Array) -> Self:
        """The study of the samples at these positions."""
        names = ("samples", "covariates", "groups", "condition", "responses", "traits", "by")
        parts = {name: part.iloc[rows] for name in names if (part := getattr(self, name)) is not None}
        return replace(self, **parts).with_data(values=self.data.values[rows], index=self.samples.index[rows])


@waiting("Reading")
def load(job: Job, tell: Account) -> Study:
    """Read the job's files, and give each column about the samples its role."""
    gene_sets = None if job.gene_sets is None else read_gene_sets(job.gene_sets)
    sheet, name = _read_sheet(job), job.sources["file"].name
    listed = [column for column in job.sample_columns if column in sheet]
    own = [column for column in job.sample_columns if column not in sheet]
    reading = _read_matrix(job, own, sheet)
    of_matrix = f"Read {name} as correlations, which were given without their samples."
    tell(reading.account if job.correlations is None else of_matrix)
    matrix, table, described = reading.matrix, _columns(reading, own).copy(), reading.sample_annotations
    kept = np.ones(len(matrix), bool)
    if path := job.sources.get("samples"):
        tell(sheet.attrs["reading"])
        rows = _rows_by_name(matrix.index, sheet, path.name, tell)
        matched = sheet.iloc[rows].set_axis(matrix.index)
        table[listed], described = matched[listed], pd.concat([described, matched], axis=1)
        kept &= rows >= 0
        if twice := [column for column in listed if column in matrix]:
            tell(f"Taken from the sample sheet, and so left out of the variables: {some(twice)}")
            matrix = matrix.drop(columns=twice)
            if matrix.empty:
                raise ValueError(f"That leaves no variable in {name}.")
    annotations = reading.variable_annotations
    study = Study(_as_data(matrix, annotations), annotations, gene_sets, described.set_axis(matrix.index))
    if job.responses_file:
        second, rows = _read_responses(job.responses_file, job, matrix.index, tell)
        tell(second.account)
        chosen = _as_numbers(_columns(second, job.responses), "responses") if job.responses else second.matrix
        study = replace(study, responses=chosen.iloc[rows].set_axis(matrix.index))
        kept &= rows >= 0
    if job.condition is not None:
        condition = _as_condition(table[job.condition].where(kept), job.compare)
        if n_others := (kept & condition.isna()).sum():
            values = " nor ".join(condition.cat.categories)
            tell(f"Left out the samples whose {job.condition} is neither {values}: {n_others:,}.")
        study, kept = replace(study, condition=condition), condition.notna().to_numpy()
    if not kept.all():
        study, table = study.take(np.flatnonzero(kept)), table[kept]

    # Only the samples that stay have a say in a column's classes.
    traits = _as_numbers(table[job.traits], "traits") if job.traits else None
    study = replace(study, groups=table.get(job.groups), traits=traits, by=table.get(job.by))
    if job.responses and not job.responses_file:
        study = replace(study, responses=_as_numbers(table[job.responses], "responses"))
    if covariates := list(dict.fromkeys(job.covariates + job.categories)):
        study = replace(study, covariates=_as_covariates(table[covariates], job.categories, tell))
    if gene_sets is not None and job.nodes is None:
        _match_gene_sets(gene_sets, study, tell)
    return study


def _as_data(matrix: pd.DataFrame, annotations: pd.DataFrame) -> Data:
    """The matrix with any feature types that a 10x or AnnData file gives."""
    data = read_data(matrix, min_samples=1, min_variables=1)
    types = annotations.filter(regex="^feature_types?$").reindex(matrix.columns)
    libraries = pd.factorize(types.iloc[:, 0], use_na_sentinel=False)[0] if types.shape[1] else None
    return replace(data, libraries=libraries)


def _read_sheet(job: Job) -> pd.DataFrame:
    """The sample sheet, with the headings spelled as in the options. It is empty if there is none."""
    if "samples" not in job.sources:
        return pd.DataFrame()
    sheet = read_sample_sheet(job.sources["samples"], **job.spelling)
    if sheet.index.name in job.sample_columns:
        sheet[sheet.index.name] = sheet.index
    for name in job.sample_columns:
        alike = [heading for heading in sheet if heading.casefold() == name.casefold()]
        if len(alike) == 1:
            sheet[name] = sheet[alike[0]]
    return sheet


def _read_matrix(job: Job, own: list[str], sheet: pd.DataFrame) -> Reading:
    """`own` are the columns about the samples that the sheet lacks."""
    path, options = job.sources["file"], job.reading
    options["annotations"] = job.annotations + own
    options.setdefault("variables", "auto" if job.correlations is None else "columns")
    try:
        return read_file(path, **options)
    except UnknownColumn as error:
        if "samples" not in job.sources or error.name not in own:
            raise ValueError(str(error) + " Is it in a sheet for --samples?" * (error.name in own)) from None
        raise ValueError(
            f"There is no column {error.name!r} in {path.name} or in {job.sources['samples'].name}, "
            f"which has {some(sheet.columns, 12)}."
        ) from None


def _read_responses(path: Path, job: Job, samples: pd.Index, tell: Account) -> tuple[Reading, Array]:
    """Read a second matrix whichever way round has the samples' names."""
    failures, why = [], "its samples then match those of the data"
    for variables in ("auto", "columns", "rows"):
        try:
            options = Options(variables, annotations=job.responses, why_variables=why, **job.spelling)
            reading = read_with(path, options)
            return reading, _rows_by_name(samples, reading.sample_annotations, path.name, tell)
        except ValueError as error:
            failures.append(error)
    raise failures[1]


def _columns(reading: Reading, names: list[str]) -> pd.DataFrame:
    for name in names:
        if name not in reading.sample_annotations:
            raise ValueError(f"{name!r} describes the variables, not the samples. Is --variables right?")
    return reading.sample_annotations[names]


def _spelling(names: pd.Index | pd.Series) -> pd.Index:
    return pd.Index([as_seen(str(name)).removesuffix(" 00:00:00") for name in names])


def _rows_by_name(samples: pd.Index, table: pd.DataFrame, source: str, tell: Account) -> Array:
    """Each sample's position in `table`, or -1. `source` names the table in messages."""
    if samples.equals(table.index) and not isinstance(samples, pd.RangeIndex):
        return np.arange(len(samples))
    if isinstance(samples, pd.RangeIndex) or isinstance(table.index, pd.RangeIndex):
        if len(table) != len(samples):
            raise ValueError(
                f"Without names the samples are matched to {source} by position, "
                f"but it has {len(table):,} for {len(samples):,}."
            )
        tell(f"Samples were matched to {source} by position, for lack of names.")
        return np.arange(len(samples))

    # A sheet may name its samples twice over, by title and by accession.
    names, columns = _spelling(samples), table.select_dtypes(exclude="number")
    keys = [_spelling(table.index), *(_spelling(column) for _, column in columns.items() if column.is_unique)]
    key = max(keys, key=lambda key: names.isin(key).sum())
    refuse_misspelt(names[~names.isin(key)], key[~key.isin(names)], source)
    if not names.isin(key).any():
        raise ValueError(
            f"No sample of the data ({some(names)}) is named in {source} ({some(key)}). "
            "Do the names differ, or are the data the other way round (--variables)?"
        )
    if key.has_duplicates:
        raise ValueError(f"{source} names some samples twice: {some(key[key.duplicated()].unique())}.")
    rows = key.get_indexer(names)
    if (absent := rows < 0).any():
        tell(f"Left out the samples that {source} lacks ({absent.sum():,}): {some(names[absent])}")
    return rows


def _match_gene_sets(sets: GeneSets, study: Study, tell: Account) -> None:
    """Before the fit, so that names of the wrong kind cost no time."""
    names = study.data.names
    try:
        n_matched = memberships(names, sets)["variable"].nunique()
    except ValueError as error:
        columns = some(study.annotations.columns, 8)
        advice = f" --labels names the variables by another column: {columns}." * bool(columns)
        raise ValueError(f"--gene-sets: {error}{advice}") from None
    tell(
        f"Read {counted(len(sets), 'gene set')}. They hold {n_matched:,} of the {len(names):,} "
        "variables, which are the background of the enrichment."
    )


def _are_batch_dates(column: pd.Series) -> bool:
    """Whether dates are the few on which samples were processed, and so name batches."""
    return column.nunique() <= column.count() / 4 or bool(re.fullmatch(CODE_NAMES, str(column.name)))


def _refuse_stray_words(column: pd.Series) -> None:
    """Ages with one "unknown" must not turn into categories, nor dates that could not be read."""
    if column.dtype.kind in "biufM":
        return
    values = pd.Series(column.dropna().unique(), dtype=object)
    if mostly(looks_like_date, values.astype(str).to_numpy()) and not _are_batch_dates(column):
        raise ValueError(
            f"{column.name!r} holds dates that cannot all be read in one way: {some(values.array)}\n"
            "Correct them, or give their --date-format."
        )
    words = values[pd.to_numeric(values, errors="coerce").isna()]
    if 0 < 4 * len(words) < len(values) - len(words):
        raise ValueError(f"{column.name!r} holds numbers, and also {words.iloc[0]!r}. Correct or clear that.")


def _as_numbers(table: pd.DataFrame, role: str) -> pd.DataFrame:
    for _, column in table.items():
        _refuse_stray_words(column)
    return as_numbers(table, role)


def _as_covariates(table: pd.DataFrame, categories: list[str], tell: Account) -> pd.DataFrame:
    """The columns as numbers or as categories, with a note of which."""
    table, kinds = table.copy(), []
    for name, column in table.items():
        if name not in categories:
            _refuse_stray_words(column)
        if name not in categories and column.dtype.kind == "M" and not _are_batch_dates(column):
            table[name] = (column - column.min()) / pd.Timedelta(days=1)
            kinds.append(f"{name} (dates, as a number of days)")
        elif name in categories or column.dtype.kind not in "biuf" or holds_codes(column):
            table[name] = column.astype("category")
            kinds.append(f"{name} ({column.nunique():,} categories)")
        else:
            kinds.append(f"{name} (a number)")
    tell(f"Covariates: {', '.join(kinds)}")
    return table


def as_text(column: pd.Series) -> pd.Series:
    column = column.astype("string") if column.dtype.kind == "M" else column
    return column.astype(object).convert_dtypes().astype("string")  # so that 1.0 is 1


def _as_condition(column: pd.Series, compare: list[str]) -> pd.Series:
    """The column as the ordered categories, with gaps for all other samples."""
    text = as_text(column)
    found = text.dropna().unique().tolist()
    if absent := [value for value in compare if value not in found]:
        raise ValueError(f"--compare: no sample has {column.name!r} {absent[0]!r}. It has {some(found, 12)}.")
    if len(found) < 2:
        own = some(found) or "none"
        raise ValueError(f"--condition needs two or more values, but {column.name!r} has {own}.")
    levels = compare or found
    return text.where(text.isin(levels)).astype(pd.CategoricalDtype(levels, ordered=True))
