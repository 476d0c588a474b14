"""The graph that every screen returns: each edge once, with everything else derived on request."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._inference.multiplicity import familywise, significance
from corrgraph._inference.pairs import GaussianTest
from corrgraph._scan import Pairs, among_best

STREAMED_EDGES = 500_000  # to a table
N_NEIGHBORS = 10  # of each variable, in a backbone
N_MOST_SPECIFIC = 60  # of each variable's edges, on which modules are found


def pair_keys(source: Indices, target: Indices, n_nodes: int) -> Array:
    """One number for each pair."""
    return source.astype(np.int64) * n_nodes + target


def position(names: pd.Index, name: Any) -> int:
    """A variable's place among the names. An unknown one is a KeyError that suggests near ones."""
    known = pd.api.types.is_hashable(name) and name in names
    if known and isinstance(place := names.get_loc(name), int | np.integer):
        return int(place)
    texts = dict(zip(names.map(str).str.casefold(), names.tolist(), strict=True))
    near = [repr(texts[text]) for text in difflib.get_close_matches(str(name).casefold(), texts)]
    raise KeyError(f"There is no variable {name!r}." + f" Did you mean {' or '.join(near)}?" * bool(near))


def arcs(source: Indices, target: Indices, lags: Array) -> tuple[Indices, Indices, Indices]:
    """A directed graph with one arc to an ordered pair: each arc's edge, source and target.

    An edge at lag 0 runs each way that no edge with a delay does.
    """
    delayed, mutual = np.flatnonzero(lags > 0), np.flatnonzero(lags == 0)
    edges, turned = np.r_[delayed, mutual, mutual], np.arange(len(lags) + len(mutual)) >= len(lags)
    source, target = np.where(turned, [target[edges], source[edges]], [source[edges], target[edges]])
    kept = np.flatnonzero(~pd.MultiIndex.from_arrays([source, target]).duplicated())
    kept = kept[np.argsort(edges[kept], kind="stable")]
    return edges[kept], source[kept], target[kept]


