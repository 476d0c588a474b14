"""Each kind of screen leads with its own answer."""

import numpy as np
import pandas as pd
import pytest

import corrgraph
from corrgraph.report.answers import shapes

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
    assert first_table(page) == "Responses"
    assert f"v2 and time, at r\u00a0=\u00a0{r:.2f}" in page.text(".headline")
    shown = page.table("#responses").set_index("Response")
    assert shown.loc["time"].tolist() == ["1", "v1", "1", "v2"]
    assert shown.loc["age"].tolist() == ["0", "", "0", ""]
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


ARROW_WIDTHS = """
(() => {
  const context = picture.backdrop.getContext("2d"), [edge] = picture.scene.edges;
  const [from, to] = [graph.source[edge], graph.target[edge]].map((node) => picture.view.place(node));
  const inked = (near, far, node) => {
    const share = (picture.view.radius(node) + 8) / Math.hypot(far[0] - near[0], far[1] - near[1]);
    const corner = near.map((at, k) => (at + share * (far[k] - at) - 4) * devicePixelRatio);
    const { data } = context.getImageData(...corner, 8 * devicePixelRatio, 8 * devicePixelRatio);
    return data.reduce((sum, value) => sum + 255 - value, 0);
  };
  return [inked(from, to, graph.source[edge]), inked(to, from, graph.target[edge])];
})()
"""


def test_lags_lead_with_leaders_and_followers_and_draw_arrows(visit, written):
    X = noise(400, 8)
    X["v0"] -= 2 * X["v5"].shift(2, fill_value=0)
    X["v1"] += 0.5 * X["v5"].shift(1, fill_value=0)
    X["v6"] += 0.5 * X["v7"]
    page = visit(written(corrgraph.LaggedCorrelationScreen(min_lag=0, alpha=0.001, null="gaussian").fit(X)))
    assert first_table(page) == "Leaders" and page.texts(".figures dd") == ["2", "1", "2", "1"]
    assert "v5 (2)" in page.text(".headline") and "v5 leads v0 by 2 rows" in page.text(".headline")
    assert page.saved("#leaders").iloc[:, [0, 1, 3]].to_numpy().tolist() == [["v5", 2, "v0; v1"]]
    assert page.table("#followers").iloc[:, [0, 3]].to_numpy().tolist() == [["v0", "v5"], ["v1", "v5"]]
    assert page.table("#edges").loc[0, ["Leader", "Follower", "Lag (rows)"]].tolist() == ["v5", "v0", "2"]
    page.settle()
    tail, head = page.inside(ARROW_WIDTHS)
    assert head > 1.5 * tail > 0
    for name, role in {"v5": "follower", "v0": "leader", "v6": "same time"}.items():
        page.search(name)
        assert set(page.table("#panel")["Role"]) == {role}


def test_dependence_leads_with_what_correlation_misses(visit, written):
    X = noise(300, 10)
    X["v1"] += 3 * X["v0"] ** 2
    X["v3"] -= 2 * X["v2"]
    page = visit(written(corrgraph.DependenceScreen(alpha=0.001).fit(X)))
    assert first_table(page) == "Missed by correlation" and "would miss 1 edge." in page.text(".headline")
    assert page.table("#missed").iloc[:, :2].to_numpy().tolist() == [["v0", "v1"]]
    falling = page.table("#edges").set_index("Variable").loc["v2"]
    assert falling["Strength"].startswith("0.") and falling["Rank correlation"].startswith("\N{MINUS SIGN}0.")


def test_blocks_have_strengths_without_a_sign(visit, written):
    X = noise(100, 9)
    X["v4"] -= 2 * X["v0"]
    screen = corrgraph.CanonicalCorrelationScreen(alpha=0.001).fit(X, nodes=list("aaabbcccc"))
    page = visit(written(screen))
    page.search("a")
    assert page.text(".headline").startswith("2 of 3 nodes") and not page.texts("#edge-key button")
    assert page.table("#panel").iloc[0, :2].tolist() == ["b", f"{screen.edges()['correlation'][0]:.3f}"]
    assert page.table("#hubs").set_index("Variable")["Channels"].to_dict() == {"a": "3", "b": "2", "c": "4"}


def test_shapes_lead_with_their_copies(visit, written, monkeypatch):
    X = noise(100, 30)
    X.iloc[:, :4] += 2 * X.pop("v29").to_numpy()[:, None]
    screen = corrgraph.SubgraphScreen(alpha=0.001, null="gaussian").fit(X)
    page, truth = visit(written(screen)), screen.subgraphs()["members"]
    assert first_table(page) == "Copies" and "4 of 29 variables lie in a triangle" in page.text(".headline")
    assert page.saved("#copies")["Members"].tolist() == truth.map("; ".join).tolist() and len(truth) == 4
    page.click("#copies .rest")
    assert page.table("#panel")["Variable"].tolist() == list(truth[0])
    monkeypatch.setattr(shapes, "MOST_COPIES", 3)
    page = visit(written(screen))
    assert page.text(".figures dd") == "over 3" and "more than these 3" in page.text(".of-answer")
