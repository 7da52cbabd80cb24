"""Small traces whose answers can be worked out by hand. Times are in microseconds."""

import gc
import json
import weakref

import polars as pl
import pytest

import npulens as nl
from npulens.replay.change import Change
from npulens.replay.steps import replay_of
from tests.traces import id_of, launch, load_events, span

NAME = pl.col("name")


def runtime(name, ts, dur, **fields):
    return span(name, ts, dur, cat="cuda_runtime", **fields)


def two_kernels():
    """The host launches for 200, and then waits for two kernels of 400 and 500."""
    return [
        span("ProfilerStep#1", 0, 1100),
        span("aten::mm", 0, 100),
        *launch(1, 99, 100, 400, name="first"),
        span("aten::add", 100, 100),
        *launch(2, 199, 500, 500, name="second"),
        span("aten::item", 200, 850),
        runtime("cudaStreamSynchronize", 220, 780),
    ]


@pytest.fixture(scope="module")
def profile():
    return load_events(two_kernels())


def predicted_us(profile, where, scale):
    return [ns / 1000 for ns in nl.what_if(profile, where, scale)["predicted_ns"]]


def saved_us(profile, *changes):
    return [ns and ns / 1000 for ns in replay_of(profile).savings(changes)]


def path_us(profile):
    path = nl.critical_path(profile)
    names = profile.slices["name"].gather(path["slice"])
    return list(zip(names, path["cause"], path["dur_ns"] / 1000, strict=True))


def test_the_path_runs_through_the_kernels_and_not_the_wait(profile):
    assert path_us(profile) == [
        ("aten::mm", "host", 99),
        ("cudaLaunchKernel", "host", 1),
        ("first", "compute", 400),
        ("second", "compute", 500),
        ("aten::item", "host", 50),
        (None, "host", 50),
    ]
    assert replay_of(profile).verdict == (
        "compute",
        "Limited by compute: kernels take 900 µs (82%) of the 1.1 ms step.",
    )


@pytest.mark.parametrize(
    ("where", "scale", "step_us"),
    [
        (NAME == "nothing", 0, 1100),
        (NAME == "first", 0.5, 900),
        # The second kernel cannot start before its launch.
        (NAME == "first", 0, 800),
        (NAME.is_in(["first", "second"]), 0, 320),
        (NAME == "second", 2, 1600),
        # Its 50 after the wait count, and its 20 before the wait do not.
        (NAME == "aten::item", 0, 1050),
        (NAME == "cudaStreamSynchronize", 0, 1100),
        # An op's kernel is not part of it.
        (NAME == "aten::mm", 0, 1000),
        (NAME == "aten::add", 0, 1100),
        (NAME == "aten::add", 6, 1300),
        # Work inside two selected slices is scaled once.
        (NAME.is_in(["ProfilerStep#1", "aten::mm"]), 0.5, 1000),
    ],
)
def test_what_if(profile, where, scale, step_us):
    assert predicted_us(profile, where, scale) == [step_us]


def test_changes_combine_without_saving_anything_twice(profile):
    first, second = ([id_of(profile, name)] for name in ("first", "second"))
    halved, short = Change.scale(first, 0.5), Change.set_work(first + second, [300_000, 100_000])
    assert saved_us(profile, halved, short, halved + short, halved + halved) == [200, 500, 600, 200]


def test_host_work_is_removed_by_time_or_as_dispatch(profile):
    skipped = Change.skip_host([0, 20_000], [50_000, 70_000])
    mm = Change.remove_dispatch([id_of(profile, "aten::mm")])
    assert saved_us(profile, skipped, mm, Change.remove_dispatch(), Change()) == [70, 100, 1, None]


def test_a_wait_names_what_it_waited_for(profile):
    item = id_of(profile, "aten::item")
    rows = replay_of(profile).waited_for([id_of(profile, "aten::mm"), item])
    expected = (item, id_of(profile, "second"), 780_000, "compute")
    assert rows.select("owner", "waited_for", "wait_ns", "cause").rows() == [expected]


def test_a_blocking_copy_waits_for_its_stream():
    copy = span(
        "Memcpy DtoH (Device -> Pageable)", 1000, 10, cat="gpu_memcpy", pid=0, tid=7, correlation=3
    )
    profile = load_events(
        [*two_kernels()[:-1], runtime("cudaMemcpyAsync", 220, 790, correlation=3), copy]
    )
    assert predicted_us(profile, NAME == "second", 0.5) == [850]
    assert predicted_us(profile, NAME == "cudaMemcpyAsync", 0) == [1100]


def test_the_main_thread_only_waits_during_backward():
    node = span("autograd::engine::evaluate_function: MmBackward0", 110, 780, tid=2)
    profile = load_events([span("ProfilerStep#1", 0, 1000), span("backward", 100, 800), node])
    assert predicted_us(profile, NAME == "backward", 0) == [980]
    assert predicted_us(profile, NAME.eq(node["name"]), 0.5) == [610]


def test_one_graph_launch_starts_many_kernels():
    kernels = [
        span("k", 120 + 100 * i, 100, cat="kernel", pid=0, tid=7, correlation=1) for i in range(5)
    ]
    host = [span("prepare", 0, 100), runtime("cudaGraphLaunch", 100, 50, correlation=1)]
    profile = load_events([*host, *kernels])
    assert nl.what_if(profile, NAME == "k", 0.5).rows() == [(None, 620_000, 370_000)]
    assert predicted_us(profile, NAME == "prepare", 0) == [520]


