"""Dependencies between lanes, and which of them held each lane up.

A lane is a host thread or a device stream: it does one thing at a time. A join is a moment at which
a lane went on once other lanes had reached some points. It has a link for each of those.
"""

from typing import Literal, TypeAlias, get_args

import polars as pl

from npulens.model.tables import conform

LinkKind: TypeAlias = Literal[
    "launch",  # a task follows its launch call
    "queue",  # torch_npu's launch thread follows an Enqueue
    "stream_wait",
    "host_wait",
    "drain",  # before it waits for the device, a thread waits for the launch thread
    "full_queue",
    "thread",  # one host thread hands over to another
    "unknown",  # a wait for something that was not recorded
]

# Passing work on takes microseconds. A longer delay has a cause that the profile does not show.
LONGEST_HANDOVER_NS = 200_000
# About what both GPUs and NPUs take from one queued task's end to the next one's start.
_PAUSE_BETWEEN_TASKS_NS = 1_000

LINKS = pl.Schema(
    {
        "kind": pl.Enum(get_args(LinkKind)),
        "is_recorded": pl.Boolean(),
        # The join: its lane had nothing more to do from `idle_ns`, and went on at `time_ns`.
        "lane": pl.Int64(),
        "idle_ns": pl.Int64(),
        "time_ns": pl.Int64(),
        "slice": pl.Int64(),
        # Joins of one sort cost about the same when they have nothing to wait for.
        "sort": pl.String(),
        "source_lane": pl.Int64(),
        "source_ns": pl.Int64(),
        "source_slice": pl.Int64(),
        # Whether the source comes after a join of its lane at the very same time.
        "follows_join": pl.Boolean(),
    }
)
JOIN = ("lane", "time_ns")


def as_links(rows: pl.DataFrame, kind: LinkKind, **columns: pl.Expr | str | bool) -> pl.DataFrame:
    """Rows as links. Those without a source are left out."""
    links = conform(rows.with_columns(kind=pl.lit(kind), **columns), LINKS).select(*LINKS)
    return links.drop_nulls(["source_lane", "source_ns"]).with_columns(
        pl.col("is_recorded", "follows_join").fill_null(False), pl.col("sort").fill_null(kind)
    )


def with_latencies(links: pl.DataFrame) -> pl.DataFrame:
    """Links in order of their joins, with what the replay needs to work each wait out again.

    `free_ns`: when the lane could have gone on by itself. `is_binding`: this link held it until
    `time_ns`. `latency_ns`: its own if it did, and else the usual one, or old waiting would be
    frozen into every prediction. `ready_ns`: when the lane should have gone on, by all its links.
    """
    time, idle, source = pl.col("time_ns"), pl.col("idle_ns"), pl.col("source_ns")
    delay, pause = time - source, time - idle
    latest, usual = pl.col("latest_ns"), pl.col("usual_ns")

    def median(of: pl.Expr, where: pl.Expr, *keys: str) -> pl.Expr:
        return pl.when(where & (of <= LONGEST_HANDOVER_NS)).then(of).median().over(*keys)

    was_awaited = (source == latest) & (source > idle)
    had_slack = pl.col("expected_ns") <= idle
    # A stream whose tasks never queued shows nothing of its own pause between two. It is then
    # guessed from how much their starts scatter, up to what devices usually take.
    is_task = pl.col("kind").is_in(["launch", "stream_wait"])
    scatter_ns = pl.when(is_task).then(delay).std().over("kind", "sort").fill_null(0)
    guess_ns = scatter_ns.clip(0, _PAUSE_BETWEEN_TASKS_NS)
    own_ns = median(pause, had_slack, "sort").fill_null(guess_ns)
    is_binding = pl.col("is_last") & (pl.col("expected_ns") > pl.col("free_ns"))
    return (
        links.lazy()
        .filter(delay >= 0)
        .sort(*JOIN, "is_recorded", "source_ns")
        .with_columns(join=((pl.col("lane").diff() != 0) | (time.diff() != 0)).fill_null(True))
        .with_columns(pl.col("join").cum_sum())
        .with_columns(idle.min().over("join"), latest_ns=source.max().over("join"))
        # The waits of one lane cannot overlap.
        .with_columns(idle.clip(_previous_join_ns(), time))
        .with_columns(
            usual_ns=pl.coalesce(
                median(delay, was_awaited, "kind", "sort"), median(delay, was_awaited, "kind"), 0
            ).cast(pl.Int64)
        )
        .with_columns(usual.clip(upper_bound=delay))
        .with_columns(expected_ns=(source + usual).max().over("join"))
        .with_columns(own_ns=own_ns.cast(pl.Int64))
        .with_columns(free_ns=pl.min_horizontal(idle + pl.col("own_ns").min().over("join"), time))
        .sort("join", source + usual, "source_ns", "is_recorded")
        .with_columns(is_last=pl.col("join").ne_missing(pl.col("join").shift(-1)))
        .with_columns(is_binding=is_binding)
        .select(
            *LINKS,
            "is_binding",
            "is_last",
            "free_ns",
            ready_ns=pl.max_horizontal("free_ns", "expected_ns"),
            latency_ns=pl.when("is_binding").then(delay).otherwise(usual),
        )
        .collect(engine="in-memory")
    )


def _previous_join_ns() -> pl.Expr:
    lane, time, join = pl.col("lane"), pl.col("time_ns"), pl.col("join")
    before = pl.when(lane == lane.shift()).then(time.shift()).otherwise(pl.col("idle_ns"))
    return pl.when(join.ne_missing(join.shift())).then(before).forward_fill()
