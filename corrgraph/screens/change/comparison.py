"""The p-values of change between two parts: of pairs, of variables, of modules and of the whole network."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._data.settings import Settings
from corrgraph._inference.multiplicity import familywise, sidak_adjusted
from corrgraph._result.graph import pair_keys
from corrgraph._scores.covariates import leading_factors
from corrgraph._workers import Workers, one_blas_thread
from corrgraph.screens.change.network import DECOMPOSED, Direction, Shift, network_directions
from corrgraph.screens.change.pairs import Changes, Contrast
from corrgraph.screens.change.permutation import Permutation, Pooled

GUESSED = 5  # pairs that are expected to pass the first bar of a search for the largest change
ALMOST_CERTAIN = np.log(0.999)
RANKING = 1000  # multiplications that take as long as ranking one value
MODULE_LEVEL = 0.01  # the p-values of modules are settled down to here by draws
CLEAR = 2.576  # standard errors, which chance reaches once in a hundred times
# Changes are counted in these bins for the false discovery rate. Each is a third of a percent wide.
SIZES = np.geomspace(0.5, 400, 2000)
NO_KEYS = pd.Index(np.zeros(0, int))


def _gaussian_size(count: float, n_pairs: float) -> float:
    """The size of change that `count` of the pairs would reach if all were Gaussian noise."""
    return float(-special.ndtri(min(count / n_pairs, 0.5) / 2))


def _counts_above(changes: Iterable[Changes]) -> Floats:
    """How many changes reach each of `SIZES`."""
    return np.sum([len(own.size) - np.searchsorted(np.sort(own.size), SIZES) for own in changes], axis=0)


def _largest_shifts(shifts: list[Shift]) -> tuple[float, float]:
    """The largest shift of the whole network, and the largest of any one variable, over all directions."""
    return max(abs(own.whole) for own in shifts), max(np.abs(own.members).max(initial=0) for own in shifts)


class Comparison:
    """Two parts, and what permuting their rows showed. Without `rewiring`, variables get no p-values."""

    @one_blas_thread()
    def __init__(self, pooled: Pooled, settings: Settings, workers: Workers, rewiring: bool = True) -> None:
        self.pooled, self.workers = pooled, workers
        self.permutation = Permutation(pooled.after, pooled.clusters, settings.seed, workers)
        self.directions = network_directions(pooled.values, pooled.clusters)
        self.shifts = [direction.shift(pooled.observed) for direction in self.directions]
        guess = _gaussian_size(GUESSED, pooled.n_pairs)
        self.largest = pooled.observed.largest(guess, workers)
        floor = self._fdr_floor(settings) if settings.control == "fdr" else None
        guess, counts = min(guess, self.largest), list[Floats]()
        one_thread = replace(workers, n_jobs=1, verbose=False)

        def largest_change(contrast: Contrast) -> float:
            nonlocal guess  # which changes only the time
            largest = 0.0
            if floor is not None:
                changes = list(contrast.above(floor, one_thread))
                counts.append(_counts_above(changes))
                largest = max(own.size.max(initial=0) for own in changes)
            largest = largest or contrast.largest(guess, one_thread)
            guess = min(guess, largest)
            return largest

        def statistics(after: Mask, wanted: Mask) -> Floats:
            contrast, found = pooled.contrast(after), np.zeros(3)
            if wanted[0] and pooled.guarded:
                found[0] = largest_change(contrast)
            if wanted[1:].any():
                found[1:] = _largest_shifts([direction.shift(contrast) for direction in self.directions])
            return found

        # Every draw reaches 0 and none reaches infinity. The false discovery rate needs them all.
        of_network, of_variables = _largest_shifts(self.shifts)
        of_pairs = 0 if not pooled.guarded else self.largest if floor is None else np.inf
        observed = np.array([of_pairs, of_network, of_variables * rewiring])
        cost = (pooled.n_pairs * pooled.guarded + RANKING * max(len(pooled.nodes), 1)) * len(pooled.after)
        nulls = self.permutation.nulls(statistics, observed, settings.alpha, cost)
        self._pair_null, self._variable_null = nulls[0], nulls[2]
        self.log_pvalue_network = float(nulls[1].log_pvalues(of_network))
        self.n_permutations = max(len(null.maxima) for null in nulls)
        self._log_rates = np.zeros(len(SIZES)) if floor is None else self._log_fdr(floor, counts)

    def _fdr_floor(self, settings: Settings) -> float:
        """The size under which the false changes alone would be too many for as many as the graph holds."""
        most = settings.alpha * min(max(settings.max_edges, 1e6), self.pooled.n_pairs, 1e7)
        # Ties make all changes smaller than Gaussian noise would.
        return max(min(_gaussian_size(most, self.pooled.n_pairs), 0.75 * self.largest), SIZES[0])

    def _log_fdr(self, floor: float, drawn: list[Floats]) -> Floats:
        """Benjamini and Hochberg's adjustment for `SIZES`, in logs, by the false changes that were drawn."""
        found = _counts_above(self.pooled.observed.above(floor, self.workers))
        expected = 2 * self.pooled.n_pairs * special.ndtr(-SIZES)
        if self.pooled.guarded:  # a rare draw is the data itself, with all its changes
            expected = (1 + sum(drawn)) / (1 + len(drawn)) + found * (1 / self.permutation.count)
        rates = np.where(floor <= SIZES, expected / np.maximum(found, 1), 1)
        return np.log(np.minimum.accumulate(np.clip(rates, 1e-300, 1)))

    def familywise(self, sizes: Array) -> Floats:
        """Log of the chance that any pair shows a change of each size, where none has changed."""
        if self.pooled.guarded:
            return self._pair_null.log_pvalues(sizes)
        return familywise(np.log(2) + special.log_ndtr(-sizes), self.pooled.n_pairs)  # Fisher's test

    def log_pvalues(self, sizes: Array) -> Floats:
        """Those of changes of these sizes, adjusted as the settings' `control` asks."""
        rates = np.r_[0, self._log_rates][np.searchsorted(SIZES, sizes, "right")]
        return np.minimum(rates, self.familywise(sizes))

    def _least_size(self, log_level: float) -> float:
        """A size of change below which none has a p-value under this level."""
        sizes = np.linspace(0, self.largest, 4000)
        return float(sizes[max(int((self.log_pvalues(sizes) > log_level).sum()) - 1, 0)])

    def places(self, nodes: Indices) -> Indices:
        """Where these variables of X are among the pooled ones, or -1."""
        return pd.Index(self.pooled.nodes).get_indexer(nodes).astype(np.int32)

    def sizes(self, source: Indices, target: Indices) -> Floats:
        """The changes of these pairs. A size is zero where its p-value is 1."""
        source, target, sizes = self.places(source), self.places(target), np.zeros(len(source))
        usable, least = (source >= 0) & (target >= 0), self._least_size(ALMOST_CERTAIN)
        sizes[usable] = self.pooled.observed.sizes(source[usable], target[usable], least)
        return sizes

    def significant(self, alpha: float, most: int, known: pd.Index = NO_KEYS) -> tuple[Indices, bool]:
        """The keys of the `most` largest significant changes, but for the `known`; and if there are more."""
        keys, sizes, level = np.zeros(0, int), np.zeros(0), np.log(alpha)
        if self.log_pvalues(np.array([self.largest]))[0] > level:
            return keys, False
        for source, target, size in self.pooled.observed.above(self._least_size(level), self.workers):
            lower, higher = np.sort(self.pooled.nodes[[source, target]], axis=0)
            found = pair_keys(lower, higher, self.pooled.n_nodes)
            new = (self.log_pvalues(size) <= level) & (known.get_indexer(found) < 0)
            keys, sizes = np.r_[keys, found[new]], np.r_[sizes, size[new]]
            kept = np.argsort(-sizes, kind="stable")[: most + 1]
            keys, sizes = keys[kept], sizes[kept]
        return keys[:most], len(keys) > most

    def rewiring(self, source: Indices, target: Indices, sizes: Floats) -> Floats:
        """Each variable's family-wise log p-value of a change along a direction, or in one of the pairs."""
        shifts, largest = np.zeros((2, self.pooled.n_nodes))
        shifts[self.pooled.nodes] = np.max([np.abs(shift.members) for shift in self.shifts], axis=0)
        for ends in (source, target):
            np.maximum.at(largest, ends, sizes)
        # A variable can change with many others a little, or with one a lot.
        least = np.minimum(self._variable_null.log_pvalues(shifts), self.familywise(largest))
        return sidak_adjusted(least, 2)

    def involved(self) -> Indices:
        """The variables that add most to the largest shift of the network, the foremost first."""
        k = int(np.argmax([abs(shift.whole) for shift in self.shifts]))
        whole, members, (before, after) = self.shifts[k]
        shares = self.directions[k].weights * (after - before) * np.sign(whole)
        foremost = np.argsort(-shares, kind="stable")
        named = (shares >= shares.max() / 3) & (np.abs(members) >= CLEAR)
        named[foremost[:2]] = True
        return self.pooled.nodes[foremost[named[foremost]]]

    def modules(self, codes: Indices, count: int) -> pd.DataFrame:
        """The test of each module along its leading component. `codes` are the variables' modules, or -1."""
        pooled, means, directions = self.pooled, {}, []
        own = codes[pooled.nodes]
        sizes = np.bincount(own[own >= 0], minlength=count)
        for code in np.flatnonzero(sizes > 1):
            values = pooled.values[members := np.flatnonzero(own == code)]
            component = leading_factors(values[:: len(values) // DECOMPOSED + 1], 1)[:, 0]
            directions.append(direction := Direction.along(values, members, component, pooled.clusters))
            signed = Direction.even(members, len(pooled.after), np.sign(direction.weights))
            sums = signed.shift(pooled.observed).sums @ signed.weights
            means[code] = sums / (len(members) * (len(members) - 1))

        def shifts(contrast: Contrast) -> Floats:
            return np.array([direction.shift(contrast).whole for direction in directions])

        def largest(after: Mask, _: Mask) -> Floats:
            return np.abs(shifts(pooled.contrast(after))).max(initial=0, keepdims=True)

        z, cost = shifts(pooled.observed), RANKING * max(pooled.values.size, 1) / 10
        [null] = self.permutation.nulls(largest, np.abs(z).max(initial=0, keepdims=True), MODULE_LEVEL, cost)
        table = pd.DataFrame(list(means.values()), list(means), ["before", "after"], float)
        table = table.assign(z=z, pvalue_adjusted=np.exp(null.log_pvalues(np.abs(z))))
        return pd.DataFrame({"size": sizes}).join(table)
