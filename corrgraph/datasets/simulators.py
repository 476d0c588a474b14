"""Simulators that also return the true graph. Nothing of size p x p is ever dense."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from corrgraph._rules import Rule, check_counts, enforce, is_whole, one_of

Seed = int | np.random.Generator | None
SOURCE_FREQUENCIES = (0.025, 0.02599)  # radians per sample
MOTIFS = {  # the links among each four variables
    "chain": [(0, 1), (1, 2), (2, 3)],
    "driver": [(0, 1), (0, 2), (0, 3)],
    "feedback": [(0, 1), (1, 0), (1, 2), (2, 3)],
}
MEMORY = (0.2, 0.5)  # the range of a series' coefficient on its own last value
WARM_UP = 100  # rows
RULES: dict[str, Rule] = {
    "block_sizes": (lambda x: all(map(is_whole, x)), "whole numbers, each at least 1"),
    "correlation": (lambda x: -1 < x < 1, "above -1 and below 1"),
    "shape": (lambda x: len(x) == 2 and all(is_whole(side, 2) for side in x), "a grid of at least (2, 2)"),
    "source_power": (lambda x: 0 <= x < np.inf, "finite and at least 0"),
    "motif": one_of(*MOTIFS),
    "strength": (lambda x: abs(x) < 1 - MEMORY[1], "under 0.5 in size"),
}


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


def _without_diagonal(matrix: sparse.sparray) -> sparse.csr_array:
    """Mirror the part above the diagonal, so that rounding cannot break the symmetry."""
    upper = sparse.triu(matrix, k=1)
    return sparse.csr_array(upper + upper.T)


def _check_room(needed: int, n_variables: int) -> None:
    if needed > n_variables:
        raise ValueError(f"This model needs at least {needed} variables, but n_variables is {n_variables}.")


def make_block_diagonal(
    n_samples: int = 100,
    n_variables: int = 1000,
    *,
    block_sizes: Sequence[int] = (40, 30, 20),
    correlation: float = 0.7,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate the marginal correlations of independent, equally correlated blocks, followed by noise.

    Parameters
    ----------
    n_samples, n_variables : int
    block_sizes : sequence of int
        The blocks take the first columns, in this order.
    correlation : float
        Between any two members of a block. It cannot be negative.
    random_state : int, Generator or None

    Examples
    --------
    >>> data, graph = make_block_diagonal(50, 10, block_sizes=[3, 2])
    >>> data.shape, graph.nnz // 2
    ((50, 10), 4)
    """
    check_counts(n_samples=n_samples, n_variables=n_variables)
    enforce(RULES, block_sizes=block_sizes)
    _check_room(sum(block_sizes), n_variables)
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

    This is the model behind the power in `corrgraph.theory`. Its marginal and partial correlations agree.

    Parameters
    ----------
    n_samples, n_variables : int
    n_pairs : int
        The number of correlated pairs.
    correlation : float
        Within each pair.
    random_state : int, Generator or None

    Examples
    --------
    >>> make_spike_in(correlation=-0.6).graph[0, 1].round(6)
    np.float64(-0.6)
    """
    check_counts(n_samples=n_samples, n_variables=n_variables, n_pairs=n_pairs)
    _check_room(2 * n_pairs, n_variables)
    enforce(RULES, correlation=correlation)
    pair = np.repeat(np.arange(n_pairs), 2)
    return _from_factors(n_samples, n_variables, pair, np.tile([1, correlation], n_pairs), random_state)


def make_moving_average(
    n_samples: int = 100, n_variables: int = 1000, *, order: int = 2, random_state: Seed = 0
) -> Simulation:
    """Simulate an M-dependent process: each variable averages ``order + 1`` adjacent noise terms.

    Variables k places apart have correlation 1 - k / (order + 1), and none beyond ``order`` places.
    The graph holds these marginal correlations. The partial ones are not sparse.

    Parameters
    ----------
    n_samples, n_variables : int
    order : int
        The reach M of the dependence.
    random_state : int, Generator or None

    Examples
    --------
    >>> make_moving_average(20, 6, order=3).graph.toarray()[0]
    array([0.  , 0.75, 0.5 , 0.25, 0.  , 0.  ])
    """
    check_counts(n_samples=n_samples, n_variables=n_variables, order=order)
    window = np.full(order + 1, (order + 1) ** -0.5)
    mixing = sparse.diags_array(window, offsets=range(order + 1), shape=(n_variables, n_variables + order))
    noise = np.random.default_rng(random_state).standard_normal((n_variables + order, n_samples))
    return Simulation((mixing @ noise).T, _without_diagonal(mixing @ mixing.T))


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
    return Simulation(data, _without_diagonal(mixing @ mixing.T))


def make_banded(
    n_samples: int = 100,
    n_variables: int = 1000,
    *,
    coefficients: float | Sequence[float] = 0.8,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate an autoregression along the variables: x[j] = a1 x[j-1] + a2 x[j-2] + ... + noise.

    Distant variables are correlated, but only those within ``len(coefficients)`` places are directly linked.
    The graph holds these partial correlations.

    Parameters
    ----------
    n_samples, n_variables : int
    coefficients : float or sequence of float
        a1, a2 and so on, of a stable autoregression. One number gives a chain.
    random_state : int, Generator or None

    Examples
    --------
    >>> make_banded(20, 5, coefficients=0.5).graph.toarray()[1].round(2)
    array([0.4, 0. , 0.4, 0. , 0. ])
    """
    check_counts(n_samples=n_samples, n_variables=n_variables)
    return _from_system(_autoregression(n_variables, coefficients), n_samples, random_state)


