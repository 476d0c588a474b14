"""What the guards cost on real matrices, and whether they hold once the columns are shuffled apart.

    python benchmarks/real_data.py [FILE ...]

A file is any that `read_matrix` opens, with the variables in columns. The default is the bundled example.
"""

import sys
from pathlib import Path

import numpy as np

from corrgraph import CorrelationScreen, datasets, read_matrix

RUNS, COLUMNS = 100, 400


def false_alarms(X, null):
    """The share of runs with any edge among random columns, each shuffled by itself."""
    rng, varying = np.random.default_rng(0), np.flatnonzero(X.std() > 0)
    values, screen = X.to_numpy(), CorrelationScreen(null=null)
    picks = (values[:, rng.permutation(varying)[:COLUMNS]] for _ in range(RUNS))
    return np.mean([screen.fit(rng.permuted(pick, axis=0)).n_edges_ > 0 for pick in picks])


def main(paths):
    matrices = ((Path(path).stem, read_matrix(path, variables="columns")) for path in paths)
    print("| Data | Shape | Published edges | Kept | With `ordered=False` | Shuffled: published | Default |")
    print("|---" * 7 + "|")
    for name, X in matrices if paths else [("myoblasts", datasets.load_myoblasts())]:
        published = CorrelationScreen(null="gaussian").fit(X).n_edges_
        kept = [CorrelationScreen(ordered=o).fit(X).n_edges_ / published for o in ("auto", False)]
        shares = " | ".join(f"{s:.0%}" for s in (*kept, *(false_alarms(X, n) for n in ("gaussian", "auto"))))
        print(f"| {name} | {len(X):,} x {X.shape[1]:,} | {published:,} | {shares} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
