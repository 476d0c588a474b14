"""What a screen found, as a report shows it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from corrgraph._answer.charts import NEGATIVE, POSITIVE, Chart
from corrgraph._answer.tables import EDGES, Column, Table, worded
from corrgraph._messages import listed, size_text
from corrgraph._result.result import Ability
from corrgraph._text.phrases import shortened
from corrgraph._text.wording import Wording


class EdgeKind(NamedTuple):
    """An entry of the picture's key, and a switch. An edge is of the first kind that it fits."""

    name: str
    color: str
    fits: Callable[[pd.DataFrame], Any]  # which rows of an edge table do
    leads: bool = False  # whether these edges are the answer, and so are kept and drawn before all others


BY_SIGN = (
    EdgeKind("positive", POSITIVE, lambda edges: edges["correlation"] >= 0),
    EdgeKind("negative", NEGATIVE, lambda edges: edges["correlation"] < 0),
)


@dataclass(frozen=True, eq=False)
class Answer:
    """A screen's own finding, and its part in the lists that every report has."""

    headline: str
    explanation: str
    figures: Sequence[tuple[int | str, str]]  # each with what it counts
    meanings: Sequence[tuple[str, str]] = ()  # of the terms in the tables
    charts: Sequence[Chart] = ()
    tables: Sequence[Table] = ()  # one without rows is not shown
    leads_with_edges: bool = False  # whether the table of edges comes before the network
    hub_claim: str = ""  # what a hub's p-value is evidence of, if not of its degree
    variable_columns: Sequence[Column] = ()  # further ones, with a value for every variable
    listed_keys: Sequence[str] = ()  # the columns of the variables that go with any list of them
    edge_columns: Callable[[pd.DataFrame], list[Column]] = lambda edges: worded(edges, EDGES)
    edge_kinds: Sequence[EdgeKind] = BY_SIGN
    partner_keys: Sequence[str] = ("correlation", "specificity", "pvalue_adjusted")  # beside the picture


def named(names: Iterable[Any]) -> str:
    return listed([shortened(name, 40) for name in names])


def with_counts(counts: pd.Series) -> str:
    return listed([f"{named([name])} ({count:,})" for name, count in counts.items()])


def plural(count: int, noun: str) -> tuple[int, str]:
    """A figure of an answer."""
    return int(count), noun if count == 1 else f"{noun}s"


def explained(wording: Wording) -> str:
    """What an edge is, if no plain correlation, and what the edges can be trusted for or could have been."""
    in_summary = Wording.meaning(wording)  # the long account of the guards
    meaning = [line for line in wording.meaning() if wording.measure and line not in in_summary]
    if wording.measure and Ability.SIGNED in wording.abilities:
        meaning.insert(0, f"Edges report {wording.measure}.")
    return " ".join([*meaning, (not len(wording.graph) and wording.advice()) or wording.promise()])


def graph_answer(wording: Wording) -> Answer:
    """The answer of a screen whose finding is the graph itself."""
    graph, result = wording.graph, wording.result
    nodes, best = f"{len(graph.names):,} {wording.nodes_are}", graph.hubs(result.settings.min_degree)[:3]
    headline = f"No edge was found among the {nodes}."
    if len(graph):
        headline = f"{(graph.degree > 0).sum():,} of {nodes} are linked."
        headline += f" The best connected: {named(graph.names[best])}." * bool(len(best))
    threshold = size_text(result.threshold), "threshold" + " on |r|" * (Ability.SIGNED in wording.abilities)
    hubs = [plural(wording.n_hubs, "hub")] * (result.settings.min_degree > 1)  # else all linked ones are
    return Answer(headline, explained(wording), [plural(len(graph), "edge"), *hubs, threshold])
