"""Variables for tests of the scan, and their correlations by a dense computation."""

import numpy as np
import pandas as pd

from corrgraph._scan import Block, pairs_above
from corrgraph._scores.matrix import split_gaps
from corrgraph._scores.units import standardise
from corrgraph._workers import ONE_THREAD

SHAPES = {
    "gaussian": lambda Z: Z,
    "two-valued": lambda Z: np.sign(Z) + Z / 100,  # fills the codes' range, where narrow sums saturate
    "spiky": lambda Z: Z**5,
}


def variables(n, p, shape="gaussian", gaps=0.0, seed=0):
    rng = np.random.default_rng(seed)
    values = SHAPES[shape](rng.standard_normal((p, n)) + rng.normal(size=(p, 1)) * rng.standard_normal(n))
    return np.where(rng.random((p, n)) < gaps * rng.random((p, 1)), np.nan, values)


def rounded_one_way(n, p, gaps=0.0):
    """Near copies of one pattern of signs. An outlier sets the step, so the errors follow the signs."""
    rng = np.random.default_rng(0)
    values = np.resize([1.0, -1], n) * rng.choice([1, -1], (p, n), p=[0.95, 0.05])
    values[:, 0] = rng.uniform(8, 12, p)
    return np.where(rng.random((p, n)) < gaps, np.nan, values)


def blocks_of(values, size, first=0):
    blocks = []
    for start in range(0, len(values), size):
        units, present = split_gaps(values[start : start + size].copy())
        standardise(units, present)
        blocks.append(Block(first + start + np.arange(len(units)), units, present))
    return blocks


def dense(values):
    correlations = pd.DataFrame(values.T).corr(min_periods=4).fillna(0).to_numpy(copy=True)
    np.fill_diagonal(correlations, 0)
    return correlations


def assert_exact(values, size, threshold, workers=ONE_THREAD):
    pairs = pairs_above(blocks_of(values, size), threshold, workers).pairs
    truth, found = dense(values), np.zeros((len(values),) * 2, int)
    np.add.at(found, (pairs.source, pairs.target), 1)
    clear = np.abs(np.abs(truth) - threshold) > 1e-9
    assert np.array_equal(found[clear], np.triu(np.abs(truth) >= threshold, 1)[clear])
    np.testing.assert_allclose(pairs.correlation, truth[pairs.source, pairs.target], atol=1e-7)
