"""What the lane of layers and the Layers panel ask."""

from collections.abc import Iterator
from typing import Annotated, TypedDict, cast

import polars as pl

from npulens.analysis.layer_summary import LayerSummary, phase_or_recomputed
from npulens.analysis.layers import PART_NAMES, layer_runs, why_no_layers
from npulens.analysis.utilisation import (
    device_steps,
    kernel_flops,
    known_share,
    without_recomputation,
)
from npulens.model.profile import Profile
from npulens.model.step_kinds import StepKind, step_kinds
from npulens.views.core.questions import Arguments, Columns
from npulens.views.core.session import Session, question

_MOST_OUTSIDE = 200
_MOST_SAVED_STEPS = 8
_PART_TIMES = [f"{part}_ns" for part in PART_NAMES]


class LayerLane(TypedDict):
    # In order of time.
    runs: Annotated[
        pl.DataFrame, Columns(start_ns=pl.Int64, dur_ns=pl.Int64, layer=pl.Int32, phase=pl.String)
    ]
    # The one that is shown, if several ran layers.
    device: int | None


class PartTime(TypedDict):
    part: str
    dur_ns: int


class CeilingFlops(TypedDict):
    ceiling: str
    flops: float


class Arithmetic(TypedDict):
    """The browser turns this into utilisation, since the user may pick another chip there."""

    flops: list[CeilingFlops]
    dur_ns: int
    known_share: float


class Difference(TypedDict):
    layers: list[int]
    change_ns: int
    change: float
    reason: str
    name: str


class Phase(TypedDict):
    phase: str
    run_count: int
    found_by: str
    # The median run of each layer.
    layers: Annotated[
        pl.DataFrame,
        Columns(
            layer=pl.Int32,
            start_ns=pl.Int64,
            dur_ns=pl.Int64,
            work_ns=pl.Int64,
            track=pl.Int32,
            slices=pl.List(pl.Int32),
            **dict.fromkeys(_PART_TIMES, pl.Int64),
        ),
    ]
    # A row of `layers`, and what it ran.
    typical_row: int
    kernels: Annotated[
        pl.DataFrame, Columns(name=pl.String, part=pl.String, dur_ns=pl.Int64, slice=pl.Int32)
    ]
    arithmetic: Arithmetic | None
    differing: list[Difference]


class Layers(TypedDict):
    # Why `phases` is empty.
    reason: str | None
    step_count: int
    is_on_device: bool
    device_count: int
    # In a mean step.
    parts: list[PartTime]
    arithmetic: Arithmetic | None
    phases: list[Phase]
    # The longest few of `outside_count` names.
    outside: Annotated[
        pl.DataFrame,
        Columns(
            name=pl.String,
            count=pl.Float64,
            dur_ns=pl.Int64,
            is_collective=pl.Boolean,
            slice=pl.Int32,
        ),
    ]
    outside_count: int


@question(recorded=True, in_background=True)
def layer_lane(session: Session) -> LayerLane:
    return lane_runs(session.profile)


def lane_runs(profile: Profile) -> LayerLane:
    runs = layer_runs(profile)
    devices = runs["device"].unique().sort(nulls_last=True)
    device = devices[0] if len(devices) > 1 else None
    shown = runs if device is None else runs.filter(device=device)
    layer = pl.col("layer").cast(pl.Int32)
    return {
        "runs": shown.select("start_ns", "dur_ns", layer, phase_or_recomputed()),
        "device": device,
    }


def _saved_requests(session: Session) -> Iterator[Arguments]:
    profile = session.profile
    kinds: list[StepKind | None] = [*step_kinds(profile)]
    for kind in kinds or [None]:
        yield {"step": None, "kind": kind}
    for step in profile.steps["step"].unique(maintain_order=True).head(_MOST_SAVED_STEPS):
        yield {"step": step, "kind": None}


@question(recorded=_saved_requests, in_background=True)
def layers(session: Session, step: int | None, kind: str | None) -> Layers:
    profile = session.profile
    summary = LayerSummary(profile, step, cast(StepKind | None, kind))
    kernels = summary.of_steps(kernel_flops(profile))
    steps_ns = int(summary.of_steps(device_steps(profile))["dur_ns"].sum())
    phases = summary.layers["phase"].unique(maintain_order=True)
    return {
        "reason": why_none(summary) if summary.runs.is_empty() else None,
        "step_count": summary.steps["step"].n_unique(),
        "is_on_device": not profile.kernels.is_empty(),
        "device_count": summary.runs["device"].n_unique(),
        "parts": cast(list[PartTime], summary.parts.to_dicts()),
        "arithmetic": _arithmetic(without_recomputation(kernels), steps_ns),
        "phases": [_phase(summary, phase, kernels) for phase in phases],
        "outside": summary.outside.head(_MOST_OUTSIDE).cast({"slice": pl.Int32}),
        "outside_count": summary.outside.height,
    }


def why_none(summary: LayerSummary) -> str:
    if layer_runs(summary.profile).is_empty():
        return why_no_layers(summary.profile)
    return "No layer was found in this part of the profile. Pick another step."


def _phase(summary: LayerSummary, phase: str, kernels: pl.DataFrame) -> Phase:
    own = summary.layers.filter(phase=phase)
    typical_row = int(own["is_typical"].arg_true()[0])
    run, dur_ns, found_by = own.select("run", "dur_ns", "found_by").row(typical_row)
    tracks = summary.profile.slices["track"].gather(own["slices"].list.first())
    differing = summary.differing.filter(phase=phase).drop("phase")
    return {
        "phase": phase,
        "run_count": summary.runs.filter(phase=phase).height,
        "found_by": found_by,
        "layers": own.select(
            *("start_ns", "dur_ns", "work_ns", *_PART_TIMES),
            pl.col("layer").cast(pl.Int32),
            pl.col("slices").cast(pl.List(pl.Int32)),
            tracks.cast(pl.Int32),
        ),
        "typical_row": typical_row,
        "kernels": summary.typical.filter(phase=phase).select(
            "name", "part", "dur_ns", pl.col("slice").cast(pl.Int32)
        ),
        "arithmetic": _arithmetic(kernels.filter(run=run), dur_ns),
        "differing": cast(list[Difference], differing.to_dicts()),
    }


def _arithmetic(kernels: pl.DataFrame, dur_ns: int) -> Arithmetic | None:
    flops = kernels.filter(pl.col("flops") > 0).group_by("ceiling").agg(pl.sum("flops"))
    if flops.is_empty():
        return None
    return {
        "flops": cast(list[CeilingFlops], flops.sort("ceiling").to_dicts()),
        "dur_ns": dur_ns,
        "known_share": kernels.select(known_share()).item(),
    }
