"""Unit vectors that are sparse apart from a low-rank term, as the scores of sparse counts are.

An exact product of two of them costs work only where the sparser has a stored value, so no filter is needed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from corrgraph._base import Array, Floats, Indices, compiled, compiled_sums
from corrgraph._scan.blocks import COPIES, Block, Loadable, Pairs
from corrgraph._scan.engines import aligned
from corrgraph._scan.tile import CACHED, PANEL, add_rows

DEPTH = CACHED // PANEL  # samples to a panel
JUDGED_AT_ONCE = 1 << 13  # pairs; for each, a judge may hold several numbers for every group
STRETCH = 512  # samples that are made dense at a time, so that their part of the basis stays in cache


@dataclass(frozen=True, eq=False)
class GroupedBasis:
    """Orthonormal directions, each of which lies within one group of samples.

    Every group has the same number of directions, and its first is constant. Coordinates in this basis have
    the shape (variables, groups, directions).
    """

    groups: Indices  # a number from 0 for each sample
    directions: Floats  # row k holds the k-th direction of every group, on that group's samples

    @classmethod
    def spanning(cls, columns: Floats, groups: Indices) -> "GroupedBasis":
        """The basis that spans a constant and these columns within each group."""
        directions = np.zeros((1 + columns.shape[1], len(groups)))
        for rows in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
            own = np.linalg.qr(np.column_stack([np.ones(len(rows)), columns[rows]]))[0]
            directions[: own.shape[1], rows] = own.T
        return cls(groups, directions)

    @cached_property
    def sizes(self) -> Indices:
        return np.bincount(self.groups)

    @cached_property
    def by_sample(self) -> Floats:
        return np.ascontiguousarray(self.directions.T)

    @cached_property
    def matrix(self) -> Any:
        """The basis with a row for each sample. With several groups, it is a sparse matrix."""
        if len(self.sizes) == 1:
            return self.by_sample
        width, n = self.directions.shape
        columns = self.groups[:, None] * width + np.arange(width)
        return sparse.csr_array((self.by_sample.ravel(), columns.ravel(), np.arange(n + 1) * width))

    @cached_property
    def stretches(self) -> Indices:
        """The bounds of short stretches of adjacent samples that belong to one group."""
        changes = np.flatnonzero(np.diff(self.groups, prepend=-1, append=-1))
        return np.union1d(changes, np.arange(0, len(self.groups), STRETCH))

    def project(self, values: Any) -> tuple[Floats, Floats]:
        """The coordinates of the columns of a CSC matrix, and their sums of squares in each group."""
        sums = np.zeros((values.shape[1], len(self.sizes), len(self.directions) + 1))
        _project(_arrays(values), self.groups, self.by_sample, sums)
        return sums[..., :-1], sums[..., -1]


def flat(coordinates: Floats) -> Floats:
    """Coordinates in a `GroupedBasis` with one row for each variable, as its `matrix` needs them."""
    return coordinates.reshape(len(coordinates), coordinates.shape[1] * coordinates.shape[2])


@dataclass(frozen=True, eq=False)
class SparseBlock:
    """A `Block` without gaps. Each vector is a sparse column of `values` plus `loadings` times the basis."""

    nodes: Indices
    values: Any  # a CSC matrix of samples by nodes
    basis: GroupedBasis  # the same for all blocks of a scan
    loadings: Floats
    projections: Floats  # the coordinates of `values` in the basis
    group_squares: Floats  # each unit vector's sum of squares in each group
    null_terms: Any = None  # as a `Block` has them, but with no samples in their `units`
    present = None

    @property
    def n_samples(self) -> int:
        return len(self.basis.groups)

    @classmethod
    def of(cls, block: Block, basis: GroupedBasis) -> "SparseBlock":
        """Dense vectors, stored whole."""
        null_terms = block.null_terms and block.null_terms.without_units()
        projections, squares = basis.project(values := sparse.csc_array(block.units.T))
        return cls(block.nodes, values, basis, 0 * projections, projections, squares, null_terms)

    @classmethod
    def join(cls, pieces: Sequence["SparseBlock"]) -> "SparseBlock":
        if len(pieces) == 1:
            return pieces[0]
        names, first = ("nodes", "loadings", "projections", "group_squares"), pieces[0]
        by_node: Any = {name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in names}
        values = sparse.hstack([piece.values for piece in pieces], format="csc")
        null_terms = first.null_terms and first.null_terms.join(piece.null_terms for piece in pieces)
        return replace(first, values=values, null_terms=null_terms, **by_node)

    @cached_property
    def by_depth(self) -> tuple[Indices, Indices, Floats]:
        """The `values`, as `_add_products` takes them."""
        values = self.values if self.values.has_sorted_indices else self.values.sorted_indices()
        return _bounds_by_depth(_arrays(values), self.n_samples), values.indices, values.data

    def __matmul__(self, weights: Floats) -> Floats:
        return self.values.T @ weights + flat(self.loadings) @ (self.basis.matrix.T @ weights)

    def weighted_sums(self, weights: Floats) -> Floats:
        return self.values @ weights + self.basis.matrix @ (flat(self.loadings).T @ weights)

    def take(self, rows: Array) -> Block:
        basis, units = self.basis, np.empty((len(rows), self.n_samples))
        _expand(self.loadings[rows], basis.directions, basis.groups, basis.stretches, units)
        _add_columns(_arrays(self.values), rows, units)
        null_terms = self.null_terms and self.null_terms.take(rows)._replace(units=units)
        return Block(self.nodes[rows], units, None, null_terms)

    def load(self) -> Block:
        return self.take(np.arange(len(self.nodes)))

    def group_products(self, other: "SparseBlock", rows: Indices, columns: Indices) -> Floats:
        """For some pairs between two blocks, the product of their unit vectors within each group."""
        own, others = self.loadings[rows], other.loadings[columns]
        products = (own * (others + other.projections[columns]) + self.projections[rows] * others).sum(2)
        sides = _arrays(self.values), _arrays(other.values)
        _add_group_products(sides, rows, columns, self.basis.groups, products)
        return products


def at_hand(block: Loadable) -> Any:
    """A sparse block as it is, and any other as a dense one."""
    return block if isinstance(block, SparseBlock) else block.load()


def _arrays(matrix: Any) -> tuple[Indices, Indices, Floats]:
    """The starts, positions and values of a CSC matrix, as the kernels take them."""
    return matrix.indptr, matrix.indices, matrix.data


# The kernels use unsigned indices, which spare numba a check for negative ones.


@compiled_sums
def _project(columns: tuple[Array, ...], groups: Indices, directions: Floats, sums: Floats) -> None:
    starts, samples, values = columns
    width = directions.shape[1]
    for j in range(len(sums)):
        for k in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            sample, value = np.uint32(samples[k]), values[k]
            group = np.uint32(groups[sample])
            for d in range(width):
                sums[j, group, d] += value * directions[sample, d]
            sums[j, group, width] += value * value


@compiled_sums
def _expand(loadings: Floats, directions: Floats, groups: Indices, stretches: Indices, out: Floats) -> None:
    for s in range(len(stretches) - 1):
        start, stop = np.uint64(stretches[s]), np.uint64(stretches[s + 1])
        for i in range(len(out)):
            level = loadings[i, groups[start], 0] * directions[0, start]
            for t in range(start, stop):
                out[i, t] = level
            for d in range(1, len(directions)):
                loading = loadings[i, groups[start], d]
                for t in range(start, stop):
                    out[i, t] += loading * directions[d, t]


@compiled
def _add_columns(columns: tuple[Array, ...], chosen: Indices, out: Floats) -> None:
    starts, samples, values = columns
    for row, column in enumerate(chosen):
        for k in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
            out[row, np.uint32(samples[k])] += values[k]


@compiled
def _bounds_by_depth(columns: tuple[Array, ...], n_samples: int) -> Indices:
    """Row t has, for each column, the place of its first value from sample ``t * DEPTH`` on."""
    starts, samples, _ = columns
    bounds = np.empty((-(-n_samples // DEPTH) + 1, len(starts) - 1), np.uint64)
    for j in range(len(starts) - 1):
        own = samples[starts[j] : starts[j + 1]]
        for t in range(len(bounds)):
            bounds[t, j] = starts[j] + np.searchsorted(own, t * DEPTH)
    return bounds


@compiled
def _add_products(left: tuple, right: tuple, upper: bool, panel: Floats, out: Floats) -> None:
    """Multiply the columns of two CSC matrices, each given by its `_bounds_by_depth`, samples and values.

    The right one is made dense in an empty `panel`, a piece at a time. Sums then stay in registers.
    """
    (bounds, samples, values), (other_bounds, other_samples, other_values) = left, right
    for t in range(len(bounds) - 1):
        for first in range(0, other_bounds.shape[1], PANEL):
            stop = min(first + PANEL, other_bounds.shape[1])
            for j in range(first, stop):
                for k in range(other_bounds[t, j], other_bounds[t + 1, j]):
                    panel[np.uint32(other_samples[k] - t * DEPTH), j - first] = other_values[k]
            for i in range(stop if upper else bounds.shape[1]):
                add_rows(out, i, first, panel, t * DEPTH, samples, values, bounds[t, i], bounds[t + 1, i])
            panel[:] = 0


@compiled_sums
def _add_group_products(sides: tuple, rows: Indices, columns: Indices, groups: Indices, out: Floats) -> None:
    """For some pairs of columns of two CSC matrices. It is quickest where equal `rows` adjoin."""
    (left, right), dense = sides, np.zeros(len(groups))
    for c in range(len(rows)):
        i, j = rows[c], columns[c]
        own = slice(left[0][i], left[0][i + 1])
        if c == 0 or rows[c - 1] != i:
            dense[left[1][own]] = left[2][own]
        for k in range(np.uint64(right[0][j]), np.uint64(right[0][j + 1])):
            sample = np.uint32(right[1][k])
            out[c, np.uint32(groups[sample])] += dense[sample] * right[2][k]
        if c == len(rows) - 1 or rows[c + 1] != i:
            dense[left[1][own]] = 0


def _stored_products(left: SparseBlock, right: SparseBlock) -> Floats:
    """The products of the blocks' `values`. Within one block, those under the diagonal may be left out."""
    if left.values.nnz * len(right.nodes) > right.values.nnz * len(left.nodes):
        return _stored_products(right, left).T
    (panel := aligned((DEPTH, PANEL), float)).fill(0)
    products = np.zeros((len(left.nodes), len(right.nodes) + -len(right.nodes) % PANEL))
    _add_products(left.by_depth, right.by_depth, left is right, panel, products)
    return products[:, : len(right.nodes)]


def scan_sparse(left: SparseBlock, right: SparseBlock, bars: Floats) -> Iterator[Pairs]:
    """As `scan_blocks`."""
    products = flat(left.loadings) @ flat(right.loadings + right.projections).T
    products += flat(left.projections) @ flat(right.loadings).T
    products += _stored_products(left, right)
    near = np.abs(products) >= np.minimum(bars, COPIES)[:, None]
    rows, columns = np.divmod(np.flatnonzero(near), len(right.nodes))
    found = products[rows, columns]
    np.sign(found, out=found, where=np.abs(found) > COPIES)
    passed = (np.abs(found) >= bars[rows]) & ((rows < columns) | (left is not right))
    pairs = Pairs(rows.astype(np.int32), columns.astype(np.int32), found).take(passed)
    for start in range(0, len(pairs), JUDGED_AT_ONCE):
        yield pairs.take(slice(start, start + JUDGED_AT_ONCE))
