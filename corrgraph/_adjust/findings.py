"""What the guards record: the tests that they made, and the faults that they found.

These are figures alone. `corrgraph._text.findings` has the words.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Fault(StrEnum):
    """Something about the data that a user should know. Saved screens hold these values."""

    UNSORTED_DATES = "dates"
    IDLE_ROWS = "idle rows"
    DEPTH = "depth"
    COMPOSITION = "composition"
    NOT_NORMALISED = "not normalised"
    ACTIVITY = "activity"
    CENTRED_ROWS = "centred rows"
    QUANTILES = "quantile-normalised"
    FLOOR = "imputed floor"
    SORTED = "sorted"
    TIES = "ties"
    SPLIT_TIES = "split ties"
    MULTIPLICATIVE = "logarithm"
    LOG_ODDS = "log odds"
    RECORDINGS = "recordings"
    CURVES = "curves"
    DETECTION_LIMITS = "detection limits"
    GLITCHES = "glitches"
    TREND = "trend"
    TIME_COURSE = "time course"
    CYCLES = "cycles"
    SEASON = "season"
    LEVEL_SHIFTS = "level shifts"
    FILTERED = "filtered"
    TRANSIENTS = "transients"
    SERIAL = "serial"
    PARTLY_SERIAL = "partly serial"
    RHYTHMS = "rhythms"
    FACTORS = "factors"
    NO_FACTORS = "no factors"
    RARE_KINDS = "rare kinds"
    SHAPE = "shape"
    GROUPS = "groups"
    REPLICATES = "repeats"
    RELATED_SAMPLES = "related samples"
    EMPTY_DIRECTIONS = "empty directions"
    TOO_MANY_TO_RELATE = "related samples unexamined"
    NOISY_SAMPLES = "row scale"
    UNEVEN_VARIANCE = "uneven variance"
    VOLATILITY = "volatility"
    CARRIED_FORWARD = "carried forward"
    POPULATION = "population"
    FEW_GROUPS = "few groups"
    FAR_TAIL = "far tail"


@dataclass(frozen=True)
class Finding:
    """A fault that was found, with the figures that describe it and its remedy."""

    fault: Fault
    figures: Mapping[str, Any] = field(default_factory=dict)
    # Examples, each one sample or a few that are alike: as positions, until the fit gives them their labels.
    samples: tuple[tuple[int | str, ...], ...] = ()
    step: str = ""  # the step that found it, if any
    subject: str = ""  # where it was found, if not in the variables of X: "responses" or "cosines"


@dataclass(frozen=True)
class Check:
    """One test of one assumption. It finds a fault where the statistic is above the limit."""

    guard: str  # the step that made it
    test: str
    statistic: float
    limit: float
    subject: str = ""  # as in `Finding`

    def __bool__(self) -> bool:
        return bool(self.statistic > self.limit)
