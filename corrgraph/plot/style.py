"""The colours, axes and labels that the figures share."""

from collections.abc import Iterable
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from corrgraph._base import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# From Okabe and Ito's and Paul Tol's colour-blind safe sets, the most distinct first.
BLUE, ORANGE, GREEN, RED, PINK, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#332288", "#999933", "#882255", "#ddcc77")
INK, GREY, PALE = "#222222", "#8c8c8c", "#cfcfcf"
DASHES = ("-", (0, (5, 1.2)), (0, (3, 1, 1, 1)), (0, (1, 1)), (0, (7, 1, 1, 1, 1, 1)))
SMALL = 8  # points
LETTER = 0.66 * SMALL  # about the width of a capital or a digit
LEADER = {"arrowstyle": "-", "color": INK, "linewidth": 0.4, "shrinkA": 1, "shrinkB": 1}


def axes(ax: "Axes | None", size: tuple[float, float] = (6.0, 4.0)) -> "Axes":
    """The caller's axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def shortened(value: Any, length: int) -> str:
    """One printable line of at most `length` characters."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[: length + 1])
    return text if len(text) <= length else text[: length - 1] + "…"


def plain(value: Any, length: int = 24) -> str:
    """A user's text as a label that matplotlib does not read as mathematics."""
    return shortened(value, length).replace("$", r"\$")


def legend(ax: "Axes", *entries: Any, **options: Any) -> None:
    ax.legend(*entries, frameon=False, fontsize=SMALL, title_fontsize=SMALL, **options)


def legend_above(ax: "Axes") -> None:
    legend(ax, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))


def say_empty(ax: "Axes", message: str) -> "Axes":
    ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.set_axis_off()
    return ax


def whole_number_ticks(*log_axes: Any) -> None:
    """Write 1,000 and 0.1 on logarithmic axes, and ticks between the powers where there are few."""
    from matplotlib import ticker

    for axis in log_axes:
        low, high = axis.get_view_interval()
        if high < 100 * low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
        axis.set_minor_formatter(ticker.NullFormatter())


def name_points(ax: "Axes", names: Iterable[Any], points: Array) -> None:
    """Put each name at the nearest free place to its point. One with no room is left out."""
    from matplotlib.transforms import Bbox

    figure: Any = ax.figure
    ax.apply_aspect()
    scale = 72 / figure.dpi  # work in points, the unit of text
    frame, centres = Bbox(ax.bbox.get_points() * scale), ax.transData.transform(points) * scale
    taken = [Bbox([centre - 2, centre + 2]) for centre in centres]
    if (key := ax.get_legend()) is not None:
        taken.append(Bbox(key.get_window_extent().get_points() * scale))
    turns = np.exp(1j * np.radians([45, 0, 90, -45, 135, -90, 180, -135]))
    for name, point, centre in zip(names, points, centres, strict=True):
        text = plain(name)
        half = np.array([LETTER * len(text) / 2 + 1, 0.65 * SMALL])
        for distance, turn in product((6, 16, 28, 42), turns):
            direction = np.array([turn.real, turn.imag]).round(2)
            offset = distance * direction + half * np.sign(direction)
            box = Bbox([centre + offset - half, centre + offset + half])
            if frame.contains(*box.min) and frame.contains(*box.max) and not box.count_overlaps(taken):
                taken.append(box)
                ax.annotate(
                    text,
                    point,
                    offset,
                    textcoords="offset points",
                    ha="center",
                    va="center",
                    fontsize=SMALL,
                    color=INK,
                    arrowprops=LEADER if distance > 8 else None,
                    bbox={"boxstyle": "round,pad=0.12", "facecolor": "white", "alpha": 0.8, "linewidth": 0},
                    zorder=5,
                )
                break
