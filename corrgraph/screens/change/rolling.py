"""The screen for correlations that change over time."""

from dataclasses import KW_ONLY, replace
from datetime import timedelta
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from corrgraph._data.design import read_design
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import Settings, duration
from corrgraph._data.table import in_order_of_time, read_data, read_samples
from corrgraph._export.files import Spells
from corrgraph._inference.multiplicity import sidak_level
from corrgraph._result.result import Result
from corrgraph._rules import WHOLE_OR_NONE, Rule, is_whole
from corrgraph._stages.fit import record_facts, require_neighbours
from corrgraph._text.wording import NEEDS_DATA
from corrgraph.screens.change import alarms
from corrgraph.screens.change.answer import alarms_answer
from corrgraph.screens.change.parts import PartsScreen, WindowFacts
from corrgraph.screens.change.scores import holds_reads
from corrgraph.screens.change.windows import SHORTEST_WINDOW, Feed
from corrgraph.screens.change.wording import RollingWording
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.repetition import Repetition

WINDOW_COLUMNS = (
    *("start", "stop", "start_date", "stop_date", "n_edges", "mean_correlation", "pvalue", "pvalue_adjusted"),
    *("alarm", "variables", "pvalue_network", "alarm_level", "stopped"),
)
FEWEST_KEPT = 20  # windows of a live feed whose edges are kept
HALF_LIFE = 100  # with no horizon, so many new windows share half of alpha, and all later ones the rest
SPAN = "a whole number of rows, at least {}, or a duration such as '15min' or '30D'"
OPTIONAL_SPAN: Rule = (lambda x: x is None or bool(duration(x)) or is_whole(x), SPAN.format(1))


