"""The charts of a screen's evidence as data, which both matplotlib and the report draw."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
import pandas as pd

from corrgraph import theory
from corrgraph._answer.charts import BLUE, GREY, INK, ORANGE, PALETTE, Axis, Chart, Curve
from corrgraph._base import MIN_SAMPLES, Array
from corrgraph._data.settings import check
from corrgraph._messages import counted
from corrgraph._result.result import Ability
from corrgraph._tail import log_tail, tail_threshold
from corrgraph._text.phrases import shortened
from corrgraph.plot.modules import Partition
from corrgraph.screens.base import Screen

NEAR_COPIES = 300  # a significance past this would flatten the rest of a linear axis
MOST_MODULES, N_STEPS = 12, 400


def waterfall_chart(table: pd.DataFrame, alpha: float, caption: str = "") -> Chart:
    """`table` is from `hub_significance`."""
    bar, x = -np.log10(alpha), Axis("Rank of the variable", 0.85, 1.1 * len(table), log=True)
    highest = max(table.to_numpy().max(), 2 * bar, 1)
    steep = highest > NEAR_COPIES
    y = Axis("-log10 of the family-wise p-value", 0.1 * steep, highest * (1.6 if steep else 1.1), log=steep)
    curves = [
        Curve(np.arange(len(own)) + 1, np.sort(own)[::-1], color, f"Degree {k}: {(own >= bar).sum():,} above")
        for (k, own), color in zip(table.items(), cycle(PALETTE))
    ]
    curves.append(Curve(x.ends, [bar, bar], GREY, f"p = {alpha:g}", "dashes"))
    return Chart("Hub p-values", x, y, curves, caption=caption)


def _against_noise(
    screen: Screen, x: Axis, what: str, found: Curve, expected: Array
) -> tuple[Axis, list[Curve]]:
    """Counts of `what` beside those that noise would give, at thresholds that are evenly spaced on `x`."""
    y = Axis(what, 0.01, 2 * np.r_[found.y, expected, 1].max(), log=True)
    noise = Curve(np.linspace(x.low, x.high, len(expected)), expected, ORANGE, "Expected from noise")
    chosen, critical = screen.threshold_, screen.critical_threshold_
    curves = [found, noise, Curve([chosen] * 2, y.ends, INK, f"Chosen threshold, {chosen:.3g}", "dashes")]
    if screen.result_.critical_threshold_matters:
        curves.append(Curve([critical] * 2, y.ends, GREY, f"Critical threshold, {critical:.3g}", "dashes"))
    return y, curves


def transition_chart(screen: Screen, degree: int) -> Chart:
    """The screen's `hub_counts`, from where noise floods the graph to just past its last hub."""
    marks = [mark for mark in (screen.threshold_, screen.critical_threshold_) if np.isfinite(mark)]
    # Start where noise has made every variable a hub: scanning lower is slow and shows nothing more.
    flooded = np.log(min((2 * degree + 8) / screen.result_.graph.like_variables, 0.5))
    low = max(min(float(tail_threshold(flooded, screen.n_effective_samples_)), 0.9 * min(marks)), 1e-4)
    counts = screen.hub_counts(np.linspace(low, 1, 4000), degree)
    high = max(counts.index[counts["observed"] > 0].to_numpy().max(initial=0), 1.25 * max(marks), low + 0.001)
    counts, scanned = counts[counts.index <= 1.03 * high], screen.wording().scanned()
    x = Axis(f"Threshold on {scanned}", low, counts.index[-1])
    what, observed = f"Variables with at least {counted(degree, 'edge')}", counts["observed"]
    found = Curve(counts.index, observed, BLUE, "Observed")
    y, curves = _against_noise(screen, x, what, found, counts["expected"].to_numpy())
    caption = (
        f"As the threshold falls, noise starts to link every variable. The observed count goes by {scanned} "
        "alone, with no test; the expected one is for independent Gaussian variables."
    )
    if measure := screen.wording().measure:
        caption += f" The edges report {measure}, and the chosen threshold is for those."
    # The critical threshold is that of the screen's own degree.
    n_curves = None if degree == screen.result_.settings.min_degree else 3
    return Chart("Phase transition", x, y, curves[:n_curves], caption=caption)


def edges_chart(screen: Screen) -> Chart:
    """What stands in for the phase transition where that would take too long, or needs the data."""
    x = Axis("Threshold on |r|", 0.8 * min(screen.threshold_, screen.critical_threshold_), 1)
    counts, steps = np.histogram(np.abs(screen.result_.graph.pairs.correlation), N_STEPS, (x.low, 1))
    kept = steps[1:] > screen.threshold_
    found = Curve(steps[:-1][kept], counts[::-1].cumsum()[::-1][kept], BLUE, "Edges")
    expected = screen.n_tests_ * np.exp(log_tail(steps, screen.n_effective_samples_))
    caption = "How many edges are at least this strong, and how many independent Gaussian pairs would be."
    return Chart("Edges and noise", x, *_against_noise(screen, x, "Pairs", found, expected), caption=caption)


