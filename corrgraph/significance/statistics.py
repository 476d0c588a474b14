"""Statistics of a set of unit vectors that grow when an assumption of the Gaussian theory fails."""

import numpy as np
from scipy import fft

from corrgraph._base import Array
from corrgraph.scores.spread import log_noise
from corrgraph.scores.units import standardise


def shape_statistics(units: Array) -> Array:
    """Skew, heavy tails, light tails, and a mix of those."""
    n, squares = units.shape[1], units * units
    skew, kurtosis = (
        np.einsum("ij,ij->i", squares, units),
        np.log(np.einsum("ij,ij->i", squares, squares) + 1e-30),
    )
    return np.array([n * np.mean(skew**2), kurtosis.mean(), -kurtosis.mean(), kurtosis.std()])


def _lagged(units: Array, lag: int) -> Array:
    return np.einsum("ij,ij->i", units[:, lag:], units[:, :-lag])


def serial_statistics(units: Array) -> Array:
    """Autocorrelation that the variables share, at short lags and at any, and that of either sign."""
    n = units.shape[1]
    first, second = (_lagged(units, lag) + 1 / n for lag in (1, 2))
    spectrum = fft.rfft(units, fft.next_fast_len(2 * n, real=True))
    pooled = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(0))[1 : n // 2]
    any_lag = ((pooled + (1 - np.arange(1, n // 2) / n) / (n - 1)) ** 2).sum()
    return np.sqrt(n * np.array([first.mean() ** 2, any_lag, np.mean(first**2 + second**2)]))


def square_scores(units: Array) -> Array:
    """Unit vectors of the squares."""
    squares = np.ascontiguousarray(units * units, float)
    standardise(squares)
    return squares


def shared_spread(units: Array) -> Array:
    """The mean correlation between the squares of two variables."""
    squares = square_scores(units)
    return np.array([((squares.sum(0) ** 2).sum() - (squares**2).sum()) / len(squares) ** 2])


def uneven_noise(units: Array) -> Array:
    """How much the samples differ in noise: slower than `shared_spread`, but not blunted by factors."""
    noise = np.exp(log_noise(units))
    return np.array([noise.std() / noise.mean()])


def leading_pattern(squares: Array) -> Array:
    """The first principal component, by power iteration."""
    pattern = squares[np.abs(squares @ squares[:8].T).sum(1).argmax()]
    for _ in range(8):
        pattern = (squares @ pattern) @ squares
        pattern /= np.linalg.norm(pattern) or 1
    return pattern


def partial_spread(units: Array) -> Array:
    """The strength of the one pattern that the squares follow most, with either sign."""
    squares = square_scores(units)
    return np.array([np.mean((squares @ leading_pattern(squares)) ** 2)])


def spread_along(basis: Array, units: Array) -> Array:
    """How much the squares follow the patterns in an orthonormal basis."""
    return np.array([np.mean((square_scores(units) @ basis) ** 2)])
