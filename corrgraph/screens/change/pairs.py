"""How far each pair's correlation differs between two parts, in standard errors of Fisher's z.

Say that correlations a and b differ by t or more in Fisher's z. Then two things hold, and either lets the
scan rule out nearly all other pairs with certainty.

- However t is split in two, the z of a reaches the first share or that of b the second. That takes one scan
  of each part, gaps and all, but every strong correlation passes.
- With w = exp(-t), one of |a - w b| and |b - w a| reaches 1 - w. This is the chord of the boundary from
  b = -a to a = b = 1. Each is one dot product over both parts, so it takes twice the work, but a
  correlation that stays as it was does not pass.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from corrgraph._base import Array, Floats, Indices, Mask, compiled_sums
from corrgraph._result.graph import pair_keys
from corrgraph._scan import Block, Pairs, block_size, pairs_above
from corrgraph._scan.exact import shared_correlation
from corrgraph._workers import Workers

AVERAGED = 100  # variables at most, for a common concentration
NO_FREEDOM = 1e-6  # stands in for none, and makes any difference count for nothing
LARGEST = 1 - 2.0**-20  # the scores are kept in float32, which cannot tell a correlation nearer to 1 from 1
LEAST_LEFT = 1e-3  # of a variable's squared length, on the samples that a pair shares
ALL_AT_ONCE = 1.5e6  # multiplications; below this, measuring every pair is quicker than setting up a scan
PILOT = 150  # variables
CROWDED = 0.005  # measuring this share of the pairs takes as long as scanning them all
LOWER_BARS = (1, 0.9, 0.75, 0.6, 0.45, 0.3, 0)  # to try in turn for the largest change, as shares of a guess

_all_pairs = lru_cache(maxsize=4)(lambda count: np.array(np.triu_indices(count, 1), np.int32))


class Side(NamedTuple):
    """The variables' scores on the rows that are labelled as one part."""

    rows: Mask  # among those of both parts
    clusters: Indices  # of these rows; see `Permutation`
    units: Floats  # zero in the gaps
    present: Mask
    counts: Indices  # of the values present
    damping: Floats  # at most 1; it multiplies the variable's correlations
    bands: Floats  # see `Bands.profile`
    dof_used: float  # by covariates and filters
    concentration: float  # see `common_concentration`


class Changes(NamedTuple):
    """Pairs of variables, and the size of each one's change."""

    source: Array
    target: Array
    size: Array


