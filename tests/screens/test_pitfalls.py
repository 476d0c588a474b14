"""What users of other correlation tools have run into."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scenarios import planted_pairs

from corrgraph import CorrelationScreen, analysis, read_matrix

PLANTED = {(0, 1), (2, 3), (4, 5)}


@pytest.fixture
def X():
    return planted_pairs(60, 200, 3, 0.92, np.random.default_rng(0))


def fit(X, **arguments):
    return CorrelationScreen(alpha=0.001).fit(X, **arguments)


def pairs(screen):
    return set(screen.edges()[["source", "target"]].itertuples(index=False, name=None))


def test_constant_columns_have_no_edges_and_are_counted(X):
    X[:, 10:13], X[:, 13], X[::2, 10:12] = 0.3, np.nan, 0.1 + 0.2
    screen = fit(X)
    assert pairs(screen) == PLANTED and screen.summary()["n_unusable_variables"] == 4
    assert len(screen.to_networkx()) == 200


def test_units_and_offsets_change_nothing(X):
    awkward = (X + 1e9 * (np.arange(200) % 3)) * np.resize([1e-290, 1e290, 1.0, -1e-160], 200)
    assert pairs(fit(awkward)) == PLANTED
    np.testing.assert_allclose(abs(fit(awkward).to_sparse()).data, fit(X).to_sparse().data, atol=1e-6)


@pytest.mark.parametrize("method", ["pearson", "spearman", "bicor"])
def test_a_variable_that_equals_a_covariate_has_no_edges(X, method):
    X[:, 21] = 3 * X[:, 20] + 1
    assert pairs(CorrelationScreen(0.001, method=method).fit(X, covariates=X[:, 20])) == PLANTED


def test_one_gap_aborts_nothing(X):
    X[7, 0] = np.nan
    assert fit(X).edges().set_index("source")["n_samples"].to_dict() == {0: 59, 2: 60, 4: 60}


def test_pairs_that_share_few_samples_do_not_top_the_list(X):
    X[3:, 10:60] = X[5:, 60:120] = np.nan
    assert pairs(fit(X)) == PLANTED


def test_a_table_is_not_read_sideways(tmp_path, X):
    table = pd.DataFrame(X.T).rename(index="a{}".format, columns="b{}".format)
    table.to_csv(tmp_path / "table.csv")
    with pytest.raises(ValueError, match="--variables"):
        read_matrix(tmp_path / "table.csv")


def test_repeated_names_are_kept_and_told_apart(X):
    screen = fit(pd.DataFrame(X[:, :4], columns=["TP53", "TP53", "TP53.1", "NA"]))
    assert pairs(screen) == {("TP53", "TP53.2"), ("TP53.1", "NA")}


def test_an_empty_network_is_explained(X):
    summary = fit(X[:8, 6:]).summary()
    assert summary["n_edges"] == 0 and summary["detectable_correlation"] > 0.98
    assert "would take" in str(summary)


def test_memory_grows_with_the_data_and_not_with_the_pairs():
    X = np.random.default_rng(0).standard_normal((40, 40_000))
    fit(X[:, :4000])  # compile first
    tracemalloc.start()
    fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * X.nbytes  # all pairs would take 500 times the data


def test_negative_correlations_do_not_break_clustering(X):
    X[:, 1] *= -1
    graph = fit(X).to_networkx()
    assert graph.edges[0, 1]["weight"] == -graph.edges[0, 1]["correlation"] > 0
    assert analysis.communities(graph)[:6].nunique() == 3


def test_autocorrelation_does_not_inflate_significance(X):
    assert pairs(fit(X.cumsum(0))) <= PLANTED
    assert len(pairs(CorrelationScreen(null="gaussian").fit(X.cumsum(0))) - PLANTED) > 100


def test_far_more_variables_than_samples():
    assert pairs(fit(planted_pairs(20, 20_000, 3, 0.998, np.random.default_rng(0)))) == PLANTED


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("gaps", ["row", "column", "scattered"])
def test_centred_rows_are_allowed_for_in_spite_of_gaps(gaps):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 13)) * np.r_[8, 6, np.ones(11)])
    if gaps == "row":
        X.iloc[5] = np.nan
    elif gaps == "column":
        X[12] = np.nan
    else:
        X = X.mask(rng.random(X.shape) < 0.01)
    centred = X.sub(X.mean(axis=1), axis=0)
    screen = CorrelationScreen().fit(centred)
    assert "centred rows" in screen.summary()["findings"]
    assert screen.n_edges_ <= CorrelationScreen(normalize=None).fit(centred).n_edges_ / 3
