"""One BLAS thread while any scan runs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()  # a generator that holds the limit may be collected at any moment
_limit = ExitStack()
_n_holders = 0


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread: tasks already fill the cores, and results then ignore their number.

    The limit is the whole process's, so of fits in several threads the first sets it and the last lifts it.
    """
    global _n_holders
    with _lock:
        if not _n_holders:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _n_holders += 1
    try:
        yield
    finally:
        with _lock:
            _n_holders -= 1
            if not _n_holders:
                _limit.close()
