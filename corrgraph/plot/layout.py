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

WHOLE = 100  # a component of up to this many nodes is laid out in one piece
PACKED = 200  # discs that are fitted one by one; the smaller ones go in rings around them
SPACING = 1.15
ROUNDS = 120  # of pulling together and evening out
CLEARANCE, PUSHES = 2.2, 300  # the least distance in a natural layout, and the steps to reach it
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


def _fitted(radii: Array, links: Array) -> Array:
    """Centres for discs in turn, each touching an earlier one, as near as it can be to those it links to."""
    centres, around = np.zeros(len(radii), complex), np.exp(2j * np.pi * np.arange(24) / 24)
    hosts, sides = np.zeros(0, int), np.zeros(0, complex)  # where a disc may yet touch
    least = radii.min()
    for k in range(1, len(radii)):
        hosts, sides = np.r_[hosts, np.full(len(around), k - 1)], np.r_[sides, around]
        # A side with no room for the smallest disc has none for any, and need not be tried again.
        nearest = centres[hosts] + (radii[hosts] + least) * sides
        is_open = np.abs(nearest - centres[k - 1]) > radii[k - 1] + least - 1e-6
        new = slice(-len(around), None)
        is_open[new] = (np.abs(nearest[new, None] - centres[:k]) > radii[:k] + least - 1e-6).all(axis=1)
        hosts, sides, reach = hosts[is_open], sides[is_open], radii[:k] + radii[k]
        places = centres[hosts] + reach[hosts] * sides
        distances = np.abs(places[:, None] - centres[:k])
        middle = np.average(centres[:k], weights=radii[:k] ** 2)
        cost = 2 * np.abs(places - middle) + distances @ links[k, :k] / max(links[k, :k].sum(), 1e-9)
        centres[k] = places[np.where((distances > reach - 1e-6).all(axis=1), cost, np.inf).argmin()]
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
    padded = 1.04 * radii + 1.5

    members = sparse.eye_array(len(sizes), format="csr")[groups][:, :PACKED]
    centres = _fitted(padded[:PACKED], (members.T @ adjacency @ members).toarray())
    centres = np.r_[centres, _in_rings(padded[PACKED:], (np.abs(centres) + padded[:PACKED]).max())]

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
