"""From a graph to findings: modules, their hubs, eigengenes and traits, and how well they hold."""

from corrgraph.analysis.eigengenes import Eigengenes
from corrgraph.analysis.graphs import weighted_adjacency
from corrgraph.analysis.importance import centrality, community_hubs
from corrgraph.analysis.leiden import communities
from corrgraph.analysis.modules import membership
from corrgraph.analysis.preserved import preservation
from corrgraph.analysis.resampling import stability
from corrgraph.analysis.spectral import spectral_clusters
from corrgraph.analysis.traits import module_traits

__all__ = [
    "Eigengenes",
    "centrality",
    "communities",
    "community_hubs",
    "membership",
    "module_traits",
    "preservation",
    "spectral_clusters",
    "stability",
    "weighted_adjacency",
]
