"""SyncBatchNorm layers, each of which communicates in both passes."""

import polars as pl

from npulens.advice.findings import host_occurrences, no_occurrences
from npulens.advice.host_calls import per_process, slices_named
from npulens.model.launches import LaunchIndex
from npulens.model.lookup import slice_index
from npulens.model.profile import Profile
from npulens.model.tables import as_ints

# The vendor's threshold.
_FEWEST_LAYERS = 20


def sync_batch_norms(profile: Profile) -> pl.DataFrame:
    calls = slices_named(profile, "host_ops", "^SyncBatchNorm(?:Backward)?$")
    forward_calls = per_process(profile, calls, (pl.col("name") == "SyncBatchNorm").sum())
    calls = calls.filter(forward_calls >= _FEWEST_LAYERS)
    if calls.is_empty():
        return no_occurrences()
    launches = LaunchIndex(slice_index(profile), profile.collectives)
    call, collective = launches.launched(as_ints(calls["id"]))
    launched = pl.DataFrame({"id": calls["id"].gather(call), "scaled": collective})
    found = host_occurrences(
        profile,
        calls.join(launched.group_by("id").all(), on="id", how="left").with_columns(
            unblocked=pl.concat_list("id")
        ),
        advisor="sync_batch_norm",
        title="SyncBatchNorm communicates in every layer",
        advice="Each layer stops for a small collective, forward and backward. If one rank's batch "
        "is large enough for its own statistics, use plain BatchNorm: remove the call of "
        "`convert_sync_batchnorm`. That changes the model's results.",
        area="communication",
        factor=0.0,
        assumption="These layers neither communicate nor wait. Their other work remains.",
    )
    return found.with_columns(source=pl.lit(None, pl.String))
