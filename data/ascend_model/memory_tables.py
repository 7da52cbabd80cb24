"""The tables memory_record.csv and operator_memory.csv."""

import polars as pl

from .device_tables import microsecond_cell
from .replay import Run

_BLOCK_BYTES = 512
_SEGMENT_BYTES = 20 * 2**20
_TOTALS = ("Total Allocated(MB)", "Total Reserved(MB)", "Total Active(MB)")
_DEVICE = (pl.lit(1).alias("Stream Ptr"), pl.lit("NPU:0").alias("Device Type"))


def device_memory(run: Run, resident_bytes: int) -> pl.DataFrame:
    """One row per allocation or release on the device, with the running totals."""
    change = pl.col("change_bytes")
    # Tiny blocks are scalars, nearly all of them Python numbers that stay on the host.
    on_device = pl.col("op_name").str.starts_with("aten::") & (change >= 16)
    allocated = resident_bytes + change.cum_sum()
    reserved = (allocated.cum_max() / _SEGMENT_BYTES).ceil() * _SEGMENT_BYTES
    totals = zip(_TOTALS, (allocated, reserved, allocated), strict=True)
    return (
        pl.DataFrame(
            [(m.time_ns, m.op_name, m.event.address, m.event.change_bytes) for m in run.memory],
            schema=["time_ns", "op_name", "address", "change_bytes"],
            orient="row",
        )
        .with_columns(reuse=(change > 0).cum_sum().over("address"))
        .filter(on_device.first().over("address", "reuse"))
        .with_columns(change.sign() * (change.abs() / _BLOCK_BYTES).ceil() * _BLOCK_BYTES)
        .with_columns((total / 2**20).alias(name) for name, total in totals)
    )


def memory_record(memory: pl.DataFrame) -> pl.DataFrame:
    time = microsecond_cell(pl.col("time_ns")).alias("Timestamp(us)")
    return pl.concat(
        memory.select(pl.lit(component).alias("Component"), time, *_TOTALS, *_DEVICE)
        for component in ("PTA", "PTA+GE")
    ).sort("Timestamp(us)", "Component")


def operator_memory(memory: pl.DataFrame) -> pl.DataFrame:
    change = pl.col("change_bytes")
    blocks = memory.filter(change > 0).join(
        memory.filter(change < 0), on=["address", "reuse"], how="left", suffix="_released"
    )
    allocated, released = pl.col("time_ns"), pl.col("time_ns_released")
    return blocks.sort(allocated).select(
        pl.col("op_name").alias("Name"),
        (change / 1024).alias("Size(KB)"),
        microsecond_cell(allocated).alias("Allocation Time(us)"),
        microsecond_cell(released).alias("Release Time(us)"),
        microsecond_cell(released).alias("Active Release Time(us)"),
        microsecond_cell(released - allocated).alias("Duration(us)"),
        microsecond_cell(released - allocated).alias("Active Duration(us)"),
        *(pl.col(total).alias(f"Allocation {total}") for total in _TOTALS),
        *(pl.col(f"{total}_released").alias(f"Release {total}") for total in _TOTALS),
        *_DEVICE,
    )
