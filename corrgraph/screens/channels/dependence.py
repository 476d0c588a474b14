"""The screen for any smooth dependence. A variable's channels are the first few cosines of its ranks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from corrgraph._adjust.factors import Factors
from corrgraph._adjust.filtering import Passband
from corrgraph._adjust.findings import Fault
from corrgraph._adjust.heteroscedasticity import VarianceProfile
from corrgraph._base import Array, Floats, Indices
from corrgraph._data.design import Design, read_design
from corrgraph._data.settings import Settings
from corrgraph._data.table import Data, Normalisation
from corrgraph._memory import require_memory
from corrgraph._result.result import Facts
from corrgraph._scan import Pairs
from corrgraph._scan.exact import pair_correlations
from corrgraph._scan.tile import dot_products
from corrgraph._scores.covariates import orthonormal_basis
from corrgraph._scores.matrix import Matrix
from corrgraph._scores.ranks import TIED, by_order, normal_scores, ranks
from corrgraph._scores.units import standardise
from corrgraph._stages.fit import all_pairs, record_facts
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared
from corrgraph.screens.channels.search import ChannelScreen, screen_channels
from corrgraph.screens.channels.statistics import Pillai
from corrgraph.screens.channels.wording import DependenceWording, dependence_answer

# Traced to benchmarks/dependence.py: more have less mean power, and cost as their square.
MOST_COSINES = 4
SAMPLES_TO_A_COSINE = 12  # fewer make a channel that rests on a few samples
# From this tie loss on (half of the values equal), a variable has one channel: its own values.
MOSTLY_TIED = 0.09
NARROW = 30  # variables; in simulations, one pair had no say in the pattern of noise of this many


def cosine(order: int) -> Callable[[int], Floats]:
    return lambda count: np.cos(order * np.pi * (np.arange(count) + 0.5) / count)


def n_cosines(n_samples: Array | int) -> Array:
    return np.clip(n_samples // SAMPLES_TO_A_COSINE, 2, MOST_COSINES)


def _effective_levels(values: Floats) -> Floats:
    """For each row, one over the sum of its distinct values' squared shares (the inverse Simpson index)."""
    ordered, places = np.sort(values, axis=1), np.arange(values.shape[1])
    starts = np.maximum.accumulate(places * (np.diff(ordered, prepend=np.nan) != 0), axis=1)
    present = ~np.isnan(ordered)
    return present.sum(1) ** 2 / ((2 * (places - starts) + 1) * present).sum(1)  # odd numbers add to a square


def _as_cosines(data: Data, prepared: Prepared) -> tuple[Data, Indices]:
    """The channels of the adjusted scores, on the rows in use, and each one's variable."""
    n, matrix = prepared.test.n_samples, Matrix(data.values, prepared.design.rows)
    require_memory(45 * MOST_COSINES * n * prepared.n_usable, f"Expanding {prepared.n_usable:,} variables")
    channels, nodes = [np.zeros((1, n), np.float32)], [np.full(1, -1)]  # a table needs a column
    are_split = prepared.has_found(Fault.SPLIT_TIES, Fault.CARRIED_FORWARD)
    # Tied variables take no weights, so the even cosines of all would be high in the same noisy samples.
    most_tied = TIED if are_split or prepared.has_found(Fault.NOISY_SAMPLES) else MOSTLY_TIED
    for block in (source.load() for source in prepared.blocks):
        values = matrix.take(block.nodes)
        tie_loss = normal_scores(np.nan_to_num(values), block.present)[1]
        if are_split:  # cosines would magnify such ties, as ranks do
            tie_loss = np.maximum(tie_loss, block.null_terms.tie_loss)
        # With more cosines, some sum of them would be nonzero on a rare value alone. Equal shares come out
        # a little under their number, hence the fifth.
        most = (_effective_levels(values) + 0.2).astype(int) - 1
        counts = np.minimum(n_cosines(block.mask.sum(1) * (1 - 5 * tie_loss)), most)
        counts[(tie_loss >= most_tied) | (most < 2)] = 0
        single, orders = counts == 0, range(1, int(counts.max()) + 1)
        channels.append(values[single].astype(np.float32))
        nodes.append(block.nodes[single])
        # A guard breaks ties up by what it removed, and their ranks would bring that pattern back.
        ranked = np.where((tie_loss >= TIED)[:, None], np.nan_to_num(values), block.units)
        for order, cosines in zip(orders, by_order(ranked, block.present, *map(cosine, orders)), strict=True):
            channels.append(np.where(block.mask, cosines, np.nan)[counts >= order].astype(np.float32))
            nodes.append(block.nodes[counts >= order])
    owners = np.concatenate(nodes)
    rows = slice(None) if prepared.design.rows is None else prepared.design.rows
    induced = (data.normalisation or Normalisation()).induced
    record = None if induced is None else Normalisation(induced=induced[owners])
    index = None if data.index is None else data.index[rows]
    values, names = np.vstack(channels).T, pd.RangeIndex(len(owners))
    return replace(data, values=values, names=names, index=index, normalisation=record), owners


def prepare_variables(data: Data, design: Design, settings: Settings) -> Prepared:
    """The variables' scores, with no pattern of noisy samples taken out unless the whole table shares one.

    In a narrow table, one dependent pair can pass for such a pattern. It is then the pair's own squares, and
    taking it out would link the pair to the rest.
    """
    if len(data.names) < NARROW:
        unweighted = prepare(data, design, replace(settings, skip=(*settings.skip, "weights")))
        if unweighted.n_usable < 3 or not _spread_together(unweighted):
            return unweighted
    return prepare(data, design, settings)


