"""The test of a pair given the neighbours of one of its ends."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from corrgraph._adjust.adjustment import Adjustment
from corrgraph._base import Array, Floats, Indices
from corrgraph._inference.pairs import PairTest
from corrgraph._scan import Block, Pairs
from corrgraph._stages.prepared import Gathered
from corrgraph._tail import tail_threshold
from corrgraph._workers import Workers
from corrgraph.screens.partial.residuals import Residuals, residuals, rough_partials

OWNERS = 512  # variables to a task of the sieve
# The share of the needed size that a rough partial correlation must reach, without gaps and with them.
MARGIN, MARGIN_WITH_GAPS = 0.95, 0.7
# A go-between is more strongly correlated with the owner than the pair is, but chance can put it just
# short of significance. So a neighbour also counts if its log p-value is within this of the pair's.
NEARLY_AS_STRONG = 8.0
# Many weak go-betweens add up to a strong echo, so they count if they pass a joint test at this level.
# It is strict because they were chosen for being correlated, and a hub's leaves would hide each other.
ADDS_MORE = 1e-4
FOLLOWS = 1.96  # the z-score that a true leaf reaches one time in forty


@dataclass(frozen=True, eq=False)
class Neighbours:
    """Nearest neighbours, strongest first. A pair's *owner* is its end with fewer significant ones."""

    lists: Indices  # padded with -1
    surprisal: Floats  # minus the log p-values of the marginal correlations
    significant: float  # the surprisal from which a neighbour is always conditioned on
    plausible: float  # the surprisal below which it never is

    @cached_property
    def n_significant(self) -> Array:
        return (self.surprisal >= self.significant).sum(1)

    @cached_property
    def standing(self) -> Array:
        """A rank for each node. A pair is tested given the neighbours of its end with the lower rank."""
        # Of two full lists, the one that ends on a weaker neighbour is likely to be the shorter.
        # Other ties go by strength, so that the order of the columns has no say.
        surprisal = np.where(self.surprisal >= self.plausible, self.surprisal, 0)
        return np.argsort(np.lexsort((surprisal.sum(1), surprisal[:, -1], self.n_significant)))

    def candidates(self, log_level: float) -> Array:
        """Which places in the lists hold a pair of the list's own node that reaches this level."""
        owned = (self.lists >= 0) & (self.standing[:, None] < self.standing[self.lists])
        return owned & (self.surprisal >= -log_level)

    def pairs(self, places: Indices) -> Pairs:
        """The pairs at these places, from owner to other end, with their marginal log p-values alone."""
        owner = np.nonzero(places)[0].astype(np.int32)
        return Pairs(owner, self.lists[places], np.zeros(len(owner)), log_pvalue=-self.surprisal[places])

    def reaching(self, nodes: Indices, surprisal: Floats | float) -> Array:
        """The lists of these nodes, cut where they fall below `surprisal` or stop being plausible."""
        bars = np.reshape(np.maximum(surprisal, self.plausible), (-1, 1))
        return np.where(self.surprisal[nodes] >= bars, self.lists[nodes], -1)

    def others(self, pairs: Pairs, surprisal: Floats | float) -> Array:
        """Each owner's neighbours that reach `surprisal`, but for the pair's other end."""
        lists = self.reaching(pairs.source, surprisal)
        return np.where(lists == pairs.target[:, None], -1, lists)

    def of_both(self, pairs: Pairs) -> Array:
        """The neighbours of both ends of each pair, taken in turn, and no more than one list holds."""
        width = self.lists.shape[1]
        lists = [self.reaching(end, self.plausible) for end in (pairs.source, pairs.target)]
        both = np.stack(lists, axis=2).reshape(len(pairs), 2 * width)
        order = np.argsort(both, axis=1, kind="stable")
        repeated = np.diff(np.take_along_axis(both, order, 1), axis=1, prepend=-1) == 0
        np.put_along_axis(repeated, order, repeated.copy(), 1)
        both[repeated | (both == pairs.source[:, None]) | (both == pairs.target[:, None])] = -1
        both[np.cumsum(both >= 0, axis=1) > width] = -1
        return both


