"""The command finds what is planted in a file, says what it did, and never costs the user a file."""

import errno
import hashlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from corrgraph import __version__, theory
from corrgraph.cli import main, network


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def X(rng):
    """Noise with two linked pairs: g0 with g1, and g2 with g3."""
    values = rng.normal(size=(60, 12))
    values[:, [1, 3]] = values[:, [0, 2]] + 0.3 * values[:, [1, 3]]
    return pd.DataFrame(values, pd.Index([f"s{k}" for k in range(60)], name="sample")).add_prefix("g")


@pytest.fixture
def quick_report(request, monkeypatch):
    """Leave out the report's plots, which take most of a small run's time."""
    if getattr(request, "param", True):
        monkeypatch.setattr("corrgraph.report.page.charts", lambda *_: [])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, quick_report):
    """Run `corrgraph screen --out out` with further words, given as text or as lists."""
    monkeypatch.chdir(tmp_path)

    def run(*parts, command="screen --out out", fails=False):
        words = [w for part in (command, *parts) for w in (part.split() if isinstance(part, str) else part)]
        status, printed = main(words), capsys.readouterr()
        assert bool(status) == fails and "unexpected" not in printed.err, printed.err
        return printed

    return run


def edges():
    return pd.read_csv("out/edges.csv")


def pairs():
    return set(edges()[["source", "target"]].itertuples(index=False, name=None))


def summary():
    return json.loads(Path("out/summary.json").read_text())


def save(table, name="data.csv"):
    table.to_csv(name)
    return name


@pytest.mark.parametrize("quick_report", [False], indirect=True)
def test_a_file_becomes_tables_a_graph_a_record_and_a_report(run, X, tmp_path):
    table = X.T.rename_axis("probe")
    table.insert(0, "symbol", [f"S{k}" for k in range(len(table))])
    result = run(save(table), "--labels symbol --alpha 0.001")
    assert "60 samples by 12 variables" in result.out and "2 edges" in result.out and not result.err
    assert "S0" in result.out.partition("Top hubs")[2]
    found = edges().set_index("source")
    assert found.loc["S0", "correlation"] == pytest.approx(stats.pearsonr(X["g0"], X["g1"]).statistic)
    hubs = pd.read_csv("out/hubs.csv", index_col="variable").sort_index()
    assert hubs["probe"].tolist() == ["g0", "g1", "g2", "g3"] and hubs["community"].nunique() == 2
    graph = nx.read_gexf("out/graph.gexf")
    assert graph.number_of_edges() == 2 and {"viz", "community", "probe"} <= set(graph.nodes["S0"])
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert "60 samples by 12 variables" in page and "data:image/svg" in page
    record = summary()
    assert record["n_edges"] == 2 and record["settings"]["alpha"] == 0.001
    assert record["versions"]["numpy"] == np.__version__
    assert (
        record["inputs"]["file"]["sha256"] == hashlib.sha256((tmp_path / "data.csv").read_bytes()).hexdigest()
    )


def test_the_recorded_command_repeats_the_run(run, X):
    X["age, years"] = np.arange(60.0) % 17
    run(save(X), "--method spearman --unordered --seed 3 --covariates", ['"age, years"'])
    first = summary()
    run(first["command"][2:])
    assert summary()["n_covariates"] == 1 and summary()["settings"] == first["settings"]
    assert summary()["output_sha256"]["edges.csv"] == first["output_sha256"]["edges.csv"]


def test_the_example_has_muscle_genes_for_hubs(run):
    run("--example --threshold 0.6 --covariates medium")
    assert summary()["n_samples"] == 271 and summary()["n_covariates"] == 1
    assert {"TNNT2", "MYL4", "TNNI1"} <= set(pd.read_csv("out/hubs.csv")["variable"])


def test_a_shuffled_sheet_is_matched_by_name(run, X, rng):
    age = pd.Series(rng.normal(size=60), X.index)
    X[["g4", "g5"]] += 5 * age.to_numpy()[:, None]
    sheet = pd.DataFrame({"AGE": age, "donor": [f"d{k // 2}" for k in range(60)]})
    save(sheet.iloc[2:].sample(frac=1, random_state=0), "sheet.csv")
    result = run(save(X), "--samples sheet.csv --covariates age --groups donor --method pearson")
    assert pairs() == {("g0", "g1"), ("g2", "g3")} and summary()["n_groups"] == 29
    assert "sheet.csv lacks (2): s0, s1" in result.out
    residuals = [X[g][2:] - np.polyval(np.polyfit(age[2:], X[g][2:], 1), age[2:]) for g in ("g0", "g1")]
    assert edges().set_index("source")["correlation"]["g0"] == pytest.approx(np.corrcoef(residuals)[0, 1])


