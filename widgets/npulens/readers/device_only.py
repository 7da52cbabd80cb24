"""A kernel table with no trace beside it, as a timeline of the device alone."""

from dataclasses import replace

import polars as pl

from npulens.errors import InputError
from npulens.model.layout import lay_out
from npulens.model.profile import Capture, Profile
from npulens.model.tables import COLLECTIVES, COUNTERS, FLOWS, KERNELS, conform


def device_only_profile(table: pl.DataFrame, capture: Capture) -> Profile:
    """One slice for each row of a kernel table, on a track for each device and stream."""
    if table.is_empty():
        raise InputError(f"{capture.name} lists no kernels. Profile with the NPU activity on.")
    is_collective = pl.col("is_collective")

    def by_kind(collective: str, kernel: str | pl.Expr) -> pl.Expr:
        other = pl.lit(kernel) if isinstance(kernel, str) else kernel
        return pl.when(is_collective).then(pl.lit(collective)).otherwise(other)

    stream = pl.col("stream_id") if "stream_id" in table.columns else pl.lit(None, pl.Int64)
    process = by_kind("Communication", "Ascend Hardware")
    thread = by_kind("Collectives", pl.format("Stream {}", stream).fill_null("All streams"))
    spans = table.select(
        "name",
        "start_ns",
        "dur_ns",
        "device",
        process=process,
        thread=thread,
        pid=pl.concat_str(process, "device", separator=" ", ignore_nulls=True),
        tid=thread,
        kind=by_kind("communication", "device_stream"),
        process_order=pl.col("device").fill_null(0) * 2 + is_collective,
        thread_order=stream,
    )
    layout, slice_of_row = lay_out(*split_lanes(spans))
    work = table.with_columns(pl.col("start_ns") - layout.origin_ns, slice=slice_of_row).sort(
        "start_ns", "slice"
    )
    collectives = work.filter(is_collective).select(
        pl.col("^(slice|name|start_ns|dur_ns|device|step)$"),
        op_type=pl.col("name").str.extract(r"^hcom_([A-Za-z]+)"),
    )
    return Profile(
        capture=replace(capture, is_ascend=True),
        flows=FLOWS.to_frame(),
        kernels=conform(work.filter(~is_collective).drop("is_collective"), KERNELS),
        collectives=conform(collectives, COLLECTIVES),
        counters=COUNTERS.to_frame(),
        origin_ns=layout.origin_ns,
        _layout=layout,
    )


def split_lanes(spans: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    lane = ["process", "thread", "kind", "device", "process_order", "thread_order"]
    spans = spans.with_columns(
        category=pl.lit(None, pl.String),
        args=pl.lit(None, pl.String),
        call_stack=pl.lit(None, pl.String),
        sequence=pl.lit(None, pl.Int64),
    )
    return spans.drop(lane), spans.select("pid", "tid", "category", *lane).unique(["pid", "tid"])
