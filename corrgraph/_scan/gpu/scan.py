"""The scan on the device: parts that fit it, the launches that find their pairs, and a known answer.

Each launch covers millions of pairs. Only those that were found come back, to the CPU's threads.
"""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from math import ceil
from typing import Any

import numpy as np
import torch
from torch import Tensor

from corrgraph._base import Floats, Indices
from corrgraph._scan import exact
from corrgraph._scan.blocks import COPIES, Block, Job, Pairs, nodes_in, rows_at
from corrgraph._scan.engines import (
    CANDIDATES,
    FINEST_STEP,
    Codes,
    Limits,
    dither,
    known_vectors,
    product_error,
)
from corrgraph._scan.gpu import kernels
from corrgraph._scan.gpu.choice import FEW, SHORTEST
from corrgraph._workers import Workers

TILE, LONGEST_STEP = kernels.TILE.value, kernels.LONGEST_STEP.value
RUN, BAND, PAIRS = kernels.RUN.value, kernels.BAND.value, kernels.PAIRS.value
SHORTEST_STEP = 32  # tensor cores multiply no fewer 8-bit integers
ROOM = 1 << 22  # candidates that one launch can list; at least a tile of them
LARGEST_PART = 1 << 27  # values; uploading more at a time would save under a tenth of a scan
BYTES_PER_VALUE = 100  # on the device: two parts, and the arrays that encoding a third takes
RESERVED_BYTES = 1 << 30  # for the flags and the candidates
TILES_TO_A_STRIPE = 1 << 24  # some hundredths of a second, beside which waiting for its end costs little
KNOWN_VECTORS = 4 * TILE + 45  # more tiles than a kernel loads ahead, and a part of one

_lock = threading.Lock()


