"""Each kind of screen leads with its own answer."""

import numpy as np
import pandas as pd
import pytest

import corrgraph

pytest.importorskip("selenium")


def noise(n, p):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(n, p))).add_prefix("v")


def first_table(page):
    return page.run("return document.querySelector('main table').getAttribute('aria-label')")


@pytest.fixture(scope="module")
def conditions():
    """Many lost links, one weak gained one, and a reversal at v12, whose other edges persist."""
    X = noise(400, 20)
    X.iloc[:200, :10] += 3 * X.iloc[:200, [19]].to_numpy()
    X.iloc[200:, 11] += 0.8 * X.iloc[200:, 10]
    X.iloc[:, 12:16] += 3 * X.iloc[:, [18]].to_numpy()
    X["v16"] += np.repeat([2, -2], 200) * X["v17"]
    X["v12"] += 1.5 * X["v17"]
    screen = corrgraph.DifferentialCorrelationScreen(null="gaussian")
    return screen.fit(X.iloc[:, :18], ["<b>well"] * 200 + ["ill"] * 200)


def test_two_conditions_lead_with_every_kind_of_change(visit, written, conditions):
    page, truth = visit(written(conditions, {"symbol": {"v12": "ACTC1"}})), conditions.changes()
    assert first_table(page) == "Changes" and truth["status"][:25].eq("gained").sum() == 0
    assert f"{len(truth)} links differ between “<b>well” and “ill”" in page.text(".headline")
    assert "An edge in “ill” only" in page.text(".meanings")
    shown = page.table("#changes").set_index(["Variable", "Partner"])
    assert shown.loc[("v10", "v11"), "Meaning"] == "a positive link appears"
    assert shown.loc[("v16", "v17"), "Meaning"] == "turns negative"
    saved = page.saved("#changes")
    assert saved["Change"].value_counts().to_dict() == truth["status"].astype(str).value_counts().to_dict()
    np.testing.assert_allclose(sorted(saved["r after (ill)"]), sorted(truth["correlation_after"]), atol=1e-4)

    page.type("#hubs input", "actc1")
    row = page.table("#hubs").iloc[0]
    assert (row["Variable"], row["symbol"], row["Changed"]) == ("v12", "ACTC1", "1")
    page.search("v12")
    assert "persistent" not in [*row, *page.texts("#panel dd")]
    assert page.table("#panel").iloc[0, :2].tolist() == ["v16", "changed"]


def test_responses_lead_with_the_signs_of_their_links(visit, written):
    X = noise(100, 30)
    Y = pd.DataFrame({"time": X["v1"] - 2 * X["v2"], "weight": X["v3"] + X["v29"], "age": X.pop("v0")})
    screen = corrgraph.BipartiteCorrelationScreen(alpha=0.01, null="gaussian").fit(X, Y)
    page, r = visit(written(screen)), X["v2"].corr(Y["time"])
    assert first_table(page) == "Responses" and f"v2 and time, at r\u00a0=\u00a0{r:.2f}" in page.text(
        ".headline"
    )
    shown = page.table("#responses").set_index("Response")
    assert shown.loc["time"].tolist() == ["1", "v1", "1", "v2"] and shown.loc["age"].tolist() == [
        "0",
        "",
        "0",
        "",
    ]
    assert page.table("#hubs").set_index("Variable").loc["v2", "r with it"] == f"\N{MINUS SIGN}{-r:.3f}"


def test_every_alarm_is_listed_by_date(visit, written):
    X = noise(900, 6).set_axis(pd.date_range("2020-01-01", periods=900))
    X["v1"] += 4 * X["v0"] * (np.arange(900) // 50 % 2)
    screen = corrgraph.RollingCorrelationScreen(window=50, step=50, null="gaussian").fit(X)
    page, alarms = visit(written(screen)), screen.windows().query("alarm")
    assert first_table(page) == "Alarms" and page.text(".headline").startswith(f"{len(alarms)} alarms")
    assert page.table("#alarms")["To"].tolist() == alarms["stop_date"].dt.strftime("%Y-%m-%d").tolist()
    assert len(alarms) == 17 and len(page.saved("#changes")) == len(screen.changes())
    page.click("#alarms .rest")
    assert page.table("#panel")["Variable"].tolist() == ["v0", "v1"]
