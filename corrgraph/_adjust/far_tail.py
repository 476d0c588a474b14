"""A fit's check on itself: scan a copy of the scores with each series rotated in time, and count.

Rotation breaks the links and keeps whatever memory the filters left. Where the copy has more small p-values
than it should, all log p-values are divided by the factor that makes its counts right.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from corrgraph._adjust.examination import FALSE_ALARM
from corrgraph._adjust.guard import Check, Finding
from corrgraph._adjust.pipeline import Adjustment
from corrgraph._base import Array, Indices
from corrgraph._inference.pairs import PairTest
from corrgraph._scan import Block, Loadable, Pairs, Workers, pairs_above
from corrgraph._scores.lattice import Runs

MOST_VARIABLES = 10_000
MOST_VALUES = 2_500_000
COUNTS = np.array([10, 30, 100, 300, 1000])  # the ranks of the p-values that are compared with their due
APART = 2  # rows by which two variables' rotations must differ for their pair to count


def rotated(values: Array, shifts: Indices, runs: Runs) -> Array:
    """Each row moved along every run by its shift, coming round at the end."""
    sizes = np.repeat(runs.sizes, runs.sizes)
    starts = np.repeat(np.cumsum(runs.sizes) - runs.sizes, runs.sizes)
    sources = np.empty(values.shape, np.intp)
    sources[:, runs.order] = runs.order[starts + (np.arange(len(sizes)) - starts + shifts[:, None]) % sizes]
    return np.take_along_axis(values, sources, 1)


def far_apart(differences: Array, period: int, apart: int = APART) -> Array:
    return np.minimum(differences % period, -differences % period) >= apart


def examine_tail(
    adjustment: Adjustment, blocks: Sequence[Loadable], places: Indices, test: PairTest, workers: Workers
) -> tuple[float, Check, Finding | None] | None:
    """The factor, for blocks with `Traits`. `places` is each node's place in the order of fingerprints."""
    runs, count = adjustment.series, min(MOST_VARIABLES, MOST_VALUES // test.n_samples)
    if runs is None or test.guarded is None or (period := int(np.median(runs.sizes))) < 4 * APART:
        return None
    shifts, copies = places * 7919 % period, []  # a prime, to spread a few variables over a long series
    for block in (source.load() for source in blocks if (places[source.nodes] < count).any()):
        chosen = np.flatnonzero(places[block.nodes] < count)
        nodes, traits = block.nodes[chosen], block.traits.take(chosen)
        units = rotated(traits.units.astype(float, copy=False), shifts[nodes], runs)
        present = None if block.present is None else rotated(block.present[chosen], shifts[nodes], runs)
        copies.append(
            Block.of(nodes, units, block.engine, present, adjustment.traits(units, present, traits))
        )
    shares = np.bincount(shifts[np.concatenate([copy.nodes for copy in copies])], minlength=period)
    n_pairs = sum(shares @ np.roll(shares, k) for k in range(1 - APART, APART))
    n_pairs = (shares.sum() ** 2 - n_pairs) / 2
    if not len(counts := COUNTS[n_pairs / 100 > COUNTS]):
        return None
    plain = PairTest(
        test.n_samples, test.guarded.dof_used, test.guarded, log_level=np.log(counts[-1] / n_pairs)
    )

    def judge(left: Block, right: Block, pairs: Pairs) -> tuple[Pairs, int]:
        pairs = plain(left, right, pairs)[0]
        differences = shifts[left.nodes[pairs.source]] - shifts[right.nodes[pairs.target]]
        return pairs.take(far_apart(differences, period)), 0

    found = pairs_above(copies, plain.floor, workers, judge=judge, most=100 * counts[-1]).pairs
    logs = np.append(np.sort(plain.log_pvalues(found)), np.zeros(counts[-1]))[counts - 1]
    # The k-th smallest of many uniform p-values has a gamma law.
    factors = logs / np.log(counts / n_pairs)
    limits = np.log(special.gammaincinv(counts, 100 * FALSE_ALARM) / n_pairs) / np.log(counts / n_pairs)
    worst = int(np.argmax(np.where(factors > limits, factors, factors - limits)))
    check = Check("far tail", "log p-values of a rotated copy over their due", factors[worst], limits[worst])
    if not check:
        return 1.0, check, None
    sentence = (
        "A copy with each series rotated in time still had too many small p-values, "
        f"so all were made less extreme, as if there were {1 - 1 / factors[worst]:.0%} fewer samples."
    )
    return (
        float(factors[worst]),
        check,
        Finding(
            "far tail", "far tail", "dividing the log p-values by the statistic", sentence, transforms=False
        ),
    )
