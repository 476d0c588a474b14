"""Handing blocks to a Dask cluster, where that is joblib's active backend."""

import pickle
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from joblib.parallel import get_active_backend


@contextmanager
def shared_with_cluster(blocks: Iterable[Any]) -> Iterator[None]:
    """Send each block once, and let tasks refer to it. Without a cluster, do nothing.

    joblib would scatter the blocks, and scattered data dies with its worker. Here each block is the
    result of a task, which Dask runs again if that happens.
    """
    backend = get_active_backend()[0]
    if not hasattr(backend, "data_futures"):
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        futures = {
            id(block): backend.client.submit(pickle.loads, pickle.dumps(block), pure=False)
            for block in blocks
        }
    backend.data_futures.update(futures)
    try:
        yield
    finally:
        for key in futures:
            del backend.data_futures[key]
