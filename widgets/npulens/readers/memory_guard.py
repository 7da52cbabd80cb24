"""Stops a load that will not fit in memory. Polars, or the system, would end the whole process."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

# Allocators reserve more addresses than they use.
_SPARE_BYTES = {"rss": 0, "vms": 150 << 20, "data": 150 << 20}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class MemoryGuard:
    """Make one before parsing, and `check` it after each batch."""

    def __init__(self) -> None:
        self._process = psutil.Process()
        self._at_start = self._process.memory_info()
        self._limits = _limits(self._process)

    def check(self) -> None:
        now = self._process.memory_info()
        free = psutil.virtual_memory().available + psutil.swap_memory().free
        for measure, limit in [("rss", now.rss + free), *self._limits]:
            used = getattr(now, measure)
            # Nesting and linking the events take about as much again as parsing them did.
            needed = used - getattr(self._at_start, measure) + _SPARE_BYTES[measure]
            if used + needed > limit:
                raise MemoryError


def _limits(process: psutil.Process) -> list[tuple[str, int]]:
    """Those of a container and of `ulimit`, each with the field of `memory_info` that it limits."""
    limits = []
    if sys.platform == "linux":
        for path in _CONTAINER_LIMITS:
            # With no limit, the file is absent or says "max".
            with suppress(OSError, ValueError):
                limits.append(("rss", int(Path(path).read_text())))
        for measure, kind in (("vms", psutil.RLIMIT_AS), ("data", psutil.RLIMIT_DATA)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append((measure, limit))
    return limits
