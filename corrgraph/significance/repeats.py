"""Finding samples that nearly repeat each other: replicates that the user did not declare."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from corrgraph._base import Array
from corrgraph.scan import Block, Pairs, Workers, block_size, choose_engine, nearest
from corrgraph.significance.surrogates import rotated

FEWEST_VARIABLES = 20  # with fewer, unrelated samples coincide by chance
ALIKE = 0.35  # the least similarity of samples that can count as repeats
ISOLATION = 0.7  # repeats are at most this share as far apart as they are from any other sample
IDENTICAL = 0.98  # where chance makes samples this alike, repeats cannot be told
MOST_SAMPLES = 500_000  # the search takes time as their square
PIECE = 4_000_000  # similarities held at a time


class _Signed:
    """Ranks samples by their similarity; opposites are not near."""

    def measure(self, left: Block, right: Block, pairs: Pairs) -> Array:
        return pairs.correlation

    def least_size(self, closeness: Array) -> Array:
        return np.maximum(closeness, 0)


def _directions(units: Array) -> Array:
    samples = units.T.astype(np.float32, order="C")
    return samples / np.maximum(np.linalg.norm(samples, axis=1, keepdims=True), 1e-30)


def _best_match(samples: Array, rows: Array) -> Array:
    """How alike each of these samples is to its nearest other."""
    best = []
    for piece in np.array_split(rows, -(-len(rows) * len(samples) // PIECE)):
        similarity = samples[piece] @ samples.T
        similarity[np.arange(len(piece)), piece] = -1
        best.append(similarity.max(1))
    return np.concatenate(best)


def _links(samples: Array, bar: float) -> sparse.csr_array:
    """Link each sample to those before the widest jump in its distances, if they are as alike as `bar`."""
    n, length = samples.shape
    floor, most = max(1.005 - (1.01 - bar) / ISOLATION, 0), min(max(n // 4, 2), max(PIECE // n, 32))
    engine, size = choose_engine(length, n * n / 2), block_size(length, n)
    parts = np.array_split(np.arange(n), -(-n // size))
    blocks = [Block.of(rows, samples[rows].astype(float), engine) for rows in parts]
    others, similarity = nearest(blocks, most + 1, n, Workers(1), floor=floor, closeness=_Signed())
    distances = 1.01 - np.maximum(similarity, floor)
    jumps = np.where(similarity[:, :-1] >= bar, distances[:, :-1] / distances[:, 1:], 1)
    near = (np.arange(most + 1) <= jumps.argmin(1)[:, None]) & (jumps.min(1) < ISOLATION)[:, None]
    return sparse.csr_array((near[near], (np.nonzero(near)[0], others[near])), shape=(n, n))


def find_repeats(units: Array, misfit: Array, rng: np.random.Generator) -> Array | None:
    """Group labels for the samples, or None where none repeat.

    A group's samples are more alike than common factors make any two, and much nearer to each other
    than to the rest. That leaves out the neighbours in a time series, which form a chain.
    """
    n, samples = units.shape[1], _directions(units)
    informative = ((1 - misfit) ** 4).sum()  # for sparse variables, about a sample's number of non-zeros
    if len(units) < FEWEST_VARIABLES or informative < FEWEST_VARIABLES / 2 or n > MOST_SAMPLES:
        return None
    probes = np.arange(0, n, -(-n // np.clip(5 * PIECE // n, 200, 1024)))
    if (best := _best_match(samples, probes)).max() < ALIKE:
        return None
    # Rotations keep the common factors. Shuffles keep the zeros, by which sparse samples coincide.
    copies = [*(rotated(units, rng) for _ in range(3)), rng.permuted(units, axis=1)]
    by_chance = np.array([_best_match(_directions(copy), probes) for copy in copies])
    # One repeat must beat the luckiest pair. Where most samples have one, the usual pair is the yardstick.
    bar, usual = 1 - 0.85 * (1 - by_chance.max()), 1 - 0.7 * (1 - np.median(by_chance, axis=1).max())
    bar = max(ALIKE, min(bar, usual) if np.median(best) > usual else bar)
    if best.max() < bar or bar > IDENTICAL:
        return None
    linked = _links(samples, bar)
    labels = csgraph.connected_components(linked.multiply(linked.T), directed=False)[1]
    # A true group is a clique with no links to the outside.
    closed = linked.sum(axis=1) == np.bincount(labels)[labels] - 1
    whole = (np.bincount(labels, weights=~closed) == 0)[labels]
    labels = np.unique(np.where(whole, labels, n + np.arange(n)), return_inverse=True)[1]
    return labels if labels.max() < n - 1 else None
