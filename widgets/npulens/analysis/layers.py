"""One row for each time that a layer of the model ran."""

import warnings

import numpy as np
import polars as pl

from npulens.analysis.scope import ProfileLike, as_profile
from npulens.model.layers.finder import PARTS, layers_of
from npulens.model.layers.period import LEAST_REPEATS
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import as_ints

PART_NAMES: list[str] = PARTS.categories.to_list()
_START, _DURATION = pl.col("start_ns"), pl.col("dur_ns")
_SEND_OR_RECEIVE = r"(?i)send|rec(?:ei)?v"


def layers(profile: ProfileLike) -> pl.DataFrame:
    """One row each time a layer runs, in order of time. `docs/layers.md` lists the columns.

    Columns: step, phase (forward or backward), layer, start_ns, dur_ns, device_ns, kernels, the
    time of each part, and how it was found. Times are the device's, or in a profile with no
    kernels the host's. With no repeating block the frame is empty, and a warning says why.
    """
    profile = as_profile(profile)
    runs = layer_runs(profile)
    if runs.is_empty():
        warnings.warn(why_no_layers(profile), stacklevel=2)
    return runs.drop("run")


@once_per_profile
def layer_runs(profile: Profile) -> pl.DataFrame:
    """`layers`, with the `run` that `layer_members` refers to."""
    found = layers_of(profile)
    on_device = pl.lit(not profile.kernels.is_empty())
    return (
        found.runs.hstack(_time_by_part(layer_members(profile), found.runs.height))
        .join(_extents(found.members), on="run")
        .sort("start_ns", "run")
        .select(
            "step",
            pl.when("is_backward")
            .then(pl.lit("backward"))
            .otherwise(pl.lit("forward"))
            .alias("phase"),
            *("layer", "start_ns", "dur_ns"),
            pl.when(on_device).then(pl.col("device_ns", "kernels")),
            *(f"{part}_ns" for part in PART_NAMES),
            *("pass_index", "is_recomputed", "device", "found_by", "run"),
        )
    )


@once_per_profile
def layer_members(profile: Profile) -> pl.DataFrame:
    """run, slice, start_ns, dur_ns and part of each kernel, collective or host op in a layer."""
    found, collectives = layers_of(profile), profile.collectives
    if collectives.is_empty() or profile.kernels.is_empty():
        return found.members
    communication = pl.lit("communication", PARTS)
    is_collective = pl.col("slice").is_in(collectives["slice"].implode())
    device = pl.col("device").fill_null(-1)
    runs = found.runs.join(_extents(found.members), on="run").sort("start_ns")
    # Between two layers of a pass, a collective finishes the work of the earlier one.
    following = _START.shift(-1).over("device", "step", "pass_index")
    runs = runs.select("run", "start_ns", device, end_ns=following.fill_null(_START + _DURATION))
    beside = (
        collectives.join(found.members, on="slice", how="anti")
        .filter(~pl.col("op_type").fill_null("").str.contains(_SEND_OR_RECEIVE))
        .select("slice", "start_ns", "dur_ns", device)
        .sort("start_ns")
        .join_asof(runs, on="start_ns", by="device", check_sortedness=False)
        .filter(pl.col("end_ns") > _START)
        .select("run", "slice", "start_ns", "dur_ns", part=communication)
    )
    own = found.members.with_columns(
        part=pl.when(is_collective).then(communication).otherwise("part")
    )
    return pl.concat([own, beside])


def why_no_layers(profile: Profile) -> str:
    searched = "kernels" if profile.kernels.height else "host ops"
    return (
        "No layers were found: the profile has no repeating block. A layer needs "
        "module frames that repeat, two attention blocks in one pass, or the same "
        f"{searched} {LEAST_REPEATS} times in a row."
    )


def _time_by_part(members: pl.DataFrame, run_count: int) -> pl.DataFrame:
    """A row for each run. Adding up in place is several times faster than a pivot."""
    totals = np.zeros((len(PART_NAMES), run_count), np.int64)
    cell = as_ints(members["part"].to_physical()) * run_count + as_ints(members["run"])
    np.add.at(totals.ravel(), cell, as_ints(members["dur_ns"]))
    return pl.DataFrame(dict(zip((f"{part}_ns" for part in PART_NAMES), totals, strict=True)))


def _extents(members: pl.DataFrame) -> pl.DataFrame:
    return members.group_by(pl.col("run").set_sorted()).agg(
        _START.min(),
        dur_ns=(_START + _DURATION).max() - _START.min(),
        device_ns=_DURATION.sum(),
        kernels=pl.len().cast(pl.Int64),
    )
