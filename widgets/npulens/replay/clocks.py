"""How far each device's clock is from the host's."""

import numpy as np
import polars as pl

from npulens.model.notes import Warn, format_duration
from npulens.model.tables import as_ints
from npulens.replay.links import LONGEST_HANDOVER_NS
from npulens.replay.threads import Threads

SYNCHRONIZE = r"(?:aclrtSynchronize(?:Stream|Device)|(?:Stream|Device|Ctx|Thread)Synchronize)"
# The two clocks always differ by a little.
NOTABLE_SKEW_NS = 50_000


def with_clock_shifts(tasks: pl.DataFrame, threads: Threads, warn: Warn) -> pl.DataFrame:
    """Add the `shift_ns` that puts each task on the host's clock."""
    syncs = threads.calls_named(SYNCHRONIZE)
    launched = tasks.filter(pl.col("call").is_not_null() & ~pl.col("is_on_host"))
    shift = pl.lit(0, pl.Int64)
    for (device,), work in launched.group_by("device", maintain_order=True):
        shift_ns = _shift_ns(work, syncs)
        is_shifted = pl.col("device").eq_missing(device) & ~pl.col("is_on_host")
        shift = pl.when(is_shifted).then(shift_ns).otherwise(shift)
        if abs(shift_ns) > NOTABLE_SKEW_NS:
            warn(
                f"The device's clock is at least {format_duration(abs(shift_ns))} "
                f"{'behind' if shift_ns > 0 else 'ahead of'} the host's. The path and the replay "
                "move its tasks by that much."
            )
    return tasks.with_columns(shift_ns=shift)


def _shift_ns(work: pl.DataFrame, syncs: pl.DataFrame) -> int:
    """The least shift that starts tasks after their launches, and ends them before their waits."""
    early_by = np.sort(as_ints(work["call_start_ns"] - work["start_ns"]))
    awaited = syncs.select(issuer_start_ns="start_ns", seen_ns="end_ns").join_asof(
        work.filter(pl.col("cause") != "communication").sort("issuer_start_ns", "end_ns"),
        on="issuer_start_ns",
        allow_exact_matches=False,
    )
    room = np.sort(as_ints((awaited["seen_ns"] - awaited["end_ns"]).drop_nulls()))
    if not len(room):
        # With no wait to confirm it, one early task is a wrong flow rather than a wrong clock.
        is_alone = len(early_by) > 2 and early_by[-1] - early_by[-2] > LONGEST_HANDOVER_NS
        return max(int(early_by[-2 if is_alone else -1]), 0)
    # A wait that leaves no room for the launches was for another stream.
    possible = room[room >= early_by[-1]]
    if 2 * len(possible) >= len(room):
        return min(max(int(early_by[-1]), 0), int(possible[0]))
    return int(early_by[early_by <= np.median(room)].max(initial=0))
