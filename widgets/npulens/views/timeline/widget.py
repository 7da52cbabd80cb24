"""The timeline as a widget of its own."""

import traitlets

from npulens.views.advice.snapshot import finding_notes, finding_rows
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import profile_notes
from npulens.views.timeline.snapshot import timeline_picture


class Timeline(ProfileView):
    """The flame timeline."""

    _kind = traitlets.Unicode("timeline").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        return timeline_snapshot(self)


def timeline_snapshot(view: ProfileView) -> Snapshot:
    data = view._source.data
    picture = timeline_picture(data.profile, data.rows, data.matches, view.window)
    return Snapshot(picture, finding_rows(data), profile_notes(data.profile) + finding_notes(data))
