"""From what users pass to `fit` to arrays that are checked and lined up by label."""
