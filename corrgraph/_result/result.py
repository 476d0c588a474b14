"""Everything that a fitted screen can answer without its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._adjust.guard import Check
from corrgraph._base import Array, Floats
from corrgraph._data.settings import Settings
from corrgraph._inference.multiplicity import RateCurve, fdr_level
from corrgraph._messages import Message, refusal
from corrgraph._result.graph import Graph
from corrgraph._result.steps import StepCost


class Feature(StrEnum):
    """What a result can do, beyond what all can."""

    SIGNED = "signed"  # `correlation` has a sign, and its estimate has Fisher's interval
    ONE_THRESHOLD = "one threshold"  # the published phase transition and power describe it
    HUB_DEGREES = "hub degrees"  # hubs of any degree have a null


PLAIN = frozenset(Feature)


@dataclass(frozen=True, eq=False)
class Account:
    """What was found in the data and done about it."""

    shape: str  # of the data, for the title
    statements: tuple[Message, ...]
    facts: Mapping[str, Any]  # plain values
    checks: tuple[tuple[Check, str], ...]  # each with the action that was taken
    methods: tuple[str, ...]  # sentences for a paper
    # A typical pair's effective sample size at the edges' level, as a number and a share. None if too few.
    effective: tuple[float, float] | None
    steps: Sequence[StepCost] = ()

    def extended(self, *statements: Message, method: str | None = None, **facts: Any) -> "Account":
        methods = self.methods if method is None else (*self.methods, method)
        return replace(
            self, statements=self.statements + statements, facts={**self.facts, **facts}, methods=methods
        )

    def reworded(self, sentences: Mapping[str, str | None]) -> "Account":
        """With other words for these statements and methods. One that maps to None is left out."""
        worded = ((old, sentences.get(old.template, old.template)) for old in self.statements)
        statements = tuple(replace(old, template=template) for old, template in worded if template)
        methods = tuple(filter(None, (sentences.get(old, old) for old in self.methods)))
        return replace(self, statements=statements, methods=methods)


@dataclass(frozen=True, eq=False)
class Result:
    """A graph, how its threshold came about, its hubs' p-values, and the account of the fit."""

    graph: Graph
    settings: Settings
    account: Account
    threshold: float  # no edge is weaker
    critical_threshold: float
    n_effective_samples: float
    hub_rate: RateCurve  # of false hubs of the settings' `min_degree`
    hub_log_pvalues: Floats  # for each node
    capped: bool = False  # max_edges raised the threshold
    rejected: int | None = None  # pairs that passed the Gaussian test and failed the guarded one, if counted
    pruned: bool = False
    features: frozenset[Feature] = PLAIN
    node_columns: Mapping[str, Array] = field(default_factory=dict)  # a screen's own, one value to a node
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)  # a screen's own; nodes by position
    parts: tuple["Result", ...] = ()  # of each condition or window
    labels: pd.Index = field(default_factory=lambda: pd.Index([]))  # of the conditions

    def log_level(self, alpha: float) -> float:
        """The log p-value that an edge must reach under family-wise control."""
        return self.hub_rate.edge_level(alpha)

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
            keep = log_pvalues <= (level := self.log_level(alpha))
        return self.with_edges(keep, graph.test.floor_at(level)).with_alpha(alpha)

    def with_alpha(self, alpha: float) -> "Result":
        if self.settings.automatic and alpha > self.settings.alpha:
            raise refusal(
                f"prune cannot add edges: `alpha` must be at most the fit's {self.settings.alpha:g}."
            )
        return replace(self, settings=replace(self.settings, alpha=alpha, threshold="auto"))

    def require_above(self, threshold: float) -> None:
        if threshold < self.threshold:
            raise refusal(
                f"prune cannot add edges: `threshold` must be at least the fit's {self.threshold:.4f}."
            )
