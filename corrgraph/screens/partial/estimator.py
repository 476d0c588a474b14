"""The partial correlation screen."""

from contextlib import suppress
from dataclasses import KW_ONLY

import numpy as np

from corrgraph._base import Floats
from corrgraph._data.settings import Settings
from corrgraph._stages.fit import all_pairs
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import Search
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.partial.given_all import InverseSearch, NoInverse, invert, suits_inverse
from corrgraph.screens.partial.given_neighbours import NeighbourSearch
from corrgraph.screens.partial.wording import PartialFacts, PartialWording

ROUNDS_TO_ONE = 0.995
IN_A_CHAIN = 1.5  # the gain with a near neighbour on either side, over that with one


@with_parameters
class PartialCorrelationScreen(CorrelationScreen):
    """Find the direct links: pairs that stay correlated given other variables.

    Parameters
    ----------
    conditioning : {"auto", "all", "neighbors"}, default "auto"
        What each pair is given. ``"all"`` is every other variable; with fewer samples than variables it
        is the published pseudo-inverse, which does not remove indirect links. ``"neighbors"`` is the
        significant neighbours of one end, and misses links that have no marginal correlation. ``"auto"``
        takes ``"all"`` where there are ten times as many samples as variables and the inverse exists.
    threshold : "auto" or float, default "auto"
        ``"auto"`` keeps what is significant at `alpha`. A number keeps the pairs whose partial correlation
        is at least that large. Under ``"neighbors"``, their marginal correlation must be so too, and
        one must be among the other's nearest neighbours.
    **shared
        The other parameters of `CorrelationScreen`.

    Attributes
    ----------
    conditioning_ : {"all", "neighbors"}
        The conditioning that was used. Under ``"neighbors"``, `critical_threshold_` and `hub_counts`
        describe the first, marginal step.

    See Also
    --------
    CorrelationScreen : Finds indirect links too.
    LaggedCorrelationScreen : Finds direct links with a delay.

    References
    ----------
    - Hero and Rajaratnam, 2012
    - Kalisch and Bühlmann, 2007

    Examples
    --------
    In a chain, each variable is correlated with many others but linked to the next one alone.

    >>> from corrgraph import datasets
    >>> X = datasets.make_banded(300, 1000).data
    >>> edges = PartialCorrelationScreen().fit(X).edges()
    >>> (edges["target"] - edges["source"]).unique().tolist()
    [1]
    """

    WORDING, DETAILS = PartialWording, PartialFacts

    _: KW_ONLY
    conditioning: str = Settings.conditioning

    def _plan(self, prepared: Prepared, settings: Settings) -> tuple[Prepared, Search, PartialFacts]:
        if prepared.n_usable > 1 and settings.conditioning == "all":
            return invert(prepared, settings)
        if prepared.n_usable > 1 and settings.conditioning == "auto" and suits_inverse(prepared):
            with suppress(NoInverse):
                return invert(prepared, settings)
        own = {"adjustment": prepared.acting, "cost": prepared.cost_of_given}
        search = all_pairs(prepared, settings, NeighbourSearch, **own)
        return prepared, search, PartialFacts("neighbors", search.most_neighbours if search.blocks else 0)

    def _gain(self, correlations: Floats, search: Search) -> float:
        """An error E changes the inverse P by P E P. Given neighbours, P is that of the nearest two."""
        links = correlations * (1 - (identity := np.eye(len(correlations))))
        if isinstance(search, InverseSearch) and search.marginal is None:
            inverse = np.linalg.inv(identity + links)
            return float(np.mean((inverse**2).sum(0) / np.abs(inverse.diagonal())))
        nearest = np.abs(links).max(1).clip(max=ROUNDS_TO_ONE)
        return float(IN_A_CHAIN * np.mean((1 + nearest**2) / (1 - nearest**2)))

    @property
    def conditioning_(self) -> str:
        return self.result_.details.conditioning
