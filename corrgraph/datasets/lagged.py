"""Series that drive each other with a delay."""

import numpy as np
from scipy import sparse

from corrgraph._rules import check_counts
from corrgraph.datasets.simulation import Seed, Simulation, check_room

MOTIFS = {  # the links among each four variables
    "chain": [(0, 1), (1, 2), (2, 3)],
    "driver": [(0, 1), (0, 2), (0, 3)],
    "feedback": [(0, 1), (1, 0), (1, 2), (2, 3)],
}
MEMORY = (0.2, 0.5)
WARM_UP = 100  # rows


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
    check_room(4 * n_motifs, n_variables)
    if motif not in MOTIFS or not abs(strength) < 1 - MEMORY[1]:
        raise ValueError(
            f"motif must be one of {list(MOTIFS)} and strength under 0.5; got {motif!r} and {strength!r}."
        )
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
