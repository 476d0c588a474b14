"""From a matrix to blocks of scores that are ready to scan, guarded as the data needs."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._adjust.examination import Examination, Rows, sample_size
from corrgraph._adjust.factors import Factors, find_factors
from corrgraph._adjust.far_tail import examine_tail
from corrgraph._adjust.guard import Check, Finding, Scores
from corrgraph._adjust.pipeline import Adjustment, fit_guards
from corrgraph._adjust.survey import Survey, fingerprints, sample_fingerprints, survey
from corrgraph._base import MIN_SAMPLES, Array
from corrgraph._data.design import Design
from corrgraph._data.row_labels import row_order
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation
from corrgraph._inference.pairs import PairTest
from corrgraph._memory import require_memory
from corrgraph._scan import Block, Engine, Loadable, Workers, block_size, choose_engine, one_blas_thread
from corrgraph._scan.blocks import RESIDENT
from corrgraph._scores.covariates import residualise
from corrgraph._scores.matrix import Matrix, split_gaps
from corrgraph._scores.methods import reported_scores

LARGE_SPARSE = 20_000_000  # values; the scores of a larger sparse matrix are made as they are needed
ON_DEMAND_VALUES = 1_500_000  # in one such block, unless that would make over a hundred blocks
BYTES_PER_VALUE = 14  # a float64 score, a float32 guarded one and two codes
TINY_WORK = 2e8  # multiplications; below this, starting threads costs more than it saves


@dataclass(frozen=True, eq=False)
class _Recipe:
    """How variables become a block."""

    method: str
    design: Design
    engine: Engine
    induced: Array | None  # by normalising, for each node
    factors: Factors | None = None  # of the plain scores
    adjustment: Adjustment | None = None
    separate: bool = False  # see `PairTest`

    def plain(self, matrix: Matrix, columns: Array, nodes: Array) -> Block | None:
        """The block of those columns that are usable, without guards."""
        values, present = split_gaps(matrix.take(columns))
        design = self.design
        units, usable = reported_scores(values, present, self.method, design.covariates, design.ranks_basis)
        if self.factors is not None:  # a variable that they explain in full stays, without edges
            residualise(units, present, self.factors.components)
        if not usable.all():
            nodes, units, present = nodes[usable], units[usable], None if present is None else present[usable]
        return Block.of(nodes, units, self.engine, present) if len(nodes) else None

    def guarded(self, matrix: Matrix, columns: Array, nodes: Array, plain: Block | None = None) -> Block:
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
            block = self.recipe.guarded(self.matrix, np.arange(len(self.nodes)), self.nodes)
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
    adjustment: Adjustment | None  # None where the data was not examined
    workers: Workers
    n_variables: int
    n_missing: int
    labels: pd.Index | None  # of all rows of X
    checks: tuple[Check, ...]  # of the normalisation and the guards
    found: tuple[Finding, ...]
    plain_removed: Array  # an orthonormal basis of what the plain scores lack
    n_sums: int  # of the variables, that were removed from them: size factors and components

    @property
    def acting(self) -> Adjustment | None:
        """The adjustment, unless the Gaussian theory applies as it is."""
        return None if self.test.guarded is None else self.adjustment

    @property
    def groups(self) -> Array | None:
        """As declared or as found."""
        return self.design.groups if self.adjustment is None else self.adjustment.groups

    @property
    def findings(self) -> list[str]:
        return list(dict.fromkeys(finding.name for finding in self.found))

    @property
    def removed(self) -> Array:
        """An orthonormal basis of what the tested scores lack."""
        return self.plain_removed if self.acting is None else self.acting.removed

    @property
    def largest_block(self) -> Block:
        return max(self.blocks, key=lambda block: len(block.nodes)).load()

    @cached_property
    def inflation(self) -> float:
        """How many times the null variance of an average pair exceeds that of independent, equal samples."""
        if self.test.guarded is None:
            return 1.0
        profile = self.largest_block.traits.profile.mean(0)
        parts = np.split(profile, self.test.guarded.bounds[1:-1])
        return float(np.prod([1 + part @ part for part in parts]))

    @property
    def n_effective_samples(self) -> float:
        """That of an average pair without gaps, for the scanned correlation."""
        return 1 + (self.test.n_samples - 1 - self.test.dof_used) / (
            1 if self.test.separate else self.inflation
        )

    @property
    def cost_of_given(self) -> float:
        """The rows that conditioning on one variable uses up: one, or up to a group's if rows are alike."""
        inflation = self.inflation
        most = np.inf if self.groups is None else np.bincount(self.groups).mean()
        # Regression takes more than its share from between the groups: in simulations, about twice the excess.
        return max(min(2 * inflation - 1, most), inflation)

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


def _places(keys: Array, sides: Array) -> Array:
    """Each variable's place in the order of the keys, taking the sets in turn."""
    order = np.lexsort((keys, sides))
    turns = np.arange(len(order)) - np.searchsorted(sides[order], sides[order])
    places = np.empty(len(order), int)
    places[order[np.argsort(turns, kind="stable")]] = np.arange(len(order))
    return places


