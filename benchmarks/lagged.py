"""Lagged links beside PCMCI and pairwise Granger tests, and the time of a wide screen.

    pip install tigramite statsmodels
    python benchmarks/lagged.py [--runs 2] [--wide]

Each run has 40 series of 400 steps, with lags up to 5 tested. All methods hold a family-wise 5%, the peers by
Bonferroni's correction. A link is an ordered pair. Cells are precision / recall / F1, and seconds of CPU.
"""

import argparse
import contextlib
import io
import resource
import time
import warnings
from itertools import permutations

import numpy as np

from corrgraph import CorrelationScreen, LaggedCorrelationScreen, datasets

LAGS, ALPHA = 5, 0.05
MODELS = {
    "Chains": {"motif": "chain"},
    "Common drivers": {"motif": "driver"},
    "Feedback": {"motif": "feedback"},
    "Skewed noise": {"motif": "chain", "skewed": True},
    "Weak chains": {"motif": "chain", "strength": 0.25},
}


def ours(X):
    return LaggedCorrelationScreen(LAGS).fit(X).to_sparse().toarray() != 0


def pcmci(X):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    pvalues = PCMCI(DataFrame(X), ParCorr()).run_pcmci(tau_min=1, tau_max=LAGS, pc_alpha=0.05)["p_matrix"]
    p = X.shape[1]
    return (pvalues[:, :, 1:].min(2) < ALPHA / (p * (p - 1) * LAGS)) & ~np.eye(p, dtype=bool)


def granger(X):
    from statsmodels.tsa.stattools import grangercausalitytests

    p = X.shape[1]
    pvalues = np.ones((p, p))
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        for source, target in permutations(range(p), 2):
            pvalues[source, target] = grangercausalitytests(X[:, [target, source]], [LAGS])[LAGS][0][
                "ssr_ftest"
            ][1]
    return pvalues < ALPHA / (p * (p - 1))


METHODS = {"corrgraph": ours, "PCMCI": pcmci, "Granger": granger}


def timed(function, X):
    began = time.process_time()
    return function(X), time.process_time() - began


def accuracy(runs):
    ours(datasets.make_lagged(skewed=True).data)  # compile first
    print(f"| Model | {' | '.join(METHODS)} |\n" + "|---" * 4 + "|")
    for name, settings in MODELS.items():
        cells, draws = [], [datasets.make_lagged(**settings, random_state=seed) for seed in range(runs)]
        truth = np.array([draw.graph.toarray() != 0 for draw in draws])
        for method in METHODS.values():
            found, seconds = map(np.array, zip(*(timed(method, draw.data) for draw in draws), strict=True))
            hits = (found & truth).sum()
            scores = hits / found.sum(), hits / truth.sum(), 2 * hits / (found.sum() + truth.sum())
            cells.append(" / ".join(f"{score:.2f}" for score in scores) + f", {seconds.mean():.2g} s")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def wide():
    X = datasets.make_lagged(500, 10_000).data
    screens = CorrelationScreen(), LaggedCorrelationScreen(LAGS)
    plain, lagged = np.min([[timed(screen.fit, X)[1] for screen in screens] for _ in range(3)], axis=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"500 x 10,000: {lagged:.1f} s of CPU, {lagged / plain:.1f} times a plain screen; peak {peak:.2f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--wide", action="store_true")
    options = parser.parse_args()
    wide() if options.wide else accuracy(options.runs)
