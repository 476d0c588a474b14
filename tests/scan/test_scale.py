import os
import subprocess
import sys
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, get_task_stream
from scenarios import planted_pairs
from scipy import sparse

from corrgraph import CorrelationScreen
from corrgraph._scan import pairs_above
from corrgraph._scores.matrix import by_columns
from corrgraph._stages import prepare
from corrgraph._workers import Workers


def peak_memory(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def cells(n, p, rng):
    """Sparse counts with depth and planted pairs, and a few columns of each awkward kind."""
    rates = np.exp(planted_pairs(n, p, 30, 0.9, rng) - 3 + 0.4 * rng.standard_normal((n, 1)))
    rates[:, -6:] *= 3000
    X = rng.poisson(rates * np.where(np.arange(p) < 60, 10, 1)).astype(float)
    X[:, 100], X[:, 101] = 0, X[:, 1]
    return X


SPARSE_FITS = {
    "default": ({}, {}),
    "factors": ({"remove_factors": 2}, {}),
    "published": ({"null": "gaussian", "remove_factors": 1}, {}),
    "named": ({"method": "spearman"}, {}),
    "covariates": ({}, {"covariates": np.arange(2400) % 3 == 0}),
    "groups": ({}, {"groups": np.arange(2400) % 6}),
}


@pytest.mark.parametrize(("name", "gap"), [*((name, 0) for name in SPARSE_FITS), ("default", np.nan)])
def test_a_large_sparse_matrix_gives_the_dense_result(monkeypatch, name, gap):
    monkeypatch.setattr(prepare, "LARGE_SPARSE", 0)
    monkeypatch.setattr(prepare, "ON_DEMAND_VALUES", 200_000)
    monkeypatch.setattr("corrgraph._stages.prepare.SPARSE_WIDTH", 100)
    X, (settings, given) = cells(2400, 300, np.random.default_rng(0)), SPARSE_FITS[name]
    X[3, 0] = gap
    dense, lazy = (CorrelationScreen(**settings).fit(Z, **given) for Z in (X, sparse.csr_array(X)))
    assert dense.n_edges_ > 20
    np.testing.assert_allclose(dense.to_sparse().toarray(), lazy.to_sparse().toarray(), atol=1e-10)
    pd.testing.assert_frame_equal(dense.nodes(), lazy.nodes(), rtol=2e-3)


def test_blocks_made_on_demand_are_right_beside_empty_columns(monkeypatch):
    X = cells(600, 300, np.random.default_rng(0))
    X[:, 105:280:3] = 0
    dense = (screen := CorrelationScreen(method="spearman", null="gaussian")).fit(X).to_sparse().toarray()
    monkeypatch.setattr(prepare, "LARGE_SPARSE", 0)
    monkeypatch.setattr(prepare, "ON_DEMAND_VALUES", 30_000)
    assert dense.any()
    np.testing.assert_allclose(screen.fit(sparse.csr_array(X)).to_sparse().toarray(), dense, atol=1e-10)


def test_a_large_sparse_matrix_is_never_dense_at_once(monkeypatch):
    monkeypatch.setattr(prepare, "LARGE_SPARSE", 0)
    monkeypatch.setattr(prepare, "ON_DEMAND_VALUES", 100_000)
    X = sparse.csc_array(np.random.default_rng(0).poisson(0.01, (1000, 6000)))
    screen = CorrelationScreen(null="gaussian", threshold=0.8, n_jobs=1)
    screen.fit(X)  # compile first
    assert peak_memory(lambda: screen.fit(X))[1] < 0.6 * 8 * 1000 * 6000


def test_the_survey_of_many_cells_does_not_hold_a_column_for_each_piece(monkeypatch):
    monkeypatch.setattr(prepare, "LARGE_SPARSE", 0)
    monkeypatch.setattr("corrgraph._stages.scoring.PIECE_VALUES", 1)
    monkeypatch.setattr(
        prepare, "fingerprint_weights", lambda *_: sys.exit(tracemalloc.get_traced_memory()[0])
    )
    X = sparse.csc_array(np.random.default_rng(0).poisson(0.01, (2000, 3000)))
    with pytest.raises(SystemExit):
        CorrelationScreen().fit(X)  # compile first
    with pytest.raises(SystemExit) as held:
        peak_memory(lambda: CorrelationScreen().fit(X))
    assert held.value.code < 0.3 * 8 * 2000 * 3000


def test_a_large_matrix_of_rows_is_turned_in_strips(monkeypatch):
    monkeypatch.setattr("corrgraph._scores.matrix.VALUES_AT_ONCE", 50)
    X = sparse.random_array((60, 70), density=0.3, format="csr", random_state=0)
    turned = by_columns(X)
    assert isinstance(turned, sparse.csc_array) and np.array_equal(turned.toarray(), X.toarray())


def test_float32_memory_maps_are_not_copied_whole(tmp_path):
    np.save(
        tmp_path / "X.npy", planted_pairs(200, 20_000, 5, 0.9, np.random.default_rng(0)).astype(np.float32)
    )
    X, screen = (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        CorrelationScreen(0.001, null="gaussian", n_jobs=1),
    )
    screen.fit(X[:, :4000])
    _, peak = peak_memory(lambda: screen.fit(X))
    assert screen.n_edges_ == 5 and peak < 13.5 * X.size  # scores and codes take 10 to 12 bytes a value


def test_a_job_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"needs about \d\d,000\.0 GB"):
        CorrelationScreen().fit(np.broadcast_to(1.0, (10**6, 10**6)))


def test_it_imports_where_no_cache_can_be_written(tmp_path):
    script = "from corrgraph import theory; assert 0.02 < theory.edge_pvalue(0.5, 20) < 0.03"
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    subprocess.run([sys.executable, "-c", script], env=os.environ | nowhere, cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_gets_each_block_once_and_survives_a_lost_worker(tmp_path):
    X = np.exp(planted_pairs(30, 18_000, 500, 0.97, np.random.default_rng(0)))
    local = CorrelationScreen().fit(X)
    blocks = local._scores[0].prepared.blocks

    def die_once(left, right, pairs):
        if left.nodes[0] > 0 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return pairs, 0

    with (
        Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None),
        joblib.parallel_config(backend="dask"),
    ):
        with get_task_stream() as stream:
            assert CorrelationScreen().fit(X).edges().equals(local.edges())
        survived = pairs_above(blocks, 0.8, Workers(), judge=die_once).pairs
    assert sum(task["key"].startswith("loads") for task in stream.data) == len(blocks) > 2
    assert (tmp_path / "died").exists()
    assert np.array_equal(survived.correlation, pairs_above(blocks, 0.8, Workers(1)).pairs.correlation)


def test_a_sparse_matrix_needs_room_for_its_shape_only_if_its_scores_are_dense(monkeypatch):
    monkeypatch.setattr("corrgraph._memory.available_memory", lambda: 120_000_000)
    X = sparse.random_array((6000, 10_000), density=0.004, rng=0, format="csc")
    assert CorrelationScreen(null="gaussian").fit(X).n_tests_ == 10_000 * 9999 / 2
    with pytest.raises(MemoryError, match="Making 6,000 samples x 10,000 variables dense"):
        CorrelationScreen(method="spearman").fit(X)
