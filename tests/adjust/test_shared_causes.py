"""Depth, closure, hidden factors, related samples and subjects make no edges."""

import numpy as np
import pandas as pd
import pytest
from scenarios import draw, planted_pairs, score

from corrgraph import CorrelationScreen, PartialCorrelationScreen


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def reads(rng, n=100, p=400):
    rates = np.exp(0.6 * planted_pairs(n, p, 20, 0.9, rng) + rng.normal(5, 1, p))
    return rng.poisson(rates * rng.lognormal(0, 0.6, (n, 1))).astype(float)


def shares(counts):
    return counts / counts.sum(1, keepdims=True)


@pytest.mark.parametrize("scale", [np.asarray, np.log1p, lambda X: np.log2(X + 0.5)])
def test_depth_is_taken_out_of_counts_and_their_logs(scale, rng):
    X = scale(reads(rng))
    screen = CorrelationScreen().fit(X)
    assert score(screen.edges(), 20) == (20, 0) and "depth" in screen.summary()["findings"]
    assert CorrelationScreen(normalize=None).fit(X).n_edges_ > 5000


@pytest.mark.parametrize("scale", [np.asarray, lambda X: np.log2(1e6 * X + 1)])
def test_closure_is_taken_out_where_one_part_dominates(scale, rng):
    counts = reads(rng)
    counts[:, -1] = counts.sum(1) * rng.lognormal(0, 1.2, len(counts))
    screen = CorrelationScreen().fit(scale(shares(counts)))
    assert score(screen.edges(), 20) == (20, 0) and "composition" in screen.summary()["findings"]


LEFT_ALONE = {
    "ratings": lambda Z, rng: np.clip(np.round(3 + Z), 1, 5),
    "answers": lambda Z, rng: (Z > 0) * 1.0,
    "test scores": lambda Z, rng: np.round(100 + 10 * Z),
    "log CPM": lambda Z, rng: np.log2(1e6 * shares(reads(rng, len(Z), 3000)) + 1),
}


@pytest.mark.parametrize("kind", LEFT_ALONE)
def test_what_needs_no_normalising_is_left_alone(kind, rng):
    X = LEFT_ALONE[kind](rng.standard_normal((200, 40)) + rng.standard_normal((200, 1)), rng)
    default, untouched = (CorrelationScreen(normalize=normalize).fit(X) for normalize in ("auto", None))
    assert default.n_edges_ >= 20 and default.edges().equals(untouched.edges())


@pytest.mark.parametrize("asked", [2, "auto"])
def test_hidden_factors(asked, rng):
    X = planted_pairs(120, 500, 20, 0.8, rng) + rng.standard_normal((120, 2)) @ rng.normal(1, 0.5, (2, 500))
    assert "remove_factors=1" in str(CorrelationScreen().fit(X).summary())
    assert score(CorrelationScreen(remove_factors=asked).fit(X).edges(), 20) == (20, 0)


def test_related_samples_are_found_in_any_order(rng):
    X = rng.permutation(draw("interpolated rows", 200, 1000, 20, 0.95, rng)[0])
    true, false = score(CorrelationScreen().fit(X).edges(), 20)
    assert true >= 15 and false == 0
    assert score(CorrelationScreen(null="gaussian").fit(X).edges(), 20)[1] > 100


def test_an_edge_holds_for_the_population_of_subjects(rng):
    """Every subject has links of its own, and the first pair's is common to all."""
    subjects = [
        rng.standard_normal((150, 60)) + rng.standard_normal((150, 3)) @ rng.normal(0, 0.6, (3, 60))
        for _ in range(20)
    ]
    for table in subjects:
        table[:, 1] += table[:, 0]
    screen, groups = CorrelationScreen().fit(subjects), np.repeat(range(20), 150)
    assert score(screen.edges(), 1) == (1, 0)
    assert screen.edges().equals(CorrelationScreen().fit(np.vstack(subjects), groups=groups).edges())
    assert CorrelationScreen(null="gaussian").fit(np.vstack(subjects)).n_edges_ > 50
    assert score(PartialCorrelationScreen().fit(subjects).edges(), 1)[1] <= 1


def test_labels_that_differ_in_spelling_are_refused(rng):
    X = pd.DataFrame(rng.standard_normal((40, 9)), [f"TCGA-{k}" for k in range(40)])
    sheet = pd.Series(np.arange(40) // 2, [*X.index[:30], *X.index[30:].str.replace("-", ".")])
    for argument in ("groups", "covariates"):
        with pytest.raises(ValueError, match=r"TCGA\.30"):
            CorrelationScreen().fit(X, **{argument: sheet})


def test_a_correlation_matrix_is_not_data(rng):
    with pytest.raises(ValueError, match="correlation matrix"):
        CorrelationScreen().fit(np.corrcoef(rng.standard_normal((30, 50))))
