"""The search among scores whose dot products are the normalised (pseudo-)inverse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from corrgraph._base import MIN_SAMPLES, Array, Floats, Indices
from corrgraph._data.settings import Settings
from corrgraph._inference.hubs import Decoys, HubNull, hubs_of_sets
from corrgraph._inference.multiplicity import CERTAIN, RateCurve
from corrgraph._inference.pairs import PairTest
from corrgraph._messages import say
from corrgraph._scan import Block, Loadable
from corrgraph._scores.covariates import residualise
from corrgraph._scores.inverse import Inverse, require_room_to_invert
from corrgraph._scores.units import standardise
from corrgraph._stages.fit import hub_null
from corrgraph._stages.prepared import Prepared, TestedView
from corrgraph._stages.search import PairStatistics, Search, SearchOutcome, measure_pairs
from corrgraph._tail import log_tail
from corrgraph._text.phrases import named
from corrgraph._workers import Workers, one_blas_thread
from corrgraph.screens.partial.wording import PartialFacts

DEVIATES = np.r_[np.linspace(-30, -7.5, 46), np.linspace(-7, 4, 89)]  # the estimate's quantiles
STATISTICS = np.geomspace(1e3, 0.01, 1000)
# The inverse costs a degree of freedom for each variable. From here on, that is a tenth of them at most.
SAMPLES_TO_A_VARIABLE = 10
MOST_INVERTED = 3000  # variables; past this the inverse is slow, and "auto" takes neighbours
EVEN_SCORES = 5  # variables to a sample, from which inverted scores are as evenly spread as marginal ones


def _studentised_hubs(known_scale: HubNull, dof: float, n: int, p: int, degree: int) -> RateCurve:
    """A scale that comes out small inflates all of a variable's tests at once. This averages over it.

    `dof` is that of its estimate. The decoys have length 1, and so also lack a length's chance variation over
    the `n` samples.
    """
    both = 1 / (1 / dof + 1 / n)
    scales = np.sqrt(2 * special.gammaincinv(both / 2, special.ndtr(DEVIATES)) / both)
    rates = known_scale(degree).log_rate(np.log(2) + special.log_ndtr(-np.outer(STATISTICS, scales)))
    rates[rates >= CERTAIN] = np.log(p)  # its own ladder stops there
    weights = special.log_softmax(np.log(np.gradient(DEVIATES)) - DEVIATES**2 / 2)
    rates = special.logsumexp(rates + weights, axis=1)
    levels = log_tail(STATISTICS / np.sqrt(STATISTICS**2 + dof), dof + 2)
    bound = levels + np.log(p * (p - 1) / degree)  # it always holds
    return RateCurve(levels, np.minimum(rates, bound), 1.0)


class NoInverse(ValueError):
    """The variables are few enough for an exact inverse, but have none."""


@dataclass(frozen=True, eq=False)
class InverseSearch(Search):
    """Scans inverted scores, and gives the edges their signs."""

    marginal: Sequence[Loadable] | None = None  # where the inverse is not exact, these give the signs

    def _signed(self, source: Indices, target: Indices, products: Array) -> Array:
        if self.marginal is None or not len(source):
            return -products
        marginal = measure_pairs(self.marginal, PairTest(self.test.n_samples), self.workers, source, target)
        return np.copysign(products, marginal.correlation)

    def run(self, settings: Settings, hub_rate: RateCurve) -> SearchOutcome:
        found = super().run(settings, hub_rate)
        pairs = found.graph.pairs
        pairs = replace(pairs, correlation=self._signed(pairs.source, pairs.target, pairs.correlation))
        return found._replace(graph=replace(found.graph, pairs=pairs))

    def explain(self, first: int, second: int) -> tuple[PairStatistics, None]:
        figures, _ = super().explain(first, second)
        signed = self._signed(np.array([first]), np.array([second]), figures.correlation)
        return figures._replace(correlation=signed), None


def suits_inverse(prepared: Prepared) -> bool:
    """Whether independent, complete samples well outnumber the variables."""
    test, p, n = prepared.test, prepared.n_usable, prepared.test.n_samples
    if prepared.n_sums or p > min(n / SAMPLES_TO_A_VARIABLE, MOST_INVERTED):
        return False  # once a sum of the variables is removed, all the others nearly determine each one
    share = complete_samples(prepared).mean()
    n_effective = (share * n - test.tested_dof_used) / prepared.cost_of_given
    return share >= 0.5 and n_effective >= SAMPLES_TO_A_VARIABLE * p


def complete_samples(prepared: Prepared) -> Array:
    """Which samples have a value for every usable variable."""
    complete = np.ones(prepared.test.n_samples, bool)
    for block in prepared.blocks if prepared.n_missing else []:
        complete &= block.load().mask.all(0)
    return complete


def _on_rows(units: Floats, mask: Array | None, removed: Floats) -> Array:
    assert mask is not None
    units = np.asarray(units, float) * mask
    standardise(units, mask)
    residualise(units, mask, removed)
    return units


@one_blas_thread()
def _inverted(
    parts: list[Array], masks: list[Array | None], removed: Floats, n_samples: int, n_sums: int
) -> tuple[list[Array], float, Array]:
    """One set of scores inverted, the degrees of freedom used by then, and which rows are collinear.

    `n_samples` counts the samples in use, and `removed` is what was projected out of the scores.
    """
    if n_samples < len(removed):
        parts = [_on_rows(units, mask, removed) for units, mask in zip(parts, masks, strict=True)]
    count, freedom = sum(map(len, parts)), n_samples - 1 - removed.shape[1]
    inverse = Inverse.of(parts, count, len(removed), n_sums)
    n_effective = freedom - inverse.rank + 3 if count < freedom else max(inverse.kappa + 1, 3)
    inverted = [inverse.scores(units) for units in parts]
    for units, mask in zip(inverted, masks, strict=True):
        if mask is not None:
            units *= mask
            standardise(units, mask)
    collinear = np.concatenate([inverse.leverage(units) for units in parts]) < 1 - 1e-4
    return inverted, n_samples - n_effective, collinear & (inverse.rank < count - n_sums)


def _hub_null(blocks: list[Block], freedom: float, workers: Workers, seed: int) -> HubNull:
    """An independent variable's links are the t-tests of a regression on all the others.

    Their numerators are its dot products with the inverted scores, and they share one denominator.
    """
    n, p = blocks[0].units.shape[1], sum(len(block.nodes) for block in blocks)
    axes = [TestedView(block).load() for block in blocks]
    axes = [replace(block, present=None) for block in axes]  # a gap adds nothing to a numerator
    numerators = partial(Decoys(axes, PairTest(n), np.empty((n, 0)), workers, seed).hubs, p, p - 1)
    return partial(hubs_of_sets, [(p - 1, partial(_studentised_hubs, numerators, max(freedom, 1), n, p))])


def invert(prepared: Prepared, settings: Settings) -> tuple[Prepared, InverseSearch, PartialFacts]:
    """Replace both sets of scores by their inverted ones, and the test by the one that suits those.

    An exact inverse uses the complete samples alone. A pseudo-inverse takes gaps for the variable's mean,
    and judges each pair on the samples that it shares.
    """
    n, p, adjustment, names = prepared.test.n_samples, prepared.n_usable, prepared.acting, prepared.data.names
    require_room_to_invert(n, p)
    neighbours = say("`conditioning='neighbors'`")
    blocks, test = [block.load() for block in prepared.blocks], prepared.test
    exact, complete = p < n - 1 - prepared.test.dof_used, complete_samples(prepared)
    listwise, used = exact and not complete.all(), int(complete.sum()) if exact else n
    if listwise and used - prepared.test.dof_used - p + 2 < MIN_SAMPLES:
        raise NoInverse(
            f"Only {used:,} samples have no gaps, too few to condition on all {p:,} variables. "
            f"Drop the variables with most gaps, or use {neighbours}."
        )
    masks = [np.tile(complete, (len(b.nodes), 1)) if listwise else b.present for b in blocks]
    removed = prepared.scoring.plain_removed if test.separate else prepared.removed
    units, dof_used, collinear = _inverted([b.units for b in blocks], masks, removed, used, prepared.n_sums)
    if exact and collinear.any():
        nodes = np.sort(np.concatenate([block.nodes for block in blocks])[collinear])
        copies = named([repr(name) for name in names[nodes].tolist()])
        raise NoInverse(
            f"Columns {copies} are copies or linear combinations of each other, so nothing is "
            f"left of one given the rest. Drop one of each such set, or use {neighbours}."
        )
    scanned = [Block(b.nodes, u, mask) for b, u, mask in zip(blocks, units, masks, strict=True)]
    test, n_effective = replace(test, dof_used=dof_used), used - dof_used
    if adjustment is not None and test.guarded is not None:
        if test.separate:
            tested = [block.null_terms.units for block in blocks]
            units, dof_used, _ = _inverted(tested, masks, adjustment.removed, used, prepared.n_sums)
        null_terms = map(adjustment.null_terms, units, masks, (block.null_terms for block in blocks))
        scanned = [replace(block, null_terms=own) for block, own in zip(scanned, null_terms, strict=True)]
        cost = prepared.cost_of_given if exact else 1
        dof_used += adjustment.dof_used - adjustment.removed.shape[1] + (p - 2) * (cost - 1)
        test = replace(test, guarded=replace(test.guarded, dof_used=min(dof_used, n - 3)))
        n_effective = min(n_effective, (used - dof_used) / cost)
    inverse = replace(prepared, blocks=list(scanned), test=test)
    null = hub_null(inverse, scanned, None, settings.seed)
    if settings.null == "auto" and p < EVEN_SCORES * n:
        null = _hub_null(scanned, n_effective - 2, prepared.workers, settings.seed)
    marginal = None if exact else prepared.blocks
    facts = PartialFacts("all", pseudo_inverse=not exact, n_complete_samples=used if listwise else None)
    return inverse, InverseSearch(names, scanned, test, prepared.workers, null, marginal=marginal), facts
