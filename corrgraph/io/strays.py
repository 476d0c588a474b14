"""Set aside the lines that stray from a block of like variables.

Variables may each have their own unit, so only where the rest are of one sort can one be seen to differ.
"""

import numpy as np

from corrgraph.io import headings
from corrgraph.io.likeness import NEARLY_ALL, apart, count, kind_shares, magnitudes, off_pattern, within
from corrgraph.io.lines import EXAMINED, Lines
from corrgraph.io.oddities import LEAST_CELLS, are_whole

LEAST_VARIABLES = 10  # fewer are of one kind by chance, as in any small table of a clinic or a survey


def keep_variables(variables: Lines, samples: Lines) -> None:
    """Set aside the lines near either end that differ from the block in two ways."""
    data, (places, stands_out) = variables.data, variables.near_ends()
    if not stands_out.any() or not len(samples.data):
        return
    is_apart = apart(variables.are_borders, data)
    run = middle = data[~is_apart[data]]
    if is_wide := len(run) >= LEAST_VARIABLES:  # annotations do not reach the middle half
        middle = run[len(run) // 4 : -(len(run) // 4) : len(run) // (4 * EXAMINED) + 1]
    values, names = variables.some_values(places, samples), variables.names[places]
    n_values = np.array([len(np.unique(line[np.isfinite(line)])) for line in values])
    signs = {
        "place": is_apart[places],
        "name": off_pattern(names, variables.names[middle], digits=False),
        "variation": is_apart[places] & (n_values < 2),
    }
    is_clear = np.zeros(len(places), bool)
    if is_wide:
        block = variables.some_values(middle, samples)
        whole = are_whole(block)[np.isfinite(magnitudes(block)).any(axis=1)]
        fractions = kind_shares(values, LEAST_CELLS)[:, 0]
        signs["kind"] = ((fractions > 0.5) & whole.all()) | ((fractions == 0) & ~whole.any())
        if signs["name"].any():
            rest = variables.some_values(np.setdiff1d(data, places[signs["name"]]), samples)
            centres = np.nanmedian(values, axis=1)
            signs["scale"] = (centres > np.nanmax(rest, initial=0)) | (centres < np.nanmin(rest, initial=0))
        if len(run) >= 2 * LEAST_VARIABLES and whole.mean() < 0.5:  # no survey, whose codes are its data
            is_status = variables.whole_under(headings.named(headings.STATUS, variables.names), samples)
            variables.set_aside(is_status | headings.named("[Cc]onfidence", variables.names), "a status")
        if whole.all() or not whole.any() or signs["name"].any() or len(run) > EXAMINED:  # all of one sort
            signs["meaning"] = headings.headed(headings.TRAIT, names)
            # A few numbers among the text that comes before a large block describe the samples too.
            is_large = len(run) >= max(NEARLY_ALL * len(data), 2 * LEAST_VARIABLES)
            is_clear = signs["meaning"] | ((places < run[0]) & is_large)
    chosen = ((count(signs) >= 2) & (stands_out | signs["place"])) | (is_clear & stands_out)
    variables.set_unlike(places, signs, chosen & ~within(count(signs) == 0))