def common_concentration(units: Floats) -> float:
    """The mean `_concentration` of the pairs of some unit vectors, which is steadier than any one pair's."""
    some = units[:: len(units) // AVERAGED + 1]
    count, n, squares = len(some), some.shape[1], some * some
    fourths = n * ((squares.sum(0) ** 2).sum() - (squares**2).sum())
    expected = count * (count - 1) + 2 * (((some @ some.T) ** 2).sum() - count)
    return max(float(fourths / max(expected, 1)), 1.0)


@compiled_sums
def _concentration(side: Side, i: int, j: int) -> float:
    """How much more a pair's correlation varies because it rests on few samples: 1 for a Gaussian pair.

    Rare values, and samples that are more spread out than others, may belong to one part only.
    Permutation shares them out, so it alone would not allow for them.
    """
    x, y, in_x, in_y = side.units[i], side.units[j], side.present[i], side.present[j]
    count = sum_x = sum_y = xx = yy = xy = xxyy = 0.0
    for k in range(len(x)):
        both = np.float64(in_x[k] & in_y[k])
        count += both
        sum_x += both * x[k]
        sum_y += both * y[k]
        xx += both * x[k] * x[k]
        yy += both * y[k] * y[k]
        xy += x[k] * y[k]
        xxyy += (x[k] * y[k]) ** 2
    if min(xx - sum_x * sum_x / count, yy - sum_y * sum_y / count) < LEAST_LEFT:
        return np.inf
    return max(count * xxyy / (xx * yy + 2 * xy * xy), side.concentration)


@compiled_sums
def _measure(side: Side, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
    """The pairs' correlations, and the degrees of freedom of their z."""
    units, present, counts, damping, bands = side.units, side.present, side.counts, side.damping, side.bands
    n, correlations, freedom = units.shape[1], np.empty(len(rows)), np.empty(len(rows))
    for c in range(len(rows)):
        i, j, r, count, excess = np.uint32(rows[c]), np.uint32(columns[c]), 0.0, n, 0.0
        if counts[i] + counts[j] == 2 * n:
            for k in range(n):
                r += units[i, k] * units[j, k]
        else:
            r, count = shared_correlation(units[i], units[j], present[i], present[j])
            if np.isnan(r):
                r, count = 0.0, 0
        for k in range(bands.shape[1]):
            excess += bands[i, k] * bands[j, k]
        correlations[c] = min(max(r * damping[i] * damping[j], -LARGEST), LARGEST)
        freedom[c] = max((count - 1) / (1 + max(excess, 0)) - 2 - side.dof_used, NO_FREEDOM)
    return correlations, freedom


@compiled_sums
def _sizes(before: Side, after: Side, guarded: bool, source: Indices, target: Indices, bar: float) -> Array:
    (a, a_freedom), (b, b_freedom) = _measure(before, source, target), _measure(after, source, target)
    sizes = np.zeros(len(source))
    for c in range(len(source)):
        x, y, i, j = a[c], b[c], source[c], target[c]
        variance = before.concentration / a_freedom[c] + after.concentration / b_freedom[c]
        # The hyperbolic sine of the difference is larger than it, and needs no logarithm.
        if (x - y) ** 2 < bar * bar * variance * (1 - x * x) * (1 - y * y):
            continue
        difference = abs(np.log((1 + x) * (1 - y) / ((1 - x) * (1 + y)))) / 2
        if guarded and difference >= bar * np.sqrt(variance):
            variance = _concentration(before, i, j) / a_freedom[c]
            variance += _concentration(after, i, j) / b_freedom[c]
        if difference >= bar * np.sqrt(variance):
            sizes[c] = difference / np.sqrt(variance)
    return sizes


@dataclass(frozen=True, eq=False)
class Contrast:
    """The same variables on two sides. Those with gaps come last, by their number."""

    sides: tuple[Side, Side]
    guarded: bool
    inflation: float = 1  # see `Pooled`

    def sizes(self, source: Indices, target: Indices, bar: float) -> Floats:
        """These pairs' changes, or zero where one is under the `bar`."""
        return _sizes(*self.sides, self.guarded, source, target, float(bar))

    def largest(self, guess: float, workers: Workers) -> float:
        """The largest change of any pair. A guess just under it is quickest."""
        for share in LOWER_BARS:
            if largest := max(changes.size.max(initial=0) for changes in self.above(share * guess, workers)):
                break
        return float(largest)

    def above(self, bar: float, workers: Workers) -> Iterator[Changes]:
        """The changes of at least this size, in pieces."""
        p, n = len(self.sides[0].units), len(self.sides[0].rows)
        if p * p / 2 * n < ALL_AT_ONCE:
            source, target = _all_pairs(p)
            return iter([self._among(source, target, bar)])
        gaps = n - self.sides[0].counts - self.sides[1].counts
        one_thread = replace(workers, n_jobs=1, verbose=False)
        # Variables with like numbers of gaps go together, for tighter bounds. A GPU needs large pieces.
        runs = pairwise(np.flatnonzero(np.diff(np.ceil(np.log2(gaps + 1) / 2), prepend=-1, append=-1)))
        size = max(block_size(n), 0 if workers.device == "cpu" else p // 4)
        pieces = [slice(top, min(top + size, end)) for start, end in runs for top in range(start, end, size)]
        own = [[_block(piece, side.units[piece], side.present) for side in self.sides] for piece in pieces]
        weight = self._weight_if_crowded(slice(np.count_nonzero(gaps == 0)), bar)
        joint = [self._joint_blocks(piece, weight) for piece in pieces if weight and not gaps[piece.start]]

        def scan(a: int, b: int) -> Changes:
            if b < len(joint):
                need = (1 - weight) / np.sqrt(2 + 2 * weight**2)
                scans = [(joint[a][0], weighted, need) for weighted in joint[b][1:]]
            else:
                scans = list(zip(own[a], own[b], self._bars(pieces[a], pieces[b], bar)[0], strict=True))
            found = Pairs.join([_candidates(x, y, need, one_thread) for x, y, need in scans])
            source, target, size = self._among(found.source, found.target, bar)
            once = np.unique(pair_keys(source, target, p), return_index=True)[1]
            return Changes(source[once], target[once], size[once])

        couples = list(combinations_with_replacement(range(len(pieces)), 2))
        return workers.map(scan, couples, "Comparing", local=True)

    def _among(self, source: Indices, target: Indices, bar: float) -> Changes:
        kept = np.flatnonzero((sizes := self.sizes(source, target, bar)) * (source != target))
        return Changes(source[kept], target[kept], sizes[kept])

    def _bars(self, left: slice, right: slice, bar: float) -> tuple[Floats, float]:
        """A correlation for each side, of which a change between these pieces must reach one; and t."""
        errors = np.zeros(2)  # the least standard error of z that such a pair has
        for k, side in enumerate(self.sides):
            count = min(side.counts[left].max(), side.counts[right].max())
            errors[k] = np.sqrt(side.concentration / max(count - 3 - side.dof_used, NO_FREEDOM))
        difference = bar * np.hypot(*errors)
        return np.tanh(difference * errors / errors.sum()), difference

    def _weight_if_crowded(self, complete: slice, bar: float) -> float:
        """The w of the chord if many correlations of the complete variables reach their bars, or else 0."""
        if not (bar and complete.stop):
            return 0
        bars, difference = self._bars(complete, complete, bar)
        some = (side.units[complete][:: complete.stop // PILOT + 1] for side in self.sides)
        shares = (np.triu(np.abs(x @ x.T) >= own, 1).mean() for x, own in zip(some, bars, strict=True))
        return float(np.exp(-difference)) if 2 * sum(shares) > CROWDED else 0

    def _joint_blocks(self, piece: slice, weight: float) -> list[Block]:
        """A block of a piece, and two whose products with it are a - w b and b - w a, over a constant."""
        damped = np.hstack([side.units[piece] * side.damping[piece, None] for side in self.sides])
        widths = [side.units.shape[1] for side in self.sides]
        factors = (np.repeat(own, widths) / np.hypot(*own) for own in ((1, 1), (1, -weight), (-weight, 1)))
        return [_block(piece, damped * factor) for factor in factors]


def _candidates(left: Block, right: Block, need: float, workers: Workers) -> Pairs:
    return pairs_above([left], need * (1 - 1e-9), workers, others=None if left is right else [right]).pairs


def _block(piece: slice, units: Floats, present: Mask | None = None) -> Block:
    present = None if present is None or present[piece].all() else present[piece]
    return Block(np.arange(piece.start, piece.stop, dtype=np.int32), units, present)
