"""From a matrix to blocks of scores that are ready to scan, guarded as the data needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from corrgraph._adjust.examination import Examination, sample_size
from corrgraph._adjust.factors import Factors, find_factors
from corrgraph._adjust.far_tail import examine_tail
from corrgraph._adjust.guard import Scores
from corrgraph._adjust.pipeline import Adjustment, Wishes, fit_guards
from corrgraph._adjust.survey import Survey, fingerprints, sample_fingerprints, survey
from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices
from corrgraph._data.design import Design
from corrgraph._data.row_labels import row_order
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation
from corrgraph._inference.pairs import PairTest
from corrgraph._memory import require_memory
from corrgraph._scan import Block, Loadable, SparseBlock, Workers, block_size, choose_engine, one_blas_thread
from corrgraph._scores.matrix import Matrix, split_gaps
from corrgraph._stages.on_demand import OnDemand, Shelf, dense_pieces
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.recipe import Recipe

LARGE_SPARSE = 20_000_000  # values; the scores of a larger sparse matrix are made as they are needed
ON_DEMAND_VALUES = 1_500_000  # in one such block, unless that would make over a hundred blocks
SPARSE_WIDTH = 500  # variables to a sparse block, whose products then about fill the second-level cache
BYTES_PER_VALUE = 14  # a float64 score, a float32 guarded one and two codes
TINY_WORK = 2e8  # multiplications; below this, starting threads costs more than it saves


def _partition(gaps: Array, sides: Indices, n_samples: int, size: int) -> list[Array]:
    """The columns of each block. Columns with like numbers of gaps go together, for tighter bounds."""
    kinds = np.where(
        n_samples - gaps < MIN_SAMPLES, -1, 100 * sides + np.ceil(2 * np.log2(gaps + 1)).astype(int)
    )
    alike = (np.flatnonzero(kinds == kind) for kind in np.flatnonzero(np.bincount(kinds + 1)[1:]))
    return [piece for columns in alike for piece in np.array_split(columns, -(-len(columns) // size))]


def _places(keys: Floats, sides: Indices) -> Indices:
    """Each variable's place in the order of the keys, taking the sets in turn."""
    order = np.lexsort((keys, sides))
    turns = np.arange(len(order)) - np.searchsorted(sides[order], sides[order])
    places = np.empty(len(order), int)
    places[order[np.argsort(turns, kind="stable")]] = np.arange(len(order))
    return places


class _Seen(NamedTuple):
    nodes: Indices
    survey: Survey
    sample_fingerprints: Floats

    @classmethod
    def join(cls, parts: Sequence["_Seen"]) -> "_Seen":
        nodes, surveys, sums = zip(*parts, strict=True)
        return cls(
            np.concatenate(nodes),
            Survey(*map(np.concatenate, zip(*surveys, strict=True))),
            np.sum(sums, axis=0),
        )


