"""The `[memory]` instants of `torch.profiler`, as counters and allocations."""

from dataclasses import replace

import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.layout import Layout
from npulens.model.lookup import layout_of
from npulens.model.profile import Profile
from npulens.model.tables import ALLOCATIONS, as_ints, conform, slice_ids
from npulens.readers.memory import with_memory_counters

MEMORY_EVENT = "[memory]"
# Values of c10::DeviceType. torch_npu takes the one kept for private use.
_DEVICE_TYPES = {0: "CPU", 1: "GPU", 6: "GPU", 12: "XPU", 13: "MPS", 20: "NPU"}


def with_kineto_memory(profile: Profile, instants: pl.DataFrame) -> Profile:
    """`instants` has pid, tid, name, args, and time_ns on the trace's own clock."""
    layout = layout_of(profile)
    kind = int_arg("Device Type").replace_strict(_DEVICE_TYPES, default="Device")
    index = int_arg("Device Id").clip(-1).replace(-1, None)
    events = (
        instants.lazy()
        .filter(pl.col("name") == MEMORY_EVENT)
        .select(
            "pid",
            "tid",
            pl.col("time_ns") - layout.origin_ns,
            device=pl.concat_str(kind, index, separator=":", ignore_nulls=True),
            address=int_arg("Addr"),
            bytes=int_arg("Bytes"),
            allocated=int_arg("Total Allocated"),
            reserved=int_arg("Total Reserved"),
            order=int_arg("Ev Idx"),
        )
        .sort("time_ns", "order", "bytes", "address")
        .collect()
    )
    if events.is_empty():
        return profile
    # The CPU allocator keeps no reserve, and writes 0.
    reserved = pl.when(pl.col("reserved").max().over("device") > 0).then("reserved")
    totals = events.select("device", "time_ns", "allocated", reserved)
    return replace(
        profile,
        counters=with_memory_counters(profile.counters, totals),
        allocations=conform(_allocations(layout, events), ALLOCATIONS),
    )


def _allocations(layout: Layout, events: pl.DataFrame) -> pl.DataFrame:
    """A block is held until the next event at its address, which frees it."""
    size, time_ns = pl.col("bytes"), pl.col("time_ns")
    block = pl.struct("device", "address")
    is_freed = (block == block.shift(-1)) & (size.shift(-1) < 0) & pl.col("address").is_not_null()
    ops_tracks = layout.tracks.filter(kind="host_ops").select("pid", "tid", track="id")
    made = (
        events.with_row_index("turn")
        .sort("device", "address", "turn")
        .with_columns(end_ns=pl.when(is_freed).then(time_ns.shift(-1)))
        .filter(size > 0)
        .join(ops_tracks, on=["pid", "tid"], how="left")
        .sort("turn")
    )
    start_ns = as_ints(made["time_ns"])
    op = slice_ids(layout.index.enclosing(as_ints(made["track"]), start_ns, start_ns))
    return made.select(
        "bytes",
        "end_ns",
        "device",
        start_ns=time_ns,
        slice=op,
        name=layout.slices["name"].gather(op),
    )
