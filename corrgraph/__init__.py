"""Correlation mining with true p-values, for far more variables than samples.

Names are imported on first use, so that the command starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corrgraph import analysis, datasets, plot, report, theory
    from corrgraph.io import read_annotations, read_gene_sets, read_matrix, read_sample_sheet
    from corrgraph.screens.bipartite import BipartiteCorrelationScreen
    from corrgraph.screens.canonical import CanonicalCorrelationScreen
    from corrgraph.screens.correlation import CorrelationScreen
    from corrgraph.screens.dependence import DependenceScreen
    from corrgraph.screens.differential import DifferentialCorrelationScreen
    from corrgraph.screens.lagged import LaggedCorrelationScreen
    from corrgraph.screens.loading import load
    from corrgraph.screens.partial import PartialCorrelationScreen
    from corrgraph.screens.predictive import PredictiveCorrelationScreen
    from corrgraph.screens.rolling import RollingCorrelationScreen
    from corrgraph.screens.subgraph import SubgraphScreen

__version__ = "0.3.0"
__all__ = [
    "BipartiteCorrelationScreen",
    "CanonicalCorrelationScreen",
    "CorrelationScreen",
    "DependenceScreen",
    "DifferentialCorrelationScreen",
    "LaggedCorrelationScreen",
    "PartialCorrelationScreen",
    "PredictiveCorrelationScreen",
    "RollingCorrelationScreen",
    "SubgraphScreen",
    "analysis",
    "datasets",
    "load",
    "plot",
    "read_annotations",
    "read_gene_sets",
    "read_matrix",
    "read_sample_sheet",
    "report",
    "theory",
]

_HOMES = {
    "CorrelationScreen": "screens.correlation",
    "PartialCorrelationScreen": "screens.partial",
    "BipartiteCorrelationScreen": "screens.bipartite",
    "PredictiveCorrelationScreen": "screens.predictive",
    "LaggedCorrelationScreen": "screens.lagged",
    "CanonicalCorrelationScreen": "screens.canonical",
    "DependenceScreen": "screens.dependence",
    "SubgraphScreen": "screens.subgraph",
    "load": "screens.loading",
    "DifferentialCorrelationScreen": "screens.differential",
    "RollingCorrelationScreen": "screens.rolling",
    "read_annotations": "io",
    "read_gene_sets": "io",
    "read_matrix": "io",
    "read_sample_sheet": "io",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"corrgraph.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"corrgraph.{name}")
    raise AttributeError(f"module 'corrgraph' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
