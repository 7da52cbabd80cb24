"""Execution traces that PyTorch really wrote, read beside their profiles."""

import gzip
import json
import shutil

import pytest
import torch

import npulens as nl
from npulens.readers import execution_trace

X, WEIGHT = torch.randn(2, 8, 16), torch.randn(16)
PROVEN, UNPROVEN = ["data flow"] * 2, ["shapes"] * 2


def recorded(folder):
    with nl.record(warmup=1, steps=2, stacks=False, execution_trace=True, folder=folder) as run:
        for _ in range(4):
            X * (X.pow(2).mean(-1, True) + 1e-6).rsqrt() * WEIGHT
            run.step()
    return run


def evidence(profile):
    return nl.matches(profile)["evidence"].to_list()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("recording"))


@pytest.fixture
def graph(run, tmp_path):
    """The execution trace, in a copy of the recording."""
    return shutil.copytree(run.path.parent, tmp_path / "copy") / "execution_trace.json"


def test_a_recording_has_the_data_flow_of_its_recorded_steps(run):
    assert (evidence(run.profile), run.profile.warnings) == (PROVEN, [])
    assert (run.path.parent / "execution_trace.json").read_text().count('"aten::rsqrt"') == 2


def test_it_is_found_from_the_folder_and_survives_the_cache(graph, tmp_path):
    for _ in range(2):
        assert evidence(nl.load(graph.parent, cache=tmp_path / "cache")) == PROVEN
    graph.unlink()
    assert evidence(nl.load(graph.parent, cache=tmp_path / "cache")) == UNPROVEN


def test_it_serves_a_part_of_the_steps(run):
    assert evidence(nl.load(run.path, steps=2, cache=False)) == ["data flow"]


def in_schema_1_0_1(text):
    nodes = [
        {key: node[key] for key in ("id", "name")}
        | {key: node[key]["values"] for key in ("inputs", "outputs")}
        | {"parent": node["ctrl_deps"], "rf_id": node["attrs"][0]["value"]}
        for node in json.loads(text)["nodes"]
    ]
    return json.dumps({"schema": "1.0.1", "nodes": nodes}).encode()


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("et.json.gz", gzip.compress),
        ("图 1.et.json", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")),
        ("old.json", in_schema_1_0_1),
    ],
)
def test_it_may_be_saved_in_other_ways(graph, name, saved):
    graph.with_name(name).write_bytes(saved(graph.read_bytes()))
    graph.unlink()
    profile = nl.load(graph.parent, cache=False)
    assert (evidence(profile), profile.warnings) == (PROVEN, [])


def warning_of(folder):
    profile = nl.load(folder, cache=False)
    assert evidence(profile) == UNPROVEN
    (warning,) = profile.warnings
    return warning


def test_one_that_was_cut_short_is_reported(graph):
    graph.write_bytes(graph.read_bytes()[:-200])
    assert "unregister_callback" in warning_of(graph.parent)


def test_one_over_the_limit_is_reported(graph, monkeypatch):
    monkeypatch.setattr(execution_trace, "MAX_BYTES", 1000)
    assert "Record fewer steps" in warning_of(graph.parent)


def test_that_of_another_run_is_passed_over(graph, tmp_path):
    other = recorded(tmp_path / "other").path.with_name(graph.name)
    shutil.copy(other, graph.with_name("trace_et.json"))
    assert evidence(nl.load(graph.parent, cache=False)) == PROVEN
    graph.unlink()
    assert "of another run" in warning_of(graph.parent)
