"""What the figures and the Gephi export show, against dense NumPy and planted modules."""

import io
import random

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.spatial.distance import pdist

from corrgraph import (
    BipartiteCorrelationScreen,
    CorrelationScreen,
    LaggedCorrelationScreen,
    PartialCorrelationScreen,
    datasets,
    plot,
)

SIZES = [150, 40, 20]
PLOTS = [
    plot.waterfall,
    plot.phase_transition,
    plot.network,
    plot.degree_distribution,
    plot.heatmap,
    plot.power_curve,
]


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 300))
    values[:, : sum(SIZES)] += 2 * np.repeat(rng.normal(size=(60, 3)), SIZES, axis=1)
    return pd.DataFrame(values * rng.choice([-1, 1], 300)).add_prefix("g")


@pytest.fixture(scope="module")
def screen(X):
    return CorrelationScreen(alpha=0.001, null="gaussian").fit(X)


@pytest.fixture
def ax():
    return Figure(layout="constrained").add_subplot()


def line(ax, start):
    return next(line for line in ax.lines if line.get_label().startswith(start)).get_data()


@pytest.mark.parametrize("draw", PLOTS)
@pytest.mark.parametrize("shape", ["no edges", "two variables", "awkward names", "constant"])
def test_every_plot_renders(draw, shape, X, ax):
    data = {
        "no edges": X.iloc[:, -80:],
        "two variables": X.iloc[:5, :2].to_numpy(),
        "awkward names": X.iloc[:, :4].set_axis([r"$\bad{$", "_a\x00", "x" * 999, ""], axis=1),
        "constant": np.ones((10, 3)),
    }[shape]
    assert draw(CorrelationScreen(alpha=0.001, null="gaussian").fit(data), ax=ax) is ax
    ax.figure.savefig(io.BytesIO(), format="svg")


@pytest.mark.parametrize("degree", [1, 3])
def test_phase_transition_counts_below_the_fitted_threshold(X, screen, ax, degree):
    plot.phase_transition(screen, degree, ax=ax)
    thresholds, observed = line(ax, "Observed")
    kth = np.sort(X.corr().abs().to_numpy())[:, -1 - degree]
    assert thresholds[0] < screen.critical_threshold_ and observed[0] > 280
    np.testing.assert_array_equal(observed.round(), (kth >= thresholds[:, None]).sum(1))
    tail = 2 * stats.beta.sf(thresholds, 29, 29, loc=-1, scale=2)
    np.testing.assert_allclose(
        line(ax, "Expected")[1], 300 * stats.binom.sf(degree - 1, 299, tail), atol=1e-3
    )
    assert line(ax, "Chosen")[0][0] == screen.threshold_


def test_waterfall_ranks_and_names_hubs(screen, ax):
    plot.waterfall(screen, [1, 5], ax=ax)
    pvalues = screen.hub_pvalues(5).sort_values()
    np.testing.assert_allclose(line(ax, "Degree 5")[1], -np.log10(pvalues), atol=1e-9)
    assert pvalues.index[0] in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("draw", [plot.waterfall, plot.phase_transition])
def test_the_key_hides_neither_the_callers_title_nor_the_axes(draw, screen, ax):
    title = draw(screen, ax=ax).set_title("Tumours")
    ax.figure.draw_without_rendering()
    others = [part.get_window_extent() for part in (title, ax.xaxis.label, ax)]
    assert not ax.get_legend().get_window_extent().count_overlaps(others)


def test_degree_distribution(screen, ax):
    degrees, counts = plot.degree_distribution(screen, ax=ax).lines[0].get_data()
    np.testing.assert_array_equal(counts, (screen.degree_ >= degrees[:, None]).sum(1))


def test_power_curve_matches_a_simulation(ax):
    sizes, power = plot.power_curve(n_samples=30, n_variables=10, ax=ax).lines[0].get_data()
    x, noise = np.random.default_rng(0).normal(size=(2, 4000, 30))
    found = stats.pearsonr(x, 0.6 * x + 0.8 * noise, axis=1).pvalue < 0.05 / 45
    assert np.interp(0.6, sizes, power) == pytest.approx(found.mean(), abs=0.03)


