"""What screens of several sets of rows share: one screen for each part, and one graph for them all."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from corrgraph._adjust.autocorrelation import Autoregression
from corrgraph._adjust.factors import Factors
from corrgraph._adjust.groups import GroupMeans
from corrgraph._adjust.marginals import NormalScores, Ties
from corrgraph._adjust.pipeline import Adjustment
from corrgraph._adjust.regression import Logarithm, Regression
from corrgraph._base import Array
from corrgraph._memory import require_memory
from corrgraph.scan import Loadable, Pairs
from corrgraph.scan.exact import pair_correlations
from corrgraph.scores.matrix import Matrix, split_gaps
from corrgraph.screens.base import Screen
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.design import Design
from corrgraph.screens.inputs import Data
from corrgraph.screens.prepare import Prepared
from corrgraph.screens.settings import Settings
from corrgraph.screens.summary import Summary, describe_graph
from corrgraph.significance.change import Samples
from corrgraph.significance.contrast import Side
from corrgraph.significance.multiplicity import log_chance_of_any

BYTES_PER_VALUE = 70  # the scores, and the working copies of two draws
AVERAGED_VARIABLES = 1000  # with gaps, a mean correlation is taken over about this many at most


def share_of(alpha: float, n_parts: int) -> float:
    """The error rate for each of several parts at which the whole has `alpha`."""
    return float(-np.expm1(np.log1p(-alpha) / n_parts))


def over_parts(log_pvalues: Array, n_parts: int) -> Array:
    """The log p-values of one part, adjusted for there being several: the inverse of `share_of`."""
    with np.errstate(divide="ignore"):
        rates = np.where(log_pvalues < -30, log_pvalues, np.log(-np.log1p(-np.exp(log_pvalues))))
    return log_chance_of_any(rates + np.log(n_parts))


def fit_part(data: Data, design: Design, settings: Settings) -> CorrelationScreen:
    """The screen of the rows in `design`."""
    own = {
        name: getattr(settings, name) for name in CorrelationScreen().get_params() if name != "random_state"
    }
    part = CorrelationScreen(**own, random_state=settings.seed)._fit(data, design, settings)
    part._n_rows = len(design.covariates)  # the other rows are not this part's to leave out
    return part


class Figures(NamedTuple):
    """What one part says of some pairs. Where it has no correlation, that is NaN and the p-value is 1."""

    correlation: Array
    n_samples: Array
    log_pvalue: Array


def figures_of(prepared: Prepared, source: Array, target: Array) -> Figures:
    """The correlations and p-values of any pairs, edges or not."""
    blocks, test = prepared.blocks, prepared.test.at(None)
    found = Figures(np.full(len(source), np.nan), np.zeros(len(source), np.int32), np.zeros(len(source)))
    home, place = np.full((2, prepared.n_variables), -1, np.int32)
    for k, block in enumerate(blocks):
        home[block.nodes], place[block.nodes] = k, np.arange(len(block.nodes))
    couples = np.where((home[source] < 0) | (home[target] < 0), -1, home[source] * len(blocks) + home[target])
    order = np.argsort(couples, kind="stable")

    def fill(edges: Array) -> None:
        left, right = (blocks[k].load() for k in divmod(couples[edges[0]], len(blocks)))
        rows, columns = place[source[edges]], place[target[edges]]
        values, counts = pair_correlations((left.units, left.mask), (right.units, right.mask), rows, columns)
        found.correlation[edges], found.n_samples[edges] = values, counts
        complete, known = left.present is None and right.present is None, ~np.isnan(values)
        pairs = Pairs(rows, columns, values, None if complete else test.n_samples - counts).take(known)
        found.log_pvalue[edges[known]] = test.log_pvalues(test(left, right, pairs)[0])

    pieces = np.split(order, np.flatnonzero(np.diff(couples[order])) + 1)
    tasks = [(edges,) for edges in pieces if len(edges) and couples[edges[0]] >= 0]
    list(prepared.workers.map(fill, tasks, "Measuring", local=True))
    return found


def mean_correlation(prepared: Prepared) -> float:
    """The mean of the signed correlations of all pairs."""
    p = prepared.n_usable
    if p < 2:
        return np.nan
    if not prepared.n_missing:
        total = sum(block.load().units.sum(0) for block in prepared.blocks)
        return float((np.dot(total, total) - p) / (p * (p - 1)))
    rng, units, masks = np.random.default_rng(0), [], []
    for block in (source.load() for source in prepared.blocks):
        chosen = rng.random(len(block.nodes)) < AVERAGED_VARIABLES / p
        units.append(block.units[chosen])
        masks.append(block.mask[chosen])
    sample = Side(np.vstack(units, dtype=np.float32), np.vstack(masks), None, 0)
    tile = sample.tile(slice(None), slice(None))
    known = np.broadcast_to(tile.variances <= 1, tile.correlations.shape)  # four shared samples or more
    values = tile.correlations[np.triu(known, 1)]
    return float(values.mean()) if len(values) else np.nan


def change_guards(prepared: Prepared, whiten: bool) -> Adjustment:
    """The steps that remove the covariates and, with `whiten`, any memory that was found."""
    covariates, found = prepared.design.covariates, prepared.acting
    if found is None or not (whiten or found.find(Factors)):
        return Adjustment((Ties(), Regression(covariates, covariates.shape[1])), covariates)
    # Weights for rows stay out: they could change a correlation in one condition only.
    kinds = Ties | Logarithm | GroupMeans | Regression | Autoregression | NormalScores
    return Adjustment(tuple(guard for guard in found.guards if isinstance(guard, kinds)), found.removed)


def change_scores(data: Data, prepared: Prepared, guards: Adjustment | None) -> Samples:
    """Every variable's scores under these guards, or else those of the reported correlation."""
    matrix = Matrix(data.values, prepared.design.rows)
    n, p = matrix.n_samples, matrix.n_variables
    require_memory(BYTES_PER_VALUE * n * p, f"Comparing {n:,} samples x {p:,} variables")
    values, present, tie_loss = np.zeros((p, n), np.float32), np.zeros((p, n), bool), np.zeros(p)

    def score(source: Loadable) -> None:
        block = source.load()
        values[block.nodes], present[block.nodes] = block.units, block.mask
        if guards is not None:
            scores = guards.scores(*split_gaps(matrix.take(block.nodes)))
            values[block.nodes] = scores.units
            tie_loss[block.nodes] = guards.traits(scores.units, scores.present, scores).tie_loss

    list(prepared.workers.map(score, [(block,) for block in prepared.blocks], "Scoring", local=True))
    return Samples(values, present, tie_loss, prepared.test.dof_used if guards is None else guards.dof_used)


