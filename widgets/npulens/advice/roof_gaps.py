"""How much faster kernels would be if they came as near to their roof as others do."""

import polars as pl

from npulens.analysis.roofline import kernel_groups, profile_ceilings, under_ceilings
from npulens.chips.identify import identify
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile

# A shorter kernel is mostly start-up, which no roof accounts for.
SHORTEST_NS = 20_000
_USUAL_SHARE, _BEST_SHARE = 0.5, 0.85
# Less than this is within the error of the roof.
_LEAST_GAIN = 0.1


def roof_gaps(profile: Profile, slices: pl.Series) -> pl.DataFrame:
    """Those of `slices` that lag behind the others: rows of `rated_kernels`, with `new_ns`."""
    kernels = rated_kernels(profile)
    is_chosen, share, dur = (
        pl.col("slice").is_in(slices.implode()),
        pl.col("roof_share"),
        pl.col("dur_ns"),
    )
    # A norm does far more for each byte than an addition, so those are no yardstick for each other.
    peers = kernels.filter(~is_chosen, pl.col("kind") != "elementwise").group_by("kind")
    targets = peers.agg(target=(share.dot(dur) / dur.sum()).clip(_USUAL_SHARE, _BEST_SHARE))
    return (
        kernels.filter(is_chosen)
        .join(targets, on="kind", how="left")
        .with_columns(pl.col("target").fill_null(_USUAL_SHARE))
        .with_columns(new_ns=dur * share / pl.col("target"))
        .filter(pl.col("new_ns") < dur * (1 - _LEAST_GAIN))
    )


def has_yardstick(profile: Profile, slices: pl.Series) -> bool:
    """Whether a known chip, or other kernels of their kind, can show that `slices` are slow."""
    is_chosen = pl.col("slice").is_in(slices.implode())
    peers = rated_kernels(profile).filter(~is_chosen, is_chosen.any().over("kind"))
    return bool(identify(profile).fitting or peers.height)


@once_per_profile
def rated_kernels(profile: Profile) -> pl.DataFrame:
    """Each long kernel whose roof is known, with the columns of its `group` in `roofline`.

    Of the chips that fit the profile the slowest counts, so that a wrong guess blames no kernel.
    Where none is known, the roofs are the best rates that this capture reaches.
    """
    groups = kernel_groups(profile).filter(pl.col("dur_ns") / pl.col("kernels") >= SHORTEST_NS)
    found = identify(profile)
    ceilings = pl.DataFrame([profile_ceilings(chip, found) for chip in found.fitting])
    limits = ceilings.min().row(0, named=True) if found.fitting else _best_rates(groups)
    rated = under_ceilings(groups, limits).drop_nulls("roof_share").with_row_index("group")
    return (
        rated.drop("dur_ns")
        .rename({"slices": "slice"})
        .explode("slice", empty_as_null=False)
        .join(profile.kernels.select("slice", "start_ns", "dur_ns"), on="slice")
    )


def _best_rates(groups: pl.DataFrame) -> dict[str, float]:
    best = dict(groups.group_by("ceiling").agg(pl.max("tflops")).rows())
    return best | {"gm_gb_per_s": groups.select(pl.max("gb_per_s")).item()}