class _Preparation:
    """The steps of `prepare`, and what they hand on to each other."""

    def __init__(self, data: Data, design: Design, settings: Settings, sides: Indices) -> None:
        self.data, self.design, self.settings, self.sides = data, design, settings, sides
        self.matrix = Matrix(data.values, design.rows)
        n, p = self.matrix.n_samples, self.matrix.n_variables
        self.on_demand = self.matrix.is_sparse and n * p > LARGE_SPARSE
        require_memory(
            n * p * BYTES_PER_VALUE / (5 if self.on_demand else 1),
            f"Screening {n:,} samples x {p:,} variables",
        )
        self.gaps, infinite = self.matrix.count_gaps()
        if infinite.any():
            raise ValueError(
                f"Column {data.names.tolist()[infinite.argmax()]!r} holds infinity "
                "(the log of zero, perhaps). Replace it, or mark it as missing with NaN."
            )
        self.workers = Workers(
            1 if n * p * p < TINY_WORK and n * p < 1e6 else settings.n_jobs, settings.verbose
        )
        before = data.normalisation or Normalisation()
        induced = before.induced if before.induced is not None and before.induced.any() else None
        self.recipe = Recipe(
            settings.plain_method, design, choose_engine(n, p * p / 2, settings.device), induced
        )
        self.checks, self.findings = list(before.checks), list(before.findings)
        self.blocks: list[Loadable] = []
        self.places = np.arange(p)  # of each variable, in the order in which they are sampled

    def _in_parallel(self, function: Callable[..., Any], items: Sequence[Any], label: str) -> list[Any]:
        return list(self.workers.map(function, [(item,) for item in items], label, local=True))

    def _survey(self, pieces: Iterable[Block]) -> list[_Seen]:
        """One entry for all the pieces, or none if there are none."""
        parts = [_Seen(b.nodes, survey(b.units, b.present), sample_fingerprints(b.units)) for b in pieces]
        if not parts:
            return []
        seen = _Seen.join(parts)
        if self.design.covariates.shape[1]:  # removing them has broken the ties up
            seen = seen._replace(survey=seen.survey._replace(ties=self.matrix.count_ties(seen.nodes)))
        return [seen]

    def score(self, surveying: bool) -> list[_Seen]:
        """Make the plain blocks. Return what a survey sees of them, if that is wanted."""
        matrix, shelf = self.matrix, Shelf()
        n, p = matrix.n_samples, matrix.n_variables
        size = block_size(n, p)
        if self.on_demand:
            size = min(block_size(n), max(ON_DEMAND_VALUES // n, p // 100, 16))

        def score(columns: Indices) -> tuple[Loadable | None, list[_Seen]]:
            if not self.on_demand:
                block = self.recipe.plain(matrix, columns, columns)
                return block, self._survey([block]) if block and surveying else []
            pieces = OnDemand(columns, columns, matrix, self.recipe, shelf).pieces()
            seen = self._survey(chain.from_iterable(map(dense_pieces, pieces))) if surveying else []
            usable = [part.nodes for part in seen] if surveying else [piece.nodes for piece in pieces]
            if not usable:
                return None, []
            nodes = np.sort(np.concatenate(usable)).astype(np.int32)
            return OnDemand(nodes, nodes, matrix, self.recipe, shelf), seen

        scored = self._in_parallel(score, _partition(self.gaps, self.sides, n, size), "Scoring")
        self.blocks = [block for block, _ in scored if block is not None]
        return [piece for _, seen in scored for piece in seen]

    def _fingerprints(self, weights: Floats) -> Floats:
        keys = np.zeros(self.matrix.n_variables)

        def fill(block: Block | OnDemand) -> None:
            for piece in [block] if isinstance(block, Block) else block.pieces():
                keys[piece.nodes] = fingerprints(piece.units if isinstance(piece, Block) else piece, weights)

        self._in_parallel(fill, self.blocks, "Sampling")
        return keys

    def examine(self, seen: list[_Seen], features: bool) -> Adjustment:
        """Fit the guards to a sample of the variables."""
        matrix, design, settings = self.matrix, self.design, self.settings
        nodes, surveyed, weights = _Seen.join(seen)
        sides, rows = self.sides[nodes], row_order(self.data, settings)
        self.places[:] = len(self.places)
        self.places[nodes] = places = _places(self._fingerprints(weights)[nodes], sides)
        sample = np.argsort(places)[: sample_size(matrix.n_samples)]

        def values_of(chosen: Array) -> Array:
            return matrix.take(nodes[chosen])

        def examination() -> Examination:
            scores = Scores.of(*split_gaps(values_of(sample)))
            return Examination(
                scores,
                sides[sample],
                surveyed,
                sides,
                values_of,
                places,
                design.covariates,
                design.groups,
                rows,
            )

        with one_blas_thread():
            adjustment = fit_guards(
                examination, Wishes(settings.plain_method != "pearson", settings.remove_factors, features)
            )
        self.checks += adjustment.checks
        self.findings += adjustment.findings
        return adjustment

    def _pieces(self, count: int | None) -> Iterator[Array]:
        """The scores of all variables, or of the first `count` that are sampled."""
        last = np.sort(np.concatenate([self.places[block.nodes] for block in self.blocks]))[:count][-1]
        return (block.load().units[self.places[block.nodes] <= last] for block in self.blocks)

    def find_plain_factors(self, asked: int | str, record: bool) -> None:
        """Have the recipe remove the components of the plain scores."""
        removed, p = self.design.covariates, sum(len(block.nodes) for block in self.blocks)
        factors, checks, findings = find_factors(
            self._pieces, removed, p, len(removed) - 1 - removed.shape[1], asked
        )
        self.recipe = replace(self.recipe, factors=factors)
        self.checks += checks * record
        self.findings += findings * record

    def rescore(self, adjustment: Adjustment | None, separate: bool) -> None:
        recipe, shelf = replace(self.recipe, adjustment=adjustment, separate=separate), Shelf()

        def rescore(k: int) -> None:  # in place, so that each old block is freed at once
            if isinstance(block := self.blocks[k], OnDemand):
                self.blocks[k] = replace(block, recipe=recipe, shelf=shelf)
            else:
                self.blocks[k] = recipe.guarded(
                    self.matrix, block.nodes, block.nodes, None if recipe.factors else block.load()
                )

        self._in_parallel(rescore, range(len(self.blocks)), "Guarding")

    def pack(self) -> None:
        """Score the blocks of a sparse matrix for the last time, if they can be stored as sparse."""
        packed = self._in_parallel(OnDemand.packed, self.blocks, "Guarding")
        self.blocks = [block for block, pieces in zip(self.blocks, packed, strict=True) if pieces is None]
        batches: list[list[SparseBlock]] = []
        for piece in (piece for pieces in packed for piece in pieces or []):
            same_set = batches and self.sides[batches[-1][0].nodes[0]] == self.sides[piece.nodes[0]]
            if not same_set or sum(len(earlier.nodes) for earlier in batches[-1]) >= SPARSE_WIDTH:
                batches.append([])
            batches[-1].append(piece)
        packed.clear()

        def join(batch: list[SparseBlock]) -> SparseBlock:
            block = SparseBlock.join(batch)
            batch.clear()  # frees the pieces as it goes
            return block

        self.blocks += self._in_parallel(join, batches, "Packing")

    def guarded_test(self, adjustment: Adjustment, plain: PairTest, separate: bool) -> PairTest:
        null = adjustment.null()
        test = PairTest(plain.n_samples, plain.dof_used if separate else null.dof_used, null, separate)
        if (tail := examine_tail(adjustment, self.blocks, self.places, test, self.workers)) is None:
            return test
        factor, check, finding = tail
        self.checks.append(check)
        self.findings += [finding] if finding else []
        return replace(test, guarded=replace(null, tail_factor=factor))


def prepare(
    data: Data, design: Design, settings: Settings, sides: Indices | None = None, *, features: bool = False
) -> Prepared:
    """Score every variable, examine the data, and adjust the scores as it needs.

    Variables with different `sides` (small whole numbers) are kept in different blocks. For `features`, see
    `Wishes`.
    """
    steps = _Preparation(data, design, settings, np.zeros(len(data.names), int) if sides is None else sides)
    seen = steps.score(surveying=settings.null == "auto")
    adjustment = steps.examine(seen, features) if seen else None
    acting = adjustment if adjustment and (adjustment.acts or steps.recipe.induced is not None) else None
    separate = acting is not None and not settings.reports_tested
    tested = adjustment.find(Factors) if adjustment else None
    if adjustment is None and settings.remove_factors and steps.blocks:
        steps.find_plain_factors(settings.remove_factors, record=True)
    elif separate and tested:
        steps.find_plain_factors(len(tested.eigenvalues), record=False)
    if acting or steps.recipe.factors:
        steps.rescore(acting, separate)
    factors = steps.recipe.factors or tested
    removed = steps.recipe.factors.basis if steps.recipe.factors else design.covariates
    test = PairTest(steps.matrix.n_samples, removed.shape[1])
    test = steps.guarded_test(acting, test, separate) if acting else test
    if steps.on_demand:
        steps.pack()
    return Prepared(
        steps.blocks,
        replace(test, min_correlation=settings.min_correlation),
        design,
        adjustment,
        steps.workers,
        n_variables=len(data.names),
        n_missing=int(steps.gaps.sum()),
        labels=data.index,
        checks=tuple(steps.checks),
        found=tuple(steps.findings),
        plain_removed=removed,
        n_sums=(len(factors.eigenvalues) if factors else 0) + (steps.recipe.induced is not None),
    )
