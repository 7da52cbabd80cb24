import csv
import io
import json

import polars as pl
import pytest
from typer.testing import CliRunner

import npulens as nl
from npulens.advice.advisors.kernel_sequences import kernel_sequences
from npulens.advice.rules.rulebook import kernel_rules
from npulens.cli import app
from tests.corpus import ALEXNET, needs_corpus
from tests.traces import launch, load_events, load_text, ops, span

WAITS = ("Stream", 2), ("Device", 60)
HEADER = "Name,Type,Accelerator Core,Start Time(us),Duration(us),Stream ID,"
HEADER += "Input Data Types,Output Data Types\n"


def findings(profile, advisor, *columns):
    return nl.advise(profile).filter(advisor=advisor).select(columns).rows()


def kernel_table(*rows):
    """Rows of type, core, duration, stream, input types and output types, 50 µs apart."""
    lines = (
        ",".join(map(str, (f"k{number}", kind, core, f"{17 * 10**14 + 50 * number}.125", *rest)))
        for number, (kind, core, *rest) in enumerate(rows)
    )
    return load_text(HEADER + "\n".join(lines), "kernel_details.csv")


def test_findings_gather_their_occurrences_and_point_to_the_costliest():
    steps = [span("Optimizer.step#AdamW.step", ts, dur) for ts, dur in ((0, 10), (50, 30))]
    others = [span("Optimizer.step#NpuFusedAdamW.step", 100, 9), *ops("gelu linear", start=200)]
    found = nl.advise(load_events([*steps, *others]))
    assert found.select("title", "count", "time_ns", "start_ns", "slices").rows() == [
        ("Use torch_npu.optim.NpuFusedAdamW", 2, 40_000, 50_000, [1]),
        ("torch_npu.fast_gelu", 1, 5_000, 200_000, [3]),
    ]
    assert "changes the model's results" in found["advice"][1]


@pytest.mark.parametrize(("calls", "expected"), [(19, []), (20, [(20, 40_000)])])
def test_compilation_counts_from_twenty_calls(calls, expected):
    name = "AscendCL@aclopCompileAndExecute"
    events = [span(name, 10 * call, 2, cat="privateuse1_runtime") for call in range(calls)]
    assert findings(load_events(events), "operator_compilation", "count", "time_ns") == expected


def test_aicpu_operators_are_judged_tensor_by_tensor_and_in_microseconds():
    profile = kernel_table(
        ("IndexPut", "AI_CPU", 3, 1, "FLOAT", "FLOAT"),
        ("Mul", "AI_CPU", 2, 1, "DOUBLE;DOUBLE", "DOUBLE"),
        ("Sort", "AI_CPU", 20, 1, "FLOAT", "FLOAT"),
        ("Add", "AI_CPU", 19, 1, "FLOAT;DT_BF16", "FLOAT;FLOAT"),
        ("Index", "AI_CORE", 30, 1, "FLOAT", "FLOAT"),
    )
    found = findings(profile, "aicpu_operator", "title", "advice")
    assert [title.split()[0] for title, _ in found] == ["Sort", "IndexPut", "Mul"]
    assert "double" in found[2][1]


def test_a_kernel_sequence_stays_on_its_stream_and_costs_all_its_kernels():
    def sequence(*streams):
        kinds = zip(("Cast", "Relu", "LayerNorm", "Cast"), streams, strict=True)
        profile = kernel_table(*((kind, "AI_CORE", 4, at, "", "") for kind, at in kinds))
        return findings(profile, "kernel_sequence", "time_ns", "dur_ns")

    assert sequence(1, 2, 1, 1) == [(12_000, 154_000)]
    assert sequence(1, 2, 2, 1) == []


def test_a_block_seen_on_host_and_device_is_reported_once(synthetic):
    no_matches = pl.Series(dtype=pl.Int64)
    norm = "torch_npu.npu_rms_norm"
    assert norm in kernel_sequences(synthetic, kernel_rules(None), no_matches)["title"]
    assert set(nl.advise(synthetic).filter(title=norm)["advisor"]) == {"affinity_api"}


def test_a_wait_is_blamed_on_the_op_that_the_user_called():
    events = [span("aten::item", 0, 50), span("aten::_local_scalar_dense", 1, 48)]
    events += [span(f"cuda{what}Synchronize", ts, 40, cat="cuda_runtime") for what, ts in WAITS]
    found = findings(load_events(events), "synchronisation", "title", "time_ns")
    assert found == [("Synchronisation in aten::item", 40_000)]


def test_an_idle_gap_names_what_the_host_was_doing():
    events = [span("ProfilerStep#1", 0, 4000), span("enumerate(DataLoader)#next", 100, 2000)]
    events += [*launch(1, 1, 10, 90), *launch(2, 2200, 2300, 10), *launch(3, 2210, 2400, 10)]
    ((title, advice, *place),) = findings(
        load_events(events), "idle_gap", "title", "advice", "start_ns", "time_ns"
    )
    assert ("DataLoader" in title, "num_workers" in advice) == (True, True)
    assert place == [100_000, 2_200_000]


@needs_corpus
def test_alexnet_waits_long_for_its_metrics_yet_reading_them_later_saves_little():
    wait = nl.advise(nl.load(ALEXNET)).filter(advisor="synchronisation").sort("time_ns")[-1]
    assert wait["source"].item().endswith("main.py:485")
    assert wait["saving_ns"].item() < 14e6 < 90e6 < wait["time_ns"].item()
    assert "communication, such as `hcom_allReduce" in wait["advice"].item()


def run(tmp_path, events, *options):
    path = tmp_path / "trace.json"
    path.write_text(json.dumps(events))
    result = CliRunner().invoke(app, ["advise", str(path), *options], catch_exceptions=False)
    return result.stdout


def test_the_command_keeps_formulas_and_markup_as_text(tmp_path):
    frame = span("=cmd|[red]x.py(3): f", -1, 9, cat="python_function")
    events = [*ops("gelu"), frame]
    (row,) = csv.DictReader(io.StringIO(run(tmp_path, events, "--format", "csv")))
    assert (row["source"], row["time_ns"]) == ("'=cmd|[red]x.py:3", "5000")
    assert json.loads(run(tmp_path, events, "--format=json"))[0]["source"] == "=cmd|[red]x.py:3"
    assert "=cmd|[red]x.py:3" in run(tmp_path, events)


def test_an_empty_result_names_the_options_that_would_fill_it(tmp_path):
    text = run(tmp_path, ops("relu"))
    assert all(word in text for word in ("No advisor", "record_shapes=True", "with_stack=True"))
    assert "ProfilerActivity.CPU" in run(tmp_path, launch(1, 0, 5, 2))
