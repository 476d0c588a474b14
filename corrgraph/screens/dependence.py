"""The screen for any smooth dependence."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from corrgraph._channels.cosines import prepare_cosines, rank_correlations
from corrgraph._channels.fit import screen_channels
from corrgraph._channels.statistics import Pillai
from corrgraph._data.design import read_design
from corrgraph._messages import Message, counted, say
from corrgraph._stages.describe import describe
from corrgraph._stages.fit import all_pairs
from corrgraph._stages.prepare import prepare
from corrgraph.screens.selector import SelectingScreen

METHOD = "Each variable was then represented by the first cosines of its ranks, four at most."


class DependenceScreen(SelectingScreen):
    """Find pairs that depend on each other smoothly, monotone or not: parabolas, waves, funnels and rings.

    `correlation` is the largest between smooth functions of the two variables, and has no sign. `monotone`
    is their rank correlation, and `nonlinear` marks the edges that a `CorrelationScreen` with the same
    settings would miss. A variable with half of its values equal is tested for monotone links alone.

    Parameters
    ----------
    **shared
        The parameters of `CorrelationScreen`, but for `method` and `min_correlation`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(150, 200))
    >>> X[:, 7] += 2 * X[:, 3] ** 2
    >>> DependenceScreen().fit(X).edges()[["source", "target", "nonlinear"]]
       source  target  nonlinear
    0       3       7       True
    """

    _MEANINGLESS: ClassVar = {
        "method": "it works on functions of the ranks",
        "min_correlation": "its test is of several correlations together",
    }

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen all pairs of columns. The arguments are those of `CorrelationScreen.fit`."""
        data, settings = self._read(X)
        n_rows, tested = data.values.shape[0], replace(settings, threshold="auto")
        variables = prepare(data, read_design(data, covariates, groups), tested)
        channels, owners = prepare_cosines(data, variables, tested)
        result, scores, _ = screen_channels(
            channels, owners, data.names, settings, len(variables.design.covariates), Pillai()
        )

        graph, linear = result.graph, all_pairs(variables, data.names, settings)
        found = linear.run(replace(settings, min_degree=1), linear.hub_rate(1)).graph
        columns = {
            "monotone": rank_correlations(variables, graph.pairs),
            "nonlinear": ~graph.shares_edges_with(found),
        }
        account = describe(variables, tested, n_rows, graph.n_tests)
        account = replace(
            account,
            statements=account.statements[:-1],
            checks=account.checks
            + tuple((replace(c, test=f"cosines: {c.test}"), a) for c, a in result.account.checks),
            methods=(*account.methods, METHOD, result.account.methods[-1]),
        )
        claim = say(
            "An edge's correlation is the largest between smooth functions of its two ends. It has no sign."
        )
        result = replace(result, graph=replace(graph, columns=columns), account=account.extended(claim))
        return self._keep(result, data.names, [scores], covariates=covariates, groups=groups)

    def _statements(self) -> tuple[list[Message], dict[str, Any]]:
        statements, facts = super()._statements()
        if count := int(np.count_nonzero(self._graph.columns["nonlinear"])):
            statements.insert(
                1, say(f"A correlation screen would miss {counted(count, 'edge')}; see the column nonlinear.")
            )
        return statements, facts | {"n_nonlinear": count}
