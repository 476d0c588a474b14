"""Refusing a job that cannot fit, before it starts."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from corrgraph._messages import say

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller, which version 2 leaves unnamed: the file of the limit, and the entries of memory.stat
# that the kernel cannot reclaim. It can drop cached files, so those leave the room as it is.
_CGROUP_FILES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}


def _own_cgroups() -> Iterator[tuple[str, Path]]:
    """The controller and folder of each group that holds this process.

    SLURM limits a group above the task's own, and a container sees its own group as the root.
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for controller in _CGROUP_FILES.keys() & controllers.split(","):
            yield from ((controller, _CGROUPS / controller / group) for group in (own, *own.parents))


def _room_in_cgroups(own_use: int) -> Iterator[int]:
    for controller, folder in _own_cgroups():
        limit_file, held = _CGROUP_FILES[controller]
        used = 0
        with suppress(OSError):  # sandboxes give a limit without statistics
            entries = map(str.split, (folder / "memory.stat").read_text().splitlines())
            used = sum(int(size) for name, size in entries if name in held)
        with suppress(OSError, ValueError):  # no such group, or "max"
            yield int((folder / limit_file).read_text()) - (used or own_use)


def available_memory() -> int:
    """The bytes that this process can still take, within any container's, job's or shell's limit."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available, *_room_in_cgroups(used.rss)]
    if hasattr(process, "rlimit") and (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(address_space - used.vms)
    return max(min(room), 0)


def require_memory(
    n_bytes: float, job: str, advice: str = "Use fewer variables or samples, or a larger machine."
) -> None:
    """Raise a MemoryError that says what `job` would need, unless that much is free."""
    if n_bytes > 1e8 and n_bytes > (free := available_memory()):
        sizes = f"about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free"
        raise MemoryError(f"{job} needs {sizes}. {say(advice)}")
