"""The exact scan of nodes that have several orthonormal vectors each, by their summed squared products."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask, compiled_sums
from corrgraph._scan.engines import ROUNDING, SIDE, Candidates, aligned, by_squares, checked, engines_for

# The share of the bar's root that rounding may take. Past it, too much noise would be looked at in float64.
COARSEST = 0.12


@compiled_sums
def _add_squares(products: Array, x_scale: Floats, y_scale: Floats, sums: Array) -> None:
    for i in range(len(x_scale)):
        for j in range(len(y_scale)):
            sums[i, j] += (np.float32(products[i, j]) * x_scale[i] * y_scale[j]) ** 2


def _longest(figures: Iterable[Floats]) -> float:
    """The greatest length, among the nodes, of a figure that each of their vectors has."""
    return np.linalg.norm(list(figures), axis=0).max()


def traces_above(left: Floats, right: Floats, bar: float) -> Candidates:
    """All pairs whose sum reaches `bar`, and a few that fall short by rounding.

    Each side is nodes by vectors by samples. If they are the same array, each pair comes once.
    """
    k, m = left.shape[1], right.shape[1]
    for engine in map(checked, engines_for(left.size * len(right) * m)):
        x, y = ([engine.encode(vectors.copy()) for vectors in side.swapaxes(0, 1)] for side in (left, right))
        # A bound on the Frobenius norm of the error in a pair's products.
        slack = np.sqrt(m) * _longest(c.error for c in x) + np.sqrt(k) * _longest(c.error for c in y)
        slack += _longest(c.distance for c in x) * _longest(c.distance for c in y) + ROUNDING
        if slack < COARSEST * np.sqrt(bar):
            break
    lowered, side = max(np.sqrt(bar) - slack, 0) ** 2, SIDE // 2
    x_scales, y_scales = (np.array([codes.scale for codes in own], np.float32) for own in (x, y))
    products = aligned((1, side, side), engine.kind_of_sums)

    def mark(top: int, first: int, passed: Mask) -> None:
        rows, columns = x_scales[:, top : top + side], y_scales[:, first : first + side]
        sums = np.zeros((rows.shape[1], columns.shape[1]), np.float32)
        for a, b in product(range(k), range(m)):
            engine.multiply([(x[a], y[b])], top, first, products)
            _add_squares(products[0], rows[a], columns[b], sums)
        passed[: len(sums), : sums.shape[1]] = sums >= lowered

    return by_squares(mark, len(left), len(right), left is right, side)


@compiled_sums
def cross_products(left: Floats, right: Floats, rows: Indices, columns: Indices) -> Floats:
    """For each pair of nodes, the dot products of all their vectors."""
    out = np.empty((len(rows), left.shape[1], right.shape[1]))
    for c in range(len(rows)):
        for a in range(left.shape[1]):
            for b in range(right.shape[1]):
                u, v, total = left[rows[c], a], right[columns[c], b], 0.0
                for k in range(len(u)):
                    total += u[k] * v[k]
                out[c, a, b] = total
    return out
