"""Long spans in which a device had nothing to do, and what the host was doing meanwhile."""

import numpy as np
import polars as pl

from npulens.advice.findings import occurrences, skipping
from npulens.advice.workload import typical_step_ns, work_of_steps
from npulens.model.intervals import covered_in_each, without
from npulens.model.lookup import slice_index, source_lines, step_marks
from npulens.model.profile import Profile
from npulens.model.tables import NO_SLICE, Ints, TrackKind, as_ints, slice_ids
from npulens.model.work_steps import device_work
from npulens.replay.steps import replay_of

# A gap is long from this share of a step, but never under the first time and always at the second.
_SHARE_OF_STEP = 0.05
_LONG_GAP_NS = (100_000, 1_000_000)
# The profiler's own start and end lie at a capture's edges, so only much time there counts.
_SHARE_AT_AN_EDGE = 0.2
_SHORTEST_SILENCE_NS = 20_000_000

_ADVICE = "No recorded kernel or collective was running. "
_BY_ACTIVITY = {
    "DataLoader": "Load data ahead of the step: raise num_workers and set pin_memory=True.",
    r"aten::(?:item|_local_scalar_dense|to|_to_copy|copy_)$": "The host was copying or waiting for "
    "a copy. Copy less often, or with non_blocking=True from pinned memory.",
}
_FIRST_USE = r"Launch|Module|StreamCreate|GetStreamPriority|SetDevice|Binary"
_WARM_UP = (
    "The host was in `{}`. That is slow when a kernel or the runtime is first used: profile after "
    "a few steps of warm-up."
)
_COMPILING = (
    "The host was in `{}`, which compiles an operator or looks it up. Profile after a few steps of "
    "warm-up, and try `torch_npu.npu.set_compile_mode(jit_compile=False)`."
)
_ALLOCATING = (
    "The host was in `{}`, because PyTorch's cache had no fitting block. That is normal in the "
    "first steps: profile later ones."
)
_LATE = "The host queued work too late. Shorten this call, or move it off the step."
_UNTRACED = (
    "No single recorded call explains it, so it is probably Python code. Profile with "
    "with_stack=True to see which."
)
_GARBAGE = " Python's garbage collector can also pause this long."
_RECORD_GARBAGE = " The profiler records it with gc_detect_threshold=1."
_UNEXPLAINED = (
    "The host was not the cause: it was waiting, or had already queued the next work. The device "
    "may have been busy with work that was not recorded, such as a graph's kernels, an earlier "
    "step's or another process's. Record several steps in a row to see it."
)
_MEANWHILE = " Meanwhile the host was in `{}`."
_NO_HOST = "To see what the host was doing, profile with ProfilerActivity.CPU and open the trace."


def idle_gaps(profile: Profile, causes: pl.DataFrame) -> pl.DataFrame:
    """Leaves out the gaps that these occurrences, found by other advisors, explain."""
    gaps = pl.concat([_long_gaps(profile), _edges(profile)])
    explained = _spans(causes)
    gaps = gaps.filter(~_is_mostly_in(gaps, explained))
    activity = host_activity(profile, gaps)
    path = replay_of(profile).path
    is_unexplained = pl.lit(_is_mostly_in(gaps, path.filter(cause="unexplained")))
    has_host = profile.tracks["kind"].is_in(["host_ops", "runtime"]).any()
    garbage = _GARBAGE + _RECORD_GARBAGE * profile.capture.is_ascend
    name, call = pl.col("activity"), pl.col("call")
    advice = pl.coalesce(
        pl.when(not has_host).then(pl.lit(_NO_HOST)),
        pl.when(is_unexplained).then(
            pl.concat_str(pl.lit(_UNEXPLAINED), pl.format(_MEANWHILE, call), ignore_nulls=True)
        ),
        *(pl.when(name.str.contains(key)).then(pl.lit(text)) for key, text in _BY_ACTIVITY.items()),
        pl.when(call.str.contains(_FIRST_USE)).then(pl.format(_WARM_UP, call)),
        pl.when(call.str.contains("aclopCompile")).then(pl.format(_COMPILING, call)),
        pl.when(call.str.contains("Malloc")).then(pl.format(_ALLOCATING, call)),
        pl.when(name.is_not_null() | call.is_not_null()).then(pl.lit(_LATE)),
        pl.when(pl.col("dur_ns") >= _SHORTEST_SILENCE_NS).then(pl.lit(_UNTRACED + garbage)),
        pl.lit(_UNTRACED),
    )
    names = profile.slices["name"]
    rows = gaps.with_columns(
        profile.slices["track"].gather(gaps["slice"]),
        id=slice_ids(activity),
        activity=names.gather(slice_ids(activity)),
        call=names.gather(_runtime_calls(profile, gaps)),
        source=source_lines(profile, activity),
    ).with_columns(
        title=pl.concat_str(
            pl.lit("Device idle"),
            pl.when(is_unexplained & has_host)
            .then(pl.lit(" for no recorded reason"))
            .otherwise(", host in " + name.fill_null(call).str.replace(r" at 0x[0-9a-f]+", "")),
            ignore_nulls=True,
        ),
        advice=_ADVICE + advice,
        time_ns="dur_ns",
        slices=pl.concat_list("id").list.drop_nulls(),
        **{
            edit.name: pl.when(~is_unexplained & has_host).then(edit)
            for edit in _skipping_the_rest(gaps, explained)
        },
    )
    return occurrences(
        rows,
        time_kind="idle",
        area="host",
        assumption="The host's work during these gaps is moved off the step. An upper bound.",
    )


