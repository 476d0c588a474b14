"""The screen between two sets of variables."""

from dataclasses import KW_ONLY, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags

from corrgraph._adjust.findings import Fault
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._data.design import Design, read_design
from corrgraph._data.responses import normalised_sets, read_responses, sorting_key
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, read_samples
from corrgraph._result.result import Ability
from corrgraph._scan import Loadable
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph._stages.fit import hub_null, require_neighbours, run_search
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import PairStatistics, Search, measure_pairs
from corrgraph._tail import tail_threshold
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.responses.wording import BipartiteWording, ResponseFacts, responses_answer
from corrgraph.screens.selector import SelectingScreen

FEW_RESPONSES = 100  # up to here, finding every variable's best link costs less than scoring the variables
OF_ORDER = (Fault.SERIAL, Fault.PARTLY_SERIAL, Fault.FILTERED, Fault.TREND, Fault.TIME_COURSE, Fault.CYCLES)


def _prepare_both(
    both: Data, data: Data, responses: Data, design: Design, settings: Settings
) -> tuple[Prepared, Literal["explained", "confounded"] | None]:
    """The scores of both sets, and what `ResponseFacts.sorted_by_response` is.

    Rows that are sorted by a response look like a series in just the variables that follow it, and a
    guard against serial dependence would remove those very links.
    """
    sets = np.repeat([0, 1], [len(data.names), len(responses.names)])
    prepared = prepare(both, design, settings, sets)
    serial = settings.ordered == "auto" and prepared.has_found(*OF_ORDER)
    if not serial or (key := sorting_key(responses, design)) is None:
        return prepared, None
    basis = orthonormal_basis(np.column_stack([design.covariates, key]))
    given_key = replace(design, covariates=basis, regressors=np.column_stack([design.regressors, key]))
    keyed = prepare(data, given_key, replace(settings, remove_factors=0))
    if keyed.has_found(*OF_ORDER):
        return prepared, "confounded"
    return prepare(both, design, replace(settings, ordered=False), sets), "explained"


def _answered(responses: Data) -> Mask:
    """Which rows have any response."""
    values = responses.values
    return np.ones(values.shape[0], bool) if sparse.issparse(values) else ~np.isnan(values).all(1)


def _best_links(search: Search, p: int, count: int) -> Array:
    """The Gaussian log p-value of each node's best link, for at least the `count` best of the first `p`."""
    search = replace(search, test=replace(search.test, guarded=None, min_correlation=0))
    level = np.log(4 * count / search.n_tests)  # noise alone passes enough; lower would be slow
    while True:
        links = search.best_links(1, min(level, 0))[:, 0]
        if level >= 0 or (links[:p] <= level).sum() >= count:
            return links
        level += 3