def as_arcs(edges: pd.DataFrame) -> pd.DataFrame:
    """A directed graph's edge table as `arcs`. Any correlation at lag 0 stays with each arc of its pair."""
    ends, lags = edges[["source", "target"]].to_numpy(), edges["lag"].to_numpy()
    if lags.all():
        return edges
    by_pair = edges["correlation"].where(lags == 0).groupby([ends.min(1), ends.max(1)])
    edges = edges.assign(correlation_at_lag_0=by_pair.transform("max"))
    rows, source, target = arcs(ends[:, 0], ends[:, 1], lags)
    return edges.iloc[rows].assign(source=source, target=target).reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class Graph:
    """Named nodes and the pairs among them, in no particular order."""

    names: pd.Index
    pairs: Pairs  # unless the graph is directed, each source is below its target
    test: GaussianTest
    n_tests: float
    judged: bool = False  # whether `pairs.log_pvalue` is the whole of it, or only the guards' part
    log_adjusted: Floats | None = None  # given where the adjustment is not the family-wise one
    columns: Mapping[str, Any] = field(default_factory=dict)  # further values, one to an edge
    directed: bool = False  # the columns then have `lag`
    specificity: Floats | None = None  # of each edge, once it has been measured
    n_neighbors: int | None = None  # given where the graph is a backbone, which lists edges by specificity

    def __len__(self) -> int:
        return len(self.pairs)

    @property
    def keys(self) -> Indices:
        """One number for each edge. A directed graph's pair may have one at lag 0 beside one with a delay."""
        keys = pair_keys(self.pairs.source, self.pairs.target, len(self.names))
        return keys + len(self.names) ** 2 * (self.columns["lag"] == 0) if self.directed else keys

    @property
    def like_variables(self) -> float:
        """The number of variables that have as many pairs as were tested."""
        return float(1 + np.sqrt(1 + 8 * self.n_tests)) / 2

    def shares_edges_with(self, other: "Graph") -> Array:
        """Which edges the other graph has too."""
        theirs = np.append(np.sort(other.keys), -1)
        return theirs[np.searchsorted(theirs[:-1], keys := self.keys)] == keys

    def over_ends(self, weights: Array | None) -> Array:
        """Each node's sum of its edges' weights."""
        ends = (self.pairs.source, self.pairs.target)
        return np.add(*(np.bincount(end, weights, len(self.names)) for end in ends))

    @cached_property
    def degree(self) -> Array:
        return self.over_ends(None)

    def degree_among(self, edges: Array) -> Array:
        """Each node's number of the edges in this mask."""
        return self.over_ends(edges).astype(int)

    @cached_property
    def strength(self) -> Array:
        # On this grid the sums are exact, so they do not depend on the order of the edges.
        return self.over_ends(np.rint(np.abs(self.pairs.correlation) * 2.0**36)) / 2.0**36

    def by_degree(self) -> Array:
        """The nodes' positions by falling degree, and then strength."""
        return np.lexsort((-self.strength, -self.degree))

    def hubs(self, min_degree: int) -> Array:
        return self.by_degree()[: (self.degree >= min_degree).sum()]

    def best_first(self) -> Array:
        """The edges' positions by falling |r|, or in a backbone by specificity, and then by their ends."""
        sizes = -np.abs(self.pairs.correlation)
        if self.n_neighbors and self.specificity is not None:
            sizes = -self.specificity
        order = np.argsort(sizes)
        equal = np.diff(sizes[order]) == 0
        places = np.flatnonzero(np.r_[False, equal] | np.r_[equal, False])[: len(order)]
        tied = order[places]
        order[places] = tied[np.lexsort((self.pairs.target[tied], self.pairs.source[tied], sizes[tied]))]
        return order

    def among_strongest(self, k: int) -> Mask:
        """Which edges are among the `k` strongest of either end."""
        return among_best(self.pairs.source, self.pairs.target, np.abs(self.pairs.correlation), k)

    def _most_specific_of(self, edges: Indices | slice, k: int) -> Mask:
        assert self.specificity is not None
        return among_best(self.pairs.source[edges], self.pairs.target[edges], self.specificity[edges], k)

    @cached_property
    def _shortlist(self) -> Indices:
        """The edges of a wide backbone. Each narrower one is among them, which saves a pass over millions."""
        return np.flatnonzero(self._most_specific_of(slice(None), N_MOST_SPECIFIC))

    def among_most_specific(self, k: int) -> Mask:
        """Which edges are among the `k` most specific of either end."""
        candidates, keep = self._shortlist if k <= N_MOST_SPECIFIC else slice(None), np.zeros(len(self), bool)
        keep[candidates] = k == N_MOST_SPECIFIC or self._most_specific_of(candidates, k)
        return keep

    def take(self, edges: Array) -> "Graph":
        """The graph of these edges only."""
        return replace(
            self,
            pairs=self.pairs.take(edges),
            log_adjusted=None if self.log_adjusted is None else self.log_adjusted[edges],
            specificity=None if self.specificity is None else self.specificity[edges],
            columns={name: values[edges] for name, values in self.columns.items()},
        )

    def log_pvalues(self) -> Floats:
        if not self.judged:
            return self.test.log_pvalues(self.pairs)
        logs = self.pairs.log_pvalue
        return np.zeros(len(self)) if logs is None else logs.astype(float, copy=False)

    def adjusted(self, log_pvalues: Floats) -> Array:
        """The edges' adjusted log p-values, given their plain ones."""
        return familywise(log_pvalues, self.n_tests) if self.log_adjusted is None else self.log_adjusted

    def table(self, with_specificity: bool = False) -> pd.DataFrame:
        """The edges as they lie, with their ends as node positions. A backbone's always have specificity."""
        adjusted = self.adjusted(plain := self.log_pvalues())
        columns = {
            "source": self.pairs.source,
            "target": self.pairs.target,
            "correlation": self.pairs.correlation,
            "n_samples": self.test.shared(self.pairs),
            "pvalue": np.exp(plain),
            "pvalue_adjusted": np.exp(adjusted),
            "significance": significance(adjusted),
        }
        if (with_specificity or self.n_neighbors) and self.specificity is not None:
            columns["specificity"] = self.specificity
        return pd.DataFrame(columns | dict(self.columns), copy=False)

    def ordered(self) -> "Graph":
        return self.take(self.best_first())

    def tables(self, with_specificity: bool = False) -> Iterator[pd.DataFrame]:
        """The table in pieces, best first. An empty graph has one too, for its columns."""
        order = self.best_first()
        for start in range(0, max(len(order), 1), STREAMED_EDGES):
            yield self.take(order[start : start + STREAMED_EDGES]).table(with_specificity)

    def named(self, edges: pd.DataFrame) -> pd.DataFrame:
        """An edge table with names in the place of positions."""
        ends = {end: self.names.take(edges[end].to_numpy()) for end in ("source", "target")}
        # With the type given, pandas does not infer another from those names that happen to have edges.
        return edges.assign(**{end: pd.Series(own, edges.index, own.dtype) for end, own in ends.items()})

    def between(self, first: int, second: int) -> "Graph":
        """The graph of their edges, without one in which the second leads."""
        source, target = self.pairs.source, self.pairs.target
        both_ways = self.columns["lag"] == 0 if self.directed else True
        backward = (source == second) & (target == first) & both_ways
        return self.take((source == first) & (target == second) | backward)

    def to_sparse(self) -> sparse.csr_array:
        shape, pairs = (len(self.names), len(self.names)), self.pairs
        if self.directed:
            edges, source, target = arcs(pairs.source, pairs.target, self.columns["lag"])
            return sparse.csr_array((pairs.correlation[edges], (source, target)), shape)
        forward = sparse.csr_array((pairs.correlation, (pairs.source, pairs.target)), shape)
        return forward + forward.T

    def representatives(self) -> Array:
        """Take the nodes by degree, passing over each that has an edge to one already taken."""
        links = abs(self.to_sparse())
        links, free, taken = sparse.csr_array(links + links.T), np.ones(len(self.names), bool), []
        for node in self.by_degree():
            if free[node]:
                taken.append(node)
                free[links.indices[links.indptr[node] : links.indptr[node + 1]]] = False
        return np.array(taken, int)
