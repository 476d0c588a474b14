"""Recognising counts and shares of a whole, also under the logs and roots in which they are published."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from corrgraph._base import Array, Floats, Mask
from corrgraph._scores.matrix import stored, with_stored
from corrgraph._workers import ONE_THREAD, Workers


def _exp10(values: Array) -> Array:
    return np.exp(np.log(10) * values)  # several times as quick as a power


# Each with the log that it undoes.
EXPONENTIALS: dict[Any, Any] = {np.exp: np.log, np.exp2: np.log2, _exp10: np.log10}
INVERSES = (np.square, np.sinh, *EXPONENTIALS)  # of all the curves that are recognised
PSEUDOCOUNTS = (1.0, 0.5, 0.0)
LARGEST_LOG = 50  # no count or share has a larger log in any of the bases
LOOKED_AT = 40_000  # values that are enough to show how a table was made
# Estimated counts, as from RSEM or Salmon, are whole for the genes that share no reads. Values that were
# merely rounded to one decimal are whole a tenth of the time.
WHOLE = 0.3
LATTICE = 40  # so many of the smallest values are compared with whole numbers; rounding blurs larger ones
OFF_LATTICE = 0.03  # their median distance from a whole number; for any other values it is 0.25
RUNGS = 8  # so many of the smallest distinct values must be consecutive counts under an unknown curve
ZEROS = 0.5  # cells are mostly zeros. Normalised bulk data is not, and is left alone
CLOSED = 0.05  # the `closure` under which rows count as having a constant sum
ROUNDED = 1e-3  # how much the rows' sums vary, as a share of them, when their logs were rounded
FEW_OTHERS = 0.1  # the share of a table's columns that may be something else, such as traits
FEW_PARTS = 100  # closure alone correlates p equal parts at -1 / (p - 1), which large studies see below this


@dataclass(frozen=True, eq=False)
class Scale:
    """How a table's values stand for amounts: ``inverse(value) = pseudocount + step * amount``."""

    name: str
    whole: bool  # whether the amounts are counts
    inverse: Callable[[Array], Array] | None = None
    pseudocount: float = 0.0
    step: float = 1.0
    span: tuple[float, float] = (-np.inf, np.inf)  # a column with values outside it holds no amounts
    by_row: bool = False  # each row was divided by its depth, so that its least value is one read
    # Set where a pseudocount was added and each row was then divided by something, as in centred log ratios.
    row_pseudocount: float | None = None
    others: Mask = field(default_factory=lambda: np.zeros(0, bool))  # the columns that hold no amounts

    @classmethod
    def of(cls, name: str, whole: bool, exponential: Any = None, pseudocount: float = 0.0) -> "Scale":
        """Amounts as they are or, given one of `EXPONENTIALS`, the logs of amounts plus a pseudocount."""
        if exponential is None:
            return cls(name, whole, span=(0, np.inf))
        if not pseudocount:
            return cls(name, whole, exponential)
        lowest = EXPONENTIALS[exponential](0.98 * pseudocount)
        return cls(name, whole, exponential, pseudocount, span=(lowest, LARGEST_LOG))

    def inverted(self, values: Array) -> Array:
        """A float64 copy with the curve undone."""
        if self.inverse is None:
            return np.array(values, float)
        with np.errstate(over="ignore"):  # in columns that hold no amounts
            amounts = self.inverse(np.asarray(values, float))
        amounts -= self.pseudocount
        return np.divide(amounts, self.step, out=amounts)

    def _set_others(self, amounts: Any, source: Any) -> None:
        if self.others.any():
            repeats = np.diff(amounts.indptr) if sparse.issparse(amounts) else 1
            np.copyto(stored(amounts), source, where=np.repeat(self.others, repeats))

    def put_back(self, amounts: Any, values: Any) -> None:
        """Give the columns that hold no amounts their values again, in place."""
        self._set_others(amounts, stored(values))

    def _fill(self, amounts: Floats, values: Array) -> None:
        if self.inverse is None:
            amounts[:] = values
            return
        is_exact = self.whole and not self.by_row and self.row_pseudocount is None
        inverted = self.inverted(values)
        np.maximum(inverted.round(out=inverted) if is_exact else inverted, 0, out=amounts)

    def amounts(self, values: Any, workers: Workers = ONE_THREAD) -> Any:
        """A float64 copy, with zeros in the columns that hold no amounts. A CSC matrix stays one."""
        if self.row_pseudocount is not None and sparse.issparse(values):
            values = values.toarray()
        cells = np.empty_like(stored(values), float)
        turned = np.transpose if cells.flags.f_contiguous else np.asarray  # so that each piece lies together
        workers.by_rows(self._fill, turned(cells), turned(stored(values)), label="Normalising")
        self._set_others(amounts := with_stored(values, cells), 0)
        if self.row_pseudocount is not None:
            reads = amounts / _read_sizes(amounts)[1][:, None] - self.row_pseudocount
            return np.where(reads < 0.9, 0, reads.round())  # a zero may have been replaced by part of a read
        if self.by_row and sparse.issparse(amounts):
            least = np.full(values.shape[0], np.inf)
            np.minimum.at(least, amounts.indices[amounts.data > 0], amounts.data[amounts.data > 0])
            amounts.data /= least[amounts.indices]
        elif self.by_row:
            amounts /= np.where(amounts > 0, amounts, np.inf).min(1, keepdims=True)
        return amounts

    def among(self, values: Any) -> "Scale | None":
        """This scale, with the columns that it cannot explain marked. None if those are many."""
        odd = (stored(values) < self.span[0]) | (stored(values) > self.span[1])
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


