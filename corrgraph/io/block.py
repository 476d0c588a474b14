"""Find the block of samples, and set aside the lines of numbers around it.

Samples stand together, are named on one pattern, hold one kind of number on one scale, and are filled and
correlated. A line that lacks two of these marks is an annotation. A false sample distorts every
correlation, so columns bear the burden of proof: any that is not clearly a sample is asked about.
"""

import numpy as np
import pandas as pd

from corrgraph.io.headings import stems
from corrgraph.io.likeness import (
    LEAST_FOR_SHARES,
    Signs,
    apart,
    count,
    differ_in_kind,
    kind_shares,
    magnitudes,
    off_pattern,
    rank_correlations,
    within,
)
from corrgraph.io.lines import Lines
from corrgraph.io.oddities import LEAST_CELLS

CORRELATED = 0.5  # 20 unrelated values reach it once in 80 times
COPY = 0.9999  # the rank correlation of one measurement in two units; replicates stay below it
LEAST_UNNAMED = 4  # a table of statistics often has three that agree, such as a mean and its limits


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
        return alike[best] & ~((usual > CORRELATED) & (self.correlations[best] < 0.5 * usual))

    def other_kind(self) -> np.ndarray:
        """Whole numbers among fractions and the like. One may be the reference that the rest are scaled to."""
        differs = differ_in_kind(self.shares, np.nanmedian(self.shares[self.core], axis=0))
        follows = (self.usual > CORRELATED) & (self.agreement > 0.75 * self.usual)
        differs &= ~follows | ((differs & follows).sum() > 1)
        is_dense = self.is_sparse & (self.zeros == 0)
        is_huge = self.sizes > 1000 * np.median(self.sizes[self.core])
        return (differs | ((is_dense | is_huge) & ~follows)) & self.is_long

    def other_scale(self) -> np.ndarray:
        lowest, highest = np.nanquantile(magnitudes(self.values[self.core]), [0.001, 0.999])
        return (self.sizes < lowest) | (self.sizes > highest)

    def emptier(self) -> np.ndarray:
        filled = np.isfinite(self.values).mean(axis=1)
        return filled < 0.5 * filled[self.core].min()

    def other_course(self) -> np.ndarray:
        """Not correlated with the core, although that is. Another community differs too, but is as sparse."""
        is_as_sparse = self.is_sparse & (self.zeros >= 0.25)
        return (self.usual > CORRELATED) & (self.agreement < 0.5 * self.usual) & ~is_as_sparse

    def unrelated(self) -> np.ndarray:
        """Of another course, and not even like its nearest sample, as the end of a series that drifts is."""
        is_related = self.core | (self.agreement >= 0.25 * self.usual)
        nearest = np.nanmax(self.correlations[:, is_related], axis=1)
        return self.other_course() & ~is_related & (nearest < 0.5 * self.usual)

    def copies(self) -> np.ndarray:
        """The same numbers as another line but for a factor or a small step: TPM and FPKM, start and end."""
        varies = pd.DataFrame(self.values).nunique(axis=1).to_numpy() >= LEAST_FOR_SHARES
        return (self.correlations > COPY).any(axis=1) & varies


def keep_samples(samples: Lines, variables: Lines) -> None:
    """Set aside the lines that differ from the block in two ways, and doubt those that are not clearly of it."""
    places, stands_out = samples.near_ends()
    if len(places) < 2 or len(variables.data) < LEAST_CELLS:
        return
    compared = _Comparison(samples.some_values(places, variables), ~stands_out)
    if not (core := compared.core).any():
        return
    names, series = samples.names[places], core & ~stands_out
    other_kind, other_scale = compared.other_kind(), compared.other_scale()
    is_like = ~other_kind & ~other_scale
    # A few names in a series, such as CD4 and CD8 among cell types, set no pattern for the rest.
    is_named = series.sum() > 1 and 2 * (is_like & ~stands_out).sum() >= is_like.sum()
    strong = {
        "place": apart(samples.are_borders | samples.follow_gaps(), places[core])[places],
        "name": stands_out & off_pattern(names, names[series if is_named else is_like], digits=True),
        "kind": other_kind,
    }
    # A blank or a failed sample may show all of these.
    weak = {"scale": other_scale, "gaps": compared.emptier(), "course": compared.other_course()}
    signs: Signs = strong | weak
    is_open = ~within(core & ~strong["name"])
    is_alone = stands_out | (strong["place"] & ~is_like)
    differs = is_open & is_alone & (count(strong) > 0) & (count(signs) >= 2)
    if samples.kind == "row":  # rows of mixed variables are all alike, so only those of another kind are not
        if 2 * core.sum() > len(places):
            samples.set_unlike(places, signs, differs & stands_out)
        samples.doubt(places[is_open & stands_out & other_kind], "it holds another kind of number")
        return

    is_copy = stands_out & compared.copies()
    n_alike = (core & ~is_copy).sum()
    n_others = len(places) - n_alike + samples.count_numbers_set_aside(variables)
    agrees = n_alike >= LEAST_UNNAMED and compared.usual > CORRELATED
    if compared.is_long and not (is_named or agrees or n_alike > 2 * n_others):
        samples.doubt(places, "too few columns are alike to be taken for samples")
        return
    samples.set_unlike(
        places, signs, differs & (stands_out | ((differs & ~stands_out).sum() <= series.sum()))
    )
    is_unlike = ~is_like | (compared.unrelated() & stands_out)
    # A series speaks for its members, so a failed sample among sound ones stays.
    is_vouched = np.isin(stems(names), stems(names[~is_unlike])) | samples.are_named_as_samples(places)
    samples.doubt(places[is_unlike & ~is_vouched & compared.is_long], "it is unlike the samples")
    samples.doubt(places[is_copy], "it is a near copy of another column")
