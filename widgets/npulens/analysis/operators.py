"""Statistics of host ops and of kernels, in groups."""

from typing import Literal, TypeAlias

import polars as pl

from npulens.analysis.scope import ProfileLike, Scope, as_profile, scope_of
from npulens.errors import InputError
from npulens.model.arguments import input_shapes
from npulens.model.device_tasks import device_tasks, task_index
from npulens.model.lookup import recorded_args, slices_on, step_marks
from npulens.model.profile import Profile
from npulens.model.step_kinds import StepKind, kind_of_steps, step_kinds, steps_of_kind
from npulens.model.tables import as_ints
from npulens.model.work_steps import step_at, time_in_step

Subject: TypeAlias = Literal["ops", "kernels"]
GroupBy: TypeAlias = Literal["name", "type", "core", "shape"]

GROUPINGS: dict[Subject, tuple[GroupBy, ...]] = {
    "ops": ("name", "shape"),
    "kernels": ("name", "type", "core", "shape"),
}
_ENGINES = {"collective": "COMMUNICATION", "copy": "COPY"}


def operator_stats(
    profile: ProfileLike,
    *,
    of: Subject = "ops",
    by: GroupBy = "name",
    window: tuple[int, int] | None = None,
    step: int | None = None,
    kind: StepKind | None = None,
) -> pl.DataFrame:
    """One row per group of host ops or device tasks that ran in the window or belong to the step.

    Columns: group, count, total_ns, self_ns, device_ns, share (of all self time), mean_ns, p50_ns,
    p90_ns, p99_ns, max_ns. `group` is null where the type or core was not recorded.
    `of="kernels"` includes collectives and copies. A window cuts slices at its edges. A call inside
    another of its group adds nothing to `total_ns` and `device_ns`.

    `kind` keeps the prefill, decode or mixed steps. Without a window, step or kind, a profile with
    several kinds has a row for each group and `kind`, and shares add up within each kind.
    """
    profile = as_profile(profile)
    rows = in_scope(profile, members(profile, of, by), scope_of(profile, window, step))
    if kind is None and (window is not None or step is not None or len(step_kinds(profile)) < 2):
        return summarise(rows, "group")
    steps = step_at(profile, as_ints(rows["launched_ns"]))
    if kind is not None:
        return summarise(
            rows.filter(steps.is_in(steps_of_kind(profile, kind)["step"].implode())), "group"
        )
    by_kind = rows.with_columns(kind_of_steps(profile, steps)).sort("kind", nulls_last=True)
    return pl.concat(
        [summarise(rows.clear(), "group").with_columns(kind=pl.lit(None, pl.String))]
        + [
            summarise(own, "group").with_columns(kind=pl.lit(name, pl.String))
            for (name,), own in by_kind.group_by("kind", maintain_order=True)
        ]
    )


def members(profile: Profile, of: Subject, by: GroupBy) -> pl.DataFrame:
    """One row per op or device task.

    Columns: id, group, start_ns, launched_ns, dur_ns, and what it adds to its group's total_ns,
    self_ns and device_ns.
    """
    if by not in GROUPINGS.get(of, ()):
        choices = "; ".join(f"{name} by {', '.join(keys)}" for name, keys in GROUPINGS.items())
        raise InputError(f"Cannot group {of!r} by {by!r}. There are {choices}.")
    rows = _ops(profile, by) if of == "ops" else _tasks(profile, by)
    times = ("start_ns", "launched_ns", "dur_ns", "total_ns", "self_ns", "device_ns")
    return rows.select("id", "group", *times)


def apart_by_kind(profile: Profile, rows: pl.DataFrame) -> pl.DataFrame:
    """These `members`, in groups such as "gemm (decode)" if there are several kinds of step."""
    if len(step_kinds(profile)) < 2:
        return rows
    kinds = kind_of_steps(profile, step_at(profile, as_ints(rows["launched_ns"])))
    return rows.with_columns(
        group=pl.coalesce(pl.format("{} ({})", "group", pl.lit(kinds)), "group")
    )


