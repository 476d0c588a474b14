"""Change in the whole network, its modules and its variables; durations; and the live feed."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from planted import modular
from scipy import stats

import corrgraph
from corrgraph import DifferentialCorrelationScreen, RollingCorrelationScreen, plot
from corrgraph._workers import Workers
from corrgraph.screens.change import pairs
from corrgraph.screens.change.permutation import Pooled
from corrgraph.screens.change.rolling import n_shares
from corrgraph.screens.change.scores import PartScores

AFTER, LABELS = np.arange(200) >= 100, np.repeat(["a", "b", "c"], 15)


@pytest.fixture
def rng():
    return np.random.default_rng(3)


@pytest.fixture(scope="module")
def loosened():
    """Module a loosens, and the last variable leaves module c."""
    rng = np.random.default_rng(1)
    X = np.r_[modular(100, [0.7] * 3, rng), modular(100, [0.15, 0.7, 0.7], rng)]
    X[100:, -1] = rng.normal(size=100)
    return X, DifferentialCorrelationScreen().fit(X, np.where(AFTER, "ill", "well"))


def test_the_network_the_module_and_the_variable_are_named(loosened):
    X, screen = loosened
    modules, rewiring = screen.module_changes(LABELS), screen.nodes()["pvalue_rewiring"]
    assert screen.summary()["pvalue_network"] < 0.01
    assert modules.loc["a", "pvalue_adjusted"] < 0.01 < modules.loc["b", "pvalue_adjusted"]
    assert rewiring.iloc[-1] < 0.05 < rewiring.iloc[15:30].min()
    scores = stats.norm.ppf((stats.rankdata(X[:100, :15], axis=0) - 0.375) / 100.25)
    mean = np.corrcoef(scores.T)[np.triu_indices(15, 1)].mean()
    assert modules.loc["a", "correlation_before"] == pytest.approx(mean, abs=0.02)


def test_these_results_survive_saving(loosened, tmp_path):
    screen = loosened[1]
    modules = screen.module_changes(LABELS)
    screen.save(tmp_path / "saved.corrgraph")
    back = corrgraph.load(tmp_path / "saved.corrgraph")
    pd.testing.assert_frame_equal(back.module_changes(LABELS), modules)
    assert back.summary()["pvalue_network"] == screen.summary()["pvalue_network"]
    assert back.nodes()["pvalue_rewiring"].equals(screen.nodes()["pvalue_rewiring"])
    with pytest.raises(ValueError, match="needs the data"):
        back.module_changes(np.arange(45) % 2)


def test_modules_of_few_subjects_are_seldom_called_changed(rng):
    def rings():
        X = modular(150, [0.8] * 3, rng, 5).reshape(15, 10, 15).cumsum(1).reshape(150, 15)
        screen = DifferentialCorrelationScreen().fit(X, np.arange(150) >= 60, groups=np.arange(150) // 10)
        return screen.module_changes(np.arange(15) // 5)["pvalue_adjusted"].min() <= 0.05

    assert sum(rings() for _ in range(20)) <= 4


@pytest.mark.parametrize(("strength", "gaps"), [(0, 0), (0.9, 0), (0.5, 0.2)])
def test_the_scan_misses_no_change(strength, gaps, rng, monkeypatch):
    monkeypatch.setattr(pairs, "ALL_AT_ONCE", 0)
    parts = [pd.DataFrame(modular(n, [strength] * 4, rng)) for n in (40, 70)]
    parts = [part.mask(rng.random(part.shape) < gaps * (np.arange(60) % 2)) for part in parts]
    scores = [PartScores(own.fillna(0).to_numpy().T, own.notna().to_numpy().T, np.zeros(60)) for own in parts]
    pooled, upper = Pooled.of(scores, None, guarded=False), np.triu_indices(60, 1)
    z = [np.arctanh(part.corr().to_numpy()[upper]) for part in parts]
    n = [(part.notna().T @ (1 * part.notna())).to_numpy(float)[upper] for part in parts]
    sizes = np.abs(z[0] - z[1]) / np.sqrt(1 / (n[0] - 3) + 1 / (n[1] - 3))
    pieces = pooled.observed.above(2.2, Workers(1))
    found = [tuple(sorted(ends)) for own in pieces for ends in pooled.nodes[[own.source, own.target]].T]
    assert sorted(found) == [*zip(upper[0][sizes >= 2.2], upper[1][sizes >= 2.2], strict=True)] != []
    assert pooled.observed.largest(9, Workers(1)) == pytest.approx(sizes.max(), rel=1e-4)


def test_the_false_discovery_rate_finds_more_true_changes(rng):
    X = rng.normal(size=(200, 120))
    X[:100, 1:80:2] += 0.7 * X[:100, 0:80:2]
    strict, loose = (
        DifferentialCorrelationScreen(control=c).fit(X, AFTER).changes() for c in ("fwer", "fdr")
    )
    true = (loose["source"] % 2 == 0) & (loose["target"] == loose["source"] + 1)
    assert true.sum() >= len(strict) + 8 and true.mean() >= 0.85


def test_a_reversal_is_changed_and_its_scatter_has_both_correlations(rng):
    X = rng.normal(size=(80, 400))
    X[:40, 1] += 3 * X[:40, 0]
    X[40:, 1] -= 0.8 * X[40:, 0]
    screen = DifferentialCorrelationScreen().fit(X, np.repeat(["well", "ill"], 40))
    assert screen.changes()["status"].tolist() == ["changed"] and screen.screens_[1].n_edges_ == 0
    ax = plot.edge_scatter(screen, X, ax=Figure().add_subplot())
    early, late = (np.corrcoef(part[:, :2].T)[0, 1] for part in (X[:40], X[40:]))
    texts = [text.get_text() for text in ax.get_legend().get_texts()]
    assert texts == [f"well: r = {early:.2f}, n = 40", f"ill: r = {late:.2f}, n = 40"]
    np.testing.assert_allclose(ax.collections[1].get_offsets(), X[40:, :2])


def test_a_thinned_drawing_keeps_the_changes(loosened):
    screen = loosened[1]
    drawing, changes = plot.arrange(screen, top_k=1), screen.changes()
    drawn = drawing.edges[drawing.edges["status"].isin(["lost", "changed"])]
    assert {*drawn["source"], *drawn["target"]} == {*changes["source"], *changes["target"]}
    assert drawing.edge_kinds()[-1][0] in ("lost", "changed")


def reads(rng, depths, strengths=(0.8, 0.8, 0, 0)):
    levels = 2 + 0.4 * rng.normal(size=(len(depths), 1)) + np.log(depths)[:, None]
    return rng.poisson(np.exp(levels + 0.7 * modular(len(depths), strengths, rng)))


def test_shallower_reads_are_no_change_but_a_lost_module_is(rng):
    depths = np.where(AFTER, 0.15, 1)
    fits = [DifferentialCorrelationScreen().fit(reads(rng, depths), AFTER).summary() for _ in range(6)]
    assert sum(fit["pvalue_network"] <= 0.05 for fit in fits) <= 2 and "thinned" in str(fits[0])
    X = np.r_[reads(rng, depths[:100], (0, 0.8, 0, 0)), reads(rng, depths[100:])]
    assert DifferentialCorrelationScreen().fit(X, AFTER).summary()["pvalue_network"] < 0.05
    rolling = (
        RollingCorrelationScreen(100, 100, normalize="depth").fit(reads(rng, depths)).summary()
        for _ in range(4)
    )
    assert sum(summary["n_alarms"] for summary in rolling) <= 1


@pytest.mark.parametrize("slope", [0.06, 0.01], ids=["found in each condition", "too faint for that"])
def test_trends_that_need_no_filter_are_no_change(slope, rng):
    def pvalue():
        X = modular(200, [0.6, 0], rng) + slope * np.outer(np.arange(200), rng.normal(size=30))
        return DifferentialCorrelationScreen().fit(X, np.arange(200) >= 50).summary()["pvalue_network"]

    assert sum(pvalue() <= 0.05 for _ in range(6)) <= 2


def test_a_shift_of_the_network_rings_and_is_saved(rng, tmp_path):
    X = np.r_[modular(200, [0.1], rng, 40), modular(100, [0.45], rng, 40)]
    screen = RollingCorrelationScreen(100, 100).fit(X)
    assert screen.windows()["alarm"].tolist() == [False, False, True]
    assert "the network shifted" in str(screen.summary())
    screen.save(tmp_path / "saved.corrgraph")
    pd.testing.assert_frame_equal(corrgraph.load(tmp_path / "saved.corrgraph").windows(), screen.windows())


def test_a_duration_takes_the_rows_that_pandas_does(rng):
    even = pd.DataFrame(rng.normal(size=(120, 4)), pd.date_range("2024-01-01", periods=120, freq="30s"))
    timed, counted = (RollingCorrelationScreen(window).fit(even).windows() for window in ("15min", 30))
    pd.testing.assert_frame_equal(timed, counted)
    uneven = even.set_axis(even.index[0] + pd.to_timedelta(rng.exponential(30, 120).cumsum(), "s"))
    windows = RollingCorrelationScreen("15min").fit(uneven).windows()
    sizes = windows["stop"] - windows["start"]
    assert sizes.nunique() > 1
    assert sizes.tolist() == uneven[0].rolling("15min").count().iloc[windows["stop"] - 1].tolist()
    for window, X, cause in [
        ("15min", even.to_numpy(), "labelled with dates"),
        ("1min", even, "typically 0 days 00:00:30 apart"),
        ("15", even, "or a duration"),
    ]:
        with pytest.raises(ValueError, match=cause):
            RollingCorrelationScreen(window).fit(X)


def test_a_feed_in_any_portions_only_adds_windows(rng):
    X = rng.normal(size=(320, 8))
    X[240:, 1] += 4 * X[240:, 0]
    whole, single = (RollingCorrelationScreen(40, 40, horizon=10).fit(X[:120]) for _ in range(2))
    first = whole.windows()
    whole.partial_fit(X[120:])
    for start in range(120, 320, 7):
        single.partial_fit(X[start : start + 7])
    pd.testing.assert_frame_equal(whole.windows(), single.windows())
    pd.testing.assert_frame_equal(whole.windows().head(3), first)
    alarms = whole.windows().query("alarm")
    assert (alarms["stop"].tolist(), sorted(alarms["variables"].iloc[0][:2])) == ([280], [0, 1])
    assert 1 - (1 - alarms["alarm_level"].iloc[0]) ** 10 == pytest.approx(0.05)
    with pytest.raises(ValueError, match="takes none otherwise"):
        whole.partial_fit(X[:5], covariates=X[:5, 0])


def test_an_endless_feed_keeps_its_alpha_and_its_memory(rng):
    assert (1 / n_shares(None, np.arange(10**6))).sum() == pytest.approx(1, abs=1e-3)
    monitor, sizes = RollingCorrelationScreen(20, 20, null="gaussian").fit(rng.normal(size=(40, 30))), []
    for _ in range(2):
        sizes.append(len(pickle.dumps(monitor.partial_fit(rng.normal(size=(500, 30))))))
    assert len(monitor.windows()) == 52 and sizes[1] - sizes[0] < 25 * 200  # a row of `windows` each


def test_gaps_in_one_condition_are_shared_by_both(rng):
    present = np.ones((2, 3, 100), bool)
    present[0, 0, :50] = present[1, 1, :2] = False
    test = Pooled.of([PartScores(rng.normal(size=(3, 100)) * own, own, np.zeros(3)) for own in present], None)
    counts = dict(zip(test.nodes, test.present.reshape(3, 2, 100).sum(2).tolist(), strict=True))
    assert counts == {0: [50, 50], 1: [100, 98], 2: [100, 100]}


def test_whole_numbers_about_zero_are_not_read_as_logs_of_reads(rng):
    X = np.round(modular(200, [0.8, 0.8, 0], rng) / np.sqrt(rng.chisquare(5, (200, 1)) / 5))
    assert "depth" not in DifferentialCorrelationScreen().fit(X, AFTER).summary()["findings_before"]


def test_a_feed_of_short_windows_raises_its_alarm(rng):
    X = rng.normal(size=(100, 40))
    X[80:] += 3 * rng.normal(size=(20, 1))
    monitor = RollingCorrelationScreen(20, 20).fit(X[:60])
    assert monitor.partial_fit(X[60:]).windows()["alarm"].tolist() == [False] * 4 + [True]


def test_a_feed_says_when_its_windows_can_raise_no_alarm(rng):
    monitor = RollingCorrelationScreen(20, 20, horizon=10_000).fit(rng.normal(size=(40, 5)))
    assert monitor.summary()["n_blind_windows"] == 0
    # Twenty stretches of rows have 92,378 divisions, too few for so small a share of alpha.
    summary = monitor.partial_fit(rng.normal(size=(60, 5))).summary()
    assert summary["n_blind_windows"] == 3 and "to raise any alarm: 3" in str(summary)


def test_an_imputed_floor_links_nothing_in_a_feed(rng):
    logs, floor = rng.normal(size=(160, 150)) + rng.normal(size=150), rng.normal(-2.3, 0.6, (160, 1))
    X = np.where(logs < -0.3, floor, logs)
    monitor = RollingCorrelationScreen(window=40, step=40).fit(X[:80]).partial_fit(X[80:])
    assert "imputed floor" in monitor.summary()["findings"]
    assert monitor.windows()["n_edges"].sum() <= 1


def test_a_condition_in_which_nothing_varies_adds_nothing_to_the_steps(rng):
    X = np.r_[modular(100, [0.7], rng), np.ones((100, 15))]
    screen = DifferentialCorrelationScreen(null="gaussian").fit(X, AFTER)
    assert screen.steps()["n_edges"].equals(screen.screens_[0].steps()["n_edges"])


def test_groups_are_no_obstacle_where_no_variable_varies_in_both_conditions(rng):
    X = np.r_[rng.normal(size=(100, 5)), np.ones((100, 5))]
    screen = DifferentialCorrelationScreen().fit(X, AFTER, groups=np.arange(200) // 4)
    assert screen.changes().empty
