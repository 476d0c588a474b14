"""Each node's nearest neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask, compiled
from corrgraph._scan.blocks import Block, Blocks, Job, Loadable, Pairs, nodes_in, rows_at
from corrgraph._scan.couples import map_couples
from corrgraph._scan.engines import CANDIDATES
from corrgraph._scan.exact import scan_blocks
from corrgraph._scan.gpu.choice import gpu_scan
from corrgraph._scan.threshold import cpu_scan
from corrgraph._workers import ONE_THREAD, Task, Workers

PAIRS_TO_A_TASK = 5_000_000  # each task fills empty heaps, which costs as much as a million offers


Offers = tuple[Array, Array, Array]  # nodes, and the closeness and the number of a neighbour for each


class Closeness:
    """A measure by which neighbours are ranked, larger for nearer ones. Here it is the correlation's size."""

    def measure(self, left: Block, right: Block, pairs: Pairs) -> Array:
        return np.abs(pairs.correlation)

    def least_size(self, closeness: Floats) -> Array:
        """A size of correlation below which no pair can be this close."""
        return closeness


@compiled
def _push(keys: Indices, nodes: Indices, rows: Array, new_keys: Array, new_nodes: Array) -> None:
    """Offer neighbours to each row's heap, whose root is its farthest. Lower numbers win ties."""
    size = keys.shape[1]
    for c in range(len(rows)):
        if new_keys[c] < keys[np.uint32(rows[c]), 0]:
            continue
        key, node = keys[rows[c]], nodes[rows[c]]
        offer = (new_keys[c], -new_nodes[c])
        if offer <= (key[0], -node[0]):
            continue
        at = 0
        while 2 * at + 1 < size:
            child = 2 * at + 1
            if child + 1 < size and (key[child + 1], -node[child + 1]) < (key[child], -node[child]):
                child += 1
            if offer <= (key[child], -node[child]):
                break
            key[at], node[at], at = key[child], node[child], child
        key[at], node[at] = new_keys[c], new_nodes[c]


def _empty_heaps(count: int, size: int) -> tuple[Array, Array]:
    return np.full((count, size), -np.inf), np.full((count, size), -1, np.int32)


