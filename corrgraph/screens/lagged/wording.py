"""How the summary and the report tell which series lead, and which follow."""

from typing import Any, cast

import numpy as np
import pandas as pd

from corrgraph._answer.answer import Answer, EdgeKind, explained, named, plural, with_counts
from corrgraph._answer.charts import GREY, NEGATIVE, POSITIVE
from corrgraph._answer.tables import EDGES, VARIABLE, Column, Headings, Kind, Table, grouped, worded
from corrgraph._messages import counted
from corrgraph._result.graph import Graph
from corrgraph._result.result import NoEdge
from corrgraph._text.phrases import time_text
from corrgraph._text.wording import Wording
from corrgraph.screens.base import Screen
from corrgraph.screens.lagged.leads import DEGREES, LagFacts, arrows, ends_by_role, hubs_as, roles_table

NAMED = 3  # leaders and followers in the summary

ROLES: Headings = {"source": ("Leader", Kind.VARIABLE), "target": ("Follower", Kind.VARIABLE)}
COUNTS: Headings = {"out_degree": ("Followers", Kind.COUNT), "in_degree": ("Leaders", Kind.COUNT)}
KINDS = (
    EdgeKind("positive arrow", POSITIVE, lambda e: (e["lag"] > 0) & (e["correlation"] >= 0), leads=True),
    EdgeKind("negative arrow", NEGATIVE, lambda e: e["lag"] > 0, leads=True),
    EdgeKind("same time", GREY, lambda e: e["lag"] == 0),
)


class LaggedWording(Wording):
    sought, nodes_are, measure = "links with a delay", "series", "lagged partial correlations"
    details: LagFacts

    def lag(self, rows: int) -> str:
        """A lag in time where the rows have dates, and else in rows."""
        seconds = self.details.seconds_per_row
        return time_text(rows * seconds) if seconds and rows else counted(rows, self.details.unit)

    def span(self) -> str:
        """The lags that were tested."""
        first, last, seconds = self.details.min_lag, self.details.max_lag, self.details.seconds_per_row
        rows = f"{first} to " * (first != last) + counted(last, self.details.unit)
        times = f" of {time_text(seconds)} each (up to {self.lag(last)})" if seconds else ""
        return f"{'a lag' if first == last else 'lags'} of {rows}{times}"

    def given(self) -> str:
        return "own past" + " and its other drivers" * (self.details.conditioning == "parents")

    def hubs(self) -> dict[str, pd.DataFrame]:
        """The leaders and the followers, the foremost first."""
        return {role: hubs_as(role, roles_table(self.result), self.settings.min_degree) for role in DEGREES}

    def own_figures(self) -> dict[str, Any]:
        return super().own_figures() | {f"n_{role}s": len(hubs) for role, hubs in self.hubs().items()}

    def graph_statements(self) -> list[str]:
        lines = super().graph_statements()
        for role, hubs in self.hubs().items():
            counts = hubs[DEGREES[role]].head(NAMED)
            names = ", ".join(f"{name} ({count:,})" for name, count in counts.items())
            lines += [f"These {role.removesuffix('er')} the most others: {names}."] * bool(len(hubs))
        return lines

    def meaning(self) -> list[str]:
        claim = (
            f"An edge means that the source's past predicts the target beyond the target's {self.given()}, "
            f"at {self.span()}. That is no proof of cause: a hidden driver, noisy measurement or slow "
            "sampling can make an arrow."
        )
        same_time = " One at lag 0 joins two series that move at the same time, and has no leader."
        return [*super().meaning(), claim + same_time * (not self.details.min_lag)]

    def why_no_edge(self, pair: NoEdge) -> str:
        if (lag := pair.obstacle) is None:
            return super().why_no_edge(pair)
        return f"They correlate at lag {lag}, but not given the follower's {self.given()}."

    def subject(self) -> str:
        return f"{self.facts.n_variables:,} series of {self.facts.n_samples:,} samples"

    def testing(self) -> list[str]:
        first = f"We computed the cross-correlation of every ordered pair (Hong, 1996), at {self.span()}."
        second = (
            f"Each that passed was tested again by its partial correlation given the target's {self.given()} "
            "(Granger, 1969). We report that correlation, and the larger of the two p-values."
        )
        return [first, self.null(), second]


def _role_table(screen: Screen, role: str, hubs: pd.DataFrame, delayed: Graph) -> Table:
    verb, degree, ends = role.removesuffix("er"), DEGREES[role], ends_by_role(delayed)
    kind, partners = (Kind.TARGETS, ends["follower"]) if role == "leader" else (Kind.SOURCES, ends["leader"])
    positions = screen.variables_.get_indexer(hubs.index)
    headings = VARIABLE | {degree: COUNTS[degree], f"pvalue_{role}": (f"p as a {role}", Kind.PVALUE)}
    columns = worded(hubs.assign(variable=positions), headings)
    title = f"{verb.title()}s, the strongest first"
    columns.append(Column(verb, title, kind, grouped(ends[role], partners, positions)))
    note = f"Those that {verb} at least {counted(screen.result_.settings.min_degree, 'other')}."
    return Table(f"{role}s", f"{role.title()}s", note, columns, len(hubs), f"screen.{role}s()", "edges.csv")


def lags_answer(screen: Screen) -> Answer:
    wording, graph = cast(LaggedWording, screen.wording()), screen.result_.graph
    hubs = wording.hubs()
    delayed, has_same_time = arrows(graph).ordered(), not wording.details.min_lag
    headline = f"None of the {len(graph.names):,} series was found to lead another."
    if len(delayed):
        leader, follower = (named([graph.names[end[0]]]) for end in ends_by_role(delayed).values())
        headline = (
            f"In the strongest arrow, {leader} leads {follower} by {wording.lag(delayed.columns['lag'][0])}, "
            f"at r\u00a0=\u00a0{delayed.pairs.correlation[0]:+.2f}."
        )
        if len(most := hubs["leader"]["out_degree"].head(3).loc[lambda counts: counts > 1]):
            headline = f"Leading the most others: {with_counts(most)}. {headline}"

    def edge_columns(edges: pd.DataFrame) -> list[Column]:
        """A pair at the same time has no leader, so where there may be such pairs the lag says who leads."""
        lags = ["same time", *map(wording.lag, range(1, wording.details.max_lag + 1))]
        texts = pd.Categorical.from_codes(np.asarray(edges["lag"]), pd.Index(lags), ordered=True)
        information: Headings = {"information": ("Information (nats)", Kind.NUMBER)}
        columns = worded(edges, EDGES | ({} if has_same_time else ROLES) | information)
        columns.insert(2, Column("lag", "Leads by" if has_same_time else "Lag", Kind.TEXT, texts))
        return columns

    figures = [plural(len(delayed), "arrow"), *(plural(len(own), role) for role, own in hubs.items())]
    return Answer(
        headline,
        explained(wording),
        figures + [(len(graph) - len(delayed), "at the same time")] * has_same_time,
        tables=[_role_table(screen, role, own, delayed) for role, own in hubs.items()],
        variable_columns=worded(screen.nodes(), COUNTS),
        listed_keys=list(COUNTS),
        edge_columns=edge_columns,
        edge_kinds=KINDS,
        partner_keys=("lag", "correlation", "pvalue_adjusted"),
    )