def _for_one_of(settings: Settings, count: int) -> Settings:
    max_edges = max(settings.max_edges // count, 1)
    return replace(settings, alpha=sidak_level(settings.alpha, count), max_edges=max_edges)


def n_shares(horizon: int | None, earlier: int) -> float:
    """A new window gets alpha over this number. Without a horizon, the shares of all windows sum to 1."""
    return horizon or (HALF_LIFE + earlier) * (HALF_LIFE + earlier + 1) / HALF_LIFE


@with_parameters
class RollingCorrelationScreen(PartsScreen):
    """Screen a series window by window, and raise an alarm where its correlations change.

    Each window is tested against the rows before it, as two conditions are: pair by pair, and as a whole
    network. The graph has every pair that is an edge in any window, and its GEXF file plays on Gephi's
    timeline. `edges` gives each at its most significant window, with `n_windows`, `first_window` and
    `last_window`. `partial_fit` goes on with a live feed.

    Parameters
    ----------
    window : int or duration, default 60
        The rows in a window or, where rows have dates, its length of time, such as ``"15min"``. With uneven
        dates, the number of rows then varies, and no window ends where it would hold fewer than ten.
    step : int or duration, optional
        From one window's end to the next one's; by default half a window. The last window of `fit` ends at
        the last row.
    baseline : int or duration, optional
        The past that a window is tested against. It is never less than the window's own number of rows,
        which is the default. A longer one helps short windows most.
    horizon : int, optional
        For `partial_fit`: `alpha` holds for every so many new windows. By default it holds for the whole
        feed, however long, and so each alarm is a little harder to raise than the last.
    alpha : float, default 0.05
        The chance of any false alarm in the whole series, and also that of any false edge in any window.
    threshold, min_degree, min_correlation, method, null, normalize, remove_factors, ordered, layer
        As in `DifferentialCorrelationScreen`.
    max_edges : int, default 50_000_000
        The most edges of all windows together. Each window may fill an equal share.
    n_jobs, random_state, verbose, device
        As in `CorrelationScreen`.

    Attributes
    ----------
    screens_ : list of CorrelationScreen
        Each window's own screen, at its share of `alpha`.

    See Also
    --------
    DifferentialCorrelationScreen : Compares conditions that are known beforehand.
    LaggedCorrelationScreen : Finds links with a delay.

    References
    ----------
    - Diedenhofen and Musch, 2015
    - Meinshausen et al., 2011

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(1).normal(size=(300, 20))
    >>> X[180:, 5] += 4 * X[180:, 2]
    >>> windows = RollingCorrelationScreen(window=60, step=60).fit(X).windows()
    >>> windows.loc[windows["alarm"], ["start", "stop", "variables"]]
            start  stop variables
    window
    3         180   240    [2, 5]
    """

    WORDING, DETAILS = RollingWording, WindowFacts
    answer = alarms_answer
    _feed = None  # the rows that `partial_fit` still needs
    RULES: ClassVar = {
        "window": (lambda x: bool(duration(x)) or is_whole(x, SHORTEST_WINDOW), SPAN.format(SHORTEST_WINDOW)),
        "step": OPTIONAL_SPAN,
        "baseline": OPTIONAL_SPAN,
        "horizon": WHOLE_OR_NONE,
    }

    window: int | str | timedelta = 60
    step: int | str | timedelta | None = None
    _: KW_ONLY
    baseline: int | str | timedelta | None = None
    horizon: int | None = None
    min_degree: int = Settings.min_degree
    min_correlation: float = Settings.min_correlation
    method: str = Settings.method
    ordered: bool | str = Settings.ordered

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen every window, and test it against the rows before it.

        The arguments are those of `CorrelationScreen.fit`. The rows are in order of time, and may be labelled
        with dates. With `groups`, a window needs several of them.
        """
        settings, spans = self.checked_settings(), (self.window, self.step, self.baseline)
        raw = replace(read_samples(X, settings.layer), is_series=True)
        data = normalised(raw, settings)
        require_neighbours(settings, len(data.names) - 1)
        arguments = {"covariates": covariates, "groups": groups}
        design = read_design(data, **arguments)
        feed = Feed.of(replace(raw, normalisation=data.normalisation), spans, **arguments)
        windows = feed.all_windows()
        size = int(np.median([window.size for window in windows]))
        n_compared = max(sum(window.is_compared for window in windows), 1)
        series = alarms.Series(data, design, settings, size, feed.data.index)
        whole = series.prepared
        # One window may be too short to show that it is a series.
        known = replace(settings, ordered=whole.shows_series or settings.ordered, verbose=False)
        own = _for_one_of(known, len(windows))
        tasks = [(window, own, n_compared, whole.tail_factor) for window in windows]
        seen = list(replace(whole.workers, n_jobs=1).map(series.screen, tasks, "Windows", local=True))
        facts = record_facts(whole, settings, sum(one.part.graph.n_tests for one in seen))
        details = WindowFacts(
            "stretches" if series.groups is None else "groups",
            prewhitened=series.is_serial,
            thinned=holds_reads(data, settings),
            window=size,
            n_compared=n_compared,
        )
        result = alarms.with_windows(None, seen, len(seen), settings, facts, details)
        self._feed, self._known, self._tail_factor = feed.around(windows[-1]), known, whole.tail_factor
        return self._keep(result, data.names, [one.scores for one in seen], **arguments)

    def partial_fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Take the next rows of the series, and screen and test the windows that they complete.

        Rows may come in any portions, with the same result. `windows` only ever grows. The graph, `changes`
        and `screens_` keep the latest windows: as many as `fit` had, and at least 20. An unfitted screen
        gathers rows until it has two windows of them, and is then fitted to all that it has.

        Parameters
        ----------
        X : array, pandas or polars frame, sparse matrix or AnnData
            One or more rows, with the columns of the fit, and with dates if that had them.
        y : ignored
        covariates, groups : optional
            Those of these rows, if `fit` had them.

        Examples
        --------
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(400, 20))
        >>> X[300:, 5] += 4 * X[300:, 2]
        >>> monitor = RollingCorrelationScreen(window=50, step=50, horizon=100).fit(X[:200])
        >>> for row in X[200:]:
        ...     _ = monitor.partial_fit(row[None])
        >>> monitor.windows().query("alarm")["stop"].tolist()
        [350]
        """
        if not self.__sklearn_is_fitted__():
            return self._start(X, covariates=covariates, groups=groups)
        result, horizon = self.result_, self.parameters_["horizon"]
        if self._feed is None:
            raise ValueError(f"Going on with a series {NEEDS_DATA} A pickled screen can go on.")
        if result.pruned:
            raise ValueError("A pruned screen cannot go on. Call partial_fit on the one that was fitted.")
        rows = in_order_of_time(read_data(X, result.settings.layer, min_samples=1, min_variables=1))
        feed = self._feed.extended(rows, covariates=covariates, groups=groups)
        details, known = result.details, self._known
        n_kept, seen = max(len(result.tables["windows"]) - details.n_live_windows, FEWEST_KEPT), []
        while window := next(feed.following(), None):
            # Only the rows that a feed of single rows would still hold have a say.
            near, feed = feed.around(window, window.stop), feed.around(window)
            data = near.normalised(known)
            design = read_design(data, near.arguments.get("covariates"), near.arguments.get("groups"))
            series = alarms.Series(data, design, known, window.size, data.index, near.dropped)
            shares, own = n_shares(horizon, details.n_live_windows), _for_one_of(known, n_kept)
            own = replace(own, alpha=min(own.alpha, sidak_level(known.alpha, shares)))
            seen.append(series.screen(window, own, shares, self._tail_factor))
            details = replace(details, n_live_windows=details.n_live_windows + 1)
        if seen:
            facts = replace(result.facts, n_samples=feed.last_stop)
            self._fitted = alarms.with_windows(result, seen, n_kept, result.settings, facts, details)
            self._scores = [*self._scores, *(one.scores for one in seen)][-n_kept:]
        self._feed = feed
        return self

    def _start(self, X: Any, **arguments: Any) -> Self:
        """Take the first rows of a feed."""
        rows = in_order_of_time(read_data(X, self.checked_settings().layer, min_samples=1))
        if self._feed is None:
            feed = Feed.of(rows, (self.window, self.step, self.baseline), **arguments)
        else:
            feed = self._feed.extended(rows, **arguments)
        if feed.fits_twice():
            return self.fit(feed.data, **feed.arguments)
        self._feed, self.n_features_in_ = feed, len(feed.data.names)
        return self

    def repetition(self, X: Any) -> Repetition:
        return replace(super().repetition(X), is_series=True)

    def _rejoined(self, result: Result, parts: tuple[Result, ...]) -> Result:
        graph = alarms.joined_graph(parts, result.tables["windows"])
        threshold = max(result.threshold, min(part.threshold for part in parts))
        return replace(result, graph=graph, parts=parts, pruned=True, threshold=threshold)

    def _at_alpha(self, alpha: float) -> Result:
        return self._rejoined(self.result_.with_alpha(alpha), self._parts_at(alpha))

    def _at_threshold(self, result: Result, threshold: float) -> Result:
        """A threshold applies within each window."""
        return self._rejoined(result, tuple(part.at_threshold(threshold) for part in result.parts))

    def spells(self) -> Spells:
        """Time runs in dates where no two rows share a day, and otherwise in row positions."""
        result = self.result_
        keys, windows, pairs = alarms.sightings(result.parts, result.graph.test.n_samples)
        table = result.tables["windows"].tail(len(result.parts))
        daily = "daily" in table and table["daily"].all()
        ends = (table["added_date"], table["stop_date"]) if daily else (table["added"], table["stop"] - 1)
        return Spells(self.variables_, keys, windows, pairs.correlation, *ends)

    def changes(self) -> pd.DataFrame:
        """The pairs behind the alarms, by window and then by the size of their change.

        Returns
        -------
        DataFrame
            `window`, `source`, `target`, `correlation_before` (in the rows before the window) and
            `correlation_after` (in the window), both of the scores that were tested, and `pvalue_adjusted`.
        """
        return self._graph.named(alarms.significant_rows(self.result_, "changes"))

    def windows(self) -> pd.DataFrame:
        """One row for each window.

        Returns
        -------
        DataFrame
            `start` and `stop` (``X[start:stop]`` is the window); `start_date` and `stop_date` (of its
            first and last rows) where X has dates; `n_edges`; `mean_correlation`; `pvalue` of any change
            from the rows before, or NaN where there are too few; `pvalue_adjusted` over the whole series;
            `alarm`; `variables`: those of the changed pairs or of the shift, the most involved first;
            `pvalue_network`, of a shift of the whole network; the `alarm_level` that `pvalue` must reach;
            and those of the variables that have `stopped`: frozen or gone missing.
        """
        if self._feed is not None and not self.__sklearn_is_fitted__():
            return pd.DataFrame(columns=list(WINDOW_COLUMNS)).astype({"alarm": bool}).rename_axis("window")
        return alarms.windows_table(self.result_)
