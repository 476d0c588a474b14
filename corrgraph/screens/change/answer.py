"""What differs between conditions, and when the correlations of a series changed."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np
import pandas as pd

from corrgraph._answer import tables
from corrgraph._answer.answer import Answer, EdgeKind, plural, with_counts
from corrgraph._answer.charts import BLUE, GREEN, INK, PALE, PALETTE, RED, STATUS_COLORS, Axis, Chart, Curve
from corrgraph._answer.tables import ADJUSTED, EDGES, ENDS, VARIABLE, Column, Headings, Kind, Table, worded
from corrgraph._base import Array
from corrgraph._messages import counted, percent
from corrgraph._text.phrases import named, shortened
from corrgraph.screens.change.conditions import CHANGES, STATUSES, sides_of
from corrgraph.screens.change.wording import UNDECIDED, DifferentialWording, RollingWording

if TYPE_CHECKING:
    from corrgraph.screens.change.differential import DifferentialCorrelationScreen
    from corrgraph.screens.change.rolling import RollingCorrelationScreen

MOST_DOTS, MOST_CHANGES = 1500, 100_000  # of each status
N_TICKS, N_PROFILES = 5, 6
P_OF_CHANGE: Headings = {"pvalue_change": ("p of change", Kind.PVALUE)}
MEANINGS_OF_TWO = {
    "gained": "An edge in {last} only, and the difference is significant.",
    "lost": "An edge in {first} only, and the difference is significant.",
    "changed": "Any other significant difference, in strength or in sign.",
    "persistent": "An edge of one sign in both, with no significant difference.",
    "undecided": UNDECIDED,
}
MEANINGS_OF_MANY = {
    "changed": "The correlation differs significantly between some of the conditions.",
    "persistent": "An edge of one sign in all, with no significant difference.",
    "undecided": UNDECIDED,
}


def _status_kind(status: str) -> EdgeKind:
    color = STATUS_COLORS.get(status, PALE)
    return EdgeKind(status, color, lambda edges: edges["status"] == status, leads=status in CHANGES)


def _for_each(labels: dict[str, str], name: str, title: str, kind: Kind) -> Headings:
    """The headings of a figure that each condition has. `labels` are the conditions', by their `sides_of`."""
    place = "{side} ({label})" if len(labels) == 2 else "in {label}"
    places = {side: place.format(side=side, label=label) for side, label in labels.items()}
    return {f"{name}_{side}": (f"{title} {own}", kind) for side, own in places.items()}


def _meanings(changes: pd.DataFrame, labels: dict[str, str]) -> pd.Series:
    values = changes[[f"correlation_{side}" for side in labels]]
    if len(labels) > 2:
        names = pd.Series(list(labels.values()), values.columns)
        extremes = zip(names[values.idxmax(axis=1)], names[values.idxmin(axis=1)], strict=True)
        return pd.Series([f"highest in {high}, lowest in {low}" for high, low in extremes])
    before, after = changes["correlation_before"], changes["correlation_after"]
    is_negative = before.where(changes["status"] == "lost", after) < 0
    cases = {
        "a {} link appears": changes["status"] == "gained",
        "a {} link vanishes": changes["status"] == "lost",
        "turns {}": before * after < 0,
        "grows more {}": after.abs() >= before.abs(),
        "grows less {}": after.abs() < before.abs(),
    }
    words = [np.where(is_negative, text.format("negative"), text.format("positive")) for text in cases]
    return pd.Series(np.select(list(cases.values()), words, ""))


def _change_table(names: pd.Index, changes: pd.DataFrame, labels: dict[str, str], own: Headings) -> Table:
    # The best of each kind come first, so that many losses cannot hide a few gains.
    place = changes.groupby("status", observed=True).cumcount().to_numpy()
    rows = np.argsort(place >= 3, kind="stable")
    shown = tables.by_position(names, changes.iloc[rows[place[rows] < MOST_CHANGES]])
    columns = worded(shown, ENDS | own)
    columns.insert(3, Column("meaning", "Meaning", Kind.TEXT, _meanings(shown, labels)))
    first = "The three most significant of each kind" if len(labels) == 2 else "The most significant"
    note = f"{first} come first. The p-values allow for all the pairs."
    options = {"facet": "status"}
    return Table("changes", "Changes", note, columns, len(changes), "screen.changes()", "edges.csv", options)


def _most_changed(nodes: pd.DataFrame, alpha: float) -> pd.DataFrame:
    n_changes = nodes[[f"n_{status}" for status in CHANGES]].sum(axis=1)
    nodes = nodes.assign(variable=np.arange(len(nodes)), n_changes=n_changes)
    nodes = nodes[(n_changes > 0) | (nodes["pvalue_rewiring"] <= alpha)]
    return nodes.sort_values(["n_changes", "pvalue_rewiring", "pvalue_change"], ascending=[False, True, True])


