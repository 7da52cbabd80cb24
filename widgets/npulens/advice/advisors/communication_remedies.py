"""What a collective is for, and so what would take it off the critical path."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from npulens.advice.collectives import is_point_to_point
from npulens.advice.workload import Workload

_DUR, _EXPOSED = pl.col("dur_ns"), pl.col("exposed_ns")
_LEAST = pl.col("least_ns").fill_null(_DUR)
# Collectives that have this share of their time hidden are already set to overlap.
_ALREADY_OVERLAPPED = 0.2

_SUBJECTS = {
    "gradients": "Gradient {}",
    "parameters": "Parameter {}",
    "embeddings": "Embedding {}",
    "tensors": "Tensor-parallel {}",
}
_HALF_THE_BYTES = "The transfers take half as long, as with half the bytes."
_HALF_HIDDEN = "Half of their exposed time is hidden or saved. A yardstick, not a forecast."


@dataclass(frozen=True)
class Remedy:
    title: str
    advice: str
    assumption: str
    # Over the rows of `described_collectives` with their `least_ns`.
    new_ns: pl.Expr
    code: str | None = None
    area: str = "communication"


def purpose(sizes: Mapping[str, int], workload: Workload) -> pl.Expr:
    """`pipeline`, `embeddings`, `gradients`, `parameters`, `tensors`, `exchange` or `other`.

    The name of the parallel group decides. Without one, the framework and the type do.
    """
    role, kind = pl.col("role"), pl.col("kind")
    only_data_parallel = workload.framework in ("ddp", "fsdp", "deepspeed") or (
        sizes.get("tensor_model_parallel_size") == sizes.get("context_parallel_size", 1) == 1
    )
    has_stages = sizes.get("pipeline_model_parallel_size", 1) > 1
    is_between_stages = (role == "pp").fill_null(is_point_to_point() & has_stages)
    is_data_parallel = role.str.contains("(?:^|_)dp").fill_null(only_data_parallel)
    is_reduction = ~is_point_to_point() & kind.str.contains("reduce|generic")
    # A rank with only its collectives shows no backward pass.
    has_gradients = workload.is_training or workload.framework == "megatron"
    return (
        pl.when(is_between_stages)
        .then(pl.lit("pipeline"))
        .when(role == "embd")
        .then(pl.lit("embeddings"))
        .when(kind.str.contains("alltoall|dispatch|combine"))
        .then(pl.lit("exchange"))
        .when(is_data_parallel & is_reduction & has_gradients)
        .then(pl.lit("gradients"))
        .when(is_data_parallel & kind.str.contains("allgather") & (workload.framework != "ddp"))
        .then(pl.lit("parameters"))
        .when((role == "tp").fill_null(workload.is_serving) & ~is_point_to_point())
        .then(pl.lit("tensors"))
        .otherwise(pl.lit("other"))
    )


def remedy_for(alike: pl.DataFrame, workload: Workload, lone_compute_ns: int) -> Remedy:
    """For collectives of one `op_type` and `purpose`."""
    op_type, use = alike.select("op_type", "purpose").row(0)
    dur_ns, exposed_ns, waiting_ns = alike.select(
        _DUR.sum(), _EXPOSED.sum(), waiting=pl.min_horizontal(_DUR - _LEAST, _EXPOSED).sum()
    ).row(0)
    subject = _SUBJECTS.get(use, "{}").format(op_type)
    is_waiting = waiting_ns > exposed_ns / 2
    is_unsplit = alike["least_ns"].count() == 0
    if use in ("pipeline", "embeddings") and (is_waiting or is_unsplit):
        return _bubble(subject, workload)
    if is_waiting:
        return _late_rank(subject, is_measured=alike["transfer_ns"].count() > 0)
    title = f"{subject} is not hidden by compute"
    could_overlap = dur_ns - exposed_ns < dur_ns * _ALREADY_OVERLAPPED
    if could_overlap and (setting := _overlap_setting(use, workload)):
        return Remedy(
            title,
            advice=setting[0],
            code=setting[1],
            assumption="They are hidden as far as the step has compute for it. An upper bound.",
            new_ns=_DUR - _EXPOSED * min(1, lone_compute_ns / max(exposed_ns, 1)),
        )
    if use == "gradients":
        advice, code = _fewer_gradient_bytes(workload, is_fp32=(alike["bits"] == 32).any())
        return Remedy(title, advice, _HALF_THE_BYTES, _DUR - _LEAST / 2, code)
    advice, code = _on_the_data_path(use, workload)
    if is_unsplit:
        title = f"{subject} holds up the step"
        advice = (
            "This profile does not tell transfer from waiting, so first open all ranks with "
            f"`nl.load_ranks` and look for a late one. If there is none: {advice}"
        )
    return Remedy(title, advice, _HALF_HIDDEN, _DUR - _EXPOSED / 2, code)


def _bubble(subject: str, workload: Workload) -> Remedy:
    return Remedy(
        f"{subject} waits for another pipeline stage",
        advice="The rest is the pipeline's bubble, which a faster link does not shorten. Use more "
        "micro-batches or interleave the stages (which changes the checkpoint's layout), and move "
        "layers off the slowest stage. Open all ranks with `nl.load_ranks` to see which that is.",
        code="--num-layers-per-virtual-pipeline-stage N\n"
        "--decoder-first-pipeline-num-layers N --decoder-last-pipeline-num-layers N"
        if workload.framework == "megatron"
        else None,
        assumption="Half of the waiting goes, as with two virtual stages on each rank.",
        new_ns=(_DUR + pl.col("least_ns").fill_null(0)) / 2,
        area="pipeline",
    )


def _late_rank(subject: str, *, is_measured: bool) -> Remedy:
    evidence = (
        "The rest of their time is waiting for other ranks"
        if is_measured
        else "The fastest of them shows that their sizes need far less, so most is probably "
        "waiting for other ranks"
    )
    return Remedy(
        f"{subject} waits for other ranks",
        advice=f"{evidence}, which a faster link does not remove. Open all ranks to "
        "see which arrives late, and why: its data, its host or an uneven load. Ranks also start "
        "profiling at different times, so check that it recurs after the first step.",
        code='ranks = nl.load_ranks("folder of all ranks")\nranks.lateness',
        assumption="No rank is late, so each takes only its transfer time. An upper bound."
        if is_measured
        else "Each runs at the best bandwidth that any of them reached. An upper bound.",
        new_ns=_LEAST,
    )


def _overlap_setting(use: str, workload: Workload) -> tuple[str, str] | None:
    reduce = "Reduce each bucket while the backward pass computes the next."
    gather = "Gather the next layer's parameters while this one computes."
    settings: dict[tuple[str, str | None], tuple[str, str]] = {
        ("gradients", "megatron"): (reduce, "--overlap-grad-reduce"),
        ("parameters", "megatron"): (
            gather,
            "--use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather",
        ),
        ("gradients", "deepspeed"): (reduce, '"zero_optimization": {"overlap_comm": true}'),
        ("parameters", "deepspeed"): (
            f"{gather} With memory to spare, stage 2 gathers less.",
            '"zero_optimization": {"overlap_comm": true, "stage3_prefetch_bucket_size": 5e8}',
        ),
        ("parameters", "fsdp"): (
            f"{gather} Wrap each layer by itself, or there is no next one.",
            "FSDP(model, ..., forward_prefetch=True)  # FSDP2: set_modules_to_forward_prefetch",
        ),
    }
    return settings.get((use, workload.framework))


def _fewer_gradient_bytes(workload: Workload, *, is_fp32: bool) -> tuple[str, str | None]:
    accumulate = "Reduce less often, by accumulating gradients over more micro-batches."
    if workload.framework != "ddp":
        narrow = " Reducing in bf16 halves the bytes, and rounds the gradients." if is_fp32 else ""
        return accumulate + narrow, None
    overlap = "DDP overlaps all but the last bucket with the backward pass, so send less instead."
    if is_fp32:
        return (
            f"{overlap} Reducing in fp16 halves the bytes, and rounds the gradients. {accumulate}",
            "from torch.distributed.algorithms.ddp_comm_hooks import default_hooks\n"
            "model.register_comm_hook(None, default_hooks.fp16_compress_hook)",
        )
    return (
        f"{overlap} {accumulate}",
        "with model.no_sync():  # all but the last micro-batch\n    model(batch).loss.backward()",
    )


def _on_the_data_path(use: str, workload: Workload) -> tuple[str, str | None]:
    """Collectives whose result the very next kernel may need."""
    if use == "tensors":
        advice = "The next layer needs the result. Use fewer tensor-parallel ranks if the model "
        advice += "fits, and keep them inside one server."
        if workload.device != "npu":
            is_megatron = workload.framework == "megatron"
            return advice, "--sequence-parallel --tp-comm-overlap" if is_megatron else None
        fused = (
            "`torch_npu.npu_all_gather_base_mm` and `npu_mm_reduce_scatter_base` overlap"
            if workload.is_training
            else "In prefill, `torch_npu.npu_mm_all_reduce_base` overlaps"
        )
        return f"{advice} {fused} it with the matmul.", None
    if use == "pipeline":
        return (
            "The next stage needs the result. Split the stages where the activations are small, "
            "and keep neighbours on fast links. An interleaved schedule can send beside compute.",
            None,
        )
    if use == "embeddings":
        return (
            "The first and last stage share the embedding, and add up its gradients once a step. "
            "Keep those two in one server, or put more micro-batches in a step. Untying the "
            "weights removes it, but makes another model.",
            None,
        )
    if use == "exchange":
        return (
            "Start it with `async_op=True`, and compute what does not need it meanwhile: shared "
            "experts, dense layers or another micro-batch. Send a narrower dtype, and even out "
            "what the ranks send.",
            None,
        )
    return (
        "Start it with `async_op=True` as soon as its input is ready, and wait only where the "
        "result is used. Or send fewer bytes.",
        None,
    )
