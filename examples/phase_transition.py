"""The phase transition: hubs among independent variables, as predicted and as simulated.

python examples/phase_transition.py FOLDER
"""

import sys
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from corrgraph import CorrelationScreen, theory

THRESHOLDS = np.linspace(0.1, 0.99, 90)
SAMPLES, DEGREES = (10, 20, 50, 150), (1, 3, 10)


def simulate(n, p, runs, rng):
    """For each degree and threshold, the mean number of hubs in noise beside the theory's."""
    screens = [CorrelationScreen(null="gaussian").fit(rng.standard_normal((n, p))) for _ in range(runs)]
    for degree in DEGREES:
        counts = [screen.hub_counts(THRESHOLDS, degree)["observed"] for screen in screens]
        yield pd.DataFrame(
            {
                "n": n,
                "p": p,
                "degree": degree,
                "threshold": THRESHOLDS,
                "simulated": np.mean(counts, axis=0),
                "predicted": theory.expected_false_hubs(THRESHOLDS, n, p, degree),
            }
        )


def draw(table):
    figure, axes = plt.subplots(2, 3, figsize=(11, 6), sharex=True, sharey="row", layout="constrained")
    for ax, ((p, degree), panel) in zip(axes.flat, table.groupby(["p", "degree"]), strict=True):
        for color, (n, curve) in zip(plt.color_sequences["tab10"], panel.groupby("n"), strict=False):
            ax.plot(curve["threshold"], curve["predicted"], color=color, label=f"n = {n}")
            moving = curve[curve["simulated"].between(0.001 * p, 0.999 * p)]
            ax.plot(moving["threshold"], moving["simulated"], "o", color=color, markersize=3)
            ax.axvline(theory.critical_threshold(n, p, degree), color=color, linestyle=":", linewidth=1)
        ax.set_title(f"p = {p:,}, degree at least {degree}", fontsize=10)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Threshold on |r|. Lines: predicted. Points: simulated. Dotted: critical threshold.")
    figure.supylabel("False hubs")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def main(out, quick=False):
    """Write the figure into the folder `out`, and return the counts."""
    rng = np.random.default_rng(0)
    variables, runs = ((100, 200), 4) if quick else ((200, 2000), 10)
    cases = product(SAMPLES, variables)
    table = pd.concat([part for n, p in cases for part in simulate(n, p, runs, rng)], ignore_index=True)
    Path(out).mkdir(parents=True, exist_ok=True)
    draw(table).savefig(Path(out, "phase_transition.png"), dpi=90)
    return table


if __name__ == "__main__":
    table = main(sys.argv[1] if len(sys.argv) > 1 else ".")
    gap = (table["simulated"] - table["predicted"]).abs() / table["p"]
    print("The largest gap, as a share of the variables:", gap.groupby(table["p"]).max().round(3), sep="\n")