def test_a_sheet_may_name_the_samples_in_a_later_column(run, X):
    sheet = pd.DataFrame({"accession": X.index, "sex": list("FM") * 30}, [f"t{k}" for k in range(60)])
    run(save(X), "--covariates sex --samples", save(sheet[::-1], "sheet.csv"))
    assert summary()["n_samples"] == 60


def test_samples_without_names_are_matched_by_position_not_by_number(run, X, rng):
    age = rng.normal(size=60)
    X[["g4", "g5"]] += 5 * age[:, None]
    np.save("data.npy", X)
    save(pd.DataFrame({"age": age}, pd.RangeIndex(1, 61, name="id")), "sheet.csv")
    assert "by position" in run("data.npy --samples sheet.csv --covariates age").out
    assert pairs() == {(0, 1), (2, 3)}


def test_numbered_batches_are_categories(run, X):
    X["flask"], X["age"] = np.arange(60) % 3, 20 + np.arange(60) % 7
    X[["g4", "g5"]] += 9.0 * (X[["flask"]] == 1).to_numpy()  # a straight line would not remove this
    assert "flask (3 categories), age (a number)" in run(save(X), "--covariates flask,age").out
    assert pairs() == {("g0", "g1"), ("g2", "g3")} and summary()["n_variables"] == 12


def test_partial_drops_the_indirect_link(run, X):
    X["g4"] = X["g1"] + 0.3 * X["g4"]
    run(save(X))
    assert ("g0", "g4") in pairs()
    run("data.csv --partial")
    assert pairs() == {("g0", "g1"), ("g1", "g4"), ("g2", "g3")}


@pytest.mark.parametrize(
    "words",
    [
        "both.csv --responses weight",
        "both.csv --responses weight --predictive",
        "data.csv --responses weight --samples traits.csv",
        "data.csv --responses weight --responses-file traits.csv",
        "data.csv --responses-file sideways.csv",
    ],
)
def test_responses_from_the_file_a_sheet_or_a_second_file(run, X, rng, words):
    traits = pd.DataFrame({"weight": 4 * X["g7"], "height": 0.0}) + rng.normal(size=(60, 2))
    save(X), save(X.join(traits["weight"]), "both.csv"), save(traits[::-1], "traits.csv")
    save(traits[::-1].T.rename_axis(columns=None), "sideways.csv")
    run(words, "--alpha 0.001")
    assert pairs() == {("g7", "weight")}
    assert summary()["screen"].startswith("Predictive" if "predictive" in words else "Bipartite")


def test_a_response_of_text_becomes_an_indicator(run, X):
    X["diet"] = np.where(X["g7"] > 0, "rich", "lean")
    run(save(X), "--responses diet --alpha 0.001")
    assert pairs() == {("g7", "diet=rich")} and edges()["correlation"][0] > 0


@pytest.mark.parametrize(("compare", "status"), [("1,2", "gained"), ("2,1", "lost")])
def test_two_of_three_conditions_are_compared_in_the_order_given(run, rng, compare, status):
    X = pd.DataFrame(rng.normal(size=(210, 6))).add_prefix("g").assign(dose=np.arange(210) % 3)
    X.loc[X["dose"] == 2, "g1"] += 4 * X["g0"]
    X.loc[0, "dose"] = np.nan  # so the doses are written as 1.0 and 2.0
    result = run(save(X), "--variables columns --condition dose --alpha 0.01 --compare", compare)
    assert edges()[["source", "target", "status"]].to_numpy().tolist() == [["g0", "g1", status]]
    assert summary()["n_samples"] == 140 and status in result.out.partition("Top hubs")[2]


def test_windows_of_prices_listed_newest_first(run, rng, tmp_path):
    returns = rng.normal(size=(241, 8))
    returns[121:, 5] += 4 * returns[121:, 2]
    dates = pd.date_range("2020-01-01", periods=241, name="date")
    prices = pd.DataFrame(np.exp(returns.cumsum(0) / 100), dates).add_prefix("t")
    run(save(prices[::-1]), "--log --difference --window 60 --step 60 --alpha 0.01")
    alarms = pd.read_csv("out/windows.csv").query("alarm")
    assert alarms[["start", "variables"]].to_numpy().tolist() == [[120, "t2; t5"]]
    assert pd.read_csv("out/changes.csv")["target"].tolist() == ["t5"]
    assert 'mode="dynamic"' in (tmp_path / "out/graph.gexf").read_text()

    (tmp_path / "out/notes.txt").write_text("mine")
    run("data.csv --difference")
    left = {path.name for path in (tmp_path / "out").iterdir()}
    assert left == {
        "edges.csv",
        "eigengenes.csv",
        "variables.csv",
        "hubs.csv",
        "modules.csv",
        "graph.gexf",
        "report.html",
        "screen.corrgraph",
        "summary.json",
        "notes.txt",
    }


