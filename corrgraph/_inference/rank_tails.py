"""The tail of a correlation of guarded scores, when one variable's values are shuffled.

Two approximations stand in for the shuffle; docs/statistics.md gives the error rates that result.
"""

import math

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask, compiled, compiled_sums

# Matches the tail of shuffled normal scores at a level of 1e-9 for 16 or more samples; see the benchmark
# rank_tails.py.
COARSENESS = 1.5
BELOW_ONE = 1 - 2.0**-24  # in float32
NEGLECTED = 12  # a term this far under the largest log adds a few millionths to a sum


@compiled_sums
def _tail_terms(correlation: Floats, n_samples: Array, tie_loss: Floats, ranked: Array) -> Array:
    """The terms (a, b, c) of ``a * log(b) - log(c)``; NumPy's logarithms are faster than ours."""
    real, terms = correlation.dtype.type, np.empty((3, len(correlation)), correlation.dtype)
    one, power, base, ratio = real(1), terms[0], terms[1], terms[2]
    for k in range(len(correlation)):
        size, n = min(abs(correlation[k]), one), max(n_samples[k], real(2.5))
        size = size - tie_loss[k] * size * size if n_samples[k] > real(2.5) else real(0)
        square = min(size * size, real(BELOW_ONE))
        square -= real(COARSENESS) * ranked[k] * square * square / (n * np.sqrt(n))
        # A closed form like Boyd's for Mills' ratio: within 2% of the incomplete beta, and far cheaper.
        a = n * real(0.5) - one
        slope = square * real(np.pi) * (a + real(0.25) + one / (real(32) * a + real(8)))
        root = np.sqrt(real((1 - 2 / np.pi) ** 2) * slope + one - square)
        # NumPy's log1p is slow without AVX-512, so the power makes up for the rounding of the base instead.
        base[k] = min(one - square, real(BELOW_ONE))
        power[k], ratio[k] = a * square / (one - base[k]), real(2 / np.pi) * np.sqrt(slope) + root
    return terms


def smooth_log_tail(correlation: Floats, n_samples: Array, tie_loss: Floats, ranked: Array) -> Array:
    """The Gaussian tail, at a correlation lowered for ties and for the coarseness of ranks.

    `tie_loss` is the geometric mean of the two variables'. Normal scores are conditional means of
    Gaussian samples, so by Jensen's inequality a correlation of 1 is worth about 1 - tie_loss; small
    correlations need no correction. The n**-1.5 term keeps the tail above 2 / n!.
    """
    power, base, ratio = _tail_terms(correlation, n_samples, tie_loss, ranked)
    power *= np.log(base, out=base)
    power -= np.log(ratio, out=ratio)
    return np.minimum(power, 0, out=power)


@compiled_sums
def _two_classes(x: Array, cut: float, in_x: Mask, in_y: Mask, out: Floats) -> None:
    """Split a variable at `cut`, over the samples that two variables share, and scale it to length 1 there.

    `out` gets the number of samples, the number of high ones, the difference between the two classes' means,
    and the variances within the high and the low class.
    """
    count = high = total = total_high = squares = squares_high = 0.0
    for k in range(len(x)):
        both = np.float64(in_x[k] & in_y[k])
        above = both * (x[k] > cut)
        count += both
        high += above
        total += both * x[k]
        total_high += above * x[k]
        squares += both * x[k] * x[k]
        squares_high += above * x[k] * x[k]
    mean_high, mean_low = total_high / max(high, 1), (total - total_high) / max(count - high, 1)
    inside_high = max(squares_high / max(high, 1) - mean_high**2, 0.0)
    inside_low = max((squares - squares_high) / max(count - high, 1) - mean_low**2, 0.0)
    whole = max(squares - total * total / count, 1e-30)
    out[0], out[1], out[2] = count, high, (mean_high - mean_low) / np.sqrt(whole)
    out[3], out[4] = inside_high / whole, inside_low / whole


