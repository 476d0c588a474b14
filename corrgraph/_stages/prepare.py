"""From a matrix to blocks of scores that are ready to scan, guarded as the data needs.

The plain scores come first. They are surveyed, the guards are fitted to a sample of the variables, and only
if a guard acts are the scores made again.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from corrgraph._adjust.adjustment import Scores
from corrgraph._adjust.examination import MOST_SAMPLED, Examination, Request, Rows
from corrgraph._adjust.factors import Factors, find_factors
from corrgraph._adjust.findings import Check, Fault, Finding
from corrgraph._adjust.pipeline import fit_guards
from corrgraph._adjust.survey import Survey, fingerprint_weights, fingerprints
from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices
from corrgraph._data.design import Design
from corrgraph._data.row_labels import row_order, row_times
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation
from corrgraph._inference.pairs import PairTest
from corrgraph._memory import require_memory
from corrgraph._scan import Loadable, block_size, require_gpu
from corrgraph._scan.blocks import nodes_in
from corrgraph._scan.engines import WHOLE_TILES
from corrgraph._scan.exact import MANY_GAPS, PRODUCTS
from corrgraph._scan.sparse import at_hand
from corrgraph._scores.matrix import Matrix, column_strips, split_gaps
from corrgraph._stages.prepared import Prepared, SampledVariables
from corrgraph._stages.scoring import OnDemand, Scoring, dense_pieces, in_pieces, sparse_block
from corrgraph._workers import Workers, one_blas_thread

LARGE_SPARSE = 20_000_000  # a sparse matrix with more cells than this is never made dense as a whole
ON_DEMAND_VALUES = 1_500_000  # cells in one of its blocks, unless that makes over a hundred blocks
SPARSE_WIDTH = 500  # variables to a sparse block, so that each panel serves many products
CELL_COST = 0.08  # of scoring a zero of a sparse matrix, beside that of a stored value
BYTES_PER_VALUE = 14  # a float64 score, a float32 guarded one and two codes
# At the peak of a fit to a large sparse matrix. A sample's bytes are those of the examination.
BYTES_PER_STORED, BYTES_PER_SAMPLE = 25, 10_000
DENSE_SHARE = 0.2  # of its values, that may be held at one time if its blocks are made on demand
TINY_WORK = 2e8  # multiplications; below this, starting threads costs more than it saves


def _is_large_sparse(matrix: Matrix) -> bool:
    return matrix.is_sparse and matrix.n_samples * matrix.n_variables > LARGE_SPARSE


def _count_gaps(matrix: Matrix, data: Data, workers: Workers) -> Indices:
    """Each variable's gaps. Data that cannot be screened is refused here."""
    n, p = matrix.n_samples, matrix.n_variables
    needed = n * p * BYTES_PER_VALUE
    if _is_large_sparse(matrix):
        needed = matrix.values.nnz * BYTES_PER_STORED + n * BYTES_PER_SAMPLE
    require_memory(needed, f"Screening {n:,} samples x {p:,} variables")
    strips = [Matrix(strip, matrix.rows) for _, strip in column_strips(matrix.values)]
    gaps, infinite = np.hstack(workers.each(Matrix.count_gaps, strips, "Checking"))
    if infinite.any():
        raise ValueError(
            f"Column {data.names.tolist()[infinite.argmax()]!r} holds infinity "
            "(the log of zero, perhaps). Replace it, or mark it as missing with NaN."
        )
    return gaps