def test_differences_stay_within_groups(run, X):
    subjects = pd.Series([f"p{k % 20}" for k in range(60)], X.index)
    X += 50 * (np.arange(60) % 20)[:, None]
    run(save(X.assign(subject=subjects)), "--difference --groups subject --threshold 0")
    expected = X.groupby(subjects).diff().corr()
    found = edges()
    np.testing.assert_allclose(
        found["correlation"], expected.stack()[list(zip(found.source, found.target, strict=True))]
    )
    assert summary()["n_samples"] == 40


def test_a_numeric_covariate_is_differenced_with_the_data(run, X, rng):
    X["market"] = rng.normal(size=60)
    X[["g4", "g5"]] += 5 * X[["market"]].to_numpy()
    run(save(X.cumsum()), "--difference --covariates market --alpha 0.001")
    assert pairs() == {("g0", "g1"), ("g2", "g3")}


def test_logs_and_differences_of_a_sparse_layer(run, X):
    anndata = pytest.importorskip("anndata")
    counts = np.exp(X).round()
    adata = anndata.AnnData(0 * counts, layers={"counts": sparse.csr_matrix(counts)})
    adata.write_h5ad("cells.h5ad")
    run("cells.h5ad --layer counts --log1p --difference --threshold 0.5")
    expected = np.log1p(counts).diff().corr().loc["g0", "g1"]
    assert edges().set_index("source")["correlation"]["g0"] == pytest.approx(expected)
    assert "--log1p" in run("cells.h5ad --layer counts --log", fails=True).err


def test_names_are_never_markup_escapes_or_formulas(run, X):
    names = {"g0": "[bold]a[/red]", "g1": "b\x1b[2J\x9b", "g2": "=1+1", "g3": "alpha=3"}
    out = run(save(X.rename(columns=names)[[*names.values()]])).out
    assert "[bold]a[/red]" in out and "b\\x1b[2J\\x9b" in out and "\x1b" not in out
    assert ("'=1+1", "alpha=3") in pairs() and "'=1+1" in set(pd.read_csv("out/hubs.csv")["variable"])


def test_an_empty_graph_is_a_result(run, X):
    result = run(save(X.iloc[:, 4:]), "--alpha 0.0001")
    assert "No edges" in result.out and "--control fdr" in result.out and edges().empty


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", "Name a FILE"),
        ("broken.csv --correlations 9 --log", "--log needs the data itself"),
        ("broken.csv --min-lag 0", "--min-lag needs --max-lag"),
        ("absent.csv", "absent.csv: No such file"),
        ("data.csv --alpah 1", "--alpha"),
        ("data.csv --method kendall", "--method"),
        ("broken.csv --alpha 2", "--alpha must be above 0"),  # options are checked before the file is read
        ("broken.csv --min-degree 0", "--min-degree must be"),
        ("broken.csv --jobs 0", "--jobs must be"),
        ("broken.csv --window 3", "--window must be"),
        ("broken.csv --window 20 --control fdr", "--control does not apply"),
        ("broken.csv --window 20 --partial", "--partial and --window"),
        ("broken.csv --predictive", "needs --responses"),
        ("broken.csv --samples data.csv", "--samples has no effect"),
        ("broken.csv --out data.csv", "Cannot write to --out"),
        ("broken.csv --out data.csv/results", "Cannot write to --out"),
        ("broken.csv", "Cannot read broken.csv"),
        ("square.csv", "rows or columns, with --variables"),
        ("square.csv --variables rows", "at least 4 samples"),
        ("data.csv --threshold 0 --max-edges 5", "--threshold 0 gives more than --max-edges 5"),
        ("data.csv --log", "logged already"),
        ("data.csv --window 50", "There are 60 sample"),
        ("data.csv --groups donor", "no column or annotation 'donor'"),
        ("data.csv --groups donor --samples sheet.csv", "sheet.csv, which has site, age"),
        ("data.csv --condition site --compare a,z --samples sheet.csv", "no sample has 'site' 'z'"),
        ("data.csv --covariates b --samples square.csv", "No sample of the data (s0"),
        ("ages.csv --covariates age", "and also 'old'"),
    ],
)
def test_an_error_is_a_line_or_two_in_terms_of_the_options(run, X, tmp_path, words, expected):
    save(X), save(pd.DataFrame({"site": list("abc") * 20, "age": 1.5}, X.index), "sheet.csv")
    save(X.assign(age=["old", *range(59)]), "ages.csv")
    (tmp_path / "broken.csv").write_text("")
    (tmp_path / "square.csv").write_text(",a,b\nx,1.5,2\ny,3,4.5\n")
    error = run(words, fails=True).err
    assert expected in error and error.count("\n") <= 2 and "=" not in error
    assert not (tmp_path / "out").exists()


