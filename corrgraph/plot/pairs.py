"""Plots of one pair: its samples, and its correlation against lag."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._answer.charts import BLUE, GREY, PALE, PALETTE, RED
from corrgraph._base import Array
from corrgraph._data.table import Data, read_data
from corrgraph._result.result import Ability
from corrgraph._scores.matrix import Matrix
from corrgraph.plot import style
from corrgraph.plot.style import Axes
from corrgraph.screens.base import Screen
from corrgraph.screens.change.conditions import sides_of


def _chosen_pair(screen: Screen, source: Any, target: Any) -> tuple[Any, Any, pd.DataFrame]:
    """The two variables and any edges between them. The best edge supplies those that are not named."""
    edges = screen.edges()
    if "pvalue_change" in edges:
        edges = edges.sort_values("pvalue_change", kind="stable")
    for name in (name for name in (source, target) if name is not None):
        if name not in screen.variables_:
            raise ValueError(f"The screen has no variable {name!r}.")
        edges = edges[(edges["source"] == name) | (edges["target"] == name)]
    if len(edges):
        first, second = edges["source"].head(1).item(), edges["target"].head(1).item()
        source, target = (second, first) if second == source or first == target else (first, second)
    elif source is None or target is None:
        raise ValueError("There is no edge to show. Name both source and target to see any pair.")
    return source, target, edges[edges[["source", "target"]].isin([source, target]).all(axis=1)]


def _finding(edge: dict[Any, Any]) -> str:
    if not edge:
        return "Not an edge"
    if "status" in edge:
        return f"{edge['status'].capitalize()}: adjusted p of a change = {edge['pvalue_change']:.2g}"
    power = edge["significance"]
    pvalue = f"= {10**-power:.2g}" if power < 3 else f"< $10^{{-{int(power)}}}$"
    return f"r = {edge['correlation']:.3f}, adjusted p {pvalue}"


def _conditions(screen: Any, source: Any, target: Any, edge: dict[Any, Any]) -> list[str]:
    """Each condition's name, with its own correlation and number of samples where the screen knows them."""
    names, sides = map(style.plain, screen.conditions_), sides_of(screen.result_.labels)
    if edge:
        figures = [(edge[f"correlation_{side}"], edge[f"n_samples_{side}"]) for side in sides]
    else:
        figures = [tuple(own.pair(source, target)[["correlation", "n_samples"]]) for own in screen.screens_]
    return [name + f": r = {r:.2f}, n = {n:,}" * bool(n) for name, (r, n) in zip(names, figures, strict=True)]


def _hues(hue: Any, data: Data) -> tuple[Array, list[str], str | None]:
    """Each sample's category, the categories' names, and their title."""
    n = data.values.shape[0]
    if isinstance(hue, pd.Series) and data.index is not None and hue.index.is_unique:
        hue = hue.reindex(data.index) if data.index.isin(hue.index).any() else hue
    kinds = pd.Series(np.zeros(n) if hue is None else hue)
    codes, found = pd.factorize(kinds, sort=True, use_na_sentinel=False)
    if len(kinds) != n or len(found) > len(PALETTE):
        raise ValueError(f"hue needs one of at most ten categories for each of the {n:,} samples.")
    return codes, [*map(style.plain, found)], None if kinds.name is None else style.plain(kinds.name)


def edge_scatter(
    screen: Screen, X: Any, source: Any = None, target: Any = None, *, hue: Any = None, ax: Axes | None = None
) -> Axes:
    """Plot the samples behind one edge, to see whether a trend, a cluster or an outlier makes it.

    With conditions, each has its own colour, correlation and number of samples.

    Parameters
    ----------
    screen : fitted screen
    X : table or array
        The data, with both variables, even if one is a response. No covariates are removed from it.
    source, target : variable names, optional
        With neither, the strongest edge; with one, that variable's strongest. With conditions, the
        most significant change comes first.
    hue : Series or sequence, optional
        A category for each sample, ten at most. A loaded screen of conditions needs them here.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> X = datasets.load_myoblasts().iloc[:, :200]
    >>> ax = edge_scatter(CorrelationScreen().fit(X), X)
    """
    source, target, edges = _chosen_pair(screen, source, target)
    edge = edges.to_dict("records")[0] if len(edges) else {}
    data = read_data(X, screen.get_params().get("layer"))
    columns = data.names.get_indexer([source, target])
    if columns.min() < 0:
        absent = (source, target)[columns.argmin()]
        if absent not in screen.columns_ and not screen.can(Ability.RESPONSES):
            raise ValueError(f"{absent!r} is a node of several columns, so it has no one value to plot.")
        raise ValueError(f"X has no column {absent!r}.")
    x, y = Matrix(data.values).take(columns)
    codes, names, title = _hues(hue, data)
    finding = _finding(edge)
    if not hasattr(screen, "conditions_"):
        finding += f", {np.isfinite(x + y).sum():,} samples"
    elif hue is None and (own := screen.conditions_of(data)) is not None:
        codes, names = own, _conditions(screen, source, target, edge)
    else:
        finding = "\n".join([finding, *_conditions(screen, source, target, edge)])

    ax, handles = style.axes(ax, (4.6, 4.2)), []
    dots = {"s": np.clip(4000 / len(x), 3, 18), "alpha": 0.7, "linewidths": 0, "rasterized": len(x) > 5000}
    for code, color, marker in zip(range(len(names)), cycle(PALETTE), cycle("os^")):
        handles.append(ax.scatter(x[codes == code], y[codes == code], color=color, marker=marker, **dots))
    if hue is not None or len(names) > 1:
        style.legend(ax, handles, names, title=title)
    ax.set(xlabel=style.plain(source, 45), ylabel=style.plain(target, 45))
    ax.set_title(finding, loc="left", size=style.SMALL + 1)
    return ax


def cross_correlation(
    screen: Screen, source: Any = None, target: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Plot the correlation of two prewhitened series at each lag, with the lags of their edges marked.

    Parameters
    ----------
    screen : fitted LaggedCorrelationScreen
    source, target : variable names, optional
        With neither, the strongest edge; with `source` alone, that variable's strongest.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import LaggedCorrelationScreen, datasets
    >>> ax = cross_correlation(LaggedCorrelationScreen().fit(datasets.make_lagged().data))
    """
    if not hasattr(screen, "cross_correlation"):
        raise TypeError(f"cross_correlation needs a LaggedCorrelationScreen, not a {type(screen).__name__}.")
    source, target, edges = _chosen_pair(screen, source, target)
    curve = screen.cross_correlation(source, target)["correlation"]
    marked = np.where(edges["source"] == source, edges["lag"], -edges["lag"])

    ax, result = style.axes(ax, (6.0, 3.6)), screen.result_
    noise = result.graph.test.floor_at(result.log_level)
    ax.axhspan(-noise, noise, color=PALE, alpha=0.4, linewidth=0, label="Too weak for an edge")
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.vlines(curve.index, 0, curve, color=BLUE, linewidth=1.5)
    ax.scatter(curve.index, curve, 14, BLUE, zorder=3)
    if len(marked):
        ax.scatter(marked, curve[marked], 60, RED, zorder=4, label="Edge")
    first, second = style.plain(source), style.plain(target)
    ax.set_xlabel(f"← {second} leads      Lag, in rows      {first} leads →")
    ax.set_ylabel("Correlation of the innovations")
    ax.locator_params("x", integer=True)
    style.legend_below(ax)
    return ax
