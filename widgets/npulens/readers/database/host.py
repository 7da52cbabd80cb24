"""What ran on the host: framework ops, CANN calls and the user's markers."""

import polars as pl

from npulens.readers.ascend_lanes import on_host
from npulens.readers.database.sqlite import Database, Kind
from npulens.readers.kineto import kind_by_category

TIMED: dict[str, tuple[str, Kind]] = {"start_ns": ("startNs", "int"), "end_ns": ("endNs", "int")}
_ON_THREAD: dict[str, tuple[str, Kind]] = TIMED | {
    "global_tid": ("globalTid", "int"),
    "connection": ("connectionId", "int"),
}
_QUEUE, _PYTHON_FUNCTION, _MARKER = 50002, 50003, 50004
# The prefixes that a trace gives to each level of the CANN API.
_CALL_LEVELS = {5000: "Runtime", 5500: "Hccl", 10000: "Node", 15000: "Model", 20000: "AscendCL"}
_ITEM_SEPARATOR = ";\r\n"


def json_args(members: dict[str, pl.Expr]) -> pl.Expr:
    """A JSON object of those members that are not null."""
    parts = (
        pl.when(value.is_not_null()).then(
            pl.struct(value.alias(key)).struct.json_encode().str.slice(1).str.head(-1)
        )
        for key, value in members.items()
    )
    return "{" + pl.concat_str(parts, separator=",", ignore_nulls=True) + "}"


def read_ops(database: Database) -> pl.DataFrame:
    """Framework slices. Their `connection` is a key of CONNECTION_IDS, not a connection itself."""
    ops = database.read(
        "PYTORCH_API",
        **_ON_THREAD,
        name=("name", "string_id"),
        type=("type", "int"),
        sequence_number=("sequenceNumber", "int"),
        forward_thread=("fwdThreadId", "int"),
        shapes=("inputShapes", "string_id"),
        dtypes=("inputDtypes", "string_id"),
        callchain=("callchainId", "int"),
    )
    # Some versions write each of the two into the other's column. Only types have letters.
    letters = ops.select(pl.col("shapes", "dtypes").str.contains("[A-Za-z]").sum()).row(0)
    if letters[0] > letters[1]:
        ops = ops.rename({"shapes": "dtypes", "dtypes": "shapes"})
    kind = pl.col("type")
    category = (
        pl.when(kind == _QUEUE)
        .then(pl.col("name").str.extract("^(Enqueue|Dequeue)").str.to_lowercase())
        .when(kind == _PYTHON_FUNCTION)
        .then(pl.lit("python_function"))
        .when(kind == _MARKER)
        .then(pl.lit("mstx"))
        .otherwise(pl.lit("cpu_op"))
    )
    args = {
        "Sequence number": pl.col("sequence_number"),
        "Fwd thread id": pl.col("forward_thread"),
        "Input Dims": pl.col("shapes"),
        "Input type": pl.col("dtypes"),
    }
    return (
        ops.join(_call_stacks(database), on="callchain", how="left", maintain_order="left")
        .with_columns(category=category, args=json_args(args))
        .with_columns(**on_host("Python", kind_by_category(), pl.col("global_tid")))
    )


def _call_stacks(database: Database) -> pl.DataFrame:
    frames = database.read(
        "PYTORCH_CALLCHAINS",
        callchain=("id", "int"),
        frame=("stack", "int"),
        depth=("stackDepth", "int"),
    )
    # Every op has a chain of its own, but few differ, so each text is built once.
    chains = frames.sort("depth").group_by("callchain").agg("frame")
    distinct = chains.group_by("frame").agg("callchain")
    texts = (
        distinct.select("frame")
        .with_row_index("stack")
        .explode("frame", empty_as_null=True)
        .with_columns(database.text_of(pl.col("frame")))
        .group_by("stack", maintain_order=True)
        .agg(call_stack=pl.col("frame").str.join(_ITEM_SEPARATOR))
    )
    return distinct.select("callchain", call_stack=texts["call_stack"].replace("", None)).explode(
        "callchain", empty_as_null=True
    )


def read_calls(database: Database) -> pl.DataFrame:
    calls = database.read(
        "CANN_API", **_ON_THREAD, name=("name", "string_id"), type=("type", "int")
    )
    prefix = pl.col("type").replace_strict(_CALL_LEVELS, default=None, return_dtype=pl.String)
    level = database.enum_name("ENUM_API_TYPE", pl.col("type"))
    return calls.with_columns(
        name=pl.concat_str(prefix, "name", separator="@", ignore_nulls=True),
        args=json_args({"level": level, "connection_id": pl.col("connection")}),
        **on_host("CANN", pl.lit("runtime"), pl.col("global_tid")),
    )


def read_markers(database: Database) -> pl.DataFrame:
    """`mstx` ranges and marks. A mark has no duration."""
    markers = database.read(
        "MSTX_EVENTS",
        **_ON_THREAD,
        name=("message", "string_id"),
        type=("eventType", "int"),
        domain=("domainId", "string_id"),
    )
    args = {
        "event_type": database.enum_name("ENUM_MSTX_EVENT_TYPE", pl.col("type")),
        "domain": pl.col("domain"),
    }
    return markers.with_columns(
        end_ns=pl.max_horizontal("start_ns", "end_ns"),
        category=pl.lit("mstx"),
        args=json_args(args),
        **on_host("Markers", pl.lit("other"), pl.col("global_tid")),
    )


def read_collections(database: Database) -> pl.DataFrame:
    """Python's garbage collections, which `gc_detect_threshold` turns on."""
    return database.read("GC_RECORD", **_ON_THREAD).with_columns(
        name=pl.lit("GC"),
        category=pl.lit("GC"),
        **on_host("Python GC", pl.lit("other"), pl.col("global_tid")),
    )
