"""Who waited for whom in each collective, and why."""

from pathlib import PurePosixPath

import polars as pl

from npulens.ranks.matching import HCCL_NAME
from npulens.ranks.wording import listed

# A rank stands out if it is late by this share of its profile, and this many times the median rank.
_NOTABLE_SHARE, _NOTABLE_RATIO = 0.01, 2
# Beside a far later rank, a little lateness costs nothing.
SHARE_OF_LATEST = 0.25
_START, _LATE = pl.col("start_ns"), pl.col("late_ns")


def find_arrivals(members: pl.DataFrame, shifts: pl.DataFrame) -> pl.DataFrame:
    """One row per member of each collective, on the aligned time axis."""
    aligned = members.join(shifts, on="rank").with_columns(_START + pl.col("shift_ns"))
    waiting = pl.min_horizontal(_START.max().over("collective") - _START, "dur_ns")
    parts = ("computing_ns", "communicating_ns", "idle_ns")
    computing, communicating, idle = map(pl.col, parts)
    most = pl.max_horizontal(parts)
    host_call = pl.col("host_call").str.replace(r" at 0x[0-9a-f]+", "")
    doing = (
        pl.when((_LATE == 0) | (most <= 0))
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
    return (
        aligned.with_columns(
            *(_above_typical(part) for part in parts),
            late_ns=_above_typical("start_ns").clip(lower_bound=0),
            waiting_ns=waiting,
        )
        .select(
            *("collective", "rank", "name", "op_type", "group", "step", "slice"),
            *("start_ns", "dur_ns", "waiting_ns"),
            transfer_ns=pl.col("dur_ns") - pl.col("waiting_ns"),
            late_ns=_LATE,
            doing=doing,
            source=pl.when(doing.is_not_null() & (idle == most)).then("source"),
        )
        .sort("collective", "start_ns", "rank")
    )


def _above_typical(column: str) -> pl.Expr:
    """The lower median, so that of two ranks the earlier one is typical."""
    value = pl.col(column)
    return value - value.quantile(0.5, "lower").over("collective").cast(pl.Int64)


def _phrase(activity: str, joint: str, name: pl.Expr) -> pl.Expr:
    return pl.concat_str(pl.lit(activity), name, separator=joint, ignore_nulls=True)


def per_collective(arrivals: pl.DataFrame) -> pl.DataFrame:
    """Each collective, described by its last arrival."""
    return arrivals.group_by("collective", maintain_order=True).agg(
        pl.col("name", "op_type", "group", "step").last(),
        ranks=pl.len().cast(pl.Int64),
        start_ns=_START.min(),
        dur_ns=(_START + pl.col("dur_ns")).max() - _START.min(),
        waiting_ns=pl.col("waiting_ns").max(),
        transfer_ns=pl.col("transfer_ns").last(),
        last_rank=pl.when(_START.max() > _START.min()).then(pl.col("rank").last()),
        doing=pl.col("doing").last(),
        source=pl.col("source").last(),
    )


def per_rank(arrivals: pl.DataFrame, ranks: pl.DataFrame) -> pl.DataFrame:
    """Each `rank` of `ranks`, the latest first, with the cause of most of its lateness."""
    totals = arrivals.group_by("rank").agg(
        pl.col("late_ns", "waiting_ns").sum(), collectives=pl.len().cast(pl.Int64)
    )
    times_last = per_collective(arrivals).group_by(rank="last_rank").agg(times_last=pl.len())
    causes = (
        arrivals.drop_nulls("doing")
        # The calls of one group are one cause, though each has its own number.
        .group_by("rank", pl.col("doing").str.replace(HCCL_NAME, "$stem"), "source")
        .agg(_LATE.sum())
        .sort(-_LATE, "doing", "source")
        .unique("rank", keep="first")
        .drop("late_ns")
    )
    stands_out = pl.max_horizontal(
        _NOTABLE_SHARE * pl.col("dur_ns"),
        _NOTABLE_RATIO * _LATE.quantile(0.5, "lower"),
        SHARE_OF_LATEST * _LATE.max(),
    ).lt(_LATE)
    return (
        ranks.join(totals, on="rank", how="left")
        .join(times_last, on="rank", how="left")
        .join(causes, on="rank", how="left")
        .select(
            *("rank", "late_ns", "waiting_ns"),
            pl.col("collectives", "times_last").fill_null(0).cast(pl.Int64),
            *("doing", "source"),
            stands_out=stands_out,
        )
        .sort(-_LATE, "rank", nulls_last=True)
    )


def verdict(lateness: pl.DataFrame) -> str:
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
