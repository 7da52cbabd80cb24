"""A host that cannot launch kernels as fast as the device runs them."""

import numpy as np
import polars as pl

from npulens.advice.advisors.host_pauses import LOADER_CALL
from npulens.advice.findings import no_occurrences, occurrences
from npulens.advice.host_calls import has_slice_named, outermost_op, slices_named
from npulens.advice.wording import listed, sentences
from npulens.advice.workload import Workload, work_of_steps, workload_of
from npulens.model.intervals import without
from npulens.model.lookup import slice_index, source_lines
from npulens.model.notes import format_duration
from npulens.model.profile import Profile
from npulens.model.tables import GRAPH_LAUNCH, NO_SLICE, Ints, as_ints, slice_ids
from npulens.replay.steps import replay_of

_SHARE_OF_PATH = 0.05
# No op takes this long to dispatch. Such a stall has a cause of its own, which `idle_gaps` names.
_STALL_NS = 1_000_000
_MODULE = "nn.Module: "
_LEAST_SHARE_NAMED = 0.05


def slow_dispatch(profile: Profile) -> pl.DataFrame:
    launches = _launches(profile)
    if launches.is_empty():
        return no_occurrences()
    path = replay_of(profile).path
    on_host = path.filter(pl.col("cause").is_in(["host", "launch"]))
    pauses = pl.concat(
        frame.select("start_ns", "dur_ns")
        for frame in (
            on_host.filter(pl.col("dur_ns") >= _STALL_NS),
            slices_named(profile, "host_ops", LOADER_CALL),
            slices_named(profile, "other", "^GC$"),
        )
    )
    steps = launches.group_by("step").agg(
        pl.min("start_ns"), pl.max("end_ns"), pl.first("track"), launches=pl.len()
    )
    steps = steps.with_columns(dur_ns=pl.col("end_ns") - pl.col("start_ns"))
    spans = without(steps, pauses).sort("start_ns")
    spans = spans.with_columns(steps["step"].gather(spans["row"]))
    held = (
        on_host.sort("start_ns")
        .join_asof(spans.select("start_ns", "end_ns", of_step="step"), on="start_ns")
        .filter(pl.col("start_ns") < pl.col("end_ns"))
    )
    if held["dur_ns"].sum() <= int(path["dur_ns"].sum()) * _SHARE_OF_PATH:
        return no_occurrences()
    per_step = spans.group_by("step").agg(skipped_from_ns="start_ns", skipped_to_ns="end_ns")
    times = held.group_by(step="of_step").agg(time_ns=pl.sum("dur_ns"))
    rows = steps.join(per_step, on="step", nulls_equal=True).join(
        times, on="step", nulls_equal=True
    )
    remedy, code = _remedy(profile, workload_of(profile))
    return occurrences(
        rows,
        advisor="host_dispatch",
        title="The host launches work more slowly than the device runs it",
        advice=sentences(
            _pace(profile, launches, steps.height, int(held["dur_ns"].sum())),
            _costliest(profile, held),
            remedy,
            _overhead(profile),
        ),
        code=code,
        time_kind="host",
        area="host",
        assumption="From a step's first launch to its last, dispatch costs nothing, as when a "
        "graph is replayed. Waits, data loading and stalls of 1 ms remain. An upper bound.",
    )


def _launches(profile: Profile) -> pl.DataFrame:
    """Each call that started device work: `step`, `track`, and its span from op to launch."""
    index = slice_index(profile)
    work = (
        work_of_steps(profile)
        .select(
            "step",
            "launcher",
            op=pl.coalesce("launcher", "launch_call"),
            call=pl.coalesce("launch_call", "launcher"),
        )
        .drop_nulls("call")
        # A graph is one launch. Without runtime calls, each kernel of an op counts.
        .filter(pl.col("call").is_first_distinct() | (pl.col("call") == pl.col("launcher")))
    )
    call = as_ints(work["call"])
    op = as_ints(outermost_op(profile, as_ints(work["op"])).fill_null(pl.Series(call)))
    return work.select(
        "step",
        track=index.track[op],
        start_ns=index.start[op],
        end_ns=np.maximum(index.end[op], index.end[call]),
    )


