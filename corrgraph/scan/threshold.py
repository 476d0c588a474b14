"""The pairs above a threshold: all of them, or only how many."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from corrgraph._base import Array
from corrgraph.scan.blocks import Block, Loadable, Pairs, couples, load_couple
from corrgraph.scan.exact import scan_blocks
from corrgraph.scan.workers import Workers

# Takes pairs by their positions in two blocks. Returns those to keep, and a count to report.
Judge = Callable[[Block, Block, Pairs], tuple[Pairs, int]]


class TooManyPairs(Exception):
    """More pairs passed than were allowed."""


class Found(NamedTuple):
    """The result of `pairs_above`."""

    pairs: Pairs
    threshold: float  # higher than was asked, if the pairs had to be cut down
    rejected: int  # the sum of the judge's counts


@dataclass
class _Bar:
    """A threshold that rises while tasks wait their turn."""

    value: float


def _block_pairs(
    first: Loadable, second: Loadable | None, bar: _Bar, judge: Judge | None
) -> tuple[list[Pairs], int]:
    left, right = load_couple(first, second)
    pieces, rejected = [], 0
    for pairs in scan_blocks(left, right, np.full(len(left.nodes), bar.value), upper=second is None):
        if judge is not None:
            pairs, count = judge(left, right, pairs)
            rejected += count
        source, target = left.nodes.take(pairs.source), right.nodes.take(pairs.target)
        pieces.append(replace(pairs, source=np.minimum(source, target), target=np.maximum(source, target)))
    return pieces, rejected


def _cut_down(pieces: list[Pairs], most: int) -> float:
    """Keep the strongest pairs, at most `most` of them, and return the threshold that does so."""
    sizes = np.concatenate([piece.correlation for piece in pieces])
    np.abs(sizes, out=sizes).partition(len(sizes) - most - 1)
    threshold = float(np.nextafter(sizes[len(sizes) - most - 1], 2))
    for k, piece in enumerate(pieces):
        pieces[k] = piece.take(np.abs(piece.correlation) >= threshold)
    return threshold


def pairs_above(
    blocks: Sequence[Loadable],
    threshold: float,
    workers: Workers,
    *,
    others: Sequence[Loadable] | None = None,
    judge: Judge | None = None,
    most: int | None = None,
    refuse: bool = False,
) -> Found:
    """Find the pairs within `blocks`, or between them and `others`, whose size reaches `threshold`.

    Past `most` pairs the threshold rises until they fit or, with `refuse`, `TooManyPairs` is raised.
    """
    bar = _Bar(threshold)
    tasks = [(*couple, bar, judge) for couple in couples(blocks, others)]
    pieces: list[Pairs] = []
    count = rejected = 0
    for new, dropped in workers.map(_block_pairs, tasks, "Scanning"):
        if bar.value > threshold:
            new = [piece.take(np.abs(piece.correlation) >= bar.value) for piece in new]
        pieces += new
        count, rejected = count + sum(map(len, new)), rejected + dropped
        if most is not None and count > most and refuse:
            raise TooManyPairs
        if most is not None and count > 1.25 * most:
            bar.value = _cut_down(pieces, most)
            count = sum(map(len, pieces))
    if most is not None and count > most:
        bar.value = _cut_down(pieces, most)
    return Found(Pairs.join(pieces), bar.value, rejected)


def _block_counts(
    first: Loadable, second: Loadable | None, threshold: float, judge: Judge | None
) -> list[Array]:
    left, right = load_couple(first, second)
    counts = [np.zeros(len(block.nodes), np.int64) for block in (left, right)]
    for pairs in scan_blocks(left, right, np.full(len(left.nodes), threshold), upper=second is None):
        kept = pairs if judge is None else judge(left, right, pairs)[0]
        for count, ends in zip(counts, (kept.source, kept.target), strict=True):
            count += np.bincount(ends, minlength=len(count))
    return counts


def count_above(
    blocks: Sequence[Loadable],
    threshold: float,
    n_nodes: int,
    workers: Workers,
    *,
    others: Sequence[Loadable] | None = None,
    judge: Judge | None = None,
) -> Array:
    """Each node's number of the pairs that `pairs_above` would find, without storing them."""
    order, totals = couples(blocks, others), np.zeros(n_nodes, np.int64)
    results = workers.map(_block_counts, [(*couple, threshold, judge) for couple in order], "Counting")
    for (first, second), counts in zip(order, results, strict=True):
        totals[first.nodes] += counts[0]
        totals[(second or first).nodes] += counts[1]
    return totals
