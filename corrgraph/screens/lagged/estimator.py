"""The screen for links with a delay."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from corrgraph._data.design import read_design
from corrgraph._data.settings import Settings, duration
from corrgraph._data.table import as_frame, read_data
from corrgraph._result.graph import position
from corrgraph._result.result import Ability
from corrgraph._rules import Rule, is_whole, one_of
from corrgraph._scores.matrix import Matrix
from corrgraph._stages.fit import all_pairs, require_neighbours, run_search
from corrgraph._stages.prepare import prepare
from corrgraph._text.wording import NEEDS_DATA
from corrgraph.screens.lagged.leads import LagFacts, fit_offsets, hubs_as, role_log_pvalues, roles_table
from corrgraph.screens.lagged.search import LaggedSearch
from corrgraph.screens.lagged.timeline import read_timeline
from corrgraph.screens.lagged.wording import LaggedWording, lags_answer
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.repetition import Repetition
from corrgraph.screens.selector import SelectingScreen

SPAN = "a whole number of rows or a duration such as '15min'"
LAG: Rule = (lambda x: is_whole(x, 0) or duration(x) is not None, SPAN)


@with_parameters
class LaggedCorrelationScreen(SelectingScreen):
    """Find which series lead which others, and by how many rows.

    Each series is prewhitened by its own past, and tested against every other one's. The graph is directed:
    `source` leads `target` by `lag` rows. An ordered pair has one such edge, at its strongest lag. With
    ``min_lag=0`` a pair may also have an edge at lag 0, which is listed once and has no leader. `information`
    is the Gaussian transfer entropy, in nats.

    Parameters
    ----------
    max_lag, min_lag : int or duration, default 5 and 1
        The lags to test, in rows or, where rows have dates, as a time such as ``"15min"``.
    conditioning : {"parents", "own"}, default "parents"
        ``"own"`` allows only for each series' own past. ``"parents"`` also allows for the target's other
        drivers, so that chains and measured common drivers leave no echo.
    alpha : float, default 0.05
        The error rate over all pairs and lags.
    **shared
        The other parameters of `CorrelationScreen`, but for `method` and `ordered`. A numeric `threshold` is
        for the correlation of the prewhitened series.

    See Also
    --------
    CorrelationScreen : Finds links within the same row.
    RollingCorrelationScreen : Finds when the correlations of a series change.

    References
    ----------
    - Hong, 1996
    - Granger, 1969

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 50))
    >>> X[3:, 7] += X[:-3, 2]
    >>> LaggedCorrelationScreen().fit(X).edges()[["source", "target", "lag"]]
       source  target  lag
    0       2       7    3
    """

    ABILITIES = ~(Ability.RESPONSES | Ability.PHASE_TRANSITION)
    WORDING, DETAILS = LaggedWording, LagFacts
    answer = lags_answer
    RULES: ClassVar = {"max_lag": LAG, "min_lag": LAG, "conditioning": one_of("parents", "own")}

    max_lag: Any = 5
    min_lag: Any = 1
    conditioning: Literal["parents", "own"] = "parents"
    _: KW_ONLY
    alpha: float = Settings.alpha
    min_degree: int = Settings.min_degree
    control: str = Settings.control
    min_correlation: float = Settings.min_correlation
    keep: str = Settings.keep

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen all ordered pairs of columns at every lag.

        The arguments are those of `CorrelationScreen.fit`. The rows are in order of time; their dates, if
        any, may skip steps but must keep to a grid. Covariates act within the same row. `groups` label
        separate recordings, and no lag crosses from one into another.
        """
        data, settings = self._read(X)
        require_neighbours(settings, len(data.names) - 1)
        design = read_design(data, covariates, groups, settings)
        timeline = read_timeline(data, groups).take(design.rows)
        lags = timeline.lags(self.min_lag, self.max_lag)
        prepared = prepare(data, design, replace(settings, ordered=True, threshold="auto"))
        own = {"timeline": timeline, "lags": lags, "given_drivers": self.conditioning == "parents"}
        search = all_pairs(prepared, settings, LaggedSearch, max_edges=settings.max_edges, **own)
        result, scores = run_search(prepared, search, settings)
        seconds = timeline.step and timeline.step.total_seconds()
        details = LagFacts(lags[0], lags[-1], self.conditioning, seconds, timeline.unit)
        result = replace(result, details=details, node_columns=role_log_pvalues(result, search.widest[0]))
        return self._keep(result, data.names, [scores], covariates=covariates, groups=groups)

    def repetition(self, X: Any) -> Repetition:
        return replace(super().repetition(X), is_series=True, longest_lag=self.result_.details.max_lag)

    def nodes(self) -> pd.DataFrame:
        """Every variable, with the columns of `Screen.hubs` and these.

        Returns
        -------
        DataFrame
            `out_degree` and `in_degree` count the variables that it leads and follows. `pvalue_leader` and
            `pvalue_follower` are the family-wise p-values of having `min_degree` of either.
        """
        return super().nodes().assign(**roles_table(self.result_))

    def leaders(self) -> pd.DataFrame:
        """The rows of `nodes` that lead at least `min_degree` others, those that lead most first."""
        return hubs_as("leader", self.nodes(), self.result_.settings.min_degree)

    def followers(self) -> pd.DataFrame:
        """The rows of `nodes` that follow at least `min_degree` others, those that follow most first."""
        return hubs_as("follower", self.nodes(), self.result_.settings.min_degree)

    def cross_correlation(self, a: Any, b: Any) -> pd.DataFrame:
        """One pair's prewhitened correlation at each lag up to `max_lag`, before any conditioning.

        Parameters
        ----------
        a, b : labels
            At a positive lag `a` leads, and at a negative one `b`.

        Returns
        -------
        DataFrame
            By `lag`: `correlation`, `n_samples` and the unadjusted `pvalue`.
        """
        first, second = position(self.variables_, a), position(self.variables_, b)
        if not self._scores or not isinstance(search := self._scores[0].search, LaggedSearch):
            raise ValueError(f"A pair's correlation at every lag {NEEDS_DATA}")
        lags = range(-search.lags[-1], search.lags[-1] + 1)
        correlation, n_samples, log_pvalue = search.profile(first, second, lags)
        columns = {"correlation": correlation, "n_samples": n_samples, "pvalue": np.exp(log_pvalue)}
        return pd.DataFrame(columns, pd.Index(lags, name="lag"))

    def offsets(self) -> pd.Series:
        """Each variable's delay in rows that best fits all the lags.

        The earliest of each linked set is at 0, as is a variable without edges. For copies of one signal,
        fit with ``min_lag=0, conditioning="own"``, so that every pair has its say.
        """
        return pd.Series(fit_offsets(self._graph), self.variables_.rename("variable"), name="offset")

    def align(self, X: Any, groups: Any = None) -> Any:
        """Move each column back by its rounded offset. Rows past the end of a recording become NaN.

        Parameters
        ----------
        X : array, frame, sparse matrix, AnnData, or a list of them
            With the variables of the fit.
        groups : sequence, optional
            As in `fit`.

        Returns
        -------
        DataFrame, or an array for an array

        Examples
        --------
        >>> import numpy as np
        >>> signal = np.random.default_rng(0).normal(size=102)
        >>> X = np.column_stack([signal[2:], signal[:-2]])
        >>> aligned = LaggedCorrelationScreen().fit(X).align(X)
        >>> bool((aligned[:-2, 0] == aligned[:-2, 1]).all())
        True
        """
        offsets = self.offsets().round().to_numpy(int)
        data = read_data(X, self.result_.settings.layer, min_samples=1)
        self._require_same_columns(data.names)
        values, timeline = Matrix(data.values).take(np.arange(len(offsets))).T, read_timeline(data, groups)
        for offset in np.unique(offsets[offsets > 0]):
            rows, columns = timeline.earlier(-offset), offsets == offset
            values[:, columns] = np.where(rows[:, None] >= 0, values[np.ix_(rows, columns)], np.nan)
        labelled = data.index is not None or isinstance(as_frame(X), pd.DataFrame)
        return pd.DataFrame(values, data.index, data.names) if labelled else values
