"""Choose one measurement where a table has a family of columns for each of several."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from corrgraph.io.headings import named
from corrgraph.io.lines import DATA, UNUSED, Lines
from corrgraph.io.names import some
from corrgraph.io.options import option
from corrgraph.io.programs import Program

# Only these words make a family unasked: ctrl_1, ctrl_2, drug_1, drug_2 have the same form and are samples.
_MEASURE = re.compile(
    r"(?<![a-z])((raw|normali[sz]ed|scaled|expected|read|(max)?lfq|reporter|peak|ms/ms|"
    r"(unique |total )?spectral) )?"
    r"(counts?|reads|fpkm|rpkm|tpm|cpm|ibaq|intensity( corrected| count)?|abundances?|area|height)(?![a-z])"
)
_JOINTS = " _.:-"


def _spaced(name: str) -> str:
    return re.sub(f"[{_JOINTS}]", " ", name).lower()


def _family(names: np.ndarray, measure: str) -> dict[int, str]:
    """The places of the names that start or end with `measure`, each with the rest of its name."""
    measure, starting, ending = _spaced(measure), {}, {}
    for k, name in enumerate(names):
        spaced = _spaced(name)
        if any(measure in longer[0] != measure for longer in _MEASURE.finditer(spaced)):
            continue  # "LFQ intensity" is not "Intensity"
        if spaced.startswith(f"{measure} "):
            starting[k] = name[len(measure) :].strip(_JOINTS)
        if spaced.endswith(f" {measure}"):
            ending[k] = name[: -len(measure)].strip(_JOINTS)
    return max(starting, ending, key=len)


def _measures(names: np.ndarray) -> list[str]:
    """The measures that the table has for two or more of the same samples."""
    samples, spelled = defaultdict(set), {}
    for name in names:
        if found := _MEASURE.search(spaced := _spaced(name)):
            samples[found[0]].add(spaced.replace(found[0], "").strip())
            spelled[found[0]] = name[found.start() : found.end()]
    largest: set[str] = max(samples.values(), key=len, default=set())
    return [spelled[measure] for measure, own in samples.items() if len(own & largest) > 1]


def choose_family(columns: Lines, values: str | None, program: Program, are_samples: bool) -> None:
    """Keep the family that `values` or the program names. Refuse samples that come in several."""
    places = columns.data
    names = columns.names[places]
    measures = _measures(names) if are_samples or values else []
    chosen = values or next((measure for measure in program.families if _family(names, measure)), None)
    if chosen is None:
        if len(measures) > 1:
            raise ValueError(
                f"it has several measurements of each sample: {some(measures, 8)}. "
                f"Choose one with {option('values')}."
            )
        return
    if not (family := _family(names, chosen)):
        known = f"Choose from {some(measures, 8)}" if measures else f"Its columns are {some(names, 8)}"
        raise ValueError(f"no family of columns is named {chosen!r}. {known}.")
    others = np.delete(places, list(family))
    of_a_sample = rf".*[{_JOINTS}]({{0}})([{_JOINTS}].*)?|({{0}})[{_JOINTS}].*"
    samples = "|".join(map(re.escape, family.values()))
    is_other_family = named(of_a_sample.format(samples), columns.names[others])
    columns.set_aside(others[is_other_family], role=UNUSED)
    columns.set_aside(others)
    columns.names[places[list(family)]] = list(family.values())
    left = [measure for measure in measures if _spaced(measure) != _spaced(chosen)]
    choice = f" and left {some(left, 8)}; choose with {option('values')}" if left else ""
    columns.notes.append(f"Took the columns of {chosen!r}{choice}.")


def name_by_levels(columns: Lines, header: int, levels: np.ndarray, values: str | None) -> bool:
    """Name the columns from a header of several rows. Returns whether `values` chose a part of it.

    `levels` are the grid's rows of the whole header, of which `header` has given the names so far.
    """
    places = columns.data
    cells = {row: columns.grid.cells(row, columns.positions[places]) for row in levels}
    table = pd.DataFrame(cells, places, dtype="string").replace("", None).ffill().fillna("")  # merged cells
    chosen = [row for row in levels if values and (table[row].str.casefold() == values.casefold()).any()]
    if chosen and values:
        is_kept = table.pop(chosen[0]).str.casefold() == values.casefold()
        columns.set_aside(table.index[~is_kept].to_numpy(), role=UNUSED)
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


def choose_rank(variables: Lines, values: str | None, program: Program) -> None:
    """Keep one rank of nested variables, since each is a part of its parents."""
    is_data = variables.roles == DATA
    members = {rank: named(pattern, variables.names) & is_data for rank, pattern in program.ranks}
    present = {rank: fits for rank, fits in members.items() if fits.any()}
    chosen = (values or next(iter(present), "")).lower()
    if chosen not in present:
        raise ValueError(f"it has no rank {values!r}. Choose from {some(list(present), 8)}.")
    variables.set_aside(~present[chosen], role=UNUSED)
    variables.notes.append(f"Took the rank {chosen!r} and left the others; choose with {option('values')}.")
