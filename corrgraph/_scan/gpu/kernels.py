"""The Triton kernels. None writes a product of codes to memory, and those products are exact integers.

The length of the vectors is a `constexpr` only where it takes one product. As the bound of a loop, a
constant made Triton 3.6 give wrong products on an H100.
"""

from types import FunctionType

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from corrgraph._scan import exact
from corrgraph._scan import tile as cpu

TILE = constexpr(128)  # the side of a square of pairs that one program multiplies
HALF = constexpr(64)  # listing takes more registers than flagging, so a program lists a quarter of a tile
LONGEST_STEP = constexpr(128)  # samples that are multiplied at a time
RUN = constexpr(128)  # tiles of columns that pass by one tile of short rows
BAND = constexpr(16)  # tiles of long rows that go together, so that they stay in the cache
PAIRS = constexpr(32)  # that one program settles
LANES, STRETCH = constexpr(cpu.LANES), constexpr(cpu.STRETCH)

# Triton compiles a kernel again for numbers that equal 1 or divide by 16. These are left out of that, so
# the kernel that gave the known answer is the one that runs the job.
kernel = triton.jit(do_not_specialize=["first", "stop", "upper", "n_rows", "room", "total"])

# The CPU's own function, with Triton in the place of NumPy.
_NUMBERS = {name: constexpr(float(getattr(exact, name))) for name in ("ZERO", "QUARTER", "ONE")}
_NAMES = {"np": tl, "Any": tensor, "__name__": __name__, **_NUMBERS}
_may_reach = triton.jit(FunctionType(exact.may_reach.__code__, _NAMES))


@triton.jit
def _products(left: tensor, right: tensor, at: tl.tuple, length: tensor, STEP: constexpr) -> tensor:
    rows, columns = at
    samples = tl.arange(0, STEP)
    x = left + rows.to(tl.int64)[:, None] * length + samples[None, :]
    y = right + columns.to(tl.int64)[None, :] * length + samples[:, None]
    sums = tl.zeros((rows.shape[0], columns.shape[0]), tl.int32)
    for start in range(0, length, STEP):
        sums = tl.dot(tl.load(x + start), tl.load(y + start), sums, out_dtype=tl.int32)
    return sums


@triton.jit
def _flag(flag: tensor, sums: tensor, need: tensor, scale: tensor, spare: tensor) -> None:
    """The test of `Limits` for each row's largest product, with a tile's largest scale, weight and slack."""
    largest = tl.maximum(tl.max(sums, 1), -tl.min(sums, 1)).to(tl.float32)
    tl.store(flag + tl.zeros((TILE,), tl.int32), 1, mask=largest * scale + spare >= need)


@kernel
def flag_short(
    left: tensor,
    right: tensor,
    limits: tl.tuple,
    flags: tensor,
    first: tensor,
    stop: tensor,
    upper: tensor,
    STEP: constexpr,
) -> None:
    """Flag the tiles that may hold a candidate, in the columns of tiles from `first` to `stop`."""
    need, weight, scale, slack = limits
    top, start = tl.program_id(0).to(tl.int64), first + tl.program_id(1).to(tl.int64) * RUN
    rows, samples = top * TILE + tl.arange(0, TILE), tl.arange(0, STEP)
    x = tl.load(left + rows[:, None] * STEP + samples[None, :])
    needs, heaviest = tl.load(need + rows), tl.load(weight + top)
    for tile in range(tl.maximum(start, top * upper), tl.minimum(start + RUN, stop)):
        y = tl.load(right + (tl.arange(0, TILE) + tile * TILE)[None, :] * STEP + samples[:, None])
        flag, sums = flags + top * (stop - first) + tile - first, tl.dot(x, y, out_dtype=tl.int32)
        _flag(flag, sums, needs, tl.load(scale + tile), heaviest * tl.load(slack + tile))


@kernel
def flag_long(
    left: tensor,
    right: tensor,
    limits: tl.tuple,
    flags: tensor,
    first: tensor,
    stop: tensor,
    upper: tensor,
    n_rows: tensor,
    length: tensor,
) -> None:
    """As `flag_short`, for vectors of more than one step."""
    need, weight, scale, slack = limits
    top = (tl.program_id(2) * BAND + tl.program_id(0)).to(tl.int64)
    tile = first + tl.program_id(1).to(tl.int64)
    if (top * TILE < n_rows) & (top * upper <= tile):
        rows, columns = top * TILE + tl.arange(0, TILE), tile * TILE + tl.arange(0, TILE)
        sums = _products(left, right, (rows, columns), length, LONGEST_STEP)
        needs, heaviest = tl.load(need + rows), tl.load(weight + top)
        flag = flags + top * (stop - first) + tile - first
        _flag(flag, sums, needs, tl.load(scale + tile), heaviest * tl.load(slack + tile))


