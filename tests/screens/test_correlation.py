import json
import pickle

import anndata
import numpy as np
import pandas as pd
import polars
import pytest
from scenarios import planted_pairs
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from corrgraph import CorrelationScreen, datasets, theory


@pytest.fixture
def X():
    return pd.DataFrame(planted_pairs(50, 40, 5, 0.9, np.random.default_rng(0))).add_prefix("g")


@pytest.fixture(scope="module")
def genes():
    return datasets.load_myoblasts().iloc[:, :600]


def all_pairs(X, covariates=None, **settings):
    screen = CorrelationScreen(threshold=0, null="gaussian", **settings)
    return screen.fit(X, covariates=covariates).to_sparse().toarray() + np.eye(X.shape[1])


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_conventions():
    estimator_checks.check_estimator(CorrelationScreen())
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ):
        check("CorrelationScreen", CorrelationScreen(threshold=0.1))


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlations_and_pvalues_are_scipys(X, method):
    X = X.round(1)
    for edge in CorrelationScreen(method=method, null="gaussian").fit(X).edges().itertuples():
        expected = getattr(stats, f"{method}r")(X[edge.source], X[edge.target])
        assert (edge.correlation, edge.pvalue) == pytest.approx(tuple(expected), rel=1e-8)
        assert edge.pvalue_adjusted == pytest.approx(-np.expm1(-780 * edge.pvalue))
    np.testing.assert_allclose(all_pairs(X, method=method), X.corr(method), atol=1e-12)


def test_bicor_follows_its_definition(X):
    deviations = X - X.median()
    u = deviations / (9 * deviations.abs().median())
    weighted = (deviations * (1 - u**2) ** 2 * (u.abs() < 1)).to_numpy()
    weighted = weighted / np.linalg.norm(weighted, axis=0)
    np.testing.assert_allclose(all_pairs(X, method="bicor"), weighted.T @ weighted, atol=1e-12)


def test_gaps_give_pandas_correlations_and_their_own_sample_counts(X):
    X = X.mask(np.random.default_rng(1).random(X.shape) < 0.3)
    np.testing.assert_allclose(all_pairs(X), X.corr(), atol=1e-12)
    for edge in CorrelationScreen(null="gaussian").fit(X).edges().itertuples():
        both = X[[edge.source, edge.target]].dropna()
        assert edge.n_samples == len(both)
        assert edge.pvalue == pytest.approx(stats.pearsonr(*both.T.to_numpy()).pvalue)


def test_covariates_are_regressed_out_over_each_variables_own_samples(X):
    rng = np.random.default_rng(2)
    covariates = pd.DataFrame({"age": rng.normal(50, 9, 50), "batch": rng.choice(list("abc"), 50)})
    X = X.add(covariates["age"], axis=0)
    X.iloc[:7, 1] = np.nan
    design = pd.get_dummies(covariates).astype(float)

    def residuals(column):
        seen = column.dropna()
        return seen - design.loc[seen.index] @ np.linalg.lstsq(design.loc[seen.index], seen)[0]

    np.testing.assert_allclose(all_pairs(X, covariates), X.apply(residuals).corr(), atol=1e-9)
    edge = CorrelationScreen(null="gaussian").fit(X, covariates=covariates).edges().iloc[0]
    assert edge["pvalue"] == pytest.approx(theory.edge_pvalue(edge["correlation"], edge["n_samples"] - 3))


