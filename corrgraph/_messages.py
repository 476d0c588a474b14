"""Statements as data, and their wording for Python or for the command."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

# Words a parameter: its name alone if the value is None, and else with that value's Python text, or none.
Dialect = Callable[[str, str | None], str]
_FIELD = re.compile(r"`(\w+)(?:=([^`]*))?`|\{(\w+)\}")


def in_python(name: str, value: str | None) -> str:
    return name if value is None else f"{name}={value}"


_dialect: ContextVar[Dialect] = ContextVar("dialect", default=in_python)


@contextmanager
def speaking(dialect: Dialect) -> Iterator[None]:
    """Word all messages and errors in this dialect."""
    token = _dialect.set(dialect)
    try:
        yield
    finally:
        _dialect.reset(token)


def speaks_python() -> bool:
    return _dialect.get() is in_python


def parameter(name: str, value: str | None = None) -> str:
    """A parameter as the reader would write it."""
    return _dialect.get()(name, value)


@dataclass(frozen=True)
class Message:
    """A statement. In its template, `name=value` in backquotes is a parameter and {name} is a figure.

    Users' labels go in as figures, so that nothing in them is ever reworded.
    """

    template: str
    figures: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        def worded(match: re.Match[str]) -> str:
            name, value, figure = match.groups()
            return parameter(name, value) if name else self.figures.get(figure, match[0])

        return _FIELD.sub(worded, self.template)


def say(template: str, **figures: object) -> Message:
    return Message(template, {name: str(figure) for name, figure in figures.items()})


def refusal(template: str, **figures: object) -> ValueError:
    """The error to raise for this statement."""
    return ValueError(str(say(template, **figures)))


def size_text(size: float) -> str:
    """A correlation to three decimals, or as many more as tell it from 1."""
    return f"{size:.{min(max(math.ceil(1 - math.log10(max(1 - size, 1e-9))), 3), 9)}f}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)
