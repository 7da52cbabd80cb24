"""What ran on the device: tasks, the kernels among them, and collectives."""

import re
from collections import defaultdict

import polars as pl

from npulens.model.tables import KERNELS, conform
from npulens.readers.ascend_lanes import in_group, on_stream
from npulens.readers.communication import collective_type
from npulens.readers.database.host import TIMED, json_args
from npulens.readers.database.sqlite import Database, Kind
from npulens.readers.kernel_table import NO_ID, typed_column

_TASK_IDS = ("model_id", "task_id", "stream_id", "context_id")
# The columns of the kernel table, as this format spells them.
_KERNEL_FACTS: dict[str, tuple[str, Kind]] = {
    "op_type": ("opType", "string_id"),
    "core": ("taskType", "string_id"),
    # Beside `blockNum`, `blockDim` is the text of a SIMT kernel's block shape.
    "block_dim": ("blockNum|blockDim", "int"),
    "mix_block_dim": ("mixBlockNum|mixBlockDim", "int"),
    "op_state": ("opState", "string_id"),
    "hf32_eligible": ("hf32Eligible", "string_id"),
    "input_shapes": ("inputShapes", "string_id"),
    "input_dtypes": ("inputDataTypes", "string_id"),
    "input_formats": ("inputFormats", "string_id"),
    "output_shapes": ("outputShapes", "string_id"),
    "output_dtypes": ("outputDataTypes", "string_id"),
    "output_formats": ("outputFormats", "string_id"),
}
_TRANSFER_ARGS: dict[str, tuple[str, Kind]] = {
    "task type": ("taskType", "string_id"),
    "plane": ("planeId", "int"),
    "src rank": ("srcRank", "int"),
    "dst rank": ("dstRank", "int"),
    "size(Byte)": ("size", "int"),
    "link type": ("linkType", "int"),
}
# Chips with unified cores use no prefix.
_CORE_TIMES = {"aic_total_time": "aicore_ns", "aiv_total_time": "aiv_ns", "total_time": "aicore_ns"}
_BANDWIDTH = re.compile(r"_bw(?:_[a-z]+)?$")
# The exporter multiplies its own GB/s by this.
_BYTES_PER_GB = 2**30
_TASK: tuple[str, Kind] = ("globalTaskId", "int")


def read_tasks(database: Database, markers: pl.DataFrame) -> pl.DataFrame:
    """Every task, with `is_kernel` and, for kernels, the kernel table's columns."""
    tasks = database.read(
        "TASK",
        **TIMED,
        task=_TASK,
        device=("deviceId", "int"),
        connection=("connectionId", "int"),
        task_type=("taskType", "string_id"),
        **{name: (name, "int") for name in _TASK_IDS},
    ).with_columns(pl.col("connection", *_TASK_IDS).replace(NO_ID, None))
    kernels = database.read(
        "COMPUTE_TASK_INFO", task=_TASK, name=("name", "string_id"), **_KERNEL_FACTS
    ).with_columns(*map(typed_column, _KERNEL_FACTS), is_kernel=True)
    # Tasks on the AI CPU that drive a collective.
    schedulers = database.read(
        "COMMUNICATION_SCHEDULE_TASK_INFO", task=_TASK, scheduler=("name", "string_id")
    )
    for facts in (kernels, schedulers, _transfers(database)):
        facts = facts.unique("task", keep="first")
        tasks = tasks.join(facts, on="task", how="left", maintain_order="left")
    # A marker that was given a stream leaves a task there too.
    messages = markers.select("connection", message="name").unique("connection", keep="first")
    args = {
        "Task Type": pl.coalesce("core", "task_type"),
        "Physic Stream Id": pl.col("stream_id"),
        "Task Id": pl.col("task_id"),
        "Model Id": pl.col("model_id"),
        "connection_id": pl.col("connection"),
    } | {name: pl.col(name) for name in _TRANSFER_ARGS}
    return tasks.join(messages, on="connection", how="left", maintain_order="left").with_columns(
        pl.col("is_kernel").fill_null(False),
        name=pl.coalesce("name", "scheduler", "message", "task_type"),
        args=json_args(args),
        **on_stream(pl.col("stream_id")),
    )


def _transfers(database: Database) -> pl.DataFrame:
    """What a trace shows on a collective's planes, as arguments of the tasks that did it."""
    return database.read("COMMUNICATION_TASK_INFO", task=_TASK, **_TRANSFER_ARGS).with_columns(
        pl.col("src rank", "dst rank").replace(NO_ID, None),
        database.enum_name("ENUM_HCCL_LINK_TYPE", pl.col("link type")),
    )


def read_collectives(database: Database, tasks: pl.DataFrame) -> pl.DataFrame:
    collectives = database.read(
        "COMMUNICATION_OP",
        **TIMED,
        name=("opName", "string_id"),
        connection=("connectionId", "int"),
        device=("deviceId", "int"),
        group=("groupName", "string_id"),
        dtype=("dataType", "int"),
        algorithm=("algType", "string_id"),
        elements=("count", "int"),
    )
    # Older versions name the device only on the collective's tasks.
    devices = tasks.group_by("connection").agg(of_tasks=pl.col("device").min())
    args = {
        "connection_id": pl.col("connection"),
        "data_type": pl.col("dtype"),
        "alg_type": pl.col("algorithm"),
        "count": pl.col("elements"),
    }
    return (
        collectives.join(devices, on="connection", how="left", maintain_order="left")
        .with_columns(
            database.enum_name("ENUM_HCCL_DATA_TYPE", pl.col("dtype")),
            device=pl.coalesce(
                "device", "of_tasks", pl.lit(_only_value(tasks["device"]), pl.Int64)
            ),
            op_type=collective_type(),
        )
        .with_columns(args=json_args(args), **in_group(pl.col("group")))
    )


def kernel_table(database: Database, tasks: pl.DataFrame) -> pl.DataFrame:
    """The kernels among tasks that have their slices and launchers, with their pipe metrics."""
    kernels = conform(tasks.filter("is_kernel"), KERNELS).select(
        "task", *dict.fromkeys([*KERNELS, *_KERNEL_FACTS]), *_TASK_IDS
    )
    samples = database.read(
        "TASK_PMU_INFO", task=_TASK, metric=("name", "string_id"), value=("value", "float")
    ).drop_nulls()
    if samples.height:
        metrics = samples.pivot("metric", index="task", aggregate_function="first")
        spellings = defaultdict(list)
        for metric in map(_typed_metric, metrics.columns[1:]):
            spellings[metric.meta.output_name()].append(metric)
        metrics = metrics.select("task", *map(pl.coalesce, spellings.values()))
        kernels = kernels.join(metrics, on="task", how="left")
    return kernels.drop("task").sort("start_ns", "slice")


def _typed_metric(name: str) -> pl.Expr:
    if name.endswith(("_time", "_cycles")):
        whole = pl.col(name).round().cast(pl.Int64, strict=False)
        return whole.alias(_CORE_TIMES.get(name, name.replace("_time", "_ns")))
    if _BANDWIDTH.search(name):
        return (pl.col(name) / _BYTES_PER_GB).alias(f"{name}_gb_s")
    return pl.col(name).alias(name.replace("(GB/s)", "_gb_s"))


def _only_value(column: pl.Series) -> object:
    values = column.drop_nulls().unique()
    return values.item() if len(values) == 1 else None
