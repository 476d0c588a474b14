"""The estimators, one to a file. Each checks its input, calls the stages and keeps the result."""
