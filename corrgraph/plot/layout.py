"""Positions for the nodes: each group fills a disc, and linked discs lie side by side.

One force layout of 20,000 nodes takes minutes and gives a hairball. Here points are complex numbers,
and neighbouring nodes are about 2 apart.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from corrgraph._base import Array
from corrgraph.analysis.graphs import as_igraph, seeded_igraph
from corrgraph.plot.relations import nearest_relatives, relatedness

WHOLE = 100  # a component of up to this many nodes is laid out in one piece
SPACING = 1.15
ROUNDS = 120  # of pulling together and evening out
CLEARANCE, PUSHES = 2.2, 300  # the least distance in a natural layout, and the steps to reach it
GAP = 1.3  # each disc has this many times its radius to itself, which leaves room for edges and names
STEPS = 200  # of moving the discs
GRAVITY = 0.05  # their pull to the middle, where that of their links is 1
ROOM = 1.15  # the radius of the circle that holds them, where 1 would leave no gap
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


def _sunflower(count: int) -> Array:
    places = np.arange(count)
    return np.sqrt((places + 0.5) / count) * np.exp(1j * GOLDEN_ANGLE * places)


def _spread_evenly(points: Array) -> Array:
    """Move the points to a sunflower pattern, keeping their order outwards and around."""
    places, seeds = np.arange(len(points)), _sunflower(len(points))
    rings, outwards = np.sqrt(places / 6).astype(int), np.argsort(np.abs(points))
    spread = np.empty_like(points)
    order = outwards[np.lexsort((np.angle(points[outwards]), rings))]
    spread[order] = seeds[np.lexsort((np.angle(seeds), rings))]
    return spread


def _pushed_apart(points: Array, radius: float) -> Array:
    """Springs draw a dense cluster into one blob. Part its points, within the disc of this radius."""
    for _ in range(PUSHES):
        gaps = points[:, None] - points
        distances = np.abs(gaps) + CLEARANCE * np.eye(len(points))
        if distances.min() > 0.95 * CLEARANCE:
            return points
        pushes = gaps * np.maximum(CLEARANCE / np.maximum(distances, 1e-9) - 1, 0)
        points = points + 0.5 * pushes.sum(axis=1)
        points /= np.maximum(np.abs(points) / radius, 1)
    return radius * _spread_evenly(points)


def _relaxed(adjacency: sparse.csr_array, rng: np.random.Generator) -> Array:
    """Fill the unit disc so that edges are short, by turns of pulling together and evening out.

    Each point moves towards the mean of its neighbours. Then all are turned, and take the
    coordinates of an even disc in their own order (a step of sliced optimal transport).
    """
    count = adjacency.shape[0]
    pulls = sparse.csr_array(adjacency + 1e-9 * sparse.eye_array(count))
    pulls = sparse.csr_array(sparse.diags_array(1 / pulls.sum(axis=1)) @ pulls, dtype=complex)
    even = np.sort(_sunflower(count).real)
    points = rng.normal(size=(count, 2)) @ [1, 1j]
    for pull in np.linspace(0.9, 0.1, ROUNDS):
        points = (points + pull * (pulls @ points - points)) * np.exp(1j * GOLDEN_ANGLE)
        points.real[np.argsort(points.real)] = even
        points.imag[np.argsort(points.imag)] = even
    return points


def _in_disc(adjacency: sparse.csr_array, radius: float, rng: np.random.Generator) -> Array:
    if adjacency.shape[0] > WHOLE:
        return radius * _spread_evenly(_relaxed(adjacency, rng))
    graph, _ = as_igraph(adjacency)
    points = np.array(graph.layout_fruchterman_reingold(niter=500).coords) @ [1, 1j]
    points -= points.mean()
    return _pushed_apart(radius * points / np.abs(points).max(), radius)


def side_by_side(radii: Array, links: Array) -> Array:
    """Centres for discs that do not overlap, with linked ones near each other."""
    if len(radii) == 1:
        return np.zeros(1, complex)
    # Springs of even length give the arrangement. Then the discs take up their room.
    graph, _ = as_igraph(sparse.csr_array(links))
    with seeded_igraph(0):
        centres = np.array(graph.layout_kamada_kawai().coords) @ [1, 1j] + 1e-3 * _sunflower(len(radii))
    centres -= centres.mean()
    centres *= np.linalg.norm(radii) / np.sqrt(np.mean(np.abs(centres) ** 2))
    reach, springs = radii[:, None] + radii, links / np.maximum(links.sum(1, keepdims=True), 1e-9)
    yields = radii**2 / (radii[:, None] ** 2 + radii**2)  # the smaller of two discs gives way
    for pull in np.r_[np.geomspace(0.1, 0.001, STEPS), np.zeros(STEPS)]:
        centres += pull * (springs @ centres - springs.sum(1) * centres - GRAVITY * centres)
        if pull:  # what has no links would otherwise stay far out
            centres /= np.maximum(np.abs(centres) / (ROOM * np.linalg.norm(radii)), 1)
        gaps = centres[:, None] - centres
        crowding = reach / (np.abs(gaps) + np.diag(2 * radii) + 1e-9)
        if not pull and crowding.max() < 1.02:
            break
        centres += (gaps * np.maximum(crowding - 1, 0) * yields).sum(axis=1)
    return centres - np.average(centres, weights=radii**2)


def _in_rings(radii: Array, inner: float) -> list[complex]:
    """Centres for discs of falling size, in rings outside the radius `inner`."""
    centres: list[complex] = []
    while len(centres) < len(radii):
        size = radii[len(centres)]
        room = int(np.pi / np.arcsin(size / (inner + size)))
        count = min(room, len(radii) - len(centres))
        centres.extend((inner + size) * np.exp(2j * np.pi * np.arange(count) / count))
        inner += 2 * size
    return centres


def _groups(adjacency: sparse.csr_array, communities: Array) -> Array:
    """Small components whole, and the others by community, numbered from the largest."""
    _, components = connected_components(adjacency, directed=False)
    small = np.bincount(components)[components] <= WHOLE
    # Thinning can cut a few members off a large community. They stay in its disc.
    small &= np.bincount(communities + 1)[communities + 1] * (communities >= 0) <= WHOLE
    keys = np.where(small, -2 - components, communities)
    _, groups, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[groups]


def positions(adjacency: sparse.csr_array, communities: Array, seed: int) -> Array:
    """A point for each node. `communities` are whole numbers, -1 for none."""
    if not len(communities):
        return np.zeros(0, complex)
    groups = _groups(adjacency, communities)
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    # A natural layout needs more room than an even one.
    radii = SPACING * np.sqrt(sizes - 1) * np.where((sizes > 3) & (sizes <= WHOLE), 1.5, 1)
    padded = GAP * radii + 1.5

    links = nearest_relatives(relatedness(adjacency, groups))
    # What is tiny and linked to nothing goes around the rest.
    n_inner = 1 + np.flatnonzero(links.any(1) | (sizes[: len(links)] > 3)).max(initial=0)
    centres = side_by_side(padded[:n_inner], links[:n_inner, :n_inner])
    centres = np.r_[centres, _in_rings(padded[n_inner:], (np.abs(centres) + padded[:n_inner]).max())]

    points, ordered = centres[groups], adjacency[order][:, order]
    rng = np.random.default_rng(seed)
    with seeded_igraph(seed):
        for radius, (start, stop) in zip(radii, pairwise(np.r_[0, sizes.cumsum()]), strict=True):
            if stop - start <= 3:
                inside = radius * np.exp(1j * (start + 2 * np.pi * np.arange(stop - start) / (stop - start)))
            else:
                inside = _in_disc(ordered[start:stop, start:stop], radius, rng)
            points[order[start:stop]] += inside
    return points
