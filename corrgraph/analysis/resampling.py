"""Whether modules hold: in other data, and in resamples of their own."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, stats

from corrgraph._base import MIN_SAMPLES, Floats, Indices, Mask
from corrgraph._data.communities import UNASSIGNED, by_variable, community_codes, require_named
from corrgraph._data.design import covariate_table, read_design
from corrgraph._data.table import read_data
from corrgraph._memory import require_memory
from corrgraph._rules import check_counts, check_optional_counts
from corrgraph._scores.matrix import split_gaps
from corrgraph._scores.ranks import normal_scores
from corrgraph._scores.split_ties import DETERMINED, determinacy, split_tie_scores
from corrgraph._workers import Workers
from corrgraph.analysis.clustering import communities
from corrgraph.analysis.graphs import Seed
from corrgraph.analysis.residuals import Residuals
from corrgraph.screens.base import Screen
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.repetition import Repetition

# Larger modules and data are sampled, to save time. The test is exact at any size.
MOST_MEMBERS, MOST_SAMPLES = 400, 1000
FEWEST_DRAWS, DRAWS_PER_MODULE = 999, 100  # so that an adjusted p-value can reach 0.01
ROUNDING = 1e-5  # of a density in single precision, as a share of it
# As many different samples as a bootstrap draws. Its repeats would be taken for replicates.
SHARE = 1 - np.exp(-1)
STRETCHES = 16  # of a series: long enough to keep its memory, and with thousands of ways to choose
FEWEST_GROUPS = 4  # with fewer, each is resampled within itself


def _densities(units: Floats) -> Floats:
    """The mean squared correlation among the first two of these unit vectors, the first three, and so on."""
    products, counts = np.tril(units @ units.T, -1), np.arange(len(units))
    return np.cumsum(np.einsum("ij,ij->i", products, products), dtype=float)[1:] / np.cumsum(counts)[1:]


def _scores(values: Floats, present: Mask | None) -> Floats:
    are_split = determinacy(values, present) > DETERMINED
    return (split_tie_scores if are_split else normal_scores)(values, present)[0].astype(np.float32)


def preservation(
    labels: Any,
    X_new: Any,
    *,
    covariates: Any = None,
    screen: Any = None,
    n_permutations: int | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Test whether each module's members are more correlated in other data than a random set of that size.

    The statistic is the mean squared correlation of the members' normal scores.

    Parameters
    ----------
    labels : Series, dict or sequence
        Each variable's module, with -1 or a missing value for none. A Series or dict is matched by name, and
        only the variables that both have are used.
    X_new : array, frame, sparse matrix or AnnData
        Samples that had no part in finding the modules.
    covariates, screen
        As in `membership`, for the new data.
    n_permutations : int, optional
        The number of random sets; by default 100 for each module, and at least 999.
    random_state : int, Generator or None
        The seed.

    Returns
    -------
    DataFrame
        By module: the `size` that the new data has of it, its `density` there, the `density_random` of random
        sets, `z`, the permutation `pvalue`, and `pvalue_adjusted` for all modules by Holm's method.

    See Also
    --------
    stability : Resamples the data in which the modules were found.

    References
    ----------
    - Langfelder et al., 2011

    Examples
    --------
    >>> from corrgraph.datasets import make_block_diagonal
    >>> data, _ = make_block_diagonal(50, 60, block_sizes=[10])
    >>> (preservation([0] * 10 + [1] * 10 + [-1] * 40, data)["pvalue_adjusted"] < 0.05).tolist()
    [True, False]
    """
    check_optional_counts(n_permutations=n_permutations)
    settings = (CorrelationScreen() if screen is None else screen).checked_settings()
    data, rng = read_data(X_new, settings.layer), np.random.default_rng(random_state)
    labels = pd.Series(labels) if isinstance(labels, pd.Series | dict) else by_variable(labels, data.names)
    codes, found = community_codes(labels)
    columns = data.names.get_indexer(labels.index)
    require_named(labels, data.names)
    rows = np.sort(rng.permutation(data.values.shape[0])[:MOST_SAMPLES])
    pieces = Residuals.of(data, covariates, settings).pieces(columns[columns >= 0])
    units = np.vstack([_scores(*split_gaps(piece.take(rows, 1))) for _, piece in pieces])
    usable = np.count_nonzero(units, axis=1) >= MIN_SAMPLES
    units, codes = units[usable], codes[columns >= 0][usable]

    sizes = np.bincount(codes[codes >= 0], minlength=len(found))
    tested, used = np.flatnonzero(sizes > 1), np.minimum(sizes[sizes > 1], MOST_MEMBERS)
    members = (rng.permutation(np.flatnonzero(codes == code))[:MOST_MEMBERS] for code in tested)
    density = np.array([_densities(units[own])[-1] for own in members])
    count = n_permutations or max(FEWEST_DRAWS, DRAWS_PER_MODULE * len(tested))
    # The first members of one random set serve as the random set of every smaller size.
    distinct, size_codes = np.unique(used, return_inverse=True)
    draws = (rng.choice(len(units), used.max(initial=0), replace=False) for _ in range(count))
    null = np.sort([_densities(units[draw])[distinct - 2] for draw in draws], axis=0)
    reached = density * (1 - ROUNDING)
    below = [np.searchsorted(null[:, k], own) for k, own in zip(size_codes, reached, strict=True)]
    pvalues, mean = (1 + count - np.array(below)) / (1 + count), null.mean(0)[size_codes]
    order = np.argsort(pvalues)
    holm = np.maximum.accumulate(pvalues[order] * np.arange(len(order), 0, -1))[np.argsort(order)]
    z = (density - mean) / np.maximum(null.std(0)[size_codes], ROUNDING * mean)
    table = pd.DataFrame({"density": density, "density_random": mean, "z": z}, found[tested])
    table = table.assign(pvalue=pvalues, pvalue_adjusted=np.minimum(holm, 1))
    return pd.DataFrame({"size": sizes}, found.rename("community")).join(table)


