"""The axes and labels that the figures share. matplotlib is slow to load, so it waits until one is drawn."""

from typing import TYPE_CHECKING, Any

import numpy as np

from corrgraph._answer.charts import GREY, INK
from corrgraph._base import Array
from corrgraph._text.phrases import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any

SMALL = 8  # points
LETTER = 0.66 * SMALL  # about the width of a capital or a digit
LEADER = {"arrowstyle": "-", "color": INK, "linewidth": 0.4, "shrinkA": 1, "shrinkB": 1}


def axes(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """The caller's axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def in_points(ax: Axes, pixels: Any) -> Array:
    """Lengths in points, the unit of text."""
    return np.asarray(pixels) * 72 / ax.figure.dpi


def plain(value: Any, length: int = 24) -> str:
    """A user's text as a label that matplotlib does not read as mathematics."""
    return shortened(value, length).replace("$", r"\$")


def legend(ax: Axes, *entries: Any, **options: Any) -> None:
    ax.legend(*entries, frameon=False, fontsize=SMALL, title_fontsize=SMALL, **options)


def legend_below(ax: Axes, n_columns: int = 2) -> None:
    """Under the label of the axis, where it hides neither a curve nor the caller's title."""
    legend(ax, ncols=n_columns, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.5)


def say_empty(ax: Axes, message: str) -> Axes:
    ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", va="center", color=GREY)
    ax.set_axis_off()
    return ax
