"""How busy the host and the device are over the whole profile."""

import numpy as np
import polars as pl

from npulens.model.intervals import union
from npulens.model.profile import Profile
from npulens.model.tables import as_ints

_BUCKETS = 600


def activity(profile: Profile) -> pl.DataFrame:
    """For equal spans of time, the share in which an op, a kernel or a collective was running."""
    edges = np.linspace(0, max(profile.duration_ns, 1), _BUCKETS + 1)

    def busy_share(work: pl.DataFrame) -> pl.Series:
        busy = union(work)
        start, length = as_ints(busy["start_ns"]), as_ints(busy["dur_ns"])
        done = np.cumsum(length)
        times = np.concatenate([[0], np.column_stack([start, start + length]).ravel()])
        totals = np.concatenate([[0], np.column_stack([done - length, done]).ravel()])
        return pl.Series(np.diff(np.interp(edges, times, totals)) / edges[1])

    ops = profile.slices.filter(pl.col("name").str.starts_with("aten::"))
    compute = profile.kernels.join(profile.collectives, on="slice", how="anti")
    parts = {"host": ops, "compute": compute, "communication": profile.collectives}
    return pl.DataFrame({name: busy_share(work) for name, work in parts.items()})