def _spread_together(variables: Prepared) -> bool:
    """Whether three in four variables are clearly far from their means in the samples where the rest are."""
    standardise(sizes := np.abs(np.vstack([block.load().units for block in variables.blocks])))
    standardise(others := sizes.sum(0) - sizes)
    return bool(np.quantile(np.einsum("ij,ij->i", sizes, others), 0.25) > 2 / np.sqrt(sizes.shape[1]))


def _shared_patterns(variables: Prepared) -> list[Array]:
    """What the cosines of independent variables would have in common, beside the covariates."""
    if (adjustment := variables.acting) is None:
        return []
    patterns = list[Array]()
    if (factors := adjustment.find(Factors)) is not None:
        patterns.append(factors.components)
    if variables.has_found(Fault.NOISY_SAMPLES) and (profile := adjustment.find(VarianceProfile)) is not None:
        patterns.append(profile.basis)  # the second guards then allow for variances that follow it
    if adjustment.series is not None and len(adjustment.series.sizes) > 1:
        # A filter leaves little in the first row of each recording, so its ranks are all middling.
        patterns.append(np.isin(np.arange(variables.test.n_samples), adjustment.series.starts))
    return patterns


def prepare_cosines(data: Data, variables: Prepared, settings: Settings) -> tuple[Prepared, Indices]:
    """The channels' scores, and each one's variable.

    They go through the guards again: an even cosine measures variance, which has autocorrelation, a trend and
    batch effects of its own. What the first guards fitted to the variables stays spent.
    """
    expanded, owners = _as_cosines(data, variables)
    design = replace(variables.design, rows=None, n_idle=0)
    if variables.has_found(Fault.GROUPS):  # the cosines of adjusted scores no longer show them
        design = replace(design, groups=variables.groups)
    if patterns := _shared_patterns(variables):
        basis = orthonormal_basis(np.column_stack([design.covariates, *patterns]))
        design = replace(design, covariates=basis)
    if variables.acting is not None and (passband := variables.acting.find(Passband)) is not None:
        design = design.among(passband.independent_rows(), "that are independent in these filtered series")
    if variables.acting and variables.acting.series:  # any memory in the cosines is then no sign of sorting
        expanded = replace(expanded, is_series=True)
    channels = prepare(expanded, design, replace(settings, remove_factors=0), features=True)
    spent = max(variables.test.dof_used - channels.test.dof_used, 0)
    if variables.acting is not None:
        spent += float(variables.largest_block.null_terms.own_dof.mean())
    null = channels.test.guarded
    null = None if null is None else replace(null, dof_used=null.dof_used + spent)
    test = replace(channels.test, dof_used=channels.test.dof_used + spent, guarded=null)
    return replace(channels, test=test), owners


def rank_correlations(variables: Prepared, pairs: Pairs) -> Floats:
    """Spearman's correlations of some pairs' adjusted scores."""
    shape = variables.n_variables, variables.test.n_samples
    units, present = np.zeros(shape), np.ones(shape, bool)
    for block in (source.load() for source in variables.blocks):
        standardise(own := ranks(block.units, block.present), block.present)
        units[block.nodes], present[block.nodes] = own, block.mask
    if variables.n_missing:
        return pair_correlations((units, present), (units, present), pairs.source, pairs.target)[0]
    return dot_products(units, units, pairs.source, pairs.target).clip(-1, 1)


def _with_cosines(variables: Facts, cosines: Facts) -> Facts:
    """The facts of the variables, followed by what the guards found in their cosines."""
    return replace(
        variables,
        checks=(*variables.checks, *(replace(check, subject="cosines") for check in cosines.checks)),
        findings=(*variables.findings, *(replace(f, subject="cosines", step="") for f in cosines.findings)),
        guarded=variables.guarded or cosines.guarded,
    )


class DependenceScreen(ChannelScreen):
    """Find pairs that depend on each other smoothly, monotone or not: parabolas, waves, funnels and rings.

    `correlation` is the largest between smooth functions of the two variables, and has no sign. `monotone`
    is their rank correlation, and `nonlinear` marks the edges that a `CorrelationScreen` with the same
    settings would miss. A variable with half of its values equal is tested for monotone links alone.

    Parameters
    ----------
    **shared
        The parameters of `CorrelationScreen`, but for `method` and `min_correlation`.

    See Also
    --------
    CorrelationScreen : Has more power for monotone links.
    CanonicalCorrelationScreen : Links nodes of several measured channels.

    References
    ----------
    - Uurtio et al., 2017
    - Menzel, 2022

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(150, 200))
    >>> X[:, 7] += 2 * X[:, 3] ** 2
    >>> DependenceScreen().fit(X).edges()[["source", "target", "nonlinear"]]
       source  target  nonlinear
    0       3       7       True
    """

    WORDING = DependenceWording
    answer = dependence_answer

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen all pairs of columns. The arguments are those of `CorrelationScreen.fit`."""
        data, settings = self._read(X)
        tested = replace(settings, threshold="auto")
        variables = prepare_variables(data, read_design(data, covariates, groups, tested), tested)
        channels, owners = prepare_cosines(data, variables, tested)
        result, scores = screen_channels(channels, owners, data.names, settings, Pillai())

        graph, linear = result.graph, all_pairs(variables, settings)
        found = linear.run(replace(settings, min_degree=1), linear.hub_rate(1)).graph
        monotone, is_missed = rank_correlations(variables, graph.pairs), ~graph.shares_edges_with(found)
        graph = replace(graph, columns={"monotone": monotone, "nonlinear": is_missed})
        facts = _with_cosines(record_facts(variables, tested, graph.n_tests), result.facts)
        result = replace(result, graph=graph, facts=facts, details=None, node_columns={})
        scores = replace(scores, prepared=variables)  # `adjusted` gives the variables, and not their cosines
        return self._keep(result, data.names, [scores], covariates=covariates, groups=groups)
