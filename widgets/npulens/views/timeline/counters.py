"""Counters as step lines, merged so that every peak survives."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.views.core.level_of_detail import MAX_MARKS, Block, Rows

_KEY = ("process", "name", "series")


class CounterIndex:
    """Each series is a row, and each new value a span that lasts until the next."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.series = (
            profile.counters.group_by(_KEY)
            .agg(low=pl.col("value").min().clip(upper_bound=0), high=pl.col("value").max())
            .sort(pl.col("process") != "Memory", *_KEY)
        )

    def block(
        self,
        start_ns: float,
        end_ns: float,
        resolution_ns: float,
        rows: Sequence[int] | None = None,
        max_marks: int = MAX_MARKS,
    ) -> Block:
        """Marks with the columns row, start_ns, end_ns, count, and the highest `value`."""
        spans, value = self._samples
        visible = spans.visible(start_ns, end_ns, rows)
        marks, highest = spans.merge(visible, value, resolution_ns, max_marks)
        is_exact = marks.height == len(visible)
        marks = marks.with_columns(value=value[highest])
        return Block(start_ns, end_ns, 0 if is_exact else resolution_ns, rows, marks)

    def overview(self) -> Block:
        """Every series over the whole profile, as finely as one message allows."""
        return self.block(0, self._profile.duration_ns, self._profile.duration_ns / MAX_MARKS)

    @cached_property
    def _samples(self) -> tuple[Rows, np.ndarray]:
        time_ns = pl.col("time_ns")
        last_ns = pl.max_horizontal(time_ns, self._profile.duration_ns)
        is_followed = pl.col("row").shift(-1) == pl.col("row")
        samples = (
            self._profile.counters.join(
                self.series.with_row_index("row"), on=_KEY, nulls_equal=True
            )
            .select("row", "time_ns", "value")
            .sort("row", "time_ns", maintain_order=True)
            .filter(pl.struct("row", "value").ne_missing(pl.struct("row", "value").shift()))
            .with_columns(end_ns=pl.when(is_followed).then(time_ns.shift(-1)).otherwise(last_ns))
        )
        row, start, end = (as_ints(samples[name]) for name in ("row", "time_ns", "end_ns"))
        return Rows(row, start, end), samples["value"].fill_null(0).to_numpy()
