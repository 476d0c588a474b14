"""A chart as data, and the colours of all figures. The report draws it as SVG, and `plot` by matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

# From Okabe and Ito's and Paul Tol's colour-blind safe sets, the most distinct first.
BLUE, ORANGE, GREEN, RED, PINK, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#332288", "#999933", "#882255", "#ddcc77")
INK, GREY, PALE = "#222222", "#8c8c8c", "#cfcfcf"
POSITIVE, NEGATIVE, NEUTRAL = "#b8603f", "#2166ac", "#6f7885"  # edges in the report
STATUS_COLORS = {"persistent": GREY, "gained": RED, "lost": BLUE, "changed": GREEN}


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    log: bool = False
    ticks: Sequence[tuple[float, str]] | None = None  # by default, round numbers

    @property
    def ends(self) -> list[float]:
        return [self.low, self.high]


@dataclass(frozen=True, eq=False)
class Curve:
    x: ArrayLike
    y: ArrayLike
    color: str
    name: str = ""  # for the key
    look: Literal["line", "dashes", "dots"] = "line"


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: Axis
    y: Axis
    curves: Sequence[Curve]
    note: str = ""  # a few words that must stay with the figure
    caption: str = ""  # how to read it, for the report
    size: tuple[int, int] = (420, 290)  # pixels
    shades: Sequence[tuple[float, float, float]] = ()  # unit squares: x, y, opacity
