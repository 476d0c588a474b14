"""The scores behind the correlation that the user asked for."""

from typing import NamedTuple

import numpy as np

from corrgraph._base import MIN_SAMPLES, Array
from corrgraph.scores.covariates import residualise
from corrgraph.scores.ranks import ranks
from corrgraph.scores.units import biweight_units, standardise


class Scores(NamedTuple):
    """Unit vectors, and which of them are usable: the others are constant or nearly empty."""

    units: Array
    usable: Array


def reported_scores(
    values: Array, present: Array | None, method: str, basis: Array, removed: Array
) -> Scores:
    """Scores whose dot products are the `method` correlations given the covariates. Overwrites `values`.

    `basis` spans the covariates. `removed` is the same or, for Spearman's correlation, spans their ranks.
    """
    usable = np.ones(len(values), bool) if present is None else present.sum(1) >= MIN_SAMPLES
    if method != "pearson" and basis.shape[1]:
        # A variable that the covariates explain has nothing left, though its ranks might.
        plain = values.copy()
        usable &= standardise(plain, present) & residualise(plain, present, basis)
    units = ranks(values, present) if method == "spearman" else values
    usable &= standardise(units, present)
    if method == "bicor":
        units = biweight_units(units, present)
    if basis.shape[1]:
        usable &= residualise(units, present, removed)
    return Scores(units, usable)
