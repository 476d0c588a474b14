"""What a graph of lags says of each variable: whether it leads or follows, and its delay."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from corrgraph._base import Floats, Indices
from corrgraph._result.graph import Graph, pair_keys
from corrgraph._result.result import Result
from corrgraph._stages.search import best_links

DEGREES = {"leader": "out_degree", "follower": "in_degree"}
ROUNDS = 12
TOLERATED = 0.01  # rows; a smaller misfit counts as this


@dataclass(frozen=True)
class LagFacts:
    min_lag: int  # in rows
    max_lag: int
    conditioning: Literal["parents", "own"]
    seconds_per_row: float | None = None  # where the rows have dates that are a fixed time apart
    unit: str = "row"  # otherwise, what a row stands for, such as "trading day"


def arrows(graph: Graph) -> Graph:
    """The edges with a delay. One at lag 0 has no leader."""
    return graph.take(graph.columns["lag"] > 0)


def ends_by_role(graph: Graph) -> dict[str, Indices]:
    return {"leader": graph.pairs.source, "follower": graph.pairs.target}


def role_log_pvalues(result: Result, wide: Graph) -> dict[str, Floats]:
    """Each variable's log p-values as a leader and as a follower. `wide` has all links that can count."""
    wide, roles = arrows(wide), {}
    for role, ends in ends_by_role(wide).items():
        links = best_links([ends], wide.log_pvalues(), result.settings.min_degree, len(wide.names))[:, -1]
        roles[f"log_pvalue_{role}"] = result.hub_rate.log_pvalues(links)
    return roles


def roles_table(result: Result) -> pd.DataFrame:
    """Each variable's degrees and p-values as a leader and as a follower."""
    names, ends = result.graph.names, ends_by_role(arrows(result.graph))
    degrees = {DEGREES[role]: np.bincount(own, minlength=len(names)) for role, own in ends.items()}
    pvalues = {f"pvalue_{role}": np.exp(result.node_columns[f"log_pvalue_{role}"]) for role in ends}
    return pd.DataFrame(degrees | pvalues, names)


def hubs_as(role: str, nodes: pd.DataFrame, min_degree: int) -> pd.DataFrame:
    """The leaders or the followers in a table with the columns of `roles_table`, the foremost first."""
    hubs = nodes[nodes[DEGREES[role]] >= min_degree]
    return hubs.sort_values([DEGREES[role], f"pvalue_{role}"], ascending=[False, True], kind="stable")


def fit_offsets(graph: Graph) -> Floats:
    """Least absolute deviations, by reweighting, so that a few wrong lags move nothing.

    Each pair has one say, at its strongest lag. The earliest variable of each component is at 0.
    """
    graph, n = graph.ordered(), len(graph.names)
    ends = graph.pairs.source, graph.pairs.target
    graph = graph.take(np.unique(pair_keys(np.minimum(*ends), np.maximum(*ends), n), return_index=True)[1])
    nodes, lags = sparse.eye_array(n, format="csr"), graph.columns["lag"].astype(float)
    differences = nodes[graph.pairs.target] - nodes[graph.pairs.source]
    offsets, misfits = np.zeros(n), np.ones(len(graph))
    for _ in range(ROUNDS if len(graph) else 0):
        roots = np.sqrt(graph.columns["information"] / misfits)
        weighted = sparse.diags_array(roots) @ differences
        offsets = lsqr(weighted, roots * lags, atol=1e-10, btol=1e-10, x0=offsets)[0]
        misfits = np.maximum(np.abs(differences @ offsets - lags), TOLERATED)
    components = connected_components(differences.T @ differences, directed=False)[1]
    earliest = pd.Series(offsets).groupby(components).transform("min").to_numpy()
    return (offsets - earliest).round(2) + 0.0
