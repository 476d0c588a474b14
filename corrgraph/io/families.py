"""Choose one measurement where a table has a family of columns for each of several."""

import numpy as np
import pandas as pd

from corrgraph.io.crossing import Family, find_families, possible_families, spaced
from corrgraph.io.headings import CENTRE_WORD, STATISTIC, headed, named
from corrgraph.io.lines import UNUSED, Lines
from corrgraph.io.names import some
from corrgraph.io.oddities import LEAST_CELLS
from corrgraph.io.options import option
from corrgraph.io.programs import Program


def _called(measure: str, families: dict[str, Family]) -> Family:
    return next((family for name, family in families.items() if spaced(name) == spaced(measure)), {})


def choose_family(
    columns: Lines, rows: Lines, values: str | None, program: Program, are_samples: bool
) -> str:
    """Keep the family that `values` or the program names, and return its name. Refuse samples in several."""
    if not (are_samples or values):
        return ""
    places = columns.data
    names = columns.names[places]
    families = find_families(names, lambda own: columns.some_values(places[own], rows))
    possible = possible_families(names) if values or program.families else {}
    offer = ", ".join(families)
    chosen = values or next((measure for measure in program.families if _called(measure, possible)), None)
    if chosen is None:
        if columns.among(columns.measurements)[places].all():
            return ""
        if (~headed(STATISTIC, list(families))).sum() > 1:  # p-values and intervals go by their names
            raise ValueError(
                f"it has several measurements of each sample: {offer}. Choose one with {option('values')}."
            )
        return ""
    measure_at = {k: measure for measure, family in families.items() for k in family.values()}
    family = _called(chosen, families) or _called(chosen, possible)
    if not family or (are_samples and len({measure_at[k] for k in family.values() if k in measure_at}) > 1):
        known = f"Choose from {offer}" if families else f"Its columns are {some(names, 8)}"
        raise ValueError(f"no one family of columns is named {chosen!r}. {known}.")
    others = np.delete(np.arange(len(places)), list(family.values()))
    is_measure = np.isin(others, list(measure_at))
    columns.set_aside(places[others[is_measure]], "another measurement", UNUSED, noted=False)
    columns.set_aside(places[others], f"not of the family {chosen!r}", noted=False)
    columns.names[places[list(family.values())]] = list(family)
    left = [measure for measure in families if spaced(measure) != spaced(chosen)]
    choice = f" and left {some(left, 8)}; choose with {option('values')}" if left else ""
    columns.notes.append(f"Took the columns of {chosen!r}{choice}.")
    return chosen


def name_by_levels(columns: Lines, header: int, levels: np.ndarray, values: str | None) -> bool:
    """Name the columns from a header of several rows. Returns whether `values` chose a part of it.

    `levels` are the grid's rows of the whole header, of which `header` has given the names so far.
    """
    places = columns.data
    cells = {row: columns.grid.cells(row, columns.positions[places]) for row in levels}
    table = pd.DataFrame(cells, places, dtype="string").replace("", None).ffill().fillna("")  # merged cells
    is_summary = np.any([named(CENTRE_WORD, table[row].tolist()) for row in levels[levels != header]], axis=0)
    if not values and 2 * is_summary.sum() < len(places) and not is_summary[: len(places) // 2].any():
        columns.set_aside(places[is_summary], "headed as summaries")
        table = table[~is_summary]
    chosen = [row for row in levels if values and (table[row].str.casefold() == values.casefold()).any()]
    if chosen and values:
        level = table.pop(chosen[0])
        is_kept = level.str.casefold() == values.casefold()
        is_other = ~is_kept & (level != "")
        columns.set_aside(table.index[is_other].to_numpy(), "another measurement", UNUSED, noted=False)
        columns.set_aside(table.index[~is_kept].to_numpy(), f"not under {values!r}", noted=False)
        columns.notes.append(f"Took the columns under {values!r}.")
        table = table[is_kept]
    used = [header if header in table else table.nunique().idxmax()]
    if 2 * table[used[0]].duplicated(keep=False).sum() > len(table) and not table.duplicated().any():
        for row in table:
            if table[sorted({*used, row})].duplicated().sum() < table[used].duplicated().sum():
                used = sorted([*used, row])
    if chosen or len(used) > 1:
        columns.names[table.index] = [" ".join(parts).strip() for parts in table[used].to_numpy()]
    if len(used) > 1:
        columns.notes.append(f"Named the columns from several header rows; choose with {option('values')}.")
    return bool(chosen)


def _listings(names: np.ndarray) -> dict[str, np.ndarray]:
    """The two halves of a table that lists every variable again, with some words after its name."""
    known, last = set(names), names[-1]
    for ending in (last[k:] for k in range(len(last)) if last[:k] in known and not last[k].isalnum()):
        is_again = np.array([name.endswith(ending) and name.removesuffix(ending) in known for name in names])
        if 2 * is_again.sum() == len(names) > LEAST_CELLS:
            return {"plain": ~is_again, spaced(ending): is_again}
    return {}


def choose_rank(variables: Lines, values: str | None, program: Program) -> bool:
    """Keep one rank of variables that are nested, or in rows and listed twice. Returns whether they are."""
    names = variables.names[variables.data]
    members = {rank: named(pattern, names) for rank, pattern in program.ranks}
    present = {rank: fits for rank, fits in members.items() if fits.any()}
    chosen = spaced(values or next(iter(present), ""))
    if not (present := present or (_listings(names) if variables.kind == "row" and len(names) else {})):
        return False
    if chosen not in present:
        cause = f"it has no rank {values!r}" if values else "it lists every variable twice"
        raise ValueError(f"{cause}. Choose from {some(list(present), 8)} with {option('values')}.")
    variables.set_aside(variables.data[~present[chosen]], "another rank", UNUSED, noted=False)
    variables.notes.append(f"Took the rank {chosen!r} and left the others; choose with {option('values')}.")
    return True
