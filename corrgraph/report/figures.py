"""The report's plots, as images with captions."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from corrgraph import DifferentialCorrelationScreen, RollingCorrelationScreen, plot
from corrgraph._change.conditions import CHANGES
from corrgraph._result.result import Feature
from corrgraph.screens.base import Screen

WATERFALL = (
    "Each curve ranks the variables by the evidence that they have that many neighbours. "
    "Those above the grey line are significant, whatever the threshold."
)
TRANSITION = (
    "Below the critical threshold, noise starts to flood the graph. The observed count goes by |r| alone, "
    "before any guard; the expected one is for independent Gaussian variables."
)
DEGREES = "How many variables have at least each number of edges."
POWER = (
    "The chance that a pair with this true correlation becomes an edge, for Gaussian samples and "
    "family-wise control. Guards and gaps lower it."
)
HEATMAP = "The edges within and between communities."
CHANGED = "Only the edges that were gained, lost or changed, with communities of their own."
TIMELINE = (
    "Each window is tested against the rows before it, and drawn at its last row. "
    "The rows of a window with an alarm are shaded."
)


class Picture(NamedTuple):
    title: str
    caption: str
    svg: str  # in base 64


def _svg(draw: Callable[..., Any], size: tuple[float, float]) -> str:
    from matplotlib import style
    from matplotlib.figure import Figure

    file = io.BytesIO()
    # Text stays text, so the browser supplies the letters that matplotlib's font lacks.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "corrgraph"}
    with style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(ax=figure.add_subplot())
        figure.savefig(file, format="svg", metadata={"Date": None})
    return base64.b64encode(file.getvalue()).decode()


def pictures(screen: Screen, communities: pd.Series) -> list[Picture]:
    """The plots that have something to show for this screen."""
    plots: list[tuple[str, str, Callable[..., Any]]] = [
        ("Hub p-values", WATERFALL, plot.waterfall),
        ("Phase transition", TRANSITION, plot.phase_transition),
        ("Power", POWER, plot.power_curve),
    ]
    if not screen._can(Feature.ONE_THRESHOLD):
        del plots[1]
    if isinstance(screen, RollingCorrelationScreen):
        plots.insert(0, ("Timeline", TIMELINE, plot.timeline))
    elif (
        isinstance(screen, DifferentialCorrelationScreen)
        and (changed := screen.prune(status=CHANGES)).n_edges_
    ):
        plots.insert(0, ("Changes", CHANGED, lambda _, ax: plot.network(changed, ax=ax)))
    if screen.n_edges_:
        plots.append(("Degrees", DEGREES, plot.degree_distribution))
        plots.append(("Heat map", HEATMAP, partial(plot.heatmap, communities=communities)))
    found = []
    for title, caption, draw in plots:
        try:
            svg = _svg(partial(draw, screen), (6.0, 5.0 if caption in (HEATMAP, TIMELINE, CHANGED) else 4.0))
        except NotImplementedError:  # how a screen says that a plot has no meaning for it
            continue
        found.append(Picture(title, caption, svg))
    return found
