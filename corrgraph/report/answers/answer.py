"""What a report leads with."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from corrgraph._messages import listed
from corrgraph.plot.style import shortened
from corrgraph.report.chart import Picture
from corrgraph.report.tables import Table


@dataclass(frozen=True, eq=False)
class Answer:
    """A screen's own finding. A table without rows is not shown."""

    kind: str  # of screen, in words
    headline: str
    explanation: str
    figures: Sequence[tuple[int | str, str]]  # each with what it counts
    meanings: Sequence[tuple[str, str]] = ()  # of the terms in the tables
    pictures: Sequence[Picture] = ()
    tables: Sequence[Table] = ()
    leads_with_edges: bool = False  # whether the table of edges comes before the network


def named(names: Iterable[Any]) -> str:
    return listed([shortened(name, 40) for name in names])


def with_counts(counts: pd.Series) -> str:
    return listed([f"{named([name])} ({count:,})" for name, count in counts.items()])


def plural(count: int, noun: str) -> tuple[int, str]:
    """A figure of an answer."""
    return int(count), noun if count == 1 else f"{noun}s"
