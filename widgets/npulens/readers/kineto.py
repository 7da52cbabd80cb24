"""Traces written by `torch.profiler`, and any other Chrome-format trace."""

import re
from dataclasses import replace

import msgspec
import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.lookup import slice_index, slices_on
from npulens.model.notes import Warn
from npulens.model.profile import Capture, Profile
from npulens.model.tables import KERNELS, TrackKind, as_ints, conform, slice_ids
from npulens.readers.kineto_memory import with_kineto_memory
from npulens.readers.merged_ranks import with_owners
from npulens.readers.process_groups import with_process_groups
from npulens.readers.trace_events import Trace
from npulens.readers.trace_lanes import describe_lanes
from npulens.readers.trace_tables import common_profile

_CATEGORIES: dict[TrackKind, tuple[str, ...]] = {
    "host_ops": ("cpu_op", "user_annotation", "Operator"),
    "python_frames": ("python_function",),
    "task_queue": ("enqueue", "dequeue"),
    "runtime": ("cuda_runtime", "cuda_driver", "privateuse1_runtime", "Runtime"),
    "device_stream": (
        "kernel",
        "gpu_memcpy",
        "gpu_memset",
        "cuda_sync",
        "Kernel",
        "Memcpy",
        "Memset",
    ),
    "device_annotation": ("gpu_user_annotation",),
    "derived": ("Trace",),
}
# The export of `torch.autograd.profiler` has no categories, and these in place of pids.
_OLD_HOST, _OLD_DEVICE = r"(?i)\bCPU functions", r"(?i)\b(?:CUDA|NPU|XPU) functions"
_BASE_TIME = re.compile(r'"baseTimeNanoseconds"\s*:\s*"?(\d+)')
_RANK = re.compile(r'"distributedInfo"\s*:\s*\{[^{}]*?"rank"\s*:\s*(\d+)')
_DEVICE_PROPERTIES = re.compile(r'"deviceProperties"\s*:\s*(\[[^\]]*\])')


class _Device(msgspec.Struct):
    id: int
    name: str


def kind_by_category() -> pl.Expr:
    kinds = {category: kind for kind, names in _CATEGORIES.items() for category in names}
    return pl.col("category").replace_strict(kinds, default="other", return_dtype=pl.String)


def kineto_profile(trace: Trace, name: str, warn: Warn) -> Profile:
    pid, is_bare = pl.col("pid"), pl.col("category").is_null()
    old_kind = (
        pl.when(is_bare, pid.str.contains(_OLD_HOST))
        .then(pl.lit("host_ops"))
        .when(is_bare, pid.str.contains(_OLD_DEVICE))
        .then(pl.lit("device_stream"))
    )
    lanes = _with_devices(
        describe_lanes(trace.events).with_columns(
            kind=pl.coalesce("kind", old_kind, kind_by_category()),
            # Every process has the program's name; only the label tells a GPU from the host.
            process=pl.coalesce(pl.format("{} ({})", "label", "process"), "process"),
        )
    )
    capture = Capture(name, rank=_find_int(_RANK, trace.envelope))
    capture = with_process_groups(capture, trace.envelope)
    profile = common_profile(trace.events, lanes, capture, warn)
    kernels = _kernels(profile, warn)
    profile = replace(
        profile,
        capture=replace(capture, device_name=_device_name(trace.envelope, lanes["device"])),
        kernels=conform(kernels, KERNELS),
        origin_ns=profile.origin_ns + (_find_int(_BASE_TIME, trace.envelope) or 0),
    )
    return with_kineto_memory(profile, trace.events.instants)


def _device_name(envelope: str, devices: pl.Series) -> str | None:
    """The name of the GPUs that did work, if they share one. Idle ones are listed too."""
    listed = _DEVICE_PROPERTIES.search(envelope)
    used = set(devices)
    try:
        properties = msgspec.json.decode(listed[1] if listed else "[]", type=list[_Device])
    except msgspec.DecodeError:
        return None
    names = {device.name for device in properties if device.id in used}
    return names.pop() if len(names) == 1 else None


def _find_int(pattern: re.Pattern[str], text: str) -> int | None:
    match = pattern.search(text)
    return int(match[1]) if match else None


def _with_devices(lanes: pl.DataFrame) -> pl.DataFrame:
    """A GPU's pid is its number. A merged trace labels it, and may give two ranks the same one."""
    pid, device = pl.col("pid"), pl.col("device")
    number = pl.coalesce(
        pl.when(pid.str.contains(_OLD_DEVICE))
        .then("tid")
        .otherwise(pid)
        .cast(pl.Int64, strict=False),
        pl.col("label").str.extract(r"GPU (\d+)").cast(pl.Int64, strict=False),
        pid.str.extract(r"(\d+)\D*$").cast(pl.Int64, strict=False),
    )
    on_device = pl.col("kind").is_in(["device_stream", "device_annotation"])
    lanes = lanes.with_columns(device=pl.when(on_device).then(number))
    if lanes.select((pid.n_unique().over(device) > 1).filter(on_device).any()).item():
        in_order = pl.when(on_device).then(pid).rank("dense").cast(pl.Int64) - 1
        return lanes.with_columns(device=in_order)
    return lanes


def _kernels(profile: Profile, warn: Warn) -> pl.DataFrame:
    """Kernels are linked by correlation id, which is there even in traces without flows."""

    def numbered(kind: TrackKind) -> pl.DataFrame:
        return slices_on(profile, pl.col("kind") == kind).with_columns(
            slice="id",
            id=int_arg("correlation"),
            pid=pl.lit(profile.tracks["pid"]).gather(pl.col("track")),
        )

    tasks = numbered("device_stream")
    kernels = tasks.filter(pl.col("category").is_in(["kernel", "Kernel"]))
    calls, kernels = with_owners(numbered("runtime"), kernels, profile.tracks, warn)
    calls = calls.group_by("id", "owner").agg(launch_call=pl.col("slice").min())
    kernels = kernels.join(calls, on=["id", "owner"], how="left")
    launcher = slice_index(profile).caller(as_ints(kernels["launch_call"]), "host_ops")
    kernels = kernels.with_columns(launcher=slice_ids(launcher))
    columns = ("slice", "name", "start_ns", "dur_ns", "device", "launcher", "launch_call")
    every = pl.concat([kernels, _old_kernels(tasks, profile.flows)], how="diagonal")
    return every.select(columns).sort("start_ns", "slice")


def _old_kernels(tasks: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """The autograd profiler timed every op on the device, so only the innermost are kernels."""
    end = pl.col("start_ns") + pl.col("dur_ns")
    holds_next = (end.shift(-1) <= end).over("track").fill_null(False)
    launchers = flows.group_by(slice="target").agg(launcher=pl.col("source").min())
    innermost = tasks.filter(pl.col("category").is_null()).filter(~holds_next)
    return innermost.join(launchers, on="slice", how="left")
