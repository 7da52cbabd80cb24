"""Statistics of host ops and of kernels, in groups."""

from typing import Literal, TypeAlias

import polars as pl

from npulens.analysis.scope import ProfileLike, Scope, as_profile, scope_of
from npulens.errors import InputError
from npulens.model.arguments import input_shapes
from npulens.model.lookup import launch_index, recorded_args, slices_on
from npulens.model.profile import Profile
from npulens.model.tables import as_ints

Subject: TypeAlias = Literal["ops", "kernels"]
GroupBy: TypeAlias = Literal["name", "type", "core", "shape"]

GROUPINGS: dict[Subject, tuple[GroupBy, ...]] = {
    "ops": ("name", "shape"),
    "kernels": ("name", "type", "core", "shape"),
}


def operator_stats(
    profile: ProfileLike,
    *,
    of: Subject = "ops",
    by: GroupBy = "name",
    window: tuple[int, int] | None = None,
    step: int | None = None,
) -> pl.DataFrame:
    """One row per group of host ops or kernels that start in the window or belong to the step.

    Columns: group, count, total_ns, self_ns, device_ns, share (of all self time), mean_ns, p50_ns,
    p90_ns, p99_ns, max_ns. `group` is null where the type or core was not recorded.
    """
    profile = as_profile(profile)
    return summarise(in_scope(members(profile, of, by), scope_of(profile, window, step)), "group")


def members(profile: Profile, of: Subject, by: GroupBy) -> pl.DataFrame:
    """One row per op or kernel: id, group, start_ns, launched_ns, dur_ns, self_ns, device_ns."""
    if by not in GROUPINGS.get(of, ()):
        choices = "; ".join(f"{name} by {', '.join(keys)}" for name, keys in GROUPINGS.items())
        raise InputError(f"Cannot group {of!r} by {by!r}. There are {choices}.")
    rows = _ops(profile, by) if of == "ops" else _kernels(profile, by)
    return rows.select("id", "group", "start_ns", "launched_ns", "dur_ns", "self_ns", "device_ns")


def in_scope(rows: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    return rows.filter(scope.holds(pl.col("launched_ns" if scope.is_step else "start_ns")))


def summarise(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    duration, device = pl.col("dur_ns"), pl.col("device_ns")
    percentiles = {f"p{p}_ns": duration.quantile(p / 100, "linear") for p in (50, 90, 99)}
    return (
        rows.group_by(key)
        .agg(
            count=pl.len().cast(pl.Int64),
            total_ns=duration.sum(),
            self_ns=pl.col("self_ns").sum(),
            device_ns=pl.when(device.count() > 0).then(device.sum()),
            share=pl.col("self_ns").sum() / max(rows["self_ns"].sum(), 1),
            mean_ns=duration.mean(),
            **percentiles,
            max_ns=duration.max(),
        )
        .with_columns(pl.col("mean_ns", *percentiles).round().cast(pl.Int64))
        .sort("self_ns", key, descending=[True, False])
    )


def _with_shapes(name: pl.Expr, shapes: pl.Expr) -> pl.Expr:
    sizes = pl.element().cast(pl.List(pl.String)).list.join("×")
    text = shapes.list.eval(sizes).list.filter(pl.element() != "").list.join(", ")
    return pl.concat_str(name, text, separator=" ", ignore_nulls=True).str.strip_chars_end()


def _ops(profile: Profile, by: GroupBy) -> pl.DataFrame:
    name = pl.col("name")
    ops = slices_on(profile, pl.col("kind") == "host_ops").filter(
        ~name.str.starts_with("ProfilerStep#")
    )
    device_ns = pl.Series(launch_index(profile).totals(as_ints(ops["id"]))[1], dtype=pl.Int64)
    return ops.with_columns(
        group=name if by == "name" else _with_shapes(name, input_shapes()),
        launched_ns="start_ns",
        device_ns=pl.when(pl.lit(not launch_index(profile).is_empty)).then(device_ns),
    )


def _kernels(profile: Profile, by: GroupBy) -> pl.DataFrame:
    kernels = profile.kernels
    # Kineto records shapes on the op and not on its kernel.
    launcher_args = recorded_args(profile).gather(kernels["launcher"])
    shapes = pl.coalesce("input_shapes", input_shapes())
    groups = {
        "name": pl.col("name"),
        "type": pl.col("op_type"),
        "core": pl.col("core"),
        "shape": _with_shapes(pl.coalesce("op_type", "name"), shapes),
    }
    launched_ns = profile.slices["start_ns"].gather(kernels["launcher"])
    return kernels.with_columns(args=launcher_args).with_columns(
        id="slice",
        group=groups[by],
        launched_ns=pl.coalesce(launched_ns, "start_ns"),
        self_ns="dur_ns",
        device_ns="dur_ns",
    )
