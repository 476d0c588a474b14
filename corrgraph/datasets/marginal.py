"""Simulators whose correlation matrix is sparse. Their graphs hold marginal correlations."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from corrgraph._rules import check_counts
from corrgraph.datasets.simulation import Seed, Simulation, check_correlation, check_room, without_diagonal


def make_block_diagonal(
    n_samples: int = 100,
    n_variables: int = 1000,
    *,
    block_sizes: Sequence[int] = (40, 30, 20),
    correlation: float = 0.7,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate independent blocks of equally correlated variables, followed by noise.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    block_sizes : sequence of int
        The blocks take the first columns, in this order.
    correlation : float
        Between any two members of a block. It cannot be negative.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds marginal correlations. The partial correlations link the same pairs.

    Examples
    --------
    >>> data, graph = make_block_diagonal(50, 10, block_sizes=[3, 2])
    >>> data.shape, graph.nnz // 2
    ((50, 10), 4)
    """
    check_counts(n_samples=n_samples, n_variables=n_variables)
    for size in block_sizes:
        check_counts(block_size=size)
    check_room(sum(block_sizes), n_variables)
    if not 0 <= correlation < 1:
        raise ValueError(f"correlation must be at least 0 and below 1, not {correlation!r}.")
    block = np.repeat(np.arange(len(block_sizes)), block_sizes)
    loadings = np.full(len(block), np.sqrt(correlation))
    return _from_factors(n_samples, n_variables, block, loadings, random_state)


def make_spike_in(
    n_samples: int = 100,
    n_variables: int = 1000,
    *,
    n_pairs: int = 1,
    correlation: float = 0.8,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate noise in which columns (0, 1), (2, 3) and so on are correlated pairs.

    This is the model behind the power calculations of `corrgraph.theory`.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    n_pairs : int
        The number of correlated pairs.
    correlation : float
        Within each pair.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds marginal correlations, which here equal the partial ones.

    Examples
    --------
    >>> make_spike_in(correlation=-0.6).graph[0, 1].round(6)
    np.float64(-0.6)
    """
    check_counts(n_samples=n_samples, n_variables=n_variables, n_pairs=n_pairs)
    check_room(2 * n_pairs, n_variables)
    check_correlation(correlation)
    pair = np.repeat(np.arange(n_pairs), 2)
    return _from_factors(n_samples, n_variables, pair, np.tile([1, correlation], n_pairs), random_state)


def make_moving_average(
    n_samples: int = 100, n_variables: int = 1000, *, order: int = 2, random_state: Seed = 0
) -> Simulation:
    """Simulate an M-dependent process: each variable averages ``order + 1`` adjacent noise terms.

    Variables k places apart have correlation 1 - k / (order + 1), and none beyond ``order`` places.
    The partial correlations are not sparse.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    order : int
        The reach M of the dependence.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds marginal correlations.

    Examples
    --------
    >>> make_moving_average(20, 6, order=3).graph.toarray()[0]
    array([0.  , 0.75, 0.5 , 0.25, 0.  , 0.  ])
    """
    check_counts(n_samples=n_samples, n_variables=n_variables, order=order)
    window = np.full(order + 1, (order + 1) ** -0.5)
    mixing = sparse.diags_array(window, offsets=range(order + 1), shape=(n_variables, n_variables + order))
    noise = np.random.default_rng(random_state).standard_normal((n_variables + order, n_samples))
    return Simulation((mixing @ noise).T, without_diagonal(mixing @ mixing.T))


def _from_factors(
    n_samples: int, n_variables: int, factor: np.ndarray, loadings: np.ndarray, random_state: Seed
) -> Simulation:
    """Give each leading variable its loading on one factor, keeping every variance at 1."""
    rng = np.random.default_rng(random_state)
    loaded = len(factor)
    data = rng.standard_normal((n_samples, n_variables))
    data[:, :loaded] *= np.sqrt(1 - loadings**2)
    data[:, :loaded] += loadings * rng.standard_normal((n_samples, factor.max(initial=0) + 1))[:, factor]
    mixing = sparse.csr_array((loadings, (np.arange(loaded), factor)), shape=(n_variables, n_variables))
    return Simulation(data, without_diagonal(mixing @ mixing.T))
