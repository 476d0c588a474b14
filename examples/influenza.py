"""The module of genes that responds differently in the subjects who fall ill.

python examples/influenza.py flu.csv visits.csv FOLDER
"""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import typer
from scipy import stats

from corrgraph import CorrelationScreen, analysis, plot, read_matrix, read_sample_sheet

CONDITIONS = {"sx": ("Symptomatic", "tab:red"), "asx": ("Asymptomatic", "dimgray")}


def main(expression_file: Path, visits_file: Path, out: Path):
    visits = read_sample_sheet(visits_file).sort_values(["subject", "time"])
    expression = read_matrix(expression_file, variables="rows").loc[visits.index]

    # One subject's visits are not independent.
    screen = CorrelationScreen().fit(expression, groups=visits["subject"])
    print(f"{screen.n_edges_:,} edges. Top hubs:", ", ".join(screen.hubs().index[:5]))
    modules = analysis.communities(screen)
    eigengenes = analysis.Eigengenes(labels=modules, min_size=10).set_output(transform="pandas")
    activity = eigengenes.fit_transform(expression)

    # The modules never saw the conditions, so a test with one value for each subject is fair.
    subjects = activity.groupby([visits["condition"], visits["subject"]])
    response = subjects.mean() - subjects.first()
    test = stats.ttest_ind(response.loc["sx"], response.loc["asx"], equal_var=False)
    pvalues = pd.Series(test.pvalue * len(activity.columns), activity.columns).clip(upper=1)
    best = pvalues.idxmin()
    module = int(best.removeprefix("eigengene_"))
    hubs = analysis.community_hubs(screen, modules, n_hubs=8).query("community == @module")
    print(
        f"Of {len(pvalues)} modules, {module} responds most differently (adjusted p = {pvalues[best]:.2g})."
    )
    print(f"It has {(modules == module).sum():,} genes. Its hubs:", ", ".join(hubs.index))

    figure, (left, right) = plt.subplots(1, 2, figsize=(13, 5.5), width_ratios=(2, 1), layout="constrained")
    plot.module_map(screen, modules, n_modules=20, ax=left)
    for condition, (label, color) in CONDITIONS.items():
        own = visits.assign(activity=activity[best])[visits["condition"] == condition]
        for _, course in own.groupby("subject"):
            right.plot(course["time"], course["activity"], color=color, alpha=0.3, linewidth=0.8)
        right.plot(own.groupby("time")["activity"].mean(), color=color, linewidth=2.5, label=label)
    right.set(xlabel="Hours", ylabel=f"Eigengene of module {module}")
    right.legend(frameon=False)
    right.spines[["top", "right"]].set_visible(False)
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "case-influenza.png", dpi=100)


if __name__ == "__main__":
    typer.run(main)
