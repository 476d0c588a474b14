"""Which stocks stay hubs from one period to the next, and which links really change.

python examples/market_hubs.py prices.csv stocks.csv FOLDER
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import typer

from corrgraph import DifferentialCorrelationScreen, read_matrix, read_sample_sheet

COLORS = {
    "undecided": "lightgray",
    "persistent": "gray",
    "changed": "tab:blue",
    "lost": "tab:purple",
    "gained": "tab:orange",
}


def main(prices_file: Path, stocks_file: Path, out: Path, before: int = 250, after: int = 250):
    prices = read_matrix(prices_file, variables="columns")
    sectors = read_sample_sheet(stocks_file)["sector"]
    returns = np.log(prices).diff().iloc[1:].tail(before + after)

    # A split looks like a fall by half. To ranks, it is only the worst day.
    screen = DifferentialCorrelationScreen(method="spearman")
    screen.fit(returns, ["earlier"] * before + ["later"] * after)
    print(screen.summary())
    edges, hubs = screen.edges(), screen.hubs().join(sectors)
    top = hubs.nlargest(20, "n_persistent")
    print("Most persistent edges:", ", ".join(top.index[:5]))
    print("Sectors of the top 20:", top["sector"].value_counts().to_dict())
    gaining = hubs.query("n_gained > 0").nlargest(5, "n_gained")
    print("Most gained edges:", ", ".join(f"{name} ({n})" for name, n in gaining["n_gained"].items()))

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 5), layout="constrained")
    main_sector = top["sector"].mode()[0]
    for inside, label, color in [(False, "Other sectors", "gray"), (True, main_sector, "tab:green")]:
        stocks = hubs[(hubs["sector"] == main_sector) == inside]
        left.scatter(stocks["degree_before"], stocks["degree_after"], 14, color, alpha=0.7, label=label)
    label = "Most persistent: " + ", ".join(top.index[:5])
    left.plot(top["degree_before"].head(5), top["degree_after"].head(5), "ko", fillstyle="none", label=label)
    left.set(xlabel="Edges of a stock, earlier period", ylabel="Edges of a stock, later period")
    for status, color in COLORS.items():
        pairs = edges[edges["status"] == status]
        size, label = 2 if "gray" in color else 14, f"{status} ({len(pairs):,})"
        right.scatter(pairs["correlation_before"], pairs["correlation_after"], size, color, label=label)
    right.set(xlabel="Correlation of a pair, earlier period", ylabel="Correlation of a pair, later period")
    for ax in (left, right):
        ax.axline((0, 0), slope=1, color="black", linewidth=0.6)
        ax.legend(markerscale=1.5, fontsize=9, loc="lower right")
        ax.spines[["top", "right"]].set_visible(False)
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "case-market.png", dpi=110)


if __name__ == "__main__":
    typer.run(main)
