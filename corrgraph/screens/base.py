"""What every fitted screen offers."""

from abc import ABCMeta, abstractmethod
from collections.abc import Sequence
from functools import reduce
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.metaestimators import available_if

from corrgraph._base import Array
from corrgraph._data.settings import check
from corrgraph._export import objects
from corrgraph._export.atomic import replacing
from corrgraph._inference.multiplicity import significance
from corrgraph._result.graph import N_NEIGHBORS, as_arcs, position
from corrgraph._result.result import Ability, NoEdge
from corrgraph._rules import check_counts
from corrgraph._text.adjustments import checks_table, steps_table
from corrgraph._text.wording import NEEDS_DATA
from corrgraph.screens.estimator import ScreenEstimator
from corrgraph.screens.repetition import audit
from corrgraph.screens.summary import Summary


class Screen(ScreenEstimator, metaclass=ABCMeta):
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

    @abstractmethod
    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen the columns of X. Each screen documents its own."""

    # Attributes.

    @property
    def variables_(self) -> pd.Index:
        return self._graph.names

    @property
    def n_edges_(self) -> int:
        return len(self._graph)

    @property
    def degree_(self) -> Array:
        return self._graph.degree.copy()

    @property
    def threshold_(self) -> float:
        return self.result_.threshold

    @property
    def critical_threshold_(self) -> float:
        return self.result_.critical_threshold

    @property
    def n_effective_samples_(self) -> float:
        return self.result_.n_effective_samples

    @property
    def n_tests_(self) -> float:
        return self._graph.n_tests

    def is_directed(self) -> bool:
        """Whether each edge's source leads its target."""
        return self._graph.directed

    # Edges.

    def edges(self, confidence: float | None = None) -> pd.DataFrame:
        """The edges, strongest first. Those of a `backbone` also have `specificity`, and are in its order.

        Parameters
        ----------
        confidence : float, optional
            Add an interval for each true correlation. They allow for selection: on average this share of the
            reported intervals hold the truth.

        Returns
        -------
        DataFrame
            `source`, `target`, `correlation`, `n_samples`, `pvalue`, `pvalue_adjusted`, and
            `significance`: minus log10 of the adjusted p-value, finite even where that underflows. Then a
            screen's own columns, and with `confidence`, `lower` and `upper`.
        """
        graph = self._graph.ordered()
        table = graph.named(graph.table())
        if confidence is None:
            return table
        check(confidence=confidence)
        return table.assign(**self.result_.intervals(graph, confidence))

    def neighbors(self, name: Any) -> pd.DataFrame:
        """One variable's edges, strongest first, indexed by their other ends.

        Parameters
        ----------
        name : label
            An unknown one is a KeyError that suggests near ones.

        Returns
        -------
        DataFrame
            The columns of `edges`. In a directed graph, `role` says whether the other end is a "leader" or a
            "follower", or "simultaneous".

        Examples
        --------
        >>> from corrgraph import CorrelationScreen, datasets
        >>> screen = CorrelationScreen().fit(datasets.load_myoblasts())
        >>> bool(screen.neighbors("TNNT2").loc["ACTC1", "correlation"] > 0.5)
        True
        """
        graph, node = self._graph, position(self.variables_, name)
        table = graph.take((graph.pairs.source == node) | (graph.pairs.target == node)).ordered().table()
        source, target = table.pop("source").to_numpy(), table.pop("target").to_numpy()
        if graph.directed:
            roles = np.where(source == node, "follower", "leader")
            table["role"] = np.where(table["lag"] == 0, "simultaneous", roles)
        return table.set_axis(graph.names.take(np.where(source == node, target, source)).rename("variable"))

    def pair(self, a: Any, b: Any) -> pd.Series:
        """What the screen says of any two variables, and why they share no edge if they do not.

        Parameters
        ----------
        a, b : labels
            In a directed graph, the question is whether `a` leads `b`.

        Returns
        -------
        Series
            `correlation`, `n_samples`, `pvalue`, `pvalue_adjusted`, `edge` and `reason`, which is empty for
            an edge. An edge also has the screen's own columns.

        Examples
        --------
        >>> import numpy as np
        >>> from corrgraph import CorrelationScreen
        >>> CorrelationScreen().fit(np.random.default_rng(0).normal(size=(50, 100))).pair(3, 7)["reason"]
        'It is not significant among 4,950 tests.'
        """
        first, second = position(self.variables_, a), position(self.variables_, b)
        if first == second:
            raise ValueError(f"A pair needs two different variables; got {a!r} twice.")
        if len(edges := self._graph.between(first, second)):
            records = edges.table().drop(columns=["source", "target"]).to_dict("records")
            edge = max(records, key=lambda edge: edge.get("lag", 0))  # the question is who leads
            return pd.Series(edge | {"edge": True, "reason": ""}, dtype=object)
        if self._scores:
            (r, n_samples, log_pvalue), obstacle = self._explain(first, second)
            pair = self.result_.no_edge(r.item(), int(n_samples[0]), log_pvalue.item(), obstacle)
            return pair.row(self.wording().why_no_edge(pair))
        return NoEdge().row(f"It is no edge. Saying why {NEEDS_DATA}")

    # Nodes.

    def nodes(self) -> pd.DataFrame:
        """Every variable, in the order of the data, with the columns of `hubs`."""
        graph, log_pvalues = self._graph, self.result_.hub_log_pvalues
        columns = {
            "degree": graph.degree,
            "strength": graph.strength,
            "pvalue_adjusted": np.exp(log_pvalues),
            "significance": significance(log_pvalues),
        }
        return pd.DataFrame(columns, index=graph.names.rename("variable"))

    def hubs(self) -> pd.DataFrame:
        """The variables with at least `min_degree` edges, by degree and then strength.

        Returns
        -------
        DataFrame
            `degree`, `strength` (the sum of the edges' sizes), `pvalue_adjusted` (that of
            ``hub_pvalues(min_degree)``) and its `significance`.
        """
        return self.nodes().iloc[self._graph.hubs(self.result_.settings.min_degree)]

    def hub_significance(self, degrees: Sequence[int]) -> pd.DataFrame:
        """Minus log10 of `hub_pvalues`, always finite, for several degrees in one scan.

        Parameters
        ----------
        degrees : sequence of int
            The degrees, which become the columns.
        """
        if not np.iterable(degrees):
            raise ValueError(f"degrees must be a sequence, such as [1, 2]; got {degrees!r}.")
        result, degrees = self.result_, list(degrees)
        for degree in degrees:
            check(degree=degree)
        if set(degrees) <= {result.settings.min_degree}:
            log_pvalues = np.tile(result.hub_log_pvalues[:, None], len(degrees))
        elif not self.can(Ability.HUB_DEGREES):
            raise ValueError(f"A {type(self).__name__} has no null for hubs of other degrees than 1.")
        else:
            self._require_scores(f"A degree other than min_degree={result.settings.min_degree}")
            log_pvalues = self._scanned_hub_log_pvalues(degrees)
        return pd.DataFrame(significance(log_pvalues), self.variables_.rename("variable"), degrees)

    def hub_pvalues(self, degree: int = 1) -> pd.Series:
        """Each variable's family-wise p-value of being a hub. It does not depend on the threshold.

        Parameters
        ----------
        degree : int, default 1
            The number of neighbours that makes a hub.
        """
        return (10 ** -self.hub_significance([degree])[degree]).rename("pvalue_adjusted")

    @available_if(lambda screen: screen.can(Ability.PHASE_TRANSITION))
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
        if np.ndim(thresholds) != 1 or not len(thresholds):
            raise ValueError(f"thresholds must be a sequence, such as [0.3, 0.5]; got {thresholds!r}.")
        self._require_scores("Counting hubs at other thresholds")
        return self._scores[0].hub_counts(np.asarray(thresholds, float), degree)

    # The graph, whole or pruned.

    def _arcs(self) -> pd.DataFrame:
        table = self.with_specificity().graph.ordered().table(with_specificity=True)
        return as_arcs(table) if self.is_directed() else table

    def to_networkx(self) -> Any:
        """A networkx graph of all variables, with the columns of `hubs` and `edges`.

        Edges also have `weight`, which is |r|, and `distance`, the root of 2 (1 - |r|), for paths and trees.
        Where the screen has a `backbone`, all of them have `specificity`.
        """
        return objects.to_networkx(self.nodes(), self._arcs(), self.is_directed())

    def to_igraph(self) -> Any:
        """An igraph graph with the attributes of `to_networkx`; the variables are in `name`."""
        return objects.to_igraph(self.nodes(), self._arcs(), self.is_directed())

    def to_sparse(self, signed: bool = True) -> sparse.csr_array:
        """The edges' correlations in the order of `variables_`: symmetric, or with sources in the rows.

        Parameters
        ----------
        signed : bool, default True
            With False the entries are |r|: an affinity matrix, as scikit-learn's clustering takes it.

        Examples
        --------
        >>> from sklearn.cluster import SpectralClustering
        >>> from corrgraph import CorrelationScreen, datasets
        >>> X = datasets.make_banded(300, 40).data
        >>> affinity = CorrelationScreen().fit(X).to_sparse(signed=False)
        >>> SpectralClustering(2, affinity="precomputed").fit(affinity).labels_.shape
        (40,)
        """
        return self._graph.to_sparse() if signed else abs(self._graph.to_sparse())

    @available_if(lambda screen: screen.can(Ability.BACKBONE))
    def backbone(self, n_neighbors: int = N_NEIGHBORS) -> Self:
        """A fitted screen of each variable's most specific edges: a network that is small enough to read.

        Specificity discounts the broad factors that link thousands of variables, and favours edges whose
        ends have the same best partners. It only ranks; the p-values stay as they are.

        Parameters
        ----------
        n_neighbors : int, default 10
            Keep the edges that are among this many most specific of either end.

        Returns
        -------
        screen
            Its `edges` have `specificity`, highest first.

        Examples
        --------
        >>> from corrgraph import CorrelationScreen, datasets
        >>> screen = CorrelationScreen().fit(datasets.load_myoblasts())
        >>> edges = screen.backbone(3).edges()
        >>> len(edges) < screen.n_edges_, edges["specificity"].is_monotonic_decreasing
        (True, True)
        """
        check_counts(n_neighbors=n_neighbors)
        return self.thinned(n_neighbors)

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
        return self._pruned(self._cut(threshold, alpha, top_k), top_k)

    # Files.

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
        from corrgraph._export.files import holds_nodes, write_graph

        # A graph file has what `to_networkx` has, and a table has the columns of `edges`.
        graph = (self.with_specificity() if holds_nodes(path) else self.result_).graph
        nodes, edges = self.nodes(), graph.tables(with_specificity=holds_nodes(path))
        write_graph(path, nodes, edges, node_attributes, appearance, "", self.spells(), self.is_directed())

    def save(self, path: str | PathLike[str]) -> None:
        """Save the result, without the data, for `corrgraph.load` of this or any later version.

        Parameters
        ----------
        path : path
            It becomes a zip of JSON and Parquet. If the write fails, an earlier file stays whole.
        """
        from corrgraph._result.storage import write_saved

        with replacing(path) as file:
            write_saved(file, type(self).__name__, self.parameters_, self.with_specificity(), self.columns_)

    # What the fit did.

    def summary(self) -> Summary:
        """A short account: thresholds, counts, what was found in the data and what was done about it."""
        wording, name = self.wording(), type(self).__name__
        figures = {"screen": name, **wording.figures()}
        return Summary(f"{name} of {wording.shape()}", wording.statements(), figures)

    def methods(self) -> str:
        """A paragraph for a paper: what was done to this data and what was found, and then its references.

        Examples
        --------
        >>> import numpy as np
        >>> from corrgraph import CorrelationScreen
        >>> CorrelationScreen().fit(np.random.default_rng(0).lognormal(size=(50, 200))).methods()
        "We screened 200 variables in 50 samples for correlated pairs, ... replaced by normal scores ..."
        """
        return self.wording().methods()

    def steps(self) -> pd.DataFrame:
        """What each step that acted on the data did to the graph. `skip` takes their names.

        Returns
        -------
        DataFrame
            By step, in order, after a first row "plain" for Pearson's r under the Gaussian null. `action` is
            what was done, and `n_edges` and `n_effective_samples` are those of a fit that stops there. The
            edges are those of plain pairs in the same row, whatever the screen, and are estimated from a
            sample if there are many variables.

        Examples
        --------
        >>> import numpy as np
        >>> from corrgraph import CorrelationScreen
        >>> walks = np.random.default_rng(0).normal(size=(100, 200)).cumsum(axis=0)
        >>> steps = CorrelationScreen().fit(walks).steps()
        >>> bool(steps.loc["plain", "n_edges"] > 5000), int(steps.loc["autocorrelation", "n_edges"])
        (True, 0)
        """
        return steps_table(self.result_.facts)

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
        return checks_table(self.result_.facts)

    @available_if(lambda screen: screen.can(Ability.ADJUSTED))
    def adjusted(self, X: Any = None, **arguments: Any) -> pd.DataFrame:
        """The data as the guards left it: the values whose plain correlations are those reported.

        Each variable has variance 1. Gaps, and rows and variables that were left out, are NaN. With
        ``method="bicor"`` the reported figure is the cosine of two columns, which are not quite centred.

        Parameters
        ----------
        X : array, frame, sparse matrix or AnnData, optional
            The data of the fit. Only a loaded screen needs it, and takes as long as a fit.
        **arguments
            The other arguments that `fit` had, such as `covariates`, for a loaded screen.

        Returns
        -------
        DataFrame
            Samples by variables, with X's labels and in its order. Any responses come last, and each
            condition is adjusted by itself.

        Examples
        --------
        >>> from corrgraph import CorrelationScreen, datasets
        >>> screen = CorrelationScreen().fit(datasets.load_myoblasts())
        >>> values, edge = screen.adjusted(), screen.pair("TNNT2", "ACTC1")
        >>> bool(abs(values["TNNT2"].corr(values["ACTC1"]) - edge["correlation"]) < 1e-9)
        True
        """
        self._require_samples()
        result = self.result_
        if X is None and not self._scores:
            raise ValueError("A saved screen holds no values. Pass the data of its fit: adjusted(X).")
        if X is not None:
            again = type(self)(**self.parameters_).fit(X, **{**self._arguments, **arguments})
            self._require_same_columns(again.columns_)
            if not result.agrees_with(again.result_):
                raise ValueError(
                    "This data does not give the screen's correlations. Pass all that fit had, such as "
                    "adjusted(X, covariates=..., groups=...), or fit the screen again."
                )
            return again.adjusted()
        return reduce(pd.DataFrame.fillna, (kept.prepared.adjusted_values() for kept in self._scores))

    def audit(self, X: Any, n_runs: int = 20) -> pd.DataFrame:
        """Fit again on copies of X that keep its faults but have no links, so that every edge is false.

        Each variable is shuffled by itself or, in a series, rotated in time. The copies keep its values, gaps
        and autocorrelation, the groups, the effects of covariates, and noisy or related samples.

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
        check(n_runs=n_runs)
        return audit(self.repetition(X), self.result_.settings, n_runs)
