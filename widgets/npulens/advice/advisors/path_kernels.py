"""The kernels, or without a device the ops, that hold most of the critical path."""

import polars as pl

from npulens.advice import kernel_kinds as kinds
from npulens.advice.attention_setup import attention_remedy
from npulens.advice.findings import device_occurrences, host_occurrences, no_occurrences
from npulens.advice.host_calls import outermost_op
from npulens.advice.wording import listed, sentences
from npulens.advice.workload import Workload, work_of_steps, workload_of
from npulens.analysis.roofline import roofline
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.replay.steps import replay_of

_SHARE_OF_PATH = 0.1
# Kinds are listed until they hold this share of the path's compute.
_MOST = 0.75
_SHORTEST_OPS_NS = 500_000
_ARITHMETIC = [kinds.MATMUL, kinds.ATTENTION, kinds.CONVOLUTION]
_YARDSTICK = "A yardstick of what is at stake, not a forecast."
_EXPERTS = r"(?i)grouped|moe|matmul_ogs"
_QUANTISED = r"(?i)quant|fp[48]|int[48]|w[48]a\d|e4m3|marlin|awq|gptq"
_LEFT_OUT = "Kernels with a finding of their own are not counted here."


def path_kernels(profile: Profile, explained: pl.Series) -> pl.DataFrame:
    """`explained` kernels have a remedy of their own, which this yardstick would outrank."""
    path = replay_of(profile).path
    path_ns = int(path["dur_ns"].sum())
    held = path.filter(cause="compute").group_by("slice").agg(path_ns=pl.sum("dur_ns"))
    kernels = profile.kernels.join(profile.collectives, on="slice", how="anti")
    kernels = kernels.join(work_of_steps(profile), on="slice", how="semi")
    others = kernels.filter(~pl.col("slice").is_in(explained.implode()))
    left_out = _LEFT_OUT if others.height < kernels.height else None
    kernels = kinds.with_kinds(others).join(held, on="slice", how="left")
    # A capture cut from a longer run may spend most of its path on work that it does not hold.
    recorded_ns = path_ns - int(path.filter(cause="unexplained")["dur_ns"].sum())
    if kernels["path_ns"].sum() <= recorded_ns * _SHARE_OF_PATH:
        return no_occurrences()
    kernels = kernels.with_columns(label=_label(profile, kernels))
    # cuDNN runs many convolutions with plain matrix kernels.
    is_convolution = (pl.col("kind") == kinds.MATMUL) & pl.col("label").str.contains("::.*conv")
    kernels = kernels.with_columns(
        kind=pl.when(is_convolution).then(pl.lit(kinds.CONVOLUTION)).otherwise("kind")
    )
    leading = _leading(kernels, "kind")
    kernels = kernels.join(leading.select("kind"), on="kind", how="semi")
    kernels = kernels.join(_roof_shares(profile), on="slice", how="left").with_columns(
        roof_share=pl.when(pl.col("kind").is_in(_ARITHMETIC)).then("roof_share")
    )
    workload = workload_of(profile)
    is_cut = recorded_ns < path_ns * _MOST
    whole, whole_ns = ("the path's recorded work", recorded_ns) if is_cut else ("the path", path_ns)
    advice = (
        _about(kernels.filter(kind=kind), f"{ns / whole_ns:.0%} of {whole}", workload)
        for kind, ns in leading.rows()
    )
    bound = ", or reach the chip's roof if that is nearer" if kernels["roof_share"].count() else ""
    return device_occurrences(
        profile,
        kernels.with_columns(
            new_ns=pl.col("dur_ns") * pl.col("roof_share").fill_null(0).clip(0.5, 1)
        ),
        advisor="critical_kernels",
        title=f"Kernels on the critical path, most of all {leading['kind'][0]}",
        advice=sentences(*advice, left_out),
        area="compute",
        assumption=f"These kernels run twice as fast{bound}. {_YARDSTICK}",
    )


def path_ops(profile: Profile) -> pl.DataFrame:
    """On a CPU the ops do the work themselves."""
    if workload_of(profile).device:
        return no_occurrences()
    path = replay_of(profile).path
    path_ns = int(path["dur_ns"].sum())
    held = path.group_by(outermost_op(profile, as_ints(path["slice"])).alias("id")).agg(
        path_ns=pl.sum("dur_ns")
    )
    ops = held.join(profile.slices, on="id")
    leading = _leading(ops, "name").head(3)
    if leading["path_ns"].sum() <= max(path_ns * _SHARE_OF_PATH, _SHORTEST_OPS_NS):
        return no_occurrences()
    shares = listed([f"{name} ({ns / path_ns:.0%})" for name, ns in leading.rows()])
    found = host_occurrences(
        profile,
        ops.join(leading, on="name", how="semi").with_columns(scaled=pl.concat_list("id")),
        advisor="critical_ops",
        title=f"Ops on the critical path, most of all {leading['name'][0]}",
        advice=f"The largest parts of the path are {shares}. Call them less often, or on smaller "
        "tensors. No device work was recorded, so these times say nothing of an accelerator's.",
        factor=0.5,
        assumption=f"These ops run twice as fast. {_YARDSTICK}",
    )
    return found.with_columns(source=pl.lit(None, pl.String))


