"""Columns in, unit vectors out, so that correlations become dot products.

Throughout this stage a variable is a *row* of a C-ordered float64 array. `present` is None for
complete data, and otherwise a mask that is False in the gaps, where the values are zero.
"""
