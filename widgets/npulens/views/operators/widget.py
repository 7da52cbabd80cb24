"""The operator table as a widget of its own."""

import traitlets

from npulens.analysis.operators import apart_by_kind, members, summarise
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import MOST_ROWS, Snapshot
from npulens.views.core.snapshot_parts import bar_picture, profile_notes, time_rows


class OperatorTable(ProfileView):
    """Statistics of host ops and kernels."""

    _kind = traitlets.Unicode("operators").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        rows = members(self.profile, "ops", "name")
        rows = members(self.profile, "kernels", "name") if rows.is_empty() else rows
        stats = summarise(apart_by_kind(self.profile, rows), "group")
        top = stats.sort("self_ns", "group", descending=True).head(MOST_ROWS)
        return Snapshot(
            bar_picture("Self time", top["group", "self_ns"].rows()),
            time_rows(top, group="Name", count="Count", total_ns="Total", mean_ns="Mean"),
            profile_notes(self.profile),
        )
