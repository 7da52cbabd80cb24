"""The advice as a widget of its own."""

import traitlets

from npulens.advice.coverage import coverage_notes
from npulens.views.advice.snapshot import finding_notes, finding_rows
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import profile_notes


class AdvicePanel(ProfileView):
    """Every advisor's findings, ranked as `advise` ranks them."""

    _kind = traitlets.Unicode("advice").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        rows, notes = finding_rows(self._source.data), profile_notes(self.profile)
        if not rows:
            nothing = ["No advisor found anything.", *coverage_notes(self.profile)]
            notes += finding_notes(self._source.data) or nothing
        return Snapshot(rows=rows, notes=notes)
