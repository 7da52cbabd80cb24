"""From a reader's flat list of spans to numbered tracks and nested slices."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import polars as pl

from npulens.model.placing import place
from npulens.model.slice_index import SliceIndex
from npulens.model.tables import FLAT_KINDS, Ints, TrackKind, as_text, slice_ids

_KIND_ORDER = pl.Enum(get_args(TrackKind))
_TRACK_KEY = ["pid", "tid", "kind"]


@dataclass(frozen=True)
class Layout:
    tracks: pl.DataFrame
    slices: pl.DataFrame
    # One row per slice: `args` (JSON text) and `call_stack`.
    recorded: pl.DataFrame
    origin_ns: int

    @cached_property
    def index(self) -> SliceIndex:
        return SliceIndex(self.slices, self.tracks)

    def slices_of(self, track_filter: pl.Expr) -> pl.DataFrame:
        """The slices of some tracks, with their `args` and their track's `device`."""
        wanted = self.tracks.filter(track_filter)["id"].implode()
        return (
            self.slices.with_columns(self.recorded["args"])
            .filter(pl.col("track").is_in(wanted))
            .with_columns(device=pl.lit(self.tracks["device"]).gather(pl.col("track")))
        )


def lay_out(spans: pl.DataFrame, lanes: pl.DataFrame) -> tuple[Layout, Ints]:
    """Number the tracks and nest the slices. Also gives the row of `spans` that each slice is.

    `spans`: pid, tid, category, name, start_ns, dur_ns, args and call_stack, with any text but
    `args` perhaps categorical. An optional `sequence` puts a caller before a callee with the very
    same times; where it is null, the number that the profiler gave the call does.
    `lanes`, one row for each pid, tid and category: process, thread, kind, device, and the sort
    keys process_order and thread_order.
    """
    tracks = _numbered_tracks(lanes)
    origin_ns: int = spans.select(pl.col("start_ns").min()).item()
    nests = ~tracks["kind"].is_in(FLAT_KINDS).to_numpy()
    placed = place(spans, _track_of_each(spans, lanes, tracks), nests, origin_ns)
    rows = pl.Series(placed.row)

    def text(name: str) -> pl.Series:
        return as_text(spans[name].gather(rows))

    slices = pl.DataFrame(
        {
            "id": pl.int_range(len(rows), eager=True),
            "track": placed.track,
            "depth": placed.depth,
            "parent": slice_ids(placed.parent),
            "name": text("name"),
            "category": text("category"),
            "start_ns": placed.start_ns,
            "dur_ns": placed.dur_ns,
            "self_ns": placed.self_ns,
        }
    )
    recorded = pl.DataFrame([text("args"), text("call_stack")])
    return Layout(tracks, slices, recorded, origin_ns), placed.row


def _numbered_tracks(lanes: pl.DataFrame) -> pl.DataFrame:
    kind = pl.col("kind").cast(_KIND_ORDER)
    return (
        lanes.unique(_TRACK_KEY)
        .sort("process_order", "pid", "thread_order", "tid", kind, nulls_last=True)
        .select(
            pl.int_range(pl.len()).alias("id"), "process", "thread", "kind", "device", "pid", "tid"
        )
    )


def _track_of_each(spans: pl.DataFrame, lanes: pl.DataFrame, tracks: pl.DataFrame) -> pl.Series:
    key = spans.select("pid", "tid", "category")
    smallest = pl.UInt16 if tracks.height < 2**16 else pl.UInt32
    track_of_lane = lanes.join(tracks, on=_TRACK_KEY).select(*key.columns, "id")
    return (
        key.lazy()
        .join(
            track_of_lane.lazy().cast(key.schema).cast({"id": smallest}),
            on=key.columns,
            nulls_equal=True,
            maintain_order="left",
        )
        .select("id")
        .collect()
        .to_series()
    )
