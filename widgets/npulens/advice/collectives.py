"""What the advisors on communication know of each collective."""

import numpy as np
import polars as pl

from npulens.advice.workload import work_of_steps
from npulens.model.intervals import covered_in_each
from npulens.model.once import once_per_profile
from npulens.model.profile import Profile

# PyTorch's names of types that do not spell their bits, as `FP32` and `BFloat16` do.
_BITS = {"double": 64, "long": 64, "float": 32, "int": 32, "half": 16, "short": 16}
_BITS |= dict.fromkeys(("byte", "char", "bool"), 8)
# Collectives of one type and group use the same links.
ALIKE = ("kind", "group")


@once_per_profile
def described_collectives(profile: Profile) -> pl.DataFrame:
    """The steps' `collectives` with these columns, null where the profile does not tell.

    - `kind`: the type in lower case, without underscores
    - `role`: the name of the parallel group, such as `dp`
    - `bytes`: the size of the message, or else what crossed the links
    - `exposed_ns`: the time with no compute kernel beside it
    - `transfer_ns`: the time on the links, which leaves out waiting for other ranks
    - `links`, `link_gb_per_s`, `transport`: the links that its like use, and what one carries
    """
    dtype = pl.col("dtype").str.to_lowercase()
    bits = pl.coalesce(
        dtype.replace_strict(_BITS, default=None, return_dtype=pl.Int64),
        dtype.str.extract(r"\d+", 0).cast(pl.Int64, strict=False),
    )
    role = pl.col("group").replace_strict(
        profile.capture.group_names, default=None, return_dtype=pl.String
    )
    compute = profile.kernels.join(profile.collectives, on="slice", how="anti")
    own = profile.collectives.join(
        work_of_steps(profile), on="slice", how="semi", maintain_order="left"
    )
    rows = own.with_columns(
        pl.col("op_type").fill_null("collective"),
        kind=_kind().fill_null("collective"),
        listed_as=_listed_kind(),
        role=role,
        bits=bits,
        bytes=pl.coalesce(pl.col("elements") * bits // 8, _positive("transit_bytes")),
        exposed_ns=pl.col("dur_ns") - time_beside(own, compute),
    ).join(
        _links(profile),
        on=("listed_as", "group"),
        how="left",
        nulls_equal=True,
        maintain_order="left",
    )
    # The profiler writes 0 where it could not split a collective's time.
    at_link_speed = _positive("transit_bytes") / pl.col("links") / pl.col("link_gb_per_s")
    transfer = pl.coalesce(_positive("transit_ns"), at_link_speed.cast(pl.Int64, strict=False))
    return rows.with_columns(transfer_ns=transfer.clip(upper_bound=pl.col("dur_ns")))


def time_beside(work: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    """For how long any of `others` ran on the same device during each row of `work`."""
    beside = np.zeros(work.height, np.int64)
    for device in work["device"].unique():
        is_here = work["device"].eq_missing(device)
        is_near = pl.lit(True) if device is None else pl.col("device").fill_null(device) == device
        beside[is_here.to_numpy()] = covered_in_each(work.filter(is_here), others.filter(is_near))
    return pl.Series(beside)


def _links(profile: Profile) -> pl.DataFrame:
    """A collective's links work side by side, so the slowest one decides."""
    per_link = (
        profile.traffic.filter(pl.col("transport") != "LOCAL", pl.col("transit_ns") > 0)
        .group_by(_listed_kind(), "group", "source_rank", "target_rank", "transport")
        .agg(pl.col("bytes", "transit_ns").sum())
    )
    return per_link.group_by("listed_as", "group").agg(
        links=pl.len(),
        link_gb_per_s=pl.col("bytes").mean() / pl.col("transit_ns").max(),
        transport=pl.col("transport").sort_by("transit_ns", "transport").last(),
    )


def _kind() -> pl.Expr:
    return pl.col("op_type").str.to_lowercase().str.replace_all("_", "")


def _listed_kind() -> pl.Expr:
    """Some versions' matrix of traffic lists a reduce-scatter as a reduce."""
    return _kind().replace("reducescatter", "reduce").alias("listed_as")


def _positive(column: str) -> pl.Expr:
    return pl.when(pl.col(column) > 0).then(column)


def is_point_to_point() -> pl.Expr:
    return pl.col("kind").str.contains("send|recv|receive")
