"""What a typical pair's samples are worth, after gaps, ties and every guard."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from corrgraph._tail import log_tail
from corrgraph.scan import Pairs
from corrgraph.screens.prepare import Prepared

PAIRS = 101
ALMOST_ONE = 0.9999


def equivalent_samples(prepared: Prepared, log_level: float) -> float | None:
    """The number of independent Gaussian samples that need the same correlation to reach this level as the
    median pair does, or None where no correlation would do."""
    test = prepared.test
    if test.guarded is None and not prepared.n_missing:
        return test.n_samples - test.dof_used
    if not prepared.blocks:
        return None
    block, rng = max(prepared.blocks, key=lambda block: len(block.nodes)).load(), np.random.default_rng(0)
    first, second = rng.integers(len(block.nodes), size=(2, PAIRS)).astype(np.int32)
    shared = (
        np.full(PAIRS, test.n_samples)
        if block.present is None
        else (block.present[first] & block.present[second]).sum(1)
    )

    def reaches(size: float) -> bool:
        logs = log_tail(size, shared - test.tested_dof_used)
        if test.guarded is not None:
            pairs = Pairs(
                first,
                second,
                np.full(PAIRS, size),
                None if block.present is None else test.n_samples - shared,
            )
            logs = np.maximum(
                logs, replace(test.guarded, population=None).log_pvalues(block, block, pairs, shared, 0)
            )
        return bool(np.median(logs) <= log_level)

    if not reaches(ALMOST_ONE):
        return None
    size = optimize.bisect(lambda size: reaches(size) - 0.5, 0, ALMOST_ONE, xtol=1e-7)
    return float(optimize.brentq(lambda n: float(log_tail(size, n)) - log_level, 2, 10 * test.n_samples))
