"""Refusing a job that cannot fit, before it starts."""

from pathlib import Path

import psutil

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> int:
    """The bytes that this process can still take, within any container's or shell's limit."""
    process = psutil.Process()
    used, room = process.memory_info(), [psutil.virtual_memory().available]
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        room.append(int(limit) - used.rss + used.shared)
    if hasattr(process, "rlimit") and (address_space := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(address_space - used.vms)
    return max(min(room), 0)


def require_memory(n_bytes: float, job: str) -> None:
    """Raise a MemoryError that says what `job` would need, unless that much is free."""
    if n_bytes > 1e8 and n_bytes > (free := available_memory()):
        raise MemoryError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            "Use fewer variables or samples, or a larger machine."
        )
