"""Default fits of data with gaps, memory, sparse counts or two conditions, each beside NumPy in one run.

    env -u OPENBLAS_CORETYPE python benchmarks/speed_kinds.py [--gaps | --atlas CELLS [--donors]]

NumPy only counts or lists the pairs above a given threshold; it examines nothing and gives no p-values.
--gaps adds pandas and WGCNA's cor (Debian's r-cran-wgcna). --atlas fits that many cells of 20,000 genes,
and with --donors they come from 20 donors, who differ in the level of each gene.
"""

import argparse
import resource
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from contenders import numpy_tiles
from scipy import sparse

from corrgraph import CorrelationScreen, DifferentialCorrelationScreen

SIDE, ROUNDS, PROGRAMS, DONORS = 1024, 3, 20, 20
WGCNA = """
X <- matrix(readBin(commandArgs(TRUE)[1], "double", 1e6), 100); invisible(WGCNA::cor(X[, 1:10], use = "p"))
cat(system.time(WGCNA::cor(X, use = "p", nThreads = 2))[["elapsed"]])
"""


def masked_tiles(X, threshold):
    """Pairwise-complete correlations from six float32 products a tile."""
    mask = (~np.isnan(X.T)).astype(np.float32, order="C")
    values = np.nan_to_num(X - np.nanmean(X, 0)).T.astype(np.float32, order="C")
    squares, found = values**2, 0
    for top in range(0, len(mask), SIDE):
        for first in range(top, len(mask), SIDE):
            rows, columns = slice(top, top + SIDE), slice(first, first + SIDE)
            shared = mask[rows] @ mask[columns].T
            left, right = values[rows] @ mask[columns].T, mask[rows] @ values[columns].T
            spread = shared * (squares[rows] @ mask[columns].T) - left**2
            spread *= shared * (mask[rows] @ squares[columns].T) - right**2
            products = shared * (values[rows] @ values[columns].T) - left * right
            found += np.count_nonzero(products**2 > threshold**2 * spread)
    return found


def dense_product(X):
    values = X.toarray()
    return values.T @ values


def cells(n, p, rng, linked=0.0, donors=1):
    """Counts of which about 5% are not zero. A share `linked` of the genes follow one of a few programs."""
    means = np.exp(rng.normal(-3.75, 1.3, p))
    program, pieces = np.where(rng.random(p) < linked, rng.integers(PROGRAMS, size=p), -1), []
    levels = rng.lognormal(0, 0.3, (donors, p)) if donors > 1 else np.ones((1, p))
    for start in range(0, n, 250):
        activity = np.column_stack([rng.lognormal(-0.25, 0.7, (250, PROGRAMS)), np.ones(250)])
        rates = means * levels[start * donors // n] * rng.lognormal(0, 0.5, (250, 1)) * activity[:, program]
        pieces.append(sparse.csr_array(rng.poisson(rates).astype(np.float32)))
    return sparse.vstack(pieces, format="csr")


def fit_with_donors(X):
    return CorrelationScreen().fit(X, groups=np.arange(X.shape[0]) * DONORS // X.shape[0])


def with_gaps(rng):
    noise = rng.standard_normal((100, 10_000))
    shares = {"30% gaps": 0.3, "Uneven gaps": 0.9 * rng.beta(0.6, 1.4, 10_000)}
    return {name: np.where(rng.random(noise.shape) < share, np.nan, noise) for name, share in shares.items()}


def cases(rng):
    """Each one's name, data, NumPy's way, and ours."""
    fit, tiles = CorrelationScreen().fit, partial(numpy_tiles, _=0, side=SIDE)
    for name, X in with_gaps(rng).items():
        yield name, X, partial(masked_tiles, threshold=0.8), fit
    walks = rng.standard_normal((250, 20_000)).cumsum(0)
    yield "Random walks", walks, lambda X: tiles(np.diff(X, axis=0), 0.4), fit
    yield "Sparse cells", cells(20_000, 5000, rng), dense_product, fit
    yield "Cells of 20 donors", cells(20_000, 5000, rng, donors=DONORS), dense_product, fit_with_donors
    yield "Many samples", rng.standard_normal((20_000, 5000), np.float32), partial(tiles, threshold=0.05), fit
    cohort = rng.lognormal(0, 0.3, (3000, 5000))
    cohort[rng.random(cohort.shape) < 0.002] = np.nan
    yield "A cohort with a few gaps", cohort, partial(masked_tiles, threshold=0.1), fit
    conditions = partial(DifferentialCorrelationScreen().fit, y=np.arange(140) < 60)
    yield "Two conditions", rng.standard_normal((140, 15_000)), partial(tiles, threshold=0.6), conditions


def seconds(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def beside_numpy(rng):
    print("| Data | Shape | corrgraph | NumPy | NumPy over ours |\n|---|---|---|---|---|")
    for name, X, *contenders in cases(rng):
        theirs, ours = np.min([[seconds(run, X) for run in contenders] for _ in range(ROUNDS + 1)], axis=0)
        shape = f"{X.shape[0]:,} x {X.shape[1]:,}"
        print(f"| {name} | {shape} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.2f} |", flush=True)


def gaps(rng):
    print("| Data | corrgraph | WGCNA `cor` | pandas `corr` |\n|---|---|---|---|")
    for name, X in with_gaps(rng).items():
        ours = min(seconds(CorrelationScreen().fit, X) for _ in range(ROUNDS + 1))
        with TemporaryDirectory() as folder:
            X.T.tofile(path := Path(folder, "values"))
            printed = subprocess.run(
                ["Rscript", "-e", WGCNA, path], capture_output=True, text=True, check=True
            )
        theirs = float(printed.stdout.split()[-1]), seconds(pd.DataFrame(X).corr)
        print(f"| {name} | {ours:.2f} s | {theirs[0]:.1f} s | {theirs[1]:.1f} s |", flush=True)


def atlas(n, with_donors, rng):
    fit, donors = (fit_with_donors, DONORS) if with_donors else (CorrelationScreen().fit, 1)
    fit(cells(11_000, 2000, rng, 0.3, donors))  # compile first
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:  # so that simulating does not count as memory
        X = pool.submit(cells, n, 20_000, rng, 0.3, donors).result()
    began, cpu = time.perf_counter(), time.process_time()
    n_edges = fit(X).n_edges_
    taken, cpu = time.perf_counter() - began, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{X.nnz / n / 20_000:.1%} filled: {n_edges:,} edges, {taken:.0f} s ({cpu:.0f} of CPU), {peak:.1f} GB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--gaps", action="store_true")
    parser.add_argument("--atlas", type=int, metavar="CELLS")
    parser.add_argument("--donors", action="store_true")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    if options.atlas:
        atlas(options.atlas, options.donors, rng)
    else:
        (gaps if options.gaps else beside_numpy)(rng)
