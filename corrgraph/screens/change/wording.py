"""The words for the screens of conditions and of windows."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._inference.multiplicity import sidak_level
from corrgraph._messages import counted, listed, percent, say
from corrgraph._text.phrases import named, time_text, unrepeated
from corrgraph._text.wording import Wording
from corrgraph.screens.change.alarms import TESTS, windows_table
from corrgraph.screens.change.conditions import CHANGES, STATUSES, STRONG, sides_of
from corrgraph.screens.change.network import BAR
from corrgraph.screens.change.parts import ChangeFacts, ConditionFacts, WindowFacts

NAMED = 5  # alarms, and variables of each, that the summary names
PERMUTED = {"samples": "the samples", "groups": "whole groups", "stretches": "stretches of rows"}
OF_EACH = ("mean_correlation", "strong_share", "condition", "n_samples", "n_edges", "findings")
THINNED = "Each variable's counts were thinned to the lower of its two means, so that depth is no change."
UNDECIDED = "An undecided edge is significant in some conditions only, which is no evidence of a change."


class ChangeWording(Wording):
    details: ChangeFacts

    def _judged(self, draws: str) -> str:
        """What differences were set against. `draws` names the permutations."""
        if self.settings.null == "gaussian":
            return "against the normal distribution, which needs independent Gaussian samples"
        against = "the largest difference" if self.settings.control == "fwer" else "those"
        scores = f"{'prewhitened ' * self.details.prewhitened}normal scores"
        return f"on {scores}, against {against} in {draws} of {PERMUTED[self.details.permuted]}"

    def _change_statements(self, draws: str) -> list[str]:
        judged = f"Differences of Fisher's z were judged {self._judged(draws)}."
        return [judged, THINNED] if self.details.thinned else [judged]

    def _change_test(self, compared: str, draws: str) -> list[str]:
        """For a paper. `compared` names the two parts."""
        cited = " (Meinshausen et al., 2011)" * (self.settings.null != "gaussian")
        return [
            "For the comparison, each variable's counts were thinned binomially (Gerard, 2020) to the lower "
            "of its two means." * self.details.thinned,
            f"For every pair we tested the difference of Fisher's z (Diedenhofen and Musch, 2015) "
            f"{compared}, {self._judged(draws)}{cited}.",
            "The whole network was tested by the largest studentised change in its mean correlation or "
            "along a varimax-rotated principal component (Kaiser, 1958) of the pooled data.",
        ]


class DifferentialWording(ChangeWording):
    sought = "correlations that differ"
    details: ConditionFacts

    def _parts(self) -> dict[Any, Wording]:
        """Each condition's own wording, by its name in a sentence. A bare number would not read as one."""
        column = self.details.condition_name or "condition"
        names = (f"{column} {own}" if str(own)[:1].isdigit() else own for own in self.result.labels)
        parts = zip(names, self.result.parts, strict=True)
        return {label: Wording(replace(part, rejected=None), self.abilities, {}) for label, part in parts}

    def _merged(self, lines_of: Callable[[Wording], list[str]], label: str) -> list[str]:
        """The conditions' sentences: once where all agree, and otherwise each after its `label`."""
        own = {name: lines_of(part) for name, part in self._parts().items()}
        shared = [line for line in next(iter(own.values())) if all(line in lines for lines in own.values())]
        apart = ((name, line) for name, lines in own.items() for line in lines if line not in shared)
        return shared + [label.format(name) + line[0].lower() + line[1:] for name, line in apart]

    def _counts(self) -> dict[str, int]:
        return {status: int((self.graph.columns["status"] == status).sum()) for status in STATUSES}

    def _n_rewired(self) -> int:
        return int((np.exp(self.result.node_columns["log_pvalue_rewiring"]) <= self.settings.alpha).sum())

    def own_figures(self) -> dict[str, Any]:
        figures = super().own_figures()
        means, shares = figures.pop("mean_correlations"), figures.pop("strong_shares")
        figures.update((f"n_{status}", count) for status, count in self._counts().items())
        figures |= {"n_rewired": self._n_rewired(), "n_shares": self.result.n_shares, "findings": []}
        sides = sides_of(self.result.labels)
        for k, part in enumerate(self._parts().values()):
            own = part.figures() | {"condition": str(self.result.labels[k])}
            own |= {"mean_correlation": means[k], "strong_share": shares[k]}
            figures |= {f"{name}_{sides[k]}": own[name] for name in OF_EACH}
            figures["findings"] = unrepeated(figures["findings"] + own["findings"])
        return figures

    def advice(self) -> str:
        fewest = min(part.facts.n_samples for part in self.result.parts)
        return self._power_of(f"The {fewest:,} samples of one condition")

    def change_promise(self) -> str:
        if self.settings.control == "fdr":
            return f"At most {percent(self.settings.alpha)} of the changes are expected to be false."
        return f"The chance of any false change is at most {percent(self.settings.alpha)}."

    def graph_statements(self) -> list[str]:
        network, are_two = self.details.pvalue_network, len(self.result.parts) == 2
        verdict = "differs" if network <= self.settings.alpha else "shows no difference"
        counts = list(self._counts().items())[0 if are_two else STATUSES.index("changed") :]
        edges = ", ".join(f"{count:,} {status}" for status, count in counts)
        lines = [
            f"The network as a whole {verdict} between the conditions (p = {network:.2g}). "
            f"Variables that are significantly rewired: {self._n_rewired():,}.",
            f"Edges: {edges}. {self.change_promise()} {UNDECIDED}",
        ]
        for k, (label, part) in enumerate(self._parts().items()):
            mean, strong = self.details.mean_correlations[k], self.details.strong_shares[k]
            name = f"{('Before', 'After')[k]} ({label})" if are_two else label
            mean = np.nan if mean is None else mean
            lines.append(
                f"{name}: {counted(part.facts.n_samples, 'sample')}, "
                f"{counted(len(part.graph), 'edge')}, mean correlation {mean:.3f}, "
                f"and {100 * strong:.3g}% of pairs at |r| >= {STRONG}."
            )
        return lines + super().graph_statements()

    def fit_statements(self) -> list[str]:
        own, moved = self.details, PERMUTED[self.details.permuted]
        lines = self._change_statements(f"up to {own.n_permutations:,} permutations")
        if own.n_relabellings is not None:
            lines.append(
                f"No change can be significant: the number of ways to divide {moved} between the conditions "
                f"is only {own.n_relabellings}."
            )
        if count := self.facts.n_rows_left_out:
            lines.append(f"Left out for lack of a condition or covariate: {counted(count, 'row')}.")
        return lines + self._merged(Wording.fit_statements, "In {}: ")

    def subject(self) -> str:
        sizes = listed([f"{label} (n = {part.facts.n_samples:,})" for label, part in self._parts().items()])
        name = f" of {self.details.condition_name}" * bool(self.details.condition_name)
        return f"{self.facts.n_variables:,} variables in {len(self.result.parts)} conditions{name}, {sizes},"

    def adjusting(self) -> list[str]:
        count = self.facts.n_rows_left_out
        return [
            f"We left out {counted(count, 'sample')} for lack of a condition or covariate." * bool(count),
            "Each condition was screened by itself.",
            *self._merged(Wording.adjusting, "In {}, "),
        ]

    def testing(self) -> list[str]:
        count = comb(len(self.result.parts), 2)
        compared = "between the conditions" if count == 1 else "between every two conditions"
        subjects = (
            "It was also tested on each subject's own Fisher's z, with its overall level regressed out, by "
            f"the summed squared excess of Welch's |t| over {BAR}, after the network-based statistic "
            "(Zalesky et al., 2010). The lesser p-value was corrected for the two tests."
        )
        bonferroni = f"Each p-value is the least over the {count} comparisons, multiplied by {count}."
        return [
            *self._merged(Wording.testing, "In {}, "),
            *self._change_test(compared, f"up to {self.details.n_permutations:,} permutations"),
            subjects * self.details.by_subject,
            bonferroni * (count > 1),
        ]

    def error_control(self) -> list[str]:
        settings, tests = self.settings, counted(self.result.parts[0].graph.n_tests, "test")
        rate = "false discovery rate" if settings.control == "fdr" else "family-wise error rate"
        changes = f"The {rate} of the changes was controlled at {settings.alpha:g}."
        if not settings.automatic:
            return [*super().error_control(), changes]
        cited = "Benjamini and Hochberg, 1995" if settings.control == "fdr" else "Drton and Perlman, 2004"
        own = f"{self.result.parts[0].settings.alpha:.3g} over each condition's {tests}"
        edges = f"That of the edges was controlled at {settings.alpha:g} too, by a level of {own} ({cited})."
        return [changes, edges]

    def outcome(self) -> list[str]:
        counts, network = self._counts(), self.details.pvalue_network
        kinds = listed([f"{counts[status]:,} {status}" for status in CHANGES])
        are_two = len(labels := list(self._parts())) == 2
        where = f"From {labels[0]} to {labels[1]}" if are_two else "Among the conditions"
        edges = [f"{counted(len(part.graph), 'edge')} in {label}" for label, part in self._parts().items()]
        n_changes = sum(counts[status] for status in CHANGES)
        cut = ", once weaker ones had been left out" * (self.result.capped or self.result.pruned)
        return [
            f"We found {listed(edges)}{cut}.",
            f"{where}, {counted(n_changes, 'correlation')} differed significantly"
            + f" ({kinds})" * (are_two and n_changes > 0)
            + f", and the test of the whole network gave p = {network:.2g}.",
        ]


