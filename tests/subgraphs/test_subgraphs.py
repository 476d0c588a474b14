"""Copies of a shape are those that networkx finds, and as rare in noise as the theory says."""

import networkx as nx
import numpy as np
import pytest

from corrgraph import CorrelationScreen, SubgraphScreen, theory

SHAPES = {
    "triangle": 3,
    "clique": 4,
    "square": nx.cycle_graph(4),
    "path": nx.path_graph(4),
    "house": nx.house_graph(),
}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", SHAPES)
def test_the_graph_holds_the_edges_that_lie_in_a_copy(name, rng):
    X = rng.standard_normal((20, 36))
    whole = nx.Graph(np.argwhere(np.triu(np.abs(np.corrcoef(X.T)) >= 0.33, 1)).tolist())
    shape = nx.complete_graph(SHAPES[name]) if isinstance(SHAPES[name], int) else SHAPES[name]
    copies = set()
    for match in nx.isomorphism.GraphMatcher(whole, shape).subgraph_monomorphisms_iter():
        place = {role: node for node, role in match.items()}
        copies.add(frozenset(frozenset((place[a], place[b])) for a, b in shape.edges))
    screen = SubgraphScreen(SHAPES[name], threshold=0.33, null="gaussian").fit(X)
    assert copies and set(map(frozenset, screen.to_networkx().edges)) == frozenset().union(*copies)
    assert len(screen.subgraphs(10**6)) == len(copies)


def test_the_expected_number_of_triangles(rng):
    links = (np.abs(np.corrcoef(rng.standard_normal((300, 20)))) >= 0.55 for _ in range(150))
    counts = [np.trace(np.linalg.matrix_power(linked - np.eye(300), 3)) / 6 for linked in links]
    assert np.mean(counts) == pytest.approx(theory.expected_false_copies(0.55, 20, 300), rel=0.07)


def test_cliques_are_found_where_no_edge_is_significant(rng):
    X = rng.standard_normal((100, 3000))
    orthonormal = np.linalg.qr(np.column_stack([np.ones(100), rng.standard_normal((100, 6))]))[0][:, 1:] * 10
    X[:, :5] = np.sqrt(0.4) * orthonormal[:, 5:] + np.sqrt(0.6) * orthonormal[:, :5]  # exactly 0.4
    assert not CorrelationScreen().fit(X).n_edges_
    assert [sorted(members) for members in SubgraphScreen(5).fit(X).subgraphs()["members"]] == [
        [0, 1, 2, 3, 4]
    ]


def test_noise_beside_a_module_lies_in_no_copy(rng):
    def any_false():
        X = rng.standard_normal((40, 500))
        X[:, :100] += 2 * rng.standard_normal((40, 1))
        return SubgraphScreen().fit(X).degree_[100:].any()

    assert sum(any_false() for _ in range(12)) <= 3


@pytest.mark.parametrize(
    "shape", [2, 7, nx.path_graph(6), nx.Graph([(0, 1), (2, 3)]), "triangle", [1, 2, 3], [(1, 2, 3)]]
)
def test_other_shapes_are_refused(shape):
    with pytest.raises(ValueError, match="shape"):
        SubgraphScreen(shape).fit(np.eye(9))
