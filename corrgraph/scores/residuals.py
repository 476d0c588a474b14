"""What is left of two variables given a few others."""

from typing import NamedTuple

import numpy as np

from corrgraph._base import Array, compiled_sums
from corrgraph.scores.units import standardise

NOTHING_LEFT = 1e-8  # a share of variance that is the rounding of an exact linear relation
BATCH = 400_000  # values gathered in one go
RIDGE, SETTLED, MOST_ROUNDS = 1e-5, 1e-3, 25  # for filling gaps


class Residuals(NamedTuple):
    """The residuals of some pairs as unit vectors, and the number of variables that each pair was given."""

    first: Array
    second: Array
    n_given: Array

    @property
    def correlation(self) -> Array:
        values = np.einsum("ij,ij->i", self.first, self.second)
        return np.where(np.abs(values) > 1 - 1e-14, np.sign(values), values)


@compiled_sums
def _orthonormalise(gram: Array, n_ends: int) -> tuple[Array, Array]:
    """Gram-Schmidt on the vectors after the first `n_ends`, from their dot products.

    Returns each new axis' dot products with all the vectors, and its weights on them. A vector is passed
    over if it adds nothing, or if it would leave nothing of an end, as that end's copy would.
    """
    size, kept = len(gram), 0
    axes, left = np.zeros((size - n_ends, 2 * size)), np.ones(n_ends)
    for s in range(n_ends, size):
        axis = axes[kept]
        for t in range(size):
            axis[t], axis[size + t] = gram[s, t], t == s
        for q in range(kept):
            earlier = axes[q]
            overlap = earlier[s]
            for t in range(size + s):
                axis[t] -= overlap * earlier[t]
        usable = axis[s] > NOTHING_LEFT * gram[s, s]
        factor = 1 / np.sqrt(axis[s]) if usable else 0.0
        for t in range(2 * size):
            axis[t] *= factor
        for end in range(n_ends):
            usable &= left[end] - axis[end] ** 2 / gram[end, end] > NOTHING_LEFT
        if usable:
            for end in range(n_ends):
                left[end] -= axis[end] ** 2 / gram[end, end]
            kept += 1
    return axes[:kept, :size].copy(), axes[:kept, size:].copy()


@compiled_sums
def _coefficients(grams: Array, out: Array, n_given: Array) -> None:
    """For each matrix of dot products, regress the first two vectors on the rest."""
    for c in range(len(grams)):
        overlaps, weights = _orthonormalise(grams[c], out.shape[1])
        n_given[c] = len(weights)
        for end in range(out.shape[1]):
            for q in range(len(weights)):
                for t in range(weights.shape[1]):
                    out[c, end, t] += overlaps[q, end] * weights[q, t]


@compiled_sums
def _inverse(matrix: Array) -> Array:
    weights = _orthonormalise(matrix, np.int64(0))[1]
    return np.dot(weights.T, weights)


@compiled_sums
def _fill(values: Array, present: Array) -> None:
    """Put in each gap the value that the same sample's other variables predict, by the EM algorithm."""
    size, n = values.shape
    doubt, gaps = np.zeros((size, size)), np.empty(size, np.int64)
    for _ in range(MOST_ROUNDS):
        scatter = np.dot(values, values.T)
        for a in range(size):
            for b in range(size):
                scatter[a, b], doubt[a, b] = scatter[a, b] + doubt[a, b] + RIDGE * (a == b), 0
        precision, change = _inverse(scatter), 0.0
        for sample in range(n):
            count = 0
            for a in range(size):
                gaps[count] = a
                count += not present[a, sample]
            if not count:
                continue
            among, pull = np.empty((count, count)), np.zeros(count)
            for a in range(count):
                for b in range(count):
                    among[a, b] = precision[gaps[a], gaps[b]]
                for b in range(size):
                    pull[a] += precision[gaps[a], b] * values[b, sample]
            spread = _inverse(among)
            for a in range(count):
                step = 0.0
                for b in range(count):
                    step += spread[a, b] * pull[b]
                    doubt[gaps[a], gaps[b]] += spread[a, b] / n
                values[gaps[a], sample] -= step
                change = max(change, step * step * n)
        if change < SETTLED:
            break


