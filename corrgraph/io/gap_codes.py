"""Find the runs of nines, such as -999 or 9999.9, that stand for a gap."""

import re

import numpy as np

# Data loggers write -6999 and -7999. A plain 99 or 99.9 is too often a true percentage.
_NINES = re.compile(r"-[67]?99+(\.9+)?|999+(\.9+)?")


def _codes(values: np.ndarray) -> list[float]:
    """The runs of nines that are some variable's lowest or highest value, the largest first."""
    ends = np.unique([np.fmin.reduce(values), np.fmax.reduce(values)])
    ends = ends[np.isfinite(ends) & (np.abs(ends) >= 99)]
    ends = ends[np.floor(np.abs(ends)) % 100 == 99]
    return sorted(
        (end for end in ends if _NINES.fullmatch(str(end).removesuffix(".0"))), key=abs, reverse=True
    )


def _is_gap(values: np.ndarray, code: float) -> bool:
    """Whether `code` lies far beyond the rest: of the table, or of nearly every variable that holds it."""
    is_code = values == code
    repeats = is_code.sum(axis=0)
    others = np.fmax.reduce(
        np.where(is_code, np.nan, values / code), initial=0
    )  # the nearest, as a share of it
    # A return of -99.99% is not far below one of -60%, but it does not come twice.
    if code < 0 and others.max() < (0.9 if repeats.sum() > 1 else 0.1):
        return True
    # Zeros do not count as values, or a rare species that was seen 999 times would lose them.
    has_scale = (others > 0) | (code < 0)
    return repeats[(repeats > 2) & (others < 0.5) & has_scale].sum() > 0.9 * repeats.sum()


def without_gap_codes(values: np.ndarray, notes: list[str]) -> np.ndarray:
    """The values, samples by variables, with gaps for such codes."""
    while (code := next((code for code in _codes(values) if _is_gap(values, code)), None)) is not None:
        values = np.where(values == code, np.nan, values)
        notes.append(f"Took {code:g}, which is far beyond the other values, as a code for a gap.")
    return values
