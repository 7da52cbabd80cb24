import pytest

import npulens as nl
from tests.readers.captures import (
    T0,
    TABLE,
    capture_events,
    database_tables,
    write_database,
)
from tests.traces import by_name, flow, launch, load_events, process, span


def parents(profile):
    names = profile.slices["name"]
    return dict(zip(names, names.gather(profile.slices["parent"]), strict=True))


def named_pairs(profile, frame, *columns):
    names = profile.slices["name"]
    return sorted(zip(*(names.gather(frame[column]) for column in columns), strict=True))


def merged(pid_of, is_named=False):
    """Rank 1 runs 60 µs later, on the same GPU number, with the lower pid and the same ids."""
    events = []
    for rank, host in ((0, 900), (1, 400)):
        shift = 60 * rank
        own = [span(f"ProfilerStep#{step}", 100 * step + shift, 100) for step in (1, 2)]
        own += [span(f"op {rank}", 150 + shift, 9)]
        call, kernel = launch(5, 152 + shift, 300, 10 + rank, name=f"kernel {rank}")
        own += [call | {"name": f"call {rank}"}, kernel, *flow("ac2g", 5, call, kernel)]
        own += [process(pid, f"python, rank {rank}") for pid in (0, 1) if is_named]
        events += [each | {"pid": pid_of(rank, each["pid"] and host)} for each in own]
    return load_events(events)


@pytest.mark.parametrize(
    ("pid_of", "is_named", "is_guessed"),
    [
        (lambda rank, pid: f"[TP0{rank}-DP00] {pid}", False, False),
        (lambda rank, pid: f"{rank}_{pid}", False, False),
        (lambda rank, pid: f"{pid} (node-{'ab'[rank]})", False, False),
        (lambda rank, pid: pid or rank, True, False),
        (lambda rank, pid: 100_000 * rank + pid, False, True),
    ],
)
def test_merged_ranks_keep_their_own_launches_devices_and_steps(pid_of, is_named, is_guessed):
    profile = merged(pid_of, is_named)
    assert named_pairs(profile, profile.kernels, "launcher", "slice") == [
        (f"op {rank}", f"kernel {rank}") for rank in (0, 1)
    ]
    assert named_pairs(profile, profile.flows, "source", "target") == [
        (f"call {rank}", f"kernel {rank}") for rank in (0, 1)
    ]
    assert sorted(nl.breakdown(profile)["step", "computing_ns"].rows()) == [
        (1, 10_000),
        (1, 11_000),
    ]
    assert nl.operator_stats(profile, of="kernels", step=1)["count"].to_list() == [1, 1]
    assert ["in order of pid" in each for each in profile.warnings] == [True] * is_guessed


def test_merged_ascend_ranks_keep_their_own_launches():
    events = [
        each | {"pid": f"rank{rank}_{each['pid']}"} for rank in (0, 1) for each in capture_events()
    ]
    for event in events:
        if event["ph"] == "M":
            event["args"]["name"] += f" ({event['pid'][:5]})"
    profile = load_events(events)
    rank_of = profile.tracks["pid"].str.head(5).gather(profile.slices["track"])
    for column in ("slice", "launcher", "launch_call"):
        assert rank_of.gather(profile.kernels[column]).to_list() == ["rank0", "rank1"]
    assert nl.breakdown(profile)["computing_ns"].to_list() == [2500, 2500]


@pytest.mark.parametrize(
    ("ids", "targets"),
    [
        ([{"local": "0x1"}] * 2, [1, 2]),
        ([{"local": 7}] * 2, [1, 2]),
        ([{"global": "0x1"}, {"global": "0x2"}], [2, 1]),
    ],
)
def test_id2_is_local_to_a_process_or_global(ids, targets):
    calls = {pid: span(f"call {pid}", 10 + pid, 5, pid=pid) for pid in (1, 2)}
    runs = {pid: span(f"run {pid}", 50 - 10 * pid, 5, pid=pid, tid=2) for pid in (1, 2)}
    points = [
        {key: value for key, value in point.items() if key != "id"} | {"id2": id2}
        for pid, id2, target in zip(calls, ids, targets, strict=True)
        for point in flow("launch", 0, calls[pid], runs[target])
    ]
    profile = load_events([*calls.values(), *runs.values(), *points])
    assert named_pairs(profile, profile.flows, "source", "target") == [
        (f"call {pid}", f"run {target}") for pid, target in zip(calls, targets, strict=True)
    ]