def _examination(
    matrix: Matrix, nodes: Array, places: Array, sides: Array, surveyed: Survey, design: Design, rows: Rows
) -> Examination:
    sample = nodes[np.argsort(places)[: sample_size(matrix.n_samples)]]
    scores = Scores.of(*split_gaps(matrix.take(sample)))

    def values_of(chosen: Array) -> Array:
        return matrix.take(nodes[chosen])

    return Examination(
        scores,
        sides[sample],
        surveyed,
        sides[nodes],
        values_of,
        places,
        design.covariates,
        design.groups,
        rows,
    )


def _pieces(blocks: Sequence[Loadable], places: Array, count: int | None) -> Iterator[Array]:
    """The scores of all variables, or of the first `count` in the order of `places`."""
    usable = np.sort(np.concatenate([places[block.nodes] for block in blocks]))
    for block in blocks:
        yield block.load().units[places[block.nodes] <= usable[:count][-1]]


def prepare(data: Data, design: Design, settings: Settings, sides: Array | None = None) -> Prepared:
    """Score every variable, examine the data, and adjust the scores as it needs.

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
    before = data.normalisation or Normalisation()
    recipe = _Recipe(
        settings.plain_method, design, choose_engine(n, p * p / 2, settings.device), before.induced
    )
    examine, shelf = settings.null == "auto", _Shelf()

    def in_parallel(function: Callable[..., Any], items: Sequence[Any], label: str) -> list[Any]:
        return list(workers.map(function, [(item,) for item in items], label, local=True))

    def score(columns: Array) -> tuple[Loadable, Survey | None, Array | None] | None:
        if (block := recipe.plain(matrix, columns, columns)) is None:
            return None
        kept: Loadable = block
        if on_demand:
            kept = _OnDemand(block.nodes, Matrix(matrix.values[:, block.nodes], design.rows), recipe, shelf)
        if not examine:
            return kept, None, None
        return kept, survey(block.units, block.present), sample_fingerprints(block.units)

    sides = np.zeros(p, int) if sides is None else sides
    scored = [found for found in in_parallel(score, _partition(gaps, sides, n, size), "Scoring") if found]
    blocks, checks, findings = [found[0] for found in scored], list(before.checks), list(before.findings)
    adjustment, places, removed = None, np.arange(p), design.covariates
    if examine and blocks:
        nodes, weights = np.concatenate([block.nodes for block in blocks]), sum(found[2] for found in scored)
        surveyed = Survey(*map(np.concatenate, zip(*(found[1] for found in scored), strict=True)))
        keys = in_parallel(lambda block: fingerprints(block.load().units, weights), blocks, "Sampling")
        places = np.full(p, p)
        places[nodes] = _places(np.concatenate(keys), sides[nodes])
        rows = row_order(data, settings)
        exam = partial(_examination, matrix, nodes, places[nodes], sides, surveyed, design, rows)
        with one_blas_thread():
            rank_all = settings.plain_method != "pearson"
            adjustment = fit_guards(exam, rank_all=rank_all, factors=settings.remove_factors)
        checks, findings = checks + list(adjustment.checks), findings + list(adjustment.findings)
    del scored
    guarded = adjustment is not None and (
        adjustment.acts or (before.induced is not None and before.induced.any())
    )
    separate = guarded and not settings.reports_tested

    if settings.remove_factors and blocks and (separate or adjustment is None):
        tested = adjustment and adjustment.find(Factors)
        asked = (
            settings.remove_factors
            if adjustment is None
            else 0
            if tested is None
            else len(tested.eigenvalues)
        )
        dof, n_usable = n - 1 - removed.shape[1], sum(len(block.nodes) for block in blocks)
        factors, own_checks, own = find_factors(
            partial(_pieces, blocks, places), removed, n_usable, dof, asked
        )
        recipe, removed = replace(recipe, factors=factors), removed if factors is None else factors.basis
        if adjustment is None:
            checks, findings = checks + own_checks, findings + own
    test = PairTest(n, removed.shape[1])
    if guarded or recipe.factors is not None:
        recipe, shelf = (
            replace(recipe, adjustment=adjustment if guarded else None, separate=separate),
            _Shelf(),
        )

        def rescore(k: int) -> None:
            block = blocks[k]
            if isinstance(block, _OnDemand):
                blocks[k] = replace(block, recipe=recipe, shelf=shelf)
            else:
                blocks[k] = recipe.guarded(
                    matrix, block.nodes, block.nodes, None if recipe.factors else block.load()
                )

        in_parallel(rescore, range(len(blocks)), "Guarding")
    if guarded and adjustment is not None:
        null = adjustment.null()
        test = PairTest(n, test.dof_used if separate else null.dof_used, null, separate)
        if tail := examine_tail(adjustment, blocks, places, test, workers):
            factor, check, finding = tail
            test = replace(test, guarded=replace(null, tail_factor=factor))
            checks, findings = [*checks, check], findings + ([finding] if finding else [])
    test = replace(test, min_correlation=settings.min_correlation)
    components = recipe.factors or (adjustment and adjustment.find(Factors))
    n_sums = (len(components.eigenvalues) if components else 0) + bool(
        before.induced is not None and before.induced.any()
    )
    record = tuple(checks), tuple(findings), removed, n_sums
    return Prepared(blocks, test, design, adjustment, workers, p, int(gaps.sum()), data.index, *record)
