"""Copies on the device that hold the critical path."""

import polars as pl

from npulens.advice.findings import device_occurrences, no_occurrences
from npulens.model.device_tasks import device_tasks
from npulens.model.lookup import source_lines
from npulens.model.profile import Profile
from npulens.model.tables import as_ints
from npulens.replay.steps import replay_of

_SHARE_OF_PATH = 0.1


def path_copies(profile: Profile) -> pl.DataFrame:
    path = replay_of(profile).path
    held = path.filter(cause="copy")
    if held["dur_ns"].sum() <= int(path["dur_ns"].sum()) * _SHARE_OF_PATH:
        return no_occurrences()
    copies = device_tasks(profile).join(held, on="slice", how="semi")
    return device_occurrences(
        profile,
        copies.with_columns(
            source=source_lines(profile, as_ints(copies["launcher"])), new_ns=pl.col("dur_ns") // 2
        ),
        advisor="critical_copies",
        title="Copies hold the critical path",
        advice="Nothing computes while these run. Copy the next batch ahead on its own stream, "
        "from pinned memory and with `non_blocking=True`. Send the narrowest dtype and convert it "
        "on the device, and leave there what does not change.",
        area="compute",
        assumption="They take half as long. A yardstick, not a forecast.",
    )
