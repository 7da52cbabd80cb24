import gzip
import json

import pytest

from tests.traces import flow, id_of, launch, load_events, load_text, span


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_times_are_exact_and_count_from_the_base_time(pack):
    text = """{"traceEvents": [
      {"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": 1712195495502094.565, "dur": 0.0025},
      {"ph": "X", "name": "b", "pid": 1, "tid": 1, "ts": 1712195495502094.666, "dur": 1e3}
    ], "distributedInfo": {"backend": "nccl", "rank": 5}, "baseTimeNanoseconds": 1000}"""
    profile = load_text(pack(text.encode()))
    assert profile.origin_ns == 1712195495502095565
    assert profile.slices.select("start_ns", "dur_ns").rows() == [(0, 3), (101, 1_000_000)]
    assert profile.capture.rank == 5


def test_the_launcher_is_the_innermost_op_around_the_launch_call():
    profile = load_events(
        [
            span("aten::linear", 0, 10),
            span("aten::t", 1, 2),
            span("aten::mm", 5, 3),
            *launch(1, 3, 20, 2),
            *launch(2, 6, 23, 2, name="ncclKernel_AllReduce_RING"),
            span("orphan", 30, 1, cat="kernel", pid=0, tid=7, correlation=3),
        ]
    )
    launchers = [id_of(profile, "aten::linear"), id_of(profile, "aten::mm"), None]
    assert profile.kernels["launcher"].to_list() == launchers
    assert profile.collectives["op_type"].to_list() == ["AllReduce"]


def test_a_reused_flow_id_pairs_in_order_of_time():
    a, b, c, d = (span(name, 10 * i, 1, tid=i % 2) for i, name in enumerate("abcd"))
    profile = load_events([a, b, c, d, *flow("x", 1, c, d), *flow("x", 1, a, b)])
    pairs = [tuple(id_of(profile, name) for name in pair) for pair in ("ab", "cd")]
    assert profile.flows.select("source", "target").rows() == pairs


def test_a_slice_without_a_duration_is_kept_with_a_warning():
    profile = load_text(json.dumps([span("a", 0, -1), span("b", "soon", 1)]))
    assert profile.slices.select("name", "dur_ns").rows() == [("a", 0)]
    assert len(profile.warnings) == 2
