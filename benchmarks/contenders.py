"""One contender finds the pairs with |r| above a threshold, in a process of its own (Linux only).

    python contenders.py NAME DATA.npy THRESHOLD EXPECTED_EDGES EDGES.npy

It prints its best time and the peak memory of the whole process. Each contender imports only what it
needs, because CorALS runs in another environment.
"""

import json
import os
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

ENOUGH_SECONDS, MOST_RUNS = 3, 7


def unit_vectors(X):
    units = np.array(X.T, np.float32, order="C")
    units -= units.mean(1, keepdims=True)
    units /= np.maximum(np.sqrt(np.einsum("ij,ij->i", units, units)), 1e-30)[:, None]
    return units


def numpy_tiles(X, threshold, _, side):
    units, pieces = unit_vectors(X), []
    for top in range(0, len(units), side):
        for first in range(top, len(units), side):
            tile = units[top : top + side] @ units[first : first + side].T
            places = np.flatnonzero(np.abs(tile) >= threshold)
            i, j = places // tile.shape[1] + top, places % tile.shape[1] + first
            pieces.append((i[i < j], j[i < j], tile.ravel()[places[i < j]]))
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def above(matrix, threshold):
    i, j = np.nonzero((matrix >= threshold) | (matrix <= -threshold))
    return i[i < j], j[i < j], matrix[i[i < j], j[i < j]]


def corrcoef(X, threshold, _):
    return above(np.corrcoef(X, rowvar=False), threshold)


def corals_full(X, threshold, _):
    from corals.correlation.full.default import cor_full

    return above(cor_full(X), threshold)


def corals_top_k(X, threshold, expected):
    """Its method for large data. It needs the number of pairs, both ways round and with the diagonal."""
    from corals.correlation.topk.default import cor_topk

    values, (i, j) = cor_topk(X, k=2 * expected + X.shape[1], n_jobs=os.cpu_count())
    keep = (i < j) & (np.abs(values) >= threshold)
    return i[keep], j[keep], values[keep]


def faiss_range(X, threshold, _):
    import faiss

    units, pieces = unit_vectors(X), []
    index = faiss.IndexFlatIP(units.shape[1])
    index.add(units)
    for queries in (units, -units):
        limits, values, j = index.range_search(queries, threshold)
        i = np.repeat(np.arange(len(units)), np.diff(limits).astype(int))
        pieces.append((i[i < j], j[i < j], values[i < j]))
    return [np.concatenate(column) for column in zip(*pieces, strict=True)]


def corrgraph(X, *_, null):
    from corrgraph import CorrelationScreen

    return CorrelationScreen(null=null).fit(X)


CONTENDERS = {
    "corrgraph, Gaussian null": partial(corrgraph, null="gaussian"),
    "corrgraph, default": partial(corrgraph, null="auto"),
    "NumPy tiles of 512": partial(numpy_tiles, side=512),
    "NumPy tiles of 1024": partial(numpy_tiles, side=1024),
    "corrcoef": corrcoef,
    "CorALS full": corals_full,
    "CorALS top-k": corals_top_k,
    "faiss": faiss_range,
}


def peak_bytes():
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def main(name, data, threshold, expected, out):
    X, times, peak = np.load(data), [], None
    contender, arguments = CONTENDERS[name], (float(threshold), int(expected))
    contender(X[:, : min(X.shape[1] // 5, 4000)], float(threshold), 10)  # imports and compiles
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_RUNS:
        result, began = None, time.perf_counter()
        result = contender(X, *arguments)
        times.append(time.perf_counter() - began)
        peak = peak or peak_bytes()
    i, j = result.to_sparse().nonzero() if hasattr(result, "to_sparse") else result[:2]
    np.save(out, np.sort(i[i < j].astype(np.int64) * X.shape[1] + j[i < j]))
    print(json.dumps({"seconds": min(times), "bytes": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
