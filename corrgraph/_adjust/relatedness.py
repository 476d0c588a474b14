"""Samples that resemble each other: replicates, relatives, pools, neighbours in space or time.

Many variables show which samples are alike. Common factors make all samples somewhat alike, so only pairs
that stay alike given all other samples count. Those are whitened by their covariance, as far as that is safe.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, ndimage, sparse, special
from scipy.sparse import csgraph

from corrgraph._adjust.adjustment import Guard, Scores
from corrgraph._adjust.examination import MOST_COMPARED_SAMPLES, Z_LIMIT, Examination, Ranks, by_content
from corrgraph._adjust.factor_model import JUDGED, factor_model, outside_modules
from corrgraph._adjust.filtering import allow_for_misfit
from corrgraph._adjust.findings import Fault
from corrgraph._base import Array, Floats, Indices
from corrgraph._scores.covariates import residualise, with_constant
from corrgraph._scores.groups import band_profile
from corrgraph._scores.ranks import TIED
from corrgraph._scores.units import smaller_gram, standardise, unit_rows

FEWEST_VARIABLES = 20  # for partial correlations of samples; with fewer, only copies are looked for
# A pair's likeness is its z-score over the limit that chance sets. In public expression matrices, most
# samples' closest partners stay under 1.2, and only known replicates reach 2.5. In replicated compendia,
# nine in ten replicates reach 1.5.
LOOSE, REPLICATED, CERTAIN = 0.75, 1.5, 2.5
CLOSEST = 0.6  # a link needs this share of the likeness of either sample's closest partner
PREVALENT = 1.2  # related samples are common if the median sample's closest partner has this likeness
# Copies are so many times nearer than other samples, in squared distance. Among 100 variables, chance gives
# under 2.
COPIED, FEWEST_FOR_COPIES = 5, 100
MOST_PARTNERS = 24  # that are kept for each sample
LEAST_NEW = 0.01  # the share of a sample's variance that is taken to be its own, whatever predicts it
ROUNDS = 3
STEP = "related samples"
INTERPOLATED = 0.3  # the share of the rows that must lie on a line with their neighbours
ROWS = 300  # of the matrix of similarities, that a thread holds at a time
LONG = 1000  # samples; with more, comparing all takes longer than the scan of a narrow table
EMPTY = 0.08  # a direction with less variance is dropped; traced to the benchmark's pools and series
SIBLINGS = 0.5  # samples that differ in this share of their variance, as siblings do, count in full
NAMED = 3  # sets of samples that the summary names


@dataclass(frozen=True, eq=False)
class Kinship:
    """Which pairs of samples are related."""

    likeness: sparse.csr_array  # of each pair that is at least loosely alike
    copies: sparse.csr_array  # the pairs that are nearly the same
    bar: float  # the likeness that makes a link
    weights: Floats  # of the sampled variables. Tied ones count for less, and those of modules for nothing
    loadings: Floats  # of the sampled variables on their common factors, as an orthonormal basis

    @cached_property
    def links(self) -> sparse.csr_array:
        pairs, best = self.likeness.tocoo(), self.likeness.max(1).toarray().ravel()
        # Replicates are each other's closest partners. Only the loosest bar lets in their other relatives.
        share = np.interp(self.bar, [LOOSE, REPLICATED], [0, CLOSEST])
        linked = pairs.data > np.maximum(self.bar, share * np.maximum(best[pairs.row], best[pairs.col]))
        ends = pairs.row[linked], pairs.col[linked]
        return sparse.csr_array((linked[linked], ends), shape=pairs.shape) + self.copies

    @property
    def prevalence(self) -> float:
        """The likeness of the median sample to its closest partner."""
        return float(np.median(self.likeness.max(1).toarray()))

    def without_factors(self, units: Floats) -> Floats:
        """Remove the common factors across variables, which leaves the samples' own covariance as it is."""
        return units - self.loadings @ (self.loadings.T @ units)

    def distant_copies(self) -> "Kinship":
        """Keep only the copies that are far apart in time. In a series, near rows are alike anyway."""
        copies = sparse.csr_array(sparse.triu(self.copies, MOST_PARTNERS))
        return replace(self, bar=np.inf, copies=copies + copies.T)

    def copies_in(self, units: Floats) -> "Kinship | None":
        """Keep only the copies that share most of their variance in these scores, if there are any."""
        samples, (first, second) = unit_rows(units.T), self.copies.nonzero()
        alike = np.vecdot(samples[first], samples[second]) > 0.5
        copies = sparse.csr_array((alike[alike], (first[alike], second[alike])), self.copies.shape)
        return replace(self, copies=copies) if alike.any() else None

    @cached_property
    def sets(self) -> Indices:
        """A number for each sample, shared by those that a chain of links joins, and rising with the rows."""
        return csgraph.connected_components(self.links, directed=False)[1]

    @property
    def are_replicates(self) -> bool:
        """Whether the related samples form small, separate sets."""
        sizes = np.bincount(self.sets)
        return bool(sizes.max() <= MOST_PARTNERS and len(sizes) > 3)


