"""The screen for nodes of several channels."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from corrgraph._base import Array, Floats, Indices
from corrgraph._data.design import read_design
from corrgraph._data.settings import Settings
from corrgraph._data.table import is_anndata
from corrgraph._messages import counted, refusal
from corrgraph._result.graph import position
from corrgraph._stages.fit import KeptScores
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Gathered
from corrgraph.screens.channels.bundles import ChannelFacts
from corrgraph.screens.channels.search import ChannelScreen, ChannelSearch, screen_channels
from corrgraph.screens.channels.statistics import Wilks
from corrgraph.screens.channels.wording import CanonicalWording, canonical_answer
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.repetition import Repetition


def _is_cube(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.ndim == 3


def _is_list_of_cubes(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and all(map(_is_cube, X))


def _require_labels(labels: Any, count: int, noun: str) -> None:
    if not pd.api.types.is_list_like(labels):
        raise refusal(f"`nodes` must have a label for each {noun}; got {{got}}.", got=repr(labels))
    if len(labels) != count:
        raise refusal(f"`nodes` has {len(labels):,} labels for {counted(count, noun)}.")


def flattened(X: Any, nodes: Any) -> tuple[Any, Any]:
    """X as samples by channels, and each channel's node where X itself says that."""
    if _is_list_of_cubes(X):
        tables, labels = zip(*(flattened(cube, nodes) for cube in X), strict=True)
        return list(tables), labels[0]
    if _is_cube(X):
        nodes = np.arange(X.shape[1]) if nodes is None else nodes
        _require_labels(nodes, X.shape[1], "node")
        channels = pd.MultiIndex.from_product([nodes, range(X.shape[2])])
        return pd.DataFrame(X.reshape(len(X), -1), columns=channels), channels.get_level_values(0)
    if isinstance(nodes, str):
        if not is_anndata(X) or nodes not in X.var:
            raise ValueError(f"nodes={nodes!r} must name a column of an AnnData's var. Or pass the labels.")
        return X, X.var[nodes].to_numpy()
    columns = getattr(X[0] if isinstance(X, list) and X else X, "columns", None)
    return X, columns.get_level_values(0) if nodes is None and isinstance(columns, pd.MultiIndex) else nodes


def as_fitted(X: Any, owners: Indices, columns: pd.Index) -> Any:
    """X with any array of samples by nodes by channels as a table with the `columns` of the fit."""
    if _is_list_of_cubes(X):
        return [as_fitted(cube, owners, columns) for cube in X]
    if not _is_cube(X):
        return X
    n_nodes, n_channels = X.shape[1:]
    if n_nodes * n_channels != len(owners) or np.diff(owners.reshape(n_nodes, n_channels)).any():
        raise ValueError(f"X has {n_nodes:,} nodes of {n_channels:,} channels, unlike the data of the fit.")
    return pd.DataFrame(X.reshape(len(X), -1), columns=columns)


def read_nodes(labels: Any, columns: pd.Index) -> tuple[Indices, pd.Index]:
    """Each column's node, or -1, and the nodes' names. Without labels, each column is a node."""
    if labels is None:
        return np.arange(len(columns)), columns
    if isinstance(labels, pd.Series | Mapping):
        given = pd.Series(labels)
        by_name = columns.isin(given.index).any()
        labels = given[~given.index.duplicated()].reindex(columns) if by_name else given
    _require_labels(labels, len(columns), "column")
    owners, names = pd.factorize(pd.Index(list(labels), tupleize_cols=False))
    if len(names) < 2:
        raise refusal(f"`nodes` names {len(names)} node(s); a screen needs at least 2.")
    return owners, names


def _loadings(kept: KeptScores, owners: Indices, ends: tuple[int, int]) -> tuple[Indices, Floats]:
    """Two nodes' usable columns, and their correlations with their own and the other canonical variate."""
    assert isinstance(kept.search, ChannelSearch)
    one, other = map(kept.search.locate, ends)
    if one is None or other is None:
        raise ValueError("One of the nodes has no channel that varies.")
    first, second = (bundle.bases[rows[0]] for bundle, rows in (one, other))
    left, _, right = np.linalg.svd(first @ second.T)
    variates, wanted = np.array([left[:, 0] @ first, right[0] @ second]), np.zeros(len(owners), bool)
    for block in kept.prepared.blocks:
        wanted[block.nodes] = np.isin(owners[block.nodes], ends)
    columns = np.flatnonzero(wanted)
    loadings = Gathered.of(kept.prepared.blocks, wanted, variates.shape[1]).units @ variates.T
    of_first = owners[columns] == ends[0]
    loadings *= np.sign(loadings[of_first, 0][np.abs(loadings[of_first, 0]).argmax()])
    order = np.argsort(~of_first, kind="stable")
    return columns[order], np.where(of_first[:, None], loadings, loadings[:, ::-1])[order]


