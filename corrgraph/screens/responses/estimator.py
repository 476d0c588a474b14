"""The screens between two sets of variables: by their correlations, or by what helps to predict."""

from dataclasses import KW_ONLY, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags

from corrgraph._adjust.findings import Fault
from corrgraph._adjust.marginals import ranked_residuals
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._data.design import Design, read_design
from corrgraph._data.responses import normalised_sets, read_responses, sorting_key
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, read_samples
from corrgraph._result.result import Ability
from corrgraph._scan import Block, Loadable
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph._scores.inverse import Inverse, require_room_to_invert
from corrgraph._scores.ranks import TIED, shape_losses
from corrgraph._stages.fit import hub_null, require_neighbours, run_search
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import PairStatistics, Search, measure_pairs
from corrgraph._tail import tail_threshold
from corrgraph._workers import one_blas_thread
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.responses.wording import (
    BipartiteWording,
    PredictiveWording,
    ResponseFacts,
    responses_answer,
)
from corrgraph.screens.selector import SelectingScreen

FEW_RESPONSES = 100  # up to here, finding every variable's best link costs less than scoring the variables
OF_ORDER = (
    Fault.SERIAL,
    Fault.PARTLY_SERIAL,
    Fault.FILTERED,
    Fault.TREND,
    Fault.TIME_COURSE,
    Fault.CYCLES,
    Fault.SEASON,
)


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
        covariates, groups : optional
            As in `CorrelationScreen.fit`, for both sets.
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
        design, answered = read_design(both, covariates, groups, settings), _answered(responses)
        if not answered.all():
            design = design.among(answered, "with a response")
            n_left_out = max(int(answered.sum()) - len(design.covariates) - design.n_idle, 0)
            design = replace(design, n_left_out=n_left_out)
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


def _any_response_is_tied(prepared: Prepared, predictors: list[Loadable]) -> bool:
    responses = (block for block in prepared.blocks if not any(block is own for own in predictors))
    return any((block.load().null_terms.tie_loss >= TIED).any() for block in responses)


def _inverted(parts: list[Array], n_sums: int) -> list[Array]:
    inverse = Inverse.of(parts, sum(map(len, parts)), parts[0].shape[1], n_sums)
    return [inverse.scores(units) for units in parts]


class PredictiveCorrelationScreen(BipartiteCorrelationScreen):
    """Find the variables of X that help to predict those of Y, by their minimum-norm regression coefficients.

    `correlation` is that of a response with the variable's normalised row of the pseudo-inverse of X: its
    coefficient, scaled so that noise gives every variable the same distribution. That finds variables
    whose own correlation a common factor hides. The p-values are for a response that is unrelated to all
    of X, so an edge means "helps predict", not "has a non-zero coefficient".

    Parameters
    ----------
    **shared
        The parameters of `BipartiteCorrelationScreen`.

    See Also
    --------
    BipartiteCorrelationScreen : Tests each variable by its own correlation with a response.

    References
    ----------
    - Firouzi et al., 2013

    Examples
    --------
    Variable 3 matters, though it is not correlated with the response.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 1000)) + rng.normal(size=(200, 1))
    >>> y = X[:, :3].sum(axis=1) - 1.5 * X[:, 3]
    >>> PredictiveCorrelationScreen(n_features_to_select=4).fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3]
    """

    ABILITIES, WORDING = ~Ability.POWER, PredictiveWording  # power depends on all the other variables

    def _predictors(self, blocks: list[Loadable], prepared: Prepared) -> list[Loadable]:
        n, p, adjustment = prepared.test.n_samples, sum(len(b.nodes) for b in blocks), prepared.acting
        require_room_to_invert(n, p)
        loaded = [block.load() for block in blocks]
        with one_blas_thread():
            # A gap counts as the variable's mean, so the inverted scores have none.
            units = _inverted([block.units for block in loaded], prepared.n_sums)
            inverted = [Block(b.nodes, u) for b, u in zip(loaded, units, strict=True)]
            if adjustment is None:
                return list(inverted)
            if prepared.test.separate:
                units = _inverted([block.null_terms.units for block in loaded], prepared.n_sums)
        # Inverting mixes the variables, so their own ties say nothing of the shape that results.
        losses, predictors = [shape_losses(part, None) for part in units], []
        any_tied = _any_response_is_tied(prepared, blocks)
        for block, plain, tested, loss in zip(loaded, inverted, units, losses, strict=True):
            # A spike on a response's rare value is no link, and no null is known for spikes of both signs.
            ranked = (loss >= TIED) & any_tied
            tested[ranked] = ranked_residuals(tested[ranked], None, adjustment.removed)
            ever_ranked = ranked | (block.null_terms.ranked > 0)
            inherited = block.null_terms._replace(tie_loss=loss * ~ranked, ranked=ever_ranked)
            predictors.append(replace(plain, null_terms=adjustment.null_terms(tested, None, inherited)))
        return list(predictors)
