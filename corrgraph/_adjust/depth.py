"""Sequencing depth and closure: each sample's size factor is divided out, and then regressed out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from corrgraph._adjust.amounts import CLOSED, FEW_PARTS, Scale, closure, is_centred, recognise
from corrgraph._adjust.examination import FALSE_ALARM
from corrgraph._adjust.factor_model import outside_modules
from corrgraph._adjust.factors import induced_bounds
from corrgraph._adjust.findings import Check, Fault, Finding
from corrgraph._adjust.regression import polynomial
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._messages import refusal
from corrgraph._scores.covariates import orthonormal_basis, residualise
from corrgraph._scores.matrix import Matrix, column_strips, stored, with_stored
from corrgraph._scores.ranks import normal_scores
from corrgraph._workers import ONE_THREAD, Workers

ROUNDS = 3  # of estimating the size factors and the variables' weights in turn
EXAMINED, EXAMINED_ROWS = 2000, 400  # modules are looked for among so many variables and samples
FEWEST_COUNTED = 10  # variables; fewer cannot tell depth from their own correlation
LEAST_SPREAD = 0.15  # the least standard deviation of a library's log size factors; closure gives less
FOLLOWING = 0.8  # depth raises all variables; a factor of biology raises about as many as it lowers
FEW_ZEROS = 0.01  # with a smaller share of zeros, shares of a whole need no regression on their size factor
NEARLY_CLOSED = 0.5  # the `closure` of shares from which a few parts were left out
CEILING = 0.25  # the share of variables that reach the table's highest value on a rating scale
# The power of the mean that the variance follows is 1 for Poisson counts, up to 2 for real reads, and 0 for
# rounded measurements.
LEAST_POWER = 0.6
LEAST_DISPERSION = 0.6  # times Poisson's variance; reads have all of it, but few samples understate that
MOST_SMALL = 2  # libraries with few variables; more such runs of columns are taken for modules
EVEN = 0.7  # in a library, far columns have at least this share of the covariance of neighbours
CLEAR = 3  # a z-score
SMOOTH = 0.5  # size factors with this autocorrelation count as a time series


@dataclass(frozen=True, eq=False)
class Amounts:
    """A table with zero in the gaps, dense or sparse, and the sums that size factors need."""

    cells: Any
    gaps: Any  # a sparse matrix of ones
    workers: Workers

    @classmethod
    def of(cls, amounts: Any, workers: Workers) -> "Amounts":
        gaps = np.isnan(cells := stored(amounts))
        if not gaps.any():
            return cls(amounts, sparse.csc_array(amounts.shape), workers)
        filled = with_stored(amounts, np.where(gaps, 0, cells))
        return cls(filled, sparse.csc_array(with_stored(amounts, gaps)), workers)

    def _by_strip(self, function: Callable[[slice, Any], Floats], squared: bool) -> list[Floats]:
        def work(columns: slice, strip: Any) -> Floats:
            return function(columns, with_stored(strip, stored(strip) ** 2) if squared else strip)

        return list(self.workers.map(work, column_strips(self.cells), "Finding size factors", local=True))

    def column_sums(self, weights: Floats, squared: bool = False) -> Floats:
        """Each variable's sum of its amounts, or of their squares, with a weight for each sample."""
        return np.concatenate(self._by_strip(lambda _, strip: weights @ strip, squared))

    @cached_property
    def totals(self) -> Floats:
        return self.column_sums(np.ones(self.cells.shape[0]))

    @cached_property
    def least(self) -> float:
        """The least amount above zero."""

        def least_in(_: slice, strip: Any) -> Any:
            return np.where((cells := stored(strip)) > 0, cells, np.inf).min(initial=np.inf)

        return float(np.min(self._by_strip(least_in, squared=False)))

    def over_present(self, by_sample: Array) -> Array:
        """For each variable, the sum of these values over the samples where it has no gap."""
        return by_sample.sum() - by_sample @ self.gaps

    def sizes(self, means: Floats, weights: Array, squared: bool = False) -> Array:
        """Each sample's weighted mean of its amounts, or of their squares, over the variables' `means`."""
        factors = np.divide(weights, means, out=np.zeros(weights.shape), where=means > 0)
        totals = sum(self._by_strip(lambda columns, strip: strip @ factors[columns], squared))
        return totals / np.maximum(weights.sum(0) - self.gaps @ weights, 1e-9)


