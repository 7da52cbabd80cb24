"""Who waited for whom in each collective, and why."""

from pathlib import PurePosixPath

import polars as pl

from npulens.ranks.call_kinds import HCCL_NAME
from npulens.ranks.wording import listed

# A rank stands out if it is late by this share of its profile, and this many times the median rank.
_NOTABLE_SHARE, _NOTABLE_RATIO = 0.01, 2
# One hiccup, with most of a rank's lateness in it, must be this much larger to count.
_MOSTLY_ONCE, _HICCUP_FACTOR = 2 / 3, 3
# Beside a far later rank, a little lateness costs nothing.
SHARE_OF_LATEST = 0.25
# Arrivals this close are a tie.
_TIE_NS = 1_000
# A stage that waits for another is not late.
_PEERS = ("collective", "stage")
_START, _LATE, _OWN = pl.col("start_ns"), pl.col("late_ns"), pl.col("own_late_ns")


def find_arrivals(calls: pl.DataFrame) -> pl.DataFrame:
    """One row per member of each collective, from `timed_calls`."""
    parts = ("computing_ns", "communicating_ns", "idle_ns")
    computing, communicating, idle = map(pl.col, parts)
    most = pl.max_horizontal(parts)
    host_call = pl.col("host_call").str.replace(r" at 0x[0-9a-f]+", "")
    doing = (
        pl.when((_LATE == 0) | (most <= 0) | (pl.col("lacks_kernels") & (communicating < most)))
        .then(None)
        .when(idle == most, "is_on_host")
        .then(pl.coalesce("host in " + host_call, pl.lit("host in several short calls")))
        .when(idle == most, host_call.is_not_null())
        .then(_phrase("device idle", ", host in ", host_call))
        .when(idle == most)
        .then(_phrase("device idle", ", longest before ", pl.col("awaited_op")))
        .when(computing == most)
        .then(_phrase("computing", ", longest kernel ", pl.col("top_kernel")))
        .when(communicating == most)
        .then(_phrase("in another collective", ", ", pl.col("top_collective")))
    )
    is_tied = _START.max().over("collective") - _START <= _TIE_NS
    return (
        calls.drop_nulls("collective")
        .with_columns(late_ns=(_START - _on_time(_START).over(_PEERS)).clip(lower_bound=0))
        # Without kernels, the time between two calls may have been computing or idle.
        .with_columns(pl.col("lacks_kernels").any().over(_PEERS))
        .with_columns(_above_punctual(part) for part in parts)
        .select(
            *("collective", "rank", "name", "op_type", "group", "group_id", "step", "slice"),
            *("start_ns", "dur_ns", "waiting_ns", "transfer_ns", "late_ns"),
            own_late_ns=(_LATE - communicating.clip(0)).clip(0),
            is_last=is_tied & ~is_tied.all().over("collective"),
            doing=doing,
            source=pl.when(doing.is_not_null() & (idle == most)).then("source"),
        )
        .sort("collective", "start_ns", "rank")
    )


def _on_time(value: pl.Expr) -> pl.Expr:
    """The lower median. Where most are late that lies nearer the latest, and the least counts."""
    median = value.quantile(0.5, "lower").cast(pl.Int64)
    return pl.when(median - value.min() > value.max() - median).then(value.min()).otherwise(median)


def _above_punctual(column: str) -> pl.Expr:
    value = pl.col(column)
    return value - value.filter(_LATE == 0).quantile(0.5, "lower").over(_PEERS).cast(pl.Int64)


def _phrase(activity: str, joint: str, name: pl.Expr) -> pl.Expr:
    return pl.concat_str(pl.lit(activity), name, separator=joint, ignore_nulls=True)


def per_collective(arrivals: pl.DataFrame) -> pl.DataFrame:
    """Each collective, described by its last arrival."""
    return arrivals.group_by("collective", maintain_order=True).agg(
        pl.col("name", "op_type", "group", "group_id", "step").last(),
        ranks=pl.len().cast(pl.Int64),
        start_ns=_START.min(),
        dur_ns=(_START + pl.col("dur_ns")).max() - _START.min(),
        waiting_ns=pl.col("waiting_ns").max(),
        transfer_ns=pl.col("transfer_ns").last(),
        last_rank=pl.when(pl.col("is_last").any()).then(pl.col("rank").last()),
        doing=pl.col("doing").last(),
        source=pl.col("source").last(),
    )


def per_rank(arrivals: pl.DataFrame, ranks: pl.DataFrame) -> pl.DataFrame:
    """Each `rank` of `ranks`, the latest first, with the cause of most of its lateness."""
    totals = arrivals.group_by("rank").agg(
        pl.sum("late_ns", "own_late_ns", "waiting_ns"),
        is_hiccup=_OWN.max() > _MOSTLY_ONCE * _OWN.sum(),
        collectives=pl.len(),
        times_last=pl.sum("is_last"),
    )
    causes = (
        arrivals.drop_nulls("doing")
        # The calls of one group are one cause, though each has its own number.
        .group_by("rank", pl.col("doing").str.replace(HCCL_NAME, "$stem"), "source")
        .agg(_LATE.sum(), _OWN.sum())
        .sort(-_OWN, -_LATE, "doing", "source")
        .unique("rank", keep="first")
        .drop("late_ns", "own_late_ns")
    )
    stands_out = pl.max_horizontal(
        _NOTABLE_SHARE * pl.col("dur_ns") * pl.when("is_hiccup").then(_HICCUP_FACTOR).otherwise(1),
        _NOTABLE_RATIO * _on_time(_OWN),
        SHARE_OF_LATEST * _OWN.max(),
    ).lt(_OWN)
    return (
        ranks.join(totals, on="rank", how="left")
        .join(causes, on="rank", how="left")
        .select(
            *("rank", "late_ns", "own_late_ns", "waiting_ns"),
            pl.col("collectives", "times_last").fill_null(0).cast(pl.Int64),
            *("doing", "source"),
            stands_out=stands_out,
        )
        .sort(~pl.col("stands_out"), -_LATE, "rank", nulls_last=True)
    )


def who_is_late(lateness: pl.DataFrame) -> str:
    """The answer to "which rank is slow?", from the frame of `per_rank`."""
    latest = lateness.row(0, named=True)
    if latest["late_ns"] is None:
        return "No collective is shared by two ranks, so no rank can be called late."
    if not latest["stands_out"]:
        return "No rank stands out as late to its collectives."
    text = (
        f"Rank {latest['rank']} is late by {latest['late_ns'] / 1e6:,.2f} ms in all, and arrives "
        f"last at {latest['times_last']:,} of its {latest['collectives']:,} collectives."
    )
    if latest["doing"]:
        source = f" ({PurePosixPath(latest['source']).name})" if latest["source"] else ""
        text += f" Main cause: {latest['doing']}{source}."
    if others := lateness.slice(1).filter("stands_out")["rank"].to_list():
        text += f" Also late: {listed(others)}."
    return text
