"""Finding copies of a shape in a graph, by backtracking that stops as soon as it has enough.

Edges are known by their rank, from the most significant. A limit on the rank is a stricter graph.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from corrgraph._base import Indices, Mask, compiled
from corrgraph._shapes import Shape

ABSENT = np.iinfo(np.int32).max
# An edge to the first node is looked up at once, and any other by a bisection this many times as dear.
BISECTION = 30


class Adjacency(NamedTuple):
    """Each node's neighbours and the ranks of those edges: in order of rank, and again in order of node."""

    starts: Indices
    neighbours: Indices
    ranks: Indices
    sorted_neighbours: Indices
    sorted_ranks: Indices


class Plans(NamedTuple):
    """Orders in which to place a shape's nodes, one for each unlike way to start."""

    orders: Indices  # plans by places: the shape's node
    linked: Mask  # plans by places by places
    twins: Indices  # plans by places: an earlier place that is interchangeable with it, or -1
    n_fixed: int  # the places that are given at the start


def adjacency(source: Indices, target: Indices, n_nodes: int) -> Adjacency:
    """Build the lists of neighbours. The edges must be sorted by rank, the strongest first."""
    ends, ranks = np.column_stack([source, target]), np.arange(len(source), dtype=np.int32).repeat(2)
    by_rank = sparse.csr_array((ends[:, ::-1].ravel(), (ends.ravel(), ranks)), (n_nodes, len(source)))
    by_node = sparse.csr_array((by_rank.indices, by_rank.data, by_rank.indptr), (n_nodes, n_nodes)).tocsc()
    return Adjacency(by_rank.indptr, by_rank.data, by_rank.indices, by_node.indices, by_node.data)


def plans(shape: Shape, n_fixed: int) -> Plans:
    """The orders in which to match a shape's nodes, starting from one given node or from a given edge."""
    linked, nodes = shape.adjacency, range(shape.size)
    starts = [(a,) for a in nodes] if n_fixed == 1 else [(a, b) for a in nodes for b in nodes if linked[a, b]]
    unlike = {min(tuple(symmetry[a] for a in start) for symmetry in shape.symmetries) for start in starts}
    orders = [list(start) for start in sorted(unlike)]
    twins = np.full((len(orders), shape.size), -1)
    for order, own in zip(orders, twins, strict=True):
        while len(order) < shape.size:
            order.append(max((a for a in nodes if a not in order), key=lambda a: linked[a, order].sum()))
            for place, earlier in enumerate(order[n_fixed:-1], n_fixed):
                if not np.delete(linked[earlier] ^ linked[order[-1]], [earlier, order[-1]]).any():
                    own[len(order) - 1] = place
    in_order = np.array([linked[np.ix_(order, order)] for order in orders])
    return Plans(np.array(orders), in_order, twins, n_fixed)


@compiled
def _rank_between(graph: Adjacency, node: int, other: int) -> int:
    """By bisection. A slice would cost more here, in counting references, than the search itself."""
    low, high = graph.starts[node], graph.starts[node + 1]
    while low < high:
        middle = (low + high) // 2
        if graph.sorted_neighbours[middle] == other:
            return graph.sorted_ranks[middle]
        low, high = (middle + 1, high) if graph.sorted_neighbours[middle] < other else (low, middle)
    return ABSENT


