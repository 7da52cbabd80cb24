"""A stand-in for `torch_npu.profiler`, with its arguments, schedule and folder layout.

Where the real one prints a warning and falls back to a default, this one fails. Its "recording" is
the synthetic sample, less the tables that the options would not have produced.
"""

import os
import shutil
import socket
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from pathlib import Path

SAMPLE = Path(__file__).parents[2] / "data/samples/synthetic_ascend_pt"

ProfilerActivity = Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
AiCMetrics = Enum(
    "AiCMetrics",
    "PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB ResourceConflictRatio L2Cache "
    "AiCoreNone",
)
# For tests: each profiler that was made, and the stage at which the next ones fail quietly.
made = []
fails_at = None


@dataclass
class _ExperimentalConfig:
    profiler_level: ProfilerLevel = ProfilerLevel.Level0
    aic_metrics: AiCMetrics = AiCMetrics.AiCoreNone

    def __post_init__(self):
        assert isinstance(self.profiler_level, ProfilerLevel)
        assert isinstance(self.aic_metrics, AiCMetrics)
        has_metrics = self.profiler_level in (ProfilerLevel.Level1, ProfilerLevel.Level2)
        assert has_metrics or self.aic_metrics is AiCMetrics.AiCoreNone


@dataclass
class schedule:  # noqa: N801
    wait: int
    active: int
    warmup: int = 0
    repeat: int = 0
    skip_first: int = 0

    def __post_init__(self):
        assert all(type(count) is int and count >= 0 for count in vars(self).values())
        assert self.active > 0

    def state_at(self, step):
        """The cycle's number and "warm" or "active", or None."""
        cycle, place = divmod(step - self.skip_first, self.wait + self.warmup + self.active)
        if cycle < 0 or place < self.wait or cycle >= self.repeat > 0:
            return None
        return cycle, "warm" if place < self.wait + self.warmup else "active"


@dataclass
class tensorboard_trace_handler:  # noqa: N801
    dir_name: str | None = None
    worker_name: str | None = None
    analyse_flag: bool = True
    async_mode: bool = False

    def __post_init__(self):
        assert type(self.dir_name) is str, "A Path is passed over for the working directory."


@dataclass(kw_only=True)
class profile:  # noqa: N801
    activities: list | None = None
    schedule: object = None
    on_trace_ready: object = None
    record_shapes: bool = False
    profile_memory: bool = False
    with_stack: bool = False
    with_modules: bool = False
    with_flops: bool = False
    experimental_config: _ExperimentalConfig | None = None

    def __post_init__(self):
        flags = ("record_shapes", "profile_memory", "with_stack", "with_modules", "with_flops")
        assert all(type(getattr(self, flag)) is bool for flag in flags)
        assert all(isinstance(each, ProfilerActivity) for each in self.activities or ())
        assert isinstance(self.schedule, schedule)
        assert isinstance(self.on_trace_ready, tensorboard_trace_handler), "No other is supported."
        assert isinstance(self.experimental_config, _ExperimentalConfig | None)
        self.recorded_steps, self.is_running = [], False
        self._step, self._state, self._folder = 0, None, None
        made.append(self)

    def __enter__(self):
        self.is_running = True
        self._move_to(self.schedule.state_at(0))
        return self

    def step(self):
        assert self.is_running
        self._step += 1
        self._move_to(self.schedule.state_at(self._step))

    def __exit__(self, *_):
        self._move_to(None)
        self.is_running = False

    def _move_to(self, state):
        before, self._state = self._state, state
        if fails_at == "start":
            return
        if before and (not state or state[0] != before[0]):
            self._finish(was_active=before[1] == "active")
        if state and not self._folder:
            worker = self.on_trace_ready.worker_name or f"{socket.gethostname()}_{os.getpid()}"
            stamp = datetime.now().strftime("%Y%m%d%H%M%S%f")[:-3]
            self._folder = Path(self.on_trace_ready.dir_name, f"{worker}_{stamp}_ascend_pt")
            for raw in ("FRAMEWORK", f"PROF_000001_{stamp}_STANDIN"):
                (self._folder / raw).mkdir(parents=True)
        if state and state[1] == "active":
            self.recorded_steps.append(self._step)

    def _finish(self, was_active):
        folder, self._folder, handler = self._folder, None, self.on_trace_ready
        if not was_active:
            shutil.rmtree(folder)
        elif handler.analyse_flag and not handler.async_mode and fails_at != "parse":
            absent = ["*memory*"] * (not self.profile_memory)
            absent += ["kernel_*"] * (
                ProfilerActivity.NPU not in (self.activities or ProfilerActivity)
            )
            ignore = shutil.ignore_patterns(*absent)
            shutil.copytree(SAMPLE, folder, ignore=ignore, dirs_exist_ok=True)
