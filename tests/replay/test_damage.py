"""Faulty captures give a warning and a usable answer."""

import json

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import npulens as nl
from npulens.replay.graph import Effect, Graph
from npulens.replay.links import as_links
from npulens.replay.steps import replay_of
from tests.corpus import expected_cases
from tests.replay.checks import assert_adds_up
from tests.replay.programs import random_program
from tests.replay.recordings import FORMATS, events_of, run_as
from tests.traces import launch, load_events, load_text, span

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KERNELS = pl.col("name").str.ends_with("_kernel")
DEVICE_PIDS = {"kineto": (0,), "ascend": (2, 3)}


def assert_predicts(profile, form, program, message):
    with pytest.warns(UserWarning, match=message):
        predicted = nl.what_if(profile, pl.col("name") == "mm_kernel", 3)["predicted_ns"].to_list()
    assert predicted == pytest.approx(run_as(form, program, {"mm_kernel": 3}).step_ns, rel=0.03)
    assert_adds_up(profile)


@pytest.mark.parametrize("form", DEVICE_PIDS)
@pytest.mark.parametrize("skew_us", [-900, 900, 3e9])
@pytest.mark.parametrize("seed", [3, 4])
def test_clock_skew_is_corrected(form, skew_us, seed):
    program = random_program(seed)
    events = [
        event | {"ts": event["ts"] + skew_us * (event["pid"] in DEVICE_PIDS[form])}
        if "ts" in event
        else event
        for event in events_of(form, program)
    ]
    direction = "ahead of" if skew_us > 0 else "behind"
    assert_predicts(
        load_events(events), form, program, f"clock is at least .* {direction} the host"
    )


def test_some_missing_flows_are_inferred():
    program = random_program(13)
    events = [
        each for each in events_of("ascend", program) if each["ph"] not in "sf" or each["id"] % 7
    ]
    profile = load_events(events)
    assert_predicts(profile, "ascend", program, "have no recorded launch")
    host = profile.tracks.filter(pl.col("kind").is_in(["host_ops", "task_queue"]))["id"].implode()
    predicted = nl.what_if(profile, pl.col("track").is_in(host), 0.5)["predicted_ns"].to_list()
    assert predicted == pytest.approx(run_as("ascend", program, {"host": 0.5}).step_ns, rel=0.05)


def test_with_no_flows_at_all_the_answer_still_adds_up():
    profile = load_events(
        [each for each in events_of("ascend", random_program(4)) if each["ph"] not in "sf"]
    )
    with pytest.warns(UserWarning, match="have no recorded launch"):
        nl.critical_path(profile)
    assert_adds_up(profile)


def test_a_kernel_launched_after_the_wait_for_it_is_a_cycle():
    events = [
        span("ProfilerStep#1", 0, 2000),
        *launch(1, 10, 20, 100),
        *launch(2, 20, 121, 100),
        span("cudaDeviceSynchronize", 30, 1000, cat="cuda_runtime"),
        *launch(3, 1500, 222, 800),
    ]
    profile = load_events(events)
    with pytest.warns(UserWarning, match="1 device task started before being launched"):
        assert nl.what_if(profile, pl.col("name") == "kernel", 0.5).rows() == [
            (1, 2_000_000, 1_500_000)
        ]


def test_lanes_that_wait_for_each_other_at_one_instant_are_set_free():
    rows = pl.DataFrame(
        {"lane": [0, 1], "source_lane": [1, 0], "idle_ns": [5, 7], "time_ns": 10, "source_ns": 10}
    )
    graph = Graph(as_links(rows, "thread", follows_join=True), lanes=2, first_ns=0, last_ns=20)
    lane = rows["lane"].to_numpy()
    ends = graph.points(lane, lane * 0 + 20, lane >= 0)
    assert (graph.cycles, graph.replay([Effect()], ends).tolist()) == (1, [[20], [20]])


def test_device_rows_that_stop_early_leave_the_wait_unexplained():
    program = random_program(4)
    events = events_of("kineto", program)
    last_step = next(each for each in events if each["name"] == "ProfilerStep#2")
    profile = load_events(
        [each for each in events if each["pid"] or each["ts"] < last_step["ts"] + 2000]
    )
    with pytest.warns(UserWarning, match="may have been cut"):
        rows = nl.what_if(profile, KERNELS, 2)
    assert rows["measured_ns"].to_list() == run_as("kineto", program).step_ns
    assert_adds_up(profile)


def test_an_export_that_failed_after_the_host_has_no_verdict():
    profile = load_events(
        [each for each in events_of("ascend", random_program(4)) if each["pid"] == 1]
    )
    with pytest.warns(UserWarning, match="profile has none of it"):
        nl.critical_path(profile)
    assert replay_of(profile).verdict.limit == "unknown"


def test_a_file_cut_in_a_step_warns():
    events = sorted(events_of("kineto", random_program(4)), key=lambda each: each["ts"])
    text = json.dumps(events)
    profile = load_text(text[: len(text) * 5 // 6])
    with pytest.warns(UserWarning, match="cut"):
        nl.critical_path(profile)
    assert_adds_up(profile)


@settings(max_examples=40, deadline=None, derandomize=True, phases=[Phase.generate])
@given(
    st.integers(0, 99),
    st.sampled_from(list(FORMATS)),
    st.randoms(use_true_random=True),
    st.sampled_from([0.02, 0.3, 0.9]),
)
def test_any_damage_leaves_an_answer_that_adds_up(seed, form, chance, share):
    def damaged(event):
        if "dur" not in event or chance.random() > share:
            return [event]
        moved = event | {"ts": event["ts"] + chance.uniform(-900, 900)}
        stretched = event | {"dur": event["dur"] * chance.choice([0, 20])}
        return chance.choice([[], [], [event, event], [moved], [stretched]])

    events = events_of(form, random_program(seed, steps=2))
    profile = load_events([each for event in events for each in damaged(event)])
    assert_adds_up(profile)
    rows = nl.what_if(profile, KERNELS, 0.5)
    assert rows["predicted_ns"].is_between(0, rows["measured_ns"]).all()


@pytest.mark.parametrize(
    ("path", "figures"),
    expected_cases("awkward/expected.json", lambda figures: not figures.get("error")),
)
def test_awkward_traces(path, figures):
    assert_adds_up(nl.load(path))
