"""Performances of one piece that depart from the common tempo in the same way.

python examples/mazurka.py tempo.csv FOLDER
"""

from pathlib import Path

import matplotlib.pyplot as plt
import typer

from corrgraph import CorrelationScreen, analysis, plot, read_matrix


def main(tempo_file: Path, out: Path):
    tempo = read_matrix(tempo_file, variables="columns").reset_index(drop=True)

    # Ranks, because a few very short beats have enormous tempos.
    screen = CorrelationScreen(method="spearman")
    print(f"As played, {screen.fit(tempo).n_edges_:,} of {screen.n_tests_:,.0f} pairs are linked.")

    # Everyone follows the same score, so take out each beat's mean rank: the common tempo.
    edges = screen.fit(tempo, covariates=tempo.rank().mean(axis=1)).edges()
    print(f"Beyond the common tempo, {len(edges):,} are. The strongest:")
    for edge in edges.head(5).itertuples():
        print(f"  {edge.source} and {edge.target}: {edge.correlation:.2f}")
    schools = analysis.communities(screen)
    for school, members in analysis.community_hubs(screen, schools, n_hubs=None).groupby("community"):
        print(f"School {school} ({len(members)}):", ", ".join(members.index))

    mosaic = [["schools", k] for k in range(4)]
    figure, axes = plt.subplot_mosaic(mosaic, figsize=(13, 7), width_ratios=(3, 2), layout="constrained")
    plot.heatmap(screen, schools, ax=axes["schools"]).tick_params(labelsize=8)
    for k, edge in enumerate(edges.head(4).itertuples()):
        pair = tempo[[edge.source, edge.target]].head(72)
        axes[k].plot(pair[edge.source], color="tab:orange", linewidth=2, label=edge.source)
        axes[k].plot(pair[edge.target], color="black", linewidth=0.7, label=edge.target)
        axes[k].set(ylabel="Beats a minute")
        axes[k].legend(frameon=False, fontsize=8, ncols=2, loc="lower left", bbox_to_anchor=(0, 0.95))
        axes[k].spines[["top", "right"]].set_visible(False)
    axes[3].set(xlabel="Beat")
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "case-mazurka.png", dpi=90)


if __name__ == "__main__":
    typer.run(main)
