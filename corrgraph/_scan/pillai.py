"""The exact scan of nodes that have several orthonormal vectors each, by the sum of their squared
products."""

from collections.abc import Iterator

import numpy as np

from corrgraph._base import Floats, Indices, compiled_sums
from corrgraph._scan.blas import float32_error, float32_products, portable_engine

SIDE = 512  # vectors to a side of a tile


@compiled_sums
def _select(
    products: Floats, left_rank: int, right_rank: int, bar: float, diagonal: bool, out: Indices
) -> int:
    """The rows are by node and then vector, and the columns by vector and then node."""
    found, width = 0, products.shape[1] // right_rank
    sums = np.empty(width, np.float32)
    for i in range(len(products) // left_rank):
        sums[:] = 0
        for a in range(left_rank):
            for b in range(right_rank):
                row = products[i * left_rank + a, b * width : (b + 1) * width]
                for j in range(width):
                    sums[j] += row[j] * row[j]
        for j in range(i + 1 if diagonal else 0, width):
            out[0, found], out[1, found] = i, j
            found += sums[j] >= bar
    return found


def traces_above(left: Floats, right: Floats, bar: float) -> Iterator[tuple[Indices, Indices]]:
    """Yield in pieces all pairs whose sum reaches `bar`, and a few that fall short by rounding.

    Each side is nodes by vectors by samples. If they are the same array, each pair comes once.
    """
    portable_engine()  # checks the products
    (_, left_rank, n), right_rank, upper = left.shape, right.shape[1], left is right
    lowered = np.float32(
        max(np.sqrt(bar) - float32_error(n) * np.sqrt(left_rank * right_rank) - 1e-5, 0) ** 2
    )
    height, width = (max(SIDE // rank, 1) for rank in (left_rank, right_rank))
    starts, out = range(0, len(right), width), np.empty((2, height * width + 1), np.int32)
    panels = [
        right[start : start + width].swapaxes(0, 1).astype(np.float32, order="C").reshape(-1, n)
        for start in starts
    ]
    for top in range(0, len(left), height):
        strip, pieces = left[top : top + height].astype(np.float32).reshape(-1, n), []
        for start, panel in zip(starts, panels, strict=True):
            if start >= top or not upper:
                found = _select(
                    float32_products(strip, panel),
                    left_rank,
                    right_rank,
                    lowered,
                    upper and start == top,
                    out,
                )
                pieces.append(out[:, :found] + np.array([[top], [start]], np.int32))
        rows, columns = np.hstack(pieces)
        yield rows, columns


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
