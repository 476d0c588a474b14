"""Whether data is a few common factors and plain noise, or as rich as real biology is.

Some faults look like biology: loosely related samples like related conditions, and a trend like samples that
were sorted. What they leave tells them apart. A fault leaves noise that is the same in all directions, beside
a few factors, while real measurements leave factors of every size.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from corrgraph._base import Floats, Mask
from corrgraph._scores.units import medians, smaller_gram, unit_rows
from corrgraph._tail import tail_threshold
from corrgraph._workers import ONE_THREAD, Workers

STRONG = 2.0  # a strong factor's eigenvalue is at least this many times the largest that noise gives
FEW = 6  # plain data has at most so many strong factors
# The *excess* is the median variable's mean squared correlation beside those, over that of noise.
# The calibration benchmark's kinds stay under the first figure, and public expression data is over the other.
PLAIN, RICH = 1.06, 1.14
JUDGED = 256  # so many variables are enough for a median over variables
FEWEST_FOR_MODULES = 16  # variables
# At a level that links noise to this first share of the variables, a module's member has over the second.
CHANCE, MODULAR = 1e-3, 0.01


def independent_variables(units: Floats, dimensions: float, workers: Workers = ONE_THREAD) -> float:
    """The effective number of independent variables among these unit vectors, for a mean over them.

    Under a random rotation of the samples, a quadratic form's mean has a variance that is proportional to
    the spread of the eigenvalues of the vectors' scatter.
    """
    if dimensions <= 1:
        return 1.0
    scatter = smaller_gram(units.astype(np.float32), workers)
    trace = max(float(np.trace(scatter)), 1e-30)
    spread = float((scatter.astype(float) ** 2).sum()) / trace**2 - 1 / dimensions
    return (1 - 1 / dimensions) / max(spread, (1 - 1 / dimensions) / max(len(units), 1))


def outside_modules(rows: Floats, workers: Workers = ONE_THREAD) -> Mask:
    """Which variables belong to no large module. Only in those is a fault clear of true links.

    Chance is judged by the median correlation, so a fault that all variables have makes no module.
    """
    if (alive := np.asarray(rows.any(1))).sum() < FEWEST_FOR_MODULES or rows.shape[1] < 8:
        return alive
    units, living = unit_rows(rows.astype(np.float32)), np.flatnonzero(alive)
    others = units[living[: 2 * JUDGED]].T
    sizes = workers.by_rows(lambda some: np.abs(some @ others), units)
    usual = max(float(medians(sizes[living[-JUDGED // 4 :]].reshape(1, -1))[0]), 1e-6)
    n_effective = np.clip((special.ndtri(0.75) / usual) ** 2 + 1.5, 4, rows.shape[1])
    partners = (sizes > float(tail_threshold(np.log(CHANCE), n_effective))).sum(1, dtype=np.int16)
    outside = alive & (partners <= max(MODULAR * sizes.shape[1], 3))
    return outside if outside.sum() >= alive.sum() / 4 else alive


class FactorModel(NamedTuple):
    loadings: Floats  # an orthonormal basis over the variables
    excess: float  # see `PLAIN`
    whole_excess: float  # the same with the factors left in

    @property
    def plainness(self) -> float:
        """From 0 for rich data to 1 for plain data."""
        return float(np.interp(self.excess, [PLAIN, RICH], [1, 0]))


def _mean_square(units: Floats, loadings: Floats) -> float:
    """The median variable's mean squared correlation beside these factors, less what their removal adds."""
    if not len(units):
        return 0
    rest = unit_rows((units - loadings @ (loadings.T @ units)).astype(np.float32))
    scaled = loadings / np.sqrt(np.maximum(1 - (loadings**2).sum(1, keepdims=True), 0.01))
    squares = (rest[:JUDGED] @ rest.T) ** 2 - (scaled[:JUDGED] @ scaled.T) ** 2
    np.fill_diagonal(squares, 0)
    return float(np.median(squares.sum(1))) / max(len(rest) - 1, 1)


def factor_model(rows: Floats) -> FactorModel:
    """The strong factors of some variables, one to a row, whose samples should be independent."""
    units, lengths = unit_rows(rows).astype(np.float32), np.linalg.norm(rows, axis=1, keepdims=True)
    n_variables, n = np.count_nonzero(lengths), units.shape[1]
    variances, axes = np.linalg.eigh(smaller_gram(units))
    variances, axes = np.maximum(variances[::-1], 1e-12).astype(float), axes[:, ::-1]
    counts = np.arange(max(min(n, n_variables) // 3, 0) + 1)  # of factors, each a candidate
    dimensions, variables = np.maximum(n - 1 - counts, 1), np.maximum(n_variables - counts, 1)
    left = np.cumsum(variances[::-1])[::-1][counts]
    edges = left * (dimensions**-0.5 + variables**-0.5) ** 2  # Marchenko and Pastur's
    count = np.flatnonzero(np.append(True, variances[counts[:-1]] > STRONG * edges[1:]))[-1]
    loadings = axes[:, :count] if len(units) < n else units @ axes[:, :count] / np.sqrt(variances[:count])
    alive = lengths[:, 0] > 0
    excesses = (_mean_square(units[alive], loadings[alive, :k]) * dimensions[k] for k in (min(count, FEW), 0))
    return FactorModel(np.linalg.qr(loadings * lengths)[0], *excesses)
