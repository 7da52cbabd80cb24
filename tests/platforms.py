"""An invented chip file, and kernel tables small enough to work out by hand."""

import csv
import io
from pathlib import Path

from tests.traces import load_text

TOY_CHIP = Path(__file__).parent / "chips/toy.ini"


def kernel(op_type="Add", dur_us=10, core="AI_CORE", **columns):
    """A row of kernel_details.csv. `columns` are its other headers, in snake case."""
    row = {"Name": op_type, "Type": op_type, "Accelerator Core": core, "Duration(us)": dur_us}
    return row | columns


def kernel_table(*kernels):
    """The text of a table whose kernels start a millisecond apart."""
    rows = [row | {"Start Time(us)": 1000 * index} for index, row in enumerate(kernels)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)), "N/A")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def load_kernels(*kernels):
    return load_text(kernel_table(*kernels), "kernel_details.csv")


def cube_kernel(cores, mhz, *, blocks=None):
    """A kernel of 100 µs, whose blocks each compute for 40 µs."""
    blocks = blocks or cores
    waves = -(-blocks // cores)
    return kernel(
        "MatMul",
        100,
        block_dim=blocks,
        aicore_time_us=40 * waves,
        aic_total_cycles=40 * mhz * blocks,
        cube_utilization_percent=40 * blocks / cores,
    )
