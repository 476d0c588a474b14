"""The report as a file and, where Chromium is installed, in a browser."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from corrgraph import CorrelationScreen
from corrgraph.report import page, write_report

MARKUP = ["<script>", "</script><b>bold</b>", '<img src="x">', "&lt; @c0 $x {{ 1 }}", "<!--"]


@pytest.fixture(scope="module")
def screen():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 40)) + np.linspace(2.5, 0.8, 40) * rng.normal(size=(60, 1))
    return CorrelationScreen(null="gaussian").fit(
        pd.DataFrame(values, columns=MARKUP + [f"g{k}" for k in range(35)])
    )


@pytest.fixture(scope="module")
def report(screen, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    own = {"<i>role</i>": {"g3": "<u>kinase</u>"}, "score": {"g1": 9, "g2": 10, "g3": -1}}
    write_report(
        screen, path, own, statements=["<b>read</b>"], title="<b>title</b>", communities=["<s>"] * 40
    )
    return path


def read(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def test_it_stands_alone_and_keeps_text_as_text(screen, report):
    soup = read(report)
    assert all(tag.get("src", tag.get("href")).startswith("data:") for tag in soup.select("[src], [href]"))
    assert len(soup.select("img")) == 5 and not soup.select("s, u, h1 b, li b, td b")
    assert [item.text for item in soup.select("#summary li")] == [*screen.summary().lines, "<b>read</b>"]
    assert json.loads(soup.select_one("#hubs-data").text)[0]["text"] == screen.hubs().index.tolist()


def test_an_empty_graph_says_what_would_help(tmp_path):
    screen = CorrelationScreen(alpha=1e-4, null="gaussian").fit(
        np.random.default_rng(0).normal(size=(20, 99))
    )
    write_report(screen, tmp_path / "r.html")
    soup = read(tmp_path / "r.html")
    assert "would take" in soup.select_one("#summary").text and not soup.select("#network, #hubs")


def test_long_text_leaves_fewer_rows_and_not_a_larger_file(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "pictures", lambda *_: [])
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(30, 1000)), 2, axis=1) + 0.01 * rng.normal(size=(30, 2000))
    screen = CorrelationScreen(threshold=0.99, null="gaussian").fit(values)
    write_report(screen, tmp_path / "r.html", {f"c{k}": ["語" * 500] * 2000 for k in range(20)})
    soup = read(tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 10_000_000
    assert "best connected of 2,000 hubs" in soup.select_one("#hubs-note").text
    assert "first 16 of 25 columns" in soup.select_one("#hubs-note").text
    assert "best connected of 2,000 linked" in soup.select_one("#network-note").text


def test_a_failure_leaves_the_earlier_report(screen, tmp_path):
    path = tmp_path / "r.html"
    path.write_text("earlier")
    with pytest.raises(ValueError, match="matches no variable"):
        write_report(screen, path, {"role": {"absent": 1}})
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.fixture(scope="module")
def chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    program, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in (
        "headless=new",
        "no-sandbox",
        "window-size=1200,1000",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def wait_for(browser, script, *arguments):
    from selenium.webdriver.support.wait import WebDriverWait

    return WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(script, *arguments))


@pytest.fixture
def browser(chromium, report):
    chromium.get(report.as_uri())
    wait_for(chromium, "return Bokeh.documents[0]?.is_idle")
    yield chromium
    assert [entry for entry in chromium.get_log("browser") if entry["level"] == "SEVERE"] == []


def test_the_hub_table_sorts_and_searches(browser, screen):
    def names():
        return [cell.text for cell in browser.find_elements("css selector", "#hubs td:first-child")]

    assert names() == screen.hubs().index[:15].tolist()
    browser.find_element("id", "more").click()
    assert names() == screen.hubs().index.tolist()
    for expected in (["g2", "g1", "g3"], ["g3", "g1", "g2"]):
        browser.find_element("xpath", "//th/button[.='score']").click()
        assert names()[:3] == expected
    browser.find_element("id", "search").send_keys("<U>KIN")
    assert names() == ["g3"]


TOOLTIP = """
const texts = (root) => [...root.querySelectorAll("*")].flatMap((element) => element.shadowRoot
  ? texts(element.shadowRoot)
  : element.matches("[class^=bk-tooltip-row]") ? [element.textContent.trim()] : []);
return texts(document).includes(arguments[0]) && texts(document);
"""


@pytest.mark.parametrize("name", [*MARKUP, "g3"])
def test_hover_shows_names_as_text(browser, name):
    from selenium.webdriver import ActionChains

    browser.execute_script("findInNetwork(arguments[0])", name)  # puts it in the middle of the frame
    middle = """const view = Bokeh.index.get_one(model("network")), frame = view.frame.bbox;
        return [frame.hcenter - view.bbox.width / 2, frame.vcenter - view.bbox.height / 2];"""
    offset = map(int, browser.execute_script(middle))
    ActionChains(browser).move_to_element_with_offset(
        browser.find_element("id", "network"), *offset
    ).perform()
    shown = wait_for(browser, TOOLTIP, name)
    assert "<i>role</i>:" in shown and "<s>" in shown and ("<u>kinase</u>" in shown) == (name == "g3")


def test_the_wheel_zooms_after_a_click(browser):
    from selenium.webdriver import ActionChains
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    span, picture = 'model("network").y_range.span', browser.find_element("id", "network")
    before = browser.execute_script(f"arguments[0].scrollIntoView(); return {span}", picture)
    ActionChains(browser).click(picture).perform()
    ActionChains(browser).scroll_from_origin(ScrollOrigin.from_element(picture), 0, -300).perform()
    assert wait_for(browser, f"return {span} < arguments[0]", 0.9 * before)
