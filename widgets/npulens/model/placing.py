"""Puts spans in order of slice id and nests them, a few tracks at a time.

Tracks are independent, so they share the cores, and the working arrays stay small.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from npulens.model.arguments import int_arg
from npulens.model.nesting import nest
from npulens.model.rounding import early_starts, tick_of
from npulens.model.tables import NO_SLICE, Ints, as_ints, as_text

# Rounding moves a start by one tick, or a few where it adds up. More is a true overlap.
_MOST_SORTS = 5
_PART_ROWS = 1 << 16


class Placed(NamedTuple):
    """In order of slice id. `row` is each slice's position among the spans."""

    row: Ints
    track: Ints
    start_ns: Ints
    dur_ns: Ints
    parent: Ints
    depth: Ints
    self_ns: Ints


def place(
    spans: pl.DataFrame, track: pl.Series, track_nests: NDArray[np.bool_], origin_ns: int
) -> Placed:
    row = np.argsort(track.to_numpy(), kind="stable")
    columns = (as_ints(column)[row] for column in (track, spans["start_ns"], spans["dur_ns"]))
    placed = Placed(row, *columns, *(np.empty_like(row) for _ in range(3)))
    placed.start_ns[:] -= origin_ns
    tick = tick_of(placed.start_ns, track_nests[placed.track])

    def place_part(bounds: tuple[int, int]) -> None:
        first, stop = bounds
        part = Placed(*(column[first:stop] for column in placed))
        _place_tracks(part, spans, track_nests[part.track], tick)
        np.add(part.parent, first, out=part.parent, where=part.parent != NO_SLICE)

    firsts = placed.track.searchsorted(np.unique(placed.track[::_PART_ROWS]))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        list(pool.map(place_part, pairwise([*firsts, len(row)])))
    return placed


def _place_tracks(
    part: Placed, spans: pl.DataFrame, may_nest: NDArray[np.bool_], tick: int
) -> None:
    """In place. A child that rounding made start before its parent starts with it."""
    for attempts_left in reversed(range(_MOST_SORTS)):
        _reorder(part, slice(None), np.lexsort((part.start_ns, part.track)))
        _order_ties(part, spans)
        intervals = (part.track, part.start_ns, part.start_ns + part.dur_ns, may_nest, tick)
        if not attempts_left or not (is_early := early_starts(*intervals)).any():
            break
        part.start_ns[is_early] += tick
        part.dur_ns[is_early] -= tick
    part.parent[:], part.depth[:], part.self_ns[:] = nest(*intervals)


def _order_ties(part: Placed, spans: pl.DataFrame) -> None:
    """Of slices that start together, the longest comes first, and then the caller."""
    follows_tie = (np.diff(part.start_ns) == 0) & (np.diff(part.track) == 0)
    tied = np.flatnonzero(np.append(follows_tie, False) | np.append(False, follows_tie))
    if not len(tied):
        return
    rows = spans.select("name", "args", "^sequence$")[part.row[tied]]
    order = pl.arg_sort_by(
        pl.Series("track", part.track[tied]),
        pl.Series("start_ns", part.start_ns[tied]),
        pl.Series("longest", -part.dur_ns[tied]),
        pl.coalesce("^sequence$", int_arg("External id", "Python id")),
        as_text(rows["name"]),
        "args",
    )
    _reorder(part, tied, tied[rows.select(order).to_series()])


def _reorder(part: Placed, positions: Ints | slice, order: Ints) -> None:
    for column in (part.row, part.start_ns, part.dur_ns):
        column[positions] = column[order]
