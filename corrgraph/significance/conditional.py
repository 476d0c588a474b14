"""The test of a pair given the neighbours of one of its ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corrgraph._base import Array, compiled
from corrgraph._tail import log_tail, tail_threshold
from corrgraph.scan import Block, Loadable, Pairs, Workers
from corrgraph.scan.blas import BlasEngine
from corrgraph.scores.guarded import Guards
from corrgraph.scores.residuals import residuals, rough_partials
from corrgraph.significance.pairs import ALMOST_ONE, PairTest

OWNERS = 512  # variables to a task of the sieve
PIECE = 500_000  # residual values to a task of the test
# The share of the needed size that a rough partial correlation must reach, without gaps and with them.
MARGIN, MARGIN_WITH_GAPS = 0.95, 0.7


@dataclass(frozen=True, eq=False)
class Scores:
    """Both sets of scores of some variables, by row rather than by block."""

    row: Array  # of each node; its last entry, -1, keeps the padding of a list of neighbours
    units: Array
    present: Array | None
    guarded: Array | None
    misfit: Array

    @classmethod
    def gather(cls, blocks: Sequence[Loadable], wanted: Array, n_samples: int) -> "Scores":
        """The scores of the nodes that are True in `wanted`."""
        row, shape = np.append(np.cumsum(wanted) - 1, -1).astype(np.int32), (int(wanted.sum()), n_samples)
        units, misfit, present, guarded = np.empty(shape), np.zeros(shape[0], np.float32), None, None
        for source in blocks:
            if not (chosen := wanted[source.nodes]).any():
                continue
            block, rows = source.load(), row[source.nodes[chosen]]
            units[rows] = block.units[chosen]
            if block.present is not None:
                present = np.ones(shape, bool) if present is None else present
                present[rows] = block.present[chosen]
            if block.notes is not None:
                guarded = np.empty(shape, np.float32) if guarded is None else guarded
                guarded[rows], misfit[rows] = block.notes.units[chosen], block.notes.misfit[chosen]
        return cls(row, units, present, guarded, misfit)


@compiled
def _by_owner(source: Array, target: Array, rank: Array) -> tuple[Array, Array]:
    """Sort pairs by their end of lower rank. Return the order, and where each node's pairs start in it."""
    starts, order = np.zeros(len(rank) + 2, np.int64), np.empty(len(source), np.uint32)
    for c in range(len(source)):
        starts[2 + (source[c] if rank[source[c]] < rank[target[c]] else target[c])] += 1
    for node in range(len(rank)):
        starts[node + 2] += starts[node + 1]
    for c in range(len(source)):
        owner = source[c] if rank[source[c]] < rank[target[c]] else target[c]
        order[starts[owner + 1]] = c
        starts[owner + 1] += 1
    return order, starts[:-1]


@compiled
def _sift(units: Array, members: Array, counts: Array, bars: Array, starts: Array, partners: Array) -> Array:
    passed = np.empty(len(partners), np.bool_)
    for k in range(len(members)):
        if starts[k] < starts[k + 1]:
            sizes = rough_partials(units, members[k, : counts[k]], partners[starts[k] : starts[k + 1]])
            for c in range(len(sizes)):
                passed[starts[k] + c] = not sizes[c] < bars[k]
    return passed


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Each node's significant neighbours, strongest first and padded with -1."""

    lists: Array
    rank: Array  # lower for nodes with fewer neighbours; a pair's *owner* is its end of lower rank

    @classmethod
    def of(cls, lists: Array, closeness: Array) -> "Neighbours":
        # Of two full lists, the one that ends on a weaker neighbour is likely to be the shorter.
        return cls(lists, np.argsort(np.lexsort((closeness[:, -1], (lists >= 0).sum(1)))))

    def ends(self, pairs: Pairs) -> tuple[Array, Array]:
        """Each pair's owner and its other end."""
        first = self.rank[pairs.source] < self.rank[pairs.target]
        return np.where(first, pairs.source, pairs.target), np.where(first, pairs.target, pairs.source)

    def of_both(self, pairs: Pairs) -> Array:
        """The neighbours of both ends of each pair, taken in turn, and no more than one list holds."""
        both = np.stack([self.lists[end] for end in self.ends(pairs)], axis=2).reshape(len(pairs), -1)
        order = np.argsort(both, axis=1, kind="stable")
        repeated = np.diff(np.take_along_axis(both, order, 1), axis=1, prepend=-1) == 0
        np.put_along_axis(repeated, order, repeated.copy(), 1)
        both[repeated | (both == pairs.source[:, None]) | (both == pairs.target[:, None])] = -1
        both[np.cumsum(both >= 0, axis=1) > self.lists.shape[1]] = -1
        return both


