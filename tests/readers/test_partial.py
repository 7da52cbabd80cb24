"""`steps=` on a large trace reads only a part of it, and must give what the whole trace gives."""

import gzip
import json
import subprocess
import sys

import pytest

import npulens as nl
from npulens.model.step_selection import only_steps
from npulens.readers import excerpts, partial
from npulens.readers.locate import locate
from tests.corpus import ALEXNET, CORPUS, needs_corpus
from tests.readers.captures import T0, TABLE, assert_same_tables, write_json
from tests.replay.programs import random_program
from tests.replay.recordings import events_of
from tests.traces import allocation, flow, launch, process, span


@pytest.fixture(autouse=True)
def every_trace_is_large(monkeypatch):
    monkeypatch.setattr(partial, "SMALLEST_FOR_STEPS_BYTES", 0)
    monkeypatch.setattr(partial, "SMALLEST_FOR_OPENING_BYTES", 0)
    monkeypatch.setattr(excerpts, "_BLOCK_BYTES", 500)
    monkeypatch.setattr(excerpts, "_SAMPLE_EVERY_BYTES", 100)


def lagging(lag_us=50, origin_us=0):
    """Twelve steps of 100 µs, each with one kernel that starts this long after its launch."""
    events = [process(0, "GPU")]
    for step in range(12):
        start = origin_us + 100 * (step + 1)
        events += [span(f"ProfilerStep#{step}", start, 100), span(f"op {step}", start + 1, 9)]
        events += launch(step + 1, start + 2, start + 2 + lag_us, 90, name=f"kernel {step}")
    return events


def late(call, category):
    """A task that step 5 launches, and that runs five steps later on an idle stream."""
    source = span(call, 620, 1, cat="cuda_runtime", correlation=99)
    return [source, span("late", 1100, 5, cat=category, pid=0, tid=8, correlation=99)]


def late_by_flow():
    op, task = span("aten::mul", 620, 1), span("late", 1100, 5, cat="kernel", pid=0, tid=8)
    return [op, task, *flow("async_npu", 99, op, task)]


def with_begins_and_ends(*times):
    halves = [
        {"ph": "BE"[place % 2], "name": "pair", "pid": 1, "tid": 5, "ts": time}
        for place, time in enumerate(times)
    ]
    return sorted(lagging() + halves, key=lambda event: event.get("ts", 0))


def is_read_in_part(path, step):
    assert_same_tables(nl.load(path, steps=step, cache=False), only_steps(nl.load(path), step))
    return partial.read_steps(locate(path), {step}) is not None


@pytest.mark.parametrize("origin_us", [0, 9_500, T0])
@pytest.mark.parametrize("step", [0, 5, 11])
def test_a_step_is_the_same_on_any_clock(tmp_path, origin_us, step):
    events = lagging(origin_us=origin_us)[::-1]
    assert is_read_in_part(write_json(tmp_path / "trace.json", events), step)


def test_work_left_over_from_earlier_steps_changes_nothing(tmp_path):
    events = lagging() + launch(99, 420, 510, 1, name="launched before the part that is read")
    assert is_read_in_part(write_json(tmp_path / "trace.json", events), 5)


@pytest.mark.parametrize("form", ["kineto", "ascend", "ascend level0"])
def test_a_simulated_step_is_the_same(tmp_path, form):
    trace = {
        "traceEvents": events_of(form, random_program(1, steps=9)),
        "distributedInfo": {"rank": 3},
    }
    path = tmp_path / "trace.json.gz"
    path.write_bytes(gzip.compress(json.dumps(trace, indent=1).encode()))
    assert is_read_in_part(path, 4)
    assert nl.load(path, steps=4, cache=False).capture == nl.load(path).capture


@needs_corpus
def test_a_real_step_is_the_same(tmp_path):
    path, source = tmp_path / "tiled.json", ALEXNET / "ASCEND_PROFILER_OUTPUT/trace_view.json"
    subprocess.run(
        [sys.executable, CORPUS.parent / "tools/tile_trace.py", source, "7", path], check=True
    )
    assert is_read_in_part(path, 3)


def test_the_kernel_table_is_cut_with_the_trace(tmp_path):
    events, rows = [process(3, "Ascend Hardware")], TABLE.splitlines()[:1]
    for step in range(12):
        start = T0 + 100 * step
        op, kernel = span("aten::mul", start + 1, 5), span("Mul", start + 31, 2.5, cat=None, pid=3)
        events += [span(f"ProfilerStep#{step}", start, 100), op, kernel]
        events += flow("async_npu", step, op, kernel)
        rows.append(f'{step},Mul,Mul,AI_CORE,{start + 31},2.5,"""{step},8""",FLOAT,0.25,0.5')
    (tmp_path / "kernel_details.csv").write_text("\n".join([*rows, ""]))
    assert is_read_in_part(write_json(tmp_path / "trace_view.json", events), 5)
    assert "5" in str(nl.load(tmp_path, steps=5, cache=False).kernels["input_shapes"].item())


@pytest.mark.parametrize(
    "events",
    [
        pytest.param(lagging(lag_us=150), id="a device that is a step behind"),
        pytest.param(lagging(lag_us=350), id="a device that is steps behind"),
        pytest.param(
            [*lagging(), allocation(610, 1, 8, 8), allocation(1210, 1, -8, 0)], id="a late release"
        ),
        pytest.param(lagging() + late("cudaLaunchKernel", "kernel"), id="one late kernel"),
        pytest.param(lagging() + late("cudaMemcpyAsync", "gpu_memcpy"), id="one late copy"),
        pytest.param(lagging() + late_by_flow(), id="one late task that only a flow links"),
        pytest.param(with_begins_and_ends(620, 1000, 1100, 1290), id="an end in a later step"),
        pytest.param([*lagging(), span("endless", 620, None)], id="damage"),
    ],
)
def test_in_doubt_the_whole_trace_is_read(tmp_path, events):
    assert not is_read_in_part(write_json(tmp_path / "trace.json", events), 5)


def test_begins_and_ends_of_other_steps_change_nothing(tmp_path):
    events = with_begins_and_ends(110, 400, 620, 650, 1000, 1290)
    assert is_read_in_part(write_json(tmp_path / "trace.json", events), 5)


def test_a_cut_off_trace_says_where_it_ends(tmp_path):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps(lagging())[:-20])
    assert not is_read_in_part(path, 5)


def test_a_time_with_an_exponent_is_not_passed_over(tmp_path):
    path = tmp_path / "trace.json"
    events = lagging()
    events.insert(10, span("odd", "TIME", 5))
    path.write_text(json.dumps(events).replace('"TIME"', "6.2e2"))
    assert is_read_in_part(path, 5)
    assert "odd" in nl.load(path, steps=5, cache=False).slices["name"]


def test_the_opening_holds_the_first_steps_only(tmp_path):
    opening = partial.read_opening(locate(write_json(tmp_path / "trace.json", lagging())))
    assert opening.steps["step"].to_list() == [0, 1][: opening.steps.height] != []