@with_parameters
class BipartiteCorrelationScreen(SelectingScreen):
    """Find the variables of X that are correlated with those of Y, such as genes with symptoms.

    Only pairs with one end in each set are tested. An edge's `source` is from X, and nodes have the
    column `bipartite`: 0 for X and 1 for Y.

    Parameters
    ----------
    n_features_to_select : int, optional
        `transform` keeps this many columns of X: the best connected, and then those with the strongest
        links, significant or not. By default it keeps X's hubs.
    **shared
        The other parameters of `CorrelationScreen`, but for `keep`. A hub may be of either set. Each set is
        normalised by itself, unless they are parts of one whole. A named `normalize` is for X alone.

    Attributes
    ----------
    scores_ : ndarray
        For each column of X, its number of edges plus their mean |r|, or without edges the |r| of its best
        link. Among over 100 responses, links too weak for `n_features_to_select` count as 0.

    See Also
    --------
    PredictiveCorrelationScreen : Finds the variables that help to predict a response.
    corrgraph.analysis.module_traits : Links whole modules to responses.

    References
    ----------
    - Hero and Rajaratnam, 2011
    - Firouzi et al., 2013

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(80, 1000))
    >>> BipartiteCorrelationScreen().fit(X, X[:, 3] - X[:, 7]).get_support(indices=True).tolist()
    [3, 7]
    """

    ABILITIES, WORDING, DETAILS = ~Ability(0), BipartiteWording, ResponseFacts
    answer = responses_answer

    _: KW_ONLY
    min_degree: int = Settings.min_degree
    control: str = Settings.control
    min_correlation: float = Settings.min_correlation
    method: str = Settings.method
    ordered: bool | str = Settings.ordered

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def fit(
        self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None, *, Y: Any = None
    ) -> Self:
        """Screen every column of X against every column of Y.

        Parameters
        ----------
        X : array, frame, sparse matrix or AnnData
            Rows are samples and columns are variables. NaN means missing.
        y : the same, or one column
            The responses. Unnamed ones become ``y0``, ``y1`` and so on. One column of text or
            categories becomes an indicator for each class.
        covariates : series or table, optional
            Numbers and categories whose effects are removed from both sets.
        groups : sequence, optional
            Labels for rows that are not independent.
        Y : optional
            Another name for `y`.
        """
        if (y is None) == (Y is None):
            cause = "but the target y is None" if y is None else "as y or as Y but not both"
            raise ValueError(f"{type(self).__name__} requires y to be passed, {cause}.")
        settings, y = self.checked_settings(), Y if y is None else y
        data = read_samples(X, settings.layer, min_variables=1)
        both, data, responses = normalised_sets(data, read_responses(y, data), settings)
        p, q = len(data.names), len(responses.names)
        require_neighbours(settings, max(p, q))
        design, answered = read_design(both, covariates, groups), _answered(responses)
        if not answered.all():
            design = design.among(answered, "with a response")
            design = replace(design, n_left_out=int(answered.sum()) - len(design.covariates))
        prepared, sorted_by = _prepare_both(both, data, responses, design, settings)

        first = [block for block in prepared.blocks if block.nodes[0] < p]
        second = [block for block in prepared.blocks if block.nodes[0] >= p]
        first = self._predictors(first, prepared) if first else first
        null = hub_null(prepared, first, second, settings.seed)
        prepared = replace(prepared, blocks=first + second)
        search = Search(both.names, first, prepared.test, prepared.workers, null, second)
        result, scores = run_search(prepared, search, settings)

        details = ResponseFacts(p, q, int((~answered).sum()), sorted_by)
        wanted = p if q <= FEW_RESPONSES else settings.n_features_to_select
        links = {} if wanted is None else {"log_pvalue_best_link": _best_links(search, p, min(wanted, p))}
        result = replace(result, details=details, node_columns=links)
        return self._keep(result, data.names, [scores], y=y, covariates=covariates, groups=groups)

    def _predictors(self, blocks: list[Loadable], prepared: Prepared) -> list[Loadable]:
        """The scores of X that meet those of Y."""
        return blocks

    def measured(self, source: Indices, target: Indices) -> PairStatistics:
        """The statistics of any pairs of a variable and a response, given by their positions."""
        search = self._scores[0].search
        return measure_pairs(search.both_sets, search.test, search.workers, source, target)

    def _node_scores(self) -> Floats:
        links, test = self.result_.node_columns.get("log_pvalue_best_link", 0.0), self._graph.test
        best = tail_threshold(links, test.n_samples - test.dof_used)
        return np.where(self._graph.degree, super()._node_scores(), best)

    def _ranked_nodes(self) -> Array:
        settings, order = self.result_.settings, np.argsort(-self.scores_, kind="stable")
        is_hub = self._graph.degree[order] >= settings.min_degree
        return order if settings.n_features_to_select else order[is_hub]

    def _advice_on_none(self) -> str:
        return "Set n_features_to_select, to 20 for example, to keep the best variables, significant or not."

    def _explain(self, first: int, second: int) -> tuple[PairStatistics, Any]:
        if (first < self.n_features_in_) != (second < self.n_features_in_):
            return super()._explain(first, second)
        unknown = PairStatistics(np.array([np.nan]), np.zeros(1, int), np.array([np.nan]))
        return unknown, None

    def nodes(self) -> pd.DataFrame:
        """X's variables and then Y's, with the columns of `hubs` and `bipartite`: 0 for X, 1 for Y."""
        nodes = super().nodes()
        return nodes.assign(bipartite=(np.arange(len(nodes)) >= self.n_features_in_).astype(int))
