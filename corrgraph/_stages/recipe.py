"""How variables become a block of scores: at once, or each time that they are needed."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corrgraph._adjust.factors import Factors
from corrgraph._adjust.pipeline import Adjustment
from corrgraph._base import Floats, Indices
from corrgraph._data.design import Design
from corrgraph._scan import Block, Engine
from corrgraph._scan.blocks import RESIDENT
from corrgraph._scores.covariates import residualise
from corrgraph._scores.matrix import Matrix, split_gaps
from corrgraph._scores.methods import reported_scores


@dataclass(frozen=True, eq=False)
class Recipe:
    """How variables become a block."""

    method: str
    design: Design
    engine: Engine
    induced: Floats | None  # by normalising, for each node
    factors: Factors | None = None  # of the plain scores
    adjustment: Adjustment | None = None
    separate: bool = False  # see `PairTest`

    def plain(self, matrix: Matrix, columns: Indices, nodes: Indices) -> Block | None:
        """The block of those columns that are usable, without guards."""
        values, present = split_gaps(matrix.take(columns))
        design = self.design
        units, usable = reported_scores(values, present, self.method, design.covariates, design.ranks_basis)
        if self.factors is not None:  # a variable that they explain in full stays, without edges
            residualise(units, present, self.factors.components)
        if not usable.all():
            nodes, units, present = nodes[usable], units[usable], None if present is None else present[usable]
        return Block.of(nodes, units, self.engine, present) if len(nodes) else None

    def guarded(self, matrix: Matrix, columns: Indices, nodes: Indices, plain: Block | None = None) -> Block:
        """The block of usable columns."""
        if self.adjustment is None or self.separate:
            plain = plain or self.plain(matrix, columns, nodes)
            assert plain is not None
            if self.adjustment is None:
                return plain
        scores = self.adjustment.scores(
            *split_gaps(matrix.take(columns)), None if self.induced is None else self.induced[nodes]
        )
        traits = self.adjustment.traits(scores.units, scores.present, scores)
        if plain is not None and self.separate:
            return replace(plain, traits=traits._replace(units=traits.units.astype(np.float32)))
        return Block.of(nodes, scores.units, self.engine, scores.present, traits)


class Shelf:
    """The blocks that were last made on demand, shared by the threads of one scan."""

    def __init__(self) -> None:
        self.lock, self.blocks = threading.Lock(), OrderedDict[int, Block]()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, ()


@dataclass(eq=False)
class OnDemand:
    """A block of a large sparse matrix, which is dense only while it is in use."""

    nodes: Indices
    matrix: Matrix  # of these nodes alone
    recipe: Recipe
    shelf: Shelf

    def load(self) -> Block:
        key, blocks = int(self.nodes[0]), self.shelf.blocks
        with self.shelf.lock:
            block = blocks.get(key)
        if block is None:
            block = self.recipe.guarded(self.matrix, np.arange(len(self.nodes)), self.nodes)
        with self.shelf.lock:
            blocks[key] = block
            blocks.move_to_end(key)
            if len(blocks) > RESIDENT + 3:
                blocks.popitem(last=False)
        return block
