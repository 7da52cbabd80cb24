"""Everything that took a device's time: kernels, collectives and copies."""

import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.launches import LaunchIndex
from npulens.model.lookup import slice_index, slices_on
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, conform, slice_ids

_TASKS = pl.Schema(
    {"slice": pl.Int64, "name": pl.String, "op_type": pl.String}
    | dict.fromkeys(("start_ns", "dur_ns", "launcher", "launch_call", "device"), pl.Int64)
)
_COPY = r"(?i)^mem(?:cpy|set)"
_COPY_CATEGORIES = ["gpu_memcpy", "gpu_memset", "Memcpy", "Memset"]
_CALL_TO_TASK = ["HostToDevice", "ac2g", "async_gpu"]


@once_per_profile
def device_tasks(profile: Profile) -> pl.DataFrame:
    """Each task once, in order of time. Its `kind` is kernel, collective or copy."""
    tables = {"collective": profile.collectives, "kernel": profile.kernels}
    tasks = pl.concat(
        conform(table, _TASKS).select(*_TASKS, kind=pl.lit(kind))
        for kind, table in (tables | {"copy": _copies(profile)}).items()
    )
    return tasks.unique("slice", keep="first").sort("start_ns", "slice")


@once_per_profile
def task_index(profile: Profile) -> LaunchIndex:
    """What each host slice launched. `launch_index` knows only the kernels."""
    return LaunchIndex(slice_index(profile), device_tasks(profile))


def _copies(profile: Profile) -> pl.DataFrame:
    """Copies and fills. Those that serve a collective have other names, and count in it."""
    is_copy = pl.col("category").is_in(_COPY_CATEGORIES) | pl.col("name").str.contains(_COPY)
    copies = (
        slices_on(profile, pl.col("kind") == "device_stream")
        .filter(is_copy)
        .rename({"id": "slice"})
    )
    if copies.is_empty():
        return copies
    calls = _flow_sources(profile, copies["slice"], _CALL_TO_TASK)
    if not calls.count():
        calls = _correlated_calls(profile, copies)
    # Where the profiler itself names the ops, our totals then agree with its tables.
    launchers = _flow_sources(profile, copies["slice"], ["async_npu"])
    return copies.with_columns(
        op_type=pl.col("name").str.extract(r"^(\S+)"),
        launch_call=calls,
        launcher=launchers if launchers.count() else _calling_ops(profile, calls),
    )


def _flow_sources(profile: Profile, targets: pl.Series, categories: list[str]) -> pl.Series:
    sources = (
        profile.flows.filter(pl.col("category").is_in(categories))
        .group_by("target")
        .agg(pl.col("source").min())
    )
    wanted = targets.to_frame("target")
    return wanted.join(sources, on="target", how="left", maintain_order="left")["source"]


def _correlated_calls(profile: Profile, copies: pl.DataFrame) -> pl.Series:
    calls = (
        slices_on(profile, pl.col("kind") == "runtime")
        .group_by(correlation=int_arg("correlation"))
        .agg(pl.col("id").min())
    )
    wanted = copies.select(correlation=int_arg("correlation"))
    return wanted.join(calls, on="correlation", how="left", maintain_order="left")["id"]


def _calling_ops(profile: Profile, calls: pl.Series) -> pl.Series:
    """The op around each runtime call, or the op that queued it for the launch thread."""
    index = slice_index(profile)
    dequeues = slice_ids(index.caller(as_ints(calls), "task_queue"))
    enqueues = _flow_sources(profile, dequeues, ["async_task_queue"])
    return slice_ids(index.caller(as_ints(enqueues.fill_null(calls)), "host_ops"))
