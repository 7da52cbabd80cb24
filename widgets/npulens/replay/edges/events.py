"""Waits between streams that the profile records: Ascend's event tasks, and `cuda_sync` rows."""

from typing import Literal

import numpy as np
import polars as pl

from npulens.model.arguments import int_arg
from npulens.model.lookup import slices_on
from npulens.model.profile import Profile
from npulens.model.tables import as_ints, slice_ids
from npulens.replay.edges.pairing import ROUNDING_NS, pair_waits
from npulens.replay.launches import correlated
from npulens.replay.links import LONGEST_HANDOVER_NS
from npulens.replay.tasks import NO_TASK, Tasks
from npulens.replay.threads import Threads

# `lane` runs nothing more, from `target` on, until `source` has ended. Both are tasks.
STREAM_WAITS = pl.Schema(
    dict.fromkeys(("lane", "target", "source", "issued_ns"), pl.Int64) | {"is_recorded": pl.Boolean}
)
_RECORD = r"^(?:EVENT_RECORD|NOTIFY_RECORD|Notify[ _]Record)"
_WAIT = r"^(?:EVENT_WAIT|NOTIFY_WAIT|Notify[ _]Wait)"
# A wait task that has nothing to wait for is over in less than this.
_PASSING_NS = 3_000
# On a stream that carries collectives, records follow their ends and waits precede their starts.
_CARRIER_SIGNS: list[tuple[bool, str, Literal["backward", "forward"], int]] = [
    (True, "end_ns", "backward", ROUNDING_NS),
    (False, "start_ns", "forward", -ROUNDING_NS),
]


def cuda_syncs(profile: Profile, threads: Threads, tasks: Tasks) -> pl.DataFrame:
    """Each `cuda_sync` row's `call`, the `lane` it names, and the `source` of its event."""
    rows = slices_on(profile, pl.col("kind") == "device_stream").filter(category="cuda_sync")
    calls = threads.calls_named("Event|Synchronize") if rows.height else threads.calls.clear()
    calls = (
        correlated(profile, calls["slice"]).with_columns(calls["start_ns"]).unique("correlation")
    )
    streams = (
        tasks.rows.unique("track")
        .join(profile.tracks.select("tid", track="id"), on="track")
        .select("device", "lane", stream=pl.col("tid").str.extract(r"(\d+)$").cast(pl.Int64))
        .unique(["device", "stream"])
    )
    rows = (
        rows.select(
            "name",
            "device",
            stream=int_arg("stream"),
            on_stream=int_arg("wait_on_stream"),
            correlation=int_arg("correlation"),
            record=int_arg("wait_on_cuda_event_record_corr_id"),
            began_ns="start_ns",
        )
        .join(streams, on=["device", "stream"], how="left")
        .join(
            streams.rename({"stream": "on_stream", "lane": "on_lane"}),
            on=["device", "on_stream"],
            how="left",
        )
        .join(calls.rename({"slice": "call"}), on="correlation", how="left")
        .join(calls.select(record="correlation", recorded_ns="start_ns"), on="record", how="left")
        .with_columns(issued_ns=pl.coalesce("start_ns", "began_ns"))
    )
    # Correlation ids rise with time, so they also place a record whose call is missing.
    recorded_ns = pl.coalesce(
        "recorded_ns", _time_of_correlation(profile, tasks, rows), "issued_ns"
    )
    recorded = as_ints(rows.select(recorded_ns).to_series())
    on_lane = as_ints(rows["on_lane"].fill_null(0))
    source = np.where(
        rows["on_lane"].is_null(),
        NO_TASK,
        tasks.last(on_lane, tasks.issued, recorded, inclusive=False),
    )
    return rows.select("name", "call", "lane", "issued_ns", source=slice_ids(source))


