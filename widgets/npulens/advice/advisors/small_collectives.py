"""Many collectives so small that each costs its latency, whatever the link's bandwidth."""

import polars as pl

from npulens.advice.collectives import described_collectives, is_point_to_point
from npulens.advice.findings import device_occurrences, no_occurrences
from npulens.advice.wording import size
from npulens.advice.workload import Workload, step_count, workload_of
from npulens.model.profile import Profile

_SMALL_BYTES = 1_000_000
_FEWEST_IN_A_STEP = 20

_BUCKETS = {
    "ddp": "DistributedDataParallel(model, ..., bucket_cap_mb=100)",
    "deepspeed": '"zero_optimization": {"reduce_bucket_size": 5e8, "allgather_bucket_size": 5e8}',
}


def small_collectives(profile: Profile) -> pl.DataFrame:
    small = described_collectives(profile).filter(
        pl.col("bytes") < _SMALL_BYTES, ~is_point_to_point()
    )
    small = small.filter(
        pl.len().over("op_type", "device") >= _FEWEST_IN_A_STEP * step_count(profile)
    )
    findings = (_finding(profile, alike) for alike in small.partition_by("op_type"))
    return pl.concat([no_occurrences(), *findings])


def _finding(profile: Profile, alike: pl.DataFrame) -> pl.DataFrame:
    workload = workload_of(profile)
    op_type, median_bytes = alike.select(pl.first("op_type"), pl.median("bytes")).row(0)
    remedy, code = _remedy(workload)
    # Time beyond the usual is waiting for another rank, which merging does not remove.
    latency_ns = pl.min_horizontal("dur_ns", pl.median("dur_ns"))
    if workload.is_training:
        share, assumption = 0.9, "Ten are merged into one that takes as long as one does now."
    else:
        share, assumption = 0.5, "Their latency is halved. A yardstick, not a forecast."
    return device_occurrences(
        profile,
        alike.with_columns(new_ns=pl.col("dur_ns") - latency_ns * share),
        advisor="small_collectives",
        title=f"Many small {op_type} collectives",
        advice=f"A step has {alike.height / step_count(profile):,.0f} of under 1 MB, typically "
        f"{size(median_bytes)}. At that size each costs its latency, whatever the link. {remedy}",
        code=code,
        area="communication",
        assumption=assumption,
    )


def _remedy(workload: Workload) -> tuple[str, str | None]:
    if workload.is_training:
        return (
            "Merge them: use larger buckets, and put small tensors such as norms and metrics into "
            "one before they are sent.",
            _BUCKETS.get(workload.framework or ""),
        )
    advice = "Run larger batches, or fewer tensor-parallel ranks if the model fits."
    if workload.device == "npu":
        return (
            f"{advice} The vector cores run small ones faster, for one group at a time.",
            "export HCCL_OP_EXPANSION_MODE=AIV",
        )
    return advice, None
