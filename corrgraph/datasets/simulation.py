"""What the simulators return, and the checks they share."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

Seed = int | np.random.Generator | None


class Simulation(NamedTuple):
    """Simulated data and the graph behind them.

    Attributes
    ----------
    data : ndarray
        Samples by variables.
    graph : scipy.sparse.csr_array
        With an empty diagonal. Each simulator says whether it holds the true marginal correlations, the
        partial ones, or the lags.
    """

    data: np.ndarray
    graph: sparse.csr_array


def without_diagonal(matrix: sparse.sparray) -> sparse.csr_array:
    """Mirror the part above the diagonal, so that rounding cannot break the symmetry."""
    upper = sparse.triu(matrix, k=1)
    return sparse.csr_array(upper + upper.T)


def check_room(needed: int, n_variables: int) -> None:
    if needed > n_variables:
        raise ValueError(f"This model needs at least {needed} variables, but n_variables is {n_variables}.")


def check_correlation(correlation: float) -> None:
    if not -1 < correlation < 1:
        raise ValueError(f"correlation must lie strictly between -1 and 1, not {correlation!r}.")
