"""How busy the host and the device are over the whole profile."""

import numpy as np
import polars as pl

from npulens.model.intervals import covered_ns
from npulens.model.profile import Profile

_BUCKETS = 600


def activity(profile: Profile) -> pl.DataFrame:
    """For equal spans of time, the share in which an op, a kernel or a collective was running."""
    end_ns = max(profile.duration_ns, 1)
    edges = np.linspace(0, end_ns, min(end_ns, _BUCKETS) + 1).astype(np.int64)
    ops = profile.slices.select("name", "start_ns", "dur_ns").filter(
        pl.col("name").str.starts_with("aten::")
    )
    compute = profile.kernels.join(profile.collectives, on="slice", how="anti")
    parts = {"host": ops, "compute": compute, "communication": profile.collectives}
    return pl.DataFrame(
        {name: covered_ns(work, edges) / np.diff(edges) for name, work in parts.items()}
    )
