"""The tables kernel_details.csv and step_trace_time.csv."""

import math
from typing import Any

import polars as pl

from .kernels import Kernel, Tensor
from .overlap import LANES, overlap_lanes
from .replay import Run, Task
from .roofline import CUBE_CORES, Cost, kernel_cost
from .trace_view import NO_ID, STREAM, core_type

_PIPES = {
    "aic": ("mac", "scalar", "mte1", "mte2", "fixpipe"),
    "aiv": ("vec", "scalar", "mte2", "mte3"),
}


def microsecond_cell(time_ns: pl.Expr) -> pl.Expr:
    """Exact microseconds with the trailing tab that Ascend's tables give to times."""
    return pl.format("{}.{}\t", time_ns // 1000, (time_ns % 1000).cast(pl.String).str.zfill(3))


def kernel_details(run: Run) -> pl.DataFrame:
    start, duration = pl.col("Start Time(us)"), pl.col("Duration(us)")
    wait = (start - (start + duration).cum_max().shift()).clip(lower_bound=0).fill_null(0)
    # The rows hold integer nanoseconds, which floats could not.
    return (
        pl.DataFrame([_task_row(task) for task in run.tasks], infer_schema_length=None)
        .sort(start)
        .with_columns(
            microsecond_cell(start).alias("Start Time(us)"),
            (duration / 1000).round(3),
            (wait / 1000).round(3).alias("Wait Time(us)"),
        )
    )


def step_trace_time(run: Run) -> pl.DataFrame:
    exposed = pl.col("Communication(Not Overlapped)")
    return pl.concat(_step_totals(run, step) for step in run.steps).select(
        pl.lit(0).alias("Device_id"),
        "Step",
        "Computing",
        exposed,
        (pl.col("Communication") - exposed).round(3).alias("Overlapped"),
        "Communication",
        "Free",
        (pl.col("Computing") + exposed + pl.col("Free")).round(3).alias("Stage"),
        pl.lit(0).alias("Bubble"),
        exposed.alias("Communication(Not Overlapped and Exclude Receive)"),
        "Preparing",
    )


def _step_totals(run: Run, step: int) -> pl.DataFrame:
    tasks = [task for task in run.tasks if task.step == step]
    length_ns = pl.col("end_ns") - pl.col("start_ns")
    totals_ns = {lane: length_ns.filter(pl.col("lane") == lane).sum() for lane in LANES}
    totals_ns["Preparing"] = pl.col("start_ns").min() - run.steps[step].start_ns
    return overlap_lanes(tasks).select(
        Step=step, **{name: (total / 1000).round(3) for name, total in totals_ns.items()}
    )


def _task_row(task: Task) -> dict[str, Any]:
    row: dict[str, Any] = {
        "Step Id": task.step,
        "Device_id": 0,
        "Model ID": NO_ID,
        "Task ID": None,
        "Stream ID": None,
        "Name": task.name,
        "Type": "hcom_allReduce_",
        "OP State": None,
        "Accelerator Core": "COMMUNICATION",
        "Start Time(us)": task.start_ns,
        "Duration(us)": task.end_ns - task.start_ns,
        "Wait Time(us)": None,
        "Block Num": 0,
    }
    if not isinstance(kernel := task.work, Kernel):
        return row
    cost = kernel_cost(kernel)
    occupancy = cost.core_ns * cost.blocks / (cost.duration_ns * CUBE_CORES)
    return row | {
        "Task ID": task.number,
        "Stream ID": STREAM,
        "Type": kernel.op_type,
        "OP State": "dynamic",
        "Accelerator Core": core_type(kernel),
        "Block Num": cost.blocks,
        "Mix Block Num": 0,
        "HF32 Eligible": "NO",
        **_tensor_cells("Input", kernel.inputs),
        **_tensor_cells("Output", [kernel.output]),
        "Context ID": None,
        **_pipe_cells("aic", "aicore_time(us)", cost if kernel.on_cube else None),
        **_pipe_cells("aiv", "aiv_time(us)", None if kernel.on_cube else cost),
        "cube_utilization(%)": round(100 * occupancy, 3) if kernel.on_cube else 0.0,
    }


def _tensor_cells(side: str, tensors: list[Tensor]) -> dict[str, str]:
    shapes = ";".join(",".join(map(str, tensor.shape)) for tensor in tensors)
    return {
        f"{side} Shapes": f'"{shapes}"',
        f"{side} Data Types": ";".join(tensor.dtype for tensor in tensors),
        f"{side} Formats": ";".join("ND" for _ in tensors),
    }


def _pipe_cells(core: str, time_column: str, cost: Cost | None) -> dict[str, float | None]:
    """One core type's PipeUtilization columns; real exports give zeros for an unused type."""
    cells: dict[str, float | None] = {
        time_column: cost.core_ns / 1000 if cost else 0.0,
        f"{core}_total_cycles": cost.total_cycles if cost else 0,
    }
    for pipe in _PIPES[core]:
        busy_ns = cost.pipe_ns[pipe] if cost else 0.0
        cells[f"{core}_{pipe}_time(us)"] = round(busy_ns / 1000, 3)
        # Rounded up, so that cycles times the ratio always cover the kernel's work.
        thousandths = math.ceil(1000 * busy_ns / cost.core_ns) if cost else 0
        cells[f"{core}_{pipe}_ratio"] = thousandths / 1000
    return {**cells, f"{core}_icache_miss_rate": None}
