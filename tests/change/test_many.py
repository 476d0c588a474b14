"""More than two conditions, groups of subjects, and sensors that stop."""

import numpy as np
import pandas as pd
import pytest
from scenarios import KINDS, planted_pairs
from scipy import signal, stats

import corrgraph
from corrgraph import CorrelationScreen, DifferentialCorrelationScreen, RollingCorrelationScreen, analysis

SIZES = {"basal": 60, "change": 80, "her2": 70, "luminal": 90}
LABELS = np.repeat(list(SIZES), list(SIZES.values()))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def modules(n, rng):
    """Two modules of eight variables, and eight more variables."""
    return np.repeat(rng.standard_normal((n, 3)) * [1.5, 1.5, 0], 8, axis=1) + rng.standard_normal((n, 24))


@pytest.fixture(scope="module")
def subtypes():
    rng = np.random.default_rng(1)
    X = modules(len(LABELS), rng)
    X[LABELS == "her2", :8] = rng.standard_normal((70, 8))
    return X, DifferentialCorrelationScreen().fit(X, LABELS)


def test_changes_have_each_conditions_correlation(subtypes):
    X, screen = subtypes
    changes = screen.changes()
    assert len(changes) > 14 and changes["target"].max() < 8 and set(changes["status"]) == {"changed"}
    first = changes.iloc[0]
    for label, column in {"basal": "basal", "her2": "her2", "change": "change.1"}.items():
        expected = stats.pearsonr(*X[label == LABELS][:, [first["source"], first["target"]]].T).statistic
        assert first[f"correlation_{column}"] == pytest.approx(expected, abs=0.03)
    assert screen.edges().query("source >= 8")["status"].value_counts().idxmax() == "persistent"


