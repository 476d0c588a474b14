"""A result says how large an effect is, and why a pair is no edge."""

import networkx as nx
import numpy as np
import pytest
from scenarios import planted_pairs, score
from scipy import stats

from corrgraph import CorrelationScreen, datasets


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_intervals_allow_for_selection(rng):
    """So few pairs pass that nearly all are overestimates."""
    edges = CorrelationScreen().fit(planted_pairs(60, 6000, 3000, 0.5, rng)).edges(confidence=0.9)
    assert len(edges) > 40 and edges["correlation"].min() > 0.6
    assert ((edges["lower"] <= 0.5) & (edges["upper"] >= 0.5)).mean() >= 0.85


def test_min_correlation_is_a_test_and_no_filter(rng):
    at_the_bound, beyond = (planted_pairs(300, 400, 200, size, rng) for size in (0.5, 0.8))
    screen = CorrelationScreen(min_correlation=0.5)
    assert screen.fit(at_the_bound).n_edges_ == 0
    assert score(screen.fit(beyond).edges(), 200) == (200, 0)


def test_any_pair_has_scipys_figures(rng):
    X = planted_pairs(50, 100, 1, 0.9, rng)
    screen = CorrelationScreen().fit(X)
    for ends, linked in {(1, 0): True, (4, 9): False}.items():
        answer, truth = screen.pair(*ends), stats.pearsonr(*X[:, ends].T)
        assert [answer["correlation"], answer["pvalue"]] == pytest.approx(list(truth), rel=1e-6, abs=0)
        assert answer["edge"] == linked != bool(answer["reason"])


def test_an_unknown_name_suggests_near_ones():
    with pytest.raises(KeyError, match="Did you mean 'CDK1'"):
        CorrelationScreen().fit(datasets.load_myoblasts()).neighbors("cdk1")


def test_representatives_are_a_maximal_independent_set(rng):
    X = rng.standard_normal((80, 120)) + np.repeat(rng.standard_normal((80, 12)), 10, axis=1)
    screen = CorrelationScreen(keep="representatives").fit(X)
    graph, kept = screen.to_networkx(), screen.get_support(indices=True).tolist()
    assert not graph.subgraph(kept).edges and nx.is_dominating_set(graph, kept) and len(kept) < 80


def test_a_cap_on_edges_is_reported_under_fdr(rng):
    X = planted_pairs(60, 300, 40, 0.8, rng)
    whole = CorrelationScreen(control="fdr").fit(X)
    capped = CorrelationScreen(control="fdr", max_edges=whole.n_edges_ - 1).fit(X)
    assert capped.n_edges_ == whole.n_edges_ - 1 and "max_edges" in str(capped.summary())
    assert "min_degree only says" in str(CorrelationScreen(control="fdr", min_degree=3).fit(X).summary())


def test_hub_pvalues_have_no_shelf(rng):
    X = rng.standard_normal((60, 1500))
    X[:, :300] += np.linspace(0.5, 3, 300) * rng.standard_normal((60, 1))
    significance = CorrelationScreen().fit(X).hub_significance([5])[5]
    strong = significance[significance > 2]
    assert len(strong) > 200 and np.histogram(strong, np.arange(2, 60, 0.25))[0].max() < 0.1 * len(strong)
