"""Figures of a fitted screen, and its network drawn for Gephi.

Each plot takes ``ax=`` and returns the matplotlib axes.
"""

from corrgraph.plot.curves import degree_distribution, phase_transition, power_curve, waterfall
from corrgraph.plot.drawing import Drawing, arrange
from corrgraph.plot.gephi import write_gephi
from corrgraph.plot.lags import cross_correlation
from corrgraph.plot.networks import network
from corrgraph.plot.values import edge_scatter, heatmap
from corrgraph.plot.windows import timeline

__all__ = [
    "Drawing",
    "arrange",
    "cross_correlation",
    "degree_distribution",
    "edge_scatter",
    "heatmap",
    "network",
    "phase_transition",
    "power_curve",
    "timeline",
    "waterfall",
    "write_gephi",
]
