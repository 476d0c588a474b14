"""The screen for correlations that change over time."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from corrgraph._adjust.examination import Rows
from corrgraph._base import Array
from corrgraph._memory import require_memory
from corrgraph.graph.result import Graph, pair_keys
from corrgraph.graph.spells import Spells
from corrgraph.scan import Pairs
from corrgraph.screens.alarms import Watch
from corrgraph.screens.design import read_design
from corrgraph.screens.inputs import read_samples
from corrgraph.screens.normalising import normalised
from corrgraph.screens.parts import (
    PartsScreen,
    fit_part,
    mean_correlation,
    over_parts,
    share_of,
)
from corrgraph.screens.prepare import BYTES_PER_VALUE, prepare
from corrgraph.screens.search import Result
from corrgraph.screens.settings import Settings, is_whole
from corrgraph.screens.summary import Summary, counted, describe_data, diagnostics
from corrgraph.significance.pairs import Judged

SHORTEST_WINDOW, MOST_WINDOWS = 10, 5000
RULES = {
    "window": (lambda x: is_whole(x, SHORTEST_WINDOW), f"a whole number of rows, at least {SHORTEST_WINDOW}"),
    "step": (lambda x: x is None or is_whole(x), "None or a whole number, at least 1"),
}
NAMED = 5  # alarms, and variables of each, that the summary names


def _dates(index: pd.Index | None) -> pd.DatetimeIndex | None:
    """The rows' labels as dates, if that is what they are."""
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if index is None or not len(index):
        return None
    if index.inferred_type == "string" and index.str.match(r"\d{4}-\d\d-\d\d").all():
        index = pd.to_datetime(index, format="ISO8601", errors="coerce", utc=True).tz_localize(None)
    if index.inferred_type not in ("datetime64", "datetime", "date") or index.hasnans:
        return None
    dates = pd.DatetimeIndex(index)
    if not dates.is_monotonic_increasing:
        raise ValueError("The dates of X are not in order. Sort its rows first, as with X.sort_index().")
    return dates


