"""What the caller said about a file, and what is noted while it is read."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from corrgraph._messages import parameter, speaks_python

ASKED = "you said so"


@dataclass
class Options:
    """The arguments of `read_file`, which describes them. Each reading takes its own."""

    variables: str = "auto"
    labels: str | None = None
    annotations: Sequence[str] = ()
    measurements: Sequence[str] = ()
    missing: Sequence[str] = ()
    values: str | None = None
    sheet: str | None = None
    layer: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: str | None = None
    doubtful: str = "ask"
    # These three are for the command.
    why_variables: str = ASKED  # the account's reason for `variables`
    excerpt: bool = False  # only the two ends of a large table are read
    is_brief: bool = False  # the account leaves out what `Reading.set_aside` says
    # These two are filled in by the reading.
    notes: list[str] = field(default_factory=list, init=False)
    n_unread: int = field(default=0, init=False)  # rows between the ends of an excerpt

    def __post_init__(self) -> None:
        for name in ("annotations", "measurements", "missing"):  # one name, or a list of them
            setattr(self, name, tuple(map(str, np.atleast_1d(np.array(getattr(self, name), object)))))
        if self.variables not in ("auto", "rows", "columns"):
            raise ValueError(f'variables must be "auto", "rows" or "columns", not {self.variables!r}.')
        if self.doubtful not in ("ask", "keep", "drop"):
            raise ValueError(f'doubtful must be "ask", "keep" or "drop", not {self.doubtful!r}.')
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'{option("decimal")} must be "." or ",", not {self.decimal!r}.')
        if both := set(self.annotations) & set(self.measurements):
            raise ValueError(f"{min(both)!r} cannot be both an annotation and a measurement.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            wanted = f"{option('encoding')} must name an encoding, such as cp1251"
            raise ValueError(f"{wanted}, not {self.encoding!r}.") from None

    def note(self, sentence: str) -> None:
        """Add to the account."""
        self.notes.append(sentence)


def option(name: str) -> str:
    """An option as messages name it. A reading's account may be passed on, so Python's has both names."""
    if not speaks_python():
        return parameter(name)
    return f"{name}= (--{name.replace('_', '-')} on the command line)"
