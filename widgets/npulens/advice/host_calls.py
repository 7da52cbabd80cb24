"""Finding host slices by name, and the op that the user's code called."""

import numpy as np
import polars as pl

from npulens.model.lookup import slice_index
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile
from npulens.model.tables import Ints, TrackKind, is_torch_op, slice_ids


def slices_named(profile: Profile, kind: TrackKind, pattern: str) -> pl.DataFrame:
    """The rows of `slices` on tracks of one kind whose name holds a regular expression."""
    names = _names(profile).filter(pl.col("kind") == kind, pl.col("name").str.contains(pattern))
    if names.is_empty():
        return profile.slices.clear()
    return profile.slices.filter(pl.col("track").is_in(names["track"].unique().implode())).filter(
        pl.col("name").is_in(names["name"].unique().implode())
    )


def has_slice_named(profile: Profile, pattern: str) -> bool:
    return _names(profile)["name"].str.contains(pattern).any()


@once_per_profile
def _names(profile: Profile) -> pl.DataFrame:
    """Every advisor searches the names, and few of them differ."""
    names = profile.slices.select("track", "name").unique()
    return names.with_columns(profile.tracks["kind"].gather(names["track"]))


def outermost_op(profile: Profile, ids: Ints) -> pl.Series:
    """The operator that the user's code called, for each slice inside one."""
    owner, ancestor = slice_index(profile).ancestry(ids)
    names = profile.slices["name"].gather(ancestor).to_frame()
    is_op = names.select(is_torch_op()).to_series().to_numpy()
    outermost = np.full(len(ids), len(profile.slices))
    np.minimum.at(outermost, owner[is_op], ancestor[is_op])
    return slice_ids(np.where(outermost < len(profile.slices), outermost, -1))


def within(rows: pl.DataFrame, ids: pl.Series, profile: Profile) -> pl.DataFrame:
    """The `rows` that start inside one of these slices, on its track, with it as their `owner`."""
    owners = profile.slices.select(
        "track", "start_ns", owner="id", owner_end_ns=pl.col("start_ns") + pl.col("dur_ns")
    )[ids.sort()]
    return (
        rows.sort("track", "start_ns", maintain_order=True)
        .join_asof(owners, on="start_ns", by="track", check_sortedness=False)
        .filter(pl.col("start_ns") < pl.col("owner_end_ns"))
        .drop("owner_end_ns")
    )


def per_process(profile: Profile, rows: pl.DataFrame, figure: pl.Expr) -> pl.Series:
    """A figure over the rows of each one's process: stacked ranks reach no threshold together."""
    process = profile.tracks["process"].gather(rows["track"])
    return rows.with_columns(process).select(figure.over("process")).to_series()
