"""The last stage of a fit: its search, the facts that it records, and the scores that it keeps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from corrgraph import theory
from corrgraph._adjust.adjustment import Scores
from corrgraph._adjust.examination import Rows
from corrgraph._adjust.findings import Finding
from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices
from corrgraph._data.design import Confound, n_categories, name_of
from corrgraph._data.row_labels import row_order
from corrgraph._data.settings import Settings
from corrgraph._inference.hubs import Decoys, HubNull, hubs_of_sets, independent_hubs
from corrgraph._inference.multiplicity import CERTAIN, benjamini_hochberg, familywise_level
from corrgraph._inference.pairs import PairTest
from corrgraph._messages import counted, refusal
from corrgraph._result.result import Facts, Result, StepCost
from corrgraph._scan import Block, Pairs, nearest, pairs_above
from corrgraph._scan.blocks import Blocks, n_nodes_in, pilot_units
from corrgraph._scores.covariates import leading_factors, residualise
from corrgraph._scores.matrix import split_gaps
from corrgraph._stages.prepared import Prepared, SampledVariables, TestedView, mean_inflation
from corrgraph._stages.scoring import Scoring
from corrgraph._stages.search import Search
from corrgraph._stages.specificity import Whitening
from corrgraph._tail import log_tail
from corrgraph._workers import Workers, one_blas_thread

PAIRS, STEPS = 21, 24  # so many pairs are tried at so many correlations, for `equivalent_samples`
LARGEST_Z = 5.0  # of those, on Fisher's scale; a correlation of 0.9999
FEWEST_SAMPLED_EDGES = 200  # fewer cannot show whether one factor drives the edges
BROAD = 0.1  # the share of all variance from which a component is a factor rather than one module of many


def decoys_among(prepared: Prepared, blocks: Blocks, seed: int) -> Decoys:
    """Decoys among the adjusted scores. Every edge passes the guarded test, so they bound degrees."""
    test = PairTest(prepared.test.n_samples, prepared.test.tested_dof_used)
    blocks = [TestedView(block) for block in blocks] if prepared.test.separate else blocks
    return Decoys(blocks, test, prepared.removed, prepared.workers, seed)


def hub_null(prepared: Prepared, blocks: Blocks, others: Blocks | None, seed: int) -> HubNull:
    """The null for hubs among one set of variables, or between two."""

    def null(neighbours: Blocks, n_candidates: int, n_neighbours: int) -> HubNull:
        rate = decoys_among(prepared, neighbours, seed).hubs if prepared.adjustment else independent_hubs
        return partial(rate, n_candidates, n_neighbours)

    p, q = n_nodes_in(blocks), n_nodes_in(others or [])
    if others is None:
        return partial(hubs_of_sets, [(p - 1, null(blocks, p, p - 1))])
    return partial(hubs_of_sets, [(p, null(blocks, q, p)), (q, null(others, p, q))] if p and q else [])


def _n_pairs(set_sizes: Indices) -> float:
    return max(set_sizes[0] * set_sizes[1] or set_sizes.sum() * (set_sizes.sum() - 1) / 2, 1)


@dataclass(frozen=True, eq=False)
class StepCosts(Sequence[StepCost]):
    """The cost of each step. They are worked out on first use, so that a fit takes no longer."""

    sampled: SampledVariables
    scoring: Scoring
    settings: Settings
    log_level: float  # that an edge must reach, under family-wise control

    def _cost(self, step: str, scores: Scores, test: PairTest, null_terms: Any = None) -> StepCost:
        n, sides, settings = test.n_samples, self.sampled.sides, self.settings
        block = Block(np.arange(len(sides)), scores.units, scores.present, null_terms)
        counts = np.bincount(sides, minlength=2)
        sets = [[block.take(np.flatnonzero(sides == side))] for side in np.flatnonzero(counts)]
        level = np.log(settings.alpha) if settings.control == "fdr" else self.log_level
        judge = replace(test, log_level=level, min_correlation=settings.min_correlation)
        others = sets[1] if len(sets) > 1 else None
        pairs = pairs_above(sets[0], judge.floor, Workers(1, False), others=others, judge=judge).pairs
        logs = judge.log_pvalues(pairs)
        logs = benjamini_hochberg(logs, _n_pairs(counts)) if settings.control == "fdr" else logs
        inflation = 1 if test.guarded is None else mean_inflation(null_terms, test.guarded)
        n_effective = float(1 + (n - 1 - test.dof_used) / inflation)
        scale = _n_pairs(self.sampled.set_sizes) / _n_pairs(counts)
        return StepCost(step, round(np.sum(logs <= level) * scale), n_effective, scale)

    def _gaussian_cost(self, step: str, values: Floats, basis: Floats) -> StepCost:
        values = values.copy()
        values[np.isfinite(values).sum(1) < MIN_SAMPLES] = 0
        scores = Scores.of(*split_gaps(values))
        residualise(scores.units, scores.present, basis)
        return self._cost(step, scores, PairTest(len(basis), basis.shape[1]))

    def _each(self) -> Iterator[StepCost]:
        sampled, adjustment = self.sampled, self.scoring.adjustment
        covariates = self.scoring.design.covariates
        values, nothing = sampled.values, covariates[:, :0]
        yield self._gaussian_cost("plain", values if sampled.raw is None else sampled.raw, nothing)
        if sampled.normalised:
            yield self._gaussian_cost("normalization", values, nothing)
        if adjustment is None:
            if covariates.shape[1]:
                yield self._gaussian_cost("covariates", values, covariates)
            if factors := self.scoring.factors:
                yield self._gaussian_cost("factors", values, factors.basis)
            return
        scores = Scores.of(*split_gaps(values.copy()), sampled.induced)
        for count, stage in enumerate(adjustment.stages, 1):
            for guard in stage.guards:
                guard.apply(scores)
            if stage.acts:
                null = (so_far := adjustment.up_to(count)).null(scores)
                null_terms = so_far.null_terms(scores.units, scores.present, scores)
                yield self._cost(stage.step, scores, PairTest(len(nothing), null.dof_used, null), null_terms)

    @cached_property
    def _costs(self) -> tuple[StepCost, ...]:
        return tuple(self._each()) if len(self.sampled.values) else ()

    def __len__(self) -> int:
        return len(self._costs)

    def __getitem__(self, index: Any) -> Any:
        return self._costs[index]


@dataclass(eq=False)
class KeptScores:
    """The scores that a fitted screen keeps for questions that take another scan. They are not saved."""

    prepared: Prepared
    search: Search
    _hub_log_pvalues: dict[int, Array] = field(default_factory=dict)

    @cached_property
    def whitening(self) -> Whitening | None:
        """For the edges' specificity. None unless an edge is the product of its ends' unit vectors."""
        if type(search := self.search) is not Search:
            return None
        return Whitening.of(search.both_sets, len(search.names), search.test.n_samples, search.workers)

    def hub_log_pvalues(self, degrees: Sequence[int]) -> Floats:
        """Log family-wise p-values, nodes by degrees."""
        known, n_nodes = self._hub_log_pvalues, len(self.search.names)
        if curves := {k: self.search.hub_rate(k) for k in degrees if k not in known and k < n_nodes}:
            # Links weaker than this leave a p-value of 1, so the scan need not find them.
            level = max(curve.log_level(CERTAIN) for curve in curves.values())
            links = self.search.best_links(max(curves), level)
            known |= {k: curve.log_pvalues(links[:, k - 1]) for k, curve in curves.items()}
        return np.column_stack([known.get(k, np.zeros(n_nodes)) for k in degrees])

    def hub_counts(self, thresholds: Floats, degree: int) -> pd.DataFrame:
        search, n = self.search, max(self.prepared.n_effective_samples, MIN_SAMPLES)
        p, q, expected = n_nodes_in(search.blocks), n_nodes_in(search.others or []), np.zeros(len(thresholds))
        for count, neighbours in [(p, q), (q, p)] if q else [(p, p - 1)]:
            if neighbours >= degree:
                each = theory.expected_false_hubs(thresholds, n, neighbours + 1, degree) / (neighbours + 1)
                expected += count * each
        n_nodes, least = len(search.names), thresholds.min()
        _, sizes = nearest(search.blocks, degree, n_nodes, search.workers, others=search.others, floor=least)
        observed = n_nodes - np.searchsorted(np.sort(sizes[:, -1]), thresholds)
        index = pd.Index(thresholds, name="threshold")
        return pd.DataFrame({"observed": observed, "expected": expected}, index)


def require_neighbours(settings: Settings, most: int) -> None:
    if settings.min_degree > most:
        asked, possible = settings.min_degree, counted(most, "neighbour")
        raise refusal(f"`min_degree={asked}` is more than the {possible} that a variable can have.")


def run_search(prepared: Prepared, search: Search, settings: Settings) -> tuple[Result, KeptScores]:
    """Search the pairs, and record the facts of the fit."""
    k = settings.min_degree
    found = search.run(settings, curve := search.hub_rate(k))
    facts = record_facts(prepared, settings, search.n_tests, curve.edge_level(settings.alpha))
    has_many = type(search) is Search and search.others is None and len(found.graph) >= FEWEST_SAMPLED_EDGES
    if has_many and not settings.remove_factors:
        facts = replace(facts, leading_factor=leading_factor(prepared, found.threshold))
    n, sizes = prepared.n_effective_samples, [n_nodes_in(search.blocks), n_nodes_in(search.others or [])]
    p = max(sizes[0] if search.others is None else max(sizes) + 1, k + 1)
    critical = float(theory.critical_threshold(max(n, MIN_SAMPLES), p, k))
    hubs = curve.log_pvalues(found.hub_links)
    result = Result(
        found.graph, settings, facts, found.threshold, critical, n, curve, hubs, found.capped, found.rejected
    )
    return result, KeptScores(prepared, search, {k: hubs})


def all_pairs(prepared: Prepared, settings: Settings, kind: Any = Search, **own: Any) -> Any:
    """A search of this `kind`, with its `own` fields, among all the prepared variables."""
    null = hub_null(prepared, prepared.blocks, None, settings.seed)
    return kind(prepared.data.names, prepared.blocks, prepared.test, prepared.workers, null, **own)


def equivalent_samples(prepared: Prepared, log_level: float) -> float | None:
    """How many independent Gaussian samples would need the same correlation as the median pair does.

    That is the correlation that reaches this level. The result is None where none would.
    """
    test = prepared.test
    if test.guarded is None and not prepared.n_missing:
        return test.n_samples - test.dof_used
    if not prepared.blocks:
        return None
    block = prepared.largest_block
    first, second = np.random.default_rng(0).integers(len(block.nodes), size=(2, PAIRS)).astype(np.int32)
    shared = np.full(PAIRS, test.n_samples)
    if block.present is not None:
        shared = (block.present[first] & block.present[second]).sum(1)

    def median_logs(sizes: Array) -> Array:
        counts, each = np.tile(shared, STEPS), np.repeat(sizes, PAIRS)
        logs = log_tail(each, counts - test.tested_dof_used)
        if test.guarded is not None:
            unshared = None if block.present is None else test.n_samples - counts
            pairs = Pairs(np.tile(first, STEPS), np.tile(second, STEPS), each, unshared)
            pooled = replace(test.guarded, population=None)
            logs = np.maximum(logs, pooled.log_pvalues(block, block, pairs, counts, 0))
        return np.median(logs.reshape(STEPS, PAIRS), axis=1)

    z = np.geomspace(np.sqrt(-log_level / test.n_samples) / 4, LARGEST_Z, STEPS)
    if (logs := median_logs(np.tanh(z)))[-1] > log_level:
        return None
    size = np.tanh(np.exp(np.interp(np.log(-log_level), np.log(np.maximum(-logs, 1e-9)), np.log(z))))
    counts = np.geomspace(2.5, test.n_samples, 200)
    return float(np.interp(-log_level, -log_tail(size, counts), counts))


def _with_labels(finding: Finding, prepared: Prepared) -> Finding:
    """The finding with its samples' labels or, where they have none, their positions in X."""
    used, labels = prepared.design.rows, prepared.data.index

    def label(position: int) -> int | str:
        row = position if used is None else int(used[position])
        return row if labels is None else str(labels[row]).removesuffix(" 00:00:00")

    return replace(finding, samples=tuple(tuple(label(int(k)) for k in alike) for alike in finding.samples))


