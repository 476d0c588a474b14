"""Where the windows of a series lie, and one graph of all their edges."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from corrgraph._base import Array
from corrgraph._data.row_labels import dates_of
from corrgraph._inference.pairs import GaussianTest
from corrgraph._memory import require_memory
from corrgraph._messages import refusal
from corrgraph._result.graph import Graph, pair_keys
from corrgraph._result.result import Result
from corrgraph._scan import Pairs
from corrgraph._stages.prepare import BYTES_PER_VALUE

SHORTEST_WINDOW, MOST_WINDOWS = 10, 5000


def ordered_dates(index: pd.Index | None) -> pd.DatetimeIndex | None:
    dates = dates_of(index)
    if dates is not None and not dates.is_monotonic_increasing:
        raise ValueError("The dates of the rows are not in order. Sort them first, oldest first.")
    return dates


def window_starts(n: int, p: int, window: int, step: int) -> Array:
    if n < 2 * window:
        raise refusal(
            f"There are {n} sample(s) (rows), and two windows of {window} need {2 * window}. Use "
            "a shorter `window`."
        )
    starts = np.unique(np.r_[0 : n - window : step, n - window])
    if len(starts) > MOST_WINDOWS:
        raise refusal(
            f"That would be {len(starts):,} windows, and {MOST_WINDOWS:,} is the most. "
            f"Use `step={-(-(n - window) // (MOST_WINDOWS - 1))}` or more."
        )
    require_memory(len(starts) * window * p * BYTES_PER_VALUE, f"Screening {len(starts):,} windows")
    return starts


def sightings(parts: Sequence[Result], n_rows: int) -> tuple[Array, Array, Pairs]:
    """Every window's edges, by pair and then window: the pairs' keys, the windows, and the figures."""
    pieces = [
        replace(graph.pairs, unshared=n_rows - graph.test.shared(graph.pairs), log_pvalue=graph.log_pvalues())
        for graph in (part.graph for part in parts)
    ]
    pairs, windows = Pairs.join(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
    keys = pair_keys(pairs.source, pairs.target, len(parts[0].graph.names))
    order = np.argsort(keys, kind="stable")
    return keys[order], windows[order], pairs.take(order)


def joined_graph(parts: Sequence[Result], n_rows: int) -> Graph:
    """All windows' edges, each as it was in its most significant window."""
    keys, windows, pairs = sightings(parts, n_rows)
    _, first, count = np.unique(keys, return_index=True, return_counts=True)
    best = np.lexsort((np.asarray(pairs.log_pvalue), keys))[first]
    columns = {"n_windows": count, "first_window": windows[first], "last_window": windows[first + count - 1]}
    dof_used, least = max(part.graph.test.dof_used for part in parts), parts[0].settings.min_correlation
    test, n_tests = (
        GaussianTest(n_rows, dof_used, min_correlation=least),
        sum(part.graph.n_tests for part in parts),
    )
    return Graph(parts[0].graph.names, pairs.take(best), test, n_tests, judged=True, columns=columns)
