"""The sequence of ops that the model's own code called on each thread."""

import numpy as np
import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import as_ints


def top_level_ops(profile: Profile) -> pl.DataFrame:
    """The `aten::` and `npu::` slices that start after the last such slice ended.

    Modules, steps and autograd nodes around an op do not count as its parents.
    """
    name = pl.col("name")
    ops = profile.slices.filter(
        pl.col("category").is_in(["cpu_op", "Operator"]),
        name.str.starts_with("aten::") | name.str.starts_with("npu::"),
    )
    index = profile._layout.index
    ids = as_ints(ops["id"])
    first_id_after = index.position(index.track[ids], index.end[ids], "left")
    successor = ids.searchsorted(np.maximum(first_id_after, ids + 1)).tolist()
    kept, row = [], 0
    while row < len(successor):
        kept.append(row)
        row = successor[row]
    return ops[np.array(kept, np.int64)]