def _units(repetition: Repetition) -> tuple[Indices, Indices, bool]:
    """Each row's unit and stratum, and whether the rows are a series.

    The rows of a unit are kept or dropped together: it is a group, a stretch of a series, or one row.
    Each stratum, such as a condition, keeps the same share of its units.
    """
    data, strata, series = repetition.data, repetition.strata, repetition.is_series
    n, given = data.values.shape[0], repetition.arguments.get("groups")
    groups = read_design(replace(data, normalisation=None), None, given).groups
    if groups is None and not series:  # the repeats that the guards found, if any
        groups = np.arange(n)
        for k, fit in enumerate(repetition.fits, 1):
            if fit.groups is not None:
                groups[slice(None) if fit.design.rows is None else fit.design.rows] = k * n + fit.groups
    if groups is not None and len(np.unique(groups)) >= FEWEST_GROUPS:
        return groups, strata, False
    strata = strata if groups is None else strata + (strata.max() + 2) * groups
    if not series:
        return np.arange(n), strata, False
    places = pd.Series(strata).groupby(strata).rank(method="first", pct=True).to_numpy()
    return STRETCHES * strata + np.ceil(STRETCHES * places).astype(int), strata, True


def _draw(units: Indices, strata: Indices, rng: np.random.Generator) -> Mask:
    """The rows of a share of the units in each stratum."""
    _, first, units = np.unique(units, return_index=True, return_inverse=True)
    lots = pd.Series(rng.random(len(first))).groupby(strata[first])
    return (lots.rank() <= np.ceil(SHARE * lots.transform("size"))).to_numpy()[units]


