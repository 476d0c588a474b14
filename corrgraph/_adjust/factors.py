"""Hidden factors: removing the leading principal components, and the correlation that this induces."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from corrgraph._adjust.adjustment import Regression, Scores, SparseScores
from corrgraph._adjust.examination import MOST_SAMPLED, Examination
from corrgraph._adjust.findings import Check, Fault, Finding
from corrgraph._base import MIN_SAMPLES, Array, Floats, Mask
from corrgraph._messages import refusal
from corrgraph._scores.covariates import orthonormal_basis, principal_components

MOST_DECOMPOSED = MOST_SAMPLED  # past this many of both samples and variables, a sample of variables serves
MOST_AUTOMATIC = 100  # components that "auto" considers
BEYOND_A_PAIR = 3.0  # an eigenvalue that no pair of variables reaches, and so a factor rather than a link
TRACY_WIDOM = 3.27  # the 0.999 quantile, for the largest eigenvalue of noise
LEAST_LEFT = 0.01  # a floor for the share of a variable's variance that the components leave
SIGNIFICANT = 2.71  # the 0.9 quantile of chi-squared with one degree of freedom
# A broad factor accounts for at least this share of the typical pair's covariance. In expression data the
# first few components account for 15 to 35% each, and the long tail after them for about 5%.
LEAST_SHARE = 0.1

# Yields the unit vectors of all variables in pieces, or those of the first so many of the sample.
Pieces = Callable[[int | None], Iterable[Array]]


def induced_bounds(slopes: Array, weights: Array) -> Array:
    """Bound the correlation that regressing independent variables on weighted sums of them creates.

    Each variable gets a number b, and a pair's induced correlation is at most b1 * b2. Both arguments have a
    row for each variable and a column for each sum: its slope s on the sum, and its weight w in it. In units
    of the variables' noise and the sums', two residuals have the covariance (s1 - w1).(s2 - w2) - w1.w2.
    """
    own, misfit = (weights**2).sum(1), ((slopes - weights) ** 2).sum(1)
    return np.sqrt((own + misfit) / np.maximum(1 - own + misfit, LEAST_LEFT))


@dataclass(frozen=True, eq=False)
class Factors(Regression):
    """Keeps the residuals from the leading principal components."""

    components: Floats
    eigenvalues: Floats
    noise: Array  # for each component, the standard deviation that the variables' own noise adds to it

    def induced(self, loadings: Floats) -> Floats:
        """See `induced_bounds`. The loadings are unit vectors' products with the components."""
        deviations = np.sqrt(np.maximum(1 - (loadings**2).sum(1, keepdims=True), LEAST_LEFT))
        vectors = loadings / np.sqrt(self.eigenvalues)
        return induced_bounds(vectors * self.noise / deviations, vectors * deviations / self.noise)

    def apply(self, scores: Scores) -> None:
        scores.induced[:] = np.hypot(scores.induced, self.induced(scores.units @ self.components))
        super().apply(scores)

    def apply_sparse(self, scores: SparseScores) -> None:
        loadings = scores.products(self.components) / scores.lengths[:, None]
        scores.induced[:] = np.hypot(scores.induced, self.induced(loadings))
        super().apply_sparse(scores)


def _noise_edge(dof: int, p: int) -> float:
    """The eigenvalue that neither noise nor a narrow factor reaches (Johnstone; Baik and Silverstein)."""
    root, ratio = np.sqrt(dof) + np.sqrt(p), p / dof
    least = BEYOND_A_PAIR
    edge = root**2 if 1 + np.sqrt(ratio) > least else dof * least * (1 + ratio / (least - 1))
    return float(edge + TRACY_WIDOM * root * (dof**-0.5 + p**-0.5) ** (1 / 3)) / dof


