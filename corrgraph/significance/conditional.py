"""The test of a pair given the neighbours of one of its ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from corrgraph._base import Array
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
# A go-between is more strongly correlated with the owner than the pair is, but chance can put it just
# short of significance. So a neighbour also counts if its log p-value is within this of the pair's.
NEARLY_AS_STRONG = 8.0
# Many weak go-betweens add up to a strong echo, so they count if they pass a joint test at this level.
# It is strict because they were chosen for being correlated, and a hub's leaves would hide each other.
ADDS_MORE = 1e-4


def cost_of_given(blocks: Sequence[Loadable], guards: Guards | None) -> float:
    """The rows that conditioning on one variable uses up: one, or up to a group's worth if rows are alike."""
    if guards is None or guards.bands is None:
        return 1.0
    profile = max(blocks, key=lambda block: len(block.nodes)).load().notes.bands.mean(0)
    inflation, group_size = max(float(profile @ profile), 1.0), np.bincount(guards.groups).mean()
    # Regression takes more than its share from between the groups: in simulations, about twice the excess.
    return max(min(2 * inflation - 1, group_size), inflation)


@dataclass(frozen=True, eq=False)
class Scores:
    """Both sets of scores of some variables, by row rather than by block."""

    row: Array  # of each node, or -1; a last entry of -1 keeps the padding of a list of neighbours
    units: Array
    present: Array | None
    guarded: Array | None
    misfit: Array

    @classmethod
    def gather(cls, blocks: Sequence[Loadable], wanted: Array, n_samples: int) -> "Scores":
        """The scores of the nodes that are True in `wanted`."""
        row = np.append(np.where(wanted, np.cumsum(wanted) - 1, -1), -1).astype(np.int32)
        shape = (int(wanted.sum()), n_samples)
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


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Nearest neighbours, strongest first. A pair's *owner* is its end with fewer significant ones."""

    lists: Array  # padded with -1
    closeness: Array  # minus the log p-values of the marginal correlations
    significant: float  # the closeness from which a neighbour is always conditioned on
    plausible: float  # the closeness below which it never is

    @cached_property
    def n_significant(self) -> Array:
        return (self.closeness >= self.significant).sum(1)

    @cached_property
    def _rank(self) -> Array:
        # Of two full lists, the one that ends on a weaker neighbour is likely to be the shorter.
        # Other ties go by strength, so that the order of the columns has no say.
        closeness = np.where(self.closeness >= self.plausible, self.closeness, 0)
        return np.argsort(np.lexsort((closeness.sum(1), closeness[:, -1], self.n_significant)))

    def candidates(self, log_level: float) -> Array:
        """Which places in the lists hold a pair of the list's own node that reaches this level."""
        owned = (self.lists >= 0) & (self._rank[:, None] < self._rank[self.lists])
        return owned & (self.closeness >= -log_level)

    def pairs(self, places: Array) -> Pairs:
        """The pairs at these places, from owner to other end, with their marginal evidence alone."""
        owner = np.nonzero(places)[0].astype(np.int32)
        return Pairs(owner, self.lists[places], np.zeros(len(owner)), evidence=-self.closeness[places])

    def reaching(self, nodes: Array, closeness: Array | float) -> Array:
        """The lists of these nodes, cut where they fall below `closeness` or stop being plausible."""
        bars = np.reshape(np.maximum(closeness, self.plausible), (-1, 1))
        return np.where(self.closeness[nodes] >= bars, self.lists[nodes], -1)

    def others(self, pairs: Pairs, closeness: Array | float) -> Array:
        """Each owner's neighbours that reach `closeness`, but for the pair's other end."""
        lists = self.reaching(pairs.source, closeness)
        return np.where(lists == pairs.target[:, None], -1, lists)

    def of_both(self, pairs: Pairs) -> Array:
        """The neighbours of both ends of each pair, taken in turn, and no more than one list holds."""
        width = self.lists.shape[1]
        sides = [self.reaching(end, self.plausible) for end in (pairs.source, pairs.target)]
        both = np.stack(sides, axis=2).reshape(len(pairs), 2 * width)
        order = np.argsort(both, axis=1, kind="stable")
        repeated = np.diff(np.take_along_axis(both, order, 1), axis=1, prepend=-1) == 0
        np.put_along_axis(repeated, order, repeated.copy(), 1)
        both[repeated | (both == pairs.source[:, None]) | (both == pairs.target[:, None])] = -1
        both[np.cumsum(both >= 0, axis=1) > width] = -1
        return both


