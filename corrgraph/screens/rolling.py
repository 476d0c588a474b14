"""The screen for correlations that change over time."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from corrgraph._adjust.examination import Rows
from corrgraph._change.alarms import Watch
from corrgraph._change.scores import mean_correlation
from corrgraph._change.windows import SHORTEST_WINDOW, joined_graph, ordered_dates, sightings, window_starts
from corrgraph._data.design import read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import is_whole
from corrgraph._data.table import read_samples
from corrgraph._export.spells import Spells
from corrgraph._inference.multiplicity import sidak_adjusted, sidak_level
from corrgraph._messages import Message, counted, say
from corrgraph._result.result import Result
from corrgraph._result.wording import percent
from corrgraph._stages.describe import describe
from corrgraph._stages.fit import screen_all_pairs
from corrgraph._stages.prepare import prepare
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.parts import PartsScreen, joined_result

NAMED = 5  # alarms, and variables of each, that the summary names


@with_parameters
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
    threshold, min_degree, min_correlation, method, null, normalize, remove_factors, ordered, layer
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

    _RULES: ClassVar = {
        "window": (
            lambda x: is_whole(x, SHORTEST_WINDOW),
            f"a whole number of rows, at least {SHORTEST_WINDOW}",
        ),
        "step": (lambda x: x is None or is_whole(x), "None or a whole number, at least 1"),
    }
    _MEANINGLESS: ClassVar = {"control": "its alarms are family-wise"}

    window: int = 60
    step: int | None = None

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
        settings = self._checked_settings()
        data = normalised(replace(read_samples(X, settings.layer), rows=Rows.DATED), settings)
        (n, p), window, dates = data.values.shape, int(self.window), ordered_dates(data.index)
        starts, design = (
            window_starts(n, p, window, int(self.step or window // 2)),
            read_design(data, covariates, groups),
        )
        whole = prepare(data, design, settings)
        own = replace(
            settings,
            alpha=sidak_level(settings.alpha, len(starts)),
            max_edges=max(settings.max_edges // len(starts), 1),
            ordered=True
            if "serial" in whole.findings
            else settings.ordered,  # one window may be too short to show it
            verbose=False,
        )
        watch, rows = Watch.of(data, whole, starts, window, settings), np.arange(n)

        def screen(start: int) -> Any:
            inside = design.among(
                (rows >= start) & (rows < start + window), f"in rows {start} to {start + window - 1}"
            )
            return *screen_all_pairs(data, inside, own, len(inside.covariates)), watch.at(start)

        in_turn = replace(whole.workers, n_jobs=1).map(screen, [(s,) for s in starts], "Windows", local=True)
        parts, scores, verdicts = zip(*in_turn, strict=True)
        graph, method = joined_graph(parts, n), watch.account(verdicts)
        account = describe(whole, settings, n, graph.n_tests)
        account = replace(account, statements=(*map(say, method), *account.statements))
        account = account.extended(
            method=str(say(method[0])), window=window, n_windows=len(starts), n_compared=watch.n_compared
        )
        windows = {"start": starts, "mean_correlation": [mean_correlation(kept.prepared) for kept in scores]}
        tables = {
            "windows": pd.DataFrame(windows | {"log_pvalue": [verdict.log_pvalue for verdict in verdicts]}),
            "changes": pd.concat(
                [pd.DataFrame({"window": k, **v.changes}) for k, v in enumerate(verdicts)], ignore_index=True
            ),
        }
        result = replace(joined_result(graph, parts, len(parts), settings, account), tables=tables)
        result = result if dates is None else replace(result, labels=dates)
        return self._keep(result, data.names, scores, covariates=covariates, groups=groups)

    def _rejoined(self, result: Result, parts: tuple[Result, ...]) -> Result:
        graph = joined_graph(parts, result.graph.test.n_samples)
        return replace(
            result,
            graph=graph,
            parts=parts,
            pruned=True,
            threshold=max(result.threshold, min(p.threshold for p in parts)),
        )

    def _at_alpha(self, alpha: float) -> Result:
        return self._rejoined(self._result.with_alpha(alpha), self._parts_at(alpha))

    def _cut(self, threshold: float | None, alpha: float | None, top_k: int | None) -> Result:
        """A threshold applies within each window."""
        result = super()._cut(None, alpha, top_k)
        if threshold is None:
            return result
        super()._cut(threshold, None, None)  # checks it
        parts = (
            part.with_edges(np.abs(part.graph.pairs.correlation) >= threshold, threshold)
            for part in result.parts
        )
        return self._rejoined(result, tuple(parts))

    @property
    def _dates(self) -> pd.DatetimeIndex | None:
        return pd.DatetimeIndex(self._result.labels) if len(self._result.labels) else None

    def _spells(self) -> Spells:
        result = self._result
        keys, windows, pairs = sightings(result.parts, result.graph.test.n_samples)
        # Windows overlap, so on the timeline each stands for the rows that it adds.
        stops = (starts := result.tables["windows"]["start"].to_numpy()) + result.account.facts["window"]
        first, last = np.maximum(np.r_[0, stops[:-1]], starts), stops - 1
        return Spells.of(self.variables_, keys, windows, pairs.correlation, first, last, self._dates)

    def edges(self, confidence: float | None = None) -> pd.DataFrame:
        """The pairs that are an edge in any window, strongest first.

        Returns
        -------
        DataFrame
            The columns of `Screen.edges`, from the pair's most significant window, and then `n_windows`,
            `first_window` and `last_window`. ``screens_[k].edges()`` has the edges of one window.
        """
        return super().edges(confidence)

    def _adjusted(self, log_pvalues: pd.Series) -> pd.Series:
        adjusted = np.exp(
            sidak_adjusted(log_pvalues.fillna(0).to_numpy(), self._result.account.facts["n_compared"])
        )
        return pd.Series(adjusted, log_pvalues.index).where(log_pvalues.notna())

    def changes(self) -> pd.DataFrame:
        """The pairs behind the alarms, by window and then by the size of their change.

        Returns
        -------
        DataFrame
            `window`, `source`, `target`, `correlation_before` (in the rows before the window) and
            `correlation_after` (in the window), both of the scores that were tested, and `pvalue_adjusted`.
        """
        table = self._result.tables["changes"].copy()
        table["pvalue_adjusted"] = self._adjusted(table.pop("log_pvalue"))
        return self._graph.named(
            table[table["pvalue_adjusted"] <= self._result.settings.alpha].reset_index(drop=True)
        )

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
        result, dates = self._result, self._dates
        table, starts = result.tables["windows"], result.tables["windows"]["start"].to_numpy()
        columns: dict[str, Any] = {
            "start": starts,
            "stop": (stops := starts + result.account.facts["window"]),
        }
        if dates is not None:
            columns |= {"start_date": dates[starts], "stop_date": dates[stops - 1]}
        variables = {
            k: pd.Series(pairs[["source", "target"]].to_numpy().ravel())
            .value_counts(sort=False)
            .sort_values(ascending=False, kind="stable")
            .index.tolist()
            for k, pairs in self.changes().groupby("window")
        }
        columns |= {
            "n_edges": [len(part.graph) for part in result.parts],
            "mean_correlation": table["mean_correlation"],
            "pvalue": np.exp(table["log_pvalue"]),
            "pvalue_adjusted": (adjusted := self._adjusted(table["log_pvalue"])),
            "alarm": adjusted <= result.settings.alpha,
            "variables": [variables.get(k, []) for k in range(len(starts))],
        }
        return pd.DataFrame(columns, pd.RangeIndex(len(starts), name="window"))

    def _statements(self, samples: str = "") -> tuple[list[Message], dict[str, Any]]:
        windows, known, alpha = self.windows(), self._result.account.facts, self._result.settings.alpha
        statements, facts = super()._statements(f"The {known['window']:,} samples of one window")
        alarms = windows[windows["alarm"]]
        strongest = f" The strongest {NAMED} follow." * (len(alarms) > NAMED)
        first = [
            say(
                f"{counted(len(alarms), 'alarm') if len(alarms) else 'No alarm'} in "
                f"{len(windows):,} windows of "
                f"{known['window']:,} rows. The chance of any false alarm in the whole series is "
                f"at most {percent(alpha)}.{strongest}"
            )
        ]
        for alarm in alarms.nsmallest(NAMED, "pvalue").sort_index().to_dict("records"):
            more = f" and {len(alarm['variables']) - NAMED:,} more" * (len(alarm["variables"]) > NAMED)
            when = "" if self._dates is None else f", up to {alarm['stop_date']}".removesuffix(" 00:00:00")
            rows = f"Rows {alarm['start']:,} to {alarm['stop'] - 1:,}{when}"
            names = ", ".join(map(str, alarm["variables"][:NAMED]))
            first.append(say(f"{rows}: {{names}}{more} (p = {alarm['pvalue_adjusted']:.2g}).", names=names))
        facts |= {"n_alarms": len(alarms), "alarm_level": sidak_level(alpha, known["n_compared"])}
        return [*first, say("The graph has every pair that is an edge in any window."), *statements], facts
