"""The parameters that the screens share, and the checks on them."""

import warnings
from dataclasses import dataclass, fields
from datetime import timedelta
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._adjust.pipeline import STEPS
from corrgraph._rules import WHOLE, WHOLE_OR_NONE, Rule, enforce, is_auto, is_between, is_whole, one_of


def duration(value: Any) -> pd.Timedelta | None:
    """The value as a positive length of time, if it is one or text such as "15min"."""
    if not isinstance(value, str | timedelta | np.timedelta64):
        return None
    if isinstance(value, str) and value.strip()[-1:].isdigit() and ":" not in value:
        return None  # pandas would take a bare number for nanoseconds
    try:
        with warnings.catch_warnings(action="ignore"):  # of spellings such as "2H"
            time = pd.Timedelta(value)
    except (ValueError, OverflowError):
        return None
    return time if time > pd.Timedelta(0) else None


SKIPPABLE = ("normalization", *(step.name for step in STEPS))


def _as_names(value: Any) -> tuple[Any, ...]:
    return tuple(value) if np.iterable(value) and not isinstance(value, str) else (value,)


def _names_steps(value: Any) -> bool:
    return all(isinstance(name, str) and name in SKIPPABLE for name in _as_names(value))


_SHARE: Rule = (lambda x: is_between(x, 0, 1) and 0 < x < 1, "above 0 and below 1")
RULES: dict[str, Rule] = {
    "alpha": _SHARE,
    "threshold": (lambda x: is_between(x, 0, 1) or is_auto(x), "'auto' or between 0 and 1"),
    "min_degree": WHOLE,
    "degree": WHOLE,
    "top_k": WHOLE,
    "n_runs": WHOLE,
    "confidence": _SHARE,
    "min_correlation": (lambda x: is_between(x, 0, 1) and x < 1, "at least 0 and below 1"),
    "keep": one_of("hubs", "representatives"),
    "control": one_of("fwer", "fdr"),
    "method": one_of("auto", "pearson", "spearman", "bicor"),
    "null": one_of("auto", "gaussian"),
    "normalize": one_of("auto", "depth", "composition", None),
    "remove_factors": (lambda x: is_whole(x, 0) or is_auto(x), "'auto' or a whole number"),
    "conditioning": one_of("auto", "all", "neighbors"),
    "ordered": one_of("auto", True, False),
    "skip": (_names_steps, f"a list of steps, of {', '.join(map(repr, SKIPPABLE))}"),
    "n_features_to_select": WHOLE_OR_NONE,
    "max_edges": (lambda x: is_between(x, 1, 1e18) and x == int(x), WHOLE[1]),
    "layer": (lambda x: x is None or isinstance(x, str), "None or the name of an AnnData layer"),
    "n_jobs": (
        lambda x: x is None or (is_whole(x, -np.inf) and x != 0),
        "None or a whole number other than 0",
    ),
    "random_state": (
        lambda x: x is None or is_whole(x, 0) or isinstance(x, np.random.RandomState | np.random.Generator),
        "None, a whole number or a NumPy generator",
    ),
    "verbose": (lambda x: isinstance(x, Integral | np.bool_) or is_auto(x), "'auto', True or False"),
    "device": (lambda x: isinstance(x, str) and x.partition(":")[0] in ("cpu", "cuda"), "'cpu' or 'cuda'"),
}


def check(rules: dict[str, Rule] = RULES, /, **values: Any) -> None:
    enforce(rules, **values)


@dataclass(frozen=True)
class Settings:
    """A screen's parameters as they were at `fit`. The defaults are the screens' own."""

    alpha: float = 0.05
    threshold: Any = "auto"
    min_degree: int = 1
    control: str = "fwer"
    min_correlation: float = 0.0
    method: str = "auto"
    null: str = "auto"
    normalize: str | None = "auto"
    remove_factors: int | str = 0
    conditioning: str = "auto"
    ordered: bool | str = "auto"
    skip: tuple[str, ...] = ()
    keep: str = "hubs"
    n_features_to_select: int | None = None
    max_edges: int = 50_000_000
    layer: str | None = None
    n_jobs: int | None = -1
    verbose: bool | str = "auto"
    device: str = "cpu"
    seed: int = 0

    @property
    def automatic(self) -> bool:
        return isinstance(self.threshold, str)

    @property
    def reports_tested(self) -> bool:
        """Whether the reported correlation is that of the adjusted scores."""
        return self.method == "auto" and self.automatic

    @property
    def plain_method(self) -> str:
        """The correlation to report where it is not that of the adjusted scores."""
        return "pearson" if self.method == "auto" else self.method

    @classmethod
    def of(cls, parameters: dict[str, Any], **own_rules: Rule) -> "Settings":
        """Check an estimator's parameters; `own_rules` cover those that only it has."""
        check(RULES | own_rules, **parameters)
        names = {field.name for field in fields(cls)}
        known = {k: v.item() if isinstance(v, np.generic) else v for k, v in parameters.items() if k in names}
        if "max_edges" in known:
            known["max_edges"] = int(known["max_edges"])
        known["skip"] = skip = tuple(map(str, _as_names(known.get("skip", ()))))
        known |= {"normalize": None} if "normalization" in skip else {}
        known |= {"remove_factors": 0} if "factors" in skip else {}
        state: Any = parameters.get("random_state")
        # None, too, is a fixed seed: two fits of the same data always agree.
        seed = int.from_bytes(state.bytes(4)) if hasattr(state, "bytes") else int(state or 0)
        return cls(**known, seed=seed)
