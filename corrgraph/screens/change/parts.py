"""What the screens of conditions and of windows share: a result for each part, and one graph for them all."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from corrgraph._base import Array
from corrgraph._data.settings import Settings
from corrgraph._inference.multiplicity import RateCurve, sidak_adjusted, sidak_level
from corrgraph._inference.pairs import GaussianTest
from corrgraph._result.graph import Graph
from corrgraph._result.result import Ability, Facts, Result
from corrgraph._scan.exact import pair_correlations
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import PairStatistics
from corrgraph.screens.base import Screen
from corrgraph.screens.correlation import CorrelationScreen

AVERAGED_VARIABLES = 500  # with gaps, a mean correlation is taken over about this many at most
Permuted = Literal["samples", "groups", "stretches"]  # what moves as one when the labels are permuted


@dataclass(frozen=True)
class ChangeFacts:
    """How differences of correlation were tested."""

    permuted: Permuted = "samples"
    prewhitened: bool = False
    thinned: bool = False  # whether counts were thinned to the same depth


@dataclass(frozen=True)
class ConditionFacts(ChangeFacts):
    condition_name: str | None = None  # of the column that held the labels
    n_permutations: int = 0
    n_relabellings: int | None = None  # where there are too few for any change to be significant
    pvalue_network: float = 1
    by_subject: bool = False  # whether the network was also tested on each subject's own correlations
    mean_correlations: tuple[float | None, ...] = ()  # of each condition
    strong_shares: tuple[float, ...] = ()  # of each condition's pairs, at `conditions.STRONG`


@dataclass(frozen=True)
class WindowFacts(ChangeFacts):
    window: int = 0  # the typical number of rows
    n_compared: int = 0  # windows of the fit that had enough rows before them
    n_blind_windows: int = 0  # with too few relabellings to raise an alarm
    n_live_windows: int = 0  # that `partial_fit` has added


def mean_correlation(prepared: Prepared) -> float:
    """The mean of the signed correlations of all pairs."""
    if (p := prepared.n_usable) < 2:
        return np.nan
    if not prepared.n_missing:
        total = sum(block.load().units.sum(0) for block in prepared.blocks)
        return float((np.dot(total, total) - p) / (p * (p - 1)))
    rng, share = np.random.default_rng(0), AVERAGED_VARIABLES / p
    blocks = [block.take(np.flatnonzero(rng.random(len(block.nodes)) < share)) for block in prepared.blocks]
    sample = np.vstack([block.units for block in blocks]), np.vstack([block.mask for block in blocks])
    values = pair_correlations(sample, sample, *np.triu_indices(len(sample[0]), 1))[0]
    return np.nan if np.isnan(values).all() else float(np.nanmean(values))


def joined_test(parts: Sequence[Result], n_rows: int) -> GaussianTest:
    dof_used = max(part.graph.test.dof_used for part in parts)
    return GaussianTest(n_rows, dof_used, min_correlation=parts[0].settings.min_correlation)


def joined_result(
    graph: Graph, parts: Sequence[Result], n_shares: int, settings: Settings, facts: Facts
) -> Result:
    """The result of a graph over several parts, which had one of `n_shares` of alpha each."""
    weakest = min(parts, key=lambda part: part.n_effective_samples)
    return Result(
        graph,
        settings,
        replace(facts, effective=weakest.facts.effective),
        float(np.abs(graph.pairs.correlation).min(initial=min(part.threshold for part in parts))),
        max(part.critical_threshold for part in parts),
        weakest.n_effective_samples,
        RateCurve.power(np.log(graph.n_tests), 1),
        sidak_adjusted(np.minimum.reduce([part.hub_log_pvalues for part in parts]), n_shares),
        capped=any(part.capped for part in parts),
        n_shares=n_shares,
        parts=tuple(parts),
    )


class PartsScreen(Screen):
    """A screen whose graph joins those of several sets of rows."""

    ABILITIES = Ability.SIGNED | Ability.POWER | Ability.HUB_DEGREES

    @property
    def screens_(self) -> list[CorrelationScreen]:
        screens, known = [], CorrelationScreen().get_params()
        for k, part in enumerate(self.result_.parts):
            parameters = {name: value for name, value in asdict(part.settings).items() if name in known}
            screen = CorrelationScreen(**parameters, random_state=part.settings.seed)
            screens.append(screen._keep(part, self.columns_, self._scores[k : k + 1]))
        return screens

    def _parts_at(self, alpha: float) -> tuple[Result, ...]:
        own, parts = sidak_level(alpha, self.result_.n_shares), self.result_.parts
        automatic = parts[0].settings.automatic
        return tuple(part.at_alpha(min(own, part.settings.alpha) if automatic else own) for part in parts)

    def _scanned_hub_log_pvalues(self, degrees: Sequence[int]) -> Array:
        """Each variable's log p-value of being a hub in at least one part."""
        least = np.minimum.reduce([scores.hub_log_pvalues(degrees) for scores in self._scores])
        return sidak_adjusted(least, self.result_.n_shares)

    def _explain(self, first: int, second: int) -> tuple[PairStatistics, Any]:
        """The pair where it is most significant."""
        answers = (scores.search.explain(first, second) for scores in self._scores)
        return min(answers, key=lambda answer: (np.isnan(answer[0].correlation[0]), answer[0].log_pvalue[0]))
