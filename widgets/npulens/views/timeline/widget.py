"""The timeline as a widget of its own."""

import traitlets

from npulens.replay.steps import replay_of
from npulens.views.advice.snapshot import awaits_advice, finding_notes, finding_rows
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import profile_notes
from npulens.views.path.widget import ShowsPath
from npulens.views.timeline.snapshot import timeline_picture
from npulens.views.what_if.widget import AsksWhatIf


class ShowsTimeline(ShowsPath, AsksWhatIf):
    def _snapshot(self) -> Snapshot:
        data = self._source.data
        notes = profile_notes(data.profile)
        if awaits_advice(data):
            picture = timeline_picture(data, self.window)
            return Snapshot(picture, notes=finding_notes(data) + notes, is_partial=True)
        picture = timeline_picture(data, self.window, self.critical_path)
        notes += replay_of(data.profile).warnings
        return Snapshot(picture, finding_rows(data), notes, lead=self.verdict)


class Timeline(ShowsTimeline):
    """The flame timeline."""

    _kind = traitlets.Unicode("timeline").tag(sync=True)