@dataclass(frozen=True, eq=False)
class ConditionalTest:
    """Tests pairs, whose sources are their owners, as `test` would test the two residuals."""

    scores: Gathered
    neighbours: Neighbours
    test: PairTest
    adjustment: Adjustment | None  # gives residuals their null terms
    cost: float  # the degrees of freedom that each given variable uses
    workers: Workers

    def sieve(self, places: Indices, threshold: float) -> Array:
        """Quickly drop the candidates that are clearly short of the test's level, or of `threshold`."""
        scores, test, lists = self.scores, self.test, self.neighbours.lists
        units, bars, counts = scores.units, np.full(len(lists), threshold / 2), self.neighbours.n_significant
        if test.log_level is not None:
            units, left = scores.tested, test.n_samples - test.tested_dof_used
            needed = tail_threshold(test.log_level, left - np.arange(-1, lists.shape[1]))
            bars = needed[counts] * (MARGIN if scores.present is None else MARGIN_WITH_GAPS)

        def sift(owners: Indices) -> Array:
            sizes = rough_partials(units, scores.row[owners], scores.row[lists[owners]], counts[owners])
            return sizes >= bars[owners, None]

        owners, places = np.flatnonzero(places.any(1)), places.copy()
        tasks = [owners[start : start + OWNERS] for start in range(0, len(owners), OWNERS)]
        places[owners] &= np.vstack(self.workers.each(sift, tasks, "Conditioning"))
        return places

    def judge(self, pairs: Pairs) -> Pairs:
        """The pairs that pass, with the largest of their log p-values and the tested sign.

        Each is tested alone, given its owner's significant neighbours, given those nearly as strong as
        itself too, and given all the plausible ones if together they explain more of the owner.
        """
        neighbours, present, row = self.neighbours, self.scores.present, self.scores.row
        if present is not None:
            unshared = ~(present[row[pairs.source]] & present[row[pairs.target]])
            pairs = replace(pairs, unshared=unshared.sum(1, dtype=np.int32))
        assert pairs.log_pvalue is not None
        level, log_pvalues = self.test.log_level or 0, pairs.log_pvalue.copy()
        significant, plausible = neighbours.others(pairs, neighbours.significant), neighbours.others(pairs, 0)
        close = neighbours.others(pairs, np.minimum(-log_pvalues - NEARLY_AS_STRONG, neighbours.significant))

        def test(given: Indices, due: Array) -> Array:
            correlations = np.zeros(len(pairs))
            if len(at := np.flatnonzero(due & (log_pvalues <= level))):
                correlations[at], logs = self._given(pairs.take(at), given[at], level)
                log_pvalues[at] = np.maximum(log_pvalues[at], logs)
            return correlations

        pairs = replace(pairs, correlation=test(significant, np.ones(len(pairs), bool)))
        test(significant[:, :0], np.any(significant >= 0, axis=1))
        test(close, (close != significant).any(1))
        due = (plausible != close).any(1) & (log_pvalues <= level)
        due[due] = self._adds_more(pairs.take(due), plausible[due], close[due])
        test(plausible, due)
        return replace(pairs, log_pvalue=log_pvalues).take(log_pvalues <= level)

    def follow_leaves(self, pairs: Pairs) -> Array:
        """Whether each owner follows the sum of the other end's neighbours given that end. No leaf does."""
        units, row, follows = self.scores.tested, self.scores.row, np.zeros(len(pairs), bool)
        lists = self.neighbours.reaching(pairs.target, self.neighbours.significant)
        for k, (owner, hub, leaves) in enumerate(zip(pairs.source, pairs.target, lists, strict=True)):
            x, y = units[row[owner]], units[row[hub]]
            others = units[row[leaves[(leaves >= 0) & (leaves != owner)]]]
            total = np.sign(others @ y) @ others
            rest, beyond = np.sign(x @ y) * (x - (x @ y) * y), total - (total @ y) * y
            error = np.sqrt((rest @ rest) * (beyond @ beyond) * self.cost / self.test.n_samples)
            follows[k] = rest @ beyond > FOLLOWS * error
        return follows

    def _adds_more(self, pairs: Pairs, many: Array, few: Array) -> Array:
        """The F-test of whether `many` explain more of each owner than `few`, both beside the other end."""
        scores, owner = self.scores, self.scores.row[pairs.source]
        sets = [scores.row[np.column_stack([pairs.target, given])] for given in (many, few)]
        wide, narrow = (residuals(scores.tested, scores.present, owner, owner, given) for given in sets)
        unexplained = np.minimum(np.einsum("ij,ij->i", wide.first, narrow.first) ** 2, 1)
        freedom = self.test.shared(pairs) - self.test.tested_dof_used - 1 - wide.n_given
        return special.betainc(freedom / 2, (wide.n_given - narrow.n_given) / 2, unexplained) < ADDS_MORE

    def _given(self, pairs: Pairs, given: Indices, level: float) -> tuple[Array, Array]:
        """Correlations and log p-values given these nodes. A p-value above `level` is only a lower bound."""
        scores, test = self.scores, self.test
        members = scores.row[pairs.target], scores.row[pairs.source], scores.row[given]
        left = residuals(scores.units, scores.present, *members)
        correlations, shared = left.correlation, test.shared(pairs)
        log_pvalues = test.log_tails(correlations, shared - left.n_given)
        if test.guarded is None or not len(alive := np.flatnonzero(log_pvalues <= level)):
            return correlations, log_pvalues
        assert scores.null_terms is not None and self.adjustment is not None
        first, second, given = (rows[alive] for rows in members)
        if test.separate:
            left = residuals(scores.tested, scores.present, first, second, given)
        else:
            left = Residuals(*(values[alive] for values in left))
        places, blocks = np.arange(len(alive)), []
        for units, rows in ((left.first, first), (left.second, second)):
            present = None if scores.present is None else scores.present[rows]
            null_terms = self.adjustment.null_terms(units, present, scores.null_terms.take(rows))
            blocks.append(Block(places, units, present, null_terms))
        tested = replace(pairs.take(alive), source=places, target=places, correlation=left.correlation)
        guarded = test.guarded.log_pvalues(
            blocks[0], blocks[1], tested, shared[alive], 0, left.n_given * self.cost, test.min_correlation
        )
        agree = tested.correlation * correlations[alive] > 0
        log_pvalues[alive] = np.maximum(log_pvalues[alive], guarded * agree)
        return correlations, log_pvalues

    def correlations(self, pairs: Pairs, given: Indices) -> Floats:
        """The pairs' partial correlations given these nodes, on the reported scores."""
        scores = self.scores
        members = scores.row[pairs.target], scores.row[pairs.source], scores.row[given]
        return residuals(scores.units, scores.present, *members).correlation
