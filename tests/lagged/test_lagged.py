"""Arrows point from the driver, at the true lag, and echoes leave none."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from corrgraph import CorrelationScreen, LaggedCorrelationScreen, analysis, datasets, load


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def arrows(screen):
    return set(screen.edges()[["source", "target", "lag"]].itertuples(index=False, name=None))


def true_arrows(graph):
    lags = graph.tocoo()
    return set(zip(lags.row.tolist(), lags.col.tolist(), lags.data.tolist(), strict=True))


@pytest.mark.parametrize("motif", ["chain", "driver", "feedback"])
@pytest.mark.parametrize("skewed", [False, True])
def test_the_true_graph_is_found(motif, skewed):
    data, graph = datasets.make_lagged(800, motif=motif, skewed=skewed)
    found, truth = arrows(LaggedCorrelationScreen().fit(data)), true_arrows(graph)
    assert truth <= found and len(found - truth) <= 1


def test_own_conditioning_keeps_the_echoes():
    data, graph = datasets.make_lagged(3000, 8, max_lag=1, strength=0.45)
    own, parents = (LaggedCorrelationScreen(conditioning=c).fit(data) for c in ("own", "parents"))
    assert arrows(parents) == true_arrows(graph) and own.pair(0, 2)["edge"]


@pytest.mark.parametrize("make", [np.asarray, lambda Z: Z.cumsum(0), lambda Z: np.floor(np.exp(Z))])
def test_alpha_is_over_all_pairs_and_lags(make, rng):
    screen = LaggedCorrelationScreen(alpha=1 - np.exp(-5))  # five false arrows a fit
    assert sum(screen.fit(make(rng.standard_normal((150, 300)))).n_edges_ for _ in range(4)) <= 36
    assert screen.n_tests_ == 300 * 299 * 5


def test_no_lag_crosses_from_one_group_into_the_next(rng):
    X, groups = rng.standard_normal((1200, 6)), np.repeat(range(100), 12)
    X[3:, 1] += X[:-3, 0]
    (edge,) = LaggedCorrelationScreen().fit(X, groups=groups).edges().itertuples()
    assert (edge.source, edge.target, edge.lag, edge.n_samples) == (0, 1, 3, 900)


def test_durations_and_skipped_dates(rng):
    X = pd.DataFrame(rng.standard_normal((400, 6)), pd.date_range("2020", periods=400, freq="5min"))
    X[1] += X[0].shift(3).fillna(0)
    assert arrows(LaggedCorrelationScreen("15min").fit(X[rng.random(400) > 0.2])) == {(0, 1, 3)}
    assert not LaggedCorrelationScreen("10min").fit(X).n_edges_
    with pytest.raises(ValueError, match=r"uneven|grid"):
        LaggedCorrelationScreen().fit(X.set_axis(X.index + pd.to_timedelta(rng.random(400) * 200, "s")))
    with pytest.raises(ValueError, match="dates"):
        LaggedCorrelationScreen("15min").fit(X.to_numpy())


def test_leaders_offsets_and_alignment(rng):
    signal, delays = rng.standard_normal(310), [0, 2, 5, 2, 3]
    X = np.column_stack([signal[5 - d : 305 - d] for d in delays]) + 0.3 * rng.standard_normal((300, 5))
    screen = LaggedCorrelationScreen(min_lag=0, conditioning="own").fit(X)
    np.testing.assert_allclose(screen.offsets(), delays, atol=1e-6)
    assert (screen.leaders().index[0], screen.followers().index[0]) == (0, 2)
    assert screen.cross_correlation(2, 0)["correlation"].idxmax() == -5
    assert CorrelationScreen().fit(screen.align(X)).n_edges_ == 10


def test_a_plain_screen_of_series_points_here(rng):
    assert "max_lag" in str(CorrelationScreen().fit(rng.standard_normal((80, 30)).cumsum(0)).summary())


@pytest.mark.parametrize(("max_lag", "span"), [(1, "a lag of 1 row"), (3, "lags of 1 to 3 rows")])
def test_the_summary_names_the_lags(max_lag, span, rng):
    X = pd.DataFrame(rng.normal(size=(60, 4)), pd.date_range("2020", periods=60, freq="15min"))
    assert f"at {span} of 15 minutes each" in LaggedCorrelationScreen(max_lag).fit(X).summary().lines[-1]


def test_a_lead_stays_beside_a_stronger_link_at_the_same_time(rng, tmp_path):
    X = rng.standard_normal((1200, 5))
    X[2:, 3] += X[2:, 1] - 0.7 * X[:-2, 1]
    fitted = LaggedCorrelationScreen(min_lag=0, conditioning="own", alpha=0.001).fit(X)
    fitted.save(tmp_path / "screen")
    for screen in (fitted, load(tmp_path / "screen")):
        assert arrows(screen) == {(1, 3, 0), (1, 3, 2)} and screen.degree_.tolist() == [0, 2, 0, 2, 0]
        same_time, lead = screen.edges()["correlation"]
        assert same_time > -lead > 0.2 and (screen.pair(1, 3)["lag"], screen.pair(3, 1)["lag"]) == (2, 0)
        assert screen.leaders().index.tolist() == [1] and screen.offsets().abs().max() == 0
        # A matrix or a graph has one arc to an ordered pair, and adds nothing up.
        assert dict(screen.to_sparse().todok()) == {(1, 3): lead, (3, 1): same_time}
        assert analysis.weighted_adjacency(screen)[1][1, 3] == same_time
        screen.write(tmp_path / "graph.gexf")
        for graph in (screen.to_networkx(), nx.read_gexf(tmp_path / "graph.gexf", node_type=int)):
            assert sorted(graph.edges(data="lag")) == [(1, 3, 2), (3, 1, 0)]
            assert graph.edges[1, 3]["correlation_at_lag_0"] == pytest.approx(same_time)
        assert screen.adjusted(X).shape == X.shape


@pytest.mark.parametrize(("step", "lag"), [("B", "2 trading days"), ("MS", "2 months"), ("h", "2 hours")])
def test_lags_are_worded_in_time(step, lag, rng):
    X = pd.DataFrame(rng.normal(size=(100, 4)), pd.date_range("2020", periods=100, freq=step))
    X[1] += 2 * X[0].shift(2, fill_value=0)
    assert f"0 leads 1 by {lag}," in LaggedCorrelationScreen().fit(X).answer().headline


def test_a_pruned_pair_at_lag_0_has_one_reason_in_either_order():
    X = np.random.default_rng(0).normal(size=(300, 6))
    X[:, 1] += X[:, 0]
    screen = LaggedCorrelationScreen(min_lag=0).fit(X).prune(threshold=0.9)
    assert screen.pair(0, 1)["reason"] == screen.pair(1, 0)["reason"] == "It was pruned from the graph."


def test_lags_that_pair_no_rows_are_passed_over(rng):
    X = rng.normal(size=(100, 6))
    X[1:, 1] += 2 * X[:-1, 0]
    screen = LaggedCorrelationScreen().fit(X.repeat(5, axis=0))  # the repeats are idle, and are left out
    assert arrows(screen) == {(0, 1, 5)}
    assert not screen.pair(2, 3)["edge"]
