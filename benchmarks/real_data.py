"""What the guards cost on real matrices, and whether they hold once the links are broken.

    python benchmarks/real_data.py [FILE ...]

A file is any that `read_matrix` opens, with the variables in columns. The default is the bundled example.
The plain test is the Gaussian one of each variable's normal scores. The audit is `Screen.audit`.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import special

from corrgraph import CorrelationScreen, datasets, read_matrix

RUNS, AUDITED_COLUMNS = 40, 3000


def row(X):
    normal_scores = special.ndtri((X.rank() - 0.375) / (X.count() + 0.25))
    plain, screen = CorrelationScreen(null="gaussian").fit(normal_scores), CorrelationScreen().fit(X)
    some = X.sample(min(AUDITED_COLUMNS, X.shape[1]), axis=1, random_state=0)
    audits = (CorrelationScreen(null=null).fit(some).audit(some, RUNS) for null in ("gaussian", "auto"))
    return (
        f"{len(X):,} x {X.shape[1]:,}",
        f"{screen.n_edges_:,}",
        f"{screen.n_edges_ / plain.n_edges_:.0%}",
        *(str(np.count_nonzero(audit["n_edges"])) for audit in audits),
        ", ".join(screen.summary()["findings"]),
    )


def main(paths):
    matrices = ((Path(path).stem, read_matrix(path, variables="columns")) for path in paths)
    print("| Data | Shape | Edges | Over the plain test's | Audit: published | Default | Findings |")
    print("|---" * 7 + "|")
    for name, X in matrices if paths else [("myoblasts", datasets.load_myoblasts())]:
        print(f"| {name} | {' | '.join(row(X))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
