"""What one rank did on its way to each of its collectives.

A lead-up starts where the group's previous collective ended, which is the same moment for every
member. So lead-ups can be compared across ranks without their slices.
"""

import numpy as np
import polars as pl

from npulens.advice.advisors.idle_gaps import host_activity
from npulens.model.intervals import covered_ns
from npulens.model.lookup import source_lines
from npulens.model.profile import Profile
from npulens.model.tables import COLLECTIVES, NO_SLICE, as_ints, conform, slice_ids
from npulens.model.work_steps import device_work, step_at
from npulens.ranks.call_kinds import HCCL_NAME, IS_POINT_TO_POINT

_SCHEMA = pl.Schema(
    dict.fromkeys(("name", "op_type", "group"), pl.String())
    | dict.fromkeys(("slice", "step", "start_ns", "dur_ns", "elements"), pl.Int64())
    | dict.fromkeys(("computing_ns", "communicating_ns", "idle_ns"), pl.Int64())
    | dict.fromkeys(("top_kernel", "top_collective", "host_call", "source"), pl.String())
    | {"awaited_op": pl.String(), "is_on_host": pl.Boolean()}
)
_START = pl.col("start_ns")
_END = _START + pl.col("dur_ns")


def collectives_with_lead_up(profile: Profile) -> pl.DataFrame:
    """Each collective, how its lead-up divides, and what took most of each part."""
    work, collectives = device_work(profile), profile.collectives
    is_on_host = work.is_empty()
    if is_on_host:
        work = collectives = _gloo_calls(profile)
    # Without a communication table, only the digits in an HCCL name tell the groups apart.
    stream = pl.coalesce("group", pl.col("name").str.extract(HCCL_NAME, 2))
    # A send holds up only its own two ranks, so it starts no lead-up of a collective.
    stream = pl.struct(stream, is_sent=IS_POINT_TO_POINT)
    groups = (
        collectives.select("name", "op_type", "group", "elements", "slice", "start_ns", "dur_ns")
        .sort("start_ns", "slice")
        .join(work.select("slice", "step"), on="slice", maintain_order="left")
        .with_columns(stream=stream, is_on_host=is_on_host)
        .partition_by("stream")
    )
    rows = (conform(_of_group(profile, work, group), _SCHEMA).select(*_SCHEMA) for group in groups)
    return pl.concat([_SCHEMA.to_frame(), *rows]).sort("start_ns", "slice")


def _gloo_calls(profile: Profile) -> pl.DataFrame:
    """The collectives of a job on CPUs, which are annotations such as `gloo:all_reduce`."""
    calls = profile.slices.filter(pl.col("name").str.starts_with("gloo:")).select(
        *("name", "start_ns", "dur_ns"),
        slice="id",
        op_type=pl.col("name").str.strip_prefix("gloo:"),
        is_collective=True,
    )
    calls = calls.with_columns(step_at(profile, as_ints(calls["start_ns"])))
    return conform(calls, COLLECTIVES).sort("start_ns", "slice")


def _of_group(profile: Profile, work: pl.DataFrame, group: pl.DataFrame) -> pl.DataFrame:
    group = group.with_columns(since_ns=pl.min_horizontal(_END.shift(fill_value=0), _START))
    edges = np.column_stack([as_ints(group["since_ns"]), as_ints(group["start_ns"])]).ravel()
    kernels = work.filter(~pl.col("is_collective"))
    busy, computing = (covered_ns(spans, edges)[::2] for spans in (work, kernels))

    busy_until = _END.cum_max().shift(fill_value=0)
    gaps = work.select("launcher", start_ns=busy_until, dur_ns=_START - busy_until)
    gap = _longest_before(group, gaps.filter(pl.col("dur_ns") > 0))
    call, launcher = host_activity(profile, gap), as_ints(gap["launcher"])
    names = profile.slices["name"]
    calls = gap.select(
        "owner",
        host_call=names.gather(slice_ids(call)),
        source=source_lines(profile, np.where(call == NO_SLICE, launcher, call)),
        awaited_op=names.gather(gap["launcher"]),
    )

    def longest(spans: pl.DataFrame, column: str) -> pl.DataFrame:
        found = _longest_before(group, spans)
        return found.select("owner", names.gather(found["slice"]).alias(column))

    others = work.filter("is_collective").join(group, on="slice", how="anti")
    for part in (calls, longest(kernels, "top_kernel"), longest(others, "top_collective")):
        group = group.join(
            part, left_on="slice", right_on="owner", how="left", maintain_order="left"
        )
    return group.with_columns(
        computing_ns=computing,
        communicating_ns=busy - computing,
        idle_ns=_START - pl.col("since_ns") - pl.Series(busy),
    )


def _longest_before(group: pl.DataFrame, spans: pl.DataFrame) -> pl.DataFrame:
    """The longest span that reaches into each lead-up, with that collective's slice as `owner`."""
    ends = group.select("since_ns", owner="slice", until_ns=_START - 1)
    return (
        spans.sort("start_ns")
        .join_asof(ends, left_on="start_ns", right_on="until_ns", strategy="forward")
        .filter(pl.col("since_ns") < _END)
        .sort(-pl.col("dur_ns"), "start_ns")
        .unique("owner", keep="first", maintain_order=True)
    )
