import os
import pickle
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding
from scan_data import SHAPES, assert_exact, blocks_of, dense, rounded_one_way, variables
from scipy import sparse

from corrgraph._inference.pairs import PairTest
from corrgraph._scan import Block, Pairs, TooManyPairs, count_above, engines, nearest, pairs_above
from corrgraph._scan.engines import BLAS, BYTES, SHORTS, BlasEngine, engines_for
from corrgraph._scan.exact import _cheapest_engine, _codes
from corrgraph._scan.neighbours import best_of
from corrgraph._scan.sparse import DEPTH, GroupedBasis, SparseBlock, scan_sparse
from corrgraph._scan.tile import TILE, TILES, dot_products
from corrgraph._workers import Workers

ENGINES = {"blas": BLAS} | ({"8 bits": BYTES, "16 bits": SHORTS} if TILE else {})


@pytest.fixture(params=ENGINES, scope="module")
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engines, "engines_for", lambda _: [ENGINES[request.param]])
        yield ENGINES[request.param]


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    n=st.integers(4, 70),
    p=st.integers(2, 450),
    size=st.sampled_from([29, 64, 385, 500]),
    threshold=st.floats(0.01, 0.99),
    shape=st.sampled_from(list(SHAPES)),
    gaps=st.sampled_from([0, 0, 0.03, 0.7]),
    seed=st.integers(0, 1000),
)
def test_pairs_are_those_of_a_dense_computation(engine, n, p, size, threshold, shape, gaps, seed):
    assert_exact(variables(n, p, shape, gaps, seed), size, threshold)


def test_long_vectors_are_summed_in_stretches(engine):
    assert_exact(variables(2500, 90), 40, 0.2)


@pytest.mark.skipif(TILE is None, reason="this processor has no integer kernel")
def test_finer_codes_serve_as_the_bar_nears_the_rounding(monkeypatch):
    monkeypatch.setattr(engines, "SMALL_WORK", 0)
    monkeypatch.setattr(engines, "engines_for", engines_for)
    cases = [(20_000, 0, 0.03, BYTES), (20_000, 40, 0.03, SHORTS), (100_000, 3000, 0.001, BLAS)]
    for n, outlier, bar, suited in cases:
        values = np.random.default_rng(0).standard_normal((100, n))
        np.fill_diagonal(values, outlier)
        assert _cheapest_engine(*blocks_of(values, 50), np.full(50, bar)) is suited
        assert_exact(values + bar * np.roll(values, 50, axis=0) / 2, 50, bar)


@pytest.mark.parametrize("gaps", [0, 0.001, 0.4])
def test_rounding_errors_that_would_add_up_lose_no_pair(engine, gaps):
    values = rounded_one_way(20_000, 30, gaps)
    assert_exact(values, 20, np.median(dense(values)))


@pytest.mark.skipif(TILE is None, reason="this processor has no integer kernel")
def test_the_error_of_long_codes_is_a_few_steps():
    codes = BYTES.encode(blocks_of(variables(20_000, 20), 20)[0].units)
    assert (codes.error < 6 * codes.scale).all() and (codes.distance > 50 * codes.scale).all()


def test_blas_does_the_first_work_of_a_process(monkeypatch):
    monkeypatch.setattr(engines, "_work_so_far", 0)
    chosen = [engines_for(0.4 * engines.SMALL_WORK)[0] for _ in range(3)]
    assert chosen == [BLAS, BLAS, BYTES if TILE else BLAS]


def test_many_gaps_in_long_vectors(engine):
    assert_exact(variables(1500, 250, "spiky", gaps=0.9), 200, 0.1)


@pytest.mark.parametrize(("dof_used", "least"), [(0, 0), (5, 0), (0, 0.2)])
def test_bars_that_rise_as_samples_are_lost(engine, dof_used, least):
    test = PairTest(50, dof_used, log_level=np.log(1e-4), min_correlation=least)
    blocks = blocks_of(variables(50, 400, gaps=0.8), 250)
    every, spared = (
        pairs_above(blocks, test.floor, Workers(1), judge=test, t_bar=bar).pairs for bar in (0, test.t_bar)
    )
    assert len(every) > 400 and np.array_equal(every.correlation, spared.correlation)


def test_threads_encode_each_block_once(monkeypatch):
    encoded = []

    class Slow(BlasEngine):
        def encode(self, units):
            encoded.append(time.sleep(0.02))
            return super().encode(units)

    slow = Slow()
    monkeypatch.setattr("corrgraph._scan.exact._cheapest_engine", lambda *_: slow)
    monkeypatch.setattr(engines, "checked", lambda own, stored: own)
    pairs_above(blocks_of(variables(20, 40), 10), 0.5, Workers(4))
    assert len(encoded) == 4


