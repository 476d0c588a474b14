"""Gangs of spammers among 100,000 senders watched for 30 days. The data are simulated.

python examples/spammers.py FOLDER
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import typer

from corrgraph import CorrelationScreen, analysis, datasets, plot

DAYS, GANGS = 30, (400, 200, 100, 50, 25)


def simulate(senders, correlation, seed):
    """Skewed daily counts of messages, and each sender's gang or -1. A gang shares a schedule."""
    rng = np.random.default_rng(seed)
    activity, _ = datasets.make_block_diagonal(
        DAYS, senders, block_sizes=GANGS, correlation=correlation, random_state=rng
    )
    counts = rng.poisson(rng.lognormal(5, 0.5, senders) * np.exp(activity))
    return counts, np.repeat([*range(len(GANGS)), -1], [*GANGS, senders - sum(GANGS)])


def main(out: Path, senders: int = 100_000, correlation: float = 0.9, seed: int = 0):
    counts, gangs = simulate(senders, correlation, seed)

    screen, gaussian = CorrelationScreen().fit(counts), CorrelationScreen(null="gaussian").fit(counts)
    for name, fitted in {"Default": screen, "Gaussian": gaussian}.items():
        source, target = gangs[fitted.edges()[["source", "target"]].to_numpy(int).T]
        false = ((source != target) | (source < 0)).sum()
        print(f"{name}: {fitted.n_edges_:,} edges at |r| >= {fitted.threshold_:.3f}, {false:,} false.")
    found, spammer = analysis.spectral_clusters(screen), gangs >= 0
    caught, others = (found[spammer] >= 0).sum(), (found[~spammer] >= 0).sum()
    print(f"Found {caught} of {spammer.sum()} spammers, and {others} other senders.")
    print(pd.crosstab(gangs, found.to_numpy(), rownames=["gang"], colnames=["cluster"]))

    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 5), width_ratios=(4, 5), layout="constrained")
    plot.phase_transition(screen, ax=left)
    plot.network(screen, found, n_labels=0, ax=right)
    figure.suptitle(f"Simulated data: {senders:,} senders, {DAYS} days")
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "case-spammers.png", dpi=100)


if __name__ == "__main__":
    typer.run(main)
