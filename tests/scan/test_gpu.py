"""The scan on a GPU or, where there is none, in Triton's interpreter."""

import os
import pickle
import subprocess
import sys
from collections import defaultdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from scan_data import assert_exact, blocks_of, dense, rounded_one_way, variables

import corrgraph
from corrgraph import datasets
from corrgraph._inference.pairs import PairTest
from corrgraph._scan import Block, TooManyPairs, count_above, nearest, pairs_above
from corrgraph._scan.gpu import choice
from corrgraph._workers import Workers
from corrgraph.screens.change import pairs as changes
from corrgraph.screens.change.permutation import Pooled
from corrgraph.screens.change.scores import PartScores

CPU = Workers(1)


def fused_in_the_interpreter(patch):
    """The interpreter rounds a product before it adds it. A GPU does not."""
    from numba import extending, vectorize
    from triton.runtime import interpreter

    one = extending.intrinsic(lambda _, x, y, z: (x(x, y, z), lambda _, b, __, values: b.fma(*values)))
    fused = vectorize("f8(f8, f8, f8)")(lambda x, y, z: one(x, y, z))

    def create_fma(_, x, y, z):
        return interpreter.TensorHandle(fused(x.data, y.data, z.data), z.dtype.scalar)

    patch.setattr(interpreter.InterpreterBuilder, "create_fma", create_fma)


@pytest.fixture(scope="module")
def device():
    if not (find_spec("torch") and find_spec("triton")):
        pytest.skip("PyTorch or Triton is not installed")
    import torch

    if torch.cuda.is_available():
        yield "cuda"
        return
    if version("triton").startswith("3.6."):
        pytest.skip("the interpreter of Triton 3.6 fails with today's NumPy")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        fused_in_the_interpreter(patch)
        patch.setattr("corrgraph._scan.gpu.scan.free_bytes", lambda _: 1 << 36)
        patch.setattr("corrgraph._scan.gpu.scan.kernels.PAIRS.value", 2048)  # it is slow to start a program
        patch.setattr("corrgraph._scan.gpu.scan.PAIRS", 2048)
        patch.setattr(choice, "_is_present", lambda name: name == "cpu:0")
        yield "cpu:0"


@pytest.fixture
def gpu(device, monkeypatch):
    """Workers that send even the smallest scan to the GPU, unchecked. The test must make one."""
    scans = []
    monkeypatch.setattr(choice, "_seconds_saved", lambda *_: scans.append(1) or choice.START)
    monkeypatch.setattr(choice, "_works", lambda *_: True)
    yield Workers(2, False, device)
    assert scans


def assert_same(first, second):
    tables = [pairs.take(np.lexsort((pairs.target, pairs.source))) for pairs in (first, second)]
    assert len(first)
    np.testing.assert_equal(*map(vars, tables))


@pytest.mark.parametrize(
    ("n", "shape", "gaps"),
    [
        *[(4, "gaussian", 0), (31, "spiky", 0), (60, "two-valued", 0), (128, "gaussian", 0)],
        *[
            (129, "spiky", 0),
            (1031, "gaussian", 0),
            (9, "gaussian", 0.7),
            (70, "spiky", 0.1),
            (150, "gaussian", 0.9),
        ],
    ],
)
def test_pairs_are_those_of_a_dense_computation_and_the_cpus_to_the_bit(gpu, n, shape, gaps):
    values = variables(n, 270, shape, gaps)
    values[7] = -3 * values[200]
    blocks, threshold = blocks_of(values, 100), np.quantile(np.abs(dense(values)), 0.97)
    assert_exact(values, 100, threshold, gpu)
    assert_same(*(pairs_above(blocks, threshold, workers).pairs for workers in (gpu, CPU)))


@pytest.mark.parametrize("n", [40, 200])
def test_lone_pairs_at_the_threshold_are_found_and_other_tiles_are_passed_over(gpu, monkeypatch, n):
    from corrgraph._scan.gpu import scan

    values, flags, flagged = np.random.default_rng(n).standard_normal((600, n)), [], scan._flagged
    values[[5, 599, 300]] = [[1], [-1], [1]] * values[[590, 128, 301]] + 0.3 * values[:3]
    monkeypatch.setattr(scan, "_flagged", lambda *given: flags.append(flagged(*given)) or flags[-1])
    expected = pairs_above(blocks := blocks_of(values, 250), 0.85, CPU).pairs
    assert_same(pairs_above(blocks, np.abs(expected.correlation).min(), gpu).pairs, expected)
    assert len(expected) < 7 and flags[0].triu(1).sum() <= len(expected)


def test_rounding_errors_that_would_add_up_lose_no_pair(gpu):
    values = rounded_one_way(6000, 20)
    assert_exact(values, 20, np.median(dense(values)), gpu)