def test_the_network_its_modules_and_what_they_share(subtypes, tmp_path):
    _, screen = subtypes
    table = screen.module_changes(np.arange(24) // 8)
    assert (table["pvalue_adjusted"] < 0.05).tolist() == [True, False, False]
    assert table.loc[0, "correlation_her2"] < 0.2 < 0.5 < table.loc[0, "correlation_basal"]
    assert screen.summary()["pvalue_network"] < 0.01 and screen.summary()["n_samples_her2"] == 70
    assert analysis.consensus_communities(screen.screens_).tolist() == [-1] * 8 + [0] * 8 + [-1] * 8
    screen.save(tmp_path / "subtypes")
    back = corrgraph.load(tmp_path / "subtypes")
    assert back.methods() == screen.methods() and "her2 (n = 70)" in back.methods()
    pd.testing.assert_frame_equal(back.prune(alpha=1e-3).nodes(), screen.prune(alpha=1e-3).nodes())


def test_three_like_conditions_seldom_differ(rng):
    fits = [
        DifferentialCorrelationScreen().fit(np.exp(modules(120, rng)), np.arange(120) % 3) for _ in range(20)
    ]
    assert sum(len(fit.changes()) > 0 for fit in fits) <= 4
    assert sum(fit.summary()["pvalue_network"] <= 0.05 for fit in fits) <= 4


def test_consensus_matches_by_name(rng):
    X, other = (pd.DataFrame(modules(100, rng)).add_prefix("g") for _ in range(2))
    other.iloc[:, 8:12] *= -1
    screens = [CorrelationScreen().fit(table) for table in (X, other.iloc[:, :0:-1])]
    labels = analysis.consensus_communities(screens, signed=True)
    assert labels.iloc[0] == -1 and labels.iloc[1:8].nunique() == 1 and labels["g8"] != labels["g12"] >= 0
    with pytest.raises(ValueError, match="share no variable"):
        analysis.consensus_communities([screens[0], CorrelationScreen().fit(X.add_prefix("x"))])


def recordings(count, rng, n=80, p=20):
    """Series in which each subject has its own strength of a signal that all regions share."""
    noise = rng.standard_normal((count, n, p)) + rng.random((count, 1, 1)) * rng.standard_normal(
        (count, n, 1)
    )
    return signal.lfilter([1], [1, -0.5], noise, axis=1)


def test_a_change_that_a_few_regions_share_shows_between_subjects(rng):
    def pvalue(strength):
        X = recordings(24, rng)
        X[12:, :, :5] += strength * recordings(12, rng, p=1)
        return DifferentialCorrelationScreen().fit(list(X), np.arange(24) >= 12).summary()["pvalue_network"]

    assert sum(pvalue(0.55) <= 0.05 for _ in range(4)) >= 3
    assert sum(pvalue(0) <= 0.05 for _ in range(8)) <= 2


def test_each_recording_has_its_own_confounds(rng):
    motion = [pd.DataFrame(rng.standard_normal((n, 2)), columns=["pitch", "roll"]) for n in (70, 90, 80, 60)]
    X = [
        planted_pairs(len(own), 12, 1, 0.7, rng) + own.to_numpy() @ rng.normal(1, 2, (2, 12))
        for own in motion
    ]
    screen = CorrelationScreen().fit(X, covariates=motion)
    assert screen.edges()[["source", "target"]].to_numpy().tolist() == [[0, 1]]
    assert screen.summary()["n_covariates"] == 8 and "own confounds (pitch and roll)" in screen.methods()
    assert CorrelationScreen().fit(X, covariates=pd.concat(motion, ignore_index=True)).n_edges_ != 1
    with pytest.raises(ValueError, match="Recording 1 has 90 rows, but its table has 70"):
        CorrelationScreen().fit(X, covariates=[motion[0]] * 4)


def test_connectomes_are_each_subjects_correlations(rng):
    X, motion = rng.standard_normal((3, 400, 4)), rng.standard_normal((3, 400, 1))
    X[:, :, 1] += X[:, :, 0]
    X[:, :, 2] += X[:, :, 1]
    X[2, :, 3], upper = 1, np.triu_indices(4, 1)
    model = analysis.Connectomes().fit(X)
    for table in (model.transform(X), model.transform(X + 3 * motion, covariates=motion)):
        np.testing.assert_allclose(table[0], np.corrcoef(X[0].T)[upper], atol=0.02)
        assert not table[2, [2, 4, 5]].any()
    precision = np.linalg.inv(np.corrcoef(X[0].T))
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    np.testing.assert_allclose(analysis.Connectomes("partial").fit_transform(X)[0], partial[upper], atol=0.04)
    frames = [pd.DataFrame(own, columns=list("abcd")) for own in X]
    named = analysis.Connectomes().set_output(transform="pandas").fit(frames)
    np.testing.assert_allclose(named.transform([frames[0].iloc[:, ::-1]])["a ~ b"], table[0, 0], atol=0.02)
    with pytest.raises(ValueError, match="one table for each subject"):
        model.transform(X[0])


def sensors(rng):
    return pd.DataFrame(
        rng.standard_normal((360, 6)) + 2 * rng.standard_normal((360, 1)), columns=list("abcdef")
    )


@pytest.mark.parametrize("stuck", [0.3, np.nan])
@pytest.mark.parametrize("start", [180, 205])
def test_a_sensor_that_stops_is_named_even_in_a_feed_of_single_rows(stuck, start, rng):
    X, monitor = sensors(rng), RollingCorrelationScreen(step=60)
    X.loc[start:, "c"] = stuck
    assert monitor.partial_fit(X[:1]).windows().query("alarm").empty
    for row in range(1, len(X)):
        monitor.partial_fit(X[row : row + 1])
    for screen in (monitor, RollingCorrelationScreen(step=60).fit(X)):
        first = screen.windows().query("alarm").iloc[0]
        assert first["stop"] == 240 and first["stopped"] == ["c"] and len(screen.windows()) == 6
        assert "c froze or went missing" in str(screen.summary())


def test_switches_and_unlinked_series_may_stand_still(rng):
    X = sensors(rng).assign(alone=rng.standard_normal(360))
    X.loc[200:, "alone"] = 0
    X["switch"] = X["twin"] = np.arange(360) // 45 % 2
    assert not RollingCorrelationScreen().fit(X).windows()["stopped"].any()


@pytest.mark.parametrize("filled", [False, True])
def test_gaps_that_come_by_batch_are_no_stop(filled, rng):
    X = pd.DataFrame(modules(240, rng)).mask(np.repeat(rng.random((24, 24)) < 0.2, 10, axis=0))
    X[0] = (X[1].fillna(0) + rng.standard_normal(240)).mask(np.arange(240) >= 210)  # three batches in a row
    assert not RollingCorrelationScreen(60, 60).fit(X.ffill() if filled else X).windows()["stopped"].any()


@pytest.mark.parametrize("kind", ["level shifts", "interpolated rows"])
def test_short_stretches_of_one_series_are_compared_as_a_series(kind, rng):
    tables = (KINDS[kind](modules(180, rng), rng) for _ in range(4))
    fits = [DifferentialCorrelationScreen().fit(X, np.arange(180) // 60) for X in tables]
    assert sum(len(fit.changes()) > 0 for fit in fits) <= 1