def _loudest_first(units: Floats) -> Indices:
    """The samples by falling variance. For `_whitener`, a pool should follow the samples that it averages."""
    return np.argsort(-np.square(units).sum(0).round(9), kind="stable")


def _whitener(samples: Array, links: sparse.csr_array, n: int) -> Array:
    """Vecchia's approximation: each sample is regressed on the earlier ones within two links of it.

    The result is triangular, and its rows give what is new in each sample. There are `n` samples in all.
    """
    gram = (samples @ samples.T).astype(float) + 1 / n  # the offset undoes the centring
    near, rows = links + links @ links, np.zeros(gram.shape)
    for i in range(len(gram)):
        earlier = near.indices[near.indptr[i] : near.indptr[i + 1]]
        earlier = np.arange(i) if len(gram) <= MOST_PARTNERS else earlier[earlier < i]
        earlier = earlier[np.argsort(-np.abs(gram[i, earlier]), kind="stable")[:MOST_PARTNERS]]
        ridged = gram[np.ix_(earlier, earlier)] + LEAST_NEW * np.eye(len(earlier))
        weights = np.linalg.solve(ridged, gram[earlier, i])
        rows[i, earlier], rows[i, i] = -weights, 1
        rows[i] /= np.sqrt(max(gram[i, i] - gram[i, earlier] @ weights, LEAST_NEW))
    return rows