def test_heatmap_puts_modules_on_the_diagonal(screen, ax):
    linked = ~plot.heatmap(screen, ax=ax).images[0].get_array().mask
    module = np.repeat([0, 1, 2], SIZES)
    same = module[:, None] == module
    assert linked[same].mean() > 0.95 and linked[~same].mean() < 0.01
    ax.clear()
    assert len(plot.heatmap(screen, max_variables=50, ax=ax).images[0].get_array()) <= 50
    assert "best connected" in ax.get_title("left")
    with pytest.raises(ValueError, match="max_variables must be a whole number"):
        plot.heatmap(screen, max_variables=None)


def test_edge_scatter(X, screen, ax):
    hue = pd.Series(["a"] * 20 + ["b"] * 40)[::-1]
    plot.edge_scatter(screen, X, "g7", hue=hue, ax=ax)
    partner = X.corr()["g7"].abs().drop("g7").idxmax()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("g7", partner)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), X[["g7", partner]][:20])
    assert f"{X['g7'].corr(X[partner]):.3f}" in ax.get_title("left")
    assert "Not an edge" in plot.edge_scatter(screen, X, "g0", "g299", ax=ax).get_title("left")
    with pytest.raises(ValueError, match="no variable 'TP53'"):
        plot.edge_scatter(screen, X, "TP53")


def test_edge_scatter_needs_the_response_among_the_columns(X, ax):
    predictors = X.drop(columns="g0")
    screen = BipartiteCorrelationScreen(null="gaussian").fit(predictors, X["g0"])
    assert plot.edge_scatter(screen, X, ax=ax).get_ylabel() == "g0"
    with pytest.raises(ValueError, match="X has no column 'g0'"):
        plot.edge_scatter(screen, predictors)


def test_gephi_file_is_ready_to_look_at(screen, tmp_path):
    drawing = plot.write_gephi(screen, tmp_path / "g.gexf", {"symbol": {"g0": "TP53", "g299": "MYC"}})
    graph = nx.read_gexf(tmp_path / "g.gexf")
    assert (len(graph), graph.number_of_edges()) == (sum(SIZES), screen.backbone().n_edges_)
    assert graph.nodes["g0"]["symbol"] == "TP53" and "Leaves out 90 variables" in drawing.note
    nodes = pd.json_normalize([values for _, values in graph.nodes(data=True)])
    assert nodes["community"].tolist() == np.repeat([0, 1, 2], SIZES).tolist()
    assert nodes.groupby(["community", "viz.color.r", "viz.color.g"]).ngroups == 3
    points = nodes[["viz.position.x", "viz.position.y"]]
    assert pdist(points[:150]).min() > nodes["viz.size"].max()
    discs = [group.to_numpy() for _, group in points.groupby(nodes["community"])]
    for a, b in [(0, 1), (0, 2), (1, 2)]:
        centre = discs[a].mean(0)
        assert np.hypot(*(discs[b] - centre).T).min() > np.hypot(*(discs[a] - centre).T).max()
    pd.testing.assert_frame_equal(plot.arrange(screen).appearance, drawing.appearance)


def test_a_large_graph_is_cut_to_its_backbone_and_says_so(screen, tmp_path):
    drawing = plot.write_gephi(screen, tmp_path / "g.gexf", drawing=plot.arrange(screen, max_edges=700))
    graph, kept = nx.read_gexf(tmp_path / "g.gexf"), screen.backbone(3).edges()
    written = {frozenset(ends): value for *ends, value in graph.edges(data="specificity")}
    assert written == {frozenset((e.source, e.target)): e.specificity for e in kept.itertuples()}
    assert graph.nodes["g0"]["degree"] == screen.degree_[0]
    assert f"of {screen.n_edges_:,} edges: the 3 most specific" in (tmp_path / "g.gexf").read_text()
    part = drawing.thinned(max_nodes=50, max_edges=60)
    assert len(part.nodes) == 50 and len(part.edges) <= 60 and "50 best connected of 210" in part.note


