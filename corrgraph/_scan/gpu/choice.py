"""Whether a scan goes to the GPU: only if that should save time, and its kernels prove to work."""

import warnings
from collections import defaultdict
from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from corrgraph._messages import parameter
from corrgraph._scan.blocks import Block, Blocks, pilot_sizes, pilot_units
from corrgraph._scan.engines import typical_error
from corrgraph._workers import Workers, one_blas_thread

# Seconds. benchmarks/kernels.py measures the CPU's multiplication. The rest are estimates, for an H100.
CPU_MULTIPLICATION, GPU_MULTIPLICATION = 1 / 3e11, 1 / 2e14  # on the CPU, for one thread
CPU_SETTLING, GPU_SETTLING = 5e-10, 2e-11  # for each sample of a candidate
UPLOAD = 1e-9  # for each value
DOWNLOAD = 8e-9  # for each candidate: listing, sorting and fetching it
JOIN = 4e-9  # for each value of the rows that are joined into one block for a judge
LAUNCHES = 0.02  # for each scan, with this choice
START = 3.0  # once in a process: starting CUDA, and loading or compiling the kernels
SHORTEST = 64  # with fewer samples than this, testing a product takes longer than making it
GAP_WORK, GAP_ERROR = 8, 4  # how many times the work and the rounding error grow with gaps
FEW = 1 / 64  # pairs for each vector; with more, joining all blocks once is quicker than picking out rows

_forgone: dict[str, float] = defaultdict(float)  # what each device could have saved so far


@cache
def _fault(device: str) -> str:
    if not (find_spec("torch") and find_spec("triton")):
        return "needs PyTorch and Triton: install corrgraph with its [gpu] extra, on Linux"
    import torch

    index = device.partition(":")[2] or "0"
    if not index.isdecimal() or int(index) >= torch.cuda.device_count():  # counting the GPUs starts none
        return f"names no GPU that PyTorch finds; use {parameter('device', repr('cpu'))}"
    return ""


def require_gpu(device: str) -> None:
    """Refuse a GPU that is not there."""
    if device.startswith("cuda") and (fault := _fault(device)):
        raise ValueError(f"{parameter('device', repr(device))} {fault}.")


def _is_present(device: str) -> bool:
    """A fitted screen may have been unpickled on a machine without its GPU."""
    return device.startswith("cuda") and not _fault(device)


@one_blas_thread()
def _seconds_saved(blocks: Any, others: Any, n_threads: int, bar: float, k: int) -> float:
    """An estimate that leans to the CPU. It looks at the data only if the size alone promises a gain."""
    n, everything = blocks[0].n_samples, [*blocks, *(others or [])]
    p, q = (sum(len(block.nodes) for block in side) for side in (blocks, others or []))
    gaps, n_pairs = any(block.present is not None for block in everything), p * (q or p / 2)
    turns = 2 if k else 1  # for neighbours, each end of a pair has a turn as the row
    each = CPU_MULTIPLICATION / n_threads - turns * GPU_MULTIPLICATION * GAP_WORK**gaps
    saved = n_pairs * max(n, SHORTEST) * each - turns * (p + q) * n * UPLOAD - LAUNCHES
    if saved <= 0:
        return saved
    units = pilot_units(blocks, n)
    sizes = pilot_sizes(units, others and pilot_units(others, n))
    if k:  # a node is offered about k neighbours each time that the number it has met doubles
        bar = max(bar, float(np.quantile(sizes, max(1 - k * np.log2(p + q) * (p + q) / n_pairs, 0))))
    count = n_pairs * np.mean(sizes + 2 * typical_error(units, 127) * GAP_ERROR**gaps >= bar)
    settling = CPU_SETTLING / n_threads if gaps else GPU_SETTLING
    return saved - count * (DOWNLOAD + n * settling) - turns * min(count / FEW, p + q) * n * JOIN


@cache
def _works(device: str, n_samples: int, gaps: bool) -> bool:
    try:
        from corrgraph._scan.gpu.scan import gives_known_answer

        fault = "" if gives_known_answer(device, n_samples, gaps) else "it got a known answer wrong"
    except MemoryError:
        raise
    except Exception as error:  # PyTorch, Triton and their compilers share no narrower class
        fault = str(error).partition("\n")[0] or repr(error)
    if fault:
        message = f"The scan cannot run on {device} ({fault}). The CPU is slower, and finds the same edges."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return not fault


def gpu_scan(blocks: Blocks, others: Blocks | None, workers: Workers, bar: float, k: int = 0) -> Any:
    """What `cpu_scan` does, on the workers' GPU; or None if this scan is better left to the CPU.

    It is to find the pairs that reach `bar` or, among those, each node's `k` nearest. The GPU is started
    only once the scans so far would have saved what starting it costs.
    """
    device, dense = workers.device, list[Any]([*blocks, *(others or [])])
    if not (_is_present(device) and blocks and others != [] and all(isinstance(b, Block) for b in dense)):
        return None
    if (saved := _seconds_saved(blocks, others, workers.n_threads, bar, k)) <= 0:
        return None
    _forgone[device] += saved
    kinds, n = {block.present is not None for block in dense}, dense[0].n_samples
    if _forgone[device] < START or not all(_works(device, n, gaps) for gaps in kinds):
        return None
    from corrgraph._scan.gpu.scan import scan

    return partial(scan, first_width=2 * k)
