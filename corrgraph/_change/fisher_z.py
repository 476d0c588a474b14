"""How far each pair's correlation differs between two sets of samples, in standard errors of Fisher's z."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corrgraph._base import Array, Floats, Mask, compiled_sums

TILE = 384  # two tiles of products fit the second-level cache
AVERAGED = 100  # variables at most
NO_FREEDOM = 1e-6  # stands in for none, and makes any difference count for nothing
LARGEST = 1 - 2.0**-20  # float32 cannot tell a correlation nearer to 1 from 1


class Changes(NamedTuple):
    """Pairs of rows, the lower first, and the size of each one's change."""

    first: Array
    second: Array
    size: Array


class Tile(NamedTuple):
    """Some variables against some others, on one set of samples."""

    left: Array
    right: Array
    in_left: Mask
    in_right: Mask
    correlations: Floats
    variances: Floats  # of Fisher's z: for each pair, or one row that serves all
    common: float  # the concentration that they already allow for


@dataclass(frozen=True, eq=False)
class Condition:
    """The variables' float32 scores on one set of samples."""

    units: Floats  # zero in the gaps; a length under 1 damps that variable's correlations
    present: Mask
    bands: Array | None  # see `Bands.profile`
    dof_used: float  # the samples' worth that covariates and filters used up
    concentration: float = 1.0  # see `common_concentration`

    def tile(self, rows: slice, columns: slice) -> Tile:
        x, y, in_x, in_y = self.units[rows], self.units[columns], self.present[rows], self.present[columns]
        products, count = x @ y.T, np.full((1, len(y)), x.shape[1], np.float32)
        if not (in_x.all() and in_y.all()):
            products, count = _on_shared_samples(
                products, x, y, in_x.astype(np.float32), in_y.astype(np.float32)
            )
        freedom = count - 1
        if self.bands is not None:
            freedom = freedom / (1 + np.maximum(self.bands[rows] @ self.bands[columns].T, 0))
        freedom = np.maximum(freedom - np.float32(2 + self.dof_used), np.float32(NO_FREEDOM))
        return Tile(x, y, in_x, in_y, products, np.float32(self.concentration) / freedom, self.concentration)


def common_concentration(units: Floats) -> float:
    """The mean `_concentration` of the pairs of some unit vectors, which is steadier than any one pair's."""
    some = units[:: len(units) // AVERAGED + 1]
    count, n, squares = len(some), some.shape[1], some * some
    fourths = n * ((squares.sum(0) ** 2).sum() - (squares**2).sum())
    expected = count * (count - 1) + 2 * (((some @ some.T) ** 2).sum() - count)
    return max(float(fourths / max(expected, 1)), 1.0)


def _on_shared_samples(products: Array, x: Array, y: Array, in_x: Mask, in_y: Mask) -> tuple[Array, Array]:
    """Centre and rescale dot products over the samples that each pair shares, and count those."""
    count, sum_x, sum_y = np.maximum(in_x @ in_y.T, 1), x @ in_y.T, in_x @ y.T
    xx, yy = x * x, y * y
    # The share of each variable's squared length that is left.
    left_x = (xx @ in_y.T - sum_x * sum_x / count) / (xx.sum(1)[:, None] + np.float32(1e-12))
    left_y = (in_x @ yy.T - sum_y * sum_y / count) / (yy.sum(1) + np.float32(1e-12))
    count[np.minimum(left_x, left_y) < 1e-3] = 1
    return (products - sum_x * sum_y / count) / np.sqrt(np.maximum(left_x * left_y, 1e-6)), count


@compiled_sums
def _concentration(tile: Tile, i: int, j: int) -> float:
    """How much more a pair's correlation varies because it rests on few samples: 1 for a Gaussian pair.

    Rare values, and samples that are more spread out than others, may belong to one condition only.
    Permutation shares them out, so it alone would not allow for them.
    """
    x, y, in_x, in_y = tile.left[i], tile.right[j], tile.in_left[i], tile.in_right[j]
    count = xx = yy = xy = xxyy = np.float32(0)
    for k in range(len(x)):
        both = np.float32(in_x[k] & in_y[k])
        count += both
        xx += both * x[k] * x[k]
        yy += both * y[k] * y[k]
        xy += x[k] * y[k]
        xxyy += (x[k] * y[k]) ** 2
    return np.maximum(count * xxyy / (xx * yy + 2 * xy * xy + 1e-30) / tile.common, 1.0)


@compiled_sums
def _select(
    before: Tile, after: Tile, guarded: bool, diagonal: bool, bar: float, rising: bool, out: Array
) -> int:
    """Write the row, column and size of each change that reaches `bar`, which may rise to the largest."""
    found, one = 0, np.float32(1)
    for i in range(len(before.left)):
        a, a_variance = before.correlations[i], before.variances[i % len(before.variances)]
        b, b_variance = after.correlations[i], after.variances[i % len(after.variances)]
        square, passed = np.float32(bar * bar), False
        # The hyperbolic sine of the difference is larger than it and needs no logarithm, so it vectorises.
        for j in range(len(a)):
            spread = (a_variance[j] + b_variance[j]) * (one - a[j] * a[j]) * (one - b[j] * b[j])
            passed |= (a[j] - b[j]) ** 2 >= square * spread
        if not passed:
            continue
        for j in range(i + 1 if diagonal else 0, len(a)):
            variance = a_variance[j] + b_variance[j]
            if (a[j] - b[j]) ** 2 < square * variance * (one - a[j] * a[j]) * (one - b[j] * b[j]):
                continue
            x, y = min(max(a[j], -LARGEST), LARGEST), min(max(b[j], -LARGEST), LARGEST)
            difference = abs(np.log((1 + x) * (1 - y) / ((1 - x) * (1 + y)))) / 2
            if guarded and difference >= bar * np.sqrt(variance):
                variance = a_variance[j] * _concentration(before, i, j) + b_variance[j] * _concentration(
                    after, i, j
                )
            size = difference / np.sqrt(variance)
            if size >= bar:
                out[0, found], out[1, found], out[2, found] = i, j, size
                found += 1
                if rising:
                    bar, square = size, np.float32(size * size)
    return found


@dataclass(frozen=True, eq=False)
class Contrast:
    """The same variables on two sets of samples."""

    before: Condition
    after: Condition
    guarded: bool

    @property
    def strips(self) -> range:
        """The first row of each strip of pairs."""
        return range(0, len(self.before.units), TILE)

    def _scan(self, top: int, bar: float, rising: bool) -> Iterator[Changes]:
        rows, out = slice(top, top + TILE), np.empty((3, min(TILE, len(self.before.units)) ** 2))
        for start in self.strips[top // TILE :]:
            tiles = (side.tile(rows, slice(start, start + TILE)) for side in (self.before, self.after))
            if found := _select(*tiles, self.guarded, start == top, bar, rising, out):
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
