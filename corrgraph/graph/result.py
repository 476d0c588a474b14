"""The graph that every screen returns: each edge once, with everything else derived on request."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._base import Array, compiled
from corrgraph.scan import Pairs
from corrgraph.significance.multiplicity import familywise, significance

PIECE = 500_000  # edges to a table when they are streamed


class EdgeTest(Protocol):
    """What a graph needs of the test that made it."""

    def shared(self, pairs: Pairs) -> Array: ...

    def log_pvalues(self, pairs: Pairs) -> Array: ...


def pair_keys(source: Array, target: Array, n_nodes: int) -> Array:
    """One number for each pair."""
    return source.astype(np.int64) * n_nodes + target


@compiled
def _among_first(source: Array, target: Array, order: Array, n_nodes: int, k: int) -> Array:
    seen, keep = np.zeros(n_nodes, np.int64), np.zeros(len(order), np.bool_)
    for edge in order:
        seen[source[edge]] += 1
        seen[target[edge]] += 1
        keep[edge] = min(seen[source[edge]], seen[target[edge]]) <= k
    return keep


@dataclass(frozen=True, eq=False)
class Graph:
    """Named nodes and the pairs among them, in no particular order."""

    names: pd.Index
    pairs: Pairs
    test: EdgeTest
    n_tests: float
    log_adjusted: Array | None = None  # given where the adjustment is not the family-wise one
    columns: Mapping[str, Any] = field(default_factory=dict)  # further values, one to an edge

    def _over_ends(self, weights: Array | None) -> Array:
        ends = (self.pairs.source, self.pairs.target)
        return np.add(*(np.bincount(end, weights, len(self.names)) for end in ends))

    @cached_property
    def degree(self) -> Array:
        return self._over_ends(None)

    def degree_among(self, edges: Array) -> Array:
        """Each node's number of the edges in this mask."""
        return self._over_ends(edges).astype(int)

    @cached_property
    def strength(self) -> Array:
        # On this grid the sums are exact, so they do not depend on the order of the edges.
        return self._over_ends(np.rint(np.abs(self.pairs.correlation) * 2.0**36)) / 2.0**36

    def strongest_first(self) -> Array:
        """The edges' positions by falling size of correlation, and by their ends where those are equal."""
        sizes = -np.abs(self.pairs.correlation)
        order = np.argsort(sizes)
        equal = np.diff(sizes[order]) == 0
        places = np.flatnonzero(np.r_[False, equal] | np.r_[equal, False])[: len(order)]
        tied = order[places]
        order[places] = tied[np.lexsort((self.pairs.target[tied], self.pairs.source[tied], sizes[tied]))]
        return order

    def among_strongest(self, k: int) -> Array:
        """Which edges are among the `k` strongest of either end."""
        return _among_first(self.pairs.source, self.pairs.target, self.strongest_first(), len(self.names), k)

    def take(self, edges: Array) -> "Graph":
        """The graph of these edges only."""
        return replace(
            self,
            pairs=self.pairs.take(edges),
            log_adjusted=None if self.log_adjusted is None else self.log_adjusted[edges],
            columns={name: values[edges] for name, values in self.columns.items()},
        )

    def log_pvalues(self) -> tuple[Array, Array]:
        """The edges' log p-values, plain and adjusted."""
        plain = self.test.log_pvalues(self.pairs)
        return plain, familywise(plain, self.n_tests) if self.log_adjusted is None else self.log_adjusted

    def _table(self) -> pd.DataFrame:
        plain, adjusted = self.log_pvalues()
        columns = {
            "source": self.pairs.source,
            "target": self.pairs.target,
            "correlation": self.pairs.correlation,
            "n_samples": self.test.shared(self.pairs),
            "pvalue": np.exp(plain),
            "pvalue_adjusted": np.exp(adjusted),
            "significance": significance(adjusted),
        }
        return pd.DataFrame(columns | dict(self.columns), copy=False)

    def edge_table(self) -> pd.DataFrame:
        """The edges, strongest first, with their ends as node positions."""
        return self.take(self.strongest_first())._table()

    def edge_tables(self) -> Iterator[pd.DataFrame]:
        """`edge_table` in pieces. There is at least one, so that an empty graph still has columns."""
        order = self.strongest_first()
        for start in range(0, max(len(order), 1), PIECE):
            yield self.take(order[start : start + PIECE])._table()

    def named(self, edges: pd.DataFrame) -> pd.DataFrame:
        """An edge table with names in the place of positions."""
        return edges.assign(**{end: self.names.take(edges[end].to_numpy()) for end in ("source", "target")})

    def to_sparse(self) -> sparse.csr_array:
        shape = (len(self.names), len(self.names))
        upper = sparse.csr_array((self.pairs.correlation, (self.pairs.source, self.pairs.target)), shape)
        return upper + upper.T