def _time_of_correlation(profile: Profile, tasks: Tasks, rows: pl.DataFrame) -> pl.Series:
    """Just after the last launch whose correlation id is below each row's `record`."""
    is_needed = (rows["recorded_ns"].is_null() & (rows["record"] >= 0)).any()
    launched = tasks.launched if is_needed else tasks.launched.clear()
    known = correlated(profile, launched["slice"]).with_columns(launched["issued_ns"] + 1)
    known = known.drop_nulls().sort("correlation")
    before = as_ints(known["correlation"]).searchsorted(as_ints(rows["record"])) - 1
    return known["issued_ns"].gather(slice_ids(before))


def cuda_stream_waits(syncs: pl.DataFrame, tasks: Tasks) -> pl.DataFrame:
    waits = syncs.filter(name="Stream Wait Event").drop_nulls(["lane", "source"])
    target = tasks.first(as_ints(waits["lane"]), tasks.issued, as_ints(waits["issued_ns"]))
    return waits.with_columns(target=slice_ids(target), is_recorded=True).select(*STREAM_WAITS)


def ascend_stream_waits(profile: Profile, tasks: Tasks) -> pl.DataFrame:
    """Event tasks carry no event id, so records and waits are paired by time and order."""
    events = _events(profile, tasks)
    records, waits = events.filter("is_record"), events.filter(~pl.col("is_record"))
    source = tasks.last(
        as_ints(records["lane"]), tasks.start, as_ints(records["start_ns"]), inclusive=False
    )
    records = records.select("end_ns", source=source).filter(pl.col("source") != NO_TASK)
    target = tasks.first(as_ints(waits["lane"]), tasks.start, as_ints(waits["end_ns"]))
    waits = waits.select(
        "lane",
        "end_ns",
        target=slice_ids(target),
        issued_ns=pl.min_horizontal("end_ns", tasks.column("issued_ns", target)),
        blocked_from_ns=pl.when(pl.col("dur_ns") > _PASSING_NS).then("start_ns"),
    )
    paired = pair_waits(waits, records, tasks)
    # When a wait was issued is not known, only that it was after its record.
    issued = tasks.column("issued_ns", as_ints(paired["source"]))
    return paired.with_columns(issued_ns=issued, is_recorded=True).select(*STREAM_WAITS)


def _events(profile: Profile, tasks: Tasks) -> pl.DataFrame:
    """Records and waits on the host's clock, with the lane whose tasks they come between."""
    streams = profile.tracks.filter(kind="device_stream")["id"].implode()
    name, start = pl.col("name"), pl.col("start_ns")
    events = (
        profile.slices.filter(pl.col("track").is_in(streams))
        .filter(name.str.contains(f"{_RECORD}|{_WAIT}"))
        .select("track", "name", "start_ns", "dur_ns", is_record=name.str.contains(_RECORD))
    )
    events = events.with_columns(profile.tracks["device"].gather(events["track"]))
    shifts = tasks.rows.group_by("device").agg(pl.col("shift_ns").first())
    events = (
        events.join(shifts, on="device", how="left", nulls_equal=True)
        .with_columns(start + pl.col("shift_ns").fill_null(0))
        .with_columns(end_ns=start + pl.col("dur_ns"))
    )
    own = tasks.rows.group_by("track").agg(pl.col("lane").min())
    # A collective is drawn apart from the stream that carries it out, and a record follows it
    # there. That stream's Notify tasks are the collective's own waits for other ranks.
    carried = events.join(own, on="track", how="anti").filter(name.str.starts_with("EVENT"))
    collectives = tasks.rows.filter(cause="communication")
    votes = [
        carried.filter(is_record=is_record)
        .select("track", at=pl.col("end_ns") + rounding_ns)
        .sort("at")
        .join_asof(
            collectives.select("lane", at=edge).sort("at"),
            on="at",
            strategy=strategy,
            tolerance=LONGEST_HANDOVER_NS,
        )
        for is_record, edge, strategy, rounding_ns in _CARRIER_SIGNS
    ]
    carriers = pl.concat(votes).drop_nulls().group_by("track").agg(pl.col("lane").mode().min())
    return pl.concat([events.join(own, on="track"), carried.join(carriers, on="track")])
