from . import analysis as analysis
from . import datasets as datasets
from . import plot as plot
from . import report as report
from . import theory as theory
from .io import read_annotations as read_annotations
from .io import read_gene_sets as read_gene_sets
from .io import read_matrix as read_matrix
from .io import read_sample_sheet as read_sample_sheet
from .screens.change.differential import DifferentialCorrelationScreen as DifferentialCorrelationScreen
from .screens.change.rolling import RollingCorrelationScreen as RollingCorrelationScreen
from .screens.channels.canonical import CanonicalCorrelationScreen as CanonicalCorrelationScreen
from .screens.channels.dependence import DependenceScreen as DependenceScreen
from .screens.correlation import CorrelationScreen as CorrelationScreen
from .screens.covariance import ScreenedCovariance as ScreenedCovariance
from .screens.lagged.estimator import LaggedCorrelationScreen as LaggedCorrelationScreen
from .screens.loading import load as load
from .screens.partial.estimator import PartialCorrelationScreen as PartialCorrelationScreen
from .screens.responses.estimator import BipartiteCorrelationScreen as BipartiteCorrelationScreen
from .screens.responses.estimator import PredictiveCorrelationScreen as PredictiveCorrelationScreen
from .screens.subgraph.estimator import SubgraphScreen as SubgraphScreen

__all__: list[str]
__version__: str
