"""Find the block of measurements, and set aside the lines of numbers around it.

The lines of a block stand together, are named on one pattern and hold one kind of number. Samples are also
filled, of one scale, and correlated. A measurement may lack any one of these marks, but seldom two.
"""

import warnings

import numpy as np

from corrgraph.io import headings, oddities
from corrgraph.io.likeness import (
    LEAST_FOR_SHARES,
    NEARLY_ALL,
    differ_in_kind,
    kind_shares,
    magnitudes,
    off_pattern,
    rank_correlations,
)
from corrgraph.io.lines import EXAMINED, NO_BLOCK, Lines

Signs = dict[str, np.ndarray]  # for each way to differ from the block, the lines that do
LEAST_VARIABLES = 10  # fewer are of one kind by chance, as in any small table of a clinic or a survey
DEPTH = 3  # a line with this many of the block on either side is within it


def keep_block(samples: Lines, variables: Lines) -> None:
    """Set aside what differs from the block in two ways, and doubt a sample whose numbers alone do."""
    if samples.kind == "column":
        samples.set_aside(samples.data[~samples.hold_numbers(variables)], "empty")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        _keep_variables(variables, samples)
        n_samples = len(samples.data)
        _keep_samples(samples, variables)
        if len(samples.data) < n_samples:  # what lay beyond those lines is now cut off
            _keep_samples(samples, variables)


def _set_aside(lines: Lines, places: np.ndarray, signs: Signs, chosen: np.ndarray) -> None:
    for k in np.flatnonzero(chosen):
        ways = ", ".join(way for way, differs in signs.items() if differs[k])
        lines.set_border(places[[k]], f"unlike the measurements in {ways}")


def _count(signs: Signs) -> np.ndarray:
    return np.sum(list(signs.values()), axis=0)


