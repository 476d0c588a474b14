"""The marginal correlation screen."""

from dataclasses import KW_ONLY, replace
from typing import Any, ClassVar, Self

from corrgraph._base import Floats
from corrgraph._data.correlations import read_correlations
from corrgraph._data.design import read_design
from corrgraph._data.settings import Settings
from corrgraph._messages import refusal, say
from corrgraph._stages.fit import all_pairs, require_neighbours, run_search
from corrgraph._stages.prepare import prepare
from corrgraph._stages.prepared import Prepared
from corrgraph._stages.search import Search
from corrgraph._text.wording import Wording
from corrgraph.screens.parameters import with_parameters
from corrgraph.screens.selector import SelectingScreen

SERIES = (
    "Only links within the same row were tested. A LaggedCorrelationScreen (`max_lag`) finds delayed ones."
)


class CorrelationWording(Wording):
    def meaning(self) -> list[str]:
        return super().meaning() + [say(SERIES)] * self.facts.is_series


@with_parameters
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
    min_correlation : float, default 0
        Test that the true |correlation| exceeds this, and not just zero.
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
        The number of leading principal components to remove; ``"auto"`` takes the broad ones.
    ordered : "auto" or bool, default "auto"
        Whether the rows are a sequence. ``"auto"`` goes by their dates or else by their values; with
        False, their order has no effect.
    skip : sequence of str, default ()
        Steps not to take, by their names in `steps`. The promise then assumes that they are not needed.
    keep : {"hubs", "representatives"}, default "hubs"
        What `transform` keeps. No two representatives share an edge, and every other variable has an edge
        to one of them.
    n_features_to_select : int, optional
        `transform` keeps at most this many, the best connected first.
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

    Attributes
    ----------
    scores_ : ndarray
        For each column of X, its number of edges plus their mean |r|. `transform` ranks hubs by it.

    See Also
    --------
    PartialCorrelationScreen : Keeps only the direct links.
    BipartiteCorrelationScreen : Links the variables to responses.
    DependenceScreen : Also finds links that are not monotone.

    References
    ----------
    - Hero and Rajaratnam, 2011
    - Hero and Rajaratnam, 2012
    - Benjamini and Hochberg, 1995

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 1000))
    >>> X[:, 7] += 2 * X[:, 3]
    >>> CorrelationScreen().fit(X).edges()[["source", "target"]]
       source  target
    0       3       7
    """

    WORDING: ClassVar[type[Wording]] = CorrelationWording

    _: KW_ONLY
    min_degree: int = Settings.min_degree
    control: str = Settings.control
    min_correlation: float = Settings.min_correlation
    method: str = Settings.method
    ordered: bool | str = Settings.ordered
    keep: str = Settings.keep

    def fit(self, X: Any, y: Any = None, covariates: Any = None, groups: Any = None) -> Self:
        """Screen all pairs of columns.

        Parameters
        ----------
        X : array, frame, sparse matrix or AnnData
            Rows are samples and columns are variables. NaN means missing. A list of tables, one for each
            subject, is taken as one table with `groups`.
        y : ignored
        covariates : series or table, optional
            Numbers and categories whose effects are removed first, such as batch or age. Where X is a list
            of recordings, this may be a list too, with each one's own table of confounds.
        groups : sequence, optional
            Labels for rows that are not independent: replicates, or one subject's visits. With an
            AnnData, this and `covariates` may be names of `obs` columns.
        """
        data, settings = self._read(X)
        require_neighbours(settings, len(data.names) - 1)
        prepared = prepare(data, read_design(data, covariates, groups, settings), settings)
        prepared, search, details = self._plan(prepared, settings)
        result, scores = run_search(prepared, search, settings)
        result = replace(result, details=details)
        return self._keep(result, data.names, [scores], covariates=covariates, groups=groups)

    def fit_correlation(self, R: Any, n_samples: int) -> Self:
        """Screen a matrix of correlations, such as a paper prints. Without the data, no guard can run.

        Parameters
        ----------
        R : array or frame
            Pearson's correlations, or covariances. One triangle is enough, and rounding is allowed for.
        n_samples : int
            The number of independent samples behind each correlation.

        Returns
        -------
        self
            With all that needs no samples: not `adjusted` or `audit`.

        Examples
        --------
        >>> R = [[1, 0.45, 0.08], [0.45, 1, -0.12], [0.08, -0.12, 1]]
        >>> CorrelationScreen().fit_correlation(R, n_samples=80).edges()[["source", "target", "correlation"]]
           source  target  correlation
        0       0       1         0.45
        """
        settings, given = self.checked_settings(), read_correlations(R, n_samples)
        if settings.plain_method != "pearson" or settings.normalize not in ("auto", None):
            raise refusal("`method` and `normalize` act on data, so a matrix of correlations takes neither.")
        data = given.data
        settings = replace(settings, null="gaussian", normalize=None, ordered=False, skip=())
        require_neighbours(settings, len(data.names) - 1)
        prepared = prepare(data, read_design(data, None, None), settings)
        prepared, search, details = self._plan(prepared, settings)
        record = given.allowing_for(self._gain(given.matrix, search), n_samples - search.test.dof_used)
        test = replace(search.test, dof_used=search.test.dof_used + record.n_samples_lost)
        prepared, search = replace(prepared, test=test), replace(search, test=test)
        result, scores = run_search(prepared, search, settings)
        result = replace(result, facts=replace(result.facts, given_matrix=record), details=details)
        return self._keep(result, data.names, [scores])

    def _plan(self, prepared: Prepared, settings: Settings) -> tuple[Prepared, Search, Any]:
        """The scores to scan, the search among them, and the result's `details`."""
        return prepared, all_pairs(prepared, settings), None

    def _gain(self, correlations: Floats, search: Search) -> float:
        """How many times an error in the correlations grows in what a typical edge reports."""
        return 1.0
