"""Screens between two sets of variables: by correlation, or by regression coefficient."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from corrgraph._base import Array
from corrgraph.scan import Block, Loadable, one_blas_thread
from corrgraph.scores.inverse import Inverse, require_room_to_invert
from corrgraph.scores.ranks import shape_losses
from corrgraph.screens.correlation import CorrelationScreen
from corrgraph.screens.design import read_design
from corrgraph.screens.inputs import read_samples
from corrgraph.screens.normalising import normalised
from corrgraph.screens.prepare import Prepared, prepare
from corrgraph.screens.responses import ORDER_FINDINGS, explains_order, joined, read_responses, sorting_key
from corrgraph.screens.search import Search
from corrgraph.screens.settings import Settings
from corrgraph.screens.summary import Summary, counted

ORDER_EXPLAINED = "The rows are sorted by a response and show no other order, so they count as independent."
ORDER_CONFOUNDED = (
    "The rows are sorted by a response, and X drifts along the rows apart from it, so most of that "
    "response's links cannot be told from drift. If the order means nothing, use ordered=False."
)


class BipartiteCorrelationScreen(CorrelationScreen):
    """Find the variables of X that are correlated with those of Y, such as genes with symptoms.

    Only pairs with one end in each set are tested. An edge's `source` is from X, and nodes have the
    column `bipartite`: 0 for X and 1 for Y.

    Parameters
    ----------
    alpha, threshold, min_degree, control, method, null, ordered, max_edges
        As in `CorrelationScreen`. A hub may be of either set.
    n_features_to_select : int, optional
        `transform` keeps this many columns of X: the best connected, and then those with the strongest
        links, significant or not. By default it keeps X's hubs.
    layer : str, optional
        The layer to use where X is an AnnData.
    n_jobs, random_state, verbose, device
        As in `CorrelationScreen`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(80, 1000))
    >>> BipartiteCorrelationScreen().fit(X, X[:, 3] - X[:, 7]).get_support(indices=True).tolist()
    [3, 7]
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, Y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen every column of X against every column of Y.

        Parameters
        ----------
        X : array, pandas or polars frame, sparse matrix or AnnData
            Rows are samples and columns are variables. NaN means missing.
        Y : the same, or one column
            The responses. Unnamed ones become ``y0``, ``y1`` and so on. One column of text or
            categories becomes an indicator for each class.
        covariates : series or table, optional
            Numbers and categories whose effects are removed from both sets.
        groups : sequence, optional
            Labels for rows that are not independent.

        Returns
        -------
        self
        """
        settings = Settings.of(self.get_params())
        if Y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        data = normalised(read_samples(X, settings.layer, min_variables=1), settings)
        # Responses are seldom of X's kind, so a normalisation that was named is X's alone.
        responses = normalised(
            read_responses(Y, data), replace(settings, normalize=settings.normalize and "auto")
        )
        both, p, q = joined(data, responses), len(data.names), len(responses.names)
        design = read_design(both, covariates, groups)
        if settings.min_degree > max(p, q):
            raise ValueError(f"min_degree={settings.min_degree} is more than either set has variables.")
        unanswered = np.zeros(data.values.shape[0], bool)
        if isinstance(responses.values, np.ndarray):
            unanswered[:] = np.isnan(responses.values).all(1)
        if unanswered.any():
            design = design.among(~unanswered, "with a value of Y")
        sides = np.repeat([0, 1], [p, q])
        prepared, self._order_note = prepare(both, design, settings, sides), None
        serial = settings.ordered == "auto" and ORDER_FINDINGS & set(prepared.findings)
        if serial and (key := sorting_key(responses, design)) is not None:
            self._order_note = ORDER_CONFOUNDED
            if explains_order(key, data, design, settings):
                prepared = prepare(both, design, replace(settings, ordered=False), sides)
                self._order_note = ORDER_EXPLAINED
        prepared, search = self._plan_between(prepared, sides)
        self._search(prepared, search, both.names, settings)
        self._remember_columns(data)
        self._arguments = {"Y": Y, "covariates": covariates, "groups": groups}
        self._n_rows, self._n_unanswered = int((~unanswered).sum()), int(unanswered.sum())
        wanted = settings.n_features_to_select
        self._by_best_link = np.arange(0) if wanted is None else self._best_linked(min(wanted, p))
        return self

    def _plan_between(self, prepared: Prepared, sides: Array) -> tuple[Prepared, Search]:
        first, second = ([b for b in prepared.blocks if sides[b.nodes[0]] == side] for side in (0, 1))
        first = self._predictors(first, prepared) if first else first
        return replace(prepared, blocks=first + second), Search(
            first, prepared.test, prepared.workers, second
        )

    def _predictors(self, blocks: list[Loadable], prepared: Prepared) -> list[Loadable]:
        """The scores of X that meet those of Y."""
        return blocks

    def _best_linked(self, count: int) -> Array:
        """X's columns by the Gaussian p-value of their best link, which allows for gaps."""
        search = self._hub_test.search
        search = replace(search, test=replace(search.test, guarded=None))
        level = np.log(4 * count / search.n_tests)  # noise alone passes enough; lower would be slow
        while True:
            closeness = search.best_links(1, len(self.variables_), min(level, 0))[: self.n_features_in_, 0]
            if level >= 0 or (closeness >= -level).sum() >= count:
                return np.argsort(-closeness, kind="stable")[:count]
            level += 3

    def _ranked_features(self) -> Array:
        hubs = self._ranked_hubs()
        return pd.unique(np.r_[hubs[hubs < self.n_features_in_], self._by_best_link])

    def nodes(self) -> pd.DataFrame:
        """X's variables and then Y's, with the columns of `hubs` and `bipartite`: 0 for X, 1 for Y."""
        nodes = super().nodes()
        return nodes.assign(bipartite=(np.arange(len(nodes)) >= self.n_features_in_).astype(int))

    def summary(self) -> Summary:
        """A short account, which also counts the linked variables of each set."""
        summary = super().summary()
        p, linked = self.n_features_in_, self.degree_ > 0
        facts = {
            "n_predictors": p,
            "n_responses": len(linked) - p,
            "n_linked_predictors": linked[:p].sum(),
            "n_linked_responses": linked[p:].sum(),
        }
        lines = [
            f"Edges run between the two sets only. They link {linked[:p].sum():,} of "
            f"{counted(p, 'variable')} with {linked[p:].sum():,} of {counted(len(linked) - p, 'response')}."
        ]
        if self._order_note:
            lines.append(self._order_note)
        if self._n_unanswered:
            lines.append(f"Left out for lack of any response: {counted(self._n_unanswered, 'row')}.")
        if (wanted := self._settings.n_features_to_select) is not None and wanted > linked[:p].sum():
            lines.append(f"transform keeps the best {min(wanted, p):,} variables; not all are significant.")
        summary = summary.extended(lines, **facts)
        shape = f"{counted(p, 'variable')} and {counted(len(linked) - p, 'response')}"
        summary.title = summary.title.replace(f"{len(linked):,} variables", shape)
        return summary