def test_covariates_and_groups_align_by_index(X):
    X = X.rename(index="s{}".format)
    sheet = pd.DataFrame({"age": X["g0"] + X["g9"], "subject": np.arange(50) // 2})

    def edges(sheet):
        return CorrelationScreen().fit(X, covariates=sheet["age"], groups=sheet["subject"]).edges()

    assert edges(sheet.sample(frac=1, random_state=0)).equals(edges(sheet))
    assert edges(sheet.reset_index(drop=True)).equals(edges(sheet))
    assert CorrelationScreen().fit(X, covariates=sheet["age"][3:]).summary()["n_rows_left_out"] == 3
    with pytest.raises(ValueError, match="lacks 's0'"):
        edges(sheet.rename(index=str.upper))


def test_a_fresh_counter_is_not_matched_to_filtered_rows(X):
    with pytest.raises(ValueError, match="does not match"):
        CorrelationScreen().fit(X[::2], covariates=pd.Series(np.arange(25.0)))


@pytest.mark.parametrize("degree", [1, 3])
def test_hub_pvalues_are_the_published_ones_at_any_threshold(genes, degree):
    kth = np.sort(np.abs(np.corrcoef(genes.T)), axis=1)[:, -1 - degree]
    expected = theory.false_hub_probability(kth, *genes.shape, degree)
    for threshold in ("auto", 0.9):
        screen = CorrelationScreen(threshold=threshold, null="gaussian").fit(genes)
        np.testing.assert_allclose(screen.hub_pvalues(degree), expected, rtol=1e-6, atol=1e-300)


def test_guarded_hub_pvalues_are_those_of_the_best_edges(genes):
    screen = CorrelationScreen().fit(genes)
    best = screen.edges().melt("significance", ["source", "target"]).groupby("value")["significance"].max()
    hubs = screen.hubs()
    np.testing.assert_allclose(hubs["significance"], best[hubs.index], rtol=1e-5)
    assert hubs["degree"].is_monotonic_decreasing and hubs["degree"].sum() == 2 * screen.n_edges_


def test_graph_objects_agree(genes):
    screen = CorrelationScreen().fit(genes)
    edge, nx_graph, ig_graph = screen.edges().iloc[-1], screen.to_networkx(), screen.to_igraph()
    assert list(nx_graph) == ig_graph.vs["name"] == list(genes)
    assert [d for _, d in nx_graph.degree] == ig_graph.degree() == screen.degree_.tolist()
    attributes = nx_graph.edges[edge["source"], edge["target"]]
    assert attributes == ig_graph.es[ig_graph.get_eid(edge["source"], edge["target"])].attributes()
    assert attributes["weight"] == abs(edge["correlation"])
    np.testing.assert_allclose(abs(screen.to_sparse()).sum(axis=1), ig_graph.vs["strength"], atol=1e-8)


@pytest.mark.parametrize("settings", [{}, {"control": "fdr"}, {"min_degree": 4}])
def test_pruning_equals_a_stricter_fit(genes, settings):
    screen = CorrelationScreen(**settings).fit(genes)
    pruned, refitted = screen.prune(alpha=0.001), CorrelationScreen(0.001, **settings).fit(genes)
    assert 0 < pruned.n_edges_ < screen.n_edges_
    pd.testing.assert_frame_equal(pruned.edges(), refitted.edges())
    assert pruned.threshold_ == pytest.approx(refitted.threshold_)


def test_pruning_by_threshold_and_by_rank(genes):
    screen = CorrelationScreen().fit(genes)
    sizes = abs(screen.to_sparse()).toarray()
    assert screen.prune(threshold=0.6).n_edges_ == (sizes >= 0.6).sum() / 2
    top = (sizes >= np.sort(sizes, axis=1)[:, [-2]]) & (sizes > 0)
    assert np.array_equal(screen.prune(top_k=2).to_sparse().toarray() != 0, top | top.T)
    with pytest.raises(ValueError, match="cannot add edges"):
        screen.prune(threshold=0.01)


def test_the_edge_budget(genes):
    capped = CorrelationScreen(max_edges=100).fit(genes)
    assert capped.edges().equals(CorrelationScreen().fit(genes).edges().head(100))
    assert "max_edges" in str(capped.summary())
    with pytest.raises(ValueError, match="max_edges") as refusal:
        CorrelationScreen(threshold=0.1, max_edges=100).fit(genes)
    offered = float(str(refusal.value).split("Use threshold=")[1].split(",")[0])
    assert 50 < CorrelationScreen(threshold=offered, max_edges=100).fit(genes).n_edges_ <= 100


def test_results_ignore_threads_and_survive_pickling():
    genes = datasets.load_myoblasts()
    one, two = (CorrelationScreen(n_jobs=n_jobs).fit(genes) for n_jobs in (1, 2))
    two = pickle.loads(pickle.dumps(two))
    assert one.edges().equals(two.edges()) and one.hubs().equals(two.hubs())


def test_the_summary_counts_what_the_guards_cost(genes):
    summary = CorrelationScreen(method="pearson").fit(genes).summary()
    published = CorrelationScreen(null="gaussian").fit(genes).n_edges_
    assert summary["n_edges"] + summary["n_edges_lost_to_guards"] == published
    assert json.loads(json.dumps(dict(summary))) == summary.to_dict()
    assert summary.title in summary._repr_html_()


def test_selection_keeps_the_top_hubs(genes):
    screen = CorrelationScreen(n_features_to_select=5).set_output(transform="pandas").fit(genes)
    assert set(screen.transform(genes)) == set(screen.hubs().index[:5])


@pytest.mark.parametrize(
    "container",
    [
        sparse.csr_matrix,
        sparse.coo_array,
        polars.from_pandas,
        lambda X: X.astype(pd.SparseDtype(float, 0)),
        lambda X: X.astype("Int64"),
        lambda X: X.astype(object),
        lambda X: X.to_numpy(np.float32),
        lambda X: X.to_numpy(np.uint8).tolist(),
        lambda X: anndata.AnnData(X.rename(index=str)),
    ],
)
def test_every_container_gives_the_same_graph(X, container):
    counts = (3 * X).clip(lower=0).round()
    expected = CorrelationScreen().fit(counts).to_sparse()
    assert expected.nnz and (CorrelationScreen().fit(container(counts)).to_sparse() != expected).nnz == 0


def test_an_anndata_layer(X):
    data = anndata.AnnData(X.rename(index=str) * 0, layers={"logged": X.to_numpy()})
    screen = CorrelationScreen(layer="logged").fit(data)
    assert list(screen.transform(data).var_names) == [f"g{k}" for k in range(10)]
    with pytest.raises(ValueError, match="no layer 'raw'"):
        CorrelationScreen(layer="raw").fit(data)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X: X[:3], "3 sample"),
        (lambda X: X[["g0"]], "at least 2 variables"),
        (lambda X: X.assign(g7="high"), "'g7' holds text.*'high'"),
        (lambda X: X.assign(g7=["1.5"] * 49 + ["n.d."]), "'g7' holds text.*'n.d.'"),
        (lambda X: X.assign(g7=pd.Timestamp("2020-01-01")), "'g7'"),
        (lambda X: X.assign(g7="high").to_numpy(), "Column 7 holds text"),
        (lambda X: X.assign(g7=-np.inf), "'g7' holds infinity"),
    ],
)
def test_bad_data_is_refused_with_the_cause(X, change, cause):
    with pytest.raises(ValueError, match=cause):
        CorrelationScreen().fit(change(X))


