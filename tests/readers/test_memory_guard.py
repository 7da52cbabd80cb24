from itertools import count
from types import SimpleNamespace

import psutil
import pytest

import npulens as nl
from npulens.readers import memory_guard, trace_events
from tests.readers.captures import write_json
from tests.traces import ops

GB = 10**9


@pytest.fixture
def trace(tmp_path, monkeypatch):
    """Each of its batches seems to take a gigabyte."""
    used = (SimpleNamespace(rss=n * GB, vms=n * GB, data=n * GB) for n in count(1))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: next(used))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=0))
    monkeypatch.setattr(trace_events, "_BATCH_BYTES", 1)
    monkeypatch.setattr(memory_guard, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    return write_json(tmp_path / "trace.json", ops("add " * 6000))


@pytest.mark.parametrize(
    ("free", "container", "fits"),
    [(99 * GB, "max", True), (GB, "max", False), (99 * GB, 3 * GB, False)],
)
def test_a_trace_that_will_not_fit_is_refused(trace, monkeypatch, free, container, fits):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=free))
    trace.with_name("memory.max").write_text(f"{container}\n")
    if fits:
        assert nl.load(trace, cache=False).slices.height == 6000
    else:
        with pytest.raises(nl.InputError, match=r"does not fit in the memory.*steps="):
            nl.load(trace, cache=False)
