"""What kind of program a profile shows, so that a remedy suits it."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from npulens.advice.host_calls import has_slice_named
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.work_steps import device_work

Framework = Literal["vllm", "sglang", "megatron", "deepspeed", "fsdp", "ddp"]

# A framework comes before those that it builds on. SGLang writes vLLM's annotation too.
_FRAMEWORKS: dict[Framework, str] = {
    "sglang": r"^step\[[A-Z_]+ bs=|(?:^|/)sglang/",
    "vllm": r"^execute_(?:(?:\d+_)?context|new)_\d|(?:^|/)vllm(?:_ascend)?/",
    "megatron": r"(?:^|/)(?:megatron|mindspeed\w*)/|^LinearWithGradAccumulation",
    "deepspeed": r"(?:^|/)deepspeed/|^P(?:re|ost)BackwardFunction",
    "fsdp": r"^FullyShardedDataParallel\.|^FSDP::",
    "ddp": r"^DistributedDataParallel\.",
}
_TRAINING = r"^autograd::engine::|^Optimizer\.step#"
_BACKWARD_KERNELS = r"Grad(?:[A-Z_]|$)|Backprop|Backward|ApplyAdam"
_INDUCTOR_KERNELS = r"^triton_(?:poi|red|per|tem)_"


@dataclass(frozen=True)
class Workload:
    # None if only the host was recorded.
    device: Literal["npu", "gpu"] | None
    framework: Framework | None
    is_training: bool
    is_compiled: bool

    @property
    def is_serving(self) -> bool:
        return self.framework in ("vllm", "sglang") and not self.is_training


@once_per_profile
def workload_of(profile: Profile) -> Workload:
    has_gpu = "device_stream" in profile.tracks["kind"]
    named = (name for name, marks in _FRAMEWORKS.items() if has_slice_named(profile, marks))
    is_megatron = "pipeline_model_parallel_size" in profile.capture.parallel_sizes
    kernels = profile.kernels.select(pl.col("name").unique()).to_series()
    return Workload(
        device="npu" if profile.capture.is_ascend else "gpu" if has_gpu else None,
        framework="megatron" if is_megatron else next(named, None),
        is_training=has_slice_named(profile, _TRAINING)
        or kernels.str.contains(_BACKWARD_KERNELS).any(),
        is_compiled=kernels.str.contains(_INDUCTOR_KERNELS).any(),
    )


def work_of_steps(profile: Profile) -> pl.DataFrame:
    """`device_work`, without what was launched before the first step or after the last."""
    work = device_work(profile)
    return work.drop_nulls("step") if profile.steps.height else work


def step_count(profile: Profile) -> int:
    """A capture that marks no steps counts as one."""
    return max(profile.steps.height, 1)


def typical_step_ns(profile: Profile) -> int:
    return int(profile.steps.select(pl.col("dur_ns").median()).item() or profile.duration_ns)
