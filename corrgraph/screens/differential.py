"""The screen for correlations that differ between two conditions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import ClassifierTags

from corrgraph._base import Array
from corrgraph.graph.result import Graph, pair_keys
from corrgraph.scan import Pairs, count_above
from corrgraph.screens.comparison import Comparison, compare
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.design import aligned, read_design
from corrgraph.screens.inputs import Data, read_samples
from corrgraph.screens.normalising import normalised
from corrgraph.screens.parts import (
    PartsScreen,
    figures_of,
    fit_part,
    mean_correlation,
    over_parts,
    share_of,
)
from corrgraph.screens.search import Result
from corrgraph.screens.settings import Settings, check, one_of
from corrgraph.screens.summary import Summary, counted, describe_data
from corrgraph.significance.multiplicity import familywise
from corrgraph.significance.pairs import Judged

CHANGES = ("gained", "lost", "changed")
STATUSES = (*CHANGES, "persistent", "undecided")
SIDES = ("before", "after")
STRONG = 0.5  # the size of correlation that the summary counts as strong
WAYS_IN = 3  # a pair joins the graph by being an edge before, or after, or by its change alone


def _conditions(y: Any, data: Data) -> tuple[Array, list[Any]]:
    """Each row's condition (0, 1, or -1 for none) and the two labels."""
    if y is None:
        raise ValueError("DifferentialCorrelationScreen requires y to be passed, but the target y is None.")
    table = aligned(y, data, "y")
    if table.shape[1] != 1:
        raise ValueError(f"y must be one label for each sample, not {table.shape[1]} columns.")
    column = table.iloc[:, 0]
    codes, found = pd.factorize(
        column, sort=isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    )
    labels = found.tolist()
    if len(labels) != 2:
        shown = ", ".join(map(repr, labels[:4])) + ", ..." * (len(labels) > 4)
        raise ValueError(f"y must have two labels, one for each condition; it has {len(labels)}: {shown}.")
    return codes, labels


