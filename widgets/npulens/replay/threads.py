"""The host's threads as lanes, and the slices that ran on them."""

from functools import cached_property

import numpy as np
import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, slice_ids

NO_LANE = -1
AUTOGRAD_NODE = "autograd::engine::evaluate_function"
# gloo's collectives are host slices, but they run beside the thread that calls them.
HOST_COLLECTIVE = "gloo:"


class Threads:
    """Frames here have slice, name, lane, parent, start_ns and end_ns, in order of start."""

    def __init__(self, profile: Profile, horizon: pl.Expr) -> None:
        kinds = set(profile.tracks["kind"])
        # A Chrome trace from another tool has no categories that we know.
        op_kind = (
            "other" if kinds.isdisjoint({"host_ops", "runtime", "device_stream"}) else "host_ops"
        )
        kind = pl.col("kind")
        # CANN files the calls of a Python thread under another process.
        thread = pl.struct("tid") if profile.capture.is_ascend else pl.struct("pid", "tid")
        host = profile.tracks.filter(
            kind.is_in([op_kind, "python_frames", "task_queue", "runtime"])
        )
        host = host.with_columns(lane=thread.rank("dense").cast(pl.Int64) - 1)
        self.count = host["lane"].n_unique()
        self.lane_of_track = np.full(profile.tracks.height, NO_LANE)
        self.lane_of_track[as_ints(host["id"])] = as_ints(host["lane"])
        self.tracks = host.filter(kind != "python_frames").select("id", "lane", "kind")
        self._track = as_ints(profile.slices["track"])

        def slices_on(track_kind: str) -> pl.DataFrame:
            tracks = host.filter(kind == track_kind)["id"].implode()
            return (
                profile.slices.lazy()
                .filter(pl.col("track").is_in(tracks), horizon)
                .select(
                    "name",
                    "parent",
                    "start_ns",
                    slice="id",
                    end_ns=pl.col("start_ns") + pl.col("dur_ns"),
                    lane=pl.lit(pl.Series(self.lane_of_track)).gather(pl.col("track")),
                )
                .sort("start_ns", maintain_order=True)
                .collect()
            )

        ops, queue = slices_on(op_kind), slices_on("task_queue")
        is_collective = ops["name"].str.starts_with(HOST_COLLECTIVE)
        self.ops, self.collectives = ops.filter(~is_collective), ops.filter(is_collective)
        self.calls = slices_on("runtime")
        is_dequeue = queue["name"].str.starts_with("Dequeue")
        self.enqueues, self.dequeues = queue.filter(~is_dequeue), queue.filter(is_dequeue)
        self.slices = pl.concat([self.ops, self.calls, queue])
        self.main = self._main_lane(profile)

    def lane_of(self, slices: pl.Series) -> pl.Series:
        """Null for a slice that is null or not on the host."""
        lanes = slice_ids(self.lane_of_track[self._track[as_ints(slices)]])
        return lanes.set(slices.is_null(), None)

    def marks(self, lane: int) -> Ints:
        """The times at which a lane began or ended something. Between two, it was silent."""
        slices = self.slices.select("lane", "start_ns", "end_ns").filter(lane=lane)
        return as_ints(pl.concat([slices["start_ns"], slices["end_ns"]]).sort())

    def last_marks(self, lane: Ints, before_ns: Ints, first_ns: int) -> Ints:
        """When each lane last began or ended something before a time, or else `first_ns`."""
        found = np.zeros(len(lane), np.int64)
        for each in np.unique(lane):
            here, marks = lane == each, self.marks(each)
            found[here] = np.append(first_ns, marks)[marks.searchsorted(before_ns[here])]
        return found

    def calls_named(self, pattern: str) -> pl.DataFrame:
        names = self._call_names.filter(self._call_names.str.contains(pattern))
        return self.calls.filter(pl.col("name").is_in(names.implode()))

    @cached_property
    def _call_names(self) -> pl.Series:
        return self.calls["name"].unique()

    @cached_property
    def autograd_lanes(self) -> set[int]:
        nodes = self.ops.filter(pl.col("parent").is_null())
        return set(nodes.filter(pl.col("name").str.starts_with(AUTOGRAD_NODE))["lane"])

    def _main_lane(self, profile: Profile) -> int:
        """The thread that marks the steps, or else the busiest that is not autograd's."""
        forward = self.ops.filter(~pl.col("lane").is_in(self.autograd_lanes))
        stepping = self.lane_of(profile.steps["slice"]).drop_nulls()
        for lanes in (stepping, forward["lane"], self.ops["lane"], self.slices["lane"]):
            if len(lanes):
                return int(np.bincount(as_ints(lanes)).argmax())
        return NO_LANE
