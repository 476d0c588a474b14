"""Small connected graphs, and the chance that independent Gaussian variables form one."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, combinations, permutations
from numbers import Integral
from typing import Any

import numpy as np
from scipy import interpolate, special

from corrgraph._base import Floats, Mask
from corrgraph._tail import tail_threshold

CLIQUES, MOST_NODES = range(3, 7), 5
DRAWS = 2048
# Log p-values of one edge, to interpolate between.
LEVELS = np.array([-90, -60, -40, -25, -16, -11, -8, -6, -4, -2.5, -1.5, -0.7, 0])
WORDING = "the size of a clique, 3 to 6, or a connected, undirected graph of 3 to 5 nodes"


@dataclass(frozen=True)
class Shape:
    """Nodes are numbered so that each but the first has an edge to an earlier one."""

    size: int
    edges: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, shape: Any) -> "Shape":
        """From a clique's size, a networkx graph or a list of edges."""
        if isinstance(shape, Integral) and shape in CLIQUES:
            return cls(int(shape), tuple(combinations(range(int(shape)), 2)))
        links, nodes = [], set()
        if hasattr(shape, "is_directed") and not shape.is_directed():
            links, nodes = list(shape.edges()), set(shape)
        elif isinstance(shape, list) and all(np.iterable(edge) and len([*edge]) == 2 for edge in shape):
            links, nodes = list(map(tuple, shape)), set(chain(*shape))
        order = list(links[0]) if links else []
        arcs = [arc for link in links for arc in (link, link[::-1])]
        while reached := [b for a, b in arcs if a in order and b not in order]:
            order.append(max(reached, key=reached.count))
        if not 3 <= len(order) == len(nodes) <= MOST_NODES or any(a == b for a, b in links):
            raise ValueError(f"shape must be {WORDING}; got {shape!r}.")
        places = [(order.index(a), order.index(b)) for a, b in links]
        return cls(len(order), tuple(sorted({(min(link), max(link)) for link in places})))

    @cached_property
    def adjacency(self) -> Mask:
        linked = np.zeros((self.size, self.size), bool)
        linked[tuple(np.transpose(self.edges))] = True
        return linked | linked.T

    @cached_property
    def symmetries(self) -> list[tuple[int, ...]]:
        orders = permutations(range(self.size))
        return [order for order in orders if (self.adjacency[np.ix_(order, order)] == self.adjacency).all()]

    @property
    def is_clique(self) -> bool:
        return len(self.edges) == self.size * (self.size - 1) // 2

    @property
    def name(self) -> str:
        if not self.is_clique:
            return f"shape of {self.size} nodes and {len(self.edges)} edges"
        return "triangle" if self.size == 3 else f"clique of {self.size}"

    def log_copies(self, log_levels: Floats, n_samples: float, n_variables: Any) -> Floats:
        """Log of the expected number of copies among independent variables, with edges at these levels."""
        ways = special.gammaln(n_variables + 1) - special.gammaln(np.maximum(n_variables - self.size + 1, 0))
        excess = _excess(self, round(float(n_samples), 1))(np.maximum(log_levels, LEVELS[0]))
        return ways - np.log(len(self.symmetries)) + len(self.edges) * log_levels + excess


def _log_chance(shape: Shape, threshold: float, n_samples: float, uniforms: Floats) -> float:
    """Place the variables on the sphere in turn, by their partial correlations with the earlier ones.

    Those are independent, so one that must make an edge is drawn from its tails and weighted by their chance.
    """
    factor, log_weights = np.zeros((shape.size, shape.size, DRAWS)), np.zeros(DRAWS)
    factor[0, 0], draws = 1, iter(uniforms)
    for j in range(1, shape.size):
        left = np.ones(DRAWS)
        for m in range(j):
            a, u, low, high = max(n_samples - m - 2, 0.1) / 2, next(draws), 0.5, 0.5
            if shape.adjacency[j, m]:
                known, reach = (factor[j, :m] * factor[m, :m]).sum(0), np.maximum(left * factor[m, m], 1e-300)
                bars = ((threshold + sign * known) / reach for sign in (1, -1))
                low, high = (special.betainc(a, a, np.clip((1 - bar) / 2, 0, 1)) for bar in bars)
                log_weights += np.log(np.maximum(low + high, 1e-300))
            mass = u * (low + high)
            sign, tail = np.where(mass < low, -1, 1), np.where(mass < low, mass, mass - low)
            partial = sign * (1 - 2 * special.betaincinv(a, a, tail))
            factor[j, m], left = left * partial, left * np.sqrt(1 - partial**2)
        factor[j, j] = left
    return float(special.logsumexp(log_weights) - np.log(DRAWS))


@lru_cache(maxsize=64)
def _excess(shape: Shape, n_samples: float) -> interpolate.PchipInterpolator:
    """Log of the chance of a copy over that of as many independent edges. Those of a tree are independent."""
    excess = np.zeros(len(LEVELS))
    if len(shape.edges) >= shape.size:
        from scipy.stats import qmc

        uniforms = qmc.Sobol(shape.size * (shape.size - 1) // 2, seed=0).random(DRAWS).T
        thresholds = np.minimum(tail_threshold(LEVELS[:-1], n_samples), 1 - 1e-12)
        chances = [_log_chance(shape, threshold, n_samples, uniforms) for threshold in thresholds]
        # No copy is likelier than its spanning tree.
        excess[:-1] = np.minimum(chances, (shape.size - 1) * LEVELS[:-1]) - len(shape.edges) * LEVELS[:-1]
    return interpolate.PchipInterpolator(LEVELS, excess)
