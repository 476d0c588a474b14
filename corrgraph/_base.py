"""The array type and the compiler settings that every numeric stage shares."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.floating[Any]]  # scores, correlations, log p-values
Indices = npt.NDArray[np.integer[Any]]  # positions, counts and numbered labels
Mask = npt.NDArray[np.bool_]
Array = npt.NDArray[Any]  # where more than one of those will do

# Fewer samples than this leave a correlation with no usable null distribution.
MIN_SAMPLES = 4


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and keep the machine code for later runs."""
    options["no_cfunc_wrapper"] = True  # nothing calls a kernel from C, and the wrapper takes time to compile
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    # The cache rests on private names of numba, and needs a folder to write to. Without either, kernels are
    # compiled on every run.
    with suppress(Exception):
        from corrgraph._kernel_cache import KernelCache

        kernel._cache = KernelCache(function)
    return kernel


def compiled_sums(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with leave to reorder sums, so that they vectorise. NaN keeps its meaning."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})
