"""A kernel table with no trace beside it, as a timeline of the device alone."""

import polars as pl

from npulens.errors import InputError
from npulens.model.profile import Capture, Profile
from npulens.model.tables import COLLECTIVES, KERNELS, conform
from npulens.readers.ascend_lanes import in_group, lay_out_parts, on_stream
from npulens.readers.communication import collective_type
from npulens.readers.communication_table import classify

# HCCL numbers its operations, and not the tasks that run them.
_NUMBERED = r"^hcom_.*\d$"


def device_only_profile(table: pl.DataFrame, capture: Capture) -> Profile:
    """One slice for each row of a kernel table, on a track for each device and stream."""
    if table.is_empty():
        raise InputError(f"{capture.name} lists no kernels. Was the NPU activity profiled?")
    if "op_type" not in table:
        table = table.with_columns(op_type=pl.lit(None, pl.String))
    is_collective = pl.col("is_collective")
    # Where collectives have no stream, a row that has one is the task that runs a collective.
    has_stream = pl.col("stream_id").is_not_null()
    helpers = classify(table.filter(is_collective)["name"], ()).filter(counts_as="helper")["text"]
    is_helper = pl.col("name").is_in(helpers.implode()) & ~pl.col("name").str.contains(_NUMBERED)
    is_task = (has_stream & (is_collective & ~has_stream).any()) | is_helper
    stream = on_stream(pl.col("stream_id"))
    layout, (kernels, *communication) = lay_out_parts(
        table.filter(~is_collective).with_columns(**stream),
        table.filter(is_collective & is_task).with_columns(**stream),
        table.filter(is_collective & ~is_task).with_columns(**in_group(pl.lit(None, pl.String))),
    )
    kernels = kernels.select("slice", *table.drop("is_collective").columns)
    collectives = pl.concat(communication, how="diagonal").select(
        "slice",
        "name",
        "start_ns",
        "dur_ns",
        "device",
        "step",
        op_type=pl.coalesce(collective_type("name"), collective_type("op_type")),
    )
    return Profile(
        capture=capture,
        kernels=conform(kernels, KERNELS).sort("start_ns", "slice"),
        collectives=conform(collectives, COLLECTIVES).sort("start_ns", "slice"),
        origin_ns=layout.origin_ns,
        _layout=layout,
    )
