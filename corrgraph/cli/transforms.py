"""Logarithms and differences."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._base import Array
from corrgraph._memory import require_memory
from corrgraph.cli.job import Job
from corrgraph.cli.order import in_time_order
from corrgraph.cli.study import Study, frame_of, values_of
from corrgraph.io.names import some


def _logged(matrix: pd.DataFrame, plus_one: bool) -> pd.DataFrame:
    values = values_of(matrix)
    require_memory(2 * values.size * values.dtype.itemsize, "Taking logs")
    if sparse.issparse(values) and not plus_one:
        raise ValueError("--log cannot take the log of a sparse file's zeros. Use --log1p.")
    # Values between -1 and 0 have a log1p, but are no counts: the data were most likely logged before.
    invalid = values < 0 if plus_one else values <= 0
    if count := invalid.sum():
        row, column = (int(positions[0]) for positions in invalid.nonzero())
        need = "--log1p needs values of at least 0" if plus_one else "--log needs values above 0"
        advice = (
            "Are the data logged already?"
            if (values < 0).sum()
            else "Counts need no transform; for other values with zeros, use --log1p."
        )
        raise ValueError(
            f"{need}, but {matrix.columns[column]!r} is {values[row, column]:g} in sample "
            f"{some(matrix.index[[row]])} ({count:,} such in all). {advice}"
        )
    logs = np.log1p(values) / np.log(2) if plus_one else np.log2(values)
    return frame_of(logs, matrix.index, matrix.columns)


def _prices_logged(table: pd.DataFrame | None, role: str, notes: list[str]) -> pd.DataFrame | None:
    """Returns follow an index's returns, not its change in points. What reaches 0 is no price."""
    if table is None:
        return None
    table, numbers = table.copy(), table.select_dtypes("number")
    prices = numbers.loc[:, numbers.min() > 0].astype(float)
    table[prices.columns] = np.log2(prices)
    if prices.shape[1]:
        notes.append(f"Took log2(x) of the {role} {some(prices.columns, 8)} too.")
    if len(others := numbers.columns.difference(prices.columns)):
        notes.append(f"Took no log of the {role} that are not all above 0: {some(others, 8)}")
    return table


def _changes(frame: pd.DataFrame, later: Array, earlier: Array) -> pd.DataFrame:
    values = values_of(frame)
    require_memory(3 * values.size * values.dtype.itemsize, "Taking differences")
    return frame_of(values[later] - values[earlier], frame.index[later], frame.columns)


def _differenced(study: Study, notes: list[str]) -> Study:
    """Each sample minus the one before it in the same group and condition."""
    positions = pd.Series(np.arange(len(study.matrix)))
    series = [labels for labels in (study.groups, study.condition) if labels is not None]
    before = positions.groupby(study.series, observed=True).shift().dropna()
    later, earlier = before.index.to_numpy(), before.to_numpy(int)
    within = f" of the same {' and '.join(str(labels.name) for labels in series)}" if series else ""
    notes.append(f"Took each sample's change from the one before{within}, which leaves {len(later):,}.")
    changed = replace(study.take(later), matrix=_changes(study.matrix, later, earlier))
    if study.responses is not None:
        changed = replace(changed, responses=_changes(study.responses, later, earlier))
    if study.covariates is not None and changed.covariates is not None:
        covariates = changed.covariates.copy()
        for name, column in study.covariates.select_dtypes("number").items():
            covariates[name] = _changes(column.astype(float).to_frame(), later, earlier).to_numpy()[:, 0]
        changed = replace(changed, covariates=covariates)
    return changed


def transformed(study: Study, job: Job, notes: list[str]) -> Study:
    """The study after the transforms that the job asks for."""
    if job.needs_order and not job.keep_order:
        study = in_time_order(study, job.date_format, notes)
    takes_returns = job.log and job.difference
    if job.log or job.log1p:
        study = replace(study, matrix=_logged(study.matrix, job.log1p))
        others = ", but not of the responses" if job.has_responses and not takes_returns else ""
        notes.append(f"Took {'log2(1 + x)' if job.log1p else 'log2(x)'} of the variables{others}.")
    if takes_returns:
        study = replace(
            study,
            covariates=_prices_logged(study.covariates, "covariates", notes),
            responses=_prices_logged(study.responses, "responses", notes),
        )
    return _differenced(study, notes) if job.difference else study
