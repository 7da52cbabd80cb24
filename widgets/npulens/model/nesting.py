"""Parents, rows and self time of intervals.

Input is sorted by track, then start, then longest first, so a slice follows all that contain it.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.errors import InputError
from npulens.model.tables import NO_SLICE, Ints

# Python stops recursing at 1,000 frames.
MAX_ROWS = 5_000


class Nesting(NamedTuple):
    parent: Ints
    depth: Ints
    self_ns: Ints


def nest(
    track: Ints, start: Ints, end: Ints, may_nest: NDArray[np.bool_], tick: int = 0
) -> Nesting:
    """Nest slices. Those that overlap without containment get separate rows and no parent.

    A child may end up to `tick` after its parent. That part is in no slice's self time.
    """
    parent = _innermost_containers(track, start, end, may_nest, tick)
    depth = _count_ancestors(parent)
    _check_rows(depth.max(initial=0))
    end = _within_parents(end, parent)
    start = np.minimum(start, end)
    family = (
        pl.DataFrame({"track": track, "parent": parent, "start": start, "end": end})
        .with_row_index("index")
        .sort("parent", maintain_order=True)
    )
    is_sibling = (pl.col("parent").diff() == 0) & (pl.col("track").diff() == 0)
    # Siblings never contain each other, so the previous one ends last among those before it.
    shared = pl.when(is_sibling).then(pl.col("end").shift() - pl.col("start")).otherwise(0)
    family = family.with_columns(shared_ns=shared.clip(lower_bound=0))

    crossing = family.filter(pl.col("shared_ns") > 0)["index"].to_numpy()
    if len(crossing):
        tangled = _clusters_holding(crossing, track, start, end)
        depth[tangled] = _pack_rows(tangled, track, start, end, parent)

    covered = (
        family.filter(pl.col("parent") != NO_SLICE)
        .group_by("parent")
        .agg(ns=(pl.col("end") - pl.col("start") - pl.col("shared_ns")).sum())
    )
    self_ns = end - start
    self_ns[covered["parent"].to_numpy()] -= covered["ns"].to_numpy()
    return Nesting(parent, depth, self_ns)


def _check_rows(deepest: int) -> None:
    if deepest >= MAX_ROWS:
        raise InputError(
            f"The slices of one thread are stacked deeper than the limit of {MAX_ROWS:,}. "
            "Check that the trace's times are in microseconds and that each begin has its end."
        )


def _innermost_containers(
    track: Ints, start: Ints, end: Ints, may_nest: NDArray[np.bool_], tick: int
) -> Ints:
    """The nearest earlier slice of the track that ends no sooner, found by pointer jumping."""
    parent = np.arange(len(end)) - 1
    parent[(np.diff(track, prepend=-1) != 0) | ~may_nest] = NO_SLICE
    pending = np.flatnonzero(parent != NO_SLICE)
    # To hold a slice, one must reach its end, or pass its start and come within a tick of its end.
    needed = np.minimum(end, np.maximum(end - tick, start + 1))
    while len(pending := pending[end[parent[pending]] < needed[pending]]):
        parent[pending] = parent[parent[pending]]
        pending = pending[parent[pending] != NO_SLICE]
    return parent


def _within_parents(end: Ints, parent: Ints) -> Ints:
    children = np.flatnonzero(parent != NO_SLICE)
    while len(over := children[end[children] > end[parent[children]]]):
        end = end.copy()
        end[over] = end[parent[over]]
    return end


def _count_ancestors(parent: Ints) -> Ints:
    depth: Ints = (parent != NO_SLICE).astype(np.int64)
    ancestor = parent.copy()
    pending = np.flatnonzero(depth)
    while len(pending):
        depth[pending] += depth[ancestor[pending]]
        ancestor[pending] = ancestor[ancestor[pending]]
        pending = pending[ancestor[pending] != NO_SLICE]
    return depth


def _clusters_holding(members: Ints, track: Ints, start: Ints, end: Ints) -> Ints:
    """Every slice that a chain of touching slices joins to one of `members`."""
    latest_end = pl.col("end").cum_max().shift().over("track")
    cluster = (
        pl.DataFrame({"track": track, "start": start, "end": end})
        .select((pl.col("start") > latest_end).fill_null(True).cum_sum())
        .to_series()
        .to_numpy()
    )
    return np.flatnonzero(np.isin(cluster, cluster[members]))


def _pack_rows(slices: Ints, track: Ints, start: Ints, end: Ints, parent: Ints) -> list[int]:
    """Give each slice the first free row below its parent. Each choice depends on the last."""
    row_of = {NO_SLICE: -1}
    row_ends: dict[int, list[int]] = {}
    columns = (column[slices].tolist() for column in (track, start, end, parent))
    for index, on_track, begins, ends, container in zip(slices.tolist(), *columns, strict=True):
        busy_until = row_ends.setdefault(on_track, [])
        row = row_of[container] + 1
        while row < len(busy_until) and busy_until[row] > begins:
            row += 1
        _check_rows(row)
        busy_until[row : row + 1] = [ends]
        row_of[index] = row
    return list(row_of.values())[1:]
