"""Tables that every Chrome-format trace gives, whichever profiler wrote it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from npulens.model.arguments import decode_text, int_arg, text_arg
from npulens.model.layout import Layout, lay_out
from npulens.model.notes import Warn, counted
from npulens.model.profile import Capture, Profile
from npulens.model.tables import COUNTERS, INSTANTS, TrackKind, as_ints, slice_ids
from npulens.readers.event_frames import EventFrames
from npulens.readers.kineto_memory import MEMORY_EVENT
from npulens.readers.paired_events import ASYNC_THREAD

_NUMBER_MEMBER = r'("(?:[^"\\]|\\.)*")\s*:\s*"?(-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)"?\s*[,}]'
_NESTED_OBJECT = r'"\s*:\s*\{'
# Ascend writes the index of an accelerator beside the value, as if it were a second series.
_INSTANCE_KEY = "acc_id"

# A thread has several tracks. These flows always start and end on one kind of them.
_FLOW_HOMES: dict[str, TrackKind] = {
    "async_npu": "host_ops",
    "fwdbwd": "host_ops",
    "async_task_queue": "task_queue",
    "ac2g": "runtime",
    "async_gpu": "runtime",
}


def common_profile(
    events: EventFrames, lanes: pl.DataFrame, capture: Capture, warn: Warn
) -> Profile:
    """All but the kernels and collectives, which each profiler marks in its own way."""
    # Nesting keeps one core busy, so the counters take another.
    with ThreadPoolExecutor(1) as beside:
        counters = beside.submit(_counters, events, warn)
        layout, _ = lay_out(events.spans, lanes)
    return Profile(
        capture=capture,
        origin_ns=layout.origin_ns,
        _layout=layout,
        flows=_bind_flows(events.flow_points, layout),
        counters=counters.result().with_columns(pl.col("time_ns") - layout.origin_ns),
        instants=_instants(events, layout.origin_ns),
    )


def describe_lanes(events: EventFrames) -> pl.DataFrame:
    """Each pid, tid and category that has slices, with its process, label, thread and order.

    `kind` is null where only the profiler's own conventions can tell.
    """
    process, thread = ["pid"], ["pid", "tid"]
    facts = [
        ("process_name", process, text_arg("name").alias("process")),
        ("process_labels", process, text_arg("labels").alias("label")),
        ("process_sort_index", process, int_arg("sort_index").alias("process_order")),
        ("thread_name", thread, text_arg("name").str.strip_chars().alias("thread")),
        ("thread_sort_index", thread, int_arg("sort_index").alias("thread_order")),
    ]
    lanes = events.spans.select("pid", "tid", "category").unique()
    for name, key, value in facts:
        lanes = lanes.join(_metadata(events, name, key, value), on=key, how="left")
    return lanes.with_columns(
        pl.col("process").fill_null(_named_by_id("Process", "pid")),
        pl.col("thread").fill_null(_named_by_id("Thread", "tid")),
        pl.col("thread_order").fill_null(pl.col("tid").cast(pl.Int64, strict=False)),
        kind=pl.when(pl.col("tid").str.starts_with(ASYNC_THREAD)).then(pl.lit("async")),
    )


def _metadata(events: EventFrames, name: str, key: list[str], value: pl.Expr) -> pl.DataFrame:
    # A thread may be named twice; the smallest keeps the result independent of event order.
    return events.metadata.filter(pl.col("name") == name).select(*key, value).group_by(key).min()


def _named_by_id(noun: str, column: str) -> pl.Expr:
    is_number = pl.col(column).str.contains(r"^-?\d*$")
    return pl.when(is_number).then(f"{noun} " + pl.col(column)).otherwise(column).str.strip_chars()


def _counters(events: EventFrames, warn: Warn) -> pl.DataFrame:
    """One row per sample: process, name, series, time_ns, value."""
    processes = _metadata(events, "process_name", ["pid"], text_arg("name").alias("process"))
    instance = pl.coalesce(pl.col("id").replace("", None), int_arg(_INSTANCE_KEY).cast(pl.String))
    args = pl.col("args")
    # Readings repeat, so each is parsed and put in order once, with the list of its times.
    distinct = (
        events.counters.group_by("pid", "name", "id", "args")
        .agg("time_ns")
        .join(processes, on="pid", how="left")
        .with_columns(
            pl.col("process").fill_null(_named_by_id("Process", "pid")),
            pl.concat_str("name", instance, separator=" ", ignore_nulls=True),
            member=args.str.extract_all(_NUMBER_MEMBER),
        )
    )
    is_usable = (pl.col("member").list.len() > 0) & ~args.str.contains(_NESTED_OBJECT)
    if unusable := int(distinct.filter(~is_usable)["time_ns"].list.len().sum()):
        warn(f'{counted(unusable, "counter event")} whose "args" are not plain numbers left out.')
    readings = (
        distinct.filter(is_usable)
        .explode("member", empty_as_null=False)
        .with_columns(member=pl.col("member").str.extract_groups(_NUMBER_MEMBER))
        .select(
            "process",
            "name",
            series=decode_text(pl.col("member").struct.field("1")),
            time_ns="time_ns",
            value=pl.col("member").struct.field("2").cast(pl.Float64),
        )
        .filter(pl.col("series") != _INSTANCE_KEY)
        .sort("process", "name", "series", "value")
    )
    samples = (
        readings.select("time_ns")
        .with_row_index("reading")
        .explode("time_ns", empty_as_null=False)
        .sort("time_ns", maintain_order=True)
    )
    return (
        readings.drop("time_ns")[samples["reading"]]
        .with_columns(samples["time_ns"])
        .select(*COUNTERS)
    )


def _instants(events: EventFrames, origin_ns: int) -> pl.DataFrame:
    instants = events.instants.filter(pl.col("name") != MEMORY_EVENT)
    return (
        instants.with_columns(pl.col("time_ns") - origin_ns)
        .select(pl.col(name).cast(dtype) for name, dtype in INSTANTS.items())
        .sort("time_ns", "name", "pid", "tid", "args")
    )


def _bind_flows(points: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """One row per flow that has a slice at both ends: category, source, target."""
    is_start, flow = pl.col("is_start"), pl.col("flow")
    place = pl.int_range(pl.len())

    def latest_place(condition: pl.Expr) -> pl.Expr:
        return pl.when(condition).then(place).forward_fill()

    # Sorted, each flow is a run of its starts and then its ends. An id may be reused: then the
    # n-th end takes the n-th start, and further ends take the last.
    first_start = latest_place(flow.diff().ne_missing(0))
    first_end = latest_place(~is_start & is_start.shift())
    source = pl.min_horizontal(first_start + place - first_end, first_end - 1)
    return (
        points.with_columns(slice=_slices_at(points, layout))
        .lazy()
        .with_columns(flow=place)
        .with_columns(flow.first().over("category", "id"))
        .sort(flow, ~is_start, "time_ns", "slice")
        .with_columns(source=pl.when(~is_start & (first_end > first_start)).then(source))
        .select("category", source=pl.col("slice").gather(pl.col("source")), target="slice")
        .drop_nulls(["source", "target"])
        .sort("category", "source", "target")
        # The streaming engine takes twice as long over these windows.
        .collect(engine="in-memory")
    )


def _slices_at(points: pl.DataFrame, layout: Layout) -> pl.Series:
    """The innermost slice at each point of a flow, or null."""
    tracks = layout.tracks.filter(pl.col("kind") != "device_annotation")
    home = pl.col("category").replace_strict(_FLOW_HOMES, default=None, return_dtype=pl.String)
    options = (
        points.lazy()
        .with_row_index("point")
        .with_columns(home=home)
        .join(tracks.lazy().select("pid", "tid", "kind", track="id"), on=["pid", "tid"])
        .select("point", "track", "time_ns", is_away=pl.col("kind").ne_missing(pl.col("home")))
        .collect()
    )
    time_ns = as_ints(options["time_ns"]) - layout.origin_ns
    found = layout.index.enclosing(as_ints(options["track"]), time_ns, time_ns)
    best = (
        options.select(
            "point",
            "is_away",
            slice=slice_ids(found),
            age_ns=pl.Series(np.abs(time_ns - layout.index.start[found])),
        )
        .drop_nulls("slice")
        .sort("point", "is_away", "age_ns", "slice")
        .filter(pl.col("point").diff().ne_missing(0))
    )
    return pl.Series(dtype=pl.Int64).clear(points.height).scatter(best["point"], best["slice"])


def with_launchers(work: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """Add to Ascend's device work, by its `slice`, the op and the call whose flows end on it."""
    for category, name in (("async_npu", "launcher"), ("HostToDevice", "launch_call")):
        sources = (
            flows.filter(category=category)
            .group_by(slice="target")
            .agg(pl.col("source").min().alias(name))
        )
        work = work.join(sources, on="slice", how="left")
    return work.sort("start_ns", "slice")
