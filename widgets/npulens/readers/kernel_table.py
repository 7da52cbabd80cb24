"""`kernel_details.csv` and `op_summary_*.csv`: shapes and hardware metrics of each kernel."""

import re
from pathlib import Path

import polars as pl

from npulens.errors import InputError
from npulens.model.arguments import parse_shapes, split_items
from npulens.readers.times import microseconds_to_ns

# Headers of both files, in snake case, that mean the same thing.
_SYNONYMS = {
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
}
_REQUIRED = {"name": "Name", "start_time_us": "Start Time(us)", "duration_us": "Duration(us)"}
_TIME_NAMES = {"start_time_us": "start_ns", "duration_us": "dur_ns"}
_NO_ID = 4294967295


def read_kernel_table(path: Path) -> pl.DataFrame:
    """One row per kernel or collective, with snake-case names and times in Unix nanoseconds."""
    try:
        text = pl.read_csv(path.read_bytes(), infer_schema=False, encoding="utf8-lossy")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{path.name} is not a readable table: {str(error).splitlines()[0]}."
        ) from None
    names = {_column_name(header): header for header in text.columns}
    if missing := [header for name, header in _REQUIRED.items() if name not in names]:
        raise InputError(f"{path.name} has no column {missing[0]!r}.")
    cells = text.select(
        pl.col(header).str.strip_chars().replace(["N/A", "NULL", ""], None).alias(name)
        for name, header in names.items()
    )
    absent = {"core": pl.String, "device": pl.Int64}
    return (
        cells.select(_typed(name) for name in cells.columns)
        .with_columns(pl.lit(None, kind).alias(n) for n, kind in absent.items() if n not in names)
        .with_columns(
            is_collective=pl.col("core").is_in(["HCCL", "COMMUNICATION"]).fill_null(False)
        )
    )


def _column_name(header: str) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", header.lower().replace("%", "percent")).strip("_")
    return _SYNONYMS.get(name, name)


def _typed(name: str) -> pl.Expr:
    column = pl.col(name)
    if name.endswith("_us"):
        in_ns = _TIME_NAMES.get(name, re.sub(r"(?:_time)?_us$", "_ns", name))
        return microseconds_to_ns(column).alias(in_ns)
    if name.endswith("_shapes"):
        return parse_shapes(column)
    if name.endswith(("_dtypes", "_formats")):
        return split_items(column.str.replace_all(r"\b(?:DT|FORMAT)_", ""))
    if name.endswith(("_id", "_dim", "_cycles")) or name in ("device", "step"):
        number = column.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False)
        # Level0 writes a block count of 0 for every kernel.
        return pl.when(number != (0 if name == "block_dim" else _NO_ID)).then(number)
    if name.startswith(("aic", "aiv")) or name.endswith(("_ratio", "_rate", "_percent")):
        return column.cast(pl.Float64, strict=False)
    return column
