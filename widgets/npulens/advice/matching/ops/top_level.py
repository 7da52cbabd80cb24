"""The sequence of ops that the model's own code called on each thread."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints, evaluate, is_torch_op


def top_level_ops(profile: Profile, also: Sequence[str] = ()) -> pl.DataFrame:
    """`id`, `track` and `name` of the `aten::` and `npu::` slices that no other such slice holds.

    Modules, steps and autograd nodes around an op do not count as its parents. `also` names
    further slices that count as ops.
    """
    is_op = is_torch_op() | pl.col("name").is_in(also) if also else is_torch_op()
    # The old autograd profiler wrote no categories, and gave its device slices their ops' names.
    on_host = pl.col("track").is_in(profile.tracks.filter(kind="host_ops")["id"].implode())
    is_op &= on_host & pl.col("category").ne_missing("user_annotation")
    index = slice_index(profile)
    ids = as_ints(evaluate(profile.slices, pl.col("id").filter(is_op)))
    first_id_after = index.position(index.track[ids], index.end[ids], "left")
    # For each slice id, how many ops have a smaller one.
    ops_before = np.append(0, np.cumsum(np.bincount(ids, minlength=len(index.start))))
    successor = ops_before[np.maximum(first_id_after, ids + 1)]
    # An op that no earlier one reaches past is kept. The others are kept only if a kept op ends
    # just before them, which takes ops that partly overlap.
    is_kept = np.append(0, np.maximum.accumulate(successor)) <= np.arange(len(ids) + 1)
    is_kept[-1] = True
    pending = successor[is_kept[:-1]]
    while len(pending := pending[~is_kept[pending]]):
        is_kept[pending] = True
        pending = successor[pending]
    return rows_of(profile.slices.select("id", "track", "name"), ids[is_kept[:-1]])


def rows_of(frame: pl.DataFrame, ascending_rows: Ints) -> pl.DataFrame:
    """For a large share of the rows, a filter is several times faster than a gather."""
    is_wanted = np.zeros(frame.height, bool)
    is_wanted[ascending_rows] = True
    return frame.filter(is_wanted)
