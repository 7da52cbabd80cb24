import polars as pl
import pytest

import npulens as nl
from npulens.model.work_steps import device_work
from tests.corpus import CORPUS, needs_corpus
from tests.jobs import load_here
from tests.readers.captures import write_json
from tests.traces import launch, load_events, span

STEPS = [span(f"ProfilerStep#{step}", 100 * step, 100) for step in (1, 2, 3)]


def kernel(name, ts, dur, stream=7, **args):
    return span(name, ts, dur, cat="kernel", pid=0, tid=stream, **args)


def launched(name, correlation, launch_ts, ts, dur, stream=7):
    call, task = launch(correlation, launch_ts, ts, dur, name=name)
    return [call, task | {"tid": stream}]


# Each kernel is named after its step.
CASES = {
    "backlog longer than a step": [
        *(kernel("old", ts, 90) for ts in (105, 205, 305)),
        *launched("1", 11, 110, 400, 20),
        *launched("2", 12, 210, 420, 30),
        *launched("3", 13, 310, 450, 40),
    ],
    "a side stream starts before the main stream's backlog ends": [
        *launched("1", 11, 101, 102, 2, stream=8),
        *(kernel("old", ts, 50) for ts in (105, 160, 215)),
        *launched("1", 12, 110, 270, 20),
        *launched("2", 13, 201, 202, 2, stream=8),
        *launched("2", 14, 210, 290, 30),
    ],
    "a side stream's backlog outlasts the main stream's": [
        kernel("old", 101, 10, correlation=1),
        kernel("old", 150, 10, stream=8, correlation=2),
        *launched("1", 11, 110, 120, 20),
        *launched("2", 12, 210, 220, 30),
    ],
    "no launch, while the device lags": [
        *launched("1", 11, 110, 120, 100),
        kernel("1", 221, 10),
        kernel("1", 222, 20, stream=8),
        *launched("1", 12, 120, 250, 20),
        *launched("2", 13, 210, 270, 20),
    ],
    "no launch, after the device caught up": [
        *launched("1", 11, 110, 120, 10),
        kernel("2", 205, 10),
        kernel("2", 220, 10, stream=8),
        *launched("3", 12, 310, 320, 20),
    ],
    "the first launch is lost": [
        span("cudaEventRecord", 101, 1, cat="cuda_runtime", correlation=10),
        kernel("1", 110, 5, correlation=11),
        *launched("1", 12, 115, 120, 10),
    ],
    "no launch at all": [kernel("1", 110, 5), kernel("3", 310, 7), kernel("3", 410, 7)],
    "launches outside the steps": [
        *launched("old", 11, 10, 105, 10),
        *launched("1", 12, 110, 120, 10),
        *launched("3", 13, 310, 395, 20),
        *launched("late", 14, 401, 420, 10),
    ],
}


@pytest.mark.parametrize("events", CASES.values(), ids=CASES)
def test_every_analysis_gives_a_kernel_the_same_step(events, tmp_path):
    path = write_json(tmp_path / "trace.json", STEPS + events)
    profile = nl.load(path, cache=False)
    own = profile.kernels.with_columns(step=pl.col("name").cast(pl.Int64, strict=False))
    assert dict(device_work(profile)["slice", "step"].rows()) == dict(own["slice", "step"].rows())
    rows = nl.breakdown(profile)
    assert rows["free_ns"].min() >= 0
    for step in own["step"].drop_nulls().unique():
        kernels = own.filter(step=step)
        stats = nl.operator_stats(profile, of="kernels", step=step)
        assert stats["group", "total_ns"].rows() == [(str(step), kernels["dur_ns"].sum())]
        alone = nl.load(path, steps=step, cache=False)
        assert alone.kernels["dur_ns"].to_list() == kernels["dur_ns"].to_list()
        computing = rows.filter(step=step)["step", "computing_ns"].rows()
        assert nl.breakdown(alone)["step", "computing_ns"].rows() == computing


def test_a_comparison_and_a_job_leave_the_backlog_out_of_the_steps(tmp_path):
    events = [
        *(kernel(name, ts, 40) for name, ts in (("gemm", 105), ("ncclKernel_AllReduce", 150))),
        *launched("gemm", 11, 110, 200, 20),
        *launched("ncclKernel_AllReduce", 12, 120, 220, 10),
    ]
    for rank in (0, 1):
        path = write_json(tmp_path / f"rank{rank}.json", STEPS[:1] + events)
    assert load_here(tmp_path).collectives["step"].to_list() == [None, 1]
    parts = nl.compare(path, path).breakdown
    assert parts.filter(part="computing")["before_ns"].item() == 20_000


def test_a_stream_that_runs_ahead_keeps_its_step_and_moves_no_border():
    events = CASES["a side stream starts before the main stream's backlog ends"]
    rows = nl.breakdown(load_events(STEPS + events))
    assert rows["step", "start_ns", "computing_ns", "free_ns"].rows() == [
        (None, 5_000, 150_000, 15_000),
        (1, 170_000, 22_000, 0),
        (2, 190_000, 32_000, 0),
    ]


def test_rows_before_a_kernel_tables_first_step_have_none(tmp_path):
    rows = ["N/A,old,10,5", "4,a,20,5", ",b,30,5", "4,c,40,5", "5,d,50,5"]
    text = "\n".join(["Step Id,Name,Start Time(us),Duration(us)", *rows, ""])
    (tmp_path / "kernel_details.csv").write_text(text)
    computing = nl.breakdown(nl.load(tmp_path))["step", "computing_ns"]
    assert computing.rows() == [(None, 5000), (4, 15_000), (5, 5000)]


@needs_corpus
def test_a_backlog_of_two_steps_is_in_neither():
    path = CORPUS / "profiles/tracelens/mi300/resnet_act_checkpoint.json.gz"
    assert nl.breakdown(nl.load(path))["step", "computing_ns"].rows() == [
        (None, 6_505_209),
        (15, 6_434_141),
        (16, 6_354_816),
        (17, 6_445_137),
    ]


@needs_corpus
def test_a_device_that_lags_by_most_of_a_step():
    path = CORPUS / "profiles/hta/negative_queue_length_values_check/rank0.json.gz"
    rows = nl.breakdown(nl.load(path))
    assert rows.filter(step=554)["computing_ns"].item() == pytest.approx(35.8e6, abs=0.05e6)
    # The host's steps take 210 to 216 ms.
    assert rows.drop_nulls("step")["dur_ns"].is_between(205e6, 225e6).all()
