import polars as pl
import pytest

import npulens as nl
from npulens.readers.trace_events import read_trace
from tests.corpus import ALEXNET, expected_cases, needs_corpus

TRACES = expected_cases("profiles/expected.json", lambda e: e["kind"] in ("kineto", "ascend_json"))


@pytest.mark.parametrize(("path", "expected"), TRACES)
def test_json_traces_give_the_expected_figures(path, expected):
    profile = nl.load(path)
    slices = profile.slices
    assert profile.warnings == []
    assert slices.height == expected["slices"]
    assert slices["name"].str.starts_with("aten::").sum() == expected["aten_ops"]
    assert profile.kernels.height == expected["kernels"]
    assert profile.kernels["dur_ns"].sum() == expected["kernel_ns"]
    assert profile.origin_ns == expected["first_ts_ns"] + (expected.get("base_time_ns") or 0)
    for name, total_ns in expected.get("overlap_ns", {}).items():
        assert slices.filter(name=name)["dur_ns"].sum() == total_ns

    points = read_trace([path], lambda _: None, print).events.flow_points
    for category, counts in expected["flows"].items():
        is_start = points.filter(category=category)["is_start"]
        assert (is_start.sum(), (~is_start).sum()) == (counts["starts"], counts["ends"])
        bound = profile.flows.filter(category=category).height
        if category != "HostToDevice":
            assert bound == counts["linked"]
        else:
            # One start may have two ends. Level0 records no runtime call to start from.
            assert bound == (0 if profile.capture.level == "Level0" else counts["ends"])


@needs_corpus
def test_every_alexnet_kernel_has_its_launcher_and_its_table_row():
    profile = nl.load(ALEXNET)
    kernels = profile.kernels
    assert kernels.select(pl.col("launcher", "op_type", "core").null_count()).row(0) == (0, 0, 0)
    assert kernels.select("op_type", "core", "input_shapes", "aiv_mte2_ns").row(0) == (
        "TransData",
        "AI_VECTOR_CORE",
        [[32, 3, 224, 224]],
        27_875,
    )
    assert profile.collectives["op_type"].to_list() == ["allReduce"] * 4
    assert profile.steps["step"].to_list() == [50]


def of_kind(kind):
    return expected_cases("profiles/expected.json", lambda figures: figures["kind"] == kind)


@pytest.mark.parametrize(("path", "expected"), of_kind("ascend_db"))
def test_databases_give_the_expected_figures(path, expected):
    profile = nl.load(path)
    assert (profile.warnings, profile.origin_ns) == ([], expected["first_ts_ns"])
    assert profile.slices.height == expected["slices"]
    assert profile.slices["name"].str.starts_with("aten::").sum() == expected["aten_ops"]
    assert profile.kernels.height == expected["kernels"]
    assert profile.kernels["dur_ns"].sum() == expected["kernel_ns"]
    for category, counts in expected["flows"].items():
        flows = profile.flows.filter(category=category)
        # One call may start several tasks.
        links = flows["source"].n_unique() if category == "HostToDevice" else flows.height
        assert links == counts["linked"]
    rows = nl.matches(profile, rules="insight")["api"].value_counts().rows()
    assert dict(rows) == expected.get("insight_rows", {})


@pytest.mark.parametrize(("path", "expected"), of_kind("kernel_csv"))
def test_kernel_tables_give_the_expected_figures(path, expected):
    profile = nl.load(path)
    assert (profile.warnings, profile.origin_ns) == ([], expected["first_ts_ns"])
    assert profile.slices.height == expected["rows"]
    kernels, collectives = profile.kernels["dur_ns"], profile.collectives["dur_ns"]
    assert (len(kernels), kernels.sum()) == (expected["kernels"], expected["kernel_ns"])
    assert (len(collectives), collectives.sum()) == (expected["comm_ops"], expected["comm_ns"])


@pytest.mark.parametrize(("path", "expected"), expected_cases("awkward/expected.json"))
def test_awkward_traces_behave_as_expected(path, expected):
    if expected.get("error"):
        with pytest.raises(nl.InputError, match=path.name):
            nl.load(path)
        return
    profile = nl.load(path)
    slices = profile.slices.sort("start_ns")
    found = {
        "slices": slices.height,
        "at_least": min(slices.height, expected.get("at_least", 0)),
        "warns": bool(profile.warnings),
        "depths": slices["depth"].to_list(),
        "parents": slices["parent"].count(),
        "gap_ns": slices["start_ns"].diff()[1],
        "flows": profile.flows.height,
    }
    assert {key: found[key] for key in expected} == expected
