"""Modules with their eigengenes: each variable's membership of them, and the traits that they go with."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._adjust.examination import sample_size
from corrgraph._data.alignment import aligned
from corrgraph._data.responses import indicators
from corrgraph._data.settings import check
from corrgraph._data.table import distinct
from corrgraph._inference.multiplicity import benjamini_hochberg, familywise
from corrgraph._messages import parameter
from corrgraph._scan.exact import pair_correlations
from corrgraph._scores.matrix import split_gaps
from corrgraph.analysis.eigengenes import Eigengenes
from corrgraph.analysis.residuals import some_of
from corrgraph.io.names import some
from corrgraph.screens.responses.estimator import BipartiteCorrelationScreen


class Modules:
    """Eigengenes, with the data that they were fitted to."""

    def __init__(self, labels: Any, X: Any, covariates: Any, screen: Any) -> None:
        self.model = Eigengenes(screen, labels=labels)
        self.data, self.residuals = self.model._fit(X, None, covariates, None)
        self.scores = self.model._scores(self.residuals)
        self.names = self.model.communities_.rename("community")

    def membership(self) -> pd.DataFrame:
        """See the function of this name."""
        scores, seen = split_gaps(self.scores.T.copy())
        right = scores, np.ones(scores.shape, bool) if seen is None else seen
        found = np.empty((len(self.data.names), len(scores)))
        # Complete residuals have mean 0 and variance 1, so a product serves. It is NaN beside a gap.
        centred = self.scores - self.scores.mean(0)
        standard = centred / np.where(centred.any(0), centred.std(0) * len(centred), np.nan)
        for places, piece in self.residuals.pieces(np.arange(len(found))):
            own = np.matmul(piece, standard, out=found[places])
            if (unknown := np.isnan(own)).any():
                pairs = map(np.ascontiguousarray, unknown.nonzero())
                own[unknown] = pair_correlations((np.nan_to_num(piece), np.isfinite(piece)), right, *pairs)[0]
        found[np.isinf(self.residuals.deviation)] = np.nan
        variables = self.data.names.rename("variable")
        return pd.DataFrame(found.clip(-1, 1, found), variables, self.names, copy=False)

    def with_traits(self, traits: Any, groups: Any, control: str) -> pd.DataFrame:
        """See `module_traits`."""
        check(control=control)
        table, settings = as_numbers(aligned(traits, self.data, "traits"), "traits"), self.model._settings
        n, k = self.scores.shape
        # A few eigengenes cannot show that samples are related or form a series. Some of the variables can.
        others = self.residuals.whole(some_of(len(self.data.names), sample_size(n)))
        values = np.hstack([self.scores, others.T])
        shown = replace(self.data, values=values, names=pd.RangeIndex(values.shape[1]), normalisation=None)
        alike = {name: getattr(settings, name) for name in ("method", "null", "ordered")}
        screen = BipartiteCorrelationScreen(normalize=None, verbose=False, **alike)
        # What was removed from the eigengenes is removed from the traits too.
        removed = self.residuals.regressors[:, 1:]
        screen.fit(shown, table.to_numpy(), removed if removed.size else None, groups)
        source, target = np.indices((k, table.shape[1])).reshape(2, -1)
        found = screen.measured(source, target + values.shape[1])
        tested = ~np.isnan(found.correlation)
        adjust = familywise if control == "fwer" else benjamini_hochberg
        logs = [found.log_pvalue, adjust(found.log_pvalue, max(tested.sum(), 1))]
        figures = [found.correlation, found.n_samples, *np.where(tested, np.exp(logs), np.nan)]
        titles = table.columns.rename("trait")
        frames = [pd.DataFrame(figure.reshape(k, len(titles)), self.names, titles) for figure in figures]
        return pd.concat(frames, axis=1, keys=["correlation", "n_samples", "pvalue", "pvalue_adjusted"])


def as_numbers(table: pd.DataFrame, role: str) -> pd.DataFrame:
    """Numbers as they are, dates as days, and text as indicators: one for two classes, else one for each."""
    columns = []
    for name, column in table.reset_index(drop=True).infer_objects().items():
        if column.dtype.kind in "mM":
            column = (column - column.min()) / pd.Timedelta(days=1)
        if column.dtype.kind in "biuf":
            columns.append(column.astype(float))
        elif 0 < column.nunique() <= max(len(column) / 2, 2):
            columns.append(indicators(column))
        else:
            values = some(column.dropna().unique()) or "it is empty"
            raise ValueError(f"{parameter(role)}: {name!r} holds neither numbers nor a few classes: {values}")
    if not columns:
        raise ValueError(f"{parameter(role)} has no columns.")
    numbers = pd.concat(columns, axis=1).set_axis(table.index)
    return numbers.set_axis(distinct(numbers.columns), axis=1)


def membership(labels: Any, X: Any, *, covariates: Any = None, screen: Any = None) -> pd.DataFrame:
    """Correlate every variable with every module's eigengene. WGCNA calls this kME.

    Parameters
    ----------
    labels : Series, dict or sequence
        Each variable's module, with -1 or a missing value for none.
    X : array, frame, sparse matrix or AnnData
        The data. Counts and shares are normalised.
    covariates : series or table, optional
        Their effects are removed first. Pass those of the screen.
    screen : estimator, optional
        Its `normalize`, `remove_factors` and `layer` are used in place of the defaults.

    Returns
    -------
    DataFrame
        Variables by modules: Pearson's correlation over the samples that both have.

    See Also
    --------
    Eigengenes : The eigengenes themselves.
    community_hubs : Ranks members by their edges.

    References
    ----------
    - Langfelder and Horvath, 2008

    Examples
    --------
    >>> from corrgraph.datasets import make_block_diagonal
    >>> data, _ = make_block_diagonal(200, 8, block_sizes=[4, 4])
    >>> membership([0, 0, 0, -1, 1, 1, 1, -1], data).idxmax(axis=1).tolist()
    [0, 0, 0, 0, 1, 1, 1, 1]
    """
    return Modules(labels, X, covariates, screen).membership()


def module_traits(
    labels: Any,
    X: Any,
    traits: Any,
    *,
    covariates: Any = None,
    groups: Any = None,
    screen: Any = None,
    control: str = "fwer",
) -> pd.DataFrame:
    """Correlate each module's eigengene with each trait, under the guards of a screen.

    Parameters
    ----------
    labels, X, covariates, screen
        As in `membership`. The screen's `method`, `null` and `ordered` are used too.
    traits : series or table
        One row for each sample, matched by label where both have labels. Text becomes an indicator for each
        class. With an AnnData, these may be names of `obs` columns.
    groups : sequence, optional
        Labels for rows that are not independent.
    control : {"fwer", "fdr"}
        What `pvalue_adjusted` holds over the whole table.

    Returns
    -------
    DataFrame
        A row for each module. ``table["correlation"]`` is modules by traits, and so are `n_samples`,
        `pvalue` and `pvalue_adjusted`. ``table.stack()`` has a row for each module and trait.

    See Also
    --------
    corrgraph.plot.module_traits : Draws the table.
    corrgraph.BipartiteCorrelationScreen : Links single variables to traits.

    References
    ----------
    - Langfelder and Horvath, 2008

    Examples
    --------
    >>> from corrgraph.datasets import make_block_diagonal
    >>> data, _ = make_block_diagonal(100, 8, block_sizes=[4, 4])
    >>> table = module_traits([0, 0, 0, -1, 1, 1, 1, -1], data, {"weight": data[:, 7]})
    >>> (table["pvalue_adjusted"]["weight"] < 0.001).tolist()
    [False, True]
    """
    return Modules(labels, X, covariates, screen).with_traits(traits, groups, control)
