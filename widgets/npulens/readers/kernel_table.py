"""`kernel_details.csv` and `op_summary_*.csv`: shapes and hardware metrics of each kernel."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from npulens.model.arguments import parse_shapes, split_items
from npulens.model.notes import Warn, counted
from npulens.readers.kernel_counters import without_impossible_counters
from npulens.readers.sheets import SheetFormat, read_sheet
from npulens.readers.times import lost_times, microseconds_to_ns, zero_is_unset

NO_ID = 4294967295
_TIME_NAMES = {"start_time_us": "start_ns", "duration_us": "dur_ns"}
_INTEGER = re.compile(r"^(?:device|step|(?:model|task|stream|context)_id)$|block_dim$|_cycles$")
_METRIC = re.compile(r"^ai[cv]|_(?:ratio|rate|percent)$")
# Names that get another meaning on the way to a profile. A column added by hand may have one.
_RESERVED = (
    *("slice", "launcher", "launch_call", "source", "target", "end_ns", "time_ns"),
    *("pid", "tid", "process", "thread", "kind", "category", "args", "call_stack"),
    *("table_row", "is_kernel", "is_collective", "process_order", "thread_order", "is_replayed"),
)
_FORMAT = SheetFormat(
    required={"name": "Name", "start_time_us": "Start Time(us)", "duration_us": "Duration(us)"},
    essential=("name", "start_time_us", "duration_us"),
    clocks=("start_time_us",),
    is_number=lambda name: bool(
        name.endswith("_us") or _INTEGER.search(name) or _METRIC.search(name)
    ),
    synonyms={
        "op_name": "name",
        "type": "op_type",
        "accelerator_core": "core",
        "task_type": "core",
        "task_start_time_us": "start_time_us",
        "task_duration_us": "duration_us",
        "task_wait_time_us": "wait_time_us",
        "device_id": "device",
        "step_id": "step",
        "block_num": "block_dim",
        "mix_block_num": "mix_block_dim",
        "input_data_types": "input_dtypes",
        "output_data_types": "output_dtypes",
    },
)
_COUNTS = SheetFormat(
    required={"count": "Count"},
    essential=("count",),
    clocks=(),
    is_number=lambda name: name == "count",
    synonyms={},
)


def read_kernel_count(path: Path, warn: Warn) -> int:
    """How many kernels ran, by `op_statistic.csv`."""
    return int(read_sheet(path, _COUNTS, warn)["count"].cast(pl.Float64).sum())


def read_kernel_table(parts: Sequence[Path], warn: Warn) -> pl.DataFrame:
    """One row per kernel or collective, with snake-case names and times in Unix nanoseconds."""
    cells = pl.concat([read_sheet(path, _FORMAT, warn) for path in parts], how="diagonal")
    absent = [name for name in ("core", "device", "stream_id", "step") if name not in cells.columns]
    cells = cells.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    columns = _typed_columns(cells.columns)
    if clashing := [name for name in cells.columns if name not in columns]:
        warn(
            f"{parts[0].name}: {counted(len(clashing), 'column')} with a name already in use left "
            f"out ({', '.join(clashing)}). Rename such a column to keep it."
        )
    table = cells.select(columns.values())
    is_timed = (pl.col("start_ns").is_not_null() & (pl.col("dur_ns") >= 0)).fill_null(False)
    if untimed := table.filter(~is_timed).height:
        warn(f"{parts[0].name}: {counted(untimed, 'row')} with an impossible time left out.")
    table = table.filter(is_timed)
    if zero_is_unset(table) and (lost := int((table["start_ns"] <= 0).sum())):
        warn(f"{parts[0].name}: {lost_times(lost, 'row')}")
        table = table.filter(pl.col("start_ns") > 0)
    table = without_impossible_counters(table, parts[0].name, warn)
    is_collective = pl.col("core").str.to_uppercase().is_in(["HCCL", "COMMUNICATION"])
    return table.with_columns(
        is_collective=is_collective.fill_null(pl.col("name").str.starts_with("hcom_"))
    )


def _typed_columns(names: list[str]) -> dict[str, pl.Expr]:
    """Of two columns that would get one name, that spelled as the profiler does is kept."""
    owners: dict[str, str | None] = dict.fromkeys(_RESERVED)
    for name in sorted(names, key=lambda name: not name.endswith(("_time_us", "duration_us"))):
        owners.setdefault(typed_column(name).meta.output_name(), name)
    return {name: typed_column(name) for name in names if name in owners.values()}


def typed_column(name: str) -> pl.Expr:
    """A column of the table, converted from the profiler's spelling."""
    column = pl.col(name)
    if name.endswith("_us"):
        in_ns = _TIME_NAMES.get(name, re.sub(r"(?:_time)?_us$", "_ns", name))
        return microseconds_to_ns(column).alias(in_ns)
    if name.endswith("_shapes"):
        return parse_shapes(column)
    if name.endswith(("_dtypes", "_formats")):
        return split_items(column.str.replace_all(r"\b(?:DT|FORMAT)_", ""))
    if _INTEGER.search(name):
        number = column.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
        # Level0 writes a block count of 0 for every kernel.
        return pl.when(number != (0 if name == "block_dim" else NO_ID)).then(number)
    if _METRIC.search(name):
        return column.cast(pl.Float64, strict=False)
    return column