def test_async_spans_pair_by_id2():
    def half(phase, ts, number):
        return {"ph": phase, "name": "read", "pid": 1, "ts": ts, "id2": {"local": number}}

    events = [half("b", 0, 1), half("b", 10, 2), half("e", 20, 1), half("e", 50, 2)]
    assert load_events(events).slices["dur_ns"].to_list() == [20_000, 40_000]


@pytest.mark.parametrize(
    "lost",
    [
        span("aten::lost", 0, 0),
        span("kernel", 0, T0, cat="kernel"),
        span("kernel", -T0, 3, cat="kernel"),
        {"ph": "i", "name": "mark", "pid": 1, "tid": 1, "ts": 0},
        {"ph": "C", "name": "load", "pid": 1, "ts": 0, "args": {"value": 1}},
        {"ph": "f", "cat": "ac2g", "id": 1, "pid": 1, "tid": 1, "ts": 0},
    ],
)
def test_an_event_at_zero_among_real_times_is_left_out(lost):
    profile = load_events([span("aten::mm", T0, 10), lost])
    assert (profile.duration_ns, profile.instants.height, profile.counters.height) == (10_000, 0, 0)
    assert ["1 event at time 0" in warning for warning in profile.warnings] == [True]


def test_a_trace_may_count_from_zero():
    profile = load_events([span("start", 0, 0), span("load", 0, 9e6), span("run", 9e6, 5)])
    assert (profile.slices.height, profile.warnings) == (3, [])


def test_rows_at_zero_in_a_kernel_table_and_a_database(tmp_path):
    (tmp_path / "kernel_details.csv").write_text(TABLE.replace(f"{T0 + 40}.000", "0"))
    tables = database_tables()
    tables["TASK"][1] |= {"startNs": 0}
    database = write_database(tmp_path / "msprof_1.db", tables)
    for path, duration_ns in ((tmp_path / "kernel_details.csv", 2500), (database, 50_000)):
        profile = nl.load(path)
        assert profile.duration_ns == duration_ns
        assert ["1 row at time 0" in warning for warning in profile.warnings] == [True]


@pytest.mark.parametrize(
    "times",
    [
        [(10, 30), (15, 26), (20, 21)],
        [(10, 30), (15, 26), (20, 22)],
        [(10, 30), (9, 20), (9, 5)],
        [(10, 30), (9, 20), (8, 9)],
        [(10, 30), (15.25, 24.9), (20.5, 19.8)],
        [(10.001, 30), (15.002, 25), (20.004, 19.999)],
    ],
)
def test_rounding_does_not_part_a_child_from_its_parent(times):
    events = [span(name, *time) for name, time in zip("abc", times, strict=True)]
    profile = load_events(
        [span("step", 0, 100), *events, span("next", 40.001 if times[0][0] % 1 else 40, 9)]
    )
    assert parents(profile) == {"step": None, "a": "step", "b": "a", "c": "b", "next": "step"}
    assert by_name(profile, "depth") == {"step": 0, "a": 1, "b": 2, "c": 3, "next": 1}
    assert profile.slices["self_ns"].sum() == 100_000
    assert profile.slices["self_ns"].min() >= 0


@pytest.mark.parametrize("second", [(15, 27), (15.003, 25.9), (40, 1)])
def test_more_than_rounding_is_no_nesting(second):
    assert parents(load_events([span("a", 10, 30), span("b", *second)])) == {"a": None, "b": None}


def test_the_old_autograd_export_has_ops_and_innermost_kernels():
    events = []
    for number, (name, inset) in enumerate([("aten::linear", 0), ("aten::addmm", 2)]):
        op = span(name, inset, 20 - 2 * inset, cat=None, pid="CPU functions")
        timed = span(name, 30 + inset, 50 - 2 * inset, cat=None, pid="CUDA functions", tid=3)
        events += [op, timed, *flow("cpu_to_cuda", number, op, timed)]
    profile = load_events(events)
    assert profile.kernels["name", "device"].rows() == [("aten::addmm", 3)]
    assert nl.operator_stats(profile)["device_ns"].to_list() == [46_000, 46_000]