def _on_shared_samples(values: Array, present: Array) -> Array:
    """Fill the gaps of the given variables, put a constant before them, and keep the ends' samples.

    The first end takes no part in the filling. What a filled value misses is then uncorrelated with the
    second end, so regressing the first on the rest leaves no echo of a missing neighbour.
    """
    shared = present[:, 0] & present[:, 1]
    values = np.insert(values, 2, values.shape[2] ** -0.5, axis=1)
    present = np.insert(present, 2, True, axis=1)
    for c in np.flatnonzero((shared & ~present.all(1)).any(1)):
        _fill(values[c, 1:], present[c, 1:])
    return values * shared[:, None]


def residuals(units: Array, present: Array | None, first: Array, second: Array, given: Array) -> Residuals:
    """Regress the rows `first` and `second` of `units` on the rows in `given`, which -1 pads."""
    n = units.shape[1]
    given = np.where((given == first[:, None]) | (given == second[:, None]), -1, given)
    given = np.take_along_axis(given, np.argsort(given < 0, axis=1, kind="stable"), axis=1)
    members, counts = np.column_stack([first, second, given]), 2 + (given >= 0).sum(1)
    left, n_given = np.empty((2, len(members), n)), np.empty(len(members), np.int64)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for batch in np.array_split(alike, min(-(-len(alike) * count * n // BATCH), len(alike))):
            rows = members[batch, :count]
            values = units[rows].astype(float, copy=False)
            if present is not None:
                values = _on_shared_samples(values, present[rows])
            coefficients, used = np.zeros((len(batch), 2, values.shape[1])), np.empty(len(batch), np.int64)
            _coefficients(values @ values.mT, coefficients, used)
            left[:, batch] = (values[:, :2] - coefficients @ values).swapaxes(0, 1)
            n_given[batch] = np.maximum(used - (present is not None), 0)
    for side in left:
        standardise(side)
    return Residuals(left[0], left[1], n_given)


@compiled_sums
def _rows(units: Array, rows: Array) -> Array:
    out = np.empty((len(rows), units.shape[1]), np.float32)
    for c in range(len(rows)):
        row = units[rows[c]]
        for k in range(len(row)):
            out[c, k] = row[k]
    return out


@compiled_sums
def rough_partials(units: Array, members: Array, partners: Array) -> Array:
    """The sizes of the partial correlations of row ``members[0]`` with its partners, given the other members.

    One factorisation serves all the partners. It works in float32, takes gaps for zeros, and answers 1
    where too little of a partner is left to tell.
    """
    values = _rows(units, members).astype(np.float64)
    gram = np.dot(values, values.T)
    overlaps, weights = _orthonormalise(gram, np.int64(1))
    kept, size = weights.shape
    # The last axis is the residual of the first member.
    axes, doubt, left = np.zeros((kept + 1, size)), np.zeros(size), gram[0, 0]
    axes[kept, 0] = 1
    for q in range(kept):
        left -= overlaps[q, 0] ** 2
        for t in range(size):
            axes[q, t] = weights[q, t]
            axes[kept, t] -= overlaps[q, 0] * weights[q, t]
            doubt[t] += weights[q, t] ** 2
    basis, sizes = np.dot(axes, values).astype(np.float32), np.ones(len(partners), np.float32)
    for start in range(0, len(partners), 256):
        along = np.dot(_rows(units, partners[start : start + 256]), basis.T)
        for c in range(len(along)):
            rest = np.float32(1)
            for q in range(kept):
                rest -= along[c, q] * along[c, q]
            if rest > 1e-4:
                sizes[start + c] = abs(along[c, kept]) / np.sqrt(rest * left)
                continue
            for t in range(1, size):  # a partner among the members is given the others only
                if members[t] == partners[start + c] and 0 < doubt[t] < 1e4:
                    sizes[start + c] = abs(axes[kept, t]) / np.sqrt(axes[kept, t] ** 2 + left * doubt[t])
    return sizes