class DifferentialCorrelationScreen(PartsScreen):
    """Find the edges and hubs that persist, appear, vanish or change between two conditions.

    Each condition is screened by itself, and every pair is tested for a difference of correlation. A
    change of means or variances is no change. Each edge has a `status`:

    ============== ==========================================================================
    ``gained``     an edge after only, and the difference is significant
    ``lost``       an edge before only, and the difference is significant
    ``changed``    any other significant difference: in strength, or in sign
    ``persistent`` an edge of one sign in both, with no significant difference
    ``undecided``  an edge in one condition, with no significant difference
    ============== ==========================================================================

    Parameters
    ----------
    alpha : float, default 0.05
        The chance of any false edge, and also the chance of any false change.
    threshold, min_degree, method, ordered, layer
        As in `CorrelationScreen`, for the edges of each condition. Differences are tested on normal
        scores, whatever the `method`.
    null : {"auto", "gaussian"}, default "auto"
        ``"auto"`` guards the edges, and judges differences by relabelling the samples. ``"gaussian"`` is
        the published theory for edges, and Fisher's z test for differences of Pearson's correlation.
    max_edges : int, default 3_000_000
        The most that the graph holds. Each condition, and the changes, may fill a third.
    n_jobs, random_state, verbose, device
        As in `CorrelationScreen`. Differences are always computed on the CPU.

    Attributes
    ----------
    conditions_ : list
        The labels of "before" and "after".
    screens_ : list of CorrelationScreen
        Each condition's own screen, at its share of `alpha`.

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

    _PART = "condition"

    def __init__(
        self,
        alpha: float = 0.05,
        *,
        threshold: float | str = "auto",
        min_degree: int = 1,
        method: str = "auto",
        null: str = "auto",
        normalize: str | None = "auto",
        remove_factors: int | str = 0,
        ordered: bool | str = "auto",
        max_edges: int = 3_000_000,
        layer: str | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool | str = "auto",
        device: str = "cpu",
    ) -> None:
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)  # how scikit-learn says "two labels"
        return tags

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen both conditions and their difference.

        Parameters
        ----------
        X : array, pandas or polars frame, sparse matrix or AnnData
            Rows are samples and columns are variables. NaN means missing.
        y : sequence with two labels
            Each row's condition. The one met first is "before", unless y is an ordered categorical.
            Rows without a label are left out.
        covariates : series or table, optional
            Numbers and categories whose effects are removed within each condition.
        groups : sequence, optional
            Labels for rows that are not independent. A subject may be in one condition or in both.

        Returns
        -------
        self
        """
        settings = Settings.of(self.get_params())
        data = normalised(read_samples(X, settings.layer), settings)
        codes, labels = _conditions(y, data)
        design = read_design(data, covariates, groups)
        designs = [design.among(codes == k, f"in condition {label!r}") for k, label in enumerate(labels)]
        most = max(settings.max_edges // WAYS_IN, 1) if settings.automatic else settings.max_edges
        own = replace(settings, alpha=share_of(settings.alpha, WAYS_IN), max_edges=most)
        parts = [fit_part(data, rows, own) for rows in designs]
        comparison = compare(data, design, [part._prepared for part in parts], settings)

        self._keep(data, settings, parts, WAYS_IN)
        self.conditions_, self.screens_, self._method = labels, parts, comparison.account
        self._result = self._joined(comparison, data.names, own)
        self._arguments = {"y": y, "covariates": covariates, "groups": groups}
        return self

    def _strata(self, data: Data) -> Array:
        return _conditions(self._arguments["y"], data)[0]

    def diagnostics(self) -> pd.DataFrame:
        """The checks of `Screen.diagnostics`, for each `condition` in turn."""
        self._graph  # noqa: B018 (raises unless fitted)
        parts = zip(self.conditions_, self._parts, strict=True)
        return pd.concat(
            [part.diagnostics().assign(condition=label) for label, part in parts], ignore_index=True
        )

    def _joined(self, comparison: Comparison, names: pd.Index, own: Settings) -> Result:
        """One graph of both conditions' edges and of the changes."""
        p, parts = len(names), self._parts
        linked = np.union1d(*(pair_keys(s._graph.pairs.source, s._graph.pairs.target, p) for s in parts))
        keys, log_change, capped = comparison.of_pairs(linked, p, own)
        source, target = (end.astype(np.int32) for end in np.divmod(keys, p))
        before, after = (figures_of(part._prepared, source, target) for part in parts)
        n_tests = WAYS_IN * max(part.n_tests_ for part in parts)
        columns: dict[str, Any] = {"status": None, "pvalue_change": np.exp(log_change)}
        for side, figures, part in zip(SIDES, (before, after), parts, strict=True):
            columns[f"correlation_{side}"] = figures.correlation
            columns[f"n_samples_{side}"] = figures.n_samples
            columns[f"pvalue_{side}"] = np.exp(familywise(figures.log_pvalue, WAYS_IN * part.n_tests_))

        later = np.nan_to_num(np.abs(after.correlation)) > np.nan_to_num(np.abs(before.correlation))
        pairs = Pairs(
            source,
            target,
            np.nan_to_num(np.where(later, after.correlation, before.correlation)),
            self._n_rows - np.where(later, after.n_samples, before.n_samples),
            log_pvalues := np.minimum(before.log_pvalue, after.log_pvalue),
        )
        log_adjusted = np.minimum(familywise(log_pvalues, n_tests), over_parts(log_change, WAYS_IN))
        graph = Graph(names, pairs, Judged(self._n_rows), n_tests, log_adjusted, columns)
        threshold = float(np.abs(pairs.correlation).min(initial=min(part.threshold_ for part in parts)))
        capped |= any(part._result.capped for part in parts)
        return Result(self._with_status(graph), threshold, capped, rejected=None)

    def _linked(self, graph: Graph, alpha: float | None) -> list[Array]:
        """Which pairs are edges of each condition: at `alpha`, or else at the chosen threshold."""
        if alpha is None:
            return [np.abs(graph.columns[f"correlation_{s}"]) >= self._settings.threshold for s in SIDES]
        levels = zip(SIDES, self._parts, self._log_levels(alpha), strict=True)
        return [
            graph.columns[f"pvalue_{side}"] <= np.exp(familywise(level, WAYS_IN * part.n_tests_))
            for side, part, level in levels
        ]

    def _own_edges(self, graph: Graph) -> list[Array]:
        return self._linked(graph, self._settings.alpha if self._settings.automatic else None)

    def _with_status(self, graph: Graph) -> Graph:
        (before, after), columns = self._own_edges(graph), graph.columns
        differs = columns["pvalue_change"] <= self._settings.alpha * (1 + 1e-9)
        alike = columns["correlation_before"] * columns["correlation_after"] > 0
        cases = [differs & after & ~before, differs & before & ~after, differs, before & after & alike]
        codes = np.select(cases, np.arange(4, dtype=np.int8), np.int8(4))
        return replace(graph, columns={**columns, "status": pd.Categorical.from_codes(codes, STATUSES)})

    def _significant_at(self, alpha: float) -> tuple[Array, float]:
        graph = self._graph
        keep = np.logical_or(*self._linked(graph, alpha))
        keep |= graph.columns["pvalue_change"] <= share_of(alpha, WAYS_IN)
        return keep, float(np.abs(graph.pairs.correlation[keep]).min(initial=self._floor(alpha)))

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
        pruned = super().prune(threshold, alpha)
        graph = pruned._graph if alpha is None else pruned._with_status(pruned._graph)
        if status is not None:
            kinds = [status] if isinstance(status, str) else list(status)
            for kind in kinds:
                check({"status": one_of(*STATUSES)}, status=kind)
            graph = graph.take(graph.columns["status"].isin(kinds))
        pruned._result = replace(pruned._result, graph=graph)
        return PartsScreen.prune(pruned, top_k=top_k)

    def changes(self) -> pd.DataFrame:
        """The rows of `edges` that were gained, lost or changed, the most significant change first."""
        edges = self.prune(status=CHANGES).edges()
        return edges.sort_values("pvalue_change", kind="stable", ignore_index=True)

    def edges(self) -> pd.DataFrame:
        """The edges of either condition and the changes, strongest first.

        Returns
        -------
        DataFrame
            The columns of `Screen.edges`, then `status`, `pvalue_change`, and `correlation_`, `n_samples_`
            and `pvalue_` for `before` and for `after`. These three p-values are adjusted for all pairs.
            `correlation` is the stronger of the two, and `pvalue_adjusted` is for the pair being
            correlated in any condition.
        """
        return super().edges()

    def nodes(self) -> pd.DataFrame:
        """Every variable, with the columns of `Screen.hubs` and these.

        Returns
        -------
        DataFrame
            `status`: the commonest decided one among its edges; `pvalue_change`: the least of its edges';
            `n_gained` and so on; and `degree_` and `pvalue_` (of being a hub) for `before` and `after`.
        """
        nodes, graph = super().nodes(), self._graph
        codes, changes = graph.columns["status"].codes, np.ones(len(nodes))
        counts = np.column_stack([graph.degree_among(codes == k) for k in range(len(STATUSES))])
        commonest = np.where(counts[:, :-1].any(1), counts[:, :-1].argmax(1), np.where(counts[:, -1], 4, -1))
        for end in (graph.pairs.source, graph.pairs.target):
            np.minimum.at(changes, end, graph.columns["pvalue_change"])
        columns = {"status": pd.Categorical.from_codes(commonest, STATUSES), "pvalue_change": changes}
        columns |= {f"n_{status}": count for status, count in zip(STATUSES, counts.T, strict=True)}
        for side, part, own in zip(SIDES, self._parts, self._own_edges(graph), strict=True):
            log_pvalues = part._hub_log_pvalues([self._settings.min_degree])[:, 0]
            columns[f"degree_{side}"] = graph.degree_among(own)
            columns[f"pvalue_{side}"] = np.exp(over_parts(log_pvalues, WAYS_IN))
        return nodes.assign(**columns)

    def summary(self) -> Summary:
        """A short account: the count of each status, each condition's figures, and what was done."""
        counts = pd.Series(self._graph.columns["status"]).value_counts(sort=False)
        facts: dict[str, Any] = {f"n_{status}": count for status, count in counts.items()}
        first = [
            "Edges: " + ", ".join(f"{count:,} {status}" for status, count in counts.items()) + ". "
            f"The chance of any false change is at most {100 * self._settings.alpha:g}%. "
            "An undecided edge is significant in one condition only, which is no evidence of a change."
        ]
        notes: dict[str, list[Any]] = {}
        for side, label, part in zip(SIDES, self.conditions_, self._parts, strict=True):
            n, mean, strong = part._n_rows, mean_correlation(part._prepared), _strong_share(part)
            first.append(
                f"{side.capitalize()} ({label}): {counted(n, 'sample')}, {counted(part.n_edges_, 'edge')}, "
                f"mean correlation {mean:.3f}, and {100 * strong:.3g}% of pairs at |r| >= {STRONG}."
            )
            lines, seen = describe_data(part._prepared, n, self._settings)
            for line in lines:
                notes.setdefault(line, []).append(label)
            own = {"condition": str(label), "n_samples": n, "n_edges": part.n_edges_}
            own |= {"mean_correlation": None if np.isnan(mean) else mean, "strong_share": strong}
            own |= {"findings": seen["findings"]}
            facts |= {f"{name}_{side}": value for name, value in own.items()}
        last = [line if len(labels) > 1 else f"In {labels[0]}: {line}" for line, labels in notes.items()]
        n = sum(part._n_rows for part in self._parts)
        if n < self._n_rows:
            last.append(f"Left out for lack of a condition or covariate: {counted(self._n_rows - n, 'row')}.")
        title = f"{n:,} samples x {len(self.variables_):,} variables"
        return self._summary(title, first, self._method + last, n_samples=n, **facts)


def _strong_share(part: CorrelationScreen) -> float:
    prepared = part._prepared
    counts = count_above(prepared.blocks, STRONG, prepared.n_variables, prepared.workers)
    return float(counts.sum() / 2 / part.n_tests_)