@pytest.mark.parametrize(
    "setting",
    [
        {"alpha": 5},
        {"threshold": 1.5},
        {"min_degree": 40},
        {"method": "kendall"},
        {"ordered": 1},
        {"n_jobs": 0},
    ],
)
def test_bad_parameters_are_named(X, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        CorrelationScreen(**setting).fit(X)


def test_results_need_a_fit():
    with pytest.raises(NotFittedError):
        CorrelationScreen().hubs()


# OpenBLAS can raise the invalid flag on tiny finite matrices, from what earlier calls left in its memory.
@pytest.mark.filterwarnings("error", "ignore:invalid value encountered in matmul")
@pytest.mark.parametrize("n", [4, 5, 9, 33])
@pytest.mark.parametrize("method", ["pearson", "spearman", "bicor"])
def test_degenerate_data_gives_finite_results(n, method):
    rng = np.random.default_rng(n)
    for p in (2, 3, 40):
        Z = rng.standard_normal((n, p))
        for X in (
            Z * 0,
            Z > 1,
            Z.cumsum(0),
            Z[:, [0] * p],
            Z[[0, 1] * n][:n],
            np.where(Z > 0, np.nan, Z),
            np.eye(n, p),
        ):
            for arguments in ({}, {"groups": np.arange(n) // 2}, {"covariates": Z[:, 0] if n > 4 else None}):
                for ordered in ("auto", True):
                    screen = CorrelationScreen(threshold=0.2, method=method, ordered=ordered).fit(
                        X, **arguments
                    )
                    assert np.isfinite(screen.edges()["significance"]).all()
                    assert np.isfinite(screen.nodes().to_numpy(float)).all() and str(screen.summary())


def test_partial_spearman_ranks_the_covariate_too():
    rng = np.random.default_rng(0)
    size = rng.standard_normal(200)
    X = size[:, None] + 0.5 * rng.standard_normal((200, 30))
    edges = (
        CorrelationScreen(method="spearman", threshold=0).fit(X[:, :2], covariates=np.exp(2 * size)).edges()
    )
    inverse = np.linalg.inv(pd.DataFrame(np.column_stack([X[:, :2], size])).corr("spearman"))
    assert edges["correlation"].item() == pytest.approx(
        -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
    )
    assert CorrelationScreen(0.01, method="spearman").fit(X, covariates=np.exp(2 * size)).n_edges_ == 0