@dataclass(frozen=True, eq=False)
class ConditionalTest:
    """Tests pairs given their owner's neighbours, as `test` would test the two residuals."""

    scores: Scores
    neighbours: Neighbours
    test: PairTest
    guards: Guards | None
    workers: Workers

    def sieve(self, pairs: Pairs, threshold: float) -> Pairs:
        """Quickly drop the pairs that are clearly short of the test's level or, if it has none, `threshold`."""
        scores, test, lists = self.scores, self.test, self.neighbours.lists
        units, lost, counts = scores.units, test.lost, (lists >= 0).sum(1)
        bars = np.full(len(lists), threshold / 2)
        if test.log_level is not None:
            if scores.guarded is not None and test.guard_lost is not None:
                units, lost = scores.guarded, test.guard_lost
            needed = tail_threshold(test.log_level, test.n_samples - lost - np.arange(-1, lists.shape[1]))
            bars = needed[counts] * (MARGIN if scores.present is None else MARGIN_WITH_GAPS)
        units = units.astype(np.float32, copy=False)
        order, starts = _by_owner(pairs.source, pairs.target, self.neighbours.rank)

        def sift(owners: Array) -> Array:
            bounds = starts[owners[0] : owners[-1] + 2]
            chosen = order[bounds[0] : bounds[-1]]
            partners = pairs.source[chosen] + pairs.target[chosen] - np.repeat(owners, np.diff(bounds))
            members = scores.row[np.column_stack([owners, lists[owners]])]
            return chosen[
                _sift(
                    units, members, counts[owners] + 1, bars[owners], bounds - bounds[0], scores.row[partners]
                )
            ]

        tasks = [(owners,) for owners in np.array_split(np.arange(len(lists)), -(-len(lists) // OWNERS))]
        return pairs.take(np.concatenate(list(self.workers.map(sift, tasks, "Conditioning", local=True))))

    def pieces(self, pairs: Pairs) -> list[tuple[Pairs]]:
        """The pairs as tasks."""
        step = max(PIECE // self.test.n_samples, 1)
        return [(pairs.take(slice(start, start + step)),) for start in range(0, len(pairs), step)]

    def judge(self, pairs: Pairs) -> Pairs:
        """Those of these marginally judged pairs that pass, with their largest log p-value as evidence."""
        scores, test, (owner, other) = self.scores, self.test, self.neighbours.ends(pairs)
        members = scores.row[other], scores.row[owner], scores.row[self.neighbours.lists[owner]]
        level = 0 if test.log_level is None else test.log_level
        left = residuals(scores.units, scores.present, *members)
        sizes = np.minimum(np.abs(left.correlation), ALMOST_ONE)
        evidence = np.maximum(
            log_tail(sizes, test.shared(pairs) - test.lost - left.n_given), test.log_pvalues(pairs)
        )
        if self.guards is not None and len(alive := np.flatnonzero(evidence <= level)):
            guarded = self._guarded(pairs.take(alive), *(rows[alive] for rows in members))
            evidence[alive] = np.maximum(evidence[alive], guarded)
        return replace(pairs, evidence=evidence).take(evidence <= level)

    def _guarded(self, pairs: Pairs, first: Array, second: Array, given: Array) -> Array:
        scores, guards, lost = self.scores, self.guards, self.test.guard_lost
        assert scores.guarded is not None and guards is not None and lost is not None
        left, places = residuals(scores.guarded, scores.present, first, second, given), np.arange(len(pairs))
        blocks = [
            Block.of(
                places,
                units,
                BlasEngine(),
                None if scores.present is None else scores.present[rows],
                guards.derived(units, scores.misfit[rows]),
            )
            for units, rows in ((left.first, first), (left.second, second))
        ]
        side_by_side, evidence = replace(pairs, source=places, target=places), np.empty(len(pairs))
        for count in np.unique(left.n_given):
            alike = left.n_given == count
            test = replace(self.test, guard_lost=lost + count, log_level=None)
            evidence[alike] = test(blocks[0], blocks[1], side_by_side.take(alike))[0].evidence
        return evidence

    def report(self, pairs: Pairs) -> Pairs:
        """The pairs with their partial correlations given the nearest neighbours of both ends."""
        scores, (owner, other) = self.scores, self.neighbours.ends(pairs)
        members = scores.row[other], scores.row[owner], scores.row[self.neighbours.of_both(pairs)]
        return replace(pairs, correlation=residuals(scores.units, scores.present, *members).correlation)


@dataclass(frozen=True)
class Judged:
    """The test of a graph whose pairs carry their whole log p-value as evidence."""

    n_samples: int

    def shared(self, pairs: Pairs) -> Array:
        return PairTest(self.n_samples).shared(pairs)

    def log_pvalues(self, pairs: Pairs) -> Array:
        return np.zeros(len(pairs)) if pairs.evidence is None else pairs.evidence
