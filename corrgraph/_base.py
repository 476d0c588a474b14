"""The array type and the compiler settings that every numeric stage shares."""

from collections.abc import Callable
from typing import Any

import numba
import numpy.typing as npt

Array = npt.NDArray[Any]

# Fewer samples than this leave a correlation with no usable null distribution.
MIN_SAMPLES = 4


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile on first use, release the GIL, and keep the machine code for later runs."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # a read-only install and no writable cache folder
        return numba.njit(**options)(function)


def compiled_sums(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile with leave to reorder sums, so that they vectorise. NaN keeps its meaning."""
    return compiled(function, fastmath={"reassoc", "contract", "nsz"})