def in_scope(profile: Profile, rows: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    """The `members` that a step launched, or the parts of them that lie in a window."""
    if scope.is_step:
        return rows.filter(scope.holds(pl.col("launched_ns")))
    start, inside_ns = pl.col("start_ns"), scope.overlap_ns()
    rows = rows.filter(scope.holds(start) | (inside_ns > 0))
    is_cut = inside_ns < pl.col("dur_ns")
    cut = rows.filter(is_cut)
    if cut.is_empty():
        return rows
    children = (
        profile.slices.filter(pl.col("parent").is_in(cut["id"].implode()))
        .group_by(id="parent")
        .agg(children_ns=inside_ns.sum())
    )
    is_task = pl.col("id").is_in(device_tasks(profile)["slice"].implode())
    cut = cut.join(children, on="id", how="left").with_columns(
        dur_ns=inside_ns,
        total_ns=pl.min_horizontal("total_ns", inside_ns),
        self_ns=(inside_ns - pl.col("children_ns").fill_null(0)).clip(lower_bound=0),
        device_ns=pl.when(is_task).then(inside_ns).otherwise("device_ns"),
    )
    return pl.concat([rows.filter(~is_cut), cut.select(rows.columns)])


def task_names() -> pl.Expr:
    """HCCL numbers each call of a collective, which would make each a group of its own."""
    return pl.col("name").str.replace(r"^(hcom_\w+?)(?:_-?\d+){2,}$", "$1")


def launch_times(profile: Profile) -> pl.Series:
    """For each of `device_tasks`, a time within the step that it belongs to."""
    return time_in_step(profile, device_tasks(profile))


def summarise(rows: pl.DataFrame, key: str) -> pl.DataFrame:
    duration, device = pl.col("dur_ns"), pl.col("device_ns")
    percentiles = {f"p{p}_ns": duration.quantile(p / 100, "linear") for p in (50, 90, 99)}
    return (
        rows.group_by(key)
        .agg(
            count=pl.len().cast(pl.Int64),
            total_ns=pl.col("total_ns").sum(),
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
        ~name.str.starts_with("ProfilerStep#"),
        ~pl.col("id").is_in(step_marks(profile)["slice"].implode()),
    )
    ops = ops.with_columns(
        group=name if by == "name" else _with_shapes(name, input_shapes()),
        launched_ns="start_ns",
        device_ns=pl.Series(task_index(profile).totals(as_ints(ops["id"]))[1], dtype=pl.Int64),
    )
    end = pl.col("start_ns") + pl.col("dur_ns")
    # Ops are in order of start, so one is inside another if an earlier one ends no sooner.
    latest_end = end.cum_max().shift().over("track", "group")
    is_outermost = ((end > latest_end) | (pl.col("start_ns") == latest_end)).fill_null(True)
    has_tasks = pl.lit(not device_tasks(profile).is_empty())
    return ops.with_columns(is_outermost=is_outermost).with_columns(
        total_ns=pl.col("dur_ns") * pl.col("is_outermost"),
        device_ns=pl.when(has_tasks).then(pl.col("device_ns") * pl.col("is_outermost")),
    )


def _tasks(profile: Profile, by: GroupBy) -> pl.DataFrame:
    tasks = device_tasks(profile).join(
        profile.kernels.select("slice", "core", "input_shapes"),
        on="slice",
        how="left",
        maintain_order="left",
    )
    # Kineto records shapes on the op and not on its kernel.
    launcher_args = recorded_args(profile).gather(tasks["launcher"])
    shapes = pl.coalesce("input_shapes", input_shapes())
    other_engine = pl.col("kind").replace_strict(_ENGINES, default=None, return_dtype=pl.String)
    groups = {
        "name": task_names(),
        "type": pl.col("op_type"),
        "core": pl.coalesce(other_engine, "core"),
        "shape": _with_shapes(pl.coalesce("op_type", task_names()), shapes),
    }
    return tasks.with_columns(args=launcher_args).with_columns(
        id="slice",
        group=groups[by],
        launched_ns=launch_times(profile),
        **dict.fromkeys(("total_ns", "self_ns", "device_ns"), pl.col("dur_ns")),
    )
