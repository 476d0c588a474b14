"""From a survey of all variables to the sample of them that the guards are fitted to."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from corrgraph._adjust.survey import Survey, fingerprints, sample_fingerprints, survey
from corrgraph._base import Floats, Indices
from corrgraph._scan import Block, Loadable, Workers
from corrgraph._stages.on_demand import OnDemand


class Surveyed(NamedTuple):
    """What a quick look shows of some variables."""

    nodes: Indices
    survey: Survey
    sample_fingerprints: Floats

    @classmethod
    def of(cls, blocks: Iterable[Block]) -> list["Surveyed"]:
        """One entry for all the blocks, or none if there are none."""
        parts = [cls(b.nodes, survey(b.units, b.present), sample_fingerprints(b.units)) for b in blocks]
        return [cls.join(parts)] if parts else []

    @classmethod
    def join(cls, parts: Sequence["Surveyed"]) -> "Surveyed":
        nodes, surveys, sums = zip(*parts, strict=True)
        joined = Survey(*map(np.concatenate, zip(*surveys, strict=True)))
        return cls(np.concatenate(nodes), joined, np.sum(sums, axis=0))


def sampling_places(blocks: Sequence[Loadable], seen: Surveyed, sides: Indices, workers: Workers) -> Indices:
    """Each surveyed variable's place in the order of fingerprints, taking the sets in turn."""
    keys = np.zeros(len(sides))

    def fill(block: Block | OnDemand) -> None:
        for piece in [block] if isinstance(block, Block) else block.pieces():
            units = piece.units if isinstance(piece, Block) else piece
            keys[piece.nodes] = fingerprints(units, seen.sample_fingerprints)

    workers.each(fill, blocks, "Sampling")
    own_sides = sides[seen.nodes]
    order = np.lexsort((keys[seen.nodes], own_sides))
    turns = np.arange(len(order)) - np.searchsorted(own_sides[order], own_sides[order])
    places = np.empty(len(order), int)
    places[order[np.argsort(turns, kind="stable")]] = np.arange(len(order))
    return places
