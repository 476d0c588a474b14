"""Rounding vectors to codes, and ruling pairs out by the products of those.

The integer engines multiply 8-bit or 16-bit codes tile by tile, and BLAS multiplies float32. An engine that
is wrong would lose edges with no error, so each must give a known answer before it is used.

Long vectors are rounded up or down at random. Their errors then cancel in a product, and its bound does not
grow with the number of samples. The draws change which pairs are looked at, and not which are found.
"""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask, compiled, compiled_sums
from corrgraph._scan.tile import SPAN, TILE, TILES, add_tile, count_ones, filter_tile, trailing_zeros

ROUNDING = 1e-5  # covers making a comparison in float32
# In steps of this size, no product of unit vectors overflows an int32, whatever the number of samples.
FINEST_STEP = 1 / 40_000
# The length that half of a span may have before rounding, so that no product of two overflows an int16.
LONGEST_HALF = np.sqrt(2**15 - 1) - np.sqrt(2 * SPAN)
MISS = 1e-30  # the chance that random rounding moves a product past its bound
MOST_STEPS = np.sqrt(np.log(2 / MISS) / 2)  # that bound, by Hoeffding's inequality
DITHERED = 12 * MOST_STEPS**2  # from so many samples, it is below a code's usual distance from its vector
# Data that was made from the dither's own draws could defeat the bound, so this is no seed that people use.
DITHER_SEED = 0xBE2578700CA6293FA60E4C271CE38A2D
IS_LOW = np.tile([1.0, 1, 0, 0], SPAN)  # which samples of a span are in the low halves of their words
SIDE = 384  # of a square of pairs whose codes stay in cache; half of it is a multiple of tiles' sides too

Candidates = Iterator[tuple[Indices, Indices]]  # rows and columns, in pieces
_SHAPE = TILE or TILES[0]
ROWS, WIDTH = _SHAPE.rows, _SHAPE.width
WHOLE_TILES = math.lcm(ROWS, WIDTH)  # so many codes fill their tiles on either side of a product
STRETCH = 256  # words of each code that are multiplied at a time, so that those of a square stay in cache
CANDIDATES = 1 << 16  # candidates handed over at a time
AT_ONCE = 4  # candidates of a row's mask that are written before looking for more
RUN = 4096  # samples that BLAS sums in one go, which keeps the rounding of long sums small
# Multiplications that take BLAS a twentieth of a second. Compiling the integer kernel takes fifty times that.
SMALL_WORK = 3e9

_work_so_far = 0.0


class Codes(NamedTuple):
    """Rounded unit vectors: `scale` times each code is within `distance` of its vector.

    The arrays are NumPy's, or PyTorch's on a GPU.
    """

    scale: Any
    distance: Any
    error: Any  # the most that this moves a product with a given unit vector; see `product_error`
    data: Any  # as the engine lays them out


class Limits(NamedTuple):
    """The test that makes a pair (i, j) a candidate:

    ``|code_i . code_j| * scale[j] + weight[i] * slack[j] >= need[i]``
    """

    need: Any
    weight: Any
    scale: Any
    slack: Any

    @classmethod
    def of(cls, left: Codes, right: Codes, bars: Any) -> "Limits":
        """Passed by every pair whose product reaches its row's bar.

        Rounding moves the product of two unit vectors by at most their errors, plus their distances' product.
        """
        slack = right.error + left.distance.max() * right.distance
        return cls((bars - left.error - ROUNDING) / left.scale, 1 / left.scale, right.scale, slack)


def dither(n_samples: int) -> Floats:
    """What is added to each sample, in steps, before rounding. Whole numbers stay as they are."""
    reach = 0.5 - 1e-9 if n_samples >= DITHERED else 0
    return np.random.default_rng(DITHER_SEED).uniform(-reach, reach, n_samples)


