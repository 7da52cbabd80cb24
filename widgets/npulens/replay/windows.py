"""Where each step begins and ends, as measured and in a replay.

A step ends when the host has left it and the device has finished the work that it launched. It
begins when the host enters it, or when the step before ends if that is later. So steps never
overlap, and work left over from before the capture is part of none.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, slice_ids
from npulens.replay.graph import Effect, Floats, Points
from npulens.replay.program import Program

# A replay keeps two numbers for each link and effect.
_EFFECTS_AT_ONCE = 8


class Windows:
    """`rows` has step, start_ns, end_ns, and the `lane` and `follows_join` of that end."""

    def __init__(self, profile: Profile, program: Program) -> None:
        self._graph = graph = program.graph
        numbers, starts, ends = _bounds(profile, program)
        self._turn = as_ints(ends["turn"])
        self._starts = len(numbers)
        bounds = pl.concat([starts, ends])
        role = pl.when(pl.col("turn") < 0).then(pl.lit("backlog")).otherwise(pl.lit("end"))
        # The points that begin and end each `step`, by their `role`.
        self.bounds = (
            pl.concat([starts.with_columns(role=pl.lit("start")), ends.with_columns(role=role)])
            .with_columns(step=numbers.gather(slice_ids(as_ints(bounds["turn"]))))
            .drop("turn")
        )
        self._points: Points = graph.points(
            as_ints(bounds["lane"]), as_ints(bounds["time_ns"]), bounds["follows_join"].to_numpy()
        )
        measured = np.clip(as_ints(bounds["time_ns"]), graph.first_ns, graph.last_ns)
        start, end = (
            each[:, 0].astype(np.int64) for each in self._spans(measured[:, None].astype(float))
        )
        last = (
            ends.filter(pl.col("turn") >= 0)
            .sort("turn", "time_ns", "follows_join")
            .unique("turn", keep="last", maintain_order=True)
        )
        self.rows = last.select("lane", "follows_join", step=numbers, start_ns=start, end_ns=end)
        self.measured_ns = end - start

        # The host's own end of each step, where it had a head start on the device.
        self._host_ends = self._starts + as_ints(ends["follows_join"].arg_true())
        self._has_head_start = len(self._host_ends) > 0 and start[0] > measured[0]
        is_wait = graph.links["kind"].is_in(["host_wait", "full_queue"])
        self._waits_for_device = as_ints(is_wait.arg_true())
        if self._has_head_start:
            excess_ns = self._host_alone([Effect()]) - self.measured_ns[:, None]
            self._host_excess_ns = np.maximum(excess_ns, 0)

    def predicted_ns(self, effects: Sequence[Effect]) -> Floats:
        """A row for each step and a column for each effect."""
        batches = (
            effects[first : first + _EFFECTS_AT_ONCE]
            for first in range(0, len(effects), _EFFECTS_AT_ONCE)
        )
        return np.hstack([np.zeros((self._starts, 0)), *map(self._predicted_ns, batches)]).round()

    def _predicted_ns(self, effects: Sequence[Effect]) -> Floats:
        start, end = self._spans(self._graph.replay(effects, self._points))
        predicted = end - start
        if self._has_head_start:
            # A head start is soon used up, and a step then takes at least the host's own time.
            predicted = np.maximum(predicted, self._host_alone(effects) - self._host_excess_ns)
        for column, effect in enumerate(effects):
            if effect.only_shortens:
                predicted[:, column] = kept_gains(self.measured_ns, predicted[:, column])
            elif effect.only_lengthens:
                predicted[:, column] = np.maximum(predicted[:, column], self.measured_ns)
        return predicted

    def _host_alone(self, effects: Sequence[Effect]) -> Floats:
        alone = [
            replace(effect, dropped_links=np.append(effect.dropped_links, self._waits_for_device))
            for effect in effects
        ]
        times = self._graph.replay(alone, self._points)
        host_ns: Floats = times[self._host_ends] - times[: self._starts]
        return host_ns

    def _spans(self, times: Floats) -> tuple[Floats, Floats]:
        """Each step's start and end, from the times of all points."""
        ends = np.full((self._starts + 1, times.shape[1]), -np.inf)
        np.maximum.at(ends, self._turn + 1, times[self._starts :])
        ends = np.maximum.accumulate(ends, axis=0)
        start = np.maximum(times[: self._starts], ends[:-1])
        return start, np.maximum(ends[1:], start)


def kept_gains(measured_ns: Ints, predicted_ns: Floats) -> Floats:
    """A step that ends early only to leave the next one longer has gained nothing."""
    gained = np.cumsum(measured_ns - predicted_ns)
    kept = np.minimum.accumulate(gained[::-1])[::-1].clip(0)
    return np.subtract(measured_ns, np.diff(kept, prepend=0), dtype=np.float64)


def _bounds(profile: Profile, program: Program) -> tuple[pl.Series, pl.DataFrame, pl.DataFrame]:
    """The step numbers, a point that begins each, and points that end them. Turn -1 is backlog."""
    threads, tasks = program.threads, program.tasks.rows
    steps = profile.steps.unique("step", keep="first", maintain_order=True)
    on_host = steps.select(
        "step",
        "start_ns",
        lane=threads.lane_of(steps["slice"]),
        end_ns=pl.col("start_ns") + pl.col("dur_ns"),
    ).drop_nulls("lane")
    work = tasks.filter(~pl.col("is_backlog")).select("step", "start_ns", "lane", "end_ns")
    if steps.is_empty():
        main = threads.slices.filter(lane=threads.main)
        on_host = main.group_by("lane").agg(pl.min("start_ns"), pl.max("end_ns"))
        on_host = on_host.with_columns(step=pl.lit(None, pl.Int64)).select(work.columns)
    else:
        work = work.drop_nulls("step")
    firsts = on_host if on_host.height else work.sort("start_ns").unique("step", keep="first")
    firsts = firsts.sort("start_ns").with_columns(turn=pl.int_range(pl.len()))

    def points(rows: pl.DataFrame, time: str, follows_join: bool) -> pl.DataFrame:
        return rows.select(
            pl.col("turn").cast(pl.Int64), "lane", time_ns=time, follows_join=follows_join
        )

    def last_tasks(rows: pl.DataFrame) -> pl.DataFrame:
        return points(rows.group_by("turn", "lane").agg(pl.max("end_ns")), "end_ns", False)

    ends = [
        points(firsts.head(on_host.height), "end_ns", True),
        last_tasks(work.join(firsts.select("step", "turn"), on="step", nulls_equal=True)),
        last_tasks(tasks.filter("is_backlog").with_columns(turn=-1)),
    ]
    return firsts["step"], points(firsts, "start_ns", True), pl.concat(ends)
