"""Set operations on spans of time."""

import numpy as np
import polars as pl

from npulens.model.tables import Ints, as_ints, expand_ranges


def union(spans: pl.DataFrame) -> pl.DataFrame:
    """The disjoint spans, as `start_ns` and `dur_ns` in order, that cover the same time."""
    start, length = as_ints(spans["start_ns"]), as_ints(spans["dur_ns"])
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate((start + length)[order])
    opens = np.ones(len(start), bool)
    opens[1:] = start[1:] > reach[:-1]
    closes = np.roll(opens, -1)
    return pl.DataFrame({"start_ns": start[opens], "dur_ns": reach[closes] - start[opens]})


def without(spans: pl.DataFrame, holes: pl.DataFrame) -> pl.DataFrame:
    """What the holes leave of each span: its `row` number, `start_ns` and `end_ns`."""
    holes = union(holes)
    hole_start, start = as_ints(holes["start_ns"]), as_ints(spans["start_ns"])
    end, limits = start + as_ints(spans["dur_ns"]), np.iinfo(np.int64)
    opens = np.append(limits.min, hole_start + as_ints(holes["dur_ns"]))
    closes = np.append(hole_start, limits.max)
    row, between = expand_ranges(closes.searchsorted(start, "right"), opens.searchsorted(end))
    return pl.DataFrame(
        {
            "row": row,
            "start_ns": np.maximum(start[row], opens[between]),
            "end_ns": np.minimum(end[row], closes[between]),
        }
    )


def covered_ns(spans: pl.DataFrame, edges: Ints) -> Ints:
    """How much of the time between each two edges the spans cover."""
    return np.diff(covered_before(spans, edges))


def covered_before(spans: pl.DataFrame, time_ns: Ints) -> Ints:
    """How much time the spans cover before each time."""
    busy = union(spans)
    start, length = as_ints(busy["start_ns"]), as_ints(busy["dur_ns"])
    begun = start.searchsorted(time_ns)
    still_to_run = np.maximum(np.append(0, start + length)[begun] - time_ns, 0)
    covered: Ints = np.append(0, np.cumsum(length))[begun] - still_to_run
    return covered


def covered_in_each(windows: pl.DataFrame, spans: pl.DataFrame) -> Ints:
    """How much of each window the spans cover."""
    start = as_ints(windows["start_ns"])
    edges = np.append(start, start + as_ints(windows["dur_ns"]))
    before = covered_before(spans, edges)
    return before[len(start) :] - before[: len(start)]