def _skipping_the_rest(gaps: pl.DataFrame, explained: pl.DataFrame) -> pl.DataFrame:
    """The edit of each gap, which leaves out what another finding already claims."""
    rest = without(gaps, explained).group_by("row", maintain_order=True)
    return rest.agg(skipped_from_ns="start_ns", skipped_to_ns="end_ns").drop("row")


def _is_mostly_in(gaps: pl.DataFrame, spans: pl.DataFrame) -> pl.Series:
    return pl.Series(covered_in_each(gaps, spans)) > gaps["dur_ns"] / 2


def _spans(found: pl.DataFrame) -> pl.DataFrame:
    """What each occurrence would skip, or else its own span."""
    own = skipping()
    start, end = (pl.coalesce(name, own[name]).explode(empty_as_null=False) for name in own)
    return found.select(start_ns=start, dur_ns=end - start)


def _runtime_calls(profile: Profile, gaps: pl.DataFrame) -> pl.Series:
    """A runtime call that ran through the middle half of each gap, on any thread."""
    start, quarter = as_ints(gaps["start_ns"]), as_ints(gaps["dur_ns"]) // 4
    found = np.full(gaps.height, NO_SLICE)
    for track in profile.tracks.filter(kind="runtime")["id"]:
        on_track = np.full(gaps.height, track)
        calls = slice_index(profile).enclosing(on_track, start + quarter, start + 3 * quarter)
        found = np.maximum(found, calls)
    return slice_ids(found)


def _edges(profile: Profile) -> pl.DataFrame:
    """The steps' time before the device's first work and after its last, as `_long_gaps` gives."""
    work, path = device_work(profile), replay_of(profile).path
    if work.is_empty() or path.is_empty():
        return _long_gaps(profile).clear()
    bounds = pl.min("start_ns"), (pl.col("start_ns") + pl.col("dur_ns")).max().alias("end_ns")
    (opens, closes), (first, last) = (frame.select(bounds).row(0) for frame in (path, work))
    edges = work[[0, -1]].select(
        "slice",
        "launcher",
        start_ns=pl.Series([opens, last]),
        dur_ns=pl.Series([first - opens, closes - last]),
        advisor=pl.lit("idle_edge"),
    )
    shortest_ns = max(_LONG_GAP_NS[1], (closes - opens) * _SHARE_AT_AN_EDGE)
    return edges.filter(pl.col("dur_ns") >= shortest_ns)


def _long_gaps(profile: Profile) -> pl.DataFrame:
    is_long = pl.col("dur_ns") >= long_gap_ns(profile)
    return device_gaps(profile).filter(is_long).with_columns(advisor=pl.lit("idle_gap"))


def long_gap_ns(profile: Profile) -> int:
    return int(np.clip(typical_step_ns(profile) * _SHARE_OF_STEP, *_LONG_GAP_NS))


def device_gaps(profile: Profile) -> pl.DataFrame:
    """Each gap's span, and the `slice` and `launcher` of the work that ends it."""
    busy_until = (pl.col("start_ns") + pl.col("dur_ns")).cum_max().shift().over("device")
    return (
        device_work(profile)
        .select("slice", "launcher", start_ns=busy_until, dur_ns=pl.col("start_ns") - busy_until)
        # A kernel that began before the capture is not recorded, which leaves a gap in the backlog.
        .join(work_of_steps(profile), on="slice", how="semi", maintain_order="left")
        .filter(pl.col("dur_ns") > 0)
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
    step_slices = as_ints(step_marks(profile)["slice"])

    def innermost(kind: TrackKind) -> Ints:
        found = index.enclosing(index.beside(on_thread, kind), start + quarter, start + 3 * quarter)
        return np.where(np.isin(found, step_slices), NO_SLICE, found)

    op = innermost("host_ops")
    return np.where(op != NO_SLICE, op, innermost("python_frames"))