def degree_chart(degree: Array) -> Chart:
    degrees, counts = np.unique(degree[degree > 0], return_counts=True)
    at_least = counts[::-1].cumsum()[::-1]
    x = Axis("Degree", 0.9, max(1.3 * degrees[-1], 2.2), log=True)
    y = Axis("Variables with at least this degree", 0.8, 1.5 * at_least[0], log=True)
    curve = Curve(degrees, at_least, BLUE, look="dots" if len(degrees) < 60 else "line")
    return Chart("Degrees", x, y, [curve], f"{at_least[0]:,} of {len(degree):,} variables have an edge.")


def power_chart(
    screen: Screen | None,
    n_samples: float | Sequence[float] | None = None,
    n_variables: float | None = None,
    alpha: float | None = None,
) -> Chart:
    """The chart of `power_curve`."""
    own, n_tests = None, None
    if screen is not None:
        if not screen.can(Ability.SIGNED):
            raise NotImplementedError(f"A {type(screen).__name__}'s power is not that of one correlation.")
        own, alpha = screen.n_effective_samples_, screen.result_.settings.alpha if alpha is None else alpha
        if n_samples is None:
            n_samples = [n for n in (own, own / 2, 2 * own) if n >= MIN_SAMPLES]
        if n_variables is None:
            n_tests, n_variables = screen.n_tests_, screen.result_.graph.like_variables
            # A screen of conditions, windows or lags tests each pair several times.
            n_pairs = min(n_tests / screen.result_.n_shares, math.comb(len(screen.variables_), 2))
    if n_samples is None or n_variables is None:
        raise TypeError("power_curve needs a fitted screen, or both n_samples and n_variables.")
    if n_tests is None:
        n_tests = n_pairs = n_variables * (n_variables - 1) / 2
    alpha = 0.05 if alpha is None else alpha
    check(alpha=alpha)
    curves, reach = [], 0.1
    for n, color in zip(np.atleast_1d(n_samples), cycle(PALETTE)):
        # Most points go where the curve rises, which is a narrow range for many samples.
        middle = np.arctanh(min(theory.screening_threshold(n, n_variables, alpha), 1 - 1e-9))
        sizes = np.r_[0, np.tanh(np.maximum(middle + np.linspace(-4.5, 4.5, 60) / np.sqrt(n - 3), 0)), 1]
        detectable, reach = theory.detectable_correlation(n, n_variables, alpha), max(reach, sizes[-2])
        name = f"{n:,.0f} samples{' (effective here)' * int(n == own)}: 80% at {detectable:#.2g}"
        curves.append(Curve(sizes, theory.detection_power(sizes, n, n_variables, alpha), color, name))
    x, y = Axis("True correlation", 0, min(1.2 * reach, 1)), Axis("Chance of finding the edge", 0, 1.02)
    tested = counted(n_pairs, "pair") + f" ({counted(n_tests, 'test')})" * (n_tests > n_pairs)
    note = f"For {tested} at a family-wise error rate of {alpha:g}."
    curves.append(Curve(x.ends, [0.8, 0.8], GREY, look="dashes"))
    return Chart("Power", x, y, curves, note, "Guards and gaps lower the power.")


def separation_chart(partition: Partition) -> Chart:
    names, sizes = partition.names[:MOST_MODULES], partition.sizes[:MOST_MODULES]
    count, pairs = len(names), partition.screen.result_.graph.pairs
    rows = (np.minimum(partition.places, count) % (count + 1)).astype(np.int16)  # the rest share a last row
    cells = np.bincount(rows[pairs.source] * (count + 1) + rows[pairs.target], minlength=(count + 1) ** 2)
    edges = cells.reshape(count + 1, -1)[:count, :count]
    shares = np.minimum((edges + edges.T) / np.maximum(np.outer(sizes, sizes) - np.diag(sizes), 1), 1)
    shades = [(i, j, round(np.sqrt(v / max(shares.max(), 1e-12)), 3)) for (i, j), v in np.ndenumerate(shares)]
    ticks = [(k + 0.5, shortened(str(name).partition(": ")[0], 6)) for k, name in enumerate(names)]
    x, y = Axis("Module", 0, count, ticks=ticks), Axis("Module", count, 0, ticks=ticks)
    caption = (
        f"The share of pairs that are linked, within and between the {count} largest modules, from none "
        f"(white) to {shares.max():.0%}. Modules with a dark cell between them are not as separate as drawn."
    )
    return Chart("Links between modules", x, y, [], caption=caption, shades=shades)
