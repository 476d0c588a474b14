"""The test that some pair's correlation differs between two sets of samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._change.fisher_z import Changes, Condition, Contrast, common_concentration
from corrgraph._change.permutation import MaxTNull, Permutation
from corrgraph._scan import Workers, one_blas_thread
from corrgraph._scan.exact import pair_correlations
from corrgraph._scores.groups import Bands
from corrgraph._scores.lattice import ANGLES, Runs, first_lag_likelihoods, innovations
from corrgraph._scores.ranks import TIED, normal_scores
from corrgraph._scores.units import standardise

FEWEST_DRAWS = 19  # the fewest that give an exact test at 5%
MOST_DRAWS = 2000
BUDGET = 1e11  # multiplications for all draws together, unless the fewest take more
RANKING = 1000  # multiplications that take as long as ranking one value
FITTED = 1000  # variables at most, for a common filter
RANKED_AGAIN = 150  # samples; from here on, a draw of normal scores is near enough to normal scores
SHORTEST = 0.5  # a tied variable is not stretched by more than the inverse of this


class Samples(NamedTuple):
    """The variables on one condition's samples, with covariates and memory removed."""

    values: Array  # zero in the gaps
    present: Mask
    tie_loss: Floats  # see `normal_scores`
    dof_used: float = 0


