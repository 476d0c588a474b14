"""Bundled real examples (``load_*``), and simulators that also return the true graph (``make_*``)."""

from corrgraph.datasets.conditional import (
    make_banded,
    make_coupled_blocks,
    make_hubs,
    make_multiscale,
    make_poisson_field,
)
from corrgraph.datasets.examples import example_path, load_myoblast_samples, load_myoblasts, load_sachs
from corrgraph.datasets.lagged import make_lagged
from corrgraph.datasets.marginal import make_block_diagonal, make_moving_average, make_spike_in
from corrgraph.datasets.simulation import Simulation

__all__ = [
    "Simulation",
    "example_path",
    "load_myoblast_samples",
    "load_myoblasts",
    "load_sachs",
    "make_banded",
    "make_block_diagonal",
    "make_coupled_blocks",
    "make_hubs",
    "make_lagged",
    "make_moving_average",
    "make_multiscale",
    "make_poisson_field",
    "make_spike_in",
]
