"""Heat maps: of the edges by community, and of modules against traits."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy

from corrgraph import analysis
from corrgraph._answer.charts import GREY, INK, PALE
from corrgraph._base import Array
from corrgraph._data.settings import check
from corrgraph._rules import check_counts
from corrgraph.plot import style
from corrgraph.plot.drawing import FEW_VARIABLES
from corrgraph.plot.modules import Partition
from corrgraph.plot.style import Axes
from corrgraph.screens.base import Screen

MOST_BLOCKS = 20
MOST_SHOWN = 40  # modules, and traits
CELL = (0.46, 0.32)  # inches, for two lines of small print


def _show_correlations(ax: Axes, values: Array, label: str, gaps: str, **options: Any) -> None:
    """Red and blue cells with a colour bar. `gaps` is the colour of NaN."""
    image = ax.imshow(values, "RdBu_r", vmin=-1, vmax=1, interpolation="none", **options)
    image.set_cmap(image.get_cmap().with_extremes(bad=gaps))
    ax.figure.colorbar(image, ax=ax, shrink=0.6, pad=0.02, label=label, ticks=[-1, 0, 1])
    ax.tick_params(length=0, labelsize=style.SMALL)
    ax.spines[:].set_visible(False)


def _blocks(partition: Partition, most: int) -> list[Array]:
    """The positions of each community's best connected members, the largest community first."""
    if partition.sizes.sum() <= most:
        return partition.members
    # Shares by the root of the size leave small communities visible.
    roots = np.sqrt(partition.sizes[: min(MOST_BLOCKS, most)])
    shares = 1 + ((most - len(roots)) * roots / roots.sum()).astype(int)
    return [members[:share] for members, share in zip(partition.members, shares, strict=False)]


def _alike_together(values: Array) -> Array:
    if len(values) < 3:
        return np.arange(len(values))
    return hierarchy.leaves_list(hierarchy.ward(values + np.eye(len(values))))


def heatmap(
    screen: Screen, communities: Any = None, *, max_variables: int = 500, ax: Axes | None = None
) -> Axes:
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
    check_counts(max_variables=max_variables)
    partition, matrix, ax = Partition(screen, communities), screen.to_sparse(), style.axes(ax, (6.4, 5.4))
    if not (blocks := _blocks(partition, max_variables)) or not screen.n_edges_:
        return style.say_empty(ax, "No modules" if screen.n_edges_ else "No edges")
    order = np.concatenate([block[_alike_together(matrix[block][:, block].toarray())] for block in blocks])
    values, count = np.ma.masked_equal(matrix[order][:, order].toarray(), 0), len(order)
    _show_correlations(ax, values, "Correlation (white: no edge)", "white", extent=(0, count, count, 0))

    sizes, colors = np.array(list(map(len, blocks))), partition.colors[: len(blocks)]
    starts, band = sizes.cumsum() - sizes, 0.025 * count
    ax.barh(starts, 0.7 * band, sizes, -band, align="edge", color=colors, edgecolor="white", linewidth=0.5)
    ax.bar(starts, sizes, sizes, starts, align="edge", fill=False, edgecolor=GREY, linewidth=0.5)
    ax.set(xlim=(-band, count + band / 5), ylim=(count + band / 5, -band / 5))
    if count <= FEW_VARIABLES:
        names = [style.plain(name) for name in screen.variables_[order]]
        size = np.clip(style.in_points(ax, min(ax.bbox.size)) / count, 5, style.SMALL)
        ax.set_xticks(np.arange(count) + 0.5, names, size=size, rotation=90)
        ax.set_yticks(np.arange(count) + 0.5, names, size=size)
    else:
        roomy = np.flatnonzero(sizes >= count / 45)
        ax.set_yticks((starts + sizes / 2)[roomy], [style.plain(name) for name in partition.names[roomy]])
        ax.set(xticks=[], ylabel="Module")
    whole = count == partition.sizes.sum()
    which = "all that are in a module" if whole else "the best connected of each large module"
    ax.set_title(f"{count:,} of {len(screen.variables_):,} variables: {which}", size=style.SMALL, loc="left")
    return ax


def _most_significant(pvalues: pd.Series) -> np.ndarray:
    return np.sort(np.argsort(pvalues.to_numpy(), kind="stable")[:MOST_SHOWN])


def module_traits(
    table: Any, X: Any = None, traits: Any = None, *, alpha: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Show each module's correlation with each trait. Significant cells are framed and give their p-value.

    Parameters
    ----------
    table : DataFrame
        From `analysis.module_traits`. Past 40 modules or traits, the most significant are shown.
    X, traits : optional
        With these, the first argument is the modules' labels, and the table is made here.
    alpha : float, default 0.05
        The adjusted p-value at which a cell is significant.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph.datasets import make_block_diagonal
    >>> data, _ = make_block_diagonal(100, 8, block_sizes=[4, 4])
    >>> ax = module_traits(analysis.module_traits([0, 0, 0, -1, 1, 1, 1, -1], data, {"weight": data[:, 7]}))
    """
    from matplotlib.patches import Rectangle

    check(alpha=alpha)
    if X is not None and traits is not None:
        table = analysis.module_traits(table, X, traits)
    if not (isinstance(table, pd.DataFrame) and table.columns.nlevels == 2 and "pvalue_adjusted" in table):
        raise TypeError("module_traits needs the table of analysis.module_traits, or labels, X and traits.")
    whole = table["pvalue_adjusted"]
    rows, columns = _most_significant(whole.min(axis=1)), _most_significant(whole.min(axis=0))
    values, pvalues = (part.iloc[rows, columns].to_numpy() for part in (table["correlation"], whole))
    labels = [style.plain(name, 40) for name in whole.index[rows]]
    margin = max(map(len, labels), default=0) * style.LETTER / 72  # inches
    size = margin + max(2.2 + CELL[0] * len(columns), 4.6), max(1.7 + CELL[1] * len(rows), 2.6)
    ax = style.axes(ax, size)
    if not len(rows):
        return style.say_empty(ax, "No modules")
    _show_correlations(ax, values, "Correlation", PALE, aspect="auto")
    for (row, column), r in np.ndenumerate(values):
        text = "" if np.isnan(r) else f"{r:.2f}"
        if (pvalue := pvalues[row, column]) <= alpha:
            text += f"\n({max(pvalue, 1e-300):.0e})" if pvalue < 0.001 else f"\n({pvalue:.1g})"
            ax.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, lw=0.9, clip_on=False))
        color = "white" if abs(r) > 0.6 else INK
        ax.text(column, row, text, ha="center", va="center", size=style.SMALL - 1.5, color=color)
    names = [style.plain(name) for name in whole.columns[columns]]
    ax.set_xticks(range(len(columns)), names, rotation=45, ha="right", rotation_mode="anchor")
    ax.set_yticks(range(len(rows)), labels)
    cut = f" Shows {len(rows)} x {len(columns)} of {len(whole):,} x {whole.shape[1]:,}."
    title = f"Framed: adjusted p (in brackets) is at most {alpha:g}." + cut * (values.shape != whole.shape)
    ax.set_title(title, loc="left", size=style.SMALL)
    ax.set_ylabel("Module")
    return ax
