"""The explorer's panels as widgets of their own. Each takes what `explore` takes."""

import polars as pl
import traitlets

from npulens.advice.coverage import coverage_notes
from npulens.analysis.flame import flame_tree
from npulens.analysis.memory import memory_devices, peak_allocations, usage
from npulens.analysis.operators import operator_stats
from npulens.views.figures import flame_bars
from npulens.views.panel_snapshots import (
    allocation_rows,
    bar_picture,
    flame_picture,
    match_totals,
    memory_picture,
    profile_notes,
    time_rows,
)
from npulens.views.profile_view import ProfileView
from npulens.views.snapshot import MOST_ROWS, Snapshot


class Timeline(ProfileView):
    """The flame timeline."""

    _kind = traitlets.Unicode("timeline").tag(sync=True)


class MatchPanel(ProfileView):
    """The affinity matches, by API."""

    _kind = traitlets.Unicode("matches").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        if self.matches.is_empty():
            notes = [*profile_notes(self.profile), "No affinity API matches."]
            return Snapshot(None, self._finding_rows(), notes + coverage_notes(self.profile))
        totals = match_totals(self.matches)
        return Snapshot(
            bar_picture(
                "Host time", totals.sort("host_ns", descending=True)["api", "host_ns"].rows()
            ),
            time_rows(
                totals, api="API", len="Matches", host_ns="Host time", device_ns="Device time"
            ),
            profile_notes(self.profile),
        )


class DetailsPanel(ProfileView):
    """Everything recorded about the selection."""

    _kind = traitlets.Unicode("details").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        selected = self.selection
        return Snapshot(
            bar_picture("Duration", selected["name", "dur_ns"].head(MOST_ROWS).rows()),
            time_rows(
                selected, name="Slice", start_ns="Start", dur_ns="Duration", self_ns="Self time"
            ),
            profile_notes(self.profile) + ["Nothing is selected."] * selected.is_empty(),
        )


class OperatorTable(ProfileView):
    """Statistics of host ops and kernels."""

    _kind = traitlets.Unicode("operators").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        stats = operator_stats(self.profile)
        stats = operator_stats(self.profile, of="kernels") if stats.is_empty() else stats
        top = stats.sort("self_ns", "group", descending=True).head(MOST_ROWS)
        return Snapshot(
            bar_picture("Self time", top["group", "self_ns"].rows()),
            time_rows(top, group="Name", count="Count", total_ns="Total", mean_ns="Mean"),
            profile_notes(self.profile),
        )


class FlameGraph(ProfileView):
    """Time aggregated by call path."""

    _kind = traitlets.Unicode("flame").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        bars = flame_bars(flame_tree(self.profile), "host_ns")
        return Snapshot(
            flame_picture(bars),
            time_rows(
                bars.with_columns(pl.col("path").list.join(" › ")), path="Ops", dur_ns="Host time"
            ),
            profile_notes(self.profile),
        )


class MemoryPanel(ProfileView):
    """Memory over time, and what holds it."""

    _kind = traitlets.Unicode("memory").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        profile, notes = self.profile, profile_notes(self.profile)
        if not (devices := memory_devices(profile)):
            return Snapshot(notes=[*notes, "No memory was recorded."])
        allocated = usage(profile, devices[0], "allocated")
        picture = memory_picture(allocated, devices[0], profile.duration_ns)
        return Snapshot(picture, allocation_rows(peak_allocations(profile)), notes)
