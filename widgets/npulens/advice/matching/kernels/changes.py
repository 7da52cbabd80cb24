"""What each `change` of a kernel rule does to the kernels of its sites.

Each takes rows of `members_of`, and returns those that are worth a finding with their `new_ns`.
"""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from npulens.advice.fused_time import ONE_PASS, fused_durations
from npulens.advice.kernel_kinds import op_type
from npulens.advice.roof_gaps import SHORTEST_NS, has_yardstick, roof_gaps
from npulens.model.profile import Profile

# A fused matmul and collective work in pieces, and the first or last piece is not overlapped.
_OVERLAPPED = 0.75
_ATTENTION = r"(?i)attention|attn|flash|fmha"
_GRADIENT = r"(?i)grad|backward|bwd"


class Modelled(NamedTuple):
    edit: Callable[[Profile, pl.DataFrame], pl.DataFrame]
    assumption: str
    area: str = "compute"


def _fuse(profile: Profile, members: pl.DataFrame) -> pl.DataFrame:
    members = members.filter(~pl.col("is_collective"))
    fused = fused_durations(profile, members).select("slice", "new_ns")
    return members.join(fused, on="slice", how="left", maintain_order="left")


def _remove(_: Profile, members: pl.DataFrame) -> pl.DataFrame:
    return members.with_columns(new_ns=0)


def _once(profile: Profile, members: pl.DataFrame) -> pl.DataFrame:
    """A site repeats the one before it if both are in one layer, or in neighbouring ones.

    Work that is done once for each pass has all the layers between its runs.
    """
    sites = members.group_by("site").agg(pl.first("form"), pl.min("start_ns")).sort("start_ns")
    layer = _layer_marks(profile).search_sorted(sites["start_ns"]).cast(pl.Int64)
    moved = pl.col("moved")
    repeats = sites.with_columns(layer=layer).with_columns(
        moved=pl.col("layer").diff().over("form")
    )
    repeats = repeats.filter(moved <= 1, (moved == 1).sum().over("form") >= 2)
    return members.join(repeats, on="site", how="semi").with_columns(new_ns=0)


def _layer_marks(profile: Profile) -> pl.Series:
    """When each layer's attention, or else its softmax, starts in the forward pass."""
    kernels, name = profile.kernels.select("start_ns", name=op_type()), pl.col("name")
    forward = kernels.filter(~name.str.contains(_GRADIENT))
    marks = forward.filter(name.str.contains(_ATTENTION))
    marks = marks if marks.height else forward.filter(name.str.contains("(?i)softmax"))
    return marks["start_ns"].sort()


def _overlap(profile: Profile, members: pl.DataFrame) -> pl.DataFrame:
    """The gain is taken from the kernels, because a collective's time also holds waiting."""
    members = members.join(
        profile.collectives.select("slice", "transit_ns"), on="slice", how="left"
    )
    dur, transit, is_collective = pl.col("dur_ns"), pl.col("transit_ns"), pl.col("is_collective")
    moving = pl.when(transit > 0).then(transit).otherwise(dur).filter(is_collective).sum()
    computing = dur.filter(~is_collective).sum()
    hidden = ((moving / computing.clip(1)).clip(0, 1) * _OVERLAPPED).over("site")
    return members.with_columns(new_ns=pl.when(~is_collective).then(dur * (1 - hidden)))


def _tune(profile: Profile, members: pl.DataFrame) -> pl.DataFrame:
    if not has_yardstick(profile, members["slice"]):
        return members.filter(pl.col("dur_ns") >= SHORTEST_NS).with_columns(new_ns=None)
    gaps = roof_gaps(profile, members["slice"]).select("slice", "new_ns")
    return members.join(gaps, on="slice", maintain_order="left")


CHANGES = {
    "fuse": Modelled(_fuse, ONE_PASS),
    "remove": Modelled(_remove, "These kernels do not run."),
    "once": Modelled(_once, "They run in the first layer only."),
    "overlap": Modelled(
        _overlap,
        "Three quarters of the shorter of matmul and collective are hidden behind the other.",
        "communication",
    ),
    "tune": Modelled(
        _tune,
        "They come as near to their roof as this capture's other kernels of their kind, or "
        "without any, reach half of it.",
    ),
}
