"""Make a long table wide: one that has a row for each sample and variable, such as date, ticker, close."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from corrgraph._data.dates import CLOCK, date_readings, looks_like_date
from corrgraph._memory import require_memory
from corrgraph.io import headings
from corrgraph.io.grid import part
from corrgraph.io.headings import headed, named
from corrgraph.io.layout import Layout, are_ids
from corrgraph.io.likeness import LEAST_CELLS, LEAST_FOR_SHARES, are_whole, is_running
from corrgraph.io.names import as_meant, some
from corrgraph.io.options import Options, option
from corrgraph.io.result import Contents

MOST_COLUMNS = 150  # a table with more is wide already
MOST_VISITS = 12  # rows of one subject in a wide table, one for each visit or treatment
FEW_MEASURES = 2  # columns; beside a name that repeats, they are more likely a value and its error
MOST_KEYS = 24  # every pair is tried, so only the finest are
Key = tuple[int, ...]  # the places of one or more columns that sort the rows into groups
Groups = tuple[np.ndarray, pd.Index]  # the code of each row, and the label of each code


class Keys:
    """How the columns of a table group its rows."""

    def __init__(self, layout: Layout, numbers: np.ndarray) -> None:
        self.layout, self.numbers, self.n_rows = layout, numbers, len(layout.rows)
        self.names = np.array(layout.names, object)
        self.column, self.count = cache(self._factorized), cache(lambda key: self.codes(key).max() + 1)

    def _factorized(self, k: int) -> np.ndarray:
        cells = self.layout.cells(k) if are_whole(self.numbers[k]) else self.numbers[k]
        return pd.Index(cells).factorize(use_na_sentinel=False)[0]

    def codes(self, key: Key) -> np.ndarray:
        codes = np.zeros(self.n_rows, int)
        for own in map(self.column, key):
            codes = pd.factorize(codes * self.n_rows + own)[0]
        return codes

    def labels(self, key: Key) -> pd.Index:
        """The name of each group, in the order of the codes."""
        firsts = self.layout.rows[np.unique(self.codes(key), return_index=True)[1]]
        parts = (self.layout.grid.cells(firsts, self.layout.columns[k]) for k in key)
        return pd.Index([*map(" ".join, zip(*parts, strict=True))], name=self.name(key))

    def first_cell(self, key: Key) -> list[str]:
        return self.layout.grid.cells(self.layout.rows[0], self.layout.columns[key[0]])

    def name(self, key: Key) -> str:
        return " ".join(self.names[list(key)])

    def determines(self, key: Key, other: Key) -> bool:
        return self.count(key) == self.count(key + other)

    def heads(self, pattern: str, key: Key) -> np.ndarray:
        return headed(pattern, self.names[list(key)])

    def are_dates(self, key: Key) -> bool:
        cell = self.first_cell(key)
        return looks_like_date(*cell) or named(CLOCK, cell)[0] or any(self.heads(headings.TIME, key))

    def are_samples(self, key: Key) -> bool:
        is_headed = any(self.heads(f"{headings.SAMPLE}|{headings.REPLICATE}", key))
        return is_headed or self.are_dates(key) or headings.name_samples(self.first_cell(key))[0]

    def respelled(self, key: Key, other: Key) -> Groups:
        """The codes and labels, with "AAPL" and "aapl" merged unless both occur with one group of `other`."""
        codes, labels = self.codes(key), self.labels(key)
        merged = pd.factorize(labels.map(as_meant))[0]
        if len(pd.unique(merged[codes] * self.count(other) + self.codes(other))) < self.count(key + other):
            return codes, labels
        return merged[codes], labels[pd.Series(np.bincount(codes)).groupby(merged).idxmax()]


def long_advice() -> str:
    return (
        "If it is a long table, with a row for each sample and variable, name the column of measurements "
        f"with {option('values')} and that of the variables with {option('labels')}."
    )


def _question(found: str) -> str:
    return f"{found}\nTo read its rows as they stand, give {option('variables')} alone."


def _completed(keys: Keys, variable: Key, singles: list[Key], chosen: Key) -> tuple[Key, Key]:
    """The keys of the samples and of the variables, each with as many columns as tell the rows apart."""
    others = [key for key in singles if keys.count(key + variable) > max(map(keys.count, (key, variable)))]
    # A protein's amount is repeated in the row of each of its peptides.
    whole = [key for key in others if chosen and keys.determines(key + variable, chosen)]
    others = list(filter(keys.are_samples, whole)) or others
    others.sort(key=lambda key: not keys.heads(headings.RUN, key)[0])  # a run wins a tie
    sample = max(others, key=lambda key: (keys.count(key + variable), keys.are_samples(key)), default=())
    if sample in whole:
        return sample, variable
    # A subject may need its visit, but an instrument's run is one sample: then a peptide needs its fragment.
    is_run = any(keys.heads(headings.RUN, sample))
    for key in singles if is_run else others:
        if keys.determines(sample + variable, key):
            continue
        if is_run and not keys.are_samples(key) and not keys.heads(headings.CLASS, key)[0]:
            variable = tuple(sorted(variable + key))
        elif 2 * keys.count(sample + key) <= keys.n_rows:
            sample = tuple(sorted(sample + key))
    return sample, variable


def _find_keys(keys: Keys, singles: list[Key], measures: list[int], options: Options) -> list[Key]:
    """The keys of the samples and of the variables, or none for a wide table with groups of samples."""
    is_asked = len(measures) == 1 or options.values is not None
    chosen = tuple(k for k in measures if keys.names[k] == options.values)

    def fitness(key: Key) -> tuple[bool, bool, int]:
        """Whether it is named as the variables' key, whether not as the samples', and its size."""
        is_named = keys.name(key) == options.labels or keys.heads(headings.VARIABLE_KEY, key)[0]
        return is_named, not (keys.are_samples(key) or keys.heads(headings.CLASS, key)[0]), keys.count(key)

    wanted = [key for key in singles if keys.name(key) == options.labels]
    for key in sorted(wanted or singles, key=fitness, reverse=True):
        sample, variable = _completed(keys, key, singles, chosen)
        if not sample or (keys.count(sample) < 3 < len(measures) and not is_asked):  # two rounds of a survey
            continue
        (is_named, is_free, n_variables), are_samples = fitness(key), keys.are_samples(sample)
        is_once = keys.count(sample + variable) > 0.9 * keys.n_rows
        # With a third key, such as country beside year and indicator, either could name the variables.
        is_plain = len(sample) == 1 or keys.heads(f"{headings.SAMPLE}|{headings.DESIGN}", sample).all()
        # A subject's few treatments make a wide table with repeated measures. Many make a long one.
        has_many = n_variables > min(3 * len(measures), max(len(measures), MOST_VISITS))
        is_filled = 20 * keys.n_rows > n_variables * keys.count(sample)  # unlike genes and their sites
        if is_named and (are_samples or is_asked or (is_once and is_plain and is_filled)):
            return [sample, variable]
        if is_free and is_plain and are_samples and (is_once if keys.are_dates(sample) else has_many):
            return [sample, variable]
        if is_once and (is_asked or (is_free and are_samples and n_variables > MOST_VISITS * len(measures))):
            found = f"it has a row for each {keys.name(sample)!r} and {keys.name(variable)!r}"
            raise ValueError(_question(f"{found}. {long_advice()}"))
    return []


def long_contents(layout: Layout, options: Options) -> Contents | None:
    """The table made wide, or None if it is not long."""
    names, values, is_turned = pd.Index(layout.names), options.values, options.variables != "auto"
    may_be_family = is_turned or len(layout.extra_headers) or sum(str(values) in name for name in names) > 1
    is_family = may_be_family and values and values not in names
    is_wide = is_family or (is_turned and not values) or not 3 <= len(names) <= MOST_COLUMNS
    if is_wide or layout.header is None:
        return None
    numbers = part(layout.grid.values, layout.rows, layout.columns).T
    is_chosen = names.str.casefold() == (values or "\n").casefold()
    is_key = headings.head_codes(names) | headed(f"{headings.REPLICATE}|permno|.*[^c]id|.*charge|", names)
    is_key[is_key] = are_whole(numbers[is_key])
    is_key = (is_key | layout.is_text | headed(headings.TIME, names) | (names == options.labels)) & ~is_chosen
    keys = Keys(layout, numbers)
    # Codes of any name are keys if they cross with another: each pair comes once, and nearly all pairs come.
    for pair in combinations(np.flatnonzero(is_key | (are_whole(numbers) & ~is_chosen)).tolist(), 2):
        sizes = [keys.count((k,)) for k in pair]
        if min(sizes) > 1 and 0.9 * np.prod(sizes) < keys.n_rows <= np.prod(sizes):
            is_key[list(pair)] |= keys.count(pair) == keys.n_rows > LEAST_CELLS
    singles: list[Key] = [(k,) for k in np.flatnonzero(is_key).tolist()]
    # A name for each row makes it a sample, unless it is a well in which many samples meet many variables.
    words = [key for key in singles if layout.is_text[key] and not keys.are_dates(key)]
    many = [key for key in words if MOST_VISITS < keys.count(key) < keys.n_rows / MOST_VISITS]
    is_grid = any(keys.count(a + b) > 0.9 * keys.count(a) * keys.count(b) for a, b in combinations(many, 2))
    if not (values or is_grid) and any(keys.count(k) == keys.n_rows and layout.is_text[k] for k in singles):
        return None
    others = np.flatnonzero(~is_key & ~names.isin(options.annotations)).tolist()
    measures = [k for k in others if np.isfinite(numbers[k]).any() and not is_running(numbers[k])]
    singles = [k for k in singles if 1 < keys.count(k) <= 0.75 * keys.n_rows or names[k[0]] == options.labels]
    singles = sorted(sorted(singles, key=keys.count, reverse=True)[:MOST_KEYS])
    if not measures or not (found := _find_keys(keys, singles, measures, options)):
        texts = [keys.name(key) for key in words if key in singles]
        is_narrow = 0 < len(measures) <= FEW_MEASURES and keys.n_rows >= LEAST_FOR_SHARES
        if texts and (is_grid or is_narrow) and not (values or options.annotations):
            raise ValueError(_question(f"its rows repeat the names in {some(texts, 8)}. {long_advice()}"))
        return None
    strays = [named(f"|{headings.TOTAL}", keys.labels(key))[keys.codes(key)] for key in found]
    if (is_stray := np.logical_or(*strays)).any():
        which = some(layout.grid.row_numbers[layout.rows[is_stray]])
        options.note(f"Left out the rows of totals or without a name: {which}.")
        return long_contents(replace(layout, rows=layout.rows[~is_stray]), options)

    sample, variable = found
    roles = np.array([_role(keys, k, sample, variable) for k in range(len(names))])
    what = f"a row for each {keys.name(sample)!r} and {keys.name(variable)!r}"
    offered = [k for k in measures if roles[k] == "left out" or is_chosen[k]] or measures
    if len(chosen := [k for k in offered if is_chosen[k] or not values]) != 1:
        advice = f"Choose its measurement with {option('values')}: {', '.join(names[offered])}."
        raise ValueError(_question(f"it is a long table, with {what}. {advice}"))
    if values and roles[chosen[0]] == "variable annotation":
        raise ValueError(f"it has only one {values!r} for each {keys.name(variable)!r}, as of one sample.")
    layout.grid.require_numbers(layout.rows, layout.columns[chosen], layout.header)
    options.note(f"Made the long table wide. It has {what}, with the values in {names[chosen[0]]!r}.")
    roles[chosen] = "data"
    sides = [keys.respelled(sample, variable), keys.respelled(variable, sample)]
    matrix = _spread(layout, sides, numbers[chosen[0]])
    samples = _annotations(layout, sides[0], sample, roles == "sample annotation")
    variables = _annotations(layout, sides[1], variable, roles == "variable annotation")
    order = _time_order(samples.index, keys.are_dates(sample), options)
    set_aside = [("column", names[k], roles[k], "") for k in np.flatnonzero(roles != "data")]
    reason = f"{keys.name(variable)!r} names them"
    return Contents(matrix[order], samples.iloc[order], variables, "rows", reason, set_aside, is_long=True)


def _annotations(layout: Layout, side: Groups, key: Key, is_wanted: np.ndarray) -> pd.DataFrame:
    is_wanted[list(key)] = len(key) > 1  # the parts of a name
    firsts = layout.rows[np.unique(side[0], return_index=True)[1]]
    lines = [(firsts, k) for k in layout.columns[is_wanted]]
    return layout.grid.annotations(np.array(layout.names, object)[is_wanted], lines, side[1])


def _role(keys: Keys, k: int, sample: Key, variable: Key) -> str:
    if k in sample + variable:
        return "the samples" if k in sample else "the variables"
    if keys.determines(variable, (k,)):
        return "variable annotation"
    return "sample annotation" if keys.determines(sample, (k,)) else "left out"


def _spread(layout: Layout, sides: list[Groups], numbers: np.ndarray) -> np.ndarray:
    """The numbers as samples by variables. A row may be repeated, but not with another value."""
    shape = [len(labels) for _, labels in sides]
    require_memory(17 * shape[0] * shape[1], f"Making {shape[0]:,} samples by {shape[1]:,} variables")
    values, present = np.full(shape, np.nan), np.flatnonzero(~np.isnan(numbers))
    values[cells := tuple(codes[present] for codes, _ in sides)] = numbers[present]
    for k in present[values[cells] != numbers[present]][:1]:
        pair = " and ".join(f"{labels.name} {labels[codes[k]]!r}" for codes, labels in sides)
        raise ValueError(
            f"it has different values for {pair}, one in row {layout.grid.row_numbers[layout.rows[k]]}. "
            "Keep one row for each pair, such as their mean, "
            f"or name the variables by another column with {option('labels')}."
        )
    return values


def _time_order(labels: pd.Index, are_dates: bool, options: Options) -> np.ndarray:
    """The samples from oldest to newest. Variables may start late, so the file's order will not do."""
    if len(readings := date_readings(labels, options.date_format)) == 1:
        return readings[0].argsort()
    return labels.astype(float).argsort() if are_dates and are_ids(list(labels)) else np.arange(len(labels))
