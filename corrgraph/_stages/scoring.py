"""How variables become a block of scores.

The blocks of a large sparse matrix stay sparse where their scores allow, and are made on demand where not.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from corrgraph._adjust.adjustment import Adjustment, InheritedTerms, SparseScores
from corrgraph._adjust.factors import Factors
from corrgraph._adjust.groups import Recordings
from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices, Mask
from corrgraph._data.design import Design
from corrgraph._inference.pairs import NullTerms
from corrgraph._scan import Block, SparseBlock
from corrgraph._scan.blocks import RESIDENT, nodes_in
from corrgraph._scan.sparse import GroupedBasis
from corrgraph._scores.covariates import residualise
from corrgraph._scores.matrix import Matrix, split_gaps
from corrgraph._scores.ranks import TIED, ranks, sparse_normal_scores
from corrgraph._scores.units import biweight_units, standardise

# Directions for each sample. With more, multiplying the low-rank terms costs as much as a dense scan.
LARGEST_BASIS = 0.25
PIECE_VALUES = 1 << 18  # made dense at a time, so that the passes over them stay in cache
STORED_AT_ONCE = 1 << 20  # values that are scored together; each takes several times its memory meanwhile
DENSEST = 0.25  # past this share of stored values, multiplying all of them in float32 is quicker


def reported_scores(
    values: Array, present: Mask | None, method: str, basis: Floats, ranks_basis: Array
) -> tuple[Floats, Mask]:
    """Scores whose dot products are the `method` correlations given the covariates. Overwrites `values`.

    `basis` spans the covariates, and `ranks_basis` their ranks. The mask leaves out the variables that are
    constant or nearly empty.
    """
    usable = np.ones(len(values), bool) if present is None else present.sum(1) >= MIN_SAMPLES
    ranked = ranks(values, present) if method == "spearman" else None
    usable &= standardise(values, present)
    if basis.shape[1]:
        usable &= residualise(values, present, basis)
    if ranked is not None:
        usable &= standardise(ranked, present) & residualise(ranked, present, ranks_basis)
        return ranked, usable
    return biweight_units(values, present) if method == "bicor" else values, usable


@dataclass(frozen=True, eq=False)
class Scoring:
    """All that is needed to turn any columns of the matrix into a block of unit vectors."""

    method: str
    design: Design
    induced: Floats | None  # each variable's `induced_bounds` from the normalisation
    factors: Factors | None = None  # of the plain scores
    adjustment: Adjustment | None = None
    separate: bool = False  # see `PairTest`
    recent: dict[bytes, Block] = field(default_factory=dict, init=False)  # made on demand, by their nodes

    @property
    def plain_removed(self) -> Floats:
        """An orthonormal basis of all that is projected out of the unguarded scores."""
        return self.factors.basis if self.factors else self.design.covariates

    @cached_property
    def sparse_basis(self) -> GroupedBasis | None:
        """A basis of all that is removed from a sparse variable. None if its scores cannot stay sparse."""
        groups, removed = np.zeros(len(self.plain_removed), int), self.plain_removed
        if self.adjustment is None:
            return GroupedBasis.spanning(removed, groups) if self.method == "pearson" else None
        if self.separate or not self.adjustment.keeps_sparse:
            return None
        if recordings := self.adjustment.find(Recordings):
            groups = recordings.groups
            if (groups.max() + 1) * (1 + self.adjustment.removed.shape[1]) > LARGEST_BASIS * len(groups):
                return None
        return GroupedBasis.spanning(self.adjustment.removed, groups)

    def _plain(self, matrix: Matrix, columns: Indices, nodes: Indices) -> Block:
        values, present = split_gaps(matrix.take(columns))
        design = self.design
        units, usable = reported_scores(values, present, self.method, design.covariates, design.ranks_basis)
        if self.factors is not None:  # a variable that they explain in full stays, without edges
            residualise(units, present, self.factors.components)
        block = Block(nodes, units, present)
        return block if usable.all() else block.take(usable)

    def block(
        self,
        matrix: Matrix,
        columns: Indices,
        nodes: Indices,
        plain: Block | None = None,
        known: NullTerms | None = None,
    ) -> Block:
        """The scores of the usable ones among these columns. With guards, all of them must be usable.

        The `plain` block of an earlier pass and `known` null terms are reused.
        """
        if self.adjustment is None:
            return self._plain(matrix, columns, nodes)
        induced = None if self.induced is None else self.induced[nodes]
        scores = self.adjustment.scores(*split_gaps(matrix.take(columns)), induced)
        terms = known or self.adjustment.null_terms(scores.units, scores.present, scores)
        if not self.separate:
            return Block(nodes, scores.units, scores.present, terms._replace(units=scores.units))
        reported = self._plain(matrix, columns, nodes) if plain is None or self.factors else plain
        return replace(reported, null_terms=terms._replace(units=scores.units.astype(np.float32)))


def in_pieces(positions: Indices, most: float) -> list[Indices]:
    """Pieces of about equal size."""
    return np.array_split(positions, -(-len(positions) // max(int(most), 1))) if len(positions) else []


def dense_pieces(block: Block | SparseBlock) -> Iterator[Block]:
    if isinstance(block, Block):
        return iter([block])
    return map(block.take, in_pieces(np.arange(len(block.nodes)), PIECE_VALUES / block.n_samples))


@dataclass(eq=False)
class OnDemand:
    """A block that is dense only while it is in use."""

    nodes: Indices
    columns: Indices  # of those nodes in the matrix
    matrix: Matrix
    scoring: Scoring
    known: NullTerms | None = field(default=None, init=False)  # from the first time that it was made

    def __reduce__(self) -> tuple[Any, ...]:
        own = Matrix(self.matrix.sparse_values(self.columns))  # the other columns need not travel
        return OnDemand, (self.nodes, np.arange(len(self.nodes)), own, replace(self.scoring))

    def take(self, rows: Array) -> Block:
        return self.scoring.block(self.matrix, self.columns[rows], self.nodes[rows])

    def load(self) -> Block:
        recent, key = self.scoring.recent, self.nodes.tobytes()
        if (block := recent.pop(key, None)) is None:
            block = self.scoring.block(self.matrix, self.columns, self.nodes, known=self.known)
            self.known = block.null_terms and block.null_terms.without_units()
        recent[key] = block
        for oldest in list(recent)[: -RESIDENT - 3]:
            recent.pop(oldest, None)
        return block


def _from_stored_values(scoring: Scoring, values: Any, nodes: Indices, basis: GroupedBasis) -> SparseBlock:
    """Those of the variables that can be scored without making them dense."""
    adjustment, zeros = scoring.adjustment, np.zeros(len(nodes))
    if adjustment is None:
        scores = SparseScores.of(values, basis, zeros)
        scores.project_out(scoring.plain_removed)
        return scores.block(nodes, scores.are_accurate)
    values, tie_loss = sparse_normal_scores(values)
    scores = SparseScores.of(values, basis, zeros if scoring.induced is None else scoring.induced[nodes])
    for guard in adjustment.guards:
        guard.apply_sparse(scores)
    chosen = scores.are_accurate & (tie_loss >= TIED)
    block, terms = scores.block(nodes, chosen), []
    inherited = np.array([tie_loss, zeros + 1, zeros, scores.induced])[:, chosen]
    for rows in in_pieces(np.arange(len(block.nodes)), PIECE_VALUES / block.n_samples):
        own = adjustment.null_terms(block.take(rows).units, None, InheritedTerms(*inherited[:, rows]))
        terms.append(own.without_units())
    return replace(block, null_terms=NullTerms.join(terms) if terms else None)


def sparse_block(scoring: Scoring, matrix: Matrix, nodes: Indices) -> SparseBlock | None:
    """The scores of the usable ones among these variables, unless they have gaps or would not be sparse."""
    if (basis := scoring.sparse_basis) is None or matrix.values.nnz > DENSEST * np.prod(matrix.values.shape):
        return None
    pieces, room = list[SparseBlock](), DENSEST * matrix.n_samples * len(nodes)
    n_stored = np.diff(matrix.values.indptr)[nodes].sum()
    for some in in_pieces(nodes, len(nodes) * STORED_AT_ONCE / max(n_stored, 1)):
        if np.isnan((values := matrix.sparse_values(some)).data).any():
            return None
        pieces.append(_from_stored_values(scoring, values, some, basis))
        room += values.nnz - pieces[-1].values.nnz
    # Variables that the guards make dense are stored whole, as long as they are few.
    for rest in in_pieces(np.setdiff1d(nodes, nodes_in(pieces)), PIECE_VALUES / matrix.n_samples):
        pieces.append(SparseBlock.of(scoring.block(matrix, rest, rest), basis))
        if (room := room - pieces[-1].values.nnz) < 0:
            return None
    pieces = [piece for piece in pieces if len(piece.nodes)]
    return SparseBlock.join(pieces) if pieces else None
