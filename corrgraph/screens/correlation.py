"""The marginal correlation screen."""

from typing import Any, Self

import pandas as pd

from corrgraph import theory
from corrgraph._base import MIN_SAMPLES
from corrgraph.screens.design import Design, read_design
from corrgraph.screens.hubs import HubTest
from corrgraph.screens.inputs import Data, read_samples
from corrgraph.screens.normalising import normalised
from corrgraph.screens.prepare import Prepared, prepare
from corrgraph.screens.search import Search
from corrgraph.screens.selector import SelectingScreen
from corrgraph.screens.settings import Settings


class CorrelationScreen(SelectingScreen):
    """Find the pairs of variables that are correlated beyond chance, and the hubs among them.

    Parameters
    ----------
    alpha : float, default 0.05
        The error rate to hold.
    threshold : "auto" or float, default "auto"
        ``"auto"`` keeps what is significant at `alpha`. A number keeps exactly the pairs whose
        correlation is at least that large, significant or not, each with its p-values.
    min_degree : int, default 1
        The degree that makes a hub. Above 1, `alpha` is the chance of any false *hub*: the threshold
        drops, and single edges need not be significant.
    control : {"fwer", "fdr"}, default "fwer"
        Whether `alpha` is the chance of any false edge, or the expected share of false edges.
    method : {"auto", "pearson", "spearman", "bicor"}, default "auto"
        The correlation to report. ``"auto"`` is the one that is tested: Pearson's, of the values as the
        guards leave them. With ``null="gaussian"`` or a numeric `threshold` it is plain Pearson's. A named
        method must be significant itself, and agree in sign with the tested one. ``"bicor"`` is the
        biweight midcorrelation.
    null : {"auto", "gaussian"}, default "auto"
        ``"auto"`` examines the data and guards against skew, outliers, ties and dependent samples.
        ``"gaussian"`` is the published theory, unchanged.
    normalize : {"auto", "depth", "composition", None}, default "auto"
        Takes sequencing depth out of counts, or closure out of shares of a whole. ``"auto"`` recognises
        both, and their usual logs. It does nothing with ``null="gaussian"`` or a numeric `threshold`.
    remove_factors : int or "auto", default 0
        The number of leading principal components to remove; ``"auto"`` takes those beyond noise.
    ordered : "auto" or bool, default "auto"
        Whether the rows are a sequence. ``"auto"`` goes by their labels and values; with False, their
        order has no effect.
    n_features_to_select : int, optional
        `transform` keeps at most this many of the top hubs; by default, all hubs.
    max_edges : int, default 50_000_000
        Past this, an automatic threshold rises until the graph fits, and a numeric one is refused.
    layer : str, optional
        The layer to use where X is an AnnData.
    n_jobs : int, default -1
        The number of threads; all cores by default. It never changes the result.
    random_state : int, default 0
        Seeds the hub null and `audit`. It has no say in the guards.
    verbose : "auto" or bool, default "auto"
        Whether long steps show progress; by default, on a terminal only.
    device : {"cpu", "cuda"}, default "cpu"
        ``"cuda"`` filters the pairs on a GPU through PyTorch. It never changes the result.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 1000))
    >>> X[:, 7] += 2 * X[:, 3]
    >>> CorrelationScreen().fit(X).edges()[["source", "target"]]
       source  target
    0       3       7
    """

    def __init__(
        self,
        alpha: float = 0.05,
        *,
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
        self.alpha = alpha
        self.threshold = threshold
        self.min_degree = min_degree
        self.control = control
        self.method = method
        self.null = null
        self.normalize = normalize
        self.remove_factors = remove_factors
        self.ordered = ordered
        self.n_features_to_select = n_features_to_select
        self.max_edges = max_edges
        self.layer = layer
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.device = device

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen all pairs of columns.

        Parameters
        ----------
        X : array, pandas or polars frame, sparse matrix or AnnData
            Rows are samples and columns are variables. NaN means missing.
        y : ignored
        covariates : series or table, optional
            Numbers and categories whose effects are removed first, such as batch or age.
        groups : sequence, optional
            Labels for rows that are not independent: replicates, or one subject's visits.

        Returns
        -------
        self
        """
        settings = Settings.of(self.get_params())
        data = normalised(read_samples(X, settings.layer), settings)
        self._fit(data, read_design(data, covariates, groups), settings)
        self._arguments = {"covariates": covariates, "groups": groups}
        return self

    def _fit(self, data: Data, design: Design, settings: Settings) -> Self:
        if settings.min_degree >= len(data.names):
            raise ValueError(
                f"min_degree={settings.min_degree} must be below the {len(data.names)} variables."
            )
        prepared, search = self._plan(prepare(data, design, settings), data.names, settings)
        self._search(prepared, search, data.names, settings)
        self._n_rows = data.values.shape[0]
        self._remember_columns(data)
        return self

    def _search(self, prepared: Prepared, search: Search, names: pd.Index, settings: Settings) -> None:
        hub_test = HubTest.of(prepared, search, settings)
        self._result = search.run(names, settings, hub_test.log_level)
        self._settings, self._prepared, self._hub_test = settings, prepared, hub_test
        n, p = max(self.n_effective_samples_, MIN_SAMPLES), max(hub_test.n_usable, settings.min_degree + 1)
        self.critical_threshold_ = float(theory.critical_threshold(n, p, settings.min_degree))

    def _plan(self, prepared: Prepared, names: pd.Index, settings: Settings) -> tuple[Prepared, Search]:
        """The scores to scan and the search among them."""
        return prepared, Search(prepared.blocks, prepared.test, prepared.workers)
