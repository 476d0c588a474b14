"""What the caller said about a file."""

import codecs
from dataclasses import dataclass

from corrgraph._messages import parameter, speaks_python


@dataclass(frozen=True)
class Options:
    """The arguments of `read_file`, which describes them."""

    variables: str = "auto"
    labels: str | None = None
    annotations: tuple[str, ...] = ()
    measurements: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    values: str | None = None
    sheet: str | None = None
    layer: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.variables not in ("auto", "rows", "columns"):
            raise ValueError(f'variables must be "auto", "rows" or "columns", not {self.variables!r}.')
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'{option("decimal")} must be "." or ",", not {self.decimal!r}.')
        if both := set(self.annotations) & set(self.measurements):
            raise ValueError(f"{min(both)!r} cannot be both an annotation and a measurement.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"{option('encoding')} must name an encoding, such as cp1251, not {self.encoding!r}."
            ) from None


def option(name: str) -> str:
    """An option as messages name it. A reading's account may be passed on, so Python's has both names."""
    if not speaks_python():
        return parameter(name)
    return f"{name}= (--{name.replace('_', '-')} on the command line)"
