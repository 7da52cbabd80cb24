"""Predictions against a simulator that runs the changed program again."""

from dataclasses import replace

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import npulens as nl
from npulens.replay.change import Change
from npulens.replay.steps import replay_of
from tests.replay import programs as p
from tests.replay.changes import errors
from tests.replay.checks import assert_adds_up
from tests.replay.recordings import FORMATS, recorded, run_as

WITH_WAITS = [form for form, shows in FORMATS.items() if shows["waits"]]
KERNELS = pl.col("name").str.ends_with("_kernel")
some_programs = settings(max_examples=20, deadline=None, derandomize=True, phases=[Phase.generate])
seeds = st.integers(0, 10_000)


@pytest.mark.parametrize("form", WITH_WAITS)
@pytest.mark.parametrize("seed", range(10))
def test_every_change_is_predicted_within_three_percent(form, seed):
    program = replace(p.random_program(seed), is_idealised=seed % 2 == 1)
    assert {
        change: error for change, error in errors(form, program).items() if abs(error) > 0.03
    } == {}


@pytest.mark.parametrize("seed", [1, 3, 5, 8, 13])
def test_blocking_and_gradient_collectives_need_no_trace_of_their_waits(seed):
    program = p.random_program(seed, side_stream=False)
    assert max(map(abs, errors("kineto without waits", program).values())) < 0.03


def layers(host_us, kernel_us, *extra):
    body = [p.Launch("aten::mm", host_us * p.US, "mm_kernel", kernel_us * p.US)] * 20
    step = (*body[:10], *extra, *body[10:], p.Synchronize("aten::item", p.COMPUTE))
    return p.Program((step, step), seed=0, queue_depth=1024, is_synchronised=True)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("host_us", "kernel_us", "scale", "limits"),
    [(50, 200, 0.1, ["compute", "host"]), (200, 50, 10, ["host", "compute"])],
)
def test_the_limit_moves(form, host_us, kernel_us, scale, limits):
    before, after = layers(host_us, kernel_us), layers(host_us, round(kernel_us * scale))
    profiles = [recorded(form, program) for program in (before, after)]
    assert [replay_of(profile).verdict.limit for profile in profiles] == limits
    predicted = nl.what_if(profiles[0], KERNELS, scale)["predicted_ns"].to_list()
    assert predicted == pytest.approx(run_as(form, after).step_ns, rel=0.01)


@pytest.mark.parametrize("form", FORMATS)
def test_removing_a_wait_is_predicted(form):
    slow_host = p.Python("prepare", 1_500 * p.US)
    profile = recorded(form, layers(50, 200, p.Synchronize("aten::item", p.COMPUTE), slow_host))
    in_the_middle = profile.slices.filter(name="aten::item")["id"][::2]
    predicted = replay_of(profile).predict(Change.remove_waits(in_the_middle))["predicted_ns"]
    rerun = run_as(form, layers(50, 200, p.Python(None, 16 * p.US), slow_host)).step_ns
    assert predicted.to_list() == pytest.approx(rerun, rel=0.01)


@pytest.mark.parametrize("form", WITH_WAITS)
def test_overlapping_a_collective_is_predicted(form):
    start = [
        p.Record(0, p.COMPUTE),
        p.StreamWait(0, p.COMMUNICATION),
        p.Launch("c10d::allreduce_", 20 * p.US, "collective", 1_500 * p.US, p.COMMUNICATION),
        p.Record(1, p.COMMUNICATION),
    ]
    profile = recorded(form, layers(50, 200, *start, p.StreamWait(1, p.COMPUTE)))
    predicted = replay_of(profile).predict(Change.overlap(profile.collectives["slice"]))
    rerun = run_as(form, layers(50, 200, *start)).step_ns
    assert predicted["predicted_ns"].to_list() == pytest.approx(rerun, rel=0.01)
    assert (predicted["measured_ns"] - predicted["predicted_ns"]).min() > 1_400 * p.US


@some_programs
@given(seeds, st.sampled_from(list(FORMATS)), st.booleans())
def test_an_unchanged_replay_is_the_simulated_step(seed, form, is_idealised):
    program = replace(p.random_program(seed), is_idealised=is_idealised)
    profile = recorded(form, program)
    assert_adds_up(profile)
    assert replay_of(profile).verdicts["measured_ns"].to_list() == run_as(form, program).step_ns
    assert replay_of(profile).warnings == []


def some_slices(salt):
    return pl.col("id").hash(salt) % 3 == 0


@some_programs
@given(seeds, st.sampled_from(list(FORMATS)), seeds, st.floats(0, 1), st.floats(0, 1))
def test_shorter_work_never_lengthens_a_step(seed, form, salt, scale, further):
    profile = recorded(form, p.random_program(seed))
    short, shorter = (
        nl.what_if(profile, some_slices(salt), each) for each in (scale, scale * further)
    )
    assert (short["predicted_ns"] <= short["measured_ns"]).all()
    assert shorter["predicted_ns"].sum() <= short["predicted_ns"].sum() + short.height


@some_programs
@given(seeds, st.sampled_from(list(FORMATS)), seeds, st.floats(0, 8))
def test_no_step_is_shorter_than_its_busiest_stream(seed, form, salt, scale):
    profile = recorded(form, p.random_program(seed))
    work = pl.concat([profile.kernels["slice"], profile.collectives["slice"]])
    changed_ns = pl.col("dur_ns") * pl.when(some_slices(salt)).then(scale).otherwise(1)
    # Every step has as many tasks on a stream as any other.
    step = pl.int_range(pl.len()).over("track") * profile.steps.height // pl.len().over("track")
    busiest = (
        profile.slices.with_columns(changed_ns=changed_ns)
        .filter(pl.col("id").is_in(work.implode()))
        .group_by("track", step=step)
        .agg(pl.sum("changed_ns"))
        .group_by("step")
        .agg(pl.max("changed_ns"))
        .sort("step")
    )
    assert (
        nl.what_if(profile, some_slices(salt), scale)["predicted_ns"] >= busiest["changed_ns"] - 1
    ).all()
