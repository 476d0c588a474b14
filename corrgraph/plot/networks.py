"""The network as a figure: its variables and edges, or a map of its modules."""

import textwrap
from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np

from corrgraph._answer.charts import GREY, INK, PALE, PALETTE
from corrgraph._base import Array
from corrgraph._rules import check_counts
from corrgraph.plot import style
from corrgraph.plot.drawing import FEW_VARIABLES, UNIT, Drawing, drawing_of
from corrgraph.plot.modules import LONGEST_NAME, MANY_NODES, N_MAPPED, Partition
from corrgraph.plot.style import Axes
from corrgraph.screens.base import Screen
from corrgraph.screens.change.conditions import CHANGES

MAX_NODES, MAX_EDGES = 30_000, 50_000
N_HUBS = 4  # of each module in the key
KEY_ROWS, KEY_WIDTH = 20, 1.05  # of each column beside the map, which is two units wide and high
BACKING = {"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
NAME: dict[str, Any] = {"ha": "center", "va": "center", "size": style.SMALL, "color": INK, "bbox": BACKING}


def _canvas(ax: Axes, half: float, right: float, note: str) -> float:
    """Bare axes from `-half` to `right` and `half`, over a note. Returns the points to one of their units."""
    ax.set(xlim=(-half, right), ylim=(-half, half), aspect="equal", xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    ax.apply_aspect()
    width = float(style.in_points(ax, ax.bbox.width))
    ax.set_xlabel(textwrap.fill(note, max(int(width / 4.4), 30)), size=style.SMALL)
    return width / (half + right)


def _hubs_and_size(partition: Partition, place: int) -> str:
    """As many of a module's first hubs as fit on a line of the key."""
    hubs = partition.screen.variables_[partition.members[place][:N_HUBS]]
    names = [style.plain(hub, LONGEST_NAME - 8) for hub in hubs]
    fitting = np.cumsum([len(name) + 2 for name in names]) <= LONGEST_NAME - 6
    return f"{', '.join(names[: max(fitting.sum(), 1)])} ({partition.sizes[place]:,})"


def module_map(
    screen: Screen,
    communities: Any = None,
    *,
    drawing: Drawing | None = None,
    n_modules: int = N_MAPPED,
    ax: Axes | None = None,
) -> Axes:
    """Draw each module as a disc, joined to its nearest relatives, with a key of names and hubs.

    Parameters
    ----------
    screen : fitted screen
    communities : Series, dict or sequence, optional
        By default Leiden's. Those of `analysis.named_communities` say what each module is about.
    drawing : Drawing, optional
        From `arrange`, to reuse its work.
    n_modules : int, default 40
        How many to show: those that have names first, and then the largest.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> ax = module_map(CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :500]))
    """
    from matplotlib.collections import LineCollection
    from matplotlib.patches import Circle

    check_counts(n_modules=n_modules)
    if drawing is None:  # the map needs no layout of the variables
        partition = Partition(screen, communities)
    else:
        partition = drawing_of(screen, communities, drawing).partition
    if not len(partition.names):
        return style.say_empty(style.axes(ax), "No modules")
    discs, lines, note = partition.map(n_modules)
    width = 2.1 + KEY_WIDTH * -(-len(discs) // KEY_ROWS)
    ax = style.axes(ax, (2.6 * width + 0.3, 5.9))
    scale = _canvas(ax, 1.02, width - 1, note)
    ends, widths = [ends for ends, _ in lines], [width for _, width in lines]
    ax.add_collection(LineCollection(ends, colors="#a6a6a6", linewidths=widths, zorder=1))
    size = min(style.SMALL, 0.04 * scale)
    for k, disc in enumerate(discs.to_dict("records")):
        column, row = divmod(k, KEY_ROWS)
        x, y = 1.15 + KEY_WIDTH * column, 1 - (row + 0.5) * 2 / KEY_ROWS
        for centre, radius in [((disc["x"], disc["y"]), disc["radius"]), ((x, y), 0.04)]:
            ax.add_patch(Circle(centre, radius, fc=disc["color"], ec="white", lw=0.8, zorder=2))
            fitting = np.clip(1.1 * radius * scale, 4, style.SMALL + 1)
            ax.text(*centre, disc["tag"], ha="center", va="center_baseline", size=fitting, color=disc["ink"])
        title, hubs = style.plain(disc["title"], LONGEST_NAME), _hubs_and_size(partition, discs.index[k])
        ax.text(x + 0.06, y, title or hubs, size=size, va="baseline" if title else "center", color=INK)
        if title:
            ax.text(x + 0.06, y - 0.008, hubs, size=0.85 * size, va="top", color="#555555", style="italic")
    return ax


def _edge_opacity(n_edges: int) -> float:
    return float(np.clip(14 / np.sqrt(n_edges + 1), 0.1, 0.8))


def _community_key(drawing: Drawing) -> list[tuple[str, str]]:
    """The wording and colour of the largest communities that are drawn, and of the rest."""
    partition, drawn = drawing.partition, set(drawing.nodes["community"])
    key = [
        (f"{style.plain(name, 32)} ({size:,})", color)
        for name, size, color in zip(partition.names, partition.sizes, partition.colors, strict=False)
        if color in PALETTE and name in drawn
    ]
    rest = [("smaller", GREY), ("none", PALE)]
    return key[: len(PALETTE)] + [entry for entry in rest if entry[1] in drawing.appearance["color"].values]


def _arrowheads(ax: Axes, lines: Array, length: float, opacity: float) -> None:
    """A head of this length past the middle of each line, where no node hides it."""
    steps = lines[:, 1] - lines[:, 0]
    places, heads = lines[:, 0] + 0.62 * steps, length * steps / np.linalg.norm(steps, axis=1, keepdims=True)
    shape: dict[str, Any] = {"width": length, "headlength": 1, "headaxislength": 1, "headwidth": 0.66}
    ax.quiver(*places.T, *heads.T, units="xy", scale=1, minlength=0, pivot="mid", alpha=opacity, **shape)


def _name_points(ax: Axes, names: Iterable[Any], points: Array) -> None:
    """Put each name at the nearest free place to its point. One with no room is left out."""
    from matplotlib.transforms import Bbox

    figure: Any = ax.get_figure(root=True)
    figure.draw_without_rendering()  # settle the layout, on which the room for names depends
    frame, centres = Bbox(style.in_points(ax, ax.bbox)), style.in_points(ax, ax.transData.transform(points))
    taken = [Bbox([centre - 2, centre + 2]) for centre in centres]
    turns = np.radians([45, 0, 90, -45, 135, -90, 180, -135])
    directions = np.c_[np.cos(turns), np.sin(turns)].round(2)
    for text, point, centre in zip(map(style.plain, names), points, centres, strict=True):
        half = np.array([style.LETTER * len(text) / 2 + 1, 0.65 * style.SMALL])
        for distance, direction in product((6, 16, 28, 42), directions):
            offset = distance * direction + half * np.sign(direction)
            box = Bbox([centre + offset - half, centre + offset + half])
            if frame.contains(*box.min) and frame.contains(*box.max) and not box.count_overlaps(taken):
                taken.append(box)
                leader = style.LEADER if distance > 8 else None
                ax.annotate(text, point, offset, textcoords="offset points", arrowprops=leader, **NAME)
                break


def network(
    screen: Screen,
    communities: Any = None,
    *,
    drawing: Drawing | None = None,
    n_labels: int = 16,
    ax: Axes | None = None,
) -> Axes:
    """Draw the graph with a colour for each community, nodes sized by degree, and the top hubs named.

    It shows the backbone, and says what is left out. In a directed graph, an arrow points from leader to
    follower. Past 2,000 variables in over ten modules it draws their `module_map` instead.

    Parameters
    ----------
    screen : fitted screen
    communities : Series, dict or sequence, optional
        The groups to colour and place together; by default Leiden's.
    drawing : Drawing, optional
        From `arrange`, to set the limits or to reuse its work.
    n_labels : int, default 16
        How many hubs to name. Unless it is 0, up to 60 nodes are all named.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> ax = network(CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200]))
    """
    from matplotlib.collections import LineCollection

    drawing = drawing_of(screen, communities, drawing)
    if len(drawing.nodes) > MANY_NODES and drawing.partition.has_families:
        return module_map(screen, drawing=drawing, ax=ax)
    # The eye can follow about five edges to a node.
    drawing = drawing.thinned(MAX_NODES, int(np.clip(5 * len(drawing.nodes), 500, MAX_EDGES)))
    ax, looks, edges = style.axes(ax, (7.4, 6.2)), drawing.appearance, drawing.edges
    if not len(looks):
        return style.say_empty(ax, "No edges")
    points, large = looks[["x", "y"]].to_numpy(), len(looks) > MANY_NODES
    half = 1.04 * np.abs(points).max() + 2 * UNIT
    scale = _canvas(ax, half, half, drawing.note)

    key = [ax.plot([], [], "o", color=color, label=text)[0] for text, color in _community_key(drawing)]
    lines = points[edges[["source", "target"]].to_numpy()]
    widths = np.clip(0.2 * UNIT * scale, 0.3, 2) * (0.3 + np.abs(edges["correlation"].to_numpy()))
    for kind, color, rows in drawing.edge_kinds():
        drawn = LineCollection(list(lines[rows]), colors=color, linewidths=widths[rows], zorder=1)
        drawn.set(alpha=_edge_opacity(len(rows) if kind in CHANGES else len(edges)), rasterized=large)
        ax.add_collection(drawn)
        key += ax.plot([], [], color=color, label=f"{kind} edge")
    if screen.is_directed():
        length = np.clip(0.9 * UNIT * scale, 2.5, 7) / scale
        _arrowheads(ax, lines[edges["lag"] > 0], length, max(_edge_opacity(len(edges)), 0.35))
    areas, colors = (2 * looks["size"] * np.clip(scale, 0.11, 0.5)) ** 2, looks["color"]
    ax.scatter(looks["x"], looks["y"], areas, colors.tolist(), linewidths=0, zorder=2, rasterized=large)
    if "bipartite" in drawing.nodes:
        own = drawing.nodes["bipartite"].to_numpy() == 1
        x, y = points[own].T
        ax.scatter(x, y, 1.3 * areas[own], colors[own].tolist(), marker="s", ec=INK, lw=0.6, zorder=2)
        key += ax.plot([], [], "s", color=INK, mfc="none", label="response")
    title = "Module (size)" + "\nRelated ones share a colour" * drawing.partition.has_families
    style.legend(ax, handles=key, title=title, loc="center left", bbox_to_anchor=(1, 0.5))
    if n_labels:
        named = drawing.leaders(n_labels)
        if len(looks) > FEW_VARIABLES:
            ax.plot(*points[named].T, "o", ms=3.5, mfc="none", mec=INK, mew=0.7, zorder=3)
        _name_points(ax, looks.index[named], points[named])
    return ax
