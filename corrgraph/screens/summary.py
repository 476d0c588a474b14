"""The account of a fit, in plain words and as a dict."""

import html
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from corrgraph import theory
from corrgraph._adjust.guard import Finding
from corrgraph._base import MIN_SAMPLES
from corrgraph.screens.power import equivalent_samples
from corrgraph.screens.prepare import Prepared
from corrgraph.screens.search import Result
from corrgraph.screens.settings import Settings
from corrgraph.significance.multiplicity import familywise_level

METHODS = {
    "pearson": "Pearson's correlation",
    "spearman": "Spearman's correlation",
    "bicor": "the biweight midcorrelation",
}


class Summary(Mapping[str, Any]):
    """A short account of a fit. It prints, renders in a notebook, and reads as a dict of its figures.

    Attributes
    ----------
    title : str
        The screen and the shape of its data.
    lines : list of str
        The account, one statement to an item.

    Examples
    --------
    >>> import numpy as np
    >>> from corrgraph import CorrelationScreen
    >>> summary = CorrelationScreen().fit(np.random.default_rng(0).normal(size=(30, 50))).summary()
    >>> summary["n_samples"], summary["n_edges"]
    (30, 0)
    """

    def __init__(self, title: str, lines: list[str], facts: dict[str, Any]) -> None:
        self.title, self.lines = title, lines
        self._facts = {name: v.item() if isinstance(v, np.generic) else v for name, v in facts.items()}

    def extended(self, lines: list[str], **facts: Any) -> "Summary":
        """This summary with further statements and figures."""
        return Summary(self.title, self.lines + lines, self._facts | facts)

    def to_dict(self) -> dict[str, Any]:
        """The figures, and the statements under ``"account"``, as plain values that suit JSON."""
        return self._facts | {"account": list(self.lines)}

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    def __len__(self) -> int:
        return len(self.to_dict())

    def __repr__(self) -> str:
        items = (textwrap.fill(line, 100, initial_indent="- ", subsequent_indent="  ") for line in self.lines)
        return "\n".join([self.title, *items])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{html.escape(line)}</li>" for line in self.lines)
        return f"<p><b>{html.escape(self.title)}</b></p><ul>{items}</ul>"


def size_text(size: float) -> str:
    """A correlation to three decimals, or as many more as tell it from 1."""
    return f"{size:.{int(np.clip(np.ceil(1 - np.log10(max(1 - size, 1e-9))), 3, 9))}f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def _worded(finding: Finding, prepared: Prepared) -> str:
    """The finding's sentence, with the names of its samples."""
    rows = finding.samples if prepared.design.rows is None else prepared.design.rows[finding.samples]
    names = [
        " with ".join(
            f"row {row}" if prepared.labels is None else str(prepared.labels[row]) for row in np.ravel(alike)
        )
        for alike in rows
    ]
    return finding.sentence.replace("{samples}", listed(names))


def diagnostics(prepared: Prepared) -> pd.DataFrame:
    """See `Screen.diagnostics`."""
    actions = dict[str, list[str]]()
    for finding in prepared.found:
        actions.setdefault(finding.guard, []).append(finding.action)
    rows = [
        (
            c.guard,
            c.test,
            c.statistic,
            c.limit,
            bool(c),
            listed(actions.get(c.guard, ["none"]) if c else ["none"]),
        )
        for c in prepared.checks
    ]
    table = pd.DataFrame(rows, columns=["guard", "test", "statistic", "limit", "found", "action"])
    return table.astype({"statistic": float, "limit": float, "found": bool})


def _after(name: str, steps: list[str]) -> str:
    return f"{name} after {listed(list(dict.fromkeys(steps)))}" if steps else name


def _correlation(prepared: Prepared, settings: Settings) -> tuple[str, str]:
    """The name of the reported correlation, and a statement of how it relates to the tested one."""
    plain, adjustment = METHODS[settings.plain_method], prepared.acting
    steps = [finding for finding in prepared.found if finding.transforms]
    ranked = (
        adjustment is not None and settings.plain_method != "pearson" and "shape" not in prepared.findings
    )
    tested = _after(METHODS["pearson"], [step.action for step in steps] + ["taking normal scores"] * ranked)
    plain = _after(plain, [step.action for step in steps if step.guard in ("depth", "factors")])
    if not prepared.test.separate or tested == plain:
        return tested if adjustment else plain, f"Edges report and test {tested if adjustment else plain}."
    if settings.automatic:
        return plain, f"Edges report {plain}. Each also had to hold, with the same sign, as {tested}."
    return plain, f"Edges report {plain}. A p-value is the larger of its own and that of {tested}."


