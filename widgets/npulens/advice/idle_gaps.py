"""Long spans in which a device had nothing to do, and what the host was doing meanwhile."""

import numpy as np
import polars as pl

from npulens.advice.findings import occurrences
from npulens.model.layout import find_steps
from npulens.model.lookup import layout_of, slice_index, source_lines
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, TrackKind, as_ints, slice_ids
from npulens.model.work_steps import device_work

# A gap is long from this share of a step, but never under the first time and always at the second.
_SHARE_OF_STEP = 0.05
_LONG_GAP_NS = (100_000, 1_000_000)

_ADVICE = "No kernel or collective was running. "
_BY_ACTIVITY = {
    "DataLoader": "Load data ahead of the step: raise num_workers and set pin_memory=True.",
    r"aten::(?:item|_local_scalar_dense|to|_to_copy|copy_)$": "The host was copying or waiting for "
    "a copy. Copy less often, or with non_blocking=True from pinned memory.",
    "": "The host queued work too late. Shorten this call, or move it off the step.",
}
_SHORT_CALLS = "No single host call explains it. Many short ops do this too: launch fewer."
_NO_HOST = "To see what the host was doing, profile with ProfilerActivity.CPU and open the trace."


def idle_gaps(profile: Profile) -> pl.DataFrame:
    gaps = _long_gaps(profile)
    activity = host_activity(profile, gaps)
    name = pl.col("activity")
    advice = pl.coalesce(
        *(pl.when(name.str.contains(key)).then(pl.lit(text)) for key, text in _BY_ACTIVITY.items()),
        pl.lit(_SHORT_CALLS if "host_ops" in profile.tracks["kind"] else _NO_HOST),
    )
    rows = gaps.with_columns(
        profile.slices["track"].gather(gaps["slice"]),
        id=slice_ids(activity),
        activity=profile.slices["name"].gather(slice_ids(activity)),
        source=source_lines(profile, activity),
    ).with_columns(
        title=pl.coalesce(
            "Device idle, host in " + name.str.replace(r" at 0x[0-9a-f]+", ""),
            pl.lit("Device idle"),
        ),
        advice=_ADVICE + advice,
        time_ns="dur_ns",
        slices=pl.concat_list("id").list.drop_nulls(),
    )
    return occurrences(rows, advisor="idle_gap", time_kind="idle")


def _long_gaps(profile: Profile) -> pl.DataFrame:
    """Each gap's span, and the `slice` and `launcher` of the work that ends it."""
    step_ns = profile.steps.select(pl.col("dur_ns").median()).item() or profile.duration_ns
    busy_until = (pl.col("start_ns") + pl.col("dur_ns")).cum_max().shift().over("device")
    return (
        device_work(profile)
        .select("slice", "launcher", start_ns=busy_until, dur_ns=pl.col("start_ns") - busy_until)
        .filter(pl.col("dur_ns") >= int(np.clip(step_ns * _SHARE_OF_STEP, *_LONG_GAP_NS)))
    )


def host_activity(profile: Profile, gaps: pl.DataFrame) -> Ints:
    """The innermost op, or else Python call, that ran through the middle half of each gap.

    It is sought on the thread that launched the next work, or else on the busiest one.
    """
    index = slice_index(profile)
    op_tracks = profile.tracks.filter(kind="host_ops")["id"].implode()
    ops = profile.slices.select("id", "track").filter(pl.col("track").is_in(op_tracks))
    if ops.is_empty() or gaps.is_empty():
        return np.full(gaps.height, NO_SLICE)
    on_busiest = ops.group_by("track").agg(pl.col("id").min(), pl.len()).sort("len", "id")["id"][-1]
    on_thread = as_ints(gaps["launcher"].fill_null(on_busiest))
    start, quarter = as_ints(gaps["start_ns"]), as_ints(gaps["dur_ns"]) // 4

    # Stacked ranks list the steps of one rank only.
    step_slices = as_ints(find_steps(layout_of(profile))["slice"])

    def innermost(kind: TrackKind) -> Ints:
        found = index.enclosing(index.beside(on_thread, kind), start + quarter, start + 3 * quarter)
        return np.where(np.isin(found, step_slices), NO_SLICE, found)

    op = innermost("host_ops")
    return np.where(op != NO_SLICE, op, innermost("python_frames"))
