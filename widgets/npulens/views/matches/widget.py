"""The match list as a widget of its own."""

import traitlets

from npulens.advice.coverage import coverage_notes
from npulens.views.advice.snapshot import finding_rows
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import bar_picture, profile_notes, time_rows
from npulens.views.matches.snapshot import match_totals


class MatchPanel(ProfileView):
    """The affinity matches, by API."""

    _kind = traitlets.Unicode("matches").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        if self.matches.is_empty():
            notes = [*profile_notes(self.profile), "No affinity API matches."]
            return Snapshot(
                None, finding_rows(self._source.data), notes + coverage_notes(self.profile)
            )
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