def _in_float32(*tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple(tensor.float().contiguous() for tensor in tensors)


class Vectors:
    """The unit vectors of some blocks, on the device. All or none have gaps.

    Their codes are in `order` of scale, so one scale serves a tile nearly as well as its columns' own. The
    last is repeated to fill a tile.
    """

    def __init__(self, blocks: Sequence[Block], device: str) -> None:
        self.blocks, self.device = blocks, device
        self.nodes, self.n_samples = nodes_in(blocks), blocks[0].n_samples
        self.count = len(self.nodes)
        self.has_gaps = blocks[0].present is not None
        self.step = int(np.clip(2 ** np.ceil(np.log2(self.n_samples)), SHORTEST_STEP, LONGEST_STEP))
        self.length = self.step * ceil(self.n_samples / self.step)  # of a code, which ends in zeros
        self.units = self._uploaded([block.units for block in blocks], torch.float64)
        order = self.units.abs().amax(1).argsort(stable=True)
        self.order = torch.cat([order, order[-1].expand(-self.count % TILE)])

    def _uploaded(self, arrays: list[Any], kind: torch.dtype) -> Tensor:
        whole = torch.empty((self.count, self.n_samples), dtype=kind, device=self.device)
        for place, array in zip(whole.split([len(array) for array in arrays]), arrays, strict=True):
            place.copy_(torch.from_numpy(np.require(array, requirements=["C", "W"])))
        return whole

    def _encode(self, vectors: Tensor) -> Codes:
        scale = (vectors.abs().amax(1, keepdim=True) / 127).clamp(min=FINEST_STEP)
        rounded = (vectors / scale).add_(vectors.new_tensor(dither(self.n_samples))).round_()
        codes = torch.zeros((len(vectors), self.length), dtype=torch.int8, device=self.device)
        codes[:, : self.n_samples] = rounded
        distance = rounded.mul_(scale).sub_(vectors).norm(dim=1)
        return Codes(scale[:, 0], distance, product_error(scale[:, 0], distance, self.n_samples), codes)

    @cached_property
    def _whole(self) -> Block:
        return Block.join(self.blocks)

    def holding(self, rows: Indices) -> tuple[Block, Indices]:
        """One block that has these rows, and their places in it.

        A judge is then called once, and not for each of thousands of couples of blocks.
        """
        if len(rows) > FEW * self.count:
            return self._whole, rows
        wanted, places = np.unique(rows, return_inverse=True)
        return Block.join(rows_at(self.blocks, wanted)), places.astype(np.int32)

    @cached_property
    def codes(self) -> Codes:
        return self._encode(self.units[self.order])

    @cached_property
    def gap_codes(self) -> tuple[tuple[Tensor, ...], Tensor]:
        """The codes and the figures of `exact.gap_codes`. A vector's figures lie together."""
        mask = self._uploaded([block.mask for block in self.blocks], torch.bool)[self.order].double()
        codes, figures = exact.gap_codes(self.units[self.order], mask, self._encode)
        return tuple(part.data for part in codes), torch.stack(figures, 1).float()


def _flagged(left: Vectors, right: Vectors, limits: Limits, columns: range) -> Tensor:
    """Which tiles may hold a candidate. `columns` counts tiles here."""
    height, width = len(left.order) // TILE, len(columns)
    flags = torch.zeros((height, width), dtype=torch.int8, device=left.device)
    coarse = _in_float32(limits.need, *(values.view(-1, TILE).amax(1) for values in limits[1:]))
    codes = left.codes.data, right.codes.data
    arguments = *codes, coarse, flags, columns.start, columns.stop, int(left is right)
    if left.length == left.step:
        kernels.flag_short[height, ceil(width / RUN)](*arguments, left.step)
    else:
        kernels.flag_long[BAND, width, ceil(height / BAND)](*arguments, left.count, left.length, num_warps=8)
    return flags


def _candidates(
    left: Vectors, right: Vectors, columns: range, bars: Tensor, t_bar: float
) -> Iterator[Tensor]:
    """Yield, in pieces, the pairs that may reach their rows' `bars`, by their places in the codes."""
    span, upper = range(columns.start // TILE, ceil(columns.stop / TILE)), left is right
    if left.has_gaps or right.has_gaps:
        flags = torch.ones((len(left.order) // TILE, len(span)), dtype=torch.int8, device=left.device)
        flags = flags.triu(-span.start) if upper else flags
        (x, x_figures), (y, y_figures) = left.gap_codes, right.gap_codes
        constants = torch.tensor(exact.gap_constants(left.n_samples, t_bar), device=left.device)
        own = x, y, _in_float32(bars, x_figures, y_figures, constants)
    else:
        limits = Limits.of(left.codes, right.codes, bars)
        flags = _flagged(left, right, limits, span)
        own = (left.codes.data,), (right.codes.data,), _in_float32(*limits)

    pending = [flags.nonzero().contiguous()]
    pending[0][:, 1] += span.start
    shape = ROOM, left.count, columns.start, columns.stop, int(upper), left.length
    while pending and len(tiles := pending.pop()):
        pairs = torch.empty(ROOM, dtype=torch.int64, device=left.device)
        count = torch.zeros(1, dtype=torch.int32, device=left.device)
        kernels.list_candidates[len(tiles), 4](tiles, pairs, count, *shape, *own, left.step, num_warps=8)
        if (total := int(count)) > ROOM:
            pending += reversed(tiles.chunk(2))
        elif total:
            yield pairs[:total]


def _correlations(left: Vectors, right: Vectors, rows: Tensor, columns: Tensor) -> Tensor:
    values = torch.empty(len(rows), dtype=torch.float64, device=left.device)
    arguments = left.units, right.units, (rows, columns), values, len(rows), left.n_samples
    kernels.settle[(ceil(len(rows) / PAIRS),)](*arguments)
    return torch.where(values.abs() > COPIES, values.sign(), values)


def scan_columns(
    left: Vectors, right: Vectors, columns: range, bars: Floats | float, t_bar: float
) -> Iterator[Pairs]:
    """As `scan_blocks`, for some `columns` of the codes. Within one set of vectors, `bars` is one number.

    Pairs with gaps are only candidates, and their correlations are NaN. Their sums have no fixed order that
    a kernel could follow, so only the CPU can give them its own last bit.
    """
    row_bars = torch.tensor(bars, dtype=torch.float64, device=left.device).expand(left.count)
    for pairs in _candidates(left, right, columns, row_bars[left.order], t_bar):
        i, j = left.order[pairs >> 32], right.order[pairs & 0xFFFF_FFFF]
        if left is right:
            i, j = torch.minimum(i, j), torch.maximum(i, j)
        order = (i << 32 | j).argsort()  # the kernel lists them in no fixed order
        i, j = i[order], j[order]
        if left.has_gaps or right.has_gaps:
            values = np.full(len(i), np.nan)
        else:
            settled = _correlations(left, right, i, j)
            kept = (settled.abs() >= row_bars[i]).nonzero()[:, 0]
            i, j, values = i[kept], j[kept], settled[kept].cpu().numpy()
        if len(values):
            yield Pairs(i.int().cpu().numpy(), j.int().cpu().numpy(), values)


def free_bytes(device: str) -> int:
    """What the device has free, and what PyTorch holds there and does not use."""
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


@contextmanager
def using(device: str) -> Iterator[None]:
    """Launch kernels on this device, with no other thread's scan to share its memory."""
    try:
        with _lock, torch.cuda.device_of(torch.empty(0, device=device)):
            yield
    except torch.OutOfMemoryError:
        raise MemoryError(f"The memory of {device} ran out. Free it, or scan on the CPU.") from None


def _in_parts(blocks: Sequence[Block], most_values: float) -> list[tuple[Block, ...]]:
    """Runs of blocks, so that each pair has its ends in the same order as on the CPU."""
    parts = []
    for _, alike in groupby(blocks, lambda block: block.present is None):
        run = list(alike)
        largest = max(len(block.nodes) for block in run) * max(run[0].n_samples, SHORTEST)
        count = max(int(most_values // largest), 1)
        parts += [tuple(run[k : k + count]) for k in range(0, len(run), count)]
    return parts


def _stripes(left: Sequence[Block], right: Sequence[Block], width: int) -> Iterator[range]:
    """Ranges of the right part's columns. From any first `width`, each doubles the columns met so far."""
    n_rows, n_columns = len(nodes_in(left)), len(nodes_in(right))
    widest, edges = TILE * max(TILES_TO_A_STRIPE // (n_rows // TILE + 1), 1), [0]
    while edges[-1] < n_columns:
        edges.append(min(edges[-1] + min(max(edges[-1], width or widest), widest), n_columns))
    return (range(*ends) for ends in pairwise(edges))


def _hand_over(workers: Workers, left: Vectors, right: Vectors, pairs: Pairs, job: Job) -> None:
    (x, rows), (y, columns) = left.holding(pairs.source), right.holding(pairs.target)
    pairs, bars = replace(pairs, source=rows, target=columns), np.full(len(x.nodes), job.bars(x.nodes), float)

    def task(start: int) -> Any:
        some = pairs.take(slice(start, start + CANDIDATES))
        if left.has_gaps or right.has_gaps:
            some = exact.settle(x, y, some.source, some.target, bars)
        return job.work(x, y, bars, [some] if len(some) else [])

    for result in replace(workers, verbose=False).each(task, range(0, len(pairs), CANDIDATES), ""):
        job.keep(result)


def scan(workers: Workers, blocks: Any, others: Any, job: Job, first_width: int = 0) -> None:
    """As `cpu_scan`. The bars are read for each stripe of columns, and rise early if the first is narrow."""
    with using(device := workers.device):
        most = min((free_bytes(device) - RESERVED_BYTES) / BYTES_PER_VALUE, LARGEST_PART)
        parts = _in_parts(blocks, most)
        count, parts = len(parts), parts + _in_parts(others or [], most)
        steps = [
            (a, b, columns)
            for a in range(count)
            for b in range(a if others is None else count, len(parts))
            for columns in _stripes(parts[a], parts[b], first_width)
        ]
        load = lru_cache(maxsize=2)(lambda k: Vectors(parts[k], device))
        for a, b, columns in workers.progress(steps, len(steps), job.label):
            left, right = load(a), load(b)
            for pairs in scan_columns(left, right, columns, job.bars(left.nodes), job.t_bar):
                _hand_over(workers, left, right, pairs, job)


def gives_known_answer(device: str, n_samples: int, gaps: bool) -> bool:
    """Whether the kernels for this number of samples find the CPU's pairs among the known vectors."""
    present = np.random.default_rng(1).random((KNOWN_VECTORS, n_samples)) < 0.9
    units = known_vectors(*present.shape) * present  # the zeros give the vectors different scales
    units /= np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1e-9)
    block = Block(np.arange(len(units)), units, present if gaps else None)

    def matrix(left: Block, right: Block, _: Any, pieces: Iterable[Pairs]) -> Floats:
        found, pairs = np.zeros((len(units), len(units))), Pairs.join(list(pieces))
        found[left.nodes[pairs.source], right.nodes[pairs.target]] = pairs.correlation
        return found

    def agrees(bar: float) -> bool:
        parts = [0 * truth]
        scan(Workers(1, False, device), [block], None, Job("", lambda _: bar, matrix, parts.append))
        return np.allclose(sum(parts), truth * (np.abs(truth) >= bar), rtol=0, atol=1e-13)

    low = 0.999 * min(2 / np.sqrt(n_samples), 0.4)  # a twentieth of the pairs pass this, and none equals it
    truth = matrix(block, block, None, exact.scan_blocks(block, block, np.full(len(units), low)))
    # At the higher bars, a tile is flagged for a single pair that only just reaches it.
    return all(map(agrees, [low, *np.sort(np.abs(truth), axis=None)[[-15, -1]] - 1e-12]))