def make_coupled_blocks(
    n_samples: int = 100,
    n_variables: int = 900,
    *,
    coefficients: float | Sequence[float] = 0.8,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate [Y + U, U, Z + U] for independent autoregressions Y, U and Z.

    The outer thirds are correlated, yet the graph of partial correlations links them only through the middle
    one. If ``n_variables`` is not a multiple of three, the last one or two columns are noise.

    Parameters
    ----------
    n_samples, n_variables : int
    coefficients : float or sequence of float
        Of each autoregression, as in `make_banded`.
    random_state : int, Generator or None

    Examples
    --------
    >>> graph = make_coupled_blocks(20, 30).graph
    >>> graph[:10, 10:20].nnz, graph[:10, 20:].nnz
    (28, 0)
    """
    check_counts(n_samples=n_samples, n_variables=n_variables)
    _check_room(3, n_variables)
    size, spare = divmod(n_variables, 3)
    uncouple = sparse.csr_array([[1, -1, 0], [0, 1, 0], [0, -1, 1]])
    coupled = sparse.kron(uncouple, _autoregression(size, coefficients))
    return _from_system(sparse.block_diag([coupled, sparse.eye_array(spare)]), n_samples, random_state)


def make_multiscale(
    n_samples: int = 100,
    n_variables: int = 1023,
    *,
    branching: int = 2,
    correlation: float = 0.7,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate a tree of scales, in which each variable is a noisy copy of one coarser variable.

    Column 0 is the root, and the parent of column j is ``(j - 1) // branching``. The graph holds their
    partial correlations.

    Parameters
    ----------
    n_samples, n_variables : int
    branching : int
        The number of children of a variable.
    correlation : float
        The marginal correlation of parent and child.
    random_state : int, Generator or None

    Examples
    --------
    >>> make_multiscale(20, 7).graph.toarray()[1].nonzero()[0]
    array([0, 3, 4])
    """
    check_counts(n_samples=n_samples, n_variables=n_variables, branching=branching)
    children = np.arange(1, n_variables)
    system = _forest(n_variables, children, (children - 1) // branching, correlation)
    return _from_system(system, n_samples, random_state)


def make_hubs(
    n_samples: int = 100,
    n_variables: int = 1000,
    *,
    n_hubs: int = 5,
    degree: int = 10,
    correlation: float = 0.7,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate hubs, each with its own leaves, among noise.

    The first ``n_hubs`` columns are the hubs. Their leaves follow, hub by hub. Two leaves of one hub have
    correlation ``correlation ** 2``, and no link in the graph of partial correlations.

    Parameters
    ----------
    n_samples, n_variables : int
    n_hubs, degree : int
        The number of hubs, and of leaves on each.
    correlation : float
        The marginal correlation of a hub and its leaf.
    random_state : int, Generator or None

    Examples
    --------
    >>> graph = make_hubs(20, 10, n_hubs=2, degree=3).graph
    >>> (graph != 0).sum(axis=0)
    array([3, 3, 1, 1, 1, 1, 1, 1, 0, 0])
    """
    check_counts(n_samples=n_samples, n_variables=n_variables, n_hubs=n_hubs, degree=degree)
    _check_room(n_hubs * (degree + 1), n_variables)
    hubs = np.repeat(np.arange(n_hubs), degree)
    system = _forest(n_variables, n_hubs + np.arange(len(hubs)), hubs, correlation)
    return _from_system(system, n_samples, random_state)


def make_poisson_field(
    n_samples: int = 1500,
    shape: tuple[int, int] = (20, 30),
    *,
    source_power: float = 1.0,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate Poisson's equation on a grid, driven by noise and two sinusoidal point sources.

    Each site is the mean of its four neighbours plus the drive, and the field is zero outside the grid.
    The sources lie a quarter and three quarters of the way along the diagonal, at 0.025 and 0.02599
    radians per sample. They make the rows a time series, and link the surroundings of one to the other's.
    The graph holds partial correlations: strong with the four neighbours, weak and negative two steps away.

    Parameters
    ----------
    n_samples : int
        The number of time steps.
    shape : (int, int)
        The grid, at least 2 by 2. ``data[t].reshape(shape)`` is the field at time t.
    source_power : float
        The power of a source over that of the noise at its site: 1 is 0 dB, and 0 leaves only noise.
    random_state : int, Generator or None

    Examples
    --------
    >>> data, graph = make_poisson_field(100, (5, 5), source_power=0)
    >>> graph.toarray()[12].reshape(5, 5)[2].round(2)
    array([-0.05,  0.4 ,  0.  ,  0.4 , -0.05])
    """
    check_counts(n_samples=n_samples)
    enforce(RULES, shape=shape, source_power=source_power)
    height, width = shape
    size = height * width
    column, row = (sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side)) for side in shape)
    system = sparse.eye_array(size) - sparse.kronsum(row, column) / 4

    sites = [height // 4 * width + width // 4, 3 * height // 4 * width + 3 * width // 4]
    sources = np.sqrt(2 * source_power) * np.sin(np.outer(SOURCE_FREQUENCIES, np.arange(n_samples)))
    drive = np.random.default_rng(random_state).standard_normal((size, n_samples))
    drive[sites] += sources
    drive_precision = sparse.eye_array(size, format="lil")
    drive_precision[np.ix_(sites, sites)] = np.linalg.inv(np.eye(2) + np.cov(sources, bias=True))
    return _driven(system, drive, system.T @ drive_precision @ system)


def _autoregression(size: int, coefficients: float | Sequence[float]) -> sparse.sparray:
    polynomial = np.append(1.0, np.negative(coefficients))
    if not (np.isfinite(polynomial).all() and (np.abs(np.roots(polynomial)) < 1).all()):
        raise ValueError(f"coefficients {coefficients!r} do not give a stable autoregression.")
    polynomial = polynomial[:size]
    return sparse.diags_array(polynomial, offsets=-np.arange(len(polynomial)), shape=(size, size))


def _forest(size: int, children: np.ndarray, parents: np.ndarray, correlation: float) -> sparse.sparray:
    """The system in which each child is a noisy copy of its parent, and every variance is 1."""
    enforce(RULES, correlation=correlation)
    links = sparse.csr_array((np.full(len(children), correlation), (children, parents)), shape=(size, size))
    noise_scale = np.ones(size)
    noise_scale[children] = np.sqrt(1 - correlation**2)
    return sparse.diags_array(1 / noise_scale) @ (sparse.eye_array(size) - links)


def _from_system(system: sparse.sparray, n_samples: int, random_state: Seed) -> Simulation:
    """Solve M x = w for white noise w. The precision matrix of x is then M'M."""
    noise = np.random.default_rng(random_state).standard_normal((system.shape[0], n_samples))
    return _driven(system, noise, system.T @ system)


def _driven(system: sparse.sparray, drive: np.ndarray, precision: sparse.sparray) -> Simulation:
    """The solutions for each column of `drive`, and the partial correlations of this precision matrix."""
    scale = sparse.diags_array(precision.diagonal() ** -0.5)
    data = splu(sparse.csc_array(system)).solve(drive).T
    return Simulation(data, _without_diagonal(-scale @ precision @ scale))


def make_lagged(
    n_samples: int = 400,
    n_variables: int = 40,
    *,
    motif: str = "chain",
    n_motifs: int | None = None,
    strength: float = 0.4,
    max_lag: int = 3,
    skewed: bool = False,
    random_state: Seed = 0,
) -> Simulation:
    """A vector autoregression: each series follows its own last value, and some follow others' earlier ones.

    `graph` is directed, with the drivers in its rows, and holds each link's lag.

    Parameters
    ----------
    n_samples, n_variables : int
    motif : {"chain", "driver", "feedback"}
        How each set of four is linked: in a row, from one common driver, or in a row that starts with a loop.
    n_motifs : int, optional
        By default they fill half of the variables.
    strength : float
        The coefficient of each link, under 0.5 in size so that loops are stable.
    max_lag : int
        Each link's lag is drawn from 1 to this.
    skewed : bool
        Whether the shocks are lognormal rather than Gaussian.
    random_state : int, Generator or None

    Examples
    --------
    >>> data, lags = make_lagged(200, 8, max_lag=1)
    >>> data.shape, lags.toarray()[0].tolist()
    ((200, 8), [0, 1, 0, 0, 0, 0, 0, 0])
    """
    n_motifs = max(n_variables // 8, 1) if n_motifs is None else n_motifs
    check_counts(n_samples=n_samples, n_variables=n_variables, n_motifs=n_motifs, max_lag=max_lag)
    _check_room(4 * n_motifs, n_variables)
    enforce(RULES, motif=motif, strength=strength)
    rng = np.random.default_rng(random_state)
    source, target = (4 * np.arange(n_motifs)[:, None, None] + MOTIFS[motif]).reshape(-1, 2).T
    lags, memory = rng.integers(1, max_lag + 1, len(source)), rng.uniform(*MEMORY, n_variables)
    data = rng.standard_normal((n_samples + WARM_UP + max_lag, n_variables))
    if skewed:
        data = (np.exp(data) - np.exp(0.5)) / np.sqrt(np.e**2 - np.e)
    for t in range(max_lag, len(data)):
        data[t] += memory * data[t - 1] + np.bincount(target, strength * data[t - lags, source], n_variables)
    graph = sparse.csr_array((lags, (source, target)), (n_variables, n_variables))
    return Simulation(data[-n_samples:], graph)
