"""Each case study finds the answer planted in a small file of the shape that its page gives."""

import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(tmp_path, capsys):
    """Save the tables as CSV files, run a script on them, and return what it printed."""

    def run(script, *tables, **options):
        matplotlib.use("agg")
        files = [tmp_path / f"table{k}.csv" for k in range(len(tables))]
        for table, file in zip(tables, files, strict=True):
            table.to_csv(file)
        runpy.run_path(str(EXAMPLES / f"{script}.py"))["main"](*files, tmp_path / "out", **options)
        plt.close("all")
        (figure,) = (tmp_path / "out").glob("case-*.png")
        assert plt.imread(figure).std() > 0
        return capsys.readouterr().out

    return run


def noise(rng, n, p, prefix):
    names = [f"{prefix}{j}" for j in range(p)]
    return pd.DataFrame(rng.normal(size=(n, p)), pd.Index([f"s{i}" for i in range(n)], name="sample"), names)


def probes_in_rows(X, symbols):
    table = X.T.rename_axis("probe")
    table.insert(0, "symbol", table.index.map(symbols))
    return table


def test_gene_hubs_names_the_hub_and_counts_twin_probes(run, rng):
    X = noise(rng, 100, 300, "probe")
    X.iloc[:, 1:9] += 1.1 * X[["probe0"]].to_numpy()
    X["probe21"] += 5 * X["probe20"]
    X.iloc[3, 50] = np.nan
    printed = run("gene_hubs", probes_in_rows(X, {"probe0": "HUB", "probe20": "TWIN", "probe21": "TWIN"}))
    assert re.search(r"Correlation: \d+ edges, 1 of them between .*\n  Top hubs: HUB \(8\)", printed)
    assert re.search(r"Pseudo-inverse: \d+ edges?, 1 of them between", printed)
    assert re.search(r"Direct links: \d+ edges?, 1 of them between", printed)
    marginal, _, direct = map(int, re.findall(r": (\d+) edge", printed))
    assert direct <= 9 < marginal  # the hub's eight and the twins'; the rest join the hub's leaves


def test_influenza_picks_the_module_that_responds(run, rng):
    X = noise(rng, 120, 60, "gene")
    subject, time = np.repeat(range(12), 10), np.tile(np.arange(10) * 12, 12)
    visits = pd.DataFrame({"subject": subject, "time": time}, X.index)
    visits["condition"] = np.where(subject % 2, "sx", "asx")
    X.iloc[:, :25] += 2 * rng.normal(size=(120, 1))
    X.iloc[:, 25:40] += (2 * rng.normal(size=120) + 8 * (subject % 2) * (time > 20))[:, None]
    printed = run("influenza", X.T.rename_axis("gene"), visits.sample(frac=1, random_state=0))
    assert float(re.search(r"Of 2 modules, 1 responds .* p = (.*)\)", printed)[1]) < 0.05
    hubs = re.search(r"It has 15 genes. Its hubs: (.*)", printed)[1].split(", ")
    assert set(hubs) <= set(X.columns[25:40])


def test_traits_finds_the_gene_and_predicts_from_it(run, rng):
    X, traits = noise(rng, 80, 200, "probe"), noise(rng, 80, 3, "trait")
    traits["weight_g"] = 30 - 4 * X["probe7"] + rng.normal(size=80)
    traits.iloc[0, -1] = X.iloc[5, 9] = np.nan
    printed = run("traits", probes_in_rows(X, {"probe7": "LEAN"}), traits.iloc[::-1], genes=3)
    assert "Strongest for weight_g: LEAN (-0.9" in printed
    assert "Significant predictive edges: 1" in printed
    correlation, prediction, everything = map(float, re.findall(r"R2 = (.*)", printed))
    assert min(correlation, prediction) > 0.85 > everything


def test_market_hubs_tells_lasting_links_from_new_ones_despite_a_split(run, rng):
    returns = noise(rng, 241, 30, "T")
    returns.iloc[:, :5] += 2 * rng.normal(size=(241, 1))
    returns.iloc[121:, 11] += 4 * returns.iloc[121:, 10]
    prices = 100 * np.exp(returns.cumsum() / 100).rename_axis("day")
    prices.iloc[200:, [0, 10]] /= 2
    stocks = pd.DataFrame({"sector": ["Banks"] * 20 + ["Farms"] * 10}, prices.columns.rename("ticker"))
    printed = run("market_hubs", prices, stocks, before=120, after=120)
    assert "1 gained, 0 lost, 0 changed, 10 persistent" in printed
    assert set(re.search(r"Most persistent edges: (.*)", printed)[1].split(", ")) == set(prices.columns[:5])
    assert "Most gained edges: T10 (1), T11 (1)" in printed


@pytest.mark.parametrize("planted", [True, False])
def test_traffic_raises_an_alarm_only_where_flows_join(run, rng, planted):
    flows = noise(rng, 300, 12, "A>").rename_axis("time")
    flows.iloc[180:, 5] += 4 * planted * flows.iloc[180:, 2]
    printed = run("traffic", 1000 * np.exp(flows / 4), window=60)
    assert ("strongest first:\n  Rows 180 to 239: A>2, A>5" if planted else "0 alarms") in printed


def test_mazurka_finds_a_school_and_a_copy_under_the_common_tempo(run, rng):
    own = noise(rng, 200, 30, "Pianist ").rename_axis("beat")
    own.iloc[:, :4] += 1.5 * rng.normal(size=(200, 1))
    own["Pianist 11"] = own["Pianist 10"] + 0.1 * rng.normal(size=200)
    printed = run("mazurka", 100 * np.exp((own + 2 * rng.normal(size=(200, 1))) / 10))
    assert "As played, 435 of 435 pairs" in printed
    assert "The strongest:\n  Pianist 10 and Pianist 11" in printed
    assert set(re.search(r"School 0 \(4\): (.*)", printed)[1].split(", ")) == set(own.columns[:4])


def test_spammers_are_found_with_no_false_edge(run):
    printed = run("spammers", senders=3000)
    false = dict(re.findall(r"(\w+): .* ([\d,]+) false", printed))
    assert false["Default"] == "0" != false["Gaussian"]
    assert int(re.search(r"Found (\d+) of 775 spammers, and 0 other senders", printed)[1]) > 700