class RollingCorrelationScreen(PartsScreen):
    """Screen a series window by window, and raise an alarm where its correlations change.

    Each window is tested against the `window` rows before it, as two conditions are. The graph has every
    pair that is an edge in any window, and its GEXF file plays on Gephi's timeline.

    Parameters
    ----------
    window : int, default 60
        The rows in a window.
    step : int, optional
        The rows from one window's start to the next one's; by default half a window. The last window
        always ends at the last row.
    alpha : float, default 0.05
        The chance of any false alarm in the whole series, and also that of any false edge in any window.
    threshold, min_degree, method, null, ordered, layer
        As in `DifferentialCorrelationScreen`.
    max_edges : int, default 50_000_000
        The most edges of all windows together. Each window may fill an equal share.
    n_jobs, random_state, verbose, device
        As in `CorrelationScreen`. Changes are always computed on the CPU.

    Attributes
    ----------
    screens_ : list of CorrelationScreen
        Each window's own screen, at its share of `alpha`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 20))
    >>> X[180:, 5] += 4 * X[180:, 2]
    >>> windows = RollingCorrelationScreen(window=60, step=60).fit(X).windows()
    >>> windows.loc[windows["alarm"], ["start", "stop", "variables"]]
            start  stop variables
    window
    3         180   240    [2, 5]
    """

    _PART = "window"

    def __init__(
        self,
        window: int = 60,
        step: int | None = None,
        *,
        alpha: float = 0.05,
        threshold: float | str = "auto",
        min_degree: int = 1,
        method: str = "auto",
        null: str = "auto",
        normalize: str | None = "auto",
        remove_factors: int | str = 0,
        ordered: bool | str = "auto",
        max_edges: int = 50_000_000,
        layer: str | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool | str = "auto",
        device: str = "cpu",
    ) -> None:
        self.window = window
        self.step = step
        self.alpha = alpha
        self.threshold = threshold
        self.min_degree = min_degree
        self.method = method
        self.null = null
        self.normalize = normalize
        self.remove_factors = remove_factors
        self.ordered = ordered
        self.max_edges = max_edges
        self.layer = layer
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def _starts(self, n: int, p: int) -> Array:
        window, step = int(self.window), int(self.step or self.window // 2)
        if n < 2 * window:
            raise ValueError(
                f"X has {n} sample(s) (rows), and two windows of {window} need {2 * window}. "
                "Use a shorter window."
            )
        starts = np.unique(np.r_[0 : n - window : step, n - window])
        if len(starts) > MOST_WINDOWS:
            raise ValueError(
                f"That would be {len(starts):,} windows, and {MOST_WINDOWS:,} is the most. "
                f"Use step={-(-(n - window) // (MOST_WINDOWS - 1))} or more."
            )
        require_memory(len(starts) * window * p * BYTES_PER_VALUE, f"Screening {len(starts):,} windows")
        return starts

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen every window, and test it against the rows before it.

        Parameters
        ----------
        X : array, pandas or polars frame, sparse matrix or AnnData
            Rows are samples in the order of time, and may be labelled with dates. NaN means missing.
        y : ignored
        covariates : series or table, optional
            Numbers and categories whose effects are removed first, such as a market index.
        groups : sequence, optional
            Labels for rows that are not independent, such as replicates. A window needs several groups.

        Returns
        -------
        self
        """
        settings = Settings.of(self.get_params(), **RULES)
        data = normalised(replace(read_samples(X, settings.layer), rows=Rows.DATED), settings)
        (n, p), window, dates = data.values.shape, int(self.window), _dates(data.index)
        starts, design = self._starts(n, p), read_design(data, covariates, groups)
        whole = prepare(data, design, settings)
        serial = "serial" in whole.findings
        own = replace(
            settings,
            alpha=share_of(settings.alpha, len(starts)),
            max_edges=max(settings.max_edges // len(starts), 1),
            ordered=True if serial else settings.ordered,  # one window may be too short to show it
            verbose=False,
        )
        watch, rows = Watch.of(data, whole, starts, window, settings), np.arange(n)

        def screen(start: int) -> Any:
            inside, which = (
                (rows >= start) & (rows < start + window),
                f"in rows {start} to {start + window - 1}",
            )
            return fit_part(data, design.among(inside, which), own), watch.at(start)

        in_turn = replace(whole.workers, n_jobs=1)
        parts, verdicts = zip(
            *in_turn.map(screen, [(s,) for s in starts], "Windows", local=True), strict=True
        )

        self._keep(data, settings, parts, len(parts))
        self.screens_, self._verdicts, self._n_compared = list(parts), verdicts, watch.n_compared
        self._first_rows, self._window, self._dates = starts, window, dates
        self._found, self._method = describe_data(whole, n, settings), watch.account(verdicts)
        self._result, self._diagnostics = self._joined(data.names), diagnostics(whole)
        self._arguments = {"covariates": covariates, "groups": groups}
        return self

    def diagnostics(self) -> pd.DataFrame:
        """The checks of `Screen.diagnostics`, for the whole series. Each of `screens_` has its own."""
        self._graph  # noqa: B018 (raises unless fitted)
        return self._diagnostics.copy()

    def _sightings(self, p: int) -> tuple[Array, Array, Pairs]:
        """Every window's edges, by pair and then window: the pairs' keys, the windows, and the figures."""
        pieces = []
        for graph in (part._graph for part in self._parts):
            unshared = self._n_rows - graph.test.shared(graph.pairs)
            pieces.append(
                replace(graph.pairs, unshared=unshared, evidence=graph.test.log_pvalues(graph.pairs))
            )
        pairs, windows = Pairs.join(pieces), np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
        keys = pair_keys(pairs.source, pairs.target, p)
        order = np.argsort(keys, kind="stable")
        return keys[order], windows[order], pairs.take(order)

    def _joined(self, names: pd.Index) -> Result:
        """One graph of all windows' edges, each as it was in its most significant window."""
        keys, windows, pairs = self._sightings(len(names))
        _, first, count = np.unique(keys, return_index=True, return_counts=True)
        best = np.lexsort((np.asarray(pairs.evidence), keys))[first]
        columns = {
            "n_windows": count,
            "first_window": windows[first],
            "last_window": windows[first + count - 1],
        }
        n_tests = sum(part.n_tests_ for part in self._parts)
        graph = Graph(names, pairs.take(best), Judged(self._n_rows), n_tests, columns=columns)
        capped = any(part._result.capped for part in self._parts)
        return Result(graph, min(part.threshold_ for part in self._parts), capped, rejected=None)

    def _significant_at(self, alpha: float) -> tuple[Array, float]:
        keys, windows, pairs = self._sightings(p := len(self._graph.names))
        passing = keys[np.asarray(pairs.evidence) <= self._log_levels(alpha)[windows]]
        own = self._graph.pairs
        return np.isin(pair_keys(own.source, own.target, p), passing), self._floor(alpha)

    def _spells(self) -> Spells:
        keys, windows, pairs = self._sightings(len(self._graph.names))
        # Windows overlap, so on the timeline each stands for the rows that it adds.
        stops = self._first_rows + self._window
        first, last = np.maximum(np.r_[0, stops[:-1]], self._first_rows), stops - 1
        return Spells.of(self.variables_, keys, windows, pairs.correlation, first, last, self._dates)

    def edges(self) -> pd.DataFrame:
        """The pairs that are an edge in any window, strongest first.

        Returns
        -------
        DataFrame
            The columns of `Screen.edges`, from the pair's most significant window, and then `n_windows`,
            `first_window` and `last_window`. ``screens_[k].edges()`` has the edges of one window.
        """
        return super().edges()

    def _log_adjusted(self, log_pvalues: Array) -> Array:
        return over_parts(log_pvalues, self._n_compared)

    def changes(self) -> pd.DataFrame:
        """The pairs behind the alarms, by window and then by the size of their change.

        Returns
        -------
        DataFrame
            `window`, `source`, `target`, `correlation_before` (in the rows before the window) and
            `correlation_after` (in the window), both of the scores that were tested, and `pvalue_adjusted`.
        """
        graph = self._graph
        table = pd.concat([pd.DataFrame({"window": k, **v.changes}) for k, v in enumerate(self._verdicts)])
        table["pvalue_adjusted"] = np.exp(self._log_adjusted(table.pop("log_pvalue").to_numpy()))
        return graph.named(table[table["pvalue_adjusted"] <= self._settings.alpha].reset_index(drop=True))

    def windows(self) -> pd.DataFrame:
        """One row for each window.

        Returns
        -------
        DataFrame
            `start` and `stop` (``X[start:stop]`` is the window); `start_date` and `stop_date` (of its
            first and last rows) where X has dates; `n_edges`; `mean_correlation`; `pvalue` of any change
            from the rows before, or NaN where there are too few; `pvalue_adjusted` over the whole series;
            `alarm`; and `variables`: those of the changed pairs, the most involved first.
        """
        changes, starts = self.changes(), self._first_rows
        columns: dict[str, Any] = {"start": starts, "stop": starts + self._window}
        if self._dates is not None:
            columns |= {
                "start_date": self._dates[starts],
                "stop_date": self._dates[starts + self._window - 1],
            }
        log_pvalues = np.array([verdict.log_pvalue for verdict in self._verdicts])
        adjusted = np.exp(
            np.where(np.isnan(log_pvalues), np.nan, self._log_adjusted(np.nan_to_num(log_pvalues)))
        )
        involved = {
            k: pd.Series(pairs[["source", "target"]].to_numpy().ravel()).value_counts(sort=False)
            for k, pairs in changes.groupby("window")
        }
        variables = {
            k: n.sort_values(ascending=False, kind="stable").index.tolist() for k, n in involved.items()
        }
        columns |= {
            "n_edges": [part.n_edges_ for part in self._parts],
            "mean_correlation": [mean_correlation(part._prepared) for part in self._parts],
            "pvalue": np.exp(log_pvalues),
            "pvalue_adjusted": adjusted,
            "alarm": adjusted <= self._settings.alpha,
            "variables": [variables.get(k, []) for k in range(len(starts))],
        }
        return pd.DataFrame(columns, pd.RangeIndex(len(starts), name="window"))

    def summary(self) -> Summary:
        """A short account: the alarms and their variables, the graph, and what was found in the data."""
        windows = self.windows()
        alarms = windows[windows["alarm"]]
        first = [
            f"{counted(len(alarms), 'alarm') if len(alarms) else 'No alarm'} in {len(windows):,} windows of "
            f"{self._window:,} rows. The chance of any false alarm in the whole series is at most "
            f"{100 * self._settings.alpha:g}%."
        ]
        for alarm in alarms.nsmallest(NAMED, "pvalue").sort_index().to_dict("records"):
            names = ", ".join(map(str, alarm["variables"][:NAMED]))
            more = f" and {len(alarm['variables']) - NAMED:,} more" * (len(alarm["variables"]) > NAMED)
            when = "" if self._dates is None else f", up to {alarm['stop_date']}".removesuffix(" 00:00:00")
            first.append(
                f"Rows {alarm['start']:,} to {alarm['stop'] - 1:,}{when}: {names}{more} "
                f"(p = {alarm['pvalue_adjusted']:.2g})."
            )
        lines, facts = self._found
        facts = facts | {"window": self._window, "n_windows": len(windows), "n_alarms": len(alarms)}
        facts["alarm_level"] = share_of(self._settings.alpha, self._n_compared)
        title = f"{self._n_rows:,} samples x {len(self.variables_):,} variables"
        joined = ["The graph has every pair that is an edge in any window."]
        return self._summary(title, first + joined, self._method + lines, **facts)
