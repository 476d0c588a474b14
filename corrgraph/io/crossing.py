"""Find the families of columns in a table that has several measurements of each sample.

Their names cross a set of samples with a set of measurements: a_count, a_TPM, b_count, b_TPM. But so do
ctrl_1, ctrl_2, drug_1, drug_2, which are all samples. Words and values tell the two apart.
"""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from corrgraph.io.headings import MEASURE
from corrgraph.io.likeness import LEAST_FOR_SHARES, differ_in_kind, kind_shares, rank_correlations

Family = dict[str, int]  # the place of each sample's column
_JOINT = re.compile(r"[ _.:,|-]+")
_MOST_TRIED = 20  # crossings, the largest first
_COMPARED = 8  # samples of a family


def spaced(name: str) -> str:
    return _JOINT.sub(" ", name).lower().strip()


def _cuts(name: str, repeat: int) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a measurement and a sample. A plain name is known by its turn."""
    yield f"block {repeat}" if repeat > 1 else "plain", name
    for joint in _JOINT.finditer(name):
        if (start := name[: joint.start()]) and (end := name[joint.end() :]):
            yield from ((start, end), (end, start))


def possible_families(names: np.ndarray) -> dict[str, Family]:
    """For each start or end that several names share, the rest of those names."""
    families: dict[str, Family] = defaultdict(dict)
    met = Counter[str]()
    for place, name in enumerate(names):
        met[name] += 1
        for measure, sample in _cuts(name, met[name]):
            families[measure].setdefault(sample, place)
    return dict(families)


def _crossings(families: dict[str, Family]) -> list[dict[str, Family]]:
    """The sets of two or more families that have the same samples."""
    families = {measure: family for measure, family in families.items() if len(family) > 1}
    measures_of = defaultdict(set)
    for measure, family in families.items():
        for sample in family:
            measures_of[sample].add(measure)
    shared = {
        tuple(family): set.intersection(*map(measures_of.__getitem__, family)) for family in families.values()
    }
    crossed = sorted(
        (own for own in shared if len(shared[own]) > 1), key=lambda own: -len(own) * len(shared[own])
    )
    return [
        {
            measure: {sample: families[measure][sample] for sample in samples}
            for measure in sorted(shared[samples], key=lambda measure: families[measure][samples[0]])
        }
        for samples in crossed[:_MOST_TRIED]
    ]


def known_words(measure: str) -> str:
    return " ".join(found[0] for found in MEASURE.finditer(spaced(measure)))


def _are_copies(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether each sample's two columns agree as rescaled ones do, a hundred times better than replicates."""
    distances = 1 - rank_correlations(np.vstack([first, second]))[: len(first), len(first) :]
    is_own = np.eye(len(first), dtype=bool)
    has_enough = first.shape[1] >= LEAST_FOR_SHARES
    return has_enough and 100 * np.nanmedian(distances[is_own]) < np.nanmedian(distances[~is_own])


def _count_measurements(crossing: dict[str, Family], values: Callable[[list[int]], np.ndarray]) -> int:
    """How many of the families are no mere group of samples beside an earlier one."""
    different: list[tuple[str, np.ndarray, np.ndarray]] = []
    unnumbered = {re.sub(r"\d+", "", measure): measure for measure in crossing}  # 1_TPM and 2_TPM are one
    for measure in unnumbered.values():
        family = crossing[measure]
        word, numbers = known_words(measure), values(list(family.values())[:_COMPARED])
        shares = kind_shares(numbers)
        if all(
            word != other_word or differ_in_kind(shares, other_shares).all() or _are_copies(numbers, others)
            for other_word, other_shares, others in different
        ):
            different.append((word, shares, numbers))
    return len(different)


def find_families(names: np.ndarray, values: Callable[[list[int]], np.ndarray]) -> dict[str, Family]:
    """The family of each measurement, or none if there is only one. `values` gives the columns at places."""
    best: dict[str, Family] = {}
    most: tuple[int, ...] = (2, -len(names))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        for crossing in _crossings(possible_families(names)):
            # Annotations cross too, as mz_min and rt_max do, but they are few.
            is_large = 2 * sum(map(len, crossing.values())) > len(names)
            if is_large or any(map(known_words, crossing)):
                # In a tie, the measurements' names take all the known words and no others.
                lengths = sum(len(known_words(measure)) for measure in crossing), -sum(map(len, crossing))
                fit = _count_measurements(crossing, values), -len(crossing), *lengths
                best, most = (crossing, fit) if fit > most else (best, most)
    return best
