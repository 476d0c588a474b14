"""The genes that go with each trait, and how well a few of them predict one.

python examples/traits.py liver.csv mice.csv FOLDER
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import typer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from corrgraph import BipartiteCorrelationScreen, PredictiveCorrelationScreen, read_matrix, read_sample_sheet


def main(expression_file: Path, traits_file: Path, out: Path, trait: str = "weight_g", genes: int = 50):
    expression = read_matrix(expression_file, variables="rows", labels="symbol")
    traits = read_sample_sheet(traits_file).loc[expression.index]

    edges = BipartiteCorrelationScreen().fit(expression, traits).edges()
    n_genes, n_traits = edges[["source", "target"]].nunique()
    print(f"{len(edges):,} edges link {n_genes:,} genes with {n_traits} traits.")
    top = edges[edges["target"] == trait].head(5)
    print(f"Strongest for {trait}:", ", ".join(f"{e.source} ({e.correlation:.2f})" for e in top.itertuples()))
    print("Significant predictive edges:", PredictiveCorrelationScreen().fit(expression, traits).n_edges_)

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
    counts = edges["target"].value_counts(ascending=True)
    left.bar_label(left.barh(counts.index, counts, color="tab:gray"), padding=3)
    left.set(xlabel="Significantly correlated genes")

    # Inside a pipeline, each training fold selects its own genes, so nothing leaks from the test fold.
    y, folds = traits[trait].dropna(), KFold(5, shuffle=True, random_state=0)
    selectors = {
        f"{genes} genes by correlation": (BipartiteCorrelationScreen(n_features_to_select=genes), "o"),
        f"{genes} genes by prediction": (PredictiveCorrelationScreen(n_features_to_select=genes), "^"),
        "All genes": ("passthrough", "x"),
    }
    for name, (selector, marker) in selectors.items():
        model = make_pipeline(selector, SimpleImputer(), StandardScaler(), RidgeCV(np.logspace(-1, 4, 11)))
        predicted = cross_val_predict(model, expression.loc[y.index], y, cv=folds)
        print(label := f"{name}: R2 = {r2_score(y, predicted):.2f}")
        right.scatter(y, predicted, 16, marker=marker, alpha=0.7, label=label.replace("R2", "$R^2$"))
    right.axline((y.mean(), y.mean()), slope=1, color="gray", linewidth=0.8)
    right.set(xlabel=f"Measured {trait}", ylabel=f"Predicted {trait}, held out")
    right.legend(frameon=False, loc="lower right", fontsize=9)
    for ax in (left, right):
        ax.spines[["top", "right"]].set_visible(False)
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "case-traits.png", dpi=110)


if __name__ == "__main__":
    typer.run(main)
