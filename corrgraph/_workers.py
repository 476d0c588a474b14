"""Running tasks: on threads by default, or wherever joblib's active backend sends them."""

import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

import joblib
import numpy as np
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from corrgraph._progress import is_terminal, with_progress

AHEAD = 3  # tasks to a thread that are handed out, so that a long one does not leave the others idle
PIECE_VALUES = 200_000  # for `by_rows`: a few milliseconds of work, which pays for starting threads

Task = Callable[..., Any]

_blas_lock = threading.RLock()  # a generator that holds the limit may be collected at any moment
_blas_limit, _n_holders, _thread_pools = ExitStack(), 0, cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread: tasks already fill the cores, and results then ignore their number.

    The limit is the whole process's, so of fits in several threads the first sets it and the last lifts it.
    """
    global _n_holders
    with _blas_lock:
        if not _n_holders:
            _blas_limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _n_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _n_holders -= 1
            if not _n_holders:
                _blas_limit.close()


def _on_threads(function: Task, tasks: Iterable[tuple], n_threads: int) -> Generator[Any, None, None]:
    """Yield the results in order. joblib's threads would be polled, which adds up to 10 ms to each stage."""
    pool = ThreadPoolExecutor(n_threads)
    try:
        submitted = (pool.submit(function, *task) for task in tasks)
        pending = deque(islice(submitted, AHEAD * n_threads))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(submitted, 1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass(frozen=True)
class Workers:
    """How many tasks run at once, whether progress shows ("auto": on a terminal), and any GPU for scans.

    An `n_jobs` of -1 or None gives way to one that `joblib.parallel_config` sets.
    """

    n_jobs: int | None = -1
    verbose: bool | str = False
    device: str = "cpu"

    @property
    def _n_jobs(self) -> int:
        configured = get_active_backend()[1] if self.n_jobs in (None, -1) else None
        return configured or self.n_jobs or 1

    @property
    def n_threads(self) -> int:
        return n_jobs if (n_jobs := self._n_jobs) > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)

    def progress(self, steps: Iterable[Any], count: int, label: str) -> Iterable[Any]:
        """The steps, with a bar if one is wanted."""
        shown = is_terminal() if self.verbose == "auto" else self.verbose
        return with_progress(steps, count, label) if shown else steps

    def map(
        self, function: Task, tasks: Any, label: str, *, local: bool = False, count: int | None = None
    ) -> Iterator[Any]:
        """Yield `function(*task)` for each task, in order. `local` tasks stay in this process.

        Tasks that are made as they are handed out need their `count`.
        """
        count, backend = len(tasks) if count is None else count, get_active_backend(prefer="threads")[0]
        with one_blas_thread():
            if not self.is_parallel(count):
                results = (function(*task) for task in tasks)
            # Results are taken as they come. The multiprocessing backend cannot do that, so threads stand in.
            elif local or getattr(backend, "uses_threads", False) or not backend.supports_return_generator:
                results = _on_threads(function, tasks, self.n_threads)
            else:
                parallel = joblib.Parallel(self._n_jobs, return_as="generator", batch_size=1)
                results = parallel(joblib.delayed(function)(*task) for task in tasks)
            try:
                for result in self.progress(results, count, label):  # noqa: UP028
                    yield result
            except GeneratorExit:
                with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that this cancels
                    results.close()

    def each(self, function: Task, items: Iterable[Any], label: str) -> list[Any]:
        """`function(item)` for each item, in order and in this process."""
        return list(self.map(function, [(item,) for item in items], label, local=True))

    def by_rows(self, function: Task, *arrays: Any, label: str = "Examining") -> Any:
        """`function(*arrays)`, where each row of its results depends only on that row of the arrays.

        The pieces do not depend on the number of threads, so neither do the results.
        """
        count = min(arrays[0].size // PIECE_VALUES, len(arrays[0]))
        if count < 2:
            return function(*arrays)
        pieces = zip(*([a] * count if a is None else np.array_split(a, count) for a in arrays), strict=True)
        first, *_ = results = list(self.map(function, list(pieces), label, local=True))
        if isinstance(first, tuple):
            return tuple(map(np.concatenate, zip(*results, strict=True)))
        return None if first is None else np.concatenate(results)

    def is_parallel(self, n_tasks: int) -> bool:
        return n_tasks > 1 and self._n_jobs != 1


ONE_THREAD = Workers(1)
