"""Simulators whose precision matrix is sparse. Their graphs hold partial correlations.

Each model is a sparse system M x = w with white noise w. A sample costs one sparse solve, and the
precision matrix is M'M, so nothing of size p x p is ever dense.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from corrgraph._rules import check_counts
from corrgraph.datasets.simulation import Seed, Simulation, check_correlation, check_room, without_diagonal

SOURCE_FREQUENCIES = (0.025, 0.02599)  # radians per sample


def make_banded(
    n_samples: int = 100,
    n_variables: int = 1000,
    *,
    coefficients: float | Sequence[float] = 0.8,
    random_state: Seed = 0,
) -> Simulation:
    """Simulate an autoregression along the variables: x[j] = a1 x[j-1] + a2 x[j-2] + ... + noise.

    Distant variables are correlated, but only those within ``len(coefficients)`` places are directly linked.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    coefficients : float or sequence of float
        a1, a2 and so on, of a stable autoregression. One number gives a chain.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds partial correlations.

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

    The outer thirds are correlated, yet linked only through the middle one. If ``n_variables`` is not
    a multiple of three, the last one or two columns are noise.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    coefficients : float or sequence of float
        Of each autoregression, as in `make_banded`.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds partial correlations.

    Examples
    --------
    >>> graph = make_coupled_blocks(20, 30).graph
    >>> graph[:10, 10:20].nnz, graph[:10, 20:].nnz
    (28, 0)
    """
    check_counts(n_samples=n_samples, n_variables=n_variables)
    check_room(3, n_variables)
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

    Column 0 is the root, and the parent of column j is ``(j - 1) // branching``.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    branching : int
        The number of children of a variable.
    correlation : float
        The marginal correlation of parent and child.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds partial correlations.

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
    correlation ``correlation ** 2`` and no direct link.

    Parameters
    ----------
    n_samples, n_variables : int
        The shape of the data.
    n_hubs, degree : int
        The number of hubs, and of leaves on each.
    correlation : float
        The marginal correlation of a hub and its leaf.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds partial correlations.

    Examples
    --------
    >>> graph = make_hubs(20, 10, n_hubs=2, degree=3).graph
    >>> (graph != 0).sum(axis=0)
    array([3, 3, 1, 1, 1, 1, 1, 1, 0, 0])
    """
    check_counts(n_samples=n_samples, n_variables=n_variables, n_hubs=n_hubs, degree=degree)
    check_room(n_hubs * (degree + 1), n_variables)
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
    radians per sample. They make the rows a time series.

    Parameters
    ----------
    n_samples : int
        The number of time steps.
    shape : (int, int)
        The grid, at least 2 by 2. ``data[t].reshape(shape)`` is the field at time t.
    source_power : float
        The power of a source over that of the noise at its site: 1 is 0 dB, and 0 leaves only noise.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    Simulation
        Its graph holds partial correlations: strong and positive with the four neighbours, weak and
        negative with the eight sites two steps away. The sources count by their covariance over the
        simulated times, which links the surroundings of one to those of the other.

    Examples
    --------
    >>> data, graph = make_poisson_field(100, (5, 5), source_power=0)
    >>> graph.toarray()[12].reshape(5, 5)[2].round(2)
    array([-0.05,  0.4 ,  0.  ,  0.4 , -0.05])
    """
    check_counts(n_samples=n_samples)
    if len(shape) != 2 or min(shape) < 2:
        raise ValueError(f"shape must be a grid of at least (2, 2), not {shape!r}.")
    if not 0 <= source_power < np.inf:
        raise ValueError(f"source_power must be finite and at least 0, not {source_power!r}.")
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
    return Simulation(_solve(system, drive), _partial_correlations(system.T @ drive_precision @ system))


def _autoregression(size: int, coefficients: float | Sequence[float]) -> sparse.sparray:
    polynomial = np.append(1.0, np.negative(coefficients))
    if not (np.isfinite(polynomial).all() and (np.abs(np.roots(polynomial)) < 1).all()):
        raise ValueError(f"coefficients {coefficients!r} do not give a stable autoregression.")
    polynomial = polynomial[:size]
    return sparse.diags_array(polynomial, offsets=-np.arange(len(polynomial)), shape=(size, size))


def _forest(size: int, children: np.ndarray, parents: np.ndarray, correlation: float) -> sparse.sparray:
    """The system in which each child is a noisy copy of its parent, and every variance is 1."""
    check_correlation(correlation)
    links = sparse.csr_array((np.full(len(children), correlation), (children, parents)), shape=(size, size))
    noise_scale = np.ones(size)
    noise_scale[children] = np.sqrt(1 - correlation**2)
    return sparse.diags_array(1 / noise_scale) @ (sparse.eye_array(size) - links)


def _from_system(system: sparse.sparray, n_samples: int, random_state: Seed) -> Simulation:
    noise = np.random.default_rng(random_state).standard_normal((system.shape[0], n_samples))
    return Simulation(_solve(system, noise), _partial_correlations(system.T @ system))


def _solve(system: sparse.sparray, drive: np.ndarray) -> np.ndarray:
    return splu(sparse.csc_array(system)).solve(drive).T


def _partial_correlations(precision: sparse.sparray) -> sparse.csr_array:
    scale = sparse.diags_array(precision.diagonal() ** -0.5)
    return without_diagonal(-scale @ precision @ scale)
