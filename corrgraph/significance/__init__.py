"""From correlations to p-values: diagnostics, the test of a pair, multiplicity and the hub null."""