def test_the_caller_waits_for_gloo():
    host = [
        span("ProfilerStep#1", 0, 3000),
        span("c10d::allreduce_", 400, 100),
        span("aten::add_", 2600, 400),
    ]
    profile = load_events([*host, span("gloo:all_reduce", 520, 2000, tid=2)])
    assert replay_of(profile).verdict.limit == "communication"
    assert predicted_us(profile, NAME == "gloo:all_reduce", 0.5) == [2000]


def test_gloo_hidden_behind_host_ops_is_not_waited_for():
    host = [
        span("ProfilerStep#1", 0, 3000),
        span("c10d::allreduce_", 400, 100),
        span("aten::mm", 500, 2100),
    ]
    profile = load_events([*host, span("gloo:all_reduce", 520, 2000, tid=2)])
    assert predicted_us(profile, NAME == "gloo:all_reduce", 0) == [3000]


def lagging_steps(backlog_us):
    """The host needs 100 for a step, and the device 300."""
    events = [span("old", 0, backlog_us, cat="kernel", pid=0, tid=7)] if backlog_us else []
    for step in range(3):
        events.append(span(f"ProfilerStep#{step}", 100 * step, 100))
        events += launch(step + 1, 100 * step + 9, max(backlog_us, 10) + 300 * step, 300)
    return load_events(events)


def test_steps_that_overlap_are_measured_from_end_to_end():
    profile = lagging_steps(0)
    assert nl.what_if(profile, NAME == "kernel", 0.1).rows() == [
        (0, 310_000, 100_000),
        (1, 300_000, 100_000),
        (2, 300_000, 100_000),
    ]
    assert nl.what_if(profile, NAME == "kernel", 2, step=1).rows() == [(1, 300_000, 600_000)]
    assert nl.critical_path(profile, step=2)["start_ns"].to_list() == [610_000]


def test_backlog_is_in_no_step_and_gives_the_host_no_lasting_lead():
    rows = nl.what_if(lagging_steps(5000), NAME == "kernel", 0.1)
    assert rows.select("measured_ns", "predicted_ns").rows() == [(300_000, 100_000)] * 3


def test_with_device_rows_only_idle_time_is_unexplained_and_fixed(tmp_path):
    table = tmp_path / "kernel_details.csv"
    table.write_text(
        "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us)\n"
        "1,mm,MatMul,AI_CORE,1000,100\n"
        "1,hcom_allReduce__1_0_1,hcom_allReduce_,HCCL,1110,200\n"
        "1,add,Add,AI_CORE,1320,50\n"
        "1,add,Add,AI_CORE,1950,50\n"
    )
    profile = nl.load(table)
    assert replay_of(profile).verdict.limit == "unknown"
    assert "the host was not recorded" in replay_of(profile).verdict.sentence
    assert path_us(profile)[-2] == (None, "unexplained", 580)
    assert predicted_us(profile, NAME.str.starts_with("hcom"), 0.5) == [900]
    assert predicted_us(profile, pl.lit(True), 0) == [600]


def test_a_host_verdict_says_that_the_profiler_slows_the_host(synthetic, llama):
    for each in (synthetic, llama):
        assert replay_of(each).verdicts["limit"].to_list() == ["host", "host"]
        assert "the profiler itself slows the host" in replay_of(each).verdict.sentence


@pytest.mark.parametrize(("kernel_us", "is_close"), [(90, True), (10, False)])
def test_a_host_verdict_says_when_a_faster_host_would_gain_little(kernel_us, is_close):
    events = [span("ProfilerStep#1", 0, 1100)]
    for start in range(0, 1000, 100):
        events += [
            span("aten::mm", start, 100),
            *launch(start + 1, start + 2, start + 5, kernel_us),
        ]
    limit, sentence = replay_of(load_events(events)).verdict
    assert limit == "host"
    assert ("close behind" in sentence) == is_close == ("900 µs of work" in sentence)


def test_a_path_serves_as_well_as_a_profile(profile, tmp_path):
    (tmp_path / "trace.json").write_text(json.dumps(two_kernels()))
    assert nl.critical_path(tmp_path / "trace.json").equals(nl.critical_path(profile))


@pytest.mark.parametrize(
    ("where", "scale", "step", "message"),
    [
        ("aten::mm", 0, None, "Polars expression, such as .* not a str"),
        (NAME, 0, None, "true or false for each slice"),
        (pl.col("nome") == "x", 0, None, "nome.*Their columns are id, track"),
        (NAME > 3, 0, None, "cannot be applied to the slices"),
        (NAME == "x", -1, None, "from 0 .free. to"),
        (NAME == "x", float("inf"), None, "from 0 .free. to"),
        (NAME == "x", float("nan"), None, "scale is a number"),
        (NAME == "x", "0.5", None, "scale is a number"),
        (NAME == "x", 0, 7, "no step 7"),
    ],
)
def test_bad_arguments_are_named(profile, where, scale, step, message):
    with pytest.raises(nl.InputError, match=message):
        nl.what_if(profile, where, scale, step=step)


def test_a_replay_does_not_keep_its_profile_alive():
    profile = load_events(two_kernels())
    assert replay_of(profile).verdict.limit == "compute"
    reference = weakref.ref(profile)
    del profile
    gc.collect()
    assert reference() is None
