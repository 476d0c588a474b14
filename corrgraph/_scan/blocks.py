"""What goes into the scan and what comes out."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask

RESIDENT = 8  # blocks that stay at hand while the rest pass by
COPIES = 1 - 1e-14  # a correlation past this is that of two copies, and so exactly 1
PILOT_VARIABLES, PILOT_VALUES = 400, 4_000_000  # at most, to foresee what a scan will find


@dataclass(eq=False)
class Block:
    """Unit vectors that are scanned together, one to a row."""

    nodes: Indices  # the numbers by which the results name the rows
    units: Floats  # zero in the gaps
    present: Mask | None = None  # False in the gaps
    null_terms: Any = None  # for a judge; the scan only asks it to `take` and `join` rows

    def __post_init__(self) -> None:
        self.nodes = self.nodes.astype(np.int32, copy=False)
        self._known: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        # Codes suit one kind of processor, so a block that travels is encoded again where it lands.
        return Block, (self.nodes, self.units, self.present, self.null_terms)

    @property
    def n_samples(self) -> int:
        return self.units.shape[1]

    def once(self, make: Callable[["Block", Any], Any], argument: Any) -> Any:
        """`make(block, argument)`, kept for later scans. Other threads that want it wait for it."""
        with self._lock:
            if (make, argument) not in self._known:
                self._known[make, argument] = make(self, argument)
            return self._known[make, argument]

    @cached_property
    def most_gaps(self) -> int:
        return 0 if self.present is None else self.n_samples - int(self.present.sum(1).min())

    @cached_property
    def mask(self) -> Array:
        """Which values are present, also where all are."""
        return np.ones(self.units.shape, bool) if self.present is None else self.present

    def __matmul__(self, weights: Floats) -> Floats:
        """The unit vectors' products with a vector over the samples, or with the columns of a matrix."""
        return np.dot(self.units, weights)  # under 500 results, @ would hold the GIL

    def weighted_sums(self, weights: Floats) -> Floats:
        """Sums of the unit vectors: one column for each column of weights."""
        return self.units.T @ weights

    def take(self, rows: Array) -> "Block":
        present = None if self.present is None else self.present[rows]
        null_terms = self.null_terms and self.null_terms.take(rows)
        return Block(self.nodes[rows], self.units[rows], present, null_terms)

    @classmethod
    def join(cls, blocks: Sequence["Block"]) -> "Block":
        if len(blocks) == 1:
            return blocks[0]
        nodes, units = np.concatenate([b.nodes for b in blocks]), np.concatenate([b.units for b in blocks])
        gaps = any(block.present is not None for block in blocks)
        present = np.concatenate([b.mask for b in blocks]) if gaps else None
        null_terms = blocks[0].null_terms
        return cls(nodes, units, present, null_terms and null_terms.join(b.null_terms for b in blocks))

    def load(self) -> "Block":
        return self


class Loadable(Protocol):
    """A block, or the means to make one when it is needed."""

    @property
    def nodes(self) -> Indices: ...

    def load(self) -> Block: ...

    def take(self, rows: Array) -> Block: ...


Blocks = Sequence[Loadable]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of nodes with their correlations."""

    source: Indices
    target: Indices
    correlation: Floats
    unshared: Indices | None = None  # samples lost to gaps; None where no pair has lost any
    log_pvalue: Floats | None = None  # added by a judge

    def __len__(self) -> int:
        return len(self.source)

    def _map(self, function: Callable[[Array], Any]) -> "Pairs":
        columns: Any = (column if column is None else function(column) for column in vars(self).values())
        return Pairs(*columns)

    def take(self, rows: Array | slice) -> "Pairs":
        places = rows if isinstance(rows, slice) or rows.dtype != bool else np.flatnonzero(rows)
        return self._map(lambda column: column[places])

    def empty_like(self, count: int) -> "Pairs":
        """Room for `count` pairs with the same columns."""
        return self._map(lambda column: np.empty(count, column.dtype))

    def put(self, start: int, pairs: "Pairs") -> bool:
        """Overwrite the pairs from `start` on, if the others fit and have the same columns."""
        own, given = ({name: a for name, a in vars(some).items() if a is not None} for some in (self, pairs))
        if fits := start + len(pairs) <= len(self) and own.keys() == given.keys():
            for name, column in own.items():
                column[start : start + len(pairs)] = given[name]
        return fits

    @staticmethod
    def join(pieces: Sequence["Pairs"]) -> "Pairs":
        if len(pieces) < 2:
            return pieces[0] if pieces else Pairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
        if any(piece.unshared is not None for piece in pieces):
            pieces = [
                replace(piece, unshared=np.zeros(len(piece), np.int32)) if piece.unshared is None else piece
                for piece in pieces
            ]
        columns = zip(*(vars(piece).values() for piece in pieces), strict=True)
        joined: Any = (None if parts[0] is None else np.concatenate(parts) for parts in columns)
        return Pairs(*joined)


class Job(NamedTuple):
    """What a scan is to do with the pairs that reach their rows' bars, on the CPU or a GPU.

    `work(left, right, bars, pieces)` runs on any thread or machine, for some of the pairs between two blocks.
    Its results go to `keep` in turn, which may raise the bars for the rest.
    """

    label: str  # of the progress bar
    bars: Callable[[Indices], Floats | float]  # of these nodes, as they stand now; within one set, all equal
    work: Callable[[Block, Block, Floats, Iterable[Pairs]], Any]
    keep: Callable[[Any], None]
    t_bar: float = 0  # see `scan_blocks`


def nodes_in(blocks: Iterable[Loadable]) -> Indices:
    return np.concatenate([np.zeros(0, np.int32), *(block.nodes for block in blocks)])


def n_nodes_in(blocks: Blocks) -> int:
    return sum(len(block.nodes) for block in blocks)


def rows_at(blocks: Blocks, positions: Indices) -> list[Block]:
    """The rows at these rising positions among all the blocks' rows, as one block for each that has any."""
    starts = np.cumsum([0, *(len(block.nodes) for block in blocks)])
    shares = zip(blocks, starts, np.split(positions, np.searchsorted(positions, starts[1:])), strict=False)
    return [block.take(own - start) for block, start, own in shares if len(own)]


def pilot_units(blocks: Blocks, n_samples: int, each: Callable[..., Any] = map) -> Floats:
    """A few hundred of the unit vectors, spread over all blocks. `each` may share them among threads."""
    step = n_nodes_in(blocks) // int(np.clip(PILOT_VALUES // n_samples, 64, PILOT_VARIABLES)) + 1

    def some(block: Loadable) -> Floats:
        return block.take(np.arange(len(block.nodes))[step // 2 % len(block.nodes) :: step]).units

    return np.vstack(list(each(some, blocks)), dtype=np.float32)


def pilot_sizes(units: Floats, others: Any) -> Floats:
    """The sizes of the correlations among some unit vectors, or between them and others."""
    if others is not None:
        return np.abs(units @ others.T).ravel()
    return np.append(np.abs(units @ units.T)[np.tri(len(units), k=-1, dtype=bool)], 0)


def block_size(n_samples: int, n_variables: int = 0) -> int:
    """Rows to a block: enough work to hide a task's overhead, little enough to stop promptly.

    Past a few hundred blocks they grow instead, which keeps the number of tasks in bounds.
    """
    return max(int(np.clip(np.sqrt(2e9 / n_samples) // 384, 1, 10)) * 384, n_variables // 200)
