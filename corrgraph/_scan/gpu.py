"""The PyTorch engine: 8-bit codes multiplied on a GPU.

Integer products are exact on any device and under any of PyTorch's precision settings, so the only
error is the rounding of the codes, which is measured for each vector.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from corrgraph._base import Array, Floats
from corrgraph._messages import parameter
from corrgraph._scan.blocks import Codes, Engine, Limits
from corrgraph._scan.integer import CANDIDATES, LONGEST_CODE, fastest_engine
from corrgraph._scan.known_answer import gives_known_answer

ALIGNMENT = 32  # CUDA multiplies int8 matrices only if their sides are round numbers
PRODUCTS = 1 << 24  # held on the device at a time, by each thread


class TorchEngine:
    """Filters pairs on a PyTorch device."""

    def __init__(self, device: str) -> None:
        try:
            import torch
        except ImportError:
            raise ValueError(
                f"{parameter('device', repr(device))} needs PyTorch: install corrgraph with its [gpu] extra."
            ) from None
        try:
            self.device = torch.device(device)
            if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
                raise ValueError(
                    f"PyTorch finds no GPU for {parameter('device', repr(device))}; use "
                    f"{parameter('device', repr('cpu'))}."
                )
            # Counting the GPUs starts none, and some that start cannot multiply 8-bit integers.
            fault = "" if gives_known_answer(self) else "it got a known product wrong"
        except (RuntimeError, AssertionError, ImportError) as error:  # PyTorch raises each for a device
            fault = str(error).partition("\n")[0] or repr(error)
        if fault:
            raise ValueError(
                f"The scan cannot run on {parameter('device', repr(device))} ({fault}); use "
                f"{parameter('device', repr('cpu'))}."
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return _engine_on_arrival, (str(self.device),)

    @contextmanager
    def _within_memory(self) -> Iterator[None]:
        import torch

        try:
            yield
        except torch.OutOfMemoryError:
            raise MemoryError(
                f"The memory of {self.device} ran out. Free it, use fewer jobs, or scan on the CPU."
            ) from None

    def encode(self, units: Floats) -> Codes:
        import torch

        scale = np.maximum(np.abs(units).max(1) / 127, 1 / LONGEST_CODE)
        codes = np.rint(units / scale[:, None])
        error = np.linalg.norm(units - codes * scale[:, None], axis=1)
        padded = np.pad(codes.astype(np.int8), [(0, -side % ALIGNMENT) for side in codes.shape])
        with self._within_memory():
            return Codes(scale, error, (torch.from_numpy(padded).to(self.device),))

    def candidates(
        self, left: Codes, right: Codes, limits: Limits, upper: bool
    ) -> Iterator[tuple[Array, Array]]:
        with self._within_memory():
            yield from self._candidates(left, right, limits, upper)

    def _candidates(
        self, left: Codes, right: Codes, limits: Limits, upper: bool
    ) -> Iterator[tuple[Array, Array]]:
        import torch

        need, weight, scale, slack = (
            torch.from_numpy(values).to(self.device, torch.float32)
            for values in (limits.need, limits.weight, limits.scale, limits.slack)
        )
        step = max(PRODUCTS // len(scale) // ALIGNMENT, 1) * ALIGNMENT
        for top in range(0, len(need), step):
            rows = slice(top, min(top + step, len(need)))
            # PyTorch has no public product of 8-bit integers into 32 bits.
            products = torch._int_mm(left.data[0][top : top + step], right.data[0].T)
            sizes = products[: rows.stop - top, : len(scale)].abs_() * scale
            passed = sizes.addr_(weight[rows], slack) >= need[rows, None]
            found = (passed.triu_(top + 1) if upper else passed).nonzero().to(torch.int32).cpu().numpy()
            for start in range(0, len(found), CANDIDATES):
                i, j = found[start : start + CANDIDATES].T.copy()
                yield i + top, j


def _engine_on_arrival(device: str) -> Engine:
    """A screen that was fitted on a GPU still opens on a machine without one."""
    try:
        return TorchEngine(device)
    except ValueError:
        return fastest_engine()
