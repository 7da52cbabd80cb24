"""From a change, which names slices, to its effect on the graph."""

from typing import NamedTuple

import numpy as np
import polars as pl

from npulens.model.slice_index import SliceIndex
from npulens.model.tables import Ints, as_ints
from npulens.replay import change as edits
from npulens.replay.change import Change
from npulens.replay.graph import Effect, Flags, Floats
from npulens.replay.program import Program
from npulens.replay.tasks import NO_TASK
from npulens.replay.threads import NO_LANE


class _Stretches(NamedTuple):
    """Spans of the axis of work that do not overlap, in order, and how long each becomes."""

    start: Ints
    stop: Ints
    factor: Floats

    def factor_at(self, work: Ints) -> Floats:
        span = self.start.searchsorted(work, "right") - 1
        return np.where(
            work < np.append(self.stop, -1)[span], np.append(self.factor, 1)[span], np.nan
        )


class Effects:
    def __init__(self, program: Program, index: SliceIndex) -> None:
        self._program, self._index = program, index
        self._task_of_slice = np.full(len(index.track), NO_TASK)
        self._task_of_slice[as_ints(program.tasks.rows["slice"])] = as_ints(
            program.tasks.rows["task"]
        )
        links = program.graph.links.with_row_index("link")
        self._host_waits = links.filter(pl.col("kind").is_in(["host_wait", "drain"]))
        self._links = links.select("link", "kind", "slice", "source_slice")

    def of(self, change: Change) -> Effect | None:
        """None if the change names nothing that the graph has."""
        stretches, dropped = [], [np.zeros(0, np.int64)]
        is_modelled = False
        for edit in change.edits:
            if isinstance(edit, edits.RemoveWaits | edits.Overlap):
                is_modelled |= len(self.spans(edit.slices)[0]) > 0
                dropped.append(self._dropped(edit))
            else:
                start, stop, factor = self._stretched(edit)
                is_modelled |= len(start) > 0
                stretches.append(_outermost(start, stop, factor))
        return Effect(*_gains(stretches), np.concatenate(dropped)) if is_modelled else None

    def spans(self, slices: Ints) -> tuple[Ints, Ints, Ints, Flags]:
        """The lane, start and end of those slices that are on a lane, and which those are."""
        index, tasks = self._index, self._program.tasks
        lane = self._program.threads.lane_of_track[index.track[slices]]
        start, end = index.start[slices], index.end[slices]
        task = self._task_of_slice[slices]
        is_task = task != NO_TASK
        for column, of_tasks in ((lane, tasks.lane), (start, tasks.start), (end, tasks.end)):
            column[is_task] = of_tasks[task[is_task]]
        is_kept = lane != NO_LANE
        return lane[is_kept], start[is_kept], end[is_kept], is_kept

    def _stretched(
        self, edit: edits.Scale | edits.SetWork | edits.SkipHost | edits.ScaleDispatch
    ) -> tuple[Ints, Ints, Floats]:
        if isinstance(edit, edits.SetWork):
            lane, start_ns, end_ns, is_kept = self.spans(edit.slices)
            start, stop = self._work(lane, start_ns, end_ns)
            return start, stop, edit.work_ns[is_kept] / np.maximum(stop - start, 1)
        if isinstance(edit, edits.SkipHost):
            start, stop = self._work(*self._on_every_thread(edit.start_ns, edit.end_ns))
        elif isinstance(edit, edits.ScaleDispatch):
            start, stop = self._work(*self._dispatch(edit.slices))
        else:
            start, stop = self._work(*self.spans(edit.slices)[:3])
        return start, stop, np.full(len(start), float(edit.factor))

    def _work(self, lane: Ints, start_ns: Ints, end_ns: Ints) -> tuple[Ints, Ints]:
        graph = self._program.graph
        return graph.work_at(lane, start_ns), graph.work_at(lane, end_ns)

    def _on_every_thread(self, start_ns: Ints, end_ns: Ints) -> tuple[Ints, Ints, Ints]:
        count = self._program.threads.count
        lane = np.repeat(np.arange(count), len(start_ns))
        return lane, np.tile(start_ns, count), np.tile(end_ns, count)

    def _dispatch(self, slices: Ints | None) -> tuple[Ints, Ints, Ints]:
        threads, queue = self._program.threads, self._program.queue
        if slices is None:
            lane, start, end = self._on_every_thread(*self._launching_spans())
        else:
            lane, start, end, _ = self.spans(slices)
        enqueues = threads.enqueues
        is_inside = self._is_inside(enqueues["lane"], enqueues["start_ns"], lane, start, end)
        taken = queue.filter(pl.col("enqueue").is_in(enqueues["slice"].filter(is_inside).implode()))
        return (
            np.append(lane, as_ints(taken["lane"])),
            np.append(start, as_ints(taken["start_ns"])),
            np.append(end, as_ints(taken["end_ns"])),
        )

    def _launching_spans(self) -> tuple[Ints, Ints]:
        """From each step's first launch to its last, broken where data is loaded."""
        loads = self._program.threads.ops.filter(pl.col("name").str.contains("DataLoader"))
        launched = self._program.tasks.launched.filter(cause="compute")
        batch = as_ints(loads["start_ns"]).searchsorted(as_ints(launched["issuer_start_ns"]))
        spans = launched.group_by("step", pl.Series("batch", batch)).agg(
            pl.min("issuer_start_ns"), pl.max("issuer_end_ns")
        )
        return as_ints(spans["issuer_start_ns"]), as_ints(spans["issuer_end_ns"])

    def _dropped(self, edit: edits.RemoveWaits | edits.Overlap) -> Ints:
        if isinstance(edit, edits.RemoveWaits):
            waits = self._host_waits
            lane, start, end, _ = self.spans(edit.slices)
            is_inside = self._is_inside(waits["lane"], waits["time_ns"], lane, start + 1, end + 1)
            return as_ints(waits["link"].filter(is_inside))
        tasks = self._program.tasks
        collectives = tasks.rows["slice"].filter(tasks.is_collective).implode()
        links = self._links.filter(
            pl.col("kind").is_in(["stream_wait", "host_wait"]),
            pl.col("source_slice").is_in(pl.Series(edit.slices).implode()),
            ~pl.col("slice").is_in(collectives).fill_null(False),
        )
        return as_ints(links["link"])

    def _is_inside(
        self, of_lane: pl.Series, time_ns: pl.Series, lane: Ints, start: Ints, end: Ints
    ) -> Flags:
        place = self._program.graph.place
        spans = _outermost(place(lane, start), place(lane, end - 1) + 1, np.ones(len(lane)))
        return ~np.isnan(spans.factor_at(place(as_ints(of_lane), as_ints(time_ns))))


def _outermost(start: Ints, stop: Ints, factor: Floats) -> _Stretches:
    """Work inside several selected slices is scaled once, by the outermost."""
    order = np.argsort(start, kind="stable")
    start, stop, factor = start[order], stop[order], factor[order]
    reach = np.maximum.accumulate(np.append(-1, stop))[:-1]
    start = np.maximum(start, reach)
    is_left = stop > start
    return _Stretches(start[is_left], stop[is_left], factor[is_left])


def _gains(stretches: list[_Stretches]) -> tuple[Floats, Floats]:
    edges = [np.column_stack([each.start, each.stop]).ravel() for each in stretches]
    knots = np.sort(np.concatenate([[-1], *edges]), kind="stable")
    knots = knots[np.diff(knots, prepend=-2) > 0]
    factor = np.full(len(knots) - 1, np.nan)
    for each in stretches:
        factor = np.fmin(factor, each.factor_at(knots[:-1]))
    gained = np.nan_to_num(1 - factor) * np.diff(knots)
    return knots.astype(float), np.append(0, np.cumsum(gained))
