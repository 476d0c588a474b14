"""How far an edge stands out from what its ends share with all variables.

The strongest correlations of real data come from a few broad factors, which link thousands of variables.
Specificity discounts them in three steps.

1. Whiten: a principal component with eigenvalue l gets the weight 1 / (l + the mean eigenvalue).
2. Divide the whitened correlation by the root mean square of each end's with all variables, much as the
   context likelihood of relatedness (CLR) does with mutual information.
3. Lower it a little where an end has several other close partners.

Only the leading components need a weight of their own. So an edge's specificity follows from its
correlation and a few numbers for each end, and no pair is scanned again. `benchmarks/biology.py` measures it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corrgraph._base import Floats
from corrgraph._memory import require_memory
from corrgraph._result.graph import Graph
from corrgraph._scan import Loadable, Workers, one_blas_thread
from corrgraph._scan.components import leading_loadings
from corrgraph._scan.neighbours import kth_best
from corrgraph._scan.products import dot_products

N_COMPONENTS = 50  # on curated truths, these rank edges as well as all components do
# A node is crowded as far as its fifth best edge stands out by more than noise would. Discounting by this
# power of that finds more of the pairs in operons, and a higher one finds fewer of those in regulons.
RIVALS, NOISE, CROWDING = 5, 3.0, 1 / 8
EDGES_TO_A_TASK = 1_000_000
DECIMALS = 6  # beyond these lies the rounding of sums, which the order of the variables would change


@dataclass(frozen=True, eq=False)
class Whitening:
    """What specificity needs to know of each node."""

    discounted: Floats  # the product of two rows is what whitening takes from the two nodes' correlation
    scale: Floats  # the root of the whitened variance and of the typical whitened correlation
    blocks: Sequence[Loadable]
    workers: Workers

    @classmethod
    @one_blas_thread()
    def of(cls, blocks: Sequence[Loadable], n_nodes: int, n_samples: int, workers: Workers) -> "Whitening":
        loadings = leading_loadings(blocks, N_COMPONENTS, n_samples, workers)
        (p, count), eigenvalues = loadings.shape, (loadings**2).sum(0)
        ridge = p / min(n_samples, p)  # the mean eigenvalue
        n_other = min(n_samples, p) - count  # the other components, which weigh 1 as if they were equal
        other = max(p - eigenvalues.sum(), 0) / n_other if n_other > 0 else 0
        weights = np.minimum((other + ridge) / (eigenvalues + ridge), 1)

        # Each whitened vector has a part along the components, and a rest that is taken to point anywhere.
        along, rest = loadings * np.sqrt(weights), np.maximum(1 - (loadings**2).sum(1), 0)
        variance = (along**2).sum(1) + rest
        along, rest = along / np.sqrt(variance)[:, None], rest / variance
        mean_square = (along @ (along.T @ along) * along).sum(1) / p
        mean_square += rest * rest.mean() / max(n_samples - count, 1)

        nodes = np.concatenate([block.nodes for block in blocks])
        discounted, scale = np.zeros((n_nodes, count)), np.ones(n_nodes)
        discounted[nodes] = loadings * np.sqrt(1 - weights)
        scale[nodes] = np.sqrt(variance * np.sqrt(mean_square))
        return cls(discounted, scale, blocks, workers)

    def _units(self) -> Floats:
        """The unit vectors by node."""
        shape = len(self.scale), self.blocks[0].load().n_samples
        require_memory(8 * shape[0] * shape[1], "Measuring specificity where there are gaps")
        units = np.zeros(shape)
        for block in self.blocks:
            units[block.nodes] = block.load().units
        return units

    def standardised(self, graph: Graph) -> Floats:
        """The first two steps, for each edge. It is negative where whitening reverses the sign."""
        # The loadings count a gap as the mean. Whitening is a small difference, so the product must too.
        units = None if graph.pairs.unshared is None else self._units()

        def among(start: int) -> Floats:
            pairs = graph.pairs.take(slice(start, start + EDGES_TO_A_TASK))
            source, target = pairs.source, pairs.target
            product = pairs.correlation if units is None else dot_products(units, units, source, target)
            whitened = product - dot_products(self.discounted, self.discounted, source, target)
            whitened *= np.sign(pairs.correlation)
            return whitened / (self.scale[source] * self.scale[target])

        starts = range(0, len(graph), EDGES_TO_A_TASK)
        return np.concatenate(self.workers.each(among, starts, "Measuring specificity"))


def _standardised_in(graph: Graph, n_effective_samples: float) -> Floats:
    """The second step without the first, from the edges alone. A pair that is no edge counts as noise."""
    sizes, n_partners = np.abs(graph.pairs.correlation), max(len(graph.names) - 1, 1)
    noise = np.maximum(n_partners - graph.degree, 0) / n_effective_samples
    scale = ((graph.over_ends(sizes**2) + noise) / n_partners) ** 0.25
    return sizes / (scale[graph.pairs.source] * scale[graph.pairs.target])


def specificity(graph: Graph, whitening: Whitening | None, n_effective_samples: float) -> Floats:
    """For each edge. There is no whitening where an edge is no product of two vectors, or they are gone."""
    values = whitening.standardised(graph) if whitening else _standardised_in(graph, n_effective_samples)
    source, target = graph.pairs.source, graph.pairs.target
    discount = (
        np.maximum(kth_best(source, target, values, RIVALS, len(graph.names))[0] / NOISE, 1) ** -CROWDING
    )
    values *= discount[source] * discount[target]
    return values.round(DECIMALS)
