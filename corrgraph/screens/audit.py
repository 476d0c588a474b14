"""Fitting a screen again, on copies of its data that have no links."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from corrgraph._adjust.far_tail import APART, far_apart
from corrgraph._adjust.unlinking import Unlinking
from corrgraph._base import Array
from corrgraph.scores.matrix import PIECE, Matrix
from corrgraph.screens.design import read_design
from corrgraph.screens.inputs import Data, Normalisation
from corrgraph.screens.normalising import normalised
from corrgraph.screens.prepare import prepare
from corrgraph.screens.settings import Settings


def _copy(data: Data, rows: Array | None, unlink: Unlinking, shifts: Array, rng: np.random.Generator) -> Any:
    """A matrix of the data's kind. Rows that are not in use stay as they are."""
    matrix, used, pieces = Matrix(data.values), slice(None) if rows is None else rows, []
    step = max(PIECE // 4 // matrix.n_samples, 1)
    for columns in np.split(np.arange(matrix.n_variables), np.arange(step, matrix.n_variables, step)):
        values = matrix.take(columns)
        values[:, used] = unlink(np.ascontiguousarray(values[:, used]), shifts[columns], rng)
        pieces.append(sparse.csr_array(values) if matrix.is_sparse else values)
    return (sparse.vstack(pieces) if matrix.is_sparse else np.vstack(pieces)).T


def _depth_bins(log_sizes: Array) -> Array:
    """A link survives in the means of the bins. With this many, it moves a z-score by a half at most."""
    n = len(log_sizes)
    return np.argsort(np.argsort(log_sizes)) * max(int(np.sqrt(n) / 2), 2) // n


def audit(
    screen: Any, data: Data, settings: Settings, arguments: dict[str, Any], strata: Array, n_runs: int
) -> pd.DataFrame:
    """Refit a clone of `screen`, with the further `arguments` of its fit, and count what it finds."""
    # The faults are those that the default finds, whatever the screen was told.
    examined = replace(
        settings, null="auto", method="auto", threshold="auto", ordered=settings.ordered or "auto"
    )
    examined = replace(examined, normalize=settings.normalize or "auto", remove_factors=0)
    seen = normalised(data, examined)
    design = read_design(seen, arguments.get("covariates"), arguments.get("groups"))
    adjustment = prepare(seen, design, examined).adjustment
    if adjustment is None:
        raise ValueError("No variable of X varies, so there is nothing to audit.")
    covariates, screen = design.covariates, clone(screen).set_params(layer=None, verbose=False)
    if (depth := seen.normalisation and seen.normalisation.depth) is not None:
        # Counts cannot be shifted or scaled, so they move only among samples of like depth.
        adjustment, covariates = replace(adjustment, guards=()), covariates[:, :0]
        if adjustment.series is None and adjustment.groups is None:
            strata = strata * len(strata) + _depth_bins(depth.apply(data.values)[1])
        if (normalised(data, settings).normalisation or Normalisation()).depth is not None:
            data = replace(data, values=depth.scale.amounts(data.values))
            screen.set_params(normalize="depth" if depth.scale.whole else "composition")
    strata = pd.factorize(strata if design.rows is None else strata[design.rows])[0]
    unlink, rng, runs = (
        Unlinking(adjustment, covariates, strata),
        np.random.default_rng(settings.seed),
        [],
    )
    period, p = unlink.period, len(data.names)
    for _ in range(n_runs):
        shifts = np.zeros(p, int)
        if period is not None:
            shifts = rng.integers(APART, max(period - APART, APART) + 1, p)
        copy = replace(data, values=_copy(data, design.rows, unlink, shifts, rng))
        graph = screen.fit(copy, **arguments)._graph
        if period is not None:  # variables that were rotated alike are still linked
            shifts = np.append(shifts, np.zeros(len(graph.names) - p, int))
            graph = graph.take(far_apart(shifts[graph.pairs.source] - shifts[graph.pairs.target], period))
        least = np.exp(graph.log_pvalues()[1].min(initial=0))
        runs.append((len(graph.pairs), int((graph.degree >= settings.min_degree).sum()), least))
    columns = ["n_edges", "n_hubs", "least_pvalue_adjusted"]
    return pd.DataFrame(runs, pd.RangeIndex(n_runs, name="run"), columns)
