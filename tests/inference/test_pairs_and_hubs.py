from itertools import permutations
from math import factorial

import numpy as np
import pytest
from scenarios import CORRECTED_CELLS, KINDS, draw, planted_pairs, score
from scipy import signal, stats

from corrgraph import CorrelationScreen, theory
from corrgraph._inference.multiplicity import benjamini_hochberg
from corrgraph._inference.rank_tails import smooth_log_tail
from corrgraph._scores.ranks import normal_quantiles, ranks
from corrgraph._tail import log_tail


def findings(X, **arguments):
    return CorrelationScreen().fit(X, **arguments).summary()["findings"]


def pvalue(x, y):
    return CorrelationScreen(threshold=0, ordered=False).fit(np.column_stack([x, y])).edges()["pvalue"].item()


def modules_beside_noise(n, p, rng):
    X = rng.standard_normal((n, p))
    X[:, : p // 2] += 2 * rng.standard_normal((n, 2))[:, np.arange(p // 2) % 2]
    return X


@pytest.mark.parametrize("kind", KINDS)
def test_false_edges_are_as_rare_as_promised(kind):
    """At a loose alpha each run expects three false edges, which measures the rate in few runs."""
    rng, true, false = np.random.default_rng(0), 0, 0
    for _ in range(5):
        X, arguments = draw(kind, 90, 400, 20, 0.95, rng)
        counts = score(CorrelationScreen(1 - np.exp(-3)).fit(X, **arguments).edges(), 20)
        true, false = true + counts[0], false + counts[1]
    assert false <= stats.poisson.ppf(0.9999, 15)
    if kind not in CORRECTED_CELLS:  # `test_leaks` tries their power on more cells
        assert true >= (10 if kind == "log-normalised cells" else 20)  # 90 cells hold few reads


@pytest.mark.parametrize("half", [0, 1])
def test_false_edges_are_as_rare_among_many_samples(half):
    """Three are promised for each kind. Only their sum can show a leak of twice that."""
    counts = {}
    for seed, kind in list(enumerate(KINDS))[half::2]:
        X, arguments = draw(kind, 500, 200, 0, 0, np.random.default_rng(seed))
        counts[kind] = CorrelationScreen(1 - np.exp(-3)).fit(X, **arguments).n_edges_
    assert max(counts.values()) <= stats.poisson.ppf(0.99999, 3), counts
    assert sum(counts.values()) <= stats.poisson.ppf(0.9999, 3 * len(counts))


@pytest.mark.parametrize(
    "fault", ["one wild sample", "many copies of a sample", "one large group", "a spike in a recording"]
)
def test_a_lopsided_design_makes_no_edges(fault):
    rng, rows = np.random.default_rng(0), np.arange(200)
    Z, groups = rng.standard_normal((200, 1000)), None
    if fault == "one wild sample":
        Z = rng.standard_normal((1000, 600)) * np.where(np.arange(1000)[:, None] == 5, 10, 1)
    elif fault == "many copies of a sample":
        Z = Z[rng.permutation(np.where(rows < 20, 0, rows))] + 0.1 * rng.standard_normal(Z.shape)
    elif fault == "one large group":
        Z, groups = Z + rng.standard_normal(1000) * (rows[:, None] < 100), np.where(rows < 100, 0, rows)
    else:
        Z, groups = Z * np.where(rows[:, None] == 5, 100, 1), rows // 100
    assert CorrelationScreen(1 - np.exp(-3)).fit(Z, groups=groups).n_edges_ <= stats.poisson.ppf(0.9999, 3)


def test_long_growth_curves_are_not_taken_for_sorted_samples():
    screen = CorrelationScreen().fit(draw("growth curves", 4000, 100, 0, 0, np.random.default_rng(0))[0])
    assert "sorted" not in screen.summary()["findings"] and screen.n_edges_ <= 2


@pytest.mark.parametrize("n", [2, 64, 174])
def test_ranks_tell_apart_values_that_differ_in_their_last_bit(n):
    values = np.random.default_rng(n).standard_normal((40, n))
    values[:10] = -1 - np.argsort(values[:10]) * 2.0**-52
    values[10:20] = (values[10:20] / 2).round()  # ties, and zeros of both signs
    values[20, 0], values[21, -1] = np.inf, -np.inf
    assert np.array_equal(ranks(values, None), stats.rankdata(values, axis=1) - (n + 1) / 2)


def test_the_published_theory_alone_fails_these_tests():
    X, _ = draw("random walks", 90, 400, 0, 0, np.random.default_rng(0))
    assert CorrelationScreen(null="gaussian").fit(X).n_edges_ > 1000


def test_gaussian_data_loses_nothing():
    rng = np.random.default_rng(1)
    for n in (10, 40, 150):
        X = planted_pairs(n, 500, 50, 0.95, rng)
        assert CorrelationScreen().fit(X).edges().equals(CorrelationScreen(null="gaussian").fit(X).edges())


@pytest.mark.parametrize(
    ("kind", "finding"),
    [
        ("lognormal", "shape"),
        ("binary", "ties"),
        ("shared row scale", "row scale"),
        ("weakly autoregressive", "serial"),
        ("hidden replicates", "repeats"),
        ("volatility clusters", "volatility"),
    ],
)
def test_the_summary_names_what_was_found(kind, finding):
    assert finding in findings(draw(kind, 120, 500, 0, 0, np.random.default_rng(2))[0])


def test_repeats_are_found_among_many_samples():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((3000, 100)), 2, axis=0) + 0.1 * rng.standard_normal((6000, 100))
    assert CorrelationScreen().fit(rng.permutation(X)).summary()["n_groups"] == pytest.approx(3000, abs=30)


