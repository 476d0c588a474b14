"""Choose one measurement where a table has several: families of columns, or ranks of taxa.

The names of families cross samples with measurements: a_count, a_TPM, b_count, b_TPM. But ctrl_1, ctrl_2,
drug_1, drug_2 cross too, and are all samples. Words and values tell the two apart.
"""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from corrgraph.io import likeness
from corrgraph.io.headings import CENTRE_WORD, STATISTIC, headed, measure_words, named, spaced, stems
from corrgraph.io.layout import Layout
from corrgraph.io.likeness import LEAST_CELLS, LEAST_FOR_SHARES, kind_shares
from corrgraph.io.lines import BESIDE_HEADER, LEFT_OUT, MOST_CELLS, Lines
from corrgraph.io.names import some
from corrgraph.io.options import option

Families = dict[str, dict[str, int]]  # for each measurement, the place of each sample's column
_MOST_TRIED = 20  # crossings, the largest first
_COMPARED = 8  # samples of a family
# What particular programs write. R turns the spaces in names into dots.
_MAXQUANT = "Majority.protein.IDs"
_MAXQUANT_FAMILIES = "LFQ intensity", "Reporter intensity corrected", "Intensity"
_FLAGS = "Reverse|Potential.contaminant|Contaminant|Only.identified.by.site"  # a + rules the row out
_METAPHLAN, _HUMANN = r"[kd]__[^|]*\|p__[^|]*", r"UNINTEGRATED|UNGROUPED|[^|]+\|g__\w+\.s__.*"
_RANKS = "species", "genus", "family", "order", "class", "phylum"
# Counts of the reads that were assigned to no variable.
_TALLY = r"_*(no_feature|alignment_not_unique|too_low_aQual|not_aligned)|__[a-z_Q]+"
_TALLY += r"|N_(unmapped|multimapping|noFeature|ambiguous)|(UNMAPPED|UNINTEGRATED|UNGROUPED)(\|.*)?"


def _possible_families(columns: Lines) -> Families:
    """For each start or end of a name, the rests of the names that have it. Repeated names form blocks."""
    families: Families = defaultdict(dict)
    met = Counter[str]()
    for place in columns.data:
        met[name := columns.names[place]] += 1
        families[f"block {met[name]}" if met[name] > 1 else "plain"][name] = place
        name = re.sub(r"\[(.+)]$", r" \1", name)
        for joint in re.finditer(r"[ _.:,|-]+", name):
            if (start := name[: joint.start()]) and (end := name[joint.end() :]):
                families[start].setdefault(end, place)
                families[end].setdefault(start, place)
    return dict(families)


def _crossings(families: Families) -> list[Families]:
    """The sets of two or more families that have the same samples."""
    families = {measure: family for measure, family in families.items() if len(family) > 1}
    measures_of = defaultdict(set)
    for measure, family in families.items():
        for sample in family:
            measures_of[sample].add(measure)
    shared = {tuple(own): set.intersection(*map(measures_of.__getitem__, own)) for own in families.values()}
    crossed = [samples for samples in shared if len(shared[samples]) > 1]
    return [
        {
            measure: {sample: families[measure][sample] for sample in samples}
            for measure in sorted(shared[samples], key=lambda measure: families[measure][samples[0]])
        }
        for samples in sorted(crossed, key=lambda own: -len(own) * len(shared[own]))[:_MOST_TRIED]
    ]


