"""Plots of the evidence: hub p-values, the phase transition, degrees, power and alarms."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, product
from typing import Any

import numpy as np

from corrgraph._answer.charts import Axis, Chart
from corrgraph._data.settings import check
from corrgraph._result.result import Ability
from corrgraph.plot import charts, style
from corrgraph.plot.style import Axes
from corrgraph.screens.base import Screen
from corrgraph.screens.change.answer import timeline_charts
from corrgraph.screens.change.rolling import RollingCorrelationScreen

DASHES = ("-", (0, (5, 1.2)), (0, (3, 1, 1, 1)), (0, (1, 1)), (0, (7, 1, 1, 1, 1, 1)))
LOOKS = {"dashes": {"linestyle": "--", "linewidth": 1}, "dots": {"linestyle": "", "marker": "o", "ms": 4}}
DEGREES = (1, 2, 5, 10, 20)
NAMED_VARIABLES = 3  # of an alarm
PANELS = ((0.52, 0.48), (0.26, 0.21), (0.0, 0.21))  # of a timeline: the bottom and the height of each


def _draw(chart: Chart, ax: Axes | None) -> Axes:
    """The chart on the caller's axes, or on new ones."""
    from matplotlib import ticker

    ax, dashes = style.axes(ax), cycle(DASHES)
    for curve in chart.curves:
        look: Any = LOOKS.get(curve.look) or {"linestyle": next(dashes)}
        ax.plot(curve.x, curve.y, color=curve.color, label=curve.name, **look)
    for name, own, axis in (("x", chart.x, ax.xaxis), ("y", chart.y, ax.yaxis)):
        if own.log:  # 1,000 and 0.1, and ticks between the powers where there are few
            ax.set(**{f"{name}scale": "log"})
            axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if own.high < 100 * own.low else (1,)))
            axis.set(major_formatter=lambda value, _: f"{value:,.10g}", minor_formatter="")
        ax.set(**{f"{name}label": own.title, f"{name}lim": (own.low, own.high)})
    if any(curve.name for curve in chart.curves):
        style.legend_below(ax, 1 if chart.note else 2)
    ax.set_title(chart.note, loc="left", size=style.SMALL)
    return ax


def _name_in_margin(ax: Axes, hubs: list[tuple[float, int, str, str]]) -> None:
    """Name each hub, given by its height, rank, name and colour, left of rank 1, where no curve runs."""
    width, height = style.in_points(ax, ax.bbox.size)
    longest = max(len(name) for _, _, name, _ in hubs)
    margin, right = min((style.LETTER * longest + 16) / width, 0.45), ax.get_xlim()[1]
    ax.set_xticks([tick for tick in ax.get_xticks() if 1 <= tick <= right])
    ax.set_xticks([], minor=True)
    ax.set_xlim(right ** (-margin / (1 - margin)), right)
    step, level, left = 1.3 * style.SMALL / height, 1.0, margin - 12 / width
    look: dict[str, Any] = {"textcoords": "axes fraction", "ha": "right", "va": "center", "size": style.SMALL}
    for place, (value, rank, name, color) in enumerate(sorted(hubs, key=lambda hub: -hub[0])):
        _, own = (ax.transData - ax.transAxes).transform((rank, value))
        level = max(min(own, level - step), (len(hubs) - place) * step)
        ax.scatter(rank, value, 14, color, zorder=3)
        leader = style.LEADER | {"relpos": (1, 0.5), "color": color, "patchA": None}
        ax.annotate(name, (rank, value), (left, level), arrowprops=leader, **look)


def waterfall(
    screen: Screen, degrees: Sequence[int] | None = None, *, n_labels: int = 8, ax: Axes | None = None
) -> Axes:
    """Plot each variable's significance as a hub, in falling order, with one curve for each degree.

    Parameters
    ----------
    screen : fitted screen
    degrees : sequence of int, optional
        By default 1, 2, 5, 10, 20 and the screen's `min_degree`. They take one more scan, so a saved
        screen has only its own.
    n_labels : int, default 8
        How many significant hubs to name, taken in turn from the top of each curve.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> ax = waterfall(CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200]), degrees=[1, 3])
    """
    summary = screen.summary()
    if degrees is None:
        usual = DEGREES if screen.can(Ability.HUB_DEGREES) and screen.has_scores() else ()
        degrees = sorted(k for k in {*usual, summary["min_degree"]} if k < len(screen.variables_))
    table = screen.hub_significance(list(dict.fromkeys(degrees)))
    chart = charts.waterfall_chart(table, summary["alpha"])
    ax = _draw(chart, ax)
    values, named = table.to_numpy(), {}
    tops = np.argsort(-values, axis=0, kind="stable")[:n_labels]
    for (rank, rows), column in product(enumerate(tops, 1), np.argsort(-table.columns)):
        row, color = rows[column], chart.curves[column].color
        if values[row, column] >= -np.log10(summary["alpha"]) and row not in named:
            named[row] = values[row, column], rank, style.plain(table.index[row], 18), color
    if named:
        _name_in_margin(ax, list(named.values())[:n_labels])
    return ax


