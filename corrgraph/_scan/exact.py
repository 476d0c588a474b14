"""The exact scan of two blocks: the quickest filter that is fine enough, and then float64.

With many samples the bars fall and the rounding of 8-bit codes does not, so finer codes take over.

With few gaps, the usual bound is widened by what they could hide. With many, they may hide most of the other
variable. The sums over the shared samples are then bounded by six products: of the values, their squares,
and the masks.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numba
import numpy as np
from scipy import special

from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices, Mask, compiled_sums
from corrgraph._scan import engines
from corrgraph._scan.blocks import COPIES, Block, Pairs
from corrgraph._scan.engines import BLAS, BYTES, ROUNDING, SIDE, Candidates, Codes, Engine, Limits
from corrgraph._scan.sparse import SparseBlock, scan_sparse
from corrgraph._scan.tile import dot_products

VALUES, SQUARES, MASK = range(3)
PRODUCTS = ((VALUES, VALUES), (MASK, MASK), (VALUES, MASK), (MASK, VALUES), (SQUARES, MASK), (MASK, SQUARES))
ZERO, QUARTER, ONE = np.array([0, 0.25, 1], np.float32)  # plain numbers would make `may_reach` float64
MANY_SAMPLES = 1000
MANY_GAPS = 0.15  # so many of a Gaussian variable's values can hold half of its variance
SETTLING = 70  # what a candidate costs, in units of its 8-bit product among all others, at 20,000 samples
GAP_WASTE = 0.01  # settling this share of the pairs with gaps costs as much as six products of all


def _extremes(block: Block, share: float) -> tuple[Floats, Floats, Indices | int]:
    """For each unit vector: this share of its sizes, falling; the size of its sum; its number of samples."""
    (sizes := np.abs(block.units)).sort(axis=1)
    largest = sizes[:, ::-1][:, : int(share * block.n_samples)].copy()
    count = block.n_samples if block.present is None else block.present.sum(1)
    return largest, np.abs(block.units.sum(1)), count


def _after_losing(block: Block, lost: int) -> tuple[Array, Array]:
    """What losing so many samples can do to each unit vector.

    Returns the least length that is left after centring, and the most that centring takes away.
    """
    largest, total, count = block.once(_extremes, MANY_GAPS)
    worst, remaining = largest[:, :lost], np.maximum(count - lost, MIN_SAMPLES)
    shift = np.minimum((total + worst.sum(1)) / np.sqrt(remaining), 1)
    return np.sqrt(np.maximum(1 - (worst**2).sum(1) - shift**2, 0)), shift


def _widened_limits(left: Block, right: Block, codes: tuple[Codes, Codes], bars: Floats) -> Limits:
    """A correlation r needs a product of at least r * length_u * length_v - shift_u * shift_v."""
    left_length, left_shift = left.once(_after_losing, right.most_gaps)
    length, shift = right.once(_after_losing, left.most_gaps)
    need, weight, scale, slack = Limits.of(*codes, bars * left_length)
    slack = slack + (codes[0].error.max() + ROUNDING) * (1 - length) + left_shift.max() * shift
    # Where next to nothing may be left, a slack of 2 lets every pair through.
    divisor = np.maximum(length, 0.05)
    return Limits(need, weight, scale / divisor, np.where(length > 0.05, slack / divisor, 2))


def gap_codes(units: Any, mask: Any, rounded: Callable[[Any], Codes]) -> tuple[list[Codes], list[Any]]:
    """The codes of the values, squares and mask, and five figures for each row: the codes' scales, and the
    errors of sums of values and of squares."""
    codes = [rounded(part) for part in (units, units**2, mask / units.shape[1] ** 0.5)]  # none longer than 1
    # The squares cover the product of two distances, as `may_reach` takes no length to be under a quarter.
    values, squares, of_mask = (part.error + 2 * part.distance**2 for part in codes)
    errors = [values + of_mask + ROUNDING, squares + of_mask + ROUNDING]
    return codes, [part.scale for part in codes] + errors


def gap_constants(n_samples: int, t_bar: float) -> Floats:
    """The last argument of `may_reach`."""
    return np.array([n_samples**0.5, (MIN_SAMPLES - 0.5) / n_samples, t_bar**2], np.float32)


def may_reach(bar: Any, sums: Any, x: Any, y: Any, constants: Any) -> Any:
    """Whether a pair may reach the bar, with its covariance at its most and its variances at their least.

    `sums` are its `PRODUCTS`, and `x` and `y` its ends' figures. With c shared samples, a sum of rounded
    values over them is within sqrt(c) times the codes' error. numba and Triton both compile this.
    """
    root_n, fewest, t_square = constants
    x_values, x_squares, x_mask, x_error, x_slack = x
    y_values, y_squares, y_mask, y_error, y_slack = y
    share = sums[1] * x_mask * y_mask
    root = np.sqrt(np.maximum(share, fewest))
    inverse = ONE / root
    x_shift, y_shift = sums[2] * x_values * y_mask * inverse, sums[3] * x_mask * y_values * inverse
    x_sum, y_sum = sums[4] * x_squares * y_mask, sums[5] * x_mask * y_squares
    x_room, y_room = x_slack * root, y_slack * root
    x_reach, y_reach = np.abs(x_shift) + x_error, np.abs(y_shift) + y_error
    x_variance = np.maximum((x_sum - x_room) * root_n - x_reach * x_reach, ZERO)
    y_variance = np.maximum((y_sum - y_room) * root_n - y_reach * y_reach, ZERO)
    # A length is at most its square plus a quarter.
    x_length, y_length = (x_sum + x_room) * root_n + QUARTER, (y_sum + y_room) * root_n + QUARTER
    covariance = np.abs(sums[0] * x_values * y_values - x_shift * y_shift)
    covariance += x_error * (y_length + y_reach) + y_error * (x_length + x_reach)
    square, variance = covariance * covariance, x_variance * y_variance
    has_the_t = square * (share * (ONE - t_square) + t_square) >= t_square * variance
    return (square >= bar * bar * variance) & has_the_t & (share >= fewest)


_may_reach = numba.njit(may_reach, inline="always")


def _encoded(block: Block, engine: Engine) -> tuple[list[Codes], Array]:
    codes, figures = gap_codes(block.units, block.mask, engine.encode)
    return codes, np.array(figures, np.float32)


@compiled_sums
def _mark(sums: Array, x: Array, y: Array, bars: Floats, constants: tuple, passed: Mask) -> None:
    """`x` and `y` hold the figures of the square's rows and columns."""
    real = np.float32
    for r in range(len(bars)):
        own, bar = (x[0, r], x[1, r], x[2, r], x[3, r], x[4, r]), real(bars[r])
        for c in range(y.shape[1]):
            head = real(sums[0, r, c]), real(sums[1, r, c]), real(sums[2, r, c])
            rest = real(sums[3, r, c]), real(sums[4, r, c]), real(sums[5, r, c])
            other = y[0, c], y[1, c], y[2, c], y[3, c], y[4, c]
            passed[r, c] = _may_reach(bar, head + rest, own, other, constants)