def _pace(profile: Profile, launches: pl.DataFrame, steps: int, held_ns: int) -> str:
    kernel_ns = profile.kernels.join(profile.collectives, on="slice", how="anti")["dur_ns"]
    typical = (
        f", while the median kernel runs for {format_duration(np.median(as_ints(kernel_ns)))}"
        if len(kernel_ns)
        else ""
    )
    return (
        f"A step makes {launches.height / steps:,.0f} launches. On average each holds the critical "
        f"path for {format_duration(held_ns / launches.height)} on the host{typical}."
    )


def _costliest(profile: Profile, held: pl.DataFrame) -> str | None:
    """Python that was not traced counts for the op that it leads up to."""
    index = slice_index(profile)
    ids = _on_calling_thread(profile, as_ints(held["slice"]))
    op = outermost_op(profile, np.where(ids == NO_SLICE, ids, index.caller(ids, "host_ops")))
    costs = (
        held.select("dur_ns", op=op.fill_null(strategy="backward"))
        .group_by("op")
        .sum()
        .drop_nulls()
    )
    ops, names = as_ints(costs["op"]), profile.slices["name"]
    module = index.nearest(
        index.caller(ops, "python_frames"), lambda ids: names.gather(ids).str.starts_with(_MODULE)
    )
    costs = costs.with_columns(
        ops=names.gather(ops),
        modules=names.gather(slice_ids(module)).str.replace_all(rf"^{_MODULE}|_\d+$", ""),
        lines=source_lines(profile, ops).str.replace(r"^.*[/\\]", ""),
    )

    def top(key: str) -> str | None:
        share = pl.sum("dur_ns") / held["dur_ns"].sum()
        rows = costs.drop_nulls(key).group_by(key).agg(share=share).sort(-pl.col("share"), key)
        rows = rows.filter(pl.col("share") >= _LEAST_SHARE_NAMED).head(3)
        items = [f"{name} ({share:.0%})" for name, share in rows.iter_rows()]
        return f"The costliest {key}: {listed(items)}." if items else None

    return sentences(top("modules"), top("lines")) or top("ops")


def _on_calling_thread(profile: Profile, ids: Ints) -> Ints:
    """Slices of the host as they are, and `NO_SLICE` for those of a device."""
    kinds = profile.tracks["kind"].gather(profile.slices["track"].gather(slice_ids(ids)))
    is_host = kinds.is_in(["host_ops", "runtime", "python_frames", "task_queue"])
    return np.where(is_host.fill_null(False).to_numpy(), ids, NO_SLICE)


def _remedy(profile: Profile, workload: Workload) -> tuple[str, str | None]:
    if has_slice_named(profile, GRAPH_LAUNCH):
        return (
            "Graphs are already replayed here. Bring the ops between them into the graph, and "
            "prepare the next inputs while the device works.",
            None,
        )
    if workload.is_serving:
        return "Let the engine replay its decoding steps as graphs.", (
            "# Leave out --disable-cuda-graph."
            if workload.framework == "sglang"
            else "# Leave out --enforce-eager.\n"
            """--compilation-config '{"cudagraph_mode":"FULL_DECODE_ONLY"}'"""
        )
    advice = "Launch less for the same work: run larger batches and fuse ops. With fixed shapes, "
    if workload.device != "npu":
        return (
            advice + "replay the step as a graph.",
            'model = torch.compile(model, mode="reduce-overhead")',
        )
    return (
        advice + "replay the step as a graph (`torch.npu.graph`). In eager mode these settings cut "
        "part of the cost; the first may raise peak memory, and raises an error in graph capture.",
        "export TASK_QUEUE_ENABLE=2\nexport CPU_AFFINITY_CONF=2",
    )


def _overhead(profile: Profile) -> str:
    if "python_frames" in profile.tracks["kind"]:
        return "Recording stacks slows the host a lot: confirm this with `with_stack=False`."
    return "The profiler itself slows the host, so the real gain is smaller."
