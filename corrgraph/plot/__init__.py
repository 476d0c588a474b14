"""Figures of a fitted screen, and its network drawn for Gephi.

Each plot takes ``ax=`` and returns the matplotlib axes.
"""

from corrgraph.plot.curves import degree_distribution, phase_transition, waterfall
from corrgraph.plot.drawing import Drawing, arrange
from corrgraph.plot.gephi import write_gephi
from corrgraph.plot.lags import cross_correlation
from corrgraph.plot.matrix import heatmap
from corrgraph.plot.modules import module_map
from corrgraph.plot.networks import network
from corrgraph.plot.power import power_curve
from corrgraph.plot.scatter import edge_scatter
from corrgraph.plot.traits import module_traits
from corrgraph.plot.windows import timeline

__all__ = [
    "Drawing",
    "arrange",
    "cross_correlation",
    "degree_distribution",
    "edge_scatter",
    "heatmap",
    "module_map",
    "module_traits",
    "network",
    "phase_transition",
    "power_curve",
    "timeline",
    "waterfall",
    "write_gephi",
]