def test_sparse_counts_are_not_taken_for_repeats_or_series():
    rng = np.random.default_rng(0)
    X = rng.poisson(np.exp(rng.normal(-3, 1, 600)), (3000, 600))
    assert findings(X) == ["ties"]
    assert findings(X, covariates=np.repeat(list("abc"), 1000)) == ["ties"]


def test_a_handful_of_series_among_many_variables_is_noticed():
    X = np.random.default_rng(3).standard_normal((150, 15_000))
    X[:, -12:] = X[:, -12:].cumsum(0)
    assert CorrelationScreen(null="gaussian").fit(X).n_edges_ > 10
    assert CorrelationScreen(alpha=0.01).fit(X).n_edges_ == 0


def test_a_faint_rhythm_costs_only_the_pairs_that_have_it():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 200))
    X[:, 100:] += 0.7 * np.tile(rng.standard_normal((200, 100)), (10, 1))  # too long a period for a filter
    screen = CorrelationScreen(1 - np.exp(-30)).fit(signal.lfilter([1], [1, -0.5], X, axis=0))
    assert "rhythms" in screen.summary()["findings"] and "far tail" not in screen.summary()["findings"]
    assert screen.n_edges_ <= stats.poisson.ppf(0.9999, 30)
    assert len(screen.edges().query("target < 100")) >= stats.poisson.ppf(0.01, 30 / 4)
    assert "rhythms" not in findings(rng.standard_normal((400, 500)).cumsum(0))


def test_row_order_has_no_effect_when_told_so():
    rng = np.random.default_rng(4)
    X = np.exp(modules_beside_noise(60, 200, rng)) / rng.chisquare(8, (60, 1))
    first, second = (CorrelationScreen(ordered=False).fit(Z).to_sparse() for Z in (X, rng.permutation(X)))
    assert first.nnz > 1000 and abs(first - second).max() < 1e-12


def test_two_valued_pairs_get_fishers_exact_test():
    x, y = np.zeros((2, 300))
    x[:12], y[5:14] = 1, 1
    assert pvalue(x, y) == pytest.approx(stats.hypergeom.sf(6, 300, 12, 9), rel=1e-3)


