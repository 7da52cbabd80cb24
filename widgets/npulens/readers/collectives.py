"""Finds the collectives among a profile's kernels, whichever format it was read from.

This follows the cache, which holds only what the files say, so any table can be used with it.
"""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from npulens.model.arguments import input_shapes, int_arg, text_arg
from npulens.model.intervals import covered_before
from npulens.model.lookup import recorded_args
from npulens.model.profile import Profile
from npulens.model.tables import COLLECTIVES, as_ints, conform
from npulens.readers.communication_table import KernelEntry, classify, type_named_in

_SHARED = "^(slice|name|start_ns|dur_ns|launcher|launch_call|device|step)$"
# PyTorch wraps a collective's launch in `nccl:all_reduce`, inside `record_param_comms`.
_ANNOTATION = r"^\w*ccl:[^:]"


def with_collectives(profile: Profile, own: Sequence[KernelEntry] = ()) -> Profile:
    """A kernel that communicates is in both frames. A helper is a collective only if alone."""
    kernels, listed = profile.kernels, profile.collectives
    classes = classify(pl.concat([kernels["name"].unique(), kernels["op_type"].unique()]), own)
    # A kernel table may list the helper as a collective of its own, on a stream.
    on_streams = profile.tracks.filter(kind="device_stream")["id"].implode()
    is_on_stream = profile.slices["track"].gather(listed["slice"]).is_in(on_streams)
    if (classes["counts_as"] == "computing").all() and not is_on_stream.any():
        return profile
    found = _classified(kernels, classes).filter(pl.col("counts_as") != "computing")
    is_helper = pl.col("counts_as") == "helper"
    work = pl.concat(
        [
            listed.with_columns(is_helper=is_on_stream),
            _described(profile, found).with_columns(found.select(is_helper=is_helper)),
        ],
        how="diagonal",
    )
    collectives = _without_twins(work).drop("is_helper").sort("start_ns", "slice")
    return replace(
        profile,
        kernels=kernels.join(
            found.filter(is_helper), on="slice", how="anti", maintain_order="left"
        ),
        collectives=conform(collectives, COLLECTIVES),
    )


def _classified(kernels: pl.DataFrame, classes: pl.DataFrame) -> pl.DataFrame:
    """The kernels that an entry fits by name or type, with the first such entry."""
    columns = kernels.select(pl.col(_SHARED), "op_type")
    fits = (
        columns.join(classes, left_on=key, right_on="text", coalesce=True)
        for key in ("name", "op_type")
    )
    return pl.concat(fits).sort("entry").unique("slice", keep="first")


def _described(profile: Profile, kernels: pl.DataFrame) -> pl.DataFrame:
    """Kernels as collectives. One NCCL kernel runs many types, so the host's word comes first."""
    slices, args = profile.slices, recorded_args(profile)
    launcher = kernels["launcher"]
    # Older versions record these on `record_param_comms` alone.
    own, *around = map(args.gather, (kernels["slice"], launcher, slices["parent"].gather(launcher)))
    described = (
        pl.when(each.str.contains("Collective name", literal=True)).then(each)
        for each in (own, *around)
    )
    stated = pl.select(args=pl.coalesce(*described, own))
    facts = stated.select(
        stated_name=text_arg("Collective name"),
        dtype=text_arg("dtype"),
        elements=int_arg("In msg nelems"),
        group=text_arg("Process Group Name"),
    )
    annotation = pl.DataFrame(
        {"name": slices["name"].gather(launcher), "args": args.gather(launcher)}
    )
    annotation = annotation.select(pl.when(pl.col("name").str.contains(_ANNOTATION)).then(pl.all()))
    shapes = input_shapes()
    sizes = shapes.list.first().list.eval(pl.element().product()).list.first()
    elements = annotation.select(pl.when(shapes.list.len() == 1).then(sizes)).to_series()
    words = (facts["stated_name"], annotation["name"], kernels["name"], kernels["op_type"])
    types = type_named_in(pl.concat(words))
    return kernels.with_columns(facts).select(
        pl.col(_SHARED),
        "dtype",
        "group",
        pl.col("elements").fill_null(elements),
        op_type=pl.coalesce(
            "type", *(types.slice(at * len(own), len(own)) for at in range(len(words)))
        ),
    )


def _without_twins(work: pl.DataFrame) -> pl.DataFrame:
    """Leave out each helper that runs during a collective of its device."""
    if not work["is_helper"].any():
        return work
    device = pl.col("device")
    parts = []
    for (number,), helpers in work.filter("is_helper").group_by("device"):
        is_near = (device == pl.lit(number, pl.Int64)).fill_null(True)
        served = work.filter(~pl.col("is_helper"), is_near)
        start = as_ints(helpers["start_ns"])
        end = start + as_ints(helpers["dur_ns"]).clip(1)
        parts.append(helpers.filter(covered_before(served, start) == covered_before(served, end)))
    return pl.concat([work.filter(~pl.col("is_helper")), *parts])
