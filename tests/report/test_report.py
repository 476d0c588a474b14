"""The report as a file."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure

import corrgraph
from corrgraph import BipartiteCorrelationScreen, CorrelationScreen, DifferentialCorrelationScreen, plot
from corrgraph.report import write_report


def read(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def charts(soup):
    """Each chart's words, by its title."""
    parsed = {
        img["alt"]: ElementTree.fromstring(base64.b64decode(img["src"].partition(",")[2]))
        for img in soup("img")
    }
    return {title: " ".join(svg.itertext()) for title, svg in parsed.items()}


def test_it_stands_alone_and_keeps_text_as_text(screen, report):
    soup = read(report)
    assert all(
        tag.get("src", tag.get("href")).startswith(("data:", "#")) for tag in soup.select("[src], [href]")
    )
    assert len(soup("script")) == 2 and not soup.select("u, h1 b, li b, .headline *")
    assert [item.text for item in soup.select("#summary li")] == [*screen.summary().lines, "<b>read</b>"]
    assert soup.select_one("#methods p").text == screen.methods().partition("\n")[0]
    assert list(charts(soup)) == [
        "Hub p-values",
        "Phase transition",
        "Power",
        "Degrees",
        "Links between modules",
    ]
    assert "CorrelationScreen" not in soup.main.text


def test_an_empty_graph_says_what_would_help(written):
    X = np.random.default_rng(0).normal(size=(20, 99))
    soup = read(written(CorrelationScreen(alpha=1e-4, null="gaussian").fit(X)))
    assert "No edge" in soup.select_one(".headline").text and "would take" in soup.header.text
    assert not soup.select("#edges, #modules")


@pytest.mark.parametrize("X", [np.ones((10, 3)), np.arange(10.0).reshape(5, 2), np.eye(4)])
@pytest.mark.parametrize("threshold", ["auto", 0.001, 1.0])
def test_the_least_data_give_charts_that_can_be_drawn(X, threshold, written):
    soup = read(written(CorrelationScreen(threshold=threshold, null="gaussian").fit(X)))
    svgs = [base64.b64decode(img["src"].partition(",")[2]).decode() for img in soup("img")]
    assert svgs and not any(re.search(r"\b(nan|inf)\b", svg) for svg in svgs)


def test_a_saved_screen_and_a_large_one_are_not_scanned(screen, written, tmp_path, monkeypatch):
    screen.save(tmp_path / "screen")
    saved = charts(read(written(corrgraph.load(tmp_path / "screen"))))
    assert "Edges and noise" in saved and "Phase transition" not in saved
    monkeypatch.setattr("corrgraph.report.page.QUICK_SCAN", 0)
    monkeypatch.setattr("corrgraph._scan.couples._couples", lambda *_: pytest.fail("It scanned."))
    assert charts(read(written(screen))) == saved


def test_the_power_counts_each_pair_once(X, written):
    screen = DifferentialCorrelationScreen(null="gaussian").fit(X.iloc[:, -20:], [0] * 40 + [1] * 40)
    assert "For 190 pairs (570 tests)" in read(written(screen)).main.text
    assert plot.power_curve(screen, ax=Figure().add_subplot()).get_title("left").startswith("For 190 pairs")


def test_a_critical_threshold_above_the_chosen_one_is_not_shown(X, screen, report, written):
    few = BipartiteCorrelationScreen(alpha=0.5, null="gaussian").fit(X.iloc[:, 10:14], X["g20"])
    assert few.critical_threshold_ > few.threshold_
    soup = read(written(few))
    assert "Critical" not in charts(soup)["Phase transition"] and "would flood" not in soup.main.text
    assert f"Critical threshold, {screen.critical_threshold_:.3g}" in charts(read(report))["Phase transition"]


def test_the_phase_transition_of_direct_links_says_that_it_is_marginal(X, written):
    soup = read(written(corrgraph.PartialCorrelationScreen(conditioning="neighbors").fit(X.iloc[:, 50:80])))
    assert "Threshold on the marginal |r|" in charts(soup)["Phase transition"]


def test_a_failure_leaves_the_earlier_report(screen, tmp_path):
    path = tmp_path / "r.html"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="matches no variable"):
        write_report(screen, path, {"role": {"absent": 1}})
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


def test_the_same_screen_gives_the_same_file(screen, written):
    assert written(screen).read_bytes() == written(screen).read_bytes()


def test_no_dot_lies_on_another_even_in_a_clique_with_a_tail():
    rng = np.random.default_rng(0)
    clique = rng.normal(size=(400, 70)) + 4 * rng.normal(size=(400, 1))
    tail = clique[:, :1] + 3 * rng.normal(size=(400, 20)).cumsum(axis=1)
    screen = CorrelationScreen(threshold=0.7, null="gaussian").fit(np.c_[clique, tail])
    looks = plot.arrange(screen).appearance
    points, sizes = looks["x"].to_numpy() + 1j * looks["y"].to_numpy(), looks["size"].to_numpy()
    gaps = pd.DataFrame(np.abs(points[:, None] - points) - sizes[:, None] - sizes)
    assert len(looks) == 90 and gaps.mask(np.eye(90, dtype=bool)).min(axis=None) > 0


@pytest.mark.parametrize("strength", [0, 3], ids=["empty", "linked"])
@pytest.mark.parametrize("name", [name for name in corrgraph.__all__ if name.endswith("Screen")])
def test_every_screen_has_the_same_answer_once_saved(name, strength, written, tmp_path):
    rng = np.random.default_rng(1)
    values = rng.normal(size=(160, 9))
    values[:, :4] += strength * rng.normal(size=(160, 1))
    values[1:, 4] += strength * values[:-1, 5]
    response = values[:, 0] + strength * values[:, 8]
    own = {
        "BipartiteCorrelationScreen": {"y": response},
        "PredictiveCorrelationScreen": {"y": response},
        "DifferentialCorrelationScreen": {"y": np.arange(160) % 2},
        "CanonicalCorrelationScreen": {"nodes": list("aabbccdd")},
    }
    screen = getattr(corrgraph, name)(alpha=0.001, null="gaussian").fit(values[:, 1:], **own.get(name, {}))
    screen.save(tmp_path / "screen")
    fitted, saved = read(written(screen)), read(written(corrgraph.load(tmp_path / "screen")))
    assert fitted.header.text == saved.header.text and bool(saved.select("#edges")) == bool(strength)
    assert not re.search(r"Screen|_|\bnan\b", saved.header.text.replace("n_features_to_select", ""))
