"""What the host waited for, each time it waited for the device."""

import numpy as np
import polars as pl

from npulens.model.intervals import covered_ns
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, expand_ranges
from npulens.model.work_steps import step_at
from npulens.replay.effects import Effects
from npulens.replay.program import Program


def host_waits(profile: Profile, program: Program) -> pl.DataFrame:
    """Columns: step, slice, start_ns, wait_ns, waited_for, cause, is_recorded, lane."""
    waits = program.graph.links.filter(
        "is_binding",
        pl.col("kind").is_in(["host_wait", "unknown"]),
        pl.col("lane") < program.threads.count,
    )
    start, end = as_ints(waits["free_ns"]), as_ints(waits["time_ns"])
    tasks = program.tasks.rows.select(
        "cause", "start_ns", dur_ns=pl.col("end_ns") - pl.col("start_ns")
    )

    def busy_ns(*causes: str) -> Ints:
        edges = np.column_stack([start, end]).ravel()
        return covered_ns(tasks.filter(pl.col("cause").is_in(causes)), edges)[::2]

    # Communication counts only where no kernel hides it, and copies only where nothing else runs.
    running = [
        busy_ns("compute"),
        busy_ns("compute", "communication"),
        busy_ns("compute", "communication", "copy"),
        end - start,
    ]
    most = np.diff(running, axis=0, prepend=0).argmax(axis=0)
    return waits.select(
        step=step_at(profile, start),
        slice="slice",
        start_ns="free_ns",
        wait_ns=end - start,
        waited_for="source_slice",
        cause=pl.Series(["compute", "communication", "copy", "unexplained"]).gather(most),
        is_recorded="is_recorded",
        lane="lane",
    )


def waits_inside(
    slices: Ints, waits: pl.DataFrame, program: Program, effects: Effects
) -> pl.DataFrame:
    """The waits that end inside each of these host slices, which is their `owner`."""
    lane, start, end, is_kept = effects.spans(slices)
    place = program.graph.place
    ends = place(as_ints(waits["lane"]), as_ints(waits["start_ns"] + waits["wait_ns"]))
    first, stop = (ends.searchsorted(place(lane, edge), "right") for edge in (start, end))
    owner, row = expand_ranges(first, stop)
    return waits.select(pl.all().gather(row)).with_columns(owner=slices[is_kept][owner])
