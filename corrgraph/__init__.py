"""Correlation mining with true p-values, for far more variables than samples."""
