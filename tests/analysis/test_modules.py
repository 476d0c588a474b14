"""Signed modules, membership, traits, preservation and stability, and directed graphs."""

import anndata
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from planted import modular
from scipy import stats
from sklearn import config_context
from sklearn.pipeline import make_pipeline

from corrgraph import CorrelationScreen, LaggedCorrelationScreen, analysis, plot

LABELS = np.repeat([0, 1, -1], 20)


@pytest.fixture
def rng():
    return np.random.default_rng(2)


@pytest.fixture
def X(rng):
    return modular(100, [0.7, 0.7, 0], rng, 20)


def test_signed_modules_part_opposites_and_small_ones_go(X):
    X[:, 12:20] *= -1
    screen = CorrelationScreen(alpha=1e-4).fit(X)
    assert analysis.communities(screen)[:20].nunique() == 1
    labels = analysis.communities(screen, signed=True, min_size=10)
    assert labels.tolist() == np.repeat([1, -1, 0, -1], [12, 8, 20, 20]).tolist()
    assert analysis.communities(screen.to_networkx(), signed=True, min_size=10).equals(labels)


@pytest.mark.parametrize("strength", [0.4, 0.7])
def test_a_uniform_module_is_one_piece(strength, rng):
    labels = analysis.communities(CorrelationScreen().fit(modular(100, [strength], rng, 300)))
    assert labels.max() == 0


def test_a_small_lone_module_is_seldom_cut(rng):
    kinds = [(8, 0.7), (8, 0.6), (30, 0.7), (30, 0.5)] * 6
    screens = (CorrelationScreen(null="gaussian").fit(modular(70, [r], rng, size)) for size, r in kinds)
    assert sum(analysis.communities(screen).max() > 0 for screen in screens) <= 4


def test_modules_under_a_broad_factor_stay_apart(rng):
    X = modular(1000, [0.12] * 3, rng, 40) + 0.9 * rng.normal(size=(1000, 1))
    labels = analysis.communities(CorrelationScreen().fit(X)).to_numpy().reshape(3, 40)
    assert sorted(labels[:, 0]) == [0, 1, 2] and (labels == labels[:, :1]).all()


def test_the_order_of_the_columns_has_no_say(rng):
    X = pd.DataFrame(rng.normal(size=(60, 5)) @ rng.normal(size=(5, 150)) + rng.normal(size=(60, 150)))
    first, second = (analysis.communities(CorrelationScreen().fit(own)) for own in (X, X.iloc[:, ::-1]))
    assert first.max() > 1 and (first.groupby(second).nunique() == 1).all()
    assert first.nunique() == second.nunique()


def test_direction_counts_for_centrality_and_not_for_communities(rng):
    X = rng.normal(size=(400, 10))
    X[1:, :4] += X[:-1, [4]]
    X[2:, 6:] += X[:-2, [5]]
    screen = LaggedCorrelationScreen(alpha=1e-4).fit(X)
    graph, table = screen.to_networkx(), analysis.centrality(screen)
    labels = analysis.communities(screen)
    assert labels[:5].nunique() == labels[5:].nunique() == 1 and labels[0] != labels[9]
    assert analysis.communities(graph.reverse()).equals(labels)
    assert table["out_degree"].to_dict() == dict(graph.out_degree) and table["out_degree"][4] == 4
    assert table["in_degree"].to_dict() == dict(graph.in_degree)
    assert table["pagerank"].to_dict() == pytest.approx(nx.pagerank(graph), abs=1e-5)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_membership_is_the_correlation_with_each_eigengene(gaps, X, rng):
    X = pd.DataFrame(X).mask(rng.random(X.shape) < gaps * (np.arange(60) % 2))
    scores = pd.DataFrame(analysis.Eigengenes(labels=LABELS).fit_transform(X))
    np.testing.assert_allclose(analysis.membership(LABELS, X), scores.apply(X.corrwith), atol=1e-9)


def test_names_may_mix_text_and_numbers(X):
    named = pd.DataFrame(X).rename(columns={0: "first"})
    np.testing.assert_allclose(analysis.membership(LABELS, named), analysis.membership(LABELS, X))


def test_eigengenes_lose_covariates_and_depth_and_keep_the_names(X, rng):
    age, depth = rng.normal(size=(2, 100))
    amounts = np.exp(4 + 0.5 * np.c_[X + age[:, None] * (LABELS == 0), rng.normal(size=(100, 200))])
    cells = anndata.AnnData(rng.poisson(amounts * np.exp(depth)[:, None]).astype(float))
    cells.obs_names, cells.obs["age"] = [f"cell{7 * k % 100}" for k in range(100)], age
    model = analysis.Eigengenes(labels=np.r_[LABELS, [-1] * 200]).set_output(transform="pandas")
    scores = model.fit_transform(cells, covariates=["age"])
    assert scores.index.equals(cells.obs_names)
    assert np.abs(np.corrcoef([age, depth, *scores.T.to_numpy()])[:2, 2:]).max() < 0.05
    assert np.corrcoef(scores.iloc[:, 0], X[:, :20].mean(1))[0, 1] > 0.9
    np.testing.assert_allclose(model.transform(cells[:5]), scores[:5])