def record_facts(prepared: Prepared, settings: Settings, n_tests: float, log_level: float = 0) -> Facts:
    """`log_level` is that of the edges, where it is not the family-wise level of a single edge."""
    n, design = prepared.test.n_samples, prepared.design
    n_free = max(n - design.covariates.shape[1], 1)
    n_equivalent = equivalent_samples(prepared, of_one_edge := familywise_level(settings.alpha, n_tests))
    covariates = [column for _, column in design.coding.covariates.items()]
    confounds = dict.fromkeys(own.name.name for own in covariates if isinstance(own.name, Confound))
    covariates = [] if confounds else covariates
    is_dated = row_order(prepared.data.index, settings.ordered) in (Rows.DATED, Rows.SERIES)
    return Facts(
        n_samples=n,
        n_variables=prepared.n_variables,
        n_unusable_variables=prepared.n_variables - prepared.n_usable,
        n_missing_values=prepared.n_missing,
        n_rows_left_out=prepared.design.n_left_out,
        n_covariates=max(design.covariates.shape[1] - design.n_size_terms, 0),
        n_groups=None if prepared.groups is None else int(prepared.groups.max()) + 1,
        covariates=tuple((name_of(column), n_categories(column)) for column in covariates),
        confounds=tuple(name if isinstance(name, str) else None for name in confounds),
        group_name=design.group_name,
        has_size_terms=bool(design.n_size_terms),
        preprocessing=prepared.data.preprocessing,
        checks=prepared.checks,
        findings=tuple(_with_labels(finding, prepared) for finding in prepared.findings),
        steps_taken=prepared.steps_taken,
        step_costs=StepCosts(prepared.sampled, replace(prepared.scoring), settings, log_level or of_one_edge),
        guarded=prepared.acting is not None,
        separate=prepared.test.separate,
        effective=None if n_equivalent is None else (n_equivalent, n_equivalent / n_free),
        is_series=is_dated or prepared.shows_series,
    )


@one_blas_thread()
def leading_factor(prepared: Prepared, threshold: float) -> tuple[float, float] | None:
    """The first principal component's share of the variance and of the edges, in a sample of variables.

    None unless most edges would go if it were removed.
    """
    each = partial(prepared.workers.each, label="Sampling")
    units = pilot_units(prepared.blocks, prepared.test.n_samples, each)
    edges = np.triu(np.abs(products := units @ units.T) >= threshold, 1)
    if edges.sum() < FEWEST_SAMPLED_EDGES:
        return None
    loadings = units @ leading_factors(units, 1)[:, 0]
    left = np.sqrt(np.maximum(1 - loadings**2, 1e-9))
    partials = (products - np.outer(loadings, loadings)) / np.outer(left, left)
    lost = np.mean(np.abs(partials[edges]) < threshold)
    if lost < 0.5 or (share := np.mean(loadings**2)) < BROAD:
        return None
    return float(share), float(lost)
