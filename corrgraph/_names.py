"""Repeated names."""

from collections import Counter
from collections.abc import Iterable


def told_apart(names: Iterable[str]) -> list[str]:
    """The names, with .1, .2 and so on after each repeat."""
    result = list(names)
    taken, repeats = set(result), Counter[str]()
    for position, name in enumerate(result):
        if repeats[name]:
            while (renamed := f"{name}.{repeats[name]}") in taken:
                repeats[name] += 1
            taken.add(renamed)
            result[position] = renamed
        repeats[name] += 1
    return result
