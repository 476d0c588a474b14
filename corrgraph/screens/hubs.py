"""Hub p-values: each variable's k-th most significant link, against the hub null."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from corrgraph._base import Array
from corrgraph.scan import Block, Loadable
from corrgraph.screens.prepare import Prepared
from corrgraph.screens.search import Search
from corrgraph.screens.settings import Settings
from corrgraph.significance.hubs import CERTAIN, DecoyHubNull, HubNull, PublishedHubNull
from corrgraph.significance.multiplicity import log_chance_of_any
from corrgraph.significance.pairs import PairTest
from corrgraph.significance.sides import IndependentSide, SummedHubNull


@dataclass(frozen=True, eq=False)
class GuardedView:
    """A block with its guarded scores in the place of the reported ones."""

    source: Loadable

    @property
    def nodes(self) -> Array:
        return self.source.nodes

    def load(self) -> Block:
        block = self.source.load()
        if block.notes is None or block.notes.units is block.units:
            return block
        return Block.of(block.nodes, block.notes.units.astype(float), block.engine, block.present)


def decoy_null(
    prepared: Prepared, blocks: Sequence[Loadable], n_candidates: int, n_neighbours: int, seed: int
) -> HubNull:
    """The null for hubs whose neighbours lie in `blocks`.

    An edge must pass the guarded test, so a decoy's neighbours in the guarded scores bound its degree.
    """
    test = PairTest(prepared.test.n_samples, prepared.test.tested_dof_used)
    blocks = [GuardedView(block) for block in blocks] if prepared.test.separate else blocks
    return DecoyHubNull(blocks, test, prepared.removed, n_candidates, n_neighbours, prepared.workers, seed)


@dataclass(eq=False)
class HubTest:
    """Keeps a fit's scores, to answer for any degree without the data."""

    search: Search
    n_nodes: int
    n_usable: int
    null: HubNull
    _known: dict[int, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, prepared: Prepared, search: Search, settings: Settings) -> "HubTest":
        """The test for hubs among one set of variables, or between two."""
        if search.others is not None:
            return _HubsBetweenSets.between(prepared, search, settings)
        p = prepared.n_usable
        null: HubNull = PublishedHubNull(max(p, 2))
        if settings.null == "auto":
            null = decoy_null(prepared, search.blocks, p, p - 1, settings.seed)
        return cls(search, prepared.n_variables, p, null)

    def _null(self, degree: int) -> HubNull:
        # For one edge, the published rate is a bound under any dependence.
        return self.null if 1 < degree < self.n_usable else PublishedHubNull(max(self.n_usable, degree + 1))

    def log_level(self, degree: int, log_rate: float) -> float:
        """The level of the edge test at which false hubs of this degree have this rate."""
        return self._null(degree).log_level(degree, log_rate)

    def log_pvalues(self, degrees: Sequence[int]) -> Array:
        """Log family-wise p-values, nodes by degrees."""
        if new := [k for k in degrees if k not in self._known and k < self.n_usable]:
            # Links weaker than this leave a p-value of 1, so the scan need not find them.
            level = max(self.log_level(k, CERTAIN) for k in new)
            closeness = self.search.best_links(max(new), self.n_nodes, level)
            for k in new:
                levels = np.minimum(-closeness[:, k - 1], 0)
                self._known[k] = np.where(levels < 0, log_chance_of_any(self._null(k).log_rate(k, levels)), 0)
        return np.column_stack([self._known.get(k, np.zeros(self.n_nodes)) for k in degrees])


@dataclass(eq=False)
class _HubsBetweenSets(HubTest):
    """Hubs of either set, whose neighbours all lie in the other. `n_usable` is one more than the larger."""

    @classmethod
    def between(cls, prepared: Prepared, search: Search, settings: Settings) -> HubTest:
        sets = [search.blocks, search.others or []]
        p, q = (sum(len(block.nodes) for block in blocks) for blocks in sets)
        sides: list[tuple[int, HubNull]] = [
            (neighbours, decoy_null(prepared, blocks, count, neighbours, settings.seed))
            if settings.null == "auto"
            else (neighbours, IndependentSide(count, neighbours))
            for blocks, count, neighbours in [(sets[0], q, p), (sets[1], p, q)]
            if count
        ]
        return cls(search, prepared.n_variables, max(p, q) + 1, SummedHubNull(sides, search.n_tests))

    def _null(self, degree: int) -> HubNull:
        return self.null
