"""A trace's counter events, as samples."""

import polars as pl

from npulens.model.arguments import decode_text, int_arg
from npulens.model.notes import Warn, counted
from npulens.model.tables import COUNTERS
from npulens.readers.event_frames import EventFrames
from npulens.readers.trace_lanes import with_process

_NUMBER_MEMBER = r'("(?:[^"\\]|\\.)*")\s*:\s*"?(-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)"?\s*[,}]'
_NESTED_OBJECT = r'"\s*:\s*\{'
# Ascend writes the index of an accelerator beside the value, as if it were a second series.
_INSTANCE_KEY = "acc_id"


def read_counters(events: EventFrames, warn: Warn) -> pl.DataFrame:
    """One row per sample: process, name, series, time_ns, value."""
    instance = pl.coalesce(pl.col("id").replace("", None), int_arg(_INSTANCE_KEY).cast(pl.String))
    args = pl.col("args")
    distinct = with_process(events.counters, events).with_columns(
        pl.concat_str("name", instance, separator=" ", ignore_nulls=True),
        member=args.str.extract_all(_NUMBER_MEMBER),
    )
    is_usable = (pl.col("member").list.len() > 0) & ~args.str.contains(_NESTED_OBJECT)
    if unusable := int(distinct.filter(~is_usable)["times_ns"].list.len().sum()):
        warn(f'{counted(unusable, "counter event")} whose "args" are not plain numbers left out.')
    readings = (
        distinct.filter(is_usable)
        .explode("member", empty_as_null=False)
        .with_columns(member=pl.col("member").str.extract_groups(_NUMBER_MEMBER))
        .select(
            "process",
            "name",
            series=decode_text(pl.col("member").struct.field("1")),
            time_ns="times_ns",
            value=pl.col("member").struct.field("2").cast(pl.Float64),
        )
        .filter(pl.col("series") != _INSTANCE_KEY)
        .sort("process", "name", "series", "value")
    )
    samples = (
        readings.select("time_ns")
        .with_row_index("reading")
        .explode("time_ns", empty_as_null=False)
        .sort("time_ns", maintain_order=True)
    )
    return (
        readings.drop("time_ns")[samples["reading"]]
        .with_columns(samples["time_ns"])
        .select(*COUNTERS)
    )
