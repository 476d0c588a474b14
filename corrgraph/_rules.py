"""Rules for arguments, and the one wording of a broken rule."""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from corrgraph._messages import parameter

Rule = tuple[Callable[[Any], Any], str]  # whether a value holds, and what completes "must be ..."


def one_of(*options: Any) -> Rule:
    def holds(value: Any) -> bool:
        value = value.item() if isinstance(value, np.generic) else value
        return any(type(value) is type(option) and value == option for option in options)

    return holds, ", ".join(map(repr, options[:-1])) + f" or {options[-1]!r}"


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def is_whole(value: Any, least: float = 1) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and low <= float(value) <= high


WHOLE: Rule = (is_whole, "a whole number, at least 1")
WHOLE_OR_NONE: Rule = (lambda x: x is None or is_whole(x), f"None or {WHOLE[1]}")


def enforce(rules: Mapping[str, Rule], /, **values: Any) -> None:
    """Raise a ValueError that names the first value that breaks its rule. A rule may test a whole array."""
    for name, value in values.items():
        holds, wording = rules[name]
        if not np.all(held := holds(value)):
            shown = repr(value) if isinstance(held, bool) else f"{np.extract(~held, value)[0]:g}"
            raise ValueError(f"{parameter(name)} must be {wording}; got {shown}.")


def check_counts(**counts: int) -> None:
    enforce(dict.fromkeys(counts, WHOLE), **counts)


def check_optional_counts(**counts: int | None) -> None:
    enforce(dict.fromkeys(counts, WHOLE_OR_NONE), **counts)
