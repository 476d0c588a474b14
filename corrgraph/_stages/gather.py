"""Scores by variable rather than by block."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corrgraph._base import Array, Floats, Mask
from corrgraph._inference.pairs import Traits
from corrgraph._scan import Loadable


@dataclass(frozen=True, eq=False)
class Gathered:
    """The scanned scores of some variables and their traits, by row rather than by block."""

    row: Array  # of each node, or -1; a last entry of -1 keeps the padding of a list of neighbours
    units: Floats
    present: Mask | None
    traits: Traits | None

    @classmethod
    def of(cls, blocks: Sequence[Loadable], wanted: Mask, n_samples: int) -> "Gathered":
        """The scores of the nodes that are True in `wanted`."""
        row = np.append(np.where(wanted, np.cumsum(wanted) - 1, -1), -1).astype(np.int32)
        count = int(wanted.sum())
        units, present, traits = np.empty((count, n_samples)), None, None
        for source in blocks:
            if not (chosen := wanted[source.nodes]).any():
                continue
            block, rows = source.load(), row[source.nodes[chosen]]
            units[rows] = block.units[chosen]
            if block.present is not None:
                present = np.ones(units.shape, bool) if present is None else present
                present[rows] = block.present[chosen]
            if block.traits is not None:
                traits = traits or Traits(
                    *(
                        units if a is block.units else np.empty((count, *a.shape[1:]), a.dtype)
                        for a in block.traits
                    )
                )
                for whole, part in zip(traits, block.traits, strict=True):
                    whole[rows] = part[chosen]
        return cls(row, units, present, traits)

    @property
    def tested(self) -> Array:
        return self.units if self.traits is None else self.traits.units
