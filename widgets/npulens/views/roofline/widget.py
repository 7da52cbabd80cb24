"""The roofline as a widget of its own."""

import traitlets

from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.roofline.snapshot import roofline_snapshot


class RooflinePanel(ProfileView):
    """A profile's kernel groups against the chip's ceilings. `roofline` gives the same as a frame.

    `ceilings` holds the figures that replace the chip's own: read it or set it.
    """

    _kind = traitlets.Unicode("roofline").tag(sync=True)

    def _snapshot(self) -> Snapshot:
        return roofline_snapshot(self.profile, self.chip, self.ceilings)