def test_own_communities_and_a_foreign_drawing(screen, ax):
    labels = pd.Series(["_big"] * 150 + ["$a$"] * 50 + [None] * 100, screen.variables_)[::-1]
    legend = plot.network(screen, labels, ax=ax).get_legend()
    assert [text.get_text() for text in legend.texts[:3]] == ["_big (150)", r"\$a\$ (50)", "none"]
    with pytest.raises(ValueError, match="another graph"):
        plot.network(screen.prune(top_k=1), drawing=plot.arrange(screen))


def test_edges_with_a_status_are_coloured_by_it(screen):
    drawing = plot.arrange(screen, top_k=1)
    drawing.edges["status"] = pd.Categorical(["gained"] + ["lost"] * (len(drawing.edges) - 1))
    (lost, blue, _), (gained, red, rows) = drawing.edge_kinds()
    assert (lost, gained, rows.tolist()) == ("lost", "gained", [0]) and blue != red


def test_many_small_components_do_not_overlap():
    rng = np.random.default_rng(0)
    pairs = np.repeat(rng.normal(size=(30, 400)), 2, axis=1) + 0.01 * rng.normal(size=(30, 800))
    looks = plot.arrange(CorrelationScreen(threshold=0.99, null="gaussian").fit(pairs)).appearance
    assert len(looks) == 800 and pdist(looks[["x", "y"]]).min() > 2 * looks["size"].max()


def test_many_modules_become_a_map_with_names_and_hubs(ax, monkeypatch):
    """Two families of eight modules, each family with a factor of its own."""
    monkeypatch.setattr("corrgraph.plot.networks.MANY_NODES", 100)
    rng, truth = np.random.default_rng(0), np.repeat(np.arange(16), 12)
    factors = rng.normal(size=(200, 2))[:, np.arange(16) // 8] + rng.normal(size=(200, 16))
    screen = CorrelationScreen().fit(factors[:, truth] + rng.normal(size=(200, len(truth))))
    names = np.array([f"{k}: $set {k}$" if k > 12 else str(k) for k in range(16)])[truth]
    plot.network(screen, names, ax=ax)
    discs = ax.patches[::2]  # each disc has a twin in the key
    assert len(discs) == 16 and r"\$set 13\$" in [text.get_text() for text in ax.texts]
    assert pdist([disc.center for disc in discs]).min() > 2 * discs[0].radius
    tags = {text.get_position(): text.get_text() for text in ax.texts}
    for first, second in ax.collections[0].get_segments():
        assert int(tags[tuple(first)]) // 8 == int(tags[tuple(second)]) // 8
    few = plot.module_map(screen, names, n_modules=3, ax=Figure().subplots())
    assert {text.get_text() for text in few.texts if text.get_text().isdecimal()} == {"13", "14", "15"}


def test_a_small_tree_is_drawn_untangled_and_the_seed_moves_it():
    screen = PartialCorrelationScreen(null="gaussian").fit(datasets.make_multiscale(1000, 31).data)
    state, drawing = random.getstate(), plot.arrange(screen)
    points = drawing.appearance[["x", "y"]].to_numpy() @ [1, 1j]
    starts, stops = points[drawing.edges[["source", "target"]].to_numpy().T]
    sides = [(np.conj(stops - starts)[:, None] * (ends - starts[:, None])).imag for ends in (starts, stops)]
    straddles = sides[0] * sides[1] < -1e-6
    assert len(starts) == 30 and (straddles & straddles.T).sum() // 2 <= 1 and random.getstate() == state
    assert not plot.arrange(screen, random_state=1).appearance.equals(drawing.appearance)


@pytest.mark.parametrize(("ends", "lag"), [((), 2), (("b",), -2), ((None, "b"), 2), (("a", "c"), None)])
def test_cross_correlation_marks_the_lag_of_the_edge(ax, ends, lag):
    series = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("abc"))
    series["b"] += series["a"].shift(2, fill_value=0)
    plot.cross_correlation(LaggedCorrelationScreen(null="gaussian").fit(series), *ends, ax=ax)
    marked = [dots.get_offsets()[0, 0] for dots in ax.collections if dots.get_label() == "Edge"]
    assert marked == ([] if lag is None else [lag])
