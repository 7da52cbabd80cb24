"""Transfers that are slower than their links: unaligned, crowded out by compute, or sent again."""

import polars as pl

from npulens.advice.collectives import ALIKE, described_collectives, time_beside
from npulens.advice.findings import device_occurrences, no_occurrences
from npulens.advice.host_calls import slices_named
from npulens.advice.kernel_kinds import MATMUL, with_kinds
from npulens.model.arguments import int_arg, text_arg
from npulens.model.lookup import recorded_args
from npulens.model.profile import Profile

# These four figures are the vendor's.
_ALIGNMENT = 512
_HCCS_GB_PER_S = 18
_SLOWED = 0.8
_RETRANSMISSION_NS = 4_000_000_000
# Below this much on a link, latency decides the bandwidth.
_FEWEST_BYTES = 1_000_000
_COPIES = "^(?:Memcpy|Reduce_Inline)$"

_SPEED = pl.col("transit_bytes") / pl.col("transfer_ns")
_IS_LARGE = pl.col("transit_bytes") / pl.col("links").fill_null(1) >= _FEWEST_BYTES


def unaligned_collectives(profile: Profile) -> pl.DataFrame:
    if not profile.capture.is_ascend:
        return no_occurrences()
    size = pl.col("odd_bytes")
    is_aligned = size.is_null()
    rows = (
        _with_odd_sizes(profile, described_collectives(profile).drop_nulls("transfer_ns"))
        .with_columns(usual=_best_speed(is_aligned))
        .filter(~is_aligned, pl.col("transport").ne_missing("RDMA"))
        # One that was measured to be as fast as the aligned ones has nothing to gain.
        .filter((pl.col("usual") * _SLOWED > _SPEED).fill_null(True))
    )
    return device_occurrences(
        profile,
        rows.with_columns(
            title=pl.format("{} sizes are not aligned to 512 bytes", "op_type"),
            advice=pl.format(
                "Copies inside a server are slower when their size is not a multiple of 512 bytes, "
                "and one here has {}. Pad the tensor or the bucket, so that each rank's share "
                "is such a multiple.",
                size,
            ),
            time_ns="transfer_ns",
            new_ns=pl.when(_IS_LARGE).then(_at_usual_speed()),
        ),
        advisor="unaligned_collective",
        area="communication",
        assumption="They transfer as fast as the best aligned collective of their type and group.",
    )


def _with_odd_sizes(profile: Profile, collectives: pl.DataFrame) -> pl.DataFrame:
    """`odd_bytes` is an unaligned size: of one of the collective's copies, or else its own."""

    def if_odd(size: pl.Expr) -> pl.Expr:
        return pl.when(size > _ALIGNMENT, size % _ALIGNMENT != 0).then(size)

    # A trace shows the copies on the planes of a group, and a database on their streams.
    tasks = pl.concat(
        slices_named(profile, kind, _COPIES) for kind in ("communication", "device_stream")
    )
    copies = (
        tasks.select(
            "start_ns",
            recorded_args(profile).gather(tasks["id"]),
            profile.tracks["device"].gather(tasks["track"]),
        )
        .with_columns(size=if_odd(int_arg("size(Byte)")))
        .drop_nulls("size")
        .filter(~text_arg("link type").is_in(["ON_CHIP", "ROCE"]))
    )
    spans = collectives.select(
        "slice", "device", "start_ns", end_ns=pl.col("start_ns") + pl.col("dur_ns")
    )
    of_copies = (
        copies.sort("start_ns")
        .join_asof(spans.sort("start_ns"), on="start_ns")
        .filter(
            pl.col("start_ns") < pl.col("end_ns"),
            pl.col("device").eq_missing(pl.col("device_right")),
        )
        .group_by("slice")
        .agg(pl.max("size"))
    )
    return collectives.join(of_copies, on="slice", how="left", maintain_order="left").with_columns(
        odd_bytes=pl.coalesce("size", if_odd(pl.col("bytes")))
    )


def bandwidth_contention(profile: Profile) -> pl.DataFrame:
    rows = described_collectives(profile).filter(_IS_LARGE, pl.col("transfer_ns") > 0)
    if rows.is_empty():
        return no_occurrences()
    matmuls = with_kinds(profile.kernels.select("name", "op_type", "device", "start_ns", "dur_ns"))
    beside_ns = pl.col("beside_ns")
    nominal = pl.when(transport="HCCS").then(pl.col("links") * _HCCS_GB_PER_S)
    rows = (
        rows.with_columns(beside_ns=time_beside(rows, matmuls.filter(kind=MATMUL)))
        .with_columns(usual=pl.coalesce(_best_speed(beside_ns == 0), nominal))
        # Most of the transfer must have met a matmul, wherever in the collective it lay.
        .filter(beside_ns >= pl.col("dur_ns") / 4, beside_ns >= pl.col("transfer_ns") / 2)
        .filter(pl.col("usual") * _SLOWED > _SPEED, pl.col("transport").ne_missing("RDMA"))
    )
    return device_occurrences(
        profile,
        rows.with_columns(
            title=pl.format("{} contends with compute for memory bandwidth", "op_type"),
            advice=pl.format(
                "Beside matrix multiplications it moves {} GB/s, where {} is usual. Overlap still "
                "tends to gain more than this costs. Profile once with it off, and keep the faster "
                "setting: `nl.compare` shows the difference.",
                _SPEED.round(1),
                pl.col("usual").round(1),
            ),
            new_ns=_at_usual_speed(),
        ),
        advisor="bandwidth_contention",
        area="communication",
        assumption="They stay overlapped, yet transfer at the usual bandwidth. An upper bound.",
    )


def retransmissions(profile: Profile) -> pl.DataFrame:
    """A wait for a late rank is long too, but it is not transfer time."""
    is_stalled = pl.col("transfer_ns") >= _RETRANSMISSION_NS
    rows = described_collectives(profile).filter(is_stalled, transport="RDMA")
    timeouts = pl.col("transfer_ns") // _RETRANSMISSION_NS
    return device_occurrences(
        profile,
        rows.with_columns(new_ns=pl.col("dur_ns") - timeouts * _RETRANSMISSION_NS),
        advisor="rdma_retransmission",
        title="RDMA packets were probably lost and sent again",
        advice="A transfer between servers took over 4 s, the time after which a lost packet is "
        "sent again. Check the switches and NICs for drops and flapping links, and that "
        "`HCCL_RDMA_TC` and `HCCL_RDMA_SL` match the priority on which they have flow control.",
        area="communication",
        assumption="Each whole 4 s of the transfer was a time-out, and none occurs.",
    )


def _best_speed(is_reference: pl.Expr) -> pl.Expr:
    return _SPEED.filter(is_reference & _IS_LARGE).max().over(ALIKE)


def _at_usual_speed() -> pl.Expr:
    return pl.col("dur_ns") - pl.col("transfer_ns") + pl.col("transit_bytes") / pl.col("usual")
