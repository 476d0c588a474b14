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
from corrgraph.io.lines import EXAMINED, Lines
from corrgraph.io.options import long_advice

Signs = dict[str, np.ndarray]  # for each way to differ from the block, the lines that do
LEAST_VARIABLES = 10  # fewer are of one kind by chance, as in any small table of a clinic or a survey
DEPTH = 3  # a line with this many of the block on either side is within it


def keep_block(samples: Lines, variables: Lines) -> None:
    """Set aside what differs from the block in two ways, and doubt a sample whose numbers alone do."""
    if samples.kind == "column":
        samples.set_aside(samples.data[~samples.hold_numbers(variables)], "empty")
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        _keep_variables(variables, samples)
        _keep_samples(samples, variables)


def _set_aside(lines: Lines, places: np.ndarray, signs: Signs, chosen: np.ndarray) -> None:
    for k in np.flatnonzero(chosen):
        ways = ", ".join(way for way, differs in signs.items() if differs[k])
        lines.set_aside(places[[k]], f"unlike the measurements in {ways}", noted=False)


def _apart(lines: Lines, places: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Which of `places` are cut off by annotations from the run of lines that holds most of `block`."""
    runs = np.cumsum(lines.are_borders)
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
    apart = _apart(variables, places, data)
    inner = data[~_apart(variables, data, data)]
    inner = inner[len(inner) // 4 : len(inner) - len(inner) // 4] if len(inner) >= LEAST_VARIABLES else inner
    inner = inner[:: len(inner) // len(places) + 1]
    values, block = (variables.some_values(lines, samples) for lines in (places, inner))
    names = variables.names[places]
    signs = {"place": apart, "name": off_pattern(names, variables.names[inner], digits=False)}
    signs["variation"] = apart & ~(np.fmax.reduce(values, axis=1) > np.fmin.reduce(values, axis=1))
    if len(data) >= LEAST_VARIABLES:
        are_whole = oddities.are_whole(block)[np.isfinite(magnitudes(block)).any(axis=1)]
        are_counts, are_fractions = are_whole.all(), not are_whole.any()
        fractions = kind_shares(values, oddities.LEAST_CELLS)[:, 0]
        centres = np.nanmedian(values, axis=1)
        n_values = np.array([len(np.unique(line[np.isfinite(line)])) for line in values])
        signs["kind"] = (are_fractions & (fractions == 0)) | (are_counts & (fractions > 0.5))
        signs["codes"] = are_fractions & oddities.are_whole(values) & (n_values == 2)
        signs["scale"] = signs["name"] & ((centres > np.nanmax(block)) | (centres < np.nanmin(block)))
        is_trait = headings.headed(headings.TRAIT, names)
        is_uniform = are_counts or are_fractions or signs["name"].any()
        is_early = apart & (places < inner[0]) & (len(data) - apart.sum() >= NEARLY_ALL * len(data))
        signs["meaning"] = is_trait & (is_uniform or len(data) > EXAMINED)
        decisive = signs["meaning"] | (is_early & is_uniform & (len(data) >= 2 * LEAST_VARIABLES))
    else:
        decisive = np.zeros(len(places), bool)
    n_signs = np.sum(list(signs.values()), axis=0)
    chosen = ((n_signs >= 2) & (stands_out | apart)) | (decisive & stands_out)
    _set_aside(variables, places, signs, chosen & ~_within(n_signs == 0))


def _core(shares: np.ndarray, sizes: np.ndarray, correlations: np.ndarray, series: np.ndarray) -> np.ndarray:
    """The lines that are surely samples: those like the one that the most others resemble."""
    alike = ~differ_in_kind(shares[:, None], shares) & (np.abs(np.log10(sizes[:, None] / sizes)) < 1)
    support = (alike * (1 + np.fmax(correlations, 0) + (series[:, None] & series))).sum(axis=1)
    best = len(support) - 1 - support[::-1].argmax()  # in a tie, since annotations come first
    usual = np.nanmedian(correlations[best, alike[best]])
    return alike[best] & ~((usual > 0.5) & (correlations[best] < 0.5 * usual))


def _keep_samples(samples: Lines, variables: Lines) -> None:
    places, stands_out = samples.near_ends()
    if len(places) < 3 or not stands_out.any() or len(variables.data) < LEAST_FOR_SHARES:
        return
    values = samples.some_values(places, variables)
    shares, correlations, sizes = kind_shares(values), rank_correlations(values), magnitudes(values)
    size, filled = np.nanmedian(sizes, axis=1), np.isfinite(sizes).mean(axis=1)
    core = _core(shares, size, correlations, ~stands_out)
    if not core.any():
        return
    agreement = np.nanmedian(correlations[:, core], axis=1)
    usual = np.nanmedian(agreement[core])
    follows = (usual > 0.5) & (agreement > 0.75 * usual)
    lowest, highest = np.nanquantile(sizes[core], [0.001, 0.999])
    lacks_zeros = (values != 0).all(axis=1) & (np.median((values[core] == 0).mean(axis=1)) >= 0.25)
    other_kind = differ_in_kind(shares, np.nanmedian(shares[core], axis=0)) | lacks_zeros
    names = samples.names[places]
    # A blank or a failed sample differs in each of the later ways, but in none of the first.
    strong = {
        "place": _apart(samples, places, places[core]),
        "name": stands_out & off_pattern(names, names[core & ~stands_out | core & stands_out.all()], True),
        "kind": (other_kind | (size > 1000 * np.median(size[core]))) & ~follows,
    }
    signs = strong | {
        "scale": (size < lowest) | (size > highest),
        "gaps": np.isfinite(values).mean(axis=1) < 0.5 * np.isfinite(values[core]).mean(axis=1).min(),
        "course": (usual > 0.5) & ~(agreement >= 0.5 * usual),
        "order": strong["kind"] & oddities.mostly_ascend(values),
    }
    is_open = (stands_out | strong["place"]) & ~_within(core & ~strong["name"])
    differs = is_open & np.any(list(strong.values()), axis=0) & (np.sum(list(signs.values()), axis=0) >= 2)
    is_block = 2 * core.sum() > len(places) or (core & ~stands_out).sum() > 1
    if not is_block:
        samples.doubt(places[differs], f"it is unlike the others, and so are most. {long_advice()}")
        differs[:] = False
    _set_aside(samples, places, signs, differs)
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
