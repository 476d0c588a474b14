"""The guards keep a real network, and nothing that is without meaning changes it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import modular
from scenarios import KINDS, draw_structured, planted_pairs
from scipy import stats

import corrgraph
from corrgraph import CorrelationScreen, DifferentialCorrelationScreen, datasets
from corrgraph._adjust.amounts import first_look, recognise
from corrgraph._data.settings import SKIPPABLE

SCREENS = [name for name in corrgraph.__all__ if name.endswith("Screen")]
IN_TIME = ["LaggedCorrelationScreen", "RollingCorrelationScreen"]
N, P = 130, 24
seeds = st.integers(0, 10**6)
quickly = settings(max_examples=2, deadline=None, derandomize=True, database=None)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def table(rng, n=N):
    """Four modules of four, a pair, and among the loners one that follows another by a row."""
    X = modular(n, [0.8] * 4 + [0, 0], rng, 4)
    X[1:, -1] += 2 * X[:-1, -2]
    X[:, 16] += 2 * X[:, 17]
    return X


def edges(name, X, rows=slice(None), **arguments):
    """Those of any screen. `rows` says where the rows of X stood, for the labels of the conditions."""
    screen = getattr(corrgraph, name)()
    if name in ("BipartiteCorrelationScreen", "PredictiveCorrelationScreen"):
        X = pd.DataFrame(X)
        X, arguments["y"] = X.drop(columns=[0, 4, 16]), X[[0, 4, 16]]
    elif name == "CanonicalCorrelationScreen":
        arguments["nodes"] = np.arange(P) // 2
    elif name == "DifferentialCorrelationScreen":
        arguments["y"] = (np.arange(len(X)) >= len(X) // 2)[rows]
    found = screen.fit(X, **arguments).edges()
    return found.set_index(["source", "target"])["significance"]


def agree(first, second):
    """Whether each graph has the clear edges of the other. Those near the threshold may come and go."""
    clear = [set(one.index[one > 3]) for one in (first, second)]
    return clear[0] and clear[0] <= set(second.index) and clear[1] <= set(first.index)


@pytest.mark.parametrize("name", SCREENS)
@quickly
@given(seed=seeds)
def test_names_units_and_rounding_have_no_say(name, seed):
    X = table(rng := np.random.default_rng(seed))
    plain = edges(name, X)
    assert edges(name, pd.DataFrame(X, [f"s{k}" for k in range(N)])).equals(plain)
    assert edges(name, pd.DataFrame(X, [f"GSM{k}" for k in rng.permutation(N)])).equals(plain)
    assert agree(edges(name, X * rng.lognormal(0, 3, P)), plain)
    assert agree(edges(name, np.round(2000 + 100 * X)), plain)


@pytest.mark.parametrize("name", [name for name in SCREENS if name not in IN_TIME])
@quickly
@given(seed=seeds)
def test_the_order_of_unordered_rows_has_no_say(name, seed):
    X = table(rng := np.random.default_rng(seed))
    rows = np.argsort(X[:, :4].mean(1) + rng.normal(size=N))  # roughly by a factor
    assert agree(edges(name, X[rows], rows), edges(name, X))


@pytest.mark.parametrize("name", SCREENS)
@quickly
@given(seed=seeds)
def test_dated_rows_are_taken_in_order(name, seed):
    rng = np.random.default_rng(seed)
    X, age = pd.DataFrame(table(rng).cumsum(0), pd.date_range("2024", periods=N)), rng.normal(size=N)
    rows = rng.permutation(N)
    in_order = edges(name, X, covariates=age)
    assert len(in_order) and edges(name, X.iloc[rows], rows, covariates=age[rows]).index.equals(
        in_order.index
    )


@pytest.mark.parametrize("name", [name for name in SCREENS if name != "RollingCorrelationScreen"])
@quickly
@given(seed=seeds)
def test_each_recording_may_have_its_own_units(name, seed):
    rng, groups = np.random.default_rng(seed), np.arange(400) // 40
    X = table(rng, 400)
    in_own_units = (X + rng.normal(0, 9, (10, P))[groups]) * rng.lognormal(0, 3, (10, 1))[groups]
    assert agree(edges(name, in_own_units, groups=groups), edges(name, X, groups=groups))


@pytest.mark.parametrize(
    "kind", ["interpolated rows", "overlapping pools", "relatives", "own rhythms", "own trends", "binary"]
)
@pytest.mark.parametrize("structure", ["modules", "factors"])
def test_a_true_factor_is_no_fault(kind, structure, rng):
    def counts(structure):
        X, arguments = draw_structured(kind, structure, 150, 500, 100, 0.85, rng)
        linked = CorrelationScreen().fit(X, **arguments).to_sparse()
        return np.count_nonzero(linked.diagonal(1)[:200:2]), linked[200:, 200:].nnz // 2

    (alone, _), (together, false) = counts("pairs"), counts(structure)
    assert together >= 0.9 * alone >= 60 and false <= 1


def test_replicates_count_as_one_in_any_order(rng):
    subjects = modular(50, [0.8] * 5 + [0] * 5, rng, 40)
    X = np.repeat(subjects, 3, 0) + 0.3 * rng.standard_normal((150, 400))
    in_blocks = np.vstack([X[0::3], X[1::3], X[2::3]])
    on_means = CorrelationScreen().fit(X.reshape(50, 3, -1).mean(1)).n_edges_
    for screen in (CorrelationScreen().fit(rows) for rows in (X, in_blocks, rng.permutation(X))):
        assert screen.n_edges_ == pytest.approx(on_means, rel=0.1)
        assert screen.n_effective_samples_ == pytest.approx(50, rel=0.1)


def test_one_more_row_changes_little():
    X = datasets.load_myoblasts().iloc[:, :500]
    counts = np.array([CorrelationScreen().fit(X[:n]).n_edges_ for n in range(140, 152)])
    assert counts.min() > 100 and np.abs(np.diff(np.log(counts))).max() < np.log(1.3)


def test_samples_that_are_sorted_by_age_keep_their_module(rng):
    age = np.sort(rng.uniform(20, 80, 100))
    X = rng.standard_normal((100, 400))
    X[:, :40] += 1.5 * stats.zscore(age)[:, None]
    assert CorrelationScreen().fit(X).n_edges_ >= 0.98 * 40 * 39 / 2


def test_a_table_that_is_sorted_by_a_column_is_no_series(rng):
    X = rng.standard_normal((64, 1500))
    X[:, :300] += 0.7 * rng.standard_normal((64, 1))
    in_order, shuffled = (CorrelationScreen().fit(Z) for Z in (X[np.argsort(X[:, 0])], X))
    assert in_order.n_edges_ == shuffled.n_edges_ > 30


def test_markers_of_a_rare_kind_keep_their_correlation(rng):
    X = rng.standard_normal((120, 6000))
    X[rng.permutation(120)[:9], :10] += 8
    found = CorrelationScreen().fit(X).edges()
    assert len(found) == 45 and found["target"].max() == 9
    plain = np.corrcoef(X[:, :10].T)[found["source"], found["target"]]
    np.testing.assert_allclose(found["correlation"], plain, atol=0.05)


@pytest.mark.parametrize(
    "scale",
    [
        lambda Z: np.round(2000 + 100 * Z),
        lambda Z: np.round(100 * np.exp(5 + 0.4 * Z)),
        lambda Z: np.clip(np.round(120 + 30 * Z), 0, 255),
        lambda Z: 95 * np.exp(Z) / np.exp(Z).sum(1).max(),
    ],
    ids=["readings", "cents", "grey levels", "sums under 100"],
)
def test_only_reads_and_shares_are_normalised(scale, rng):
    assert "normalization" not in CorrelationScreen().fit(scale(modular(60, [0.4], rng, 600))).steps().index


def test_a_chain_of_counts_is_no_row_of_libraries(rng):
    for _ in range(3):
        chain = 0.71 * datasets.make_banded(450, 50, coefficients=0.7, random_state=rng).data
        linked = corrgraph.PartialCorrelationScreen().fit(KINDS["counts"](chain, rng)).to_sparse()
        assert np.count_nonzero(linked.diagonal(1)) >= 46


def test_modules_of_counts_are_no_libraries(rng):
    counts = rng.poisson(np.exp(modular(300, [0.6] * 4, rng, 20) + rng.normal(3, 1, 80)))
    assert CorrelationScreen().fit(counts).n_edges_ >= 0.95 * 4 * 190


def test_values_that_span_many_digits_are_no_counts(rng):
    fpkm = (np.exp(rng.normal(0, 6, (30, 20_000))) * (rng.random((30, 20_000)) < 0.3)).astype(np.float32)
    assert "depth" not in CorrelationScreen().fit(fpkm).summary()["findings"]


def test_rounded_measurements_are_no_log_ratios_of_counts(rng):
    for _ in range(10):
        X = np.round(rng.normal(size=(40, 5000)) * np.exp(rng.normal(0.3, 0.4, (40, 1))))
        assert recognise(first_look(X)) is None


def test_steps_show_the_cost_of_each_and_can_be_skipped(rng):
    X = np.exp(planted_pairs(100, 200, 10, 0.9, rng).cumsum(0) / 10)
    screen, plain = CorrelationScreen().fit(X), CorrelationScreen(null="gaussian").fit(X)
    steps = screen.steps()
    assert steps["n_edges"].iloc[[0, -1]].tolist() == [plain.n_edges_, screen.n_edges_]
    assert "skip=['autocorrelation']" in str(screen.summary())
    unfiltered = CorrelationScreen(skip=["autocorrelation"]).fit(X)
    assert unfiltered.n_edges_ > 100 * screen.n_edges_ and "autocorrelation" not in unfiltered.steps().index
    for text in (str(unfiltered.summary()), unfiltered.methods()):
        assert "assume that no variable depends on its own past" in " ".join(text.split())
    assert CorrelationScreen(skip=SKIPPABLE).fit(X).n_edges_ == plain.n_edges_
    with pytest.raises(ValueError, match=r"skip must be.*'ties'"):
        CorrelationScreen(skip=["tie"]).fit(X)


@pytest.mark.parametrize("name", SCREENS)
def test_every_screen_has_steps_that_survive_saving(name, rng, tmp_path):
    X, screen = np.exp(table(rng)), getattr(corrgraph, name)(skip="weights")
    further = {"y": np.arange(N) % 2} if isinstance(screen, DifferentialCorrelationScreen) else {}
    further |= {"y": X[:, 0] + rng.normal(size=N)} if hasattr(screen, "_predictors") else {}
    further |= {"nodes": np.arange(P) // 2} if name == "CanonicalCorrelationScreen" else {}
    steps = screen.fit(X, **further).steps()
    assert steps.index[0] == "plain" and "shape" in steps.index and steps.index.is_unique
    assert "equally noisy" in screen.methods()
    screen.save(tmp_path / "saved.corrgraph")
    pd.testing.assert_frame_equal(corrgraph.load(tmp_path / "saved.corrgraph").steps(), steps)


def test_with_a_threshold_the_summary_says_that_levels_were_correlated(rng):
    text = " ".join(CorrelationScreen(threshold=0.9).fit(table(rng).cumsum(0)).summary().lines)
    assert "Only the p-values allow for that, by prewhitening" in text and "were prewhitened" not in text


@pytest.mark.parametrize("n_days", [60, 365])
def test_prices_that_stand_still_over_weekends_keep_their_links(n_days):
    rng = np.random.default_rng(0)
    prices = KINDS["prices over weekends"](planted_pairs(n_days, 20, 3, 0.85, rng), rng)
    prices = pd.DataFrame(prices, pd.date_range("2024", periods=n_days))
    for table in (prices, prices[prices.index.dayofweek < 5].asfreq("D"), np.log(prices).diff().dropna()):
        screen, clean = (
            corrgraph.CorrelationScreen().fit(X) for X in (table, table[table.index.dayofweek < 5])
        )
        pd.testing.assert_frame_equal(screen.edges(), clean.edges())
        assert {0, 2, 4} <= {*screen.edges()["source"]} and "idle rows" in screen.summary()["findings"]
        assert "rows in which every value was missing, zero, repeated or filled in" in screen.methods()
    assert screen.audit(table)["n_edges"].gt(0).sum() <= 4
    halves = corrgraph.DifferentialCorrelationScreen().fit(table, table.index > table.index[n_days // 2])
    assert halves.summary()["n_samples"] == len(table[table.index.dayofweek < 5])
    assert str(halves.summary()).count("unchanged") == 1 and "for lack of" not in str(halves.summary())
    named = corrgraph.CorrelationScreen(method="pearson").fit(prices)
    assert {0, 2, 4} <= {*named.edges()["source"]} and "carried forward" in named.summary()["findings"]


def test_empty_weekends_cost_a_window_none_of_its_links():
    walks = planted_pairs(260, 100, 10, 0.75, np.random.default_rng(0)).cumsum(0)
    clean = pd.DataFrame(walks, pd.bdate_range("2024", periods=260))
    screen = corrgraph.RollingCorrelationScreen(window="91D", step="91D")
    found = [screen.fit(table).windows()["n_edges"].mean() for table in (clean, clean.asfreq("D"))]
    assert found[0] >= 8 and found[1] >= found[0] - 0.5
