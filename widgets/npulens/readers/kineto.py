"""Traces written by `torch.profiler`, and any other Chrome-format trace."""

import re
from dataclasses import replace

import msgspec
import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.layout import Layout
from npulens.model.lookup import layout_of
from npulens.model.notes import Warn
from npulens.model.profile import Capture, Profile
from npulens.model.tables import KERNELS, TrackKind, as_ints, conform, slice_ids
from npulens.readers.kineto_memory import with_kineto_memory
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
    on_device = pl.col("kind").is_in(["device_stream", "device_annotation"])
    lanes = (
        describe_lanes(trace.events)
        .with_columns(kind=pl.coalesce("kind", kind_by_category()))
        .with_columns(
            # Every process has the program's name; only the label tells a GPU from the host.
            process=pl.coalesce(pl.format("{} ({})", "label", "process"), "process"),
            device=pl.when(on_device).then(pl.col("pid").cast(pl.Int64, strict=False)),
        )
    )
    capture = Capture(name, rank=_find_int(_RANK, trace.envelope))
    profile = common_profile(trace.events, lanes, capture, warn)
    kernels = _kernels(layout_of(profile))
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


def _kernels(layout: Layout) -> pl.DataFrame:
    """Kernels are linked by correlation id, which is there even in traces without flows."""
    calls = (
        layout.slices_of(pl.col("kind") == "runtime")
        .group_by(correlation=int_arg("correlation"))
        .agg(launch_call=pl.col("id").min())
    )
    kernels = (
        layout.slices_of(pl.col("kind") == "device_stream")
        .filter(pl.col("category").is_in(["kernel", "Kernel"]))
        .with_columns(correlation=int_arg("correlation"))
        .join(calls, on="correlation", how="left")
        .select(
            pl.col("id").alias("slice"),
            "name",
            "start_ns",
            "dur_ns",
            "device",
            "launch_call",
        )
        .sort("start_ns", "slice")
    )
    launcher = layout.index.caller(as_ints(kernels["launch_call"]), "host_ops")
    return kernels.with_columns(launcher=slice_ids(launcher))
