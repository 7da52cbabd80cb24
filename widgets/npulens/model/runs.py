"""Merges spans that are too narrow to draw. `js/timeline/marks.ts` has the same rule."""

import numpy as np
from numpy.typing import NDArray

from npulens.model.tables import Ints


def run_starts(
    row: Ints, start: Ints, end: Ints, bucket_ns: int, apart: NDArray[np.bool_] | bool = False
) -> Ints:
    """Where each run begins, among spans in order of row and time.

    The spans that start in one bucket form a run. One as wide as a bucket, or `apart`, is alone.
    """
    is_alone = (end - start >= bucket_ns) | apart
    breaks = (np.diff(row) != 0) | (np.diff(start // bucket_ns) != 0) | is_alone[1:] | is_alone[:-1]
    return np.flatnonzero(np.concatenate([[True], breaks]))


def heaviest_of_runs(weight: np.ndarray, firsts: Ints, counts: Ints) -> Ints:
    """The position of each run's first span of the greatest weight."""
    if len(firsts) == len(weight):
        return firsts
    heaviest = np.flatnonzero(weight == np.repeat(np.maximum.reduceat(weight, firsts), counts))
    return heaviest[heaviest.searchsorted(firsts)]
