"""Patterns that repeat, and that take more than a few sine waves."""

import numpy as np
import pytest
import seasons
from scenarios import KINDS, planted_pairs, score
from seasons import dated

from corrgraph import CorrelationScreen


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", ["two weeks", "in five variables", "random walks", "trends", "an outage"])
def test_a_working_week_links_nothing_and_hides_nothing(kind):
    false, power = seasons.measure(kind, runs=2)
    assert false < 1.8 and power >= 0.9


def test_only_seasonal_variables_lose_their_means_by_phase(rng):
    X = planted_pairs(400, 60, 5, 0.6, rng)
    pattern = rng.normal(size=100)
    X[:, :4] += 2 * np.resize(pattern, 400)[:, None]
    screen = CorrelationScreen(ordered=True).fit(X)
    assert "Some variables repeat a pattern every 100 rows" in " ".join(str(screen.summary()).split())
    assert score(screen.edges(), 5) == (5, 0)
    found = screen.edges().set_index("source")["correlation"]
    residuals = X - np.tile(X.reshape(4, 100, -1).mean(0), (4, 1))
    assert found[0] == pytest.approx(np.corrcoef(residuals[:, :2].T)[0, 1], abs=0.015)
    assert found[8] == pytest.approx(np.corrcoef(X[:, 8:10].T)[0, 1], abs=0.015)


def test_a_season_can_be_kept(rng):
    X = rng.normal(size=(400, 40))
    X[:, :2] += 2 * np.resize(rng.normal(size=200), 400)[:, None]
    assert [CorrelationScreen(ordered=True, skip=skip).fit(X).n_edges_ for skip in ([], ["seasons"])] == [
        0,
        1,
    ]


def test_a_season_takes_its_degrees_of_freedom(rng):
    X = rng.normal(size=(300, 50)) + np.tile(rng.normal(size=(100, 50)), (3, 1))
    assert CorrelationScreen().fit(dated(X)).n_effective_samples_ == pytest.approx(200, rel=0.05)


def test_rows_that_were_pasted_twice_are_no_season(rng):
    X = KINDS["autoregressive"](rng.normal(size=(150, 60)), rng)
    findings = CorrelationScreen().fit(dated(np.r_[X, X])).summary()["findings"]
    assert "repeats" in findings and "season" not in findings


@pytest.mark.parametrize("kind", ["cycles", "band-passed", "weekly among daily series", "decaying bursts"])
def test_other_series_have_no_season(kind, rng):
    X = KINDS[kind](rng.normal(size=(200, 300)), rng)
    assert "season" not in CorrelationScreen().fit(X).summary()["findings"]


def test_recordings_lose_the_task_that_they_share(rng):
    task = np.resize(np.repeat([0, 2], 15), 150)[:, None] * rng.uniform(0.5, 2, 100)
    runs = [KINDS["autoregressive"](planted_pairs(150, 100, 5, 0.5, rng), rng) + task for _ in range(6)]
    assert score(CorrelationScreen().fit(runs).edges(), 5) == (5, 0)


def test_the_ends_of_band_passed_recordings_are_no_season(rng):
    runs = [KINDS["sharply band-passed"](rng.normal(size=(150, 100)), rng) for _ in range(6)]
    assert "season" not in CorrelationScreen().fit(runs).summary()["findings"]


def test_monthly_figures_keep_their_samples(rng):
    for _ in range(3):
        months = rng.normal(size=(12, 100)) + 2 * (np.c_[:12] == 11)
        logs = planted_pairs(180, 100, 5, 0.6, rng).cumsum(0) / 2 + np.tile(months, (15, 1))
        screen = CorrelationScreen().fit(dated(np.exp(logs / 20)))
        assert screen.n_effective_samples_ > 150 and score(screen.edges(), 5)[0] == 5


def test_a_rough_common_factor_does_not_make_dated_rows_replicates(rng):
    for _ in range(3):
        X = KINDS["autoregressive"](rng.normal(size=(312, 120)), rng)
        X += np.resize(rng.normal(size=52), 312)[:, None] * rng.uniform(0.5, 2, 120)
        assert CorrelationScreen().fit(dated(X)).n_edges_ <= 1