@compiled
def _complete(
    graph: Adjacency, ways: Plans, first: Indices, marks: Indices, state: Indices, limit: int, out: Indices
) -> int:
    """Fill `out` with copies through the fixed nodes in `state[0]`, and return their number.

    `first` lists the first node's neighbours, and `marks` has the ranks of those edges by node.
    """
    found, size, placed, via, cursor = 0, ways.orders.shape[1], state[0], state[1], state[2]
    for plan in range(len(ways.orders)):
        linked, depth, fresh = ways.linked, ways.n_fixed, True
        while depth >= ways.n_fixed:
            if fresh:  # go through the shortest list of neighbours that this place must be in
                shortest, cursor[depth], fresh = ABSENT, 0, False
                for place in range(depth):
                    if place == 0:
                        length = len(first) * BISECTION
                    else:
                        length = graph.starts[placed[place] + 1] - graph.starts[placed[place]]
                    if linked[plan, depth, place] and length < shortest:
                        shortest, via[depth] = length, place
            node, at = -1, cursor[depth]
            if via[depth] == 0:
                node = first[at] if at < len(first) and marks[first[at]] <= limit else -1
            elif (at := graph.starts[placed[via[depth]]] + at) < graph.starts[placed[via[depth]] + 1]:
                node = graph.neighbours[at] if graph.ranks[at] <= limit else -1
            if node < 0:
                depth -= 1
                continue
            cursor[depth] += 1
            placed[depth], twin = node, ways.twins[plan, depth]
            fits = twin < 0 or node > placed[twin]
            for place in range(depth):  # it must be new, and have its edges to the earlier places
                fits = fits and placed[place] != node
                if fits and place != via[depth] and linked[plan, depth, place]:
                    fits = (marks[node] if place == 0 else _rank_between(graph, placed[place], node)) <= limit
            if not fits:
                continue
            if depth < size - 1:
                depth, fresh = depth + 1, True
                continue
            for place in range(size):
                out[found, ways.orders[plan, place]] = placed[place]
            found += 1
            if found == len(out):
                return found
    return found


@compiled
def _room(graph: Adjacency, ways: Plans, n_copies: int) -> tuple[Indices, Indices, Indices]:
    size, marks = ways.orders.shape[1], np.full(len(graph.starts), ABSENT, np.int32)
    return marks, np.zeros((3, size), np.int64), np.empty((n_copies, size), np.int64)


@compiled
def _mark(graph: Adjacency, node: int, marks: Indices) -> Indices:
    """Note the node's edges in `marks`, and return its neighbours."""
    own = slice(graph.starts[node], graph.starts[node + 1])
    marks[graph.neighbours[own]] = graph.ranks[own]
    return graph.neighbours[own]


@compiled
def mark_edges_in_copies(graph: Adjacency, ways: Plans, nodes: Indices, inside: Mask) -> None:
    """Set `inside`, by rank, for each edge from these nodes to a higher one that lies in a copy."""
    marks, state, out = _room(graph, ways, 1)
    for node in nodes:
        first = _mark(graph, node, marks)
        for other in first[first > node]:
            state[0, 0], state[0, 1] = node, other
            inside[marks[other]] = _complete(graph, ways, first, marks, state, len(inside), out) > 0
        marks[first] = ABSENT


@compiled
def weakest_ranks(graph: Adjacency, ways: Plans, nodes: Indices, n_edges: int) -> Indices:
    """For each node, the rank of the last edge of its best copy, or `n_edges` where it lies in none."""
    marks, state, out = _room(graph, ways, 1)
    ranks = np.empty(len(nodes), np.int64)
    for k, node in enumerate(nodes):
        first, low, high = _mark(graph, node, marks), -1, n_edges
        while len(first) and high - low > 1:
            state[0, 0], middle = node, (low + high) // 2
            if _complete(graph, ways, first, marks, state, middle, out):
                high = middle
            else:
                low = middle
        marks[first], ranks[k] = ABSENT, high
    return ranks


@compiled
def completing(graph: Adjacency, ways: Plans, starts: Indices, neighbours: Indices, limit: int) -> Mask:
    """Which of some further nodes, with these lists of neighbours, would lie in a copy."""
    marks, state, out = _room(graph, ways, 1)
    completes = np.zeros(len(starts) - 1, np.bool_)
    for k in range(len(completes)):
        first, state[0, 0] = neighbours[starts[k] : starts[k + 1]], -1
        marks[first] = -1
        completes[k] = _complete(graph, ways, first, marks, state, limit, out) > 0
        marks[first] = ABSENT
    return completes


@compiled
def strongest_copies(
    graph: Adjacency, ways: Plans, source: Indices, target: Indices, most: int
) -> tuple[Indices, Indices]:
    """Add the edges in turn, and list the copies that each completes, with its rank. Some may recur."""
    marks, state, out = _room(graph, ways, most)
    count, ranks = 0, np.empty(most, np.int64)
    for rank in range(len(source)):
        first = _mark(graph, source[rank], marks)
        state[0, 0], state[0, 1] = source[rank], target[rank]
        found = _complete(graph, ways, first, marks, state, rank, out[count:])
        marks[first], ranks[count : count + found] = ABSENT, rank
        if (count := count + found) == most:
            break
    return out[:count], ranks[:count]
