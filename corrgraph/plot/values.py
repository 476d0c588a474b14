"""Plots of the values themselves: a heat map of the edges, and the samples behind one edge."""

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from corrgraph import analysis
from corrgraph._base import Array
from corrgraph._change.conditions import SIDES
from corrgraph._data.communities import community_codes
from corrgraph._data.table import Data, read_data
from corrgraph._rules import check_optional_counts
from corrgraph._scores.matrix import Matrix
from corrgraph.plot import style
from corrgraph.plot.drawing import FEW_VARIABLES, community_colors, labels_of
from corrgraph.screens.base import Screen
from corrgraph.screens.differential import DifferentialCorrelationScreen

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_BLOCKS = 20


def _blocks(screen: Screen, labels: pd.Series, most: int) -> list[Array]:
    """The positions of each community's best connected members, the largest community first."""
    members = analysis.community_hubs(screen, labels, n_hubs=None).groupby("community", observed=True)
    blocks = sorted(
        (screen.variables_.get_indexer(group.index) for _, group in members), key=len, reverse=True
    )
    if sum(map(len, blocks)) <= most:
        return blocks
    blocks = blocks[: min(MOST_BLOCKS, most)]
    # Shares by the root of the size leave small communities visible.
    roots = np.sqrt([len(block) for block in blocks])
    shares = 1 + ((most - len(blocks)) * roots / roots.sum()).astype(int)
    return [block[:share] for block, share in zip(blocks, shares, strict=True)]


def _alike_together(values: Array) -> Array:
    if len(values) < 3:
        return np.arange(len(values))
    return hierarchy.leaves_list(hierarchy.ward(values + np.eye(len(values))))


def heatmap(
    screen: Screen, communities: Any = None, *, max_variables: int = 500, ax: "Axes | None" = None
) -> "Axes":
    """Show the edges' correlations as a matrix ordered by community. A pair without an edge is white.

    Parameters
    ----------
    screen : fitted screen
    communities : Series, dict or sequence, optional
        Each variable's group; by default Leiden's. Variables in none are left out.
    max_variables : int, default 500
        Past this, show the best connected members of the 20 largest communities.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> ax = heatmap(CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200]))
    """
    from matplotlib import colormaps

    check_optional_counts(max_variables=max_variables)
    labels, matrix = labels_of(screen, communities), screen.to_sparse()
    blocks, ax = _blocks(screen, labels, max_variables), style.axes(ax, (6.4, 5.4))
    if not blocks or not screen.n_edges_:
        return style.say_empty(ax, "No communities" if screen.n_edges_ else "No edges")
    order = np.concatenate([block[_alike_together(matrix[block][:, block].toarray())] for block in blocks])
    values, count = np.ma.masked_equal(matrix[order][:, order].toarray(), 0), len(order)
    shades = colormaps["RdBu_r"].with_extremes(bad="white")
    image = ax.imshow(values, shades, vmin=-1, vmax=1, interpolation="none", extent=(0, count, count, 0))
    ax.figure.colorbar(image, ax=ax, shrink=0.6, label="Correlation (white: no edge)", ticks=[-1, 0, 1])

    sizes, firsts = np.array([len(block) for block in blocks]), [block[0] for block in blocks]
    starts, colors, band = sizes.cumsum() - sizes, community_colors(labels)[firsts], 0.025 * count
    ax.barh(starts, 0.7 * band, sizes, -band, align="edge", color=colors, edgecolor="white", linewidth=0.5)
    ax.bar(starts, sizes, sizes, starts, align="edge", fill=False, edgecolor=style.GREY, linewidth=0.5)
    ax.set(xlim=(-band, count + band / 5), ylim=(count + band / 5, -band / 5))
    ax.spines[:].set_visible(False)
    row = min(ax.bbox.size) * 72 / ax.figure.dpi / count  # points
    ax.tick_params(length=0, labelsize=style.SMALL if count > FEW_VARIABLES else np.clip(row, 5, style.SMALL))
    if count <= FEW_VARIABLES:
        names = [style.plain(name) for name in screen.variables_[order]]
        ax.set_xticks(np.arange(count) + 0.5, names, rotation=90)
        ax.set_yticks(np.arange(count) + 0.5, names)
    else:
        roomy = sizes >= count / 45
        ax.set_yticks((starts + sizes / 2)[roomy], [style.plain(name) for name in labels.iloc[firsts][roomy]])
        ax.set(xticks=[], ylabel="Community")
    whole = count == np.count_nonzero(community_codes(labels)[0] >= 0)
    which = "all that are in a community" if whole else "the best connected of each large community"
    ax.set_title(f"{count:,} of {len(labels):,} variables: {which}", size=style.SMALL, loc="left")
    return ax


