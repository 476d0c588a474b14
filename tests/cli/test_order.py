"""--difference and --window get their samples oldest first, or stop."""

import numpy as np
import pandas as pd
import pytest

import corrgraph.cli.run  # noqa: F401 - now, so that it does not import the patched `fit`
from corrgraph.cli import main

DAYS = pd.date_range("2023-05-11", periods=24)
JANUARY = [f"{day:02}/01/2024" for day in range(1, 13)]
EITHER_WAY = [
    f"{day:02}/{month:02}/2024"
    for day, month in np.random.default_rng(0).permutation([(d, m) for d in range(1, 5) for m in range(1, 5)])
]


@pytest.fixture
def study(tmp_path, monkeypatch, capsys):
    """What the screen would be fitted on, or the error that stops the command before."""
    monkeypatch.chdir(tmp_path)

    def study(table, words="--difference"):
        studies = []
        monkeypatch.setattr("corrgraph.cli.network.fit", lambda _, study: studies.append(study) or 1 / 0)
        table.to_csv("data.csv")
        main(["screen", "data.csv", "--out", "out", *words.split()])
        return studies[0] if studies else capsys.readouterr().err

    return study


def rising(labels, name="date"):
    """Two series that rise from each sample to the next."""
    steps = np.random.default_rng(0).uniform(1, 2, (len(labels), 2))
    return pd.DataFrame(steps.cumsum(axis=0), pd.Index(labels, name=name), ["x", "y"])


@pytest.mark.parametrize(
    "table",
    [
        rising(DAYS.strftime("%d %B %Y")),
        rising(DAYS.strftime("%m/%d/%y")),
        rising(JANUARY),  # in the same order whichever is the day
        rising(range(1990, 2010), "Jahr"),
        rising([f"Week {k}" for k in range(1, 15)], "week"),
        rising(pd.date_range("2024-01-01 09:00", periods=12, freq="h").strftime("%I:%M %p"), "time"),
        rising([f"s{k}" for k in range(24)], "sample").assign(date=DAYS),
        rising([f"s{k}" for k in range(24)], "sample").assign(year=2023, month=DAYS.month, day=DAYS.day),
    ],
)
def test_a_newest_first_file_is_turned_round(study, table):
    np.testing.assert_allclose(
        study(table[::-1], "--difference --variables columns").matrix, table[["x", "y"]].diff()[1:]
    )


@pytest.mark.parametrize("words", ["--difference", "--window 10"])
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (rising(EITHER_WAY), "the day or the month"),
        (
            rising([f"{day} févr. 2024" for day in range(28, 0, -1)] + ["31 janv. 2024"], "jour"),
            "'28 févr. 2024'",
        ),
        (
            rising([*DAYS.strftime("%F")[:9], "2023-13-45", "2023-06-01"]),
            "'2023-13-45' cannot be read as dates",
        ),
        (rising(DAYS.repeat(2)), "several have the time 2023-05-11"),
        (rising([22, 23, 0, 1, 2, 3], "hour"), "neither up nor down"),
    ],
)
def test_a_doubtful_order_stops_the_run(study, table, cause, words):
    error = study(table, f"{words} --variables columns")
    assert "order of the samples is in doubt" in error and cause in error
    kept = study(table, "--difference --variables columns --keep-order").matrix
    np.testing.assert_allclose(kept, table.diff()[1:])


@pytest.mark.parametrize(
    ("labels", "more"), [(DAYS[::-1], ""), (DAYS[::-1], "--difference"), (EITHER_WAY, "")]
)
def test_the_screen_too_keeps_the_order_of_the_file(labels, more, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    noise = np.random.default_rng(0).normal(size=(2, len(labels) + 1))
    series = {"x": noise[0, 1:], "y": noise[0, :-1] + 0.01 * noise[1, 1:]}
    pd.DataFrame(series, pd.Index(labels, name="date")).to_csv("data.csv")
    words = f"screen {more} data.csv --variables columns --max-lag 1 --keep-order --adjusted --out out"
    assert main(words.split()) == 0
    assert pd.read_csv("out/edges.csv")[["source", "target"]].to_numpy().tolist() == [["x", "y"]]
    written = pd.read_csv("out/adjusted.csv")["date"]
    assert written.str[:10].tolist() == pd.read_csv("data.csv")["date"].tolist()[bool(more) :]


def test_only_the_samples_that_stay_give_a_trait_its_classes(study):
    table = rising([f"s{k}" for k in range(24)], "sample")
    table = table.assign(arm=["a", "b", "c"] * 8, diet=["fat", "lean", "none"] * 8)
    assert list(study(table, "--condition arm --compare a,b --traits diet").traits) == ["diet=lean"]


def test_a_sheet_may_not_take_every_variable(study):
    table = rising([f"s{k}" for k in range(24)], "sample")
    assert "no variable" in study(table, "--variables columns --samples data.csv --covariates x,y")


def test_a_format_settles_the_order(study):
    dates = study(rising(EITHER_WAY), "--window 10 --date-format %d/%m/%Y").matrix.index
    assert list(dates[:2]) == list(pd.to_datetime(["2024-01-01", "2024-01-02"]))


def test_dates_may_repeat_across_groups(study):
    table = rising(DAYS.repeat(2)).assign(subject=["a", "b"] * 24)
    np.testing.assert_allclose(
        study(table, "--difference --groups subject").matrix, table[["x", "y"]].diff(2)[2:]
    )


def test_a_price_covariate_becomes_returns_like_the_prices(study):
    table = rising(DAYS).assign(market=rising(DAYS)["x"] ** 2, spread=np.cos(np.arange(24)))
    covariates = study(table, "--log --difference --covariates market,spread").covariates
    np.testing.assert_allclose(covariates["market"], np.log2(table["market"]).diff()[1:])
    np.testing.assert_allclose(covariates["spread"], table["spread"].diff()[1:])


def test_dates_as_a_covariate_are_days_or_batches(study):
    table = rising([f"s{k}" for k in range(24)], "sample").assign(seen=DAYS, sequenced=DAYS[:2].repeat(12))
    covariates = study(table, "--variables columns --covariates seen,sequenced").covariates
    assert covariates["seen"].tolist() == list(range(24)) and len(covariates["sequenced"].cat.categories) == 2
    error = study(table[:16].assign(seen=EITHER_WAY), "--variables columns --covariates seen")
    assert "--date-format" in error


def test_values_and_encoding_reach_the_reader(study, tmp_path):
    long = pd.concat({name: rising(DAYS) for name in ("é", "b")}, names=["ticker"])
    assert "--values: x, y" in study(long, "")
    assert list(study(long, "--values y --encoding cp1252").matrix) == ["Ã©", "b"]