@with_parameters
class CanonicalCorrelationScreen(ChannelScreen):
    """Find linked nodes where a node is a block of columns: a gene's probes, or a sensor's axes.

    `correlation` is the first canonical correlation, which has no sign. The test, Wilks', uses them all.
    Collinear channels count once, and a gap counts as its channel's mean. A node with more channels than a
    quarter of the degrees of freedom is cut to its leading principal components.

    Parameters
    ----------
    **shared
        The parameters of `CorrelationScreen`, but for `min_correlation`. `transform` keeps all the channels
        of the nodes that it selects.

    See Also
    --------
    CorrelationScreen : Links single columns.
    DependenceScreen : Takes functions of one variable as its channels.

    References
    ----------
    - Uurtio et al., 2017
    - Menzel, 2022

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 40, 3))  # samples, nodes, channels
    >>> X[:, 7, 2] += X[:, 3, 0] - X[:, 3, 1]
    >>> CanonicalCorrelationScreen().fit(X).edges()[["source", "target"]]
       source  target
    0       3       7
    """

    WORDING, DETAILS = CanonicalWording, ChannelFacts
    answer = canonical_answer

    _: KW_ONLY
    method: str = Settings.method

    def fit(
        self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None, nodes: Any = None
    ) -> Self:
        """Screen all pairs of nodes.

        Parameters
        ----------
        X : array, frame, sparse matrix or AnnData
            Samples by channels, or an array of samples by nodes by channels.
        y : ignored
        covariates, groups : optional
            As in `CorrelationScreen.fit`.
        nodes : sequence, Series or dict, optional
            Each column's node; a column without one is left out. With an AnnData, it may name a column of
            `var`. By default it is the first level of the columns' MultiIndex. For an array of three
            dimensions, it has one name for each node.
        """
        table, labels = flattened(X, nodes)
        data, settings = self._read(table)
        owners, names = read_nodes(labels, data.names)
        prepared = prepare(data, read_design(data, covariates, groups, settings), settings)
        result, scores = screen_channels(prepared, owners, names, settings, Wilks())
        columns = {"n_channels": np.bincount(owners[owners >= 0]), **result.node_columns}
        result = replace(result, node_columns=columns, tables={"channels": pd.DataFrame({"node": owners})})
        return self._keep(result, data.names, [scores], covariates=covariates, groups=groups, nodes=labels)

    @property
    def _owners(self) -> Indices:
        return self.result_.tables["channels"]["node"].to_numpy()

    def _columns_of(self, by_node: Array) -> Array:
        return np.append(by_node, False)[self._owners]

    def repetition(self, X: Any) -> Repetition:
        table = as_fitted(X, self._owners, self.columns_)
        return replace(super().repetition(table), nodes=np.maximum(self._owners, 0))

    def transform(self, X: Any) -> Any:
        """Keep the channels of the selected nodes, as the columns of a table."""
        return super().transform(as_fitted(X, self._owners, self.columns_))

    def nodes(self) -> pd.DataFrame:
        """Every node, with the columns of `hubs`, its `n_channels`, and the `rank` that was tested."""
        return super().nodes().assign(**self.result_.node_columns)

    def loadings(self, a: Any, b: Any) -> pd.DataFrame:
        """Which channels carry the link between two nodes.

        Parameters
        ----------
        a, b : labels of nodes

        Returns
        -------
        DataFrame
            By channel: its `node`; its `loading`, the correlation with that node's first canonical variate;
            and its `cross_loading`, that with the other node's.

        Examples
        --------
        >>> import numpy as np
        >>> X = np.random.default_rng(0).normal(size=(100, 40, 3))
        >>> X[:, 7, 2] += 2 * X[:, 3, 0]
        >>> CanonicalCorrelationScreen().fit(X).loadings(3, 7).query("loading > 0.9").index.tolist()
        ['3 0', '7 2']
        """
        ends = position(self.variables_, a), position(self.variables_, b)
        if ends[0] == ends[1]:
            raise ValueError(f"A link needs two different nodes; got {a!r} twice.")
        self._require_scores("Finding the channels of a link")
        columns, loadings = _loadings(self._scores[0], self._owners, ends)
        table = pd.DataFrame(loadings, self.columns_[columns].rename("channel"), ["loading", "cross_loading"])
        table.insert(0, "node", self.variables_[self._owners[columns]])
        return table
