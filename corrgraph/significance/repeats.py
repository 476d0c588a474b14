"""Finding samples that nearly repeat each other: replicates that the user did not declare."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from corrgraph._base import Array
from corrgraph.significance.surrogates import rotated

FEWEST_VARIABLES = 20  # with fewer, unrelated samples coincide by chance
ALIKE = 0.35  # the least similarity of samples that can count as repeats
ISOLATION = 0.7  # repeats are at most this share as far apart as they are from any other sample
STEP = 1024


def _directions(units: Array) -> Array:
    samples = units.T.astype(np.float32)
    return samples / np.maximum(np.linalg.norm(samples, axis=1, keepdims=True), 1e-30)


def _similarities(samples: Array, rows: Array) -> Array:
    """How alike these samples are to every other."""
    similarity = samples[rows] @ samples.T
    similarity[np.arange(len(rows)), rows] = -1
    return similarity


def _nearest(samples: Array, rows: Array) -> Array:
    pieces = np.array_split(rows, -(-len(rows) // STEP))
    return np.concatenate([_similarities(samples, piece).max(1) for piece in pieces])


def find_repeats(units: Array, rng: np.random.Generator) -> Array | None:
    """Group labels for the samples, or None where none repeat.

    A group's samples are more alike than common factors make any two, and much nearer to each other
    than to the rest. That leaves out the neighbours in a time series, which form a chain.
    """
    n, samples = units.shape[1], _directions(units)
    if len(units) < FEWEST_VARIABLES:
        return None
    probes = np.arange(0, n, -(-n // STEP))
    if (nearest := _nearest(samples, probes)).max() < ALIKE:
        return None
    by_chance = np.concatenate([_nearest(_directions(rotated(units, rng)), probes) for _ in range(3)])
    # One repeat must beat the luckiest pair. Where most samples have one, the usual pair is the yardstick.
    bar, usual = 1 - 0.85 * (1 - by_chance.max()), 1 - 0.7 * (1 - np.median(by_chance))
    bar, links = max(ALIKE, min(bar, usual) if np.median(nearest) > usual else bar), []
    for rows in np.array_split(np.arange(n), -(-n // STEP)):
        similarity = _similarities(samples, rows)
        # Link each sample to those before the widest jump in its distances.
        distances = np.sort(1 - similarity, axis=1)[:, : max(n // 4, 2) + 1] + 0.01
        jumps = np.where(distances[:, :-1] <= 1.01 - bar, distances[:, :-1] / distances[:, 1:], 1)
        reach = np.take_along_axis(distances, jumps.argmin(1)[:, None], 1)
        links.append(
            sparse.csr_array((1.01 - similarity <= reach + 1e-6) & (jumps.min(1) < ISOLATION)[:, None])
        )
    linked = sparse.vstack(links)
    labels = csgraph.connected_components(linked.multiply(linked.T), directed=False)[1]
    # A true group is a clique with no links to the outside.
    closed = linked.sum(axis=1) == np.bincount(labels)[labels] - 1
    whole = (np.bincount(labels, weights=~closed) == 0)[labels]
    labels = np.unique(np.where(whole, labels, n + np.arange(n)), return_inverse=True)[1]
    return labels if labels.max() < n - 1 else None
