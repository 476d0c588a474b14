"""What every fitted screen offers."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from corrgraph import theory
from corrgraph._base import Array
from corrgraph.graph import objects
from corrgraph.graph.result import Graph
from corrgraph.scan import nearest
from corrgraph.screens.audit import audit
from corrgraph.screens.hubs import HubTest
from corrgraph.screens.inputs import Data, read_data
from corrgraph.screens.prepare import Prepared
from corrgraph.screens.search import Result
from corrgraph.screens.settings import Settings, check
from corrgraph.screens.summary import Summary, diagnostics, summarise
from corrgraph.significance.multiplicity import fdr_level, log_rate, significance


class Screen(BaseEstimator):
    """The methods and attributes that all screens have after `fit`.

    Attributes
    ----------
    variables_ : pandas.Index
        The names of the nodes.
    threshold_ : float
        No edge is weaker than this. With guards or gaps, an edge must also pass its own test.
    critical_threshold_ : float
        The threshold below which noise floods the graph.
    n_edges_ : int
        The number of edges.
    degree_ : ndarray
        Each variable's number of edges.
    n_effective_samples_ : float
        The effective sample size of the reported correlation, for an average pair without gaps.
    n_tests_ : float
        The number of pairs that were tested.

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> screen = CorrelationScreen().fit(datasets.load_myoblasts())
    >>> list(screen.hubs())
    ['degree', 'strength', 'pvalue_adjusted', 'significance']
    >>> screen.prune(top_k=2).n_edges_ < screen.n_edges_
    True
    """

    # A subclass's `fit` sets these.
    critical_threshold_: float
    _settings: Settings
    _prepared: Prepared
    _result: Result
    _hub_test: HubTest
    _n_rows: int
    _arguments: dict[str, Any]  # those of `fit` beside X

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_result")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _remember_columns(self, data: Data) -> None:
        self.n_features_in_ = len(data.names)
        if data.names.inferred_type == "string":
            self.feature_names_in_ = data.names.to_numpy(dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    @property
    def _graph(self) -> Graph:
        check_is_fitted(self)
        return self._result.graph

    @property
    def variables_(self) -> pd.Index:
        return self._graph.names

    @property
    def n_edges_(self) -> int:
        return len(self._graph.pairs)

    @property
    def degree_(self) -> Array:
        return self._graph.degree.copy()

    @property
    def threshold_(self) -> float:
        check_is_fitted(self)
        return self._result.threshold

    @property
    def n_effective_samples_(self) -> float:
        check_is_fitted(self)
        return self._prepared.n_effective_samples

    @property
    def n_tests_(self) -> float:
        return self._graph.n_tests

    def edges(self) -> pd.DataFrame:
        """The edges, strongest first.

        Returns
        -------
        DataFrame
            `source`, `target`, `correlation`, `n_samples`, `pvalue`, `pvalue_adjusted`, and
            `significance`: minus log10 of the adjusted p-value, finite even where that underflows.
        """
        return self._graph.named(self._graph.edge_table())

    def _hub_log_pvalues(self, degrees: Sequence[int]) -> Array:
        return self._hub_test.log_pvalues(degrees)

    def nodes(self) -> pd.DataFrame:
        """Every variable, in the order of the data, with the columns of `hubs`."""
        graph, log_pvalues = self._graph, self._hub_log_pvalues([self._settings.min_degree])[:, 0]
        columns = {
            "degree": graph.degree,
            "strength": graph.strength,
            "pvalue_adjusted": np.exp(log_pvalues),
            "significance": significance(log_pvalues),
        }
        return pd.DataFrame(columns, index=graph.names.rename("variable"))

    def _ranked_hubs(self) -> Array:
        order = np.lexsort((-self._graph.strength, -self._graph.degree))
        return order[: (self._graph.degree >= self._settings.min_degree).sum()]

    def hubs(self) -> pd.DataFrame:
        """The variables with at least `min_degree` edges, by degree and then strength.

        Returns
        -------
        DataFrame
            `degree`, `strength` (the sum of the edges' sizes), `pvalue_adjusted` (that of
            ``hub_pvalues(min_degree)``) and its `significance`.
        """
        return self.nodes().iloc[self._ranked_hubs()]

    def hub_significance(self, degrees: Sequence[int]) -> pd.DataFrame:
        """Minus log10 of `hub_pvalues`, always finite, for several degrees in one scan.

        Parameters
        ----------
        degrees : sequence of int
            The degrees, which become the columns.
        """
        names = self._graph.names.rename("variable")
        for degree in degrees:
            check(degree=degree)
        return pd.DataFrame(significance(self._hub_log_pvalues(degrees)), names, list(degrees))

    def hub_pvalues(self, degree: int = 1) -> pd.Series:
        """Each variable's family-wise p-value of being a hub. It does not depend on the threshold.

        Parameters
        ----------
        degree : int, default 1
            The number of neighbours that makes a hub.
        """
        return (10 ** -self.hub_significance([degree])[degree]).rename("pvalue_adjusted")

    def hub_counts(self, thresholds: Sequence[float] | Array, degree: int = 1) -> pd.DataFrame:
        """The number of hubs that each threshold would give, however low, by the size of correlation alone.

        Parameters
        ----------
        thresholds : sequence of float
            They become the index.
        degree : int, default 1
            The number of neighbours that makes a hub.

        Returns
        -------
        DataFrame
            `observed` in the data, and `expected` among independent Gaussian variables.
        """
        check(degree=degree)
        n, search, cuts = self.n_effective_samples_, self._hub_test.search, np.asarray(thresholds, float)
        p, q = (sum(len(block.nodes) for block in side or []) for side in (search.blocks, search.others))
        expected = np.zeros(len(cuts))
        for count, neighbours in [(p, q), (q, p)] if q else [(p, p - 1)]:
            if neighbours >= degree:
                expected += (
                    theory.expected_false_hubs(cuts, n, neighbours + 1, degree) * count / (neighbours + 1)
                )
        _, sizes = nearest(
            search.blocks,
            degree,
            len(self.variables_),
            search.workers,
            others=search.others,
            floor=cuts.min(),
        )
        observed = len(sizes) - np.searchsorted(np.sort(sizes[:, -1]), cuts)
        return pd.DataFrame({"observed": observed, "expected": expected}, pd.Index(cuts, name="threshold"))

    def to_networkx(self) -> Any:
        """A networkx graph of all variables, with the columns of `hubs` and `edges` and `weight` = |r|."""
        return objects.to_networkx(self.nodes(), self._graph.edge_table())

    def to_igraph(self) -> Any:
        """An igraph graph with the attributes of `to_networkx`; the variables are in `name`."""
        return objects.to_igraph(self.nodes(), self._graph.edge_table())

    def to_sparse(self) -> sparse.csr_array:
        """The signed correlations of the edges, as a symmetric array in the order of `variables_`."""
        return self._graph.to_sparse()

    def _log_level(self, alpha: float) -> float:
        """The log p-value that an edge must reach under family-wise control."""
        return min(self._hub_test.log_level(self._settings.min_degree, log_rate(alpha)), np.log(alpha))

    def _significant_at(self, alpha: float) -> tuple[Array, float]:
        """Which edges a stricter `alpha` keeps, and the correlation that they all reach."""
        settings, (plain, adjusted) = self._settings, self._graph.log_pvalues()
        if settings.control == "fdr":
            keep = adjusted <= np.log(alpha)
            level = fdr_level(alpha, keep.sum(), self._graph.n_tests)
        else:
            level = self._log_level(alpha)
            keep = plain <= level
        return keep, self._hub_test.search.test.at(level).floor

    def prune(
        self, threshold: float | None = None, alpha: float | None = None, top_k: int | None = None
    ) -> Self:
        """A fitted screen with fewer edges, without scanning again.

        Parameters
        ----------
        threshold : float, optional
            Keep the edges at least this strong.
        alpha : float, optional
            Keep the edges that are significant at this stricter error rate.
        top_k : int, optional
            Then keep the edges that are among the `top_k` strongest of either end.
        """
        graph, settings, floor = self._graph, self._settings, self.threshold_
        given = {"threshold": threshold, "alpha": alpha, "top_k": top_k}
        check(**{name: value for name, value in given.items() if value is not None})
        if alpha is not None:
            if settings.automatic and alpha > settings.alpha:
                raise ValueError(
                    f"prune cannot add edges: alpha must be at most the fit's {settings.alpha:g}."
                )
            keep, reached = self._significant_at(alpha)
            graph, settings = graph.take(keep), replace(settings, alpha=alpha, threshold="auto")
            floor = max(floor, reached)
        if threshold is not None:
            if threshold < self.threshold_:
                raise ValueError(
                    f"prune cannot add edges: threshold must be at least the fit's {self.threshold_:.4f}."
                )
            graph, floor = graph.take(np.abs(graph.pairs.correlation) >= threshold), max(floor, threshold)
        if top_k is not None:
            graph = graph.take(graph.among_strongest(top_k))
        pruned = copy.copy(self)
        pruned._settings = settings
        pruned._result = replace(self._result, graph=graph, threshold=floor, pruned=True)
        return pruned

    def _spells(self) -> Any:
        """When each edge exists, for a graph that changes over time."""
        return None

    def write(
        self, path: str | PathLike[str], node_attributes: Any = None, appearance: pd.DataFrame | None = None
    ) -> None:
        """Write the graph. If that fails, an earlier file of the same name stays whole.

        Parameters
        ----------
        path : path
            Its suffix chooses the format: ``.gexf`` (Gephi), ``.graphml``, or ``.csv`` or
            ``.parquet`` for the edges alone.
        node_attributes : DataFrame or dict, optional
            Further columns for the nodes, matched by variable name.
        appearance : DataFrame, optional
            `x`, `y`, `size` and `color` by variable name, for Gephi to draw with.
        """
        from corrgraph.graph.files import write_graph

        tables = self._graph.edge_tables()
        write_graph(path, self.nodes(), tables, node_attributes, appearance, spells=self._spells())

    def summary(self) -> Summary:
        """A short account: thresholds, counts, what was found in the data and what was done about it."""
        check_is_fitted(self)
        name = type(self).__name__
        return summarise(
            name, self._prepared, self._result, self._settings, self._n_rows, self.critical_threshold_
        )

    def diagnostics(self) -> pd.DataFrame:
        """Every check that was made of the data, in order. It is empty with ``null="gaussian"``.

        Returns
        -------
        DataFrame
            `guard`, `test`, `statistic`, `limit`, `found` (whether the statistic is above the limit) and
            the `action` that was taken.

        Examples
        --------
        >>> import numpy as np
        >>> from corrgraph import CorrelationScreen
        >>> X = np.random.default_rng(0).lognormal(size=(50, 200))
        >>> CorrelationScreen().fit(X).diagnostics().query("found")["action"].unique().tolist()
        ['taking normal scores']
        """
        check_is_fitted(self)
        return diagnostics(self._prepared)

    def _strata(self, data: Data) -> Array:
        """The sets of rows that an audit keeps apart."""
        return np.zeros(data.values.shape[0], int)

    def audit(self, X: Any, n_runs: int = 20) -> pd.DataFrame:
        """Fit again on copies of X whose links are broken but whose faults are kept. Every edge is then false.

        Each variable is shuffled by itself or, in a series, rotated in time. The copies keep its values, gaps
        and memory, the groups, the effects of covariates, and noisy or related samples.

        Parameters
        ----------
        X : array, frame, sparse matrix or AnnData
            The data of the fit. Its other arguments are used again.
        n_runs : int, default 20
            The number of copies. Each takes as long as a fit.

        Returns
        -------
        DataFrame
            For each run, `n_edges`, `n_hubs` and `least_pvalue_adjusted`. Where the promise holds, a share
            `alpha` of the runs have any edge, or with `min_degree` any hub.

        Examples
        --------
        >>> import numpy as np
        >>> from corrgraph import CorrelationScreen
        >>> X = np.random.default_rng(0).lognormal(sigma=2, size=(50, 500))
        >>> bool(CorrelationScreen(null="gaussian").fit(X).audit(X, n_runs=3)["n_edges"].min() > 100)
        True
        """
        check_is_fitted(self)
        check(n_runs=n_runs)
        data = read_data(X, self._settings.layer, min_variables=1)
        if not data.names.equals(self.variables_[: self.n_features_in_].astype(data.names.dtype)):
            raise ValueError("X's variables are not those that were passed to fit.")
        return audit(self, data, self._settings, self._arguments, self._strata(data), n_runs)