def _are_two_measurements(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two families differ in kind, or agree as rescaled copies do, far better than replicates."""
    distances = 1 - likeness.rank_correlations(np.vstack([first, second]))[: len(first), len(first) :]
    is_own = np.eye(len(first), dtype=bool)
    are_copies = 100 * np.nanmedian(distances[is_own]) < np.nanmedian(distances[~is_own])
    # Counts of all and of unique matches are the same number for most proteins.
    same = (first[:, None] == second).sum(axis=2, where=first[:, None] != 0) / (first != 0).sum(axis=1)
    are_copies |= np.median(same[is_own]) > max(0.5, 2 * np.median(same[~is_own]))
    are_copies &= first.shape[1] >= LEAST_FOR_SHARES
    return bool(are_copies or likeness.differ_in_kind(kind_shares(first), kind_shares(second)).all())


def _count_measurements(crossing: Families, columns: Lines) -> int:
    """How many of the families are no mere group of samples beside an earlier one."""
    found: list[tuple[str, np.ndarray]] = []
    for measure in {re.sub(r"\d+", "", name): name for name in crossing}.values():  # 1_TPM and 2_TPM are one
        words = measure_words(measure)
        places = [*crossing[measure].values()][:_COMPARED]
        values = np.vstack([columns.values([k], MOST_CELLS) for k in places])
        if all(words != theirs or _are_two_measurements(values, others) for theirs, others in found):
            found.append((words, values))
    return max(len(found), 2 * int(headed(STATISTIC, list(crossing)).any()))  # no group has p-values


def _measurements(possible: Families, columns: Lines) -> Families:
    """The family of each measurement, or none if there is only one."""
    best: Families = {}
    best_fit: tuple[int, ...] = (2, -len(columns.names))
    for crossing in _crossings(possible):
        # Annotations cross too, as mz_min and rt_max do, but they are few.
        if 2 * sum(map(len, crossing.values())) > len(columns.data) or any(map(measure_words, crossing)):
            # In a tie, the measurements' names take all the known words and no others.
            lengths = sum(len(measure_words(measure)) for measure in crossing), -sum(map(len, crossing))
            fit = _count_measurements(crossing, columns), -len(crossing), *lengths
            best, best_fit = (crossing, fit) if fit > best_fit else (best, best_fit)
    return best


def _choose_family(columns: Lines, usual: tuple[str, ...]) -> str:
    """Keep the family that the user names, or else the first of the `usual` that is there. Returns it."""
    possible = _possible_families(columns)
    families = _measurements(possible, columns)
    if not (columns.are_samples or columns.options.values or any(map(measure_words, families))):
        return ""  # the opening and the closing price are both variables, but a peak has one area
    known = {spaced(name): family for name, family in [*possible.items(), *families.items()]}
    chosen = columns.options.values or next((name for name in usual if spaced(name) in known), "")
    offer = ", ".join(families)
    if not chosen:
        # P-values and intervals are set aside later, by their names.
        if (~headed(STATISTIC, list(families))).sum() > 1 and not columns.are_vouched[columns.data].all():
            raise ValueError(
                f"it has several measurements of each sample: {offer}. Choose one with {option('values')}."
            )
        return ""
    family = known.get(spaced(chosen), {})
    measure_at = {k: name for name, members in families.items() for k in members.values()}
    if not family or (columns.are_samples and len({*map(measure_at.get, family.values())} - {None}) > 1):
        hint = f"Choose from {offer}" if offer else f"Its columns are {some(columns.names[columns.data], 8)}"
        raise ValueError(f"no one family of columns is named {chosen!r}. {hint}.")
    # A sample of the same series may lack the other measurements.
    series, whole = set(stems([*family])), {spaced(name): own for name, own in possible.items()}
    alike = {name: k for name, k in whole.get(spaced(chosen), {}).items() if stems([name])[0] in series}
    family = family | {name: k for name, k in alike.items() if k not in measure_at}
    others = np.setdiff1d(columns.data, [*family.values()])
    columns.set_aside(np.intersect1d(others, [*measure_at]).astype(int), "another measurement", LEFT_OUT)
    columns.set_aside(others, f"not of the family {chosen!r}")
    columns.names[[*family.values()]] = [*family]
    left = [name for name in families if spaced(name) != spaced(chosen)]
    choice = f" and left {some(left, 8)}; choose with {option('values')}" if left else ""
    columns.options.note(f"Took the columns of {chosen!r}{choice}.")
    return chosen


def _ranks(names: np.ndarray) -> dict[str, np.ndarray]:
    """Where the same thing is listed more than once, the names in each listing. The usual one is first."""
    if named(_METAPHLAN, names).any():
        return {rank: fits for rank in _RANKS if (fits := named(rf".*\|{rank[0]}__[^|]*", names)).any()}
    if named(_HUMANN, names).any():
        return {"community": ~(is_part := named(r".*\|.*", names)), "species": is_part}
    known, last = set(names), names[-1]
    for ending in (last[k:] for k in range(len(last)) if last[:k] in known and not last[k].isalnum()):
        is_again = np.array([name.endswith(ending) and name.removesuffix(ending) in known for name in names])
        if 2 * is_again.sum() == len(names) > LEAST_CELLS:
            return {"plain": ~is_again, spaced(ending): is_again}
    return {}


def choose_measurement(rows: Lines, columns: Lines) -> str:
    """Drop tallies and marked rows, and keep one rank or one family of columns. Returns its name."""
    variables, values = rows if columns.are_samples else columns, rows.options.values
    ranks, places = _ranks(variables.names[variables.data]), variables.data
    if (is_tally := named(_TALLY, variables.names)).any():
        variables.set_aside(is_tally | (variables.names == "ambiguous"), "tallies of a read counter")
    for k in np.flatnonzero(named(_FLAGS, columns.names) & columns.are_samples):
        if set(marks := rows.grid.cells(rows.positions, columns.positions[k])) <= {"+", "", "NA"}:
            rows.set_aside(np.equal(marks, "+"), f"marked {columns.names[k]!r}", LEFT_OUT)
            columns.is_data[k], columns.roles[k], columns.reasons[k] = False, LEFT_OUT, "marks rows"
    if not ranks or ("plain" in ranks and variables is columns):
        usual = _MAXQUANT_FAMILIES if named(_MAXQUANT, columns.names).any() else ()
        has_levels = BESIDE_HEADER in rows.reasons[:1]
        return _choose_family(columns, usual) if values or columns.are_samples or has_levels else ""
    if (chosen := spaced(values or ("" if "plain" in ranks else next(iter(ranks))))) not in ranks:
        cause = f"it has no rank {values!r}" if values else "it lists every variable twice"
        raise ValueError(f"{cause}. Choose from {some(list(ranks), 8)} with {option('values')}.")
    variables.set_aside(places[~ranks[chosen]], "another rank", LEFT_OUT)
    rows.options.note(f"Took the rank {chosen!r}; choose with {option('values')}.")
    return chosen


def name_by_levels(columns: Lines, layout: Layout) -> None:
    """Name the columns from as many rows of the header as tell them apart, and any that holds `values`."""
    places, header, values = columns.data, int(layout.header or 0), columns.options.values
    levels = sorted([header, *layout.extra_headers])
    cells = {row: columns.grid.cells(row, columns.positions[places]) for row in levels}
    table = pd.DataFrame(cells, places, dtype="string").replace("", None).ffill().fillna("")  # merged cells
    is_summary = np.any([named(CENTRE_WORD, table[row].tolist()) for row in layout.extra_headers], axis=0)
    if not values and 2 * is_summary.sum() < len(places) and not is_summary[: len(places) // 2].any():
        columns.set_aside(places[is_summary], "headed as summaries")
        table = table[~is_summary]
    used = {header} | {row for row in levels if values and spaced(values) in set(table[row].map(spaced))}
    if 2 * table[header].duplicated(keep=False).sum() > len(table):
        for row in levels:
            if table[[*used, row]].duplicated().sum() < table[[*used]].duplicated().sum():
                used.add(row)
    if len(used) > 1:
        columns.names[table.index] = [" ".join(parts).strip() for parts in table[sorted(used)].to_numpy()]
        columns.options.note(f"Named the columns from several header rows; choose with {option('values')}.")
