"""What a screen offers to the rest of the package, and what the author of a new screen overrides."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, fields, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from corrgraph._answer.answer import Answer, graph_answer
from corrgraph._base import Array
from corrgraph._data.normalising import normalised
from corrgraph._data.settings import RULES, Settings, check
from corrgraph._data.table import Data, read_samples
from corrgraph._messages import refusal
from corrgraph._result.graph import Graph
from corrgraph._result.result import Ability, Result
from corrgraph._rules import Rule, is_between
from corrgraph._stages.fit import KeptScores
from corrgraph._stages.search import PairStatistics
from corrgraph._stages.specificity import specificity
from corrgraph._text.references import spelt_out
from corrgraph._text.wording import NEEDS_DATA, Wording
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.repetition import Repetition

PRUNING: dict[str, Rule] = RULES | {"threshold": (lambda x: is_between(x, 0, 1), "between 0 and 1")}
# They say how a fit runs or what `transform` keeps, and change no edge.
IMMATERIAL = ("n_jobs", "verbose", "device", "keep", "n_features_to_select")


@with_parameters
class ScreenEstimator(BaseEstimator):
    """The base of `Screen`. Analyses, plots, the report and the command use its public names alone."""

    ABILITIES: ClassVar[Ability] = ~Ability.RESPONSES
    WORDING: ClassVar[type[Wording]] = Wording
    DETAILS: ClassVar[Any] = None  # the dataclass of the result's `details`, if it has any
    RULES: ClassVar[Mapping[str, Rule]] = {}  # for a screen's own parameters

    # The parameters that every screen has. `CorrelationScreen` documents them.
    _: KW_ONLY
    alpha: float = Settings.alpha
    threshold: float | str = Settings.threshold
    null: str = Settings.null
    normalize: str | None = Settings.normalize
    remove_factors: int | str = Settings.remove_factors
    skip: Sequence[str] = Settings.skip
    max_edges: int = Settings.max_edges
    layer: str | None = Settings.layer
    n_jobs: int | None = Settings.n_jobs
    random_state: Any = Settings.seed
    verbose: bool | str = Settings.verbose
    device: str = Settings.device

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cls.__doc__ and spelt_out(cls.__doc__)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    # For the rest of the package.

    def can(self, ability: Ability) -> bool:
        return ability in self.ABILITIES

    def checked_settings(self) -> Settings:
        """The parameters as they are now. One that breaks its rule is a ValueError."""
        return Settings.of(self.get_params(deep=False), **self.RULES)

    @property
    def result_(self) -> Result:
        """All that the fit found, as frozen data."""
        check_is_fitted(self)
        return self._fitted

    def has_scores(self) -> bool:
        """Whether it can answer what takes another scan. A loaded screen cannot."""
        return bool(self._scores)

    def with_specificity(self) -> Result:
        """The result with its edges' specificity, where that has a meaning. The first call measures it."""
        result, graph = self.result_, self._graph
        if graph.specificity is not None or not self.can(Ability.BACKBONE):
            return result
        whitening = self._scores[0].whitening if len(graph) and self._scores else None
        measured = specificity(graph, whitening, result.n_effective_samples)
        self._fitted = replace(result, graph=replace(graph, specificity=measured))
        return self._fitted

    def thinned(self, top_k: int) -> Self:
        """The screen with each variable's `top_k` edges that are most worth drawing."""
        if self.can(Ability.BACKBONE):
            return self._pruned(self.with_specificity().backbone(top_k), None)
        return self._pruned(self.result_, top_k)

    def spells(self) -> Any:
        """When each edge exists, for a graph that changes over time."""
        return None

    def wording(self) -> Wording:
        """The words for the result."""
        result, defaults = self.result_, type(self)().get_params(deep=False)
        own = {name: value for name, value in self.parameters_.items() if name not in IMMATERIAL}
        # A shape may be a networkx graph, which is best told by its edges.
        own = {name: list(value.edges()) if hasattr(value, "edges") else value for name, value in own.items()}
        changed = {name: value for name, value in own.items() if repr(value) != repr(defaults[name])}
        return self.WORDING(result, self.ABILITIES, changed)

    def answer(self) -> Answer:
        """What the report leads with, and what it shows of each variable and edge."""
        return graph_answer(self.wording())

    def repetition(self, X: Any) -> Repetition:
        """What it takes to repeat the fit of X on other values."""
        self._require_samples()
        settings = self.result_.settings
        data = read_samples(X, settings.layer, min_variables=1)
        self._require_same_columns(data.names)
        self._require_scores("Repeating a fit, with its covariates and groups,")
        fits = tuple(kept.prepared for kept in self._scores)
        is_series = settings.ordered is True or any(fit.adjustment and fit.adjustment.series for fit in fits)
        screen = type(self)(**self.parameters_ | {"layer": None, "verbose": False})
        return Repetition(screen, data, self._arguments, fits, np.zeros(data.values.shape[0], int), is_series)

    @classmethod
    def restored(cls, parameters: Mapping[str, Any], result: Result, columns: pd.Index) -> Self:
        """The screen that was saved. Its file may hold parameters and figures that it has no use for."""
        screen = cls(**{name: parameters[name] for name in cls._get_param_names() if name in parameters})
        names = [field.name for field in fields(cls.DETAILS)] if cls.DETAILS else []
        details = cls.DETAILS and cls.DETAILS(**{n: result.details[n] for n in names if n in result.details})
        parts = tuple(replace(part, details=None) for part in result.parts)
        return screen._keep(replace(result, details=details, parts=parts), columns)

    # For `fit`.

    def _read(self, X: Any) -> tuple[Data, Settings]:
        settings = self.checked_settings()
        return normalised(read_samples(X, settings.layer), settings), settings

    def _keep(
        self, result: Result, columns: pd.Index, scores: Sequence[KeptScores] = (), **arguments: Any
    ) -> Self:
        """Become the fit of X's `columns`. `arguments` are those of `fit` beside X, for a repetition."""
        self._scores: Sequence[KeptScores] = scores
        self._fitted, self._arguments = result, arguments
        self.parameters_ = self.get_params(deep=False)
        self.columns_, self.n_features_in_ = columns, len(columns)
        if hasattr(self.random_state, "bytes"):  # a generator has moved on, so the seed that it gave is kept
            self.parameters_["random_state"] = result.settings.seed
        if columns.inferred_type == "string":
            self.feature_names_in_ = columns.to_numpy(dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _require_samples(self) -> None:
        if self.result_.facts.given_matrix:
            raise ValueError("That needs the samples, and this screen was fitted to correlations alone.")

    def _require_scores(self, question: str) -> None:
        if not self._scores:
            raise ValueError(f"{question} {NEEDS_DATA}")

    def _require_same_columns(self, names: pd.Index) -> None:
        if not names.equals(self.columns_):
            raise ValueError("X's variables are not those that were passed to fit.")

    # What takes the scores.

    @property
    def _graph(self) -> Graph:
        return self.result_.graph

    def _explain(self, first: int, second: int) -> tuple[PairStatistics, Any]:
        return self._scores[0].search.explain(first, second)

    def _scanned_hub_log_pvalues(self, degrees: Sequence[int]) -> Array:
        return self._scores[0].hub_log_pvalues(degrees)

    # Pruning.

    def _at_alpha(self, alpha: float) -> Result:
        return self.result_.at_alpha(alpha)

    def _at_threshold(self, result: Result, threshold: float) -> Result:
        return result.at_threshold(threshold)

    def _cut(self, threshold: float | None, alpha: float | None, top_k: int | None) -> Result:
        """Check the arguments of `prune`, and apply all but `top_k`."""
        given = {"threshold": threshold, "alpha": alpha, "top_k": top_k}
        check(PRUNING, **{name: value for name, value in given.items() if value is not None})
        if threshold is not None and threshold < (least := self.result_.threshold):
            raise refusal(f"prune cannot add edges: `threshold` must be at least {least:.4f}.")
        # Specificity is measured first, since it depends on edges that may now go.
        measured = self.with_specificity()
        result = measured if alpha is None else self._at_alpha(alpha)
        return result if threshold is None else self._at_threshold(result, threshold)

    def _pruned(self, result: Result, top_k: int | None) -> Self:
        if top_k is not None:
            result = result.with_edges(result.graph.among_strongest(top_k))
        if result.parts and result is not self.result_:  # they lose the edges that the whole has lost
            keys = result.graph.keys
            parts = tuple(part.with_edges(np.isin(part.graph.keys, keys)) for part in result.parts)
            result = replace(result, parts=parts)
        pruned = copy.copy(self)
        pruned._fitted = result
        return pruned