def first_look(values: Any) -> Array:
    """A few rows from all over the table, but none that is empty."""
    n, p = values.shape
    rows = np.linspace(0, n - 1, min(max(LOOKED_AT // p, 6), n)).astype(int)
    some = np.asarray(values[rows].toarray() if sparse.issparse(values) else values[rows], float)
    filled = (np.fmax.reduce(some, axis=1) > 0) | (np.fmin.reduce(some, axis=1) < 0)
    return some if filled.all() else some[filled]


def _some_columns(look: Array) -> Array:
    return look[:, :: -(-look.shape[1] // LOOKED_AT)]


def largest_size(look: Array) -> float:
    """The largest absolute value, gaps aside."""
    return float(max(np.nanmax(look), -np.nanmin(look)))


def is_centred(look: Array) -> bool:
    """Whether each row of a `first_look` has had the mean of its values taken away."""
    if min(look.shape) <= 2 or np.isinf(largest := largest_size(look)):
        return False
    for row in look:
        row = row[~np.isnan(row)] / largest  # so that no sum overflows
        if not abs(row.sum()) < 0.01 * np.sqrt(look.shape[1]) * np.median(np.abs(_some_columns(row[None]))):
            return False
    return True


def _on_lattice(amounts: Array) -> bool:
    """Whether the smallest amounts above 1 are whole numbers."""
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


def _divided_by_row(look: Array) -> Iterator[Scale]:
    """Counts and a pseudocount, over a number for each row. All of a row's zeros have its least value."""
    least = np.nanmin(look, axis=1)
    if np.mean((look == least[:, None]).sum(1) > 1) < 0.5 or len(np.unique(least)) <= len(least) / 2:
        return
    # Whole powers of 2 or 10 would pass for counts.
    can_be_logs = largest_size(look) < LARGEST_LOG and np.nan_to_num(look % 1).any()
    for inverse in [None] * bool(least.min() > 0) + [*EXPONENTIALS] * bool(can_be_logs):
        name = "log ratios of counts" if inverse else "shares of counts with a pseudocount"
        scale = Scale(name, True, inverse)
        second, read = _read_sizes(amounts := scale.inverted(look))
        if not np.isfinite(read).all() or np.ptp(np.log(read)) < 10 * ROUNDED:  # mere rounding
            continue
        pseudocount = float(np.median(second / read) - 1)
        rows = amounts / read[:, None] - pseudocount
        if -0.01 < pseudocount < 2 and np.mean([_on_lattice(row[row > 2.5]) for row in rows[:LATTICE]]) > 0.5:
            yield replace(scale, row_pseudocount=pseudocount)


def _curved(seen: Array, dense: bool) -> Iterator[Scale]:
    """Counts under any usual curve and pseudocount. Its inverse makes even steps of the smallest values."""
    smallest = np.unique(seen[:LOOKED_AT])[:RUNGS]
    if len(smallest) < RUNGS or np.abs(seen).max() > 1e4 or (smallest[0] and not dense):
        return
    inverses = INVERSES if seen.max() < LARGEST_LOG else INVERSES[:1]
    for inverse in inverses if np.ptp(np.diff(smallest)) > 0.1 * np.diff(smallest).max() else ():
        steps = np.diff(amounts := inverse(smallest))
        if np.ptp(steps) < OFF_LATTICE * steps.mean():
            yield Scale("transformed counts", True, inverse, amounts[0], steps.mean())


def _are_shares_of_few_parts(scale: Scale, look: Array) -> bool:
    """Whether the rows have one sum, and a few parts dominate it. In log CPM, none do."""
    sums, squares = [], []
    for row in look:
        np.fmax(shares := scale.inverted(row), 0, out=shares)
        sums.append(shares.sum())
        squares.append(shares @ shares)
        if np.ptp(sums) > np.sqrt(2 * len(look)) * ROUNDED * max(sums):
            return False  # the other rows cannot make up for it
    return bool(np.std(sums) < ROUNDED * np.mean(sums) and np.mean(squares) > np.mean(sums) ** 2 / FEW_PARTS)


def _without_others(some: Array, odd: Array) -> Array:
    """The columns that have no odd value, unless many have one."""
    columns = odd.any(0)
    return some[:, ~columns] if 0 < columns.mean() <= FEW_OTHERS else some


def _scales(look: Array, dense: bool) -> Iterator[Scale]:
    """The scales that fit these rows, the likeliest first."""
    yield from _divided_by_row(look) if dense else ()
    some = _some_columns(look := _without_others(look, look < 0))
    seen = some[np.isfinite(some)]
    whole = (nonzero := seen[seen != 0]) == nonzero.round()
    if not len(nonzero):
        return
    if (low := seen.min()) >= 0 and whole.mean() > WHOLE:
        yield Scale.of("counts", True)
    logs = _without_others(some, some > LARGEST_LOG)
    logs = logs[np.isfinite(logs) & (logs != 0)][:LOOKED_AT]
    # Whole powers of 2 or 10 would pass for counts.
    can_be_logs = len(logs) and np.abs(logs).max() < LARGEST_LOG and not whole.all()
    # A sparse matrix's zeros stay zeros only with a pseudocount of 1.
    pseudocounts = PSEUDOCOUNTS if dense else PSEUDOCOUNTS[:1]
    for exponential, pseudocount in product(EXPONENTIALS if can_be_logs else (), pseudocounts):
        scale = Scale.of("logs of counts", True, exponential, pseudocount)
        if low > scale.span[0] and _on_lattice(scale.inverted(logs)):
            yield scale
    yield from _curved(seen, dense)
    exponentials = [*EXPONENTIALS] if can_be_logs and largest_size(look) < LARGEST_LOG else []
    for inverse in [None, *exponentials] if low == 0 and np.mean(seen == 0) > ZEROS else ():
        name = "log-normalised counts" if inverse else "normalised counts"
        if _on_lattice((scale := replace(Scale.of(name, True, inverse, 1.0), by_row=True)).amounts(look)):
            yield scale
    floor = low + 1e-5  # under any other pseudocount than 1, all zeros have this value but for rounding
    has_floor = low != 0 and np.sum(seen <= floor) > max(len(seen) / 100, 2)
    for inverse in exponentials if len(look) > 2 and (dense or low >= 0) else ():
        pseudocount = float(inverse(floor) if has_floor else low >= 0)
        scale = Scale.of("logs of shares of a whole", False, inverse, pseudocount)
        if _are_shares_of_few_parts(scale, look):
            yield scale
    roots = Scale("roots of shares of a whole", False, np.square, span=(0, np.inf))  # Hellinger's
    if low >= 0 and len(look) > 2 and largest_size(look) <= 10 and _are_shares_of_few_parts(roots, look):
        yield roots
    if low >= 0:
        yield Scale.of("shares of a whole", False)


def recognise(look: Array, dense: bool = True) -> Scale | None:
    """The likeliest scale on which the rows of a `first_look` are amounts. None where they cannot be."""
    if not len(look) or np.isinf(largest_size(look)):
        return None
    return next(_scales(look, dense), None)
