"""A job's steps, as measured and in a replay.

A step ends when the last rank ends it. It begins when the last rank has entered it and the step
before has ended, and it is never longer than the longest rank's own. So ranks that start profiling
at different times, or whose clocks nothing ties together, do not lengthen it.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from npulens.model.tables import as_ints
from npulens.ranks.replay.graph import JobChange, JobGraph
from npulens.ranks.replay.legs import legs_of
from npulens.replay.graph import Floats
from npulens.replay.reduction import ReducedGraph

# A replay keeps a few numbers for each edge and change.
_WEIGHTS_AT_ONCE = 4_000_000
_START, _END, _TIME, _ROLE = map(pl.col, ("start_ns", "end_ns", "time_ns", "role"))


class JobReplay:
    """`steps` has step, start_ns and dur_ns. `step` is null if no rank marks any."""

    def __init__(
        self, graphs: Mapping[int, ReducedGraph], timed: pl.DataFrame, shifts: pl.DataFrame
    ) -> None:
        self.graph = JobGraph(graphs, timed, shifts)
        bounds = self.graph.bounds.with_row_index("bound")
        if bounds["step"].count():
            bounds = bounds.filter(pl.col("step").is_not_null() | (_ROLE == "backlog"))
        numbers = bounds.filter(role="start")["step"].unique().sort()
        turns = pl.DataFrame({"step": numbers, "turn": np.arange(len(numbers))})
        self._bounds = bounds.join(turns, on="step", how="left", nulls_equal=True).with_columns(
            turn=pl.when(_ROLE != "backlog").then("turn").fill_null(-1),
            has_host=((_ROLE == "end") & pl.col("follows_join")).any().over("rank"),
        )
        self.steps = self._spans(self._bounds).select(
            step=numbers, start_ns=_START, dur_ns=_END - _START
        )
        self.measured_ns = as_ints(self.steps["dur_ns"])
        self.total_ns = int(self.measured_ns.sum())

    @cached_property
    def legs(self) -> pl.DataFrame:
        """The critical path, with each stretch on one rank as one row. See `legs_of`."""
        ends = (
            self._bounds.filter(role="end")
            .sort("turn", "time_ns", "follows_join", "rank")
            .unique("turn", keep="last", maintain_order=True)
        )
        return legs_of(self.graph.calls, self.steps, ends)

    def predicted_ns(self, change: JobChange) -> Floats:
        return self._predicted_ns([change])[0]

    def savings(self, changes: Iterable[JobChange]) -> list[int]:
        """What each change saves by itself, in all steps together."""
        left, at_once = iter(changes), max(_WEIGHTS_AT_ONCE // max(self.graph.size, 1), 1)
        saved = []
        while batch := list(islice(left, at_once)):
            saved += [max(self.total_ns - int(each.sum()), 0) for each in self._predicted_ns(batch)]
        return saved

    def _predicted_ns(self, changes: Sequence[JobChange]) -> list[Floats]:
        times = self.graph.times(changes)
        return [
            (self.measured_ns + self._lengths(times[:, column], change.left_out) - self._unchanged)
            .round()
            .clip(0)
            for column, change in enumerate(changes)
        ]

    @cached_property
    def _unchanged(self) -> Floats:
        """The measured steps, unless a cycle was cut. Predictions are differences from these."""
        return self._lengths(self.graph.times([JobChange()])[:, 0], ())

    def _lengths(self, times: Floats, left_out: Sequence[int]) -> Floats:
        bounds = self._bounds.with_columns(time_ns=times[as_ints(self._bounds["bound"])])
        # A step that only those ranks recorded keeps them.
        is_kept = ~pl.col("rank").is_in(left_out)
        spans = self._spans(bounds.filter(is_kept | ~is_kept.any().over("turn")))
        return (spans["end_ns"] - spans["start_ns"]).to_numpy()

    @staticmethod
    def _spans(bounds: pl.DataFrame) -> pl.DataFrame:
        ended = _END.cum_max()
        return (
            bounds.lazy()
            .group_by("rank", "turn")
            .agg(
                pl.first("has_host"),
                start_ns=pl.when(_ROLE == "start").then(_TIME).max(),
                end_ns=_TIME.max(),
            )
            .sort("rank", "turn")
            .with_columns(pl.max_horizontal(_START, ended.shift().over("rank")), ended.over("rank"))
            .filter(pl.col("turn") >= 0)
            .group_by("turn")
            .agg(
                _END.max(),
                longest_ns=(_END - _START).max(),
                # Without the host, a rank's first kernel may come long after it entered.
                entered_ns=pl.when("has_host").then(_START).max(),
            )
            .sort("turn")
            .select(
                start_ns=pl.max_horizontal(
                    _END - pl.col("longest_ns"), "entered_ns", ended.shift()
                ),
                end_ns=ended,
            )
            .collect()
        )
