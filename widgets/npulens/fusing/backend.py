"""The torch_npu that tests call: the installed one if it takes the model's tensors, or ours."""

import importlib
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch

from npulens.fusing import reference
from npulens.model.tables import STAND_IN

_ON_NPU = "Each replacement was tested with torch_npu on an NPU."
_NOT_ON_NPU = "Nothing was run on an NPU. Each replacement was tested with {}."
_STAND_IN = "a stand-in for torch_npu, in plain torch"


class Backend:
    """Passes on `npu_` functions, and counts their calls. Off an NPU, profiles show them marked."""

    def __init__(self, device: Any) -> None:
        self.device, self.is_npu = device, device.type == "npu"
        self.module = _installed(device) or reference
        self.calls: Counter[str] = Counter()

    @property
    def statement(self) -> str:
        used = _STAND_IN if self.module is reference else "the installed torch_npu"
        return _ON_NPU if self.is_npu else _NOT_ON_NPU.format(used)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            self.calls[name] += 1
            if self.is_npu:
                return getattr(self.module, name)(*args, **kwargs)
            # Unlike `record_function`, this makes an op, so a profile has one call as on an NPU.
            with torch._C._profiler._RecordFunctionFast(f"npu::{name}{STAND_IN}"):
                return getattr(self.module, name)(*args, **kwargs)

        return call


def _installed(device: Any) -> Any:
    try:
        module = importlib.import_module("torch_npu")
        module.npu_rms_norm(torch.ones(2, 32, device=device), torch.ones(32, device=device))
    except (ImportError, RuntimeError):
        if device.type == "npu":
            raise
        return None
    return module