def describe_data(prepared: Prepared, n_rows: int, settings: Settings) -> tuple[list[str], dict[str, Any]]:
    """What was found in the data and done about it."""
    rank = max(prepared.design.covariates.shape[1] - prepared.design.n_size_terms, 0)
    facts: dict[str, Any] = {
        "n_samples": prepared.test.n_samples,
        "n_variables": prepared.n_variables,
        "n_unusable_variables": prepared.n_variables - prepared.n_usable,
        "n_missing_values": prepared.n_missing,
        "n_rows_left_out": n_rows - prepared.test.n_samples,
        "n_covariates": rank,
        "n_groups": None if prepared.groups is None else int(prepared.groups.max()) + 1,
        "findings": prepared.findings,
    }
    lines = []
    if unusable := facts["n_unusable_variables"]:
        cause = (
            "constant, nearly empty or fully explained by covariates" if rank else "constant or nearly empty"
        )
        lines.append(f"Left without edges for being {cause}: {counted(unusable, 'variable')}.")
    if prepared.n_missing:
        lines.append(
            f"{counted(prepared.n_missing, 'missing value')}: each pair uses the samples that it shares."
        )
    if left_out := facts["n_rows_left_out"]:
        lines.append(
            f"Left out for lack of a covariate{' or of counts' * bool(prepared.design.n_size_terms)}: {counted(left_out, 'row')}."
        )
    if rank:
        lines.append(f"Covariates were removed, at a cost of {counted(rank, 'sample')}.")
    lines += [_worded(finding, prepared) for finding in prepared.found]
    if settings.null == "gaussian":
        ignored = " The groups were not used." if prepared.groups is not None else ""
        lines.append(
            f"null='gaussian': the p-values hold only if samples are Gaussian and independent.{ignored}"
        )
    elif prepared.acting is None and not prepared.findings:
        lines.append("No sign of outliers, ties or dependent samples: the Gaussian theory applies as it is.")
    facts["correlation"], relation = _correlation(prepared, settings)
    return [*lines, relation], facts


def _promise(settings: Settings) -> str:
    percent = f"{100 * settings.alpha:g}%"
    if not settings.automatic:
        return "That threshold was your choice: see pvalue_adjusted for which edges are significant."
    if settings.control == "fdr":
        return f"At most {percent} of the edges are expected to be false."
    if settings.min_degree > 1:
        return f"The chance of any false hub is at most {percent}; single edges need not be significant."
    return f"The chance of any false edge is at most {percent}."


def _advice(
    prepared: Prepared, n_tests: float, alpha: float, has_fdr: bool, samples: str
) -> tuple[str, float]:
    """What an empty screen could have found, and what more samples would."""
    remedies = "Fewer variables or control='fdr'" if has_fdr else "Fewer variables"
    if (n := equivalent_samples(prepared, familywise_level(alpha, n_tests))) is None:
        return (
            f"{samples} are too few for a typical pair to be significant, however strong. {remedies} may help.",
            1,
        )
    p = (1 + np.sqrt(1 + 8 * n_tests)) / 2  # as many variables as have this many pairs
    detectable = float(theory.detectable_correlation(max(n, MIN_SAMPLES), p, alpha))
    weaker = next((r for r in (0.7, 0.5, 0.3, 0.1) if r < detectable - 0.05), float(f"{detectable / 2:.1g}"))
    worth = n / max(prepared.test.n_samples - prepared.design.covariates.shape[1], 1)
    counting = f", which count as {n:,.0f} for a typical pair," if worth < 0.95 else ""
    text = f"{samples}{counting} detect a true correlation of {size_text(detectable)} four times in five."
    if weaker > 1e-4:
        needed = theory.required_samples(weaker, p, alpha) / (worth if counting else 1)
        text += f" Detecting {weaker:g} would take {needed:,.0f} samples."
    return f"{text} {remedies} would also help.", detectable


def describe_graph(
    result: Result,
    settings: Settings,
    prepared: Prepared,
    critical: float,
    has_fdr: bool = True,
    samples: str = "These samples",
) -> tuple[list[str], dict[str, Any]]:
    """The edges and hubs, and how their threshold came about."""
    n_edges, n_hubs = len(result.graph.pairs), int((result.graph.degree >= settings.min_degree).sum())
    facts = {name: getattr(settings, name) for name in ("method", "null", "alpha", "control", "min_degree")}
    facts |= {
        "threshold": result.threshold,
        "critical_threshold": critical,
        "n_edges": n_edges,
        "n_hubs": n_hubs,
    }
    facts |= {"n_edges_lost_to_guards": result.rejected, "capped": result.capped, "pruned": result.pruned}
    hubs = f"{counted(n_hubs, 'hub')} with at least {counted(settings.min_degree, 'edge')}"
    edges = counted(n_edges, "edge") if n_edges else "No edges"
    stage = "first, marginal step" if result.conditioned else "graph"
    lines = [
        f"{edges} at |r| >= {size_text(result.threshold)}; {hubs}. {_promise(settings)}",
        f"Noise alone would flood the {stage} below |r| = {size_text(critical)}, the critical threshold.",
    ]
    if result.capped:
        lines.append(
            f"The threshold rose to fit max_edges={settings.max_edges:,}; weaker pairs are significant too."
        )
    if result.pruned:
        lines.append("The graph was pruned after the fit, so significant edges may be left out.")
    if not n_edges:
        advice, facts["detectable_correlation"] = _advice(
            prepared, result.graph.n_tests, settings.alpha, has_fdr, samples
        )
        lines.append(advice)
    return lines, facts


def summarise(
    name: str, prepared: Prepared, result: Result, settings: Settings, n_rows: int, critical: float
) -> Summary:
    """The summary of a screen with one preparation and one graph."""
    n = prepared.test.n_samples
    graph_lines, graph_facts = describe_graph(result, settings, prepared, critical)
    data_lines, data_facts = describe_data(prepared, n_rows, settings)
    if result.rejected and settings.automatic:
        data_lines.append(f"The guards turned down {counted(result.rejected, 'pair')} above the threshold.")
    title = f"{name} of {n:,} samples x {prepared.n_variables:,} variables"
    return Summary(title, graph_lines + data_lines, {"screen": name} | data_facts | graph_facts)