def _for_samples(exam: Examination, compare: Callable[[Indices], tuple], rows: Indices) -> Iterator[Array]:
    """Compare these samples with all others, some at a time, and stack the results."""
    found = exam.workers.each(compare, np.array_split(rows, -(-len(rows) // ROWS)), "Comparing samples")
    return map(np.vstack, zip(*found, strict=True))


def _partners(exam: Examination, units: Floats) -> sparse.csr_array:
    """Each sample's likeness to its closest partners, from their partial correlation given all others."""
    samples, (count, n) = unit_rows(units.T.astype(np.float32, order="C")), units.shape
    variances, axes = linalg.eigh(smaller_gram(samples, exam.workers), driver="evd")  # NumPy's uses float64
    axes, variances = axes[:, variances > 1e-4], variances[variances > 1e-4]
    if count <= n:
        axes = exam.workers.by_rows(lambda some: some @ axes, samples) / np.sqrt(variances)
    # The ridge inverse is the identity less this. What was projected out is no evidence either way.
    explained = axes * np.sqrt(variances / (variances + np.median(variances)))
    known = with_constant(exam.covariates).astype(np.float32)
    explained = np.hstack([explained - known @ (known.T @ explained), known])
    explained /= np.sqrt(np.maximum(1 - (explained**2).sum(1, keepdims=True), 0.01))
    known /= np.sqrt(np.maximum(1 - (known**2).sum(1, keepdims=True), 0.01))
    most = min(MOST_PARTNERS, n - 1)

    def closest(rows: Indices) -> tuple[Indices, Floats, Floats]:
        partial = explained[rows] @ explained.T - known[rows] @ known.T
        partial[np.arange(len(rows)), rows] = -2
        partners = np.argpartition(partial, -most, axis=1)[:, -most:].copy()
        return partners, np.take_along_axis(partial, partners, 1), partial[rows % (n // 300 + 1) == 0]

    partners, sizes, others = _for_samples(exam, closest, np.arange(n))
    low, middle, high = np.quantile(others[others > -2], special.ndtr([-0.5, 0, 0.5]))
    likeness = (sizes - middle) / max(high - low, 1e-6) / -special.ndtri(0.1 / n**2)
    return _matrix(partners, likeness * (likeness > LOOSE))


def _matrix(partners: Indices, values: Array) -> sparse.csr_array:
    """A symmetric matrix of samples by samples, from each sample's values for its partners."""
    rows, shape = np.nonzero(values), (len(partners), len(partners))
    matrix = sparse.csr_array((values[rows], (rows[0], partners[rows])), shape=shape)
    return matrix.maximum(matrix.T)


def _whitened(units: Floats, kinship: Kinship) -> Floats:
    """Each sample's residual from the earlier samples that are at least loosely like it."""
    order, weighted = _loudest_first(units), units * kinship.weights[:, None]
    rest = kinship.without_factors(weighted)[:, order]
    samples = unit_rows(rest.T.astype(np.float32, order="C"))
    rows = _whitener(samples, (kinship.likeness > 0)[order][:, order], len(order))
    rows = rows[rows.diagonal() ** -2 > 10 * LEAST_NEW]  # the others hold only rounding
    return units[:, order] / np.maximum(np.linalg.norm(rest, axis=0), 1e-30) @ sparse.csr_array(rows).T


def with_loose_links(exam: Examination, ranks: Ranks, kinship: Kinship) -> Kinship:
    """Count looser links too, to the extent that they and a few factors explain all of the data.

    Where much else is left, as in a compendium of related conditions, loose links are biology.
    """
    if not exam.check("likeness of the median sample", kinship.prevalence, 1, STEP):
        return kinship
    units = exam.with_noise_in_gaps(ranks.units, ranks.present)
    for _ in range(ROUNDS):  # modules and factors show more clearly once the samples are whitened
        weights = ranks.weights * outside_modules(whitened := _whitened(units, kinship))
        model = factor_model(whitened * weights[:, None])
        kinship = replace(kinship, weights=weights, loadings=model.loadings)
    lowering = model.plainness * np.interp(kinship.prevalence, [1, PREVALENT], [0, 1])
    return replace(kinship, bar=kinship.bar + lowering * (LOOSE - kinship.bar))


def _nearest(exam: Examination, units: Floats, rows: Indices) -> tuple[Indices, Floats]:
    """The nearest samples to some, in order, and their squared distances.

    Quiet samples are stretched to the usual length, so that they do not count as near.
    """
    lengths = np.maximum(np.linalg.norm(units, axis=0), 1e-30)
    samples = (units / np.minimum(lengths, np.median(lengths))).T.astype(np.float32)
    squares, most = (samples**2).sum(1), min(MOST_PARTNERS, len(samples) // 3)

    def nearest(piece: Indices) -> tuple[Indices, Floats]:
        distances = squares[piece, None] + squares - 2 * samples[piece] @ samples.T
        distances[np.arange(len(piece)), piece] = np.inf
        near = np.argpartition(distances, most, axis=1)[:, :most]
        near = np.take_along_axis(near, np.take_along_axis(distances, near, 1).argsort(1), 1)
        return near, np.maximum(np.take_along_axis(distances, near, 1), 1e-6)

    near, distances = _for_samples(exam, nearest, rows)
    return near, distances


def _gaps(exam: Examination, distances: Floats, n_variables: int) -> Array:
    """Which of each sample's nearest neighbours are set apart from the rest by a jump in distance.

    In a smooth cloud of dimension d, the k nearest all lie within a share s of the distance to the next with
    a chance of s ** (k * d). The farther neighbours show the dimension (Levina and Bickel's estimate).
    """
    steps, n = np.diff(np.log(distances), axis=1) / 2, len(distances)
    counts = np.arange(1, steps.shape[1] + 1)
    dimension = min(1 / max((steps * counts)[:, len(counts) // 2 :].mean(), 1e-6), n_variables)
    surprises, limit = dimension * counts * steps, np.log(1000 * n * len(counts))  # -log p
    clear = (surprises > limit) & (steps > np.log(COPIED / 2) / 2)
    linked = np.pad(np.cumsum(clear[:, ::-1], axis=1)[:, ::-1] > 0, ((0, 0), (0, 1)))
    # A design with k + 1 replicates of most samples shows after the k-th nearest, however noisy each is.
    z = (np.median(surprises, axis=0) - np.log(2)) * np.sqrt(n / (counts + 1))
    if exam.check("gap around the median sample (z)", z[k := int(z.argmax())], Z_LIMIT, STEP):
        linked |= distances < np.sqrt(np.median(distances[:, k : k + 2], axis=0).prod())
    exam.check("clearest gap around one sample (-log p)", surprises.max(where=clear, initial=0), limit, STEP)
    return linked


def _copies(exam: Examination, units: Floats) -> sparse.csr_array:
    """Links between samples that are far nearer to each other than to the rest.

    `_partners` misses them where the variables are few, or the copies many.
    """
    n, wide = exam.n, len(units) >= FEWEST_FOR_COPIES
    # In a long, narrow table, copies matter only if they are common, and then a few rows show them.
    if not wide and n > LONG:
        _, distances = _nearest(exam, units, by_content(units)[:: n // 250])
        if not _gaps(exam, distances, len(units)).any():
            return sparse.csr_array((n, n), dtype=bool)
    near, distances = _nearest(exam, units, np.arange(n))
    if not wide:
        return _matrix(near, _gaps(exam, distances, len(units)))
    usual = np.median(distances[:, 0])
    exam.check("usual distance to the nearest sample over the least", usual / distances.min(), COPIED, STEP)
    return _matrix(near, distances < usual / COPIED)


def find_kinship(exam: Examination, ranks: Ranks) -> Kinship | None:
    """The samples that are replicates or copies, or None where the data cannot show them."""
    if STEP in exam.request.skip or exam.n < 8:
        return None
    if exam.n > MOST_COMPARED_SAMPLES:
        exam.report(Fault.TOO_MANY_TO_RELATE, most=MOST_COMPARED_SAMPLES)
        return None
    weights = ranks.weights * outside_modules(ranks.units, exam.workers)
    units = exam.with_noise_in_gaps(ranks.units, ranks.present) * weights[:, None]
    nothing = sparse.csr_array((exam.n, exam.n), dtype=bool)
    smooth = ranks.weights > (1 - TIED) ** 2  # tied variables make samples the same by chance
    can_show_copies = smooth.sum() >= max(np.count_nonzero(ranks.weights) / 2, 3) and exam.n >= 12
    likeness, copies = exam.at_once(
        lambda: _partners(exam, units) if (weights**2).sum() >= FEWEST_VARIABLES else nothing,
        lambda: _copies(exam, units[weights > 0]) if can_show_copies else nothing,
    )
    kinship = Kinship(likeness, copies, CERTAIN, weights, units[:, :0])
    # The more samples have a close partner, the less it takes to believe in the next.
    bar = float(np.interp(kinship.prevalence, [1, REPLICATED], [CERTAIN, REPLICATED]))
    exam.check("likeness of the closest pair", float(likeness.max()), bar, STEP)
    return replace(kinship, bar=bar)


def are_interpolated(exam: Examination) -> bool:
    """Whether many rows lie on a line with their neighbours. No single filter would suit all rows then."""
    bends = np.square(np.diff(exam.scores.units[:JUDGED], 2)).sum(0)
    straight = np.mean(bends < LEAST_NEW**2 * ndimage.maximum_filter1d(bends, MOST_PARTNERS))
    return len(exam.scores.units) >= FEWEST_VARIABLES and bool(straight > INTERPOLATED)


@dataclass(frozen=True, eq=False)
class Relatedness(Guard):
    """Scales the related samples along the axes of their covariance.

    The profile allows for the dependence that is left, and for variables that do not share the pattern.
    """

    related: Indices  # the samples that have a relative; each other sample is an axis by itself
    axes: Array | sparse.csr_array  # orthonormal, over the related samples
    gains: Floats  # along each direction: the axes take the places of the related samples
    bands: Indices  # of directions with about the same variance
    removed: Floats
    dof_used: float

    def scale(self, units: Floats, factors: Array) -> None:
        """Multiply the rows' coordinates along each direction by a factor, in place."""
        coordinates = units.take(self.related, axis=1) @ self.axes * factors[..., self.related]
        units *= factors
        units[:, self.related] = coordinates @ self.axes.T

    def apply(self, scores: Scores) -> None:
        self.scale(scores.units, self.gains)
        standardise(scores.units, scores.present)
        residualise(scores.units, scores.present, self.removed)

    def profile(self, units: Floats) -> Array:
        coordinates, kept = units.copy(), self.gains > 0
        coordinates[:, self.related] = units.take(self.related, axis=1) @ self.axes
        bands = np.unique(self.bands[kept], return_inverse=True)[1]
        return band_profile(np.square(coordinates if kept.all() else coordinates[:, kept]), bands)


def _whiten_relatives(exam: Examination, kinship: Kinship) -> None:
    units = exam.with_noise_in_gaps(exam.scores.units, exam.scores.present) * kinship.weights[:, None]
    labels, sizes = kinship.sets, np.bincount(kinship.sets)
    order = _loudest_first(units)
    related = order[np.argsort(labels[order], kind="stable")]
    related = related[sizes[labels[related]] > 1]
    gains, bands, axes = np.ones(exam.n), np.zeros(exam.n, int), []
    for members in np.split(related, np.flatnonzero(np.diff(labels[related])) + 1):
        is_chain = len(members) > min(MOST_PARTNERS, exam.n / 3)
        samples = (kinship.without_factors(units[:, members]) if is_chain else units[:, members]).T
        samples = samples / max(np.sqrt((samples**2).sum(1).mean()), 1e-30)
        rows = _whitener(samples, kinship.links[members][:, members], exam.n)
        root = linalg.solve_triangular(rows, np.eye(len(rows)), lower=True)
        variances, own_axes = np.linalg.eigh(root @ root.T / np.mean((root**2).sum(1)))
        if is_chain:  # the axes of the model serve, but the data knows their variances better
            variances = ((own_axes.T @ samples) ** 2).sum(1) + own_axes.sum(0) ** 2 / exam.n
        variances = np.maximum(variances, 1e-6)
        if is_chain:  # whiten, but drop the directions that interpolating and pooling leave next to empty
            gains[members] = (variances > EMPTY) / np.sqrt(variances)
        else:  # the mean counts as one sample; the closer the members, the more their differences are noise
            gains[members] = np.minimum(variances / SIBLINGS, 1) / np.sqrt(np.maximum(variances, 1))
        bands[members] = np.rint(np.log2(variances)).clip(-3, 2)
        axes.append(own_axes)
    whole = sparse.csr_array(sparse.block_diag(axes, "csr"))
    stored = whole if whole.nnz < len(related) ** 2 / 20 else whole.toarray()
    exam.add(Relatedness(related, stored, gains, bands, exam.removed, dof_used=int((gains == 0).sum())))
    if kinship.are_replicates:
        examples = [np.flatnonzero(labels == label)[:2] for label in np.flatnonzero(sizes > 1)[:NAMED]]
        exam.report(Fault.REPLICATES, examples, count=len(related))
    else:
        exam.report(Fault.RELATED_SAMPLES, count=len(related))


def examine_relatedness(exam: Examination) -> None:
    if exam.structure.kinship is not None:
        _whiten_relatives(exam, exam.structure.kinship)
    allow_for_misfit(exam)
