"""The pairs above a threshold: all of them, or only how many."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from corrgraph._base import Array, Floats, Indices
from corrgraph._scan.blocks import Block, Blocks, Job, Loadable, Pairs
from corrgraph._scan.couples import map_couples
from corrgraph._scan.exact import scan_blocks
from corrgraph._scan.gpu.choice import gpu_scan
from corrgraph._workers import Workers

ROOM = 1.5  # times the expected number of pairs; room that is never written takes no memory

# Takes pairs by their positions in two blocks. Returns those to keep, and any note for the caller.
Judge = Callable[[Block, Block, Pairs], tuple[Pairs, Any]]


class TooManyPairs(Exception):
    """More pairs passed than were allowed."""


class Found(NamedTuple):
    """The result of `pairs_above`."""

    pairs: Pairs
    threshold: float  # higher than was asked, if the pairs had to be cut down
    notes: list[Any]  # the judge's


@dataclass
class Strongest:
    """A collection of pairs whose threshold rises so that at most `most` of them remain."""

    threshold: float
    most: float
    refuse: bool  # to raise `TooManyPairs`, and not the threshold
    pieces: list[Pairs] = field(default_factory=list)
    count: int = 0
    notes: list[Any] = field(default_factory=list)  # the judge's
    reserve: int = 0  # so many pairs go straight to their last place, and are not held twice to be joined
    _room: Pairs | None = None

    def _store(self, pairs: Pairs) -> None:
        stop = self.count + len(pairs)
        if self._room is None and stop <= self.reserve:
            self._room = pairs.empty_like(self.reserve)
        if self._room is not None and self._room.put(self.count, pairs):
            self.pieces = [self._room.take(slice(stop))]
        else:
            self.pieces.append(pairs)
            self.reserve, self._room = 0, None
        self.count = stop

    def add(self, pairs: Pairs, note: Any = None) -> None:
        self.notes += [note] if note else []
        self._store(pairs)
        if self.count > self.most * (1 if self.refuse else 1.25):  # cutting down takes a pass over all
            self.fit()

    def merge(self, other: "Strongest") -> None:
        self.notes += other.notes
        if other.threshold > self.threshold:
            self._raise_to(other.threshold)
        for piece in other.pieces:
            self.add(piece if other.threshold == self.threshold else self._passing(piece))

    def _passing(self, pairs: Pairs) -> Pairs:
        return pairs.take(np.abs(pairs.correlation) >= self.threshold)

    def _raise_to(self, threshold: float) -> None:
        self.threshold, self.reserve, self._room = max(threshold, self.threshold), 0, None
        for k, piece in enumerate(self.pieces):
            self.pieces[k] = self._passing(piece)
        self.count = sum(map(len, self.pieces))

    def fit(self) -> None:
        """Cut the pairs down to `most`."""
        if self.count <= self.most:
            return
        if self.refuse:
            raise TooManyPairs
        sizes, first_out = np.concatenate([piece.correlation for piece in self.pieces]), -int(self.most) - 1
        np.abs(sizes, out=sizes).partition(first_out)
        self._raise_to(float(np.nextafter(sizes[first_out], 2)))


def _nodes_at(nodes: Indices, places: Indices) -> Indices:
    """Most blocks hold a range of nodes, and an addition is five times as quick as looking them up."""
    is_range = len(nodes) < len(places) and (np.diff(nodes) == 1).all()
    return places + nodes[0] if is_range else nodes.take(places)


def _judged(judge: Judge | None, left: Block, right: Block, pairs: Pairs) -> tuple[Pairs, Any]:
    """What the judge returns, with the pairs named by their nodes, the lower first."""
    pairs, note = (pairs, None) if judge is None else judge(left, right, pairs)
    source, target = _nodes_at(left.nodes, pairs.source), _nodes_at(right.nodes, pairs.target)
    if left.nodes.max() > right.nodes.min():
        source, target = np.minimum(source, target), np.maximum(source, target)
    return replace(pairs, source=source, target=target), note


def _scan_couple(left: Block, right: Block, work: Callable[..., Any], bars: Any, t_bar: float) -> Any:
    bars = np.full(len(left.nodes), bars, float)
    return work(left, right, bars, scan_blocks(left, right, bars, t_bar))


def cpu_scan(workers: Workers, blocks: Blocks, others: Blocks | None, job: Job) -> None:
    """Do the job for the pairs within `blocks`, or between them and `others`."""

    def arguments(first: Loadable, _: Loadable) -> tuple[object, ...]:
        return job.work, job.bars(first.nodes), job.t_bar

    for *_, result in map_couples(workers, _scan_couple, blocks, others, arguments, job.label):
        job.keep(result)


def _strongest(
    empty: Strongest, judge: Judge | None, left: Block, right: Block, bars: Floats, pieces: Iterable[Pairs]
) -> Strongest:
    found = replace(empty, pieces=[], notes=[])
    for pairs in pieces:
        found.add(*_judged(judge, left, right, pairs))
        if found.threshold > bars[0]:
            bars[:] = found.threshold
    return found


def pairs_above(
    blocks: Blocks,
    threshold: float,
    workers: Workers,
    *,
    others: Blocks | None = None,
    judge: Judge | None = None,
    most: float = np.inf,
    refuse: bool = False,
    t_bar: float = 0,
    expected: float = 0,
) -> Found:
    """Find the pairs within `blocks`, or between them and `others`, whose size reaches `threshold`.

    Past `most` pairs the threshold rises until they fit or, with `refuse`, `TooManyPairs` is raised.
    For `t_bar`, see `scan_blocks`. A guess of the `expected` number saves time and memory.
    """
    found = Strongest(threshold, most, refuse, reserve=int(ROOM * expected))
    work = partial(_strongest, Strongest(threshold, most, refuse), judge)
    job = Job("Scanning", lambda _: found.threshold, work, found.merge, t_bar)
    (gpu_scan(blocks, others, workers, threshold) or cpu_scan)(workers, blocks, others, job)
    found.fit()
    return Found(Pairs.join(found.pieces), found.threshold, found.notes)


def _degrees(judge: Judge | None, left: Block, right: Block, _: Floats, pieces: Iterable[Pairs]) -> list[Any]:
    judged = (_judged(judge, left, right, pairs)[0] for pairs in pieces)
    return [np.unique(np.r_[pairs.source, pairs.target], return_counts=True) for pairs in judged]


def count_above(
    blocks: Blocks,
    threshold: float,
    n_nodes: int,
    workers: Workers,
    *,
    others: Blocks | None = None,
    judge: Judge | None = None,
) -> Array:
    """Each node's number of the pairs that `pairs_above` would find, without storing them."""
    totals = np.zeros(n_nodes, np.int64)

    def keep(degrees: list[tuple[Indices, Indices]]) -> None:
        for nodes, counts in degrees:
            totals[nodes] += counts

    job = Job("Counting", lambda _: threshold, partial(_degrees, judge), keep)
    (gpu_scan(blocks, others, workers, threshold) or cpu_scan)(workers, blocks, others, job)
    return totals