def test_dense_graphs_come_in_pieces_on_threads(engine):
    assert_exact(variables(20, 1700), 900, 0.2, workers=Workers(2))


def test_sums_do_not_overflow(engine):
    rng = np.random.default_rng(0)
    signs = np.sign(rng.standard_normal(280_000) + 0.05 * rng.standard_normal((4, 280_000)))
    assert_exact(signs * [[1], [1], [-1], [1]], 4, 0.9)


@pytest.mark.parametrize("n", [40, 256, 259, 1100])
@pytest.mark.parametrize("half", [0, 1])
def test_near_copies_whose_length_lies_in_one_half_of_the_words(engine, n, half):
    rng = np.random.default_rng(n)
    signs = np.sign(rng.standard_normal(n) + 0.3 * rng.standard_normal((30, n))) * rng.choice(
        [-1, 1], (30, 1)
    )
    assert_exact(signs * (np.arange(n) // 2 % 2 == half), 16, 0.7)


def test_a_threshold_under_the_rounding_of_the_codes(engine):
    assert_exact(np.random.default_rng(0).poisson(0.05, (70, 9000)).astype(float), 40, 0.025)


def test_pairs_between_two_sets(engine):
    values = variables(25, 230, gaps=0.05)
    left, right = blocks_of(values[:200], 90), blocks_of(values[200:], 90, first=200)
    pairs = pairs_above(left, 0.5, Workers(1), others=right).pairs
    expected = np.argwhere(np.abs(dense(values))[:200, 200:] >= 0.5) + np.array([0, 200])
    assert sorted(np.column_stack([pairs.source, pairs.target]).tolist()) == expected.tolist()


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_counts_and_nearest_neighbours(engine, gaps):
    values = variables(30, 300, gaps=gaps)
    blocks, sizes = blocks_of(values, 25), np.abs(dense(values))
    assert np.array_equal(count_above(blocks, 0.4, 300, Workers(2)), (sizes >= 0.4).sum(1))
    neighbours, closeness = nearest(blocks, 40, 300, Workers(2))
    assert np.array_equal(neighbours, np.argsort(-sizes, axis=1)[:, :40])
    np.testing.assert_allclose(closeness, np.take_along_axis(sizes, neighbours, 1), atol=1e-9)
    wanted = np.arange(300) % 7 == 0
    some = nearest(blocks, 40, 300, Workers(2), wanted=wanted)[0]
    assert np.array_equal(some, np.where(wanted[:, None], neighbours, -1))


def test_neighbours_under_the_floor_are_missing():
    values = variables(30, 100)
    neighbours, _ = nearest(blocks_of(values, 40), 3, 100, Workers(1), floor=0.6)
    assert np.array_equal((neighbours >= 0).sum(1), np.minimum((np.abs(dense(values)) >= 0.6).sum(1), 3))


@pytest.mark.parametrize("size", [20, 400])
def test_a_budget_keeps_the_strongest_pairs(size):
    values = variables(30, 400)
    blocks = blocks_of(values, size)
    found = pairs_above(blocks, 0.1, Workers(2), most=500)
    strongest = np.sort(np.abs(np.triu(dense(values))), axis=None)[-501:]
    np.testing.assert_allclose(np.sort(np.abs(found.pairs.correlation)), strongest[1:])
    assert found.threshold == pytest.approx(strongest[0])
    with pytest.raises(TooManyPairs):
        pairs_above(blocks, 0.1, Workers(2), most=500, refuse=True)


@pytest.mark.parametrize("expected", [1, 3000, 10**6])
@pytest.mark.parametrize("most", [np.inf, 5000])
@pytest.mark.parametrize("gaps", [False, True])
def test_a_wrong_guess_of_the_number_of_pairs_changes_nothing(expected, most, gaps):
    values = variables(30, 300)
    values[100:130, 0] = np.nan if gaps else 0
    blocks = blocks_of(values, 50)
    guessed, plain = (pairs_above(blocks, 0.3, Workers(2), most=most, expected=k) for k in (expected, 0))
    assert len(plain.pairs) >= 5000 and (plain.pairs.unshared is not None) == gaps
    np.testing.assert_equal(vars(guessed.pairs), vars(plain.pairs))


@pytest.mark.parametrize("n", [1, 7, 8, 15, 174, 2051])
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_product_is_the_same_whatever_pairs_come_with_it(n, kind):
    rng = np.random.default_rng(n)
    (left, right), (rows, columns) = rng.random((2, 40, n), kind), rng.integers(40, size=(2, 150))
    scattered, order = dot_products(left, right, rows, columns), np.argsort(rows)
    np.testing.assert_allclose(scattered, (left @ right.T)[rows, columns], rtol=50 * np.finfo(kind).eps)
    assert np.array_equal(dot_products(left, right, rows[order], columns[order]), scattered[order])


@pytest.mark.parametrize("n", [5, 64, 3001])
def test_products_of_codes_are_within_their_error(engine, n):
    units = blocks_of(variables(n, 20, "spiky"), 20)[0].units
    units[0], out = -np.eye(1, n), np.zeros((1, 192, 192), engine.kind_of_sums)
    codes, same = engine.encode(units), engine.encode(units)
    engine.multiply([(codes, same)], 0, 0, out)
    errors = np.abs(out[0, :20, :20] * np.outer(codes.scale, codes.scale) - units @ units.T)
    bounds = np.add.outer(codes.error, codes.error) + np.outer(codes.distance, codes.distance)
    assert (errors <= bounds + 1e-14).all() and errors.max() < 0.1


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(
    n=st.sampled_from([5, DEPTH, DEPTH + 1, 2500]),
    widths=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    densities=st.tuples(st.floats(0, 0.3), st.floats(0, 0.3)),
    seed=st.integers(0, 1000),
)
def test_sparse_products_are_those_of_a_dense_computation(n, widths, densities, seed):
    rng = np.random.default_rng(seed)
    shapes = [(width, n) for width in widths]
    x, y = (rng.normal(0, n**-0.5, s) * (rng.random(s) < d) for s, d in zip(shapes, densities, strict=True))
    basis = GroupedBasis.spanning(np.zeros((n, 0)), groups := np.arange(n) % 2)
    left, right = (SparseBlock.of(Block(np.arange(len(units)), units), basis) for units in (x, y))
    order = rng.permutation(n)  # picking rows leaves a CSC matrix's indices unsorted
    right = replace(right, values=sparse.csc_array(y.T[order])[np.argsort(order)])
    for other, truth in [(left, np.triu(x @ x.T, 1)), (right, x @ y.T)]:
        found, pairs = 0 * truth, Pairs.join(list(scan_sparse(left, other, np.full(len(x), 1e-20))))
        found[pairs.source, pairs.target] = pairs.correlation
        np.testing.assert_allclose(found, np.where(np.abs(truth) > 1, np.sign(truth), truth), atol=1e-14)
    rows, columns = rng.integers(widths, size=(40, 2)).T
    by_group = (x[rows] * y[columns]) @ np.eye(2)[groups]
    np.testing.assert_allclose(left.group_products(right, rows, columns), by_group, atol=1e-14)


def test_the_best_pairs_of_each_node_are_merged_over_tasks(monkeypatch):
    monkeypatch.setattr("corrgraph._scan.neighbours.PAIRS_TO_A_TASK", 1)
    rng = np.random.default_rng(0)
    ends, closeness = rng.integers(10, size=(2, 2000), dtype=np.int32) * 2, rng.random(2000)
    ends[1] += 1
    best, order = best_of(ends, closeness.__getitem__, 3, 21, Workers(2)), np.argsort(-closeness)
    assert best.tolist() == [order[(ends[:, order] == k).any(0)][:3].tolist() or [-1] * 3 for k in range(21)]


def test_a_pickled_block_carries_no_codes():
    block = blocks_of(variables(200, 300), 300)[0]
    codes, packed = block.once(_codes, BLAS), pickle.dumps(block)
    assert len(packed) < 1.01 * block.units.nbytes
    assert np.array_equal(pickle.loads(packed).once(_codes, BLAS).data, codes.data)


@pytest.mark.parametrize("tile", [*TILES, None], ids=lambda tile: tile.name if tile else "no tile")
def test_every_kernel_that_this_processor_has(tile):
    needs = sorted(tile.needs) if tile else []
    if not all(binding.get_host_cpu_features().get(feature[1:]) for feature in needs):
        pytest.skip(f"this processor lacks {tile.name}")
    script = f"""
from scan_data import *
from corrgraph._scan import engines
from corrgraph._scan.tile import TILE
engines.SMALL_WORK = 0
assert (TILE and TILE.name) == {tile and tile.name!r}
for shape in SHAPES:
    assert_exact(variables(203, 500, shape), 401, 0.3)
assert_exact(np.random.default_rng(0).standard_normal((60, 5000)), 30, 0.045)
assert_exact(np.sign(variables(280_000, 4)), 4, 0.05)
"""
    target = {"NUMBA_CPU_NAME": "haswell" if tile else "generic", "NUMBA_CPU_FEATURES": ",".join(needs)}
    subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[1], env=os.environ | target, check=True
    )
