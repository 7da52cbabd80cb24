"""Answers the browser's questions about one profile. `js/core/source.ts` lists them."""

from typing import Any

import polars as pl

from npulens.chips.identify import identify
from npulens.model.profile import Profile
from npulens.views.advice.findings import advice_list, step_breakdown
from npulens.views.core.base import Answers
from npulens.views.core.groupings import Groupings
from npulens.views.core.level_of_detail import Block, RowIndex
from npulens.views.details.describe import SliceDetails
from npulens.views.matches.columns import PAGE_ROWS, match_columns, match_summary
from npulens.views.memory.records import memory_records
from npulens.views.platform.chip_shelf import ChipShelf
from npulens.views.platform.metrics import KernelMetrics
from npulens.views.roofline.points import roofline_points
from npulens.views.search.finder import SliceFinder
from npulens.views.timeline.counters import CounterIndex
from npulens.views.timeline.instants import instant_marks
from npulens.views.timeline.overview import activity

# The first picture is drawn before the width of the page is known.
_ASSUMED_BUCKETS = 1000
_FIRST_PICTURE_MARKS = 30_000


class ProfileSource:
    def __init__(self, profile: Profile, matches: pl.DataFrame) -> None:
        self._profile = profile
        self._matches = matches
        self._match_columns = match_columns(profile, matches)
        self._rows = RowIndex(profile)
        self._details = SliceDetails(profile, self._rows)
        self._metrics = KernelMetrics(profile)
        self.shelf = ChipShelf(identify(profile))
        self._counters = CounterIndex(profile)
        self.groupings = Groupings(profile, matches.filter(pl.col("hidden").is_null()))
        self.finder = SliceFinder(profile, self.groupings)

    def summary(self) -> dict[str, object]:
        """All that the first picture needs."""
        profile, rows = self._profile, self._rows
        end_ns = max(profile.duration_ns, 1)
        tracks = profile.tracks.with_columns(first_row=rows.first_rows, row_count=rows.row_counts)
        return {
            "capture": profile.capture,
            "chips": self.shelf.summary(),
            "duration_ns": end_ns,
            "warnings": profile.warnings,
            "tracks": tracks.to_dicts(),
            "counters": self._counters.series.to_dicts(),
            "steps": profile.steps.to_dicts(),
            "instants": instant_marks(profile),
            "activity": activity(profile),
            "block": rows.block(0, end_ns, end_ns / _ASSUMED_BUCKETS, None, _FIRST_PICTURE_MARKS),
            "matches": self.matches(0),
            **match_summary(profile, self._matches),
            "breakdown": step_breakdown(profile),
            "advice": None if self._matches["hidden"].has_nulls() else self.advice(),
        }

    def matches(self, offset: int) -> pl.DataFrame:
        return self._match_columns.slice(offset, PAGE_ROWS)

    def hits(self, query: dict[str, Any], **request: Any) -> Block:
        return self._rows.block(**request, only=self.finder.mask(query))

    def advice(self) -> dict[str, object]:
        return advice_list(self._profile, self._matches)

    def answers(self) -> Answers:
        return {
            "advice": self.advice,
            "block": self._rows.block,
            "chips": self.shelf.describe,
            "details": self._details.describe,
            "extent": self._details.extent,
            "metrics": self._metrics.total,
            "metricsOfEach": self._metrics.each,
            "roofline": lambda: roofline_points(self._profile),
            "matches": self.matches,
            "counters": self._counters.block,
            "counter_overview": self._counters.overview,
            "marked": lambda: pl.Series(self.finder.marked, dtype=pl.Int32),
            "hit": self.finder.hit,
            "hits": self.hits,
            "table": self.groupings.table,
            "histogram": self.groupings.histogram,
            "flame": self.groupings.flame,
            "code": self.groupings.code,
            "memory": lambda: memory_records(self._profile),
        }
