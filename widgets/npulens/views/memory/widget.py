"""The memory panel as a widget of its own."""

import traitlets

from npulens.analysis.memory import memory_devices, peak_allocations, usage
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import profile_notes
from npulens.views.memory.snapshot import allocation_rows, memory_picture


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