def test_plan_gives_the_theory(run):
    out = run("-p 20000 -r 0.7 -n 61 --power 0.9", command="plan").out
    assert f"needs {theory.required_samples(0.7, 20000, power=0.9)} samples" in out
    assert out.count(f"{theory.detectable_correlation(61, 20000, power=0.9):.3f}") == 2  # also in the table
    assert "--samples must be at least 4" in run("-p 100 -n 2", command="plan", fails=True).err


def test_help_and_version_need_no_numeric_library():
    code = """import sys; from corrgraph.cli import main
for words in [], ["--version"], ["screen", "--help"], ["plan", "-h"]: assert main(words) == 0
assert not {"numpy", "pandas", "sklearn"} & set(sys.modules)"""
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--example" in out and f"corrgraph {__version__}" in out


def contents():
    return {path.name: path.is_file() and path.read_bytes() for path in Path("out").iterdir()}


@pytest.fixture
def earlier(run, X):
    X.to_csv("data.csv")
    run("data.csv")
    return contents()


@pytest.mark.parametrize("link", [None, os.link, os.symlink])
@pytest.mark.parametrize("words", ["{}", "data.csv --covariates g0 --samples {}"])
def test_an_input_is_never_replaced(run, X, link, words):
    Path("out").mkdir()
    X.to_csv("data.csv"), X.to_csv("out/edges.csv")
    if link:
        link("out/edges.csv", "alias.csv")
    before = contents()
    error = run(words.format("alias.csv" if link else "out/edges.csv"), "--overwrite", fails=True).err
    assert "is an input" in error and contents() == before


def test_an_edited_result_is_replaced_only_when_asked(run, earlier):
    Path("out/hubs.csv").write_text("my notes")
    assert "hubs.csv was edited" in run("data.csv", fails=True).err
    assert contents() == earlier | {"hubs.csv": b"my notes"}
    run("data.csv --overwrite")
    assert contents()["hubs.csv"] == earlier["hubs.csv"]


def test_the_users_own_files_stay(run, X):
    Path("out").mkdir()
    X.to_csv("data.csv")
    Path("out/windows.csv").write_text("mine")
    Path("out/summary.json").write_text("[1]")
    assert "summary.json" in run("data.csv", fails=True).err
    run("data.csv --overwrite")
    assert contents()["windows.csv"] == b"mine"


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (full_disk, "No space left"),
        (lambda *_, **__: signal.raise_signal(signal.SIGINT), "SIGINT"),
        (lambda *_, **__: signal.raise_signal(signal.SIGTERM), "SIGTERM"),
    ],
)
def test_a_run_that_stops_late_leaves_the_earlier_results(run, earlier, monkeypatch, mishap, message):
    monkeypatch.setattr("corrgraph.report.write_report", mishap)
    assert message in run("data.csv --threshold 0", fails=True).err
    assert contents() == earlier


def during_move(monkeypatch, name, mishap):
    rename = Path.rename

    def move(source, target):
        if source.name == name and target.parent.name == "out":
            mishap()
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", move)


def test_a_failed_move_is_undone(run, earlier, monkeypatch):
    during_move(monkeypatch, "report.html", full_disk)
    run("data.csv --threshold 0", fails=True)
    assert contents() == earlier


def test_a_signal_cannot_split_the_set(run, earlier, monkeypatch):
    during_move(monkeypatch, "graph.gexf", lambda: signal.raise_signal(signal.SIGTERM))
    run("data.csv --threshold 0")
    assert summary()["n_edges"] == 66 and all(new != earlier[name] for name, new in contents().items())


def test_results_too_large_for_memory_or_disk_are_refused(run, earlier, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(network, "MEMORY_PER_EDGE", 1e13)
        error = run("data.csv", fails=True).err
    assert "Writing 2 edges needs about 20,000.0 GB" in error and "--max-edges" in error
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=100))
    assert "of disk" in run("data.csv", fails=True).err and contents() == earlier