def test_the_rank_tail_follows_a_full_enumeration():
    scores = normal_quantiles(8)
    sizes = np.sort(np.abs(scores[np.array(list(permutations(range(8))))] @ scores))[::-1]
    chosen = sizes[[1, 20, 200, 2000]]
    exact = np.mean(sizes[:, None] >= chosen - 1e-12, axis=0)
    ratios = np.exp(smooth_log_tail(chosen, np.full(4, 8.0), np.zeros(4), np.ones(4))) / exact
    assert ratios.min() > 0.6 and ratios.max() < 2.5


@pytest.mark.parametrize("n", [4, 6, 10, 15])
def test_perfect_ranks_are_never_rarer_than_one_shuffle(n):
    X = np.column_stack([np.arange(n), np.arange(n) ** 2])
    edges = CorrelationScreen(method="spearman", threshold=0, ordered=False).fit(X).edges()
    assert edges["pvalue"].item() >= 2 / factorial(n)


def test_the_closed_form_tail_is_within_two_percent():
    r, n = np.linspace(0, 0.2, 50), np.tile([300.0, 3000.0], 25)
    assert np.abs(smooth_log_tail(r, n, np.zeros(50), np.zeros(50)) - log_tail(r, n)).max() < 0.02


def test_the_tail_keeps_its_digits_in_float32_among_millions_of_samples():
    r, n, none = np.linspace(0, 0.004, 50), np.full(50, 3e6), np.zeros(50)
    tails = smooth_log_tail(*np.array([r, n, none, none], np.float32))
    assert np.abs(tails - log_tail(r, n)).max() < 0.02


def test_benjamini_hochberg_is_scipys():
    X = planted_pairs(40, 80, 25, 0.6, np.random.default_rng(5))
    upper = np.triu_indices(80, 1)
    pvalues = theory.edge_pvalue(np.corrcoef(X.T)[upper], 40)
    expected = stats.false_discovery_control(pvalues)
    np.testing.assert_allclose(np.exp(benjamini_hochberg(np.log(pvalues), len(pvalues))), expected)
    edges = CorrelationScreen(0.1, control="fdr", null="gaussian").fit(X).edges()
    np.testing.assert_allclose(edges["pvalue_adjusted"], np.sort(expected[expected <= 0.1]))


def test_noise_beside_modules_is_no_hub():
    rng = np.random.default_rng(6)
    draws = [modules_beside_noise(50, 400, rng) for _ in range(12)]
    published, guarded = (
        sum((CorrelationScreen(min_degree=8, null=null).fit(X).hubs().index >= 200).any() for X in draws)
        for null in ("gaussian", "auto")
    )
    assert published >= 9 and guarded <= 2


def test_a_hub_of_weak_edges_is_found_and_agrees_with_its_pvalue():
    X = np.random.default_rng(7).standard_normal((80, 600))
    X[:, 1:13] += 0.55 * X[:, :1]
    screen = CorrelationScreen(min_degree=6).fit(X)
    assert screen.hubs().index[0] == 0
    assert screen.threshold_ < theory.screening_threshold(80, 600) - 0.05
    assert set(screen.hubs().index) == set(np.flatnonzero(screen.hub_pvalues(6) <= 0.05))


@pytest.mark.parametrize(
    "options",
    [{}, {"min_degree": 3}, {"threshold": 0.7}, {"method": "spearman"}, {"max_edges": 300}],
    ids=str,
)
def test_hub_pvalues_are_the_same_from_one_wide_scan_and_from_two(monkeypatch, options):
    rng = np.random.default_rng(0)
    X = np.exp(rng.standard_normal((60, 400)) + rng.standard_normal((60, 1)) * np.linspace(0, 1.2, 400))
    screens = []
    for cheap in (0, 1):
        monkeypatch.setattr("corrgraph._stages.search.CHEAP", cheap)
        screens.append(CorrelationScreen(**options).fit(X))
    twice, wide = screens
    assert wide.edges().equals(twice.edges()) and wide.result_.rejected == twice.result_.rejected
    pvalues = wide.hub_pvalues(wide.min_degree)
    np.testing.assert_allclose(pvalues, twice.hub_pvalues(wide.min_degree), rtol=1e-3)
    assert np.any((pvalues > 0.05) & (pvalues < 0.99)) and np.any(pvalues < 0.05)
