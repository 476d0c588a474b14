"""Samples that resemble each other in any pattern: replicates, relatives, pools, neighbours in space or time.

Many variables show which samples are alike. Common factors make all samples somewhat alike, so only pairs
that stay alike given all other samples count. Their covariance is Vecchia's approximation.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse, special
from scipy.sparse import csgraph

from corrgraph._adjust.examination import MOST_COMPARED_SAMPLES, Examination, by_content
from corrgraph._adjust.guard import Check, Finding, Guard, Scores
from corrgraph._base import Array, Floats, Indices, Mask
from corrgraph._scores.covariates import residualise
from corrgraph._scores.groups import band_profile
from corrgraph._scores.units import standardise

FEWEST_VARIABLES = 20  # with fewer, unrelated samples coincide by chance
# Multiples of the limit that chance sets. In public expression matrices, the median sample's closest partner
# reaches 1.2 times the limit, and only pairs that are known to be replicates or close kin reach 2.5.
PERVASIVE, REPEATED = 1.4, 2.5
# Copies are so many times nearer than neighbours usually are. Among 100 variables, chance gives under 2.
COPIED, FEWEST_FOR_COPIES = 5, 100
MOST_PARTNERS = 24
LEAST_NEW = 0.01  # the share of a sample's variance that is taken to be its own, whatever predicts it
EMPTY, LEAST_WHITENED = 0.05, 0.15  # variances of a direction; traced to the benchmark's pools and series
ROWS = 1000  # of the similarities, held at a time
NAMED = 3  # sets of samples that the summary names


@dataclass(frozen=True, eq=False)
class Relatedness(Guard):
    """Whitens the related samples, but not the directions that hold little variance: between replicates,
    those hold only noise. The profile allows for the rest, and for variables that do not share the pattern.
    """

    related: Indices  # the other samples are directions of their own
    axes: Array | sparse.csr_array  # orthonormal, over the related samples
    variances: Floats  # along each direction: the axes take the places of the related samples
    least: float  # smaller variances are whitened as if they were this
    removed: Floats

    @property
    def _filled(self) -> Array:
        """The directions that are kept. Interpolating and pooling leave others next to empty."""
        return self.variances > (EMPTY if self.least < 1 else 0)

    @property
    def dof_used(self) -> float:
        return int((~self._filled).sum())

    def scale(self, units: Floats, factors: Array) -> None:
        """Multiply the rows' coordinates along each direction by a factor, in place."""
        coordinates = units.take(self.related, axis=1) @ self.axes * factors[..., self.related]
        units *= factors
        units[:, self.related] = coordinates @ self.axes.T

    def apply(self, scores: Scores) -> None:
        self.scale(scores.units, self._filled / np.sqrt(np.maximum(self.variances, self.least)))
        standardise(scores.units, scores.present)
        if self.removed.shape[1]:
            residualise(scores.units, scores.present, self.removed)

    def profile(self, units: Floats, present: Mask | None) -> Array:
        power, filled = units**2, self._filled
        power[:, self.related] = (units.take(self.related, axis=1) @ self.axes) ** 2
        octaves = np.rint(np.log2(self.variances[filled]) * (1 if self.least < 1 else 2)).clip(-8, 8)
        bands = np.unique(octaves, return_inverse=True)[1]
        return band_profile(power if filled.all() else power[:, filled], bands)


@dataclass(frozen=True, eq=False)
class Kinship:
    """The samples as unit vectors over the variables, and which pairs of them are related."""

    samples: Array
    links: sparse.csr_array
    pervasive: bool