def test_routed_groups_reach_the_screen(X):
    with config_context(enable_metadata_routing=True), pytest.raises(ValueError, match="in one group"):
        make_pipeline(analysis.Eigengenes().set_fit_request(groups=True)).fit(X, groups=np.zeros(100))


def test_traits_match_scipy_and_are_drawn(X, rng):
    traits = pd.DataFrame({"$weight$": X[:, :20].mean(1) + rng.normal(size=100), "sex": ["f", "m"] * 50})
    traits = traits.sample(frac=1, random_state=0)
    table = analysis.module_traits(LABELS, pd.DataFrame(X), traits, screen=CorrelationScreen(null="gaussian"))
    truth = stats.pearsonr(
        analysis.Eigengenes(labels=LABELS).fit_transform(X)[:, 0], traits["$weight$"].sort_index()
    )
    cell = table.stack(future_stack=True).loc[0, "$weight$"]
    assert cell[["correlation", "pvalue", "pvalue_adjusted"]].tolist() == pytest.approx(
        [*truth, 4 * truth[1]], rel=1e-5, abs=0
    )
    ax = plot.module_traits(table, ax=Figure().add_subplot())
    np.testing.assert_allclose(ax.images[0].get_array(), table["correlation"])
    n_significant = np.count_nonzero(table["pvalue_adjusted"] <= 0.05)
    assert len(ax.patches) == n_significant >= 1 and ax.get_xticklabels()[0].get_text() == r"\$weight\$"
    with pytest.raises(TypeError, match="needs the table"):
        plot.module_traits(table["correlation"])


def test_a_wandering_trait_is_seldom_linked_to_wandering_modules(rng):
    tables = [
        analysis.module_traits(
            LABELS, modular(100, [0.7, 0.7, 0], rng, 20).cumsum(0), rng.normal(size=100).cumsum()
        )
        for _ in range(20)
    ]
    assert sum((table["pvalue_adjusted"] <= 0.05).any(axis=None) for table in tables) <= stats.binom.isf(
        1e-3, 20, 0.05
    )


def test_preservation_is_against_random_sets(rng):
    new = pd.DataFrame(modular(80, [0.5, 0, 0, 0], rng, 20) + 0.5 * rng.normal(size=(80, 1)))
    table = analysis.preservation(pd.Series(np.r_[LABELS, [-1] * 20]), new.drop(columns=0))
    assert table["size"].tolist() == [19, 20]
    assert table.loc[0, "pvalue_adjusted"] < 0.01 and table.loc[1, "pvalue_adjusted"] > 0.5
    squares = new.loc[:, 1:19].corr().to_numpy()[np.triu_indices(19, 1)] ** 2
    assert table.loc[0, "density"] == pytest.approx(squares.mean(), abs=0.02)


def test_a_variable_between_two_modules_is_unsteady(X, rng):
    X[:, 40:46] = (X[:, :20].mean(1) + X[:, 20:40].mean(1))[:, None] + 0.9 * X[:, 40:46]
    steady = analysis.stability(CorrelationScreen(alpha=1e-4).fit(X), X, n_resamples=12)
    assert steady["same_community"][:40].median() == 1 > steady["same_community"][40:46].mean()
    assert steady["same_community"][46:].isna().all() and (steady["rank_lower"][46:] == 60).all()


@pytest.mark.parametrize("ordered", [True, False])
def test_dated_rows_are_resampled_in_order_of_time(ordered, rng):
    X = pd.DataFrame(modular(160, [0.4, 0.4], rng, 8), pd.date_range("2020", periods=160))
    drift = rng.normal(size=160)
    X = X.add(drift, axis=0)

    def stability(rows):
        screen = CorrelationScreen(ordered=ordered).fit(X.iloc[rows], covariates=drift[rows])
        return analysis.stability(screen, X.iloc[rows], n_resamples=3)

    pd.testing.assert_frame_equal(stability(rng.permutation(160)), stability(np.arange(160)))


def test_counts_that_have_no_default_refuse_none(X):
    with pytest.raises(ValueError, match="n_resamples must be a whole number"):
        analysis.stability(CorrelationScreen().fit(X), X, n_resamples=None)
    with pytest.raises(ValueError, match="min_size must be a whole number"):
        analysis.Eigengenes(labels=LABELS, min_size=None).fit(X)
