"""The modules of a screen: their order, members and colours, and a map of how they relate."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from corrgraph import analysis
from corrgraph._answer.charts import GREY, INK, PALE, PALETTE
from corrgraph._base import Array, Indices
from corrgraph._data.communities import by_variable, community_codes
from corrgraph._messages import counted
from corrgraph._text.phrases import shortened
from corrgraph.analysis.leiden import leiden
from corrgraph.plot.layout import MOST_RELATED, nearest_relatives, relatedness, side_by_side
from corrgraph.screens.base import Screen

LAYOUT_NEIGHBOURS = 5
SIZEABLE = 10  # members; a smaller module does not need a colour of its own
MANY_NODES = 2000  # past this, single edges cannot be followed on a page
N_MAPPED, LONGEST_NAME = 40, 44  # modules on a map, and letters on a line of its key


def colors_of(places: Indices) -> Array:
    """A colour for each of the first groups, grey for the others, and a pale one for -1."""
    return np.array([*PALETTE, GREY, PALE])[np.minimum(places, len(PALETTE))]


class ModuleMap(NamedTuple):
    """Discs and lines within a square from -1 to 1."""

    discs: pd.DataFrame  # by place, in the order of the key: x, y, radius, n_members, color, ink, tag, title
    lines: list[tuple[Array, float]]  # the two ends of each, and its width in points
    note: str


class Partition:
    """The caller's communities matched to the screen's variables, or else those that Leiden finds."""

    def __init__(self, screen: Screen, given: Any = None) -> None:
        self.screen = screen
        self.labels = analysis.communities(screen) if given is None else by_variable(given, screen.variables_)
        codes, found = community_codes(self.labels)
        sizes = np.bincount(codes[codes >= 0])
        by_size = np.argsort(-sizes, kind="stable")
        self.names, self.sizes = found[by_size], sizes[by_size]
        self.places = np.append(np.argsort(by_size), -1)[codes]  # of each variable's module, or -1
        # Related modules share a colour where sizeable ones would be grey: a third of their members, or
        # any on a map.
        sizeable = self.sizes[self.sizes >= SIZEABLE]
        grey = sizeable[len(PALETTE) :].sum()
        self.has_families = bool(3 * grey > sizeable.sum() or (grey and sizeable.sum() > MANY_NODES))

    @cached_property
    def hubs(self) -> pd.DataFrame:
        return analysis.community_hubs(self.screen, self.labels, n_hubs=None)

    @cached_property
    def members(self) -> list[Indices]:
        """The positions of each module's variables, the most central first."""
        central = self.screen.variables_.get_indexer(self.hubs.index)
        return np.split(central[np.argsort(self.places[central], kind="stable")], self.sizes.cumsum())[:-1]

    @cached_property
    def springs(self) -> sparse.csr_array:
        """The few edges of each variable that place it, and that say how modules relate."""
        return analysis.weighted_adjacency(self.screen.thinned(LAYOUT_NEIGHBOURS))[1]

    @cached_property
    def colors(self) -> Array:
        """Each module's colour, and last that of the variables in none, so that `places` index it."""
        ranks = np.r_[np.arange(len(self.names)), -1]
        if self.has_families and (related := relatedness(self.springs, self.places)).any():
            families = leiden(sparse.csr_array(related), resolution=1, seed=0, sweeps=20, iterations=2)
            sizes = np.bincount(families, self.sizes[: len(families)])
            ranks[: len(families)] = np.argsort(np.argsort(-sizes, kind="stable"))[families]
        return colors_of(ranks)

    def map(self, count: int = N_MAPPED) -> ModuleMap:
        """The modules that have a name beyond their number, and then the largest, up to `count`."""
        unnamed = [str(name).isdecimal() for name in self.names[:MOST_RELATED]]
        shown = np.sort(np.argsort(unnamed, kind="stable")[:count])
        names, sizes, colors = list(map(str, self.names[shown])), self.sizes[shown], self.colors[shown]
        links = nearest_relatives(relatedness(self.springs, self.places)[np.ix_(shown, shown)])
        radii, gap = np.sqrt(sizes), 0.8 * np.sqrt(sizes.mean())
        centres = side_by_side(radii + gap, links).view(float).reshape(-1, 2)
        centres -= (centres.max(0) + centres.min(0)) / 2
        half = (np.abs(centres).max(1) + radii + gap / 4).max()
        joined = np.argwhere(np.triu(links))
        lines = [(centres[[a, b]] / half, 0.4 + 4 * links[a, b] / links.max()) for a, b in joined]

        tags, _, titles = map(list, zip(*(name.partition(": ") for name in names), strict=True))
        # Modules without numbers are given some.
        if not all(tag.isdecimal() and len(tag) < 5 for tag in tags):
            tags, titles = [str(k + 1) for k in range(len(names))], names
        luminances = np.array([list(bytes.fromhex(color[1:])) for color in colors]) @ [0.3, 0.59, 0.11] / 255
        discs = pd.DataFrame(np.c_[centres, radii] / half, shown, ["x", "y", "radius"])
        discs = discs.assign(color=colors, ink=np.where(luminances > 0.53, INK, "white"), tag=tags)
        discs["title"] = [shortened(title, LONGEST_NAME) for title in titles]
        discs["n_members"] = sizes
        note = (
            f"{len(shown):,} of {counted(len(self.names), 'module')}, with {sizes.sum():,} of "
            f"{len(self.places):,} variables. Area shows size. Lines join each module to those that its "
            "best edges most often reach. The key has each one's hubs and size."
        ) + " Related modules share a colour." * self.has_families
        return ModuleMap(discs.iloc[np.argsort(pd.factorize(colors)[0], kind="stable")], lines, note)