@dataclass(frozen=True, eq=False)
class ConditionalTest:
    """Tests pairs, whose sources are their owners, as `test` would test the two residuals."""

    scores: Scores
    neighbours: Neighbours
    test: PairTest
    guards: Guards | None
    cost: float  # see `cost_of_given`
    workers: Workers

    @property
    def _steadiest(self) -> tuple[Array, float]:
        """The guarded scores if there are any, else the reported ones, and the samples' worth they lack."""
        if self.scores.guarded is None or self.test.guard_lost is None:
            return self.scores.units, self.test.lost
        return self.scores.guarded, self.test.guard_lost

    def sieve(self, places: Array, threshold: float) -> Array:
        """Quickly drop the candidates that are clearly short of the test's level, or of `threshold`."""
        scores, test, lists = self.scores, self.test, self.neighbours.lists
        units, bars, counts = scores.units, np.full(len(lists), threshold / 2), self.neighbours.n_significant
        if test.log_level is not None:
            units, lost = self._steadiest
            needed = tail_threshold(test.log_level, test.n_samples - lost - np.arange(-1, lists.shape[1]))
            bars = needed[counts] * (MARGIN if scores.present is None else MARGIN_WITH_GAPS)

        def sift(owners: Array) -> Array:
            sizes = rough_partials(units, scores.row[owners], scores.row[lists[owners]], counts[owners])
            return sizes >= bars[owners, None]

        owners, places = np.flatnonzero(places.any(1)), places.copy()
        tasks = [(owners[start : start + OWNERS],) for start in range(0, len(owners), OWNERS)]
        places[owners] &= np.vstack(list(self.workers.map(sift, tasks, "Conditioning", local=True)))
        return places

    def pieces(self, pairs: Pairs) -> list[tuple[Pairs]]:
        """The pairs as tasks."""
        step = max(PIECE // self.test.n_samples, 1)
        return [(pairs.take(slice(start, start + step)),) for start in range(0, len(pairs), step)]

    def judge(self, pairs: Pairs) -> Pairs:
        """The pairs that pass, with the largest of their log p-values as evidence.

        Each is tested alone, given its owner's significant neighbours, given those nearly as strong as
        itself too, and given all the plausible ones if together they explain more of the owner.
        """
        neighbours, present, row = self.neighbours, self.scores.present, self.scores.row
        if present is not None:
            unshared = ~(present[row[pairs.source]] & present[row[pairs.target]])
            pairs = replace(pairs, unshared=unshared.sum(1, dtype=np.int32))
        assert pairs.evidence is not None
        level, evidence = self.test.log_level or 0, pairs.evidence.copy()
        nearly = np.minimum(-evidence - NEARLY_AS_STRONG, neighbours.significant)
        significant, close, plausible = (
            neighbours.others(pairs, closeness) for closeness in (neighbours.significant, nearly, 0)
        )

        def test(given: Array, due: Array) -> None:
            if len(at := np.flatnonzero(due & (evidence <= level))):
                evidence[at] = np.maximum(evidence[at], self._given(pairs.take(at), given[at], level))

        test(significant, np.ones(len(pairs), bool))
        test(significant[:, :0], np.any(significant >= 0, axis=1))
        test(close, (close != significant).any(1))
        due = (plausible != close).any(1) & (evidence <= level)
        due[due] = self._adds_more(pairs.take(due), plausible[due], close[due])
        test(plausible, due)
        return replace(pairs, evidence=evidence).take(evidence <= level)

    def _adds_more(self, pairs: Pairs, many: Array, few: Array) -> Array:
        """The F-test of whether `many` explain more of each owner than `few`, both beside the other end."""
        scores, owner = self.scores, self.scores.row[pairs.source]
        units, lost = self._steadiest
        wide, narrow = (
            residuals(units, scores.present, owner, owner, scores.row[np.column_stack([pairs.target, given])])
            for given in (many, few)
        )
        unexplained = np.minimum(np.einsum("ij,ij->i", wide.first, narrow.first) ** 2, 1)
        freedom = self.test.shared(pairs) - lost - 1 - wide.n_given
        return special.betainc(freedom / 2, (wide.n_given - narrow.n_given) / 2, unexplained) < ADDS_MORE

    def _given(self, pairs: Pairs, given: Array, level: float) -> Array:
        """Log p-values given these nodes. Those above `level` are lower bounds."""
        scores, test = self.scores, self.test
        members = scores.row[pairs.target], scores.row[pairs.source], scores.row[given]
        left = residuals(scores.units, scores.present, *members)
        sizes = np.minimum(np.abs(left.correlation), ALMOST_ONE)
        evidence = log_tail(sizes, test.shared(pairs) - test.lost - left.n_given)
        if self.guards is not None and len(alive := np.flatnonzero(evidence <= level)):
            guarded = self._guarded(pairs.take(alive), *(rows[alive] for rows in members))
            evidence[alive] = np.maximum(evidence[alive], guarded)
        return evidence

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
            test = replace(self.test, guard_lost=lost + count * self.cost, log_level=None)
            evidence[alike] = test(blocks[0], blocks[1], side_by_side.take(alike))[0].evidence
        return evidence

    def correlations(self, pairs: Pairs, given: Array) -> Array:
        """The pairs' partial correlations given these nodes, on the reported scores."""
        scores = self.scores
        members = scores.row[pairs.target], scores.row[pairs.source], scores.row[given]
        return residuals(scores.units, scores.present, *members).correlation
