"""Opening a saved screen."""

from os import PathLike

import corrgraph
from corrgraph._result.storage import read_saved
from corrgraph.screens.base import Screen


def load(path: str | PathLike[str]) -> Screen:
    """Open a screen that `Screen.save` wrote. No code in the file is run.

    It gives its tables, summary and graphs, and serves `prune`, `transform`, the analyses and the report.
    What takes another scan, such as `hub_pvalues` of another degree, needs a new fit.

    Parameters
    ----------
    path : path

    Examples
    --------
    >>> import tempfile
    >>> import corrgraph
    >>> screen = corrgraph.CorrelationScreen().fit(corrgraph.datasets.load_myoblasts().iloc[:, :200])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     screen.save(f"{folder}/genes.corrgraph")
    ...     corrgraph.load(f"{folder}/genes.corrgraph")
    CorrelationScreen()
    """
    name, parameters, result, columns = read_saved(path)
    if name not in corrgraph.__all__ or not name.endswith("Screen"):
        raise ValueError(f"{path} holds a {name!r}, which this corrgraph lacks. Upgrade corrgraph.")
    try:
        return getattr(corrgraph, name).restored(parameters, result, columns)
    except TypeError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
