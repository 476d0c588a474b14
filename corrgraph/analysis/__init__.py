"""From a graph to findings: communities, clusters, central variables and eigengenes."""

from corrgraph.analysis.eigengenes import Eigengenes
from corrgraph.analysis.graphs import weighted_adjacency
from corrgraph.analysis.importance import centrality, community_hubs
from corrgraph.analysis.leiden import communities
from corrgraph.analysis.spectral import spectral_clusters

__all__ = [
    "Eigengenes",
    "centrality",
    "communities",
    "community_hubs",
    "spectral_clusters",
    "weighted_adjacency",
]
