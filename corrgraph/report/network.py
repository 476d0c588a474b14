"""The network with zoom and hover, drawn by Bokeh."""

from typing import Any

import numpy as np
import pandas as pd

from corrgraph.plot import style
from corrgraph.plot.drawing import FEW_VARIABLES, UNIT, Drawing
from corrgraph.plot.networks import edge_opacity, half_width
from corrgraph.report.cells import as_text

HEIGHT = 720  # pixels
N_LABELS = 16


def bokeh_script() -> str:
    """Bokeh's own JavaScript, to go inside the page."""
    from bokeh.resources import Resources

    return Resources(mode="inline", components=["bokeh"], log_level="warn").render_js()


def _apart(points: np.ndarray, order: np.ndarray, pixel: float) -> list[int]:
    """Those of the points, in order, whose labels would not cover an earlier one."""
    kept: list[int] = []
    for node in order:
        if not (np.abs(points[kept] - points[node]) < pixel * np.array([90, 18])).all(axis=1).any():
            kept.append(node)
    return kept


def interactive(drawing: Drawing, details: pd.DataFrame) -> Any:
    """The plot as JSON for Bokeh. `details` has a row for each node, to show on hover."""
    from bokeh.embed import json_item
    from bokeh.models import ColumnDataSource, HoverTool, WheelZoomTool
    from bokeh.plotting import figure

    looks, half = drawing.appearance, half_width(drawing)
    points, pixel = looks[["x", "y"]].to_numpy(np.float32), 2 * half / HEIGHT
    zoom = WheelZoomTool(name="zoom")
    canvas: Any = figure(
        height=HEIGHT,
        sizing_mode="stretch_width",
        match_aspect=True,
        tools=["pan", zoom, "reset", "save"],
        x_axis_type=None,
        y_axis_type=None,
        name="network",
    )
    canvas.toolbar.logo = canvas.outline_line_color = None
    canvas.x_range.range_padding = canvas.y_range.range_padding = 0
    canvas.scatter([-half, half], [-half, half], alpha=0)  # a margin for the labels

    ends, opacity = drawing.edges[["source", "target"]].to_numpy(), edge_opacity(len(drawing.edges))
    for _, color, rows in drawing.edge_kinds():
        canvas.segment(*points[ends[rows, 0]].T, *points[ends[rows, 1]].T, color=color, alpha=opacity)

    # Bokeh puts values into a tooltip as text. Titles stay out of field names, which it would parse.
    fields = {f"c{place}": as_text(column) for place, (_, column) in enumerate(details.items())}
    sizes = looks["size"].to_numpy(np.float32) * float(min(1, 12 * pixel / UNIT))
    names = as_text(looks.index)
    source = ColumnDataSource(
        {
            "x": points[:, 0],
            "y": points[:, 1],
            "size": sizes,
            "color": looks["color"].tolist(),
            "label": names,
        }
        | fields,
        name="nodes",
    )
    dots = canvas.circle("x", "y", "size", color="color", line_color=None, hit_dilation=1.5, source=source)
    tips = [("variable", "@label"), *zip(as_text(details.columns), (f"@{f}" for f in fields), strict=True)]
    canvas.add_tools(HoverTool(renderers=[dots], tooltips=tips, limit=1, sort_by="distance"))
    marked = ColumnDataSource({"x": [], "y": [], "label": []}, name="marked")
    canvas.scatter("x", "y", size=28, fill_color=None, line_color=style.INK, line_width=2, source=marked)

    named = drawing.leaders(N_LABELS).tolist()
    named = named if len(looks) <= FEW_VARIABLES else _apart(points, np.array(named), pixel)
    labels = [style.shortened(names[node], 24) for node in named]
    leaders = ColumnDataSource({"x": points[named, 0], "y": points[named, 1], "label": labels})
    lettering = {"text_font_size": "12px", "text_color": style.INK, "anchor": "bottom_center", "y_offset": -9}
    ground = {"background_fill_color": "white", "background_fill_alpha": 0.8, "padding": 1}
    for texts in (leaders, marked):
        canvas.text("x", "y", "label", source=texts, **lettering, **ground)
    return json_item(canvas)