def count_beyond_noise(units: Floats, dof: int) -> tuple[int, Check]:
    """Count components while the next one, among the rescaled residuals, is beyond noise."""
    most = max(min(dof // 2, len(units) // 2, MOST_AUTOMATIC), 0)
    values, axes = principal_components([units], most + 1, len(units) < units.shape[1])
    left = 1 - np.cumsum((loadings := units @ axes) ** 2, axis=1) + loadings**2
    explained = (loadings**2 / np.maximum(left, 1e-9)).sum(0)
    ratios = explained / [_noise_edge(dof - k, len(units)) for k in range(len(values))]
    count = int(np.argmin(np.append(ratios[:most] > 1, False)))
    return count, Check("factors", "largest eigenvalue over the limit of noise", ratios[0], 1)


def _are_broad(units: Floats, components: Floats, dof: int) -> Mask:
    """Which components are broad: the typical variable loads on them, and they link the typical pair.

    The component of a module fails the first test. One that mixes several modules may pass it, but removing
    it would link those modules to each other, and so it fails the second.
    """
    # A gene that few samples express cannot follow any factor, and a table of counts is half made of those.
    spread = 1 / (units**4).sum(1)  # over how many samples a variable's variance lies
    units = units[spread >= np.quantile(spread, 0.9) / 2]
    first, second = np.triu_indices(len(units), 1)
    covariances, left = (units @ units.T)[first, second], np.ones(len(units))
    typical, broad = np.median(np.abs(covariances)), np.zeros(components.shape[1], bool)
    for k, loadings in enumerate((units @ components).T):
        if dof * np.median(loadings**2 / np.maximum(left, LEAST_LEFT)) < SIGNIFICANT:
            continue
        without = covariances - loadings[first] * loadings[second]
        if (smaller := np.median(np.abs(without))) < (1 - LEAST_SHARE) * typical:
            covariances, left, typical, broad[k] = without, left - loadings**2, smaller, True
    return broad


def find_factors(
    pieces: Pieces, removed: Floats, p: int, dof: int, asked: int | str
) -> tuple[Factors | None, list[Check], list[Finding]]:
    """Find the `asked` number of components of `p` variables or, for "auto", those that are broad.

    The basis `removed` has already been projected out of the scores, which leaves `dof` degrees of freedom.
    """
    n, checks, sample = len(removed), [], np.vstack(list(pieces(MOST_DECOMPOSED)))
    sample = sample[sample.any(1)]
    if isinstance(asked, str):
        count, check = count_beyond_noise(sample, dof)
        checks.append(check)
    elif (count := asked) > (most := min(dof + 1 - MIN_SAMPLES, p - 2)):
        allowed = f"this data allows {max(most, 0):,} at most"
        raise refusal(f"`remove_factors={asked}` would leave nothing to test; {allowed}.")
    used = MOST_DECOMPOSED if min(n, p) > MOST_DECOMPOSED else p
    if count:
        values, components = principal_components(pieces(None if used == p else used), count, used < n)
    if count and isinstance(asked, str):
        broad = _are_broad(sample, components, dof)
        values, components, count = values[broad], components[:, broad], int(broad.sum())
    if not count:
        return None, checks, [Finding(Fault.NO_FACTORS, step="factors")]
    squares = (sample @ components) ** 2
    noise = np.sqrt(np.maximum(1 - squares.sum(1), LEAST_LEFT) @ squares / squares.sum(0).clip(1e-300))
    basis = orthonormal_basis(np.column_stack([removed, components]))
    factors = Factors(basis, basis.shape[1] - removed.shape[1], components, values, np.maximum(noise, 0.1))
    figures = {"count": count, "share": values.sum() / used, "broad": isinstance(asked, str)}
    return factors, checks, [Finding(Fault.FACTORS, figures, step="factors")]


def remove_factors(exam: Examination) -> None:
    if not (asked := exam.request.factors):
        return
    dof = exam.n - 1 - int(exam.adjustment.dof_used)

    def pieces(count: int | None) -> Iterable[Array]:
        return (exam.adjustment.scores(*piece).units for piece in exam.pieces(count))

    guard, checks, findings = find_factors(pieces, exam.removed, len(exam.order), dof, asked)
    exam.checks += checks
    exam.findings += findings
    if guard is not None:
        exam.add(guard)
        exam.removed = guard.basis