class RollingWording(ChangeWording):
    sought = "correlations that change over time"
    details: WindowFacts

    @cached_property
    def windows(self) -> pd.DataFrame:
        return windows_table(self.result)

    def own_figures(self) -> dict[str, Any]:
        n_alarms, level = self.windows["alarm"].sum(), self.windows["alarm_level"].iloc[-1]
        figures = {"n_windows": len(self.windows), "n_shares": self.result.n_shares}
        return super().own_figures() | figures | {"n_alarms": n_alarms, "alarm_level": level}

    def advice(self) -> str:
        return self._power_of(f"The {self.details.window:,} samples of one window")

    def _schedule(self) -> str:
        sizes = self.windows["stop"] - self.windows["start"]
        size = f"{sizes.min():,}" + f" to {sizes.max():,}" * (sizes.nunique() > 1)
        return f"{len(self.windows):,} windows of {size} rows"

    def alarm_promise(self, held: str) -> str:
        """`held` says how the chance is bounded, such as "is at most 5%"."""
        if not (live := self.details.n_live_windows):
            return f"The chance of any false alarm in the whole series {held}."
        reach = "all" if (horizon := self.changed.get("horizon")) is None else f"every {horizon:,}"
        return (
            f"The chance of any false alarm {held} in the first {len(self.windows) - live:,}, "
            f"and again in {reach} of the later ones."
        )

    def kept_windows(self) -> str:
        """Which windows the graph is of."""
        count = len(self.result.parts)
        return "any window" if count == len(self.windows) else f"any of the last {count:,} windows"

    def graph_statements(self) -> list[str]:
        alarms = self.windows[self.windows["alarm"]]
        count = counted(len(alarms), "alarm") if len(alarms) else "No alarm"
        promise = self.alarm_promise(f"is at most {percent(self.settings.alpha)}")
        strongest = f" The strongest {NAMED} follow." * (len(alarms) > NAMED)
        return [
            f"{count} in {self._schedule()}. {promise}{strongest}",
            *map(_alarm_statement, alarms.nsmallest(NAMED, "pvalue").sort_index().to_dict("records")),
            f"The graph has every pair that is an edge in {self.kept_windows()}.",
            *super().graph_statements(),
        ]

    def fit_statements(self) -> list[str]:
        own, moved = self.details, PERMUTED[self.details.permuted]
        lines = self._change_statements("permutations")
        if own.n_blind_windows:
            lines.append(
                f"Windows with too few {moved} to raise any alarm: {own.n_blind_windows:,}. "
                + say("Use a longer `window` or `baseline`.")
            )
        return lines + super().fit_statements()

    def subject(self) -> str:
        dates = ""
        if "stop_date" in self.windows:
            first, last = self.windows["start_date"].iloc[0], self.windows["stop_date"].iloc[-1]
            dates = f" ({_date(first)} to {_date(last)})"
        return f"{self.facts.n_variables:,} series of {self.facts.n_samples:,} samples{dates}"

    def testing(self) -> list[str]:
        windows, schedule = self.windows, f"The series were cut into {self._schedule()}"
        schedule += f", typically {counted(windows['stop'].diff().median(), 'row')} apart"
        if "stop_date" in windows:
            # A window's last row stands for a stretch of time too.
            size, span = self.details.window, (windows["stop_date"] - windows["start_date"]).median()
            spans = (span * size / (size - 1), windows["stop_date"].diff().median())
            length, step = (time_text(_rounded(span.total_seconds())) for span in spans)
            schedule += f", or about {length} long and {step} apart"
        baseline = self.changed.get("baseline")
        past = "as many rows before it" if baseline is None else f"a baseline of {baseline} before it"
        each = "Within each window, edges were sought with the adjustments that its own rows called for."
        change = self._change_test(f"between each window and {past}", "permutations")
        return [f"{schedule}.", each, *super().testing(), *change]

    def error_control(self) -> list[str]:
        stopped = "A linked series that froze or went missing for half a window also raised an alarm."
        alarms = self.alarm_promise(f"was controlled at {self.settings.alpha:g}")
        return [stopped * bool(self.windows["stopped"].any()), *super().error_control(), alarms]

    def outcome(self) -> list[str]:
        alarms = self.windows[self.windows["alarm"]]
        rows = [f"row {stop - 1:,}" for stop in alarms["stop"]]
        ends = list(map(_date, alarms["stop_date"])) if "stop_date" in alarms else rows
        when = f", in the windows that ended at {named(ends, NAMED)}" * bool(ends)
        pairs = f"{counted(len(self.graph), 'edge')} in {self.kept_windows()}"
        return [f"We found {counted(len(alarms), 'alarm')}{when}, and {pairs}."]


def _date(time: pd.Timestamp) -> str:
    return str(time).removesuffix(" 00:00:00")


def _rounded(seconds: float) -> float:
    """A length of time to the nearest day, hour or minute, if it holds ten of them."""
    unit = next((unit for unit in (86_400, 3600, 60, 1) if seconds >= 10 * unit), None)
    return seconds if unit is None else round(seconds / unit) * unit


def _alarm_statement(alarm: dict[Any, Any]) -> str:
    """One row of `windows` in words."""
    when = f", up to {_date(alarm['stop_date'])}" if "stop_date" in alarm else ""
    shifted = alarm["pvalue_network"] <= sidak_level(alarm["alarm_level"], TESTS)
    who = "the network shifted, led by " * shifted + named(alarm["variables"], NAMED)
    if alarm["stopped"]:
        who = f"{named(alarm['stopped'], NAMED)} froze or went missing"
    rows = f"Rows {alarm['start']:,} to {alarm['stop'] - 1:,}"
    return f"{rows}{when}: {who} (p = {alarm['pvalue_adjusted']:.2g})."
