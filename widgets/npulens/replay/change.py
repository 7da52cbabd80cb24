"""Changes to a program that a replay can predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from npulens.model.tables import Ints

Numbers: TypeAlias = pl.Series | Ints | Sequence[int]


class Scale(NamedTuple):
    slices: Ints
    factor: float


class SetWork(NamedTuple):
    slices: Ints
    work_ns: Ints


class SkipHost(NamedTuple):
    start_ns: Ints
    end_ns: Ints
    factor: float


class RemoveWaits(NamedTuple):
    slices: Ints


class Overlap(NamedTuple):
    slices: Ints


class ScaleDispatch(NamedTuple):
    slices: Ints | None
    factor: float


Edit: TypeAlias = Scale | SetWork | SkipHost | RemoveWaits | Overlap | ScaleDispatch


@dataclass(frozen=True, eq=False)
class Change:
    """Changes add up with `+`. Where two touch the same work, the shorter result holds.

    A task's work is its duration. A host slice's is all that its thread did meanwhile, which
    leaves out its waits, the tasks it launched, and other threads.
    """

    edits: tuple[Edit, ...] = ()

    def __add__(self, other: "Change") -> "Change":
        return Change(self.edits + other.edits)

    @staticmethod
    def scale(slices: Numbers, factor: float) -> "Change":
        return Change((Scale(_array(slices), factor),))

    @staticmethod
    def set_work(slices: Numbers, work_ns: Numbers | int) -> "Change":
        ids = _array(slices)
        return Change((SetWork(ids, np.broadcast_to(_array(work_ns), ids.shape)),))

    @staticmethod
    def skip_host(start_ns: Numbers, end_ns: Numbers, factor: float = 0) -> "Change":
        """The work of every host thread in these spans is free, or `factor` times as long."""
        return Change((SkipHost(_array(start_ns), _array(end_ns), factor),))

    @staticmethod
    def remove_waits(slices: Numbers) -> "Change":
        """Inside these host slices, the host no longer waits for the device."""
        return Change((RemoveWaits(_array(slices)),))

    @staticmethod
    def overlap(collectives: Numbers) -> "Change":
        """Nothing waits for these but later collectives and the step's end: an upper bound."""
        return Change((Overlap(_array(collectives)),))

    @staticmethod
    def remove_dispatch(slices: Numbers | None = None) -> "Change":
        """These host slices are free, and so is what they queue for the launch thread.

        Without slices: all from each step's first launch to its last, apart from data loading.
        """
        return Change((ScaleDispatch(None if slices is None else _array(slices), 0),))

    @staticmethod
    def scale_dispatch(slices: Numbers, factor: float) -> "Change":
        """As `scale`, together with what these slices queue for the launch thread."""
        return Change((ScaleDispatch(_array(slices), factor),))


def _array(numbers: Numbers | int) -> Ints:
    if isinstance(numbers, pl.Series) and numbers.has_nulls():
        raise ValueError("A change cannot be made of null slices or times.")
    return np.asarray(numbers, dtype=np.int64)