def test_sums_do_not_overflow(gpu):
    import torch

    from corrgraph._scan.gpu.scan import Vectors

    blocks = blocks_of(np.sign(variables(280_000, 2)), 2)
    assert choice.gpu_scan(blocks, None, gpu, 0.5)
    codes = Vectors(blocks, gpu.device).codes
    assert 2**30 < codes.data[0].to(torch.int64).square().sum() < 2**31


@pytest.mark.parametrize("two_sets", [False, True])
def test_parts_stripes_and_full_lists_lose_nothing(gpu, monkeypatch, two_sets):
    monkeypatch.setattr("corrgraph._scan.gpu.scan.free_bytes", lambda _: 2**30 + 100 * 64 * 300)
    monkeypatch.setattr("corrgraph._scan.gpu.scan.TILES_TO_A_STRIPE", 6)
    monkeypatch.setattr("corrgraph._scan.gpu.scan.ROOM", 128 * 128)
    values = variables(20, 520)
    values[500:, 3] = np.nan
    blocks = blocks_of(values, 100)
    blocks, others = (blocks[:3], blocks[3:]) if two_sets else (blocks, None)
    assert_same(*(pairs_above(blocks, 0.15, workers, others=others).pairs for workers in (gpu, CPU)))


def test_a_budget_keeps_the_strongest_pairs_or_refuses(gpu, monkeypatch):
    monkeypatch.setattr("corrgraph._scan.gpu.scan.TILES_TO_A_STRIPE", 1)
    monkeypatch.setattr("corrgraph._scan.gpu.scan.CANDIDATES", 700)
    blocks = blocks_of(variables(30, 300), 70)
    with pytest.raises(TooManyPairs):
        pairs_above(blocks, 0.3, gpu, most=500, refuse=True)
    found, expected = (pairs_above(blocks, 0.3, workers, most=500) for workers in (gpu, CPU))
    assert_same(found.pairs, expected.pairs)
    assert found.threshold == expected.threshold


def test_bars_that_rise_as_samples_are_lost(gpu):
    blocks, test = blocks_of(variables(50, 200, gaps=0.8), 150), PairTest(50, log_level=np.log(1e-4))
    found = pairs_above(blocks, test.floor, gpu, judge=test, t_bar=test.t_bar)
    assert_same(found.pairs, pairs_above(blocks, test.floor, CPU, judge=test).pairs)


@pytest.mark.parametrize(("gaps", "floor", "split"), [(0, 0, None), (0.2, 0.5, None), (0, 0.3, 5)])
def test_counts_and_nearest_neighbours(gpu, gaps, floor, split):
    values = variables(30, 200, gaps=gaps)
    blocks, sizes = blocks_of(values, 25), np.abs(dense(values))
    blocks, others = blocks[:split], split and blocks[split:]
    if split:
        sizes[:125, :125] = sizes[125:, 125:] = 0
    assert np.array_equal(count_above(blocks, 0.4, 200, gpu, others=others), (sizes >= 0.4).sum(1))
    found, expected = (nearest(blocks, 9, 200, workers, others=others, floor=floor) for workers in (gpu, CPU))
    best = np.argsort(-sizes, axis=1)[:, :9]
    assert np.array_equal(found[0], np.where(np.take_along_axis(sizes, best, 1) >= floor, best, -1))
    np.testing.assert_equal(found, expected)
    wanted = np.arange(200) % 7 == 0
    some = nearest(blocks, 9, 200, gpu, others=others, floor=floor, wanted=wanted)[0]
    assert np.array_equal(some[wanted], expected[0][wanted])


SCREENS = {
    "correlation": lambda X, **own: corrgraph.CorrelationScreen(**own).fit(X),
    "gaps": lambda X, **own: corrgraph.CorrelationScreen(**own).fit(X.mask(X.rank() % 11 == 0)),
    "two sets": lambda X, **own: corrgraph.BipartiteCorrelationScreen(**own).fit(
        X.iloc[:, 30:], X.iloc[:, :30]
    ),
}


@pytest.mark.parametrize("name", SCREENS)
def test_a_screen_has_the_cpus_result(gpu, name):
    genes = datasets.load_myoblasts().iloc[:120, :120]
    screen, expected = SCREENS[name](genes, device=gpu.device), SCREENS[name](genes)
    assert len(expected.edges()) and screen.edges().equals(expected.edges())
    assert screen.nodes().equals(expected.nodes())
    assert pickle.loads(pickle.dumps(screen)).edges().equals(expected.edges())


