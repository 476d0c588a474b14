"""Recognising counts and shares of a whole, also under their usual logs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse, special

from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.matrix import stored, with_stored

BASES, PSEUDOCOUNTS = (np.e, 2.0, 10.0), (1.0, 0.5, 0.0)
LARGEST_LOG = 50  # no count or share has a larger log in any of the bases
# Estimated counts, as from RSEM or Salmon, are whole for the genes that share no reads. Values that were
# merely rounded to one decimal are whole a tenth of the time.
WHOLE = 0.3
LATTICE = 40  # the smallest distinct values that are compared with whole numbers; rounding blurs larger ones
OFF_LATTICE = 0.03  # their median distance from one; for any other values it is 0.25
INVERSES = (np.square, np.sinh, np.exp, np.exp2, special.exp10)
RUNGS = 8  # of the smallest distinct values, which must be consecutive counts
ZEROS = 0.5  # cells are mostly zeros. Normalised bulk data is not, and is left alone
# The variance of the rows' sums over the sum of the columns' variances: 1 for independent columns.
CLOSED = 0.05
ROUNDED = 1e-3  # of the sum of a row that was logged
FEW_OTHERS = 0.1  # the share of a table's columns that may be something else, such as traits
FEW_PARTS = 100  # closure alone correlates p equal parts at -1 / (p - 1), which large studies see below this


@dataclass(frozen=True, eq=False)
class Scale:
    """How a table's values stand for amounts."""

    whole: bool  # whether the amounts are counts
    base: float | None = None
    pseudocount: float = 0.0
    by_row: bool = False  # each row was divided by its depth, so that its least value is one read
    # Each row was divided by something after this was added to its counts, as in centred log ratios.
    row_pseudocount: float | None = None
    # The inverse of any other curve, such as a root. It gives the pseudocount plus a step for each read.
    inverse: Callable[[Array], Array] | None = None
    step: float = 1.0
    others: Mask = field(default_factory=lambda: np.zeros(0, bool))  # the columns that are no amounts

    @property
    def name(self) -> str:
        if self.row_pseudocount is not None:
            return "log ratios of counts" if self.base else "shares of counts with a pseudocount"
        if self.inverse:
            return "transformed counts"
        if self.by_row:
            return "log-normalised counts" if self.base else "normalised counts"
        return "logs of " * bool(self.base) + ("counts" if self.whole else "shares of a whole")

    def _unlogged(self, values: Array) -> Array:
        if self.inverse:
            return np.maximum((self.inverse(values.astype(float)) - self.pseudocount) / self.step, 0).round()
        if self.base is None:
            return np.array(values, float)
        with np.errstate(over="ignore"):  # in other columns
            amounts = np.exp(np.log(self.base) * values.astype(float)) - self.pseudocount
        exact = self.whole and not self.by_row and self.row_pseudocount is None
        return np.maximum(amounts.round() if exact else amounts, 0)

    def _set_others(self, amounts: Any, source: Any) -> None:
        if self.others.any():
            cells = (
                np.repeat(self.others, np.diff(amounts.indptr)) if sparse.issparse(amounts) else self.others
            )
            np.copyto(stored(amounts), source, where=cells)

    def put_back(self, amounts: Any, values: Any) -> None:
        """Give the columns that are no amounts their values again, in place."""
        self._set_others(amounts, stored(values))

    def amounts(self, values: Any) -> Any:
        """A float64 copy, with zeros in the other columns. A CSC matrix stays one."""
        if self.row_pseudocount is not None and sparse.issparse(values):
            values = values.toarray()
        self._set_others(amounts := with_stored(values, self._unlogged(stored(values))), 0)
        if self.row_pseudocount is not None:
            reads = amounts / _read_sizes(amounts)[1][:, None] - self.row_pseudocount
            return np.where(reads < 0.9, 0, reads.round())  # a zero may have been replaced by part of a read
        if self.by_row and sparse.issparse(amounts):
            least = np.full(values.shape[0], np.inf)
            np.minimum.at(least, amounts.indices[amounts.data > 0], amounts.data[amounts.data > 0])
            amounts.data /= least[amounts.indices]
        elif self.by_row:
            amounts /= _least_positive(amounts)[:, None]
        return amounts

    def among(self, values: Any) -> "Scale | None":
        """This scale, knowing the columns that it cannot explain. None if those are many."""
        if self.inverse or self.row_pseudocount is not None or (self.base and not self.pseudocount):
            return self
        cells, least = stored(values), np.log(self.pseudocount - 0.01) / np.log(self.base) if self.base else 0
        odd = (cells < least) | (cells > LARGEST_LOG) if self.base else cells < 0
        others = np.asarray(with_stored(values, odd).sum(0) > 0) if odd.any() else self.others
        return replace(self, others=others) if others.sum() <= FEW_OTHERS * values.shape[1] else None


