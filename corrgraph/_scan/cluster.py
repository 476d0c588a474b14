"""Handing blocks to a Dask cluster, where that is joblib's active backend."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from joblib.parallel import get_active_backend


@contextmanager
def shared_with_cluster(blocks: Iterable[Any]) -> Iterator[Callable[[Any], Any]]:
    """Send each block once, and yield what gives a task its handle. Without a cluster, that is the block.

    joblib would scatter the blocks, and scattered data dies with its worker. Here each block is the
    result of a task, which Dask runs again if that happens.
    """
    client: Any = getattr(get_active_backend()[0], "client", None)
    futures = {}
    if hasattr(client, "scatter"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = {
                id(block): client.submit(pickle.loads, pickle.dumps(block), pure=False) for block in blocks
            }
    try:
        yield lambda block: futures.get(id(block), block)
    finally:
        futures.clear()  # lets the cluster free them
