import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from npulens.model.nesting import nest
from tests.traces import by_name, id_of, load_events, span

intervals = st.lists(
    st.tuples(st.integers(0, 1), st.integers(0, 30), st.integers(0, 12)), max_size=30
)


@given(intervals)
def test_agrees_with_the_definitions(spans):
    spans = sorted(((t, s, s + d) for t, s, d in spans), key=lambda s: (s[0], s[1], -s[2]))
    track, start, end = np.array(spans, np.int64).reshape(-1, 3).T
    parent, depth, self_ns = nest(track, start, end, np.ones(len(spans), bool))
    for i in range(len(spans)):
        containers = [j for j in range(i) if track[j] == track[i] and end[j] >= end[i]]
        assert parent[i] == max(containers, default=-1)
        assert not containers or depth[i] > depth[parent[i]]
        busy = {t for j in np.flatnonzero(parent == i) for t in range(start[j], end[j])}
        assert self_ns[i] == end[i] - start[i] - len(busy)
    for i, j in itertools.combinations(range(len(spans)), 2):
        if track[i] == track[j] and depth[i] == depth[j]:
            assert end[i] <= start[j]


def test_a_chain_of_partial_overlaps_needs_two_rows_and_has_no_parents():
    profile = load_events([span(f"s{i}", 10 * i, 15) for i in range(6)])
    assert profile.slices["depth"].to_list() == [0, 1, 0, 1, 0, 1]
    assert profile.slices["parent"].null_count() == 6


def test_ops_and_python_frames_stack_apart():
    profile = load_events([span("op", 0, 10), span("f.py(1): f", 5, 10, cat="python_function")])
    assert profile.tracks["kind"].to_list() == ["host_ops", "python_frames"]
    assert profile.slices["depth"].to_list() == [0, 0]


def test_a_kernel_is_never_the_parent_of_another():
    profile = load_events([span("long", 0, 10, cat="kernel"), span("short", 2, 3, cat="kernel")])
    assert by_name(profile, "depth") == {"long": 0, "short": 1}
    assert profile.slices["parent"].null_count() == 2
    assert by_name(profile, "self_ns")["long"] == 10_000


def test_of_two_ops_with_the_same_times_the_first_called_is_the_parent():
    inner, outer = span("a", 0, 1, **{"External id": 8}), span("b", 0, 1, **{"External id": 7})
    profile = load_events([inner, outer])
    assert by_name(profile, "parent") == {"b": None, "a": id_of(profile, "b")}