def _read_sizes(amounts: Array) -> tuple[Floats, Floats]:
    """Each row's second least value, and the least step between its small values: that of one read."""
    ordered = np.sort(np.where(amounts > 0, amounts, np.nan), axis=1)
    steps = np.diff(ordered, axis=1)
    is_step = steps > 1e-5 * ordered[:, 1:]
    count = np.cumsum(is_step, axis=1)
    second = ordered[np.arange(len(ordered)), is_step.argmax(1) + 1]
    steps = np.where(is_step & (count > 1) & (count <= LATTICE), steps, np.inf)
    single = steps <= 1.5 * steps.min(1, keepdims=True)  # their mean is less blurred by rounding
    return second, steps.mean(1, where=single)


def _least_positive(amounts: Array) -> Array:
    return np.where(amounts > 0, amounts, np.inf).min(1)


def first_look(values: Any) -> Array:
    """A few rows from all over the table, but none that is empty."""
    n, p = values.shape
    rows = np.linspace(0, n - 1, min(max(40_000 // p, 6), n)).astype(int)
    some = values[rows].toarray() if sparse.issparse(values) else values[rows]
    return np.array(some[np.nan_to_num(some).any(1)], float)


def is_centred(values: Any) -> bool:
    """Whether each row has had the mean of its values taken away."""
    if not isinstance(values, np.ndarray) or values.shape[1] <= 2:
        return False
    if len(some := first_look(values)) <= 2 or np.isinf(some).any():
        return False
    some /= np.nanmax(np.abs(some))  # so that no sum overflows
    tolerance = 0.01 * np.sqrt(some.shape[1]) * np.nanmedian(np.abs(some), axis=1)
    return bool((np.abs(np.nansum(some, axis=1)) < tolerance).all())


def _on_lattice(amounts: Array) -> bool:
    distinct, counts = np.unique(amounts[amounts > 1.1].round(2), return_counts=True)
    # A trait among the counts seldom repeats a value. Large values are whole for lack of digits.
    repeated = distinct[(counts > 1) & (distinct < 10 * LATTICE)]
    smallest = (repeated if len(repeated) >= LATTICE / 4 else distinct)[:LATTICE]
    return len(smallest) >= 4 and bool(np.median(np.abs(smallest - smallest.round())) < OFF_LATTICE)


def closure(amounts: Any) -> float:
    """The variance of the rows' sums over that of independent columns. `amounts` has no gaps."""
    n, sums = amounts.shape[0], amounts.sum(1)
    cells = stored(amounts).ravel("K").astype(float, copy=False)
    variances = cells @ cells / n - ((amounts.sum(0) / n) ** 2).sum()
    return float(sums[sums != 0].var() / variances) if amounts.shape[1] > 2 and variances > 0 else np.inf


def _divided_by_row(some: Array) -> Iterator[Scale]:
    """Counts and a pseudocount, over a number for each row. All of a row's zeros have its least value."""
    least = np.nanmin(some, axis=1)
    if np.mean((some == least[:, None]).sum(1) > 1) < 0.5 or len(np.unique(least)) <= len(least) / 2:
        return
    # Whole powers of 2 or 10 would pass for counts.
    can_be_logs = np.nanmax(np.abs(some)) < LARGEST_LOG and np.nan_to_num(some % 1).any()
    for base in (None,) * bool(least.min() > 0) + BASES * bool(can_be_logs):
        amounts = Scale(False, base).amounts(some)
        second, read = _read_sizes(amounts)
        if not np.isfinite(read).all() or np.ptp(np.log(read)) < 10 * ROUNDED:  # mere rounding
            continue
        pseudocount = float(np.median(second / read) - 1)
        rows = amounts / read[:, None] - pseudocount
        if -0.01 < pseudocount < 2 and np.mean([_on_lattice(row[row > 2.5]) for row in rows[:LATTICE]]) > 0.5:
            yield Scale(True, base, row_pseudocount=pseudocount)


def _curved(seen: Array, dense: bool) -> Iterator[Scale]:
    """Counts under any usual curve and pseudocount. Its inverse makes even steps of the smallest values."""
    smallest = np.unique(seen[:40_000])[:RUNGS]
    if len(smallest) < RUNGS or np.abs(seen).max() > 1e4 or (smallest[0] and not dense):
        return
    inverses = INVERSES if seen.max() < LARGEST_LOG else INVERSES[:1]
    for inverse in inverses if np.ptp(np.diff(smallest)) > 0.1 * np.diff(smallest).max() else ():
        steps = np.diff(amounts := inverse(smallest))
        if np.ptp(steps) < OFF_LATTICE * steps.mean():
            yield Scale(True, None, amounts[0], inverse=inverse, step=steps.mean())


def _without_others(some: Array, odd: Array) -> Array:
    columns = odd.any(0)
    return some[:, ~columns] if columns.mean() <= FEW_OTHERS else some


def _scales(everything: Array, dense: bool) -> Iterator[Scale]:
    yield from _divided_by_row(everything) if dense else ()
    some = _without_others(everything, everything < 0)
    seen = some[np.isfinite(some)]
    whole = (nonzero := seen[seen != 0]) == nonzero.round()
    if not len(nonzero):
        return
    if seen.min() >= 0 and whole.mean() > WHOLE:
        yield Scale(whole=True)
    logs = _without_others(some, some > LARGEST_LOG)
    low, logs = seen.min(), logs[np.isfinite(logs) & (logs != 0)][:40_000]
    # Whole powers of 2 or 10 would pass for counts.
    can_be_logs = len(logs) and np.abs(logs).max() < LARGEST_LOG and not whole.all()
    # A sparse matrix's zeros stay zeros only with a pseudocount of 1.
    for base, pseudocount in product(BASES * bool(can_be_logs), PSEUDOCOUNTS if dense else PSEUDOCOUNTS[:1]):
        if base**low > pseudocount - 0.01 and _on_lattice(np.exp(np.log(base) * logs) - pseudocount):
            yield Scale(True, base, pseudocount)
    yield from _curved(seen, dense)
    can_be_logs = can_be_logs and seen.max() < LARGEST_LOG
    for own in (None, *BASES * bool(can_be_logs)) if low == 0 and np.mean(seen == 0) > ZEROS else ():
        if _on_lattice((scale := Scale(True, own, 1.0, by_row=True)).amounts(some)):
            yield scale
    for base in BASES if can_be_logs and len(some) > 2 and (dense or low >= 0) else ():
        scale = Scale(False, base, float(low >= 0))
        shares = np.nan_to_num(scale.amounts(some))
        closed = (sums := shares.sum(1)).std() < ROUNDED * sums.mean()
        # Where no part dominates, as in log CPM, closure is slight and the table is normalised already.
        if closed and (shares**2).sum(1).mean() > sums.mean() ** 2 / FEW_PARTS:
            yield scale
    if low >= 0:
        yield Scale(whole=False)


def recognise(values: Any) -> Scale | None:
    """The likeliest scale on which these are amounts, or None where they cannot be."""
    some = first_look(values)
    if not np.isfinite(some).any() or np.isinf(some).any():
        return None
    return next(_scales(some, dense=not sparse.issparse(values)), None)
