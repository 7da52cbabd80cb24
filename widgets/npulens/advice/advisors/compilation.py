"""Operators that are compiled while the model runs, and the changing shapes that cause it."""

import polars as pl

from npulens.advice.findings import host_occurrences, no_occurrences, occurrences
from npulens.advice.host_calls import per_process, slices_named
from npulens.advice.kernel_kinds import op_type
from npulens.advice.wording import listed, sentences
from npulens.advice.workload import workload_of
from npulens.model.arguments import raw_member
from npulens.model.lookup import recorded_args
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.model.work_steps import device_work, step_at

# The vendor's threshold: a few ops go this way in most models, whatever the compile mode.
_FEWEST_COMPILES = 20
_NO_JIT = "torch_npu.npu.set_compile_mode(jit_compile=False)"
_COMPILES_ON_NPU = r"(?:^|@)opCompile$"
_COMPILES_IN_TORCH = r"^(?:_compile\.compile_inner|entire_frame_compile) \(dynamo_timed\)"
_SHARE_OF_NEW_SHAPES = 0.1


def operator_compilation(profile: Profile) -> pl.DataFrame:
    calls = slices_named(profile, "runtime", "aclopCompileAndExecute$")
    calls = calls.filter(per_process(profile, calls, pl.len()) >= _FEWEST_COMPILES)
    return host_occurrences(
        profile,
        calls.with_columns(scaled=pl.concat_list("id")),
        advisor="operator_compilation",
        title="Operators go through the compiler when dispatched",
        advice="Each of these calls compiles an operator or looks up one compiled before. With "
        "JIT compilation off, operators that have a prebuilt kernel skip that.",
        code=_NO_JIT,
        factor=0.0,
        assumption="These calls cost the host nothing. An upper bound.",
    )


def dynamic_shapes(profile: Profile) -> pl.DataFrame:
    """Steps in which many kernels have shapes that no earlier step had."""
    workload = workload_of(profile)
    # A server's batch changes with every request, and its engine already pads for that.
    if profile.steps.height < 2 or workload.is_serving:
        return no_occurrences()
    kernels = _shaped_kernels(profile)
    step = pl.col("step")
    is_new = (step == step.min().over("name", "shapes")) & (step > step.min().over("name"))
    kernels = kernels.with_columns(is_new=is_new)
    changed = (
        kernels.group_by("step")
        .agg(share=pl.col("is_new").mean(), slices=pl.col("slice").filter("is_new"))
        .filter(pl.col("share") >= _SHARE_OF_NEW_SHAPES)
        .join(profile.steps.drop("slice"), on="step")
    )
    if changed.is_empty():
        return no_occurrences()
    compiles = pl.concat(
        [
            slices_named(profile, "runtime", _COMPILES_ON_NPU),
            slices_named(profile, "host_ops", _COMPILES_IN_TORCH),
        ]
    )
    compiled = compiles.group_by(step_at(profile, as_ints(compiles["start_ns"])).alias("step")).agg(
        scaled="id", time_ns=pl.col("dur_ns").sum()
    )
    commonest = kernels.filter("is_new").group_by("op").len().sort(-pl.col("len").cast(int), "op")
    share = changed.select(pl.col("share").mean()).item()
    on_npu = workload.device == "npu"
    advice = sentences(
        f"In these steps {share:.0%} of the kernels have shapes that no earlier step had, most of "
        f"all in {listed(commonest['op'].drop_nulls().head(3).to_list())}. Each new shape misses "
        "the caches of compiled and tuned kernels, and rules out replaying a graph. Pad the inputs "
        "to a few fixed sizes.",
        "Where they must vary, turn JIT compilation off and enlarge the host's caches: "
        "`ACLNN_CACHE_LIMIT=100000`, `HOST_CACHE_CAPACITY=20`."
        if on_npu
        else "Where they must vary, compile with `dynamic=True` and leave `cudnn.benchmark` off.",
    )
    return occurrences(
        changed.join(compiled, on="step", how="left"),
        advisor="dynamic_shapes",
        title="Shapes change from step to step",
        advice=advice,
        code=_NO_JIT if on_npu else None,
        time_kind="host",
        area="host",
        factor=0.0,
        assumption="Nothing is compiled in these steps. The cost of padding is not counted.",
    )


def _shaped_kernels(profile: Profile) -> pl.DataFrame:
    """`slice`, `step`, `name`, `op` and `shapes`: a kernel's own, or else its launcher's."""
    steps = device_work(profile).select("slice", "step").drop_nulls()
    kernels = profile.kernels
    if kernels["input_shapes"].count():
        shaped = kernels.select("slice", "name", op=op_type(), shapes="input_shapes")
    else:
        launcher = profile.slices["name"].gather(kernels["launcher"])
        shaped = kernels.select(
            "slice", args=recorded_args(profile).gather(kernels["launcher"])
        ).select("slice", name=launcher, op=launcher, shapes=raw_member("Input Dims"))
    return shaped.drop_nulls("shapes").join(steps, on="slice")
