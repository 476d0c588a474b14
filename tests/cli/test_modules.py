"""The command's tables of modules, and its networks by cell type."""

import base64
import json
from pathlib import Path
from unittest.mock import Mock

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import corrgraph
from corrgraph import analysis
from corrgraph._data import normalising
from corrgraph.cli import main


@pytest.fixture
def cells(tmp_path, monkeypatch):
    """A module of six in all cells, of which two are reversed, and a pair that is linked in B cells alone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("corrgraph.report.page.charts", lambda *_: [])
    rng = np.random.default_rng(0)
    X, factor = rng.normal(size=(123, 10)), rng.normal(size=123)
    X[:, :6] += np.outer(factor, [2, 2, 2, 2, -2, -2])
    X[:60, 7] += 3 * X[:60, 6]
    table = pd.DataFrame(X, pd.Index([f"c{7 * k % 123}" for k in range(123)], name="cell")).add_prefix("g")
    table.to_csv("data.csv")
    kinds = np.repeat(["../B", "=T", "rare"], [60, 60, 3])
    pd.DataFrame({"kind": kinds, "=size": factor}, table.index).to_csv("sheet.csv")
    return table


def run(words):
    return main(["screen", "data.csv", "--variables", "columns", "--out", "out", *words.split()])


def test_variables_eigengenes_and_traits(cells):
    assert run("--samples sheet.csv --traits =size,kind --signed --min-size 3") == 0
    variables = pd.read_csv("out/variables.csv", index_col=0)
    eigengenes = pd.read_csv("out/eigengenes.csv", index_col=0)
    labels = [0] * 4 + [-1] * 6
    assert variables["community"].tolist() == labels and eigengenes.index.equals(cells.index)
    np.testing.assert_allclose(eigengenes, analysis.Eigengenes(labels=labels).fit_transform(cells))
    np.testing.assert_allclose(
        variables["membership_0"], cells.corrwith(eigengenes["eigengene_0"]), atol=1e-4
    )
    assert variables["membership"].dropna().equals(variables["membership_0"][:4])
    traits = pd.read_csv("out/traits.csv")
    assert traits.query("pvalue_adjusted <= 0.05")["trait"].tolist() == ["'=size"] and len(traits) == 4
    assert base64.b64encode(Path("out/traits.png").read_bytes()) in Path("out/report.html").read_bytes()
    assert run("--min-size 20") == 0  # no module is left, and the traits of the earlier run go
    assert not Path("out/traits.png").exists() and pd.read_csv("out/eigengenes.csv").shape == (123, 1)
    assert b"Modules and traits" not in Path("out/report.html").read_bytes()


def test_counts_are_normalised_once_for_the_screen_and_the_eigengenes(cells, monkeypatch):
    rng = np.random.default_rng(0)
    means = rng.lognormal(4, 1, 80) * rng.lognormal(0, 0.6, (123, 1))
    means[:, :6] *= np.exp(cells.to_numpy()[:, :6] / 4)
    counts = pd.DataFrame(rng.poisson(means), cells.index).add_prefix("g")
    counts.to_csv("data.csv")
    examined = Mock(wraps=normalising.examine_depth)
    monkeypatch.setattr(normalising, "examine_depth", examined)
    assert run("") == 0 and examined.call_count == 1
    assert "depth" in json.loads(Path("out/summary.json").read_text())["findings"]
    labels = pd.read_csv("out/variables.csv", index_col=0)["community"]
    expected = analysis.Eigengenes(labels=labels).fit_transform(counts)
    assert expected.size
    np.testing.assert_allclose(pd.read_csv("out/eigengenes.csv", index_col=0), expected, atol=1e-6)


def test_a_network_for_each_kind_of_cell(cells, capsys):
    assert run("--samples sheet.csv --by kind") == 0
    networks = pd.read_csv("out/networks.csv")
    assert networks["value"].tolist() == ["../B", "'=T", "rare"] and "at least" in networks["note"][2]
    assert sorted(path.name for path in Path("out").iterdir() if path.is_dir()) == ["by-_B", "by-_T"]
    edges = [pd.read_csv(f"out/{folder}/edges.csv") for folder in networks["folder"][:2]]
    assert ["g6" in set(own["source"]) for own in edges] == [True, False]
    assert [len(own) for own in edges] == networks["n_edges"][:2].tolist()

    page = BeautifulSoup(Path("out/report.html").read_text("utf-8"), "html.parser")
    assert page.select_one(".headline").text.startswith("1 link differs between “../B” and “=T”")
    assert pd.read_csv("out/changes.csv")[["source", "target"]].to_numpy().tolist() == [["g6", "g7"]]
    assert all(Path("out", link["href"].partition("#")[0]).is_file() for link in page("a"))
    *screened, rare = ([cell.text for cell in row("td")] for row in page.select("#networks tbody tr"))
    common = max(float(row[2]) for row in screened)
    assert [int(row[4]) for row in screened] == [(own["correlation"].abs() >= common).sum() for own in edges]
    assert rare[2].startswith("Left out") and len(page.select(".multiples svg")) == 2
    shared = pd.read_csv("out/by-_T/variables.csv", index_col="variable")["shared_module"]
    assert set(page.select("#modules td")[2].text.split(", ")) == set(shared.index[shared == 0])
    assert shared.iloc[:6].count() == 6 and shared.iloc[6:].isna().all()

    kept = Path("out/by-_B/edges.csv").read_bytes()
    Path("out/by-_T/hubs.csv").write_text("mine")
    assert run("--samples sheet.csv --by kind --alpha 1e-9") == 1 and "was edited" in capsys.readouterr().err
    assert Path("out/by-_B/edges.csv").read_bytes() == kept


def test_networks_of_another_kind_are_compared_without_the_test(cells):
    assert run("--samples sheet.csv --by kind --partial --null gaussian --alpha 1e-30") == 0
    page = Path("out/report.html").read_text("utf-8")
    assert "was not tested" in page and "There is none." in page and not Path("out/changes.csv").exists()


def test_a_window_as_a_duration(cells):
    cells.set_axis(pd.date_range("2024-01-01", periods=123, freq="min", name="time")).to_csv("data.csv")
    assert run("--window 30min --step 30min --baseline 1h") == 0
    assert pd.read_csv("out/windows.csv")["stop"].tolist() == [30, 60, 90, 120, 123]


def test_gene_sets_name_the_modules_everywhere(cells, capsys):
    Path("sets.gmt").write_text("=<b>&\t\tg0\tg1\tg2\tg3\tg4\tg5\nrest\t\tg6\tg7\tg8\tg9\n")
    assert run("--gene-sets sets.gmt --samples sheet.csv --traits =size") == 0
    name, found = "0: =<b>&", pd.read_csv("out/enrichment.csv")
    assert found[["community", "set", "overlap"]].values.tolist() == [[0, "'=<b>&", 6]]
    for file in ("modules", "hubs", "variables", "traits"):
        assert pd.read_csv(f"out/{file}.csv").loc[0, ["community", "community_name"]].tolist() == [0, name]
    assert nx.read_gexf("out/graph.gexf").nodes["g0"]["community"] == name and name in capsys.readouterr().out
    page = Path("out/report.html").read_text()
    assert "0: =\\u003cb>&" in page and name not in page

    Path("sets.gmt").write_text("p53\t\tTP53\n")
    assert run("--gene-sets sets.gmt") == 1 and "same kind of name" in capsys.readouterr().err
    assert Path("out/report.html").read_text() == page
    assert run("--resolution 30") == 0 and not Path("out/enrichment.csv").exists()
    assert not (pd.read_csv("out/modules.csv")["size"] >= 6).any()


def test_past_a_limit_the_table_has_the_backbone_and_the_saved_screen_all(cells, monkeypatch):
    monkeypatch.setattr("corrgraph.cli.network.MOST_LISTED", 100)
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(123, 40)) + rng.normal(size=(123, 1)), cells.index).add_prefix("g").to_csv(
        "data.csv"
    )
    assert run("--confidence 0.9") == 0
    screen, listed = corrgraph.load("out/screen.corrgraph"), pd.read_csv("out/edges.csv")
    assert screen.n_edges_ > 2 * len(listed) and "lower" in listed
    np.testing.assert_allclose(listed["specificity"], screen.backbone().edges()["specificity"])
    assert json.loads(Path("out/summary.json").read_text())["n_edges_listed"] == len(listed)


def test_a_run_replaces_the_folders_of_the_last_but_no_file_of_the_users(cells):
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(band=np.resize(["<65", ">65", "a b", "a/b"], len(sheet))).to_csv("sheet.csv", index=False)
    assert run("--samples sheet.csv --by band") == 0
    folders = pd.read_csv("out/networks.csv").set_index("value")["folder"]
    assert folders[["<65", ">65"]].tolist() == ["by-lt65", "by-gt65"] and folders.is_unique
    assert "whose band was <65" in json.loads(Path("out/by-lt65/summary.json").read_text())["methods"]
    Path("out/by-lt65/notes.txt").write_text("mine")
    assert run("") == 0
    assert [path.as_posix() for path in Path("out").glob("*/*")] == ["out/by-lt65/notes.txt"]
    assert [path.name for path in Path("out").glob("by-*")] == ["by-lt65"]
