"""The partial correlation screen."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from corrgraph._base import Array
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.inverted import InverseSearch, NoInverse, complete_samples, invert
from corrgraph.screens.neighbours import NeighbourSearch
from corrgraph.screens.prepare import Prepared
from corrgraph.screens.search import Search
from corrgraph.screens.settings import Settings
from corrgraph.screens.summary import Summary, counted

# The inverse costs a degree of freedom for each variable. From here on, that is a tenth of them at most.
SAMPLES_TO_A_VARIABLE = 10
MOST_INVERTED = 3000  # variables; past this the inverse is slow, and "auto" takes neighbours


def _suits_inverse(prepared: Prepared) -> bool:
    """Whether independent, complete samples well outnumber the variables."""
    test, p, n = prepared.test, prepared.n_usable, prepared.test.n_samples
    if prepared.n_sums:
        return False  # what was removed is a sum of the variables, so all others would determine each one
    share = complete_samples(prepared).mean() if p <= min(n / 2, MOST_INVERTED) else 0
    return (
        share >= 0.5
        and (share * n - test.tested_dof_used) / prepared.cost_of_given >= SAMPLES_TO_A_VARIABLE * p
    )


class PartialCorrelationScreen(CorrelationScreen):
    """Find the direct links: pairs that stay correlated given other variables.

    Parameters
    ----------
    alpha : float, default 0.05
        The error rate to hold.
    conditioning : {"auto", "all", "neighbors"}, default "auto"
        What each pair is given. ``"all"`` is every other variable; with fewer samples than variables it
        is the published pseudo-inverse, which does not remove indirect links. ``"neighbors"`` is the
        significant neighbours of one end, and misses links that have no marginal correlation. ``"auto"``
        takes ``"all"`` where there are ten times as many samples as variables and the inverse exists.
    threshold : "auto" or float, default "auto"
        ``"auto"`` keeps what is significant at `alpha`. A number keeps the pairs whose partial correlation
        is at least that large. Under ``"neighbors"``, their marginal correlation must be so too, and
        one must be among the other's nearest neighbours.
    min_degree, control, method, null, ordered, n_features_to_select, max_edges, layer
        As in `CorrelationScreen`.
    n_jobs, random_state, verbose, device
        As in `CorrelationScreen`.

    Attributes
    ----------
    conditioning_ : {"all", "neighbors"}
        The conditioning that was used. Under ``"neighbors"``, `critical_threshold_` and `hub_counts`
        describe the first, marginal step.

    Examples
    --------
    In a chain, each variable is correlated with many others but linked to the next one alone.

    >>> from corrgraph import datasets
    >>> X = datasets.make_banded(300, 1000).data
    >>> edges = PartialCorrelationScreen().fit(X).edges()
    >>> (edges["target"] - edges["source"]).unique().tolist()
    [1]
    """

    def __init__(
        self,
        alpha: float = 0.05,
        *,
        conditioning: str = "auto",
        threshold: float | str = "auto",
        min_degree: int = 1,
        control: str = "fwer",
        method: str = "auto",
        null: str = "auto",
        normalize: str | None = "auto",
        remove_factors: int | str = 0,
        ordered: bool | str = "auto",
        n_features_to_select: int | None = None,
        max_edges: int = 50_000_000,
        layer: str | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        verbose: bool | str = "auto",
        device: str = "cpu",
    ) -> None:
        super().__init__(
            alpha,
            threshold=threshold,
            min_degree=min_degree,
            control=control,
            method=method,
            null=null,
            normalize=normalize,
            remove_factors=remove_factors,
            ordered=ordered,
            n_features_to_select=n_features_to_select,
            max_edges=max_edges,
            layer=layer,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
            device=device,
        )
        self.conditioning = conditioning

    def _plan(self, prepared: Prepared, names: pd.Index, settings: Settings) -> tuple[Prepared, Search]:
        if prepared.n_usable > 1:
            if settings.conditioning == "all":
                return invert(prepared, names, settings)
            if settings.conditioning == "auto" and _suits_inverse(prepared):
                with suppress(NoInverse):
                    return invert(prepared, names, settings)
        own = {"adjustment": prepared.acting, "cost": prepared.cost_of_given, "n_nodes": len(names)}
        return prepared, NeighbourSearch(prepared.blocks, prepared.test, prepared.workers, **own)

    def _search(self, prepared: Prepared, search: Search, names: pd.Index, settings: Settings) -> None:
        super()._search(prepared, search, names, settings)
        self._result = replace(self._result, conditioned=isinstance(search, NeighbourSearch))
        if isinstance(search, InverseSearch) and search.hub_null is not None:
            self._hub_test.null = search.hub_null

    @property
    def conditioning_(self) -> str:
        return "all" if isinstance(self._hub_test.search, InverseSearch) else "neighbors"

    def _significant_at(self, alpha: float) -> tuple[Array, float]:
        keep, floor = super()._significant_at(alpha)
        return keep, float(np.abs(self._graph.pairs.correlation[keep]).min(initial=floor))

    def _claim(self) -> list[str]:
        """What an edge means under the conditioning that was used."""
        search, prepared = self._hub_test.search, self._prepared
        if isinstance(search, NeighbourSearch):
            most = search.most_neighbours if search.blocks else 0
            lines = [
                f"An edge is correlated, and stays so given one end's nearest neighbours (at most {most}). "
                "A direct link is not seen if its marginal correlation is not significant, or not among "
                "the nearest of either end."
            ]
            return lines + ["A neighbour's gaps were predicted from the others."] * bool(prepared.n_missing)
        if isinstance(search, InverseSearch) and search.marginal is not None:
            return [
                "With so few samples this is the pseudo-inverse: an edge is not chance, but may be indirect, "
                "and has its marginal correlation's sign. conditioning='neighbors' removes indirect links."
            ]
        lines = ["An edge stays correlated given all the other variables."]
        if prepared.n_missing and not (complete := complete_samples(prepared)).all():
            lines.append(f"Only the {counted(complete.sum(), 'sample')} without gaps could be used for that.")
        return lines

    def summary(self) -> Summary:
        """A short account, which also says what each pair was conditioned on and what an edge then means."""
        return super().summary().extended(self._claim(), conditioning=self.conditioning_)
