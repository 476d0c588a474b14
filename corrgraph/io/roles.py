"""Tell a table's data from its totals and annotations, by their names and by their values."""

import statistics
import warnings

import numpy as np

from corrgraph._data.dates import looks_like_date
from corrgraph.io import headings, oddities
from corrgraph.io.block import keep_samples
from corrgraph.io.dates import date_parts
from corrgraph.io.headings import headed, named
from corrgraph.io.lines import EXAMINED, Lines
from corrgraph.io.numerals import MISSING
from corrgraph.io.orientation import mostly
from corrgraph.io.strays import keep_variables
from corrgraph.io.summaries import EDGE, find_summaries

_NAMED_TOTAL = "totals or means by their names"


def set_aside_by_name(samples: Lines, variables: Lines) -> None:
    """Set aside the lines whose names say that they are none of the samples or variables."""
    _undated(samples)
    is_time = headed(headings.TIME, variables.names) & ~headed(headings.DATE, variables.names)
    is_code = headings.head_codes(variables.names) & ~is_time
    variables.set_border(variables.whole_under(is_code, samples), "codes")
    _times(variables, samples, is_time)
    is_limit = headed(headings.DETECTION_LIMIT, samples.names) | named(r"[LU]?LO[DQ] .*", samples.names)
    samples.set_border(is_limit, "a limit of detection")
    samples.set_aside(named(headings.TOTAL, samples.names), _NAMED_TOTAL)
    if samples.kind == "column":
        is_code = headings.head_labels(samples.names) | headed(headings.DESIGN, samples.names)
        samples.set_border(samples.whole_under(is_code, variables), "codes")
        samples.set_border(headed(headings.FEATURE, samples.names), "named as a property of the variables")


def _times(variables: Lines, samples: Lines, is_time: np.ndarray) -> None:
    """What says when a sample was taken: a day of the study, but not a time of reaction."""
    parts = date_parts(variables.names, lambda k: variables.values(np.array([k]), samples))
    variables.set_aside(np.array([*parts.values()], int), "part of a date", noted=False)
    is_axis = headed(headings.TIME_AXIS, variables.names) & (len(samples.data) >= oddities.LEAST_CELLS)
    for k in np.flatnonzero(is_time | is_axis):
        (times,) = variables.values(np.array([k]), samples)
        signs = oddities.are_whole(times), 2 * len(set(times)) <= len(times), oddities.run_one_way(times)
        if (is_time[k] and sum(map(bool, signs)) > 1) or (is_axis[k] and signs[-1]):
            variables.set_aside(np.array([k]), "a time", noted=False)


def _undated(samples: Lines) -> None:
    """Lines of codes or totals before the first date and after the last."""
    if not mostly(looks_like_date, samples.names[samples.data]):
        return
    for places in (samples.data[:EDGE], samples.data[::-1][:EDGE]):
        # A label that starts with a digit may be a mistyped date, and so a sample.
        is_dated = [looks_like_date(name) or name[0].isdigit() for name in samples.names[places]]
        samples.set_aside(places[: np.argmax(is_dated)], "undated")


def set_aside_by_values(samples: Lines, variables: Lines) -> None:
    """Set aside the lines whose values give them away, and mark those that leave a doubt."""
    columns_first = sorted([(samples, variables), (variables, samples)], key=lambda pair: pair[0].kind)
    for lines, across in columns_first:
        _counters_and_constants(lines, across, are_samples=lines is samples)
    if samples.kind == "column":
        samples.set_aside(samples.data[samples.highest_kinds(samples.data, variables) <= MISSING], "empty")
    if not (len(samples.data) and len(variables.data)):
        return
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # statistics of gaps are gaps
        keep_variables(variables, samples)
        keep_samples(samples, variables)
    for lines, across in columns_first:
        _summaries(lines, across, are_samples=lines is samples and lines.kind == "column")
    _unproven_totals(samples, variables)


def _are_few(found: np.ndarray) -> bool:
    """What many lines have is the nature of the data, as with ranks."""
    return found.sum() <= max(len(found) / 10, min(3, len(found) / 2))


def _counters_and_constants(lines: Lines, across: Lines, are_samples: bool) -> None:
    places, stands_out = lines.near_ends()
    if not stands_out.any():
        return
    values = lines.values(places, across)
    if _are_few(running := oddities.are_running_numbers(values)):
        lines.set_aside(places[running & stands_out], "running numbers")
    constant = oddities.are_constant(values)
    # A gene may sit at the floor of its scale throughout, but then others do so further in.
    if _are_few(constant) and (are_samples or not constant[3:-3].any()):
        lines.set_aside(places[constant & stands_out], "constant")


def _summaries(lines: Lines, across: Lines, are_samples: bool) -> None:
    if not len(places := lines.data) or not len(across.data):
        return
    hinted = named(headings.SUMMARY_WORD, lines.names[places])
    if are_samples:  # beside a series of samples, any other name is as good a hint as "mean"
        stems = np.array(headings.stems(lines.names[places]))
        hinted |= (is_odd := stems != statistics.mode(stems)) & (2 * is_odd.sum() < len(places))
    found = find_summaries(lines.some_values(places, across), hinted)
    for statistic in dict.fromkeys(found.values()):
        summaries = sorted(k for k in found if found[k] == statistic)
        lines.set_aside(places[summaries], f"the {statistic} of other {lines.kind}s")


def _unproven_totals(samples: Lines, variables: Lines) -> None:
    """Lines named as summaries that are none of this table's: it may have been filtered since."""
    places = variables.data
    is_total = named(headings.TOTAL, variables.names[places])
    closing = np.logical_and.accumulate(is_total[::-1])[::-1]
    variables.set_aside(places[closing & ~closing.all()], _NAMED_TOTAL)
    for lines, across in ((samples, variables), (variables, samples)):
        is_named = named(headings.TOTAL_WORD, lines.names[lines.data])
        totals, parts = lines.data[is_named], lines.data[~is_named]
        if len(totals) and len(parts) > EXAMINED / 5:
            values = lines.values(parts, across)
            exceeds = (lines.values(totals, across) >= np.nansum(values, axis=0)).all(axis=1)
            lines.set_aside(totals[exceeds & ~(values < 0).any()], "totals of more than the table holds")
    reason = "it is named as a summary, but its values are none of the others'"
    variables.doubt(places[is_total], reason)
    is_centre = named(headings.CENTRE_WORD, samples.names[samples.data])
    if samples.kind == "column" and 2 * is_centre.sum() < len(is_centre):
        samples.doubt(samples.data[is_centre], reason)
