"""What a screen without edges could have found."""

import numpy as np

from corrgraph import theory
from corrgraph._base import MIN_SAMPLES
from corrgraph._messages import say, size_text
from corrgraph._result.result import Result


def like_variables(n_tests: float) -> float:
    """The number of variables that have this many pairs."""
    return float(1 + np.sqrt(1 + 8 * n_tests)) / 2


def detectable_correlation(result: Result) -> float:
    """The true correlation that a typical pair needs, to be found four times in five."""
    if result.facts.effective is None:
        return 1
    n, least = max(result.facts.effective[0], MIN_SAMPLES), result.settings.min_correlation
    p = like_variables(result.graph.n_tests)
    beyond = float(theory.detectable_correlation(n, p, result.settings.alpha))
    return (beyond + least) / (1 + beyond * least)


def power_advice(result: Result, samples: str) -> str:
    """What these `samples` could have found, and what more of them would."""
    settings, least = result.settings, result.settings.min_correlation
    fdr_helps = not result.parts and settings.control != "fdr"
    remedies = say("Fewer variables" + " or `control='fdr'`" * fdr_helps)
    if result.facts.effective is None:
        text = f"{samples} are too few for a typical pair to be significant, however strong."
        return f"{text} {remedies} may help."
    (n, share), detectable = result.facts.effective, detectable_correlation(result)
    share = share if share < 0.95 else 1
    counting = f", which count as {n:,.0f} for a typical pair," * (share < 1)
    text = f"{samples}{counting} detect a true correlation of {size_text(detectable)} four times in five."
    weaker = next((r for r in (0.7, 0.5, 0.3, 0.1) if r < detectable - 0.05), float(f"{detectable / 2:.1g}"))
    if weaker > least + 1e-4:
        p = like_variables(result.graph.n_tests)
        needed = theory.required_samples((weaker - least) / (1 - weaker * least), p, settings.alpha) / share
        text += f" Detecting {weaker:g} would take {needed:,.0f} samples."
    return f"{text} {remedies} would also help."
