"""The screen for triangles, cliques and other small shapes."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from corrgraph._data.design import read_design
from corrgraph._data.settings import Settings
from corrgraph._result.result import Ability, Result
from corrgraph._rules import check_counts
from corrgraph._shapes import Shape
from corrgraph._stages.fit import all_pairs, decoys_among, run_search
from corrgraph._stages.prepare import prepare
from corrgraph._workers import Workers
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.selector import SelectingScreen
from corrgraph.screens.subgraph.search import RankedGraph, SubgraphSearch
from corrgraph.screens.subgraph.wording import ShapeFacts, SubgraphWording, shapes_answer


@with_parameters
class SubgraphScreen(SelectingScreen):
    """Find copies of a small shape, such as triangles, where no single edge need be significant.

    The graph holds the edges that lie in a copy, and a variable's p-value is that of its best copy.

    Parameters
    ----------
    shape : int or networkx graph, default 3
        The size of a clique, 3 to 6, or a connected graph of up to five nodes. A copy may have further edges.
    alpha : float, default 0.05
        The chance that a variable which is independent of the rest lies in any reported copy.
    **shared
        The other parameters of `CorrelationScreen`, but for `min_degree` and `control`.

    See Also
    --------
    CorrelationScreen : With `min_degree`, finds stars whose single edges need not be significant.

    References
    ----------
    - Hero and Rajaratnam, 2012

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(60, 1000))
    >>> X[:, [3, 7, 9]] += 1.5 * rng.normal(size=(60, 1))
    >>> sorted(SubgraphScreen().fit(X).subgraphs()["members"][0])
    [3, 7, 9]
    """

    ABILITIES, WORDING, DETAILS = Ability.SIGNED | Ability.ADJUSTED, SubgraphWording, ShapeFacts
    answer = shapes_answer
    RULES: ClassVar = {"shape": (lambda shape: bool(Shape.of(shape)), "")}  # it raises its own error

    shape: Any = 3
    _: KW_ONLY
    alpha: float = Settings.alpha
    min_correlation: float = Settings.min_correlation
    method: str = Settings.method
    ordered: bool | str = Settings.ordered
    keep: str = Settings.keep

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen all sets of columns. The arguments are those of `CorrelationScreen.fit`."""
        data, settings = self._read(X)
        shape = Shape.of(self.shape)
        prepared = prepare(data, read_design(data, covariates, groups, settings), settings)
        decoys = decoys_among(prepared, prepared.blocks, settings.seed) if prepared.adjustment else None
        own = {"shape": shape, "decoys": decoys, "alpha": settings.alpha, "max_edges": settings.max_edges}
        search = all_pairs(prepared, settings, SubgraphSearch, **own)
        result, scores = run_search(prepared, search, settings)
        edges = pd.DataFrame(shape.edges, columns=["source", "target"])
        facts = replace(result.facts, effective=None)
        result = replace(result, facts=facts, details=ShapeFacts(shape.name), tables={"shape": edges})
        return self._keep(result, data.names, [scores], covariates=covariates, groups=groups)

    @property
    def _shape(self) -> Shape:
        edges = self.result_.tables["shape"].to_numpy()
        return Shape(int(edges.max()) + 1, tuple(map(tuple, edges.tolist())))

    def subgraphs(self, max_copies: int = 1000) -> pd.DataFrame:
        """The strongest copies. Real data may have billions, so they are never all listed.

        Parameters
        ----------
        max_copies : int, default 1000

        Returns
        -------
        DataFrame
            `members`, `correlation` (that of the weakest edge) and `pvalue_adjusted`.
        """
        check_counts(max_copies=max_copies)
        graph, shape = self._graph, self._shape
        copies, log_levels = RankedGraph.of(graph).strongest_copies(shape, max_copies)
        ends = copies[:, np.array(shape.edges)]
        links = graph.to_sparse()[ends[..., 0].ravel(), ends[..., 1].ravel()] if len(copies) else np.zeros(0)
        links = np.reshape(links, (-1, len(shape.edges)))
        columns = {
            "members": [tuple(graph.names[copy].tolist()) for copy in copies],
            "correlation": links[np.arange(len(links)), np.abs(links).argmin(1)],
            "pvalue_adjusted": np.exp(self.result_.hub_rate.log_pvalues(log_levels)),
        }
        return pd.DataFrame(columns)

    def _at_alpha(self, alpha: float) -> Result:
        result = super()._at_alpha(alpha)
        inside = RankedGraph.of(result.graph).in_copies(self._shape, Workers(result.settings.n_jobs))
        return result.with_edges(result.graph.shares_edges_with(inside))
