"""The search among scores whose dot products are the normalised (pseudo-)inverse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from corrgraph._base import MIN_SAMPLES, Array
from corrgraph.scan import Block, Loadable, Workers, one_blas_thread
from corrgraph.scores.covariates import residualise
from corrgraph.scores.inverse import Inverse, require_room_to_invert
from corrgraph.scores.units import standardise
from corrgraph.screens.hubs import GuardedView
from corrgraph.screens.prepare import Prepared
from corrgraph.screens.search import Result, Search
from corrgraph.screens.settings import Settings
from corrgraph.significance.conditional import Scores
from corrgraph.significance.hubs import DecoyHubNull, HubNull
from corrgraph.significance.pairs import PairTest
from corrgraph.significance.studentised import StudentisedHubNull

PIECE = 2_000_000  # values gathered in one go
EVEN_SCORES = 5  # variables to a sample, from which inverted scores are as evenly spread as marginal ones


class NoInverse(ValueError):
    """The variables are few enough for an exact inverse, but have none."""


@dataclass(frozen=True, eq=False)
class InverseSearch(Search):
    """Scans inverted scores, and gives the edges their signs."""

    marginal: Sequence[Loadable] | None = None  # where the inverse is not exact, these give the signs
    hub_null: HubNull | None = None  # where the marginal screen's does not hold

    def log_level(self, settings: Settings, hub_level: Callable[[int, float], float]) -> float:
        if self.hub_null is not None and settings.min_degree < sum(len(b.nodes) for b in self.blocks):
            hub_level = self.hub_null.log_level
        return super().log_level(settings, hub_level)

    def run(self, names: pd.Index, settings: Settings, hub_level: Callable[[int, float], float]) -> Result:
        result = super().run(names, settings, hub_level)
        pairs = result.graph.pairs
        signed = -pairs.correlation
        if self.marginal is not None and len(pairs):
            units = Scores.gather(self.marginal, np.ones(len(names), bool), self.test.n_samples).units
            step = max(PIECE // self.test.n_samples, 1)
            for part in (slice(start, start + step) for start in range(0, len(pairs), step)):
                marginal = np.einsum("ij,ij->i", units[pairs.source[part]], units[pairs.target[part]])
                signed[part] = np.copysign(signed[part], marginal)
        return replace(result, graph=replace(result.graph, pairs=replace(pairs, correlation=signed)))


def complete_samples(prepared: Prepared) -> Array:
    """Which samples have a value for every usable variable."""
    complete = np.ones(prepared.test.n_samples, bool)
    for block in prepared.blocks if prepared.n_missing else []:
        complete &= block.load().mask.all(0)
    return complete


def _inverted(
    parts: list[Array], masks: list[Array | None], removed: Array, n_samples: int, n_sums: int
) -> tuple[list[Array], float, Array]:
    """One set of scores inverted, the samples' worth that is lost by then, and which rows are collinear.

    `n_samples` counts the samples in use, and `removed` is what was projected out of the scores.
    """
    count, freedom = sum(map(len, parts)), n_samples - 1 - removed.shape[1]
    inverse = Inverse.of(parts, count, len(removed), n_sums)
    worth = freedom - inverse.rank + 3 if count < freedom else max(inverse.kappa + 1, 3)
    inverted = [inverse.scores(units) for units in parts]
    for units, mask in zip(inverted, masks, strict=True):
        if mask is not None:
            units *= mask
            standardise(units, mask)
    collinear = np.concatenate([inverse.leverage(units) for units in parts]) < 1 - 1e-4
    return inverted, n_samples - worth, collinear & (inverse.rank < count - n_sums)


def _on_rows(units: Array, mask: Array, removed: Array) -> Array:
    units = np.asarray(units, float) * mask
    standardise(units, mask)
    residualise(units, mask, removed)
    return units


def _hub_null(blocks: list[Block], freedom: float, workers: Workers, seed: int) -> HubNull:
    """An independent variable's links are the t-tests of a regression on all the others.

    Their numerators are its dot products with the inverted scores, and they share one denominator.
    """
    n, p = blocks[0].units.shape[1], sum(len(block.nodes) for block in blocks)
    axes = [GuardedView(block).load() for block in blocks]
    axes = [replace(block, present=None) for block in axes]  # a gap adds nothing to a numerator
    numerators = DecoyHubNull(axes, PairTest(n), np.empty((n, 0)), p, p - 1, workers, seed)
    return StudentisedHubNull(numerators, max(freedom, 1), p)


def _listed(names: pd.Index) -> str:
    more = f" and {len(names) - 8:,} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8].tolist())) + more


def invert(prepared: Prepared, names: pd.Index, settings: Settings) -> tuple[Prepared, InverseSearch]:
    """Replace both sets of scores by their inverted ones, and the test by the one that suits those.

    An exact inverse uses the complete samples alone. A pseudo-inverse takes gaps for the variable's mean,
    and judges each pair on the samples that it shares.
    """
    n, p, adjustment = prepared.test.n_samples, prepared.n_usable, prepared.acting
    require_room_to_invert(n, p)
    blocks, test = [block.load() for block in prepared.blocks], prepared.test
    exact, complete = p < n - 1 - prepared.test.dof_used, complete_samples(prepared)
    listwise, used = exact and not complete.all(), int(complete.sum()) if exact else n
    if listwise and used - prepared.test.dof_used - p + 2 < MIN_SAMPLES:
        raise NoInverse(
            f"Only {used:,} samples have no gaps, too few to condition on all {p:,} variables. "
            "Drop the variables with most gaps, or use conditioning='neighbors'."
        )
    masks = [np.tile(complete, (len(b.nodes), 1)) if listwise else b.present for b in blocks]

    def inverted(parts: list[Array], removed: Array) -> tuple[list[Array], float, Array]:
        if listwise:
            parts = [_on_rows(units, np.tile(complete, (len(units), 1)), removed) for units in parts]
        with one_blas_thread():
            return _inverted(parts, masks, removed, used, prepared.n_sums)

    removed = prepared.plain_removed if test.separate else prepared.removed
    units, dof_used, collinear = inverted([block.units for block in blocks], removed)
    if exact and collinear.any():
        nodes = np.sort(np.concatenate([block.nodes for block in blocks])[collinear])
        raise NoInverse(
            f"Columns {_listed(names[nodes])} are copies or linear combinations of each other, so nothing is "
            "left of one given the rest. Drop one of each such set, or use conditioning='neighbors'."
        )
    scanned = [Block.of(b.nodes, u, b.engine, mask) for b, u, mask in zip(blocks, units, masks, strict=True)]
    test, worth = replace(test, dof_used=dof_used), used - dof_used
    if adjustment is not None and test.guarded is not None:
        if test.separate:
            units, dof_used, _ = inverted([block.notes.units for block in blocks], adjustment.removed)
        traits = map(adjustment.traits, units, masks, (block.notes for block in blocks))
        scanned = [replace(block, notes=notes) for block, notes in zip(scanned, traits, strict=True)]
        cost = prepared.cost_of_given if exact else 1
        dof_used += adjustment.dof_used - adjustment.removed.shape[1] + (p - 2) * (cost - 1)
        test = replace(test, guarded=replace(test.guarded, dof_used=min(dof_used, n - 3)))
        worth = min(worth, (used - dof_used) / cost)
    search = InverseSearch(scanned, test, prepared.workers, marginal=None if exact else prepared.blocks)
    if settings.null == "auto" and p < EVEN_SCORES * n:
        search = replace(search, hub_null=_hub_null(scanned, worth - 2, prepared.workers, settings.seed))
    return replace(prepared, blocks=list(scanned), test=test), search
