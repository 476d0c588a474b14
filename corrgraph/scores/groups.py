"""How a variable's variance divides between and within groups of samples.

Split the samples' space into bands in which no direction is special. Given the shares e of two
independent variables in bands of d dimensions, their correlation has variance sum(e_x * e_y / d).
That gives each pair its own effective number of samples.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrgraph._base import Array


def _codes(*labels: Array) -> Array:
    return np.unique(np.column_stack(labels), axis=0, return_inverse=True)[1].ravel()


def indicator(labels: Array) -> Any:
    """A sparse matrix, labels by samples, that sums over each label."""
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def _halvings(position: Array, count: Array | int) -> list[Array]:
    """Labels that cut a sequence into 2, 4, 8 ... runs, stopping short of single steps."""
    return [position * 2**level // count for level in range(1, int(np.ceil(np.log2(np.max(count)))))]


@dataclass(frozen=True, eq=False)
class Bands:
    """Partitions of the samples, from coarse to fine. A band is what one explains beyond those before."""

    partitions: list[Array]
    kinds: Array  # samples of groups of like size are of one kind, and each band is split by kind
    dimensions: Array  # partitions x kinds

    @classmethod
    def of(cls, groups: Array, serial_between: bool, serial_within: bool) -> "Bands":
        """Bands for samples that are sorted by `groups`, which count from 0."""
        n, counts = len(groups), np.bincount(groups)
        visit = np.arange(n) - (np.cumsum(counts) - counts)[groups]
        partitions = [*(_halvings(groups, len(counts)) if serial_between else []), groups]
        between = len(partitions)
        if serial_within:
            partitions += [_codes(groups, run) for run in _halvings(visit, counts[groups])]
        partitions = [_codes(labels) for labels in (*partitions, np.arange(n))]
        leverage = [np.full(n, 1 / n), *(1 / np.bincount(labels)[labels] for labels in partitions)]
        shares = np.diff(leverage, axis=0)
        if serial_within and len(counts) > 2:  # the time course that the groups have in common
            common = 1 / np.bincount(visit)[visit]
            shares = np.insert(shares, between, shares[between:].sum(0) * common, axis=0)
            shares[between + 1 :] *= 1 - common
            partitions.insert(between, visit)
        kinds = _codes(np.round(np.log2(counts[groups])))
        return cls(partitions, kinds, shares @ indicator(kinds).T)

    def profile(self, units: Array) -> Array:
        """Vectors whose dot product is how much the groups inflate the variance of a correlation."""
        rest, by_kind, energies = units.T.copy(), indicator(self.kinds), []
        for labels in self.partitions:
            means = (indicator(labels) @ rest / np.bincount(labels)[:, None])[labels]
            energies.append(by_kind @ means**2)
            rest -= means
        used = self.dimensions.ravel() > 1e-9
        weights = np.sqrt((units.shape[1] - 1) / self.dimensions.ravel()[used])
        return np.vstack(energies)[used].T * weights