def test_a_closed_pipe_does_not_stop_the_run(X, tmp_path):
    X.to_csv(tmp_path / "data.csv")
    words = [sys.executable, "-m", "corrgraph", "screen", "data.csv", "--out", "out"]
    with subprocess.Popen(words, cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0 and (tmp_path / "out/report.html").exists()


def test_a_costly_step_is_named_as_an_option_that_skips_it(run, rng):
    triplicates = np.repeat(rng.normal(size=(20, 100)), 3, 0) + 0.2 * rng.normal(size=(60, 100))
    rng.shuffle(triplicates)  # side by side, they would also count as autocorrelation
    file = save(
        pd.DataFrame(triplicates, pd.Index([f"m{k}" for k in range(60)], name="sample")).add_prefix("g")
    )
    run(file, "--variables columns")
    assert "--skip 'related samples'" in " ".join(summary()["account"]) and summary()["n_edges"] <= 1
    assert "related samples" in [step["step"] for step in summary()["steps"]]
    run(file, "--variables columns --skip", ["related samples,weights"])
    assert summary()["n_edges"] > 30 and "related samples,weights" in summary()["command"]
    assert "but for --skip 'related samples,weights'." in summary()["methods"]
    assert "--skip must be" in run(file, "--variables columns --skip tie", fails=True).err


def test_feature_types_have_their_own_depths(run, rng):
    import anndata

    depths = rng.lognormal(0, 0.7, (150, 1)) * rng.lognormal(0, 0.4, (150, 2)).repeat([60, 15], axis=1)
    types = pd.DataFrame({"feature_types": ["Gene Expression"] * 60 + ["Antibody Capture"] * 15}).rename(
        "f{}".format
    )
    anndata.AnnData(rng.poisson(depths * rng.lognormal(2, 1, 75)), var=types).write_h5ad("cells.h5ad")
    run("cells.h5ad")
    assert "libraries of 60 and 15 variables" in " ".join(summary()["account"]) and summary()["n_edges"] <= 1


def test_an_edited_summary_is_not_overwritten(run, X):
    X.to_csv("x.csv")
    run("x.csv")
    text = Path("out/summary.json").read_text().replace('"alpha": 0.05', '"alpha": 0.5')
    Path("out/summary.json").write_text(text)
    assert "summary.json was edited" in run("x.csv", fails=True).err
    assert Path("out/summary.json").read_text() == text


def test_the_methods_and_the_adjusted_data_follow_the_transforms(run, X):
    np.exp(0.02 * X.cumsum()).to_csv("x.csv")
    run("x.csv --log --difference --adjusted")
    methods = summary()["methods"]
    assert all(words in methods for words in ("log2(x)", "log returns", "2 edges", "Leiden", "V. A. Traag"))
    values, edge = pd.read_csv("out/adjusted.csv", index_col="sample"), edges().iloc[0]
    assert values[edge["source"]].corr(values[edge["target"]]) == pytest.approx(edge["correlation"])


def test_three_conditions_and_each_subjects_correlations(run, X):
    X.assign(arm=np.repeat(list("abc"), 20), subject=np.repeat(list("uvwxyz"), 10)).to_csv("x.csv")
    run("x.csv --condition arm")
    assert {"correlation_a", "correlation_b", "correlation_c"} <= set(edges())
    run("x.csv --groups subject --connectomes --null gaussian")
    table = pd.read_csv("out/connectomes.csv", index_col="subject")
    assert table.shape == (6, 66) and table.loc["v", "g0 ~ g1"] == pytest.approx(X[10:20].corr().iloc[0, 1])


def test_a_terminal_shows_each_step_while_the_account_still_goes_to_a_file(run, X, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    printed = run(save(X))
    steps = (
        "Reading",
        "Screening",
        "Writing the edges",
        "Finding modules",
        "Summing up",
        "Writing the report",
    )
    assert all(step in printed.err for step in steps) and printed.err.rindex("?25h") > printed.err.rindex(
        "?25l"
    )
    assert "60 samples by 12 variables" in printed.out and "\x1b" not in printed.out


@pytest.mark.parametrize("jobs", ["--jobs 1", ""])
def test_an_error_on_the_second_thread_leaves_the_earlier_results(run, earlier, monkeypatch, jobs):
    monkeypatch.setattr("corrgraph.screens.base.Screen.save", full_disk)
    assert "No space left" in run("data.csv --threshold 0", jobs, fails=True).err
    assert contents() == earlier
