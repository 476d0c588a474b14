"""`--by`: the samples that share a value, each set with a folder of its own."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pandas as pd

from corrgraph._export.annotations import with_underscores
from corrgraph.cli.columns import as_text
from corrgraph.cli.study import Study

MOST_SUBSETS, LONGEST_NAME = 200, 40


def _folder_names(values: list[str]) -> list[str]:
    """Names that are safe and distinct on every file system. The prefix keeps out Windows' devices."""
    plain = (re.sub(r"[^\w+-]+", "_", unicodedata.normalize("NFC", value)) for value in values)
    return with_underscores((f"by-{name[:LONGEST_NAME]}" for name in plain), key=str.casefold)


def subsets(study: Study, column: pd.Series, notes: list[str]) -> Iterator[tuple[str, str, Study]]:
    """Each value of the column, the name of its folder, and its samples."""
    codes, found = pd.factorize(as_text(column))
    if not 0 < len(found) <= MOST_SUBSETS:
        raise ValueError(
            f"--by needs categories, {MOST_SUBSETS} at most, but {column.name!r} has {len(found):,} values."
        )
    if lacking := (codes < 0).sum():
        notes.append(f"Left out the samples without a {column.name}: {lacking:,}.")
    named = enumerate(zip(found, _folder_names(found.tolist()), strict=True))
    return ((value, name, study.take(np.flatnonzero(codes == k))) for k, (value, name) in named)