def phase_transition(screen: Screen, degree: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Plot the number of hubs against the threshold, over the number that noise alone would give.

    The observed count goes by the size of the scanned correlation, with no test. It takes one more scan.

    Parameters
    ----------
    screen : fitted screen
    degree : int, optional
        The number of edges that makes a hub; by default the screen's `min_degree`.
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> ax = phase_transition(CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200]))
    """
    if not screen.can(Ability.PHASE_TRANSITION):
        own = " Each of its screens_ has its own." * bool(screen.result_.parts)
        raise TypeError(f"A {type(screen).__name__} has no single phase transition.{own}")
    degree = screen.result_.settings.min_degree if degree is None else degree
    check(degree=degree)
    return _draw(charts.transition_chart(screen, degree), ax)


def degree_distribution(screen: Screen, *, ax: Axes | None = None) -> Axes:
    """Plot how many variables have at least each number of edges, on logarithmic axes.

    Parameters
    ----------
    screen : fitted screen
    ax : Axes, optional

    Examples
    --------
    >>> from corrgraph import CorrelationScreen, datasets
    >>> ax = degree_distribution(CorrelationScreen().fit(datasets.load_myoblasts().iloc[:, :200]))
    """
    if not screen.n_edges_:
        return style.say_empty(style.axes(ax), "No edges")
    return _draw(charts.degree_chart(screen.degree_), ax)


def power_curve(
    screen: Screen | None = None,
    *,
    n_samples: float | Sequence[float] | None = None,
    n_variables: float | None = None,
    alpha: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the chance of finding a pair against its true correlation.

    This is the Gaussian theory of one plain correlation, with family-wise control. Guards and gaps lower
    the power, and ``control="fdr"`` raises it.

    Parameters
    ----------
    screen : fitted screen, optional
        Supplies whichever of the next three is not given.
    n_samples : float or sequence of float, optional
        One curve for each. By default the screen's, with half and twice as many.
    n_variables : float, optional
    alpha : float, optional
        The screen's, or 0.05.
    ax : Axes, optional

    Examples
    --------
    >>> ax = power_curve(n_samples=[20, 50, 200], n_variables=20_000)
    """
    return _draw(charts.power_chart(screen, n_samples, n_variables, alpha), ax)


def timeline(screen: RollingCorrelationScreen, *, n_labels: int = 6, ax: Axes | None = None) -> Axes:
    """Plot each window's evidence of change, with its alarms, over its edge count and mean correlation.

    A window is drawn at its last row, and the rows of a window with an alarm are shaded.

    Parameters
    ----------
    screen : fitted RollingCorrelationScreen
    n_labels : int, default 6
        How many alarms, the strongest first, get the names of their variables where there is room.
    ax : Axes, optional
        The three panels are drawn inside it, and are its `child_axes`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 20))
    >>> X[180:, 5] += 4 * X[180:, 2]
    >>> ax = timeline(RollingCorrelationScreen().fit(X))
    """
    from matplotlib import dates

    if not hasattr(screen, "windows"):
        raise TypeError(f"timeline needs a RollingCorrelationScreen, not a {type(screen).__name__}.")
    windows, summary = screen.windows(), screen.summary()
    dated, ax = "stop_date" in windows, style.axes(ax, (7.4, 5.0))
    first, last = windows["start"].to_numpy(), windows["stop"].to_numpy() - 1
    if dated:
        first, last = (dates.date2num(windows[c].dt.tz_localize(None)) for c in ("start_date", "stop_date"))
    span, alarm = last[-1] - first[0], windows["alarm"].to_numpy()
    parts, panels = timeline_charts(windows, Axis("", first[0], last[-1] + 0.02 * span), last), []
    for chart, (bottom, height) in zip(parts, PANELS, strict=True):
        unnamed = [replace(curve, name="") for curve in chart.curves]
        panel = ax.inset_axes((0, bottom, 1, height), sharex=ax, facecolor="none")
        panels.append(_draw(replace(chart, curves=unnamed), panel))
        panel.tick_params(bottom=False, labelbottom=False)
        panel.yaxis.set_label_coords(-0.085, 0.5)
    ax.set(xlabel="" if dated else "Row", yticks=[])
    ax.spines["left"].set_visible(False)
    if dated:
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator())
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    for left, right in zip(first[alarm], last[alarm], strict=True):
        ax.axvspan(left, right, color="#fae3d4", linewidth=0)
    top, evidence = panels[0], np.asarray(parts[0].curves[0].y)
    top.set_ylim(top=parts[0].y.high * (1.3 if alarm.any() else 1))  # room for the names
    rate = f"Chance of any false alarm: {100 * summary['alpha']:g}%"
    if summary["n_live_windows"]:
        horizon = screen.horizon
        rate += ", and again in the live feed" if horizon is None else f" per {horizon:,} windows"
    ax.set_title(f"Above the dashed line is an alarm. {rate}", loc="left", size=style.SMALL)
    named: list[float] = []
    for k in np.flatnonzero(alarm)[np.argsort(-evidence[alarm], kind="stable")]:
        if len(named) < n_labels and all(abs(last[k] - other) > 0.14 * span for other in named):
            named.append(last[k])
            variables = windows["variables"].iloc[k]
            text = "\n".join(style.plain(name, 16) for name in variables[:NAMED_VARIABLES])
            text += f" +{len(variables) - NAMED_VARIABLES:,}" * (len(variables) > NAMED_VARIABLES)
            side, place = "right" if last[k] > first[0] + 0.9 * span else "center", (last[k], evidence[k])
            top.annotate(text, place, (0, 9), textcoords="offset points", ha=side, size=style.SMALL)
    return ax
