"""How the summary and the report tell of links without a sign, and of those that are no correlation."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._answer.answer import Answer, EdgeKind, graph_answer
from corrgraph._answer.charts import NEUTRAL, RED
from corrgraph._answer.tables import EDGES, Column, Kind, Table, worded
from corrgraph._messages import counted
from corrgraph._result.graph import pair_keys
from corrgraph._text import adjustments
from corrgraph._text.wording import Wording
from corrgraph.screens.base import Screen
from corrgraph.screens.channels.bundles import ChannelFacts

UNSIGNED = EDGES | {"correlation": ("Strength", Kind.SIZE)}
OF_DEPENDENCE = UNSIGNED | {"monotone": ("Rank correlation", Kind.SIGNED), "shape": ("Shape", Kind.DENSITY)}
KINDS = (
    EdgeKind("missed by correlation", RED, lambda edges: edges["nonlinear"], leads=True),
    EdgeKind("also a correlation", NEUTRAL, lambda edges: ~edges["nonlinear"]),
)
MOST_SHAPES = 5000  # which take a twentieth of a report's room
# A grid has about this many samples to a cell, so that noise does not pass for a shape.
SAMPLES_TO_A_CELL, FEWEST_BINS, MOST_BINS = 5, 4, 10


class ChannelWording(Wording):
    measure = "the first canonical correlation"
    gaps, gaps_method = "a gap counts as an average value", "counted as their channel's mean"

    def null(self) -> str:
        size = adjustments.effective_size(self.facts)
        return f"Each correlation of two channels was discounted to its {size}." * self.facts.guarded


class CanonicalWording(ChannelWording):
    sought, nodes_are = "linked nodes", "nodes"
    details: ChannelFacts

    def _nodes(self) -> str:
        return f"{len(self.graph.names):,} nodes of {self.details.n_channels:,} channels"

    def shape(self) -> str:
        return f"{self.facts.n_samples:,} samples x {self._nodes()}"

    def subject(self) -> str:
        return f"{self._nodes()} in {self.facts.n_samples:,} samples"

    def _cuts(self) -> list[str]:
        own, lines = self.details, []
        if own.n_reduced_nodes:
            lines.append(
                f"We cut {counted(own.n_reduced_nodes, 'node')} with over {own.most_channels} channels to "
                f"the first {counted(own.n_components or 0, 'principal component')}."
            )
        if own.n_columns_without_node:
            lines.append(f"We left out {counted(own.n_columns_without_node, 'column')} for lack of a node.")
        return lines

    def meaning(self) -> list[str]:
        claim = "An edge's correlation is the largest between a sum of each node's channels. It has no sign."
        return [*super().meaning(), claim, *self._cuts()]

    def testing(self) -> list[str]:
        test = (
            "The canonical correlations of each pair of nodes (Uurtio et al., 2017) were tested together "
            "by Wilks' lambda, with Rao's F approximation (Menzel, 2022). We report the first of them."
        )
        own = self.statistic() * (self.facts.separate or self.settings.plain_method != "pearson")
        return [*self._cuts(), own, test, self.null()]


class DependenceWording(ChannelWording):
    sought = "smooth dependence, monotone or not"

    def _n_nonlinear(self) -> int:
        return int(np.count_nonzero(self.graph.columns["nonlinear"]))

    def own_figures(self) -> dict[str, Any]:
        return {"n_nonlinear": self._n_nonlinear()}

    def graph_statements(self) -> list[str]:
        lines = super().graph_statements()
        if count := self._n_nonlinear():
            edges = counted(count, "edge")
            lines.insert(1, f"A correlation screen would miss {edges}; see the column nonlinear.")
        return lines

    def meaning(self) -> list[str]:
        return ["An edge's correlation is the largest between smooth functions of its ends. It has no sign."]

    def testing(self) -> list[str]:
        test = (
            "Each variable was expanded into channels, the first cosines of its ranks, four at most. These "
            "went through the same checks and adjustments as the variables. The canonical correlations "
            "between two variables' channels (Uurtio et al., 2017) were tested together by Pillai's trace "
            "(Menzel, 2022), with a beta approximation to its permutation distribution. We report the first."
        )
        return [test, self.null()]

    def outcome(self) -> list[str]:
        missed = f"A screen of plain correlations would have missed {self._n_nonlinear():,} of them."
        return [*super().outcome(), missed * bool(len(self.graph))]


def canonical_answer(screen: Screen) -> Answer:
    return replace(
        graph_answer(screen.wording()),
        variable_columns=worded(screen.nodes(), {"n_channels": ("Channels", Kind.COUNT)}),
        edge_columns=lambda edges: worded(edges, UNSIGNED),
        edge_kinds=[EdgeKind("edge", NEUTRAL, lambda edges: edges["correlation"].notna())],
    )


def _densities(values: pd.DataFrame, edges: pd.DataFrame) -> list[str]:
    """How each pair's samples fill a grid of the two ranks, which holds no sample's value."""
    size = int(np.clip(np.sqrt(len(values) / SAMPLES_TO_A_CELL), FEWEST_BINS, MOST_BINS))
    used, ends = np.unique(edges[["source", "target"]], return_inverse=True)
    values = values.iloc[:, used]
    bins, texts = np.floor((values.rank() - 0.5) / values.count() * size).to_numpy().T, []
    for source, target in ends.reshape(-1, 2):
        cells = bins[target] * size + bins[source]
        counts = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=size**2)
        texts.append("".join(map(str, np.ceil(9 * counts / max(counts.max(), 1)).astype(int))))
    return texts


def dependence_answer(screen: Screen) -> Answer:
    answer, graph = graph_answer(screen.wording()), screen.result_.graph
    # The share of variance that smooth functions explain and a monotone one does not.
    curvature = graph.pairs.correlation**2 - graph.columns["monotone"] ** 2
    is_missed = graph.columns["nonlinear"]
    order, n_missed = np.lexsort((graph.keys, -curvature, ~is_missed)), int(is_missed.sum())
    drawn, shapes = graph.take(order[:MOST_SHAPES]), pd.Series(dtype=object)
    note = "A correlation screen with the same settings does not find these. The most curved come first. "
    if screen.has_scores() and len(graph):
        shapes = pd.Series(_densities(screen.adjusted(), drawn.table()), drawn.keys)
        note += "A shape is dark where samples are many, by the variable's rank across and its partner's up."
        note += f" The first {MOST_SHAPES:,} have one." * (n_missed > MOST_SHAPES)
    else:
        note += "Their shapes need the data, which a saved screen does not hold."

    def edge_columns(edges: pd.DataFrame) -> list[Column]:
        keys = pair_keys(edges["source"].to_numpy(), edges["target"].to_numpy(), len(graph.names))
        return worded(edges.assign(shape=shapes.reindex(keys).to_numpy()), OF_DEPENDENCE)

    columns = edge_columns(graph.take(order[:n_missed]).table())
    table = Table("missed", "Missed by correlation", note, columns, n_missed, "screen.edges()", "edges.csv")
    count = counted(n_missed, "edge") if n_missed else "none of the edges"
    return replace(
        answer,
        headline=answer.headline + f" A correlation screen would miss {count}." * bool(len(graph)),
        figures=[answer.figures[0], (n_missed, "missed by correlation"), *answer.figures[1:]],
        tables=[table],
        edge_columns=edge_columns,
        edge_kinds=KINDS,
        partner_keys=("correlation", "shape", "pvalue_adjusted"),
    )
