"""Everything that a fitted screen can answer without its data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corrgraph import __version__, theory
from corrgraph._adjust.findings import Check, Finding
from corrgraph._base import MIN_SAMPLES, Array, Floats
from corrgraph._data.correlations import GivenMatrix
from corrgraph._data.settings import Settings
from corrgraph._data.table import Preprocessing
from corrgraph._inference.multiplicity import (
    RateCurve,
    efficiency,
    familywise,
    fdr_level,
    selective_intervals,
)
from corrgraph._messages import refusal
from corrgraph._result.graph import Graph


class StepCost(NamedTuple):
    """The graph of correlations, were the fit to stop after this step."""

    step: str
    n_edges: int
    n_effective_samples: float
    resolution: float = 1  # how many edges each one among the sampled variables stands for


class RecordedText(NamedTuple):
    """What a file of format version 1 holds in the place of findings: sentences, which can only be quoted."""

    statements: Sequence[tuple[str, dict[str, str]]]  # each a template for `say`, with its figures
    methods: Sequence[str]
    actions: Sequence[str]  # one for each check
    figures: dict[str, object]  # of the summary


@dataclass(frozen=True, eq=False)
class Facts:
    """The data that a screen was fitted to, and its way through the guards."""

    n_samples: int
    n_variables: int
    n_unusable_variables: int = 0  # constant, nearly empty, or fully explained by the covariates
    n_missing_values: int = 0
    n_rows_left_out: int = 0
    n_covariates: int = 0  # the degrees of freedom that they use
    n_groups: int | None = None  # as declared or as found
    covariates: tuple[tuple[str | None, int], ...] = ()  # each one's name and categories; a number has 0
    confounds: tuple[str | None, ...] = ()  # the names of those that each recording had its own table of
    group_name: str | None = None
    has_size_terms: bool = False  # whether log size factors were covariates too
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    given_matrix: GivenMatrix | None = None  # where the fit had correlations, and no samples
    checks: tuple[Check, ...] = ()
    findings: tuple[Finding, ...] = ()
    steps_taken: tuple[str, ...] = ()
    step_costs: Sequence[StepCost] = ()
    guarded: bool = False  # whether any guard changed the scores or their null
    separate: bool = False  # whether the tested correlation is another than the reported one
    # A typical pair's effective sample size at the edges' level, and its share of the degrees of freedom.
    # None if no correlation could be significant.
    effective: tuple[float, float] | None = None
    # Where one factor drives most edges: its share of the variance, and its share of the edges.
    leading_factor: tuple[float, float] | None = None
    is_series: bool = False  # whether the rows are dated or have memory
    version: str = __version__  # that made the fit
    recorded_text: RecordedText | None = None


class Ability(Flag):
    """What a kind of screen can do, beyond what all can. Ask with ``screen.can(ability)``."""

    SIGNED = auto()  # its correlation has a sign, and Fisher's interval
    POWER = auto()  # it finds an edge as often as a test of one correlation does
    PHASE_TRANSITION = auto()  # all edges come from one threshold, as in the published theory
    HUB_DEGREES = auto()  # hubs of any degree have a p-value
    BACKBONE = auto()  # its edges have a specificity
    RESPONSES = auto()  # its edges join the variables of X to a second set
    ADJUSTED = auto()  # each value was adjusted once, and not in several windows


class NoEdge(NamedTuple):
    """A pair without an edge. Its figures are NaN where it has no correlation or was not tested."""

    correlation: float = np.nan
    n_samples: int = 0
    log_pvalue: float = np.nan
    log_adjusted: float = np.nan
    significant: bool = False
    obstacle: Any = None  # what a screen's own further test found, if that is why

    def row(self, reason: str) -> pd.Series:
        pvalues = {"pvalue": math.exp(self.log_pvalue), "pvalue_adjusted": math.exp(self.log_adjusted)}
        figures = {"correlation": self.correlation, "n_samples": self.n_samples, **pvalues}
        return pd.Series(figures | {"edge": False, "reason": reason}, dtype=object)


@dataclass(frozen=True, eq=False)
class Result:
    """A graph, how its threshold came about, its hubs' p-values, and the facts of the fit."""

    graph: Graph
    settings: Settings
    facts: Facts
    threshold: float  # no edge is weaker
    critical_threshold: float
    n_effective_samples: float
    hub_rate: RateCurve  # of false hubs of the settings' `min_degree`
    hub_log_pvalues: Floats  # for each node
    capped: bool = False  # max_edges raised the threshold
    rejected: int | None = None  # pairs that passed the Gaussian test and failed the guarded one, if counted
    pruned: bool = False
    details: Any = None  # a screen's own facts, in a frozen dataclass of its own
    node_columns: Mapping[str, Array] = field(default_factory=dict)  # a screen's own, one value to a node
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # a screen's own; nodes by position
    parts: tuple["Result", ...] = ()  # of each condition or window
    n_shares: int = 1  # into which alpha was divided, of which each part had one
    labels: pd.Index = field(default_factory=lambda: pd.Index([]))  # of the conditions

    @property
    def critical_threshold_matters(self) -> bool:
        """Among few variables it lies above the significant threshold, and then means nothing."""
        return not (self.settings.automatic and self.critical_threshold > self.threshold)

    def agrees_with(self, other: "Result") -> bool:
        """Whether the other could be a fit of the same data, to judge by its size and the shared edges."""
        sizes = [(r.facts.n_samples, r.facts.n_covariates, r.facts.n_groups) for r in (self, other)]
        _, own, theirs = np.intersect1d(self.graph.keys, other.graph.keys, return_indices=True)
        shared = self.graph.pairs.correlation[own], other.graph.pairs.correlation[theirs]
        return sizes[0] == sizes[1] and np.allclose(*shared, atol=1e-6) and 2 * len(own) >= len(self.graph)

    @property
    def log_level(self) -> float:
        """The log p-value that an edge must reach under family-wise control."""
        return self.hub_rate.edge_level(self.settings.alpha)

    def detectable_correlation(self) -> float:
        """The true correlation that a typical pair needs, to be found four times in five."""
        if self.facts.effective is None:
            return 1
        n, least = max(self.facts.effective[0], MIN_SAMPLES), self.settings.min_correlation
        beyond = float(theory.detectable_correlation(n, self.graph.like_variables, self.settings.alpha))
        return (beyond + least) / (1 + beyond * least)

    def intervals(self, graph: Graph, confidence: float) -> dict[str, Array]:
        """`lower` and `upper` for the edges, in the order of `graph`."""
        correlations, counts = graph.pairs.correlation, graph.test.shared(graph.pairs)
        usual = 1.0 if self.facts.effective is None else min(self.facts.effective[1], 1.0)
        share = efficiency(graph.log_pvalues(), graph.test.log_tails(correlations, counts), usual)
        n_effective = 3 + (counts - graph.test.dof_used - 3) * share
        selected = max(len(graph), 1) / graph.n_tests
        lower, upper = selective_intervals(correlations, n_effective, confidence, selected)
        return {"lower": lower, "upper": upper}

    def no_edge(self, correlation: float, n_samples: int, log_pvalue: float, obstacle: Any) -> NoEdge:
        """Adjust the pair's p-value as those of the edges were."""
        adjusted = float(familywise(np.array(log_pvalue), self.graph.n_tests))
        significant = log_pvalue <= self.log_level
        if self.settings.control == "fdr" and not np.isnan(log_pvalue):
            # Its rank is at least one more than the number of edges before it, which bounds the adjustment.
            logs = self.graph.log_pvalues()
            own = log_pvalue + np.log(self.graph.n_tests / (1 + (logs <= log_pvalue).sum()))
            adjusted = float(self.graph.adjusted(logs)[logs >= log_pvalue].min(initial=min(own, 0)))
            significant = adjusted <= np.log(self.settings.alpha)
        return NoEdge(correlation, n_samples, log_pvalue, adjusted, bool(significant), obstacle)

    # Pruning.

    def with_edges(self, keep: Array, floor: float = 0.0) -> "Result":
        """The result with fewer edges. `floor` is the correlation that choosing them asked for."""
        graph = self.graph.take(keep)
        floor = float(np.abs(graph.pairs.correlation).min(initial=floor))
        return replace(self, graph=graph, threshold=max(self.threshold, floor), pruned=True)

    def backbone(self, n_neighbors: int) -> "Result":
        """The edges that are among the most specific of either end. Specificity must have been measured."""
        result = self.with_edges(self.graph.among_most_specific(n_neighbors))
        n_neighbors = min(n_neighbors, self.graph.n_neighbors or n_neighbors)
        return replace(result, graph=replace(result.graph, n_neighbors=int(n_neighbors)))

    def at_threshold(self, threshold: float) -> "Result":
        """The edges that are at least this strong."""
        return self.with_edges(np.abs(self.graph.pairs.correlation) >= threshold, threshold)

    def at_alpha(self, alpha: float) -> "Result":
        """The edges that are significant at a stricter error rate."""
        graph, log_pvalues = self.graph, self.graph.log_pvalues()
        if self.settings.control == "fdr":
            keep = graph.adjusted(log_pvalues) <= np.log(alpha)
            level = fdr_level(alpha, keep.sum(), graph.n_tests)
            if self.pruned:  # the count of discoveries is no longer known, and the last one kept bounds it
                level = max(level, log_pvalues[keep].max(initial=-np.inf))
        else:
            level = self.hub_rate.edge_level(alpha)
            keep = log_pvalues <= level
        return self.with_edges(keep, graph.test.floor_at(level)).with_alpha(alpha)

    def with_alpha(self, alpha: float) -> "Result":
        if self.settings.automatic and alpha > self.settings.alpha:
            raise refusal(f"prune cannot add edges: `alpha` must be at most {self.settings.alpha:g}.")
        return replace(self, settings=replace(self.settings, alpha=alpha, threshold="auto"))
