"""From the edits of findings to the time that a replay says they save."""

import polars as pl

from npulens.advice.findings import EDITS, IDENTITY
from npulens.model.profile import Profile
from npulens.model.tables import Ints, as_ints
from npulens.replay.change import Change
from npulens.replay.steps import replay_of


def savings(profile: Profile, found: pl.DataFrame) -> pl.DataFrame:
    """The `saving_ns` of each finding among these occurrences that has edits, over all steps."""
    has_edits = pl.any_horizontal(pl.col(name).list.len() > 0 for name in EDITS if name != "factor")
    findings = found.filter(has_edits).partition_by(IDENTITY)
    saved = replay_of(profile).savings([change_of(each) for each in findings]) if findings else []
    identities = pl.concat(each.select(IDENTITY).head(1) for each in (found.clear(), *findings))
    return identities.with_columns(saving_ns=pl.Series(saved, dtype=pl.Int64).clip(0))


def predict(
    profile: Profile, found: pl.DataFrame, findings: pl.DataFrame, step: int | None = None
) -> pl.DataFrame:
    """`step`, `measured_ns` and `predicted_ns` with all these findings applied together.

    `found` is from `all_occurrences`, and `findings` holds rows of `ranked`. Savings do not add up,
    so this is the only way to combine them.
    """
    chosen = found.join(findings, on=IDENTITY, how="semi", nulls_equal=True)
    return replay_of(profile).predict(change_of(chosen), step)


def change_of(found: pl.DataFrame) -> Change:
    """The edits of these occurrences as one change."""
    change = Change()
    for (factor,), rows in found.drop_nulls("scaled").partition_by("factor", as_dict=True).items():
        change += Change.scale_dispatch(_items(rows, "scaled"), factor)
    if len(slices := _items(found, "shortened")):
        change += Change.set_work(slices, _items(found, "shortened_to_ns"))
    if len(slices := _items(found, "unblocked")):
        change += Change.remove_waits(slices)
    if len(starts := _items(found, "skipped_from_ns")):
        change += Change.skip_host(starts, _items(found, "skipped_to_ns"))
    return change


def _items(found: pl.DataFrame, edit: str) -> Ints:
    return as_ints(found[edit].explode(empty_as_null=False).drop_nulls())