def _before_and_after(screen: "DifferentialCorrelationScreen", correlations: Headings) -> Chart:
    edges, curves = screen.result_.graph.columns, [Curve([-1, 1], [-1, 1], PALE, look="dashes")]
    for status in reversed(STATUSES):
        if len(rows := np.flatnonzero(edges["status"] == status)):
            x, y = (edges[key][rows[:: len(rows) // MOST_DOTS + 1]] for key in correlations)
            curves.append(Curve(x, y, STATUS_COLORS.get(status, PALE), status, "dots"))
    across, up = (Axis(title, -1, 1) for title, _ in correlations.values())
    caption = f"Each dot is an edge, up to {MOST_DOTS:,} of a kind. One on the diagonal is the same in both."
    return Chart("Changes", across, up, curves, caption=caption, size=(420, 330))


def _profiles(changes: pd.DataFrame, labels: dict[str, str]) -> Chart:
    ticks = [(k, shortened(label, 60 // len(labels))) for k, label in enumerate(labels.values())]
    x, curves = Axis("", -0.3, len(labels) - 0.7, ticks=ticks), []
    columns = [f"correlation_{side}" for side in labels]
    for (_, row), color in zip(changes.head(N_PROFILES).iterrows(), PALETTE, strict=False):
        name = " \N{EN DASH} ".join(shortened(row[end], 14) for end in ENDS)
        curves.append(Curve(np.arange(len(labels)), row[columns], color, name))
    caption = "The most significant ones, with their correlation in each condition."
    return Chart("Changes", x, Axis("r", -1, 1), curves, caption=caption, size=(420, 330))


def conditions_answer(screen: "DifferentialCorrelationScreen") -> Answer:
    sides = sides_of(screen.result_.labels)
    labels = dict(zip(sides, (shortened(label, 40) for label in screen.conditions_), strict=True))
    quoted = [f"“{label}”" for label in labels.values()]
    correlations = _for_each(labels, "correlation", "r", Kind.SIGNED)
    of_edges = {"status": ("Change", Kind.TEXT)} | correlations | P_OF_CHANGE
    summary, changes, nodes = screen.summary(), screen.changes(), screen.nodes()
    changed, between = _most_changed(nodes, summary["alpha"]), f"between {named(quoted, N_PROFILES)}"
    headline = f"No single link differs significantly {between}."
    if len(changes):
        headline = (
            f"{counted(len(changes), 'link')} differ{'s' * (len(changes) == 1)} {between}. "
            f"Most involved: {with_counts(changed['n_changes'].head(3))}."
        )
    verdict = "differs" if summary["pvalue_network"] <= summary["alpha"] else "does not differ significantly"
    meanings, charts = MEANINGS_OF_MANY, [_profiles(changes, labels)] * bool(len(changes))
    if len(labels) == 2:
        meanings, charts = MEANINGS_OF_TWO, [_before_and_after(screen, correlations)] * bool(screen.n_edges_)
    counts = {f"n_{status}": (status.capitalize(), Kind.COUNT) for status in meanings if status in CHANGES}
    of_variables = counts | P_OF_CHANGE | {"pvalue_rewiring": ("p of rewiring", Kind.PVALUE)}
    note = (
        "By their number of changes. The p of change is that of a variable's strongest one. The p of "
        "rewiring is for all its correlations together, edges or not."
    )
    columns = worded(changed, VARIABLE | of_variables | _for_each(labels, "degree", "Edges", Kind.COUNT))
    title = "Variables that changed"
    rewired = Table("rewired", title, note, columns, len(changed), "screen.nodes()", "hubs.csv")
    return Answer(
        f"{headline} The network as a whole {verdict} (p = {summary['pvalue_network']:.2g}).",
        cast(DifferentialWording, screen.wording()).change_promise(),
        [(summary[f"n_{status}"], status) for status in meanings],
        [(status, text.format(first=quoted[0], last=quoted[-1])) for status, text in meanings.items()],
        charts,
        [_change_table(screen.variables_, changes, labels, of_edges), rewired],
        # Not its `status`: the commonest status of a variable's edges hides its changes.
        variable_columns=worded(nodes, of_variables),
        listed_keys=list(counts),
        edge_columns=lambda edges: worded(edges, EDGES | of_edges),
        edge_kinds=list(map(_status_kind, meanings)),
        partner_keys=list(of_edges),
    )


def _ends(windows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Each window's first and last date, or row, as text."""
    if "stop_date" not in windows:
        return "row " + windows["start"].astype(str), "row " + (windows["stop"] - 1).astype(str)
    return windows["start_date"].astype(str), windows["stop_date"].astype(str)


def timeline_charts(windows: pd.DataFrame, x: Axis, places: Array) -> list[Chart]:
    """The evidence of change, the edges and the mean correlation, with the windows at these `places`."""
    evidence, bar = -np.log10(np.maximum(windows[["pvalue", "alarm_level"]].to_numpy().T, 1e-300))
    alarm = windows["alarm"].to_numpy()
    curves = [
        Curve(places, evidence, INK),
        Curve(np.r_[x.low, places, x.high], np.pad(bar, 1, "edge"), RED, "Level of an alarm", "dashes"),
        Curve(places[alarm], evidence[alarm], RED, "Alarm" * bool(alarm.any()), "dots"),
    ]
    y = Axis("Change, -log10 p", 0, 1.1 * np.nanmax(np.r_[evidence, bar]))
    caption = "Each window is tested against the rows before it."
    charts = [Chart("Timeline", x, y, curves, caption=caption, size=(1000, 240))]
    for key, title, color in (("n_edges", "Edges", BLUE), ("mean_correlation", "Mean r", GREEN)):
        values = windows[key].fillna(0).to_numpy()
        y = Axis(title, 1.1 * min(values.min(), 0), 1.1 * max(values.max(), 0) or 1)
        curve = Curve(places, values, color, look="line" if len(places) > 1 else "dots")
        charts.append(Chart(f"{title} in each window", replace(x, title=""), y, [curve], size=(1000, 140)))
    return charts


def _alarm_table(names: pd.Index, alarms: pd.DataFrame, changes: pd.DataFrame) -> Table:
    first, last = _ends(alarms)
    involved, stopped = ([names.get_indexer(own) for own in alarms[key]] for key in ("variables", "stopped"))
    n_pairs = changes["window"].value_counts().reindex(alarms.index, fill_value=0)
    columns = [
        Column("from", "From", Kind.TEXT, first),
        Column("to", "To", Kind.TEXT, last),
        *worded(alarms, ADJUSTED | {"pvalue_network": ("p of a network shift, unadjusted", Kind.PVALUE)}),
        Column("n_pairs", "Changed pairs", Kind.COUNT, n_pairs),
        Column("members", "Variables, the most involved first", Kind.VARIABLES, involved),
        *[Column("stopped", "Froze or went missing", Kind.VARIABLES, stopped)] * any(map(len, stopped)),
    ]
    note = "In order of time. An alarm comes from changed pairs, a shift of the network or a dead series."
    options = {"pageSize": len(alarms)}
    return Table("alarms", "Alarms", note, columns, len(alarms), "screen.windows()", "windows.csv", options)


def _pair_table(names: pd.Index, ends: pd.Series, changes: pd.DataFrame) -> Table:
    # Should the table be cut, each alarm keeps its strongest changes.
    rows = np.argsort(changes.groupby("window").cumcount(), kind="stable")
    shown = tables.by_position(names, changes.iloc[rows])
    titles = {"correlation_before": "r before", "correlation_after": "r in the window"}
    columns = worded(shown, ENDS | {key: (title, Kind.SIGNED) for key, title in titles.items()} | ADJUSTED)
    columns.insert(0, Column("to", "Window to", Kind.TEXT, ends.iloc[shown["window"]]))
    note = "The largest change of each alarm, then the second largest, and so on."
    title, options = "The pairs behind the alarms", {"facet": "to"}
    return Table("changes", title, note, columns, len(changes), "screen.changes()", "changes.csv", options)


def alarms_answer(screen: "RollingCorrelationScreen") -> Answer:
    wording, names = cast(RollingWording, screen.wording()), screen.variables_
    windows, changes = screen.windows(), screen.changes()
    alarms, (firsts, lasts) = windows[windows["alarm"]], _ends(windows)
    headline = f"No alarm in {counted(len(windows), 'window')}: no change of the correlations is significant."
    if len(alarms):
        best = alarms["pvalue"].idxmin()
        headline = (
            f"{counted(len(alarms), 'alarm')} in {counted(len(windows), 'window')}. "
            f"The strongest is for {firsts[best]} to {lasts[best]}."
        )
    explanation = (
        "An alarm says that a window's correlations differ from those of the rows before it. "
        f"{wording.alarm_promise(f'is at most {percent(wording.settings.alpha)}')} "
        f"The network has every pair that is an edge in {wording.kept_windows()}."
    )
    rows = windows["stop"].to_numpy() - 1
    margin = 0.07 * np.ptp(rows) + 1
    marked = np.unique(np.linspace(0, len(rows) - 1, N_TICKS).round().astype(int))
    ticks = [(rows[k], lasts.iloc[k][:16]) for k in marked]
    x = Axis("End of the window", rows[0] - margin, rows[-1] + margin, ticks=ticks)

    involved = [names.get_indexer(own) for own in alarms["variables"]]
    dates = np.repeat(lasts[alarms.index].to_numpy(), list(map(len, involved)))
    behind = tables.grouped(np.concatenate([np.zeros(0, int), *involved]), dates, np.arange(len(names)))
    of_edges = EDGES | {"n_windows": ("Windows with the edge", Kind.COUNT)}
    return Answer(
        headline,
        explanation,
        [plural(len(alarms), "alarm"), plural(len(changes), "changed pair"), plural(screen.n_edges_, "edge")],
        charts=timeline_charts(windows, x, rows),
        tables=[_alarm_table(names, alarms, changes), _pair_table(names, lasts, changes)],
        variable_columns=[
            Column("n_alarms", "Alarms", Kind.COUNT, list(map(len, behind))),
            Column("alarms", "Behind the alarms to", Kind.TEXT, [", ".join(own) or None for own in behind]),
        ],
        listed_keys=["n_alarms"],
        edge_columns=lambda edges: worded(edges, of_edges),
        partner_keys=("correlation", "pvalue_adjusted", "n_windows"),
    )