def _by_six_products(engine: Engine, left: Block, right: Block, bars: Floats, t_bar: float) -> Candidates:
    """The pairs that may reach their bars; see `scan_blocks`."""
    (x_codes, x), (y_codes, y) = left.once(_encoded, engine), right.once(_encoded, engine)
    factors = [(x_codes[a], y_codes[b]) for a, b in PRODUCTS]
    sums = engines.aligned((len(PRODUCTS), SIDE, SIDE), engine.kind_of_sums)
    own = tuple(gap_constants(left.n_samples, t_bar))

    def mark(top: int, first: int, passed: Mask) -> None:
        engine.multiply(factors, top, first, sums)
        rows, columns = slice(top, top + SIDE), slice(first, first + SIDE)
        _mark(sums, x[:, rows].copy(), y[:, columns].copy(), bars[rows], own, passed)

    return engines.by_squares(mark, len(left.nodes), len(right.nodes), left is right)


def _some_rows(block: Block) -> slice:
    return slice(None, None, len(block.nodes) // 16 + 1)


def _typical_error(block: Block, engine: Engine) -> float:
    return 0 if engine is BLAS else engines.typical_error(block.units[_some_rows(block)], engine.levels)


def _codes(block: Block, engine: Engine) -> Codes:
    return engine.encode(block.units)


def _waste(bars: Floats, lowered: Floats, n_samples: int) -> float:
    """The share of the pairs in noise that reach the lowered bars, and not the true ones."""
    low, high = (special.erfc(np.maximum(own, 0) * np.sqrt(n_samples / 2)).mean() for own in (lowered, bars))
    return float(low - high)


def _cheapest_engine(left: Block, right: Block, bars: Floats) -> Engine:
    """The engine that should cost least, with the candidates that its rounding adds."""

    def cost(engine: Engine) -> float:
        error = left.once(_typical_error, engine) + right.once(_typical_error, engine)
        return engine.cost + SETTLING * _waste(bars, bars - error, left.n_samples)

    choices = engines.engines_for(left.units.size * len(right.nodes) / (1 + (left is right)))
    return choices[0] if left.n_samples < MANY_SAMPLES else min(choices, key=cost)


def _candidates(left: Block, right: Block, bars: Floats, t_bar: float) -> Candidates:
    n, rows, columns = left.n_samples, _some_rows(left), _some_rows(right)
    engine = _cheapest_engine(left, right, bars[rows])
    if max(left.most_gaps, right.most_gaps) <= MANY_GAPS * n:
        engine = engines.checked(engine, stored=False)
        x, y = left.once(_codes, engine), right.once(_codes, engine)
        if left.present is None and right.present is None:
            return engines.passing(engine, x, y, Limits.of(x, y, bars), left is right)
        limits = _widened_limits(left, right, (x, y), bars)
        needed = limits.need[rows, None] - limits.weight[rows, None] * limits.slack[columns]
        lowered = needed * x.scale[rows, None] * (y.scale / limits.scale)[columns]
        if _waste(bars[rows], lowered, n) <= GAP_WASTE:
            return engines.passing(engine, x, y, limits, left is right)
    # 16-bit codes would round the masks, which count the shared samples.
    return _by_six_products(engines.checked(BYTES if engine is BYTES else BLAS), left, right, bars, t_bar)


@compiled_sums
def shared_correlation(u: Array, v: Array, in_u: Mask, in_v: Mask) -> tuple[float, int]:
    """The correlation over the samples that both have, or NaN, and the number of those samples."""
    first = 0
    while first < len(u) - 1 and not (in_u[first] and in_v[first]):
        first += 1
    # Measuring from a shared sample avoids cancellation, and makes a constant exactly zero.
    origin_u, origin_v = np.float64(u[first]), np.float64(v[first])
    count = sum_u = sum_v = uu = vv = uv = 0.0
    for k in range(len(u)):
        both = np.float64(in_u[k] & in_v[k])
        a, b = (u[k] - origin_u) * both, (v[k] - origin_v) * both
        count += both
        sum_u += a
        sum_v += b
        uu += a * a
        vv += b * b
        uv += a * b
    if count < MIN_SAMPLES or min(uu, vv) < 1e-28:
        return np.nan, int(count)
    spread = np.sqrt((uu - sum_u * sum_u / count) * (vv - sum_v * sum_v / count))
    return min(max((uv - sum_u * sum_v / count) / spread, -1.0), 1.0), int(count)


@compiled_sums
def pair_correlations(left: tuple, right: tuple, rows: Array, columns: Indices) -> tuple[Array, Array]:
    """The correlations of chosen pairs, and their numbers of samples. Each side is (units, present)."""
    values, counts = np.empty(len(rows)), np.empty(len(rows), np.int32)
    for c in range(len(rows)):
        i, j = rows[c], columns[c]
        values[c], counts[c] = shared_correlation(left[0][i], right[0][j], left[1][i], right[1][j])
    return values, counts


@compiled_sums
def _keep_reaching(rows: Array, columns: Indices, bars: Floats, values: Array) -> int:
    """Move the pairs that reach their bars to the front, and return their number.

    In one loop with the products, each store would hold the next product up.
    """
    kept = 0
    for c in range(len(rows)):
        i, value = np.uint32(rows[c]), values[c]
        value = np.sign(value) if abs(value) > COPIES else value
        rows[kept], columns[kept], values[kept] = i, columns[c], value
        kept += abs(value) >= bars[i]
    return kept


def settle(left: Block, right: Block, rows: Indices, columns: Indices, bars: Floats) -> Pairs:
    """The candidates that reach their rows' bars in float64. This may overwrite `rows` and `columns`."""
    if left.present is None and right.present is None:
        values = dot_products(left.units, right.units, rows, columns)
        kept = _keep_reaching(rows, columns, bars, values)
        return Pairs(rows[:kept], columns[:kept], values[:kept])
    values, counts = pair_correlations((left.units, left.mask), (right.units, right.mask), rows, columns)
    np.sign(values, out=values, where=np.abs(values) > COPIES)
    return Pairs(rows, columns, values, left.n_samples - counts).take(np.abs(values) >= bars[rows])


def scan_blocks(
    left: Block | SparseBlock, right: Block | SparseBlock, bars: Floats, t_bar: float = 0
) -> Iterator[Pairs]:
    """Yield the pairs whose correlation is at least as large as the left row's bar.

    Pairs are named by their positions in the blocks. Within one block, each pair comes once.
    The caller may raise `bars` in place as it goes. Pairs with gaps may be left out if their t statistic,
    r sqrt(samples / (1 - r^2)), is under that of the correlation `t_bar` over all samples.
    """
    if isinstance(left, SparseBlock) and isinstance(right, SparseBlock):
        yield from scan_sparse(left, right, bars)
        return
    left, right = left.load(), right.load()
    for rows, columns in _candidates(left, right, bars, t_bar):
        if len(rows) and len(pairs := settle(left, right, rows, columns, bars)):
            yield pairs
