"""Find the block of samples, and set aside the lines of numbers around it.

Samples stand together, are named on one pattern, hold one kind of number on one scale, and are filled and
correlated. A line that lacks two of these marks is an annotation. A false sample distorts every
correlation, so columns bear the burden of proof: any that is not clearly a sample is asked about.
"""

import numpy as np
import pandas as pd

from corrgraph.io import likeness
from corrgraph.io.crossing import known_words
from corrgraph.io.headings import name_samples, stems
from corrgraph.io.likeness import LEAST_FOR_SHARES, count, differ_in_kind, magnitudes
from corrgraph.io.lines import ANNOTATION, ASKED, Lines
from corrgraph.io.numerals import NUMBER
from corrgraph.io.oddities import LEAST_CELLS

CORRELATED = 0.5  # 20 unrelated values reach it once in 80 times
COPY = 0.9999  # the rank correlation of one measurement in two units; replicates stay below it
LEAST_UNNAMED = 4  # a table of statistics often has three that agree, such as a mean and its limits


def _core(shares: np.ndarray, sizes: np.ndarray, correlations: np.ndarray, named: np.ndarray) -> np.ndarray:
    """The lines like the one that the most resemble. Those that are `named` in a series count for more."""
    alike = ~differ_in_kind(shares[:, None], shares) & (sizes[:, None] < 10 * sizes)
    alike = alike & alike.T
    support = (alike * (1 + np.fmax(correlations, 0) + np.outer(named, named))).sum(axis=1)
    best = len(support) - 1 - support[::-1].argmax()  # the last in a tie, since annotations come first
    usual = np.nanmedian(correlations[best, alike[best]])
    return alike[best] & ~((usual > CORRELATED) & (correlations[best] < 0.5 * usual))


class _Block:
    """How the lines near either end compare with their core."""

    def __init__(self, samples: Lines, variables: Lines) -> None:
        self.places, self.stands_out = samples.near_ends()
        self.values = values = samples.some_values(self.places, variables)
        self.is_long = values.shape[1] >= LEAST_FOR_SHARES
        self.correlations = likeness.rank_correlations(values) * self.is_long
        shares, sizes = likeness.kind_shares(values), np.nanmedian(magnitudes(values), axis=1)
        self.core = core = _core(shares, sizes, self.correlations, ~self.stands_out)

        agreement = np.nanmedian(self.correlations[:, core], axis=1)
        self.usual = usual = np.nanmedian(agreement[core])
        self.agreement = agreement / usual if usual > CORRELATED else np.full(len(core), np.nan)
        zeros = (values == 0).mean(axis=1)
        is_sparse = np.median(zeros[core]) >= 0.25
        # Another community of species is not correlated either, but is as sparse.
        self.other_course = (self.agreement < 0.5) & ~(is_sparse & (zeros >= 0.25))

        kind, follows = differ_in_kind(shares, np.nanmedian(shares[core], axis=0)), self.agreement > 0.75
        kind |= is_sparse & (zeros == 0) & self.is_long & ~follows
        # One line of whole numbers that follows the rest may be the reference that they were scaled to.
        self.other_kind = kind & (~follows | ((kind & follows).sum() > 1))
        lowest, highest = np.nanquantile(np.r_[magnitudes(values[core]).ravel(), np.nan], [0.001, 0.999])
        self.other_scale = (sizes < lowest) | (sizes > highest)
        self.is_like = ~self.other_kind & ~self.other_scale
        # A few names in a series, such as CD4 and CD8 among cell types, set no pattern for the rest.
        self.series = core & ~self.stands_out
        self.is_named = self.series.sum() > 1 and (~self.stands_out[self.is_like]).mean() >= 0.5

    def copies(self) -> np.ndarray:
        """The same numbers as another line but for a factor or a small step: TPM and FPKM, start and end."""
        varies = pd.DataFrame(self.values).nunique(axis=1).to_numpy() >= LEAST_FOR_SHARES
        return (self.correlations > COPY).any(axis=1) & varies & self.stands_out

    def is_clear(self, samples: Lines, variables: Lines) -> bool:
        """Whether the core is more than the few columns that are alike in any table of statistics."""
        found = [k for k, why in samples.reasons.items() if why != ASKED and samples.roles[k] == ANNOTATION]
        n_set_aside = (samples.highest_kinds(np.array(found, int), variables) == NUMBER).sum()
        n_alike = (self.core & ~self.copies()).sum()
        agrees = n_alike >= LEAST_UNNAMED and self.usual > CORRELATED
        prevails = n_alike > 2 * (len(self.core) - n_alike + n_set_aside)
        return self.is_named or agrees or prevails or not self.is_long

    def unrelated(self) -> np.ndarray:
        """Of another course, and not even like its nearest sample, as the end of a series that drifts is."""
        is_related = self.core | (self.agreement >= 0.25)
        nearest = np.nanmax(self.correlations[:, is_related], axis=1)
        return self.other_course & ~is_related & (nearest < 0.5 * self.usual) & self.stands_out


