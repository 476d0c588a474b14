"""Direct links beside the graphical lasso and Ledoit-Wolf: precision, recall, F1 and CPU time.

OMP_NUM_THREADS=1 python benchmarks/partial.py            # about three minutes, nearly all the lasso's
OMP_NUM_THREADS=1 python benchmarks/partial.py --false    # false edges among true ones
python benchmarks/partial.py --real MATRIX                # time beside CorrelationScreen
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scenarios import KINDS
from sklearn.covariance import GraphicalLassoCV, LedoitWolf
from sklearn.preprocessing import scale

from corrgraph import CorrelationScreen, PartialCorrelationScreen, datasets, read_matrix

MODELS = {
    "chain": lambda n, seed: datasets.make_banded(n, 120, random_state=seed),
    "coupled blocks": lambda n, seed: datasets.make_coupled_blocks(n, 120, random_state=seed),
    "tree": lambda n, seed: datasets.make_multiscale(n, 120, random_state=seed),
    "hubs": lambda n, seed: datasets.make_hubs(n, 120, random_state=seed),
    "Poisson field": lambda n, seed: datasets.make_poisson_field(n, (10, 12), random_state=seed),
}


def screen(control):
    return lambda X, _: PartialCorrelationScreen(control=control, n_jobs=1).fit(X).to_sparse().toarray()


def lasso(X, _):
    with warnings.catch_warnings(action="ignore"):  # it often stops short of convergence
        return GraphicalLassoCV().fit(scale(X)).precision_


def ledoit_wolf(X, n_links):
    """It has no rule for edges, so it is told how many there are: help that a user would not have."""
    precision = LedoitWolf().fit(scale(X)).precision_
    sizes = np.triu(np.abs(precision) / np.sqrt(np.outer(np.diag(precision), np.diag(precision))), 1)
    return sizes >= np.sort(sizes, axis=None)[-n_links]


METHODS = {"default": screen("fwer"), "FDR": screen("fdr"), "lasso": lasso, "Ledoit-Wolf": ledoit_wolf}


def sachs():
    measurements, network = datasets.load_sachs()
    truth = np.zeros((measurements.shape[1],) * 2)
    truth[tuple(measurements.columns.get_indexer(network[end]) for end in ("source", "target"))] = 1
    return np.log(measurements.to_numpy()), truth + truth.T


def contest(X, truth):
    truth = np.triu(truth != 0, 1)
    for name, method in METHODS.items():
        began = time.process_time()
        found = np.triu(method(X, truth.sum()) != 0, 1)
        seconds, hits = time.process_time() - began, (found & truth).sum()
        yield {
            "method": name,
            "precision": hits / found.sum() if found.any() else np.nan,
            "recall": hits / truth.sum(),
            "F1": 2 * hits / (found.sum() + truth.sum()),
            "seconds": seconds,
        }


def accuracy(seeds):
    cases = [
        (name, X, graph.toarray())
        for n in (100, 400)
        for name, model in MODELS.items()
        for X, graph in (model(n, seed) for seed in range(seeds))
    ] + [("Sachs", *sachs())]
    for _, X, _ in cases:  # compile before timing
        METHODS["FDR"](X, None)
    rows = [{"data": name, "n": len(X)} | row for name, X, truth in cases for row in contest(X, truth)]
    return pd.DataFrame(rows).groupby(["data", "n", "method"], sort=False).mean()


def false_edges(runs):
    """How often a default fit of a chain has any false edge, and the share of the links that it finds."""

    def gaps(share):
        return lambda Z, rng: np.where(rng.random(Z.shape) < share, np.nan, Z)

    kinds = ["Gaussian", "lognormal", "counts", "binary", "random walks", "declared replicates"]
    kinds = {kind: KINDS[kind] for kind in kinds} | {f"{s:.1%} gaps": gaps(s) for s in (0.005, 0.1, 0.3)}
    rng, rows = np.random.default_rng(0), []
    for kind, change in kinds.items():
        for n, p in [(150, 200), (450, 50)] * runs:
            made = change(0.71 * datasets.make_banded(n, p, coefficients=0.7, random_state=rng).data, rng)
            X, arguments = made if isinstance(made, tuple) else (made, {})
            fit = PartialCorrelationScreen(n_jobs=1).fit(X, **arguments)
            found = np.count_nonzero(fit.to_sparse().diagonal(1))
            rows.append((kind, f"{n} x {p}", fit.conditioning_, fit.n_edges_ > found, found / (p - 1)))
    table = pd.DataFrame(rows, columns=["data", "shape", "conditioning", "any false edge", "recall"])
    return table.groupby(["data", "shape", "conditioning"], sort=False).mean()


def cost(path):
    X, rows = read_matrix(path, variables="columns"), []
    for kind in [PartialCorrelationScreen, CorrelationScreen] * 4:
        began = time.process_time()
        rows.append((kind.__name__, kind().fit(X).n_edges_, time.process_time() - began))
    return pd.DataFrame(rows, columns=["screen", "edges", "seconds"]).groupby("screen").min()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=2, help="draws of each simulator")
    parser.add_argument("--false", type=int, nargs="?", const=100, metavar="RUNS")
    parser.add_argument("--real", metavar="MATRIX", help="a file with its variables in columns")
    options = parser.parse_args()
    if options.real:
        table = cost(options.real)
    else:
        table = false_edges(options.false) if options.false else accuracy(options.seeds)
    print(table.round(3).to_string())
