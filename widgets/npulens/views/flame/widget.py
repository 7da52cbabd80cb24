"""The flame graph as a widget of its own."""

import polars as pl
import traitlets

from npulens.analysis.flame import flame_tree
from npulens.views.core.profile_view import ProfileView
from npulens.views.core.snapshot import Snapshot
from npulens.views.core.snapshot_parts import profile_notes, time_rows
from npulens.views.flame.figure import flame_bars
from npulens.views.flame.snapshot import flame_picture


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
