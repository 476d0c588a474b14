"""The dependence screen beside distance correlation and Chatterjee's xi, at the same true error rate.

    pip install dcor
    python benchmarks/dependence.py [--real MATRIX]

Each statistic is cut at its own 1e-4 quantile among independent pairs of 100 samples; a peer's null cannot be
simulated much further. Peers get ranks, which make their null the same for all shapes. With --real, the
dependence and triangle screens of a file are timed beside a correlation screen.
"""

import argparse
import resource
import time

import numpy as np
from scipy import stats

from corrgraph import CorrelationScreen, DependenceScreen, SubgraphScreen, read_matrix

N, PAIRS, NULL_PAIRS, LEVEL = 100, 200, 100_000, 1e-4
TIMED_VARIABLES = 5000


def _ring(x, noise, rng):
    angles = 2 * np.pi * stats.norm.cdf(x)
    return np.cos(angles) + 0.22 * rng.standard_normal(x.shape), np.sin(angles) + 0.22 * noise


SHAPES = {  # the noise is such that the best method finds most pairs, but not all
    "line": lambda x, noise, rng: (x, x + 1.8 * noise),
    "exponential": lambda x, noise, rng: (x, np.exp(x) + 2.2 * noise),
    "step": lambda x, noise, rng: (x, (x > 0) + 0.75 * noise),
    "parabola": lambda x, noise, rng: (x, x**2 + 1.5 * noise),
    "cubic": lambda x, noise, rng: (x, x**3 - 2.5 * x + 1.5 * noise),
    "wave": lambda x, noise, rng: (x, np.sin(2.5 * x) + 0.8 * noise),
    "quick wave": lambda x, noise, rng: (x, np.sin(6 * x) + 0.6 * noise),
    "funnel": lambda x, noise, rng: (x, np.exp(0.8 * x) * noise),
    "cross": lambda x, noise, rng: (x, x * rng.choice([-1, 1], x.shape) + 0.5 * noise),
    "ring": _ring,
}


def distance_correlation(x, y):
    import dcor

    return dcor.rowwise(dcor.distance_covariance_sqr, stats.rankdata(x, axis=1), stats.rankdata(y, axis=1))


def xi(x, y):
    """The larger of its two directions, since a screen does not know which variable is the function."""
    return np.maximum(*(stats.chatterjeexi(a, b, axis=1).statistic for a, b in ((x, y), (y, x))))


def ours(x, y):
    screen = DependenceScreen(ordered=False).fit(np.vstack([x, y]).T)
    return np.array([-np.log(screen.pair(k, len(x) + k)["pvalue"]) for k in range(len(x))])


def _our_bar(rng):
    """The true quantile of our p-values, and the seconds that a pair takes."""
    X = rng.standard_normal((N, TIMED_VARIABLES))
    DependenceScreen().fit(X[:, :500])
    began = time.process_time()
    n_pairs = DependenceScreen().fit(X).n_tests_
    seconds = (time.process_time() - began) / n_pairs
    edges = DependenceScreen(threshold=0.4).fit(X[:, :1000]).edges()
    return -np.log(np.sort(edges["pvalue"])[round(LEVEL * 1000 * 999 / 2)]), seconds


def _peer_bar(statistic, rng):
    x, y = rng.standard_normal((2, NULL_PAIRS, N))
    statistic(x[:10], y[:10])
    began = time.process_time()
    return np.quantile(statistic(x, y), 1 - LEVEL), (time.process_time() - began) / NULL_PAIRS


def power():
    rng, methods = (
        np.random.default_rng(0),
        {"corrgraph": ours, "Distance correlation": distance_correlation, "xi": xi},
    )
    bars, seconds = np.transpose([_our_bar(rng), _peer_bar(distance_correlation, rng), _peer_bar(xi, rng)])
    rows = {}
    for name, shape in SHAPES.items():
        x, y = shape(*rng.standard_normal((2, PAIRS, N)), rng)
        rows[name] = [
            np.mean(statistic(x, y) > bar) for statistic, bar in zip(methods.values(), bars, strict=True)
        ]
    print(f"| Shape | {' | '.join(methods)} |\n" + "|---" * 4 + "|")
    for name, row in (rows | {"**mean**": np.mean(list(rows.values()), axis=0)}).items():
        print(f"| {name} | " + " | ".join(f"{100 * share:.0f}" for share in row) + " |")
    print("| Microseconds a pair | " + " | ".join(f"{1e6 * each:.3g}" for each in seconds) + " |")


def cost(path):
    X = read_matrix(path, variables="columns")
    for kind in (CorrelationScreen, SubgraphScreen, DependenceScreen):
        kind().fit(X.iloc[:, :3000])
        began = time.process_time()
        n_edges = kind().fit(X).n_edges_
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(
            f"{kind.__name__}: {n_edges:,} edges, {time.process_time() - began:.1f} s of CPU, "
            f"peak so far {peak:.2f} GB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--real", metavar="MATRIX", help="a file with its variables in columns")
    options = parser.parse_args()
    cost(options.real) if options.real else power()
