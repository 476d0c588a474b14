import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale
from sklearn.utils import estimator_checks

from corrgraph import CorrelationScreen
from corrgraph.analysis import Eigengenes
from corrgraph.datasets import make_block_diagonal

LABELS = np.repeat([0, 1, -1], [20, 10, 10])


@pytest.fixture
def table():
    data, _ = make_block_diagonal(120, 40, block_sizes=[20, 10])
    return pd.DataFrame(data * np.arange(1, 41) + 100).add_prefix("g")


@pytest.mark.parametrize("n_samples", [120, 15])  # more than a module's members, and fewer
def test_an_eigengene_is_the_first_principal_component(table, n_samples):
    table = table[:n_samples]
    model = Eigengenes(labels=LABELS).fit(table)
    for label in (0, 1):
        members = scale(table.loc[:, label == LABELS])
        pca = PCA(1).fit(members)
        expected = scale(pca.transform(members)[:, 0])
        expected *= np.sign(expected @ members.mean(axis=1))
        np.testing.assert_allclose(model.transform(table)[:, label], expected, atol=1e-8)
        assert model.explained_variance_ratio_[label] == pytest.approx(pca.explained_variance_ratio_[0])


def test_gaps_neither_shrink_nor_inflate_the_scores(table):
    complete = Eigengenes(labels=LABELS).fit_transform(table)
    gappy = table.mask(np.random.default_rng(0).random(table.shape) < 0.3)
    gappy.iloc[0, 20:30] = np.nan
    scores = Eigengenes(labels=LABELS).fit_transform(gappy)
    assert np.argwhere(np.isnan(scores)).tolist() == [[0, 1]]
    assert np.corrcoef(scores[:, 0], complete[:, 0])[0, 1] > 0.98
    assert np.polyfit(complete[:, 0], scores[:, 0], 1)[0] == pytest.approx(1, abs=0.1)


def test_constant_and_empty_members_change_nothing(table):
    padded = table.assign(constant=0.1, empty=np.nan)
    np.testing.assert_allclose(
        Eigengenes(labels=[*LABELS, 0, 1]).fit_transform(padded),
        Eigengenes(labels=LABELS).fit_transform(table),
    )


def test_labels_are_matched_by_name_and_name_the_output(table):
    colours = pd.Series(LABELS, table.columns).map({0: "red", 1: "blue"}).iloc[::-1]
    scores = Eigengenes(labels=colours, min_size=15).set_output(transform="pandas").fit_transform(table)
    assert scores.columns.tolist() == ["eigengene_red"]
    np.testing.assert_allclose(scores["eigengene_red"], Eigengenes(labels=LABELS).fit_transform(table)[:, 0])


def test_sparse_input_gives_the_same_scores(table):
    model = Eigengenes(labels=LABELS)
    np.testing.assert_allclose(model.fit_transform(sparse.csr_array(table)), model.fit_transform(table))


def test_labels_of_the_wrong_length_are_refused(table):
    with pytest.raises(ValueError, match="3 labels for 40 variables"):
        Eigengenes(labels=[0, 0, 1]).fit(table)


def test_a_screen_finds_the_modules_in_any_kind_of_table(table):
    expected = Eigengenes(labels=LABELS).fit_transform(table)
    annotated = anndata.AnnData(table.rename(index=str))
    for X in (table, table.to_numpy(), table.set_axis(["same"] * 40, axis=1), annotated):
        np.testing.assert_allclose(Eigengenes().fit_transform(X), expected)


def test_the_screen_is_cloned_and_gets_the_covariates(table):
    batch = np.random.default_rng(1).standard_normal(120)
    confounded = table + 3 * np.outer(batch, np.arange(1, 41))
    screen = CorrelationScreen()
    assert Eigengenes(screen).fit(confounded, covariates=batch).labels_.tolist() == LABELS.tolist()
    assert not hasattr(screen, "n_edges_")


def test_scikit_learn_accepts_it():
    # A low threshold, so that the checks' noise has communities to transform.
    model = Eigengenes(CorrelationScreen(threshold=0.05))
    estimator_checks.check_estimator(model)
    estimator_checks.check_estimator(Eigengenes())
    for check in (
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_dataframe_column_names_consistency,
    ):
        check("Eigengenes", model)


def test_infinity_is_refused_by_name(table):
    table.loc[3, "g7"] = -np.inf
    with pytest.raises(ValueError, match="'g7' holds infinity"):
        Eigengenes(labels=LABELS).fit(table)
