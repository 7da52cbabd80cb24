"""The changes in the step's breakdown, in operators and kernels, and in findings."""

from typing import Literal, TypeAlias

import polars as pl

from npulens.advice.advise import all_occurrences
from npulens.advice.rules.rulebook import Rule
from npulens.analysis.breakdown import breakdown
from npulens.analysis.operators import GroupBy, Subject
from npulens.comparison.changes import Samples, changes
from npulens.comparison.side import Side, host_drift, without_places
from npulens.errors import InputError
from npulens.model.intervals import union

Time: TypeAlias = Literal["self", "total", "device"]

TIME_COLUMNS: dict[Time, str] = {"self": "self_ns", "total": "total_ns", "device": "device_ns"}
_DEVICE_PARTS = ("computing", "communication", "exposed_communication", "free")
_PARTS = pl.Enum(["step", "host_ops", "device_step", *_DEVICE_PARTS])
# Without the source line, which the edit between the runs is likely to have moved.
_FINDING = ["advisor", "title"]


def breakdown_changes(before: Side, after: Side) -> pl.DataFrame:
    parts = _parts(before), _parts(after)
    table = changes(
        *parts,
        absent_is_zero=False,
        drift=host_drift(before, after),
        most_drift_ns=_host_bound_ns(),
    ).rename({"group": "part"})
    return table.drop("before_count", "after_count").sort(pl.col("part").cast(_PARTS))


def _host_bound_ns() -> pl.Expr:
    """How much of each part the host's speed can change. Null is all of it.

    A slower host lengthens a step only by leaving the device with nothing to do.
    """
    part = pl.col("group")
    free_ns = pl.max_horizontal("before_ns", "after_ns").filter(part == "free").first()
    return (
        pl.when(part.is_in(["step", "device_step", "free"]))
        .then(free_ns)
        .when(part != "host_ops")
        .then(0)
    )


def _parts(side: Side) -> Samples:
    def part(name: str, rows: pl.DataFrame, ns: str) -> pl.DataFrame:
        return rows.select("step", group=pl.lit(name), count=1, ns=pl.col(ns).cast(pl.Float64))

    devices = side.numbered(breakdown(side.profile))
    device_count = max(devices["device"].n_unique(), 1)
    devices = devices.with_columns(pl.col("^.*_ns$") / device_count)
    parts = [
        part("step", side.steps, "dur_ns"),
        part("host_ops", side.on_host(union(side.torch_ops)), "dur_ns"),
        part("device_step", devices, "dur_ns"),
        *(part(name, devices, f"{name}_ns") for name in _DEVICE_PARTS),
    ]
    return side.samples(pl.concat(parts))


def operator_changes(
    before: Side, after: Side, of: Subject, by: GroupBy, time: Time
) -> pl.DataFrame:
    if time not in TIME_COLUMNS:
        raise InputError(f"time is one of {tuple(TIME_COLUMNS)}, not {time!r}.")

    def samples(side: Side) -> Samples:
        rows = side.members(of, by)
        return side.samples(rows.select("group", "step", count=1, ns=TIME_COLUMNS[time]))

    drift = host_drift(before, after) if of == "ops" and time != "device" else None
    table = changes(samples(before), samples(after), drift=drift)
    for name, side in (("before", before), ("after", after)):
        longest = pl.col("id").get(pl.col("dur_ns").arg_max()).alias(f"{name}_slice")
        calls = side.members(of, by).group_by("group").agg(longest)
        table = table.join(calls, on="group", how="left", nulls_equal=True, maintain_order="left")
    return table


def occurrences_of(side: Side, sites: pl.DataFrame, on_kernels: list[Rule]) -> pl.DataFrame:
    found = all_occurrences(side.profile, sites, on_kernels)
    return found.with_columns(without_places(pl.col("title")))


def findings_of(side: Side, found: pl.DataFrame) -> pl.DataFrame:
    """Each finding's `count` and `ns` per step, and the place of its costliest occurrence."""
    # The device's last work may run during an empty last step, and still belongs to the run.
    left_out = side.short_steps.filter(pl.col("work") > 0)
    if side.kind:
        others = side.profile.steps.filter(pl.col("kind").ne_missing(side.kind))
        left_out = pl.concat(rows.select("step") for rows in (left_out, others))
    time, steps = pl.col("time_ns"), side.steps.height
    return (
        side.placed(found)
        .join(left_out, on="step", how="anti")
        .sort(-time, "start_ns", nulls_last=True)
        .group_by(_FINDING)
        .agg(
            pl.col("source", "time_kind", "track", "start_ns", "dur_ns", "slices").first(),
            pl.col("is_estimate").any(),
            count=pl.len() / steps,
            ns=pl.when(time.count() > 0).then(time.sum() / steps).round().cast(pl.Int64),
        )
    )


def finding_changes(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """From two results of `findings_of`: what went, then what came, then what stayed."""
    sides = [
        findings.select(*_FINDING, pl.exclude(_FINDING).name.prefix(f"{name}_"))
        for name, findings in (("before", before), ("after", after))
    ]
    is_gone, is_new = pl.col("after_count").is_null(), pl.col("before_count").is_null()
    status = pl.when(is_gone).then(pl.lit("gone")).when(is_new).then(pl.lit("new"))
    return (
        sides[0]
        .join(sides[1], on=_FINDING, how="full", coalesce=True)
        .sort(
            ~is_gone,
            ~is_new,
            -pl.max_horizontal("before_ns", "after_ns"),
            *_FINDING,
            nulls_last=True,
        )
        .select(
            *_FINDING,
            status.otherwise(pl.lit("kept")).alias("status"),
            pl.col("before_count", "after_count").fill_null(0),
            pl.when(is_new).then(0).otherwise("before_ns").alias("before_ns"),
            pl.when(is_gone).then(0).otherwise("after_ns").alias("after_ns"),
            *(
                pl.coalesce(f"after_{name}", f"before_{name}").alias(name)
                for name in ("time_kind", "is_estimate", "source")
            ),
        )
    )