def _partners(samples: Array, removed: Floats) -> tuple[Array, Array]:
    """Each sample's closest partners, by partial correlation given all others, and their robust z-scores."""
    n, count = samples.shape
    variances, axes = np.linalg.eigh(samples.T @ samples if count < n else samples @ samples.T)
    axes, variances = axes[:, variances > 1e-4], variances[variances > 1e-4]
    axes = samples @ axes / np.sqrt(variances) if count < n else axes
    # The ridge inverse is the identity less this. What was projected out is no evidence either way.
    explained = axes * np.sqrt(variances / (variances + np.median(variances)))
    known = np.column_stack([np.full(n, n**-0.5), removed]).astype(np.float32)
    explained = np.hstack([explained - known @ (known.T @ explained), known])
    explained /= np.sqrt(np.maximum(1 - (explained**2).sum(1, keepdims=True), 0.01))
    known /= np.sqrt(np.maximum(1 - (known**2).sum(1, keepdims=True), 0.01))
    most = min(MOST_PARTNERS, n - 1)
    partners, sizes, usual = np.empty((n, most), int), np.empty((n, most)), []
    for rows in np.array_split(np.arange(n), -(-n // ROWS)):
        partial = explained[rows] @ explained.T - known[rows] @ known.T
        partial[np.arange(len(rows)), rows] = -2
        partners[rows] = np.argpartition(partial, -most, axis=1)[:, -most:]
        sizes[rows] = np.take_along_axis(partial, partners[rows], 1)
        usual.append(partial[:: n // 300 + 1].ravel())
    others = np.concatenate(usual)
    low, middle, high = np.quantile(others[others > -2], special.ndtr([-0.5, 0, 0.5]))
    return partners, (sizes - middle) / max(high - low, 1e-6)


def _distances(samples: Array, lengths: Array, rows: Indices) -> Array:
    """Half the squared distances from some of the samples to all others, at their usual length or more.

    So neither quiet samples count as near, nor those that lie far out on the same factor.
    """
    distances = np.maximum(1 - samples[rows] @ samples.T, 1e-6)
    distances *= np.maximum(np.outer(lengths[rows], lengths), 1)
    distances[np.arange(len(rows)), rows] = 2
    return distances


def _copies(samples: Array, lengths: Array, spent: Mask) -> tuple[sparse.csr_array, Check]:
    """Links between samples that are far nearer to each other than neighbours usually are.

    Given the other copies of a sample, no two of them are very alike, so `_partners` misses them.
    """
    n, samples, lengths = len(samples), samples * ~spent[:, None], lengths / np.median(lengths)
    pieces = np.array_split(np.arange(n), -(-n // ROWS))
    least = np.concatenate([_distances(samples, lengths, rows).min(1) for rows in pieces])
    usual, links = np.median(least), sparse.lil_array((n, n), dtype=bool)
    for row in np.flatnonzero(least < usual / COPIED):
        distances = _distances(samples, lengths, np.array([row]))[0]
        nearest = np.argsort(distances, kind="stable")[:MOST_PARTNERS]
        links[row, nearest[distances[nearest] < usual / COPIED]] = True
    test = "the usual squared distance to the nearest sample, over the least"
    return links.tocsr(), Check("related samples", test, usual / least.min(), COPIED)


def find_kinship(exam: Examination) -> Kinship | None:
    """The related samples, or None where there are none or the data cannot show them."""
    scores, n = exam.scores, exam.n
    # Two samples that share a rare value are not related.
    weights = (1 - scores.tie_loss[scores.units.any(1)]) ** 2
    if (weights**2).sum() < FEWEST_VARIABLES or n < 8:
        return None
    if n > MOST_COMPARED_SAMPLES:
        sentence = (
            f"With over {MOST_COMPARED_SAMPLES:,} samples, related ones were not looked for. `groups=` "
            "names replicates."
        )
        exam.findings.append(
            Finding("related samples unexamined", "related samples", "none", sentence, transforms=False)
        )
        return None
    samples = np.ascontiguousarray((exam.filled() * weights[:, None]).T, np.float32)
    lengths = np.maximum(np.linalg.norm(samples, axis=1), 1e-30)
    samples /= lengths[:, None]
    partners, z = _partners(samples, exam.removed)
    z[exam.spent[:, None] | exam.spent[partners]] = 0
    limit, best = -special.ndtri(0.1 / n**2), z.max(1)
    pervasive = Check(
        "related samples", "the median sample's closest partner (z)", np.median(best), PERVASIVE * limit
    )
    checks = [pervasive, Check("related samples", "the closest pair (z)", best.max(), REPEATED * limit)]
    linked = z > (limit * 0.75 if pervasive else REPEATED * limit)
    links = sparse.csr_array((linked[linked], (np.nonzero(linked)[0], partners[linked])), shape=(n, n))
    # Few variables, or tied ones, make samples the same by chance.
    if not pervasive and len(scores.smooth()) >= max(len(weights) / 2, FEWEST_FOR_COPIES):
        copies, check = _copies(samples, lengths, exam.spent)
        links, checks = links + copies, [*checks, check]
    if not exam.any_of(*checks):
        return None
    return Kinship(samples, links + links.T, bool(pervasive))


def _covariance(samples: Array, links: sparse.csr_array, offset: float) -> Array:
    """Vecchia's approximation: each sample is regressed on the earlier ones within two links of it."""
    gram = (samples @ samples.T).astype(float) + offset
    near, whitener = links + links @ links, np.zeros(gram.shape)
    for i in range(len(gram)):
        earlier = near.indices[near.indptr[i] : near.indptr[i + 1]]
        earlier = earlier[earlier < i]
        earlier = earlier[np.argsort(-np.abs(gram[i, earlier]), kind="stable")[:MOST_PARTNERS]]
        weights = np.linalg.solve(
            gram[np.ix_(earlier, earlier)] + LEAST_NEW * np.eye(len(earlier)), gram[earlier, i]
        )
        whitener[i, earlier], whitener[i, i] = -weights, 1
        whitener[i] /= np.sqrt(max(gram[i, i] - gram[i, earlier] @ weights, LEAST_NEW))
    root = linalg.solve_triangular(whitener, np.eye(len(gram)), lower=True)
    return root @ root.T


def _finding(labels: Array, repeats: bool) -> Finding:
    sizes = np.bincount(labels)
    count, action = int(sizes[sizes > 1].sum()), "down-weighting related samples"
    if not repeats:
        sentence = (
            f"{count:,} samples resemble a few others each, as interpolated rows, overlapping pools, "
            "relatives or neighbours in space do. They count for fewer."
        )
        return Finding("related samples", "related samples", action, sentence)
    sets = [np.flatnonzero(labels == label)[:2] for label in np.flatnonzero(sizes > 1)[:NAMED]]
    sentence = (
        f"{count:,} samples are far more like one or a few others than like the rest, such as {{samples}}. "
        "They count for fewer. If they are replicates, `groups=` says so."
    )
    return Finding("repeats", "related samples", action, sentence, np.array(sets))


def adjust_for_kinship(exam: Examination, kinship: Kinship) -> Array | None:
    """Add the guard. Return group labels if the related samples form small, separate sets."""
    n, labels = exam.n, csgraph.connected_components(kinship.links, directed=False)[1]
    sizes, order = np.bincount(labels), by_content(kinship.samples.T.astype(float))
    related = order[np.argsort(labels[order], kind="stable")]
    related = related[sizes[labels[related]] > 1]
    variances, axes = np.ones(n), []
    for members in np.split(related, np.flatnonzero(np.diff(labels[related])) + 1):
        # The offset undoes the centring.
        covariance = _covariance(kinship.samples[members], kinship.links[members][:, members], 1 / n)
        own_variances, own_axes = np.linalg.eigh(covariance / covariance.diagonal().mean())
        variances[members] = np.maximum(own_variances, 1e-6)
        axes.append(own_axes)
    repeats = sizes.max() <= MOST_PARTNERS and len(sizes) > 3
    whole = sparse.csr_array(sparse.block_diag(axes, "csr"))
    stored = whole if whole.nnz < len(related) ** 2 / 20 else whole.toarray()
    guard = Relatedness(related, stored, variances, 1 if repeats else LEAST_WHITENED, exam.removed)
    exam.add(guard, _finding(labels, repeats))
    return labels if repeats else None
