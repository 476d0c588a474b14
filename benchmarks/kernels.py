"""Each kernel that this processor can run, on one core: its share of the peak, and its lead over BLAS.

    python benchmarks/kernels.py

A narrower kernel is compared with a BLAS that is held to AVX2 too.
"""

import os
import subprocess
import sys
import timeit

import numba
import numpy as np
from contenders import numpy_tiles
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

from corrgraph._scan import Block, block_size, engines, pairs_above
from corrgraph._scan.tile import TILE, TILES, _Vectors
from corrgraph._scores.units import standardise
from corrgraph._workers import Workers, one_blas_thread

N, P, THRESHOLD = 295, 24_481, 0.36
SUMS, STEPS = 12, 5_000_000  # enough independent sums to hide the instruction's latency


@intrinsic
def multiply_in_registers(_, words, steps):
    """The kernel's multiply-add and nothing else: no loads, no comparisons."""

    def emit(context, b, signature, values):
        v, zero = _Vectors(b), ir.IntType(64)(0)
        data = context.make_array(signature.args[0])(context, b, values[0]).data
        factor, *starts = (b.load(v.pointer(data, zero, k), align=4) for k in range(SUMS + 1))
        cells = [cgutils.alloca_once_value(b, start) for start in starts]
        with cgutils.for_range(b, values[1]):
            for cell in cells:
                b.store(v.multiply_add(b.load(cell), factor, factor, 8), cell)
        for k, cell in enumerate(cells):
            b.store(b.load(cell), v.pointer(data, zero, k), 4)

    return numba.void(words, numba.int64), emit


@numba.njit
def spin(words):
    multiply_in_registers(words, STEPS)


def best(function):
    return min(timeit.repeat(function, number=1, repeat=5))


def scan_seconds(X, with_blas):
    engines.SMALL_WORK = np.inf if with_blas else 0
    units, size = X.T.copy(), block_size(N, P)
    standardise(units)
    blocks = [Block(np.arange(P)[k : k + size], units[k : k + size]) for k in range(0, P, size)]
    return best(lambda: pairs_above(blocks, THRESHOLD, Workers(1)))


def measure():
    X = np.random.default_rng(0).standard_normal((N, P))
    seconds, blas = scan_seconds(X, with_blas=False), scan_seconds(X, with_blas=True)
    with one_blas_thread():
        tiles = best(lambda: numpy_tiles(X, THRESHOLD, 0, 512))
    rate, share = N * P * (P - 1) / 2 / seconds, "no single instruction"
    if "vnni" in TILE.name:
        peak = SUMS * STEPS * 4 * TILE.lanes / best(lambda: spin(np.ones(256, np.int32)))
        share = f"{rate / peak:.0%} of {peak / 1e9:.0f}"
    leads = f"{blas / seconds:.1f} | {tiles / seconds:.1f}"
    print(f"| {TILE.name} | {seconds:.2f} s | {rate / 1e9:.0f} | {share} | {leads} |")


def main():
    print("\n| Kernel | Scan | G multiplications/s | Peak | Lead over our BLAS path | Over NumPy tiles |")
    print("|---" * 6 + "|", flush=True)
    for tile in TILES:
        if not all(binding.get_host_cpu_features().get(feature[1:]) for feature in tile.needs):
            print(f"| {tile.name} | not on this processor | | | | |", flush=True)
            continue
        features = ",".join(sorted({"+avx2", "+fma", *tile.needs}))
        narrow = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": features, "OPENBLAS_CORETYPE": "Haswell"}
        command = [sys.executable, __file__, "measure"]
        subprocess.run(command, env=os.environ | (narrow if tile.lanes < 16 else {}), check=True)


if __name__ == "__main__":
    measure() if sys.argv[1:] == ["measure"] else main()
