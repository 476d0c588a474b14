"""Correlation against partial correlation, on a field in which only nearby sites are directly linked.

python examples/poisson_field.py FOLDER
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection

from corrgraph import CorrelationScreen, PartialCorrelationScreen, datasets

THRESHOLDS = {
    CorrelationScreen: (0.98, 0.95, 0.9, "auto"),
    PartialCorrelationScreen: (0.42, 0.38, 0.2, "auto"),
}
SETTINGS = {PartialCorrelationScreen: {"conditioning": "all"}}  # as published
MOST_DRAWN = 4000


def draw(ax, edges, shape, direct):
    """The edges as lines between their sites: direct links over a sample of the others."""
    ends = np.stack(np.unravel_index(edges[["source", "target"]].to_numpy(int), shape)[::-1], axis=-1)
    indirect = np.random.default_rng(0).permutation(ends[~direct])[:MOST_DRAWN]
    ax.add_collection(LineCollection(indirect, color="tab:orange", linewidth=0.4, alpha=0.5))
    ax.add_collection(LineCollection(ends[direct], color="tab:blue", linewidth=0.6))
    ax.set(xlim=(-1, shape[1]), ylim=(shape[0], -1), aspect="equal", xticks=[], yticks=[])


def main(out, quick=False):
    """Write the figure into the folder `out`, and return the counts of edges."""
    n, shape = (600, (8, 10)) if quick else (1500, (20, 30))
    X, truth = datasets.make_poisson_field(n, shape)
    figure, axes = plt.subplots(2, 4, figsize=(12, 5.2), layout="constrained")
    linked, rows = truth.toarray() != 0, []
    for row, (kind, thresholds) in zip(axes, THRESHOLDS.items(), strict=True):
        row[0].set_ylabel("Correlation" if kind is CorrelationScreen else "Partial correlation")
        for ax, threshold in zip(row, thresholds, strict=True):
            edges = kind(threshold=threshold, **SETTINGS.get(kind, {})).fit(X).edges()
            source, target = edges["source"].to_numpy(int), edges["target"].to_numpy(int)
            steps = np.abs(np.subtract(np.divmod(source, shape[1]), np.divmod(target, shape[1]))).sum(0)
            direct = linked[source, target]
            draw(ax, edges, shape, direct)
            name = "Significant" if threshold == "auto" else f"|r| ≥ {threshold}"
            ax.set_title(f"{name}: {len(edges):,} edges", fontsize=10)
            rows.append((kind.__name__, threshold, len(edges), (steps == 1).sum(), (~direct).sum()))
    figure.supxlabel(
        f"Blue: direct links. Orange: indirect ones, at most {MOST_DRAWN:,} of them.", fontsize=10
    )
    Path(out).mkdir(parents=True, exist_ok=True)
    figure.savefig(Path(out, "poisson_field.png"), dpi=80)
    return pd.DataFrame(rows, columns=["screen", "threshold", "edges", "adjacent", "indirect"])


if __name__ == "__main__":
    print(main(sys.argv[1] if len(sys.argv) > 1 else ".").to_string(index=False))
