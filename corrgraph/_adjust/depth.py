"""Sequencing depth and closure: each sample's size factor is divided out, and then regressed out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from corrgraph._adjust.amounts import CLOSED, FEW_PARTS, Scale, first_look, is_closed, recognise
from corrgraph._adjust.examination import FALSE_ALARM
from corrgraph._adjust.factors import induced_bounds
from corrgraph._adjust.guard import Check, Finding
from corrgraph._base import Array, Floats, Indices
from corrgraph._messages import refusal
from corrgraph._scores.matrix import in_parts

ROUNDS = 3
FEW_ZEROS = 0.01
FEWEST_COUNTED = 10  # variables; fewer cannot tell depth from their own correlation
FOLLOWING = 0.8  # depth raises all variables; a factor of biology raises about as many as it lowers
CEILING = 0.25  # the share of variables that reach the table's highest value on a rating scale
DISPERSED = 1.25  # times Poisson's variance, as the median of the better measured variables
# Test scores and body measures vary by a fifth of their mean or less, and counts of reads by more.
VARIED = 0.3
MANY = 500  # variables, past which a table of whole numbers is no battery of tests
SMOOTH = 0.5  # the autocorrelation from which sizes are a series; depth has none


def _stored(values: Any) -> Array:
    """All values of an array, or those that a sparse matrix holds."""
    return values.data if sparse.issparse(values) else values


def _like(values: Any, stored: Array) -> Any:
    """Other `_stored` values in the same places."""
    if not sparse.issparse(values):
        return stored
    return sparse.csc_array((stored, values.indices, values.indptr), values.shape)


def _squares(values: Any) -> Any:
    squares = np.empty_like(stored := _stored(values))
    for part in in_parts(stored):
        np.square(stored[part], out=squares[part])
    return _like(values, squares)


@dataclass(frozen=True, eq=False)
class _Table:
    """Amounts with zero in the gaps, dense or sparse, and the sums that size factors need."""

    amounts: Any
    gaps: Any  # a sparse matrix of ones

    @classmethod
    def of(cls, amounts: Any) -> "_Table":
        gaps = np.isnan(stored := _stored(amounts))
        if not gaps.any():
            return cls(amounts, sparse.csc_array(amounts.shape))
        return cls(_like(amounts, np.where(gaps, 0, stored)), sparse.csc_array(_like(amounts, gaps)))

    def over_present(self, by_sample: Array) -> Array:
        return by_sample.sum() - by_sample @ self.gaps

    def sizes(self, means: Floats, weights: Array) -> Array:
        """Each sample's weighted mean ratio to the variables' means."""
        totals = self.amounts @ np.divide(weights, means, out=np.zeros(len(means)), where=means > 0)
        return totals / np.maximum(weights.sum() - self.gaps @ weights, 1e-9)


@dataclass(frozen=True, eq=False)
class Depth:
    """The reference by which any sample of these variables is normalised."""

    scale: Scale
    means: Floats
    weights: Array  # they add up to 1
    unit: float  # the pseudocount
    regressed: bool  # whether the log size factor is to be a covariate
    induced: Floats  # see `induced_bounds`

    def apply(self, values: Any) -> tuple[Any, Array]:
        """Logs of the scaled amounts, and the log size factors. Those are NaN for empty samples."""
        amounts = self.scale.amounts(values)
        sizes = _Table.of(amounts).sizes(self.means, self.weights)
        divisors = np.where(sizes > 0, sizes, 1) * self.unit
        if sparse.issparse(amounts):
            for part in in_parts(amounts.data):
                np.log1p(amounts.data[part] / divisors[amounts.indices[part]], out=amounts.data[part])
        else:
            np.log1p(np.divide(amounts, divisors[:, None], out=amounts), out=amounts)
        return amounts, np.log(np.where(sizes > 0, sizes, np.nan))


def depth_regressors(log_sizes: Floats) -> Array:
    """Powers of the log size factor. More samples show smaller misfits, so each tenfold adds a degree."""
    degree = int(np.clip(np.rint(np.log10(len(log_sizes))), 1, 5))
    standard = (log_sizes - log_sizes.mean()) / (log_sizes.std() or 1)
    return np.polynomial.hermite_e.hermevander(standard, degree)[:, 1:]


def _reference(table: _Table, squares: Any) -> tuple[Array, Array, Array, Array]:
    """Size factors, and each variable's mean, weight and relative variance about them.

    A row's total follows its most abundant variables. Weights by precision do not.
    """
    means = table.amounts.sum(0) / np.maximum(table.over_present(np.ones(squares.shape[0])), 1)
    weights = np.minimum(means, np.median(means[means > 0]))
    for _ in range(ROUNDS):
        sizes = table.sizes(means, weights := weights / weights.sum())
        exposure = np.maximum(table.over_present(sizes), 1e-300)
        means = table.amounts.sum(0) / exposure
        inverse = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
        variances = inverse @ squares / exposure / np.maximum(means, 1e-100) ** 2 - 1
        # A variable agrees with a reference that it is part of, and would take it over.
        variances = np.where(means > 0, np.maximum(variances, 1e-6), np.inf) / (1 - np.minimum(weights, 0.9))
        weights = 1 / np.maximum(variances, np.quantile(variances[means > 0], 0.1))
    weights /= weights.sum()
    return table.sizes(means, weights), means, weights, variances


def _follow_sizes(
    table: _Table, sizes: Array, means: Floats, weights: Array, variances: Floats
) -> list[Check]:
    """Whether the sizes vary beyond what independent variables give, and nearly all variables follow them."""
    n, seen = len(sizes), means > 0
    own = np.where(seen, weights * np.minimum(variances, 1e100), 0)  # what a variable shares with itself
    centred = sizes - sizes.mean()
    covariances = centred @ table.amounts / np.maximum(means, 1e-300) - table.over_present(centred)
    chance = special.chdtri(n - 1, FALSE_ALARM) / (n - 1)
    return [
        Check("depth", "variance of the size factors over chance", sizes.var() / (weights @ own), chance),
        Check("depth", "share of variables that follow them", weights @ (covariances / n > own), FOLLOWING),
    ]


def _vary_as_reads(table: _Table, squares: Any, counted: bool) -> bool:
    """Whether the amounts are unlike ratings, genotypes and scores, whose totals are their signal."""
    n, p = squares.shape
    counts = np.maximum(table.over_present(np.ones(n)), 1)
    means = table.amounts.sum(0) / counts
    better = means >= np.quantile(means[means > 0], 0.75)
    variances = np.maximum(squares.sum(0) / counts - means**2, 0)[better]
    varied = p > MANY or np.median(np.sqrt(variances) / means[better]) > VARIED
    if p < FEWEST_COUNTED or not varied or not counted:
        return bool(p >= FEWEST_COUNTED and varied)
    highest = table.amounts.max(0)
    highest = highest.toarray().ravel() if sparse.issparse(highest) else highest
    bounded = highest.max() <= 2 or np.mean(highest == highest.max()) > CEILING
    return not bounded and bool(np.median(variances / means[better]) > (1 if p > MANY else DISPERSED))


def _is_activity(table: _Table, sizes: Array, weights: Array, dated: bool) -> bool:
    """Whether the sizes are a series, as totals of sales or cases are. Cells may merely be sorted
    by depth."""

    def memory(columns: Indices) -> float:
        return float(1 - np.median(np.diff(columns, axis=0).var(0) / (2 * columns.var(0) + 1e-300)))

    if memory(sizes[:, None]) < SMOOTH:
        return False
    steadiest = table.amounts[:, np.argsort(-weights, kind="stable")[:50]]
    steadiest = steadiest.toarray() if sparse.issparse(steadiest) else steadiest
    return dated or memory(steadiest[sizes > 0] / sizes[sizes > 0, None]) > SMOOTH / 2


def _induced(means: Floats, weights: Array, variances: Floats, spread: float) -> Floats:
    """See `induced_bounds`. The reference is a sum of variables. So is a row's total, which is part of the
    size factors; their logs have this `spread`."""
    seen, induced = means > 0, np.zeros(len(means))
    deviations = np.sqrt(np.log1p(variances[seen]))[:, None]
    in_reference = weights[seen, None] * deviations
    noise = np.linalg.norm(in_reference)
    in_total = np.minimum(np.sqrt(2) * means[seen, None] / means.sum() * deviations / max(spread, 1e-9), 1)
    bounds = induced_bounds(noise / deviations, in_reference / noise), induced_bounds(in_total, in_total)
    induced[seen] = np.hypot(*bounds)
    return induced


def _may_be_shares(values: Any) -> bool:
    """A quick look, which spares most data a pass over all of it."""
    some = np.nan_to_num(first_look(values))
    return bool(some.sum(1).var() < 10 * CLOSED * some.var(0).sum() or _nearly_whole(some.sum(1)))


def _nearly_whole(sums: Array) -> bool:
    """Whether these are the sums of proportions or percentages of which some were left out."""
    return bool(0.8 < sums.max() < 1.001 or 80 < sums.max() < 100.1)


def examine_depth(values: Any, asked: str, dated: bool) -> tuple[Depth | None, list[Check], Finding | None]:
    """Decide whether to normalise. `asked` is "auto", "depth" or "composition"."""
    scale, automatic = recognise(values), asked == "auto"
    if automatic and scale and not (scale.whole or scale.base or _may_be_shares(values)):
        return None, [], None
    if scale is None or (scale.base is None and (_stored(values) < 0).any()):
        if automatic:
            return None, [], None
        raise refusal(
            f"`normalize={asked!r}` needs counts or shares, but the data has negative values or none."
        )
    table = _Table.of(scale.amounts(values))
    stored = _stored(table.amounts)
    if not 0 < stored.max(initial=0) < 1e100:
        return None, [], None
    squares, least = _squares(table.amounts), stored.min(where=stored > 0, initial=np.inf)
    sizes, means, weights, variances = _reference(table, squares)
    checks = _follow_sizes(table, sizes, means, weights, variances)
    closed = is_closed(table.amounts) and least < stored.max()
    if automatic:
        like_shares = closed or _nearly_whole(table.amounts.sum(1))
        like_reads = (scale.whole or like_shares) and _vary_as_reads(table, squares, scale.whole)
        if not (closed or (like_reads and not _is_activity(table, sizes, weights, dated))):
            return None, [], None
        if not (all(checks) or (closed and len(means) < FEW_PARTS)):
            return None, checks, None
    # A size factor also sets which amounts round to zero. Without zeros or reads, dividing by it is enough.
    regressed = (
        scale.whole or np.count_nonzero(stored) < (1 - FEW_ZEROS) * np.prod(squares.shape) - table.gaps.nnz
    )
    induced = _induced(means, weights, variances, np.log(sizes[sizes > 0]).std() if regressed else np.inf)
    scale = replace(scale, whole=scale.whole and asked != "composition")
    counted = scale.whole or asked == "depth"
    values_are = scale.name if automatic else "taken as counts" if counted else "taken as shares"
    sentence = (
        f"The values are {values_are}, so {'sequencing depth' if counted else 'closure'} was taken out: "
        "each sample was scaled by its size factor and logged. "
        "Correlations are relative to the typical variable; `normalize=None` turns this off."
    )
    action = "taking logs of the values over their size factors"
    action += ", given the log size factor" * bool(regressed)
    finding = Finding("depth" if counted else "composition", "depth", action, sentence)
    unit = 1.0 if scale.whole else float(least) * (1 if regressed else 1e-3)
    return Depth(scale, means, weights, unit, regressed, induced), checks, finding
