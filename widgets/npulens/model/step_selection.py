"""A profile cut down to some of its steps."""

import operator
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from npulens.errors import InputError
from npulens.model.intervals import union
from npulens.model.layout import Layout, lay_out
from npulens.model.lookup import step_marks
from npulens.model.profile import Profile
from npulens.model.step_marks import spanning
from npulens.model.tables import NO_SLICE, Ints, as_ints, slice_ids
from npulens.model.work_steps import device_slice_steps, device_work

_SLICE_COLUMNS = pl.col("^(slice|launcher|launch_call|source|target)$")
_TIME_COLUMNS = pl.col("^(start|end|time)_ns$")


def step_numbers(steps: int | Iterable[int]) -> set[int]:
    try:
        return set(map(operator.index, steps if isinstance(steps, Iterable) else [steps]))
    except TypeError:
        raise InputError(f"steps={steps!r} is not a step number or a list of them.") from None


def only_steps(profile: Profile, steps: int | Iterable[int]) -> Profile:
    """The slices that start in these steps, and the device work they launched, however late."""
    chosen = _chosen(profile, step_numbers(steps))
    is_kept, covered = _kept_slices(profile, chosen)
    if not is_kept.any():
        raise InputError(f"{profile.capture.name} has no slices in steps {steps}. Choose others.")
    layout, rows = _laid_out_again(profile._layout, is_kept)
    shift_ns = layout.origin_ns - profile._layout.origin_ns
    new_id = np.full(len(is_kept), NO_SLICE)
    new_id[as_ints(is_kept.arg_true())[rows]] = np.arange(len(rows))

    def moved(frame: pl.DataFrame) -> pl.DataFrame:
        ids = pl.lit(slice_ids(new_id))
        names = frame.select(_SLICE_COLUMNS).columns
        return frame.with_columns(
            _TIME_COLUMNS - shift_ns, *(ids.gather(pl.col(name)).alias(name) for name in names)
        )

    def kept_work(work: pl.DataFrame) -> pl.DataFrame:
        return moved(_keeping_steps(profile, work.filter(is_kept.gather(work["slice"]))))

    def during(frame: pl.DataFrame, column: str, spans: pl.DataFrame) -> pl.DataFrame:
        return moved(frame.filter(_within(frame[column], spans)))

    is_chosen = pl.col("step").is_in(chosen["step"].implode())
    return replace(
        profile,
        _layout=layout,
        origin_ns=profile.origin_ns + shift_ns,
        kernels=kept_work(profile.kernels),
        collectives=kept_work(profile.collectives),
        flows=moved(profile.flows).drop_nulls(["source", "target"]),
        counters=during(profile.counters, "time_ns", covered),
        instants=during(profile.instants, "time_ns", chosen),
        allocations=during(profile.allocations, "start_ns", chosen),
        traffic=profile.traffic.filter(is_chosen),
        _tensor_uses=moved(profile._tensor_uses).drop_nulls("slice"),
        _listed_steps=moved(profile._listed_steps.filter(is_chosen)),
        _mark_numbers=moved(step_marks(profile).select("slice", "step")).drop_nulls(),
    )


def _chosen(profile: Profile, numbers: set[int]) -> pl.DataFrame:
    known = profile.steps["step"].unique().sort().to_list()
    if not known:
        raise InputError(
            f"{profile.capture.name} marks no steps, so steps= cannot choose any. "
            "Profile with a schedule and call step() after each iteration."
        )
    if not numbers or (missing := numbers.difference(known)):
        asked = f"has no step {min(missing)}" if numbers else "cannot be loaded with no steps"
        listed = ", ".join(map(str, known if len(known) < 9 else [*known[:3], "…", known[-1]]))
        raise InputError(f"{profile.capture.name} {asked}. Its steps are {listed}.")
    return profile.steps.filter(pl.col("step").is_in(numbers))


def _kept_slices(profile: Profile, chosen: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Whether each slice is kept, and the time that the steps cover on host and device."""
    slices = profile.slices
    is_chosen = pl.col("step").is_in(chosen["step"].implode()).fill_null(False)
    tasks = device_slice_steps(profile)
    is_kept = _within(slices["start_ns"], chosen)
    is_kept = is_kept.scatter(tasks["slice"], tasks.select(is_chosen).to_series())
    on_device = spanning(device_work(profile).filter(is_chosen))
    return is_kept, pl.concat(part.select("start_ns", "dur_ns") for part in (chosen, on_device))


def _keeping_steps(profile: Profile, work: pl.DataFrame) -> pl.DataFrame:
    """Work with no launch states its step, since the work that it was placed by may be cut away."""
    if not (work["launcher"].is_null() & work["launch_call"].is_null()).any():
        return work
    placed = device_work(profile)
    return work.with_columns(step=pl.col("slice").replace_strict(placed["slice"], placed["step"]))


def _within(time_ns: pl.Series, spans: pl.DataFrame) -> pl.Series:
    covered = union(spans)
    start = as_ints(covered["start_ns"])
    edges = np.column_stack([start, start + as_ints(covered["dur_ns"])]).ravel()
    return pl.Series(edges.searchsorted(as_ints(time_ns), "right") % 2 == 1)


def _laid_out_again(layout: Layout, is_kept: pl.Series) -> tuple[Layout, Ints]:
    tracks = layout.tracks.rename({"id": "track"})
    spans = (
        pl.concat([layout.slices, layout.recorded], how="horizontal")
        .filter(is_kept)
        .join(tracks.select("track", "pid", "tid"), on="track", maintain_order="left")
        .with_columns(pl.col("start_ns") + layout.origin_ns, sequence="id")
    )
    lanes = (
        spans.select("track", "category")
        .unique()
        .join(tracks, on="track")
        .with_columns(process_order="track", thread_order="track")
    )
    return lay_out(spans.drop("track"), lanes.drop("track"))