def without_memory(before: Samples, after: Samples, groups: Indices) -> tuple[Samples, Samples]:
    """Centre and whiten each group's recording, by one filter that knows nothing of the conditions."""
    sizes = [side.values.shape[1] for side in (before, after)]
    runs = Runs(np.unique(2 * groups + np.repeat([0, 1], sizes), return_inverse=True)[1])
    values = np.hstack([before.values * np.sqrt(sizes[0]), after.values * np.sqrt(sizes[1])], dtype=float)
    present, none = np.hstack([before.present, after.present]), np.zeros((sum(sizes), 0))
    some = np.flatnonzero(values.any(1))[:: len(values) // FITTED + 1]
    angle = ANGLES[[first_lag_likelihoods(values[some], present[some], runs, none).sum(0).argmax()]]
    values = innovations(values, present, runs, none, np.sin(angle))
    return before._replace(values=values[:, : sizes[0]]), after._replace(values=values[:, sizes[0] :])


def _scores(values: Array, present: Mask, ranked: Array) -> tuple[Array, Array]:
    """Unit vectors, of normal scores for the rows that are `ranked`; and the tie_loss of those."""
    mask, tie_loss = None if present.all() else present, np.zeros(len(values))
    if ranked.all():
        return normal_scores(np.ascontiguousarray(values, float), mask)
    units = np.array(values, float, order="C")
    if ranked.any():
        units[ranked], tie_loss[ranked] = normal_scores(units[ranked], None if mask is None else mask[ranked])
    standardise(units, mask)
    return units, tie_loss


@dataclass(frozen=True, eq=False)
class ChangeTest:
    """Both conditions' scores side by side. Each was scored by itself, so means and variances are gone."""

    nodes: Indices  # the variables that vary in both conditions
    values: Array
    present: Mask
    tie_loss: Floats
    after: Array
    dof_used: tuple[float, float]
    cells: Array | None  # rows of one group in one condition
    guarded: bool

    @classmethod
    def of(
        cls, before: Samples, after: Samples, groups: Indices | None, guarded: bool = True
    ) -> "ChangeTest":
        """`groups` labels the rows of `before` and then those of `after`."""
        tie_loss, parts, usable = (
            np.maximum(before.tie_loss, after.tie_loss),
            [],
            np.ones(len(before.values), bool),
        )
        for side in (before, after):
            units, own = _scores(side.values, side.present, (tie_loss < TIED) & guarded)
            parts.append((units * np.sqrt(side.present.sum(1, keepdims=True))).astype(np.float32))
            tie_loss, usable = np.maximum(tie_loss, own), usable & units.any(1)
        present = np.hstack([before.present, after.present])
        nodes = np.flatnonzero(usable)
        nodes = nodes[
            np.argsort((~present).sum(1)[nodes] > 0, kind="stable")
        ]  # gaps then slow few tiles down
        second = np.repeat([False, True], [part.shape[1] for part in parts])
        cells = None if groups is None else 2 * groups + second
        values, dof_used = np.hstack(parts)[nodes], (before.dof_used, after.dof_used)
        return cls(nodes, values, present[nodes], tie_loss[nodes], second, dof_used, cells, guarded)

    @property
    def n_pairs(self) -> float:
        return max(len(self.nodes) * (len(self.nodes) - 1) / 2, 1)

    def _side(self, rows: Array, dof_used: float, damping: Array) -> Condition:
        values, present = self.values.compress(rows, 1), self.present.compress(rows, 1)
        smooth = (self.tie_loss < TIED) & self.guarded
        units, _ = _scores(values, present, smooth & (rows.sum() < RANKED_AGAIN))
        bands = None
        if self.cells is not None:
            cells = np.unique(self.cells[rows], return_inverse=True)[1]
            if cells.max() == 0:  # one group is one sample
                dof_used = len(cells)
            elif cells.max() < len(cells) - 1:
                bands = Bands(cells, False, True).profile(units).astype(np.float32)
        if not smooth.all():
            # Where a draw leaves nothing but ties, what varies is only the two conditions' scores for them.
            spread = np.einsum("ij,ij->i", units, values) / np.sqrt(np.maximum(present.sum(1), 1))
            damping = damping * np.where(smooth, 1, np.minimum(spread / SHORTEST, 1))
        concentration = common_concentration(units) if self.guarded else 1.0
        return Condition(
            (units * damping[:, None]).astype(np.float32), present, bands, dof_used, concentration
        )

    def _contrast(self, after: Array, dof_used: tuple[float, float] = (0, 0)) -> Contrast:
        damping = np.ones(len(self.nodes))
        if self.guarded:
            # Few samples or many ties line up perfectly by chance, which z would count as certain.
            fewest = np.maximum(np.minimum(self.present[:, after].sum(1), self.present[:, ~after].sum(1)), 1)
            damping = np.sqrt(np.maximum(1 - self.tie_loss, 0) * (1 - 1 / fewest))
        return Contrast(
            self._side(~after, dof_used[0], damping), self._side(after, dof_used[1], damping), self.guarded
        )

    @cached_property
    def observed(self) -> Contrast:
        # A draw mixes rows from which different things were removed, and so loses next to nothing by them.
        return self._contrast(self.after, self.dof_used)

    def changes(self, bar: float, workers: Workers) -> Iterator[Changes]:
        """The observed changes of at least this size, in pieces, between the variables' own numbers."""
        tasks = [(top, bar) for top in self.observed.strips]
        for pieces in workers.map(self.observed.above, tasks, "Comparing", local=True):
            for first, second, size in pieces:
                ends = self.nodes[first], self.nodes[second]
                yield Changes(np.minimum(*ends), np.maximum(*ends), size)

    def correlations(self, source: Indices, target: Indices) -> Floats:
        """These pairs' correlations in the scores, before and after."""
        order = np.argsort(self.nodes)
        ends = [order[np.searchsorted(self.nodes, end, sorter=order)] for end in (source, target)]
        found = np.empty((2, len(source)))
        for row, samples in zip(found, (~self.after, self.after), strict=True):
            side = self.values.compress(samples, 1).astype(float), self.present.compress(samples, 1)
            row[:] = pair_correlations(side, side, *ends)[0]
        return found

    @cached_property
    def largest(self) -> float:
        """The largest observed change."""
        with one_blas_thread():
            return self.observed.largest()

    def _largest_under(self, after: Array) -> float:
        return self._contrast(after).largest()

    def null(self, units: Indices, level: float, seed: int, workers: Workers) -> MaxTNull:
        """Relabel, with the rows of each of `units` moving together, to settle p-values near `level`.

        The draws stop early if even the largest change is clearly not significant.
        """
        permutation = Permutation(self.after, np.unique(units, return_inverse=True)[1])
        wanted = min(
            10 / level, MOST_DRAWS, BUDGET / ((self.n_pairs + RANKING * len(self.nodes)) * len(self.after))
        )
        most = max(int(wanted) // 20 * 20 - 1, FEWEST_DRAWS)
        rng, maxima = np.random.default_rng(seed), np.zeros(0)
        while len(maxima) < most:
            count = min(max(len(maxima) + 1, FEWEST_DRAWS), most - len(maxima))
            tasks = [(permutation.draw(rng),) for _ in range(count)]
            maxima = np.r_[maxima, list(workers.map(self._largest_under, tasks, "Permuting", local=True))]
            if len(maxima) < most and (maxima >= self.largest).sum() >= 3 + 2 * level * len(maxima):
                break
        return MaxTNull(maxima, permutation.count)
