import json

import pytest

import npulens as nl
from tests.readers.captures import T0, TABLE, capture_events
from tests.traces import id_of


@pytest.mark.parametrize(
    "part", ["", "ASCEND_PROFILER_OUTPUT", "ASCEND_PROFILER_OUTPUT/trace_view.json"]
)
def test_a_kernel_joins_its_row_and_its_launcher(capture, part):
    profile = nl.load(capture / part)
    assert (profile.capture.name, profile.capture.rank) == ("worker_ascend_pt", 3)
    assert profile.origin_ns == T0 * 1000 + 1
    assert profile.warnings == []
    (kernel,) = profile.kernels.to_dicts()
    expected = {
        "core": "AI_VECTOR_CORE",
        "start_ns": 30_000,
        "dur_ns": 2_500,
        "launcher": id_of(profile, "aclnnMul"),
        "launch_call": id_of(profile, "Node@launch"),
        "input_shapes": [[4, 8], []],
        "input_dtypes": ["BF16", "FLOAT"],
        "output_shapes": None,
        "aiv_vec_ratio": 0.25,
        "aiv_vec_ns": 500,
    }
    assert {key: kernel[key] for key in expected} == expected


def test_steps_collectives_and_counters(capture):
    profile = nl.load(capture)
    assert profile.steps.select("step", "start_ns", "dur_ns").rows() == [(7, 0, 50_000)]
    assert profile.collectives.select("op_type", "elements").rows() == [("allReduce", 16)]
    assert profile.counters.rows() == [("Acc PMU", "read 3", "value", 1000, 1.5)]


def test_an_msprof_export_has_kernels_and_no_ops(tmp_path):
    output = tmp_path / "PROF_000001_2026_X/mindstudio_profiler_output"
    output.mkdir(parents=True)
    events = [event for event in capture_events() if event["pid"] != 1]
    (output / "msprof_20260101000000.json").write_text(json.dumps(events))
    renamed = TABLE.replace(",Name,Type,Accelerator Core,", ",Op Name,OP Type,Task Type,Task ")
    (output / "op_summary_20260101000002.csv").write_text(renamed, newline="")
    kernels = nl.load(output.parent).kernels
    assert kernels.select("op_type", "launcher").rows() == [("Mul", None)]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "no column 'Name'"),
        ("Name,Other\nx,1\n", "no column 'Start Time"),
        (TABLE.replace(str(T0), "0").replace(str(T0 + 30), "5"), "match no task"),
    ],
)
def test_an_unusable_kernel_table_costs_only_its_columns(capture, table, cause):
    (capture / "ASCEND_PROFILER_OUTPUT/kernel_details.csv").write_text(table)
    profile = nl.load(capture)
    assert profile.kernels.select("name", "core").rows() == [("aclnnMul_Mul", None)]
    assert cause in profile.warnings[0]
