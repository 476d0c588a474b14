"""Find the block of measurements, and set aside the lines of numbers around it.

The lines of a block stand together, are named on one pattern and hold one kind of number. Samples are also
filled, of one scale, and correlated. A measurement may lack any one of these marks, but seldom two.
"""

import warnings

import numpy as np

from corrgraph.io import headings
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
from corrgraph.io.oddities import LEAST_CELLS, are_whole, mostly_ascend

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


def _apart(borders: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Which lines are cut off by `borders` from the run that holds most of those at the places `block`."""
    runs = np.cumsum(borders)
    sizes = np.bincount(runs[block])
    return (runs != sizes.argmax()) & (2 * sizes.max() > len(block))


def _within(in_block: np.ndarray) -> np.ndarray:
    before = np.cumsum(in_block) - in_block
    return (before >= DEPTH) & (in_block.sum() - in_block - before >= DEPTH)


def _keep_variables(variables: Lines, samples: Lines) -> None:
    """Variables may each have their own unit. Only where the rest are alike can one be seen to differ."""
    data, (places, stands_out) = variables.data, variables.near_ends()
    if not stands_out.any() or not len(samples.data):
        return
    apart = _apart(variables.are_borders, data)
    run = middle = data[~apart[data]]
    if is_wide := len(run) >= LEAST_VARIABLES:  # annotations do not reach the middle half
        middle = run[len(run) // 4 : -(len(run) // 4) : len(run) // (4 * EXAMINED) + 1]
    values, names = variables.some_values(places, samples), variables.names[places]
    n_values = np.array([len(np.unique(line[np.isfinite(line)])) for line in values])
    signs = {
        "place": apart[places],
        "name": off_pattern(names, variables.names[middle], digits=False),
        "variation": apart[places] & (n_values < 2),
    }
    is_clear = np.zeros(len(places), bool)
    if is_wide:
        block = variables.some_values(middle, samples)
        whole = are_whole(block)[np.isfinite(magnitudes(block)).any(axis=1)]
        fractions = kind_shares(values, LEAST_CELLS)[:, 0]
        signs["kind"] = ((fractions > 0.5) & whole.all()) | ((fractions == 0) & ~whole.any())
        signs["codes"] = (n_values == 2) & are_whole(values) & ~whole.any()
        if signs["name"].any():
            rest = variables.some_values(np.setdiff1d(data, places[signs["name"]]), samples)
            centres = np.nanmedian(values, axis=1)
            signs["scale"] = (centres > np.nanmax(rest, initial=0)) | (centres < np.nanmin(rest, initial=0))
        if whole.all() or not whole.any() or signs["name"].any() or len(run) > EXAMINED:  # all of one sort
            signs["meaning"] = headings.headed(headings.TRAIT, names)
            # A few numbers among the text that comes before a large block describe the samples too.
            is_large = len(run) >= max(NEARLY_ALL * len(data), 2 * LEAST_VARIABLES)
            is_clear = signs["meaning"] | ((places < run[0]) & is_large)
    chosen = ((_count(signs) >= 2) & (stands_out | signs["place"])) | (is_clear & stands_out)
    _set_aside(variables, places, signs, chosen & ~_within(_count(signs) == 0))


class _Comparison:
    """How lines that may be samples compare with their core: those like the one that the most resemble."""

    def __init__(self, values: np.ndarray, in_series: np.ndarray) -> None:
        self.values, self.shares = values, kind_shares(values)
        self.is_long = values.shape[1] >= LEAST_FOR_SHARES
        self.correlations = rank_correlations(values) * self.is_long
        self.sizes = np.nanmedian(magnitudes(values), axis=1)
        self.core = self._find_core(in_series)
        self.agreement = np.nanmedian(self.correlations[:, self.core], axis=1)
        self.usual = np.nanmedian(self.agreement[self.core])
        self.zeros = (values == 0).mean(axis=1)
        self.is_sparse = np.median(self.zeros[self.core]) >= 0.25

    def _find_core(self, in_series: np.ndarray) -> np.ndarray:
        alike = ~differ_in_kind(self.shares[:, None], self.shares) & (self.sizes[:, None] < 10 * self.sizes)
        alike = alike & alike.T
        support = (alike * (1 + np.fmax(self.correlations, 0) + np.outer(in_series, in_series))).sum(axis=1)
        best = len(support) - 1 - support[::-1].argmax()  # the last in a tie, since annotations come first
        usual = np.nanmedian(self.correlations[best, alike[best]])
        return alike[best] & ~((usual > 0.5) & (self.correlations[best] < 0.5 * usual))

    def other_kind(self) -> np.ndarray:
        """Whole numbers among fractions and the like, unless they rise and fall with the core."""
        differs = differ_in_kind(self.shares, np.nanmedian(self.shares[self.core], axis=0))
        differs |= (self.is_sparse & (self.zeros == 0)) | (
            self.sizes > 1000 * np.median(self.sizes[self.core])
        )
        return differs & self.is_long & ~((self.usual > 0.5) & (self.agreement > 0.75 * self.usual))

    def other_scale(self) -> np.ndarray:
        lowest, highest = np.nanquantile(magnitudes(self.values[self.core]), [0.001, 0.999])
        return (self.sizes < lowest) | (self.sizes > highest)

    def emptier(self) -> np.ndarray:
        filled = np.isfinite(self.values).mean(axis=1)
        return filled < 0.5 * filled[self.core].min()

    def other_course(self) -> np.ndarray:
        """Not correlated with the core, although that is. Another community differs too, but is as sparse."""
        is_as_sparse = self.is_sparse & (self.zeros >= 0.25)
        return (self.usual > 0.5) & ~(self.agreement >= 0.5 * self.usual) & ~is_as_sparse

    def unrelated(self) -> np.ndarray:
        """Not at all correlated, and neither faint like a blank nor the end of a course that drifts."""
        is_related = self.core | (self.agreement >= 0.25 * self.usual)
        is_far = np.nanmax(self.correlations[:, is_related], axis=1) < 0.5 * self.usual
        is_full = np.isfinite(magnitudes(self.values)).all(axis=1)
        is_faint = ~(self.sizes >= np.median(self.sizes[self.core])) & ~(self.other_scale() & is_full)
        return (
            (self.usual > 0.7)
            & self.other_course()
            & (self.agreement < 0.25 * self.usual)
            & is_far
            & ~is_faint
        )


def _keep_samples(samples: Lines, variables: Lines) -> None:
    places, stands_out = samples.near_ends()
    if len(places) < 3 or not stands_out.any() or len(variables.data) < LEAST_CELLS:
        return
    compared = _Comparison(samples.some_values(places, variables), ~stands_out)
    if not (core := compared.core).any():
        return
    names, series = samples.names[places], core & ~stands_out
    strong = {
        "place": _apart(samples.are_borders | samples.follow_gaps(), places[core])[places],
        "name": stands_out & off_pattern(names, names[series if series.any() else core], digits=True),
        "kind": compared.other_kind(),
    }
    # A blank or a failed sample may show all of these.
    signs = strong | {
        "scale": compared.other_scale(),
        "gaps": compared.emptier(),
        "course": compared.other_course(),
        "order": strong["kind"] & mostly_ascend(compared.values),
    }
    is_open = stands_out | (strong["place"] & (strong["kind"] | signs["scale"]))
    is_open &= ~_within(core & ~strong["name"])
    differs = is_open & (_count(strong) > 0) & (_count(signs) >= 2)
    if 2 * core.sum() > len(places) or series.sum() > 1:
        is_rival = ~stands_out & ((differs & ~stands_out).sum() > series.sum())
        samples.doubt(places[differs & is_rival], "it is one of a series that may be the samples")
        _set_aside(samples, places, signs, differs & ~is_rival)
    elif samples.kind == "column" and compared.is_long and _count(signs)[is_open].any():
        samples.doubt(places[is_open & ~core], NO_BLOCK)
    samples.doubt(places[is_open & strong["kind"]], "its numbers are of another kind than the samples'")
    if samples.kind == "column":
        samples.doubt(places[is_open & compared.unrelated()], "the samples resemble each other, but not it")
