"""How long a run of kernels would take as one fused kernel."""

import polars as pl

from npulens.advice.kernel_kinds import ATTENTION, CONVOLUTION, MATMUL, with_kinds
from npulens.analysis.tensors import tensors, total_bytes
from npulens.model.profile import Profile

_NEGLIGIBLE = 20
ONE_PASS = (
    "One pass over the inputs and outputs, at the bandwidth that these kernels reach; without "
    "shapes, as long as the longest of them. Matrix multiplications take as long."
)


def fused_kernels(profile: Profile, members: pl.DataFrame) -> pl.DataFrame:
    """For kernels' `slice` and `site`: each site's `shortened` and `shortened_to_ns`."""
    kernels = fused_durations(profile, members.with_columns(is_written=False))
    return kernels.group_by("site").agg(shortened="slice", shortened_to_ns="new_ns")


def fused_durations(profile: Profile, members: pl.DataFrame) -> pl.DataFrame:
    """Each kernel's `new_ns`. Those that are `is_written` have a result that is used elsewhere.

    Fusion saves trips to memory, not arithmetic, so matrix multiplications are left out.
    """
    members = members.select("site", "slice", "is_written")
    kernels = with_kinds(members.join(profile.kernels, on="slice"))
    kernels = kernels.filter(~pl.col("kind").is_in([MATMUL, ATTENTION, CONVOLUTION]))
    kernels = kernels.select(
        "site",
        "slice",
        "start_ns",
        "dur_ns",
        "is_written",
        read=_bytes(kernels, "input"),
        written=_bytes(kernels, "output"),
    ).sort("site", "start_ns")
    dur = pl.col("dur_ns")
    # A kernel that picks a few elements has a large input, but does not read it.
    is_pass = dur * _NEGLIGIBLE >= dur.max()
    read, written = pl.col("read").filter(is_pass), pl.col("written").filter(is_pass)
    also_written = pl.col("written").filter("is_written").sum()
    # The last kernel of a gate reads both halves, though the first read only one.
    needed = pl.max_horizontal(read.first(), read.last()) + written.last() + also_written
    moved = read + written
    by_size = pl.when(moved.null_count() == 0, moved.sum() > 0).then(
        dur.filter(is_pass).sum() * (needed / moved.sum())
    )
    one_pass_ns = by_size.fill_null(dur.max()).clip(dur.min(), dur.sum()).cast(pl.Int64)
    sites = kernels.group_by("site").agg(pass_ns=one_pass_ns, all_ns=dur.sum())
    # Every kernel shrinks alike, so that none is given more work than it had.
    share = pl.col("pass_ns") / pl.col("all_ns").clip(1)
    new_ns = (dur * share).round().cast(pl.Int64)
    return kernels.join(sites, on="site").select("site", "slice", new_ns=new_ns)


def _bytes(kernels: pl.DataFrame, side: str) -> pl.Series:
    """Worked out once for each distinct list of operands."""
    key = [f"{side}_shapes", f"{side}_dtypes"]
    groups = kernels.select(key).with_row_index("row").group_by(key).agg("row")
    sizes = [
        None if shapes is None else total_bytes(tensors(shapes, dtypes, None))
        for shapes, dtypes in groups.select(key).iter_rows()
    ]
    rows = groups.select("row", size=pl.Series(sizes, dtype=pl.Float64))
    return rows.explode("row", empty_as_null=False).sort("row")["size"]