class PartsScreen(Screen):
    """A screen whose graph joins those of several sets of rows."""

    _PART: ClassVar[str]  # what a set of rows is called
    _parts: Sequence[CorrelationScreen]
    _n_shares: int  # of alpha

    def _keep(
        self, data: Data, settings: Settings, parts: Sequence[CorrelationScreen], n_shares: int
    ) -> None:
        self._settings, self._parts, self._n_shares = settings, parts, n_shares
        self._n_rows = data.values.shape[0]
        self._remember_columns(data)
        self.critical_threshold_ = max(part.critical_threshold_ for part in parts)

    @property
    def n_effective_samples_(self) -> float:
        self._graph  # noqa: B018 (raises unless fitted)
        return min(part.n_effective_samples_ for part in self._parts)

    def _hub_log_pvalues(self, degrees: Sequence[int]) -> Array:
        """Of being a hub in any one part."""
        least = np.minimum.reduce([part._hub_log_pvalues(degrees) for part in self._parts])
        return over_parts(least, self._n_shares)

    def hub_counts(self, thresholds: Sequence[float] | Array, degree: int = 1) -> pd.DataFrame:
        """Not available: each set of rows has a phase transition of its own."""
        raise NotImplementedError(
            f"A {type(self).__name__} has no single phase transition. Use one of its screens_, "
            "each of which is the CorrelationScreen of one set of rows."
        )

    def _log_levels(self, alpha: float) -> Array:
        """For each part, the log p-value that makes an edge."""
        return np.array([part._log_level(share_of(alpha, self._n_shares)) for part in self._parts])

    def _floor(self, alpha: float) -> float:
        levels = zip(self._parts, self._log_levels(alpha), strict=True)
        return min(part._prepared.test.at(level).floor for part, level in levels)

    def _summary(self, title: str, first: list[str], last: list[str], **facts: Any) -> Summary:
        """The account of the joined graph, between this screen's own statements."""
        samples = f"The {min(part._n_rows for part in self._parts):,} samples of one {self._PART}"
        weakest = min(self._parts, key=lambda part: part.n_effective_samples_)._prepared
        lines, known = describe_graph(
            self._result, self._settings, weakest, self.critical_threshold_, has_fdr=False, samples=samples
        )
        name = type(self).__name__
        known = {"screen": name, "n_variables": len(self.variables_)} | known | facts
        return Summary(f"{name} of {title}", first + lines + last, known)