def _inverted(parts: list[Array], n_sums: int) -> list[Array]:
    inverse = Inverse.of(parts, sum(map(len, parts)), parts[0].shape[1], n_sums)
    return [inverse.scores(units) for units in parts]


class PredictiveCorrelationScreen(BipartiteCorrelationScreen):
    """Find the variables of X that help to predict those of Y, by their minimum-norm regression coefficients.

    `correlation` is that of a response with the variable's normalised row of the pseudo-inverse of X: its
    coefficient, scaled so that noise gives every variable the same distribution. That finds variables
    whose own correlation a common factor hides. The p-values are for a response that is unrelated to all
    of X, so an edge means "helps predict", not "has a non-zero coefficient".

    Parameters
    ----------
    alpha, threshold, min_degree, control, method, null, ordered, n_features_to_select, max_edges, layer
        As in `BipartiteCorrelationScreen`.
    n_jobs, random_state, verbose, device
        As in `CorrelationScreen`.

    Examples
    --------
    Variable 3 matters, though it is not correlated with the response.

    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 1000)) + rng.normal(size=(200, 1))
    >>> y = X[:, :3].sum(axis=1) - 1.5 * X[:, 3]
    >>> PredictiveCorrelationScreen(n_features_to_select=4).fit(X, y).get_support(indices=True).tolist()
    [0, 1, 2, 3]
    """

    def _predictors(self, blocks: list[Loadable], prepared: Prepared) -> list[Loadable]:
        n, p, adjustment = prepared.test.n_samples, sum(len(b.nodes) for b in blocks), prepared.acting
        require_room_to_invert(n, p)
        loaded = [block.load() for block in blocks]
        with one_blas_thread():
            # A gap counts as the variable's mean, so the inverted scores have none.
            units = _inverted([block.units for block in loaded], prepared.n_sums)
            inverted = [Block.of(b.nodes, u, b.engine) for b, u in zip(loaded, units, strict=True)]
            if adjustment is None:
                return list(inverted)
            if prepared.test.separate:
                units = _inverted([block.notes.units for block in loaded], prepared.n_sums)
        # Inverting mixes the variables, so their own ties say nothing of the shape that results.
        origins = (
            b.notes._replace(tie_loss=shape_losses(u, None)[0]) for b, u in zip(loaded, units, strict=True)
        )
        traits = (adjustment.traits(u, None, origin) for u, origin in zip(units, origins, strict=True))
        return [replace(block, notes=notes) for block, notes in zip(inverted, traits, strict=True)]

    def summary(self) -> Summary:
        """A short account, which also says what an edge means."""
        lines = [
            "An edge means that the variable helps predict the response, not that it has a non-zero "
            "coefficient: the p-values are for a response that is unrelated to all the variables."
        ]
        summary = super().summary()
        if not self.n_edges_ and self._settings.n_features_to_select is None:
            lines.append(
                "A response that follows many variables at once may have no single significant one. "
                "To select for prediction, set n_features_to_select."
            )
        if summary["n_missing_values"]:
            lines.append("In the regression, a gap in X counts as that variable's mean.")
        return summary.extended(lines)