def _apart(borders: np.ndarray, places: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Which of `places` are cut off by `borders` from the run of lines that holds most of `block`."""
    runs = np.cumsum(borders)
    sizes = np.bincount(runs[block])
    return (runs[places] != sizes.argmax()) & (2 * sizes.max() > len(block))


def _within(in_block: np.ndarray) -> np.ndarray:
    before = np.cumsum(in_block) - in_block
    return (before >= DEPTH) & (in_block.sum() - in_block - before >= DEPTH)


def _keep_variables(variables: Lines, samples: Lines) -> None:
    """Variables may each have their own unit. Only where the rest are alike can one be seen to differ."""
    data, (places, stands_out) = variables.data, variables.near_ends()
    if not stands_out.any() or not len(samples.data):
        return
    is_apart = _apart(variables.are_borders, data, data)
    apart, inner = np.isin(places, data[is_apart]), data[~is_apart]
    is_wide = len(inner) >= LEAST_VARIABLES
    if is_wide:  # the middle half, which annotations do not reach
        inner = inner[len(inner) // 4 : -(len(inner) // 4) : len(inner) // (4 * EXAMINED) + 1]
    values, block = (variables.some_values(lines, samples) for lines in (places, inner))
    names = variables.names[places]
    signs = {
        "place": apart,
        "name": off_pattern(names, variables.names[inner], digits=False),
        "variation": apart & ~(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1)),
    }
    is_clear = np.zeros(len(places), bool)
    if is_wide:
        are_whole = oddities.are_whole(block)[np.isfinite(magnitudes(block)).any(axis=1)]
        fractions, centres = kind_shares(values, oddities.LEAST_CELLS)[:, 0], np.nanmedian(values, axis=1)
        is_binary = np.array([len(np.unique(line[np.isfinite(line)])) == 2 for line in values])
        signs["kind"] = (fractions > 0.5) & are_whole.all() | (fractions == 0) & ~are_whole.any()
        signs["codes"] = is_binary & oddities.are_whole(values) & ~are_whole.any()
        if signs["name"].any():
            rest = variables.some_values(np.setdiff1d(data, places[signs["name"]]), samples)
            signs["scale"] = (centres > np.nanmax(rest, initial=0)) | (centres < np.nanmin(rest, initial=0))
        is_of_one_sort = are_whole.all() or not are_whole.any() or signs["name"].any() or len(data) > EXAMINED
        signs["meaning"] = headings.headed(headings.TRAIT, names) & is_of_one_sort
        # A few numbers among the columns of text that come before a large block describe the samples too.
        is_early = apart & (places < inner[0]) & (is_apart.mean() <= 1 - NEARLY_ALL)
        is_clear = signs["meaning"] | (is_early & is_of_one_sort & (len(data) >= 2 * LEAST_VARIABLES))
    chosen = ((_count(signs) >= 2) & (stands_out | apart)) | (is_clear & stands_out)
    _set_aside(variables, places, signs, chosen & ~_within(_count(signs) == 0))


def _core(shares: np.ndarray, sizes: np.ndarray, correlations: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The lines that are surely samples: those like the one that the most others resemble."""
    alike = ~differ_in_kind(shares[:, None], shares) & (np.abs(np.log10(sizes[:, None] / sizes)) < 1)
    support = (alike * (1 + np.fmax(correlations, 0) + (series[:, None] & series))).sum(axis=1)
    best = len(support) - 1 - support[::-1].argmax()  # in a tie, since annotations come first
    usual = np.nanmedian(correlations[best, alike[best]])
    return alike[best] & ~((usual > 0.5) & (correlations[best] < 0.5 * usual))


def _keep_samples(samples: Lines, variables: Lines) -> None:
    places, stands_out = samples.near_ends()
    if len(places) < 3 or not stands_out.any() or len(variables.data) < oddities.LEAST_CELLS:
        return
    is_long = len(variables.data) >= LEAST_FOR_SHARES
    values = samples.some_values(places, variables)
    shares, correlations, sizes = kind_shares(values), rank_correlations(values), magnitudes(values)
    correlations *= is_long
    size, filled = np.nanmedian(sizes, axis=1), np.isfinite(sizes).mean(axis=1)
    core = _core(shares, size, correlations, ~stands_out)
    if not core.any():
        return
    agreement = np.nanmedian(correlations[:, core], axis=1)
    usual = np.nanmedian(agreement[core])
    follows = (usual > 0.5) & (agreement > 0.75 * usual)
    lowest, highest = np.nanquantile(sizes[core], [0.001, 0.999])
    zeros = (values == 0).mean(axis=1)
    is_sparse = np.median(zeros[core]) >= 0.25
    lacks_zeros = is_sparse & (zeros == 0)
    other_kind = differ_in_kind(shares, np.nanmedian(shares[core], axis=0)) | lacks_zeros
    other_kind = is_long & (other_kind | (size > 1000 * np.median(size[core])))
    names = samples.names[places]
    # A blank or a failed sample differs in each of the later ways, but in none of the first.
    strong = {
        "place": _apart(samples.are_borders | samples.follow_gaps(), places, places[core]),
        "name": stands_out & off_pattern(names, names[core & ~stands_out | core & stands_out.all()], True),
        "kind": other_kind & ~follows,
    }
    signs = strong | {
        "scale": (size < lowest) | (size > highest),
        "gaps": np.isfinite(values).mean(axis=1) < 0.5 * np.isfinite(values[core]).mean(axis=1).min(),
        # A sample of another community has other species, but as many zeros.
        "course": (usual > 0.5) & ~(agreement >= 0.5 * usual) & ~(is_sparse & (zeros >= 0.25)),
        "order": strong["kind"] & oddities.mostly_ascend(values),
    }
    is_open = (stands_out | (strong["place"] & (strong["kind"] | signs["scale"]))) & ~_within(
        core & ~strong["name"]
    )
    if 2 * core.sum() > len(places) or (core & ~stands_out).sum() > 1:
        _set_aside(samples, places, signs, is_open & (_count(strong) > 0) & (_count(signs) >= 2))
    elif samples.kind == "column" and is_long and (is_open & (_count(signs) > 0)).any():
        samples.doubt(places[is_open & ~core], NO_BLOCK)
    samples.doubt(
        places[is_open & strong["kind"]], "the numbers are of another kind than those of the samples"
    )
    if samples.kind == "column":
        is_faint = (size < np.median(size[core])) & (~signs["scale"] | (filled < 1))
        nearest = np.nanmax(
            correlations[:, core | (agreement >= 0.25 * usual)], axis=1
        )  # a time course drifts from its start
        unrelated = (usual > 0.7) & (agreement < 0.25 * usual) & (nearest < 0.7 * usual) & ~is_faint
        samples.doubt(places[is_open & unrelated], "the samples resemble each other, but not it")