@pytest.mark.parametrize("crowded", [np.inf, 0], ids=["each condition", "both at once"])
def test_a_permutation_of_two_conditions_has_the_cpus_changes(gpu, monkeypatch, crowded):
    monkeypatch.setattr(changes, "block_size", lambda _: 50)
    monkeypatch.setattr(changes, "ALL_AT_ONCE", 0)
    monkeypatch.setattr(changes, "CROWDED", crowded)
    X = np.random.default_rng(0).standard_normal((2, 120, 30))
    X[0, :10, 0] = np.nan
    parts = [PartScores(np.nan_to_num(x), ~np.isnan(x), np.zeros(120)) for x in X]
    contrast = Pooled.of(parts, None).contrast(np.arange(60) % 2 == 0)
    found, expected = (sorted(map(tuple, np.hstack(list(contrast.above(3, own))).T)) for own in (gpu, CPU))
    assert found == expected and contrast.largest(3, gpu) == max(size for *_, size in expected)


@pytest.mark.parametrize(("n", "gaps"), [(20, False), (200, False), (20, True)])
def test_the_known_answer_is_given(device, n, gaps):
    assert choice._works.__wrapped__(device, n, gaps)


@pytest.mark.parametrize("fault", ["flags", "values", "compiler"])
def test_a_wrong_kernel_gives_way_to_the_cpu(device, monkeypatch, fault):
    from corrgraph._scan.gpu import scan as launches

    flagged, correlations = launches._flagged, launches._correlations
    name, wrong = {
        "flags": ("_flagged", lambda x, y, at, span: flagged(x, y, at._replace(scale=0.95 * at.scale), span)),
        "values": ("_correlations", lambda *given: correlations(*given).float().double()),
        "compiler": ("_flagged", lambda *_: {}["no such instruction"]),
    }[fault]
    monkeypatch.setattr(launches, name, wrong)
    monkeypatch.setattr(choice, "_works", choice._works.__wrapped__)
    monkeypatch.setattr(choice, "_seconds_saved", lambda *_: choice.START)
    with pytest.warns(RuntimeWarning, match="cannot run on"):
        assert_exact(variables(30, 50), 20, 0.4, Workers(1, False, device))


def test_running_out_of_memory_is_named_and_frees_the_gpu(gpu, monkeypatch):
    import torch

    def full(*_):
        raise torch.OutOfMemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError, match="ran out"):
        patch.setattr("corrgraph._scan.gpu.scan._flagged", full)
        assert_exact(variables(30, 50), 20, 0.4, gpu)
    assert_exact(variables(30, 50), 20, 0.4, gpu)


def test_the_kernels_compile_once_to_tensor_cores_and_spill_nothing(device):
    script = Path(__file__).parents[2] / "benchmarks" / "gpu_compile.py"
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    table = subprocess.check_output(
        [sys.executable, script, "90", "--samples", "100", "300"], env=environment
    )
    rows = [[cell.strip() for cell in line.split("|")[3:]] for line in table.decode().splitlines()[2:]]
    assert [row[0] for row in rows] == ["flag_short", *["list_candidates"] * 2, "settle", "flag_long"]
    assert all(row[2] == "0" and ("s8.s8" in row[4] or row[0] == "settle") for row in rows)


@pytest.mark.parametrize(
    ("n", "p", "factor", "bar", "k", "helps"),
    [
        (60, 1_000_000, 0, 0.77, 0, True),
        (60, 1_000_000, 0, 0.0, 10, True),
        (1000, 100_000, 0, 0.2, 0, True),
        (295, 25_000, 0, 0.36, 0, False),  # too small
        (60, 1_000_000, 2, 0.77, 0, False),  # too many pairs to fetch
    ],
)
def test_only_a_scan_that_would_gain_goes_to_the_gpu(n, p, factor, bar, k, helps):
    rng = np.random.default_rng(0)
    units = blocks_of(rng.standard_normal((5200, n)) + factor * rng.standard_normal(n), 5200)[0].units
    blocks = [Block(np.arange(5000), units[k : k + 5000]) for k in range(p // 5000)]  # in little memory
    assert (choice._seconds_saved(blocks, None, 16, bar, k) > 0) == helps


def test_the_gpu_is_started_once_it_would_have_paid_for_that(device, monkeypatch):
    monkeypatch.setattr(choice, "_forgone", defaultdict(float))
    monkeypatch.setattr(choice, "_seconds_saved", lambda *_: 0.4 * choice.START)
    monkeypatch.setattr(choice, "_works", lambda *_: True)
    blocks, workers = blocks_of(variables(30, 50), 20), Workers(1, False, device)
    assert [bool(choice.gpu_scan(blocks, None, workers, 0.5)) for _ in range(4)] == [False, False, True, True]


def test_a_missing_gpu_is_named_and_stops_no_fitted_screen():
    with pytest.raises(ValueError, match="device='cuda:99'"):
        corrgraph.CorrelationScreen(device="cuda:99").fit(np.eye(5))
    assert_exact(variables(30, 50), 20, 0.4, Workers(1, False, "cuda:99"))
