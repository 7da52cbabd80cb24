"""The sites of `matches` as findings, each with the fusion that it stands for."""

import polars as pl

from npulens.advice.findings import occurrences
from npulens.advice.fused_time import ONE_PASS, fused_kernels
from npulens.advice.workload import workload_of
from npulens.model.lookup import launch_index
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.replay.steps import replay_of

_ONE_CALL = "Only the costliest op of each site is dispatched."
_FORWARD_ONLY = "Any gain in the backward pass comes on top."
_ON_GPU = "This is a GPU trace: there, `torch.compile` or a library's fused kernel does the same."


def affinity_sites(profile: Profile, sites: pl.DataFrame) -> pl.DataFrame:
    workload = workload_of(profile)
    sites = sites.with_row_index("site")
    on_device, is_ruled_out = pl.col("device_ns").is_not_null(), pl.col("fit") == "does not fit"
    # A lone kernel is swapped for one of unknown speed.
    is_several = (pl.col("slices").list.len() > 1) | (pl.col("kernels") > 1)
    edits = _edits(profile, sites.filter(~is_ruled_out, is_several))
    is_for_npu = pl.col("api").str.contains("npu|fused_$") & (workload.device == "gpu")
    # Then the gain is in the launches, and not in the kernels.
    is_host_bound = replay_of(profile).verdict.limit == "host"
    suffix = f" {_FORWARD_ONLY}" if workload.is_training else ""
    rows = sites.join(edits, on="site", how="left", maintain_order="left").with_columns(
        title="api",
        advice=pl.concat_str(
            "note",
            "numerics",
            pl.when(pl.col("fit") != "fits").then("fit_reason"),
            pl.when(is_for_npu).then(pl.lit(_ON_GPU)),
            separator=" ",
            ignore_nulls=True,
        ),
        time_ns=pl.coalesce("device_ns", "host_ns"),
        time_kind=pl.when(on_device).then(pl.lit("device")).otherwise(pl.lit("host")),
        area=pl.when(on_device, not is_host_bound)
        .then(pl.lit("compute"))
        .otherwise(pl.lit("host")),
        assumption=pl.when(on_device)
        .then(pl.lit(f"{_ONE_CALL} {ONE_PASS}{suffix}"))
        .otherwise(pl.lit(_ONE_CALL + suffix)),
    )
    return occurrences(rows, advisor="affinity_api", factor=0.0)


def _edits(profile: Profile, sites: pl.DataFrame) -> pl.DataFrame:
    ops = sites.select("site", op="slices").explode("op", empty_as_null=False)
    ops = ops.with_columns(profile.slices.select("name", "dur_ns")[ops["op"]])
    owner, kernel = launch_index(profile).launched(as_ints(ops["op"]))
    members = pl.DataFrame({"site": ops["site"].gather(owner), "slice": kernel})
    is_kept = pl.int_range(pl.len()) == pl.col("dur_ns").arg_max()
    if launch_index(profile).is_empty:
        # These ops do their own arithmetic, which fusion does not remove.
        is_kept |= pl.col("name").str.contains(r"matmul|mm$|linear|conv|einsum")
    dropped = ops.group_by("site").agg(scaled=pl.col("op").filter(~is_kept))
    return dropped.join(fused_kernels(profile, members), on="site", how="left")
