"""Hub genes of breast tumours, by correlation and by partial correlation.

python examples/gene_hubs.py nki.csv FOLDER
"""

from pathlib import Path

import matplotlib.pyplot as plt
import typer

from corrgraph import CorrelationScreen, PartialCorrelationScreen, plot
from corrgraph.io import read_file


def main(expression_file: Path, out: Path):
    reading = read_file(expression_file, variables="rows", labels="symbol")
    symbols = reading.variable_annotations["symbol"]

    marginal = CorrelationScreen()
    inverse = PartialCorrelationScreen(conditioning="all")
    direct = PartialCorrelationScreen(conditioning="neighbors")
    for name, screen in {"Correlation": marginal, "Pseudo-inverse": inverse, "Direct links": direct}.items():
        edges, hubs = screen.fit(reading.matrix).edges(), screen.hubs()
        twins = edges["source"].map(symbols).astype(object) == edges["target"].map(symbols).astype(object)
        print(f"{name}: {len(edges):,} edges, {twins.sum():,} of them between probes of one gene.")
        print("  Top hubs:", ", ".join(f"{gene} ({n:,})" for gene, n in hubs["degree"].head(5).items()))

    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
    plot.waterfall(marginal, ax=left).set_title("Correlation")
    plot.waterfall(inverse, ax=right).set_title("Partial correlation (pseudo-inverse)")
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "case-gene-hubs.png", dpi=110)


if __name__ == "__main__":
    typer.run(main)
