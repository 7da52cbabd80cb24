"""The NPU branch, against a stand-in for torch_npu. It shows our calls, not that an NPU obeys."""

import shutil
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from unittest.mock import MagicMock

import pytest
import torch  # noqa: F401  On import, torch would try to load the stand-in as a backend.

import npulens as nl

CAPTURE = Path(__file__).parents[2] / "data/samples/synthetic_ascend_pt"


@pytest.fixture
def torch_npu(monkeypatch):
    package = MagicMock(__spec__=ModuleSpec("torch_npu", None))
    monkeypatch.setitem(sys.modules, "torch_npu", package)
    monkeypatch.setitem(sys.modules, "torch_npu.profiler", package.profiler)
    return package


def test_level1_with_pipes_is_asked_for_and_the_capture_folder_is_loaded(torch_npu, synthetic):
    api = torch_npu.profiler
    with nl.record(steps=1, warmup=1) as run:
        run.step()
        [folder] = api.tensorboard_trace_handler.call_args.args
        shutil.copytree(CAPTURE, Path(folder, "host_1_20250101000000000_ascend_pt"))
    api._ExperimentalConfig.assert_called_once_with(
        profiler_level=api.ProfilerLevel.Level1, aic_metrics=api.AiCMetrics.PipeUtilization
    )
    api.schedule.assert_called_once_with(wait=0, warmup=1, active=1, repeat=1)
    assert api.ProfilerActivity.NPU in api.profile.call_args.kwargs["activities"]
    assert run.profile.kernels.equals(synthetic.kernels)
    assert not Path(folder).exists()


def test_a_profiler_that_fails_quietly_is_reported(torch_npu):
    with pytest.raises(nl.InputError, match="wrote nothing"), nl.record():
        pass


def test_torch_npu_without_an_npu_is_passed_over(torch_npu):
    torch_npu.npu.is_available.return_value = False
    with nl.record() as run:
        pass
    assert not run.profile.capture.is_ascend
    torch_npu.profiler.profile.assert_not_called()
