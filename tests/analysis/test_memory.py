import pytest

import npulens as nl
from npulens.views.memory import records as memory
from tests.traces import allocation, load_events, ops

EVENTS = [
    *ops("mul add neg"),
    allocation(1, 1, 100, 100),
    allocation(11, 2, 300, 400),
    allocation(16, 2, -300, 100),
    allocation(21, 3, 50, 150),
]


def test_the_allocations_alive_at_the_peak():
    peak = nl.peak_allocations(load_events(EVENTS)).select("name", "bytes", "peak_ns")
    assert peak.rows() == [("aten::add", 300, 11_000), ("aten::mul", 100, 11_000)]
    later = nl.peak_allocations(load_events(EVENTS), window=(17_000, 30_000))
    assert later["name"].to_list() == ["aten::mul", "aten::neg"]


def test_thinning_for_the_browser_keeps_the_peak(llama, monkeypatch):
    monkeypatch.setattr(memory, "_BUCKETS", 10)
    (device,) = memory.memory_records(llama)
    assert device["allocated"].height <= 3 * 10
    assert device["allocated"]["value"].max() / 2**20 == max(nl.memory_figure(llama).data[0].y)


def test_a_profile_without_memory_says_how_to_record_it():
    with pytest.raises(nl.InputError, match="profile_memory=True"):
        nl.peak_allocations(load_events(ops("mul")))
