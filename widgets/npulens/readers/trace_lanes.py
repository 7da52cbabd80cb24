"""The names and order that a trace's metadata gives its processes and threads."""

import polars as pl

from npulens.model.arguments import int_arg, text_arg
from npulens.readers.event_frames import EventFrames
from npulens.readers.paired_events import ASYNC_THREAD


def describe_lanes(events: EventFrames) -> pl.DataFrame:
    """Each pid, tid and category that has slices, with its process, label, thread and order.

    `kind` is null where only the profiler's own conventions can tell.
    """
    process, thread = ["pid"], ["pid", "tid"]
    facts = [
        ("process_labels", process, text_arg("labels").alias("label")),
        ("process_sort_index", process, int_arg("sort_index").alias("process_order")),
        ("thread_name", thread, text_arg("name").str.strip_chars().alias("thread")),
        ("thread_sort_index", thread, int_arg("sort_index").alias("thread_order")),
    ]
    lanes = events.spans.lazy().select("pid", "tid", "category").unique().cast(pl.String).collect()
    lanes = with_process(lanes, events)
    for name, key, value in facts:
        lanes = lanes.join(_metadata(events, name, key, value), on=key, how="left")
    return lanes.with_columns(
        pl.col("thread").fill_null(_named_by_id("Thread", "tid")),
        pl.col("thread_order").fill_null(pl.col("tid").cast(pl.Int64, strict=False)),
        kind=pl.when(pl.col("tid").str.starts_with(ASYNC_THREAD)).then(pl.lit("async")),
    )


def with_process(rows: pl.DataFrame, events: EventFrames) -> pl.DataFrame:
    """Add the name of each row's `pid`."""
    names = _metadata(events, "process_name", ["pid"], text_arg("name").alias("process"))
    return rows.join(names, on="pid", how="left").with_columns(
        pl.col("process").fill_null(_named_by_id("Process", "pid"))
    )


def _metadata(events: EventFrames, name: str, key: list[str], value: pl.Expr) -> pl.DataFrame:
    # A thread may be named twice; the smallest keeps the result independent of event order.
    return events.metadata.filter(pl.col("name") == name).select(*key, value).group_by(key).min()


def _named_by_id(noun: str, column: str) -> pl.Expr:
    is_number = pl.col(column).str.contains(r"^-?\d*$")
    return pl.when(is_number).then(f"{noun} " + pl.col(column)).otherwise(column).str.strip_chars()
