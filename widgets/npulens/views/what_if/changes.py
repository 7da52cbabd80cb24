"""From what is picked on screen to a change that the replay can predict."""

from typing import Any

import numpy as np
import polars as pl

from npulens.model.device_tasks import device_tasks, task_index
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints
from npulens.replay.change import Change
from npulens.views.core.selection import selected_rows
from npulens.views.core.session import Session
from npulens.views.search.finder import SliceFinder


def change_of(session: Session, subject: dict[str, Any], scale: float) -> Change:
    """`subject` is a `Selection` of js/core/store.ts or a `Query` of js/core/search.ts."""
    profile = session.profile
    if subject["kind"] == "range":
        return _of_range(profile, int(subject["startNs"]), int(subject["endNs"]), scale)
    if subject["kind"] in ("slice", "slices", "match"):
        return _of_slices(profile, as_ints(selected_rows(session.data, subject)["id"]), scale)
    # Not the search box's own finder, which another thread uses meanwhile.
    finder = SliceFinder(profile, session.data.groupings, lambda: session.marked)
    return _of_slices(profile, np.flatnonzero(finder.mask(subject)), scale)


def _of_slices(profile: Profile, slices: Ints, scale: float) -> Change:
    """Whoever picks an op means the kernels that it launched, too."""
    _, launched = task_index(profile).launched(slices)
    return Change.scale(np.union1d(slices, launched), scale)


def _of_range(profile: Profile, start_ns: int, end_ns: int, scale: float) -> Change:
    """All work in the range, on the host and the device. A task that crosses an edge is cut."""
    start, dur = pl.col("start_ns"), pl.col("dur_ns")
    inside = (start + dur).clip(start_ns, end_ns) - start.clip(start_ns, end_ns)
    tasks = (
        device_tasks(profile)
        .filter(inside > 0)
        .select("slice", work_ns=(dur - inside * (1 - scale)).round().cast(pl.Int64))
    )
    on_device = Change.set_work(tasks["slice"], tasks["work_ns"])
    return on_device + Change.skip_host([start_ns], [end_ns], scale)