def best_of(
    ends: Sequence[Array], closeness: Task, k: int, n_nodes: int, workers: Workers = ONE_THREAD
) -> Array:
    """The positions of each node's `k` closest pairs, closest first, or -1.

    `ends` has each end's nodes. `closeness` is asked for a slice of the pairs at a time.
    """

    def among(first: int, stop: int) -> tuple[Array, Array]:
        heaps = _empty_heaps(n_nodes, k)
        for start in range(first, stop, CANDIDATES):
            part = slice(start, min(start + CANDIDATES, stop))
            offers = closeness(part).astype(float, copy=False), np.arange(start, part.stop, dtype=np.int32)
            for end in ends:
                _push(*heaps, end[part], *offers)
        return heaps

    count = len(ends[0])
    n_tasks = -(-count // max(PAIRS_TO_A_TASK, 10 * n_nodes * k))
    tasks = list(pairwise(np.linspace(0, count, n_tasks + 1).astype(int).tolist()))
    (keys, places), nodes = _empty_heaps(n_nodes, k), np.arange(n_nodes, dtype=np.int32).repeat(k)
    for own_keys, own_places in workers.map(among, tasks, "Finding hubs", local=True):
        _push(keys, places, nodes, own_keys.ravel(), own_places.ravel())
    return np.take_along_axis(places, np.argsort(-keys, axis=1, kind="stable"), 1)


def kth_best(
    source: Indices, target: Indices, scores: Floats, k: int, n_nodes: int
) -> tuple[Floats, Indices]:
    """Each node's `k`-th highest score, or minus infinity, and the partner there. Lower ones win ties."""
    enough = np.bincount(source, minlength=n_nodes) + np.bincount(target, minlength=n_nodes) >= k
    # Only a node with enough pairs needs a heap. The others share one, which is never read.
    rows = np.where(enough, np.cumsum(enough), 0).astype(np.int32)
    keys, partners = _empty_heaps(int(enough.sum()) + 1, k if enough.any() else 1)
    for own, other in ((source, target), (target, source)):
        _push(keys, partners, rows[own], scores.astype(float, copy=False), other)
    return np.where(enough, keys[rows, 0], -np.inf), partners[rows, 0]


def among_best(source: Indices, target: Indices, scores: Floats, k: int, *, ties: bool = False) -> Mask:
    """Which pairs have one of the `k` highest scores of either end.

    With `ties`, all that equal the last of those are kept too. Otherwise the lower partner wins.
    """
    n_nodes, keep = max(source.max(initial=0), target.max(initial=0)) + 1, np.zeros(len(scores), bool)
    last_score, last_partner = kth_best(source, target, scores, k, n_nodes)
    for own, other in ((source, target), (target, source)):
        near = np.flatnonzero(scores >= last_score[own])
        ends = own[near]
        keep[near] |= ties | (scores[near] > last_score[ends]) | (other[near] <= last_partner[ends])
    return keep


def _reaching(left: Block, right: Block, left_bars: Array, right_bars: Array) -> Iterator[Pairs]:
    """The pairs that reach the bar of either end, each once.

    A scan has bars for its rows only. One low bar among the columns would hold them all down, so where
    they differ much, each side takes a turn as the rows.
    """
    if np.median(right_bars) - right_bars.min() < left.n_samples**-0.5:
        for pairs in scan_blocks(left, right, np.minimum(left_bars, right_bars.min())):
            needed = np.minimum(left_bars.take(pairs.source), right_bars.take(pairs.target))
            yield pairs.take(np.abs(pairs.correlation) >= needed)
        return
    yield from scan_blocks(left, right, left_bars)
    for turned in scan_blocks(replace(right), left, right_bars):
        pairs = replace(turned, source=turned.target, target=turned.source)
        new = np.abs(pairs.correlation) < left_bars.take(pairs.source)
        yield pairs.take(new & (pairs.source < pairs.target) if left is right else new)


def _best_offers(left: Block, right: Block, bars: list[Floats], k: int, closeness: Closeness) -> list[Offers]:
    """The `k` best for the nodes of both blocks."""
    heaps = [_empty_heaps(len(a.nodes), min(k, len(b.nodes))) for a, b in ((left, right), (right, left))]
    for pairs in _reaching(left, right, *bars):
        keys = closeness.measure(left, right, pairs)
        _push(*heaps[0], pairs.source, keys, right.nodes[pairs.target])
        _push(*heaps[1], pairs.target, keys, left.nodes[pairs.source])
    return [
        (block.nodes[np.nonzero(nodes >= 0)[0]], keys[nodes >= 0], nodes[nodes >= 0])
        for block, (keys, nodes) in zip((left, right), heaps, strict=True)
    ]


def _offers_to_rows(closeness: Closeness, left: Block, right: Block, _: Floats, pieces: Any) -> list[Offers]:
    """A node that is in both blocks is not its own neighbour."""
    apart = (pairs.take(left.nodes[pairs.source] != right.nodes[pairs.target]) for pairs in pieces)
    return [(left.nodes[p.source], closeness.measure(left, right, p), right.nodes[p.target]) for p in apart]


def _only(blocks: Blocks, wanted: Mask) -> list[Block]:
    """The wanted nodes, in blocks of about the same size as before."""
    places, size = np.flatnonzero(wanted[nodes_in(blocks)]), max(len(block.nodes) for block in blocks)
    return [Block.join(rows_at(blocks, places[top : top + size])) for top in range(0, len(places), size)]


def nearest(
    blocks: Blocks,
    k: int,
    n_nodes: int,
    workers: Workers,
    *,
    others: Blocks | None = None,
    floor: float = 0.0,
    closeness: Closeness | None = None,
    wanted: Mask | None = None,
) -> tuple[Array, Array]:
    """The `k` nearest neighbours of each node, or of the `wanted` ones, nearest first, and their closeness.

    Pairs under `floor` are ignored; where too few are left, the neighbour is -1, at minus infinity.
    """
    closeness, label = closeness or Closeness(), "Finding neighbours"
    keys, nodes = _empty_heaps(n_nodes, k)
    bars = np.full(n_nodes, floor, float)  # what a pair must reach to matter to each node

    def keep(found: list[Offers]) -> None:
        for offers in found:
            _push(keys, nodes, *offers)
            changed = offers[0][np.diff(offers[0], prepend=-1) != 0]  # a node's offers come together
            bars[changed] = np.maximum(closeness.least_size(keys[changed, 0]), floor)

    def arguments(first: Loadable, second: Loadable) -> tuple[object, ...]:
        return [bars[first.nodes], bars[second.nodes]], k, closeness

    if wanted is None and not (gpu := gpu_scan(blocks, others, workers, floor, k)):
        for *_, found in map_couples(workers, _best_offers, blocks, others, arguments, label):
            keep(found)
    else:  # each end of a pair has its turn as the row
        job = Job(label, bars.take, partial(_offers_to_rows, closeness), keep)
        for rows, columns in [(blocks, blocks)] if others is None else [(blocks, others), (others, blocks)]:
            if wanted is not None:
                rows = _only(rows, wanted)
                gpu = gpu_scan(rows, columns, workers, floor, k)
            (gpu or cpu_scan)(workers, rows, columns, job)
    order = np.lexsort((nodes, -keys))
    return np.take_along_axis(nodes, order, 1), np.take_along_axis(keys, order, 1)
