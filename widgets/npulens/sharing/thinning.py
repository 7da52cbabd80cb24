"""Which slices a page keeps when it cannot keep them all, and what stands for the rest."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
import polars as pl

from npulens.model.device_tasks import task_index
from npulens.model.intervals import union
from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.runs import heaviest_of_runs, run_starts
from npulens.model.tables import Ints, as_ints

# A click on a finding shows this much more on each side, as in js/core/store.ts.
_MARGIN = 0.2
# For each slice kept for its length alone, this many are kept for findings and for windows.
_FOCUS_WEIGHT = 3
_NEVER = np.iinfo(np.int64).max


def by_importance(
    profile: Profile, windows: Sequence[tuple[int, int]], findings: pl.DataFrame
) -> Ints:
    """Every slice id, the most needed first, and a parent always before its children.

    Three queues take turns: the slices in a window, those around the findings, and the longest.
    `findings` has the columns kind, start_ns, dur_ns and slices.
    """
    index = slice_index(profile)
    longest = np.argsort(index.start - index.end, kind="stable")
    zoomed = [(start, end - start) for start, end in windows if end - start < profile.duration_ns]
    spans = pl.DataFrame(zoomed, {"start_ns": pl.Int64, "dur_ns": pl.Int64}, orient="row")
    queues = [
        (longest, _FOCUS_WEIGHT),
        (longest[_overlapping(profile, spans)[longest]], 1),
        (_around_findings(profile, findings), 1),
    ]
    turn = np.full(len(longest), _NEVER)
    for ids, stride in queues:
        turn[ids] = np.minimum(turn[ids], np.arange(len(ids)) * stride)
    return np.argsort(turn, kind="stable")


def _around_findings(profile: Profile, findings: pl.DataFrame) -> Ints:
    """In waves, so that the first findings of every kind are whole before later ones begin."""
    index = slice_index(profile)
    findings = findings.drop_nulls(["start_ns", "dur_ns"]).with_columns(
        wave=(pl.int_range(pl.len()).over("kind") + 1).log(4).ceil().cast(pl.Int64)
    )
    margin = (pl.col("dur_ns") * _MARGIN).cast(pl.Int64)
    wave_of_slice = np.full(len(index.start), _NEVER)
    for (wave,), group in findings.group_by("wave"):
        shown = group.select(pl.col("start_ns") - margin, pl.col("dur_ns") + 2 * margin)
        ops = as_ints(group["slices"].explode(empty_as_null=False).drop_nulls())
        kernels = profile.slices[task_index(profile).launched(ops)[1]].select(shown.columns)
        near = _overlapping(profile, pl.concat([shown, kernels]))
        wave_of_slice[near] = np.minimum(wave_of_slice[near], wave)
    ids = np.flatnonzero(wave_of_slice != _NEVER)
    return ids[np.lexsort((index.start[ids], wave_of_slice[ids]))]


def _overlapping(profile: Profile, spans: pl.DataFrame) -> np.typing.NDArray[np.bool_]:
    index = slice_index(profile)
    merged = union(spans)
    starts = as_ints(merged["start_ns"])
    ends = starts + as_ints(merged["dur_ns"])
    return starts.searchsorted(index.end, "right") > ends.searchsorted(index.start, "left")


def thinned(slices: pl.DataFrame, kept: Ints, most_runs: int) -> pl.DataFrame:
    """The kept slices, and about `most_runs` runs of the others, sorted by id.

    A run has the id and name of its longest slice, its `count`, and `is_kept` false.
    """
    is_kept = np.zeros(slices.height, bool)
    is_kept[kept] = True
    rows = slices.with_columns(is_kept=is_kept).sort("row", "id")
    row, start, dur_ns = (as_ints(rows[name]) for name in ("row", "start_ns", "dur_ns"))
    end, is_kept = start + dur_ns, rows["is_kept"].to_numpy()
    bucket_ns = _bucket_ns(row[~is_kept], start[~is_kept], most_runs)
    firsts = run_starts(row, start, end, bucket_ns, apart=is_kept)
    counts = np.diff(firsts, append=len(row))
    runs = (
        rows[heaviest_of_runs(dur_ns, firsts, counts)]
        .select("id", "name", "row", "track", "depth", "is_kept")
        .with_columns(
            start_ns=start[firsts],
            dur_ns=end[firsts + counts - 1] - start[firsts],
            count=counts.astype(np.int32),
        )
        .filter(~pl.col("is_kept"))
    )
    return pl.concat([rows.filter("is_kept"), runs], how="diagonal").sort("id")


def _bucket_ns(row: Ints, start: Ints, most_runs: int) -> int:
    """The shortest power of two that puts these starts in few enough buckets."""

    def is_enough(power: int) -> bool:
        return len(run_starts(row, start, start, 1 << power)) <= max(most_runs, 1)

    return 1 << bisect_left(range(62), True, key=is_enough)
