"""False edges and power in hourly series that follow the working week.

    python benchmarks/seasons.py [--runs 20]

Each run has 120 variables with 10 planted pairs, and its alpha promises ten false edges.
"""

import argparse

import numpy as np
import pandas as pd
from scenarios import planted_pairs, score
from scipy import signal

from corrgraph import CorrelationScreen

VARIABLES, PAIRS, PLANTED, PROMISED = 120, 10, 0.45, 10
WEEK = 168
HOURS = np.arange(5 * WEEK)[:, None]
AT_WORK = (HOURS % 24 >= 8) & (HOURS % 24 < 18) & (HOURS % WEEK < 120)
LOAD = 2 * AT_WORK + (HOURS % 24 == 7)


def _memory(Z):
    return signal.lfilter([1], [1, -0.6], Z, axis=0)


def _load(rng):
    return LOAD * rng.uniform(0.5, 2, VARIABLES)


def _plain(Z, rng):
    return _memory(Z) + _load(rng)


def dated(X):
    return pd.DataFrame(X, pd.date_range("2024", periods=len(X), freq="h"))


KINDS = {
    "five weeks": _plain,
    "two weeks": lambda Z, rng: _plain(Z, rng)[: 2 * WEEK],
    "faint": lambda Z, rng: _memory(Z) + _load(rng) / 4,
    "in five variables": lambda Z, rng: _memory(Z) + _load(rng) * (np.arange(VARIABLES) >= VARIABLES - 5),
    "in six time zones": lambda Z, rng: _memory(Z) + 2 * LOAD[HOURS - rng.integers(6, size=VARIABLES), 0],
    "random walks": lambda Z, rng: Z.cumsum(0) + 3 * _load(rng),
    "trends": lambda Z, rng: _plain(Z, rng) + HOURS * rng.normal(0.02, 0.02, VARIABLES),
    "multiplied": lambda Z, rng: np.exp(0.3 * _plain(Z, rng)),
    "gaps": lambda Z, rng: np.where(rng.random(Z.shape) < 0.1, np.nan, _plain(Z, rng)),
    "lost rows": lambda Z, rng: dated(_plain(Z, rng))[rng.random(len(Z)) > 0.3],
    "an outage": lambda Z, rng: dated(_plain(Z, rng)).iloc[np.r_[:300, 337 : len(Z)]],
}


def measure(kind, runs):
    """False edges over the number promised, and the share of planted pairs found."""
    rng, counts = np.random.default_rng(list(kind.encode())), []
    for _ in range(runs):
        X = KINDS[kind](planted_pairs(len(HOURS), VARIABLES, PAIRS, PLANTED, rng), rng)
        counts.append(score(CorrelationScreen(-np.expm1(-PROMISED)).fit(X).edges(), PAIRS))
    true, false = np.mean(counts, axis=0)
    return false / PROMISED, true / PAIRS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    runs = parser.parse_args().runs
    for kind in KINDS:
        false, power = measure(kind, runs)
        print(f"{kind}: {false:.1f} times the promised false edges, and {power:.0%} of the pairs", flush=True)


if __name__ == "__main__":
    main()
