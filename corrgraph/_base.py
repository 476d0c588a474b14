"""The array type and the compiler settings that every numeric stage shares."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
import numpy.typing as npt

from corrgraph._kernel_cache import KernelCache

Floats = npt.NDArray[np.floating[Any]]  # scores, correlations, log p-values
Indices = npt.NDArray[np.integer[Any]]  # positions, counts and numbered labels
Mask = npt.NDArray[np.bool_]
Array = npt.NDArray[Any]  # where more than one of those will do

# Fewer samples than this leave a correlation with no usable null distribution.
MIN_SAMPLES = 4


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and keep the machine code for later runs."""
    kernel = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError, OSError):  # a read-only install and no writable cache folder
        # numba has no public way to give a kernel a cache. Were this name to change, nothing would be kept.
        kernel._cache = KernelCache(function)
    return kernel


def compiled_sums(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with leave to reorder sums, so that they vectorise. NaN keeps its meaning."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})
