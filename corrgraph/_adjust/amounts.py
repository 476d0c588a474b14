"""Recognising counts and shares of a whole, also under their usual logs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from corrgraph._base import Array

BASES, PSEUDOCOUNTS = (np.e, 2.0, 10.0), (1.0, 0.5, 0.0)
LARGEST_LOG = 50  # no count or share has a larger log in any of the bases
# Estimated counts, as from RSEM or Salmon, are whole for the genes that share no reads. Values that were
# merely rounded to one decimal are whole a tenth of the time.
WHOLE = 0.3
LATTICE = 40  # the smallest distinct values that are compared with whole numbers; rounding blurs larger ones
OFF_LATTICE = 0.03  # their median distance from one; for any other values it is 0.25
ZEROS = 0.5  # cells are mostly zeros. Normalised bulk data is not, and is left alone
# The variance of the rows' sums over the sum of the columns' variances: 1 for independent columns.
CLOSED = 0.05
ROUNDED = 1e-3  # of the sum of a row that was logged
FEW_PARTS = 100  # closure alone correlates p equal parts at -1 / (p - 1), which large studies see below this


@dataclass(frozen=True)
class Scale:
    """How a table's values stand for amounts."""

    whole: bool  # whether the amounts are counts
    base: float | None = None
    pseudocount: float = 0.0
    by_row: bool = False  # each row was divided by its depth, so that its least value is one read

    @property
    def name(self) -> str:
        if self.by_row:
            return "log-normalised counts" if self.base else "normalised counts"
        return "logs of " * bool(self.base) + ("counts" if self.whole else "shares of a whole")

    def _unlogged(self, values: Array) -> Array:
        if self.base is None:
            return np.array(values, float)
        amounts = np.exp(np.log(self.base) * values.astype(float)) - self.pseudocount
        return np.maximum(amounts.round(), 0) if self.whole and not self.by_row else np.maximum(amounts, 0)

    def amounts(self, values: Any) -> Any:
        """A float64 copy. A CSC matrix stays one."""
        if not sparse.issparse(values):
            amounts = self._unlogged(values)
            return amounts / _least_positive(amounts)[:, None] if self.by_row else amounts
        data = self._unlogged(values.data)
        if self.by_row:
            least = np.full(values.shape[0], np.inf)
            np.minimum.at(least, values.indices[data > 0], data[data > 0])
            data /= least[values.indices]
        return sparse.csc_array((data, values.indices, values.indptr), values.shape)


def _least_positive(amounts: Array) -> Array:
    return np.where(amounts > 0, amounts, np.inf).min(1)


def first_look(values: Any) -> Array:
    """A few rows from all over the table, but none that is empty."""
    n, p = values.shape
    rows = np.linspace(0, n - 1, min(max(40_000 // p, 6), n)).astype(int)
    some = values[rows].toarray() if sparse.issparse(values) else values[rows]
    return np.array(some[np.nan_to_num(some).any(1)], float)


def _on_lattice(amounts: Array) -> bool:
    smallest = np.unique(amounts[amounts > 1.1].round(2))[:LATTICE]
    return len(smallest) >= 4 and bool(np.median(np.abs(smallest - smallest.round())) < OFF_LATTICE)


def is_closed(amounts: Any) -> bool:
    """Whether the rows add up to the same, or nearly so. `amounts` has no gaps."""
    n, sums = amounts.shape[0], amounts.sum(1)
    squares = (amounts.data if sparse.issparse(amounts) else amounts.ravel("K")).astype(float, copy=False)
    variances = squares @ squares / n - ((amounts.sum(0) / n) ** 2).sum()
    return amounts.shape[1] > 2 and bool(sums[sums != 0].var() < CLOSED * variances if sums.any() else True)


def _scales(some: Array, dense: bool) -> Iterator[Scale]:
    seen = some[np.isfinite(some)]
    low, nonzero, can_be_logs = seen.min(), seen[seen != 0], np.abs(seen).max() < LARGEST_LOG
    whole, distinct = nonzero == nonzero.round(), np.unique(nonzero[:40_000])
    can_be_logs &= not whole.all()  # whole powers of 2 or 10 would pass for counts
    if low >= 0 and whole.mean() > WHOLE:
        yield Scale(whole=True)
    # A sparse matrix's zeros stay zeros only with a pseudocount of 1.
    for base, pseudocount in product(BASES * bool(can_be_logs), PSEUDOCOUNTS if dense else PSEUDOCOUNTS[:1]):
        if base**low > pseudocount - 0.01 and _on_lattice(np.exp(np.log(base) * distinct) - pseudocount):
            yield Scale(True, base, pseudocount)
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
