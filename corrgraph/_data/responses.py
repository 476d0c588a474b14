"""A second set of variables, lined up with the rows of X and joined to its columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._adjust.amounts import first_look
from corrgraph._base import Array
from corrgraph._data.alignment import aligned, from_annotations, is_one_for_each
from corrgraph._data.design import Design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation, as_frame, distinct, is_anndata, read_data
from corrgraph._scores.matrix import Matrix

# Two sets are one whole if their total has under this share of the variance of either set's sums.
ONE_WHOLE = 1e-3  # what rounding the shares leaves
EXAMINED_RESPONSES = 100  # for one that the rows are sorted by


def indicators(labels: pd.Series) -> pd.DataFrame:
    """Class labels as one response for each class; of two classes, the second is enough."""
    codes, classes = pd.factorize(labels, sort=True)
    values = np.where(codes[:, None] < 0, np.nan, np.equal.outer(codes, np.arange(len(classes))))
    names = [f"{labels.name}={name}" for name in classes]
    return pd.DataFrame(values, columns=names).iloc[:, int(len(classes) == 2) :]


def _table(Y: Any, data: Data) -> pd.DataFrame:
    is_table = isinstance(as_frame(Y), pd.Series | pd.DataFrame | dict)
    table = aligned(Y if is_table else np.asarray(Y), data, "Y")
    if table.columns.equals(pd.RangeIndex(table.shape[1])):
        table = table.add_prefix("y")
    if table.shape[1] == 1 and pd.api.types.infer_dtype(table.iloc[:, 0]) in ("string", "categorical"):
        if len(classes := pd.factorize(table.iloc[:, 0], sort=True)[1]) > len(table) / 2:
            raise ValueError(f"Y holds text, such as {classes[0]!r}, with too many different values.")
        return indicators(table.iloc[:, 0])
    return table


def read_responses(Y: Any, data: Data) -> Data:
    """Check Y, and put its rows in the order of X's: by label where both have labels."""
    Y = from_annotations(Y, data, "Y")
    if data.lengths is not None and is_one_for_each(Y, data.lengths):
        Y = aligned(Y, data, "Y")
    if not (sparse.issparse(Y) or is_anndata(Y)):
        if not (table := _table(Y, data)).shape[1]:
            raise ValueError("Y has no columns.")
        return read_data(table, min_variables=1)
    found = read_data(Y, min_variables=1)
    places = np.arange(found.values.shape[0])
    rows = aligned(places if found.index is None else pd.Series(places, found.index), data, "Y").iloc[:, 0]
    if rows.hasnans:
        raise ValueError(f"Y lacks {rows.isna().sum():,} of the samples of X.")
    names = "y" + found.names.astype(str) if sparse.issparse(Y) else found.names
    return Data(found.values[rows.to_numpy(int)], names, data.index)


def _both_normalisations(data: Data, responses: Data) -> Normalisation:
    """Each set was scaled by itself. The size factors of either are removed from both."""
    first, second = (part.normalisation or Normalisation() for part in (data, responses))
    theirs = [replace(found, subject="responses") for found in second.findings]
    their_checks = [replace(check, subject="responses") for check in second.checks]
    induced = [
        np.zeros(len(part.names)) if record.induced is None else record.induced
        for part, record in ((data, first), (responses, second))
    ]
    sizes = [record.log_sizes for record in (first, second) if record.log_sizes is not None]
    checks, findings = (*first.checks, *their_checks), (*first.findings, *theirs)
    raw = (*(first.raw or [data.values]), *(second.raw or [responses.values]))
    log_sizes = np.hstack(sizes) if sizes else None
    return Normalisation(checks, findings, np.concatenate(induced), first.depth, log_sizes, raw)


def _joined(data: Data, responses: Data) -> Data:
    """X's columns and then Y's. A response with a name that X has too gets a suffix."""
    texts = data.names.map(str).append(responses.names.map(str))
    renamed = distinct(texts)[len(data.names) :]
    own = responses.names.astype(object).where(renamed == texts[len(data.names) :], renamed)
    parts = [data.values, responses.values]
    values = sparse.hstack(parts, "csc") if any(map(sparse.issparse, parts)) else np.hstack(parts)
    values = sparse.csc_array(values) if sparse.issparse(values) else values
    names = pd.Index([*data.names, *own], tupleize_cols=False)
    record = _both_normalisations(data, responses)
    return replace(data, values=values, names=names, normalisation=record, libraries=None)


def _make_one_whole(data: Data, responses: Data) -> bool:
    """Whether each set's share of a sample varies, and the two always add up to the same."""
    looks = [first_look(part.values) for part in (data, responses)]
    if any((look < 0).any() for look in looks):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.array([part.values.sum(1) for part in (data, responses)], float)
        sums = sums[:, sums.sum(0) > 0]
        return sums.shape[1] > 2 and bool(sums.sum(0).var() < ONE_WHOLE * sums.var(1).min())


def normalised_sets(data: Data, responses: Data, settings: Settings) -> tuple[Data, Data, Data]:
    """Both sets as one table, and each alone."""
    if settings.normalize == "auto" and _make_one_whole(data, responses):
        return normalised(replace(_joined(data, responses), normalisation=None), settings), data, responses
    # Responses are seldom of X's kind, so a normalisation that was named is X's alone.
    unnamed = replace(settings, normalize=settings.normalize and "auto")
    data, responses = normalised(data, settings), normalised(responses, unnamed)
    return _joined(data, responses), data, responses


def sorting_key(responses: Data, design: Design) -> Array | None:
    """The first response by which the rows are sorted, as regressors: its classes, or else its values."""
    matrix = Matrix(responses.values, design.rows)
    for values in matrix.take(np.arange(min(matrix.n_variables, EXAMINED_RESPONSES))):
        seen = values[np.isfinite(values)]
        classes, steps = np.unique(seen), np.diff(seen)
        # One class may come twice, as when controls were run first and last.
        if 1 < len(classes) <= len(seen) / 10 and np.count_nonzero(steps) <= len(classes):
            return np.equal.outer(values, classes)
        if len(classes) > 1 and ((steps >= 0).all() or (steps <= 0).all()):
            return np.nan_to_num(values, nan=seen.mean())
    return None
