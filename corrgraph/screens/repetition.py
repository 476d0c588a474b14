"""Repeating a fit on other values, as a resampling does, or an audit on copies that have no links."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

from corrgraph._adjust.unlinking import APART, Unlinking, far_apart
from corrgraph._base import Array, Floats, Indices
from corrgraph._data.design import read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation
from corrgraph._scores.matrix import VALUES_AT_ONCE, Matrix
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared


@dataclass(frozen=True, eq=False)
class Repetition:
    """A fit's estimator, data and arguments, and what a copy of the data must keep together."""

    screen: Any  # an unfitted copy
    data: Data  # in order of time, as the fits had it
    arguments: Mapping[str, Any]  # of `fit`, beside X
    fits: tuple[Prepared, ...]  # what the guards made of the data, or of each condition or window
    strata: Indices  # rows of different strata are never mixed
    is_series: bool
    nodes: Indices | None = None  # each column's node, where a node has several
    longest_lag: int = 0  # that a link may have

    def fit(self, data: Data, **arguments: Any) -> Any:
        """A new screen of this data. `arguments` replace those of the first fit."""
        return clone(self.screen).fit(data, **{**self.arguments, **arguments})


def _copy(
    data: Data,
    rows: Array | None,
    unlink: Unlinking,
    shifts: Indices,
    nodes: Indices,
    rng: np.random.Generator,
) -> Any:
    """A matrix of the data's kind, in which each node has moved. Rows that are not in use become idle."""
    matrix, used = Matrix(data.values), slice(None) if rows is None else rows
    pieces, order = [], []
    step = max(VALUES_AT_ONCE // 4 // matrix.n_samples, 1)
    for first in range(0, len(shifts), step):
        order.append(columns := np.flatnonzero((nodes >= first) & (nodes < first + step)))
        values, sources = matrix.take(columns), unlink.sources(shifts[first : first + step], rng)
        values[:, used] = unlink(np.ascontiguousarray(values[:, used]), sources[nodes[columns] - first], rng)
        if rows is not None:
            before = rows[
                np.searchsorted(rows, unused := np.setdiff1d(np.arange(matrix.n_samples), rows)) - 1
            ]
            values[:, unused] = np.where(values[:, unused] == 0, 0, values[:, before])
        pieces.append(sparse.csr_array(values) if matrix.is_sparse else values)
    stacked = sparse.vstack(pieces, "csr") if matrix.is_sparse else np.vstack(pieces)
    return stacked[np.argsort(np.concatenate(order))].T


def _depth_bins(log_sizes: Floats) -> Array:
    """A link survives in the means of the bins. With this many, it moves a z-score by a half at most."""
    n = len(log_sizes)
    return np.argsort(np.argsort(log_sizes)) * max(int(np.sqrt(n) / 2), 2) // n


def audit(repetition: Repetition, settings: Settings, n_runs: int) -> pd.DataFrame:
    """See `Screen.audit`."""
    data, arguments, strata = repetition.data, repetition.arguments, repetition.strata
    # The faults are those that the default finds, whatever the screen was told.
    examined = replace(settings, null="auto", method="auto", threshold="auto", remove_factors=0, skip=())
    examined = replace(examined, ordered=settings.ordered or "auto", normalize=settings.normalize or "auto")
    seen = normalised(data, examined)
    design = read_design(seen, arguments.get("covariates"), arguments.get("groups"), examined)
    adjustment = prepare(seen, design, examined).adjustment
    if adjustment is None:
        raise ValueError("No variable of X varies, so there is nothing to audit.")
    covariates = design.covariates
    if (depth := (seen.normalisation or Normalisation()).depth) is not None:
        # Counts cannot be shifted or scaled, so they move only among samples of like depth.
        adjustment, covariates = replace(adjustment, guards=()), covariates[:, :0]
        if adjustment.series is None and adjustment.groups is None:
            for log_sizes in depth.apply(data.values)[1].T:
                strata = strata * len(strata) + _depth_bins(log_sizes)
        if (normalised(data, settings).normalisation or Normalisation()).depth is not None:
            depth.scale.put_back(amounts := depth.scale.amounts(data.values), data.values)
            data = replace(data, values=amounts)
            repetition.screen.set_params(normalize="depth" if depth.scale.whole else "composition")
    strata = pd.factorize(strata if design.rows is None else strata[design.rows])[0]
    unlink = Unlinking(adjustment, covariates, strata)
    rng, runs = np.random.default_rng(settings.seed), []
    period = unlink.period
    together = np.arange(len(data.names)) if repetition.nodes is None else repetition.nodes
    for _ in range(n_runs):
        shifts = np.zeros(together.max() + 1, int)
        if period is not None:
            shifts = rng.integers(APART, max(period - APART, APART) + 1, len(shifts))
        copy = replace(data, values=_copy(data, design.rows, unlink, shifts, together, rng))
        graph = repetition.fit(copy).result_.graph
        if period is not None:  # variables that were rotated alike are still linked
            shifts = np.append(shifts, np.zeros(len(graph.names) - len(shifts), int))
            apart = shifts[graph.pairs.source] - shifts[graph.pairs.target]
            graph = graph.take(far_apart(apart, period, APART + repetition.longest_lag))
        least = np.exp(graph.adjusted(graph.log_pvalues()).min(initial=0))
        runs.append((len(graph.pairs), int((graph.degree >= settings.min_degree).sum()), least))
    columns = ["n_edges", "n_hubs", "least_pvalue_adjusted"]
    return pd.DataFrame(runs, pd.RangeIndex(n_runs, name="run"), columns)
