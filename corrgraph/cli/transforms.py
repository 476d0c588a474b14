"""The order of time, logarithms and differences."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._base import Array
from corrgraph._data.dates import CLOCK, TIME, date_readings, looks_like_date, times_of_day
from corrgraph._data.row_labels import time_order
from corrgraph._memory import require_memory
from corrgraph._progress import waiting
from corrgraph.cli.job import ORDERING, Job
from corrgraph.cli.study import Study
from corrgraph.io import headings
from corrgraph.io.names import some
from corrgraph.io.orientation import are_years, mostly

# A month in any language with its year, a day without one, or a time of day: "3 févr. 2024", "21 May".
_DATE_LIKE = rf"(\d\d?\PL*)?\pL+\PL+(\d\d?\PL+)?(19|20)\d\d.*|\d\d?[-/. ]+\pL{{3,9}}\.?|\d\d?/\d\d?|.*{CLOCK}"


@waiting("Transforming")
def transformed(study: Study, job: Job) -> Study:
    """The study after the transforms that the job asks for, which its `preprocessing` records."""
    if job.given(*ORDERING) and not job.keep_order:
        study = _in_time_order(study, job.date_format)
    if job.log or job.log1p:
        study = _logged(study, job.log1p)
    if job.log and job.difference:
        study = _prices_logged(study)
    if job.difference:
        study = _differenced(study)
    return _in_file_order(study) if job.keep_order else study


def _in_file_order(study: Study) -> Study:
    """A screen sorts rows by their labels of time, so it does not get labels that would move any."""
    with suppress(ValueError):  # the day or the month may come first
        if time_order(study.samples.index) is None:
            return study
    return study.with_data(index=None, is_series=True)


def _time_labels(described: pd.DataFrame) -> pd.Series | None:
    """What says when each sample was taken: its name, or else a column such as `date`."""
    samples = described.index
    names = samples.astype(str).to_numpy()
    is_time = headings.heads(TIME, str(samples.name)) or mostly(looks_like_date, names)
    if is_time or headings.named(_DATE_LIKE, names).mean() > 0.5:
        return samples.to_series()
    columns = described.loc[:, headings.headed(TIME, described.columns.astype(str))]
    if columns.shape[1]:
        return max((column for _, column in columns.items()), key=lambda column: column.dtype.kind == "M")
    return samples.to_series() if are_years(names) else None


def _counted_times(texts: pd.Index) -> Array | None:
    """Times that are no dates, as numbers: 1990, "Week 3" or 11:00 PM. They may start again from 0."""
    if headings.named(CLOCK, texts).all():
        return times_of_day(texts).total_seconds().to_numpy()
    parts = texts.str.extract(r"^(\D*?)(-?\d+(?:[.,]\d+)?)(\D*)$")
    if parts.isna().any(axis=None) or parts[[0, 2]].nunique().max() > 1:
        return None
    return parts[1].str.replace(",", ".").astype(float).to_numpy()


def _in_doubt(why: str) -> ValueError:
    way_out = "If the file is in order, oldest first, give --keep-order."
    return ValueError(f"The order of the samples is in doubt, since {why}\n{way_out}")


def _dates(times: pd.Series, date_format: str | None) -> Array:
    """The dates, or any reading of them if all readings have the same order."""
    texts = pd.Index(times.astype(str))
    readings = [pd.DatetimeIndex(times)] if times.dtype.kind == "M" else date_readings(texts, date_format)
    if not readings or readings[0].hasnans:
        odd = texts[pd.to_datetime(texts, format="mixed", errors="coerce", utc=True).isna().argmax()]
        raise _in_doubt(f"times like {odd!r} cannot be read as dates. Correct them, or give --date-format.")
    if len({dates.argsort(kind="stable").tobytes() for dates in readings}) > 1:
        raise _in_doubt(f"{texts[0]!r} may have the day or the month first. Give a --date-format: %d/%m/%Y.")
    return readings[0].asi8


def _in_time_order(study: Study, date_format: str | None) -> Study:
    """The study with its oldest sample first. Samples that nothing dates are taken as they stand."""
    if (times := _time_labels(study.samples)) is None:
        return study
    counted = None if times.dtype.kind == "M" else _counted_times(pd.Index(times.astype(str)))
    keys = pd.Series(_dates(times, date_format) if counted is None else counted)
    by_series = keys.groupby(study.series, observed=True)
    steps = by_series.diff().dropna()
    is_repeat = by_series.transform(pd.Series.duplicated).fillna(False).astype(bool)
    # An hour comes twice when the clocks go back. Many repeats are several series in one table.
    is_pooled = counted is None and 2 * is_repeat.sum() >= len(keys)
    if is_pooled or (is_repeat.any() and (steps < 0).any()):
        repeated = some([times.iloc[is_repeat.argmax()]])
        raise _in_doubt(f"several have the time {repeated}. Name any different series with --groups.")
    if counted is not None and (steps >= 0).all():
        return study
    if counted is not None and (steps > 0).any():
        raise _in_doubt(f"their times ({some(times.array, 6)}) run neither up nor down. Sort the file.")
    if keys.is_monotonic_increasing:
        return study
    return study.take(np.argsort(keys.to_numpy(), kind="stable")).having(sorted_by=str(times.name or "date"))


def _logged(study: Study, plus_one: bool) -> Study:
    values = study.data.values
    require_memory(2 * values.size * values.dtype.itemsize, "Taking logs")
    if sparse.issparse(values) and not plus_one:
        raise ValueError("--log cannot take the log of a sparse file's zeros. Use --log1p.")
    # Values between -1 and 0 have a log1p, but are no counts: the data were most likely logged before.
    invalid = values < 0 if plus_one else values <= 0
    if count := invalid.sum():
        row, column = (int(positions[0]) for positions in invalid.nonzero())
        need = "--log1p needs values of at least 0" if plus_one else "--log needs values above 0"
        of_zeros = "Counts need no transform; for other values with zeros, use --log1p."
        advice = "Are the data logged already?" if (values < 0).sum() else of_zeros
        raise ValueError(
            f"{need}, but {study.data.names[column]!r} is {values[row, column]:g} in sample "
            f"{some(study.samples.index[[row]])} ({count:,} such in all). {advice}"
        )
    logs = np.log1p(values) / np.log(2) if plus_one else np.log2(values)
    responses = () if study.responses is None else tuple(map(str, study.responses.columns))
    return study.with_data(values=logs).having(log="log1p" if plus_one else "log", not_logged=responses)


def _prices_logged(study: Study) -> Study:
    """Returns follow an index's returns, not its change in points. What reaches 0 is no price."""
    logged, others = list[str](), list[str]()
    for role in ("covariates", "responses"):
        if (table := getattr(study, role)) is not None:
            table, numbers = table.copy(), table.select_dtypes("number")
            prices = numbers.loc[:, numbers.min() > 0].astype(float)
            table[prices.columns] = np.log2(prices)
            logged += map(str, prices.columns)
            others += map(str, numbers.columns.difference(prices.columns))
            study = replace(study, **{role: table})
    return study.having(also_logged=tuple(logged), not_logged=tuple(others))


def _differenced(study: Study) -> Study:
    """Each sample minus the one before it in the same group and condition."""
    values = study.data.values
    require_memory(3 * values.size * values.dtype.itemsize, "Taking differences")
    before = pd.Series(np.arange(len(study.samples))).groupby(study.series, observed=True).shift().dropna()
    later, earlier = study.take(before.index.to_numpy()), study.take(before.to_numpy(int))
    changed = later.with_data(values=later.data.values - earlier.data.values)
    if later.responses is not None and earlier.responses is not None:
        changed = replace(
            changed, responses=later.responses - earlier.responses.set_axis(later.samples.index)
        )
    if later.covariates is not None and earlier.covariates is not None:
        numbers, covariates = earlier.covariates.select_dtypes("number"), later.covariates.copy()
        covariates[numbers.columns] = covariates[numbers.columns].astype(float) - numbers.to_numpy(float)
        changed = replace(changed, covariates=covariates)
    within = tuple(str(labels.name) for labels in (study.groups, study.condition) if labels is not None)
    return changed.having(differenced=True, differenced_within=within)