def two_classes(units: Array, cuts: Array, chosen: Indices) -> Floats:
    """The figures of `_two_classes` over all samples, for the chosen rows."""
    out, everywhere = np.zeros((len(units), 5)), np.ones(units.shape[1], bool)
    for i in chosen:
        _two_classes(units[i], cuts[i], everywhere, everywhere, out[i])
    return out


@compiled
def shared_classes(left: tuple, right: tuple, rows: Array, columns: Indices) -> tuple[Floats, Floats]:
    """The figures of `_two_classes` for both ends of pairs with gaps. Each side is (units, present, cut)."""
    x, y = np.empty((len(rows), 5)), np.empty((len(rows), 5))
    for c in range(len(rows)):
        i, j = rows[c], columns[c]
        _two_classes(left[0][i], left[2][i], left[1][i], right[1][j], x[c])
        _two_classes(right[0][j], right[2][j], left[1][i], right[1][j], y[c])
    return x, y


@compiled
def _log_normal_tail(z: float) -> float:
    return math.log(math.erfc(z / math.sqrt(2)) / 2) if z < 30 else -z * z / 2 - math.log(z * 2.5)


@compiled
def _overlap_term(k: int, size: float, x: Floats, y: Floats, f: Array) -> float:
    """The log chance that k samples are high in both variables, and that the correlation reaches `size`.

    k is hypergeometric. Given k, the correlation has a known mean and variance and is near Gaussian.
    """
    n, a, b = int(x[0]), int(x[1]), int(y[1])
    gap_x, high_x, low_x, gap_y, high_y, low_y = x[2], x[3], x[4], y[2], y[3], y[4]
    only_x, only_y, neither = a - k, b - k, n - a - b + k
    chance = f[a] + f[n - a] + f[b] + f[n - b] - f[n] - f[k] - f[only_x] - f[only_y] - f[neither]
    variance = (
        gap_y**2 * (k * only_x * high_x / max(a - 1, 1) + only_y * neither * low_x / max(n - a - 1, 1))
        + gap_x**2 * (k * only_y * high_y / max(b - 1, 1) + only_x * neither * low_y / max(n - b - 1, 1))
        + high_x * (k * high_y + only_x * low_y)
        + low_x * (only_y * high_y + neither * low_y)
    )
    # Only the nearer of the two tails counts. The margin lets the observed value count in full.
    z = (size - 1e-5 - abs(gap_x * gap_y * (k - a * b / n))) / math.sqrt(variance + 1e-14)
    return chance + _log_normal_tail(z)


@compiled
def tied_log_tails(left: Floats, right: Floats, sizes: Floats, logs: Array) -> Array:
    """The tails of pairs of heavily tied variables, from their `two_classes` and the `logs` of factorials.

    For two-valued variables this is Fisher's exact test. The terms have one peak on each side of the
    expected overlap, so the sum starts there and stops where they no longer count.
    """
    out = np.empty(len(sizes))
    for c in range(len(sizes)):
        x, y, size = left[c], right[c], np.float64(sizes[c])
        n, a, b = int(x[0]), int(x[1]), int(y[1])
        middle, top, total = a * b // n, -np.inf, 0.0
        for first, last in ((middle + 1, min(a, b)), (max(0, a + b - n), middle)):
            peak, beyond = first, last
            while peak < beyond:
                k = (peak + beyond) // 2
                rising = _overlap_term(k + 1, size, x, y, logs) > _overlap_term(k, size, x, y, logs)
                peak, beyond = (k + 1, beyond) if rising else (peak, k)
            for k, step in ((peak, 1), (peak - 1, -1)):
                while first <= k <= last:
                    term = _overlap_term(k, size, x, y, logs)
                    if term < top - NEGLECTED:
                        break
                    total = total * math.exp(top - term) + 1 if term > top else total + math.exp(term - top)
                    top, k = max(top, term), k + step
        out[c] = min(top + math.log(total), 0.0)
    return out
