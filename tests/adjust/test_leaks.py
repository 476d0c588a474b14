"""Routine inputs without a true edge, in which a plain test finds many."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scenarios import CORRECTED_CELLS, KINDS, planted_pairs, score
from scipy import signal, sparse, stats

import corrgraph
from corrgraph import (
    CorrelationScreen,
    DependenceScreen,
    DifferentialCorrelationScreen,
    PredictiveCorrelationScreen,
    RollingCorrelationScreen,
    analysis,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_few(screens, promised):
    """Each screen promises so many false edges. Pooled, twice as many would show."""
    screens = list(screens)
    assert sum(screen.n_edges_ for screen in screens) <= stats.poisson.ppf(0.999, promised * len(screens))


def loose(name="CorrelationScreen"):
    return getattr(corrgraph, name)(alpha=-np.expm1(-5))


def reads(n, p, rng):
    return rng.poisson(rng.lognormal(0, 0.6, (n, 1)) * rng.lognormal(2, 1.5, p) * rng.gamma(8, 1 / 8, (n, p)))


def band_passed(n, p, rng, band=(0.01, 0.08)):
    return signal.sosfiltfilt(
        signal.butter(5, band, "bandpass", fs=1, output="sos"), rng.normal(size=(n, p)), 0
    )


def with_a_stray_cell(rng):
    counts = reads(80, 200, rng)
    counts[3, 5] = -1
    return counts


def genes_and_antibodies(rng):
    """Their depths are alike, so only their types tell them apart."""
    depth, types = rng.lognormal(0, 0.7, (200, 1)), ["Gene Expression"] * 150 + ["Antibody Capture"] * 20
    counts = rng.poisson(depth * np.c_[reads(200, 150, rng), reads(200, 20, rng)])
    return anndata.AnnData(counts, var=pd.DataFrame({"feature_types": types}, np.arange(170).astype(str)))


def cut_by_fourier(rng):
    waves = np.fft.rfft(rng.normal(size=(200, 100)), axis=0)
    return np.fft.irfft(waves * (np.abs(np.arange(101) - 22) < 18)[:, None], axis=0)


INPUTS = {
    "a narrow band": lambda rng: band_passed(400, 100, rng),
    "a band cut by Fourier": cut_by_fourier,
    "shares with a pseudocount": lambda rng: (c := reads(80, 200, rng) + 0.5) / c.sum(1, keepdims=True),
    "asinh of counts": lambda rng: np.arcsinh(reads(80, 200, rng) / 5),
    "counts and a trait": lambda rng: sparse.csr_array(np.c_[reads(80, 200, rng), rng.normal(size=80)]),
    "logs of counts and an age": lambda rng: np.c_[np.log1p(reads(80, 200, rng)), rng.normal(60, 9, 80)],
    "a stray cell": with_a_stray_cell,
    "genes and antibodies": genes_and_antibodies,
    "narrow triplicates": lambda rng: rng.permutation(
        KINDS["hidden replicates"](rng.normal(size=(90, 15)), rng)
    ),
    "repeated rows": lambda rng: rng.permutation(np.tile(rng.normal(size=(40, 8)), (2, 1))),
    "a glitch in 30 rows": lambda rng: KINDS["a glitch in walks"](rng.normal(size=(30, 400)), rng),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_false_edges_are_rare(kind, rng):
    assert_few((loose().fit(INPUTS[kind](rng)) for _ in range(6)), 5)


@pytest.mark.parametrize(
    "name", ["PartialCorrelation", "LaggedCorrelation", "Dependence", "RollingCorrelation"]
)
def test_other_screens_hold_on_a_narrow_band(name, rng):
    assert_few((loose(f"{name}Screen").fit(band_passed(240, 30, rng)) for _ in range(3)), 5)


def test_a_narrow_band_makes_no_change(rng):
    screens = [
        DifferentialCorrelationScreen().fit(band_passed(240, 20, rng), np.arange(240) < 120) for _ in range(5)
    ]
    assert sum(len(screen.changes()) > 0 for screen in screens) <= 1


def test_a_faint_cycle_that_fades_is_no_change_of_the_network(rng):
    cycle = np.resize(rng.normal(size=7), 160)[:, None] * np.linspace(0.4, 0, 160)[:, None]
    draws = (cycle + signal.lfilter([1], [1, -0.6], rng.normal(size=(160, 30)), axis=0) for _ in range(6))
    screens = (DifferentialCorrelationScreen().fit(X, np.arange(160) < 80) for X in draws)
    assert sum(screen.summary()["pvalue_network"] <= 0.05 for screen in screens) <= 2


def test_spikes_that_recur_make_no_edges(rng):
    """Each series repeats one spiky pattern from a time of its own, as traffic repeats a daily schedule."""

    def series():
        pattern = rng.standard_t(2, 50).clip(-6, 6)
        return signal.lfilter([1], [1, -0.5], rng.normal(size=(150, 40)), axis=0) + 0.3 * np.column_stack(
            [np.resize(np.roll(rng.permutation(pattern), shift), 150) for shift in rng.integers(50, size=40)]
        )

    assert_few((loose().fit(series()) for _ in range(5)), 5)


def test_on_off_series_seldom_ring():
    draws = (
        KINDS["on-off series"](np.random.default_rng(seed).normal(size=(240, 20)), None) for seed in range(6)
    )
    assert sum(RollingCorrelationScreen(60, 60).fit(X).windows()["alarm"].any() for X in draws) <= 1


def test_sparse_responses(rng):
    def sparse_values(p):
        return rng.lognormal(size=(150, p)) * (rng.random((150, p)) < rng.choice([0.01, 0.03, 0.5], p))

    assert_few(
        (
            PredictiveCorrelationScreen(-np.expm1(-5)).fit(sparse_values(300), sparse_values(30))
            for _ in range(4)
        ),
        5,
    )


def test_numbered_batches_are_categories(rng):
    batch = pd.Series(rng.permutation(100) % 4 + 1, name="plate")
    X = rng.standard_normal((100, 60)) + rng.standard_normal((5, 60))[batch]
    X[:, :4] += 2 * rng.standard_normal((100, 1))
    numbered, named = (
        CorrelationScreen().fit(X, covariates=b) for b in (batch.to_numpy(), batch.astype(str))
    )
    assert (
        numbered.n_edges_ == 6 and numbered.summary()["n_covariates"] == named.summary()["n_covariates"] == 3
    )
    first, second = (
        analysis.Eigengenes(CorrelationScreen()).fit_transform(X, covariates=b)
        for b in (batch, batch.astype(str))
    )
    np.testing.assert_allclose(first, second, atol=1e-8)


def test_groups_that_lack_samples_are_refused_by_name(rng):
    X = pd.DataFrame(rng.standard_normal((30, 9)), [f"mouse {k}" for k in range(30)])
    with pytest.raises(ValueError, match="groups lacks 20 samples of X, such as 'mouse 10'"):
        CorrelationScreen().fit(X, groups=pd.Series(np.arange(30) // 3, X.index)[:10])


def test_dates_that_may_run_either_way_are_refused(rng):
    X = pd.DataFrame(
        rng.standard_normal((8, 3)),
        [f"0{day}/0{month}/2024" for day, month in ["31", "12", "21", "42", "13", "51", "25", "34"]],
    )
    with pytest.raises(ValueError, match="the day or the month"):
        CorrelationScreen().fit(X)


@pytest.mark.parametrize("memory", [0, 0.9])
def test_the_summary_says_what_drifting_totals_were_taken_for(memory, rng):
    own = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=(240, 40)), axis=0)
    rates = np.exp(rng.normal(3, 1, 40) + 0.4 * own + np.linspace(0, 3, 240)[:, None])
    screen = RollingCorrelationScreen().fit(
        pd.DataFrame(rng.poisson(rates), pd.date_range("2024", periods=240))
    )
    assert ("taken for a shared cause" if memory else "taken for depth") in " ".join(screen.summary().lines)
    assert memory or (screen.n_edges_ <= 1 and not screen.windows()["alarm"].any())


@pytest.mark.parametrize("centred", [True, False])
def test_scaled_cells_keep_their_program_and_gain_no_edges(centred, rng):
    logs = rng.normal(0, 0.8, (1500, 1)) + rng.normal(-1, 1.5, 600)
    logs[:, :10] = logs.mean(1, keepdims=True) + 1 + rng.standard_normal((1500, 1))
    counts = rng.poisson(np.exp(logs) * rng.gamma(3, 1 / 3, logs.shape))
    scaled = np.minimum(stats.zscore(np.log1p(1e4 * counts / counts.sum(1, keepdims=True))), 10)
    scaled = scaled if centred else sparse.csr_array(scaled - scaled.min(0))
    guarded, unguarded = (
        CorrelationScreen(skip=skip).fit(scaled).to_sparse() for skip in ((), "detection limits")
    )
    assert guarded[:10, :10].nnz == 90 and guarded[10:, 10:].nnz == 0 < unguarded[10:, 10:].nnz


@pytest.mark.parametrize("kind", ["high-passed", "overlapping returns"])
def test_filtered_series_of_twenty_rows(kind, rng):
    assert_few((loose().fit(KINDS[kind](rng.normal(size=(20, 4000)), rng)) for _ in range(2)), 1.5 * 5)


CURVED = {
    "shares": lambda line, noise: stats.norm.cdf(line + noise / 2),
    "ratings": lambda line, noise: np.clip(np.rint(3 + 2 * line + noise), 1, 5),
    "a peak in the middle": lambda line, noise: 3 * np.exp(-(line**2)) + noise,
}


@pytest.mark.parametrize("kind", CURVED)
def test_a_curved_effect_of_a_covariate_links_nothing(kind, rng):
    age = rng.uniform(-1.7, 1.7, 400)
    X = CURVED[kind](np.outer(age, rng.normal(size=300)), planted_pairs(400, 300, 10, 0.7, rng))
    found, false = score(CorrelationScreen().fit(X, covariates=age).edges(), 10)
    assert found == 10 and false <= 1
    assert score(CorrelationScreen(skip=["curves", "logarithm"]).fit(X, covariates=age).edges(), 10)[1] > 5


@pytest.mark.parametrize("declared", [True, False])
def test_subjects_are_no_curve_in_their_age(declared, rng):
    subjects = rng.permutation(120) % 40
    X = 2 * rng.standard_normal((40, 500))[subjects] + rng.standard_normal((120, 500))
    design = {"covariates": rng.normal(size=40)[subjects], "groups": subjects if declared else None}
    assert "curves" not in CorrelationScreen().fit(X, **design).steps().index


def test_two_undated_walks_among_noise(rng):
    def with_walks():
        X = rng.standard_normal((150, 300))
        return np.c_[X[:, :2].cumsum(0), X[:, 2:]]

    assert sum(CorrelationScreen().fit(with_walks()).to_sparse()[0, 1] != 0 for _ in range(20)) <= 1


def test_a_small_module_that_the_samples_were_sorted_by_is_no_walk(rng):
    X = rng.standard_normal((100, 300))
    X[:, :3] += 3 * np.sort(rng.standard_normal(100))[:, None]
    assert CorrelationScreen().fit(X).to_sparse()[:3, :3].nnz == 6


def cells_with_a_program(kind, rng):
    logs = rng.standard_normal((1500, 300))
    logs[:, :20] = 0.3 * logs[:, :20] + 1.2 * rng.standard_normal((1500, 1))
    return KINDS[kind](logs, rng)


@pytest.mark.parametrize("kind", CORRECTED_CELLS)
@pytest.mark.parametrize("screen", [CorrelationScreen, DependenceScreen])
def test_the_zeros_of_corrected_cells_make_no_edges(screen, kind, rng):
    X = cells_with_a_program(kind, rng)
    assert np.median(np.abs(stats.spearmanr(X[:, 20:]).statistic)) > 0.05  # chance gives 0.017
    linked = (fitted := screen().fit(X)).to_sparse()
    assert "split ties" in fitted.summary()["findings"]
    assert linked[:20, :20].nnz > 200 and linked[20:, 20:].nnz <= 2


def test_sparse_residuals_are_no_preserved_module(rng):
    X = cells_with_a_program("Pearson residuals", rng)
    labels = np.full(300, -1)
    labels[:20], labels[20 + np.argsort(-stats.skew(X[:, 20:]))[:40]] = 0, 1
    assert (analysis.preservation(labels, X)["pvalue_adjusted"] < 0.05).tolist() == [True, False]


def test_a_strong_factor_in_skewed_data_is_no_split_tie(rng):
    X = np.exp(2 * (0.95 * rng.standard_normal((200, 1)) + 0.3 * rng.standard_normal((200, 100))))
    screen = CorrelationScreen().fit(X)
    assert screen.n_edges_ == 100 * 99 / 2 and "split ties" not in screen.summary()["findings"]


def test_covariates_that_were_regressed_out_before_are_recovered(rng):
    X, covariates = np.exp(planted_pairs(80, 1000, 100, 0.8, rng)), rng.standard_normal((80, 15))
    design = np.column_stack([np.ones(80), covariates])
    residuals = X - design @ np.linalg.lstsq(design, X)[0]
    recovered, declared = loose().fit(residuals), loose().fit(residuals, covariates=covariates)
    assert recovered.n_edges_ > 90 and "empty directions" in recovered.summary()["findings"]
    pd.testing.assert_frame_equal(recovered.edges(), declared.edges(), rtol=0.3)


def test_stale_prices_do_not_depend_on_each_other(rng):
    prices = pd.DataFrame(np.exp(0.02 * rng.standard_normal((600, 150)).cumsum(0)))
    assert_few(
        [loose("DependenceScreen").fit(prices.where(rng.random(prices.shape) > 0.45).ffill().bfill())], 5
    )


def test_hellinger_transformed_taxa_are_taken_for_shares(rng):
    reads = KINDS["reads of taxa"](rng.standard_normal((400, 200)), rng)
    screen = loose().fit(np.sqrt(reads / reads.sum(1, keepdims=True)))
    assert "roots of shares of a whole" in screen.methods()
    assert_few([screen], 5)


def test_log_cpm_with_a_prior_count_keeps_its_zeros_tied(rng):
    """As edgeR makes them. A few abundant genes close the table, so it is normalised again."""
    logs = rng.normal(1.5, 2.5, 800) + rng.normal(0, 0.5, (300, 800)) + rng.normal(0, 0.4, (300, 1))
    totals = (reads := rng.poisson(np.exp(logs))).sum(1, keepdims=True)
    priors = 2 * totals / totals.mean()
    screen = loose().fit(np.log2((reads + priors) / (totals + 2 * priors) * 1e6))
    assert "composition" in screen.summary()["findings"]
    assert_few([screen], 5)


@pytest.mark.parametrize("screen", [CorrelationScreen, DependenceScreen])
def test_weekly_series_among_daily_ones_keep_their_links_and_gain_none(screen, rng):
    X = KINDS["weekly among daily series"](planted_pairs(600, 200, 20, 0.8, rng), rng)
    true, false = score(screen().fit(X).edges(), 20)
    assert true == 20 and false <= 1


@pytest.mark.parametrize("saved", [np.positive, np.exp2, lambda logs: logs.round(2)])
def test_values_imputed_before_normalising_keep_their_links_and_gain_none(saved, rng):
    Z = rng.normal(size=(80, 1500))
    Z[:, 1:40:2] = 0.9 * Z[:, :40:2] + 0.44 * Z[:, 1:40:2]
    screen = CorrelationScreen().fit(saved(KINDS["imputed, then normalised"](Z, rng)))
    edges = screen.edges()
    is_planted = (edges.source // 2 == edges.target // 2) & (edges.target < 40)
    assert is_planted.sum() >= 16
    assert (~is_planted).sum() <= 2
    assert "imputed floor" in screen.summary()["findings"]


@pytest.mark.parametrize("kind", ["near copies", "ratings", "rounded", "one floor for all"])
def test_repeated_differences_alone_are_no_floor(kind, rng):
    factor, noise = rng.normal(size=(80, 1)), rng.normal(size=(80, 600))
    X = {
        "near copies": np.hstack([factor + 1e-4 * noise[:, :100], noise[:, 100:]]),
        "ratings": np.clip(np.round(3 + factor + noise), 1, 5),
        "rounded": noise.round(1),
        "one floor for all": np.maximum(noise, -0.3),
    }[kind]
    assert "imputed floor" not in CorrelationScreen().fit(X).summary()["findings"]


def test_eigengenes_of_imputed_values_are_the_same_for_new_samples(rng):
    X = KINDS["imputed, then normalised"](rng.normal(size=(60, 400)), rng)
    eigengenes = analysis.Eigengenes(labels=np.arange(400) // 100)
    np.testing.assert_allclose(eigengenes.fit_transform(X), eigengenes.transform(X))


def visits(rng, n_subjects=50, n_traits=150, n_variables=600):
    """A table of visits, with traits that each subject has once. The first ten pairs are linked."""
    subjects = np.repeat(np.arange(n_subjects), rng.integers(1, 8, n_subjects))
    X = rng.normal(size=(len(subjects), n_variables))
    X[:, :n_traits] = planted_pairs(n_subjects, n_traits, 10, 0.9, rng)[subjects].round(1)
    return X, subjects


@pytest.mark.parametrize("shuffled", [False, True])
def test_traits_that_are_repeated_at_each_visit_count_once(shuffled, rng):
    X, _ = visits(rng)
    X = rng.permutation(X) if shuffled else X
    screen = CorrelationScreen().fit(X)
    n_true, n_false = score(screen.edges(), 10)
    assert n_true >= 9 and n_false <= 1 and screen.summary()["n_groups"] == 50
    assert score(CorrelationScreen(skip=["groups"]).fit(X).edges(), 10)[1] > 20


def test_repeated_traits_show_no_dependence(rng):
    n_true, n_false = score(DependenceScreen().fit(visits(rng)[0]).edges(), 10)
    assert n_true >= 7 and n_false <= 1


def test_traits_of_declared_subjects_are_no_time_course(rng):
    X, subjects = visits(rng)
    assert "time course" not in CorrelationScreen().fit(X, groups=subjects).summary()["findings"]


@pytest.mark.parametrize("kind", ["one rounded cause", "haplotypes", "weekly series", "moved zeros"])
def test_other_repeats_are_no_subjects(kind, rng):
    X = rng.normal(size=(200, 400))
    X[:, :40] = {
        "one rounded cause": (X[:, :1] + 0.01 * X[:, 1:41]).round(1),
        "haplotypes": rng.integers(2, size=(12, 40))[rng.integers(12, size=200)],
        "weekly series": X[:40, :40].cumsum(0).repeat(5, axis=0),
        "moved zeros": np.where(X[:, :40] > 2, X[:, :40], rng.normal(0, 0.1, (10, 40))[np.arange(200) % 10]),
    }[kind]
    assert "groups" not in CorrelationScreen().fit(X).summary()["findings"]


MISSING_HOURS = {
    "outages": lambda hours, rng: hours // 17 % 9 != 4,
    "a fifth": lambda hours, rng: rng.random(len(hours)) > 0.2,
    "nights": lambda hours, rng: (hours % 24 < 11) & (rng.random(len(hours)) > 0.05),
}


@pytest.mark.parametrize(
    ("missing", "dated"), [*((name, True) for name in MISSING_HOURS), ("a fifth", False)]
)
def test_a_daily_cycle_keeps_its_phase_across_missing_rows(missing, dated, rng):
    hours = np.arange(600)
    X = planted_pairs(600, 300, 10, 0.6, rng) + np.cos(hours[:, None] * np.pi / 12 + rng.normal(size=300))
    is_kept = MISSING_HOURS[missing](hours, rng)
    X[~is_kept] = np.nan
    X = pd.DataFrame(X, pd.date_range("2024", periods=600, freq="h"))[is_kept] if dated else X
    n_true, n_false = score(CorrelationScreen().fit(X).edges(), 10)
    assert n_true == 10 and n_false <= 1


def test_small_samples_lie_on_the_floor_together_and_link_nothing(rng):
    X = KINDS["imputed, then normalised"](planted_pairs(1000, 400, 10, 0.5, rng), rng)
    n_true, n_false = score(CorrelationScreen().fit(X).edges(), 10)
    assert n_true >= 9 and n_false <= 1


def test_a_named_method_leaves_empty_rows_out_and_no_others(rng):
    X = planted_pairs(600, 300, 10, 0.6, rng) + np.cos(np.c_[:600] * np.pi / 12 + rng.normal(size=300))
    X[rng.random(600) < 0.2] = np.nan
    n_true, n_false = score(CorrelationScreen(method="spearman").fit(X).edges(), 10)
    assert n_true == 10 and n_false <= 1
    X = planted_pairs(200, 50, 5, 0.9, rng) * (rng.random((200, 1)) > 0.2)
    edge = CorrelationScreen(method="spearman").fit(X).edges().iloc[0]
    assert edge.correlation == pytest.approx(stats.spearmanr(X[:, [int(edge.source), int(edge.target)]])[0])


def test_interpolated_outages_are_left_out(rng):
    X = pd.DataFrame(KINDS["autoregressive"](planted_pairs(300, 100, 5, 0.6, rng), rng))
    is_lost = np.isin(X.index // 10, [3, 11, 12, 20, 27])
    filled = X[~is_lost].reindex(X.index).interpolate().astype(np.float32)
    screen = CorrelationScreen().fit(filled)
    assert set(screen.edges()["n_samples"]) == {250} and score(screen.edges(), 5) == (5, 0)


def test_series_that_follow_the_temperature_along_a_bend_are_not_linked(rng):
    memory = KINDS["autoregressive"]
    temperature = 2 * memory(rng.normal(size=(730, 1)), rng) - 9 * np.cos(np.c_[:730] * 2 * np.pi / 365)
    heating = np.maximum(-temperature, 0) * rng.uniform(0.2, 0.6, 100)
    X = memory(planted_pairs(730, 100, 5, 0.4, rng), rng) + heating
    n_true, n_false = score(CorrelationScreen().fit(X, covariates=temperature).edges(), 5)
    assert n_true == 5 and n_false <= 1


def test_closed_hours_are_left_out_of_counts(rng):
    counts = rng.poisson(np.exp(2 + 0.4 * KINDS["autoregressive"](rng.normal(size=(240, 40)), rng)))
    screen = CorrelationScreen().fit(counts * (np.c_[:240] % 24 > 11))
    assert "idle rows" in screen.summary()["findings"] and not screen.n_edges_


@pytest.mark.parametrize("layout", ["dates start again", "firm and date", "date and firm"])
def test_the_series_of_a_panel_are_its_groups(layout, rng):
    walks = [planted_pairs(40, 60, 5, 0.6, rng).cumsum(0) + 20 * rng.normal(size=60) for _ in range(6)]
    panel = pd.concat({k: pd.DataFrame(X, pd.date_range("2024", periods=40)) for k, X in enumerate(walks)})
    panel = {"dates start again": panel.droplevel(0), "date and firm": panel.swaplevel().sort_index()}.get(
        layout, panel
    )
    found, declared = (CorrelationScreen().fit(X).edges() for X in (panel, walks))
    assert score(found, 5) == (5, 0)
    np.testing.assert_allclose(found["correlation"], declared["correlation"], atol=0.01)


def test_trading_days_give_walks_no_weekly_cycle(rng):
    prices = pd.DataFrame(rng.normal(size=(500, 200)).cumsum(0), pd.bdate_range("2024", periods=500))
    assert "cycles" not in CorrelationScreen().fit(prices).summary()["findings"]


def test_short_runs_of_uneven_replicates_are_no_series(rng):
    def replicates():
        sets = np.repeat(np.arange(15), rng.integers(1, 4, 15))
        return rng.normal(size=(15, 3000))[sets] + 0.5 * rng.normal(size=(len(sets), 3000))

    assert_few((CorrelationScreen(-np.expm1(-5)).fit(replicates()) for _ in range(4)), 5)


def test_weights_leave_large_groups_of_close_replicates_counting_once(rng):
    groups = np.sort(rng.integers(200, size=300))
    tables = (rng.normal(size=(200, 2000))[groups] + 0.05 * rng.normal(size=(300, 2000)) for _ in range(2))
    assert_few((CorrelationScreen(-np.expm1(-10)).fit(X, groups=groups) for X in tables), 10)


def test_growth_curves_are_a_series_beside_a_rising_covariate_or_response(rng):
    X = KINDS["growth curves"](rng.normal(size=(150, 300)), rng)
    assert CorrelationScreen().fit(X, covariates=np.arange(150)).n_edges_ <= 1
    assert corrgraph.BipartiteCorrelationScreen().fit(X, rng.poisson(5, 150).cumsum()).n_edges_ <= 1
