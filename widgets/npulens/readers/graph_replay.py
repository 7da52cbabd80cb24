"""Kernels that ran from a captured graph, and the host call that launched the graph."""

from dataclasses import replace

import numpy as np
import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.lookup import recorded_args, slice_index, slices_on
from npulens.model.profile import Profile
from npulens.model.tables import GRAPH_LAUNCH, as_ints, slice_ids
from npulens.readers.kernel_table import NO_ID


def with_graph_replays(profile: Profile) -> Profile:
    """Fill `is_replayed` in `kernels`, and on Ascend the launch of replayed kernels."""
    if profile.kernels.is_empty():
        return profile
    calls = slices_on(profile, pl.col("kind") == "runtime")
    calls = calls.filter(pl.col("name").str.contains(GRAPH_LAUNCH)).sort("start_ns")
    if not profile.capture.is_ascend:
        # CUDA and HIP give every kernel of a graph the correlation id of its launch.
        is_replayed = pl.col("launch_call").is_in(calls["id"].implode())
        return replace(profile, kernels=profile.kernels.with_columns(is_replayed=is_replayed))
    model = _models(profile, has_launches=calls.height > 0)
    kernels = profile.kernels.with_columns(is_replayed=model != NO_ID)
    rows = kernels["is_replayed"].arg_true()
    if calls.height and len(rows):
        replayed = kernels.select("slice", "start_ns", "device", model=model)[rows]
        found = _launches(profile, replayed, calls)
        is_found = found.is_not_null()
        rows, found = rows.filter(is_found), found.filter(is_found)
        ops = slice_ids(slice_index(profile).caller(as_ints(found), "host_ops"))
        # A link that such a kernel has leads to where the graph was captured.
        kernels = kernels.with_columns(
            kernels["launch_call"].clone().scatter(rows, found),
            kernels["launcher"].clone().scatter(rows, ops),
        )
    return replace(profile, kernels=kernels)


def _models(profile: Profile, *, has_launches: bool) -> pl.Series:
    """Each kernel's `Model ID`, which is `NO_ID` outside graphs, or null where not recorded."""
    kernels = profile.kernels
    if "model_id" in kernels:
        return kernels["model_id"].fill_null(NO_ID)
    if not has_launches:
        return pl.repeat(None, kernels.height, dtype=pl.Int64, eager=True)
    return _argument(profile, kernels["slice"], "Model Id")


def _argument(profile: Profile, ids: pl.Series, name: str) -> pl.Series:
    return recorded_args(profile).gather(ids).to_frame().select(int_arg(name)).to_series()


def _launches(profile: Profile, kernels: pl.DataFrame, calls: pl.DataFrame) -> pl.Series:
    """For each replayed kernel, the call that started the last replay before it on its device."""
    replays = slices_on(profile, pl.col("kind") == "device_stream").filter(name="MODEL_EXECUTE")
    if replays.is_empty():
        replays = _first_kernels(profile, kernels)
    replays = replays.sort("start_ns")
    connections = calls.group_by(connection=int_arg("connection_id")).agg(call=pl.min("id"))
    replays = replays.select("start_ns", "device", connection=int_arg("connection_id")).join(
        connections, on="connection", how="left", maintain_order="left"
    )
    if not replays["call"].count():
        replays = replays.with_columns(call=_in_order(replays["start_ns"], calls))
    device = pl.col("device").fill_null(-1)
    return kernels.with_columns(device).join_asof(
        replays.with_columns(device), on="start_ns", by="device", check_sortedness=False
    )["call"]


def _first_kernels(profile: Profile, kernels: pl.DataFrame) -> pl.DataFrame:
    """A graph's tasks keep their ids, so a replay begins where its first task comes round."""
    tasks = kernels.with_columns(
        task=_argument(profile, kernels["slice"], "Task Id"),
        track=profile.slices["track"].gather(kernels["slice"]),
        args=pl.lit(None, pl.String),
    )
    graph = ("device", "model")
    on_first_stream = tasks.filter(pl.col("track") == pl.first("track").over(graph))
    return on_first_stream.filter(pl.col("task") == pl.min("task").over(graph))


def _in_order(start_ns: pl.Series, calls: pl.DataFrame) -> pl.Series:
    """Pair replays with launches from the last, as the first may be from before the capture."""
    place = np.arange(len(start_ns))
    latest = as_ints(calls["start_ns"]).searchsorted(as_ints(start_ns), "right") - 1
    paired = np.minimum.accumulate((latest - place)[::-1])[::-1] + place
    return calls["id"].gather(slice_ids(paired.clip(-1)))