class Library(NamedTuple):
    """Variables that were sequenced together, with each sample's size factor and each variable's figures."""

    columns: Indices
    table: Amounts
    sizes: Floats
    means: Floats
    weights: Floats  # they add up to 1
    variances: Floats  # over the squared means

    @classmethod
    def fit(cls, table: Amounts, columns: Indices) -> "Library":
        """Weight the variables by precision. A plain total would follow the few most abundant ones."""
        means = table.totals / np.maximum(table.over_present(np.ones(table.cells.shape[0])), 1)
        weights = np.minimum(means, np.median(means[means > 0]))
        for _ in range(ROUNDS):
            sizes = table.sizes(means, weights := weights / weights.sum())
            exposure = np.maximum(table.over_present(sizes), 1e-300)
            means = table.totals / exposure
            inverse = np.divide(1, sizes, out=np.zeros(len(sizes)), where=sizes > 0)
            squares = table.column_sums(inverse, squared=True) / exposure / np.maximum(means, 1e-100) ** 2
            # A variable with a large weight seems precise just because it is part of the size factors.
            variances = np.where(means > 0, np.maximum(squares - 1, 1e-6), np.inf)
            variances /= 1 - np.minimum(weights, 0.9)
            weights = 1 / np.maximum(variances, np.quantile(variances[means > 0], 0.1))
        weights /= weights.sum()
        return cls(columns, table, table.sizes(means, weights), means, weights, variances)

    def beside_modules(self) -> "Library":
        """Refit the size factors without the large modules, whose shared signal they would partly remove."""
        count = min(np.count_nonzero(self.weights), EXAMINED)
        best = np.sort(np.argsort(-self.weights, kind="stable")[:count])
        rows = np.flatnonzero(self.sizes > 0)
        rows = rows[np.argsort(self.sizes[rows], kind="stable")[:: len(rows) // EXAMINED_ROWS + 1]]
        amounts, gaps = (Matrix(part, rows).take(best) for part in (self.table.cells, self.table.gaps))
        units = normal_scores(amounts / self.sizes[rows], present := gaps == 0 if gaps.any() else None)[0]
        residualise(units, present, orthonormal_basis(polynomial(np.log(self.sizes[rows]))))
        outside = outside_modules(units, self.table.workers) | ~units.any(1)
        if outside.all():
            return self
        # The other variables are in modules about as often, so they count only as far as that is rare.
        weights = self.weights * np.interp(outside.mean(), [0.8, 0.95], [0, 1])
        weights[best] = self.weights[best] * outside
        return self._replace(sizes=self.table.sizes(self.means, weights), weights=weights / weights.sum())

    def part(self, chosen: Indices) -> "Library":
        table = Amounts(self.table.cells[:, chosen], self.table.gaps[:, chosen], self.table.workers)
        return Library.fit(table, self.columns[chosen])

    def log_sizes(self, *sets: Mask) -> Floats:
        """The log size factors that each of some sets of variables gives, in the samples that all reach."""
        sizes = self.table.sizes(self.means[:, None], self.weights[:, None] * np.transpose(sets))
        return np.log(sizes[(sizes > 0).all(1)].T)

    def covariances(self, weights: Floats) -> Floats:
        """Each variable's covariance with the size factors for these weights, less its own part in them."""
        sizes = self.sizes if weights is self.weights else self.table.sizes(self.means, weights)
        sums = self.table.column_sums(centred := sizes - sizes.mean()) / np.maximum(self.means, 1e-300)
        sums -= self.table.over_present(centred)
        return sums / len(sizes) - weights / weights.sum() * np.where(self.means > 0, self.variances, 0)

    def checks(self) -> list[Check]:
        """Whether the sizes vary beyond what independent variables give, and nearly all variables follow."""
        dof, noise = len(self.sizes) - 1, self.weights**2 @ np.where(self.means > 0, self.variances, 0)
        chance, following = special.chdtri(dof, FALSE_ALARM) / dof, self.covariances(self.weights) > 0
        excess, share = self.sizes.var() / noise, float(self.weights @ following)
        return [
            Check("normalization", "variance of the size factors over chance", excess, chance),
            Check("normalization", "share of variables that follow them", share, FOLLOWING),
        ]

    def induced(self, regressed: bool) -> Floats:
        """Each variable's `induced_bounds`, since size factors are weighted sums of the variables.

        They also depend on each row's total, which is a second such sum if they are `regressed` out.
        """
        means, seen, induced = self.means, self.means > 0, np.zeros(len(self.means))
        spread = max(np.log(self.sizes[self.sizes > 0]).std(), 1e-9) if regressed else np.inf
        deviations = np.sqrt(np.log1p(self.variances[seen]))[:, None]
        in_reference = self.weights[seen, None] * deviations
        noise = np.linalg.norm(in_reference)
        in_total = np.minimum(np.sqrt(2) * means[seen, None] / means.sum() * deviations / spread, 1)
        bounds = induced_bounds(noise / deviations, in_reference / noise), induced_bounds(in_total, in_total)
        induced[seen] = np.hypot(*bounds)
        return induced


def _likeliest_border(library: Library) -> int:
    """The column at which the variables most clearly stop following the depth of the first ones."""
    weights, seen = library.weights, np.cumsum(library.means > 0)
    covariances = library.covariances(weights * (seen <= max(FEWEST_COUNTED, seen[-1] // 20)))
    before, sums = np.cumsum(weights), np.cumsum(weights * (covariances - weights @ covariances))
    possible = (seen >= FEWEST_COUNTED) & (seen <= seen[-1] - FEWEST_COUNTED)
    contrasts = sums / np.sqrt(np.abs(before * (1 - before)) + 1e-9)
    return int(np.argmax(np.where(possible, contrasts, -np.inf))) + 1


def _have_own_depths(library: Library, border: int) -> bool:
    """Whether the two sides share under half of the variance of either's log size factor.

    A module follows the depth of the other variables, so it shares all of theirs.
    """
    first = np.arange(len(library.means)) < border
    logs = library.log_sizes(first, ~first)
    if (count := logs.shape[1]) < max(0.9 * len(library.sizes), FEWEST_COUNTED):
        return False
    if (variances := (covariance := np.cov(logs)).diagonal()).min() <= LEAST_SPREAD**2:
        return False
    slopes, errors = covariance[0, 1] / variances, np.sqrt(variances[::-1] / variances / count)
    return bool(((np.abs(slopes) < 0.5) & (slopes < 1 - 2.5 * errors)).all())


def _far_covariance(library: Library, share: float) -> float:
    """How far the covariance of the first and last columns is above a share of that of neighbours, as a z.

    A depth moves far columns together as it does neighbours. A chain or a row of modules does not.
    """
    place, odd = np.cumsum(library.weights) - library.weights / 2, np.cumsum(library.means > 0) % 2 == 1
    if (logs := library.log_sizes(place < 1 / 3, place > 2 / 3, odd, ~odd)).shape[1] < FEWEST_COUNTED:
        return 0
    logs -= logs.mean(1, keepdims=True)
    products = logs[0] * logs[1] - share * logs[2] * logs[3]
    return float(products.sum() / max(np.linalg.norm(products), 1e-300))


def _split(library: Library) -> list[Library]:
    """The runs of columns that were sequenced apart, such as 16S beside ITS, each with its own depth."""
    if np.count_nonzero(library.means) < 2 * FEWEST_COUNTED:
        return [library]
    if not _have_own_depths(library, border := _likeliest_border(library)):
        return [library]
    sides = np.split(np.arange(len(library.means)), [border])
    parts = [part for side in sides for part in _split(library.part(side))]
    are_modules = sum(len(part.columns) < FEW_PARTS for part in parts) > MOST_SMALL
    have_depths = (all(part.checks()) and _far_covariance(part, EVEN) > -CLEAR for part in parts)
    return parts if not are_modules and all(have_depths) else [library]


@dataclass(frozen=True, eq=False)
class Depth:
    """A fitted normalisation, which applies to any samples of the same variables."""

    scale: Scale
    libraries: Indices  # the number of each variable's library
    means: Floats
    weights: Array
    unit: float  # the pseudocount
    regressed: bool  # whether the log size factors are to be covariates
    induced: Floats  # see `induced_bounds`

    def apply(self, values: Any, workers: Workers = ONE_THREAD) -> tuple[Any, Array]:
        """Logs of the scaled amounts, and each library's log size factors, with NaN for empty samples."""
        table = Amounts.of(amounts := self.scale.amounts(values, workers), workers)
        members = np.equal.outer(self.libraries, np.arange(self.libraries.max() + 1))
        sizes = table.sizes(self.means[:, None], self.weights[:, None] * members)
        least = np.where(sizes > 0, sizes, 1).min(0)  # for a sample that is empty in one library only
        sizes, is_empty = np.maximum(sizes, least), ~sizes.any(1, keepdims=True)
        units = self.unit * sizes

        def take_logs(columns: slice, strip: Any) -> None:
            cells, libraries = stored(strip), self.libraries[columns]
            if not sparse.issparse(strip):
                cells /= units if units.shape[1] == 1 else units[:, libraries]
            elif units.shape[1] == 1:
                cells /= units[:, 0].take(strip.indices)
            else:
                cells /= units[strip.indices, np.repeat(libraries, np.diff(strip.indptr))]
            np.log(np.add(cells, 1, out=cells), out=cells)  # without AVX-512, log1p takes thrice as long

        list(workers.map(take_logs, column_strips(amounts), "Normalising", local=True))
        self.scale.put_back(amounts, values)
        return amounts, np.where(is_empty, np.nan, np.log(sizes))


def _power(library: Library) -> float:
    """The power of its expected value that a value's variance follows, over both variables and samples."""
    table, sizes, means = library.table, library.sizes, library.means
    of_samples = table.sizes(means**2, library.weights, squared=True) - sizes**2
    of_variables = np.where(means > 0, library.variances, 0) * means**2
    scatter = np.zeros((2, 2))
    for expected, variances in ((sizes, of_samples), (means, of_variables)):
        if (seen := variances > 0).sum() > 1:
            scatter += np.cov(np.log([expected[seen], variances[seen]]))
    return float(scatter[0, 1] / max(scatter[0, 0], 1e-12))


def _are_reads(library: Library) -> bool:
    """Whether whole numbers have the marks of reads, and not those of ratings, readings or prices in cents.

    Reads have no ceiling and at least Poisson's variance. Their means span orders of magnitude, down to
    small counts, and their variances follow the means.
    """
    cells, seen = library.table.cells, library.means > 0
    means, highest = library.means[seen], cells.max(0)
    highest = highest.toarray().ravel() if sparse.issparse(highest) else highest
    if len(means) < FEWEST_COUNTED or highest.max() <= 2 or np.mean(highest == highest.max()) > CEILING:
        return False
    dispersions = (library.variances[seen] * means)[means <= np.median(means)] * library.sizes.mean()
    spanned = library.table.least <= means.max() / means.min()
    return bool(spanned and np.median(dispersions) > LEAST_DISPERSION and _power(library) > LEAST_POWER)


def _memory(columns: Floats) -> float:
    """The median column's autocorrelation at lag 1."""
    return float(1 - np.median(np.diff(columns, axis=0).var(0) / (2 * columns.var(0) + 1e-300)))


def _is_activity(library: Library) -> bool:
    """Whether the size factors are autocorrelated, and the variables still are once divided by them.

    Sales and cases are. Depth may drift too, or cells be sorted by it, but dividing by it leaves no memory.
    """
    if _memory((sizes := library.sizes)[:, None]) <= SMOOTH:
        return False
    steadiest = Matrix(library.table.cells).take(np.argsort(-library.weights, kind="stable")[:50]).T
    return _memory(steadiest[sizes > 0] / sizes[sizes > 0, None]) > SMOOTH / 2


def _libraries(whole: Library, declared: Indices | None) -> list[Library]:
    """The declared libraries, with tiny ones joined to the largest, or else those that the counts show."""
    if declared is not None:
        sizes = np.bincount(declared, whole.means > 0)
        declared = np.where(sizes[declared] < FEWEST_COUNTED, sizes.argmax(), declared)
    if declared is None or len(kinds := np.unique(declared)) == 1:
        return _split(whole)
    return [whole.part(np.flatnonzero(declared == kind)) for kind in kinds]


def examine_depth(
    values: Any, look: Array, asked: str, declared: Indices | None, workers: Workers
) -> tuple[Depth | None, list[Check], Finding | None]:
    """Decide whether to normalise the values, of which `look` is the `first_look`.

    `asked` is "auto", "depth" or "composition". `declared` numbers each variable's library, if that is known.
    """
    scale, automatic = recognise(look, dense=not sparse.issparse(values)), asked == "auto"
    # Most positive data shows in a few rows that it is no shares, which spares a pass over all of it.
    if automatic and scale and not (scale.whole or scale.inverse or closure(np.nan_to_num(look)) < 1):
        return None, [], None
    if scale is None or (scale := scale.among(values)) is None:
        if automatic or is_centred(look):
            return None, [], None
        needs = f"`normalize={asked!r}` needs counts or shares"
        raise refusal(f"{needs}, but the data has negative values or none.")
    table = Amounts.of(scale.amounts(values, workers), workers)
    if not 0 < (highest := (cells := stored(table.cells)).max(initial=0)) < 1e100:
        return None, [], None
    whole, least = Library.fit(table, np.arange(values.shape[1])), table.least
    libraries = _libraries(whole, declared) if scale.whole else [whole]
    main = max(libraries, key=lambda library: len(library.columns))
    checks, closed = main.checks(), closure(table.cells) if least < highest else np.inf
    if automatic and not (closed < CLOSED and values.shape[1] < FEW_PARTS):
        if closed > NEARLY_CLOSED and not (scale.whole and _are_reads(main)):
            return None, [], None
        if not all(checks):
            return None, checks, None
        if closed > CLOSED and _far_covariance(main, 0) < CLEAR and _far_covariance(main, EVEN) < -CLEAR:
            return None, [], None
        if closed > CLOSED and _is_activity(main):
            return None, [], Finding(Fault.ACTIVITY)
    # A size factor also sets which amounts round to zero. Without zeros or reads, dividing by it is enough.
    n_present = np.prod(values.shape) - table.gaps.nnz
    regressed = bool(scale.whole or np.count_nonzero(cells) < (1 - FEW_ZEROS) * n_present)
    scale = replace(scale, whole=scale.whole and asked != "composition")
    unit = 1.0 if scale.whole else float(least) * (1 if regressed else 1e-3)
    libraries = [library.beside_modules() for library in libraries]
    labels, means, weights, induced = np.zeros((4, values.shape[1]))
    for k, own in enumerate(libraries):
        labels[own.columns], means[own.columns] = k, own.means
        weights[own.columns], induced[own.columns] = own.weights, own.induced(regressed)
    is_depth = scale.whole or asked == "depth"
    figures = {
        "recognised": scale.name if automatic else None,
        "libraries": [len(library.columns) for library in libraries],
        "n_unscaled": int(scale.others.sum()),
        "drifts": is_depth and automatic and _memory(libraries[0].sizes[:, None]) > SMOOTH,
        "regressed": regressed,
    }
    finding = Finding(Fault.DEPTH if is_depth else Fault.COMPOSITION, figures)
    return Depth(scale, labels.astype(int), means, weights, unit, regressed, induced), checks, finding
