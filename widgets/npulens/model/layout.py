"""From a reader's flat list of spans to numbered tracks and nested slices."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.model.nesting import Nesting, nest
from npulens.model.rounding import early_starts, tick_of
from npulens.model.slice_index import SliceIndex
from npulens.model.tables import FLAT_KINDS, TrackKind, as_ints, slice_ids

_KIND_ORDER = pl.Enum(get_args(TrackKind))
# Rounding moves a start by one tick, or a few where it adds up. More is a true overlap.
_MOST_SORTS = 5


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


def lay_out(spans: pl.DataFrame, lanes: pl.DataFrame) -> tuple[Layout, pl.Series]:
    """Number the tracks and nest the slices. Also gives the slice id of each span.

    `spans`: pid, tid, category, name, start_ns, dur_ns, args, call_stack, and `sequence`, which
    puts a caller before a callee with the very same times.
    `lanes`, one row for each pid, tid and category: process, thread, kind, device, and the sort
    keys process_order and thread_order.
    """
    track_key = ["pid", "tid", "kind"]
    tracks = (
        lanes.unique(track_key)
        .sort(
            pl.col("process_order"),
            "pid",
            "thread_order",
            "tid",
            pl.col("kind").cast(_KIND_ORDER),
            nulls_last=True,
        )
        .select(
            pl.int_range(pl.len()).alias("id"), "process", "thread", "kind", "device", "pid", "tid"
        )
    )
    lane_key = ["pid", "tid", "category"]
    track_of_lane = lanes.join(tracks, on=track_key).select(*lane_key, track="id")
    origin_ns: int = spans.select(pl.col("start_ns").min()).item()
    spans = (
        spans.with_row_index("span")
        .join(track_of_lane, on=lane_key, nulls_equal=True)
        .drop("pid", "tid")
        .with_columns(pl.col("start_ns") - origin_ns)
    )
    spans, nesting = _nested(spans, ~tracks["kind"].is_in(FLAT_KINDS).to_numpy())
    slices = spans.select(
        id=pl.int_range(pl.len()),
        track="track",
        depth=pl.Series(nesting.depth),
        parent=slice_ids(nesting.parent),
        name="name",
        category="category",
        start_ns="start_ns",
        dur_ns="dur_ns",
        self_ns=pl.Series(nesting.self_ns),
    )
    layout = Layout(tracks, slices, spans.select("args", "call_stack"), origin_ns)
    return layout, spans["span"].arg_sort().cast(pl.Int64)


def _nested(spans: pl.DataFrame, track_nests: NDArray[np.bool_]) -> tuple[pl.DataFrame, Nesting]:
    """In order of id. A child that rounding made start before its parent starts with it."""
    tick = tick_of(as_ints(spans["start_ns"]), track_nests[as_ints(spans["track"])])
    for attempts_left in reversed(range(_MOST_SORTS)):
        spans = spans.sort(
            ["track", "start_ns", "dur_ns", "sequence", "name", "args"],
            descending=[False, False, True, False, False, False],
        )
        track, start = as_ints(spans["track"]), as_ints(spans["start_ns"])
        placed = (track, start, start + as_ints(spans["dur_ns"]), track_nests[track], tick)
        if not attempts_left or not (is_early := early_starts(*placed)).any():
            break
        delay = pl.Series(is_early * tick)
        spans = spans.with_columns(pl.col("start_ns") + delay, pl.col("dur_ns") - delay)
    return spans, nest(*placed)
