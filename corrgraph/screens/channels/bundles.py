"""Each node's channels as an orthonormal basis, kept together with other nodes of the same rank."""

from dataclasses import dataclass

import numpy as np

from corrgraph._adjust.adjustment import InheritedTerms
from corrgraph._base import Floats, Indices
from corrgraph._inference.pairs import NullTerms
from corrgraph._memory import require_memory
from corrgraph._scan import Block, block_size
from corrgraph._stages.prepared import Gathered, Prepared

COLLINEAR = 1e-10  # a direction with this share of a channel's variance is rounding
# Ranking near copies leaves a difference that lies in a few samples, which no Gaussian null describes.
COLLINEAR_RANKS = 0.01
MOST_CHANNELS = 64


@dataclass(frozen=True, eq=False)
class Bundle:
    """Nodes of one rank."""

    nodes: Indices
    bases: Floats  # nodes by vectors by samples
    tested: Block | None  # the vectors of the adjusted scores' bases, with their null terms
    presence: Floats | None  # nodes by samples: the share of a node's channels that are present

    def load(self) -> "Bundle":
        return self


@dataclass(frozen=True)
class ChannelFacts:
    n_channels: int
    n_columns_without_node: int = 0
    n_reduced_nodes: int = 0  # that had more than `most_channels`, and were cut to `n_components`
    most_channels: int | None = None
    n_components: int | None = None


def _principal(units: Floats, widest: int) -> tuple[Floats, Floats]:
    """For each node, the variances of its channels' principal components, falling, and their unit vectors.

    Where all are kept, the vectors are turned to lie closest to the channels, since the guards know the null
    of a sparse channel and not that of a mixture.
    """
    if units.shape[1] > units.shape[2]:
        _, sizes, vectors = np.linalg.svd(units, full_matrices=False)
        return sizes**2, vectors
    variances, axes = np.linalg.eigh(units @ units.mT)
    variances, axes = variances[:, ::-1], axes[:, :, ::-1]
    vectors = axes.mT @ units
    vectors /= np.maximum(np.linalg.norm(vectors, axis=2, keepdims=True), 1e-300)
    whole = (variances[:, -1] > COLLINEAR_RANKS) & (units.shape[1] <= widest)
    vectors[whole] = axes[whole] @ vectors[whole]
    return variances, vectors


def _tested(prepared: Prepared, null_terms: NullTerms, members: Indices, bases: Floats) -> Block | None:
    """Each vector mixes its node's channels, and so takes the worst of their null terms."""
    assert prepared.acting is not None
    rank = bases.shape[1]
    if prepared.test.separate:
        bases = _principal(null_terms.units[members].astype(float), rank)[1][:, :rank]
    units = np.ascontiguousarray(bases).reshape(-1, bases.shape[2])
    worst = [np.repeat(getattr(null_terms, name)[members].max(1), rank) for name in InheritedTerms._fields]
    own = prepared.acting.null_terms(units, None, InheritedTerms(*worst))
    return Block(np.arange(len(units)), units, None, own)


def _bundle(prepared: Prepared, scores: Gathered, nodes: Indices, members: Indices, bases: Floats) -> Bundle:
    """`members` has each node's rows of `scores`."""
    tested = None if scores.null_terms is None else _tested(prepared, scores.null_terms, members, bases)
    presence = None if scores.present is None else scores.present[members].mean(1, dtype=np.float32)
    return Bundle(nodes.astype(np.int32), bases, tested, presence)


def bundle(prepared: Prepared, nodes: Indices, n_nodes: int) -> tuple[list[Bundle], ChannelFacts]:
    """`nodes` has each column's node, or -1.

    A node may fill a quarter of the degrees of freedom. A wider one keeps the square root of their number, of
    its leading principal components, since a test of more would have little power.
    """
    n, usable = prepared.test.n_samples, np.zeros(len(nodes), bool)
    for block in prepared.blocks:
        usable[block.nodes] = nodes[block.nodes] >= 0
    require_memory(20 * n * usable.sum(), f"Holding {usable.sum():,} channels")
    scores, dof = Gathered.of(prepared.blocks, usable, n), prepared.n_effective_samples - 1
    widest = int(np.clip(dof // 4, 1, MOST_CHANNELS))
    kept, order = int(np.clip(np.sqrt(dof), 1, widest)), np.argsort(nodes[usable], kind="stable")
    sizes = np.bincount(nodes[usable], minlength=n_nodes)
    bundles, n_reduced, starts = list[Bundle](), 0, np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        for piece in np.array_split(alike, -(-len(alike) // max(block_size(n) // size, 1))):
            members = order[starts[piece, None] + np.arange(size)]
            variances, vectors = _principal(scores.units[members], widest)
            ranked = np.zeros(1)
            if scores.null_terms is not None and not prepared.test.separate:
                ranked = scores.null_terms.ranked[members].max(1)
            own = (variances > np.where(ranked, COLLINEAR_RANKS, COLLINEAR)[:, None]).sum(1)
            ranks = np.where(own > widest, kept, own)
            n_reduced += int((own > widest).sum())
            for rank in np.unique(ranks[ranks > 0]):
                chosen = ranks == rank
                bases = np.ascontiguousarray(vectors[chosen, :rank])
                bundles.append(_bundle(prepared, scores, piece[chosen], members[chosen], bases))
    return bundles, ChannelFacts(int(np.sum(nodes >= 0)), int(np.sum(nodes < 0)), n_reduced, widest, kept)
