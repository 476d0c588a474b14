"""A task for each couple of blocks."""

import pickle
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from joblib.parallel import get_active_backend

from corrgraph._scan.blocks import RESIDENT, Block, Blocks, Loadable
from corrgraph._scan.sparse import SparseBlock
from corrgraph._workers import Task, Workers


def _sent_to_cluster(blocks: Iterable[Loadable]) -> dict[int, Any]:
    """Where joblib's backend is Dask, send each block once. Returns their handles by their `id`.

    joblib would scatter the blocks, and scattered data dies with its worker. Here each block is the
    result of a task, which Dask runs again if that happens.
    """
    client: Any = getattr(get_active_backend()[0], "client", None)
    if not hasattr(client, "scatter"):
        return {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return {id(block): client.submit(pickle.loads, pickle.dumps(block), pure=False) for block in blocks}


def _couples(blocks: Blocks, others: Blocks | None) -> list[tuple[Loadable, Loadable]]:
    """Every couple of blocks once.

    A few blocks at a time meet all the rest, so blocks that are made on demand are seldom remade.
    """
    order: list[tuple[Loadable, Loadable]] = []
    for start in range(0, len(blocks), RESIDENT):
        for k, second in enumerate(blocks[start:] if others is None else others):
            firsts = blocks[start : start + (min(RESIDENT, k + 1) if others is None else RESIDENT)]
            order += [(first, second) for first in firsts]
    # Blocks at hand first meet themselves, so that no thread waits for another to encode one.
    return sorted(order, key=lambda couple: not (couple[0] is couple[1] and isinstance(couple[0], Block)))


def _on_loaded(function: Task, first: Loadable, second: Loadable | None, arguments: tuple) -> Any:
    if isinstance(first, SparseBlock) and isinstance(second or first, SparseBlock):
        return function(first, second or first, *arguments)
    left = first.load()
    return function(left, left if second is None else second.load(), *arguments)


def map_couples(
    workers: Workers, function: Task, blocks: Blocks, others: Blocks | None, arguments: Task, label: str
) -> Iterator[tuple[Loadable, Loadable, Any]]:
    """For each couple of blocks, yield (first, second, `function(left, right, *arguments(...))`).

    The couples are those within `blocks` (`left is right` for a block with itself), or between them
    and `others`. `arguments` is called as a task is handed out, so it can reflect earlier results.
    """
    order = _couples(blocks, others)
    handles = _sent_to_cluster([*blocks, *(others or [])]) if workers.is_parallel(len(order)) else {}
    tasks = (  # within a tuple, arrays are not scattered
        (function, handles.get(id(a), a), None if a is b else handles.get(id(b), b), arguments(a, b))
        for a, b in order
    )
    for k, result in enumerate(workers.map(_on_loaded, tasks, label, count=len(order))):
        yield *order[k], result