def _leading(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """The values of `key` that together hold most of `path_ns`, the largest first."""
    ns = pl.col("path_ns")
    totals = rows.group_by(key).agg(ns.sum()).sort(-ns, key)
    return totals.filter(ns.cum_sum() - ns < ns.sum() * _MOST)


def _label(profile: Profile, kernels: pl.DataFrame) -> pl.Expr:
    """Many ops share one GPU kernel's name, so there the op says more."""
    own = kinds.short_name(kinds.op_type())
    if profile.capture.is_ascend:
        return own
    op = outermost_op(profile, as_ints(kernels["launcher"]))
    return pl.coalesce(profile.slices["name"].gather(op), own)


def _roof_shares(profile: Profile) -> pl.DataFrame:
    if not profile.capture.is_ascend:
        return pl.DataFrame(schema={"slice": pl.Int64, "roof_share": pl.Float64})
    groups = roofline(profile).select("roof_share", slice="slices")
    return groups.explode("slice", empty_as_null=False)


def _about(kernels: pl.DataFrame, share: str, workload: Workload) -> str:
    kind = kernels["kind"][0]
    labels = _leading(kernels, "label")["label"].head(3).to_list()
    rated = kernels.drop_nulls("roof_share")
    roof = ""
    if rated["dur_ns"].sum() > kernels["dur_ns"].sum() / 2:
        reached = rated.select(
            pl.col("roof_share").clip(0, 1).dot("dur_ns") / pl.sum("dur_ns")
        ).item()
        roof = f", at about {reached:.0%} of the roof"
    opening = f"{kind.capitalize()}: {share} ({listed(labels)}){roof}."
    return f"{opening} {_particular_remedy(kernels, workload) or _remedy(kind, workload)}"


def _particular_remedy(kernels: pl.DataFrame, workload: Workload) -> str | None:
    """What these very kernels show, so that nothing is advised that is done already."""
    kind = kernels["kind"][0]
    if kind in _ARITHMETIC and _is_fp32(kernels):
        return "They are in fp32: run them in bf16 or fp16 with `torch.autocast`."
    if kind == kinds.ATTENTION and workload.is_training and workload.device == "npu":
        longest = kernels.sort("dur_ns").row(-1, named=True)
        return attention_remedy(longest["input_shapes"], longest["output_shapes"])
    if kind != kinds.MATMUL or workload.is_training:
        return None
    name = pl.concat_str("name", "op_type", ignore_nulls=True)
    remedy = "Batch more work for each reading of the weights"
    if _is_mostly(kernels, name.str.contains(_EXPERTS)):
        remedy = (
            "Most are the experts', and each expert that gets a token reads all its weights. Batch "
            "more work, or spread the experts over more devices"
        )
    if _is_mostly(kernels, name.str.contains(_QUANTISED)):
        return f"{remedy}. The weights are quantised already."
    return f"{remedy}, and quantise any weights that are not yet."


def _is_mostly(kernels: pl.DataFrame, condition: pl.Expr) -> bool:
    return kernels.filter(condition)["dur_ns"].sum() > kernels["dur_ns"].sum() / 2


def _is_fp32(kernels: pl.DataFrame) -> bool:
    """By the first input, or else by the words in a GPU kernel's name."""
    by_name = pl.col("name").str.contains(
        r"sgemm|scudnn|tf32|_f32f32_|_fp32_|tensorop_s1688gemm_\d"
    )
    by_dtype = pl.col("input_dtypes").list.first().is_in(["FLOAT", "FLOAT32", "DT_FLOAT"])
    return _is_mostly(kernels, pl.coalesce(by_dtype, by_name))


def _remedy(kind: str, workload: Workload) -> str:
    on_npu = workload.device == "npu"
    fuse = "Use fused operators" if on_npu else "Fuse them with `torch.compile`"
    if workload.is_compiled:
        fuse = "`torch.compile` is in use, so remove its graph breaks and fuse what it left"
    if workload.is_serving:
        fuse = "Turn on the engine's compilation and fused kernels"
    remedies = {
        kinds.MATMUL: "Keep their sizes multiples of 128, merge those that share an input, and "
        "recompute less.",
        kinds.ATTENTION: "Skip masked blocks and padding: pass a causal flag in place of a full "
        "mask, and pack the sequences."
        if workload.is_training
        else "Its time grows with the context: drop padding, and quantise any KV cache.",
        kinds.CONVOLUTION: "Keep channel counts multiples of 16."
        if on_npu
        else "Use `channels_last` and `torch.backends.cudnn.benchmark = True`.",
        kinds.OPTIMIZER: "Use a fused optimizer, or update less often by accumulating gradients.",
        kinds.COPIES: "Keep one dtype and layout from op to op: look for `.float()`, `.to()` and "
        "`.contiguous()` on large tensors.",
        kinds.INDEXING: "Index fewer, longer rows, and sort or deduplicate the indices.",
    }
    fusable = f"Each is a trip to memory. {fuse}, the largest tensors first."
    remedies |= dict.fromkeys((kinds.ELEMENTWISE, kinds.REDUCTION), fusable)
    return remedies.get(kind, "`nl.operator_stats` shows which ops launch them.")
