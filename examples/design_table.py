"""The design table, and whether screens designed from it reach their targets.

python examples/design_table.py FOLDER
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from corrgraph import CorrelationScreen, datasets, theory

N_VARIABLES, POWER = 1000, 0.8
SAMPLES, ALPHAS = (10, 15, 20, 25, 30, 35), (0.01, 0.025, 0.05, 0.075, 0.1)
# The minimum detectable correlations in Hero's "Correlation mining" (2013), by SAMPLES and then ALPHAS.
PUBLISHED = [
    [0.99, 0.99, 0.99, 0.99, 0.99],
    [0.96, 0.96, 0.95, 0.95, 0.95],
    [0.92, 0.91, 0.91, 0.90, 0.90],
    [0.88, 0.87, 0.86, 0.85, 0.85],
    [0.84, 0.83, 0.82, 0.81, 0.81],
    [0.80, 0.79, 0.78, 0.77, 0.77],
]


def false_alarms(n, thresholds, runs, rng):
    """The share of noise matrices with any edge, at each threshold."""
    screen = CorrelationScreen(threshold=min(thresholds), null="gaussian")
    largest = [abs(screen.fit(rng.standard_normal((n, N_VARIABLES))).to_sparse()).max() for _ in range(runs)]
    return np.greater_equal.outer(largest, thresholds).mean(0)


def power(n, threshold, correlation, n_pairs, rng):
    """The share of planted pairs that reach the threshold."""
    X, truth = datasets.make_spike_in(
        n, 2 * n_pairs, n_pairs=n_pairs, correlation=correlation, random_state=rng
    )
    found = CorrelationScreen(threshold=threshold, null="gaussian").fit(X).to_sparse()
    return found.multiply(truth).nnz / truth.nnz


def draw(table):
    figure, ax = plt.subplots(figsize=(8, 5), layout="constrained")
    for column, color, label in [
        ("power", "tab:blue", "Observed, at the table's correlation"),
        ("published_power", "tab:orange", "Observed, at the published correlation"),
    ]:
        ax.scatter(table["false_alarms"], table[column], s=170, color=color, alpha=0.35, lw=0, label=label)
        for x, y, n in table[["false_alarms", column, "n_samples"]].itertuples(index=False):
            ax.text(x, y, n, fontsize=7, ha="center", va="center", color="black")
    ax.plot(ALPHAS, [POWER] * len(ALPHAS), "D", color="black", markersize=9, fillstyle="none", label="Target")
    ax.set(xlabel="Chance of any false edge", ylabel="Chance of finding the pair", xticks=[0, *ALPHAS])
    ax.set_title(f"Operating points among {N_VARIABLES:,} variables, each marked with its n", fontsize=10)
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def main(out, quick=False):
    """Write the figure into the folder `out`, and return the table with what was observed."""
    rng, (runs, n_pairs) = np.random.default_rng(0), (30, 300) if quick else (1000, 4000)
    table = pd.DataFrame(theory.design_table(N_VARIABLES, SAMPLES, ALPHAS, POWER))
    table["published"] = np.ravel(PUBLISHED)
    by_size = table.groupby("n_samples")["threshold"]
    table["false_alarms"] = np.concatenate([false_alarms(n, cuts.tolist(), runs, rng) for n, cuts in by_size])
    for observed, planted in [("power", "detectable_correlation"), ("published_power", "published")]:
        cases = table[["n_samples", "threshold", planted]].itertuples(index=False)
        table[observed] = [power(*case, n_pairs, rng) for case in cases]
    Path(out).mkdir(parents=True, exist_ok=True)
    draw(table).savefig(Path(out, "design_table.png"), dpi=100)
    return table


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else ".").round(3).to_string(index=False))
