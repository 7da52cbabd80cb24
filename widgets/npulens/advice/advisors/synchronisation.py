"""Places where the host waits for the device, and what it waited for."""

import polars as pl

from npulens.advice.findings import host_occurrences
from npulens.advice.host_calls import outermost_op, slices_named
from npulens.advice.kernel_kinds import short_name
from npulens.advice.workload import step_count, typical_step_ns, workload_of
from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.replay.steps import replay_of

_WAITS = r"(?:aclrtSynchronize(?:Stream|Device|Event)\w*|(?:cuda|hip)\w+Synchronize)$"
# Reading a tensor that lives on the host takes a few microseconds.
_SHORTEST_GUESSED_WAIT_NS = 100_000
_FEWEST_BLOCKING_LAUNCHES = 20
_SHARE_OF_STEP = 0.001

_CAUSES = {"communication": "communication", "compute": "kernels", "copy": "copies"}
_REMEDY = (
    "Keep values on the device, read them every few steps, and copy with `non_blocking=True` from "
    "pinned memory."
)
_EXPLICIT = (
    "The program asks for this wait. Remove the call, unless it serves a timer that you need."
)
_INFERRED = "No runtime calls were recorded, so this is inferred from how long a read took."
_NOT_WAITING = "The host no longer waits here. The work that it waited for takes as long."


def synchronisations(profile: Profile) -> pl.DataFrame:
    advice = pl.lit("The cost is that no work is queued meanwhile, so the device runs dry. ")
    if "runtime" in profile.tracks["kind"] or profile.kernels.is_empty():
        rows = _recorded_waits(profile)
        if _blocks_on_every_launch(profile, rows):
            return _blocking_launches(profile, rows)
        is_explicit = pl.col("title").str.contains("Synchronize")
        advice += pl.when(is_explicit).then(pl.lit(_EXPLICIT)).otherwise(pl.lit(_REMEDY))
    else:
        reads = slices_named(profile, "host_ops", "^aten::_local_scalar_dense$")
        rows = reads.filter(pl.col("dur_ns") >= _SHORTEST_GUESSED_WAIT_NS).with_columns(
            title=pl.lit("Likely synchronisation to read a value")
        )
        advice += pl.lit(f"{_REMEDY} {_INFERRED}")
    opening = pl.lit(_awaited(profile, rows)).fill_null("The host waits for the device.")
    found = host_occurrences(
        profile,
        rows.with_columns(advice=opening + " " + advice, unblocked=pl.concat_list("id")),
        advisor="synchronisation",
        assumption=_NOT_WAITING,
    )
    least_ns = typical_step_ns(profile) * step_count(profile) * _SHARE_OF_STEP
    return found.filter(pl.sum("time_ns").over("title", "source") >= least_ns)


def _awaited(profile: Profile, rows: pl.DataFrame) -> pl.Series:
    """For each wait, a sentence on the task that held it longest, or else that ended it."""
    replay = replay_of(profile)
    waits = replay.waited_for(rows["id"]).sort("start_ns")
    tasks = replay.path.filter(pl.col("cause").is_in(list(_CAUSES))).select(
        "slice", "cause", "dur_ns", end_ns=pl.col("start_ns") + pl.col("dur_ns")
    )
    longest = (
        tasks.sort("end_ns")
        .join_asof(
            waits.select("owner", "start_ns", "wait_ns"), left_on="end_ns", right_on="start_ns"
        )
        .filter(pl.col("end_ns") <= pl.col("start_ns") + pl.col("wait_ns"))
        .sort("dur_ns", descending=True, maintain_order=True)
    )
    awaited = pl.concat(
        [
            longest.select("owner", "cause", "slice"),
            waits.select("owner", "cause", slice="waited_for"),
        ]
    ).unique("owner", keep="first")
    awaited = rows.join(awaited, left_on="id", right_on="owner", how="left", maintain_order="left")
    sentence = pl.format(
        "The host waits for {}, such as `{}`, and that work would remain.",
        pl.col("cause").cast(pl.String).replace_strict(_CAUSES, default="the device's work"),
        short_name(pl.lit(profile.slices["name"].gather(awaited["slice"]))),
    )
    return awaited.with_columns(sentence=sentence)["sentence"]


def _recorded_waits(profile: Profile) -> pl.DataFrame:
    waits = slices_named(profile, "runtime", _WAITS)
    op = outermost_op(profile, slice_index(profile).caller(as_ints(waits["id"]), "host_ops"))
    culprit = pl.coalesce(profile.slices["name"].gather(op), pl.col("name").str.extract(r"\w+$", 0))
    # A wait before the first op or after the last one is the profiler's own, or a timer's.
    op_starts = pl.lit(slices_named(profile, "host_ops", "^aten::")["start_ns"])
    is_among_ops = pl.col("start_ns").is_between(op_starts.min(), op_starts.max())
    return waits.with_columns(op=op, title=pl.format("Synchronisation in {}", culprit)).filter(
        pl.col("op").is_not_null() | is_among_ops.fill_null(True)
    )


def _blocks_on_every_launch(profile: Profile, waits: pl.DataFrame) -> bool:
    """One op may launch several kernels before it waits."""
    return waits.height >= max(_FEWEST_BLOCKING_LAUNCHES, profile.kernels.height / 2) and (
        waits["title"].n_unique() > 3 or _is_blocking_set(profile)
    )


def _is_blocking_set(profile: Profile) -> bool:
    return profile.capture.environment.get("ASCEND_LAUNCH_BLOCKING") == "1"


def _blocking_launches(profile: Profile, waits: pl.DataFrame) -> pl.DataFrame:
    variable = f"{'ASCEND' if workload_of(profile).device == 'npu' else 'CUDA'}_LAUNCH_BLOCKING"
    cause = "was set" if _is_blocking_set(profile) else "does that"
    found = host_occurrences(
        profile,
        waits.with_columns(unblocked=pl.concat_list("id")),
        advisor="blocking_launches",
        title="The host waits after most launches",
        advice=f"Host and device take turns instead of working side by side. `{variable}=1` "
        f"{cause}, and is meant for debugging.",
        code=f"unset {variable}",
        assumption="The host waits after none of them.",
    )
    # One cause, so one finding for all lines.
    return found.with_columns(source=pl.lit(None, pl.String))
