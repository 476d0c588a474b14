"""Bundled real examples (``load_*``)."""

from corrgraph.datasets.examples import example_path, load_myoblast_samples, load_myoblasts, load_sachs

__all__ = ["example_path", "load_myoblast_samples", "load_myoblasts", "load_sachs"]
