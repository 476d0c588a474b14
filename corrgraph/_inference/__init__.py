"""The null of a pair, intervals, multiplicity, and the null of a hub."""
