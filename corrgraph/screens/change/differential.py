"""The screen for correlations that differ between conditions."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace
from hashlib import sha256
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Tags

from corrgraph._base import Indices
from corrgraph._data.communities import by_variable, community_codes
from corrgraph._data.design import name_of, read_design
from corrgraph._data.settings import SKIPPABLE, Settings, check
from corrgraph._data.table import Data
from corrgraph._inference.multiplicity import sidak_adjusted, sidak_level
from corrgraph._result.result import Ability, Result
from corrgraph._rules import one_of
from corrgraph._scan import among_best
from corrgraph._stages.fit import all_pairs, require_neighbours, run_search
from corrgraph._stages.prepare import prepare
from corrgraph._text.wording import NEEDS_DATA
from corrgraph.screens.change import conditions
from corrgraph.screens.change.answer import conditions_answer
from corrgraph.screens.change.conditions import CHANGES, STATUSES, sides_of
from corrgraph.screens.change.parts import ConditionFacts, PartsScreen
from corrgraph.screens.change.wording import DifferentialWording
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.repetition import Repetition


@with_parameters
class DifferentialCorrelationScreen(PartsScreen):
    """Find the edges and hubs that persist, appear, vanish or change between conditions.

    Each condition is screened by itself, and every pair is tested for a difference of correlation. A
    change of means or variances is no change. Each edge has a `status`:

    ============== ==========================================================================
    ``gained``     an edge after only, and the difference is significant
    ``lost``       an edge before only, and the difference is significant
    ``changed``    a significant difference in strength, or a clear reversal of sign
    ``persistent`` an edge of one sign in both, with no significant difference
    ``undecided``  an edge in one condition, with no significant difference
    ============== ==========================================================================

    `edges` also has `pvalue_change`, and `correlation_`, `n_samples_` and `pvalue_` for `before` and `after`.
    These p-values are adjusted for all pairs. `correlation` is the strongest, and `pvalue_adjusted` is for
    the pair being correlated in any condition.

    Among more than two conditions, every significant difference is ``changed``, and ``persistent`` is an edge
    of all. Columns then carry the conditions' labels in the place of `before` and `after`.

    The summary's `pvalue_network` tests the whole network, `module_changes` each module, and
    `pvalue_rewiring` in `nodes` each variable.

    Parameters
    ----------
    alpha : float, default 0.05
        The chance of any false edge, and also the chance of any false change.
    control : {"fwer", "fdr"}, default "fwer"
        With ``"fdr"``, `alpha` is the expected share of false edges, and also that of false changes.
    threshold, min_degree, min_correlation, method, normalize, remove_factors, ordered, layer
        As in `CorrelationScreen`, for the edges of each condition. Differences are tested on normal
        scores, whatever the `method`.
    null : {"auto", "gaussian"}, default "auto"
        ``"auto"`` guards the edges, and judges differences by a permutation test. ``"gaussian"`` is
        the published theory for edges, and Fisher's z test for differences of Pearson's correlation.
    max_edges : int, default 3_000_000
        The most that the graph holds. Each condition, and the changes, may fill an equal share.
    n_jobs, random_state, verbose, device
        As in `CorrelationScreen`.

    Attributes
    ----------
    conditions_ : list
        The labels, in order. Of two, these are "before" and "after".
    screens_ : list of CorrelationScreen
        Each condition's own screen, at its share of `alpha`.

    See Also
    --------
    RollingCorrelationScreen : Compares each window of a series with the rows before it.
    corrgraph.analysis.preservation : Tests whether modules hold in other data.

    References
    ----------
    - Hero and Rajaratnam, 2011
    - Diedenhofen and Musch, 2015
    - Meinshausen et al., 2011

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(140, 300))
    >>> X[:60, 1] += 3 * X[:60, 0]
    >>> X[:, 3] += 2 * X[:, 2]
    >>> screen = DifferentialCorrelationScreen().fit(X, ["Q4"] * 60 + ["Q1"] * 80)
    >>> screen.edges()[["source", "target", "status"]]
       source  target      status
    0       0       1        lost
    1       2       3  persistent
    """

    ABILITIES = PartsScreen.ABILITIES | Ability.ADJUSTED
    WORDING, DETAILS = DifferentialWording, ConditionFacts
    answer = conditions_answer

    alpha: float = Settings.alpha
    _: KW_ONLY
    min_degree: int = Settings.min_degree
    control: str = Settings.control
    min_correlation: float = Settings.min_correlation
    method: str = Settings.method
    ordered: bool | str = Settings.ordered
    max_edges: int = 3_000_000

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen each condition, and their differences.

        Parameters
        ----------
        X, covariates, groups
            As in `CorrelationScreen.fit`. Covariates are removed within each condition. A subject may be in
            one condition or in several.
        y : sequence of labels
            Each row's condition. The one met first comes first, unless y is an ordered categorical.
            Rows without a label are left out.
        """
        data, settings = self._read(X)
        codes, labels = conditions.read_conditions(y, data)
        design = read_design(data, covariates, groups, settings, panels=False)  # they may be the conditions
        designs = [design.among(codes == k, f"in condition {own!r}") for k, own in enumerate(labels)]
        shares = len(labels) + 1  # of alpha: one for each condition's edges, and one for the changes
        most = max(settings.max_edges // shares, 1) if settings.automatic else settings.max_edges
        own = replace(settings, alpha=sidak_level(settings.alpha, shares), max_edges=most)
        require_neighbours(settings, len(data.names) - 1)
        parts = (prepare(data, rows, own) for rows in designs)
        fits = [run_search(part, all_pairs(part, own), own) for part in parts]
        scores = [kept for _, kept in fits]
        self._comparisons, details = conditions.compare(data, design, codes, scores, settings)
        result = conditions.joined(self._comparisons, fits, labels, settings)
        result = replace(result, details=replace(details, condition_name=name_of(labels)))
        return self._keep(result, data.names, scores, y=y, covariates=covariates, groups=groups)

    @property
    def conditions_(self) -> list[Any]:
        return self.result_.labels.tolist()

    def conditions_of(self, data: Data) -> Indices | None:
        """Each row's place in `conditions_`, or -1. A loaded screen does not know."""
        return conditions.read_conditions(self._arguments["y"], data)[0] if self._arguments else None

    def repetition(self, X: Any) -> Repetition:
        own = super().repetition(X)
        return replace(own, strata=conditions.read_conditions(own.arguments["y"], own.data)[0])

    def diagnostics(self) -> pd.DataFrame:
        """The checks of `Screen.diagnostics`, for each `condition` in turn."""
        parts = zip(self.conditions_, self.screens_, strict=True)
        tables = [part.diagnostics().assign(condition=label) for label, part in parts]
        return pd.concat(tables, ignore_index=True)

    def steps(self) -> pd.DataFrame:
        """The table of `Screen.steps`, with the figures of the conditions added up."""
        tables = [part.steps() for part in self.screens_]
        order = [step for step in ("plain", *SKIPPABLE) if any(step in table.index for table in tables)]
        figures = sum(table.drop(columns="action").reindex(order).ffill().fillna(0) for table in tables)
        actions = pd.concat(tables).groupby(level=0)[["action"]].first().reindex(order)
        return actions.join(figures).astype({"n_edges": int})

    def _at_alpha(self, alpha: float) -> Result:
        result = replace(self.result_.with_alpha(alpha), parts=self._parts_at(alpha))
        keep = np.any(conditions.own_edges(result), axis=0)
        keep |= result.graph.columns["pvalue_change"] <= sidak_level(alpha, result.n_shares)
        return conditions.with_statuses(result.with_edges(keep, min(part.threshold for part in result.parts)))

    def prune(
        self,
        threshold: float | None = None,
        alpha: float | None = None,
        top_k: int | None = None,
        status: str | Sequence[str] | None = None,
    ) -> Self:
        """A fitted screen with fewer edges, without scanning again.

        Parameters
        ----------
        threshold : float, optional
            Keep the edges at least this strong in either condition.
        alpha : float, optional
            Keep the edges that are significant at this stricter error rate, and decide their status by it.
        top_k : int, optional
            Last of all, keep the edges that are among the `top_k` strongest of either end.
        status : str or sequence of str, optional
            Keep the edges of these kinds, such as ``["gained", "lost", "changed"]``.
        """
        result = self._cut(threshold, alpha, top_k)
        if status is not None:
            kinds = list(status) if pd.api.types.is_list_like(status) else [status]
            for kind in kinds:
                check({"status": one_of(*STATUSES)}, status=kind)
            result = result.with_edges(result.graph.columns["status"].isin(kinds))
        return self._pruned(result, top_k)

    def changes(self) -> pd.DataFrame:
        """The rows of `edges` that were gained, lost or changed, the most significant change first."""
        edges = self.prune(status=CHANGES).edges()
        return edges.sort_values("pvalue_change", kind="stable", ignore_index=True)

    def module_changes(self, labels: Any) -> pd.DataFrame:
        """Test whether each module holds together more, or less, in one condition.

        The screen keeps the answer, so after `save` and `load` it can give it again for the same labels.

        Parameters
        ----------
        labels : Series, dict or sequence
            Each variable's module, with -1 or a missing value for none. Take them from other data, or from
            all samples together: modules that were found in one condition are tighter there by choice.

        Returns
        -------
        DataFrame
            By module: `size`; `correlation_before` and `correlation_after`, the mean among its members once
            those that run against it are turned over; `z` of the largest change; and `pvalue_adjusted`,
            which is family-wise over the modules.

        Examples
        --------
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(200, 20))
        >>> X[:100, :10] += rng.normal(size=(100, 1))
        >>> screen = DifferentialCorrelationScreen().fit(X, np.arange(200) >= 100)
        >>> (screen.module_changes([0] * 10 + [1] * 10)["pvalue_adjusted"] < 0.05).tolist()
        [True, False]
        """
        codes, found = community_codes(by_variable(labels, self.variables_))
        result, name = self.result_, f"modules-{sha256(codes.astype('<i8').tobytes()).hexdigest()[:16]}"
        if name not in result.tables:
            if not self._scores:
                raise ValueError(f"Testing modules that were not tested before saving {NEEDS_DATA}")
            tested = conditions.module_changes(self._comparisons, codes, len(found), sides_of(result.labels))
            self._fitted = result = replace(result, tables={**result.tables, name: tested})
        return result.tables[name].set_axis(found.rename("community")).copy()

    def thinned(self, top_k: int) -> Self:
        """Each variable's `top_k` foremost edges: changes, then persistent ones, then undecided ones."""
        graph = self._graph
        priority = np.array([4, 4, 4, 2, 0])[graph.columns["status"].codes] + np.abs(graph.pairs.correlation)
        foremost = among_best(graph.pairs.source, graph.pairs.target, priority, top_k)
        return self._pruned(self.result_.with_edges(foremost), None)

    def nodes(self) -> pd.DataFrame:
        """Every variable, with the columns of `Screen.hubs` and these.

        Returns
        -------
        DataFrame
            `status`: the commonest decided one among its edges; `pvalue_change`: the least of its edges';
            `pvalue_rewiring`: that any of its correlations changed, family-wise over the variables;
            `n_gained` and so on; and `degree_` and `pvalue_` (of being a hub) for `before` and `after`.
        """
        nodes, graph = super().nodes(), self._graph
        codes, changes = graph.columns["status"].codes, np.ones(len(nodes))
        counts = np.column_stack([graph.degree_among(codes == k) for k in range(len(STATUSES))])
        commonest = np.where(counts[:, :-1].any(1), counts[:, :-1].argmax(1), np.where(counts[:, -1], 4, -1))
        for end in (graph.pairs.source, graph.pairs.target):
            np.minimum.at(changes, end, graph.columns["pvalue_change"])
        columns = {"status": pd.Categorical.from_codes(commonest, STATUSES), "pvalue_change": changes}
        columns["pvalue_rewiring"] = np.exp(self.result_.node_columns["log_pvalue_rewiring"])
        columns |= {f"n_{status}": count for status, count in zip(STATUSES, counts.T, strict=True)}
        own_edges = conditions.own_edges(self.result_)
        for side, part, own in zip(sides_of(self.result_.labels), self.result_.parts, own_edges, strict=True):
            columns[f"degree_{side}"] = graph.degree_among(own)
            columns[f"pvalue_{side}"] = np.exp(sidak_adjusted(part.hub_log_pvalues, self.result_.n_shares))
        return nodes.assign(**columns)
