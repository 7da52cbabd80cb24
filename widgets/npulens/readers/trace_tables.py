"""Tables that every Chrome-format trace gives, whichever profiler wrote it."""

import polars as pl

from npulens.model.layout import lay_out
from npulens.model.notes import Warn
from npulens.model.profile import Capture, Profile
from npulens.model.tables import INSTANTS
from npulens.readers.event_frames import EventFrames
from npulens.readers.kineto_memory import MEMORY_EVENT
from npulens.readers.trace_counters import read_counters
from npulens.readers.trace_flows import bind_flows


def common_profile(
    events: EventFrames, lanes: pl.DataFrame, capture: Capture, warn: Warn
) -> Profile:
    """All but the kernels and collectives, which each profiler marks in its own way.

    This uses up the spans and flow points, so that their memory serves the later tables.
    """
    layout, _ = lay_out(events.spans, lanes)
    _empty(events.spans)
    flows = bind_flows(events.flow_points, layout, warn)
    _empty(events.flow_points)
    return Profile(
        capture=capture,
        origin_ns=layout.origin_ns,
        _layout=layout,
        flows=flows,
        counters=read_counters(events, warn).with_columns(pl.col("time_ns") - layout.origin_ns),
        instants=_instants(events, layout.origin_ns),
    )


def _empty(frame: pl.DataFrame) -> None:
    for name in frame.columns:
        frame.drop_in_place(name)


def _instants(events: EventFrames, origin_ns: int) -> pl.DataFrame:
    instants = events.instants.filter(pl.col("name") != MEMORY_EVENT)
    return (
        instants.with_columns(pl.col("time_ns") - origin_ns)
        .select(pl.col(name).cast(dtype) for name, dtype in INSTANTS.items())
        .sort("time_ns", "name", "pid", "tid", "args")
    )


def with_launchers(work: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """Add to Ascend's device work, by its `slice`, the op and the call whose flows end on it."""
    for category, name in (("async_npu", "launcher"), ("HostToDevice", "launch_call")):
        sources = (
            flows.filter(category=category)
            .group_by(slice="target")
            .agg(pl.col("source").min().alias(name))
        )
        work = work.join(sources, on="slice", how="left")
    return work.sort("start_ns", "slice")
