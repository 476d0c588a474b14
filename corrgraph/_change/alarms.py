"""Testing each window of a series against the rows before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from corrgraph._adjust.autocorrelation import Autoregression
from corrgraph._adjust.pipeline import Adjustment
from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices
from corrgraph._change.comparison import FISHER, Comparison, is_series, steadied
from corrgraph._change.pair_test import ChangeTest, Samples
from corrgraph._change.permutation import ChangeNull, FisherNull, stretches
from corrgraph._change.scores import change_guards, change_scores
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data
from corrgraph._inference.multiplicity import sidak_level
from corrgraph._scan import Workers
from corrgraph._scores.ranks import normal_scores
from corrgraph._stages.prepare import TINY_WORK
from corrgraph._stages.prepared import Prepared

MOST_CHANGES = 100_000  # pairs kept for one alarm


class Verdict(NamedTuple):
    """One window against the rows before it. The p-values allow for all pairs, but not for all windows."""

    log_pvalue: float
    changes: dict[str, Array]
    too_few_ways: bool = False


def _changes(source: Indices, target: Indices, correlations: Floats, log_pvalues: Floats) -> dict[str, Array]:
    ends = {"source": source, "target": target, "log_pvalue": log_pvalues}
    return ends | {"correlation_before": correlations[0], "correlation_after": correlations[1]}


@dataclass(frozen=True, eq=False)
class Watch:
    """The whole series' scores. One filter serves all windows, so that it cannot make them differ."""

    scores: Samples
    plain: Array  # scores with nothing removed, which keep their ties
    rows: Array  # the positions in X of the rows in use
    groups: Indices | None
    window: int
    n_compared: int
    settings: Settings
    workers: Workers

    @classmethod
    def of(cls, data: Data, whole: Prepared, starts: Indices, window: int, settings: Settings) -> "Watch":
        guarded = settings.null == "auto"
        rows = np.arange(data.values.shape[0]) if whole.design.rows is None else whole.design.rows
        if is_series(whole):
            data, whole = steadied(data, whole, settings)
        guards = change_guards(whole, whiten=True)
        # A long filter would echo an anomaly in the windows after it.
        short = (
            replace(guard, later=guard.later[: window // 4 - 1])
            if isinstance(guard, Autoregression)
            else guard
            for guard in guards.guards
        )
        guards = replace(guards, guards=tuple(short))
        scores = change_scores(data, whole, guards if guarded else None)
        plain = change_scores(data, whole, Adjustment((), whole.design.covariates[:, :0])).values
        groups = whole.groups if guarded else None
        if whole.design.groups is None and is_series(whole):  # the few rows that happen to be alike
            groups = None
        tiny = window * len(data.names) ** 2 < TINY_WORK
        workers = replace(whole.workers, verbose=False, n_jobs=1 if tiny else whole.workers.n_jobs)
        return cls(scores, plain, rows, groups, window, int((2 * starts >= window).sum()), settings, workers)

    def _among(self, rows: slice) -> Samples:
        values, present = self.scores.values[:, rows], self.scores.present[:, rows]
        if self.settings.null == "gaussian":
            return Samples(values, present, self.scores.tie_loss)
        # A variable may stand still for a window, and then its scores hold only what was removed from it.
        tie_loss = normal_scores(self.plain[:, rows].astype(float), present)[1]
        return Samples(values, present, np.maximum(self.scores.tie_loss, tie_loss))

    def at(self, start: int) -> Verdict:
        """Test the window that starts at this row, if at least half a window comes before it."""
        none = np.zeros(0, int)
        nothing = _changes(none, none, np.zeros((2, 0)), np.zeros(0))
        first, middle, last = np.searchsorted(self.rows, [start - self.window, start, start + self.window])
        if 2 * start < self.window or min(middle - first, last - middle) < MIN_SAMPLES:
            return Verdict(np.nan, nothing)
        groups, guarded = (
            None if self.groups is None else self.groups[first:last],
            self.settings.null == "auto",
        )
        sides = self._among(slice(first, middle)), self._among(slice(middle, last))
        test, level = (
            ChangeTest.of(*sides, groups, guarded),
            sidak_level(self.settings.alpha, self.n_compared),
        )
        null: ChangeNull = FisherNull(test.n_pairs)
        if guarded:
            units = stretches(test.after) if groups is None else groups
            null = test.null(units, level, self.settings.seed, self.workers)
        log_pvalue, least = null.log_pvalues(np.array([test.largest, 1e4]))
        if log_pvalue > np.log(level):
            return Verdict(log_pvalue, nothing, bool(least > np.log(level)))
        p, own = len(self.scores.values), replace(self.settings, alpha=level, threshold="auto")
        comparison = Comparison(test, null, self.workers, [])
        keys, log_pvalues, _ = comparison.of_pairs(none, p, replace(own, max_edges=MOST_CHANGES))
        source, target = np.divmod(keys, p)
        return Verdict(log_pvalue, _changes(source, target, test.correlations(source, target), log_pvalues))

    def account(self, verdicts: Sequence[Verdict]) -> list[str]:
        """What to tell the user about the method."""
        if self.settings.null == "gaussian":
            return [FISHER]
        moved = "stretches of rows" if self.groups is None else "whole groups"
        lines = [f"Each window was compared with the rows before it, on normal scores, by permuting {moved}."]
        if blind := sum(verdict.too_few_ways for verdict in verdicts):
            lines.append(f"Windows with too few {moved} to raise any alarm: {blind:,}. Use a longer window.")
        return lines