@triton.jit
def _passing(
    left: tensor, right: tensor, limits: tl.tuple, at: tl.tuple, length: tensor, STEP: constexpr
) -> tensor:
    need, weight, scale, slack = limits
    rows, columns = at
    spare = tl.load(weight + rows)[:, None] * tl.load(slack + columns)[None, :]
    sizes = tl.abs(_products(left, right, at, length, STEP).to(tl.float32))
    return sizes * tl.load(scale + columns)[None, :] + spare >= tl.load(need + rows)[:, None]


@triton.jit
def _figures(at: tensor) -> tl.tuple:
    return tl.load(at), tl.load(at + 1), tl.load(at + 2), tl.load(at + 3), tl.load(at + 4)


@triton.jit
def _passing_with_gaps(
    left: tl.tuple, right: tl.tuple, limits: tl.tuple, at: tl.tuple, length: tensor, STEP: constexpr
) -> tensor:
    x_values, x_squares, x_mask = left
    y_values, y_squares, y_mask = right
    bars, x_figures, y_figures, constants = limits
    rows, columns = at
    sums = (
        _products(x_values, y_values, at, length, STEP).to(tl.float32),
        _products(x_mask, y_mask, at, length, STEP).to(tl.float32),
        _products(x_values, y_mask, at, length, STEP).to(tl.float32),
        _products(x_mask, y_values, at, length, STEP).to(tl.float32),
        _products(x_squares, y_mask, at, length, STEP).to(tl.float32),
        _products(x_mask, y_squares, at, length, STEP).to(tl.float32),
    )
    x, y = _figures(x_figures + 5 * rows[:, None]), _figures(y_figures + 5 * columns[None, :])
    own = tl.load(constants), tl.load(constants + 1), tl.load(constants + 2)
    return _may_reach(tl.load(bars + rows)[:, None], sums, x, y, own)


@kernel
def list_candidates(
    tiles: tensor,
    pairs: tensor,
    count: tensor,
    room: tensor,
    n_rows: tensor,
    first: tensor,
    stop: tensor,
    upper: tensor,
    length: tensor,
    left: tl.tuple,
    right: tl.tuple,
    limits: tl.tuple,
    STEP: constexpr,
) -> None:
    """Count the candidates of these `tiles` in the columns from `first` to `stop`, and list those that fit.

    Each side has its codes: one kind, or with gaps three.
    """
    # Once the room is used up the caller starts again, so the count stops before it can overflow.
    if tl.atomic_add(count, 0, sem="relaxed") <= room:
        tile, quarter, within = tiles + 2 * tl.program_id(0), tl.program_id(1), tl.arange(0, HALF)
        rows = within + tl.load(tile).to(tl.int32) * TILE + quarter // 2 * HALF
        columns = within + tl.load(tile + 1).to(tl.int32) * TILE + quarter % 2 * HALF
        if len(left) == 1:
            passed = _passing(left[0], right[0], limits, (rows, columns), length, STEP)
        else:
            passed = _passing_with_gaps(left, right, limits, (rows, columns), length, STEP)
        passed &= (rows < n_rows)[:, None] & ((columns >= first) & (columns < stop))[None, :]
        passed &= tl.where(upper != 0, rows, -1)[:, None] < columns[None, :]
        slots = tl.atomic_add(count + tl.zeros(passed.shape, tl.int32), 1, mask=passed, sem="relaxed")
        both_ends = (rows.to(tl.int64) << 32)[:, None] + columns[None, :]
        tl.store(pairs + slots, both_ends, mask=passed & (slots < room))


@triton.jit
def _add_halves(sums: tensor) -> tensor:
    return tl.sum(tl.reshape(sums, (PAIRS, 2, sums.shape[1] // 2)), 1)


@kernel
def settle(left: tensor, right: tensor, ends: tl.tuple, values: tensor, total: tensor, n: tensor) -> None:
    """The float64 products of pairs, summed in the order of `dot_products`, and so the same to the bit."""
    places, lanes = tl.program_id(0) * PAIRS + tl.arange(0, PAIRS), tl.arange(0, LANES)[None, :]
    x = left + tl.load(ends[0] + places, places < total, 0)[:, None] * n + lanes
    y = right + tl.load(ends[1] + places, places < total, 0)[:, None] * n + lanes
    whole = tl.zeros((PAIRS,), tl.float64)
    for start in range(0, n, STRETCH):
        sums = tl.zeros((PAIRS, LANES), tl.float64)
        for k in range(start, tl.minimum(start + STRETCH, n), LANES):
            sums = tl.fma(tl.load(x + k, k + lanes < n, 0), tl.load(y + k, k + lanes < n, 0), sums)
        whole += tl.reshape(_add_halves(_add_halves(_add_halves(sums))), (PAIRS,))
    tl.store(values + places, whole, places < total)