def product_error(steps: Any, distances: Any, n_samples: int) -> Any:
    """Cauchy and Schwarz's bound or, after a `dither`, Hoeffding's if that is less."""
    return distances if n_samples < DITHERED else distances.clip(max=MOST_STEPS * steps)


def typical_error(units: Floats, levels: float) -> float:
    """About what codes that run from -levels to levels add to the bound of a product, for each side."""
    steps, n = np.maximum(np.abs(units).max(1) / levels, FINEST_STEP), units.shape[1]
    distances = steps * np.sqrt(n / (12 if n < DITHERED else 6))
    return float(np.mean(product_error(steps, distances, n) + distances**2 / 2))


def aligned(shape: tuple[int, ...], kind: type) -> Array:
    """An empty array that starts on a cache line; a vector load across two lines costs double."""
    size = np.prod(shape) * np.dtype(kind).itemsize
    raw = np.empty(size + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:size].view(kind).reshape(shape)


def by_squares(
    mark: Callable[[int, int, Mask], None], n_rows: int, n_columns: int, upper: bool, side: int = SIDE
) -> Candidates:
    """The pairs that `mark(top, first, square)` sets to True; with `upper`, only those with i < j."""
    found = list[Indices]()
    for top in range(0, n_rows, side):
        firsts = range(top if upper else 0, n_columns, side)
        squares = np.zeros((len(firsts), side, side), bool)
        for first, square in zip(firsts, squares, strict=True):
            mark(top, first, square)
        if upper:
            squares[0] &= ~np.tri(side, dtype=bool)
        places = np.flatnonzero(squares).astype(np.int32)
        lines = places // side
        found.append(np.array([top + lines % side, firsts.start + places - (lines - lines // side) * side]))
        # Each piece costs its judge some time in Python, during which other threads wait.
        if top + side >= n_rows or sum(own.shape[1] for own in found) >= CANDIDATES:
            (rows, columns), found = np.hstack(found), []
            yield rows, columns


@compiled_sums
def _longest_half(units: Floats, i: int) -> float:
    """The greatest length that row `i` has in a half of any span; see `tile`."""
    most = 1e-300
    for start in range(0, units.shape[1], 4 * SPAN):
        span, low, both = units[i, start : start + 4 * SPAN], 0.0, 0.0
        for k in range(len(span)):
            low += span[k] * span[k] * IS_LOW[k]
            both += span[k] * span[k]
        most = max(most, low, both - low)
    return np.sqrt(most)


@compiled_sums
def _round(
    units: Floats, levels: int, by_halves: bool, shifts: Floats, codes: Array, figures: Floats
) -> None:
    """`figures` gets each row's scale, its distance and the sum of its codes."""
    bits, peak = units.view(np.int64), np.zeros(1)
    for i in range(len(units)):
        largest = 0  # sizes of floats order as their bits do, and integer maxima vectorise
        for k in range(units.shape[1]):
            largest = max(largest, bits[i, k] & 0x7FFF_FFFF_FFFF_FFFF)
        peak.view(np.int64)[0] = largest
        # A whole number of levels, so that a mask is still exact.
        fitting = int(LONGEST_HALF * peak[0] / _longest_half(units, i)) if by_halves else levels
        step = max(peak[0] / max(min(fitting, levels), 1), FINEST_STEP)
        inverse, squares, total = 1 / step, 0.0, 0.0
        for k in range(units.shape[1]):
            code = np.rint(units[i, k] * inverse + shifts[k])
            codes[i, k] = np.int32(code)
            squares, total = squares + (units[i, k] - step * code) ** 2, total + code
        figures[0, i], figures[1, i], figures[2, i] = step, np.sqrt(squares), total


@compiled
def _multiply(factors: tuple, top: int, first: int, shape: tuple[int, int], upper: bool, out: Array) -> None:
    for k in range(len(factors)):
        (left, panels, offset), square = factors[k], out[k]
        n_words, side = panels.shape[1], len(square)
        for start in range(0, n_words, STRETCH):
            stop = min(start + STRETCH, n_words)
            for j in range(first, min(first + side, shape[1]), WIDTH):
                for i in range(top, min(top + side, shape[0], j + WIDTH if upper else shape[0]), ROWS):
                    add_tile(left, panels, offset, i, j, start, stop, square, (i - top) * side + j - first)


@compiled
def _shift_up(codes: Array, shift: int, halves: Array) -> None:
    """Make 8-bit codes unsigned. `halves` gets the offsets that undo that, by span, row and half."""
    pairs = codes.view(np.int16)
    for i in range(len(codes)):
        for s in range(len(halves)):
            span, low, both = pairs[i, 2 * SPAN * s : 2 * SPAN * (s + 1)], np.int16(0), np.int16(0)
            for k in range(len(span)):
                total = np.int16(np.int8(span[k]) + (span[k] >> 8))
                low, both = np.int16(low + total * np.int16(~k & 1)), np.int16(both + total)
            halves[s, i, 0], halves[s, i, 1] = -shift * low, -shift * (both - low)
        for k in range(codes.shape[1]):
            codes[i, k] += shift


@dataclass(frozen=True)
class IntegerEngine:
    """Multiplies with the processor's integer instructions. `tile` says how the codes are laid out."""

    kind: type
    levels: int  # codes run from -levels to levels
    cost: float  # of a product, in units of that of 8-bit codes
    kind_of_sums = np.int32

    def encode(self, units: Floats) -> Codes:
        (count, n), to_a_word = units.shape, 4 // np.dtype(self.kind).itemsize
        codes: Array = np.zeros((count + -count % WHOLE_TILES, n + -n % to_a_word), self.kind)
        by_halves, figures = _SHAPE.by_halves and self.kind is np.int8, np.zeros((3, len(codes)))
        _round(units, self.levels, by_halves, dither(n), codes, figures)
        scale, distance, offset = *figures[:2, :count], np.zeros((1, len(codes)), np.int32)
        error = product_error(scale, distance, n)
        words = codes.view(np.int32).reshape(len(codes) // WIDTH, WIDTH, -1).transpose(0, 2, 1)
        panels = aligned(words.shape, np.int32)
        panels[:] = words
        if self.kind is np.int16:
            return Codes(scale, distance, error, (panels, panels, offset))
        # One factor of an 8-bit product is unsigned. An offset undoes its shift; both may wrap around.
        halves = np.empty((-(-words.shape[1] // SPAN) * by_halves, len(codes), 2), np.int16)
        _shift_up(codes, shift := self.levels + 1, halves)
        if by_halves:
            offset = np.vstack([offset, halves.view(np.int32)[:, :, 0]])
        else:
            offset -= shift * figures[2].astype(np.int32)
        return Codes(scale, distance, error, (codes.view(np.int32), panels, offset))

    def multiply(self, factors: Sequence[tuple[Codes, Codes]], top: int, first: int, out: Array) -> None:
        """As `BlasEngine.multiply`."""
        words, (x, y) = tuple((left.data[0], *right.data[1:]) for left, right in factors), factors[0]
        _multiply(words, top, first, (len(x.scale), len(y.scale)), x is y, out)


BYTES, SHORTS = IntegerEngine(np.int8, _SHAPE.levels, 1), IntegerEngine(np.int16, 2**15 - 1, 2)


@compiled
def _unpack(
    passed: Array, marked: Array, top: int, first: int, rows: Array, columns: Array, found: int
) -> int:
    """Move the bits of a square into the lists after the `found` pairs, and return their new length.

    Only the rows of `marked` tiles have any.
    """
    for tile in range(len(marked)):
        for r in range(tile * ROWS, (tile + marked[tile]) * ROWS):
            for word in range(SIDE // 64):
                mask, passed[r, word] = passed[r, word], 0
                at, found = np.uint64(found), found + count_ones(mask)
                while True:  # writing some to spare costs less than guessing wrongly where the loop ends
                    for _ in range(AT_ONCE):
                        rows[at], columns[at] = top + r, first + 64 * word + np.int64(trailing_zeros(mask))
                        mask &= mask - np.uint64(1)
                        at += np.uint64(1)
                    if not mask:
                        break
        marked[tile] = False
    return found


@compiled
def _fill(
    codes: tuple[Array, Array, Array],
    limits: tuple[Array, ...],
    shape: tuple[int, int],
    upper: bool,
    position: int,
    rows: Array,
    columns: Indices,
) -> tuple[int, int]:
    """Collect candidates from the square at `position` on. Return their number, and where to go on or -1.

    Within a square they come row by row.
    """
    left, panels, offset = codes
    masks, passed = np.zeros(ROWS, np.uint64), np.zeros((SIDE, SIDE // 64), np.uint64)
    marked, across, found = np.zeros(SIDE // ROWS, np.bool_), -(-shape[1] // SIDE), 0
    for place in range(position, -(-shape[0] // SIDE) * across):
        if found >= CANDIDATES:
            return found, place
        top, first = place // across * SIDE, place % across * SIDE
        for j in range(first, min(first + SIDE, shape[1]), WIDTH):
            inside = ~np.uint64(0) >> np.uint64(64 - min(shape[1] - j, WIDTH))
            bottom = min(top + SIDE, shape[0], j + WIDTH if upper else shape[0])
            for i in range(top, bottom, ROWS):
                if not filter_tile(left, panels, offset, limits, i, j, masks):
                    continue
                marked[(i - top) // ROWS] = True
                for r in range(min(ROWS, bottom - i)):
                    mask = masks[r] & inside
                    if upper and i + r >= j:
                        mask &= ~np.uint64(1) << np.uint64(i + r - j)
                    passed[np.uint64(i + r - top), np.uint64(j - first) >> 6] |= mask << np.uint64(j % 64)
        found = _unpack(passed, marked, top, first, rows, columns, found)
    return found, -1


def _padded(values: Array, size: int, filler: float) -> Array:
    out = np.full(size, filler, np.float32)
    out[: len(values)] = values
    return out


def filter_in_registers(left: Codes, right: Codes, limits: Limits, upper: bool) -> Candidates:
    """The pairs of 8-bit codes that pass the limits; with `upper`, only those with i < j."""
    unsigned, (_, panels, offset) = left.data[0], right.data
    coarse_need = limits.need - limits.weight * limits.slack.max()
    padded = (
        *(_padded(by_row, len(unsigned), 1e30) for by_row in (limits.need, limits.weight, coarse_need)),
        *(_padded(by_column, offset.shape[1], 0) for by_column in (limits.scale, limits.slack)),
    )
    shape, position = (len(limits.need), len(limits.scale)), 0
    rows, columns = np.empty((2, CANDIDATES + SIDE**2 + AT_ONCE), np.int32)
    while position >= 0:
        found, position = _fill((unsigned, panels, offset), padded, shape, upper, position, rows, columns)
        yield rows[:found], columns[:found]


@dataclass(frozen=True)
class BlasEngine:
    """Multiplies in float32, with whatever BLAS NumPy has."""

    levels, cost, kind_of_sums = np.inf, 5, np.float32  # see `IntegerEngine`

    def encode(self, units: Floats) -> Codes:
        """The error bounds that of a product of unit vectors: each run in any order, and then the runs."""
        count, n = units.shape
        error = np.full(count, np.expm1((min(n, RUN) + n // RUN + 2) * 2.0**-24) / 2)
        return Codes(np.ones(count), error, error, units.astype(np.float32))

    def multiply(self, factors: Sequence[tuple[Codes, Codes]], top: int, first: int, out: Array) -> None:
        """Fill a square of `out` for each couple, with products from row `top` and column `first` on.

        Where the first couple's codes are one and the same, those under the diagonal may be left out.
        """
        for (left, right), square in zip(factors, out, strict=True):
            x, y = left.data[top:][: len(square)], right.data[first:][: len(square)]
            sums = np.matmul(x[:, :RUN], y[:, :RUN].T, out=square[: len(x), : len(y)])
            for start in range(RUN, x.shape[1], RUN):
                sums += x[:, start : start + RUN] @ y[:, start : start + RUN].T


BLAS = BlasEngine()
Engine = BlasEngine | IntegerEngine


def engines_for(n_multiplications: float) -> list[Engine]:
    """The engines to choose from, the coarsest and quickest first. All of them give the same pairs.

    BLAS does the first work of a process, so a small job never waits for the integer kernels to compile.
    """
    global _work_so_far
    _work_so_far += n_multiplications
    return [BYTES, SHORTS, BLAS] if TILE and _work_so_far >= SMALL_WORK else [BLAS]


@compiled
def _mark(products: Array, limits: tuple[Array, ...], top: int, first: int, passed: Mask) -> None:
    need, weight = limits[0][top : top + SIDE], limits[1][top : top + SIDE]
    scale, slack = limits[2][first : first + SIDE], limits[3][first : first + SIDE]
    for i in range(len(need)):
        own_need, own_weight = need[i], weight[i]
        for j in range(len(scale)):
            passed[i, j] = abs(np.float32(products[i, j])) * scale[j] + own_weight * slack[j] >= own_need


def _by_stored_products(engine: Engine, left: Codes, right: Codes, limits: Limits, upper: bool) -> Candidates:
    products = aligned((1, SIDE, SIDE), engine.kind_of_sums)
    in_float32 = tuple(values.astype(np.float32) for values in limits)

    def mark(top: int, first: int, passed: Mask) -> None:
        engine.multiply([(left, right)], top, first, products)
        _mark(products[0], in_float32, top, first, passed)

    return by_squares(mark, len(left.scale), len(right.scale), upper)


def passing(engine: Engine, left: Codes, right: Codes, limits: Limits, upper: bool) -> Candidates:
    """The pairs that pass the limits; with `upper`, only those with i < j."""
    if engine is BYTES:
        return filter_in_registers(left, right, limits, upper)
    return _by_stored_products(engine, left, right, limits, upper)


def known_vectors(count: int, n_samples: int) -> Floats:
    """Unit vectors whose values differ only in sign.

    Their codes have next to no error, so a product that is slightly wrong changes the candidates.
    """
    return np.random.default_rng(0).choice([-1, 1], (count, n_samples)) / np.sqrt(n_samples)


def gives_known_answer(engine: Engine, stored: bool) -> bool:
    """Whether it finds just the right pairs among the known vectors, by `multiply` if `stored`."""
    count, n = 101, 1111  # more than a tile and a stretch, and multiples of neither
    codes = engine.encode(units := known_vectors(count, n))
    sizes = np.triu(np.abs(np.einsum("ik,jk", units, units)), 1)  # einsum uses no BLAS
    for bar in np.array([40, 100]) / n:  # the products are odd multiples of this step
        limits = Limits.of(codes, codes, np.full(count, bar))
        pieces = (_by_stored_products if stored else passing)(engine, codes, codes, limits, upper=True)
        found = sorted(pair for piece in pieces for pair in np.column_stack(piece).tolist())
        if found != np.argwhere(sizes >= bar).tolist():
            return False
    return True


@cache
def checked(engine: Engine, stored: bool = True) -> Engine:
    """The engine once it has shown that it works here, or else BLAS."""
    if gives_known_answer(engine, stored):
        return engine
    if engine is BLAS:
        raise RuntimeError(
            "NumPy's BLAS got a known product wrong on this machine, so no scan can be trusted. "
            "Reinstall NumPy and numba."
        )
    warnings.warn(
        f"The {TILE and TILE.name} kernel got a known product wrong on this machine, so the scan uses BLAS. "
        "That is slower and finds the same edges.",
        RuntimeWarning,
        stacklevel=2,
    )
    return checked(BLAS)
