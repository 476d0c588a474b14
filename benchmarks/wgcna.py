"""Modules beside WGCNA's: how well two halves of the samples agree, and the time for all samples.

    python benchmarks/wgcna.py [FILE] [--splits 3]

It needs R with WGCNA (Debian's r-cran-wgcna). FILE is any that `read_matrix` opens, with the variables in
columns; the default is the bundled example. Both methods are unsigned, with modules of 30 or more. WGCNA
runs in one block with its tutorial's settings. Neither time includes starting up or reading.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from corrgraph import CorrelationScreen, analysis, datasets, read_matrix

MIN_SIZE = 30
SCRIPT = """
suppressMessages(library(WGCNA))
X <- matrix(readBin("values", "double", {n} * {p}), {n}, byrow = TRUE)
time <- system.time(net <- blockwiseModules(
    X, power = {power}, networkType = "{kind}", TOMType = "{kind}", minModuleSize = {size},
    reassignThreshold = 0, mergeCutHeight = 0.25, numericLabels = TRUE, pamRespectsDendro = FALSE,
    maxBlockSize = {p}))
writeLines(as.character(c(time[["elapsed"]], time[[1]] + time[[2]], net$colors - 1)), "found")
"""


def wgcna(X, power=6, kind="unsigned"):
    """The labels, with -1 for grey, and the seconds of wall and of CPU time."""
    with tempfile.TemporaryDirectory() as folder:
        X.to_numpy(float).tofile(Path(folder, "values"))
        Path(folder, "run.R").write_text(
            SCRIPT.format(n=len(X), p=X.shape[1], size=MIN_SIZE, power=power, kind=kind)
        )
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        wall, cpu, *labels = np.loadtxt(Path(folder, "found"))
    return np.array(labels, int), wall, cpu


def corrgraph(X):
    wall, cpu = time.perf_counter(), time.process_time()
    labels = analysis.communities(CorrelationScreen().fit(X), min_size=MIN_SIZE).to_numpy()
    return labels, time.perf_counter() - wall, time.process_time() - cpu


def agreement(first, second):
    both = (first >= 0) & (second >= 0)
    return {
        "ARI": adjusted_rand_score(first, second),
        "AMI": adjusted_mutual_info_score(first, second),
        "ARI where both assign": adjusted_rand_score(first[both], second[both]),
        "share that both assign": both.mean(),
    }


def measure(method, X, splits):
    labels, wall, cpu = method(X)
    halves = (np.random.default_rng(k).permutation(len(X)) < len(X) // 2 for k in range(splits))
    scores = pd.DataFrame([agreement(method(X[half])[0], method(X[~half])[0]) for half in halves]).mean()
    return {"modules": len(set(labels) - {-1}), **scores, "seconds": wall, "CPU seconds": cpu}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--splits", type=int, default=3)
    arguments = parser.parse_args()
    X = read_matrix(arguments.file, variables="columns") if arguments.file else datasets.load_myoblasts()
    corrgraph(X)  # loads the compiled code
    table = pd.DataFrame(
        {method.__name__: measure(method, X, arguments.splits) for method in (corrgraph, wgcna)}
    )
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
