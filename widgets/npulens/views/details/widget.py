"""The details panel as a widget of its own."""

import traitlets

from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import MOST_ROWS, Snapshot
from npulens.views.core.snapshot_parts import bar_picture, profile_notes, time_rows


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
