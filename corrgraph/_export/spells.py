"""When each edge exists, as the markup that Gephi's timeline plays."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from corrgraph._base import Floats, Indices
from corrgraph._export.markup import texts, whole
from corrgraph._result.graph import pair_keys

ATTRIBUTE = "window_correlation"


@dataclass(frozen=True, eq=False)
class Spells:
    """The windows in which each pair is an edge, sorted by pair and then by window."""

    names: pd.Index
    keys: Indices  # the lower end's position times the number of names, plus the higher end's
    windows: Indices
    correlations: Floats
    starts: pa.Array  # each window's interval on the timeline, as text; both ends count
    ends: pa.Array
    timeformat: str

    @classmethod
    def of(
        cls,
        names: pd.Index,
        keys: Indices,
        windows: Indices,
        correlations: Floats,
        firsts: pd.Series,
        lasts: pd.Series,
    ) -> "Spells":
        """Each window runs from one of the `firsts` to one of the `lasts`, which are days or rows."""
        if firsts.dtype.kind == "M":
            starts, ends = (texts(days.dt.strftime("%Y-%m-%d")) for days in (firsts, lasts))
            return cls(names, keys, windows, correlations, starts, ends, "date")
        return cls(names, keys, windows, correlations, texts(firsts), texts(lasts), "double")

    def markup(self, source: Indices, target: Indices) -> tuple[pa.Array, pa.Array]:
        """For edges between these positions in `names`: their dated values, and their spells."""
        keys = pair_keys(np.minimum(source, target), np.maximum(source, target), len(self.names))
        first, stop = (np.searchsorted(self.keys, keys, side) for side in ("left", "right"))
        offsets = np.r_[0, np.cumsum(stop - first)]
        rows = np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], stop - first)
        windows = self.windows[rows]
        start, end = self.starts.take(windows), self.ends.take(windows)
        value = texts(pd.Series(self.correlations[rows]))
        when = whole('" start="', start, '" end="', end, '"/>')
        values = whole(f'<attvalue for="{ATTRIBUTE}" value="', value, when)
        # Windows that follow each other make one spell.
        opens = np.diff(windows, prepend=-2) != 1
        opens[offsets[:-1][stop > first]] = True
        spells = whole(
            pc.if_else(opens, whole('<spell start="', start, '"'), ""),
            pc.if_else(np.roll(opens, -1), whole(' end="', end, '"/>'), ""),
        )
        values, spells = (pc.binary_join(pa.ListArray.from_arrays(offsets, a), "") for a in (values, spells))
        return values, whole("<spells>", spells, "</spells>")
