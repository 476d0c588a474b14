"""The steps of one fit: score the data, search the pairs, and describe what was done."""
