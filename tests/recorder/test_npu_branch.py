"""The NPU branch, against a stand-in for torch_npu. It shows our calls, not that an NPU obeys."""

import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch  # On import, torch would try to load the stand-in as a backend.

import npulens as nl
from tests.recorder import npu_profiler as api


@pytest.fixture(autouse=True)
def torch_npu(monkeypatch):
    npu = SimpleNamespace(is_available=lambda: True)
    package = SimpleNamespace(__spec__=ModuleSpec("torch_npu", None), npu=npu, profiler=api)
    monkeypatch.setitem(sys.modules, "torch_npu", package)
    monkeypatch.setitem(sys.modules, "torch_npu.profiler", api)
    monkeypatch.setattr(api, "made", [])
    return package


def recorded(passes, *name, **options):
    with nl.record(*name, **options) as run:
        for _ in range(passes):
            run.step()
    return run


def test_what_the_analyses_need_is_asked_for_and_loaded(synthetic):
    run = recorded(1, steps=1)
    [profiler] = api.made
    assert profiler.experimental_config == api._ExperimentalConfig(
        api.ProfilerLevel.Level1, api.AiCMetrics.PipeUtilization
    )
    assert (profiler.record_shapes, profiler.with_stack) == (True, True)
    assert run.profile.kernels.equals(synthetic.kernels)
    assert run.profile.allocations.equals(synthetic.allocations)
    assert run.profile.warnings == synthetic.warnings
    assert not Path(profiler.on_trace_ready.dir_name).exists()


@pytest.mark.parametrize(
    ("passes", "options", "steps"),
    [(9, {"warmup": 1, "steps": 2}, [1, 2]), (3, {"warmup": 2}, [2, 3]), (0, {}, [0])],
)
def test_one_capture_holds_the_steps_asked_for(passes, options, steps, tmp_path):
    run = recorded(passes, folder=tmp_path, **options)
    assert api.made[0].recorded_steps == steps
    assert list(tmp_path.glob("*/*")) == [run.path]


def test_a_kept_capture_keeps_its_name_and_its_execution_trace(tmp_path):
    with nl.record("fused", folder=tmp_path, execution_trace=True) as run:
        torch.ones(2).neg()
    assert run.path.name.endswith("_ascend_pt")
    assert (run.path / "execution_trace.json").is_file()
    for path in (tmp_path, run.path, run.path / "ASCEND_PROFILER_OUTPUT/kernel_details.csv"):
        assert nl.load(path, cache=False).capture.name == "fused"


def test_an_error_or_an_end_during_the_warmup_stops_the_profiler():
    with pytest.raises(ZeroDivisionError), nl.record():
        _ = 1 / 0
    with pytest.raises(nl.InputError, match="1 of 2 warm-up steps"):
        recorded(1, warmup=2)
    assert [profiler.is_running for profiler in api.made] == [False, False]


@pytest.mark.parametrize(
    ("stage", "is_kept", "message"),
    [
        ("start", False, "wrote nothing"),
        ("parse", False, "Pass folder= to keep the raw data"),
        ("parse", True, "has not been parsed yet"),
    ],
)
def test_a_profiler_that_fails_quietly_is_reported(stage, is_kept, message, monkeypatch, tmp_path):
    monkeypatch.setattr(api, "fails_at", stage)
    with pytest.raises(nl.InputError, match=message):
        recorded(1, folder=tmp_path if is_kept else None)


def test_torch_npu_without_an_npu_is_passed_over(torch_npu):
    torch_npu.npu.is_available = lambda: False
    assert not recorded(0).profile.capture.is_ascend
    assert api.made == []
