"""Tell a table's data from its totals and annotations, by their names and by their values."""

import numpy as np

from corrgraph._data.dates import looks_like_date
from corrgraph.io import headings, oddities
from corrgraph.io.dates import date_parts
from corrgraph.io.headings import headed, named
from corrgraph.io.lines import Lines
from corrgraph.io.orientation import SAMPLE_ID, mostly
from corrgraph.io.summaries import EDGE, find_summaries

EXAMINED = 50  # lines at either end whose values are compared; annotations do not stand further in


def _whole_under(is_headed: np.ndarray, lines: Lines, across: Lines) -> np.ndarray:
    """The places of the lines of data with such a heading and no fractions."""
    places = lines.data[is_headed[lines.data]]
    return places[oddities.are_whole(lines.values(places, across))]


def set_aside_by_name(samples: Lines, variables: Lines) -> None:
    """Set aside the lines whose names say that they are none of the samples or variables."""
    _undated(samples)
    is_label = headings.head_labels(variables.names) & ~headed(headings.AMOUNT, variables.names)
    is_time = headed(headings.TIME, variables.names) & ~headed(headings.DATE, variables.names)
    is_code = (is_label & ~is_time) | headed(headings.DESIGN, variables.names)
    variables.set_aside(_whole_under(is_code, variables, samples))
    _times(variables, samples, is_time)
    samples.set_aside(headed(headings.DETECTION_LIMIT, samples.names))
    samples.set_aside(named(headings.TOTAL, samples.names), "as totals or means by their names")
    if samples.kind == "column":
        is_code = headings.head_labels(samples.names) | headed(headings.DESIGN, samples.names)
        samples.set_aside(_whole_under(is_code, samples, variables))
        is_letter = samples.among(headings.STATISTIC_LETTERS)
        are_lettered = (named("[A-Z]", samples.names) & ~is_letter).any()  # as the samples A, B and C are
        if headed(headings.STATISTIC, samples.names).any() and not are_lettered:
            samples.set_aside(is_letter)
        samples.set_aside(headed(headings.FEATURE, samples.names))


def _times(variables: Lines, samples: Lines, is_time: np.ndarray) -> None:
    """What says when a sample was taken: a day of the study, but not a time of reaction."""
    parts = date_parts(variables.names, lambda k: variables.values(np.array([k]), samples))
    variables.set_aside(np.array([*parts.values()], int))
    for k in _whole_under(is_time, variables, samples):
        (times,) = variables.values(np.array([k]), samples)
        if 2 * len(set(times)) <= len(times) or oddities.run_one_way(times):
            variables.set_aside(np.array([k]))
    places = variables.data[headed(headings.TIME_AXIS, variables.names[variables.data])]
    if len(places) and len(samples.data) >= oddities.LEAST_CELLS:
        variables.set_aside(places[oddities.run_one_way(variables.values(places, samples))])


def _undated(samples: Lines) -> None:
    """Lines of codes or totals before the first date and after the last."""
    if not mostly(looks_like_date, samples.names[samples.data]):
        return
    for places in (samples.data[:EDGE], samples.data[::-1][:EDGE]):
        # A label that starts with a digit may be a mistyped date, and so a sample.
        is_dated = [looks_like_date(name) or name[0].isdigit() for name in samples.names[places]]
        samples.set_aside(places[: np.argmax(is_dated)], "for lack of a date")


def set_aside_by_values(samples: Lines, variables: Lines) -> None:
    """Set aside the lines whose values give them away, and refuse those that leave a doubt."""
    columns_first = sorted([(samples, variables), (variables, samples)], key=lambda pair: pair[0].kind)
    for lines, across in columns_first:
        _counters_and_constants(lines, across, are_samples=lines is samples)
    for lines, across in columns_first:
        _summaries(lines, across)
    _unproven_totals(samples, variables)
    _unlike_samples(samples, variables)


def _examined(lines: Lines) -> tuple[np.ndarray, np.ndarray]:
    """The places of the lines near either end, and which of them are not named as one of a series."""
    places = np.unique(np.r_[lines.data[:EXAMINED], lines.data[-EXAMINED:]])
    names = lines.names[places]
    is_known = np.array([looks_like_date(name) or bool(SAMPLE_ID.fullmatch(name)) for name in names])
    return places, ~headings.named_alike(names) & ~is_known


def _are_few(found: np.ndarray) -> bool:
    """What many lines have is the nature of the data, as with ranks."""
    return found.sum() <= max(len(found) / 10, min(3, len(found) / 2))


def _counters_and_constants(lines: Lines, across: Lines, are_samples: bool) -> None:
    places, stands_out = _examined(lines)
    values = lines.values(places, across)
    if _are_few(running := oddities.are_running_numbers(values)):
        lines.set_aside(places[running & stands_out], "as running numbers")
    constant = oddities.are_constant(values)
    # A gene may sit at the floor of its scale throughout, but then others do so further in.
    if _are_few(constant) and (are_samples or not constant[3:-3].any()):
        lines.set_aside(places[constant & stands_out], "as constant")


def _summaries(lines: Lines, across: Lines) -> None:
    places = lines.data
    found = find_summaries(lines.values(places, across), named(headings.SUMMARY_WORD, lines.names[places]))
    for statistic in dict.fromkeys(found.values()):
        summaries = sorted(k for k in found if found[k] == statistic)
        lines.set_aside(places[summaries], f"as the {statistic} of other {lines.kind}s")


def _unproven_totals(samples: Lines, variables: Lines) -> None:
    """Lines named as summaries that are none of this table's: it may have been filtered since."""
    places = variables.data
    is_total = named(headings.TOTAL, variables.names[places])
    closing = np.logical_and.accumulate(is_total[::-1])[::-1]
    variables.set_aside(places[closing & ~closing.all()], "as totals or means by their names")
    for lines, across in ((samples, variables), (variables, samples)):
        is_named = named(headings.TOTAL_WORD, lines.names[lines.data])
        totals, parts = lines.data[is_named], lines.data[~is_named]
        if len(totals) and len(parts) > EXAMINED / 5:
            values = lines.values(parts, across)
            exceeds = (lines.values(totals, across) >= np.nansum(values, axis=0)).all(axis=1)
            lines.set_aside(totals[exceeds & ~(values < 0).any()], "as totals of more than the table holds")
    reason = "it is named as a summary, but its values are none of the others'"
    variables.doubt(places[is_total], reason)
    is_centre = named(headings.CENTRE_WORD, samples.names[samples.data])
    if samples.kind == "column" and 2 * is_centre.sum() < len(is_centre):
        samples.doubt(samples.data[is_centre], reason)


def _unlike_samples(samples: Lines, variables: Lines) -> None:
    """Two signs set a line aside, and one alone leaves a doubt."""
    places, stands_out = _examined(samples)
    stands_out[EDGE + 2 : -EDGE - 2] = False
    if len(places) < 4 or not stands_out.any() or len(variables.data) < oddities.LEAST_FOR_SHARES:
        return
    values = samples.values(places, variables)
    likeness = oddities.compare_samples(values)
    is_odd = stands_out & likeness.other_kind & ~likeness.follows
    are_positions = oddities.are_whole(values) & oddities.mostly_ascend(values)
    samples.set_aside(places[is_odd & are_positions], "as positions")
    samples.set_aside(places[is_odd & likeness.departs], "as unlike the samples in kind and pattern")
    samples.doubt(places[is_odd], "its numbers are of another kind than those of the samples")
    if samples.kind == "column":
        samples.doubt(places[stands_out & likeness.unrelated], "the samples resemble each other, but not it")
