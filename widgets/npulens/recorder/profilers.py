"""Sets up `torch_npu.profiler` or `torch.profiler` with the options that the analyses need."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from npulens.readers.capture_files import RECORDED_TRACE

# Fit needs shapes, a finding's source line needs stacks, and the memory view needs memory.
_OPTIONS = {"record_shapes": True, "profile_memory": True}
_ENDLESS_STEPS = 2**31


def make_profiler(folder: Path, *, steps: int | None, warmup: int, stacks: bool) -> Any:
    """A profiler that is not yet started, and that writes one capture into `folder`."""
    if not find_spec("torch"):
        raise ModuleNotFoundError(
            "Recording needs PyTorch. Install torch, and for an NPU the matching torch-npu.",
            name="torch",
        )
    torch = import_module("torch")
    if find_spec("torch_npu") and import_module("torch_npu").npu.is_available():
        api = import_module("torch_npu.profiler")
        own = _npu_options(api, folder)
    else:
        api = torch.profiler
        own = _torch_options(torch, folder)
    schedule = api.schedule(wait=0, warmup=warmup, active=steps or _ENDLESS_STEPS, repeat=1)
    return api.profile(schedule=schedule, with_stack=stacks, with_modules=stacks, **_OPTIONS, **own)


def make_observer(path: Path) -> Any:
    """An execution trace's observer that is not yet started. It serves both profilers."""
    return import_module("torch.profiler").ExecutionTraceObserver().register_callback(str(path))


def _npu_options(api: Any, folder: Path) -> dict[str, object]:
    return {
        "activities": [api.ProfilerActivity.CPU, api.ProfilerActivity.NPU],
        # Unlike `export_chrome_trace`, this also writes the kernel, memory and traffic tables.
        "on_trace_ready": api.tensorboard_trace_handler(str(folder)),
        # Level0 records neither kernels' shapes nor their pipes.
        "experimental_config": api._ExperimentalConfig(
            profiler_level=api.ProfilerLevel.Level1, aic_metrics=api.AiCMetrics.PipeUtilization
        ),
    }


def _torch_options(torch: Any, folder: Path) -> dict[str, object]:
    activity = torch.profiler.ProfilerActivity
    return {
        "activities": [activity.CPU, *[activity.CUDA] * torch.cuda.is_available()],
        "on_trace_ready": lambda done: done.export_chrome_trace(str(folder / RECORDED_TRACE)),
    }
