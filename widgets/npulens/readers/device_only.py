"""A kernel table with no trace beside it, as a timeline of the device alone."""

import polars as pl

from npulens.errors import InputError
from npulens.model.profile import Capture, Profile
from npulens.model.tables import COLLECTIVES, KERNELS, conform
from npulens.readers.ascend_lanes import in_group, lay_out_parts, on_stream
from npulens.readers.communication import collective_type


def device_only_profile(table: pl.DataFrame, capture: Capture) -> Profile:
    """One slice for each row of a kernel table, on a track for each device and stream."""
    if table.is_empty():
        raise InputError(f"{capture.name} lists no kernels. Was the NPU activity profiled?")
    is_collective = pl.col("is_collective")
    layout, (kernels, collectives) = lay_out_parts(
        table.filter(~is_collective).with_columns(**on_stream(pl.col("stream_id"))),
        table.filter(is_collective).with_columns(**in_group(pl.lit(None, pl.String))),
    )
    kernels = kernels.select("slice", *table.drop("is_collective").columns)
    collectives = collectives.select(
        "slice", "name", "start_ns", "dur_ns", "device", "step", op_type=collective_type()
    )
    return Profile(
        capture=capture,
        kernels=conform(kernels, KERNELS).sort("start_ns", "slice"),
        collectives=conform(collectives, COLLECTIVES).sort("start_ns", "slice"),
        origin_ns=layout.origin_ns,
        _layout=layout,
    )
