"""The account of a fit, in plain words and as a dict."""

import html
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from corrgraph import theory
from corrgraph._base import MIN_SAMPLES
from corrgraph.screens.prepare import Prepared
from corrgraph.screens.search import Result
from corrgraph.screens.settings import Settings

_RESTORE = (
    "If the rows are only sorted by kind of sample, ordered=False, or the kinds as covariates, "
    "will bring edges back."
)
FINDINGS = {
    "ties": "Variables have many equal values (zeros, counts or categories). "
    "Their pairs were judged by how often shuffling would line those values up as well.",
    "shape": "Variables are skewed, heavy-tailed or have outliers. "
    "Each edge also had to hold on normal scores.",
    "groups": "Samples come in {n_groups:,} groups. "
    "Each pair counts only the samples' worth that its groups leave.",
    "repeats": "Some samples are nearly alike, so the {n_samples:,} samples were counted as {n_groups:,} "
    "independent groups. Pass groups= if you know the replicates.",
    "serial": "Rows resemble the rows before them, as in a time series or in sorted samples. "
    f"Each edge also had to hold after removing each variable's trend, cycles and memory. {_RESTORE}",
    "partly serial": "Some variables depend on their own past, as in a time series. "
    f"Their edges also had to hold after removing trend, cycles and memory. {_RESTORE}",
    "row scale": "Some samples are more spread out than others. "
    "Each edge also had to hold with them evened out.",
    "uneven variance": "Variances differ with the covariates. "
    "Pairs that vary in the same samples count as fewer samples.",
    "volatility": "Variances change along the rows. Pairs that vary at the same time count as fewer samples.",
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


def describe_data(prepared: Prepared, n_rows: int, settings: Settings) -> tuple[list[str], dict[str, Any]]:
    """What was found in the data and done about it."""
    diagnosis, rank = prepared.diagnosis, prepared.design.covariates.shape[1]
    facts: dict[str, Any] = {
        "n_samples": prepared.test.n_samples,
        "n_variables": prepared.n_variables,
        "n_unusable_variables": prepared.n_variables - prepared.n_usable,
        "n_missing_values": prepared.n_missing,
        "n_rows_left_out": n_rows - prepared.test.n_samples,
        "n_covariates": rank,
        "n_groups": None if diagnosis.groups is None else int(diagnosis.groups.max()) + 1,
        "findings": list(diagnosis.findings),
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
        lines.append(f"Left out for lack of a covariate: {counted(left_out, 'row')}.")
    if rank:
        lines.append(f"Covariates were removed, at a cost of {counted(rank, 'sample')}.")
    lines += [FINDINGS[name].format(**facts) for name in diagnosis.findings]
    if settings.null == "gaussian":
        ignored = " The groups were not used." if diagnosis.groups is not None else ""
        lines.append(
            f"null='gaussian': the p-values hold only if samples are Gaussian and independent.{ignored}"
        )
    elif diagnosis.guards is None:
        lines.append("No sign of outliers, ties or dependent samples: the Gaussian theory applies as it is.")
    elif not diagnosis.findings:
        lines.append("Each edge also had to hold on normal scores, whose null is known for few samples too.")
    return lines, facts


def _promise(settings: Settings) -> str:
    percent = f"{100 * settings.alpha:g}%"
    if not settings.automatic:
        return "That threshold was your choice: see pvalue_adjusted for which edges are significant."
    if settings.control == "fdr":
        return f"At most {percent} of the edges are expected to be false."
    if settings.min_degree > 1:
        return f"The chance of any false hub is at most {percent}; single edges need not be significant."
    return f"The chance of any false edge is at most {percent}."


def _advice(n: float, n_tests: float, alpha: float, has_fdr: bool, samples: str) -> tuple[str, float]:
    """What an empty screen could have found, and what more samples would."""
    p = (1 + np.sqrt(1 + 8 * n_tests)) / 2  # as many variables as have this many pairs
    detectable = float(theory.detectable_correlation(max(n, MIN_SAMPLES), p, alpha))
    weaker = next((r for r in (0.7, 0.5, 0.3, 0.1) if r < detectable - 0.05), float(f"{detectable / 2:.1g}"))
    text = f"{samples} detect a true correlation of {size_text(detectable)} four times in five."
    if weaker > 1e-4:
        text += f" Detecting {weaker:g} would take {theory.required_samples(weaker, p, alpha):,} samples."
    remedies = "Fewer variables or control='fdr'" if has_fdr else "Fewer variables"
    return f"{text} {remedies} would also help.", detectable


def describe_graph(
    result: Result,
    settings: Settings,
    n: float,
    critical: float,
    has_fdr: bool = True,
    samples: str = "These samples",
) -> tuple[list[str], dict[str, Any]]:
    """The edges and hubs, and how their threshold came about. `n` is the samples' worth of a pair."""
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
            n, result.graph.n_tests, settings.alpha, has_fdr, samples
        )
        lines.append(advice)
    return lines, facts


def summarise(
    name: str, prepared: Prepared, result: Result, settings: Settings, n_rows: int, critical: float
) -> Summary:
    """The summary of a screen with one preparation and one graph."""
    n = prepared.test.n_samples
    graph_lines, graph_facts = describe_graph(result, settings, n - prepared.test.lost, critical)
    data_lines, data_facts = describe_data(prepared, n_rows, settings)
    if prepared.diagnosis.guards is not None and settings.automatic and result.rejected is not None:
        cost = f"{counted(result.rejected, 'edge')} that the Gaussian theory alone would have kept"
        data_lines.append(f"These guards cost {cost if result.rejected else 'no edges'}.")
    title = f"{name} of {n:,} samples x {prepared.n_variables:,} variables ({settings.method})"
    return Summary(title, graph_lines + data_lines, {"screen": name} | data_facts | graph_facts)
