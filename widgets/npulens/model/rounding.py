"""Nesting as it was before a profiler rounded each start and duration by itself."""

import numpy as np
from numpy.typing import NDArray

from npulens.model.tables import Ints

# Whole microseconds, Unix microseconds that passed through a float64, and nanoseconds.
_TICKS_NS = (1000, 250, 1)


def tick_of(start: Ints, may_nest: NDArray[np.bool_]) -> int:
    """The step of the clock that the slices were recorded with, which an edge may be off by."""
    nested = start[may_nest]
    step = int(np.gcd.reduce(nested - nested[:1]))
    return next(tick for tick in _TICKS_NS if step % tick == 0)


def early_starts(
    track: Ints, start: Ints, end: Ints, may_nest: NDArray[np.bool_], tick: int
) -> NDArray[np.bool_]:
    """Which slices begin one tick before a slice that holds all the rest of them.

    Input is sorted by track, then start, then longest first.
    """
    is_early = np.zeros(len(start), bool)
    is_new = (np.diff(start, prepend=-1) != 0) | (np.diff(track, prepend=-1) != 0)
    firsts = np.flatnonzero(is_new)
    following = firsts[1:][np.diff(start[firsts]) == tick]
    if len(following):
        next_first = np.append(firsts[1:], 0)[np.cumsum(is_new) - 1]
        near = np.flatnonzero(np.isin(next_first, following) & may_nest)
        outer = next_first[near]
        # Within a tick of each other's end, the first is the parent and the second overshoots.
        is_early[near] = (
            (track[outer] == track[near])
            & (end[near] > start[outer] + tick)
            & (end[outer] > end[near] + tick)
        )
    return is_early
