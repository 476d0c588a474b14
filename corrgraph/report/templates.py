"""The pages' templates, and charts as SVG. A plotting library would take longer than the screen."""

import base64
from collections.abc import Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from corrgraph import __version__
from corrgraph._answer.charts import Axis, Chart, Curve
from corrgraph._base import Floats

LEFT, RIGHT, BOTTOM, KEY_ROW, LETTER = 62, 16, 44, 17, 6.6  # pixels
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("corrgraph.report", "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(name: str, **values: Any) -> str:
    return _TEMPLATES.get_template(name).render(values, svg_address=_svg_address, version=__version__)


def source(*names: str) -> str:
    """Files as they are, for styles and scripts, whose braces are their own."""
    return "".join((files("corrgraph.report") / "assets" / name).read_text("utf-8") for name in names)


def _pixels(axis: Axis, values: ArrayLike, start: float, stop: float) -> Floats:
    """Where the values lie on an axis that runs between these pixels."""
    points = np.r_[axis.low, axis.high, np.asarray(values, float).ravel()]
    if axis.log:
        points = np.log(np.maximum(points, axis.low * 1e-6))
    return (start + (stop - start) * (points[2:] - points[0]) / (points[1] - points[0])).round(1)


def _marks(axis: Axis, pixels: float) -> Sequence[tuple[float, str]]:
    if axis.ticks is not None:
        return axis.ticks
    if axis.log:
        powers = 10.0 ** np.arange(np.floor(np.log10(axis.low)), np.log10(axis.high) + 1)
        values = np.outer(powers, (1, 2, 5)).ravel() if len(powers) < 5 else powers[:: len(powers) // 9 + 1]
    else:
        span, most = axis.high - axis.low, min(pixels / KEY_ROW, 7)
        steps = 10 ** np.floor(np.log10(span / most)) * np.array([1, 2, 5, 10])
        step = steps[np.argmax(span / steps <= most)]
        values = step * np.arange(np.floor(axis.low / step), axis.high / step + 1)
    return [(v, f"{v:,.10g}") for v in values.round(12) + 0 if axis.low <= v <= axis.high]


def _key(curves: Sequence[Curve], room: int) -> list[dict[str, Any]]:
    """The named curves in rows above the chart."""
    entries, left, row = [], float(LEFT), 0
    for curve in (curve for curve in curves if curve.name):
        width = 36 + LETTER * len(curve.name)
        if left + width > room and left > LEFT:
            left, row = LEFT, row + 1
        entries.append({"curve": curve, "x": left, "y": KEY_ROW * row + 10})
        left += width
    return entries


def _svg_address(chart: Chart, width: int) -> str:
    """The chart at this width, as the source of an image."""
    key, height = _key(chart.curves, width), chart.size[1]
    top, bottom, right = (key[-1]["y"] if key else 0) + 16, height - BOTTOM, width - RIGHT
    across = partial(_pixels, chart.x, start=LEFT, stop=right)
    down = partial(_pixels, chart.y, start=bottom, stop=top)

    def path(curve: Curve) -> str:
        points = np.column_stack([across(curve.x), down(curve.y)])
        points = points[np.isfinite(points).all(axis=1)]
        # Of the points that follow one another within a pixel, one is enough.
        points = points[np.diff(points.round(), axis=0, prepend=np.inf).any(axis=1)]
        places = [f"{x:g} {y:g}" for x, y in points]
        return "".join(f"M{p}h0" for p in places) if curve.look == "dots" else "M" + "L".join(places)

    stride = 1 + (width < chart.size[0])  # a narrow chart has every second mark
    svg = render(
        "chart.svg",
        chart=chart,
        width=width,
        height=height,
        frame={"left": LEFT, "right": right, "top": top, "bottom": bottom},
        x_marks=[(across(value)[0], text) for value, text in _marks(chart.x, right - LEFT)[::stride]],
        y_marks=[(down(value)[0], text) for value, text in _marks(chart.y, bottom - top)],
        paths=[(curve, path(curve)) for curve in chart.curves],
        shades=[(*across([x, x + 1]), *down([y, y + 1]), shade) for x, y, shade in chart.shades],
        key=key,
    )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode(errors="replace")).decode()
