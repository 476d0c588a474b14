"""Counts and shares: the default screen beside the usual practice, on the same data.

    python benchmarks/counts.py [--runs 40]

Each usual statistic gets its textbook p-value and the same family-wise correction. A cell is the percentage
of runs with any false edge, where 5 is promised, and then the percentage of 30 planted pairs found.
"""

import argparse

import numpy as np
from scenarios import draw, score

from corrgraph import CorrelationScreen

VARIABLES, PAIRS, PLANTED = 600, 30, 0.7
SAMPLES = {"bulk reads": 100, "single cells": 800, "proportions": 100, "reads of taxa": 150}
DISPERSION = 100  # the theta of analytic Pearson residuals, as scanpy has it


def _per_million(X):
    return 1e6 * X / X.sum(1, keepdims=True)


def centred_log_ratios(X):
    logs = np.log(X + (X.min() == 0))
    return logs - logs.mean(1, keepdims=True)


def pearson_residuals(X):
    expected = np.outer(X.sum(1), X.sum(0)) / X.sum() + 1e-12
    residuals = (X - expected) / np.sqrt(expected + expected**2 / DISPERSION)
    return residuals.clip(-np.sqrt(len(X)), np.sqrt(len(X)))


def _textbook(method):
    return CorrelationScreen(method=method, null="gaussian", normalize=None)


METHODS = {
    "Default": lambda X: CorrelationScreen().fit(X),
    "Spearman on log CPM": lambda X: _textbook("spearman").fit(np.log1p(_per_million(X))),
    "Centred log ratios": lambda X: _textbook("pearson").fit(centred_log_ratios(X)),
    "Pearson residuals": lambda X: _textbook("pearson").fit(pearson_residuals(X)),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=40)
    runs = parser.parse_args().runs
    print(f"| Data | n | {' | '.join(METHODS)} |\n" + "|---" * (len(METHODS) + 2) + "|")
    for kind in SAMPLES:
        rng = np.random.default_rng(list(kind.encode()))
        draws = (draw(kind, SAMPLES[kind], VARIABLES, PAIRS, PLANTED, rng)[0] for _ in range(runs))
        counts = np.array([[score(fit(X).edges(), PAIRS) for fit in METHODS.values()] for X in draws])
        cells = (
            f"{100 * np.mean(false > 0):.0f} / {100 * true.mean() / PAIRS:.0f}"
            for true, false in counts.transpose(1, 2, 0)
        )
        print(f"| {kind} | {SAMPLES[kind]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