def _refit(repetition: Repetition, kept: Mask, series: bool) -> Screen:
    data = repetition.data
    if series:  # joining the stretches would make every variable jump at once
        require_memory(16 * np.prod(data.values.shape, dtype=float), "Resampling a series")
        values = data.values.toarray() if sparse.issparse(data.values) else data.values
        return repetition.fit(replace(data, values=np.where(kept[:, None], values, np.nan)))
    # A row that lacks a covariate is left out, with all that goes with it.
    given = repetition.arguments.get("covariates")
    tables = [] if given is None else [covariate_table(given, data)]
    table = pd.concat([*tables, pd.Series(np.where(kept, 0, np.nan))], axis=1, ignore_index=True)
    table = table if data.order is None else table.iloc[np.argsort(data.order)]  # back to the order of X
    table = table if data.index is None else table.set_axis(data.index_as_given)
    return repetition.fit(data, covariates=table)


def _stays(labels: Indices, again: Indices) -> Mask:
    """Which variables are in the new community that holds most of their old one."""
    both = (labels >= 0) & (again >= 0)
    shape = (max(labels.max(), 0) + 1, max(again.max(), 0) + 1)
    overlaps = sparse.csr_array((np.ones(both.sum()), (labels[both], again[both])), shape)
    return both & (np.ravel(overlaps.argmax(axis=1))[labels] == again)


def _ranks(screen: Screen) -> Indices:
    """By degree and then strength. Variables without an edge share the last place."""
    nodes = screen.nodes()
    return stats.rankdata(-(nodes["degree"] + nodes["strength"] / (nodes["degree"] + 1)), "max")


def stability(
    screen: Screen, X: Any, n_resamples: int = 50, *, random_state: Seed = 0, **options: Any
) -> pd.DataFrame:
    """Fit again on resamples, to see which variables keep their module and their rank as a hub.

    A resample has 63% of the samples, of the groups, or of 16 stretches of a series.

    Parameters
    ----------
    screen : fitted screen
    X : array, frame, sparse matrix or AnnData
        The data of the fit. Its other arguments are used again.
    n_resamples : int, default 50
        Each takes about as long as a fit and its communities.
    random_state : int, Generator or None
        The seed.
    **options
        For `communities`, such as `signed` and `min_size`.

    Returns
    -------
    DataFrame
        By variable: its `community`; `same_community`, the share of resamples in which it is with most of
        that community, or NaN if it has none; its `rank` by degree; and `rank_lower` and `rank_upper`,
        between which 95% of its ranks in the resamples lie.

    See Also
    --------
    preservation : Tests the modules in other data.

    Examples
    --------
    >>> from corrgraph import CorrelationScreen
    >>> from corrgraph.datasets import make_block_diagonal
    >>> data, _ = make_block_diagonal(100, 20, block_sizes=[10, 10])
    >>> float(stability(CorrelationScreen().fit(data), data, 5)["same_community"].min())
    1.0
    """
    check_counts(n_resamples=n_resamples)
    if not isinstance(screen, Screen):
        raise TypeError(f"stability needs a fitted screen, not a {type(screen).__name__}.")
    repetition, rng = screen.repetition(X), np.random.default_rng(random_state)
    if screen.result_.pruned:
        raise ValueError("Resampling repeats the fit, but not the pruning. Pass the screen as it was fitted.")
    labels = communities(screen, **options)
    units, strata, series = _units(repetition)

    def resample(kept: Mask) -> tuple[Mask, Indices]:
        again = _refit(repetition, kept, series)
        return _stays(labels.to_numpy(), communities(again, **options).to_numpy()), _ranks(again)

    draws = [_draw(units, strata, rng) for _ in range(n_resamples)]
    in_turn = Workers(1, screen.result_.settings.verbose).each(resample, draws, "Resampling")
    stays, ranks = zip(*in_turn, strict=True)
    return labels.to_frame().assign(
        same_community=np.where(labels == UNASSIGNED, np.nan, np.mean(stays, axis=0)),
        rank=_ranks(screen),
        rank_lower=np.quantile(ranks, 0.025, axis=0, method="lower"),
        rank_upper=np.quantile(ranks, 0.975, axis=0, method="higher"),
    )
