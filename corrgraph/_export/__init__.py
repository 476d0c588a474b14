"""Graphs and tables as files, and as networkx and igraph objects."""
