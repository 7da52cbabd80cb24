from tests.traces import by_name, load_events, span


def event(ph, ts, name=None, **fields):
    return {"ph": ph, "name": name, "ts": ts, "pid": 1, "tid": 1, "cat": "user"} | fields


def test_begins_and_ends_pair_up_on_each_thread():
    profile = load_events(
        [
            event("E", 0),
            event("B", 1, "outer", args={"a": 1}),
            event("B", 1, "inner"),
            event("B", 2, "elsewhere", tid=2),
            event("E", 4),
            event("E", 5, tid=2),
            event("E", 9, args={"b": 2}),
            event("B", 9, "unfinished"),
        ]
    )
    assert by_name(profile, "dur_ns") == {
        "outer": 8000,
        "inner": 3000,
        "unfinished": 0,
        "elsewhere": 3000,
    }
    assert profile.args(0) == {"a": 1, "b": 2}
    assert [warning.split(": ")[1] for warning in profile.warnings] == [
        "1 end event without a begin left out.",
        '1 event without a usable "dur" or end given no duration.',
    ]


def test_asynchronous_spans_pair_by_id_across_threads_and_never_nest():
    halves = [("b", 0, 1, 1), ("b", 1, 2, 1), ("e", 3, 2, 5), ("e", 9, 1, 6)]
    profile = load_events([event(ph, ts, "get", id=key, tid=tid) for ph, ts, key, tid in halves])
    assert profile.slices.select("dur_ns", "depth", "parent").rows() == [
        (9000, 0, None),
        (2000, 1, None),
    ]
    assert profile.tracks.select("thread", "kind").rows() == [("Async user", "async")]


def test_instants_are_not_slices():
    profile = load_events([span("op", 1, 5), event("i", 3, "saved"), event("I", 2, "loaded")])
    assert (profile.slices.height, profile.warnings) == (1, [])
    assert profile.instants.select("name", "time_ns").rows() == [("loaded", 1000), ("saved", 2000)]


def test_a_reused_flow_id_pairs_in_order_and_an_end_alone_has_no_flow():
    spans = [span(name, 10 * index, 5) for index, name in enumerate("abcdef")]
    points = [event(ph, 10 * index, id=1) for index, ph in enumerate("ssfff")]
    flows = load_events([*spans, *points, event("f", 50, id=2)]).flows
    assert flows.select("source", "target").rows() == [(0, 2), (1, 3), (1, 4)]


def test_a_flow_passes_through_its_steps():
    spans = [span(name, 10 * index, 5) for index, name in enumerate("abc")]
    points = [event(ph, 10 * index, id=1) for index, ph in enumerate("stf")]
    assert load_events(spans + points).flows.select("source", "target").rows() == [(0, 1), (1, 2)]


def test_counters_of_one_name_are_told_apart_by_their_id():
    samples = [event("C", 1, "queue", id=key, args={"length": 4}) for key in (7, "0x2", None)]
    profile = load_events([span("op", 0, 9), *samples])
    assert profile.counters["name"].to_list() == ["queue", "queue 0x2", "queue 7"]


def test_counters_without_plain_numbers_are_counted():
    readings = [{"v": "idle"}, {"v": "idle"}, {"in": {"v": 1}, "out": {"v": 2}}, {"v": "3"}]
    profile = load_events([span("op", 0, 9), *(event("C", 1, "c", args=a) for a in readings)])
    assert profile.counters["value"].to_list() == [3]
    assert profile.warnings == ['3 counter events whose "args" are not plain numbers left out.']


def test_an_event_whose_phase_was_overwritten_is_counted():
    profile = load_events([span("op", 0, 9), event("]", 1, "lost"), event("i", 2, "kept")])
    assert profile.instants["name"].to_list() == ["kept"]
    assert '1 event without a usable "ts" or "ph"' in profile.warnings[0]
