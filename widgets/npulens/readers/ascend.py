"""Ascend text exports: `trace_view.json` or `msprof_*.json`, joined with the kernel table."""

from dataclasses import replace

import polars as pl

from npulens.model.arguments import int_arg, text_arg
from npulens.model.layout import Layout
from npulens.model.lookup import layout_of
from npulens.model.notes import Warn
from npulens.model.profile import Capture, Profile
from npulens.model.tables import COLLECTIVES, KERNELS, TrackKind, conform
from npulens.readers.communication import collective_type
from npulens.readers.kineto import kind_by_category
from npulens.readers.rounded_times import FLOAT_ROUNDING_NS
from npulens.readers.trace_events import Trace
from npulens.readers.trace_lanes import describe_lanes
from npulens.readers.trace_tables import common_profile, with_launchers

# In the order of display: the device comes before the runtime calls that feed it.
_PROCESS_KINDS: dict[str, TrackKind] = {
    "Ascend Hardware": "device_stream",
    "HCCL": "communication",
    "Communication": "communication",
    "Overlap Analysis": "derived",
    "CANN": "runtime",
}
_KERNEL_TASKS = r"^(?:AI_CORE|AI_VECTOR_CORE|AI_CPU|DSA_SQE|MIX_\w+|KERNEL_(?:AI|MIX)\w+)$"
_HOUSEKEEPING = r"^(?:MEMCPY|EVENT_|PROFILING_|Write Value|Notify Wait|SDMA)"
_WORK_COLUMNS = ("slice", "name", "start_ns", "dur_ns", "device", "launcher", "launch_call")


def is_ascend(trace: Trace) -> bool:
    names = trace.events.metadata.filter(pl.col("name") == "process_name").select(text_arg("name"))
    has_device = names.to_series().str.contains(r"Ascend Hardware|^CANN$|^Overlap Analysis$").any()
    # A failed export has the host's events only.
    return bool(has_device or trace.events.spans["category"].is_in(["enqueue"]).any())


def ascend_profile(
    trace: Trace, capture: Capture, kernel_table: pl.DataFrame | None, warn: Warn
) -> Profile:
    profile = common_profile(trace.events, _lanes(trace), capture, warn)
    layout, flows = layout_of(profile), profile.flows
    kernels = _device_work(layout, flows, pl.col("kind") == "device_stream").with_columns(
        task_type=text_arg("Task Type")
    )
    is_group = (pl.col("kind") == "communication") & ~pl.col("thread").str.starts_with("Plane")
    collectives = _device_work(layout, flows, is_group).select(
        *_WORK_COLUMNS,
        op_type=collective_type(),
        dtype=text_arg("data_type"),
        elements=int_arg("count"),
    )
    kernels = _kernels(kernels, kernel_table, layout.origin_ns, warn)
    return replace(
        profile, kernels=conform(kernels, KERNELS), collectives=conform(collectives, COLLECTIVES)
    )


def _lanes(trace: Trace) -> pl.DataFrame:
    # A merged trace may add the rank to these names.
    process = pl.col("process").str.extract(f"({'|'.join(['Python', *_PROCESS_KINDS])})")
    kind = process.replace_strict(_PROCESS_KINDS, default=None, return_dtype=pl.String)
    order = {"Python": -1} | {name: index for index, name in enumerate(_PROCESS_KINDS)}
    # Since 2025 a pid holds the sort index and, in its low five bits, the device.
    pid = pl.col("pid").cast(pl.Int64, strict=False)
    in_pid = pl.when(pid // 32 % 32 == pl.col("process_order")).then(pid % 32)
    in_label = pl.col("label").str.extract(r"^NPU (\d+)$").cast(pl.Int64, strict=False)
    on_device = kind.is_in(["device_stream", "communication", "derived"])
    lanes = describe_lanes(trace.events).with_columns(
        kind=pl.coalesce("kind", kind, kind_by_category()),
        device=pl.when(on_device).then(pl.coalesce(in_label, in_pid)),
        process_order=process.replace_strict(order, default=None, return_dtype=pl.Int64),
    )
    if lanes.select(
        (pl.col("pid").n_unique().over(process, "device") > 1).filter(on_device).any()
    ).item():
        # Merged ranks use one device number, or state none.
        in_order = pl.col("pid").rank("dense").over(process).cast(pl.Int64) - 1
        return lanes.with_columns(device=pl.when(on_device).then(in_order))
    return lanes


def _device_work(layout: Layout, flows: pl.DataFrame, track_filter: pl.Expr) -> pl.DataFrame:
    return with_launchers(layout.slices_of(track_filter).rename({"id": "slice"}), flows)


def _kernels(
    tasks: pl.DataFrame, table: pl.DataFrame | None, origin_ns: int, warn: Warn
) -> pl.DataFrame:
    task_type = pl.col("task_type")
    is_kernel = task_type.str.contains(_KERNEL_TASKS) | (
        (task_type == "Other") & ~pl.col("name").str.contains(_HOUSEKEEPING)
    )
    # Some versions call vector kernels AI_CORE too; a trace that never says otherwise may be one.
    is_vague = (task_type == "Other") | (
        (task_type == "AI_CORE") & ~(task_type == "AI_VECTOR_CORE").any()
    )
    tasks = tasks.select(
        *_WORK_COLUMNS, is_kernel=is_kernel, core=pl.when(~is_vague).then(task_type)
    )
    if table is None:
        return tasks.filter("is_kernel").drop("is_kernel")

    rows = (
        table.filter(~pl.col("is_collective"))
        .drop("is_collective", "dur_ns")
        .with_columns(pl.col("start_ns") - origin_ns)
        .sort("start_ns", maintain_order=True)
        .with_row_index("table_row")
    )
    kernels = tasks.join_asof(
        rows,
        on="start_ns",
        by="name",
        strategy="nearest",
        tolerance=FLOAT_ROUNDING_NS,
        suffix="_in_table",
        check_sortedness=False,
    )
    if strays := rows.height - kernels["table_row"].drop_nulls().n_unique():
        warn(
            f"{strays:,} of the kernel table's {rows.height:,} rows match no task in the trace by "
            "name and start time, so their shapes and metrics are not shown. "
            "Use both files of one export."
        )
    return (
        kernels.filter(pl.col("is_kernel") | pl.col("table_row").is_not_null())
        .with_columns(
            core=pl.coalesce("core_in_table", "core"),
            device=pl.coalesce("device", "device_in_table"),
        )
        .drop("is_kernel", "table_row", "core_in_table", "device_in_table")
    )
