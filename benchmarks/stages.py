"""Where a default fit spends its time, and how much of it a second thread cannot share.

    python benchmarks/stages.py [MATRIX]

MATRIX is a real matrix with its variables in columns. The stages are timed on one thread. The last column
follows from the times on one thread and on two, by Amdahl's law, so it counts waiting for memory too.
A series is examined by a small scan, whose time shows under the filter too and is missing from the rest.
"""

import cProfile
import pstats
import sys
import timeit

import numpy as np
from joblib import parallel_config
from speed_kinds import cases

from corrgraph import CorrelationScreen, read_matrix

ROUNDS = 3
STAGES = ({"fit_guards"}, {"normalised", "prepare"}, {"_fill", "_multiply", "_add_products"}, {"settle"})


def seconds(fit, X, n_jobs):
    with parallel_config(n_jobs=n_jobs):
        return min(timeit.repeat(lambda: fit(X), number=1, repeat=ROUNDS))


def by_stage(fit, X):
    """Seconds of examining, other scoring, the kernels, settling, and the rest."""
    with parallel_config(n_jobs=1), cProfile.Profile() as profile:
        fit(X)
    stats = pstats.Stats(profile)
    examining, scoring, kernels, settling = (
        sum(entry[3] for (_, _, name), entry in stats.stats.items() if name in names) for names in STAGES
    )
    rest = stats.total_tt - scoring - kernels - settling
    return examining, scoring - examining, kernels, settling, max(rest, 0)


def main():
    rng, fit = np.random.default_rng(0), CorrelationScreen().fit
    jobs = [("Noise", rng.standard_normal((295, 24_481)), fit)]
    jobs += [("Real", read_matrix(path, variables="columns").to_numpy(), fit) for path in sys.argv[1:]]
    jobs += [(name, X, own) for name, X, _, own in cases(rng) if name != "Two conditions"]
    print("| Data | Shape | Examining | Scoring | Filter | Exact products | The rest | Not shared |")
    print("|---" * 8 + "|")
    for name, X, own in jobs:
        two, one = seconds(own, X, 2), seconds(own, X, 1)
        stages = " | ".join(f"{part:.2f}" for part in by_stage(own, X))
        print(
            f"| {name} | {X.shape[0]:,} x {X.shape[1]:,} | {stages} | {2 * two / one - 1:.0%} |", flush=True
        )


if __name__ == "__main__":
    main()
