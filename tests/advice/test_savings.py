import polars as pl
import pytest
from typer.testing import CliRunner

import npulens as nl
from npulens.advice.advise import all_occurrences, by_saving, ranked
from npulens.advice.savings import predict
from npulens.cli import app
from tests.advice.programs import Program
from tests.corpus import ALEXNET, CORPUS, QWEN, needs_corpus
from tests.readers.captures import write_json

ALEXNETS = [
    f"msinsight/pytorch/{form}/level{n}/rank0_ascend_pt"
    for form in ("text", "db")
    for n in range(3)
]
FIRST_AREAS = dict.fromkeys(ALEXNETS, "communication") | {
    "tracelens/h100/gaunernst_bert-small-uncased__1016001.json.gz": "host",
    "oam-tools/hdspace-32g-outer-17_59186_20260601142437309_ascend_pt": "host",
    "msprof-analyze/timeline_advice/trace_view.json": "host",
    f"tracelens/h100/{QWEN.name}": "compute",
    "tracelens/inference/vllm_decode_full/graph_execution.json.gz": "compute",
    "tracelens/torch_compile_triton/trace.json.gz": "compute",
    "tracelens/mi300/resnet_act_checkpoint.json.gz": "communication",
    "hta/cpu_only/rank-34.Jul_15_10_52_41.1074.pt.trace.json.gz": "communication",
    "msinsight/qwen3_job/rank_0_ascend_pt": "pipeline",
    "msinsight/qwen3_job/rank_2_ascend_pt": "compute",
}


@pytest.fixture(scope="module")
def program():
    """Two steps, each of 12 ms of loading, then a gate of 4 ms."""
    program = Program("gpu")
    for _ in range(2):
        with program.step():
            program.host("enumerate(DataLoader)#next", 12_000)
            program.op("sigmoid", 2000, kernel="elementwise")
            program.op("mul", 2000, kernel="elementwise")
    return program


def test_a_saving_is_what_what_if_gives_over_all_steps(program):
    profile = program.load()
    steps = nl.what_if(profile, pl.col("name").str.contains("DataLoader"), 0)
    saving = nl.advise(profile).filter(advisor="data_loader")["saving_ns"].item()
    assert saving == (steps["measured_ns"] - steps["predicted_ns"]).sum() == 24_000_000


def test_findings_applied_together_save_nothing_twice(program):
    profile = program.load()
    found = all_occurrences(profile, nl.matches(profile))
    twin = found.filter(advisor="affinity_api").with_columns(advisor=pl.lit("twin"))
    found = pl.concat([found, twin])
    findings = ranked(profile, found)

    def saved_ms(*advisors):
        steps = predict(profile, found, findings.filter(pl.col("advisor").is_in(advisors)))
        return [round(ns / 1e6) for ns in steps["measured_ns"] - steps["predicted_ns"]]

    assert saved_ms() == [0, 0]
    assert saved_ms("data_loader", "affinity_api") == [14, 14]
    # Both halve the same two kernels.
    assert saved_ms("twin") == saved_ms("affinity_api", "twin") == [2, 2]


def test_unknown_savings_follow_by_time_and_what_does_not_fit_comes_last():
    rows = [
        (None, 99, "does not fit"),
        (None, 5, None),
        (0, 50, None),
        (None, 9, "unknown"),
        (3, 1, "fits"),
    ]
    findings = pl.DataFrame(rows, ["saving_ns", "time_ns", "fit"], orient="row")
    assert by_saving(findings)["time_ns"].to_list() == [1, 50, 9, 5, 99]


def test_the_command_gives_the_verdict_then_savings_and_assumptions(program, tmp_path):
    path = write_json(tmp_path / "trace.json", program.events)
    text = CliRunner().invoke(app, ["advise", str(path)], catch_exceptions=False).stdout
    parts = ("host", "Predicted", "24 ms", "Assumes: Each batch is ready", "modelled")
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


def test_the_first_picture_of_a_large_profile_does_not_replay(program, monkeypatch):
    monkeypatch.setattr("npulens.views.advice.findings._MOST_SLICES_AT_ONCE", 1)
    monkeypatch.setattr("npulens.replay.steps.Replay", None)
    assert "nl.advise" in nl.explore(program.load())._repr_mimebundle_()[0]["text/html"]


@needs_corpus
@pytest.mark.parametrize(("name", "area"), FIRST_AREAS.items())
def test_real_captures_lead_with_what_limits_them(name, area):
    profile = nl.load(CORPUS / "profiles" / name)
    findings = nl.advise(profile)
    assert findings["area"][0] == area
    assert set(findings["area"]) <= {"compute", "communication", "host", "pipeline"}
    assert (
        findings["assumption"].is_null().equals(findings["saving_ns"].is_null(), check_names=False)
    )
    assert findings["saving_ns"].is_between(0, nl.critical_path(profile)["dur_ns"].sum()).all()
    if not profile.capture.is_ascend:
        others = findings.filter(pl.col("advisor") != "affinity_api")
        texts = str(others.select("title", "advice", "code").rows())
        assert "npu" not in texts.replace("input", "")


@needs_corpus
def test_alexnets_figures_are_the_vendors():
    """From its communication.json and step_trace_time.csv. AlexNet has 61,100,840 parameters."""
    first = nl.advise(nl.load(ALEXNET)).row(0, named=True)
    assert first["time_ns"] == pytest.approx(101_963_205, abs=1000)
    assert all(figure in first["advice"] for figure in ("106 ms", "244 MB", "3.68 ms"))
