"""Kernel groups as the roofline chart needs them. The browser holds them against the ceilings."""

from typing import TypedDict, cast

import polars as pl

from npulens.analysis.roofline import kernel_groups
from npulens.model.profile import Profile

# Together these keep the answer under 1 MB.
_MOST_POINTS = 2000
_MOST_SHAPE_LETTERS = 90
_MOST_UNCOVERED = 6


class Place(TypedDict):
    id: int
    track: int
    depth: int
    name: str
    start_ns: int
    end_ns: int


class Point(TypedDict):
    op_type: str
    kind: str
    dtype: str | None
    shapes: str
    kernels: int
    dur_ns: int
    time_share: float
    # FLOPs per byte.
    intensity: float
    tflops: float
    gb_per_s: float
    # The name of its compute ceiling.
    ceiling: str
    assumption: str | None
    busiest_pipe: str | None
    pipe_share: float | None
    longest: Place


class Uncovered(TypedDict):
    op_type: str
    time_share: float


class Roofline(TypedDict):
    # The longest first.
    points: list[Point]
    groups_left_out: int
    uncovered: list[Uncovered]
    why_empty: str | None


def roofline_points(profile: Profile) -> Roofline:
    kernels = profile.kernels
    groups = kernel_groups(profile)
    shown = groups.head(_MOST_POINTS)
    longest = profile.slices[shown["slices"].list.first()].select(
        "id", "track", "depth", "name", "start_ns", end_ns=pl.col("start_ns") + pl.col("dur_ns")
    )
    points = shown.drop("slices", "input_shapes", "output_shapes").with_columns(
        shapes=shown.select(shapes_text()).to_series(), longest=longest.to_struct()
    )
    covered = groups.select(slice=pl.col("slices").explode(empty_as_null=False))
    uncovered = (
        kernels.join(covered, on="slice", how="anti")
        .group_by(op_type=pl.coalesce("op_type", "name"))
        .agg(time_share=pl.col("dur_ns").sum() / max(kernels["dur_ns"].sum(), 1))
        .sort(-pl.col("time_share"), "op_type")
    )
    return {
        "points": cast(list[Point], points.to_dicts()),
        "groups_left_out": groups.height - shown.height,
        "uncovered": cast(list[Uncovered], uncovered.head(_MOST_UNCOVERED).to_dicts()),
        "why_empty": None if groups.height else why_empty(profile),
    }


def shapes_text() -> pl.Expr:
    def joined(column: str) -> pl.Expr:
        sizes = pl.element().cast(pl.List(pl.String)).list.join("×")
        return pl.col(column).list.eval(sizes.filter(sizes != "")).list.join(", ")

    outputs = joined("output_shapes").replace("", "scalar").fill_null("in place")
    text = joined("input_shapes") + " → " + outputs
    cut = text.str.slice(0, _MOST_SHAPE_LETTERS) + "…"
    return pl.when(text.str.len_chars() > _MOST_SHAPE_LETTERS).then(cut).otherwise(text)


def why_empty(profile: Profile) -> str:
    if not profile.capture.is_ascend:
        return "No Ascend chip was recorded in this profile, so it has no kernel shapes to plot."
    if profile.kernels.is_empty():
        return "No kernels were recorded. Profile with ProfilerActivity.NPU among the activities."
    if not profile.kernels["input_shapes"].count():
        return (
            "The kernels have no shapes. Profile with profiler_level=ProfilerLevel.Level1, "
            "and load the whole export, with its kernel_details.csv."
        )
    return "No kernel here is a matmul, attention, convolution or elementwise one of known size."
