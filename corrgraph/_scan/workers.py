"""Running tasks: on threads by default, or wherever joblib's active backend sends them."""

import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from corrgraph._scan.blas_threads import one_blas_thread
from corrgraph._scan.blocks import RESIDENT, Loadable
from corrgraph._scan.cluster import shared_with_cluster
from corrgraph._scan.sparse import SparseBlock

QUIET_SECONDS = 1.0  # work shorter than this shows no progress bar
AHEAD = 3  # tasks to a thread that are handed out, so that a long one does not leave the others idle


def _with_progress(results: Iterable[Any], total: int, label: str) -> Iterator[Any]:
    began, bar = time.monotonic(), None
    with ExitStack() as stack:
        for done, result in enumerate(results, start=1):
            if bar is None and time.monotonic() - began > QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
                task = bar.add_task(label, total=total)
            if bar is not None:
                bar.update(task, completed=done)
            yield result


def _on_threads(
    function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], n_threads: int
) -> Generator[Any, None, None]:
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


def couples(blocks: Sequence[Loadable], others: Sequence[Loadable] | None) -> list[tuple[Loadable, Loadable]]:
    """Every couple of blocks once.

    A few blocks at a time meet all the rest, so blocks that are made on demand are seldom remade.
    """
    order: list[tuple[Loadable, Loadable]] = []
    for start in range(0, len(blocks), RESIDENT):
        for k, second in enumerate(blocks[start:] if others is None else others):
            firsts = blocks[start : start + (min(RESIDENT, k + 1) if others is None else RESIDENT)]
            order += [(first, second) for first in firsts]
    return order


def _on_loaded(
    function: Callable[..., Any], first: Loadable, second: Loadable | None, *arguments: Any
) -> Any:
    if isinstance(first, SparseBlock) and isinstance(second or first, SparseBlock):
        return function(first, second or first, *arguments)
    left = first.load()
    return function(left, left if second is None else second.load(), *arguments)


@dataclass(frozen=True)
class Workers:
    """How many tasks run at once, and whether progress shows ("auto": on a terminal).

    An `n_jobs` of -1 or None gives way to one that `joblib.parallel_config` sets.
    """

    n_jobs: int | None = -1
    verbose: bool | str = False

    def map(
        self,
        function: Callable[..., Any],
        tasks: Sequence[tuple[Any, ...]],
        label: str,
        *,
        local: bool = False,
    ) -> Iterator[Any]:
        """Yield `function(*task)` for each task, in order. `local` tasks stay in this process."""
        return self._run(function, tasks, len(tasks), label, local)

    def each(self, function: Callable[[Any], Any], items: Iterable[Any], label: str) -> list[Any]:
        """`function(item)` for each item, in order and in this process."""
        return list(self.map(function, [(item,) for item in items], label, local=True))

    def map_couples(
        self,
        function: Callable[..., Any],
        blocks: Sequence[Loadable],
        others: Sequence[Loadable] | None,
        arguments: Callable[[Loadable, Loadable], tuple[Any, ...]],
        label: str,
    ) -> Iterator[tuple[Loadable, Loadable, Any]]:
        """For each couple of blocks, yield (first, second, `function(left, right, *arguments(...))`).

        The couples are those within `blocks` (`left is right` for a block with itself), or between them
        and `others`. `arguments` is called as a task is handed out, so it can reflect earlier results.
        """
        order = couples(blocks, others)
        travelling = [*blocks, *(others or [])] if self._is_parallel(len(order)) else []
        with shared_with_cluster(travelling) as handle:
            tasks = ((function, handle(a), None if a is b else handle(b), *arguments(a, b)) for a, b in order)
            for k, result in enumerate(self._run(_on_loaded, tasks, len(order), label, local=False)):
                yield *order[k], result

    def _jobs(self) -> int:
        configured = get_active_backend()[1] if self.n_jobs in (None, -1) else None
        return configured or self.n_jobs or 1

    def _is_parallel(self, n_tasks: int) -> bool:
        return n_tasks > 1 and self._jobs() != 1

    def _in_parallel(
        self, function: Callable[..., Any], tasks: Iterable[tuple[Any, ...]], local: bool
    ) -> Generator[Any, None, None]:
        backend, n_jobs = get_active_backend(prefer="threads")[0], self._jobs()
        # Results are taken as they come. The multiprocessing backend cannot do that, so threads stand in.
        if local or getattr(backend, "uses_threads", False) or not backend.supports_return_generator:
            return _on_threads(
                function, tasks, n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)
            )
        parallel = joblib.Parallel(n_jobs, return_as="generator", batch_size=1)
        return parallel(joblib.delayed(function)(*task) for task in tasks)

    def _run(
        self,
        function: Callable[..., Any],
        tasks: Iterable[tuple[Any, ...]],
        count: int,
        label: str,
        local: bool,
    ) -> Iterator[Any]:
        with one_blas_thread():
            results = (function(*task) for task in tasks)
            if self._is_parallel(count):
                results = self._in_parallel(function, tasks, local)
            terminal = sys.stderr is not None and sys.stderr.isatty()
            shown = terminal if self.verbose == "auto" else self.verbose
            try:
                for result in _with_progress(results, count, label) if shown else results:  # noqa: UP028
                    yield result
            except GeneratorExit:
                with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that this cancels
                    results.close()
