"""Optimizers that update each parameter with ops of its own."""

import polars as pl

from npulens.advice.findings import host_occurrences, no_occurrences
from npulens.advice.host_calls import slices_named, within
from npulens.advice.workload import workload_of
from npulens.model.arguments import raw_member
from npulens.model.lookup import launch_index, recorded_args
from npulens.model.profile import Profile
from npulens.model.tables import as_ints

_FUSED_ON_NPU = "SGD|Adadelta|Lamb|Adam|AdamW|AdamP|BertAdam|RMSprop|RMSpropTF"
_FUSED_ON_GPU = "SGD|Adam|AdamW"
# What `fused=True` calls, and what MindSpeed's optimizers call.
_FUSED_OPS = r"^aten::_fused_|npu_(?:bert_)?apply_adam"
_BF16 = r"(?i)bf16|bfloat16"
_FITTING_DTYPES = r"(?i)\b(?:c10::half|float|float16|float32)\b"
# These wrap the optimizer and own its buffers.
_OWN_OPTIMIZERS = ("megatron", "deepspeed", "fsdp")

_NPU_ADVICE = (
    "The fused optimizer updates all parameters with a few kernels over merged buffers. Parameters "
    "must be fp32 or fp16, and neither they nor their gradients may be reallocated afterwards. It "
    "has no `maximize`."
)
_NPU_CODE = """\
# Before any scheduler is made. The groups carry their own hyperparameters.
optimizer = torch_npu.optim.NpuFused{}(optimizer.param_groups)
# In the loop, and in place of model.zero_grad(): set_to_none=True raises.
optimizer.zero_grad(set_to_none=False)"""
_GPU_ADVICE = "With `fused=True`, one kernel does the whole update for many parameters at once."
_GPU_CODE = """\
# Before any scheduler is made. The groups carry their own hyperparameters.
groups = [dict(group, fused=True, foreach=None) for group in optimizer.param_groups]
optimizer = torch.optim.{}(groups, fused=True)"""


def fused_optimizers(profile: Profile) -> pl.DataFrame:
    workload = workload_of(profile)
    on_gpu = workload.device == "gpu"
    pattern = rf"^Optimizer\.step#({_FUSED_ON_GPU if on_gpu else _FUSED_ON_NPU})\.step$"
    steps = slices_named(profile, "host_ops", pattern)
    if steps.is_empty() or (workload.framework in _OWN_OPTIMIZERS and not on_gpu):
        return no_occurrences()
    kind = pl.col("name").str.extract(pattern)
    rows = _with_ops(profile, steps).filter(~pl.col("is_fused").fill_null(False))
    if on_gpu:
        rows = rows.with_columns(
            title=pl.format("Use torch.optim.{} with fused=True", kind),
            advice=pl.lit(_GPU_ADVICE),
            code=pl.format(_GPU_CODE, kind),
        )
    else:
        dtypes = _parameter_dtypes(profile, rows)
        rows = rows.filter(~dtypes.str.contains(_BF16)).with_columns(
            title=pl.format("Use torch_npu.optim.NpuFused{}", kind),
            advice=pl.lit(_NPU_ADVICE),
            code=pl.format(_NPU_CODE, kind),
        )
    # Without a device the ops do the arithmetic themselves, and their dispatch is unknown.
    is_modelled = pl.col("factor").is_between(0, 1, closed="none") & (workload.device is not None)
    return host_occurrences(
        profile,
        rows.with_columns(scaled=pl.when(is_modelled).then(pl.concat_list("id"))),
        advisor="fused_optimizer",
        assumption="Each kind of op in the update is dispatched once. The kernels take as long.",
    )


def _with_ops(profile: Profile, steps: pl.DataFrame) -> pl.DataFrame:
    """Each step with its `ops`, whether it `is_fused`, and the `factor` of calls that remain."""
    ops = within(slices_named(profile, "host_ops", "^(?:aten|npu)::"), steps["id"], profile)
    called = pl.col("name").filter(pl.col("parent") == pl.col("owner"))
    facts = ops.group_by("owner").agg(
        ops="id",
        is_fused=pl.col("name").str.contains(_FUSED_OPS).any(),
        factor=called.n_unique() / called.len().clip(1),
    )
    return steps.join(facts, left_on="id", right_on="owner", how="left", maintain_order="left")


def _parameter_dtypes(profile: Profile, steps: pl.DataFrame) -> pl.Series:
    """For each step, every input type that was recorded in it, as one text."""
    owner, launched = launch_index(profile).launched(as_ints(steps["id"]))
    of_kernels = pl.DataFrame({"step": owner, "slice": launched}).join(profile.kernels, on="slice")
    ops = steps.select("ops", step=pl.int_range(pl.len())).explode("ops", empty_as_null=False)
    seen = pl.concat(
        [
            of_kernels.select("step", types=pl.col("input_dtypes").list.join(" ")),
            ops.select("step", types=_input_types(profile, ops["ops"])),
        ]
    )
    texts = seen.unique().group_by("step").agg(pl.col("types").str.join(" "))
    # The foreach ops take lists, whose type is not recorded. A gradient has its parameter's.
    gradients = slices_named(profile, "host_ops", "^torch::autograd::AccumulateGrad$")["id"]
    of_gradients = " ".join(_input_types(profile, gradients).drop_nulls().unique())
    types = pl.col("types")
    return (
        steps.select(step=pl.int_range(pl.len()))
        .join(texts, on="step", how="left", maintain_order="left")
        .select(
            pl.when(types.str.contains(_BF16) | types.str.contains(_FITTING_DTYPES))
            .then(types)
            .otherwise(pl.lit(of_gradients))
        )
        .to_series()
    )


def _input_types(profile: Profile, ids: pl.Series) -> pl.Series:
    args = recorded_args(profile).gather(ids).to_frame()
    # Ascend parts the items with an escaped line break, whose last letter would join the next word.
    return args.select(raw_member("Input type").str.replace_all(r"\\[rn]", " ")).to_series()
