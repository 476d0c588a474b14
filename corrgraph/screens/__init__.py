"""The estimators. They check their input, join the stages, and keep the result."""