def _on_demand_width(matrix: Matrix) -> int:
    n, p = matrix.n_samples, matrix.n_variables
    return min(block_size(n), max(ON_DEMAND_VALUES // n, p // 100, 16))


def _partition(matrix: Matrix, gaps: Indices, sides: Indices) -> list[Indices]:
    """The columns that are scored together. They have like numbers of gaps, for tighter bounds."""
    kinds = np.ceil(2 * np.log2(gaps + 1)) + 100 * sides
    kinds[matrix.n_samples - gaps < MIN_SAMPLES] = np.nan
    alike = (np.flatnonzero(kinds == kind).astype(np.int32) for kind in np.unique(kinds))
    if _is_large_sparse(matrix):
        return [piece for columns in alike if len(columns) for piece in _by_density(matrix, columns)]
    # With many gaps, a pair takes several products.
    work = len(PRODUCTS) if gaps.mean() > MANY_GAPS * matrix.n_samples else 1
    width = block_size(work * matrix.n_samples, matrix.n_variables)
    return [piece for columns in alike if len(columns) for piece in _in_whole_tiles(columns, width)]


def _in_whole_tiles(columns: Indices, most: int) -> list[Indices]:
    """Pieces of about equal size. The scan would pad any part of a tile, and multiply that too."""
    size = len(in_pieces(columns, most)[0])
    size += -size % WHOLE_TILES
    return np.split(columns, range(size, len(columns), size))


def _by_density(matrix: Matrix, columns: Indices) -> list[Indices]:
    """Pieces that take equally long to score. Each has like columns, since a product costs as the sparser."""
    costs = np.diff(matrix.values.indptr)[columns] + CELL_COST * matrix.n_samples
    count = -(-len(columns) // max(_on_demand_width(matrix), SPARSE_WIDTH))
    order = np.argsort(-costs, kind="stable")  # the densest need most room to work, and later there is less
    ends = np.searchsorted(costs[order].cumsum(), costs.sum() * np.arange(1, count) / count)
    return [np.sort(piece) for piece in np.split(columns[order], ends) if len(piece)]


def _blocks(scoring: Scoring, matrix: Matrix, columns: Indices, plain: Any = None) -> list[Any]:
    """The scores of some columns, in the form that suits the matrix."""
    if not _is_large_sparse(matrix):
        return [scoring.block(matrix, columns, columns, plain)]
    if (block := sparse_block(scoring, matrix, columns)) is not None:
        return [block]
    n, p = matrix.n_samples, matrix.n_variables
    require_memory(DENSE_SHARE * n * p * BYTES_PER_VALUE, f"Making {n:,} samples x {p:,} variables dense")
    return [OnDemand(piece, piece, matrix, scoring) for piece in in_pieces(columns, _on_demand_width(matrix))]


def _score_plainly(
    scoring: Scoring, matrix: Matrix, surveying: bool, columns: Indices
) -> tuple[list[Loadable], list[Survey]]:
    """The blocks of the usable ones among these columns, and any one survey of them.

    Those of a large sparse matrix are let go. They are quickly made again, and would double the memory.
    """
    blocks, surveys = list[Loadable](), list[Survey]()
    for source in _blocks(scoring, matrix, columns):
        if len(nodes := (block := at_hand(source)).nodes):
            blocks.append(OnDemand(nodes, nodes, matrix, scoring) if _is_large_sparse(matrix) else block)
            for piece in dense_pieces(block) if surveying else []:  # each has a sum for every sample
                surveys = [Survey.join([*surveys, Survey.of(piece)])]
    if scoring.design.covariates.shape[1]:  # removing them has broken the ties up
        surveys = [survey._replace(ties=matrix.count_ties(survey.nodes)) for survey in surveys]
    return blocks, surveys


def _fingerprints(
    parts: list[list[Loadable]], survey: Survey, scoring: Scoring, matrix: Matrix, workers: Workers
) -> Floats:
    weights, keys = fingerprint_weights(survey), np.zeros(matrix.n_variables)

    def fill(part: list[Loadable]) -> None:
        for block in _blocks(scoring, matrix, nodes_in(part)) if _is_large_sparse(matrix) else part:
            keys[block.nodes] = fingerprints(at_hand(block), weights)

    workers.each(fill, parts, "Sampling")
    return keys[survey.nodes]


def _sampling_order(keys: Floats, sides: Indices) -> Indices:
    """The positions of variables in the order of their keys, taking the sets in turn.

    Only as many are put in order as can be sampled. The rest follow as they are.
    """
    heads, is_left = [], np.ones(len(keys), bool)
    for side in range(sides.max() + 1):
        members = np.flatnonzero(sides == side)
        if len(members) > MOST_SAMPLED:
            members = members[(own := keys[members]) <= np.partition(own, MOST_SAMPLED)[MOST_SAMPLED]]
        heads.append(members[np.argsort(keys[members], kind="stable")])
    turns = np.concatenate([np.arange(len(head)) for head in heads])
    is_left[first := np.concatenate(heads)[np.argsort(turns, kind="stable")]] = False
    return np.concatenate([first, np.flatnonzero(is_left)])


def _plain_factors(
    parts: list[list[Loadable]], order: Indices, design: Design, asked: int | str
) -> tuple[Factors | None, list[Check], list[Finding]]:
    """The principal components of the unguarded scores. Variables are sampled in the given `order`."""

    def pieces(count: int | None) -> Iterator[Array]:
        return (b.take(np.flatnonzero(np.isin(b.nodes, order[:count]))).units for b in chain(*parts))

    removed = design.covariates
    return find_factors(pieces, removed, len(order), len(removed) - 1 - removed.shape[1], asked)


def _final_blocks(
    parts: list[list[Loadable]], scoring: Scoring, matrix: Matrix, workers: Workers
) -> list[Loadable]:
    """Score again if anything more is to be removed. Each part's plain scores are freed at once."""

    def finish(part: list[Loadable]) -> None:
        if scoring.adjustment or scoring.factors or _is_large_sparse(matrix):
            part[:] = _blocks(scoring, matrix, np.sort(nodes_in(part)), part[0])

    workers.each(finish, parts, "Guarding")
    return list(chain(*parts))


def prepare(
    data: Data, design: Design, settings: Settings, sides: Indices | None = None, *, features: bool = False
) -> Prepared:
    """Score every variable, examine the data, and adjust the scores as it needs.

    Variables with different `sides` (small whole numbers) are kept in different blocks. For `features`, see
    `Request`.
    """
    design = design.without(settings.skip)
    matrix, before = Matrix(data.values, design.rows), data.normalisation or Normalisation()
    n, p = matrix.n_samples, matrix.n_variables
    sides = np.zeros(p, int) if sides is None else sides
    require_gpu(settings.device)
    n_jobs = 1 if n * p * p < TINY_WORK and n * p < 1e6 else settings.n_jobs
    workers = Workers(n_jobs, settings.verbose, settings.device)
    gaps = _count_gaps(matrix, data, workers)
    induced = before.induced if before.induced is not None and before.induced.any() else None
    scoring = Scoring(settings.plain_method, design, induced)
    score = partial(_score_plainly, scoring, matrix, settings.null == "auto")
    scored = workers.each(score, _partition(matrix, gaps, sides), "Scoring")
    parts, surveys = [part for part, _ in scored if part], [survey for _, own in scored for survey in own]
    nodes, checks, adjustment, null = nodes_in(chain(*parts)), list(before.checks), None, None
    findings = [] if data.order is None else [Finding(Fault.UNSORTED_DATES)]
    findings += [Finding(Fault.IDLE_ROWS, {"count": design.n_idle})] if design.n_idle else []
    findings += [replace(finding, step="normalization") for finding in before.findings]

    if surveys:
        keys = _fingerprints(parts, survey := Survey.join(surveys), scoring, matrix, workers)
        order = _sampling_order(keys, sides[nodes])
    else:
        order = np.argsort(nodes * 0.618034 % 1)  # the golden ratio spreads a sample over all columns
    sampled = SampledVariables.of(data, design, nodes[order], sides, induced)

    if surveys:
        is_dated = data.is_series and settings.ordered == "auto"
        exam = Examination(
            Scores.of(*split_gaps(sampled.values.copy())),
            sampled.sides,
            survey,
            sides[nodes],
            lambda chosen: matrix.take(nodes[chosen]),
            keys,
            order,
            design.covariates,
            design.regressors[:, : design.regressors.shape[1] - design.n_size_terms],
            design.groups,
            Rows.DATED if is_dated else row_order(data.index, settings.ordered),
            *row_times(data.index, data.values.shape[0], design.rows),
            Request(settings.plain_method != "pearson", settings.remove_factors, features, settings.skip),
            workers=workers,
        )
        with one_blas_thread():
            adjustment = fit_guards(exam)
        checks, findings = checks + exam.checks, findings + exam.findings
        if adjustment.acts or induced is not None:
            scoring = replace(scoring, adjustment=adjustment, separate=not settings.reports_tested)
            null = adjustment.null(exam.scores)
        del exam  # with many samples, its scores are large

    factors = adjustment.find(Factors) if adjustment else None
    if adjustment is None and settings.remove_factors and parts:
        factors, checked, found = _plain_factors(parts, nodes[order], design, settings.remove_factors)
        scoring, checks, findings = replace(scoring, factors=factors), checks + checked, findings + found
    elif scoring.separate and factors:  # the reported scores lose as many components as the tested ones
        factors = _plain_factors(parts, nodes[order], design, len(factors.eigenvalues))[0]
        scoring = replace(scoring, factors=factors)

    blocks = _final_blocks(parts, scoring, matrix, workers)
    dof_used = scoring.plain_removed.shape[1] if null is None or scoring.separate else null.dof_used
    return Prepared(
        blocks,
        blocks,
        PairTest(n, dof_used, null, scoring.separate, min_correlation=settings.min_correlation),
        scoring,
        adjustment,
        workers,
        sampled,
        n_rows=data.values.shape[0],
        n_variables=p,
        n_missing=int(gaps.sum()),
        data=replace(data, values=None, normalisation=None, annotations=None),
        checks=tuple(checks),
        findings=tuple(findings),
        n_sums=(len(factors.eigenvalues) if factors else 0) + (induced is not None),
    )
