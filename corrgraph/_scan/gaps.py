"""Ruling out pairs of variables that have many gaps.

One product bounds their correlation poorly, since the gaps of either may hide most of the other. The sums
over the shared samples are products too: of the values, their squares, and the masks.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices, compiled_sums
from corrgraph._scan.blas import BlasEngine
from corrgraph._scan.blocks import ROUNDING, Block, Codes
from corrgraph._scan.integer import CANDIDATES, SIDE, IntegerEngine, multiplier

SHARES = 128  # the steps in which a bar may fall with the share of samples that a pair has
VALUES, SQUARES, MASK = range(3)
PRODUCTS = ((VALUES, VALUES), (MASK, MASK), (VALUES, MASK), (MASK, VALUES), (SQUARES, MASK), (MASK, SQUARES))


class _Parts(NamedTuple):
    codes: list[Codes]
    figures: Array  # rows: the three codes' scales, and the errors of sums of values and of squares


def _parts(block: Block, engine: BlasEngine | IntegerEngine) -> _Parts:
    if (key := type(engine)) not in block.memo:
        # Scaled to a length of 1 at most, as engines expect.
        vectors = block.units, block.units**2, block.mask / np.sqrt(block.n_samples)
        codes = [engine.encode(part) for part in vectors]
        errors = (codes[part].error + codes[MASK].error + ROUNDING for part in (VALUES, SQUARES))
        block.memo[key] = _Parts(codes, np.array([*(part.scale for part in codes), *errors], np.float32))
    return block.memo[key]


@compiled_sums
def _select(
    sums: Array,
    x: Array,
    y: Array,
    bars: tuple[Floats, Floats],
    top: int,
    first: int,
    upper: bool,
    n: int,
    out: Indices,
    found: int,
) -> int:
    """Add to the `found` pairs those of a tile whose correlation may reach the bar; return the new count.

    With c the number of shared samples, a sum over them of rounded values is within sqrt(c) times the
    codes' error. The covariance is bounded from above and the variances from below.
    """
    real, width = np.float32, min(SIDE, y.shape[1] - first)
    passed, root_n, fewest = np.zeros(SIDE, np.uint8), real(np.sqrt(n)), real((MIN_SAMPLES - 0.5) / n)
    shares, covariances, variances = np.empty(SIDE, real), np.empty(SIDE, real), np.empty(SIDE, real)
    words, span = passed.view(np.uint64), slice(first, first + width)
    y_values, y_squares, y_mask, y_error, y_slack = y[0, span], y[1, span], y[2, span], y[3, span], y[4, span]
    for r in range(min(SIDE, x.shape[1] - top)):
        i = top + r
        x_values, x_squares, x_mask, x_error, x_slack = x[0, i], x[1, i], x[2, i], x[3, i], x[4, i]
        bar = real(bars[0][i] ** 2)
        for c in range(width):
            share = sums[1, r, c] * x_mask * y_mask[c]
            inverse = real(1) / np.sqrt(max(share, fewest))
            x_shift = sums[2, r, c] * x_values * y_mask[c] * inverse
            y_shift = sums[3, r, c] * x_mask * y_values[c] * inverse
            x_sum, y_sum = sums[4, r, c] * x_squares * y_mask[c], sums[5, r, c] * x_mask * y_squares[c]
            x_room, y_room = x_slack * share * inverse, y_slack[c] * share * inverse
            x_reach, y_reach = abs(x_shift) + x_error, abs(y_shift) + y_error[c]
            x_variance = max((x_sum - x_room) * root_n - x_reach * x_reach, real(0))
            y_variance = max((y_sum - y_room) * root_n - y_reach * y_reach, real(0))
            # A length is at most its square plus a quarter.
            x_length = (x_sum + x_room) * root_n + real(0.25)
            y_length = (y_sum + y_room) * root_n + real(0.25)
            covariance = (
                abs(sums[0, r, c] * x_values * y_values[c] - x_shift * y_shift)
                + x_error * (y_length + y_reach)
                + y_error[c] * (x_length + x_reach)
            )
            shares[c], covariances[c], variances[c] = share, covariance * covariance, x_variance * y_variance
            passed[c] = (covariances[c] >= bar * variances[c]) & (share >= fewest)
        for word in range(len(words)):
            if words[word]:
                for c in range(8 * word, min(8 * word + 8, width)):
                    higher = bars[1][min(int(shares[c] * SHARES + real(0.01)), SHARES - 1)]
                    reaches = covariances[c] >= higher * higher * variances[c]
                    out[0, found], out[1, found] = i, first + c
                    found += passed[c] & reaches & (not upper or i < first + c)
    return found


def most_samples(n_samples: int) -> Floats:
    """The most samples that a pair has in each step of `by_share`; see `scan_blocks`."""
    return np.ceil(np.arange(1, SHARES + 1) * n_samples / SHARES)


def candidates_with_gaps(
    left: Block, right: Block, bars: Floats, by_share: Floats | None, coarse: bool
) -> Iterator[tuple[Array, Array]]:
    """Yield, in pieces, the positions of the pairs that may reach their bars. `coarse` allows 8-bit codes."""
    engine, upper = multiplier(coarse), left is right
    both_bars = bars, np.zeros(SHARES) if by_share is None else by_share
    x, y = _parts(left, engine), _parts(right, engine)
    sums = np.empty((len(PRODUCTS), SIDE, SIDE), np.float32)
    out, found = np.empty((2, CANDIDATES + SIDE * SIDE + 1), np.int32), 0
    factors = [(x.codes[a], y.codes[b]) for a, b in PRODUCTS]
    for top in range(0, len(left.nodes), SIDE):
        for first in range(top if upper else 0, len(right.nodes), SIDE):
            engine.multiply(factors, top, first, sums)
            found = _select(
                sums, x.figures, y.figures, both_bars, top, first, upper, left.n_samples, out, found
            )
            if found >= CANDIDATES:
                yield out[0, :found], out[1, :found]
                found = 0
    yield out[0, :found], out[1, :found]
