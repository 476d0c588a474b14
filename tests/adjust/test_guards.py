"""Each guard acts where its fault is, and nowhere else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenarios import draw, planted_pairs, score
from scipy import special, stats

from corrgraph import CorrelationScreen
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.lattice import Lattice, Runs
from corrgraph._scores.ranks import LONG, LONGEST_KEYED, normal_quantiles, normal_scores, ranks
from corrgraph._scores.units import standardise


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def named(X):
    return pd.DataFrame(X, [f"sample {k * 7919 % 1009}" for k in range(len(X))])


def test_the_reported_correlation_is_the_tested_one(rng):
    X = np.exp(planted_pairs(80, 200, 10, 0.9, rng))
    edges = CorrelationScreen().fit(X).edges()
    truth = np.corrcoef(special.ndtri((stats.rankdata(X, axis=0) - 0.375) / 80.25).T)
    assert len(edges) == 10
    np.testing.assert_allclose(edges["correlation"], truth[edges["source"], edges["target"]], atol=1e-9)


def test_a_named_method_is_never_significant_against_its_tested_sign(rng):
    steps = planted_pairs(300, 40, 20, -0.6, rng)
    prices = (steps + 1).cumsum(0)  # all rise together, while partners' steps go opposite ways
    assert CorrelationScreen(method="pearson").fit(prices).n_edges_ == 0
    edges = CorrelationScreen().fit(prices).edges()
    assert len(edges) == 20 and (edges["correlation"] < 0).all()


def test_sorting_samples_by_kind_loses_no_edges(rng):
    kinds = np.repeat(range(3), 30)
    X = rng.standard_normal((90, 600))
    X[:, :200] += 1.5 * rng.standard_normal((3, 200))[kinds]
    in_order, shuffled = (CorrelationScreen().fit(named(Z)) for Z in (X, rng.permutation(X)))
    assert in_order.n_edges_ >= 0.9 * shuffled.n_edges_ > 1000
    assert "sorted" in in_order.summary()["findings"]


def test_memory_is_removed_whatever_the_rows_are_called(rng):
    screen = CorrelationScreen().fit(named(planted_pairs(80, 1000, 20, 0.9, rng).cumsum(0)))
    assert score(screen.edges(), 20) == (20, 0)


@pytest.mark.parametrize("kind", ["a fiftieth lognormal", "row scale in a tenth", "a fiftieth random walks"])
def test_neither_seed_nor_order_of_columns_decides(kind, rng):
    X = pd.DataFrame(draw(kind, 80, 4000, 20, 0.8, rng)[0])
    first = CorrelationScreen().fit(X)
    second = CorrelationScreen(random_state=5).fit(X[rng.permutation(X.columns)])
    assert first.summary()["findings"] == second.summary()["findings"] != []
    np.testing.assert_allclose(first.edges()["pvalue"], second.edges()["pvalue"], rtol=1e-3)


def test_two_monotone_columns():
    rising = np.arange(30.0)
    assert CorrelationScreen().fit(np.column_stack([rising, rising**2])).nodes().shape[0] == 2


def test_diagnostics_and_an_audit_tell_the_nulls_apart(rng):
    X = rng.standard_normal((60, 400)).cumsum(0)
    guarded, published = (CorrelationScreen(null=null).fit(X) for null in ("auto", "gaussian"))
    table = guarded.diagnostics()
    assert table["found"].equals(table["statistic"] > table["limit"])
    assert "row order" in set(table.query("found")["guard"]) and published.diagnostics().empty
    assert guarded.audit(X, 4)["n_edges"].sum() <= 2 and published.audit(X, 2)["n_edges"].min() > 100


def test_an_audit_makes_no_links_of_its_own_in_prices(rng):
    returns = 0.01 * rng.standard_normal((400, 200)) * rng.lognormal(0, 0.4, (400, 1))
    screen = CorrelationScreen().fit(prices := np.exp(returns.cumsum(0)))
    assert "row scale" in screen.summary()["findings"] and screen.audit(prices, 10)["n_edges"].sum() <= 3


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    n=st.sampled_from([5, 40, LONG]),
    zeros=st.floats(0, 1),
    shift=st.sampled_from([0, 2]),
    seed=st.integers(0, 99),
)
def test_ranks_are_scipys(n, zeros, shift, seed):
    rng = np.random.default_rng(seed)
    values = (rng.poisson(3, (4, n)) - shift) * (rng.random((4, n)) > zeros) * 1.0
    np.testing.assert_allclose(ranks(values, None), stats.rankdata(values, axis=1) - (n + 1) / 2, atol=1e-9)
    dealt = normal_quantiles(n)[stats.rankdata(values[0], "ordinal").astype(int) - 1]
    shared = pd.Series(dealt).groupby(values[0]).transform("mean")
    units, tie_loss = normal_scores(values, None)
    np.testing.assert_allclose(units[0] * (1 - tie_loss[0]), shared, atol=1e-9)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    n=st.sampled_from([2, 127, 128, 700, LONGEST_KEYED, LONGEST_KEYED + 1]),
    outlier=st.sampled_from([0, 1e5, 1e12, 1e308, np.inf]),
    spacing=st.sampled_from([1, 1e-15, 1e-320]),
    seed=st.integers(0, 99),
)
def test_ranks_tell_apart_values_that_are_close_beside_their_range(n, outlier, spacing, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(3, size=(3, n)) + spacing * rng.standard_normal((3, n))
    values[0, 0], values[1, :2] = outlier, [outlier, -outlier]
    np.testing.assert_equal(ranks(values, None), stats.rankdata(values, axis=1) - (n + 1) / 2)


def test_the_lattice_is_burgs_whichever_lags_filter(rng):
    forward = backward = rng.standard_normal((3, 200)).cumsum(1)
    lattice, reflections = Lattice(forward, None, Runs(np.zeros(200, int))), np.zeros(3)
    for lag in range(1, 60):
        forward, backward = forward[:, 1:], backward[:, :-1]
        own = 2 * (forward * backward).sum(1) / (forward**2 + backward**2).sum(1)
        np.testing.assert_allclose(lattice.advance(lag, reflections), [own, [200 - lag] * 3], atol=1e-9)
        reflections = own * [1, 0, 1] * (lag in (1, 2, 12, 40))
        k = reflections[:, None]
        forward, backward = forward - k * backward, backward - k * forward


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(gaps=st.floats(0.01, 0.6), seed=st.integers(0, 99))
def test_residuals_around_gaps_are_those_of_least_squares(gaps, seed):
    rng = np.random.default_rng(seed)
    covariates = np.column_stack([rng.standard_normal((50, 2)), np.arange(50) < 2, np.arange(50) % 3 == 0])
    present = (rng.random((4, 50)) > gaps)[[0, 1, 0, 2, 3, 1]]
    present[3, :2] = False  # it cannot show the third covariate
    units = (values := rng.standard_normal((6, 50))) * present
    standardise(units, present)
    residualise(units, present, orthonormal_basis(covariates))
    for found, own, seen in zip(units, values, present, strict=True):
        design = np.column_stack([np.ones(50), covariates])[seen]
        rest = own[seen] - design @ np.linalg.lstsq(design, own[seen])[0]
        np.testing.assert_allclose(found[seen], rest / np.linalg.norm(rest), atol=1e-8)


@pytest.mark.parametrize("kind", ["random walks", "hidden replicates", "single cells"])
def test_the_guards_ignore_the_number_of_threads(monkeypatch, kind):
    monkeypatch.setattr("corrgraph._stages.prepare.TINY_WORK", 0)
    monkeypatch.setattr("corrgraph._scores.matrix.STRIP_VALUES", 1000)
    X, design = draw(kind, 120, 600, 30, 0.9, np.random.default_rng(0))
    whole = CorrelationScreen().fit(X, **design)
    monkeypatch.setattr("corrgraph._workers.PIECE_VALUES", 20_000)
    monkeypatch.setattr("corrgraph._scores.units.GRAM_WORK", 1e6)
    one, three = (CorrelationScreen(n_jobs=n_jobs).fit(X, **design) for n_jobs in (1, 3))
    pd.testing.assert_frame_equal(one.edges(), whole.edges(), rtol=1e-3)
    assert one.n_edges_ and one.edges().equals(three.edges())
    assert one.diagnostics().equals(three.diagnostics())
