"""What the screens of responses record, and how the summary and the report tell it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from corrgraph._answer.answer import Answer, explained, named, plural
from corrgraph._answer.tables import EDGES, Column, Kind, Table, grouped, worded
from corrgraph._messages import counted, say
from corrgraph._result.result import NoEdge
from corrgraph._text import phrases
from corrgraph._text.wording import Wording
from corrgraph.screens.base import Screen

SORTED_BY_RESPONSE = {
    "explained": "The rows are sorted by a response and show no other order, so they count as independent.",
    "confounded": "The rows are sorted by a response, and X drifts along the rows apart from it, so most of "
    "that response's links cannot be told from drift. If the order means nothing, use `ordered=False`.",
}
SIDES = {"positive": "Rise with it", "negative": "Fall as it rises"}


@dataclass(frozen=True)
class ResponseFacts:
    n_predictors: int
    n_responses: int
    n_rows_without_response: int = 0
    # Where the rows are sorted by a response: whether that explains their order, or X also drifts.
    sorted_by_response: Literal["explained", "confounded"] | None = None


class BipartiteWording(Wording):
    sought = "links between a variable and a response"
    details: ResponseFacts

    def shape(self) -> str:
        p, q = self.details.n_predictors, self.details.n_responses
        return f"{self.facts.n_samples:,} samples x {counted(p, 'variable')} and {counted(q, 'response')}"

    def _n_linked(self) -> tuple[int, int]:
        first, second = np.split(self.graph.degree > 0, [self.details.n_predictors])
        return int(first.sum()), int(second.sum())

    def own_figures(self) -> dict[str, Any]:
        linked = zip(("n_linked_predictors", "n_linked_responses"), self._n_linked(), strict=True)
        return super().own_figures() | dict(linked)

    def _linked(self) -> str:
        own, (n_first, n_second) = self.details, self._n_linked()
        return (
            f"{n_first:,} of {counted(own.n_predictors, 'variable')} with {n_second:,} of "
            f"{counted(own.n_responses, 'response')}"
        )

    def graph_statements(self) -> list[str]:
        lines = super().graph_statements()
        lines.append(f"Edges run between the two sets only. They link {self._linked()}.")
        if (wanted := self.settings.n_features_to_select) is not None and wanted > self._n_linked()[0]:
            count = min(wanted, self.details.n_predictors)
            lines.append(f"transform keeps the best {count:,} variables; not all are significant.")
        return lines

    def meaning(self) -> list[str]:
        lines = super().meaning()
        if self.details.sorted_by_response:
            lines.append(say(SORTED_BY_RESPONSE[self.details.sorted_by_response]))
        if count := self.details.n_rows_without_response:
            lines.append(f"Left out for lack of any response: {counted(count, 'row')}.")
        return lines

    def why_no_edge(self, pair: NoEdge) -> str:
        if np.isnan(pair.log_pvalue):
            return "It was not tested, since both are of the same set."
        return super().why_no_edge(pair)

    def subject(self) -> str:
        own, names = self.details, self.graph.names[self.details.n_predictors :].tolist()
        return (
            f"{counted(own.n_predictors, 'variable')} and {counted(own.n_responses, 'response')} "
            f"({phrases.named(names)}) in {self.facts.n_samples:,} samples"
        )

    def adjusting(self) -> list[str]:
        count = self.details.n_rows_without_response
        left_out = f"We left out {counted(count, 'sample')} without a response." if count else ""
        return [left_out, *super().adjusting()]

    def outcome(self) -> list[str]:
        return [*super().outcome(), f"The edges link {self._linked()}." * bool(len(self.graph))]


class PredictiveWording(BipartiteWording):
    sought, measure = "variables that help to predict a response", "scaled regression coefficients"
    gaps_method = "counted as their variable's mean in the regression"

    def advice(self) -> str:
        if self.settings.n_features_to_select is not None:
            return ""
        return (
            "A response that follows many variables at once may have no single significant one. To select "
            "for prediction, set n_features_to_select in Python."
        )

    def meaning(self) -> list[str]:
        claim = (
            "An edge means that the variable helps predict the response, not that it has a non-zero "
            "coefficient: the p-values are for a response that is unrelated to all the variables."
        )
        gaps = ["In the regression, a gap counts as that variable's mean."]
        return [*super().meaning(), claim, *(gaps if self.facts.n_missing_values else [])]

    def testing(self) -> list[str]:
        regression = (
            "Each variable was replaced by its normalised row of the pseudo-inverse of the data, so that its "
            "correlation with a response is its scaled minimum-norm regression coefficient "
            "(Firouzi et al., 2013)."
        )
        return [regression, *super().testing()]


def responses_answer(screen: Screen) -> Answer:
    pairs, p, names = screen.result_.graph.ordered().pairs, screen.n_features_in_, screen.variables_
    responses, is_negative = p + np.argsort(-screen.degree_[p:], kind="stable"), pairs.correlation < 0
    columns, figures = [Column("variable", "Response", Kind.VARIABLE, responses)], []
    for (sign, title), links in zip(SIDES.items(), map(pairs.take, (~is_negative, is_negative)), strict=True):
        partners = grouped(links.target, links.source, responses)
        columns.append(Column(f"n_{sign}", sign.capitalize(), Kind.COUNT, list(map(len, partners))))
        columns.append(Column(sign, f"{title}, the strongest first", Kind.SOURCES, partners))
        figures.append(plural(len(links), f"{sign} link"))
    note, count, options = "Choose a response to see all its links.", len(responses), {"pageSize": 30}
    table = Table("responses", "Responses", note, columns, count, "screen.edges()", "edges.csv", options)

    summary, headline = screen.summary(), "No variable is linked to a response."
    if len(pairs):
        n_linked = summary["n_linked_responses"]
        linked = f"{n_linked:,} of {count:,} responses" if count > 1 else named(names[p:])
        headline = (
            f"Links join {summary['n_linked_predictors']:,} of {counted(p, 'variable')} to {linked}. "
            f"The strongest is between {named(names[[pairs.source[0], pairs.target[0]]])}, at "
            f"r\u00a0=\u00a0{pairs.correlation[0]:+.2f}."
        )
    return Answer(
        headline,
        explained(screen.wording()),
        figures,
        tables=[table] if len(pairs) else [],
        leads_with_edges=True,
        variable_columns=[Column("response", None, Kind.COUNT, np.arange(len(names)) >= p)],
        listed_keys=("partner", "correlation", "pvalue_partner"),
        edge_columns=lambda edges: worded(edges, EDGES | {"target": ("Response", Kind.VARIABLE)}),
    )
