"""A result's graph in words: for the summary, and for a paper."""

from typing import Any

import numpy as np

from corrgraph import __version__, theory
from corrgraph._base import MIN_SAMPLES
from corrgraph._data.settings import Settings
from corrgraph._messages import Message, counted, say, size_text
from corrgraph._result.result import Feature, Result

REFERENCES = {
    "Hero and Rajaratnam, 2011": "A. O. Hero and B. Rajaratnam (2011). Large scale correlation screening. "
    "Journal of the American Statistical Association 106, 1540-1552.",
    "Hero and Rajaratnam, 2012": "A. Hero and B. Rajaratnam (2012). Hub discovery in partial correlation "
    "models. IEEE Transactions on Information Theory 58, 6064-6078.",
    "Firouzi, Hero and Rajaratnam, 2013": "H. Firouzi, A. O. Hero and B. Rajaratnam (2013). Predictive "
    "correlation screening: application to two-stage predictor design in high dimension. "
    "Proceedings of AISTATS.",
    "Benjamini and Hochberg, 1995": "Y. Benjamini and Y. Hochberg (1995). Controlling the false discovery "
    "rate: a practical and powerful approach to multiple testing. Journal of the Royal Statistical Society "
    "B 57, 289-300.",
}
HUBS_UNDER_FDR = (
    " Under that control `min_degree` only says which variables are listed as hubs; it lowers no threshold."
)


def percent(alpha: float) -> str:
    return f"{100 * alpha:g}%"


def promise(settings: Settings) -> str:
    rate, least = percent(settings.alpha), settings.min_correlation
    meaning = f" An edge is false if its true |r| is at most {least:g}." * bool(least)
    if not settings.automatic:
        claim = "That threshold was your choice: see pvalue_adjusted for which edges are significant."
    elif settings.control == "fdr":
        claim = f"At most {rate} of the edges are expected to be false."
        meaning += HUBS_UNDER_FDR * (settings.min_degree > 1)
    elif settings.min_degree > 1:
        claim = f"The chance of any false hub is at most {rate}; single edges need not be significant."
    else:
        claim = f"The chance of any false edge is at most {rate}."
    return claim + meaning


def _advice(result: Result, samples: str) -> tuple[str, float]:
    """What an empty screen could have found, and what more samples would."""
    alpha, least = result.settings.alpha, result.settings.min_correlation
    fdr_helps = not result.parts and result.settings.control != "fdr"
    remedies = "Fewer variables" + " or `control='fdr'`" * fdr_helps
    if result.account.effective is None:
        text = f"{samples} are too few for a typical pair to be significant, however strong."
        return f"{text} {remedies} may help.", 1
    (n, share), p = result.account.effective, like_variables(result.graph.n_tests)
    beyond = float(theory.detectable_correlation(max(n, MIN_SAMPLES), p, alpha))
    detectable, share = (beyond + least) / (1 + beyond * least), share if share < 0.95 else 1
    counting = f", which count as {n:,.0f} for a typical pair," * (share < 1)
    text = f"{samples}{counting} detect a true correlation of {size_text(detectable)} four times in five."
    weaker = next((r for r in (0.7, 0.5, 0.3, 0.1) if r < detectable - 0.05), float(f"{detectable / 2:.1g}"))
    if weaker > least + 1e-4:
        needed = theory.required_samples((weaker - least) / (1 - weaker * least), p, alpha) / share
        text += f" Detecting {weaker:g} would take {needed:,.0f} samples."
    return f"{text} {remedies} would also help.", detectable


def like_variables(n_tests: float) -> float:
    """The number of variables that have this many pairs."""
    return float(1 + np.sqrt(1 + 8 * n_tests)) / 2


def describe_graph(
    result: Result, promised: str, samples: str | None
) -> tuple[list[Message], dict[str, Any]]:
    """The edges and hubs, and how their threshold came about. `samples` begins any advice on power."""
    settings = result.settings
    n_edges, n_hubs = len(result.graph), int((result.graph.degree >= settings.min_degree).sum())
    shown = ("method", "null", "alpha", "control", "min_degree", "min_correlation")
    facts = {name: getattr(settings, name) for name in shown}
    facts |= {"threshold": result.threshold, "critical_threshold": result.critical_threshold}
    facts |= {"n_edges": n_edges, "n_hubs": n_hubs, "n_edges_lost_to_guards": result.rejected}
    facts |= {"capped": result.capped, "pruned": result.pruned}
    hubs = f"{counted(n_hubs, 'hub')} with at least {counted(settings.min_degree, 'edge')}"
    edges = counted(n_edges, "edge") if n_edges else "No edges"
    lines = [f"{edges} at |r| >= {size_text(result.threshold)}; {hubs}. {promised}"]
    # Among few variables, the critical threshold lies above the significant one and means nothing.
    meaningless = settings.automatic and result.critical_threshold > result.threshold
    if Feature.ONE_THRESHOLD in result.features and not meaningless:
        critical = size_text(result.critical_threshold)
        lines.append(f"Noise alone would flood the graph below |r| = {critical}, the critical threshold.")
    if result.capped:
        lines.append(
            f"The threshold rose to fit `max_edges={settings.max_edges}`; weaker pairs are significant too."
        )
    if k := result.graph.n_neighbors:
        lines.append(f"This is the backbone: the edges among the {k:,} most specific of either end.")
    elif result.pruned:
        lines.append("The graph was pruned after the fit, so significant edges may be left out.")
    if not n_edges and samples is not None:
        advice, facts["detectable_correlation"] = _advice(result, samples)
        lines.append(advice)
    return [say(line) for line in lines], facts


def error_control(result: Result) -> str:
    """How the edges were chosen, for a paper."""
    settings, tests = result.settings, counted(result.graph.n_tests, "test")
    if not settings.automatic:
        return f"Pairs with |r| of at least {settings.threshold:g} were kept, whether significant or not."
    if settings.control == "fdr":
        return (
            f"The false discovery rate over {tests} was held at {settings.alpha:g} "
            "(Benjamini and Hochberg, 1995)."
        )
    if settings.min_degree > 1:
        return (
            f"The chance of any false hub with at least {settings.min_degree} edges was held at "
            f"{settings.alpha:g} (Hero and Rajaratnam, 2012)."
        )
    return (
        f"The family-wise error rate over {tests} was held at {settings.alpha:g}, by the Poisson form of "
        "Bonferroni's bound (Hero and Rajaratnam, 2011)."
    )


def methods_text(result: Result, control: str) -> str:
    """A paragraph, and then the works that it cites."""
    opening = f"We screened {result.account.shape} with corrgraph {__version__} (Hero and Rajaratnam, 2011)."
    sentences = [opening, *result.account.methods, control]
    if least := result.settings.min_correlation:
        sentences.append(f"The null hypothesis was a true |correlation| of at most {least:g}.")
    cut = " after weaker ones were left out" * (result.capped or result.pruned)
    if k := result.graph.n_neighbors:
        cut = ""
        sentences.append(
            f"An edge was kept if it was among the {k:,} most specific of either end, where specificity "
            "sets a correlation against those that its ends have with all variables."
        )
    paragraph = " ".join([*sentences, f"This gave {counted(len(result.graph), 'edge')}{cut}."])
    return "\n".join([paragraph, "", *(work for key, work in REFERENCES.items() if key in paragraph)])
