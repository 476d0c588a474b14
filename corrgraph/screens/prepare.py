"""From a matrix to blocks of scores that are ready to scan, guarded as the data needs."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrgraph._base import MIN_SAMPLES, Array
from corrgraph._memory import require_memory
from corrgraph.scan import Block, Engine, Loadable, Workers, block_size, choose_engine, one_blas_thread
from corrgraph.scan.blocks import RESIDENT
from corrgraph.scores.covariates import orthonormal_basis
from corrgraph.scores.guarded import Guards
from corrgraph.scores.matrix import Matrix, split_gaps
from corrgraph.scores.reported import reported_scores
from corrgraph.screens.design import Design
from corrgraph.screens.inputs import Data
from corrgraph.screens.settings import Settings
from corrgraph.significance.diagnostics import Diagnosis, diagnose, sample_size
from corrgraph.significance.marks import Marks, mark
from corrgraph.significance.pairs import PairTest

LARGE_SPARSE = 20_000_000  # values; the scores of a larger sparse matrix are made as they are needed
ON_DEMAND_VALUES = 1_500_000  # in one such block, unless that would make over a hundred blocks
BYTES_PER_VALUE = 14  # a float64 score, a float32 guarded one and two codes
TINY_WORK = 2e8  # multiplications; below this, starting threads costs more than it saves


@dataclass(frozen=True, eq=False)
class _Recipe:
    """How variables become a block."""

    method: str
    covariates: Array
    removed: Array  # see `reported_scores`
    engine: Engine
    guards: Guards | None = None

    def block(self, matrix: Matrix, columns: Array, nodes: Array) -> Block | None:
        """The block of those columns that are usable."""
        values, present = split_gaps(matrix.take(columns))
        units, usable = reported_scores(values, present, self.method, self.covariates, self.removed)
        if not usable.all():
            nodes, units, present = nodes[usable], units[usable], None if present is None else present[usable]
        return Block.of(nodes, units, self.engine, present) if len(nodes) else None

    def guarded(self, block: Block, matrix: Matrix, columns: Array) -> Block:
        if self.guards is None:
            return block
        return replace(block, notes=self.guards.scores(*split_gaps(matrix.take(columns))))


class _Shelf:
    """The blocks that were last made on demand, shared by the threads of one scan."""

    def __init__(self) -> None:
        self.lock, self.blocks = threading.Lock(), OrderedDict[int, Block]()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Shelf, ()


@dataclass(eq=False)
class _OnDemand:
    """A block of a large sparse matrix, which is dense only while it is in use."""

    nodes: Array
    matrix: Matrix  # of these nodes alone
    recipe: _Recipe
    shelf: _Shelf

    def load(self) -> Block:
        key, blocks = int(self.nodes[0]), self.shelf.blocks
        with self.shelf.lock:
            block = blocks.get(key)
        if block is None:
            columns = np.arange(len(self.nodes))
            block = self.recipe.block(self.matrix, columns, self.nodes)
            assert block is not None
            block = self.recipe.guarded(block, self.matrix, columns)
        with self.shelf.lock:
            blocks[key] = block
            blocks.move_to_end(key)
            if len(blocks) > RESIDENT + 3:
                blocks.popitem(last=False)
        return block


@dataclass(frozen=True, eq=False)
class Prepared:
    """Scores in blocks, whose nodes are column positions, and the test that suits them."""

    blocks: list[Loadable]
    test: PairTest
    design: Design
    diagnosis: Diagnosis
    workers: Workers
    n_variables: int
    n_missing: int

    @property
    def n_usable(self) -> int:
        return sum(len(block.nodes) for block in self.blocks)


def _partition(gaps: Array, sides: Array, n_samples: int, size: int) -> list[Array]:
    """The columns of each block. Columns with like numbers of gaps go together, for tighter bounds."""
    kinds = np.where(
        n_samples - gaps < MIN_SAMPLES, -1, 100 * sides + np.ceil(2 * np.log2(gaps + 1)).astype(int)
    )
    alike = (np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds + 1)[1:]))
    return [piece for columns in alike for piece in np.array_split(columns, -(-len(columns) // size))]


def _sample(usable: Array, sides: Array, count: int, seed: int) -> Array:
    """At most `count` variables in random order, taken from each side in turn."""
    rng = np.random.default_rng(seed)
    members = (usable[sides == side] for side in np.unique(sides))
    drawn = [rng.choice(nodes, min(count, len(nodes)), replace=False) for nodes in members]
    turns = np.concatenate([np.arange(len(nodes)) for nodes in drawn])
    return np.concatenate(drawn)[np.argsort(turns, kind="stable")[:count]]


def prepare(data: Data, design: Design, settings: Settings, sides: Array | None = None) -> Prepared:
    """Score every variable, examine the data, and add guarded scores if it needs them.

    Variables with different `sides` (small whole numbers) are kept in different blocks.
    """
    matrix = Matrix(data.values, design.rows)
    n, p = matrix.n_samples, matrix.n_variables
    on_demand = matrix.is_sparse and n * p > LARGE_SPARSE
    require_memory(
        n * p * BYTES_PER_VALUE / (5 if on_demand else 1), f"Screening {n:,} samples x {p:,} variables"
    )
    gaps, infinite = matrix.count_gaps()
    if infinite.any():
        raise ValueError(
            f"Column {data.names.tolist()[infinite.argmax()]!r} holds infinity (the log of zero, perhaps). "
            "Replace it, or mark it as missing with NaN."
        )
    size = min(block_size(n), max(ON_DEMAND_VALUES // n, p // 100, 16)) if on_demand else block_size(n, p)
    workers = Workers(1 if n * p * p < TINY_WORK and n * p < 1e6 else settings.n_jobs, settings.verbose)
    removed = orthonormal_basis(design.ranks) if settings.method == "spearman" else design.covariates
    recipe = _Recipe(
        settings.method, design.covariates, removed, choose_engine(n, p * p / 2, settings.device)
    )
    examine, lost = settings.null == "auto", design.covariates.shape[1]

    def score(columns: Array) -> tuple[Any, Marks | None]:
        if (block := recipe.block(matrix, columns, columns)) is None:
            return None, None
        nodes, marks = block.nodes, None
        if examine:
            marks = mark(block.units, block.present, design.covariates, lambda rows: matrix.take(nodes[rows]))
        return nodes if on_demand else block, marks

    sides = np.zeros(p, int) if sides is None else sides
    parts = _partition(gaps, sides, n, size)
    scored = [
        pair
        for pair in workers.map(score, [(c,) for c in parts], "Scoring", local=True)
        if pair[0] is not None
    ]
    blocks = [block for block, _ in scored]
    diagnosis = Diagnosis(None, [], design.groups)
    if examine and blocks:
        nodes = blocks if on_demand else [block.nodes for block in blocks]
        usable = np.sort(np.concatenate(nodes))
        sample = _sample(usable, sides[usable], sample_size(n), settings.seed)
        # Each side is judged by itself, so that a few variables are not lost among many.
        member = np.unique(sides[usable])[:, None] == [sides[columns[0]] for columns in nodes]
        with one_blas_thread():
            diagnosis = diagnose(
                *split_gaps(matrix.take(sample)),
                marks=Marks(*(member @ np.array(c) for c in zip(*(m for _, m in scored), strict=True))),
                n_variables=member @ np.array([[len(columns)] for columns in nodes]),
                covariates=design.covariates,
                groups=design.groups,
                ordered=settings.ordered,
                ranks=settings.method != "pearson",
                seed=settings.seed,
            )
    guards = diagnosis.guards
    recipe = replace(recipe, guards=guards)
    if on_demand:
        shelf = _Shelf()
        blocks = [
            _OnDemand(nodes, Matrix(matrix.values[:, nodes], design.rows), recipe, shelf) for nodes in blocks
        ]
    elif guards is not None:
        blocks = list(
            workers.map(recipe.guarded, [(b, matrix, b.nodes) for b in blocks], "Guarding", local=True)
        )
    test = PairTest(n, lost, None if guards is None else guards.lost)
    return Prepared(blocks, test, design, diagnosis, workers, p, int(gaps.sum()))
