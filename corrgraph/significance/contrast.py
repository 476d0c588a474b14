"""How far each pair's correlation differs between two sets of samples, in standard errors of Fisher's z."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corrgraph._base import Array, compiled_sums
from corrgraph.scan.exact import shared_correlation

TILE = 384  # two tiles of products fit the second-level cache
NO_FREEDOM = 1e-6  # stands in for none, and makes any difference count for nothing
LARGEST = 1 - 2.0**-20  # float32 cannot tell a correlation nearer to 1 from 1


class Changes(NamedTuple):
    """Pairs of rows, the lower first, and the size of each one's change."""

    first: Array
    second: Array
    size: Array


@dataclass(frozen=True, eq=False)
class Side:
    """The variables' float32 scores on one set of samples."""

    units: Array  # zero in the gaps; a length under 1 damps that variable's correlations
    present: Array | None  # float32 ones and zeros
    bands: Array | None  # see `Bands.profile`
    lost: float  # the samples' worth that covariates and filters used up

    def tile(self, rows: slice, columns: slice) -> tuple[Array, Array]:
        """Correlations, and the variances of their z: for each pair, or one row that serves all."""
        x, y = self.units[rows], self.units[columns]
        products, count = x @ y.T, np.full((1, len(y)), x.shape[1], np.float32)
        if self.present is not None and not (self.present[rows].all() and self.present[columns].all()):
            products, count = _on_shared_samples(products, x, y, self.present[rows], self.present[columns])
        freedom = count - 1
        if self.bands is not None:
            freedom = freedom / np.maximum(self.bands[rows] @ self.bands[columns].T, 1)
        return products, 1 / np.maximum(freedom - np.float32(2 + self.lost), np.float32(NO_FREEDOM))


def _on_shared_samples(products: Array, x: Array, y: Array, in_x: Array, in_y: Array) -> tuple[Array, Array]:
    """Centre and rescale dot products over the samples that each pair shares, and count those."""
    count, sum_x, sum_y = np.maximum(in_x @ in_y.T, 1), x @ in_y.T, in_x @ y.T
    xx, yy = x * x, y * y
    # The share of each variable's squared length that is left.
    left_x = (xx @ in_y.T - sum_x * sum_x / count) / (xx.sum(1)[:, None] + np.float32(1e-12))
    left_y = (in_x @ yy.T - sum_y * sum_y / count) / (yy.sum(1) + np.float32(1e-12))
    count[np.minimum(left_x, left_y) < 1e-3] = 1
    return (products - sum_x * sum_y / count) / np.sqrt(np.maximum(left_x * left_y, 1e-6)), count


@compiled_sums
def pair_correlations(left: tuple, right: tuple, rows: Array, columns: Array) -> tuple[Array, Array]:
    """The correlations of chosen pairs, and their numbers of samples. Each side is (units, present)."""
    values, counts = np.empty(len(rows)), np.empty(len(rows), np.int32)
    for c in range(len(rows)):
        i, j = rows[c], columns[c]
        values[c], counts[c] = shared_correlation(left[0][i], right[0][j], left[1][i], right[1][j])
    return values, counts


@compiled_sums
def _select(tiles: tuple, others: tuple, bar: float, diagonal: bool, rising: bool, out: Array) -> int:
    """Write the row, column and size of each change that reaches `bar`, which may rise to the largest."""
    found, one = 0, np.float32(1)
    for i in range(len(tiles[0])):
        a, a_variance = tiles[0][i], tiles[1][i % len(tiles[1])]
        b, b_variance = others[0][i], others[1][i % len(others[1])]
        square, passed = np.float32(bar * bar), False
        # The hyperbolic sine of the difference is larger than it and needs no logarithm, so it vectorises.
        for j in range(len(a)):
            spread = (a_variance[j] + b_variance[j]) * (one - a[j] * a[j]) * (one - b[j] * b[j])
            passed |= (a[j] - b[j]) ** 2 >= square * spread
        if not passed:
            continue
        for j in range(i + 1 if diagonal else 0, len(a)):
            variance = a_variance[j] + b_variance[j]
            if (a[j] - b[j]) ** 2 >= square * variance * (one - a[j] * a[j]) * (one - b[j] * b[j]):
                x, y = min(max(a[j], -LARGEST), LARGEST), min(max(b[j], -LARGEST), LARGEST)
                size = abs(np.log((1 + x) * (1 - y) / ((1 - x) * (1 + y)))) / (2 * np.sqrt(variance))
                if size >= bar:
                    out[0, found], out[1, found], out[2, found] = i, j, size
                    found += 1
                    if rising:
                        bar, square = size, np.float32(size * size)
    return found


@dataclass(frozen=True, eq=False)
class Contrast:
    """The same variables on two sets of samples."""

    before: Side
    after: Side

    @property
    def strips(self) -> range:
        """The first row of each strip of pairs."""
        return range(0, len(self.before.units), TILE)

    def _scan(self, top: int, bar: float, rising: bool) -> Iterator[Changes]:
        rows, out = slice(top, top + TILE), np.empty((3, min(TILE, len(self.before.units)) ** 2))
        for start in self.strips[top // TILE :]:
            tiles = (side.tile(rows, slice(start, start + TILE)) for side in (self.before, self.after))
            if found := _select(*tiles, bar, start == top, rising, out):
                first, second, size = out[:, :found].copy()
                bar = size[-1] if rising else bar
                yield Changes((top + first).astype(np.int32), (start + second).astype(np.int32), size)

    def above(self, top: int, bar: float) -> list[Changes]:
        """The changes of at least this size in one of the `strips`."""
        return list(self._scan(top, float(bar), rising=False))

    def largest(self) -> float:
        """The largest change of any pair."""
        bar = 0.0
        for top in self.strips:
            bar = max([bar, *(changes.size[-1] for changes in self._scan(top, bar, rising=True))])
        return float(bar)