def _set_aside_unlike(samples: Lines, block: _Block) -> None:
    places, core, names = block.places, block.core, samples.names[block.places]
    usual_names = names[block.series if block.is_named else block.is_like]
    strong = {
        "place": likeness.apart(samples.are_borders, places[core])[places],
        "name": block.stands_out & likeness.off_pattern(names, usual_names, digits=True),
        "kind": block.other_kind,
    }
    filled = np.isfinite(block.values).mean(axis=1)
    # A blank or a failed sample may show all of these.
    weak = {
        "scale": block.other_scale,
        "course": block.other_course,
        "gaps": filled < 0.5 * filled[core].min(),
    }
    signs = strong | weak
    differs = (count(strong) > 0) & (count(signs) >= 2) & ~likeness.within(core & ~strong["name"])
    # A series that outnumbers the core's may itself be the samples.
    is_outside = ~block.stands_out & strong["place"] & ~block.is_like
    is_outside &= is_outside.sum() <= block.series.sum()
    samples.set_unlike(places, signs, differs & (block.stands_out | is_outside))


def _doubt_columns(samples: Lines, block: _Block) -> None:
    places, names = block.places, samples.names[block.places]
    is_unlike = ~block.is_like | block.unrelated()
    # A series speaks for its members, so a failed sample among sound ones stays.
    is_vouched = np.isin(stems(names), stems(names[~is_unlike])) | name_samples(names)
    samples.doubt(places[is_unlike & ~is_vouched], "unlike the samples")
    samples.doubt(places[block.copies()], "a near copy of another column")
    is_measure = np.array([bool(known_words(name)) for name in names])
    if 2 * is_measure.sum() < len(names):
        samples.doubt(places[is_measure & block.stands_out], "named as a measurement, unlike the samples")


def keep_samples(samples: Lines, variables: Lines) -> None:
    """Set aside the lines that differ from the block in two ways, and doubt any that is not clearly of it."""
    n_samples = len(samples.data)
    if n_samples < 2 or len(variables.data) < LEAST_CELLS:
        return
    if not (block := _Block(samples, variables)).core.any():
        return
    if samples.kind == "column" and not block.is_clear(samples, variables):
        samples.doubt(block.places, "too few are alike to be taken for samples")
        return
    if samples.kind == "column" or block.core.mean() > 0.5:
        _set_aside_unlike(samples, block)
    if len(samples.data) < n_samples:  # what lay beyond those lines is now cut off
        keep_samples(samples, variables)
    elif samples.kind == "column":
        _doubt_columns(samples, block)
    else:  # rows are samples by custom, and only titles and totals stand among them
        is_open = block.stands_out & ~likeness.within(block.core)
        samples.doubt(block.places[is_open & block.other_kind], "another kind of number than the samples'")