def _edge(screen: Screen, source: Any, target: Any) -> tuple[Any, Any, dict[Any, Any] | None]:
    """The two variables, and their edge if they have one."""
    edges = screen.edges()
    if "pvalue_change" in edges:
        edges = edges.sort_values("pvalue_change", kind="stable")
    for name in (source, target):
        if name is not None:
            if name not in screen.variables_:
                raise ValueError(f"The screen has no variable {name!r}.")
            edges = edges[(edges["source"] == name) | (edges["target"] == name)]
    if edges.empty:
        if source is None or target is None:
            raise ValueError("There is no edge to show. Name both source and target to see any pair.")
        return source, target, None
    edge = edges.iloc[:1].to_dict("records")[0]
    ends = [edge["source"], edge["target"]]
    if ends[1] == source or ends[0] == target:
        ends.reverse()
    return ends[0], ends[1], edge


def _finding(edge: dict[Any, Any] | None) -> str:
    if edge is None:
        return "Not an edge"
    if "status" in edge:
        return f"{edge['status'].capitalize()}: adjusted p of a change = {edge['pvalue_change']:.2g}"
    power = edge["significance"]
    pvalue = f"= {10**-power:.2g}" if power < 3 else f"< $10^{{-{int(power)}}}$"
    return f"r = {edge['correlation']:.3f}, adjusted p {pvalue}"


def _conditions(screen: DifferentialCorrelationScreen, ends: tuple[Any, Any], edge: Any) -> list[str]:
    """Each condition's name, with its own correlation and number of samples where the screen knows them."""
    names = [style.plain(label) for label in screen.conditions_]
    if edge is not None:
        figures = [(edge[f"correlation_{side}"], edge[f"n_samples_{side}"]) for side in SIDES]
    else:
        figures = [tuple(own.pair(*ends)[["correlation", "n_samples"]]) for own in screen.screens_]
    return [
        f"{name}: r = {r:.2f}, n = {n:,}" if n else name for name, (r, n) in zip(names, figures, strict=True)
    ]


def _hues(hue: Any, data: Data) -> tuple[Array, list[str], str | None]:
    """Each sample's category, the categories' names, and their title."""
    n = data.values.shape[0]
    if isinstance(hue, pd.Series) and data.index is not None and hue.index.is_unique:
        hue = hue.reindex(data.index) if data.index.isin(hue.index).any() else hue
    kinds = pd.Series(np.zeros(n) if hue is None else hue)
    codes, found = pd.factorize(kinds, sort=True, use_na_sentinel=False)
    if len(kinds) != n or len(found) > len(style.PALETTE):
        raise ValueError(f"hue needs one of at most ten categories for each of the {n:,} samples.")
    return codes, [*map(style.plain, found)], None if kinds.name is None else style.plain(kinds.name)


def edge_scatter(
    screen: Screen,
    X: Any,
    source: Any = None,
    target: Any = None,
    *,
    hue: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Plot the samples behind one edge, to see whether a trend, a cluster or an outlier makes it.

    With two conditions, each has its own colour, correlation and number of samples.

    Parameters
    ----------
    screen : fitted screen
    X : table or array
        The data, with both variables. It is shown as it is, with no covariates removed.
    source, target : variable names, optional
        With neither, the strongest edge; with one, that variable's strongest. With two conditions, the
        most significant change comes first.
    hue : Series or sequence, optional
        A category for each sample, ten at most. A loaded screen of two conditions needs them here.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> X = datasets.load_myoblasts().iloc[:, :200]
    >>> ax = edge_scatter(CorrelationScreen().fit(X), X)
    """
    source, target, edge = _edge(screen, source, target)
    data = read_data(X, screen.get_params().get("layer"))
    columns = data.names.get_indexer([source, target])
    if columns.min() < 0:
        raise ValueError(f"X has no column {(source, target)[columns.argmin()]!r}.")
    x, y = Matrix(data.values).take(columns)
    (codes, names, title), finding = _hues(hue, data), _finding(edge)
    if not isinstance(screen, DifferentialCorrelationScreen):
        finding += f", {np.isfinite(x + y).sum():,} samples"
    elif hue is None and "y" in screen._arguments:
        codes, names = screen._strata(data), _conditions(screen, (source, target), edge)
    else:
        finding = "\n".join([finding, *_conditions(screen, (source, target), edge)])

    ax, handles = style.axes(ax, (4.6, 4.2)), []
    dots = {"s": np.clip(4000 / len(x), 3, 18), "alpha": 0.7, "linewidths": 0, "rasterized": len(x) > 5000}
    for code, color, marker in zip(range(len(names)), style.PALETTE, cycle("os^Dv")):
        handles.append(ax.scatter(x[codes == code], y[codes == code], color=color, marker=marker, **dots))
    if hue is not None or len(names) > 1:
        ax.legend(
            handles, names, title=title, frameon=False, fontsize=style.SMALL, title_fontsize=style.SMALL
        )
    ax.set(xlabel=style.plain(source, 45), ylabel=style.plain(target, 45))
    ax.set_title(finding, loc="left", size=style.SMALL + 1)
    return ax
