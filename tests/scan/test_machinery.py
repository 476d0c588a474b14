"""Caches, engines, limits and thread pools fail loudly or not at all."""

import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import corrgraph
from corrgraph import _memory
from corrgraph._scan import engines
from corrgraph._workers import Workers, one_blas_thread

OUTER = """from corrgraph._base import compiled
from corrgraph.inner import step

@compiled
def kernel(x):
    return x + step()
"""
INNER = "from corrgraph._base import compiled\n\n@compiled\ndef step():\n    return {}\n"


@pytest.fixture
def package(tmp_path):
    """The real cache in a package of two kernels, one of which calls the other."""
    folder = tmp_path / "corrgraph"
    folder.mkdir()
    for name in ("_base.py", "_kernel_cache.py"):
        shutil.copy(Path(corrgraph.__file__).with_name(name), folder)
    for name, text in {"__init__": "", "outer": OUTER, "inner": INNER.format(1)}.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run_kernel(package, before="", **environment):
    """The kernel's result for 10, and whether it came from the cache, in a new process."""
    script = f"{before}\nfrom corrgraph.outer import kernel\nprint(kernel(10), len(kernel.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | environment
    out = subprocess.check_output([sys.executable, "-Bc", script], cwd=package.parent, env=environment)
    return tuple(map(int, out.split()))


def test_a_kernel_is_kept_until_any_source_changes(package):
    assert [run_kernel(package), run_kernel(package)] == [(11, 0), (11, 1)]
    (package / "inner.py").write_text(INNER.format(2))
    assert run_kernel(package) == (12, 0)
    assert len(list(package.rglob("outer*.kernel"))) == 1  # replaced, so upgrades leave no litter


def test_another_processors_kernel_is_never_loaded(package):
    run_kernel(package)
    (own,) = package.rglob("outer*.kernel")
    assert run_kernel(package, NUMBA_CPU_NAME="generic") == (11, 0)
    (foreign,) = set(package.rglob("outer*.kernel")) - {own}
    foreign.replace(own)
    assert run_kernel(package) == (11, 0)


@pytest.mark.parametrize("name", ["CompileResultCacheImpl", "CompileResultCacheImpl.check_cachable"])
def test_a_kernel_runs_where_numba_has_lost_a_private_name(package, name):
    assert run_kernel(package, f"import numba.core.caching; del numba.core.caching.{name}") == (11, 0)


def test_a_kernel_runs_where_its_cache_cannot_be_written(package):
    pytest.importorskip("resource")
    quota = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_kernel(package, quota) == (11, 0)
    assert not list((package / "__pycache__").iterdir())


@pytest.mark.parametrize("factor", [0, 0.8, 1.2])
def test_a_wrong_blas_is_refused(monkeypatch, factor):
    assert engines.gives_known_answer(engines.BLAS, stored=True)
    monkeypatch.setattr(np, "matmul", lambda x, y, out: np.multiply(x @ y, factor, out=out))
    with pytest.raises(RuntimeError, match="known product wrong"):
        engines.checked.__wrapped__(engines.BLAS)


@pytest.mark.skipif(engines.TILE is None, reason="this processor has no integer kernel")
@pytest.mark.parametrize(
    ("engine", "stored"), [(engines.BYTES, False), (engines.BYTES, True), (engines.SHORTS, True)]
)
def test_a_wrong_integer_kernel_gives_way_to_blas(monkeypatch, engine, stored):
    assert engines.gives_known_answer(engine, stored)
    monkeypatch.setattr(
        engines, "_multiply" if stored else "_fill", lambda *given: given[-1].fill(0) or (0, -1)
    )
    with pytest.warns(RuntimeWarning, match="uses BLAS"):
        assert engines.checked.__wrapped__(engine, stored) is engines.BLAS


CGROUPS = {
    "container": ("0::/", {"memory.max": "9000", "memory.stat": "anon 1500\nfile 7000\nshmem 500"}),
    "container, version 1": (
        "5:cpu,cpuacct:/docker/a1\n4:memory:/docker/a1",
        {"memory/memory.limit_in_bytes": "9000", "memory/memory.stat": "rss 9\ntotal_rss 2000"},
    ),
    "SLURM": (
        "0::/slurm/job_7/step_0/task_0",
        {
            "slurm/job_7/step_0/task_0/memory.max": "max",
            "slurm/job_7/memory.max": "9000",
            "slurm/job_7/memory.stat": "anon 2000",
            "slurm/job_8/memory.max": "10",
        },
    ),
    "SLURM, version 1": (
        "4:memory:/slurm/job_7/step_0\n0::/",
        {
            "memory/slurm/job_7/step_0/memory.limit_in_bytes": "9223372036854771712",
            "memory/slurm/job_7/memory.limit_in_bytes": "9000",
            "memory/slurm/job_7/memory.stat": "total_rss 2000\ntotal_cache 6000",
        },
    ),
}


@pytest.mark.parametrize("kind", CGROUPS)
def test_the_room_is_the_groups_limit_less_what_it_holds(tmp_path, monkeypatch, kind):
    membership, files = CGROUPS[kind]
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    assert _memory.available_memory() == 7000


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_fits_that_overlap_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), one_blas_thread(), one_blas_thread()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert 1 in blas_threads()
        second.__exit__(None, None, None)
        assert blas_threads() == before


@pytest.mark.parametrize(("own", "configured", "used"), [(-1, 1, 1), (-1, 3, 3), (None, 3, 3), (2, 3, 2)])
@pytest.mark.parametrize("backend", [{}, {"backend": "multiprocessing"}])
def test_joblibs_configuration_sets_the_number_of_threads(own, configured, used, backend):
    together = threading.Barrier(used, timeout=30)

    def task(k):
        together.wait()
        return k, threading.get_ident()

    with joblib.parallel_config(n_jobs=configured, **backend):
        order, threads = np.transpose(list(Workers(own).map(task, [(k,) for k in range(12)], "")))
    assert order.tolist() == list(range(12)) and len(set(threads)) == used
