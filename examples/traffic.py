"""When the flows of a network start or stop moving together, and which flows they are.

python examples/traffic.py flows.csv FOLDER
"""

from pathlib import Path

import matplotlib.pyplot as plt
import typer

from corrgraph import RollingCorrelationScreen, plot, read_matrix


def main(flows_file: Path, out: Path, window: int = 288):
    flows = read_matrix(flows_file, variables="columns").reset_index(drop=True)

    # 288 five-minute bins are a day, so each window meets the same hours of the day before.
    screen = RollingCorrelationScreen(window=window).fit(flows)
    windows = screen.windows()
    alarms = windows[windows["alarm"]].sort_values("pvalue")
    print(f"{len(alarms)} alarms in {len(windows)} windows, strongest first:")
    for alarm in alarms.itertuples():
        names = ", ".join(alarm.variables)
        print(f"  Rows {alarm.start} to {alarm.stop - 1}: {names} (p = {alarm.pvalue_adjusted:.1g})")

    figure, (top, bottom) = plt.subplots(2, figsize=(11, 7.5), height_ratios=(3, 2), layout="constrained")
    plot.timeline(screen, ax=top)
    bottom.set_visible(not alarms.empty)
    for alarm in alarms.head(1).itertuples():
        print(screen.changes().query("window == @alarm.Index").round(2).iloc[:, 1:5].to_string(index=False))
        shown = flows.iloc[max(alarm.start - window // 4, 0) : alarm.stop][alarm.variables[:3]]
        bottom.plot(shown / shown.median(), linewidth=0.8, label=shown.columns)
        bottom.axvspan(alarm.start, alarm.stop - 1, color="tab:orange", alpha=0.12, linewidth=0)
        bottom.set(xlabel="Row", ylabel="Traffic / its median")
        bottom.set_title("The flows behind the strongest alarm, whose window is shaded", loc="left", size=9)
        bottom.legend(frameon=False, ncols=3, loc="upper right")
        bottom.spines[["top", "right"]].set_visible(False)
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "case-traffic.png", dpi=100)


if __name__ == "__main__":
    typer.run(main)
