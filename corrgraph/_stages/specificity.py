"""How far an edge stands out from what its ends share with all variables.

The strongest correlations of real data come from a few broad factors, which link thousands of variables.
Specificity discounts them in four steps.

1. Whiten: a principal component with eigenvalue l gets the weight 1 / (l + the mean eigenvalue).
2. Divide the whitened correlation by the root mean square of each end's with all variables, much as the
   context likelihood of relatedness (CLR) does with mutual information.
3. Lower it a little if its sign is the rarer one among the best edges. Genes that work together mostly
   rise together, while a broad factor gives edges of both signs.
4. Raise it as far as its ends have the same best partners, much as WGCNA's topological overlap does.

Only the leading components need a weight of their own. So an edge's specificity follows from its
correlation and a few numbers for each end, and no pair is scanned again. `benchmarks/biology.py` measures it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from corrgraph._base import Array, Floats, Indices, compiled
from corrgraph._memory import require_memory
from corrgraph._result.graph import Graph
from corrgraph._scan.blocks import Blocks, nodes_in
from corrgraph._scan.neighbours import kth_best
from corrgraph._scan.sparse import at_hand
from corrgraph._scan.tile import dot_products
from corrgraph._workers import ONE_THREAD, Workers, one_blas_thread

# Up to this many samples, decomposing their whole scatter matrix costs about as much as the iteration.
FEW_SAMPLES = 500
POWER_ITERATIONS = 2  # each is a pass over the data; broad factors stand so far out that two find them
N_COMPONENTS = 50  # on curated truths, these rank edges as well as all components do
# These three were chosen on the design sets of the benchmark, where values near them do about as well.
RARITY_POWER = 1 / 8  # a sign that is 250 times rarer than the other halves an edge
N_PARTNERS = 30  # of each end, that are compared; fewer favour operons, and more favour regulons
OVERLAP_GAIN = 2.0  # ends with just the same partners multiply their edge by e to this power
EDGES_TO_A_TASK = 250_000
DECIMALS = 6  # beyond these lies the rounding of sums, which the order of the variables would change


def _leading_loadings(blocks: Blocks, n_samples: int, workers: Workers) -> Floats:
    """The products of the unit vectors, in the blocks' order, with their leading principal components.

    A column's sum of squares is its eigenvalue of the correlation matrix, and the largest comes first.
    With many samples the components are approximate, by subspace iteration from a fixed start.
    """

    def each(work: Callable[..., Floats]) -> Any:
        tasks = [(block,) for block in blocks]
        return workers.map(lambda block: work(at_hand(block)), tasks, "Finding broad factors", local=True)

    if n_samples <= FEW_SAMPLES:
        axes = np.linalg.eigh(sum(each(lambda block: (units := block.load().units).T @ units)))[1]
        axes = axes[:, -N_COMPONENTS:]
    else:
        axes = np.random.default_rng(0).standard_normal((n_samples, N_COMPONENTS))
        for _ in range(POWER_ITERATIONS):
            axes = np.linalg.qr(sum(each(lambda block, own=axes: block.weighted_sums(block @ own))))[0]
    loadings = np.vstack(list(each(lambda block: block @ axes)))
    return loadings @ np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1]


@dataclass(frozen=True, eq=False)
class Whitening:
    """What specificity needs to know of each node."""

    discounted: Floats  # the product of two rows is what whitening takes from the two nodes' correlation
    scale: Floats  # the root of the whitened variance and of the typical whitened correlation
    blocks: Blocks
    workers: Workers

    @classmethod
    @one_blas_thread()
    def of(cls, blocks: Blocks, n_nodes: int, n_samples: int, workers: Workers) -> "Whitening":
        loadings = _leading_loadings(blocks, n_samples, workers)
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

        nodes, discounted, scale = nodes_in(blocks), np.zeros((n_nodes, count)), np.ones(n_nodes)
        discounted[nodes] = loadings * np.sqrt(1 - weights)
        scale[nodes] = np.sqrt(variance * np.sqrt(mean_square))
        return cls(discounted, scale, blocks, workers)

    def standardised(self, graph: Graph) -> Floats:
        """The first two steps, for each edge. It is negative where whitening reverses the sign."""
        # The loadings count a gap as the mean. Whitening is a small difference, so the product must too.
        units, n_nodes = None, len(self.scale)
        if graph.pairs.unshared is not None:
            require_memory(8 * n_nodes * graph.test.n_samples, "Measuring specificity where there are gaps")
            units = np.zeros((n_nodes, self.blocks[0].load().n_samples))
            for block in self.blocks:
                units[block.nodes] = block.load().units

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


def _sign_weights(graph: Graph, values: Floats) -> Floats:
    """The third step. The best edges are as many as there are linked variables."""
    negative = graph.pairs.correlation < 0
    n_others = max(len(graph) - int(np.count_nonzero(graph.degree)), 0)
    counts = 1 + np.bincount(negative[values >= np.partition(values, n_others)[n_others]], minlength=2)
    return np.where(negative, *(counts[::-1] / counts.max()) ** RARITY_POWER)


def _best_partners(graph: Graph, values: Floats) -> sparse.csr_array:
    """A row of length 1 for each node, with signed weights for its best partners and for itself.

    A partner weighs the square of its lead over the first one left out, so it does not matter how a tie for
    the last place is broken. The node itself weighs as much as its best partner.
    """
    pairs, n_nodes = graph.pairs, len(graph.names)
    left_out = np.maximum(kth_best(pairs.source, pairs.target, values, N_PARTNERS + 1, n_nodes)[0], 0)
    partners = sparse.csr_array((n_nodes, n_nodes))
    for own, other in ((pairs.source, pairs.target), (pairs.target, pairs.source)):
        best = np.flatnonzero(values > left_out[own])
        weights = np.sign(pairs.correlation[best]) * (values[best] - left_out[own[best]]) ** 2
        partners += sparse.csr_array((weights, (own[best], other[best])), partners.shape)
    partners += sparse.diags_array(abs(partners).max(axis=1).toarray().ravel())
    lengths = np.sqrt((partners**2).sum(axis=1))
    return sparse.csr_array(sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ partners)


@compiled
def _row_products(starts: Indices, columns: Indices, weights: Floats, first: Array, second: Array) -> Floats:
    """The products of pairs of rows of a square CSR matrix. Quickest where the pairs go by `first`."""
    products, row, held = np.zeros(len(first)), np.zeros(len(starts) - 1), -1
    for pair in range(len(first)):
        if first[pair] != held:
            for k in range(starts[max(held, 0)], starts[held + 1]):
                row[columns[k]] = 0
            held = first[pair]
            for k in range(starts[held], starts[held + 1]):
                row[columns[k]] = weights[k]
        total = 0.0
        for k in range(starts[second[pair]], starts[second[pair] + 1]):
            total += row[np.uint32(columns[np.uint64(k)])] * weights[np.uint64(k)]
        products[pair] = total
    return products


def specificity(graph: Graph, whitening: Whitening | None, n_effective_samples: float) -> Floats:
    """For each edge. There is no whitening where an edge is no product of two vectors, or they are gone."""
    if not len(graph):
        return np.zeros(0)
    values = whitening.standardised(graph) if whitening else _standardised_in(graph, n_effective_samples)
    values *= _sign_weights(graph, values.round(DECIMALS))
    pairs, partners = graph.pairs, _best_partners(graph, values)

    def raise_by_overlap(start: int) -> None:
        part = slice(start, start + EDGES_TO_A_TASK)
        ends = pairs.source[part], pairs.target[part]
        overlap = _row_products(partners.indptr, partners.indices, partners.data, *ends)
        values[part] *= np.exp(OVERLAP_GAIN * np.sign(pairs.correlation[part]) * overlap)

    workers = whitening.workers if whitening else ONE_THREAD
    workers.each(raise_by_overlap, range(0, len(graph), EDGES_TO_A_TASK), "Comparing partners")
    return values.round(DECIMALS, out=values)
