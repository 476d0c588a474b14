"""Running tasks: on threads by default, or wherever joblib's active backend sends them."""

import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

QUIET_SECONDS = 1.0  # work shorter than this shows no progress bar


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: tasks already fill the cores, and results then ignore their number."""
    return _thread_pools().limit(limits=1, user_api="blas")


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


@dataclass(frozen=True)
class Workers:
    """How many tasks run at once, and whether progress shows ("auto": on a terminal)."""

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
        with one_blas_thread():
            results = (function(*task) for task in tasks)
            if len(tasks) > 1:
                where = {"require": "sharedmem"} if local else {"prefer": "threads"}
                parallel = joblib.Parallel(self.n_jobs, return_as="generator", batch_size=1, **where)
                results = parallel(joblib.delayed(function)(*task) for task in tasks)
            show = sys.stderr is not None and sys.stderr.isatty() if self.verbose == "auto" else self.verbose
            try:
                for result in _with_progress(results, len(tasks), label) if show else results:  # noqa: UP028
                    yield result
            except GeneratorExit:
                with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that this cancels
                    results.close()
