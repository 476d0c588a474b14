"""False alarms and power on many kinds of data: the published null against the guarded default.

    python benchmarks/calibration.py [--runs 200] [--figure docs/figures/calibration.png]

Each run has 300 variables with 30 planted pairs. A false alarm is a run with any other edge.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scenarios import KINDS, draw, score
from scipy import stats

from corrgraph import CorrelationScreen

VARIABLES, PAIRS, ALPHA = 300, 30, 0.05
PLANTED = {20: 0.93, 60: 0.75, 200: 0.5}  # by samples; the Gaussian theory finds nearly all of these
NULLS = {"published": "gaussian", "default": "auto"}


def measure(kind, n, null, runs):
    """The share of runs with a false edge, and the share of planted pairs that were found."""
    rng, counts = np.random.default_rng([n, list(KINDS).index(kind)]), []
    for _ in range(runs):
        X, design = draw(kind, n, VARIABLES, PAIRS, PLANTED[n], rng)
        screen = CorrelationScreen(ALPHA, null=null, n_jobs=1).fit(X, **design)
        counts.append(score(screen.edges(), PAIRS))
    true, false = np.transpose(counts)
    return {"false alarms": np.mean(false > 0), "power": true.mean() / PAIRS}


def table(runs):
    settings = [("published", 60), ("default", 60), ("default", 20), ("default", 200)]
    rows = {
        kind: {
            (figure, name, n): value
            for name, n in settings
            for figure, value in measure(kind, n, NULLS[name], runs).items()
        }
        for kind in KINDS
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def draw_figure(results, runs, path):
    figure, axes = plt.subplots(1, 2, figsize=(9, 9.5), sharey=True, layout="constrained")
    labels = {"false alarms": "Share of runs with a false edge", "power": "Share of planted pairs found"}
    for ax, (name, label) in zip(axes, labels.items(), strict=True):
        published, default = (results[name, null, 60] for null in NULLS)
        ax.hlines(results.index, published, default, color="0.85", zorder=0)
        ax.scatter(published, results.index, color="#D55E00", marker="x", label="published null")
        ax.scatter(default, results.index, color="#0072B2", label="default")
        ax.set(xlabel=label, xlim=(-0.03, 1.03), ylim=(len(results) - 0.3, -0.7))
        ax.spines[["top", "right"]].set_visible(False)
    chance = stats.binom.ppf(0.99, runs, ALPHA) / runs
    axes[0].axvspan(0, chance, color="#0072B2", alpha=0.12, lw=0, label="within chance of the promised 5%")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--figure")
    arguments = parser.parse_args()
    results = table(arguments.runs)
    print("| Data | Published, n = 60 | Default, n = 60 | n = 20 | n = 200 |\n|---|---|---|---|---|")
    for kind, row in [*results.iterrows(), ("**mean**", results.mean())]:
        cells = (f"{100 * a:.1f} / {100 * b:.0f}" for a, b in row.to_numpy().reshape(-1, 2))
        print(f"| {kind} | {' | '.join(cells)} |")
    if arguments.figure:
        draw_figure(results, arguments.runs, arguments.figure)


if __name__ == "__main__":
    main()
