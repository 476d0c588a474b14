"""Positions for the nodes: each group fills a disc, and linked discs lie side by side.

One force layout of 20,000 nodes takes minutes and gives a hairball. Here points are complex numbers,
and neighbouring nodes are about 2 apart.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from corrgraph._base import Array, Floats, Indices
from corrgraph.analysis.graphs import as_igraph

WHOLE = 100  # a component of up to this many nodes is laid out in one piece, by springs
SPACING = 1.15
MOVES = 25  # of each node by springs; more take time and uncross hardly an edge
ROUNDS = 120  # of pulling together and evening out
CLEARANCE = 2.2  # the least distance between nodes that springs have placed
GAP = 1.3  # each disc has this many times its radius to itself, which leaves room for edges and names
STEPS = 200  # of moving discs or nodes
GRAVITY = 0.05  # the discs' pull to the middle, where that of their links is 1
ROOM = 1.15  # the radius of the circle that holds them, where 1 would leave no gap
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
MOST_RELATED = 400  # groups, from the largest; a sparse graph has thousands of pairs and triples
RELATIVES = 2  # that each group is drawn with


def relatedness(adjacency: sparse.csr_array, places: Indices) -> Floats:
    """The weight of the edges between each two of the largest groups, as a share of all that they have."""
    count = min(places.max(initial=-1) + 1, MOST_RELATED)
    members = sparse.eye_array(count + 1, count, format="csr")[np.where(places < count, places, -1)]
    between = (members.T @ adjacency @ members).toarray()
    totals = np.sqrt(between.sum(1))
    np.fill_diagonal(between, 0)
    return between / np.maximum(np.outer(totals, totals), np.finfo(float).tiny)


def nearest_relatives(related: Floats) -> Floats:
    """Those entries that are among the largest of either group."""
    last = np.sort(related, axis=1)[:, -RELATIVES:][:, :1]
    return np.where((related >= last) | (related >= last.T), related, 0)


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


def _pushed_apart(centres: Array, radii: Array) -> Iterator[float]:
    """At each step, move the discs that overlap, in place. Yield the least ratio of a distance to its due."""
    ends = np.array(np.triu_indices(len(radii), 1))
    plane, touching = centres.view(float).reshape(-1, 2), radii[ends].sum(0) ** 2
    while True:
        overlapping = ends[:, np.flatnonzero(pdist(plane, "sqeuclidean") < touching)]
        own, other = overlapping.ravel(), overlapping[::-1].ravel()
        gaps = centres[own] - centres[other]
        ratios = (np.abs(gaps) + 1e-9) / (radii[own] + radii[other])
        yields = radii[other] ** 2 / (radii[own] ** 2 + radii[other] ** 2)  # the smaller of two gives way
        np.add.at(centres, own, gaps * (1 / ratios - 1) * yields)
        yield ratios.min(initial=1)


def _by_springs(graph: Any) -> Array:
    """Points about the origin for an igraph graph, whose edges all come to about the same length."""
    points = np.array(graph.layout_kamada_kawai(maxiter=MOVES * graph.vcount()).coords) @ [1, 1j]
    return points - points.mean() + 1e-3 * _sunflower(len(points))  # no two may coincide


def _parted(points: Array, radius: float) -> Array:
    """The points scaled to a disc, and moved apart where springs drew a dense cluster into a blob."""
    points = radius * points / np.abs(points).max()
    for least in islice(_pushed_apart(points, np.full(len(points), CLEARANCE / 2)), STEPS):
        if least > 0.95:
            return points
        points /= np.maximum(np.abs(points) / radius, 1)
    return radius * _spread_evenly(points)


def _relaxed(adjacency: sparse.csr_array, groups: Indices, rng: np.random.Generator) -> Array:
    """Fill a unit disc with each group so that its edges are short. The nodes are in the order of the groups.

    By turns, each point moves towards the mean of its neighbours. Then all are turned, and take the
    coordinates of an even disc in their own order (a step of sliced optimal transport).
    """
    pulls = sparse.coo_array(adjacency + 1e-9 * sparse.eye_array(len(groups)))
    pulls.data *= groups[pulls.row] == groups[pulls.col]
    pulls = sparse.csr_array(sparse.diags_array(1 / pulls.sum(axis=1)) @ pulls, dtype=complex)
    even = np.concatenate([[], *(np.sort(_sunflower(size).real) for size in np.bincount(groups))])
    points = rng.uniform(-0.5, 0.5, (len(groups), 2)) @ [1, 1j]
    for pull in np.linspace(0.9, 0.1, ROUNDS):
        points = (points + pull * (pulls @ points - points)) * np.exp(1j * GOLDEN_ANGLE)
        for coordinates in (points.real, points.imag):
            coordinates[np.argsort(coordinates + 4 * groups)] = even  # one sort serves all groups
    return points


def side_by_side(radii: Array, links: Array) -> Array:
    """Centres for discs that do not overlap, with linked ones near each other."""
    if len(radii) == 1:
        return np.zeros(1, complex)
    # Springs give the arrangement. Then the discs take up their room.
    centres = _by_springs(as_igraph(sparse.csr_array(links))[0])
    centres *= np.linalg.norm(radii) / np.sqrt(np.mean(np.abs(centres) ** 2))
    springs = links / np.maximum(links.sum(1, keepdims=True), 1e-9)
    forces = sparse.csr_array(springs - np.diag(springs.sum(1) + GRAVITY))
    pushes = _pushed_apart(centres, radii)
    for pull in np.geomspace(0.1, 0.001, STEPS):
        centres += pull * (forces @ centres)
        # What has no links would otherwise stay far out.
        centres /= np.maximum(np.abs(centres) / (ROOM * np.linalg.norm(radii)), 1)
        next(pushes)
    for least in islice(pushes, STEPS):
        if least > 0.98:
            break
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


def positions(adjacency: sparse.csr_array, communities: Array, seed: Any) -> Array:
    """A point for each node. `communities` are whole numbers, -1 for none."""
    if not len(communities):
        return np.zeros(0, complex)
    groups, rng = _groups(adjacency, communities), np.random.default_rng(seed)
    sizes, order = np.bincount(groups), np.lexsort((rng.random(len(groups)), groups))
    # A natural layout needs more room than an even one.
    radii = SPACING * np.sqrt(sizes - 1) * np.where((sizes > 3) & (sizes <= WHOLE), 1.5, 1)
    padded = GAP * radii + 1.5

    links = nearest_relatives(relatedness(adjacency, groups))
    # What is tiny and linked to nothing goes around the rest.
    n_inner = 1 + np.flatnonzero(links.any(1) | (sizes[: len(links)] > 3)).max(initial=0)
    centres = side_by_side(padded[:n_inner], links[:n_inner, :n_inner])
    centres = np.r_[centres, _in_rings(padded[n_inner:], (np.abs(centres) + padded[:n_inner]).max())]

    ordered, n_relaxed = adjacency[order][:, order], sizes[sizes > WHOLE].sum()
    relaxed = _relaxed(ordered[:n_relaxed, :n_relaxed], groups[order[:n_relaxed]], rng)
    points, (graph, _) = centres[groups], as_igraph(ordered)
    for radius, size, start in zip(radii, sizes, sizes.cumsum() - sizes, strict=True):
        if size > WHOLE:
            inside = radius * _spread_evenly(relaxed[start : start + size])
        elif size > 3:
            inside = _parted(_by_springs(graph.subgraph(range(start, start + size))), radius)
        else:
            inside = radius * np.exp(1j * (start + 2 * np.pi * np.arange(size) / size))
        points[order[start : start + size]] += inside
    return points - complex(*((part.min() + part.max()) / 2 for part in (points.real, points.imag)))
