"""What each step of a fit cost, as a table and in words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from corrgraph._messages import Message, say

NOTABLE = 3  # the factor by which a step must change the number of edges to be named in the summary
FEW_EDGES = 10  # of the sample, added to both counts, since a change from 4 edges to 1 is no news


class StepCost(NamedTuple):
    """The graph of correlations, were the fit to stop after this step."""

    step: str
    action: str
    n_edges: int
    n_effective_samples: float
    resolution: float = 1  # the edges that each one of the sample stands for


def steps_table(costs: Sequence[StepCost]) -> pd.DataFrame:
    table = (
        pd.DataFrame(list(costs), columns=list(StepCost._fields)).set_index("step").drop(columns="resolution")
    )
    return table.astype({"n_edges": int, "n_effective_samples": float})


def _rounded(cost: StepCost) -> str:
    """An estimate from a sample is good to two digits at best."""
    return f"{cost.n_edges if cost.resolution == 1 else float(f'{cost.n_edges:.2g}'):,.0f}"


def costly_steps(costs: Sequence[StepCost]) -> list[Message]:
    """A statement on each step that changed the number of edges by much."""
    statements = []
    for before, after in pairwise(costs):
        fewer, more = sorted(cost.n_edges + FEW_EDGES * cost.resolution for cost in (before, after))
        if more >= NOTABLE * fewer:
            statements.append(
                say(
                    f"The step '{after.step}' took the graph from about {_rounded(before)} edges to "
                    f"{_rounded(after)}. If you know that it is not needed, `skip=['{after.step}']` leaves "
                    "it out."
                )
            )
    return statements
