"""Hero and Rajaratnam's screening theory: closed forms for independent Gaussian samples.

The functions broadcast over arrays, and work in logs, so they hold from four samples to millions and for
degrees in the thousands. Their arguments mean the same throughout:

- `n_samples` and `n_variables` are the shape of the data.
- `threshold` is the size of correlation that makes an edge, and `min_degree` the degree that makes a hub.
- `alpha` is the family-wise error rate: the chance of any false hub.
- `power` is the chance that a pair becomes an edge.
- `shape` is the size of a clique, 3 to 6, or a connected networkx graph of up to five nodes.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from corrgraph._base import MIN_SAMPLES, Array
from corrgraph._rules import Rule, enforce
from corrgraph._shapes import Shape
from corrgraph._tail import log_tail, tail_threshold

__all__ = [
    "critical_threshold",
    "design_table",
    "detectable_correlation",
    "detection_power",
    "edge_pvalue",
    "expected_false_copies",
    "expected_false_hubs",
    "false_hub_probability",
    "required_samples",
    "screening_threshold",
    "shape_threshold",
]

_ALMOST_ONE = 1 - 1e-15
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(160)
_RULES: dict[str, Rule] = {
    "correlation": (lambda x: np.abs(x) <= 1, "between -1 and 1"),
    "threshold": (lambda x: (x >= 0) & (x <= 1), "between 0 and 1"),
    "n_samples": (lambda x: (x >= MIN_SAMPLES) & (x < np.inf), f"at least {MIN_SAMPLES}"),
    "n_variables": (lambda x: (x >= 2) & (x < np.inf), "at least 2"),
    "min_degree": (lambda x: (x >= 1) & (x == np.floor(x)), "a whole number, at least 1"),
    "alpha": (lambda x: (x > 0) & (x < 1), "above 0 and below 1"),
    "power": (lambda x: (x > 0) & (x < 1), "above 0 and below 1"),
}


def _checked(**arguments: ArrayLike) -> list[Array]:
    """The arguments as float arrays, in the order given."""
    arrays = {name: np.asarray(value, dtype=float) for name, value in arguments.items()}
    enforce(_RULES, **arrays)
    if "min_degree" in arrays and (arrays["min_degree"] >= arrays["n_variables"]).any():
        raise ValueError("min_degree must be below n_variables: a variable has only so many neighbours.")
    return list(arrays.values())


def _log_hub_count(p: Array, degree: Array) -> Array:
    """Log of the number of ways to form a hub. One edge makes two hubs of degree 1, and counts once."""
    return -special.betaln(degree + 1, p - degree) - np.log(2) * (degree == 1)


def edge_pvalue(correlation: ArrayLike, n_samples: ArrayLike) -> Any:
    """Two-sided p-value of one sample correlation: the beta tail ``I(1 - r**2; (n - 2) / 2, 1 / 2)``.

    Parameters
    ----------
    correlation, n_samples : array_like

    Examples
    --------
    >>> print(f"{edge_pvalue(0.5, 20):.4f}")
    0.0248
    """
    return np.exp(log_tail(*_checked(correlation=correlation, n_samples=n_samples)))


def false_hub_probability(
    threshold: ArrayLike, n_samples: ArrayLike, n_variables: ArrayLike, min_degree: ArrayLike = 1
) -> Any:
    """Chance that independent variables yield at least one hub.

    It is ``1 - exp(-rate)`` with ``rate = p * C(p - 1, degree) * P0**degree``, halved for degree 1.

    Parameters
    ----------
    threshold, n_samples, n_variables, min_degree : array_like

    Examples
    --------
    >>> print(f"{false_hub_probability(0.8, 30, 1000):.3f}")
    0.055
    """
    rho, n, p, degree = _checked(
        threshold=threshold, n_samples=n_samples, n_variables=n_variables, min_degree=min_degree
    )
    log_rate = _log_hub_count(p, degree) + degree * log_tail(rho, n)
    return -np.expm1(-np.exp(np.minimum(log_rate, 50)))


def expected_false_hubs(
    threshold: ArrayLike, n_samples: ArrayLike, n_variables: ArrayLike, min_degree: ArrayLike = 1
) -> Any:
    """Exact expected number of hubs among independent variables: ``p * P(Binomial(p - 1, P0) >= degree)``.

    Parameters
    ----------
    threshold, n_samples, n_variables, min_degree : array_like

    Examples
    --------
    >>> round(expected_false_hubs(0.6, 30, 1000))
    367
    """
    rho, n, p, degree = _checked(
        threshold=threshold, n_samples=n_samples, n_variables=n_variables, min_degree=min_degree
    )
    return p * special.betainc(degree, p - degree, np.exp(log_tail(rho, n)))


def _critical(n: float, p: float, degree: float) -> float:
    log_c = -special.betaln(n / 2 - 1, 0.5)
    if degree == 1:
        if n == MIN_SAMPLES:
            return 1.0
        return float(np.sqrt(-np.expm1(-2 * max(log_c + np.log(p - 1), 0) / (n - 4))))

    def log_half_slope(rho: float) -> float:
        log_chance = float(log_tail(rho, n))
        binomial = (degree - 1) * log_chance + special.xlogy(p - 1 - degree, -np.expm1(log_chance))
        return binomial - special.betaln(degree, p - degree) + log_c + (n - 4) / 2 * np.log1p(-rho * rho)

    # The log slope is concave, so the largest root lies to the right of its one peak.
    peak = optimize.minimize_scalar(
        lambda z: -log_half_slope(np.tanh(z)), bounds=(1e-12, 17), options={"xatol": 1e-12}
    )
    steepest = float(np.tanh(peak.x))
    if peak.fun >= 0:
        return steepest
    if log_half_slope(_ALMOST_ONE) >= 0:
        return 1.0
    return optimize.brentq(log_half_slope, steepest, _ALMOST_ONE, xtol=1e-15)


def critical_threshold(n_samples: ArrayLike, n_variables: ArrayLike, min_degree: ArrayLike = 1) -> Any:
    """The threshold of the phase transition, below which noise floods the graph.

    It is the largest at which the expected share of false hubs has slope -2, as published for degree 1.

    Parameters
    ----------
    n_samples, n_variables, min_degree : array_like

    Examples
    --------
    >>> print(f"{critical_threshold(266, 24481):.3f}")
    0.296
    """
    arguments = _checked(n_samples=n_samples, n_variables=n_variables, min_degree=min_degree)
    return np.vectorize(_critical, otypes=[float])(*arguments)[()]


def screening_threshold(
    n_samples: ArrayLike, n_variables: ArrayLike, alpha: ArrayLike = 0.05, min_degree: ArrayLike = 1
) -> Any:
    """The threshold at which the chance of any false hub is `alpha`: the inverse of `false_hub_probability`.

    Parameters
    ----------
    n_samples, n_variables, alpha, min_degree : array_like

    Examples
    --------
    >>> screening_threshold([10, 20, 30], 1000).round(2)
    array([0.99, 0.89, 0.8 ])
    """
    n, p, rate, degree = _checked(
        n_samples=n_samples, n_variables=n_variables, alpha=alpha, min_degree=min_degree
    )
    return tail_threshold((np.log(-np.log1p(-rate)) - _log_hub_count(p, degree)) / degree, n)[()]


def _log_cosh(z: Array) -> Array:
    return np.log1p(2 * np.sinh(z / 2) ** 2)


def _power(correlation: float, threshold: float, n: float) -> float:
    """P(|r| >= threshold), from Hotelling's exact density of r, integrated over Fisher's z."""
    if abs(correlation) == 1:
        return 1.0
    centre, cut = np.arctanh(abs(correlation)), np.arctanh(min(threshold, _ALMOST_ONE))
    reach = 24 / (n - 2) + 10 / np.sqrt(n)
    ends = np.clip([-np.inf, -cut, cut, np.inf], centre - reach, centre + reach)
    half_widths = np.diff(ends)[:, None] / 2
    z = ends[:-1, None] + half_widths * (_NODES + 1)
    x = (1 + abs(correlation) * np.tanh(z)) / 2
    if n < 40:
        series = special.hyp2f1(0.5, 0.5, n - 0.5, x)
    else:  # SciPy overflows for large n, where a few terms are enough
        k = np.arange(20)
        series = 1 + np.cumprod(x[..., None] * (k + 0.5) ** 2 / ((k + n - 0.5) * (k + 1)), axis=-1).sum(-1)
    density = np.exp(_log_cosh(z) / 2 - (n - 1.5) * _log_cosh(z - centre)) * series
    below, between, above = (density * half_widths) @ _WEIGHTS
    return (below + above) / (below + between + above)


def detection_power(
    correlation: ArrayLike, n_samples: ArrayLike, n_variables: ArrayLike, alpha: ArrayLike = 0.05
) -> Any:
    """Chance that a pair with this true correlation becomes an edge, from the exact density of its r.

    Parameters
    ----------
    correlation, n_samples, n_variables, alpha : array_like

    Examples
    --------
    >>> print(f"{detection_power(0.85, 30, 1000):.2f}")
    0.81
    """
    rho, n = _checked(correlation=correlation, n_samples=n_samples)
    return np.vectorize(_power, otypes=[float])(rho, screening_threshold(n, n_variables, alpha), n)[()]


def _detectable(threshold: float, n: float, power: float) -> float:
    if _power(0, threshold, n) >= power:
        return 0.0
    return optimize.brentq(lambda rho: _power(rho, threshold, n) - power, 0, 1, xtol=1e-14)


def detectable_correlation(
    n_samples: ArrayLike, n_variables: ArrayLike, alpha: ArrayLike = 0.05, power: ArrayLike = 0.8
) -> Any:
    """The weakest true correlation that a screen finds with the given power.

    Parameters
    ----------
    n_samples, n_variables, alpha, power : array_like

    Examples
    --------
    >>> print(f"{detectable_correlation(20, 1000):.3f}")
    0.924
    """
    n, chance = _checked(n_samples=n_samples, power=power)
    threshold = screening_threshold(n, n_variables, alpha)
    return np.vectorize(_detectable, otypes=[float])(threshold, n, chance)[()]


def _required(correlation: float, p: float, alpha: float, power: float) -> int:
    def enough(n: int) -> bool:
        return _power(correlation, screening_threshold(n, p, alpha), n) >= power

    high = MIN_SAMPLES
    while not enough(high):
        if (high := 2 * high) > 1e11:
            raise ValueError(f"No practical number of samples detects a correlation of {correlation:g}.")
    return bisect_left(range(high), True, max(high // 2 + 1, MIN_SAMPLES), key=enough)


def required_samples(
    correlation: ArrayLike, n_variables: ArrayLike, alpha: ArrayLike = 0.05, power: ArrayLike = 0.8
) -> Any:
    """The fewest samples with which a screen finds this true correlation with the given power.

    Parameters
    ----------
    correlation, n_variables, alpha, power : array_like

    Examples
    --------
    >>> required_samples(0.85, [1000, 1_000_000])
    array([30, 53])
    """
    arguments = _checked(correlation=correlation, n_variables=n_variables, alpha=alpha, power=power)
    return np.vectorize(_required, otypes=[np.int64])(*arguments)[()]


def design_table(
    n_variables: int,
    n_samples: Sequence[int] = (10, 15, 20, 25, 30, 35),
    alpha: Sequence[float] = (0.01, 0.025, 0.05, 0.075, 0.1),
    power: float = 0.8,
) -> Array:
    """The experimental design table: what each sample size and error rate can detect.

    Parameters
    ----------
    n_variables : int
    n_samples, alpha : sequence
    power : float

    Returns
    -------
    ndarray
        One record for each combination, with the fields ``n_samples``, ``alpha``, ``threshold`` and
        ``detectable_correlation``. ``pandas.DataFrame(table)`` makes a frame of it.

    Examples
    --------
    >>> design_table(1000, n_samples=[20, 30], alpha=[0.05])["detectable_correlation"].round(3)
    array([0.924, 0.847])
    """
    n, rate = (grid.ravel() for grid in np.meshgrid(n_samples, alpha, indexing="ij"))
    threshold = screening_threshold(n, n_variables, rate)
    detectable = detectable_correlation(n, n_variables, rate, power)
    columns = {"n_samples": n, "alpha": rate, "threshold": threshold, "detectable_correlation": detectable}
    return np.rec.fromarrays(list(columns.values()), dtype=[(name, a.dtype) for name, a in columns.items()])


def expected_false_copies(
    threshold: ArrayLike, n_samples: float, n_variables: ArrayLike, shape: Any = 3
) -> Any:
    """The expected number of copies of a shape among independent Gaussian variables.

    The edges of a tree are independent. Those of a cycle are not, and their joint chance comes from
    importance sampling with fixed points.

    Parameters
    ----------
    threshold, n_variables : array_like
    n_samples : float
    shape : int or networkx graph

    Examples
    --------
    >>> print(expected_false_copies([0.45, 0.5], 60, 2000).round(1))
    [1.8 0. ]
    """
    threshold, n, p = _checked(threshold=threshold, n_samples=n_samples, n_variables=n_variables)
    return np.exp(Shape.of(shape).log_copies(np.maximum(log_tail(threshold, n), -1e4), float(n), p))[()]


def shape_threshold(n_samples: float, n_variables: int, shape: Any = 3, alpha: float = 0.05) -> float:
    """The threshold at which noise alone forms any copy of a shape with a chance of at most `alpha`.

    Parameters
    ----------
    n_samples, n_variables, alpha : float
    shape : int or networkx graph

    Examples
    --------
    >>> [round(shape_threshold(60, 2000, size), 2) for size in (3, 4)]
    [0.49, 0.41]
    """
    n, p, rate = _checked(n_samples=n_samples, n_variables=n_variables, alpha=alpha)
    levels = np.linspace(-90, 0, 9001)
    copies = np.maximum.accumulate(Shape.of(shape).log_copies(levels, float(n), p))
    return float(tail_threshold(np.interp(np.log(-np.log1p(-rate)), copies, levels), n))
